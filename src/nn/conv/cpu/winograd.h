/* 3x3 convolutions at stride 1 on the CPU, with a quarter of the multiplications. */
#ifndef DC_NN_CONV_CPU_WINOGRAD_H
#define DC_NN_CONV_CPU_WINOGRAD_H

#include "nn/conv/conv_kernels.h"

/* Whether the method applies, and saves more than its transforms cost. */
bool dc_winograd_pays(const dc_conv_problem *p);
size_t dc_winograd_scratch_size(const dc_conv_problem *p);
/* Runs any pass. The launch's `prepared` is a dc_simd. */
void dc_winograd(const dc_launch *k);

#endif
