/* Ops that make tensors, fill them, or change their type. */
#include "script/ops/ops.h"

#include <math.h>

#include "autograd/ops/ops.h"

int dc_torch_dtype(dc_view x) {
    return dc_view_is_bool(x)    ? DC_TORCH_BOOL
           : dc_view_is_float(x) ? DC_TORCH_FLOAT
                                 : DC_TORCH_LONG;
}

/* One of the three. The device's precision, and not the model, says how wide a float is. */
static int nearest_dtype(dc_script_run *r, dc_value dtype, int absent) {
    enum { HALF = 5, DOUBLE = 7, BFLOAT16 = 15 };
    const int code = dtype.kind == DC_VALUE_NONE ? absent : dc_as_int(r, dtype);
    if ((code >= HALF && code <= DOUBLE) || code == BFLOAT16) return DC_TORCH_FLOAT;
    dc_run_expect(r, code < HALF || code == DC_TORCH_BOOL, "detc lacks PyTorch's type %d", code);
    return code == DC_TORCH_BOOL ? code : DC_TORCH_LONG;
}

dc_view dc_view_cast(dc_script_run *r, dc_view x, dc_value dtype) {
    const int wanted = nearest_dtype(r, dtype, dc_torch_dtype(x));
    if (wanted == dc_torch_dtype(x)) return x;
    const dc_axes order = dc_view_order(x);
    dc_tensor *y = dc_view_values(r, x, order);
    y = wanted == DC_TORCH_BOOL ? dc_ne(r->t, y, dc_int_constant(r->t, 0))
                                : dc_cast(r->t, y, wanted == DC_TORCH_FLOAT ? DC_F32 : DC_I32);
    return dc_view_as_bool(dc_view_of(r, y, order), wanted == DC_TORCH_BOOL);
}

static dc_value converted(const dc_call *c, dc_value x, dc_value dtype) {
    if (dtype.kind == DC_VALUE_NONE) return x;
    if (!dc_is_number(x)) {
        const dc_view from = dc_as_view(c->r, x), y = dc_view_cast(c->r, from, dtype);
        return y.base == from.base ? x : dc_tensor_value(c->r, y);
    }
    const int wanted = nearest_dtype(c->r, dtype, 0);
    const double number = dc_as_number(c->r, x);
    if (wanted == DC_TORCH_FLOAT) return DC_FLOAT_VALUE(number);
    if (wanted == DC_TORCH_BOOL) return DC_INT_VALUE(number != 0);
    return DC_INT_VALUE(fabs(number) < 0x1p63 ? (int64_t)number : 0);
}

/* The type is a keyword, or follows the tensor or a device, or is another tensor's. */
static dc_value to(const dc_call *c) {
    dc_value dtype = dc_keyword(c, "dtype");
    if (c->count > 1) dtype = dc_arg(c, dc_arg(c, 1).kind == DC_VALUE_TEXT ? 2 : 1);
    if (dtype.kind == DC_VALUE_TENSOR) dtype = DC_INT_VALUE(dc_torch_dtype(*dtype.view));
    return converted(c, dc_arg(c, 0), dtype);
}

static dc_value type_as(const dc_call *c) {
    return converted(c, dc_arg(c, 0), DC_INT_VALUE(dc_torch_dtype(dc_view_arg(c, 1))));
}

static dc_value filled(const dc_call *c, dc_axes shape, double value, int usual_dtype) {
    const int dtype = nearest_dtype(c->r, dc_keyword(c, "dtype"), usual_dtype);
    dc_spec spec;
    if (!dc_run_ok(c->r) || !dc_spec_of_shape(c->r->ctx, "the shape", DC_MAX(shape.count, 1),
                                              shape.count ? shape.at : (int[]){1}, &spec))
        return DC_NONE;
    spec.dtype = dtype == DC_TORCH_FLOAT ? DC_F32 : DC_I32;
    if (dtype == DC_TORCH_BOOL) value = value != 0;
    if (!dc_run_expect(c->r, spec.dtype == DC_F32 || fabs(value) <= INT32_MAX, "%g is no int32",
                       value))
        return DC_NONE;
    const dc_view y = dc_view_of(c->r, dc_full(c->t, spec, value), dc_plain_order(shape.count));
    return dc_tensor_value(c->r, dc_view_as_bool(y, dtype == DC_TORCH_BOOL));
}

/* In these three the variant is the value, unless an argument gives one. */
static dc_value full(const dc_call *c) {
    return filled(c, dc_ints_arg(c, 0), dc_number_arg(c, 1, c->op->variant),
                  dc_arg(c, 1).kind == DC_VALUE_INT ? DC_TORCH_LONG : DC_TORCH_FLOAT);
}

static dc_value full_like(const dc_call *c) {
    const dc_view x = dc_view_arg(c, 0);
    return filled(c, dc_view_shape(x), dc_number_arg(c, 1, c->op->variant), dc_torch_dtype(x));
}

static dc_value new_full(const dc_call *c) {
    return filled(c, dc_ints_arg(c, 1), dc_number_arg(c, 2, c->op->variant),
                  dc_torch_dtype(dc_view_arg(c, 0)));
}

static dc_value from_floats(const dc_call *c, dc_axes shape, const float *values, bool are_ints) {
    const dc_view y = dc_view_of(c->r, dc_tensor_new(c->t, shape.count, shape.at, values),
                                 dc_plain_order(shape.count));
    const int usual = are_ints ? DC_TORCH_LONG : DC_TORCH_FLOAT;
    const dc_value dtype = DC_INT_VALUE(nearest_dtype(c->r, dc_keyword(c, "dtype"), usual));
    return dc_tensor_value(c->r, dc_view_cast(c->r, y, dtype));
}

static float exactly(const dc_call *c, double value, bool is_int) {
    dc_run_expect(c->r, !is_int || fabs(value) <= 0x1p24, "an integer passes the limit of 2^24");
    return (float)value;
}

static dc_value tensor(const dc_call *c) {
    if (dc_arg(c, 0).kind != DC_VALUE_LIST)
        return converted(c, dc_arg(c, 0), dc_keyword(c, "dtype"));
    const dc_value_list *list = dc_as_list(c->r, dc_arg(c, 0));
    float *values = dc_run_alloc(c->r, list->count, sizeof *values);
    const bool are_ints = list->count && list->items[0].kind == DC_VALUE_INT;
    for (int i = 0; values && i < list->count; i++)
        values[i] = exactly(c, dc_as_number(c->r, list->items[i]), are_ints);
    return from_floats(c, (dc_axes){1, {list->count}}, values, are_ints);
}

static dc_value arange(const dc_call *c) {
    const double start = c->count > 1 ? dc_number_arg(c, 0, 0) : 0, step = dc_number_arg(c, 2, 1);
    const double count = ceil((dc_number_arg(c, c->count > 1, 0) - start) / step);
    if (!dc_run_expect(c->r, count >= 1 && count <= INT32_MAX, "the range is empty or too long"))
        return DC_NONE;
    bool are_ints = true;
    for (int i = 0; i < c->count; i++) are_ints &= dc_arg(c, i).kind == DC_VALUE_INT;
    float *values = dc_run_alloc(c->r, (int)count, sizeof *values);
    for (int i = 0; values && i < (int)count; i++)
        values[i] = exactly(c, start + i * step, are_ints);
    return from_floats(c, (dc_axes){1, {(int)count}}, values, are_ints);
}

static dc_tensor *keep_where(dc_tape *t, dc_tensor *x, dc_tensor *condition) {
    return dc_where(t, condition, x, dc_int_constant(t, 0));
}

/* The variant is 1 for the upper triangle, and -1 for the lower. */
static dc_value triangle(const dc_call *c) {
    const dc_view x = dc_view_arg(c, 0);
    const int rows = x.dim[dc_check_axis(c, -2, x.rank)], diagonal = dc_int_arg(c, 1, 0);
    const int columns = x.dim[dc_check_axis(c, -1, x.rank)];
    int32_t *keep = dc_run_alloc(c->r, DC_MIN((int64_t)rows * columns, INT32_MAX), sizeof *keep);
    for (int64_t i = 0; keep && i < (int64_t)rows * columns; i++)
        keep[i] = c->op->variant * (i % columns - i / columns - diagonal) >= 0;
    const dc_view condition = dc_view_of(
        c->r, dc_tensor_new_as(c->t, DC_I32, DC_SHAPE(rows, columns), keep), dc_plain_order(2));
    return dc_tensor_value(
        c->r, dc_view_as_bool(dc_view_binary(c->r, keep_where, x, condition), dc_view_is_bool(x)));
}

/* copy_, fill_ and zero_ */
static dc_value assign(const dc_call *c) {
    const dc_value from = c->count > 1 ? dc_arg(c, 1) : DC_INT_VALUE(0);
    dc_run_expect(c->r, dc_arg(c, 0).kind == DC_VALUE_TENSOR, "it changes a constant");
    dc_view_write(c->r, dc_view_arg(c, 0), dc_as_view(c->r, from));
    return dc_arg(c, 0);
}

#define TYPED .keywords = " dtype "

const dc_script_op dc_creation_ops[] = {
    {"to", to, TYPED},
    {"type_as", .call = type_as},
    {"empty", full, TYPED},
    {"zeros", full, TYPED},
    {"ones", full, TYPED, .variant = 1},
    {"full", full, TYPED},
    {"zeros_like", full_like, TYPED},
    {"ones_like", full_like, TYPED, .variant = 1},
    {"full_like", full_like, TYPED},
    {"new_zeros", new_full, TYPED},
    {"new_ones", new_full, TYPED, .variant = 1},
    {"new_full", new_full, TYPED},
    {"tensor", tensor, TYPED},
    {"as_tensor", tensor, TYPED},
    {"scalar_tensor", tensor, TYPED},
    {"arange", arange, TYPED},
    {"triu", triangle, .variant = 1},
    {"tril", triangle, .variant = -1},
    {"copy_", .call = assign},
    {"fill_", .call = assign},
    {"zero_", .call = assign},
    {0},
};
