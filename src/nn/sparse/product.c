#include "nn/sparse/product.h"

#include "autograd/ops/ops.h"
#include "nn/operands.h"
#include "nn/sparse/pool.h"

/* Kernels read the first part alone. */
typedef struct {
    dc_sparse_product product;
    dc_link link;
} attributes;

static size_t gathering_size(dc_launch *k, int in, int out) {
    return dc_widening_size(k) + sizeof(float) * DC_GATHERED_ROWS * ((size_t)in + out);
}

static size_t prepare_product(dc_launch *k) {
    if (dc_is_gpu(k->device)) return 0;
    return gathering_size(k, k->in_spec[DC_SPARSE_X].dim[1], k->out_spec[0].dim[1]);
}

static size_t prepare_weight_grad(dc_launch *k) {
    const dc_spec weight = k->out_spec[0];
    if (!dc_is_gpu(k->device)) return gathering_size(k, weight.dim[2], weight.dim[0]);
    const int slices = dc_grad_split_of(k).slices;
    return slices > 1 ? slices * dc_spec_size(weight) : 0;
}

static dc_tensor *order_of(dc_tape *t, dc_table *table) {
    static const dc_op op = {.name = "order_rows", .cuda = DC_IF_CUDA(dc_order_rows_cuda)};
    const dc_sites *sites = table->link.out;
    if (!table->order && dc_is_gpu(dc_tape_device(t)))
        table->order = dc_record(t, &op, DC_SPEC(DC_I32, sites->capacity, 2),
                                 DC_INPUTS(table->rows, sites->count), DC_NO_ATTRS);
    return table->order;
}

static void backward(dc_tape *t, const dc_node *node, dc_tensor *dy);

static dc_tensor *multiply(dc_tape *t, attributes a, dc_tensor *x, dc_tensor *weight,
                           dc_tensor *bias, dc_tensor *scale, dc_dtype dtype) {
    static const dc_op op = {.name = "sparse_conv",
                             DC_KERNELS(dc_sparse_multiply),
                             .prepare = prepare_product,
                             .backward = backward};
    /* Plans keep int8 weights, which take many steps to make. A cast is not worth its memory. */
    static const dc_op int8_op = {.name = "sparse_conv",
                                  DC_KERNELS(dc_sparse_multiply),
                                  .prepare = prepare_product,
                                  .weights = 1 << DC_SPARSE_WEIGHT | 1 << DC_SPARSE_BIAS |
                                             1 << DC_SPARSE_SCALE};
    dc_table *table = dc_table_of(t, a.link);
    if (!table) return dc_placeholder(t);
    const dc_sites *out = a.link.out;
    return dc_record(t, scale ? &int8_op : &op, DC_SPEC(dtype, out->capacity, weight->spec.dim[0]),
                     DC_INPUTS(x, weight, table->rows, out->count, order_of(t, table), bias, scale),
                     DC_ATTRS(a));
}

/* A submanifold window is symmetric, so its table serves both ways. */
static void backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op weight_op = {.name = "sparse_conv_weight_grad",
                                    DC_KERNELS(dc_sparse_weight_grad),
                                    .prepare = prepare_weight_grad};
    dc_tensor *const *in = node->in;
    dc_tensor *x = in[DC_SPARSE_X], *weight = in[DC_SPARSE_WEIGHT], *bias = in[DC_SPARSE_BIAS];
    const dc_link link = DC_ATTRS_AS(attributes, node).link;
    const dc_dtype dtype = x->spec.dtype;
    const int *w = weight->spec.dim;
    dy = dc_cast(t, dy, dtype);
    if (bias && bias->needs_grad)
        dc_add_grad(t, bias, dc_sum_to(t, dc_rows_in_use(t, dy, link.out), bias->spec, 1));
    if (weight->needs_grad)
        dc_add_grad(t, weight,
                    dc_record(t, &weight_op, dc_spec_as(weight->spec, DC_F32),
                              DC_INPUTS(x, dy, in[DC_SPARSE_TABLE], in[DC_SPARSE_COUNT]),
                              DC_NO_ATTRS));
    if (!x->needs_grad) return;
    const bool mirrored = link.in == link.out;
    const attributes a = {{.mirrored = mirrored}, mirrored ? link : dc_link_reversed(link)};
    weight = dc_rearrange(t, weight, (int[]){2, 1, 0}, DC_SPEC(dtype, w[2], w[1], w[0]));
    dc_add_grad(t, x, multiply(t, a, dy, weight, NULL, NULL, dtype));
}

dc_tensor *dc_multiply_along(dc_tape *t, dc_link link, dc_tensor *x, dc_tensor *weight,
                             dc_tensor *bias, dc_tensor *scale, bool relu, dc_dtype dtype) {
    return multiply(t, (attributes){{.relu = relu}, link}, x, weight, bias, scale, dtype);
}
