#ifndef DC_NN_CONV_STEM_H
#define DC_NN_CONV_STEM_H

#include "nn/module/fused_layer.h"

/* A ResNet's first steps: the layer at stride 2, a ReLU, and a 3x3 max pool at stride 2.
 * With so few input channels the libraries run at a tenth of their speed, so the usual case (7x7,
 * from RGB to 64 channels, frozen, in bf16) has a kernel of its own that does all three. */
dc_tensor *dc_stem(dc_tape *t, const dc_layer *layer, dc_tensor *images);

#endif
