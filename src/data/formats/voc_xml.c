#include "data/formats/voc.h"

#include <libxml/parser.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/os/file.h"
#include "base/text/text.h"
#include "base/utf8.h"
#include "data/formats/draft.h"

enum { MAX_XML_BYTES = 64 << 20, TEXT_SIZE = 1024 };

typedef struct {
    dc_ctx *ctx;
    const char *path;
    dc_draft *draft;
    const char *text;
} xml_file;

/* The name in the declaration, which ends at a quote; or else what XML takes by default. */
static const char *encoding_of(const char *text) {
    if (dc_starts_with(text, "\xFF\xFE") || dc_starts_with(text, "\xFE\xFF")) return "UTF-16";
    const char *end = strstr(text, "?>"), *key = strstr(text, "encoding");
    const char *quote = end && key && key < end ? strpbrk(key, "\"'") : NULL;
    return quote ? quote + 1 : "UTF-8";
}

static bool is_about_encoding(const xmlError *error) {
    return error->domain == XML_FROM_I18N || error->code == XML_IO_ENCODER ||
           error->code == XML_ERR_INVALID_ENCODING;
}

static void keep_error(void *user, const xmlError *error) {
    const xml_file *file = user;
    if (error->level != XML_ERR_FATAL || !dc_ok(file->ctx)) return;
    const char *message = error->message ? error->message : "";
    const char *encoding = encoding_of(file->text);
    bool is_utf8 = strncasecmp(encoding, "UTF-8", 5) == 0;
    if (is_about_encoding(error) || (is_utf8 && dc_utf8_fault(file->text, strlen(file->text))))
        dc_fail(file->ctx, DC_ERR_DATA,
                "%s: its bytes do not fit the encoding %.*s; save it as UTF-8, or name its real "
                "encoding in <?xml version=\"1.0\" encoding=\"...\"?>",
                file->path, (int)strcspn(encoding, "\"'"), encoding);
    else
        dc_fail(file->ctx, DC_ERR_DATA, "%s:%d: this is not valid XML: %.*s", file->path,
                error->line, (int)strcspn(message, "\n"), message);
}

/* Entities can name other files or grow without bound, and no labelling program declares any. */
static void refuse_entity(void *user, const xmlChar *name, int type, const xmlChar *public_id,
                          const xmlChar *system_id, xmlChar *content) {
    (void)type, (void)public_id, (void)system_id, (void)content;
    xmlParserCtxt *parser = user;
    const xml_file *file = parser->_private;
    dc_fail(file->ctx, DC_ERR_DATA, "%s: XML entities are not supported, and it declares \"%s\"",
            file->path, (const char *)name);
    xmlStopParser(parser);
}

/* A declaration must come first. Blank lines before it go behind it, which keeps line numbers. */
static void lift_declaration(char *text) {
    if (dc_starts_with(text, DC_UTF8_MARK)) text += 3;
    size_t blanks = strspn(text, DC_SPACES), lines = 0;
    const char *start = text + blanks, *end = strstr(start, "?>");
    if (!dc_starts_with(start, "<?xml") || !end) return;
    for (size_t i = 0; i < blanks; i++) lines += text[i] == '\n';
    size_t length = (size_t)(end + 2 - start);
    memmove(text, start, length);
    memset(text + length, ' ', blanks);
    memset(text + length, '\n', lines);
}

/* A tree takes over ten times the text's memory, so the boxes are counted before there is one. */
static void check_box_count(const xml_file *file, const char *text) {
    int count = 0;
    for (; *text; text++) count += *text == '<' && dc_starts_with(text, "<bndbox>");
    if (count > DC_MAX_IMAGE_OBJECTS)
        dc_fail(file->ctx, DC_ERR_DATA, "%s has %d boxes, past the limit of %d an image",
                file->path, count, DC_MAX_IMAGE_OBJECTS);
}

static xmlDoc *parse(xml_file *file, const char *text, size_t size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, xmlInitParser);
    xmlParserCtxt *parser = xmlNewParserCtxt();
    if (!parser) return NULL;
    parser->_private = file;
    parser->sax->entityDecl = refuse_entity;
    /* Only the thread's handler sees encoding errors, which would otherwise be printed. */
    xmlStructuredErrorFunc host_handler = xmlStructuredError;
    void *host_user = xmlStructuredErrorContext;
    xmlSetStructuredErrorFunc(file, (xmlStructuredErrorFunc)keep_error);
    xmlDoc *doc = xmlCtxtReadMemory(parser, text, (int)size, NULL, NULL,
                                    XML_PARSE_NONET | XML_PARSE_NOBLANKS | XML_PARSE_BIG_LINES);
    xmlSetStructuredErrorFunc(host_user, host_handler);
    xmlFreeParserCtxt(parser);
    return doc;
}

/* The first element with this name among `node` and its later siblings. */
static const xmlNode *find(const xmlNode *node, const char *name) {
    for (; node; node = node->next)
        if (node->type == XML_ELEMENT_NODE && strcasecmp((const char *)node->name, name) == 0)
            return node;
    return NULL;
}

/* An element's own text; "" for NULL. */
static char *text_of(const xmlNode *element, char text[TEXT_SIZE]) {
    text[0] = '\0';
    for (const xmlNode *part = element ? element->children : NULL; part; part = part->next)
        if (part->type == XML_TEXT_NODE || part->type == XML_CDATA_SECTION_NODE)
            dc_append(text, TEXT_SIZE, "%s", (const char *)part->content);
    return text;
}

static const xmlNode *child(const xmlNode *parent, const char *name) {
    return parent ? find(parent->children, name) : NULL;
}

static char *child_text(const xmlNode *parent, const char *name, char text[TEXT_SIZE]) {
    return text_of(child(parent, name), text);
}

static bool has_elements(const xmlNode *node) {
    return node && xmlFirstElementChild((xmlNode *)node);
}

static bool is_named(const xmlNode *node, const char *name) {
    return strcasecmp((const char *)node->name, name) == 0;
}

static void report_odd(const xml_file *file, const xmlNode *element, const char *outcome) {
    char text[TEXT_SIZE];
    dc_found(&file->draft->findings, DC_FOUND_ODD_VALUE, file->path,
             "%s:%ld, <%s> is \"%.80s\", taken as %s", file->path, xmlGetLineNo(element),
             (const char *)element->name, dc_text_trim(text_of(element, text)), outcome);
}

/* Reports the field `name`, whose value is the element, unless that says nothing. */
static void report_unread(const xml_file *file, const char *name, const xmlNode *element) {
    char text[TEXT_SIZE];
    const char *value = has_elements(element) ? "..." : dc_text_trim(text_of(element, text));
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
        while (read[i] && !is_named(node, read[i])) i++;
        char name[TEXT_SIZE];
        if (!read[i]) {
            report_unread(file, (const char *)node->name, node);
        } else if (seen >> i & 1 && !is_named(node, "bndbox")) {
            snprintf(name, sizeof name, "a second <%s>", read[i]);
            report_unread(file, name, node);
        }
        seen |= 1U << i;
    }
}

static double read_side(const xml_file *file, const xmlNode *size, const char *name) {
    char text[TEXT_SIZE];
    double side;
    if (dc_text_number(child_text(size, name, text), &side) && side >= 0) return side;
    if (dc_flag_of(text) != DC_FLAG_OFF) report_odd(file, child(size, name), "missing");
    return 0;
}

static double read_coordinate(const xml_file *file, const xmlNode *box, const char *name) {
    char text[TEXT_SIZE];
    double value;
    if (!dc_text_number(child_text(box, name, text), &value))
        dc_fail(file->ctx, DC_ERR_DATA, "%s:%ld: <bndbox> needs a number in <%s>, not \"%s\"",
                file->path, xmlGetLineNo(box), name, text);
    return value;
}

static bool read_difficult(const xml_file *file, const xmlNode *object) {
    char text[TEXT_SIZE];
    dc_flag flag = dc_flag_of(child_text(object, "difficult", text));
    if (flag != DC_FLAG_ODD) return flag == DC_FLAG_ON;
    double value;
    bool on = dc_text_number(text, &value) && !isnan(value);
    report_odd(file, child(object, "difficult"), on ? "1" : "0");
    return on;
}

/* Of CVAT's attributes, only the rotation is understood. Returns its degrees. */
static double read_attributes(const xml_file *file, const xmlNode *object) {
    double rotation = 0, degrees;
    const xmlNode *attributes = child(object, "attributes");
    for (const xmlNode *a = attributes ? attributes->children : NULL; a; a = a->next) {
        char buffer[TEXT_SIZE], text[TEXT_SIZE];
        if (a->type != XML_ELEMENT_NODE) continue;
        bool is_pair = is_named(a, "attribute");
        const char *name =
            is_pair ? dc_text_trim(child_text(a, "name", buffer)) : (const char *)a->name;
        const xmlNode *value = is_pair ? child(a, "value") : a;
        if (strcasecmp(name, "rotation") == 0 && dc_text_number(text_of(value, text), &degrees) &&
            isfinite(degrees))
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
    const char *name = child_text(object, "name", read.name);
    const xmlNode *box = find(object->children, "bndbox");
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
    for (; box && dc_ok(file->ctx); box = find(box->next, "bndbox")) {
        file->draft->set->source_boxes++;
        if (!bad) read_box(file, box, &read);
    }
}

static bool holds_box(const xmlNode *node) {
    if (is_named(node, "bndbox")) return true;
    for (const xmlNode *inner = node->children; inner; inner = inner->next)
        if (inner->type == XML_ELEMENT_NODE && holds_box(inner)) return true;
    return false;
}

static void report_misplaced_boxes(const xml_file *file, const xmlNode *root) {
    for (const xmlNode *node = root->children; node; node = node->next)
        if (node->type == XML_ELEMENT_NODE && !is_named(node, "object") && holds_box(node))
            dc_found(&file->draft->findings, DC_FOUND_MISPLACED_BOX, file->path, "%s:%ld, <%s>",
                     file->path, xmlGetLineNo(node), (const char *)node->name);
}

static void read_annotation(const xml_file *file, const xmlNode *root, dc_voc_header *header) {
    char text[TEXT_SIZE];
    snprintf(header->file_name, sizeof header->file_name, "%s",
             dc_text_trim(child_text(root, "filename", text)));
    const xmlNode *size = find(root->children, "size");
    header->width = read_side(file, size, "width");
    header->height = read_side(file, size, "height");
    /* Two programs keep their boxes in these. labelme writes an empty <image>. */
    if (!child(root, "object") && (child(root, "outputs") || has_elements(child(root, "image"))))
        dc_fail(file->ctx, DC_ERR_DATA, "%s: this XML is not VOC's; export the labels as VOC",
                file->path);
    report_misplaced_boxes(file, root);
    for (const xmlNode *o = find(root->children, "object"); o && dc_ok(file->ctx);
         o = find(o->next, "object"))
        read_object(file, o);
}

void dc_voc_read_xml(dc_draft *draft, const char *path, dc_voc_header *header) {
    size_t size;
    char *text = dc_file_read(draft->ctx, path, MAX_XML_BYTES, &size);
    if (!text) return;
    xml_file file = {draft->ctx, path, draft, text};
    lift_declaration(text);
    check_box_count(&file, text);
    xmlDoc *doc = dc_ok(file.ctx) ? parse(&file, text, size) : NULL;
    const xmlNode *root = doc ? find(doc->children, "annotation") : NULL;
    if (doc && find(doc->children, "annotations"))
        dc_fail(file.ctx, DC_ERR_DATA,
                "%s: this is CVAT's own format; export the labels as VOC or COCO", path);
    else if (!root)
        dc_fail(file.ctx, DC_ERR_DATA, "%s: expected VOC XML, whose root is <annotation>", path);
    else if (dc_ok(file.ctx))
        read_annotation(&file, root, header);
    xmlFreeDoc(doc);
    free(text);
}

void dc_voc_check_repairs(dc_draft *draft) {
    enum { FEW = 3, ONE_IN = 10 };
    dc_ctx *ctx = draft->ctx;
    const char *source = draft->set->source;
    const dc_tally *swapped = &draft->findings.tallies[DC_FOUND_SWAPPED];
    if (!dc_ok(ctx)) return;
    if (swapped->count > FEW && swapped->count > draft->object_count / ONE_IN)
        dc_fail(ctx, DC_ERR_DATA,
                "%s: %d of %d boxes have a minimum above their maximum (first: %s); "
                "do <xmax> and <ymax> hold a width and a height?",
                source, swapped->count, draft->object_count, swapped->first);
    dc_found_error(&draft->findings, DC_FOUND_BAD_LABELS, source);
}
