/* A script's tensors. As in PyTorch, each is a view with strides into dense values, so permuting,
 * slicing and expanding record nothing. An op asks for the values in the order of axes that it
 * needs, and only then, if they lie otherwise, are they moved. So a convolution's [N,H,W,C] passes
 * for [N,C,H,W] until the next convolution takes it as it is.
 *
 * Views are passed by value. After an error they have no axes, and no base. */
#ifndef DC_SCRIPT_VIEW_H
#define DC_SCRIPT_VIEW_H

#include "script/run.h"

/* What views share. Writing in place replaces the tensor, since one on the tape never changes. */
typedef struct dc_view_base dc_view_base;
struct dc_view_base {
    dc_tensor *values;
    const dc_entry *entry; /* if they are a weight's */
    bool is_bool;
    /* PyTorch may or may not share memory between a tensor and its reshaped form, by a layout that
     * is not ours. So once either is written, the other must not be read. */
    dc_view_base *original;
    int version, original_version;
    bool is_stale;
};

struct dc_view {
    dc_view_base *base;
    int rank, dim[DC_MAX_RANK];
    int64_t stride[DC_MAX_RANK], offset;
};

/* Sizes, or axes from the outermost in memory to the innermost. */
typedef struct {
    int count, at[DC_MAX_RANK];
} dc_axes;

dc_axes dc_plain_order(int rank);
/* Where an axis is in an order; 0 if it is not there. */
int dc_place_of(dc_axes order, int axis);
/* The order in which x's axes lie. */
dc_axes dc_view_order(dc_view x);
dc_axes dc_view_shape(dc_view x);
int64_t dc_view_count(dc_view x);
bool dc_view_is_float(dc_view x);
bool dc_view_is_bool(dc_view x);

/* x's values, with its axes in this order. */
dc_tensor *dc_view_values(dc_script_run *r, dc_view x, dc_axes order);
/* The same, but that an expanded axis has the size 1, for an op that broadcasts. */
dc_tensor *dc_view_operand(dc_script_run *r, dc_view x, dc_axes order);
dc_tensor *dc_view_plain(dc_script_run *r, dc_view x);
/* The reverse: y's axis i becomes the axis order.at[i]. With no axes, y holds one value. */
dc_view dc_view_of(dc_script_run *r, dc_tensor *y, dc_axes order);
/* x, which must be new, as a tensor of bools or not. */
dc_view dc_view_as_bool(dc_view x, bool is_bool);

/* Each checks its arguments, but for an axis, which must be one of x's. */
dc_view dc_view_permute(dc_script_run *r, dc_view x, dc_axes axes);
dc_view dc_view_transpose(dc_view x, int first, int second);
dc_view dc_view_unsqueeze(dc_script_run *r, dc_view x, int axis);
dc_view dc_view_select(dc_view x, int axis, int index);
/* As Python's x[start:stop:step], for a positive step. It may be empty. */
dc_view dc_view_slice(dc_view x, int axis, int start, int stop, int step);
dc_view dc_view_expand(dc_script_run *r, dc_view x, dc_axes shape);
/* It shares x's base if the strides allow. One size may be -1. */
dc_view dc_view_reshape(dc_script_run *r, dc_view x, dc_axes shape);
/* x's values in a base of their own, at no cost. Unless `is_clone`, PyTorch may not have copied. */
dc_view dc_view_copy(dc_script_run *r, dc_view x, bool is_clone);

/* Gives x, and so every view that overlaps it, the values of `from`, which is expanded. */
void dc_view_write(dc_script_run *r, dc_view x, dc_view from);

dc_value dc_tensor_value(dc_script_run *r, dc_view x);
/* A tensor, or a number as one without axes. */
dc_view dc_as_view(dc_script_run *r, dc_value v);

#endif
