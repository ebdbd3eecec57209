/* Ops along axes. They work on a tensor as it lies, whichever axis that makes it. */
#include "script/ops/ops.h"

typedef enum { SUM, MEAN, AMAX, AMIN, ARGMAX, ARGMIN } reduction;

static dc_view typed_arg(const dc_call *c) {
    return dc_view_cast(c->r, dc_view_arg(c, 0), dc_keyword(c, "dtype"));
}

/* Over the axes, or over all if there are none. Neighbours in memory are reduced as one axis. */
static dc_view reduce(const dc_call *c, reduction how, dc_view x, dc_axes axes, bool keep) {
    static dc_tensor *(*const ops[])(dc_tape *, dc_tensor *, int, bool) = {
        dc_sum, dc_mean, dc_amax, dc_amin, dc_argmax, dc_argmin};
    const dc_axes order = how >= ARGMAX && !axes.count ? dc_plain_order(x.rank) : dc_view_order(x);
    if (!axes.count) axes = dc_plain_order(x.rank);
    bool is_reduced[DC_MAX_RANK] = {0};
    for (int i = 0; i < axes.count; i++) is_reduced[dc_check_axis(c, axes.at[i], x.rank)] = true;
    dc_tensor *y = dc_view_values(c->r, x, order);
    int dims[DC_MAX_RANK] = {0}, run = 1;
    for (int i = 0; i < x.rank; i++) dims[i] = x.dim[order.at[i]];
    for (int i = 0; i < x.rank && dc_run_ok(c->r); i++) {
        if (!is_reduced[order.at[i]]) continue;
        run *= dims[i];
        dims[i] = 1;
        if (i + 1 < x.rank && is_reduced[order.at[i + 1]]) continue;
        dims[i] = run;
        y = ops[how](c->t, dc_reshape(c->t, y, x.rank, dims), i, true);
        dims[i] = run = 1;
    }
    dc_view result = dc_view_of(c->r, y, order);
    for (int i = x.rank - 1; i >= 0 && !keep; i--)
        if (is_reduced[i]) result = dc_view_select(result, i, 0);
    return result;
}

static dc_view reduce_as_asked(const dc_call *c, reduction how, dc_view x) {
    return reduce(c, how, x, dc_ints_arg(c, 1), dc_bool_arg(c, 2, false));
}

static dc_value reduced(const dc_call *c) {
    return dc_tensor_value(c->r, reduce_as_asked(c, c->op->variant, typed_arg(c)));
}

static dc_value sum(const dc_call *c) {
    if (dc_arg(c, 0).kind != DC_VALUE_LIST) return reduced(c);
    const dc_value_list *list = dc_as_list(c->r, dc_arg(c, 0));
    const bool of_floats = list->count && list->items[0].kind == DC_VALUE_FLOAT;
    double floats = 0;
    int64_t ints = 0;
    for (int i = 0; i < list->count; i++) {
        floats += dc_as_number(c->r, list->items[i]);
        ints += of_floats ? 0 : dc_as_int(c->r, list->items[i]);
    }
    return of_floats ? DC_FLOAT_VALUE(floats) : DC_INT_VALUE(ints);
}

/* `any` is the greatest truth, and `all` the least. */
static dc_value any_or_all(const dc_call *c) {
    const bool is_any = c->op->variant == AMAX;
    if (dc_arg(c, 0).kind != DC_VALUE_LIST) {
        const dc_view x = dc_view_cast(c->r, dc_view_arg(c, 0), DC_INT_VALUE(DC_TORCH_BOOL));
        return dc_tensor_value(c->r, dc_view_as_bool(reduce_as_asked(c, c->op->variant, x), true));
    }
    const dc_value_list *list = dc_as_list(c->r, dc_arg(c, 0));
    for (int i = 0; i < list->count; i++)
        if (dc_as_bool(c->r, list->items[i]) == is_any) return DC_INT_VALUE(is_any);
    return DC_INT_VALUE(!is_any);
}

static dc_value pair(const dc_call *c, dc_view first, dc_view second) {
    const dc_value both = dc_new_list(c->r, DC_VALUE_LIST);
    dc_list_append(c->r, both, dc_tensor_value(c->r, first));
    dc_list_append(c->r, both, dc_tensor_value(c->r, second));
    return both;
}

/* Of a tensor; of two; or along an axis, with the indices. */
static dc_value extreme(const dc_call *c) {
    const bool is_max = c->op->variant == AMAX;
    if (c->count == 1) return reduced(c);
    const dc_view x = dc_view_arg(c, 0);
    if (dc_arg(c, 1).kind != DC_VALUE_INT)
        return dc_tensor_value(
            c->r, dc_view_binary(c->r, is_max ? dc_maximum : dc_minimum, x, dc_view_arg(c, 1)));
    const dc_view values = reduce_as_asked(c, c->op->variant, x);
    return pair(c, values, reduce_as_asked(c, is_max ? ARGMAX : ARGMIN, x));
}

static dc_value topk(const dc_call *c) {
    const dc_view x = dc_view_arg(c, 0);
    const dc_axes order = dc_plain_order(x.rank);
    dc_tensor *indices = NULL;
    dc_tensor *y = dc_topk(c->t, dc_view_plain(c->r, x), dc_int_arg(c, 1, 1),
                           dc_axis_arg(c, 2, x.rank, -1), dc_bool_arg(c, 3, true), &indices);
    return pair(c, dc_view_of(c->r, y, order), dc_view_of(c->r, indices, order));
}

static dc_value norm(const dc_call *c) {
    const double p = dc_number_arg(c, 1, 2);
    dc_run_expect(c->r, p == 1 || p == 2, "detc has the norms 1 and 2, not %g", p);
    dc_view x = typed_arg(c);
    dc_axes order = dc_view_order(x);
    dc_tensor *y = dc_cast(c->t, dc_view_values(c->r, x, order), DC_F32);
    x = dc_view_of(c->r, p == 1 ? dc_abs(c->t, y) : dc_mul(c->t, y, y), order);
    x = reduce(c, SUM, x, dc_ints_arg(c, 2), dc_bool_arg(c, 3, false));
    if (p == 1) return dc_tensor_value(c->r, x);
    order = dc_view_order(x);
    return dc_result(c, dc_sqrt(c->t, dc_view_values(c->r, x, order)), order);
}

static dc_value along_axis(const dc_call *c) {
    static dc_tensor *(*const ops[])(dc_tape *, dc_tensor *, int) = {dc_softmax, dc_log_softmax,
                                                                     dc_cumsum};
    const dc_view x = dc_view_cast(c->r, typed_arg(c), dc_arg(c, 2));
    const dc_axes order = dc_view_order(x);
    const int axis = dc_place_of(order, dc_axis_arg(c, 1, x.rank, -1));
    return dc_result(c, ops[c->op->variant](c->t, dc_view_values(c->r, x, order), axis), order);
}

const dc_script_op dc_reduction_ops[] = {
    {"sum", sum, " dtype ", .variant = SUM},
    {"mean", reduced, " dtype ", .variant = MEAN},
    {"amax", reduced, .variant = AMAX},
    {"amin", reduced, .variant = AMIN},
    {"argmax", reduced, .variant = ARGMAX},
    {"argmin", reduced, .variant = ARGMIN},
    {"max", extreme, .variant = AMAX},
    {"min", extreme, .variant = AMIN},
    {"any", any_or_all, .variant = AMAX},
    {"all", any_or_all, .variant = AMIN},
    {"topk", .call = topk},
    {"norm", norm, .keywords = " dtype "},
    {"linalg_vector_norm", norm, .keywords = " dtype "},
    {"softmax", along_axis, .variant = 0},
    {"log_softmax", along_axis, .variant = 1},
    {"cumsum", along_axis, " dtype ", .variant = 2},
    {0},
};
