#include <detc/functional.h>

#include "autograd/onnx/exporter.h"
#include "autograd/ops/ops.h"
#include "nn/attention/attention_kernels.h"
#include "nn/operands.h"

enum { LARGEST_HEAD = 256 };

static size_t prepare(dc_launch *k) {
    size_t (*on_gpu)(dc_launch *) = DC_IF_CUDA(dc_attention_prepare_cuda);
    return on_gpu && dc_is_gpu(k->device) ? on_gpu(k) : dc_attention_prepare_cpu(k);
}

static void backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {
        .name = "attention_grad", DC_KERNELS(dc_attention_grad), .prepare = prepare};
    const dc_attention_problem p = DC_ATTRS_AS(dc_attention_problem, node);
    dc_tensor *q = node->in[DC_ATTENTION_Q], *k = node->in[DC_ATTENTION_K];
    dc_tensor *v = node->in[DC_ATTENTION_V], *mask = node->in[DC_ATTENTION_MASK];
    dc_specs out = DC_OUTPUTS(q->spec, k->spec, v->spec);
    bool to_mask = mask && mask->needs_grad;
    if (to_mask) out.items[out.count++] = DC_SPEC(DC_F32, p.batches, p.heads, p.queries, p.keys);
    dy = dc_cast(t, dy, q->spec.dtype);
    const dc_node *grads = dc_record_many(
        t, &op, out, DC_INPUTS(q, k, v, mask, node->out[0], node->out[1], dy), DC_ATTRS(p));
    for (int i = 0; i < DC_ATTENTION_MASK; i++) dc_add_grad(t, node->in[i], grads->out[i]);
    if (to_mask) dc_add_grad(t, mask, dc_sum_to(t, grads->out[DC_ATTENTION_MASK], mask->spec, 1));
}

static const char *emit_positions(dc_exporter *e, const dc_tensor *x) {
    return dc_onnx(e->graph, "Range(0, Squeeze(%s), 1)", dc_export_size(e, x, 1));
}

static void emit(dc_exporter *e, const dc_node *node) {
    dc_onnx_graph *g = e->graph;
    const dc_attention_problem *p = node->attrs;
    const char *in[DC_ATTENTION_MASK + 1] = {0};
    for (int i = 0; i < DC_COUNT(in); i++)
        if (node->in[i]) in[i] = dc_export_plain(e, node->in[i]);
    const char *mask = in[DC_ATTENTION_MASK];
    const char *scores = dc_onnx(
        g, "MatMul(Transpose<perm=[0, 2, 1, 3]>(%s) * %a, Transpose<perm=[0, 2, 3, 1]>(%s))",
        in[DC_ATTENTION_Q], p->scale, in[DC_ATTENTION_K]);
    if (mask && p->mask_is_int) mask = dc_onnx(g, "Where(Equal(%s, 0), -inf, 0.0)", mask);
    if (mask) scores = dc_onnx(g, "%s + %s", scores, mask);
    if (p->causal) {
        const char *queries = emit_positions(e, node->in[DC_ATTENTION_Q]);
        const char *keys = emit_positions(e, node->in[DC_ATTENTION_K]);
        scores =
            dc_onnx(g, "Where(Greater(%s, Unsqueeze(%s, [1])), -inf, %s)", keys, queries, scores);
    }
    const char *y = dc_onnx(g, "MatMul(Softmax<axis=-1>(%s), Transpose<perm=[0, 2, 1, 3]>(%s))",
                            scores, in[DC_ATTENTION_V]);
    if (mask) y = dc_onnx(g, "Where(Equal(ReduceMax<axes=[-1]>(%s), -inf), 0.0, %s)", scores, y);
    dc_export_set_plain(e, node->out[0], dc_onnx(g, "Transpose<perm=[0, 2, 1, 3]>(%s)", y));
}

static const dc_op op = {.name = "attention",
                         DC_KERNELS(dc_attention),
                         .prepare = prepare,
                         .backward = backward,
                         .onnx = emit,
                         .lower = dc_attention_lower};

static bool check(dc_tape *t, const dc_tensor *q, const dc_tensor *k, const dc_tensor *v,
                  double scale) {
    if (!dc_expect_operand(t, &op, q, 4, "queries [B,Q,heads,D] of floats") ||
        !dc_expect_operand(t, &op, k, 4, "keys [B,K,heads,D] of floats") ||
        !dc_expect_operand(t, &op, v, 4, "values [B,K,heads,D] of floats"))
        return false;
    const int *a = q->spec.dim, *b = k->spec.dim;
    return dc_expect_fit(t, &op, a[0] == b[0] && a[2] == b[2] && a[3] == b[3], q, k,
                         "queries and keys may differ only in axis 1") &&
           dc_expect_fit(t, &op, dc_spec_equal(dc_spec_as(v->spec, k->spec.dtype), k->spec), k, v,
                         "keys and values need one shape") &&
           dc_expect(t, &op, a[3] <= LARGEST_HEAD, "a head's size is at most %d, not %d",
                     LARGEST_HEAD, a[3]) &&
           dc_expect(t, &op, scale == 0 || (scale > 0 && isnormal((float)scale)),
                     "the scale cannot be %g", scale);
}

static bool describe_mask(dc_tape *t, const dc_tensor *mask, dc_attention_problem *p) {
    if (!dc_expect_tensor(t, &op, mask)) return false;
    const dc_spec scores = DC_SPEC(DC_F32, p->batches, p->heads, p->queries, p->keys);
    int *const strides[] = {&p->mask_stride.batch, &p->mask_stride.head, &p->mask_stride.query,
                            &p->mask_stride.key};
    p->mask_is_int = mask->spec.dtype == DC_I32;
    int lacking = scores.rank - mask->spec.rank, stride = 1;
    bool fit = lacking >= 0 && (p->mask_is_int || dc_is_float(mask->spec.dtype));
    for (int axis = scores.rank - 1; fit && axis >= lacking; axis--) {
        int size = mask->spec.dim[axis - lacking];
        fit = size == 1 || size == scores.dim[axis];
        *strides[axis] = size == 1 ? 0 : stride;
        stride *= size;
    }
    dc_spec_name given = dc_spec_format(mask->spec), wanted = dc_spec_format(scores);
    return dc_expect(t, &op, fit, "the mask %s does not broadcast to the scores %s, [B,heads,Q,K]",
                     given.text, wanted.text);
}

dc_tensor *dc_attention(dc_tape *t, dc_tensor *q, dc_tensor *k, dc_tensor *v, dc_tensor *mask,
                        bool causal, double scale) {
    if (!check(t, q, k, v, scale)) return dc_placeholder(t);
    const int *dim = q->spec.dim;
    dc_attention_problem p = {.batches = dim[0],
                              .heads = dim[2],
                              .queries = dim[1],
                              .keys = k->spec.dim[1],
                              .size = dim[3],
                              .causal = causal,
                              .scale = (float)(scale ? scale : 1 / sqrt(dim[3]))};
    if (mask && !describe_mask(t, mask, &p)) return dc_placeholder(t);
    if (mask && !p.mask_is_int) mask = dc_cast(t, mask, DC_F32);
    dc_tensors in = DC_INPUTS(q, k, v, mask);
    dc_dtype dtype = dc_autocast_dtype(t, DC_INPUTS(q, k, v));
    for (int i = 0; i < DC_ATTENTION_MASK; i++) in.items[i] = dc_cast(t, in.items[i], dtype);
    dc_spec rows = DC_SPEC(DC_F32, p.batches, p.heads, p.queries, DC_SOFTMAX_ROW_FLOATS);
    return dc_record_many(t, &op, DC_OUTPUTS(dc_spec_as(q->spec, dtype), rows), in, DC_ATTRS(p))
        ->out[0];
}
