/* Ops that pick values by their indices, put them back, or find the indices of the largest. */
#include "autograd/onnx/exporter.h"
#include "autograd/ops/indexing_kernels.h"
#include "autograd/ops/ops.h"

static size_t prepare_scatter(dc_launch *k) {
    const dc_indexing_attrs *a = k->attrs;
    if (!dc_is_gpu(k->device)) return k->out_spec[0].dtype == DC_F32 ? 0 : k->count * sizeof(float);
    return dc_sorted_count(a->shared ? 1 : a->shape.outer * a->shape.inner, a->count) *
           sizeof(uint64_t);
}

/* Gives the tensor that was picked from its gradient. */
static void scatter_grad(dc_tape *t, const dc_node *node, dc_tensor *dy, dc_tensor *indices) {
    static const dc_op op = {.name = "scatter", DC_KERNELS(dc_scatter), .prepare = prepare_scatter};
    const dc_indexing_attrs *a = node->attrs;
    dc_tensor *x = node->in[0];
    dc_add_grad(t, x, dc_record(t, &op, x->spec, DC_INPUTS(dy, indices), DC_ATTRS(*a)));
}

static void gather_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    scatter_grad(t, node, dy, node->in[1]);
}

/* ONNX's operators refuse an index out of range, and count a negative one from the end. */
typedef struct {
    const char *safe, *is_valid;
} exported_indices;

static exported_indices export_indices(dc_exporter *e, const dc_tensor *indices,
                                       const char *indexed, int axis) {
    dc_onnx_graph *g = e->graph;
    const char *given = dc_export_plain(e, indices);
    const char *safe =
        dc_onnx(g, "Min(Max(%s, 0), Gather(Shape(%s), %d) - 1)", given, indexed, axis);
    return (exported_indices){safe, dc_onnx(g, "Equal(%s, %s)", given, safe)};
}

static void gather_onnx(dc_exporter *e, const dc_node *node) {
    const dc_indexing_attrs *a = node->attrs;
    const dc_tensor *y = node->out[0];
    const char *x = dc_export_plain(e, node->in[0]);
    exported_indices at = export_indices(e, node->in[1], x, a->axis);
    for (int i = a->axis + 1; a->shared && i < node->in[0]->spec.rank; i++)
        at.is_valid = dc_onnx(e->graph, "Unsqueeze(%s, [-1])", at.is_valid);
    dc_export_set_plain(e, y,
                        dc_onnx(e->graph, "Where(%s, Gather%s<axis=%d>(%s, %s), %s)", at.is_valid,
                                a->shared ? "" : "Elements", a->axis, x, at.safe,
                                dc_export_number(e, 0, y->spec.dtype)));
}

#define GATHER(text)                                                                               \
    { .name = (text), DC_KERNELS(dc_gather), .backward = gather_backward, .onnx = gather_onnx }

static dc_indexing_attrs along(dc_spec spec, int axis, int count) {
    return (dc_indexing_attrs){dc_axis_shape_of(spec, axis, axis + 1), axis, .count = count};
}

dc_tensor *dc_gather(dc_tape *t, dc_tensor *x, int axis, dc_tensor *indices) {
    static const dc_op op = GATHER("gather");
    if (!dc_expect_numbers(t, &op, x) || !dc_expect_ints(t, &op, indices) ||
        !dc_expect_axis(t, &op, x, &axis))
        return dc_placeholder(t);
    dc_spec used = dc_spec_as(indices->spec, x->spec.dtype);
    used.dim[axis] = x->spec.dim[axis];
    bool fits = used.rank == x->spec.rank;
    for (int i = 0; i < used.rank; i++) fits &= used.dim[i] <= x->spec.dim[i];
    if (!dc_expect_pair(t, &op, fits, x->spec, indices->spec,
                        "need one rank, and indices that are no longer in any other axis"))
        return dc_placeholder(t);
    dc_indexing_attrs a = along(used, axis, indices->spec.dim[axis]);
    return dc_record(t, &op, dc_spec_as(indices->spec, used.dtype),
                     DC_INPUTS(dc_rearrange(t, x, NULL, used), indices), DC_ATTRS(a));
}

/* The indices' axes take the place of x's. */
static dc_tensor *select_by(dc_tape *t, const dc_op *op, dc_tensor *x, int axis,
                            dc_tensor *indices) {
    if (!dc_expect_numbers(t, op, x) || !dc_expect_ints(t, op, indices) ||
        !dc_expect_axis(t, op, x, &axis))
        return dc_placeholder(t);
    int rank = 0, dims[2 * DC_MAX_RANK];
    for (int i = 0; i < axis; i++) dims[rank++] = x->spec.dim[i];
    for (int i = 0; i < indices->spec.rank; i++) dims[rank++] = indices->spec.dim[i];
    for (int i = axis + 1; i < x->spec.rank; i++) dims[rank++] = x->spec.dim[i];
    dc_spec out;
    if (!dc_expect_pair(t, op, rank <= DC_MAX_RANK, x->spec, indices->spec, "make too many axes") ||
        !dc_expect_shape(t, op, rank, dims, &out))
        return dc_placeholder(t);
    dc_indexing_attrs a = along(x->spec, axis, (int)dc_spec_count(indices->spec));
    a.shared = true;
    return dc_record(t, op, dc_spec_as(out, x->spec.dtype), DC_INPUTS(x, indices), DC_ATTRS(a));
}

dc_tensor *dc_index_select(dc_tape *t, dc_tensor *x, int axis, dc_tensor *indices) {
    static const dc_op op = GATHER("index_select");
    return select_by(t, &op, x, axis, indices);
}

dc_tensor *dc_embedding(dc_tape *t, dc_tensor *indices, dc_tensor *weight) {
    static const dc_op op = GATHER("embedding");
    if (dc_expect_numbers(t, &op, weight) && weight->spec.rank != 2)
        dc_expect(t, &op, false, "expected a weight [rows,width], not %s",
                  dc_spec_format(weight->spec).text);
    return select_by(t, &op, weight, 0, indices);
}

static void scatter_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    dc_tensor *values = node->in[0];
    dc_tensor *picked = dc_gather(t, dy, DC_ATTRS_AS(dc_indexing_attrs, node).axis, node->in[1]);
    dc_add_grad(t, values, dc_cast(t, picked, values->spec.dtype));
}

static void scatter_onnx(dc_exporter *e, const dc_node *node) {
    const int axis = DC_ATTRS_AS(dc_indexing_attrs, node).axis;
    const dc_tensor *y = node->out[0];
    const char *zeros = dc_onnx(e->graph, "ConstantOfShape(%s)", dc_export_shape(e, y));
    exported_indices at = export_indices(e, node->in[1], zeros, axis);
    dc_export_set_plain(
        e, y,
        dc_onnx(e->graph, "ScatterElements<axis=%d, reduction=add>(%s, %s, Where(%s, %s, 0.0))",
                axis, zeros, at.safe, at.is_valid, dc_export_plain(e, node->in[0])));
}

dc_tensor *dc_scatter_add(dc_tape *t, dc_tensor *x, int axis, dc_tensor *indices,
                          dc_tensor *values) {
    static const dc_op op = {.name = "scatter_add",
                             DC_KERNELS(dc_scatter),
                             .prepare = prepare_scatter,
                             .backward = scatter_backward,
                             .onnx = scatter_onnx};
    if (!dc_expect_floats(t, &op, x) || !dc_expect_ints(t, &op, indices) ||
        !dc_expect_floats(t, &op, values) || !dc_expect_axis(t, &op, x, &axis))
        return dc_placeholder(t);
    dc_spec filled = values->spec;
    filled.dim[axis] = x->spec.dim[axis];
    if (!dc_expect_pair(t, &op, dc_same_shape(indices->spec, values->spec), indices->spec,
                        values->spec, "must have one shape") ||
        !dc_expect_pair(t, &op, dc_same_shape(x->spec, filled), x->spec, values->spec,
                        "may differ only in the axis of the indices"))
        return dc_placeholder(t);
    dc_indexing_attrs a = along(x->spec, axis, values->spec.dim[axis]);
    filled.dtype = dc_promote(x->spec.dtype, values->spec.dtype);
    return dc_add(t, x, dc_record(t, &op, filled, DC_INPUTS(values, indices), DC_ATTRS(a)));
}

static size_t prepare_topk(dc_launch *k) {
    const dc_axis_shape s = DC_ATTRS_AS(dc_indexing_attrs, k).shape;
    const int64_t lines = s.outer * s.inner;
    return (dc_is_gpu(k->device) ? dc_sorted_count(lines, s.length) : lines * s.length) *
           sizeof(uint64_t);
}

static void topk_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    scatter_grad(t, node, dy, node->out[1]);
}

static void topk_onnx(dc_exporter *e, const dc_node *node) {
    const dc_indexing_attrs *a = node->attrs;
    const char *x = dc_export_plain(e, node->in[0]);
    const char *values = dc_onnx(e->graph, "TopK:2<axis=%d, largest=%d>(%s, %s)", a->axis,
                                 !a->smallest, x, dc_export_attribute(e, node, &a->count));
    dc_export_set_plain(e, node->out[0], values);
    dc_export_set_plain(e, node->out[1], dc_onnx(e->graph, "%s.1", values));
}

dc_tensor *dc_topk(dc_tape *t, dc_tensor *x, int k, int axis, bool largest, dc_tensor **indices) {
    static const dc_op op = {.name = "topk",
                             DC_KERNELS(dc_topk),
                             .prepare = prepare_topk,
                             .backward = topk_backward,
                             .onnx = topk_onnx};
    if (indices) *indices = dc_placeholder(t);
    if (!dc_expect_numbers(t, &op, x) || !dc_expect_axis(t, &op, x, &axis) ||
        !dc_expect(t, &op, k > 0 && k <= x->spec.dim[axis], "it cannot take %d along axis %d of %s",
                   k, axis, dc_spec_format(x->spec).text))
        return dc_placeholder(t);
    dc_indexing_attrs a = along(x->spec, axis, k);
    a.smallest = !largest;
    dc_spec out = x->spec;
    out.dim[axis] = k;
    const dc_node *node =
        dc_record_many(t, &op, DC_OUTPUTS(out, dc_spec_as(out, DC_I32)), DC_INPUTS(x), DC_ATTRS(a));
    if (indices) *indices = node->out[1];
    return node->out[0];
}
