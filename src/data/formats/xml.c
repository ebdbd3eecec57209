#include "data/formats/xml.h"

#include <libxml/SAX2.h>
#include <libxml/parser.h>
#include <string.h>

#include "base/os/thread.h"
#include "base/text/text.h"
#include "base/utf8.h"

typedef struct {
    dc_ctx *ctx;
    const char *path, *text;
    dc_xml_visit_fn *visit;
    void *user;
    dc_pool lines; /* of the elements that have yet to be visited */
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
    bool is_utf8 = dc_strncasecmp(encoding, "UTF-8", 5) == 0;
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

static void start_element(void *user, const xmlChar *name, const xmlChar *prefix,
                          const xmlChar *uri, int space_count, const xmlChar **spaces, int count,
                          int defaulted, const xmlChar **attributes) {
    xmlParserCtxt *parser = user;
    xml_file *file = parser->_private;
    xmlSAX2StartElementNs(parser, name, prefix, uri, space_count, spaces, count, defaulted,
                          attributes);
    int line = xmlSAX2GetLineNumber(parser);
    if (parser->node)
        parser->node->_private = dc_pool_copy(file->ctx, &file->lines, &line, sizeof line);
}

static void end_element(void *user, const xmlChar *name, const xmlChar *prefix,
                        const xmlChar *uri) {
    xmlParserCtxt *parser = user;
    xml_file *file = parser->_private;
    const xmlNode *element = parser->node;
    xmlSAX2EndElementNs(parser, name, prefix, uri);
    xmlNode *root = parser->node;
    if (!element || parser->nodeNr != 1) return;
    if (dc_ok(file->ctx)) file->visit(file->user, element);
    xmlFreeNodeList(root->children);
    root->children = root->last = NULL;
    dc_pool_release(&file->lines);
    if (!dc_ok(file->ctx)) xmlStopParser(parser);
}

int dc_xml_line(const xmlNode *element) {
    return element->_private ? *(const int *)element->_private : 0;
}

xmlDoc *dc_xml_parse(dc_ctx *ctx, const char *path, char *text, size_t size, dc_xml_visit_fn *visit,
                     void *user) {
    xml_file own = {ctx, path, text, visit, .user = user}, *file = &own;
    lift_declaration(text);
    static dc_once once = DC_ONCE_INIT;
    dc_call_once(&once, xmlInitParser);
    xmlParserCtxt *parser = xmlNewParserCtxt();
    if (!parser) return NULL;
    parser->_private = file;
    parser->sax->entityDecl = refuse_entity;
    if (visit) {
        parser->sax->startElementNs = start_element;
        parser->sax->endElementNs = end_element;
    }
    /* Only the thread's handler sees encoding errors, which would otherwise be printed. */
    xmlStructuredErrorFunc host_handler = xmlStructuredError;
    void *host_user = xmlStructuredErrorContext;
    xmlSetStructuredErrorFunc(file, (xmlStructuredErrorFunc)keep_error);
    xmlDoc *doc = xmlCtxtReadMemory(parser, text, (int)size, NULL, NULL,
                                    XML_PARSE_NONET | XML_PARSE_NOBLANKS | XML_PARSE_BIG_LINES);
    xmlSetStructuredErrorFunc(host_user, host_handler);
    xmlFreeParserCtxt(parser);
    dc_pool_release(&file->lines);
    return doc;
}

bool dc_xml_is(const xmlNode *node, const char *name) {
    return dc_strcasecmp((const char *)node->name, name) == 0;
}

const xmlNode *dc_xml_find(const xmlNode *node, const char *name) {
    for (; node; node = node->next)
        if (node->type == XML_ELEMENT_NODE && dc_xml_is(node, name)) return node;
    return NULL;
}

char *dc_xml_text(const xmlNode *element, char text[DC_XML_TEXT_SIZE]) {
    text[0] = '\0';
    for (const xmlNode *part = element ? element->children : NULL; part; part = part->next)
        if (part->type == XML_TEXT_NODE || part->type == XML_CDATA_SECTION_NODE)
            dc_append(text, DC_XML_TEXT_SIZE, "%s", (const char *)part->content);
    return text;
}

const xmlNode *dc_xml_child(const xmlNode *parent, const char *name) {
    return parent ? dc_xml_find(parent->children, name) : NULL;
}

char *dc_xml_child_text(const xmlNode *parent, const char *name, char text[DC_XML_TEXT_SIZE]) {
    return dc_xml_text(dc_xml_child(parent, name), text);
}
