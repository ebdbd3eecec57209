#include "data/masks/segmentation.h"

#include <math.h>
#include <string.h>

#include "data/image/image.h"
#include "data/masks/mask.h"

enum { FEWEST_VERTICES = 3 };

static const char *const not_a_polygon =
    "a polygon must be an array of numbers: x1, y1, x2, y2, ...";

static bool is_pair(const cJSON *value) {
    return cJSON_IsArray(value) && cJSON_IsNumber(value->child) && value->child->next &&
           !value->child->next->next;
}

/* Whether the array is [[x1, y1], [x2, y2], ...], as some programs write a polygon. */
static bool holds_pairs(const cJSON *array) {
    for (const cJSON *item = array->child; item; item = item->next)
        if (!is_pair(item)) return false;
    return array->child != NULL;
}

/* Appends the numbers from `value` on to the polygon that has *count at `start`. */
static const char *read_coordinates(const cJSON *value, int32_t *start, double *exact,
                                    int32_t *count) {
    for (; value; value = value->next) {
        if (!cJSON_IsNumber(value)) return not_a_polygon;
        if (!(fabs(value->valuedouble) <= DC_MAX_POLYGON_REACH))
            return "a polygon's vertex is more than a million pixels from the image";
        start[++*count] = dc_polygon_snap(value->valuedouble);
        if (exact) exact[*count] = value->valuedouble;
    }
    return NULL;
}

/* Appends the polygon to `words`, which has room, unless it has too few vertices. */
static const char *read_polygon(const cJSON *polygon, int32_t *words, double *exact,
                                dc_segmentation *out) {
    int32_t *start = words + out->word_count, count = 0;
    if (exact) exact += out->word_count;
    if (!cJSON_IsArray(polygon)) return not_a_polygon;
    bool pairs = holds_pairs(polygon);
    const char *fault = pairs ? NULL : read_coordinates(polygon->child, start, exact, &count);
    for (const cJSON *pair = polygon->child; pairs && pair && !fault; pair = pair->next)
        fault = read_coordinates(pair->child, start, exact, &count);
    if (fault) return fault;
    if (count % 2) return "a polygon has an odd number of coordinates";
    start[0] = count / 2;
    if (start[0] >= FEWEST_VERTICES)
        out->word_count += 1 + count;
    else if (count)
        out->has_short_polygon = true;
    return NULL;
}

static const char *read_polygons(dc_ctx *ctx, dc_pool *pool, const cJSON *list, bool is_exact,
                                 dc_segmentation *out) {
    /* Some programs leave out the outer brackets. */
    bool bare = cJSON_IsNumber(list->child) || holds_pairs(list);
    size_t room = 1;
    for (const cJSON *part = list->child; part; part = part->next)
        room += 1 + (size_t)cJSON_GetArraySize(part) * (is_pair(part->child) ? 2 : 1);
    int32_t *words = dc_pool_alloc(ctx, pool, room, sizeof *words);
    double *exact = is_exact ? dc_pool_alloc(ctx, pool, room, sizeof *exact) : NULL;
    if (!words) return NULL;
    out->exact = exact;
    const char *fault = bare ? read_polygon(list, words, exact, out) : NULL;
    for (const cJSON *part = list->child; part && !bare && !fault; part = part->next)
        fault = read_polygon(part, words, exact, out);
    if (out->word_count) out->words = words;
    return fault;
}

/* -1 unless it is a whole number from 0 to `most`. */
static int64_t whole(const cJSON *value, double most) {
    double number = cJSON_GetNumberValue(value);
    return number >= 0 && number <= most && number == floor(number) ? (int64_t)number : -1;
}

static const char *read_counts(dc_ctx *ctx, const cJSON *counts, dc_mask *mask) {
    if (cJSON_IsString(counts)) return dc_mask_from_text(ctx, mask, counts->valuestring);
    if (!cJSON_IsArray(counts)) return "an RLE needs counts: a string, or an array of numbers";
    int64_t place = 0;
    for (const cJSON *count = counts->child; count; count = count->next) {
        int64_t length = whole(count, UINT32_MAX);
        if (length < 0) return "the counts must be whole numbers, and none negative";
        const char *fault = dc_mask_add_run(ctx, mask, &place, length);
        if (fault) return fault;
    }
    return dc_mask_end_runs(ctx, mask, place);
}

static const char *read_rle(dc_ctx *ctx, dc_pool *pool, const cJSON *rle, dc_segmentation *out) {
    const cJSON *size = cJSON_GetObjectItemCaseSensitive(rle, "size");
    dc_mask mask = {.height = (int)whole(cJSON_GetArrayItem(size, 0), DC_MAX_IMAGE_SIDE),
                    .width = (int)whole(cJSON_GetArrayItem(size, 1), DC_MAX_IMAGE_SIDE)};
    if (!cJSON_IsArray(size) || cJSON_GetArraySize(size) != 2 || mask.width < 1 || mask.height < 1)
        return "an RLE needs a size: the image's [height, width]";
    const char *fault = read_counts(ctx, cJSON_GetObjectItemCaseSensitive(rle, "counts"), &mask);
    if (!fault)
        *out =
            (dc_segmentation){mask.width,
                              mask.height,
                              dc_pool_copy(ctx, pool, mask.edges, mask.count * sizeof *mask.edges),
                              mask.count,
                              false,
                              NULL};
    dc_mask_release(&mask);
    return fault;
}

static const char *read_any(dc_ctx *ctx, dc_pool *pool, const cJSON *value, bool is_exact,
                            dc_segmentation *out) {
    *out = (dc_segmentation){0};
    if (!value || cJSON_IsNull(value)) return NULL;
    if (cJSON_IsArray(value)) return read_polygons(ctx, pool, value, is_exact, out);
    if (cJSON_IsObject(value)) return read_rle(ctx, pool, value, out);
    return "expected an array of polygons, or an RLE with size and counts";
}

const char *dc_segmentation_read(dc_ctx *ctx, dc_pool *pool, const cJSON *value,
                                 dc_segmentation *out) {
    return read_any(ctx, pool, value, false, out);
}

const char *dc_segmentation_read_exact(dc_ctx *ctx, dc_pool *pool, const cJSON *value,
                                       dc_segmentation *out) {
    return read_any(ctx, pool, value, true, out);
}

double dc_segmentation_coordinate(const dc_segmentation *s, size_t i) {
    if (s->exact) return s->exact[i];
    int32_t word = ((const int32_t *)s->words)[i];
    return (double)(word - (word < 0)) / DC_POLYGON_GRID; /* snapping cuts towards zero */
}

bool dc_segmentation_fits(const dc_segmentation *s, int width, int height) {
    return s->width ? s->width == width && s->height == height : width > 0 && height > 0;
}

void dc_segmentation_extent(const dc_segmentation *s, double box[4]) {
    if (s->width) {
        dc_mask_extent e = dc_mask_extent_of(
            &(dc_mask){s->width, s->height, (uint32_t *)s->words, s->word_count, 0});
        memcpy(box, (double[]){e.left, e.top, e.right, e.bottom}, sizeof(double[4]));
        return;
    }
    box[0] = box[1] = INFINITY;
    box[2] = box[3] = -INFINITY;
    for (const int32_t *word = s->words, *end = word + s->word_count; word < end;) {
        int coordinates = 2 * *word++;
        for (int i = 0; i < coordinates; i++) {
            double value = (double)*word++ / DC_POLYGON_GRID;
            box[i % 2] = fmin(box[i % 2], value);
            box[2 + i % 2] = fmax(box[2 + i % 2], value);
        }
    }
}

dc_status dc_segmentation_fill(dc_ctx *ctx, const dc_segmentation *s, int width, int height,
                               dc_mask *mask) {
    dc_mask_reset(mask, width, height);
    if (!s->width) return dc_polygons_fill(ctx, mask, s->words, s->word_count);
    if (!dc_segmentation_fits(s, width, height))
        return dc_fail(ctx, DC_ERR_DATA, "a mask of %d x %d does not fit an image of %d x %d",
                       s->width, s->height, width, height);
    if (s->word_count &&
        dc_grow(ctx, &mask->edges, &mask->capacity, s->word_count, sizeof *mask->edges)) {
        memcpy(mask->edges, s->words, s->word_count * sizeof *mask->edges);
        mask->count = s->word_count;
    }
    return dc_ctx_status(ctx);
}

void dc_segmentation_write(FILE *stream, int width, int height, const char *counts) {
    fprintf(stream, "{\"size\":[%d,%d],\"counts\":\"", height, width);
    for (; *counts; counts++) {
        if (*counts == '\\') fputc('\\', stream);
        fputc(*counts, stream);
    }
    fputs("\"}", stream);
}
