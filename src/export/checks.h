/* What can be known of an exported detector without a runtime. */
#ifndef DC_EXPORT_CHECKS_H
#define DC_EXPORT_CHECKS_H

#include "io/onnx/graph.h"
#include "models/model.h"

/* Fails, naming the parameter, if one is not finite. */
void dc_check_weights(const dc_model *model);
/* Fails if a node's types disagree, or if a static graph breaks that form's rules. A runtime that
 * will refuse the file, with no key to change for that, gets a note. */
void dc_check_graph(dc_onnx_graph *g, bool is_static);

#endif
