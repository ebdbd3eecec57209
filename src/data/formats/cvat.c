/* CVAT's own XML, "for images" and "for video": one file, with shapes in pixels. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text/text.h"
#include "data/formats/format.h"
#include "data/formats/named_images.h"
#include "data/formats/shapes.h"
#include "data/formats/xml.h"

enum { MAX_SUBSETS = 100 };

typedef struct {
    dc_ctx *ctx;
    dc_pool *pool;
    const char *path;
    const char *names[MAX_SUBSETS];
    int count;
} subset_list;

typedef struct {
    dc_draft *draft;
    subset_list subsets;
    double video_size[2];
    dc_memo frames; /* a frame's number gives its image */
} cvat_reader;

/* "" if there is none. */
static const char *attribute(const xmlNode *element, const char *name) {
    for (const xmlAttr *a = element->properties; a; a = a->next)
        if (strcmp((const char *)a->name, name) == 0)
            return a->children && a->children->content ? (const char *)a->children->content : "";
    return "";
}

static void add_subset(void *user, const xmlNode *element) {
    subset_list *list = user;
    const char *name = attribute(element, "subset");
    if (!dc_xml_is(element, "image") && !dc_xml_is(element, "track")) return;
    for (int i = 0; i < list->count; i++)
        if (strcmp(list->names[i], name) == 0) return;
    if (list->count == MAX_SUBSETS)
        dc_fail(list->ctx, DC_ERR_DATA, "%s: there are more subsets than the limit of %d",
                list->path, MAX_SUBSETS);
    const char *own = dc_pool_format(list->ctx, list->pool, "%s", name);
    if (dc_ok(list->ctx)) list->names[list->count++] = own;
}

static void fail_at(const cvat_reader *reader, const xmlNode *element, const char *name,
                    const char *expected) {
    dc_fail(reader->draft->ctx, DC_ERR_DATA, "%s:%d: <%s> needs %s in %s, not \"%.80s\"",
            reader->draft->path, dc_xml_line(element), (const char *)element->name, expected, name,
            attribute(element, name));
}

static double number(const cvat_reader *reader, const xmlNode *element, const char *name) {
    double value;
    if (!dc_text_number(attribute(element, name), &value))
        fail_at(reader, element, name, "a number");
    return value;
}

static double number_or_0(const cvat_reader *reader, const xmlNode *element, const char *name) {
    return *attribute(element, name) ? number(reader, element, name) : 0;
}

static int whole(const cvat_reader *reader, const xmlNode *element, const char *name, int most) {
    double value = number(reader, element, name);
    if (fabs(value) <= most && value == floor(value)) return (int)value;
    fail_at(reader, element, name, "a whole number within the limits");
    return 0;
}

static void read_meta(cvat_reader *reader, const xmlNode *meta) {
    static const char *const owners[] = {"project", "task", "job"};
    char text[DC_XML_TEXT_SIZE];
    const xmlNode *owner = NULL;
    for (int i = 0; i < DC_COUNT(owners) && !owner; i++) owner = dc_xml_child(meta, owners[i]);
    for (const xmlNode *label = dc_xml_child(dc_xml_child(owner, "labels"), "label"); label;
         label = dc_xml_find(label->next, "label"))
        if (!dc_xml_child(label, "parent") && *dc_xml_child_text(label, "name", text))
            dc_draft_label(reader->draft, text);
    reader->draft->declares_classes |= reader->draft->set->class_count > 0;
    const xmlNode *size = dc_xml_child(owner, "original_size");
    if (!size) size = dc_xml_child(meta, "original_size");
    for (int i = 0; i < 2; i++)
        if (!dc_text_number(dc_xml_child_text(size, i ? "height" : "width", text),
                            &reader->video_size[i]))
            reader->video_size[i] = 0;
}

/* Reads "x,y;" and returns what follows, or NULL. */
static const char *read_point(const char *text, double point[2]) {
    for (int i = 0; i < 2; i++) {
        char *end;
        point[i] = strtod(text, &end);
        if (end == text) return NULL;
        end += strspn(end, DC_SPACES);
        if (*end != ",;"[i] && (*end || !i)) return NULL;
        text = end + (*end != '\0');
    }
    return text;
}

static void add_polygon(cvat_reader *reader, dc_shapes *shapes, const xmlNode *element,
                        dc_object object, const char *group) {
    const char *points = attribute(element, "points"), *at = points;
    double point[2];
    do at = read_point(at, point);
    while (at && *at);
    if (!at) fail_at(reader, element, "points", "x,y;x,y;...");
    if (!dc_shapes_begin(shapes, object, group)) return;
    dc_shapes_add_polygon(shapes);
    for (at = points; at && *at && (at = read_point(at, point));)
        dc_shapes_add_vertex(shapes, point[0], point[1]);
}

/* The counts run along the rows of the mask's own box, background first. */
static bool decode_runs(const char *text, uint8_t *pixels, int64_t size) {
    int64_t place = 0;
    for (int inside = 0; *text; inside = !inside) {
        char *end;
        int64_t length = strtoll(text, &end, 10);
        if (end == text || length < 0 || length > size - place) return false;
        if (inside) memset(pixels + place, 1, (size_t)length);
        place += length;
        text = end + strspn(end, ", ");
    }
    return place == size;
}

static void add_painted(cvat_reader *reader, dc_shapes *shapes, const xmlNode *element,
                        dc_object object, const char *group) {
    dc_ctx *ctx = reader->draft->ctx;
    const dc_dataset_image *image = &reader->draft->set->images[shapes->image];
    int left = whole(reader, element, "left", DC_MAX_IMAGE_SIDE);
    int top = whole(reader, element, "top", DC_MAX_IMAGE_SIDE);
    int width = whole(reader, element, "width", DC_MAX_IMAGE_SIDE);
    int height = whole(reader, element, "height", DC_MAX_IMAGE_SIDE);
    int64_t size = (int64_t)width * height;
    if (width < 1 || height < 1 || !image->width || width > image->width + 1 ||
        height > image->height + 1 || size > DC_MAX_PAINTED_PIXELS)
        dc_fail(ctx, DC_ERR_DATA,
                "%s:%d: a <mask> of %d x %d must fit its image of %d x %d, and the limit of 2^28 "
                "pixels",
                image->labels, object.place, width, height, image->width, image->height);
    uint8_t *pixels = dc_ok(ctx) ? dc_alloc(ctx, (size_t)size, 1) : NULL;
    if (pixels && !decode_runs(attribute(element, "rle"), pixels, size))
        fail_at(reader, element, "rle", "counts that add up to its width times its height");
    if (dc_shapes_begin(shapes, object, group))
        dc_shapes_add_pixels(shapes, pixels, 1, left, top, width, height);
    free(pixels);
}

static void add_box_or_ellipse(cvat_reader *reader, dc_shapes *shapes, const xmlNode *element,
                               dc_object object, const char *group) {
    static const char *const names[2][4] = {{"cx", "cy", "rx", "ry"}, {"xtl", "ytl", "xbr", "ybr"}};
    bool is_box = dc_xml_is(element, "box");
    double v[4], degrees = number_or_0(reader, element, "rotation");
    for (int i = 0; i < 4; i++) v[i] = number(reader, element, names[is_box][i]);
    if (!dc_shapes_begin(shapes, object, group)) return;
    if (is_box)
        dc_shapes_add_box(shapes, v[0], v[1], v[2] - v[0], v[3] - v[1], degrees);
    else
        dc_shapes_add_ellipse(shapes, v[0], v[1], v[2], v[3], degrees);
}

static void read_shape(cvat_reader *reader, dc_shapes *shapes, const xmlNode *element,
                       const char *label) {
    dc_draft *draft = reader->draft;
    bool is_polygon = dc_xml_is(element, "polygon"), is_mask = dc_xml_is(element, "mask");
    dc_object object = {.place = dc_xml_line(element)};
    if (!is_polygon && !is_mask && !dc_xml_is(element, "box") && !dc_xml_is(element, "ellipse")) {
        dc_found(&draft->findings, DC_FOUND_UNUSED_SHAPE, draft->path, "%s:%d, a <%s>", draft->path,
                 object.place, (const char *)element->name);
        return;
    }
    if (!label[strspn(label, DC_SPACES)]) fail_at(reader, element, "label", "a name");
    if (dc_ok(draft->ctx)) object.label = dc_draft_label(draft, label);
    char text[DC_XML_TEXT_SIZE];
    for (const xmlNode *a = dc_xml_child(element, "attribute"); a && dc_ok(draft->ctx);
         a = dc_xml_find(a->next, "attribute"))
        dc_read_attribute(draft, shapes->image, &object, attribute(a, "name"),
                          dc_xml_text(a, text));
    const char *group = attribute(element, "group_id");
    if (dc_flag_of(group) == DC_FLAG_OFF) group = NULL;
    (is_polygon ? add_polygon
     : is_mask  ? add_painted
                : add_box_or_ellipse)(reader, shapes, element, object, group);
    draft->set->source_boxes += dc_found_error(&draft->findings, DC_FOUND_BAD_OBJECT, draft->path);
}

static void read_image(cvat_reader *reader, const xmlNode *element) {
    dc_draft *draft = reader->draft;
    char *name = dc_pool_format(draft->ctx, &draft->scratch, "%s", attribute(element, "name"));
    if (!name) return;
    if (!*name) fail_at(reader, element, "name", "its file's name");
    dc_fix_slashes(name);
    double width = number_or_0(reader, element, "width");
    double height = number_or_0(reader, element, "height");
    dc_shapes shapes = {
        draft, .image = dc_draft_add_labelled(draft, name, width, height, draft->path, NULL)};
    for (const xmlNode *shape = element->children; shape && dc_ok(draft->ctx); shape = shape->next)
        if (shape->type == XML_ELEMENT_NODE)
            read_shape(reader, &shapes, shape, attribute(shape, "label"));
    dc_shapes_end(&shapes);
}

/* CVAT exports a video's frames under these names. -1 after an error. */
static int image_of_frame(cvat_reader *reader, int frame) {
    dc_draft *draft = reader->draft;
    const int *known = dc_memo_find(&reader->frames, &frame, sizeof frame);
    if (known) return *known;
    char name[32];
    snprintf(name, sizeof name, "frame_%06d", frame);
    int image = dc_draft_add_labelled(draft, name, reader->video_size[0], reader->video_size[1],
                                      draft->path, NULL);
    if (image >= 0)
        dc_memo_add(draft->ctx, &reader->frames, &frame, sizeof frame, &image, sizeof image, NULL);
    return image;
}

static void read_track(cvat_reader *reader, const xmlNode *track) {
    dc_ctx *ctx = reader->draft->ctx;
    for (const xmlNode *shape = track->children; shape && dc_ok(ctx); shape = shape->next) {
        if (shape->type != XML_ELEMENT_NODE || dc_xml_is(shape, "attribute")) continue;
        int frame = whole(reader, shape, "frame", INT_MAX);
        dc_shapes shapes = {reader->draft,
                            .image = dc_ok(ctx) ? image_of_frame(reader, frame) : -1};
        if (dc_ok(ctx) && dc_flag_of(attribute(shape, "outside")) != DC_FLAG_ON)
            read_shape(reader, &shapes, shape, attribute(track, "label"));
        dc_shapes_end(&shapes);
    }
}

static void read_element(void *user, const xmlNode *element) {
    cvat_reader *reader = user;
    dc_draft *draft = reader->draft;
    if (!dc_xml_is(element->parent, "annotations")) return;
    add_subset(&reader->subsets, element);
    bool is_wanted = !draft->part || strcmp(attribute(element, "subset"), draft->part) == 0;
    if (!dc_ok(draft->ctx)) return;
    if (dc_xml_is(element, "meta")) read_meta(reader, element);
    if (is_wanted && dc_xml_is(element, "image")) read_image(reader, element);
    if (is_wanted && dc_xml_is(element, "track")) read_track(reader, element);
    dc_found_error(&draft->findings, DC_FOUND_BAD_LABELS, draft->path);
}

static void expect_one_subset(const cvat_reader *reader) {
    const dc_draft *draft = reader->draft;
    const subset_list *list = &reader->subsets;
    char names[256] = "";
    bool is_settled = !draft->part && list->count < 2;
    for (int i = 0; i < list->count; i++) {
        dc_append(names, sizeof names, "%s#%s", i ? ", " : "", list->names[i]);
        is_settled |= draft->part && strcmp(draft->part, list->names[i]) == 0;
    }
    if (!is_settled && list->count)
        dc_fail(draft->ctx, DC_ERR_DATA, "%s: name one of its subsets (%s), as in %s#%s",
                draft->set->source, names, draft->path, list->names[0]);
}

static void read_cvat(dc_draft *draft, char *text, size_t size) {
    dc_ctx *ctx = draft->ctx;
    cvat_reader reader = {draft, .subsets = {ctx, &draft->scratch, .path = draft->path}};
    xmlDoc *doc = dc_xml_parse(ctx, draft->path, text, size, read_element, &reader);
    if (!doc || !dc_xml_find(doc->children, "annotations"))
        dc_fail(ctx, DC_ERR_DATA,
                "%s: expected COCO JSON, a VOC split list or a folder of VOC XML; a single XML "
                "file must be CVAT's, whose root is <annotations>",
                draft->path);
    xmlFreeDoc(doc);
    dc_memo_release(&reader.frames);
    expect_one_subset(&reader);
    const char *subset = draft->part ? draft->part : reader.subsets.names[0];
    dc_draft_find_images(draft, (dc_image_hints){.subset = subset && *subset ? subset : NULL});
    dc_draft_index_classes(draft);
    dc_draft_name_images(draft);
}

static void list_parts(dc_look *look, const char *path, const char *text) {
    size_t size;
    subset_list list = {look->ctx, look->pool, .path = path};
    char *bytes = strstr(text, "subset=") ? dc_read_source(look->ctx, path, &size) : NULL;
    if (bytes) xmlFreeDoc(dc_xml_parse(look->ctx, path, bytes, size, add_subset, &list));
    free(bytes);
    for (int i = 0; i < list.count && list.count > 1; i++)
        dc_look_add(look, &dc_cvat_format, path, list.names[i], NULL);
}

/* Some programs' VOC has this root too, around an <annotation>. */
static bool recognises(const char *path, const char *text) {
    return dc_file_kind_of(path) == DC_FILE_XML && strstr(text, "<annotations") &&
           !strstr(text, "<bndbox>") &&
           (strstr(text, "<image ") || strstr(text, "<meta>") || strstr(text, "<track "));
}

const dc_format dc_cvat_format = {"CVAT's XML", .recognises = recognises, .read_file = read_cvat,
                                  .list_parts = list_parts};
