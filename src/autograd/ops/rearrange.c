#include "autograd/ops/ops.h"

#include "autograd/op.h"
#include "autograd/ops/rearrange_kernels.h"

static void backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    const dc_rearrange_attrs *a = node->attrs;
    int inverse[DC_MAX_RANK] = {0};
    for (int i = 0; i < a->out.rank; i++) inverse[a->axis[i]] = i;
    dc_add_grad(t, node->in[0], dc_rearrange(t, dy, inverse, node->in[0]->spec));
}

dc_tensor *dc_rearrange(dc_tape *t, dc_tensor *x, const int *axes, dc_spec spec) {
    static const dc_op op = {.name = "rearrange", DC_KERNELS(dc_rearrange), .backward = backward};
    if (!dc_tape_ok(t)) return dc_placeholder(t);
    dc_rearrange_attrs a = {.out = spec, .in_dtype = x->spec.dtype};
    bool same = dc_spec_equal(spec, x->spec);
    for (int i = 0; i < spec.rank; i++) {
        a.axis[i] = axes ? axes[i] : i;
        a.size[i] = x->spec.dim[a.axis[i]];
        a.stride[i] = 1;
        for (int j = a.axis[i] + 1; j < spec.rank; j++) a.stride[i] *= x->spec.dim[j];
        same &= a.axis[i] == i;
    }
    return same ? x : dc_record(t, &op, spec, DC_INPUTS(x), DC_ATTRS(a));
}

dc_tensor *dc_cast(dc_tape *t, dc_tensor *x, dc_dtype dtype) {
    static const dc_op op = {.name = "cast"};
    if (!dc_expect_tensor(t, &op, x) ||
        !dc_expect(t, &op, (unsigned)dtype < DC_I32 && dc_is_float(x->spec.dtype),
                   "it converts between float types"))
        return dc_placeholder(t);
    if (x->compute && x->compute->spec.dtype == dtype) return dc_compute_copy(t, x);
    return dc_rearrange(t, x, NULL, dc_spec_as(x->spec, dtype));
}

dc_tensor *dc_permute(dc_tape *t, dc_tensor *x, int rank, const int *axes) {
    static const dc_op op = {.name = "permute"};
    if (!dc_expect_floats(t, &op, x) ||
        !dc_expect(t, &op, axes && rank == x->spec.rank, "expected %d axes, not %d", x->spec.rank,
                   axes ? rank : 0))
        return dc_placeholder(t);
    dc_spec spec = x->spec;
    int from[DC_MAX_RANK] = {0};
    bool seen[DC_MAX_RANK] = {0};
    for (int i = 0; i < rank; i++) {
        from[i] = axes[i];
        if (!dc_expect_axis(t, &op, x, &from[i]) ||
            !dc_expect(t, &op, !seen[from[i]], "axis %d is named twice", from[i]))
            return dc_placeholder(t);
        seen[from[i]] = true;
        spec.dim[i] = x->spec.dim[from[i]];
    }
    return dc_rearrange(t, x, from, spec);
}

dc_tensor *dc_transpose(dc_tape *t, dc_tensor *x, int first, int second) {
    static const dc_op op = {.name = "transpose"};
    if (!dc_expect_floats(t, &op, x) || !dc_expect_axis(t, &op, x, &first) ||
        !dc_expect_axis(t, &op, x, &second))
        return dc_placeholder(t);
    int axes[DC_MAX_RANK];
    for (int i = 0; i < DC_MAX_RANK; i++) axes[i] = i == first ? second : i == second ? first : i;
    return dc_permute(t, x, x->spec.rank, axes);
}

dc_tensor *dc_reshape(dc_tape *t, dc_tensor *x, int rank, const int *dims) {
    static const dc_op op = {.name = "reshape"};
    int known[DC_MAX_RANK] = {0}, unknown = -1;
    for (int i = 0; dims && i < DC_MIN(rank, DC_MAX_RANK); i++) {
        if (dims[i] == -1 && unknown < 0) unknown = i;
        known[i] = i == unknown ? 1 : dims[i];
    }
    dc_spec spec;
    if (!dc_expect_floats(t, &op, x) || !dc_expect_shape(t, &op, rank, known, &spec))
        return dc_placeholder(t);
    int64_t count = dc_spec_count(x->spec), given = dc_spec_count(spec);
    if (unknown >= 0) spec.dim[unknown] = count % given ? -1 : (int)(count / given);
    if (dc_spec_count(spec) != count) {
        dc_spec_name from = dc_spec_format(x->spec), to = dc_spec_format(spec);
        dc_expect(t, &op, false, "the values of %s do not make %s", from.text, to.text);
    }
    return dc_reshape_to(t, x, spec);
}

dc_tensor *dc_flatten(dc_tape *t, dc_tensor *x) {
    static const dc_op op = {.name = "flatten"};
    if (!dc_expect_floats(t, &op, x)) return dc_placeholder(t);
    if (x->spec.rank == 4) x = dc_permute(t, x, DC_SHAPE(0, 3, 1, 2));
    return dc_reshape(t, x, DC_SHAPE(x->spec.dim[0], -1));
}
