#include "eval/results.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/output.h"
#include "base/os/system.h"

/* Nine digits tell every two floats apart, so writing makes no new ties. */
#define NUMBER "%.9g"

static double as_written(float value) {
    char text[32];
    snprintf(text, sizeof text, NUMBER, value);
    return strtod(text, NULL);
}

const char *dc_result_fault(const dc_result *result) {
    if (!isfinite(result->score)) return "the score is not finite";
    if (!isfinite(result->x + result->y + result->w * result->h)) return "the bbox is not finite";
    if (result->w < 0 || result->h < 0) return "the bbox has a negative width or height";
    return NULL;
}

dc_status dc_results_add(dc_ctx *ctx, dc_results *results, int image, int label, const float box[4],
                         float score) {
    const dc_result result = {.image = image,
                              .label = label,
                              .x = as_written(box[0]),
                              .y = as_written(box[1]),
                              .w = as_written(box[2]),
                              .h = as_written(box[3]),
                              .score = as_written(score)};
    const char *fault = dc_result_fault(&result);
    if (fault) dc_fail(ctx, DC_ERR_NUMERIC, "a detection in image number %d: %s", image + 1, fault);
    return dc_results_append(ctx, results, &result);
}

dc_status dc_results_append(dc_ctx *ctx, dc_results *results, const dc_result *result) {
    if (dc_ok(ctx) &&
        dc_grow(ctx, &results->items, &results->capacity, results->count + 1, sizeof *result))
        results->items[results->count++] = *result;
    return dc_ctx_status(ctx);
}

dc_status dc_results_sort_by_image(dc_ctx *ctx, dc_results *results, int image_count) {
    size_t *next = dc_alloc(ctx, image_count + 1, sizeof *next), count = results->count;
    dc_result *sorted = dc_alloc(ctx, count, sizeof *sorted);
    if (next && sorted) {
        for (size_t i = 0; i < count; i++) next[results->items[i].image + 1]++;
        for (int i = 0; i < image_count; i++) next[i + 1] += next[i];
        for (size_t i = 0; i < count; i++)
            sorted[next[results->items[i].image]++] = results->items[i];
        free(results->items);
        results->items = sorted;
        results->capacity = count;
    } else {
        free(sorted);
    }
    free(next);
    return dc_ctx_status(ctx);
}

void dc_results_release(dc_results *results) {
    free(results->items);
    free(results->counts);
    *results = (dc_results){0};
}

static void write_result(FILE *stream, const dc_results *results, const dc_result *result,
                         const dc_dataset *set) {
    fprintf(stream,
            "{\"bbox\":[" NUMBER "," NUMBER "," NUMBER "," NUMBER "],\"category_id\":", result->x,
            result->y, result->w, result->h);
    dc_id_write(stream, set->classes[result->label].id);
    fputs(",\"image_id\":", stream);
    dc_id_write(stream, set->images[result->image].id);
    fprintf(stream, ",\"score\":" NUMBER, result->score);
    if (dc_result_has_mask(result)) {
        fputs(",\"segmentation\":", stream);
        dc_result_write_mask(stream, results, result);
    }
    fputc('}', stream);
}

dc_status dc_results_write(dc_ctx *ctx, const dc_results *results, const dc_dataset *set,
                           const char *path) {
    dc_output output;
    if (dc_output_open(ctx, &output, path) != DC_OK) return dc_ctx_status(ctx);
    dc_locale previous = dc_c_locale_begin();
    fputc('[', output.stream);
    for (size_t i = 0; i < results->count; i++) {
        if (i > 0) fputc(',', output.stream);
        write_result(output.stream, results, &results->items[i], set);
    }
    fputc(']', output.stream);
    dc_c_locale_end(previous);
    return dc_output_close(ctx, &output);
}

dc_status dc_results_add_mask(dc_ctx *ctx, dc_results *results, const dc_mask *mask) {
    size_t start = results->counts_size;
    if (!dc_ok(ctx) || !dc_grow(ctx, &results->counts, &results->counts_capacity,
                                start + dc_mask_text_size(mask), 1))
        return dc_ctx_status(ctx);
    results->counts_size += dc_mask_to_text(mask, results->counts + start) + 1;
    results->items[results->count - 1].mask = (dc_mask_place){mask->width, mask->height, start};
    return DC_OK;
}

void dc_results_relink_masks(dc_results *results) {
    for (size_t i = 0, start = 0; i < results->count && start < results->counts_size; i++) {
        if (!dc_result_has_mask(&results->items[i])) continue;
        results->items[i].mask.start = start;
        start += strlen(results->counts + start) + 1;
    }
}

dc_status dc_result_mask(dc_ctx *ctx, const dc_results *results, const dc_result *result,
                         dc_mask *mask) {
    dc_mask_reset(mask, result->mask.width, result->mask.height);
    dc_mask_from_text(ctx, mask, results->counts + result->mask.start); /* we wrote it */
    return dc_ctx_status(ctx);
}

void dc_result_write_mask(FILE *stream, const dc_results *results, const dc_result *result) {
    dc_segmentation_write(stream, result->mask.width, result->mask.height,
                          results->counts + result->mask.start);
}
