/* XML through libxml2, with errors that name a line, and without entities or the network. */
#ifndef DC_DATA_FORMATS_XML_H
#define DC_DATA_FORMATS_XML_H

#include <libxml/tree.h>

#include "base/context.h"

enum { DC_XML_TEXT_SIZE = 1024 };

typedef void dc_xml_visit_fn(void *user, const xmlNode *element);

/* A tree for xmlFreeDoc, or NULL. It may change the text. A tree takes over ten times the text's
 * memory, so `visit`, if it is set, gets each child of the root, which is then freed. */
xmlDoc *dc_xml_parse(dc_ctx *ctx, const char *path, char *text, size_t size, dc_xml_visit_fn *visit,
                     void *user);
/* For an element that is being visited. libxml2's own count ends at 65535. */
int dc_xml_line(const xmlNode *element);

/* Names match in any case. All but the first accept NULL. */
bool dc_xml_is(const xmlNode *node, const char *name);
/* The first element with this name among `node` and its later siblings. */
const xmlNode *dc_xml_find(const xmlNode *node, const char *name);
const xmlNode *dc_xml_child(const xmlNode *parent, const char *name);
/* An element's own text; "" for NULL. */
char *dc_xml_text(const xmlNode *element, char text[DC_XML_TEXT_SIZE]);
char *dc_xml_child_text(const xmlNode *parent, const char *name, char text[DC_XML_TEXT_SIZE]);

#endif
