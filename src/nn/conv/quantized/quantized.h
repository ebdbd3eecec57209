/* Convolutions in 8 bits, for inference. Each is recorded with the rounding of its input, and gives
 * floats. The planner then lets one layer hand bytes to the next, residuals too: see lower.c. */
#ifndef DC_NN_CONV_QUANTIZED_QUANTIZED_H
#define DC_NN_CONV_QUANTIZED_QUANTIZED_H

#include "nn/conv/conv.h"
#include "nn/quantization.h"

extern const char *const dc_byte_format_names[]; /* from DC_FP8 on, then NULL */

/* Fails the context unless the device computes in the format. The CPU rounds as a GPU does, and
 * gains no speed. Returns dc_ok. */
bool dc_expect_byte_format(dc_device *device, dc_byte_format format);

/* Whether there are kernels for a layer with this weight [O,kh,kw,I], which has no groups. Narrower
 * layers would gain nothing. */
bool dc_can_quantize(dc_spec weight);

/* As dc_fused_conv, with x rounded as `input` says, and the weight with a scale for each output.
 * The kernel is square, or as large as the image. It has no gradient. */
dc_tensor *dc_quantized_conv(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias,
                             dc_conv_options options, dc_quantization input);

/* How the node rounds its input to bytes, or NULL if it does something else. */
const dc_quantization *dc_quantization_by(const dc_node *node);

#endif
