/* dc_linear, in groups too, and dc_matmul. */
#include "nn/matmul/matmul.h"

#include "autograd/onnx/exporter.h"
#include "autograd/ops/ops.h"
#include "nn/matmul/matmul_kernels.h"
#include "nn/operands.h"

/* A forward node's operands are cast and broadcast. Where that changed one, what the caller gave is
 * an input too, this far after it. Gradients go straight there, so an fp32 weight's is never
 * rounded to 16 bits. */
enum { TO_SOURCE = DC_PRODUCT_BIAS };

static dc_tensor *source_of(const dc_node *node, int operand) {
    return node->in[operand + TO_SOURCE] ? node->in[operand + TO_SOURCE] : node->in[operand];
}

static size_t prepare(dc_launch *k) {
    size_t (*on_gpu)(dc_launch *) = DC_IF_CUDA(dc_matmul_prepare_cuda);
    return on_gpu && dc_is_gpu(k->device) ? on_gpu(k) : dc_widening_size(k);
}

#define KERNELS DC_KERNELS(dc_matmul), .prepare = prepare

/* Gradients */

/* `p` gives the sizes and the transposes of the product that is the operand's gradient. */
static void add_operand_grad(dc_tape *t, const dc_node *node, int operand, dc_matmul_problem p,
                             dc_tensor *first, dc_tensor *second) {
    static const dc_op op = {.name = "matmul_grad", KERNELS};
    dc_tensor *x = source_of(node, operand), *so_far = NULL;
    if (!x->needs_grad) return;
    const dc_spec used = node->in[operand]->spec;
    bool was_broadcast = dc_spec_count(used) != dc_spec_count(x->spec);
    dc_dtype dtype = x->spec.dtype == used.dtype && !was_broadcast ? used.dtype : DC_F32;
    if (!was_broadcast && dc_grad(x) && dc_grad(x)->spec.dtype == dtype) so_far = dc_take_grad(x);
    p.batches = DC_ATTRS_AS(dc_matmul_problem, node).batches;
    p.dtype = used.dtype;
    p.result_dtype = dtype;
    p.has_addend = so_far != NULL;
    dc_tensor *dx = dc_record(t, &op, dc_spec_as(was_broadcast ? used : x->spec, dtype),
                              DC_INPUTS(so_far, first, second), DC_ATTRS(p));
    dc_add_grad(t, x, was_broadcast ? dc_sum_to(t, dx, x->spec, 1) : dc_cast(t, dx, x->spec.dtype));
}

static dc_matmul_problem sizes(int rows, int columns, int depth, bool transpose_first,
                               bool transpose_second) {
    return (dc_matmul_problem){.batches = 1,
                               .rows = rows,
                               .columns = columns,
                               .depth = depth,
                               .transpose_first = transpose_first,
                               .transpose_second = transpose_second};
}

static void backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    const dc_matmul_problem *p = node->attrs;
    dc_tensor *a = node->in[DC_PRODUCT_FIRST], *b = node->in[DC_PRODUCT_SECOND];
    dc_tensor *bias = source_of(node, DC_PRODUCT_BIAS);
    dy = dc_cast(t, dy, p->dtype);
    add_operand_grad(t, node, DC_PRODUCT_FIRST,
                     sizes(p->rows, p->depth, p->columns, false, !p->transpose_second), dy, b);
    if (p->transpose_second)
        add_operand_grad(t, node, DC_PRODUCT_SECOND,
                         sizes(p->columns, p->depth, p->rows, true, false), dy, a);
    else
        add_operand_grad(t, node, DC_PRODUCT_SECOND,
                         sizes(p->depth, p->columns, p->rows, true, false), a, dy);
    if (bias && bias->needs_grad) dc_add_grad(t, bias, dc_sum_to(t, dy, bias->spec, 1));
}

/* The ops */

/* ONNX broadcasts as PyTorch does. */
static void emit(dc_exporter *e, const dc_node *node) {
    const dc_matmul_problem *p = node->attrs;
    const dc_tensor *a = source_of(node, DC_PRODUCT_FIRST), *b = source_of(node, DC_PRODUCT_SECOND);
    const char *first = dc_export_plain(e, a), *second = dc_export_plain(e, b);
    if (p->transpose_second) second = dc_onnx(e->graph, "Transpose<perm=[1, 0]>(%s)", second);
    if (a->spec.rank == 1 && b->spec.rank == 1)
        first = dc_onnx(e->graph, "Unsqueeze(%s, [0])", first);
    const char *y = dc_onnx(e->graph, "MatMul(%s, %s)", first, second);
    if (p->has_bias)
        y = dc_onnx(e->graph, "%s + %s", y, dc_export_plain(e, source_of(node, DC_PRODUCT_BIAS)));
    dc_export_set_plain(e, node->out[0], y);
}

/* x in this type, with a matrix for each of the batch's places unless `batch` is NULL. */
static dc_tensor *as_operand(dc_tape *t, dc_tensor *x, dc_dtype dtype, const dc_spec *batch) {
    if (batch) {
        dc_spec spec = dc_spec_as(*batch, dtype);
        spec.dim[spec.rank++] = x->spec.rank > 1 ? x->spec.dim[x->spec.rank - 2] : 1;
        spec.dim[spec.rank++] = dc_spec_columns(x->spec);
        if (dc_spec_count(spec) != dc_spec_count(x->spec)) return dc_broadcast_to(t, x, spec, 1);
    }
    return dc_cast(t, x, dtype);
}

static dc_tensor *multiply(dc_tape *t, const dc_op *op, dc_tensor *a, dc_tensor *b, dc_tensor *bias,
                           dc_matmul_problem p, const dc_spec *batch, dc_spec out) {
    dc_tensors in = DC_INPUTS(NULL, a, b, bias, NULL, NULL, NULL);
    p.dtype = p.result_dtype = out.dtype = dc_autocast_dtype(t, DC_INPUTS(a, b, bias));
    p.has_bias = bias != NULL;
    if (batch) p.batches = (int)dc_spec_count(*batch);
    for (int i = DC_PRODUCT_FIRST; i <= DC_PRODUCT_BIAS && in.items[i]; i++) {
        dc_tensor *given = in.items[i];
        in.items[i] = as_operand(t, given, out.dtype, batch);
        if (in.items[i] != given) in.items[i + TO_SOURCE] = given;
    }
    return dc_record(t, op, out, in, DC_ATTRS(p));
}

/* The result and the bias take the residual's type, which under autocast is often f32. */
static dc_tensor *absorb_residual(dc_tape *t, const dc_node *node, const dc_node *next) {
    dc_matmul_problem p = DC_ATTRS_AS(dc_matmul_problem, node);
    dc_tensor *addend = dc_addend_in(next, node->out[0]), *bias = node->in[DC_PRODUCT_BIAS];
    if (!addend || p.has_addend) return NULL;
    p.has_addend = true;
    p.result_dtype = addend->spec.dtype;
    if (bias) bias = dc_cast(t, bias, addend->spec.dtype);
    return dc_record(
        t, node->op, addend->spec,
        DC_INPUTS(addend, node->in[DC_PRODUCT_FIRST], node->in[DC_PRODUCT_SECOND], bias),
        DC_ATTRS(p));
}

dc_tensor *dc_linear(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias) {
    static const dc_op op = {.name = "linear",
                             KERNELS,
                             .backward = backward,
                             .onnx = emit,
                             .absorb = absorb_residual,
                             .weights = DC_PRODUCT_WEIGHTS,
                             .operands = DC_PRODUCT_BIAS + 1};
    if (!dc_expect_operand(t, &op, x, DC_ANY_RANK, "floats") ||
        !dc_expect_operand(t, &op, weight, 2, "a weight [O,I] of floats") ||
        !dc_expect_fit(t, &op, dc_spec_columns(x->spec) == weight->spec.dim[1], x, weight,
                       "their last axes must be equal") ||
        !dc_expect_bias(t, &op, bias, weight, weight->spec.dim[0]))
        return dc_placeholder(t);
    const int *w = weight->spec.dim;
    dc_spec out = x->spec;
    out.dim[out.rank - 1] = w[0];
    dc_tensor *y = multiply(t, &op, x, weight, bias,
                            sizes((int)dc_spec_rows(x->spec), w[0], w[1], false, true), NULL, out);
    return dc_keep_sites(t, &op, y, x);
}

dc_tensor *dc_grouped_linear(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias,
                             bool f32_result) {
    static const dc_op of_one = {.name = "linear", KERNELS, .backward = backward, .onnx = emit};
    static const dc_op op = {.name = "grouped_linear", KERNELS, .backward = backward};
    const int *dim = x->spec.dim, *w = weight->spec.dim;
    if (!dc_expect_operand(t, &op, x, 3, "rows [G,R,I] of floats") ||
        !dc_expect_operand(t, &op, weight, 2, "a weight [G*O,I] of floats") ||
        !dc_expect_fit(t, &op, dim[2] == w[1] && w[0] % dim[0] == 0, x, weight,
                       "each group needs as many of the weight's rows, of the same length") ||
        !dc_expect_bias(t, &op, bias, weight, w[0]))
        return dc_placeholder(t);
    if (dim[0] == 1 && !f32_result) return dc_linear(t, x, weight, bias);
    dc_matmul_problem p = sizes(dim[1], w[0] / dim[0], dim[2], false, true);
    const dc_dtype dtype = dc_autocast_dtype(t, DC_INPUTS(x, weight));
    const dc_spec out = DC_SPEC(f32_result ? DC_F32 : dtype, dim[0], p.rows, p.columns);
    p.batches = dim[0];
    p.dtype = dtype;
    p.result_dtype = out.dtype;
    dc_tensor *first = dc_cast(t, x, dtype), *second = dc_cast(t, weight, dtype);
    x = dc_record(
        t, dim[0] == 1 ? &of_one : &op, out,
        DC_INPUTS(NULL, first, second, NULL, NULL, second == weight ? NULL : weight, NULL),
        DC_ATTRS(p));
    bias = dc_cast(t, bias, out.dtype);
    /* One group's stays a vector, as OpenCV needs in an exported file. */
    return dc_add(t, x, dim[0] == 1 ? bias : dc_reshape(t, bias, DC_SHAPE(dim[0], 1, -1)));
}

/* The size of an axis that is counted from the end, or 1 if there is none. */
static int size_from_end(const dc_tensor *x, int axis) {
    return axis <= x->spec.rank ? x->spec.dim[x->spec.rank - axis] : 1;
}

/* Joins all but the last two axes of each. */
static bool expect_batch(dc_tape *t, const dc_op *op, const dc_tensor *a, const dc_tensor *b,
                         dc_spec *batch) {
    *batch = (dc_spec){DC_F32, DC_MAX(DC_MAX(a->spec.rank, b->spec.rank) - 2, 0), {0}};
    bool fit = true;
    for (int i = 0; i < batch->rank; i++) {
        int first = size_from_end(a, batch->rank + 2 - i);
        int second = size_from_end(b, batch->rank + 2 - i);
        fit &= first == second || first == 1 || second == 1;
        batch->dim[i] = DC_MAX(first, second);
    }
    return dc_expect_fit(t, op, fit, a, b, "the axes before the last two must broadcast");
}

dc_tensor *dc_matmul(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    static const dc_op op = {.name = "matmul", KERNELS, .backward = backward, .onnx = emit};
    if (!dc_expect_operand(t, &op, a, DC_ANY_RANK, "floats") ||
        !dc_expect_operand(t, &op, b, DC_ANY_RANK, "floats"))
        return dc_placeholder(t);
    const bool by_vector = b->spec.rank == 1;
    const int rows = size_from_end(a, 2), depth = size_from_end(a, 1);
    const int columns = by_vector ? 1 : size_from_end(b, 1);
    dc_spec batch;
    if (!dc_expect_fit(t, &op, depth == size_from_end(b, by_vector ? 1 : 2), a, b,
                       "the first needs as many columns as the second has rows") ||
        !expect_batch(t, &op, a, b, &batch))
        return dc_placeholder(t);
    dc_spec out = batch;
    if (a->spec.rank > 1) out.dim[out.rank++] = rows;
    if (!by_vector || !out.rank) out.dim[out.rank++] = columns;
    /* Where b is one matrix, all of a's rows make one product. */
    if (dc_spec_count(b->spec) == (int64_t)depth * columns)
        return multiply(t, &op, a, b, NULL,
                        sizes((int)dc_spec_rows(a->spec), columns, depth, false, false), NULL, out);
    return multiply(t, &op, a, b, NULL, sizes(rows, columns, depth, false, false), &batch, out);
}
