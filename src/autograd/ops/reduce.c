/* Ops that combine the values along an axis: reductions, softmax and running sums. */
#include "autograd/onnx/exporter.h"
#include "autograd/ops/ops.h"
#include "autograd/ops/reduce_kernels.h"

static size_t prepare(dc_launch *k) {
    const int runs = dc_reduce_runs(DC_ATTRS_AS(dc_reduce_attrs, k).shape);
    return dc_is_gpu(k->device) && runs > 1 ? (size_t)k->count * runs * sizeof(uint64_t) : 0;
}

/* The reduced axes stay, as 1. */
static dc_spec kept(dc_spec spec, int begin, int end) {
    for (int axis = begin; axis < end; axis++) spec.dim[axis] = 1;
    return spec;
}

/* The node's result, or its gradient, in a shape that broadcasts to the node's input. */
static dc_tensor *aligned(dc_tape *t, const dc_node *node, dc_tensor *y) {
    const dc_reduce_attrs *a = node->attrs;
    return dc_reshape_to(t, y,
                         dc_spec_as(kept(node->in[0]->spec, a->begin, a->end), y->spec.dtype));
}

static void sum_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    const float factor = DC_ATTRS_AS(dc_reduce_attrs, node).factor;
    dc_tensor *x = node->in[0];
    dc_add_grad(t, x, dc_broadcast_to(t, aligned(t, node, dy), x->spec, factor));
}

static void extreme_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    dc_tensor *x = node->in[0], *y = aligned(t, node, node->out[0]), *chosen = dc_eq(t, x, y);
    dc_tensor *ties = dc_sum_to(t, chosen, dc_spec_as(y->spec, DC_I32), 1);
    dc_tensor *share = dc_cast(t, dc_div(t, aligned(t, node, dy), ties), x->spec.dtype);
    dc_add_grad(t, x, dc_mul(t, chosen, share));
}

static void reduce_onnx(dc_exporter *e, const dc_node *node);

#define REDUCTION(text, gradient)                                                                  \
    {                                                                                              \
        .name = (text), DC_KERNELS(dc_reduce), .prepare = prepare, .backward = (gradient),         \
        .onnx = reduce_onnx                                                                        \
    }

static const dc_op sum_op = REDUCTION("sum", sum_backward);
static const dc_op mean_op = REDUCTION("mean", sum_backward);
static const dc_op amax_op = REDUCTION("amax", extreme_backward);
static const dc_op amin_op = REDUCTION("amin", extreme_backward);
static const dc_op argmax_op = REDUCTION("argmax", NULL);
static const dc_op argmin_op = REDUCTION("argmin", NULL);

static const char *export_reduced(dc_exporter *e, const dc_node *node, bool keep) {
    const dc_reduce_attrs *a = node->attrs;
    const char *x = dc_export_plain(e, node->in[0]);
    const char *extreme = a->kind == DC_REDUCE_MAX ? "Max" : "Min";
    const int all[] = {0, 1, 2, 3, 4, 5};
    const dc_onnx_list axes = dc_onnx_list_of(all + a->begin, a->end - a->begin);
    dc_onnx_graph *g = e->graph;
    if (a->gives_index) {
        if (a->end - a->begin > 1) x = dc_onnx(g, "Reshape(%s, [-1])", x);
        if (node->in[0]->spec.dtype == DC_I32) x = dc_onnx(g, "i32(%s)", x);
        return dc_onnx(g, "Arg%s<axis=%d, keepdims=%d>(%s)", extreme, a->begin, keep, x);
    }
    if (node->op == &mean_op)
        return dc_onnx(g, "ReduceMean<axes=%s, keepdims=%d>(%s)", axes.text, keep, x);
    if (a->kind != DC_REDUCE_SUM)
        return dc_onnx(g, "Reduce%s<axes=%s, keepdims=%d>(%s)", extreme, axes.text, keep, x);
    x = dc_onnx(g, "ReduceSum<keepdims=%d>(%s, %s)", keep, x, axes.text);
    return a->factor == 1 ? x : dc_onnx(g, "%s * %s", x, dc_export_number(e, a->factor, DC_F32));
}

static void reduce_onnx(dc_exporter *e, const dc_node *node) {
    const dc_reduce_attrs *a = node->attrs;
    const dc_tensor *x = node->in[0], *y = node->out[0];
    const char *name = export_reduced(e, node, y->spec.rank == x->spec.rank);
    if (a->end - a->begin == x->spec.rank)
        name = dc_onnx(e->graph, "Reshape(%s, %s)", name, dc_export_shape(e, y));
    dc_export_set_plain(e, y, name);
}

dc_tensor *dc_sum_to(dc_tape *t, dc_tensor *x, dc_spec spec, double factor) {
    const dc_spec from = x->spec;
    const int lacking = from.rank - spec.rank;
    for (int begin = 0, end = 0; begin < from.rank && dc_tape_ok(t); begin = ++end) {
        while (end < from.rank && (end < lacking || spec.dim[end - lacking] == 1)) end++;
        dc_reduce_attrs a = {dc_axis_shape_of(x->spec, begin, end), DC_REDUCE_SUM,
                             .factor = (float)factor, .begin = begin, .end = end};
        if (a.shape.length == 1) continue;
        dc_spec out = kept(x->spec, begin, end);
        if (dc_is_float(from.dtype))
            out.dtype = dc_spec_count(out) == dc_spec_count(spec) ? spec.dtype : DC_F32;
        x = dc_record(t, &sum_op, out, DC_INPUTS(x), DC_ATTRS(a));
        factor = 1;
    }
    if (lacking) x = dc_reshape_to(t, x, dc_spec_as(spec, x->spec.dtype));
    return dc_broadcast_to(t, x, spec, factor);
}

static dc_tensor *reduce(dc_tape *t, const dc_op *op, dc_reduce_kind kind, dc_tensor *x, int axis,
                         bool keep) {
    const bool all = axis == DC_ALL_AXES;
    if (!(op == &mean_op ? dc_expect_floats : dc_expect_numbers)(t, op, x) ||
        !(all || dc_expect_axis(t, op, x, &axis)))
        return dc_placeholder(t);
    dc_reduce_attrs a = {.kind = kind,
                         .gives_index = op == &argmax_op || op == &argmin_op,
                         .begin = all ? 0 : axis,
                         .end = all ? x->spec.rank : axis + 1};
    a.shape = dc_axis_shape_of(x->spec, a.begin, a.end);
    a.factor = op == &mean_op ? (float)(1.0 / a.shape.length) : 1;
    dc_spec out = {a.gives_index ? DC_I32 : x->spec.dtype, 0, {1}};
    for (int i = 0; i < x->spec.rank; i++) {
        bool is_reduced = i >= a.begin && i < a.end;
        if (keep || !is_reduced) out.dim[out.rank++] = is_reduced ? 1 : x->spec.dim[i];
    }
    out.rank = DC_MAX(out.rank, 1);
    return dc_record(t, op, out, DC_INPUTS(x), DC_ATTRS(a));
}

dc_tensor *dc_sum(dc_tape *t, dc_tensor *x, int axis, bool keep) {
    return reduce(t, &sum_op, DC_REDUCE_SUM, x, axis, keep);
}

dc_tensor *dc_mean(dc_tape *t, dc_tensor *x, int axis, bool keep) {
    return reduce(t, &mean_op, DC_REDUCE_SUM, x, axis, keep);
}

dc_tensor *dc_amax(dc_tape *t, dc_tensor *x, int axis, bool keep) {
    return reduce(t, &amax_op, DC_REDUCE_MAX, x, axis, keep);
}

dc_tensor *dc_amin(dc_tape *t, dc_tensor *x, int axis, bool keep) {
    return reduce(t, &amin_op, DC_REDUCE_MIN, x, axis, keep);
}

dc_tensor *dc_argmax(dc_tape *t, dc_tensor *x, int axis, bool keep) {
    return reduce(t, &argmax_op, DC_REDUCE_MAX, x, axis, keep);
}

dc_tensor *dc_argmin(dc_tape *t, dc_tensor *x, int axis, bool keep) {
    return reduce(t, &argmin_op, DC_REDUCE_MIN, x, axis, keep);
}

static void softmax_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "softmax_grad", DC_KERNELS(dc_softmax_grad)};
    const dc_softmax_attrs *a = node->attrs;
    dc_tensor *x = node->in[0];
    dc_add_grad(t, x, dc_record(t, &op, x->spec, DC_INPUTS(node->out[0], dy), DC_ATTRS(*a)));
}

static void softmax_onnx(dc_exporter *e, const dc_node *node) {
    const dc_softmax_attrs *a = node->attrs;
    dc_export_set_plain(e, node->out[0],
                        dc_onnx(e->graph, "%sSoftmax<axis=%d>(%s)", a->is_log ? "Log" : "", a->axis,
                                dc_export_plain(e, node->in[0])));
}

static const dc_op softmax_op = {
    .name = "softmax", DC_KERNELS(dc_softmax), .backward = softmax_backward, .onnx = softmax_onnx};
static const dc_op log_softmax_op = {.name = "log_softmax",
                                     DC_KERNELS(dc_softmax),
                                     .backward = softmax_backward,
                                     .onnx = softmax_onnx};

static dc_tensor *softmax(dc_tape *t, const dc_op *op, dc_tensor *x, int axis, dc_dtype dtype) {
    if (!dc_expect_floats(t, op, x) || !dc_expect_axis(t, op, x, &axis)) return dc_placeholder(t);
    dc_softmax_attrs a = {dc_axis_shape_of(x->spec, axis, axis + 1), axis, op == &log_softmax_op};
    return dc_record(t, op, dc_spec_as(x->spec, dtype), DC_INPUTS(x), DC_ATTRS(a));
}

dc_tensor *dc_softmax(dc_tape *t, dc_tensor *x, int axis) {
    return softmax(t, &softmax_op, x, axis, dc_tensor_dtype(x));
}

dc_tensor *dc_log_softmax(dc_tape *t, dc_tensor *x, int axis) {
    return softmax(t, &log_softmax_op, x, axis, dc_tensor_dtype(x));
}

dc_tensor *dc_log_softmax_as(dc_tape *t, dc_tensor *x, int axis, dc_dtype dtype) {
    return softmax(t, &log_softmax_op, x, axis, dtype);
}

static void cumsum_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "cumsum_grad", DC_KERNELS(dc_cumsum)};
    dc_cumsum_attrs a = DC_ATTRS_AS(dc_cumsum_attrs, node);
    a.from = dy->spec.dtype;
    a.reversed = true;
    dc_add_grad(t, node->in[0], dc_record(t, &op, node->in[0]->spec, DC_INPUTS(dy), DC_ATTRS(a)));
}

static void cumsum_onnx(dc_exporter *e, const dc_node *node) {
    dc_export_set_plain(e, node->out[0],
                        dc_onnx(e->graph, "CumSum(%s, %d)", dc_export_plain(e, node->in[0]),
                                DC_ATTRS_AS(dc_cumsum_attrs, node).axis));
}

dc_tensor *dc_cumsum(dc_tape *t, dc_tensor *x, int axis) {
    static const dc_op op = {
        .name = "cumsum", DC_KERNELS(dc_cumsum), .backward = cumsum_backward, .onnx = cumsum_onnx};
    if (!dc_expect_numbers(t, &op, x) || !dc_expect_axis(t, &op, x, &axis))
        return dc_placeholder(t);
    const dc_dtype dtype = x->spec.dtype;
    dc_cumsum_attrs a = {dc_axis_shape_of(x->spec, axis, axis + 1), axis, dtype, dtype, false};
    return dc_record(t, &op, x->spec, DC_INPUTS(x), DC_ATTRS(a));
}
