#include "data/formats/voc.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/text/text.h"
#include "data/formats/xml.h"

enum { MAX_XML_BYTES = 64 << 20, TEXT_SIZE = DC_XML_TEXT_SIZE };

typedef struct {
    dc_ctx *ctx;
    const char *path;
    dc_draft *draft;
} xml_file;

/* A tree takes over ten times the text's memory, so the boxes are counted before there is one. */
static void check_box_count(const xml_file *file, const char *text) {
    int count = 0;
    for (; *text; text++) count += *text == '<' && dc_starts_with(text, "<bndbox>");
    if (count > DC_MAX_IMAGE_OBJECTS)
        dc_fail(file->ctx, DC_ERR_DATA, "%s has %d boxes, past the limit of %d an image",
                file->path, count, DC_MAX_IMAGE_OBJECTS);
}

static bool has_elements(const xmlNode *node) {
    return node && xmlFirstElementChild((xmlNode *)node);
}

static void report_odd(const xml_file *file, const xmlNode *element, const char *outcome) {
    char text[TEXT_SIZE];
    dc_found(&file->draft->findings, DC_FOUND_ODD_VALUE, file->path,
             "%s:%ld, <%s> is \"%.80s\", taken as %s", file->path, xmlGetLineNo(element),
             (const char *)element->name, dc_text_trim(dc_xml_text(element, text)), outcome);
}

/* Reports the field `name`, whose value is the element, unless that says nothing. */
static void report_unread(const xml_file *file, const char *name, const xmlNode *element) {
    char text[TEXT_SIZE];
    const char *value = has_elements(element) ? "..." : dc_text_trim(dc_xml_text(element, text));
    if (dc_is_harmless_field(name) || dc_flag_of(value) == DC_FLAG_OFF ||
        !dc_draft_is_first_unread(file->draft, name))
        return;
    dc_found(&file->draft->findings, DC_FOUND_UNREAD, file->path, "%s:%ld, %s is \"%.80s\"",
             file->path, xmlGetLineNo(element), name, value);
}

/* Reports the children but the first of each name in `read`, which ends with NULL. Any number of
 * boxes are read. */
static void report_other_children(const xml_file *file, const xmlNode *parent,
                                  const char *const *read) {
    unsigned seen = 0;
    for (const xmlNode *node = parent->children; node; node = node->next) {
        if (node->type != XML_ELEMENT_NODE) continue;
        int i = 0;
        while (read[i] && !dc_xml_is(node, read[i])) i++;
        char name[TEXT_SIZE];
        if (!read[i]) {
            report_unread(file, (const char *)node->name, node);
        } else if (seen >> i & 1 && !dc_xml_is(node, "bndbox")) {
            snprintf(name, sizeof name, "a second <%s>", read[i]);
            report_unread(file, name, node);
        }
        seen |= 1U << i;
    }
}

static double read_side(const xml_file *file, const xmlNode *size, const char *name) {
    char text[TEXT_SIZE];
    double side;
    if (dc_text_number(dc_xml_child_text(size, name, text), &side) && side >= 0) return side;
    if (dc_flag_of(text) != DC_FLAG_OFF) report_odd(file, dc_xml_child(size, name), "missing");
    return 0;
}

static double read_coordinate(const xml_file *file, const xmlNode *box, const char *name) {
    char text[TEXT_SIZE];
    double value;
    if (!dc_text_number(dc_xml_child_text(box, name, text), &value))
        dc_fail(file->ctx, DC_ERR_DATA, "%s:%ld: <bndbox> needs a number in <%s>, not \"%s\"",
                file->path, xmlGetLineNo(box), name, text);
    return value;
}

static bool read_difficult(const xml_file *file, const xmlNode *object) {
    char text[TEXT_SIZE];
    dc_flag flag = dc_flag_of(dc_xml_child_text(object, "difficult", text));
    if (flag != DC_FLAG_ODD) return flag == DC_FLAG_ON;
    double value;
    bool on = dc_text_number(text, &value) && !isnan(value);
    report_odd(file, dc_xml_child(object, "difficult"), on ? "1" : "0");
    return on;
}

/* Of CVAT's attributes, only the rotation is understood. Returns its degrees. */
static double read_attributes(const xml_file *file, const xmlNode *object) {
    double rotation = 0, degrees;
    const xmlNode *attributes = dc_xml_child(object, "attributes");
    for (const xmlNode *a = attributes ? attributes->children : NULL; a; a = a->next) {
        char buffer[TEXT_SIZE], text[TEXT_SIZE];
        if (a->type != XML_ELEMENT_NODE) continue;
        bool is_pair = dc_xml_is(a, "attribute");
        const char *name =
            is_pair ? dc_text_trim(dc_xml_child_text(a, "name", buffer)) : (const char *)a->name;
        const xmlNode *value = is_pair ? dc_xml_child(a, "value") : a;
        if (dc_strcasecmp(name, "rotation") == 0 &&
            dc_text_number(dc_xml_text(value, text), &degrees) && isfinite(degrees))
            rotation = degrees;
        else
            report_unread(file, name, value);
    }
    return rotation;
}

/* What the boxes of one <object> share. */
typedef struct {
    char name[TEXT_SIZE];
    bool difficult;
    double rotation;
} xml_object;

static void read_box(const xml_file *file, const xmlNode *box, const xml_object *owner) {
    const char *name = owner->name;
    report_other_children(file, box, (const char *[]){"xmin", "ymin", "xmax", "ymax", NULL});
    double x1 = read_coordinate(file, box, "xmin"), y1 = read_coordinate(file, box, "ymin");
    double x2 = read_coordinate(file, box, "xmax"), y2 = read_coordinate(file, box, "ymax");
    dc_findings *findings = &file->draft->findings;
    if (dc_found_error(findings, DC_FOUND_BAD_OBJECT, file->path)) return;
    bool finite = isfinite((x2 - x1) * (y2 - y1)), flat = x1 == x2 || y1 == y2;
    dc_object object = {.place = (int)xmlGetLineNo(box),
                        .swapped = x1 > x2 || y1 > y2,
                        .difficult = owner->difficult};
    if (!finite || flat || object.swapped)
        dc_found(findings,
                 !finite ? DC_FOUND_NOT_FINITE
                 : flat  ? DC_FOUND_FLAT
                         : DC_FOUND_SWAPPED,
                 file->path, "%s:%d, a \"%s\"", file->path, object.place, name);
    if (!finite || flat) return;

    /* VOC counts pixels from 1, and includes both ends. */
    object.x = fmin(x1, x2) - 1;
    object.y = fmin(y1, y2) - 1;
    object.w = fmax(x1, x2) - object.x;
    object.h = fmax(y1, y2) - object.y;
    if (dc_rotate_box(&object, owner->rotation))
        dc_found(findings, DC_FOUND_ROTATED, file->path, "%s:%d, a \"%s\" with a rotation of %g",
                 file->path, object.place, name, owner->rotation);
    object.area = object.w * object.h;
    dc_draft_add_object(file->draft,
                        (dc_draft_object){object, file->draft->set->image_count, name});
}

static void read_object(const xml_file *file, const xmlNode *object) {
    xml_object read;
    const char *name = dc_xml_child_text(object, "name", read.name);
    const xmlNode *box = dc_xml_find(object->children, "bndbox");
    if (!box || !name[strspn(name, DC_SPACES)])
        dc_fail(file->ctx, DC_ERR_DATA, "%s:%ld: this <object> has no <%s>", file->path,
                xmlGetLineNo(object), box ? "name" : "bndbox");
    dc_findings *findings = &file->draft->findings;
    bool bad = dc_found_error(findings, DC_FOUND_BAD_OBJECT, file->path);
    read.difficult = read_difficult(file, object);
    read.rotation = read_attributes(file, object);
    if (!bad)
        report_other_children(file, object,
                              (const char *[]){"name", "bndbox", "difficult", "attributes", NULL});
    for (; box && dc_ok(file->ctx); box = dc_xml_find(box->next, "bndbox")) {
        file->draft->set->source_boxes++;
        if (!bad) read_box(file, box, &read);
    }
}

static bool holds_box(const xmlNode *node) {
    if (dc_xml_is(node, "bndbox")) return true;
    for (const xmlNode *inner = node->children; inner; inner = inner->next)
        if (inner->type == XML_ELEMENT_NODE && holds_box(inner)) return true;
    return false;
}

static void report_misplaced_boxes(const xml_file *file, const xmlNode *root) {
    for (const xmlNode *node = root->children; node; node = node->next)
        if (node->type == XML_ELEMENT_NODE && !dc_xml_is(node, "object") && holds_box(node))
            dc_found(&file->draft->findings, DC_FOUND_MISPLACED_BOX, file->path, "%s:%ld, <%s>",
                     file->path, xmlGetLineNo(node), (const char *)node->name);
}

static void read_annotation(const xml_file *file, const xmlNode *root, dc_voc_header *header) {
    char text[TEXT_SIZE];
    snprintf(header->file_name, sizeof header->file_name, "%s",
             dc_text_trim(dc_xml_child_text(root, "filename", text)));
    const xmlNode *size = dc_xml_find(root->children, "size");
    header->width = read_side(file, size, "width");
    header->height = read_side(file, size, "height");
    /* Two programs keep their boxes in these. labelme writes an empty <image>. */
    if (!dc_xml_child(root, "object") &&
        (dc_xml_child(root, "outputs") || has_elements(dc_xml_child(root, "image"))))
        dc_fail(file->ctx, DC_ERR_DATA, "%s: this XML is not VOC's; export the labels as VOC",
                file->path);
    report_misplaced_boxes(file, root);
    for (const xmlNode *o = dc_xml_find(root->children, "object"); o && dc_ok(file->ctx);
         o = dc_xml_find(o->next, "object"))
        read_object(file, o);
}

void dc_voc_read_xml(dc_draft *draft, const char *path, dc_voc_header *header) {
    size_t size;
    char *text = dc_file_read(draft->ctx, path, MAX_XML_BYTES, &size);
    if (!text) return;
    xml_file file = {draft->ctx, path, draft};
    check_box_count(&file, text);
    xmlDoc *doc = dc_ok(file.ctx) ? dc_xml_parse(file.ctx, path, text, size, NULL, NULL) : NULL;
    const xmlNode *root = doc ? dc_xml_find(doc->children, "annotation") : NULL;
    if (doc && dc_xml_find(doc->children, "annotations"))
        dc_fail(file.ctx, DC_ERR_DATA,
                "%s: this is CVAT's own format, among VOC's files; give it alone", path);
    else if (!root)
        dc_fail(file.ctx, DC_ERR_DATA, "%s: expected VOC XML, whose root is <annotation>", path);
    else if (dc_ok(file.ctx))
        read_annotation(&file, root, header);
    xmlFreeDoc(doc);
    free(text);
}
