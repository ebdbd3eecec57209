/* COCO's annotation format. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text/text.h"
#include "data/dataset/dataset.h"
#include "data/dataset/listing.h"
#include "data/formats/format.h"
#include "data/formats/json_items.h"

typedef struct {
    dc_draft *draft;
    dc_json_text json;
    dc_id_entry *ids; /* of the annotations; they serve only to warn about pycocotools */
    int id_count;
    size_t id_capacity;
    bool has_nonzero_box;
} coco_reader;

static cJSON *field(const dc_json_items *at, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(at->item, key);
}

static void fail_field(const coco_reader *reader, const dc_json_items *at, const char *key,
                       const char *expected) {
    const cJSON *value = field(at, key);
    char *text = value ? cJSON_PrintUnformatted(value) : NULL;
    dc_fail(reader->json.ctx, DC_ERR_DATA, "%s: %s[%d].%s: expected %s, but found %.80s",
            reader->json.path, at->key, at->index, key, expected, text ? text : "nothing");
    cJSON_free(text);
}

static dc_id read_id(const coco_reader *reader, const dc_json_items *at, const char *key) {
    dc_id id;
    if (!dc_id_from_json(field(at, key), &id))
        fail_field(reader, at, key, "a string or an integer below 2^53");
    return id;
}

/* Reports the value of a key in the current item, and what is done about it. */
static void report_value(coco_reader *reader, dc_finding_kind kind, const dc_json_items *at,
                         const char *key, const cJSON *value, const char *outcome) {
    char *text = value ? cJSON_PrintUnformatted(value) : NULL;
    dc_found(&reader->draft->findings, kind, reader->json.path, "%s[%d].%s is %.80s%s", at->key,
             at->index, key, text ? text : "missing", outcome);
    cJSON_free(text);
}

static dc_flag flag_of(const cJSON *value) {
    if (cJSON_IsString(value)) return dc_flag_of(value->valuestring);
    if (cJSON_IsNumber(value) && value->valuedouble != 0)
        return value->valuedouble == 1 ? DC_FLAG_ON : DC_FLAG_ODD;
    return cJSON_IsTrue(value) ? DC_FLAG_ON : value && value->child ? DC_FLAG_ODD : DC_FLAG_OFF;
}

static bool read_flag(coco_reader *reader, const dc_json_items *at, const char *key) {
    const cJSON *value = field(at, key);
    dc_flag flag = flag_of(value);
    bool on = flag == DC_FLAG_ON || dc_json_number(value) > 0;
    if (flag == DC_FLAG_ODD)
        report_value(reader, DC_FOUND_ODD_VALUE, at, key, value,
                     on ? ", taken as 1" : ", taken as 0");
    return on;
}

/* A size or an area, which may be missing or 0. */
static double read_measure(coco_reader *reader, const dc_json_items *at, const char *key) {
    const cJSON *value = field(at, key);
    double measure = dc_json_number(value);
    if (!(measure >= 0) && flag_of(value) != DC_FLAG_OFF)
        report_value(reader, DC_FOUND_ODD_VALUE, at, key, value, ", taken as missing");
    return measure;
}

static void read_category(coco_reader *reader, const dc_json_items *at) {
    dc_id id = read_id(reader, at, "id");
    dc_id_text id_text = dc_id_format(id);
    const char *name = cJSON_GetStringValue(field(at, "name"));
    if (!name) {
        report_value(reader, DC_FOUND_ODD_VALUE, at, "name", field(at, "name"),
                     ", so the id is the name");
        name = id.text ? id.text : id_text.text;
    }
    dc_draft_add_class(reader->draft, name, id);
}

static void read_image(coco_reader *reader, const dc_json_items *at) {
    dc_id id = read_id(reader, at, "id");
    char *file_name = cJSON_GetStringValue(field(at, "file_name")); /* scoring needs none */
    if (file_name) dc_fix_slashes(file_name);
    double width = read_measure(reader, at, "width"), height = read_measure(reader, at, "height");
    dc_draft_add_image(reader->draft, file_name ? file_name : "", id, width, height);
    dc_found_error(&reader->draft->findings, DC_FOUND_BAD_LABELS, reader->json.path);
}

static void find_images_folder(dc_draft *draft) {
    const dc_dataset *set = draft->set;
    if (set->images_folder || !set->image_count || !dc_ok(draft->ctx)) return;
    dc_probes probes = {.count = DC_MIN(set->image_count, DC_MAX_PROBES)};
    for (int i = 0; i < probes.count; i++)
        probes.names[i] = set->images[dc_probe_index(i, set->image_count)].file_name;
    dc_draft_set_images_folder(draft,
                               dc_find_coco_images(&draft->findings, &draft->scratch, &probes));
}

static void keep_annotation_id(coco_reader *reader, const dc_json_items *at) {
    dc_draft *draft = reader->draft;
    dc_id id;
    if (!dc_id_from_json(field(at, "id"), &id) ||
        !dc_grow(draft->ctx, &reader->ids, &reader->id_capacity, (size_t)reader->id_count + 1,
                 sizeof *reader->ids))
        return;
    if (id.text) id.text = dc_pool_format(draft->ctx, &draft->scratch, "%s", id.text);
    reader->ids[reader->id_count++] = (dc_id_entry){id, at->index};
}

static int read_mask(const coco_reader *reader, const dc_json_items *at) {
    dc_ctx *ctx = reader->json.ctx;
    dc_dataset *set = reader->draft->set;
    dc_findings *findings = &reader->draft->findings;
    const cJSON *value = field(at, "segmentation");
    set->source_masks += value && value->child;
    if (!set->with_masks || !dc_ok(ctx)) return 0;
    dc_segmentation s;
    const char *fault = reader->draft->options->exact_masks
                            ? dc_segmentation_read_exact(ctx, &set->pool, value, &s)
                            : dc_segmentation_read(ctx, &set->pool, value, &s);
    if (fault) {
        dc_fail(ctx, DC_ERR_DATA, "%s: %s[%d].segmentation: %s", set->source, at->key, at->index,
                fault);
        dc_found_mask_error(findings, set, set->source);
        return 0;
    }
    if (s.has_short_polygon)
        dc_found(findings, DC_FOUND_SHORT_POLYGON, set->source, "annotations[%d]", at->index);
    return dc_dataset_add_mask(ctx, set, s);
}

static void report_unread(coco_reader *reader, const dc_json_items *at, const char *parent,
                          const cJSON *value) {
    if (flag_of(value) == DC_FLAG_OFF || dc_is_harmless_field(value->string)) return;
    char key[128];
    snprintf(key, sizeof key, "%s%s", parent, value->string);
    if (dc_draft_is_first_unread(reader->draft, key))
        report_value(reader, DC_FOUND_UNREAD, at, key, value, "");
}

static bool is_read(const char *key) {
    static const char *const keys[] = {"id",   "image_id", "category_id", "bbox",
                                       "area", "iscrowd",  "ignore",      "segmentation"};
    for (int i = 0; i < DC_COUNT(keys); i++)
        if (strcmp(key, keys[i]) == 0) return true;
    return false;
}

/* Of the other fields, only CVAT's rotation is understood. */
static void read_other_fields(coco_reader *reader, const dc_json_items *at, dc_object *object) {
    for (const cJSON *value = at->item->child; value; value = value->next) {
        if (is_read(value->string)) {
            if (value != field(at, value->string))
                report_value(reader, DC_FOUND_ODD_VALUE, at, value->string, value,
                             " the second time, and the first is used");
            continue;
        }
        bool has_attributes = strcmp(value->string, "attributes") == 0 && cJSON_IsObject(value);
        if (!has_attributes) report_unread(reader, at, "", value);
        for (const cJSON *a = has_attributes ? value->child : NULL; a; a = a->next) {
            if (dc_strcasecmp(a->string, "rotation") != 0 || !isfinite(dc_json_number(a)))
                report_unread(reader, at, "attributes.", a);
            else if (dc_rotate_box(object, dc_json_number(a)))
                report_value(reader, DC_FOUND_ROTATED, at, "attributes.rotation", a, "");
        }
    }
}

/* A box that was dragged up or to the left starts at its far corner. */
static void swap_corners(dc_object *object) {
    object->swapped = object->w < 0 || object->h < 0;
    if (object->w < 0) object->x += object->w;
    if (object->h < 0) object->y += object->h;
    object->w = fabs(object->w);
    object->h = fabs(object->h);
}

static dc_object read_object(coco_reader *reader, const dc_json_items *at) {
    const cJSON *bbox = field(at, "bbox");
    if (!cJSON_IsArray(bbox) || cJSON_GetArraySize(bbox) != 4)
        fail_field(reader, at, "bbox", "the array [x, y, width, height]");
    if (!dc_ok(reader->json.ctx)) return (dc_object){0};
    dc_object object = {
        .x = dc_json_number(cJSON_GetArrayItem(bbox, 0)),
        .y = dc_json_number(cJSON_GetArrayItem(bbox, 1)),
        .w = dc_json_number(cJSON_GetArrayItem(bbox, 2)),
        .h = dc_json_number(cJSON_GetArrayItem(bbox, 3)),
        .place = at->index,
    };
    swap_corners(&object);
    object.area =
        object.swapped ? fabs(dc_json_number(field(at, "area"))) : read_measure(reader, at, "area");
    object.crowd = read_flag(reader, at, "iscrowd");
    object.ignore = read_flag(reader, at, "ignore");
    object.mask = read_mask(reader, at);
    read_other_fields(reader, at, &object);
    if (!isfinite(object.area) || object.area <= 0) object.area = object.w * object.h;
    reader->has_nonzero_box |= object.x != 0 || object.y != 0 || object.w != 0 || object.h != 0;
    return object;
}

static void keep_object(coco_reader *reader, const dc_json_items *at, dc_draft_object object) {
    if (object.object.swapped)
        report_value(reader, DC_FOUND_SWAPPED, at, "bbox", field(at, "bbox"),
                     ", with a negative size");
    dc_draft_add_object(reader->draft, object);
}

static void read_annotation(coco_reader *reader, const dc_json_items *at) {
    dc_dataset *set = reader->draft->set;
    dc_findings *findings = &reader->draft->findings;
    set->source_boxes++;
    dc_id image_id = read_id(reader, at, "image_id");
    dc_id category_id = read_id(reader, at, "category_id");
    dc_object object = read_object(reader, at);
    if (dc_found_error(findings, DC_FOUND_BAD_OBJECT, set->source)) return;
    object.label = dc_dataset_find_class(set, category_id);
    int image = dc_dataset_find_image(set, image_id);
    keep_annotation_id(reader, at);
    if (image < 0)
        dc_found(findings, DC_FOUND_NO_IMAGE, set->source, "annotations[%d].image_id is %s",
                 at->index, dc_id_format(image_id).text);
    else if (object.label < 0)
        dc_found(findings, DC_FOUND_NO_CATEGORY, set->source, "annotations[%d].category_id is %s",
                 at->index, dc_id_format(category_id).text);
    else if (!isfinite(object.x + object.y + object.w * object.h))
        dc_found(findings, DC_FOUND_NOT_FINITE, set->source, "annotations[%d]", at->index);
    else
        keep_object(reader, at, (dc_draft_object){.object = object, .image = image});
}

static void report_annotation_ids(coco_reader *reader) {
    dc_findings *findings = &reader->draft->findings;
    dc_id_entry *ids = reader->ids;
    dc_id_sort(ids, reader->id_count);
    for (int i = 0; i < reader->id_count; i++) {
        if (dc_id_compare(ids[i].id, (dc_id){0}) == 0)
            dc_found(findings, DC_FOUND_ZERO_ID, reader->json.path, "annotations[%d]",
                     ids[i].index);
        if (i > 0 && dc_id_compare(ids[i - 1].id, ids[i].id) == 0)
            dc_found(findings, DC_FOUND_REPEATED_ID, reader->json.path, "annotations[%d]",
                     ids[i].index);
    }
}

static void report(coco_reader *reader) {
    dc_ctx *ctx = reader->json.ctx;
    const char *path = reader->json.path;
    const dc_tally *orphans = &reader->draft->findings.tallies[DC_FOUND_NO_IMAGE];
    if (!orphans->count) orphans = &reader->draft->findings.tallies[DC_FOUND_NO_CATEGORY];
    if (!reader->draft->object_count && orphans->count)
        dc_fail(ctx, DC_ERR_DATA, "%s: no annotation belongs to a listed image and category: %s",
                path, orphans->first);
    if (reader->draft->object_count && !reader->has_nonzero_box)
        dc_fail(ctx, DC_ERR_DATA, "%s: every bbox is zeros; export the labels with boxes", path);
    dc_found_error(&reader->draft->findings, DC_FOUND_BAD_LABELS, path);
    report_annotation_ids(reader);
}

static void read_coco(dc_draft *draft, char *text, size_t size) {
    dc_dataset *set = draft->set;
    draft->declares_classes = draft->may_be_voc = true;

    enum { IMAGES, CATEGORIES, ANNOTATIONS };
    dc_json_items arrays[] = {{.key = "images"}, {.key = "categories"}, {.key = "annotations"}};
    coco_reader reader = {.draft = draft, .json = {draft->ctx, set->source, text, size}};
    const dc_json_text *json = &reader.json;
    dc_json_find_arrays(json, arrays, DC_COUNT(arrays));
    if (!arrays[IMAGES].next)
        dc_fail(draft->ctx, DC_ERR_DATA, "%s: not COCO annotations: there is no \"images\" array",
                set->source);
    while (dc_json_next_item(json, &arrays[IMAGES])) read_image(&reader, &arrays[IMAGES]);
    dc_draft_index_images(draft);
    find_images_folder(draft);
    while (dc_json_next_item(json, &arrays[CATEGORIES]))
        read_category(&reader, &arrays[CATEGORIES]);
    dc_draft_index_classes(draft);
    while (dc_json_next_item(json, &arrays[ANNOTATIONS]))
        read_annotation(&reader, &arrays[ANNOTATIONS]);
    if (dc_ok(draft->ctx)) report(&reader);
    free(reader.ids);
}

static bool recognises(const char *path, const char *text) {
    return dc_has_extension(path, ".json") && text[strspn(text, DC_SPACES)] == '{' &&
           (strstr(text, "\"image_id\"") || strstr(text, "\"file_name\""));
}

const dc_format dc_coco_format = {"COCO JSON", .recognises = recognises, .read_file = read_coco};
