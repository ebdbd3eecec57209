/* LabelMe's JSON: a file for each image, with its shapes in pixels. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/text/text.h"
#include "data/formats/json_items.h"
#include "data/formats/pairs.h"
#include "data/formats/shapes.h"

enum { MAX_JSON_BYTES = 256 << 20 };

typedef struct {
    dc_draft *draft;
    const char *path;
    dc_shapes shapes;
    int index; /* of the current shape */
} labelme_file;

static const cJSON *field(const cJSON *object, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

static void fail_shape(const labelme_file *file, const char *what) {
    dc_fail(file->draft->ctx, DC_ERR_DATA, "%s: shapes[%d]: %s", file->path, file->index, what);
}

/* Decodes in place, and returns the number of bytes. */
static size_t from_base64(char *text) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t size = 0;
    uint32_t bits = 0;
    int count = 0;
    for (const char *at = text; *at; at++) {
        const char *digit = strchr(digits, *at);
        if (!digit) continue;
        bits = bits << 6 | (uint32_t)(digit - digits);
        if ((count += 6) >= 8) text[size++] = (char)(bits >> (count -= 8));
    }
    return size;
}

/* The mask is a PNG whose top left pixel is the first point. */
static void add_painted(labelme_file *file, const cJSON *shape, dc_object object, const char *group,
                        const double corner[2]) {
    dc_ctx *ctx = file->draft->ctx;
    char *text = cJSON_GetStringValue(field(shape, "mask")), name[DC_PATH_SIZE];
    dc_image png = {0};
    snprintf(name, sizeof name, "%s: shapes[%d].mask", file->path, file->index);
    if (!text || !(fabs(corner[0]) < DC_MAX_IMAGE_SIDE && fabs(corner[1]) < DC_MAX_IMAGE_SIDE))
        fail_shape(file, "a mask needs a PNG in \"mask\", and a corner near the image");
    else if (!file->draft->set->images[file->shapes.image].width)
        fail_shape(file, "a mask needs the file's imageWidth and imageHeight");
    else if (dc_image_decode(ctx, &png, name, text, from_base64(text), DC_EXIF_IGNORE) == DC_OK &&
             dc_shapes_begin(&file->shapes, object, group))
        dc_shapes_add_pixels(&file->shapes, png.pixels, 3, (int)corner[0], (int)corner[1],
                             png.width, png.height);
    dc_image_release(&png);
}

static bool is_read(const char *key) {
    static const char *const keys[] = {"label", "points",     "group_id",   "shape_type",
                                       "mask",  "line_color", "fill_color", "direction"};
    for (int i = 0; i < DC_COUNT(keys); i++)
        if (strcmp(key, keys[i]) == 0) return true;
    return false;
}

static void read_attributes(labelme_file *file, const cJSON *parent, dc_object *object) {
    for (const cJSON *value = parent->child; value; value = value->next) {
        if (is_read(value->string)) continue;
        if (cJSON_IsObject(value)) {
            read_attributes(file, value, object);
        } else if (!cJSON_IsArray(value) || value->child) {
            char *printed = cJSON_IsString(value) ? NULL : cJSON_PrintUnformatted(value);
            const char *text = printed ? printed : cJSON_GetStringValue(value);
            dc_read_attribute(file->draft, file->shapes.image, object, value->string,
                              text ? text : "");
            cJSON_free(printed);
        }
    }
}

static void add_drawn(labelme_file *file, const char *type, const cJSON *points) {
    dc_shapes *shapes = &file->shapes;
    bool is_box = strcmp(type, "rectangle") == 0;
    double first[2], at[2];
    dc_json_point(points->child, first);
    if (strcmp(type, "circle") == 0) {
        dc_json_point(points->child->next, at);
        double radius = hypot(at[0] - first[0], at[1] - first[1]);
        dc_shapes_add_ellipse(shapes, first[0], first[1], radius, radius, 0);
        return;
    }
    if (!is_box) dc_shapes_add_polygon(shapes);
    for (const cJSON *point = points->child; point; point = point->next) {
        dc_json_point(point, at);
        if (is_box)
            dc_shapes_add_corners(shapes, first[0], first[1], at[0], at[1]);
        else
            dc_shapes_add_vertex(shapes, at[0], at[1]);
    }
}

/* X-AnyLabeling writes the same files, with "rotation" for an oriented box. */
static bool encloses(const char *type) {
    static const char *const types[] = {"polygon", "rectangle",          "circle",
                                        "mask",    "oriented_rectangle", "rotation"};
    for (int i = 0; i < DC_COUNT(types); i++)
        if (strcmp(type, types[i]) == 0) return true;
    return false;
}

static void read_shape(labelme_file *file, const cJSON *shape) {
    dc_draft *draft = file->draft;
    const char *label = cJSON_GetStringValue(field(shape, "label"));
    const char *type = cJSON_GetStringValue(field(shape, "shape_type"));
    const cJSON *points = field(shape, "points");
    if (!type) type = "polygon"; /* as the first versions had no others */
    if (!label || !label[strspn(label, DC_SPACES)]) {
        fail_shape(file, "it has no label");
        return;
    }
    if (!encloses(type) || strcmp(label, "__ignore__") == 0 || strcmp(label, "_background_") == 0) {
        dc_found(&draft->findings, DC_FOUND_UNUSED_SHAPE, file->path,
                 "%s: shapes[%d], a %.40s labelled \"%s\"", file->path, file->index, type, label);
        return;
    }
    int count = dc_json_count_points(points);
    bool is_pair = strcmp(type, "circle") == 0 || strcmp(type, "mask") == 0;
    if (count < 1 || (is_pair && count != 2)) {
        fail_shape(file, is_pair ? "expected two points, as [[x, y], [x, y]]"
                                 : "expected points, as [[x, y], [x, y], ...]");
        return;
    }
    dc_object object = {.label = dc_draft_label(draft, label), .place = file->index};
    if (!dc_ok(draft->ctx)) return;
    read_attributes(file, shape, &object);
    dc_id id;
    bool is_grouped = dc_id_from_json(field(shape, "group_id"), &id);
    dc_id_text group = dc_id_format(id);
    double corner[2];
    dc_json_point(points->child, corner);
    if (strcmp(type, "mask") == 0)
        add_painted(file, shape, object, is_grouped ? group.text : NULL, corner);
    else if (dc_shapes_begin(&file->shapes, object, is_grouped ? group.text : NULL))
        add_drawn(file, type, points);
}

/* Files get renamed, so an image of the file's own stem comes before the one that it names. */
static const char *image_of(dc_draft *draft, dc_pairs *pairs, const dc_pair *pair, char *named) {
    if (pair->image) return pair->image;
    if (!named || !*named) return dc_pool_format(draft->ctx, &draft->scratch, "%s.jpg", pair->stem);
    dc_fix_slashes(named);
    const char *beside = dc_pool_format(draft->ctx, &draft->scratch, "%.*s%s",
                                        (int)(dc_base_name(pair->stem) - pair->stem), pair->stem,
                                        dc_base_name(named));
    dc_listing_match match = dc_listing_find(&pairs->images, beside ? beside : "");
    if (match.index >= 0 && match.rival < 0 && !pairs->taken[match.index]) {
        pairs->taken[match.index] = true;
        return pairs->images.names[match.index];
    }
    if (match.index >= 0) /* that has labels of its own */
        return dc_pool_format(draft->ctx, &draft->scratch, "%s.jpg", pair->stem);
    char path[DC_PATH_SIZE];
    bool leads_there =
        dc_path(draft->ctx, path, "%s/%s", draft->set->images_folder, named) && dc_is_file(path);
    return leads_there ? named : beside;
}

static void read_file(dc_draft *draft, dc_pairs *pairs, const dc_pair *pair) {
    dc_ctx *ctx = draft->ctx;
    cJSON *root = dc_json_read(ctx, pair->labels, MAX_JSON_BYTES);
    const cJSON *shapes = field(root, "shapes");
    if (!cJSON_IsArray(shapes))
        dc_fail(ctx, DC_ERR_DATA, "%s: expected LabelMe's JSON, with an array \"shapes\"",
                pair->labels);
    const char *name = image_of(draft, pairs, pair, cJSON_GetStringValue(field(root, "imagePath")));
    int image = -1;
    if (dc_ok(ctx))
        image = dc_draft_add_labelled(draft, name, dc_json_number(field(root, "imageWidth")),
                                      dc_json_number(field(root, "imageHeight")), pair->labels,
                                      "shapes");
    labelme_file file = {draft, pair->labels, {.draft = draft, .image = image}, 0};
    for (const cJSON *shape = image >= 0 ? shapes->child : NULL; shape && dc_ok(ctx);
         shape = shape->next, file.index++) {
        read_shape(&file, shape);
        draft->set->source_boxes +=
            dc_found_error(&draft->findings, DC_FOUND_BAD_OBJECT, file.path);
    }
    dc_shapes_end(&file.shapes);
    cJSON_Delete(root);
    dc_found_error(&draft->findings, DC_FOUND_BAD_LABELS, pair->labels);
}

static void read_folder(dc_draft *draft) {
    dc_pairs pairs;
    if (dc_pairs_find(draft, &dc_labelme_format, &pairs)) {
        for (int i = 0; i < pairs.count && dc_ok(draft->ctx); i++)
            read_file(draft, &pairs, &pairs.items[i]);
        dc_pairs_report_bare(draft, &pairs);
    }
    dc_pairs_release(&pairs);
    dc_draft_name_images(draft);
}

static bool recognises(const char *path, const char *text) {
    return dc_has_extension(path, ".json") && text[strspn(text, DC_SPACES)] == '{' &&
           strstr(text, "\"shapes\"") && !strstr(text, "\"image_id\"") &&
           (strstr(text, "\"imagePath\"") || strstr(text, "\"shape_type\""));
}

const dc_format dc_labelme_format = {"LabelMe's JSON", .recognises = recognises,
                                     .extension = ".json", .read_folder = read_folder};
