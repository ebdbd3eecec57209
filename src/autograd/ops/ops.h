/* The general ops as the library uses them. Their public forms are declared in detc/ops.h. */
#ifndef DC_AUTOGRAD_OPS_OPS_H
#define DC_AUTOGRAD_OPS_OPS_H

#include "autograd/core/op.h"

/* The type that holds the values of both: any float before int32, and f32 if two floats differ. */
dc_dtype dc_promote(dc_dtype a, dc_dtype b);

/* A tensor that holds one value throughout. */
dc_tensor *dc_full(dc_tape *t, dc_spec spec, double value);
/* x's gradient so far, as dc_take_grad gives it, or zeros: for an op that scatters into it. */
dc_tensor *dc_take_grad_or_zeros(dc_tape *t, dc_tensor *x);

/* a + b, of one shape, in that type. It has no gradient. */
dc_tensor *dc_add_as(dc_tape *t, dc_tensor *a, dc_tensor *b, dc_dtype dtype);
/* a + b * c in one pass, for floats that broadcast. */
dc_tensor *dc_add_product(dc_tape *t, dc_tensor *a, dc_tensor *b, dc_tensor *c);
/* factor * x, broadcast to the shape of `spec`, and in its type. */
dc_tensor *dc_broadcast_to(dc_tape *t, dc_tensor *x, dc_spec spec, double factor);
/* Undoes that: factor * x, summed over the axes that `spec` lacks or has as 1, and in its type. */
dc_tensor *dc_sum_to(dc_tape *t, dc_tensor *x, dc_spec spec, double factor);
/* dc_log_softmax, in that type. */
dc_tensor *dc_log_softmax_as(dc_tape *t, dc_tensor *x, int axis, dc_dtype dtype);

/* Permutes, cuts or pads with zeros, and converts. The result's axis i is x's axis axes[i], or axis
 * i if `axes` is NULL. Where there is nothing to do, it is x. */
dc_tensor *dc_rearrange(dc_tape *t, dc_tensor *x, const int *axes, dc_spec spec);

/* Replaces the values of a leaf with x's, which has its shape. */
void dc_assign(dc_tape *t, dc_tensor *leaf, dc_tensor *x);
/* Adds 1 to a leaf. */
void dc_increment(dc_tape *t, dc_tensor *leaf);

/* For an op's `absorb` or `lower`. */
bool dc_is_relu(const dc_node *node);
/* Whether it changes the type of floats, and nothing else. */
bool dc_is_cast(const dc_node *node);
/* What the node adds to x, if that has the sum's type and neither is broadcast; otherwise NULL. */
dc_tensor *dc_addend_in(const dc_node *node, const dc_tensor *x);
/* Whether it splits a tensor into so many parts, or joins them, all of one type, and they take
 * turns in the whole with `run` values each. */
bool dc_has_equal_parts(const dc_node *node, int count, int run);

/* For emitters: a scalar, and dc_export_plain of x, each as the graph holds that type. */
const char *dc_export_number(dc_exporter *e, double value, dc_dtype dtype);
const char *dc_export_as(dc_exporter *e, const dc_tensor *x, dc_dtype dtype);

/* A list as dc_onnx reads it, such as "[0, 2, 1]". */
typedef struct {
    char text[2 * DC_MAX_RANK * 14];
} dc_onnx_list;
dc_onnx_list dc_onnx_list_of(const int *values, int count);

#endif
