/* The general ops as the library uses them. Their public forms are declared in detc/ops.h. */
#ifndef DC_AUTOGRAD_OPS_OPS_H
#define DC_AUTOGRAD_OPS_OPS_H

#include "autograd/ops/pointwise_kernels.h"
#include "autograd/tape.h"

/* A tensor that holds one value throughout. */
dc_tensor *dc_full(dc_tape *t, dc_spec spec, float value);
/* x's gradient so far, as dc_take_grad gives it, or zeros: for an op that scatters into it. */
dc_tensor *dc_take_grad_or_zeros(dc_tape *t, dc_tensor *x);

/* A formula of two tensors, which broadcast. DC_EQUAL gives 1 or 0, and has no gradient. */
dc_tensor *dc_binary(dc_tape *t, dc_formula formula, dc_tensor *a, dc_tensor *b);
dc_tensor *dc_times(dc_tape *t, dc_tensor *x, double factor);
/* factor * x, broadcast to `spec`. It has no gradient. */
dc_tensor *dc_expand(dc_tape *t, dc_tensor *x, dc_spec spec, double factor);
/* Undoes a broadcast: factor * x, summed over the axes that `spec` lacks or has as 1. */
dc_tensor *dc_sum_to(dc_tape *t, dc_tensor *x, dc_spec spec, double factor);

/* Permutes, cuts or pads with zeros, and converts, all in one pass. The result's axis i is x's axis
 * axes[i], or axis i if `axes` is NULL. Where there is nothing to do, it is x. */
dc_tensor *dc_rearrange(dc_tape *t, dc_tensor *x, const int *axes, dc_spec spec);

/* Replaces the values of a leaf with x's. */
void dc_assign(dc_tape *t, dc_tensor *leaf, dc_tensor *x);
/* Adds 1 to a leaf. */
void dc_increment(dc_tape *t, dc_tensor *leaf);

#endif
