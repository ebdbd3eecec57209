#include <detc/functional.h>

#include "autograd/onnx/exporter.h"
#include "autograd/ops/ops.h"
#include "nn/attention/deformable_kernels.h"
#include "nn/operands.h"

static size_t prepare_grad(dc_launch *k) {
#ifdef DC_WITH_CUDA
    if (dc_is_gpu(k->device)) return dc_deformable_grad_prepare_cuda(k);
#endif
    return dc_widening_size(k);
}

static void backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "deformable_attention_grad",
                             DC_KERNELS(dc_deformable_grad),
                             .prepare = prepare_grad};
    const dc_deformable_problem p = DC_ATTRS_AS(dc_deformable_problem, node);
    dc_tensor *const *in = node->in;
    dy = dc_cast(t, dy, in[DC_DEFORMABLE_VALUE]->spec.dtype);
    const dc_node *grads = dc_record_many(t, &op, DC_OUTPUTS(in[0]->spec, in[1]->spec, in[2]->spec),
                                          DC_INPUTS(in[0], in[1], in[2], dy), DC_ATTRS(p));
    for (int i = 0; i < DC_DEFORMABLE_DY; i++) dc_add_grad(t, in[i], grads->out[i]);
}

/* GridSample takes each head of each image as an image of its own. */
static void emit(dc_exporter *e, const dc_node *node) {
    dc_onnx_graph *g = e->graph;
    const dc_deformable_problem *p = node->attrs;
    const char *value = dc_export_plain(e, node->in[DC_DEFORMABLE_VALUE]);
    const char *locations = dc_export_plain(e, node->in[DC_DEFORMABLE_LOCATIONS]);
    const char *weights = dc_export_plain(e, node->in[DC_DEFORMABLE_WEIGHTS]);
    const char *queries = dc_export_size(e, node->out[0], 1), *start = dc_onnx(g, "[0]"), *y = NULL;
    value = dc_onnx(g, "Transpose<perm=[0, 2, 3, 1]>(%s)", value);
    for (int i = 0; i < p->levels; i++) {
        const char *height = dc_export_attribute(e, node, &p->level[i].height);
        const char *width = dc_export_attribute(e, node, &p->level[i].width);
        const char *end = dc_onnx(g, "%s + %s * %s", start, height, width);
        const char *map =
            dc_onnx(g, "Reshape(Slice(%s, %s, %s, [3]), Concat<axis=0>([-1, %d], %s, %s))", value,
                    start, end, p->size, height, width);
        const char *grid = dc_onnx(g,
                                   "Reshape(Transpose<perm=[0, 2, 1, 3, 4]>(Gather<axis=3>(%s, "
                                   "%d)), Concat<axis=0>([-1], %s, [%d, 2])) * 2.0 - 1.0",
                                   locations, i, queries, p->points);
        const char *shares = dc_onnx(g,
                                     "Reshape(Transpose<perm=[0, 2, 1, 3]>(Gather<axis=3>(%s, "
                                     "%d)), Concat<axis=0>([-1, 1], %s, [%d]))",
                                     weights, i, queries, p->points);
        const char *sum =
            dc_onnx(g, "ReduceSum<keepdims=0>(GridSample(%s, %s) * %s, [3])", map, grid, shares);
        y = y ? dc_onnx(g, "%s + %s", y, sum) : sum;
        start = end;
    }
    y = dc_onnx(g, "Reshape(%s, Concat<axis=0>([-1, %d, %d], %s))", y, p->heads, p->size, queries);
    dc_export_set_plain(e, node->out[0], dc_onnx(g, "Transpose<perm=[0, 3, 1, 2]>(%s)", y));
}

static const dc_op op = {.name = "deformable_attention",
                         DC_WIDENED_KERNELS(dc_deformable),
                         .backward = backward,
                         .onnx = emit};

static bool check(dc_tape *t, const dc_tensor *value, const dc_tensor *locations,
                  const dc_tensor *weights) {
    if (!dc_expect_operand(t, &op, value, 4, "values [B,S,heads,D] of floats") ||
        !dc_expect_operand(t, &op, locations, 6, "locations [B,Q,heads,levels,points,2]") ||
        !dc_expect_operand(t, &op, weights, 5, "weights [B,Q,heads,levels,points]"))
        return false;
    const int *v = value->spec.dim, *w = weights->spec.dim;
    const dc_spec pairs = DC_SPEC(locations->spec.dtype, w[0], w[1], w[2], w[3], w[4], 2);
    return dc_expect_fit(t, &op, dc_spec_equal(locations->spec, pairs), locations, weights,
                         "each weight needs an x and a y") &&
           dc_expect_fit(t, &op, v[0] == w[0] && v[2] == w[2], value, weights,
                         "values and weights need the same batch and heads") &&
           dc_expect(t, &op, w[3] <= DC_DEFORMABLE_MOST_LEVELS,
                     "there are at most %d levels, not %d", DC_DEFORMABLE_MOST_LEVELS, w[3]);
}

static bool describe_levels(dc_tape *t, const int *sizes, dc_deformable_problem *p) {
    if (!sizes) return dc_expect(t, &op, false, "the sizes are NULL");
    int64_t cells = 0;
    for (int i = 0; i < p->levels && cells <= p->cells; i++) {
        const int height = sizes[2 * i], width = sizes[2 * i + 1];
        if (!dc_expect(t, &op, height > 0 && width > 0, "a map cannot be %d x %d", height, width))
            return false;
        p->level[i] = (dc_deformable_level){height, width, (int)cells};
        cells += (int64_t)height * width;
    }
    return dc_expect(t, &op, cells == p->cells, "the maps' sizes do not add up to the %d values",
                     p->cells);
}

dc_tensor *dc_deformable_attention(dc_tape *t, dc_tensor *value, const int *sizes,
                                   dc_tensor *locations, dc_tensor *weights) {
    if (!check(t, value, locations, weights)) return dc_placeholder(t);
    const int *v = value->spec.dim, *w = weights->spec.dim;
    dc_deformable_problem p = {.batches = v[0],
                               .cells = v[1],
                               .queries = w[1],
                               .heads = v[2],
                               .size = v[3],
                               .levels = w[3],
                               .points = w[4]};
    dc_spec y;
    if (!describe_levels(t, sizes, &p) ||
        !dc_expect_shape(t, &op, DC_SHAPE(p.batches, p.queries, p.heads, p.size), &y))
        return dc_placeholder(t);
    locations = dc_cast(t, locations, DC_F32);
    weights = dc_cast(t, weights, DC_F32);
    return dc_record(t, &op, dc_spec_as(y, value->spec.dtype), DC_INPUTS(value, locations, weights),
                     DC_ATTRS(p));
}
