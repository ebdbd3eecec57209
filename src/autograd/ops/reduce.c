#include "autograd/ops/ops.h"

#include "autograd/op.h"
#include "autograd/ops/reduce_kernels.h"

/* A last pass's second input is the whole of what was reduced. */
static void sum_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    dc_tensor *x = node->in[1];
    dc_add_grad(t, x, dc_expand(t, dy, x->spec, DC_ATTRS_AS(dc_reduce_attrs, node).factor));
}

static void max_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    dc_tensor *x = node->in[1], *chosen = dc_binary(t, DC_EQUAL, x, node->out[0]);
    dc_add_grad(t, x, dc_mul(t, chosen, dc_div(t, dy, dc_sum_to(t, chosen, dy->spec, 1))));
}

static const dc_op sum_op = {.name = "sum", DC_KERNELS(dc_reduce), .backward = sum_backward};
static const dc_op max_op = {.name = "amax", DC_KERNELS(dc_reduce), .backward = max_backward};

/* Reduces the axes from `begin` up to `end`, and leaves each as 1. */
static dc_tensor *reduce(dc_tape *t, const dc_op *op, dc_tensor *x, int begin, int end,
                         double factor) {
    static const dc_op pass_op = {.name = "reduce_runs", DC_KERNELS(dc_reduce)};
    dc_reduce_attrs a = {.is_max = op == &max_op, .length = 1, .inner = 1, .factor = 1};
    dc_spec out = x->spec;
    for (int axis = end; axis < out.rank; axis++) a.inner *= out.dim[axis];
    for (int axis = begin; axis < end; axis++) {
        a.length *= out.dim[axis];
        out.dim[axis] = 1;
    }
    dc_tensor *partial = x;
    for (; (a.runs = (a.length - 1) / DC_REDUCE_RUN + 1) > 1; a.length = a.runs)
        partial = dc_record(t, &pass_op, DC_SPEC(DC_F32, (int)dc_spec_count(out) * a.runs),
                            DC_INPUTS(partial), DC_ATTRS(a));
    a.factor = (float)factor;
    return dc_record(t, op, out, DC_INPUTS(partial, x), DC_ATTRS(a));
}

dc_tensor *dc_sum_to(dc_tape *t, dc_tensor *x, dc_spec spec, double factor) {
    const dc_spec from = x->spec;
    int lacking = from.rank - spec.rank;
    for (int begin = 0, end = 0; begin < from.rank && dc_tape_ok(t); begin = ++end) {
        int length = 1;
        for (; end < from.rank && (end < lacking || spec.dim[end - lacking] == 1); end++)
            length *= from.dim[end];
        if (length == 1) continue;
        x = reduce(t, &sum_op, x, begin, end, factor);
        factor = 1;
    }
    if (factor != 1) x = dc_times(t, x, factor);
    return lacking ? dc_reshape_to(t, x, spec) : x;
}

static const dc_op mean_op = {.name = "mean", DC_KERNELS(dc_reduce), .backward = sum_backward};

static dc_tensor *over_axis(dc_tape *t, const dc_op *op, dc_tensor *x, int axis, bool keep) {
    bool all = axis == DC_ALL_AXES;
    if (!dc_expect_floats(t, op, x) || !(all || dc_expect_axis(t, op, x, &axis)))
        return dc_placeholder(t);
    int begin = all ? 0 : axis, end = all ? x->spec.rank : axis + 1;
    double length = all ? (double)dc_spec_count(x->spec) : x->spec.dim[axis];
    dc_tensor *y = reduce(t, op, x, begin, end, op == &mean_op ? 1 / length : 1);
    if (keep) return y;
    dc_spec rest = {.dtype = DC_F32};
    for (int i = 0; i < x->spec.rank; i++)
        if (i < begin || i >= end) rest.dim[rest.rank++] = x->spec.dim[i];
    return dc_reshape_to(t, y, rest.rank ? rest : DC_SPEC(DC_F32, 1));
}

dc_tensor *dc_sum(dc_tape *t, dc_tensor *x, int axis, bool keep) {
    return over_axis(t, &sum_op, x, axis, keep);
}

dc_tensor *dc_mean(dc_tape *t, dc_tensor *x, int axis, bool keep) {
    return over_axis(t, &mean_op, x, axis, keep);
}

dc_tensor *dc_amax(dc_tape *t, dc_tensor *x, int axis, bool keep) {
    return over_axis(t, &max_op, x, axis, keep);
}
