/* Rewriting a finished graph for fp16 or int8. Its inputs and outputs stay as they are. */
#ifndef DC_EXPORT_PRECISION_H
#define DC_EXPORT_PRECISION_H

#include "autograd/onnx/exporter.h"
#include "models/model.h"

/* Convolutions and matrix products, and the simple ops between them, become fp16. Norms and all
 * arithmetic on boxes and scores stay fp32. */
void dc_onnx_to_fp16(dc_onnx_graph *g);

/* Symmetric int8, in QuantizeLinear and DequantizeLinear nodes. Weights get a scale for each output
 * channel. A convolution's input gets that of `scales`, and a transformer's products keep theirs in
 * floats. The first layer, those that predict, and those without a scale stay fp32. */
void dc_onnx_to_int8(dc_onnx_graph *g, const dc_model *model, const dc_tape *t,
                     const dc_tensor *images, dc_config *scales);

static inline float dc_read_scale(dc_config *scales, const char *name) {
    return (float)dc_config_number(scales, name, 1e-30, 1e30);
}

/* The weight of a node whose input needs a scale, which has the weight's name; NULL for others. */
const dc_parameter *dc_quantized_weight(const dc_model *model, const dc_tape *t,
                                        const dc_node *node, const dc_tensor *images);

#endif
