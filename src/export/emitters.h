/* An emitter restates one op in ONNX operators. exporter.h says how tensors look there. */
#ifndef DC_EXPORT_EMITTERS_H
#define DC_EXPORT_EMITTERS_H

#include "autograd/onnx/exporter.h"

typedef void dc_emitter(dc_exporter *e, const dc_node *node);

/* By the op's name; NULL if it has none. */
dc_emitter *dc_find_emitter(const char *op);

dc_emitter dc_emit_conv, dc_emit_max_pool, dc_emit_add_upsampled, dc_emit_reshape;
dc_emitter dc_emit_deconv_weight, dc_emit_deconv_bias, dc_emit_depth_to_space;

#endif
