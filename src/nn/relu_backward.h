/* The first step back through a layer: one pass over dy that undoes the ReLU and sums the bias's
 * gradient. It has no gradient of its own. */
#ifndef DC_NN_RELU_BACKWARD_H
#define DC_NN_RELU_BACKWARD_H

#include "autograd/core/op.h"

typedef struct {
    dc_tensor *values;      /* dy where y > 0, and 0 elsewhere, as `dtype` */
    dc_tensor *column_sums; /* f32 [C], of those values */
} dc_relu_grads;

/* dy is [..., C]. Without a y, all of dy passes. */
dc_relu_grads dc_relu_backward(dc_tape *t, dc_tensor *dy, dc_tensor *y, dc_dtype dtype);

/* The first step where the type stays: with a y, and without one. */
extern const dc_op dc_relu_backward_op, dc_slice_sums_op;

/* A GPU block sums this many columns, or all there are. */
enum { DC_SUMMED_COLUMNS = 256 };

/* (dy, y) -> (values, sums [S,C]): row s sums one of S slices of the rows. */
DC_DECLARE_KERNELS(dc_relu_backward);
/* dy -> sums [S,C] alone. */
DC_DECLARE_KERNELS(dc_slice_sums);
/* [S,C] -> [C] */
DC_DECLARE_KERNELS(dc_column_sums);

#endif
