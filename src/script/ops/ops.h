/* PyTorch's ops, as a script calls them. Each file has a table of one family. */
#ifndef DC_SCRIPT_OPS_OPS_H
#define DC_SCRIPT_OPS_OPS_H

#include "script/view.h"

typedef struct dc_script_op dc_script_op;

typedef struct {
    dc_script_run *r;
    dc_tape *t;
    const dc_script_op *op;
    const dc_syntax *syntax; /* its items have the keywords */
    const dc_value *values;  /* one for each item */
    int count;               /* of the arguments without a keyword, which come first */
} dc_call;

typedef dc_tensor *dc_binary_fn(dc_tape *t, dc_tensor *a, dc_tensor *b);

/* An op's name with a final underscore names the same op, in place. */
struct dc_script_op {
    const char *name;
    dc_value (*call)(const dc_call *c);
    const char *keywords; /* that it knows, each between spaces */
    /* These tell apart the ops that share a function. */
    int variant;
    dc_function *unary;
};

/* Each ends with a NULL name. */
extern const dc_script_op dc_python_ops[], dc_shape_ops[], dc_creation_ops[], dc_pointwise_ops[],
    dc_reduction_ops[], dc_product_ops[], dc_layer_ops[];

/* Arguments, by place. One that is absent reads as None, and None as the default `absent`. */

dc_value dc_arg(const dc_call *c, int index);
dc_value dc_keyword(const dc_call *c, const char *name);
bool dc_has_arg(const dc_call *c, int index);
int dc_int_arg(const dc_call *c, int index, int absent);
double dc_number_arg(const dc_call *c, int index, double absent);
bool dc_bool_arg(const dc_call *c, int index, bool absent);
dc_view dc_view_arg(const dc_call *c, int index);
/* A tensor's values in their plain order, or NULL for None. */
dc_tensor *dc_optional_arg(const dc_call *c, int index);
/* A list of ints, or one int. */
dc_axes dc_ints_arg(const dc_call *c, int index);
/* Makes a negative axis count from the start. It gives 0 after an error. */
int dc_check_axis(const dc_call *c, int axis, int rank);
int dc_axis_arg(const dc_call *c, int index, int rank, int absent);

/* The value for y, whose axes lie in this order. */
dc_value dc_result(const dc_call *c, dc_tensor *y, dc_axes order);
/* The order with this axis moved to the end. */
dc_axes dc_with_last(dc_axes order, int axis);

/* PyTorch's numbers for the types that detc has. It takes every other float for one of its own. */
enum { DC_TORCH_LONG = 4, DC_TORCH_FLOAT = 6, DC_TORCH_BOOL = 11 };
int dc_torch_dtype(dc_view x);
/* x as that type; x itself if `dtype` is None, or if nothing changes. */
dc_view dc_view_cast(dc_script_run *r, dc_view x, dc_value dtype);
/* Applies an op to two tensors that broadcast, in the layout of the larger. */
dc_view dc_view_binary(dc_script_run *r, dc_binary_fn *op, dc_view a, dc_view b);

#endif
