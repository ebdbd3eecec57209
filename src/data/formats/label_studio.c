/* Label Studio's JSON and JSON-MIN: an array of tasks, with shapes in percentages of the image. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/text/text.h"
#include "data/formats/format.h"
#include "data/formats/json_items.h"
#include "data/formats/named_images.h"
#include "data/formats/shapes.h"

typedef struct {
    dc_draft *draft;
    int index; /* of the task */
    dc_shapes shapes;
    dc_memo labels; /* a region's id gives the labels that a result of their own has for it */
    dc_memo tasks;  /* the ids that rows of JSON-MIN have had */
} task_reader;

static const cJSON *field(const cJSON *object, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

static void fail_task(const task_reader *reader, const char *what) {
    dc_fail(reader->draft->ctx, DC_ERR_DATA, "%s: tasks[%d]: %s", reader->draft->path,
            reader->index, what);
}

static void decode_percents(char *text) {
    char *to = text;
    for (; *text; text++) {
        bool is_code = *text == '%' && isxdigit((uint8_t)text[1]) && isxdigit((uint8_t)text[2]);
        long code = is_code ? strtol((char[]){text[1], text[2], 0}, NULL, 16) : 0;
        *to++ = code ? (char)code : *text;
        if (code) text += 2;
    }
    *to = '\0';
}

/* From "/data/upload/3/a.jpg", "/data/local-files/?d=day1/a.jpg" or "s3://bucket/a.jpg?key=1". */
static char *name_in(dc_draft *draft, const char *address) {
    char *name = dc_pool_format(draft->ctx, &draft->scratch, "%s", address);
    if (!name) return NULL;
    char *local = strstr(name, "?d="), *host = strstr(name, "://");
    if (local) {
        name = local + 3;
    } else if (strstr(name, "/data/upload/")) {
        name = strrchr(name, '/') + 1;
    } else if (host) {
        host[strcspn(host, "?#")] = '\0';
        name = strchr(host + 3, '/') ? strchr(host + 3, '/') + 1 : host + 3;
    }
    if (local || host || strstr(address, "/data/upload/")) decode_percents(name);
    dc_fix_slashes(name);
    return name;
}

/* The project's template chooses the key. */
static const char *image_name(task_reader *reader, const cJSON *data) {
    const char *found = NULL, *usual = cJSON_GetStringValue(field(data, "image"));
    if (usual && *usual) return name_in(reader->draft, usual);
    for (const cJSON *value = data->child; value; value = value->next) {
        const char *name =
            cJSON_IsString(value) ? name_in(reader->draft, value->valuestring) : NULL;
        if (!name || dc_file_kind_of(name) != DC_FILE_IMAGE) continue;
        if (found && strcmp(dc_base_name(found), dc_base_name(name)) != 0)
            fail_task(reader, "its data names several images, and none has the key \"image\"");
        found = name;
    }
    if (!found) fail_task(reader, "its data names no single image; a list of images is not read");
    return found;
}

/* An upload gets eight hexadecimal digits and a hyphen before its name. */
static const char *before_upload(const char *name) {
    return strspn(name, "0123456789abcdef") == 8 && name[8] == '-' ? name + 9 : NULL;
}

/* A result of JSON has its shape in "value", and one of JSON-MIN in itself. */
static const cJSON *value_of(const cJSON *result) {
    return field(result, "value") ? field(result, "value") : result;
}

/* Such as "rectanglelabels", or plain "labels". */
static const cJSON *labels_in(const cJSON *value) {
    for (const cJSON *item = cJSON_IsObject(value) ? value->child : NULL; item; item = item->next) {
        size_t length = strlen(item->string);
        if (cJSON_IsArray(item) && length >= 6 && strcmp(item->string + length - 6, "labels") == 0)
            return item;
    }
    return NULL;
}

/* A box turns about its top left corner. */
static void add_box(dc_shapes *shapes, double x, double y, double w, double h, double degrees) {
    double c = cos(degrees * M_PI / 180), s = sin(degrees * M_PI / 180);
    dc_shapes_add_box(shapes, x + (w * c - h * s - w) / 2, y + (w * s + h * c - h) / 2, w, h,
                      degrees);
}

typedef struct {
    const cJSON *next;
    uint64_t bits;
    int count;
    bool is_short;
} bit_reader;

static uint32_t read_bits(bit_reader *r, int count) {
    for (; r->count < count; r->count += 8) {
        r->is_short |= !cJSON_IsNumber(r->next);
        r->bits = r->bits << 8 | (r->next ? (uint8_t)r->next->valueint : 0);
        if (r->next) r->next = r->next->next;
    }
    r->count -= count;
    return (uint32_t)(r->bits >> r->count & ((UINT64_C(1) << count) - 1));
}

/* A brush is RGBA along the rows, packed as bits: the count of values, the width of one, and four
 * widths for lengths; then runs that repeat a value or list several. Only alpha is kept. */
static bool decode_brush(const cJSON *bytes, uint8_t *pixels, uint32_t size) {
    bit_reader r = {.next = bytes->child};
    uint32_t total = read_bits(&r, 32);
    int value_bits = (int)read_bits(&r, 5) + 1, length_bits[4];
    for (int i = 0; i < 4; i++) length_bits[i] = (int)read_bits(&r, 4) + 1;
    if (total != 4 * size) return false;
    for (uint32_t at = 0; at < total && !r.is_short;) {
        bool repeats = read_bits(&r, 1);
        uint32_t end = at + 1 + read_bits(&r, length_bits[read_bits(&r, 2)]);
        if (end > total) return false;
        if (repeats && read_bits(&r, value_bits) >= 128)
            memset(pixels + at / 4, 1, end / 4 - at / 4);
        for (; !repeats && at < end; at++)
            if (read_bits(&r, value_bits) >= 128 && at % 4 == 3) pixels[at / 4] = 1;
        at = end;
    }
    return !r.is_short;
}

static void add_brush(task_reader *reader, const cJSON *bytes, dc_object object) {
    const dc_dataset_image *image = &reader->draft->set->images[reader->shapes.image];
    size_t size = (size_t)image->width * image->height;
    if (size > DC_MAX_PAINTED_PIXELS) fail_task(reader, "a brush passes the limit of 2^28 pixels");
    uint8_t *pixels = dc_ok(reader->draft->ctx) ? dc_alloc(reader->draft->ctx, size, 1) : NULL;
    if (pixels && !decode_brush(bytes, pixels, (uint32_t)size))
        fail_task(reader, "a brush's rle is damaged, or is not of the image's size");
    if (dc_shapes_begin(&reader->shapes, object, NULL))
        dc_shapes_add_pixels(&reader->shapes, pixels, 1, 0, 0, image->width, image->height);
    free(pixels);
}

static void add_shape(task_reader *reader, const cJSON *value, dc_object object) {
    dc_shapes *shapes = &reader->shapes;
    const dc_dataset_image *image = &reader->draft->set->images[shapes->image];
    const cJSON *points = field(value, "points");
    const double sx = image->width / 100.0, sy = image->height / 100.0;
    bool is_ellipse = field(value, "radiusX");
    double x = dc_json_number(field(value, "x")) * sx, y = dc_json_number(field(value, "y")) * sy;
    double w = dc_json_number(field(value, is_ellipse ? "radiusX" : "width")) * sx;
    double h = dc_json_number(field(value, is_ellipse ? "radiusY" : "height")) * sy;
    double degrees = dc_json_number(field(value, "rotation")), at[2];
    if (isnan(degrees)) degrees = 0;
    if (points && dc_json_count_points(points) < 1)
        fail_task(reader, "expected points, as [[x, y], [x, y], ...]");
    if (!dc_shapes_begin(shapes, object, NULL)) return;
    if (points)
        dc_shapes_add_polygon(shapes);
    else if (is_ellipse)
        dc_shapes_add_ellipse(shapes, x, y, w, h, degrees);
    else
        add_box(shapes, x, y, w, h, degrees);
    for (const cJSON *point = points ? points->child : NULL; point; point = point->next) {
        dc_json_point(point, at);
        dc_shapes_add_vertex(shapes, at[0] * sx, at[1] * sy);
    }
}

static bool encloses(const cJSON *value) {
    return field(value, "points") || cJSON_IsArray(field(value, "rle")) ||
           field(value, "radiusX") || (field(value, "width") && field(value, "height"));
}

/* A region may have several results, which share its id: its shape, its labels, its text. */
static void read_result(task_reader *reader, const cJSON *result) {
    dc_draft *draft = reader->draft;
    const char *id = cJSON_GetStringValue(field(result, "id"));
    const char *type = cJSON_GetStringValue(field(result, "type"));
    const cJSON *value = value_of(result), *labels = labels_in(value);
    const cJSON *const *shared = id ? dc_memo_find(&reader->labels, id, strlen(id)) : NULL;
    if (!type) type = "result";
    if (!encloses(value)) {
        dc_found(&draft->findings, DC_FOUND_UNUSED_SHAPE, draft->path, "%s: tasks[%d], a \"%.40s\"",
                 draft->path, reader->index, type);
        return;
    }
    if (shared && *shared != labels) { /* the one with the labels stands for the region */
        bool is_shape = !labels && (!strcmp(type, "rectangle") || !strcmp(type, "polygon") ||
                                    !strcmp(type, "ellipse") || !strcmp(type, "brush"));
        if (!is_shape && dc_draft_is_first_unread(draft, type))
            dc_found(&draft->findings, DC_FOUND_UNREAD, draft->path,
                     "%s: tasks[%d], a region's further \"%.40s\"", draft->path, reader->index,
                     type);
        return;
    }
    const char *name = labels ? cJSON_GetStringValue(labels->child) : NULL;
    if (!name || !*name)
        fail_task(reader, "a region has no label");
    else if (labels->child->next)
        fail_task(reader, "a region has several labels; keep one");
    else if (!draft->set->images[reader->shapes.image].width)
        fail_task(reader, "its percentages need original_width and original_height");
    dc_object object = {.label = dc_ok(draft->ctx) ? dc_draft_label(draft, name) : -1,
                        .place = reader->index};
    if (cJSON_IsArray(field(value, "rle")))
        add_brush(reader, field(value, "rle"), object);
    else
        add_shape(reader, value, object);
    draft->set->source_boxes += dc_found_error(&draft->findings, DC_FOUND_BAD_OBJECT, draft->path);
}

static void read_results(task_reader *reader, const cJSON *results) {
    dc_ctx *ctx = reader->draft->ctx;
    for (const cJSON *result = results->child; result; result = result->next) {
        const char *id = cJSON_GetStringValue(field(result, "id"));
        const cJSON *labels = labels_in(value_of(result));
        if (id && labels && encloses(value_of(result)))
            dc_memo_add(ctx, &reader->labels, id, strlen(id), &labels, sizeof(cJSON *), NULL);
    }
    for (const cJSON *result = results->child; result && dc_ok(ctx); result = result->next)
        read_result(reader, result);
    dc_memo_release(&reader->labels);
}

/* Of those that were not skipped: the ground truth, or else the last. NULL if there is none. */
static const cJSON *choose_annotation(task_reader *reader, const cJSON *annotations) {
    const cJSON *chosen = NULL;
    int count = 0;
    for (const cJSON *a = annotations->child; a; a = a->next) {
        bool is_skipped =
            cJSON_IsTrue(field(a, "was_cancelled")) || cJSON_IsTrue(field(a, "skipped"));
        if (is_skipped || !cJSON_IsArray(field(a, "result"))) continue;
        if (!cJSON_IsTrue(field(chosen, "ground_truth"))) chosen = a;
        count++;
    }
    if (count > 1)
        dc_found(&reader->draft->findings, DC_FOUND_RIVAL_LABELS, reader->draft->path,
                 "tasks[%d] has %d", reader->index, count);
    return chosen;
}

static bool holds_regions(const cJSON *value) {
    return cJSON_IsArray(value) &&
           (field(value->child, "original_width") || labels_in(value->child));
}

static const cJSON *find_size(const cJSON *results) {
    for (const cJSON *result = results ? results->child : NULL; result; result = result->next)
        if (dc_json_number(field(result, "original_width")) >= 1) return result;
    return NULL;
}

/* JSON-MIN has a row for each annotation of a task, the newest first. */
static bool is_older_row(task_reader *reader, const cJSON *row) {
    dc_draft *draft = reader->draft;
    double id = dc_json_number(field(row, "id"));
    if (isnan(id) || !field(row, "annotation_id")) return false;
    if (!dc_memo_find(&reader->tasks, &id, sizeof id)) {
        dc_memo_add(draft->ctx, &reader->tasks, &id, sizeof id, "", 1, NULL);
        return false;
    }
    dc_found(&draft->findings, DC_FOUND_RIVAL_LABELS, draft->path,
             "tasks[%d] is an older one of the task %.15g", reader->index, id);
    return true;
}

/* JSON-MIN has a row for such a task too. */
static bool is_unlabelled_row(const cJSON *row) {
    const cJSON *id = field(row, "annotation_id");
    return cJSON_IsNull(id) || (cJSON_IsString(id) && !*id->valuestring);
}

static void read_task(task_reader *reader, const cJSON *task) {
    dc_draft *draft = reader->draft;
    const cJSON *data = field(task, "data"), *annotations = field(task, "annotations");
    if (!annotations) annotations = field(task, "completions");
    bool is_full = cJSON_IsObject(data);
    const char *name = image_name(reader, is_full ? data : task);
    if (!name || !dc_ok(draft->ctx) || (!is_full && is_older_row(reader, task))) return;
    const cJSON *results =
        annotations ? field(choose_annotation(reader, annotations), "result") : NULL;
    if (is_full ? !results : is_unlabelled_row(task)) {
        dc_found(&draft->findings, DC_FOUND_BARE_IMAGE, draft->path, "%s", name);
        return;
    }
    const cJSON *sized = find_size(results);
    for (const cJSON *value = task->child; value && !is_full && !sized; value = value->next)
        if (holds_regions(value)) sized = find_size(value);
    reader->shapes.image = dc_draft_add_labelled(
        draft, name, dc_json_number(field(sized, "original_width")),
        dc_json_number(field(sized, "original_height")), draft->path, "tasks");
    if (results && dc_ok(draft->ctx)) read_results(reader, results);
    for (const cJSON *value = task->child; value && !is_full && dc_ok(draft->ctx);
         value = value->next)
        if (holds_regions(value)) read_results(reader, value);
    dc_shapes_end(&reader->shapes);
}

static void read_tasks(dc_draft *draft, char *text, size_t size) {
    const dc_json_text json = {draft->ctx, draft->path, text, size};
    task_reader reader = {draft, .shapes.draft = draft};
    for (dc_json_items tasks = dc_json_root_array(&json); dc_json_next_item(&json, &tasks);) {
        reader.index = tasks.index;
        read_task(&reader, tasks.item);
        dc_found_error(&draft->findings, DC_FOUND_BAD_LABELS, draft->path);
    }
    dc_memo_release(&reader.tasks);
    dc_draft_find_images(draft, (dc_image_hints){.own_name = before_upload});
    dc_draft_name_images(draft);
}

static bool recognises(const char *path, const char *text) {
    return dc_has_extension(path, ".json") && text[strspn(text, DC_SPACES)] == '[' &&
           (strstr(text, "\"original_width\"") || strstr(text, "\"rectanglelabels\"") ||
            strstr(text, "\"polygonlabels\""));
}

const dc_format dc_label_studio_format = {"Label Studio's JSON", .recognises = recognises,
                                          .read_file = read_tasks};
