/* LayerNorm, GroupNorm and BatchNorm. */
#include "nn/norm/norm.h"

#include <detc/functional.h>
#include <detc/ranks.h>

#include "autograd/onnx/exporter.h"
#include "autograd/ops/ops.h"
#include "nn/norm/norm_kernels.h"
#include "nn/operands.h"
#include "ranks/ranks.h"

/* Enough slices to fill a large GPU, each with enough to do. The shape alone decides, so the order
 * of the sums is the same on every card. */
static dc_norm norm_of(const dc_tensor *x, int images, int groups, double eps) {
    enum { MOST_BLOCKS = 512, LEAST_VALUES = 8192, BLOCK_COLUMNS = 256 };
    int channels = dc_spec_columns(x->spec), rows = (int)(dc_spec_rows(x->spec) / images);
    int64_t blocks = DC_MIN(dc_spec_count(x->spec) / LEAST_VALUES, MOST_BLOCKS);
    int slices = (int)DC_MAX(blocks / images / DC_CEIL_DIV(channels, BLOCK_COLUMNS), 1);
    return (dc_norm){images, rows, channels, groups, DC_MIN(slices, rows), false, (float)eps};
}

/* Gradients */

/* The forward node's inputs, but for the bias, and then two more. */
static dc_tensors grad_inputs(const dc_node *node, dc_tensor *dy, dc_tensor *sums) {
    dc_tensor *const *in = node->in;
    dc_tensor *moments = node->out_count > 1 ? node->out[1] : in[DC_NORM_MOMENTS];
    return DC_INPUTS(in[DC_NORM_X], in[DC_NORM_WEIGHT], NULL, moments, in[DC_NORM_MEAN],
                     in[DC_NORM_VARIANCE], dy, sums, in[DC_NORM_COUNT]);
}

static bool needs_grad(const dc_tensor *x) {
    return x && x->needs_grad;
}

static bool affine_needs_grad(const dc_node *node) {
    return needs_grad(node->in[DC_NORM_WEIGHT]) || needs_grad(node->in[DC_NORM_BIAS]);
}

static dc_tensor *slice_sums(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "norm_grad_sums", DC_WIDENED_KERNELS(dc_slice_grad_sums)};
    const dc_norm n = DC_ATTRS_AS(dc_norm, node);
    return dc_record(t, &op, DC_SPEC(DC_F32, n.images, n.channels, n.slices, DC_GRAD_SUMS_FLOATS),
                     grad_inputs(node, dy, NULL), DC_ATTRS(n));
}

/* These are of this rank's batch alone, as every parameter's gradient is. */
static void add_affine_grads(dc_tape *t, const dc_node *node, dc_tensor *slices) {
    static const dc_op op = {.name = "norm_affine_grad", DC_KERNELS(dc_affine_grad)};
    const dc_norm n = DC_ATTRS_AS(dc_norm, node);
    const dc_spec spec = DC_SPEC(DC_F32, n.channels);
    const dc_node *grads =
        dc_record_many(t, &op, DC_OUTPUTS(spec, spec), DC_INPUTS(slices), DC_ATTRS(n));
    for (int i = 0; i < 2; i++)
        if (node->in[DC_NORM_WEIGHT + i])
            dc_add_grad(t, node->in[DC_NORM_WEIGHT + i], grads->out[i]);
}

static void layer_norm_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "layer_norm_grad", DC_WIDENED_KERNELS(dc_layer_norm_grad)};
    const dc_norm n = DC_ATTRS_AS(dc_norm, node);
    dc_tensor *x = node->in[DC_NORM_X];
    dy = dc_cast(t, dy, x->spec.dtype);
    if (affine_needs_grad(node)) add_affine_grads(t, node, slice_sums(t, node, dy));
    if (x->needs_grad)
        dc_add_grad(t, x, dc_record(t, &op, x->spec, grad_inputs(node, dy, NULL), DC_ATTRS(n)));
}

static void backward(dc_tape *t, const dc_node *node, dc_tensor *dy, bool over_ranks) {
    static const dc_op sums_op = {.name = "norm_group_sums", DC_KERNELS(dc_group_grad_sums)};
    static const dc_op op = {.name = "norm_grad", DC_WIDENED_KERNELS(dc_normalise_grad)};
    const dc_norm n = DC_ATTRS_AS(dc_norm, node);
    dc_tensor *x = node->in[DC_NORM_X], *slices = NULL, *sums = NULL;
    bool through_moments = x->needs_grad && node->in[DC_NORM_MOMENTS];
    dy = dc_cast(t, dy, x->spec.dtype);
    if (through_moments || affine_needs_grad(node)) slices = slice_sums(t, node, dy);
    if (affine_needs_grad(node)) add_affine_grads(t, node, slices);
    if (through_moments) {
        sums = dc_record(t, &sums_op, DC_SPEC(DC_F32, n.images * n.groups, DC_GRAD_SUMS_FLOATS),
                         DC_INPUTS(slices, node->in[DC_NORM_WEIGHT]), DC_ATTRS(n));
        if (over_ranks) sums = dc_sum_over_ranks(t, sums);
    }
    if (x->needs_grad)
        dc_add_grad(t, x, dc_record(t, &op, x->spec, grad_inputs(node, dy, sums), DC_ATTRS(n)));
}

static void group_norm_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    backward(t, node, dy, false);
}

static void batch_norm_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    backward(t, node, dy, true);
}

/* ONNX */

/* Normalises x, as reshaped to `shape`, over `axes`. */
static void emit_normalised(dc_exporter *e, const dc_node *node, const char *shape,
                            const char *axes) {
    dc_onnx_graph *g = e->graph;
    const dc_tensor *weight = node->in[DC_NORM_WEIGHT], *bias = node->in[DC_NORM_BIAS];
    const char *whole = dc_export_plain(e, node->in[DC_NORM_X]);
    const char *x = dc_onnx(g, "Reshape(%s, %s)", whole, shape);
    const char *d = dc_onnx(g, "%s - ReduceMean<axes=%s>(%s)", x, axes, x);
    const char *y = dc_onnx(g, "%s / Sqrt(ReduceMean<axes=%s>(Pow(%s, 2.0)) + %a)", d, axes, d,
                            DC_ATTRS_AS(dc_norm, node).eps);
    y = dc_onnx(g, "Reshape(%s, Shape(%s))", y, whole);
    if (weight) y = dc_onnx(g, "%s * %s", y, dc_export_plain(e, weight));
    if (bias) y = dc_onnx(g, "%s + %s", y, dc_export_plain(e, bias));
    dc_export_set_plain(e, node->out[0], y);
}

static void emit_layer_norm(dc_exporter *e, const dc_node *node) {
    dc_onnx_graph *g = e->graph;
    const dc_tensor *x = node->in[DC_NORM_X],
                    *given[] = {node->in[DC_NORM_WEIGHT], node->in[DC_NORM_BIAS]};
    const char *in[2];
    for (int i = 0; i < 2; i++)
        in[i] = given[i] ? dc_export_plain(e, given[i])
                         : dc_onnx(g, "Expand(%d.0, %s)", i == 0,
                                   dc_export_size(e, x, x->spec.rank - 1));
    dc_export_set_plain(e, node->out[0],
                        dc_onnx(g, "LayerNormalization<axis=-1, epsilon=%a>(%s, %s, %s)",
                                DC_ATTRS_AS(dc_norm, node).eps, dc_export_plain(e, x), in[0],
                                in[1]));
}

static void emit_group_norm(dc_exporter *e, const dc_node *node) {
    const dc_norm *n = node->attrs;
    emit_normalised(e, node,
                    dc_onnx(e->graph, "[0, -1, %d, %d]", n->groups, n->channels / n->groups),
                    "[1, 3]");
}

static void emit_batch_norm(dc_exporter *e, const dc_node *node) {
    const dc_norm *n = node->attrs;
    if (node->in[DC_NORM_MOMENTS]) {
        emit_normalised(e, node, dc_onnx(e->graph, "[-1, %d]", n->channels), "[0]");
        return;
    }
    const char *in[DC_NORM_VARIANCE + 1] = {0};
    for (int i = 0; i < DC_COUNT(in); i++)
        if (node->in[i]) in[i] = dc_export_plain(e, node->in[i]);
    dc_export_set_plain(e, node->out[0],
                        dc_onnx(e->graph, "(%s - %s) * (%s / Sqrt(%s + %a)) + %s", in[DC_NORM_X],
                                in[DC_NORM_MEAN], in[DC_NORM_WEIGHT], in[DC_NORM_VARIANCE], n->eps,
                                in[DC_NORM_BIAS]));
}

/* Fusing */

bool dc_norm_as_affine(dc_tape *t, const dc_node *node, dc_tensor **scale, dc_tensor **shift) {
    dc_tensor *const *in = node->in;
    if (node->op->backward != batch_norm_backward || in[DC_NORM_MOMENTS]) return false;
    for (int i = DC_NORM_WEIGHT; i < node->in_count; i++)
        if (in[i] && !dc_is_of_weights(in[i])) return false;
    dc_tensor *eps = dc_constant(t, DC_ATTRS_AS(dc_norm, node).eps);
    *scale = dc_div(t, in[DC_NORM_WEIGHT], dc_sqrt(t, dc_add(t, in[DC_NORM_VARIANCE], eps)));
    *shift = dc_sub(t, in[DC_NORM_BIAS], dc_mul(t, in[DC_NORM_MEAN], *scale));
    return true;
}

/* The ops */

static bool expect_per_channel(dc_tape *t, const dc_op *op, const dc_tensor *x,
                               const dc_tensor *values) {
    return dc_expect_tensor(t, op, values) &&
           dc_expect_fit(t, op,
                         dc_spec_equal(values->spec, DC_SPEC(DC_F32, dc_spec_columns(x->spec))), x,
                         values, "the second needs one f32 for each channel of the first");
}

static bool check(dc_tape *t, const dc_op *op, const dc_tensor *x, const dc_tensor *weight,
                  const dc_tensor *bias, double eps) {
    return dc_expect_operand(t, op, x, DC_ANY_RANK, "floats") &&
           (!weight || expect_per_channel(t, op, x, weight)) &&
           (!bias || expect_per_channel(t, op, x, bias)) &&
           dc_expect(t, op, eps >= 0 && isfinite(eps), "eps cannot be %g", eps);
}

/* A norm's inputs, with the count of x's rows if it is sparse. */
static dc_tensors with_count(dc_tensors in) {
    in.items[DC_NORM_COUNT] = in.items[DC_NORM_X]->sparse.count;
    in.count = DC_NORM_COUNT + 1;
    return in;
}

static dc_tensor *merge(dc_tape *t, dc_tensor *parts, dc_norm n, int slots, int slot) {
    static const dc_op op = {.name = "merge_moments", DC_KERNELS(dc_merge_moments)};
    return dc_record(t, &op, DC_SPEC(DC_F32, n.images * n.groups, slots, DC_MOMENTS_FLOATS),
                     DC_INPUTS(parts), DC_ATTRS(slot));
}

/* Each rank fills a slot of its own, so one sum gives every rank the moments of all. */
static dc_tensor *moments_of(dc_tape *t, dc_tensors x, dc_norm n, const dc_ranks *ranks) {
    static const dc_op op = {.name = "moments", DC_WIDENED_KERNELS(dc_slice_moments)};
    dc_tensor *parts = dc_record(
        t, &op, DC_SPEC(DC_F32, n.images, n.channels, n.slices, DC_MOMENTS_FLOATS), x, DC_ATTRS(n));
    if (ranks)
        parts = dc_sum_over_ranks(t, merge(t, parts, n, dc_rank_count(ranks), dc_rank(ranks)));
    return merge(t, parts, n, 1, 0);
}

dc_tensor *dc_layer_norm(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias, double eps) {
    static const dc_op op = {.name = "layer_norm",
                             DC_WIDENED_KERNELS(dc_layer_norm),
                             .backward = layer_norm_backward,
                             .onnx = emit_layer_norm,
                             .lower = dc_layer_norm_lower};
    if (!check(t, &op, x, weight, bias, eps)) return dc_placeholder(t);
    dc_norm n = norm_of(x, 1, 1, eps);
    n.per_row = true;
    const dc_node *node =
        dc_record_many(t, &op, DC_OUTPUTS(x->spec, DC_SPEC(DC_F32, n.rows, DC_MOMENTS_FLOATS)),
                       DC_INPUTS(x, weight, bias), DC_ATTRS(n));
    return dc_keep_sites(t, &op, node->out[0], x);
}

dc_tensor *dc_group_norm(dc_tape *t, dc_tensor *x, int groups, dc_tensor *weight, dc_tensor *bias,
                         double eps) {
    static const dc_op op = {.name = "group_norm",
                             DC_WIDENED_KERNELS(dc_normalise),
                             .backward = group_norm_backward,
                             .onnx = emit_group_norm};
    if (!check(t, &op, x, weight, bias, eps)) return dc_placeholder(t);
    dc_spec_name given = dc_spec_format(x->spec);
    if (!dc_expect(t, &op, x->spec.rank > 1 && groups > 0 && dc_spec_columns(x->spec) % groups == 0,
                   "expected [N,...,C] whose C makes %d groups, not %s", groups, given.text))
        return dc_placeholder(t);
    dc_norm n = norm_of(x, x->spec.dim[0], groups, eps);
    return dc_record(t, &op, x->spec,
                     DC_INPUTS(x, weight, bias, moments_of(t, DC_INPUTS(x), n, NULL)), DC_ATTRS(n));
}

dc_tensor *dc_batch_norm(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias,
                         dc_tensor *running_mean, dc_tensor *running_var, bool training,
                         double momentum, double eps) {
    static const dc_op op = {.name = "batch_norm",
                             DC_WIDENED_KERNELS(dc_normalise),
                             .backward = batch_norm_backward,
                             .onnx = emit_batch_norm};
    static const dc_op track_op = {.name = "batch_norm_update", DC_KERNELS(dc_track_moments)};
    if (!check(t, &op, x, weight, bias, eps) || !dc_expect_tensor(t, &op, weight) ||
        !dc_expect_tensor(t, &op, bias) || !expect_per_channel(t, &op, x, running_mean) ||
        !expect_per_channel(t, &op, x, running_var))
        return dc_placeholder(t);
    dc_norm n = norm_of(x, 1, dc_spec_columns(x->spec), eps);
    if (!training) {
        dc_tensors in = with_count(DC_INPUTS(x, weight, bias, NULL, running_mean, running_var));
        return dc_keep_sites(t, &op, dc_record(t, &op, x->spec, in, DC_ATTRS(n)), x);
    }
    const dc_ranks *ranks = dc_tape_device(t)->ranks;
    if (!dc_expect(t, &op, n.rows > 1 || ranks,
                   "to train, BatchNorm needs more than one value for each channel") ||
        !dc_expect(t, &op, momentum >= 0 && momentum <= 1, "the momentum is from 0 to 1, not %g",
                   momentum))
        return dc_placeholder(t);
    dc_tensor *moments = moments_of(t, with_count(DC_INPUTS(x)), n, ranks);
    const float step = (float)momentum;
    dc_record_update(t, &track_op, DC_INPUTS(running_mean, running_var), DC_INPUTS(moments),
                     DC_ATTRS(step));
    dc_tensors in = with_count(DC_INPUTS(x, weight, bias, moments));
    return dc_keep_sites(t, &op, dc_record(t, &op, x->spec, in, DC_ATTRS(n)), x);
}
