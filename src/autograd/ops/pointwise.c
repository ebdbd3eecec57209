/* What the pointwise ops share: broadcasting, type promotion, gradients and ONNX forms. */
#include "autograd/ops/pointwise.h"

#include "autograd/onnx/exporter.h"
#include "autograd/ops/ops.h"
#include "base/text/text.h"

typedef struct {
    double parameter[2];
    int64_t formula; /* so that it has no padding, and serves as a key */
} attributes;

void dc_pointwise_launch(const dc_launch *k) {
    const attributes *a = k->attrs;
    dc_pointwise_job job = dc_pointwise_job_over((dc_formula)a->formula, k->out_spec[0]);
    memcpy(job.parameter, a->parameter, sizeof job.parameter);
    job.out = dc_strided_of(k->out[0], k->out_spec[0], job.rank);
    for (int i = 0; i < DC_POINTWISE_INPUTS && k->in[i]; i++)
        job.in[job.in_count++] = dc_strided_of(k->in[i], k->in_spec[i], job.rank);
    dc_pointwise_run(k, &job);
}

dc_dtype dc_promote(dc_dtype a, dc_dtype b) {
    return a == b || b == DC_I32 ? a : a == DC_I32 ? b : DC_F32;
}

/* A constant decides only that the result is of floats. */
static dc_dtype promoted(dc_tensors in) {
    dc_dtype of_tensors = DC_I32, of_constants = DC_I32;
    for (int i = 0; i < in.count; i++) {
        dc_dtype *dtype = in.items[i]->is_constant ? &of_constants : &of_tensors;
        *dtype = dc_promote(*dtype, in.items[i]->spec.dtype);
    }
    return of_tensors == DC_I32 ? of_constants : of_tensors;
}

/* The size of an axis, counted from the last; 1 where there is none. */
static int dim_from_end(dc_spec spec, int axis) {
    return axis < spec.rank ? spec.dim[spec.rank - 1 - axis] : 1;
}

static bool broadcasts(dc_spec a, dc_spec b) {
    for (int axis = 0; axis < DC_MAX_RANK; axis++) {
        int left = dim_from_end(a, axis), right = dim_from_end(b, axis);
        if (left != right && left != 1 && right != 1) return false;
    }
    return true;
}

static bool broadcast(dc_tape *t, const dc_op *op, dc_tensors in, dc_spec *out) {
    int rank = 1, dims[DC_MAX_RANK] = {0};
    for (int i = 0; i < in.count; i++) {
        rank = DC_MAX(rank, in.items[i]->spec.rank);
        for (int j = 0; j < i; j++) {
            dc_spec a = in.items[j]->spec, b = in.items[i]->spec;
            if (!dc_expect_pair(t, op, broadcasts(a, b), a, b, "do not broadcast")) return false;
        }
    }
    for (int axis = 0; axis < rank; axis++)
        for (int i = 0; i < in.count; i++)
            dims[axis] = DC_MAX(dims[axis], dim_from_end(in.items[i]->spec, rank - 1 - axis));
    return dc_expect_shape(t, op, rank, dims, out);
}

static bool expect_input(dc_tape *t, const dc_pointwise_op *op, const dc_tensor *x) {
    if (op->typing == DC_TAKES_FLOATS) return dc_expect_floats(t, &op->op, x);
    if (op->typing == DC_TAKES_INTS) return dc_expect_ints(t, &op->op, x);
    return dc_expect_numbers(t, &op->op, x);
}

dc_tensor *dc_pointwise(dc_tape *t, const dc_pointwise_op *op, dc_tensors in, double p, double q) {
    for (int i = 0; i < in.count; i++)
        if (!expect_input(t, op, in.items[i])) return dc_placeholder(t);
    dc_spec out;
    if (!broadcast(t, &op->op, in, &out)) return dc_placeholder(t);
    const dc_dtype common = promoted(in);
    bool is_constant = true;
    for (int i = 0; i < in.count; i++) {
        dc_tensor **x = &in.items[i];
        is_constant &= (*x)->is_constant;
        /* So that a bf16 value equals the constant from which it was rounded. */
        if (op->typing == DC_GIVES_TRUTH && (*x)->is_constant) *x = dc_cast(t, *x, common);
    }
    out.dtype = op->typing == DC_GIVES_TRUTH ? DC_I32 : common;
    if (op->typing == DC_GIVES_F32 || (op->typing == DC_GIVES_FLOATS && common == DC_I32))
        out.dtype = DC_F32;
    attributes a = {{p, q}, op->formula};
    dc_tensor *y = dc_record(t, &op->op, out, in, DC_ATTRS(a));
    if (dc_tape_ok(t)) y->is_constant = is_constant;
    for (int i = 0; i < in.count; i++) dc_keep_sites(t, &op->op, y, in.items[i]);
    return y;
}

static const dc_pointwise_op *op_of(const dc_node *node) {
    return (const dc_pointwise_op *)node->op;
}

static bool applies(const dc_node *node, dc_formula formula) {
    return node->op->cpu == dc_pointwise_launch && DC_ATTRS_AS(attributes, node).formula == formula;
}

bool dc_is_relu(const dc_node *node) {
    return applies(node, DC_RELU);
}

dc_tensor *dc_addend_in(const dc_node *node, const dc_tensor *x) {
    if (!applies(node, DC_ADD)) return NULL;
    dc_tensor *other = node->in[node->in[0]->storage == x];
    const dc_spec sum = node->out[0]->spec;
    const bool fits = dc_spec_count(x->spec) == dc_spec_count(sum) &&
                      dc_spec_count(other->spec) == dc_spec_count(sum);
    return fits && other->spec.dtype == sum.dtype ? other : NULL;
}

void dc_pointwise_grad(dc_tape *t, const dc_node *node, dc_tensor *x, dc_formula formula,
                       dc_tensors in) {
    static const dc_op op = {
        .name = "pointwise_grad", .cpu = dc_pointwise_launch, .cuda = dc_pointwise_launch};
    if (!x->needs_grad) return;
    attributes a = DC_ATTRS_AS(attributes, node);
    a.formula = formula;
    dc_spec spec = node->out[0]->spec;
    spec.dtype = dc_spec_count(spec) == dc_spec_count(x->spec) ? x->spec.dtype : DC_F32;
    dc_add_grad(t, x, dc_sum_to(t, dc_record(t, &op, spec, in, DC_ATTRS(a)), x->spec, 1));
}

void dc_unary_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    dc_pointwise_grad(t, node, node->in[0], op_of(node)->grad, DC_INPUTS(node->in[0], dy));
}

void dc_symmetric_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    dc_tensor *a = node->in[0], *b = node->in[1];
    dc_pointwise_grad(t, node, a, op_of(node)->grad, DC_INPUTS(a, b, dy));
    dc_pointwise_grad(t, node, b, op_of(node)->grad, DC_INPUTS(b, a, dy));
}

const char *dc_export_number(dc_exporter *e, double value, dc_dtype dtype) {
    if (dc_is_float(dtype))
        return dc_onnx_constant(e->graph, DC_ONNX_F32, 0, NULL, &(float){(float)value});
    return dc_onnx(e->graph, "%d", (int)fmin(fmax(value, INT32_MIN), INT32_MAX));
}

const char *dc_export_as(dc_exporter *e, const dc_tensor *x, dc_dtype dtype) {
    const char *name = dc_export_plain(e, x);
    if (dc_is_float(x->spec.dtype) == dc_is_float(dtype)) return name;
    return dc_onnx(e->graph, "%s(%s)", dc_is_float(dtype) ? "f32" : "i64", name);
}

void dc_pointwise_onnx(dc_exporter *e, const dc_node *node) {
    const attributes *a = node->attrs;
    dc_dtype dtype = node->out[0]->spec.dtype;
    for (int i = 0; i < node->in_count; i++) dtype = dc_promote(dtype, node->in[i]->spec.dtype);
    char text[1024] = "";
    for (const char *c = op_of(node)->onnx; *c; c++) {
        if (*c != '$') {
            dc_append(text, sizeof text, "%c", *c);
            continue;
        }
        if (*++c >= 'p') dc_export_expect_fixed(e, node, a->parameter, sizeof a->parameter);
        dc_append(text, sizeof text, "%s",
                  *c == '0'   ? dc_export_number(e, 0, dtype)
                  : *c >= 'p' ? dc_export_number(e, a->parameter[*c - 'p'], dtype)
                              : dc_export_as(e, node->in[*c - 'a'], dtype));
    }
    dc_export_set_plain(e, node->out[0], dc_onnx(e->graph, "%s", text));
}

static void full_onnx(dc_exporter *e, const dc_node *node) {
    const dc_tensor *y = node->out[0];
    const attributes *a = node->attrs;
    dc_export_expect_fixed(e, node, a->parameter, sizeof a->parameter);
    const char *value = dc_export_number(e, a->parameter[0], y->spec.dtype);
    dc_export_set_plain(e, y, dc_onnx(e->graph, "Expand(%s, %s)", value, dc_export_shape(e, y)));
}

dc_tensor *dc_full(dc_tape *t, dc_spec spec, double value) {
    static const dc_op op = {
        .name = "full", .cpu = dc_pointwise_launch, .cuda = dc_pointwise_launch, .onnx = full_onnx};
    attributes a = {{value}, DC_FILL};
    return dc_record(t, &op, spec, DC_NO_INPUTS, DC_ATTRS(a));
}

dc_tensor *dc_add_as(dc_tape *t, dc_tensor *a, dc_tensor *b, dc_dtype dtype) {
    static const dc_op op = {
        .name = "add", .cpu = dc_pointwise_launch, .cuda = dc_pointwise_launch};
    attributes sum = {.formula = DC_ADD};
    return dc_record(t, &op, dc_spec_as(a->spec, dtype), DC_INPUTS(a, b), DC_ATTRS(sum));
}

void dc_assign(dc_tape *t, dc_tensor *leaf, dc_tensor *x) {
    static const dc_op op = {
        .name = "assign", .cpu = dc_pointwise_launch, .cuda = dc_pointwise_launch};
    attributes a = {.formula = DC_COPY};
    if (dc_expect_spec(t, &op, x, dc_spec_as(leaf->spec, x->spec.dtype)))
        dc_record_update(t, &op, DC_INPUTS(leaf), DC_INPUTS(x), DC_ATTRS(a));
}

void dc_increment(dc_tape *t, dc_tensor *leaf) {
    dc_assign(t, leaf, dc_add(t, leaf, dc_int_constant(t, 1)));
}
