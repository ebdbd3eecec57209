#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/text/text.h"
#include "data/dataset/findings.h"
#include "data/formats/json_items.h"
#include "eval/results.h"

static const size_t FILE_LIMIT = (size_t)8 << 30;

typedef struct {
    dc_json_text json;
    dc_json_items detections;
    const dc_dataset *set;
    dc_tally unknown_categories;
    dc_mask mask; /* of the detection at hand */
} reader;

DC_PRINTF(2) static void fail(const reader *r, const char *format, ...) {
    char cause[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    dc_fail(r->json.ctx, DC_ERR_DATA, "%s: [%d]: %s", r->json.path, r->detections.index, cause);
}

static const cJSON *field(const reader *r, const char *key) {
    const cJSON *value = cJSON_GetObjectItemCaseSensitive(r->detections.item, key);
    if (!value) fail(r, "%s is missing", key);
    return value;
}

/* The id under `key`. It must be of a type that the known ones have. */
static dc_id read_id(const reader *r, const char *key, const dc_id_entry *known, int count) {
    dc_id id = {0};
    if (!dc_id_from_json(field(r, key), &id)) fail(r, "%s must be an integer or a string", key);
    /* Integers sort before strings, so the ends show which types there are. */
    if (count > 0 && (id.text ? !known[count - 1].id.text : known[0].id.text != NULL)) {
        const dc_id_text shown = dc_id_format(id);
        fail(r, "%s %s is %s, but those of %s are %s", key, shown.text,
             id.text ? "a string" : "an integer", r->set->source, id.text ? "integers" : "strings");
    }
    return id;
}

static int read_image(const reader *r) {
    dc_id id = read_id(r, "image_id", r->set->images_by_id, r->set->image_count);
    int image = dc_dataset_find_image(r->set, id);
    if (image < 0) {
        const dc_id_text shown = dc_id_format(id);
        fail(r, "image_id %s is not in %s", shown.text, r->set->source);
    }
    return image;
}

/* -1 for a category that the labels lack. */
static int read_label(reader *r) {
    dc_id id = read_id(r, "category_id", r->set->classes_by_id, r->set->class_count);
    int label = dc_dataset_find_class(r->set, id);
    if (label < 0) {
        const dc_id_text shown = dc_id_format(id);
        dc_tally_add(&r->unknown_categories, "category_id %s", shown.text);
    }
    return label;
}

static void read_box(const reader *r, const cJSON *box, dc_result *result) {
    double *numbers[] = {&result->x, &result->y, &result->w, &result->h};
    const cJSON *value = cJSON_IsArray(box) ? box->child : NULL;
    int count = 0;
    for (; value && cJSON_IsNumber(value) && count < 4; value = value->next)
        *numbers[count++] = value->valuedouble;
    if (count < 4 || value) fail(r, "bbox must be four numbers: [x, y, width, height]");
}

/* Its extent stands for a box that is not given. */
static void read_mask(reader *r, dc_result *result) {
    dc_ctx *ctx = r->json.ctx;
    const cJSON *value = field(r, "segmentation");
    if (!dc_ok(ctx)) return;
    const dc_dataset_image *image = &r->set->images[result->image];
    dc_pool pool = {0};
    dc_segmentation s;
    const char *fault = dc_segmentation_read(ctx, &pool, value, &s);
    if (fault)
        fail(r, "segmentation: %s", fault);
    else if (!image->width)
        fail(r, "%s must give the width and height of its image", r->set->source);
    else if (!dc_segmentation_fits(&s, image->width, image->height))
        fail(r, "segmentation: its size is [%d, %d], but the image's [height, width] is [%d, %d]",
             s.height, s.width, image->height, image->width);
    if (dc_ok(ctx)) dc_segmentation_fill(ctx, &s, image->width, image->height, &r->mask);
    dc_pool_release(&pool);
    const dc_mask_extent e = dc_mask_extent_of(&r->mask);
    result->x = e.left;
    result->y = e.top;
    result->w = e.right - e.left;
    result->h = e.bottom - e.top;
}

/* With masks, the first detection says whether the file has boxes. */
static void read_shape(reader *r, dc_results *results, dc_result *result) {
    const cJSON *box = cJSON_GetObjectItemCaseSensitive(r->detections.item, "bbox");
    if (r->detections.index == 0)
        results->sized_by_masks = r->set->with_masks && !cJSON_GetArraySize(box);
    if (r->set->with_masks) read_mask(r, result);
    if (!results->sized_by_masks) read_box(r, field(r, "bbox"), result);
}

static void read_detection(reader *r, dc_results *results) {
    if (!cJSON_IsObject(r->detections.item)) fail(r, "a detection must be an object");
    dc_result result = {0};
    result.image = read_image(r);
    result.label = read_label(r);
    read_shape(r, results, &result);
    const cJSON *score = field(r, "score");
    if (!cJSON_IsNumber(score)) fail(r, "score must be a number");
    result.score = cJSON_GetNumberValue(score);
    const char *fault = dc_result_fault(&result);
    if (fault) fail(r, "%s", fault);
    if (result.label < 0) return;
    dc_results_append(r->json.ctx, results, &result);
    if (r->set->with_masks) dc_results_add_mask(r->json.ctx, results, &r->mask);
}

static void read_array(reader *r, dc_results *results) {
    const dc_json_text *json = &r->json;
    const char *at = json->text + strspn(json->text, DC_SPACES);
    if (*at != '[') {
        dc_fail(json->ctx, DC_ERR_DATA, "%s: expected a JSON array of detections", json->path);
        return;
    }
    r->detections = (dc_json_items){.next = at, .index = -1};
    for (; dc_json_next_item(json, &r->detections); at = r->detections.next)
        read_detection(r, results);
    if (!dc_ok(json->ctx)) return;

    at = strchr(at, ']') + 1;
    at += strspn(at, DC_SPACES);
    if (at != json->text + json->size)
        dc_json_fail(json->ctx, json->path, json->text, json->size, at);
}

dc_status dc_results_read(dc_ctx *ctx, dc_results *results, const dc_dataset *set,
                          const char *path) {
    reader r = {.json = {.ctx = ctx, .path = path}, .set = set};
    r.json.text = dc_text_read(ctx, path, FILE_LIMIT, &r.json.size);
    if (r.json.text) read_array(&r, results);
    dc_tally_note(ctx, &r.unknown_categories, path,
                  "detections of categories that the labels lack, not scored");
    dc_mask_release(&r.mask);
    free(r.json.text);
    return dc_ctx_status(ctx);
}
