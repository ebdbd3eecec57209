/* The forward pass of any convolution of one group on the CPU, with its epilogue. */
#ifndef DC_NN_CONV_CPU_FORWARD_H
#define DC_NN_CONV_CPU_FORWARD_H

#include "nn/conv/conv_kernels.h"

size_t dc_conv_forward_scratch_size(const dc_launch *k);
/* The launch's `prepared` is a dc_simd. */
void dc_conv_forward(const dc_launch *k);

#endif
