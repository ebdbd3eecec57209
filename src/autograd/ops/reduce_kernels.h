/* Kernels that combine the values along an axis. The order of a sum depends on the shape alone. */
#ifndef DC_AUTOGRAD_OPS_REDUCE_KERNELS_H
#define DC_AUTOGRAD_OPS_REDUCE_KERNELS_H

#include "autograd/core/each.h"
#include "autograd/ops/values.h"

typedef enum { DC_REDUCE_SUM, DC_REDUCE_MAX, DC_REDUCE_MIN } dc_reduce_kind;

/* [outer,length,inner] to [outer,inner]. */
typedef struct {
    dc_axis_shape shape;
    dc_reduce_kind kind;
    bool gives_index; /* of the first extreme, in place of its value */
    float factor;     /* of a sum of floats */
    int begin, end;   /* the axes that make up the length */
} dc_reduce_attrs;

/* The extreme that is wanted has the greatest key. NaN is both the largest and the smallest. */
DC_HOST_DEVICE uint64_t dc_extreme_key(const dc_reduce_attrs *a, const void *x, dc_dtype dtype,
                                       int64_t i, int position) {
    uint32_t order = dc_order_of(x, dtype, i);
    bool is_nan = dtype != DC_I32 && order == UINT32_MAX;
    return dc_key_of(a->kind == DC_REDUCE_MIN && !is_nan ? ~order : order, position);
}

DC_HOST_DEVICE void dc_store_extreme(const dc_reduce_attrs *a, void *y, const void *x,
                                     dc_dtype dtype, int outer, int column, uint64_t key) {
    const int position = dc_key_position(key), to = outer * a->shape.inner + column;
    if (a->gives_index)
        ((int32_t *)y)[to] = position;
    else
        dc_copy_value(y, to, x, (outer * a->shape.length + position) * a->shape.inner + column,
                      dtype);
}

/* A GPU cuts a long axis into runs, so that all of it has work, and then combines their results. */
static inline int dc_reduce_runs(dc_axis_shape s) {
    enum { VALUES_OF_A_BLOCK = 1 << 14, MOST_BLOCKS = 1024, COLUMNS_OF_A_BLOCK = 256, LEAST = 32 };
    int64_t blocks =
        DC_MIN((int64_t)s.outer * s.length * s.inner / VALUES_OF_A_BLOCK, (int64_t)MOST_BLOCKS);
    int64_t runs = blocks / s.outer / ((s.inner - 1) / COLUMNS_OF_A_BLOCK + 1);
    return (int)DC_MAX(DC_MIN(runs, s.length / LEAST), 1);
}

DC_DECLARE_KERNELS(dc_reduce);

/* Forward: x -> y. Gradient: (y, dy) -> dx. */
typedef struct {
    dc_axis_shape shape;
    int axis;
    bool is_log;
} dc_softmax_attrs;

/* `scale` is the logarithm of the sum of exp(x - largest), or for a plain softmax its inverse. */
DC_HOST_DEVICE float dc_softmax_of(bool is_log, float x, float largest, float scale) {
    return is_log ? x - largest - scale : expf(x - largest) * scale;
}

/* `sum` is that of dy, or for a plain softmax of y * dy. */
DC_HOST_DEVICE float dc_softmax_slope(bool is_log, float y, float dy, float sum) {
    return is_log ? dy - expf(y) * sum : y * (dy - sum);
}

DC_DECLARE_KERNELS(dc_softmax);
DC_DECLARE_KERNELS(dc_softmax_grad);

typedef struct {
    dc_axis_shape shape;
    int axis;
    dc_dtype from, to;
    bool reversed;
} dc_cumsum_attrs;

/* Line i of the [outer,inner] lines. */
DC_HOST_DEVICE void dc_cumsum_line(const dc_cumsum_attrs *a, void *y, const void *x, int i) {
    const dc_axis_shape s = a->shape;
    float sum = 0;
    uint32_t integer_sum = 0;
    for (int j = 0; j < s.length; j++) {
        int at =
            (i / s.inner * s.length + (a->reversed ? s.length - 1 - j : j)) * s.inner + i % s.inner;
        if (a->to == DC_I32)
            ((uint32_t *)y)[at] = integer_sum += ((const uint32_t *)x)[at];
        else
            dc_store_float(y, a->to, at, sum += dc_load_float(x, a->from, at));
    }
}

DC_DECLARE_KERNELS(dc_cumsum);

#endif
