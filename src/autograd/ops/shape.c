/* Ops that change a tensor's type, or the order or number of its axes. */
#include "autograd/onnx/exporter.h"
#include "autograd/ops/ops.h"
#include "autograd/ops/pointwise_kernels.h"
#include "base/text/text.h"

dc_onnx_list dc_onnx_list_of(const int *values, int count) {
    dc_onnx_list list = {"["};
    for (int i = 0; i < count; i++)
        dc_append(list.text, sizeof list.text, "%d%s", values[i], i + 1 < count ? ", " : "]");
    return list;
}

/* For each axis of the output, which of the input's it is. */
typedef struct {
    int axis[DC_MAX_RANK];
} permutation;

static void rearrange(const dc_launch *k) {
    const int *axis = DC_ATTRS_AS(permutation, k).axis;
    const dc_spec from = k->in_spec[0], to = k->out_spec[0];
    const dc_strided x = dc_strided_of(k->in[0], from, from.rank);
    dc_pointwise_job fill = dc_pointwise_job_over(DC_FILL, to);
    fill.out = dc_strided_of(k->out[0], to, to.rank);
    dc_pointwise_job copy = fill;
    copy.formula = DC_COPY;
    copy.in[copy.in_count++] = x;
    bool pads = false;
    for (int i = 0; i < to.rank; i++) {
        pads |= to.dim[i] > from.dim[axis[i]];
        copy.dim[i] = DC_MIN(to.dim[i], from.dim[axis[i]]);
        copy.in[0].stride[i] = x.stride[axis[i]];
    }
    if (pads) dc_pointwise_run(k, &fill);
    dc_pointwise_run(k, &copy);
}

static void rearrange_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    const int *axis = DC_ATTRS_AS(permutation, node).axis;
    int inverse[DC_MAX_RANK] = {0};
    for (int i = 0; i < dy->spec.rank; i++) inverse[axis[i]] = i;
    dc_add_grad(t, node->in[0], dc_rearrange(t, dy, inverse, node->in[0]->spec));
}

static void rearrange_onnx(dc_exporter *e, const dc_node *node) {
    const int *axis = DC_ATTRS_AS(permutation, node).axis;
    const dc_tensor *x = node->in[0], *y = node->out[0];
    const int rank = y->spec.rank;
    int pads[2 * DC_MAX_RANK] = {0};
    bool permutes = false, is_padded = false;
    for (int i = 0; i < rank; i++) permutes |= axis[i] != i;
    if (!permutes && dc_is_float(x->spec.dtype) && dc_is_float(y->spec.dtype) &&
        dc_spec_equal(dc_spec_as(x->spec, y->spec.dtype), y->spec) && !x->buffer) {
        dc_export_set(e, y, dc_export_value(e, x)); /* a map stays a map */
        return;
    }
    const char *name = dc_export_as(e, x, y->spec.dtype);
    if (permutes)
        name = dc_onnx(e->graph, "Transpose<perm=%s>(%s)", dc_onnx_list_of(axis, rank).text, name);
    for (int i = 0; i < rank; i++) {
        int more = y->spec.dim[i] - x->spec.dim[axis[i]];
        if (more < 0) name = dc_onnx(e->graph, "Slice(%s, [0], [%d], [%d])", name, more, i);
        pads[rank + i] = DC_MAX(more, 0);
        is_padded |= more > 0;
    }
    if (is_padded)
        name = dc_onnx(e->graph, "Pad(%s, %s)", name, dc_onnx_list_of(pads, 2 * rank).text);
    dc_export_set_plain(e, y, name);
}

dc_tensor *dc_rearrange(dc_tape *t, dc_tensor *x, const int *axes, dc_spec spec) {
    static const dc_op op = {.name = "rearrange",
                             .cpu = rearrange,
                             .cuda = rearrange,
                             .backward = rearrange_backward,
                             .onnx = rearrange_onnx};
    if (!dc_tape_ok(t)) return dc_placeholder(t);
    permutation a = {{0}};
    bool same = dc_spec_equal(spec, x->spec);
    for (int i = 0; i < spec.rank; i++) {
        a.axis[i] = axes ? axes[i] : i;
        same &= a.axis[i] == i;
    }
    return same ? x : dc_record(t, &op, spec, DC_INPUTS(x), DC_ATTRS(a));
}

bool dc_is_cast(const dc_node *node) {
    if (node->op->cpu != rearrange) return false;
    const dc_spec from = node->in[0]->spec, to = node->out[0]->spec;
    for (int i = 0; i < to.rank; i++)
        if (DC_ATTRS_AS(permutation, node).axis[i] != i) return false;
    return dc_same_shape(from, to) && dc_is_float(from.dtype) && dc_is_float(to.dtype);
}

dc_tensor *dc_cast(dc_tape *t, dc_tensor *x, dc_dtype dtype) {
    static const dc_op op = {.name = "cast"};
    if (!dc_expect_numbers(t, &op, x) || !dc_expect_dtype(t, &op, dtype)) return dc_placeholder(t);
    if (x->compute && x->compute->spec.dtype == dtype) return dc_compute_copy(t, x);
    return dc_keep_sites(t, &op, dc_rearrange(t, x, NULL, dc_spec_as(x->spec, dtype)), x);
}

static void expand(const dc_launch *k) {
    const double factor = DC_ATTRS_AS(double, k);
    dc_pointwise_job job = dc_pointwise_job_over(factor == 1 ? DC_COPY : DC_TIMES, k->out_spec[0]);
    job.parameter[0] = factor;
    job.out = dc_strided_of(k->out[0], k->out_spec[0], job.rank);
    job.in[job.in_count++] = dc_strided_of(k->in[0], k->in_spec[0], job.rank);
    dc_pointwise_run(k, &job);
}

static void expand_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    dc_tensor *x = node->in[0];
    dc_add_grad(t, x, dc_sum_to(t, dy, x->spec, DC_ATTRS_AS(double, node)));
}

static void expand_onnx(dc_exporter *e, const dc_node *node) {
    const dc_tensor *y = node->out[0];
    const double factor = DC_ATTRS_AS(double, node);
    const char *x = dc_export_as(e, node->in[0], y->spec.dtype);
    if (factor != 1) x = dc_onnx(e->graph, "%s * %s", x, dc_export_number(e, factor, DC_F32));
    dc_export_set_plain(e, y, dc_onnx(e->graph, "Expand(%s, %s)", x, dc_export_shape(e, y)));
}

static const dc_op expand_op = {.name = "expand",
                                .cpu = expand,
                                .cuda = expand,
                                .backward = expand_backward,
                                .onnx = expand_onnx};

dc_tensor *dc_broadcast_to(dc_tape *t, dc_tensor *x, dc_spec spec, double factor) {
    if (!dc_tape_ok(t)) return dc_placeholder(t);
    if (factor == 1 && dc_same_shape(x->spec, spec)) return dc_rearrange(t, x, NULL, spec);
    return dc_record(t, &expand_op, spec, DC_INPUTS(x), DC_ATTRS(factor));
}

dc_tensor *dc_expand(dc_tape *t, dc_tensor *x, int rank, const int *dims) {
    if (!dc_expect_numbers(t, &expand_op, x)) return dc_placeholder(t);
    int known[DC_MAX_RANK] = {0};
    bool fits = rank >= x->spec.rank;
    for (int i = 0; dims && i < rank && rank <= DC_MAX_RANK; i++) {
        int own = dc_tensor_dim(x, i - rank);
        known[i] = dims[i] == -1 && own ? own : dims[i];
        fits &= own <= 1 || own == known[i];
    }
    dc_spec spec;
    if (!dc_expect_shape(t, &expand_op, rank, dims ? known : NULL, &spec)) return dc_placeholder(t);
    spec.dtype = x->spec.dtype;
    dc_expect_pair(t, &expand_op, fits, x->spec, spec, "differ in an axis that cannot stretch");
    return dc_broadcast_to(t, x, spec, 1);
}

dc_tensor *dc_permute(dc_tape *t, dc_tensor *x, int rank, const int *axes) {
    static const dc_op op = {.name = "permute"};
    if (!dc_expect_numbers(t, &op, x) ||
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
    if (!dc_expect_numbers(t, &op, x) || !dc_expect_axis(t, &op, x, &first) ||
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
    if (!dc_expect_numbers(t, &op, x) || !dc_expect_shape(t, &op, rank, known, &spec))
        return dc_placeholder(t);
    spec.dtype = x->spec.dtype;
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
    if (!dc_expect_numbers(t, &op, x)) return dc_placeholder(t);
    if (x->spec.rank == 4) x = dc_permute(t, x, DC_SHAPE(0, 3, 1, 2));
    return dc_reshape(t, x, DC_SHAPE(x->spec.dim[0], -1));
}
