/* int8 inference. Every op still returns floats, so a network needs no change. To quantise such a
 * result, this file looks back along the tape for the convolution that made it, and records that
 * again with an int8 result. A plan then drops the floats that nothing reads. */
#include "autograd/ops/ops.h"
#include "nn/norm/norm_kernels.h"
#include "nn/operands.h"
#include "nn/sparse/pool.h"
#include "nn/sparse/product.h"

/* So many products of 127 by 127 fit in an int32. */
enum { MOST_TERMS = INT32_MAX / (DC_INT8_MOST * DC_INT8_MOST) };

DC_DEFINE_EACH(dc_to_int8, dc_quantizing);
DC_DEFINE_EACH(dc_from_int8, dc_quantizing);

/* Its inputs are the int8 values and their step. */
static const dc_op quantize_op = {.name = "sparse_quantize", DC_KERNELS(dc_from_int8)};
/* A view of a convolution's float result. Its attributes say how to record that again. */
static const dc_op result_op = {.name = "sparse_conv_int8"};

typedef struct {
    dc_link link;
    dc_tensor *x, *weight;   /* int8, with padded channels */
    dc_tensor *scale, *bias; /* f32, without; the bias may be NULL */
    bool relu;
} int8_conv;

static bool is_named(const dc_node *node, const char *name) {
    return strcmp(node->op->name, name) == 0;
}

static int padded(int channels) {
    return DC_ROUND_UP(channels, DC_INT8_CHANNELS);
}

static dc_tensor *step_of(dc_tape *t, dc_tensor *range) {
    return dc_clip(t, dc_div(t, range, dc_constant(t, DC_INT8_MOST)), 1e-18, INFINITY);
}

/* x's first axis has a step for each of its items, or one for all. */
static dc_tensor *to_int8(dc_tape *t, dc_tensor *x, dc_tensor *steps) {
    static const dc_op op = {.name = "to_int8", DC_KERNELS(dc_to_int8)};
    const int channels = dc_spec_columns(x->spec);
    const dc_quantizing a = {x->spec.dtype, channels, padded(channels),
                             (int)(dc_spec_rows(x->spec) / dc_spec_count(steps->spec))};
    dc_spec spec = dc_spec_as(x->spec, DC_U8);
    spec.dim[spec.rank - 1] = a.padded;
    return dc_record(t, &op, spec, DC_INPUTS(x, steps), DC_ATTRS(a));
}

static dc_tensor *record(dc_tape *t, int8_conv c, dc_dtype dtype) {
    const dc_spec vector = DC_SPEC(DC_F32, c.weight->spec.dim[0]);
    dc_tensor *bias = c.bias ? dc_rearrange(t, c.bias, NULL, vector) : NULL;
    return dc_multiply_along(t, c.link, c.x, c.weight, bias, dc_rearrange(t, c.scale, NULL, vector),
                             c.relu, dtype);
}

dc_tensor *dc_int8_conv(dc_tape *t, dc_link link, dc_tensor *x, dc_tensor *weight,
                        dc_tensor *bias) {
    const dc_node *quantized = x->maker;
    if (!quantized || quantized->op != &quantize_op) return NULL;
    const int out = weight->spec.dim[0], offsets = dc_window_offsets(&link.window);
    const int in = x->spec.dim[1];
    if (!dc_expect(t, &result_op, offsets * in <= MOST_TERMS,
                   "a filter has at most %d weights, not %d", MOST_TERMS, offsets * in))
        return dc_placeholder(t);
    const bool had_grad = dc_enable_grad(t, false);
    weight = dc_reshape(t, dc_cast(t, weight, DC_F32), DC_SHAPE(out, -1));
    dc_tensor *steps = step_of(t, dc_amax(t, dc_abs(t, weight), 1, false));
    weight = dc_rearrange(t, weight, NULL, DC_SPEC(DC_F32, padded(out), offsets * in));
    weight = to_int8(t, dc_reshape(t, weight, DC_SHAPE(-1, offsets, in)),
                     out == padded(out) ? steps : dc_pad(t, steps, 0, 0, padded(out) - out, 1));
    const int8_conv c = {link, quantized->in[0], weight, dc_mul(t, steps, quantized->in[1]),
                         .bias = bias ? dc_cast(t, bias, DC_F32) : NULL};
    const dc_spec spec = DC_SPEC(dc_autocast_dtype(t, DC_INPUTS(x)), link.out->capacity, out);
    dc_tensor *floats = dc_rearrange(t, record(t, c, spec.dtype), NULL, spec);
    dc_tensor *y = dc_record(t, &result_op, spec, DC_INPUTS(floats), DC_ATTRS(c));
    if (dc_tape_ok(t)) y->storage = floats->storage;
    dc_enable_grad(t, had_grad);
    return y;
}

static void fold_batch_norm(dc_tape *t, int8_conv *c, const dc_node *norm) {
    dc_tensor *const *in = norm->in, *mean = in[DC_NORM_MEAN];
    dc_tensor *eps = dc_constant(t, DC_ATTRS_AS(dc_norm, norm).eps);
    dc_tensor *gain =
        dc_div(t, in[DC_NORM_WEIGHT], dc_sqrt(t, dc_add(t, in[DC_NORM_VARIANCE], eps)));
    c->scale = dc_mul(t, c->scale, gain);
    c->bias = dc_add_product(t, in[DC_NORM_BIAS], gain,
                             c->bias ? dc_sub(t, c->bias, mean) : dc_neg(t, mean));
}

/* Rounding keeps the order of values, so it may come before a maximum. */
static dc_tensor *int8_of(dc_tape *t, dc_tensor *x, dc_tensor *step) {
    const dc_node *node = x->maker, *norm = NULL;
    if (node && dc_is_sparse_max_pool(node))
        return dc_pool_rows(t, int8_of(t, node->in[DC_POOL_VALUES], step),
                            DC_ATTRS_AS(dc_pooling, node).mode, node->in[DC_POOL_TABLE], NULL);
    const bool relu = node && is_named(node, "relu");
    if (relu) node = node->in[0]->maker;
    if (node && is_named(node, "batch_norm") && node->in[DC_NORM_MEAN]) {
        norm = node;
        node = node->in[DC_NORM_X]->maker;
    }
    if (!node || node->op != &result_op) return to_int8(t, x, step);
    int8_conv c = DC_ATTRS_AS(int8_conv, node);
    if (norm) fold_batch_norm(t, &c, norm);
    c.relu = relu;
    c.scale = dc_div(t, c.scale, step);
    if (c.bias) c.bias = dc_div(t, c.bias, step);
    return record(t, c, DC_U8);
}

dc_tensor *dc_sparse_quantize(dc_tape *t, dc_tensor *x, dc_tensor *range) {
    if (!dc_expect_sparse(t, &quantize_op, x) || !dc_expect_tensor(t, &quantize_op, range) ||
        !dc_expect_spec(t, &quantize_op, range, DC_SPEC(DC_F32, 1)))
        return dc_placeholder(t);
    const bool had_grad = dc_enable_grad(t, false);
    dc_tensor *step = step_of(t, range), *values = int8_of(t, x, step);
    dc_enable_grad(t, had_grad);
    const dc_quantizing a = {x->spec.dtype, x->spec.dim[1], .padded = padded(x->spec.dim[1])};
    dc_tensor *y = dc_record(t, &quantize_op, x->spec, DC_INPUTS(values, step), DC_ATTRS(a));
    return dc_on_sites(t, y, x->sparse.sites);
}
