/* Convolution in groups, as in ResNeXt. Narrow groups suit neither tensor cores nor our padding, so
 * neighbours run as one merged group, whose weight is zero between them. */
#ifndef DC_NN_CONV_GROUPED_H
#define DC_NN_CONV_GROUPED_H

#include "nn/conv/conv.h"

/* As dc_fused_conv, where each of options.groups groups takes `width` channels and gives as many.
 * The weight is [O,kh,kw,width], with both O and the width padded. */
dc_tensor *dc_grouped_conv(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias, int width,
                           dc_conv_options options);

#endif
