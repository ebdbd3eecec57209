/* Ops that change the size of a feature map [N,H,W,C]. */
#ifndef DC_NN_POOL_RESAMPLE_H
#define DC_NN_POOL_RESAMPLE_H

#include "autograd/tape.h"

/* Every stride-th row and column, starting with the first. */
dc_tensor *dc_subsample(dc_tape *t, dc_tensor *x, int stride);
/* fine + coarse, the latter enlarged to the former's size by nearest neighbour. */
dc_tensor *dc_add_upsampled(dc_tape *t, dc_tensor *fine, dc_tensor *coarse);
/* The gradient goes to the first maximum of each window. */
dc_tensor *dc_max_pool(dc_tape *t, dc_tensor *x, int size, int stride, int pad);

#endif
