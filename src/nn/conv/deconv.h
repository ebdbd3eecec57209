/* A transposed convolution whose stride is its kernel's size, so that its windows do not overlap.
 */
#ifndef DC_NN_CONV_DECONV_H
#define DC_NN_CONV_DECONV_H

#include "nn/module/fused_layer.h"

/* From x [N,H,W,I] to [N,kH,kW,O], for a layer with a square kernel of side k. It is one product
 * that gives each cell k*k*O channels, and a rearrangement. */
dc_tensor *dc_deconv(dc_tape *t, const dc_layer *layer, dc_tensor *x, bool relu);

#endif
