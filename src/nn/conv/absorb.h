#ifndef DC_NN_CONV_ABSORB_H
#define DC_NN_CONV_ABSORB_H

#include "autograd/core/op.h"

/* A convolution's `absorb`. It takes in a BatchNorm with fixed statistics, a residual and a ReLU,
 * in that order, so a network of plain layers predicts as one of fused layers does. */
dc_tensor *dc_conv_absorb(dc_tape *t, const dc_node *node, const dc_node *next);

#endif
