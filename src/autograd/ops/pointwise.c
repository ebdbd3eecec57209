#include "autograd/ops/ops.h"

#include "autograd/op.h"

/* The size of an axis, counted from the last; 1 where there is none. */
static int dim_from_end(dc_spec spec, int axis) {
    return axis < spec.rank ? spec.dim[spec.rank - 1 - axis] : 1;
}

static dc_pointwise_attrs describe(dc_formula formula, double parameter, dc_spec out, dc_spec first,
                                   dc_spec second) {
    dc_pointwise_attrs a = {.formula = formula, .parameter = (float)parameter};
    const dc_spec in[] = {first, second};
    int inner[] = {1, 1}; /* the values of each input within the axes so far */
    for (int axis = 0; axis < out.rank; axis++) {
        int dim = dim_from_end(out, axis), stride[2], last = a.rank - 1;
        if (dim == 1) continue;
        bool merges = last >= 0;
        for (int i = 0; i < 2; i++) {
            stride[i] = dim_from_end(in[i], axis) == 1 ? 0 : inner[i];
            inner[i] *= dim_from_end(in[i], axis);
            merges = merges && stride[i] == a.stride[i][last] * a.dim[last];
        }
        if (merges) {
            a.dim[last] *= dim;
            continue;
        }
        for (int i = 0; i < 2; i++) a.stride[i][a.rank] = stride[i];
        a.dim[a.rank++] = dim;
    }
    return a;
}

static void binary_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    dc_formula f = DC_ATTRS_AS(dc_pointwise_attrs, node).formula;
    dc_tensor *a = node->in[0], *b = node->in[1];
    if (a->needs_grad) {
        dc_tensor *da = f == DC_MUL || f == DC_DIV ? dc_binary(t, f, dy, b) : dy;
        dc_add_grad(t, a, dc_sum_to(t, da, a->spec, 1));
    }
    if (b->needs_grad) {
        dc_tensor *db = f == DC_MUL   ? dc_mul(t, dy, a)
                        : f == DC_DIV ? dc_mul(t, dy, dc_div(t, node->out[0], b))
                                      : dy;
        dc_add_grad(t, b, dc_sum_to(t, db, b->spec, f == DC_SUB || f == DC_DIV ? -1 : 1));
    }
}

static void unary_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "pointwise_grad", DC_KERNELS(dc_pointwise)};
    dc_pointwise_attrs a = DC_ATTRS_AS(dc_pointwise_attrs, node);
    dc_tensor *x = node->in[0];
    a.is_grad = true;
    dc_add_grad(t, x, dc_record(t, &op, x->spec, DC_INPUTS(x, dy), DC_ATTRS(a)));
}

#define OP(text, gradient)                                                                         \
    { .name = (text), DC_KERNELS(dc_pointwise), .backward = (gradient) }

static const dc_op ops[] = {
    [DC_ADD] = OP("add", binary_backward),  [DC_SUB] = OP("sub", binary_backward),
    [DC_MUL] = OP("mul", binary_backward),  [DC_DIV] = OP("div", binary_backward),
    [DC_EQUAL] = OP("equal", NULL),         [DC_TIMES] = OP("times", unary_backward),
    [DC_POW] = OP("pow", unary_backward),   [DC_LEAKY_RELU] = OP("leaky_relu", unary_backward),
    [DC_SQRT] = OP("sqrt", unary_backward), [DC_EXP] = OP("exp", unary_backward),
    [DC_LOG] = OP("log", unary_backward),   [DC_ABS] = OP("abs", unary_backward),
    [DC_RELU] = OP("relu", unary_backward), [DC_SIGMOID] = OP("sigmoid", unary_backward),
    [DC_TANH] = OP("tanh", unary_backward), [DC_GELU] = OP("gelu", unary_backward),
    [DC_SILU] = OP("silu", unary_backward),
};

static bool broadcast(dc_tape *t, const dc_op *op, dc_spec a, dc_spec b, dc_spec *out) {
    *out = (dc_spec){.dtype = DC_F32, .rank = DC_MAX(a.rank, b.rank)};
    for (int axis = 0; axis < out->rank; axis++) {
        int left = dim_from_end(a, axis), right = dim_from_end(b, axis);
        if (left != right && left != 1 && right != 1) {
            dc_spec_name first = dc_spec_format(a), second = dc_spec_format(b);
            return dc_expect(t, op, false, "%s and %s do not broadcast", first.text, second.text);
        }
        out->dim[out->rank - 1 - axis] = DC_MAX(left, right);
    }
    return dc_expect_shape(t, op, out->rank, out->dim, out);
}

dc_tensor *dc_binary(dc_tape *t, dc_formula formula, dc_tensor *a, dc_tensor *b) {
    const dc_op *op = &ops[formula];
    dc_spec out;
    if (!dc_expect_floats(t, op, a) || !dc_expect_floats(t, op, b) ||
        !broadcast(t, op, a->spec, b->spec, &out))
        return dc_placeholder(t);
    dc_pointwise_attrs attrs = describe(formula, 0, out, a->spec, b->spec);
    return dc_record(t, op, out, DC_INPUTS(a, b), DC_ATTRS(attrs));
}

static dc_tensor *unary(dc_tape *t, dc_formula formula, dc_tensor *x, double parameter) {
    if (!dc_expect_floats(t, &ops[formula], x)) return dc_placeholder(t);
    dc_pointwise_attrs attrs = describe(formula, parameter, x->spec, x->spec, x->spec);
    return dc_record(t, &ops[formula], x->spec, DC_INPUTS(x), DC_ATTRS(attrs));
}

dc_tensor *dc_expand(dc_tape *t, dc_tensor *x, dc_spec spec, double factor) {
    static const dc_op op = OP("expand", NULL);
    dc_pointwise_attrs attrs = describe(DC_TIMES, factor, spec, x->spec, x->spec);
    return dc_record(t, &op, spec, DC_INPUTS(x), DC_ATTRS(attrs));
}

void dc_assign(dc_tape *t, dc_tensor *leaf, dc_tensor *x) {
    static const dc_op op = OP("assign", NULL);
    dc_pointwise_attrs attrs = describe(DC_TIMES, 1, x->spec, x->spec, x->spec);
    if (dc_expect_spec(t, &op, x, leaf->spec))
        dc_record_update(t, &op, DC_INPUTS(leaf), DC_INPUTS(x), DC_ATTRS(attrs));
}

void dc_increment(dc_tape *t, dc_tensor *leaf) {
    dc_assign(t, leaf, dc_add(t, leaf, dc_constant(t, 1)));
}

dc_tensor *dc_sub(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    return dc_binary(t, DC_SUB, a, b);
}

dc_tensor *dc_mul(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    return dc_binary(t, DC_MUL, a, b);
}

dc_tensor *dc_div(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    return dc_binary(t, DC_DIV, a, b);
}

dc_tensor *dc_times(dc_tape *t, dc_tensor *x, double factor) {
    return unary(t, DC_TIMES, x, factor);
}

dc_tensor *dc_pow(dc_tape *t, dc_tensor *x, double exponent) {
    return unary(t, DC_POW, x, exponent);
}

dc_tensor *dc_leaky_relu(dc_tape *t, dc_tensor *x, double slope) {
    return unary(t, DC_LEAKY_RELU, x, slope);
}

dc_tensor *dc_sqrt(dc_tape *t, dc_tensor *x) {
    return unary(t, DC_SQRT, x, 0);
}

dc_tensor *dc_exp(dc_tape *t, dc_tensor *x) {
    return unary(t, DC_EXP, x, 0);
}

dc_tensor *dc_log(dc_tape *t, dc_tensor *x) {
    return unary(t, DC_LOG, x, 0);
}

dc_tensor *dc_abs(dc_tape *t, dc_tensor *x) {
    return unary(t, DC_ABS, x, 0);
}

dc_tensor *dc_relu(dc_tape *t, dc_tensor *x) {
    return unary(t, DC_RELU, x, 0);
}

dc_tensor *dc_sigmoid(dc_tape *t, dc_tensor *x) {
    return unary(t, DC_SIGMOID, x, 0);
}

dc_tensor *dc_tanh(dc_tape *t, dc_tensor *x) {
    return unary(t, DC_TANH, x, 0);
}

dc_tensor *dc_gelu(dc_tape *t, dc_tensor *x) {
    return unary(t, DC_GELU, x, 0);
}

dc_tensor *dc_silu(dc_tape *t, dc_tensor *x) {
    return unary(t, DC_SILU, x, 0);
}
