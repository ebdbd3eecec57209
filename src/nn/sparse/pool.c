#include "nn/sparse/pool.h"

#include "autograd/ops/ops.h"

DC_DEFINE_EACH(dc_pack_table, dc_pool_shape);
DC_DEFINE_EACH(dc_mark_maxima, dc_pool_shape);
DC_DEFINE_EACH(dc_pool_slices, dc_global_pooling);
DC_DEFINE_EACH(dc_join_slices, dc_global_pooling);

static void pool_backward(dc_tape *t, const dc_node *node, dc_tensor *dy);

static const dc_op pool_op = {
    .name = "sparse_pool", DC_KERNELS(dc_pool_table), .backward = pool_backward};

/* A maximum's gradient needs only the marks, so x itself does not stay for the backward pass. */
struct dc_way_back {
    dc_tensor *table, *marks;
};

static void pool_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    const dc_pooling *forward = node->attrs;
    dc_tensor *x = node->in[DC_POOL_VALUES], *table = node->in[DC_POOL_TABLE];
    if (forward->mode == DC_POOL_MEAN) {
        dc_tensor *held = dc_sum(t, dc_ge(t, table, dc_int_constant(t, 0)), 0, false);
        dy = dc_div(t, dy, dc_reshape(t, dc_clip(t, held, 1, INFINITY), DC_SHAPE(-1, 1)));
    }
    const struct dc_way_back *back = forward->back;
    const dc_tensors in = DC_INPUTS(dc_cast(t, dy, x->spec.dtype), back->table, back->marks);
    const dc_pooling a = {.mode = back->marks ? DC_POOL_MARKED : DC_POOL_SUM};
    dc_add_grad(t, x, dc_record(t, &pool_op, x->spec, in, DC_ATTRS(a)));
}

bool dc_is_sparse_max_pool(const dc_node *node) {
    return node->op == &pool_op && dc_takes_max(DC_ATTRS_AS(dc_pooling, node).mode);
}

dc_tensor *dc_pool_rows(dc_tape *t, dc_tensor *x, dc_pool_mode mode, dc_tensor *table,
                        dc_tensor *reverse) {
    static const dc_op mark_op = {.name = "mark_maxima", DC_KERNELS(dc_mark_maxima)};
    struct dc_way_back *back = dc_tape_alloc(t, sizeof *back);
    if (!back) return dc_placeholder(t);
    const dc_pooling a = {mode, back};
    const int rows = x->spec.dim[0], channels = x->spec.dim[1];
    dc_tensor *y = dc_record(t, &pool_op, DC_SPEC(x->spec.dtype, table->spec.dim[1], channels),
                             DC_INPUTS(x, table), DC_ATTRS(a));
    back->table = reverse;
    if (reverse && dc_takes_max(mode)) {
        const dc_pool_shape shape = {x->spec.dtype, reverse->spec.dim[0], rows, channels};
        back->marks =
            dc_record(t, &mark_op, DC_SPEC(DC_U8, shape.offsets, rows, DC_CEIL_DIV(channels, 8)),
                      DC_INPUTS(y, reverse, x), DC_ATTRS(shape));
    }
    return y;
}

/* With a stride, few of a window's offsets can lead back from any one row. */
static dc_tensor *reverse_of(dc_tape *t, dc_link link) {
    static const dc_op op = {.name = "pack_table", DC_KERNELS(dc_pack_table)};
    const dc_table *table = dc_table_of(t, link.in == link.out ? link : dc_link_reversed(link));
    if (!table) return NULL;
    const dc_pool_shape shape = {.offsets = table->rows->spec.dim[0], .rows = link.in->capacity};
    const int most = dc_windows_over_a_cell(&link.window);
    if (most == shape.offsets) return table->rows;
    return dc_record(t, &op, DC_SPEC(DC_I32, most, shape.rows), DC_INPUTS(table->rows),
                     DC_ATTRS(shape));
}

dc_tensor *dc_pool_along(dc_tape *t, dc_tensor *x, dc_pool_mode mode, dc_link link) {
    const dc_table *table = dc_table_of(t, link);
    if (!table) return dc_placeholder(t);
    return dc_pool_rows(t, x, mode, table->rows,
                        x->needs_grad && dc_grad_is_enabled(t) ? reverse_of(t, link) : NULL);
}

dc_tensor *dc_rows_in_use(dc_tape *t, dc_tensor *x, dc_sites *sites) {
    return dc_pool_along(t, x, DC_POOL_SUM, dc_link_equal_sites(sites, sites));
}

/* Windows */

dc_tensor *dc_sparse_pool(dc_tape *t, dc_pool_mode mode, dc_tensor *x, const int *size,
                          const int *stride, const int *pad, const int *dilation, int capacity) {
    static const dc_op max_op = {.name = "sparse_max_pool"}, avg_op = {.name = "sparse_avg_pool"};
    const dc_op *op = dc_takes_max(mode) ? &max_op : &avg_op;
    if (!dc_expect_sparse(t, op, x) || !dc_expect(t, op, size, "the size is NULL"))
        return dc_placeholder(t);
    dc_sites *sites = x->sparse.sites;
    const dc_window window = dc_window_of(sites->axes, size, stride ? stride : size, pad, dilation);
    const dc_link link = dc_link_through(t, op, sites, window, false, NULL, capacity);
    return dc_on_sites(t, dc_pool_along(t, x, mode, link), link.out);
}

dc_tensor *dc_sparse_max_pool(dc_tape *t, dc_tensor *x, const int *size, const int *stride,
                              const int *pad, const int *dilation, int capacity) {
    return dc_sparse_pool(t, DC_POOL_MAX, x, size, stride, pad, dilation, capacity);
}

dc_tensor *dc_sparse_avg_pool(dc_tape *t, dc_tensor *x, const int *size, const int *stride,
                              const int *pad, const int *dilation, int capacity) {
    return dc_sparse_pool(t, DC_POOL_MEAN, x, size, stride, pad, dilation, capacity);
}

/* Whole samples */

static size_t prepare_slices(dc_launch *k) {
    const dc_global_pooling *a = k->attrs;
    k->count = (int64_t)a->slices * (a->channels + 1);
    return 0;
}

/* [samples,C] in f32. `op` joins the slices, and has x as an input for the sake of its gradient. */
static dc_tensor *pool_samples(dc_tape *t, const dc_op *op, dc_pool_mode mode, dc_tensor *x,
                               const dc_sites *sites) {
    enum { MOST_SLICES = 512, LEAST_ROWS = 64 };
    static const dc_op slices_op = {
        .name = "sparse_pool_slices", DC_KERNELS(dc_pool_slices), .prepare = prepare_slices};
    const int rows = sites->capacity, samples = sites->shape.sample, channels = x->spec.dim[1];
    const int slices = DC_MIN(DC_CEIL_DIV(rows, DC_MAX(samples, LEAST_ROWS)), MOST_SLICES);
    const dc_global_pooling a = {mode, x->spec.dtype, rows, channels, samples, slices};
    dc_tensor *parts = dc_record(t, &slices_op, DC_SPEC(DC_F32, slices, samples, channels + 1),
                                 DC_INPUTS(x, sites->coordinates), DC_ATTRS(a));
    return dc_record(t, op, DC_SPEC(DC_F32, samples, channels), DC_INPUTS(parts, x), DC_ATTRS(a));
}

/* Gives each row its sample's values. */
static dc_tensor *spread(dc_tape *t, dc_tensor *values, const dc_sites *sites) {
    dc_tensor *samples = dc_slice(t, sites->coordinates, 1, 0, 1, 1);
    return dc_pool_rows(t, values, DC_POOL_SUM, dc_reshape(t, samples, DC_SHAPE(1, -1)), NULL);
}

/* The rows that count share their sample's gradient. */
static void global_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op sum_op = {.name = "sparse_global_sum", DC_KERNELS(dc_join_slices)};
    dc_tensor *x = node->in[1];
    const dc_sites *sites = x->sparse.sites;
    dc_tensor *counts = dc_full(t, DC_SPEC(DC_F32, sites->capacity, 1), 1);
    if (DC_ATTRS_AS(dc_global_pooling, node).mode == DC_POOL_MAX)
        counts = dc_cast(t, dc_eq(t, x, spread(t, node->out[0], sites)), DC_F32);
    if (!dc_tape_ok(t)) return;
    dc_tensor *sharers =
        dc_clip(t, pool_samples(t, &sum_op, DC_POOL_SUM, counts, sites), 1, INFINITY);
    dc_tensor *dx = dc_mul(t, counts, spread(t, dc_div(t, dy, sharers), sites));
    dc_add_grad(t, x, dc_cast(t, dx, x->spec.dtype));
}

static dc_tensor *global_pool(dc_tape *t, const dc_op *op, dc_pool_mode mode, dc_tensor *x) {
    if (!dc_expect_sparse(t, op, x)) return dc_placeholder(t);
    return dc_cast(t, pool_samples(t, op, mode, x, x->sparse.sites), x->spec.dtype);
}

dc_tensor *dc_sparse_global_max_pool(dc_tape *t, dc_tensor *x) {
    static const dc_op op = {
        .name = "sparse_global_max_pool", DC_KERNELS(dc_join_slices), .backward = global_backward};
    return global_pool(t, &op, DC_POOL_MAX, x);
}

dc_tensor *dc_sparse_global_avg_pool(dc_tape *t, dc_tensor *x) {
    static const dc_op op = {
        .name = "sparse_global_avg_pool", DC_KERNELS(dc_join_slices), .backward = global_backward};
    return global_pool(t, &op, DC_POOL_MEAN, x);
}
