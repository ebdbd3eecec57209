/* Ops that cut a tensor along an axis, or join several. */
#include "autograd/onnx/exporter.h"
#include "autograd/ops/ops.h"
#include "autograd/ops/pointwise_kernels.h"

/* Where a part lies in a whole, along an axis. */
typedef struct {
    int axis, start, step;
    double value; /* of the rest of the whole, where an op makes that */
    int from, to; /* as the caller gave them, for ONNX; a pad's `to` is what it adds at the end */
} window;

/* A part and its place in the whole, as operands of a job over the part's shape. */
typedef struct {
    dc_strided whole, part;
    dc_spec spec;
} pairing;

static pairing pair(const void *whole, dc_spec of_whole, const void *part, dc_spec of_part,
                    window w) {
    pairing p = {dc_strided_of(whole, of_whole, of_whole.rank),
                 dc_strided_of(part, of_part, of_part.rank), of_part};
    dc_strided_advance(&p.whole, w.axis, w.start);
    if (of_part.dim[w.axis] > 1) p.whole.stride[w.axis] *= w.step;
    return p;
}

static void copy(const dc_launch *k, dc_spec over, dc_strided to, dc_strided from) {
    dc_pointwise_job job = dc_pointwise_job_over(DC_COPY, over);
    job.out = to;
    job.in[job.in_count++] = from;
    dc_pointwise_run(k, &job);
}

static void fill(const dc_launch *k, dc_spec over, dc_strided to, double value) {
    dc_pointwise_job job = dc_pointwise_job_over(DC_FILL, over);
    job.out = to;
    job.parameter[0] = value;
    dc_pointwise_run(k, &job);
}

static dc_spec resized(dc_spec spec, int axis, int size) {
    spec.dim[axis] = size;
    return spec;
}

/* Slicing and padding are each other's gradients. */

static void slice(const dc_launch *k) {
    pairing p = pair(k->in[0], k->in_spec[0], k->out[0], k->out_spec[0], DC_ATTRS_AS(window, k));
    copy(k, p.spec, p.part, p.whole);
}

static void pad(const dc_launch *k) {
    const window w = DC_ATTRS_AS(window, k);
    const dc_spec out = k->out_spec[0];
    fill(k, out, dc_strided_of(k->out[0], out, out.rank), w.value);
    pairing p = pair(k->out[0], out, k->in[0], k->in_spec[0], w);
    copy(k, p.spec, p.whole, p.part);
}

static void slice_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "slice_grad", .cpu = pad, .cuda = pad};
    dc_tensor *x = node->in[0];
    dc_add_grad(t, x,
                dc_record(t, &op, x->spec, DC_INPUTS(dy), DC_ATTRS(DC_ATTRS_AS(window, node))));
}

static void give_window(dc_tape *t, dc_tensor *x, dc_tensor *dy, window w) {
    static const dc_op op = {.name = "slice", .cpu = slice, .cuda = slice};
    if (x->needs_grad) dc_add_grad(t, x, dc_record(t, &op, x->spec, DC_INPUTS(dy), DC_ATTRS(w)));
}

static void pad_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    give_window(t, node->in[0], dy, DC_ATTRS_AS(window, node));
}

static void export_slice(dc_exporter *e, const dc_tensor *y, const char *x, const char *from,
                         const char *to, window w) {
    dc_export_set_plain(
        e, y, dc_onnx(e->graph, "Slice(%s, %s, %s, [%d], [%d])", x, from, to, w.axis, w.step));
}

static void slice_onnx(dc_exporter *e, const dc_node *node) {
    const window *w = node->attrs;
    const char *x = dc_export_plain(e, node->in[0]), *from = dc_export_attribute(e, node, &w->from);
    export_slice(e, node->out[0], x, from, dc_export_attribute(e, node, &w->to), *w);
}

static int position(int index, int length) {
    return index < 0 ? DC_MAX(index + length, 0) : DC_MIN(index, length);
}

dc_tensor *dc_slice(dc_tape *t, dc_tensor *x, int axis, int start, int stop, int step) {
    static const dc_op op = {.name = "slice",
                             .cpu = slice,
                             .cuda = slice,
                             .backward = slice_backward,
                             .onnx = slice_onnx};
    if (!dc_expect_numbers(t, &op, x) || !dc_expect_axis(t, &op, x, &axis) ||
        !dc_expect(t, &op, step > 0, "the step must be at least 1, not %d", step))
        return dc_placeholder(t);
    const int length = x->spec.dim[axis], end = position(stop, length);
    window w = {
        .axis = axis, .start = position(start, length), .step = step, .from = start, .to = stop};
    if (w.start >= end) {
        dc_expect(t, &op, false, "axis %d of %s has nothing from %d up to %d", axis,
                  dc_spec_format(x->spec).text, start, stop);
        return dc_placeholder(t);
    }
    const int size = (end - w.start - 1) / step + 1;
    if (size == length) return x;
    return dc_record(t, &op, resized(x->spec, axis, size), DC_INPUTS(x), DC_ATTRS(w));
}

static void pad_onnx(dc_exporter *e, const dc_node *node) {
    const window *w = node->attrs;
    const dc_tensor *x = node->in[0], *y = node->out[0];
    dc_export_expect_fixed(e, node, &w->start, sizeof w->start);
    dc_export_expect_fixed(e, node, &w->to, sizeof w->to);
    int pads[2 * DC_MAX_RANK] = {0};
    pads[w->axis] = w->start;
    pads[x->spec.rank + w->axis] = w->to;
    const char *values = dc_export_plain(e, x);
    dc_export_set_plain(e, y,
                        dc_onnx(e->graph, "Pad(%s, %s, %s)", values,
                                dc_onnx_list_of(pads, 2 * x->spec.rank).text,
                                dc_export_number(e, w->value, y->spec.dtype)));
}

/* Gives an axis another size, unless that makes the tensor too large. */
static bool expect_size(dc_tape *t, const dc_op *op, dc_spec *spec, int axis, int64_t size) {
    const dc_spec wanted = resized(*spec, axis, (int)DC_MIN(size, INT32_MAX));
    dc_expect(t, op, size <= INT32_MAX, "a tensor holds at most %d values", INT32_MAX);
    if (!dc_expect_shape(t, op, wanted.rank, wanted.dim, spec)) return false;
    spec->dtype = wanted.dtype;
    return true;
}

dc_tensor *dc_pad(dc_tape *t, dc_tensor *x, int axis, int before, int after, double value) {
    static const dc_op op = {
        .name = "pad", .cpu = pad, .cuda = pad, .backward = pad_backward, .onnx = pad_onnx};
    if (!dc_expect_numbers(t, &op, x) || !dc_expect_axis(t, &op, x, &axis) ||
        !dc_expect(t, &op, before >= 0 && after >= 0,
                   "it cannot add %d and %d values; slice to cut", before, after))
        return dc_placeholder(t);
    dc_spec spec = x->spec;
    if (!expect_size(t, &op, &spec, axis, (int64_t)before + spec.dim[axis] + after))
        return dc_placeholder(t);
    window w = {.axis = axis, .start = before, .step = 1, .value = value, .to = after};
    return before || after ? dc_record(t, &op, spec, DC_INPUTS(x), DC_ATTRS(w)) : x;
}

/* Parts that lie end to end. More than a node can hold are taken in halves. */
typedef struct {
    int axis, count, size[DC_MAX_INPUTS];
} partition;

static window window_of(const partition *parts, int index) {
    window w = {.axis = parts->axis, .step = 1};
    for (int i = 0; i < index; i++) w.start += parts->size[i];
    return w;
}

/* An input that is absent stands for zeros. */
static void concat(const dc_launch *k) {
    const partition *parts = k->attrs;
    const dc_spec out = k->out_spec[0];
    for (int i = 0; i < parts->count; i++) {
        dc_spec spec = k->in[i] ? k->in_spec[i] : resized(out, parts->axis, parts->size[i]);
        pairing p = pair(k->out[0], out, k->in[i], spec, window_of(parts, i));
        if (k->in[i])
            copy(k, spec, p.whole, p.part);
        else
            fill(k, spec, p.whole, 0);
    }
}

static void concat_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    for (int i = 0; i < node->in_count; i++)
        give_window(t, node->in[i], dy, window_of(node->attrs, i));
}

static void concat_onnx(dc_exporter *e, const dc_node *node) {
    const dc_tensor *y = node->out[0];
    dc_onnx_node joining = {.op = "Concat"};
    for (int i = 0; i < node->in_count; i++)
        dc_onnx_node_input(e->graph, &joining, dc_export_as(e, node->in[i], y->spec.dtype));
    dc_onnx_node_int(e->graph, &joining, "axis", DC_ATTRS_AS(partition, node).axis);
    dc_export_set_plain(e, y, dc_onnx_add_node(e->graph, &joining));
}

static const dc_op concat_op = {.name = "concat",
                                .cpu = concat,
                                .cuda = concat,
                                .backward = concat_backward,
                                .onnx = concat_onnx};
static const dc_op stack_op = {.name = "stack"};

static dc_spec with_new_axis(dc_spec spec, int axis) {
    for (int i = spec.rank++; i > axis; i--) spec.dim[i] = spec.dim[i - 1];
    return resized(spec, axis, 1);
}

/* `out` has the result's type, and its shape but along the axis. */
static dc_tensor *join(dc_tape *t, const dc_op *op, int count, dc_tensor *const *x, int axis,
                       dc_spec out) {
    dc_tensors in = {.count = count > DC_MAX_INPUTS ? 2 : count};
    partition parts = {.axis = axis, .count = in.count};
    int64_t size = 0;
    for (int i = 0, half = count / 2; i < in.count; i++) {
        if (count > DC_MAX_INPUTS)
            in.items[i] = join(t, op, i ? count - half : half, x + i * half, axis, out);
        else if (op == &stack_op)
            in.items[i] = dc_reshape_to(t, x[i], with_new_axis(x[i]->spec, axis));
        else
            in.items[i] = x[i];
        size += parts.size[i] = in.items[i]->spec.dim[axis];
    }
    if (!dc_tape_ok(t) || !expect_size(t, op, &out, axis, size)) return dc_placeholder(t);
    return dc_record(t, &concat_op, out, in, DC_ATTRS(parts));
}

static bool expect_list(dc_tape *t, const dc_op *op, int count, dc_tensor *const *x) {
    if (!x || count < 1) return dc_expect(t, op, false, "it needs at least one tensor");
    for (int i = 0; i < count && dc_tape_ok(t); i++) dc_expect_numbers(t, op, x[i]);
    return dc_tape_ok(t);
}

dc_tensor *dc_concat(dc_tape *t, int count, dc_tensor *const *x, int axis) {
    if (!expect_list(t, &concat_op, count, x) || !dc_expect_axis(t, &concat_op, x[0], &axis))
        return dc_placeholder(t);
    dc_spec out = x[0]->spec;
    for (int i = 1; i < count; i++) {
        out.dtype = dc_promote(out.dtype, x[i]->spec.dtype);
        bool fits = dc_same_shape(out, resized(x[i]->spec, axis, out.dim[axis]));
        if (!dc_expect_pair(t, &concat_op, fits, x[0]->spec, x[i]->spec,
                            "may differ only in the axis along which they are joined"))
            return dc_placeholder(t);
    }
    dc_tensor *y = count == 1 ? x[0] : join(t, &concat_op, count, x, axis, out);
    for (int i = 0; i < count; i++) dc_keep_sites(t, &concat_op, y, x[i]);
    return y;
}

dc_tensor *dc_stack(dc_tape *t, int count, dc_tensor *const *x, int axis) {
    if (!expect_list(t, &stack_op, count, x)) return dc_placeholder(t);
    dc_spec out = x[0]->spec;
    for (int i = 1; i < count; i++) {
        out.dtype = dc_promote(out.dtype, x[i]->spec.dtype);
        dc_expect_pair(t, &stack_op, dc_same_shape(out, x[i]->spec), x[0]->spec, x[i]->spec,
                       "must have one shape");
    }
    const int rank = out.rank + 1;
    if (!dc_expect(t, &stack_op, rank <= DC_MAX_RANK, "a tensor has 1 to %d axes, not %d",
                   DC_MAX_RANK, rank) ||
        !dc_expect(t, &stack_op, axis >= -rank && axis < rank, "a tensor of rank %d has no axis %d",
                   rank, axis))
        return dc_placeholder(t);
    axis += axis < 0 ? rank : 0;
    return join(t, &stack_op, count, x, axis, with_new_axis(out, axis));
}

static void split(const dc_launch *k) {
    const partition *parts = k->attrs;
    for (int i = 0; i < parts->count; i++) {
        pairing p = pair(k->in[0], k->in_spec[0], k->out[i], k->out_spec[i], window_of(parts, i));
        copy(k, p.spec, p.part, p.whole);
    }
}

static void split_backward(dc_tape *t, const dc_node *node) {
    dc_tensor *x = node->in[0];
    dc_tensors grads = {.count = node->out_count};
    for (int i = 0; i < grads.count; i++) grads.items[i] = dc_grad(node->out[i]);
    dc_add_grad(t, x,
                dc_record(t, &concat_op, x->spec, grads, DC_ATTRS(DC_ATTRS_AS(partition, node))));
}

static void split_onnx(dc_exporter *e, const dc_node *node) {
    const char *x = dc_export_plain(e, node->in[0]), *from = dc_onnx(e->graph, "[0]");
    for (int i = 0; i < node->out_count; i++) {
        const window w = window_of(node->attrs, i);
        const char *to =
            dc_onnx(e->graph, "%s + %s", from, dc_export_size(e, node->out[i], w.axis));
        export_slice(e, node->out[i], x, from, to, w);
        from = to;
    }
}

static const dc_op split_op = {.name = "split",
                               .cpu = split,
                               .cuda = split,
                               .backward_many = split_backward,
                               .onnx = split_onnx};

bool dc_has_equal_parts(const dc_node *node, int count, int run) {
    const bool splits = node->op == &split_op;
    const partition *p = node->attrs;
    if ((!splits && node->op != &concat_op) || p->count != count) return false;
    const dc_spec whole = (splits ? node->in : node->out)[0]->spec;
    for (int i = 0; i < count; i++) {
        const dc_tensor *part = (splits ? node->out : node->in)[i];
        if (!part || part->spec.dtype != whole.dtype ||
            dc_axis_shape_of(part->spec, p->axis, whole.rank).length != run)
            return false;
    }
    return true;
}

/* Into equal parts if `sizes` is NULL. */
static void cut(dc_tape *t, dc_tensor *x, int axis, int count, const int *sizes, dc_tensor **out) {
    if (!dc_tape_ok(t)) return;
    const bool halves = count > DC_MAX_OUTPUTS;
    const int half = count / 2;
    partition parts = {.axis = axis, .count = halves ? 2 : count};
    for (int i = 0; i < count; i++)
        parts.size[halves ? i >= half : i] += sizes ? sizes[i] : x->spec.dim[axis] / count;
    dc_specs specs = {.count = parts.count};
    for (int i = 0; i < parts.count; i++) specs.items[i] = resized(x->spec, axis, parts.size[i]);
    const dc_node *node = dc_record_many(t, &split_op, specs, DC_INPUTS(x), DC_ATTRS(parts));
    if (halves) {
        cut(t, node->out[0], axis, half, sizes, out);
        cut(t, node->out[1], axis, count - half, sizes ? sizes + half : NULL, out + half);
    } else {
        for (int i = 0; i < count; i++) out[i] = node->out[i];
    }
}

static bool expect_parts(dc_tape *t, const dc_op *op, const dc_tensor *x, int *axis, int count,
                         dc_tensor **out) {
    for (int i = 0; out && i < count; i++) out[i] = dc_placeholder(t);
    if (!out || count < 1) return dc_expect(t, op, false, "it needs room for at least one part");
    return dc_expect_numbers(t, op, x) && dc_expect_axis(t, op, x, axis);
}

void dc_split_with_sizes(dc_tape *t, dc_tensor *x, int axis, int count, const int *sizes,
                         dc_tensor **out) {
    if (!expect_parts(t, &split_op, x, &axis, count, out) ||
        !dc_expect(t, &split_op, sizes, "`sizes` is NULL"))
        return;
    int64_t sum = 0;
    for (int i = 0; i < count; i++) {
        dc_expect(t, &split_op, sizes[i] > 0, "part %d has the size %d, and needs at least 1", i,
                  sizes[i]);
        sum += sizes[i];
    }
    if (dc_expect(t, &split_op, sum == x->spec.dim[axis],
                  "parts of %lld in all are not axis %d of %s", (long long)sum, axis,
                  dc_spec_format(x->spec).text))
        cut(t, x, axis, count, sizes, out);
}

void dc_chunk(dc_tape *t, dc_tensor *x, int axis, int count, dc_tensor **out) {
    static const dc_op op = {.name = "chunk"};
    if (expect_parts(t, &op, x, &axis, count, out) &&
        dc_expect(t, &op, x->spec.dim[axis] % count == 0,
                  "axis %d of %s does not make %d equal parts", axis, dc_spec_format(x->spec).text,
                  count))
        cut(t, x, axis, count, NULL, out);
}
