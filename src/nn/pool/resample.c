#include "nn/pool/resample.h"

#include "autograd/onnx/exporter.h"
#include "autograd/ops/ops.h"
#include "autograd/plan/lowering.h"
#include "nn/operands.h"
#include "nn/pool/resample_kernels.h"

static bool expect_padded(dc_tape *t, const dc_op *op, const dc_tensor *x) {
    if (!dc_expect_operand(t, op, x, 4, "a map [N,H,W,C]")) return false;
    dc_spec padded = x->spec;
    padded.dim[3] = DC_ROUND_UP(padded.dim[3], dc_tape_device(t)->channel_multiple);
    return dc_expect_spec(t, op, x, padded);
}

bool dc_expect_pooling(dc_tape *t, const dc_op *op, const dc_tensor *x, int size, int stride,
                       int pad, dc_spec *result) {
    if (!dc_expect_operand(t, op, x, 4, "images [N,H,W,C]") ||
        !dc_expect(t, op,
                   DC_MIN(size, stride) > 0 && DC_MAX(size, stride) <= DC_MAX_WINDOW && pad >= 0 &&
                       pad <= size / 2,
                   "there is no window of size %d, stride %d and pad %d", size, stride, pad) ||
        !dc_expect(t, op, size - 2 * pad <= DC_MIN(x->spec.dim[1], x->spec.dim[2]),
                   "a window of size %d and pad %d does not fit a %dx%d image", size, pad,
                   x->spec.dim[1], x->spec.dim[2]))
        return false;
    *result = x->spec;
    for (int axis = 1; axis <= 2; axis++)
        result->dim[axis] = (x->spec.dim[axis] + 2 * pad - size) / stride + 1;
    return true;
}

void dc_export_resampled(dc_exporter *e, const dc_node *node, const char *map) {
    int channels = dc_export_value(e, node->in[0]).channels;
    dc_export_set(e, node->out[0], (dc_exported){.name = map, .channels = channels});
}

/* A subsampling is one too, whose window is a cell. */
static void max_pool_onnx(dc_exporter *e, const dc_node *node) {
    dc_window w = DC_ATTRS_AS(dc_window, node);
    const char *y = dc_onnx(
        e->graph, "MaxPool<kernel_shape=[%d, %d], strides=[%d, %d], pads=[%d, %d, %d, %d]>(%s)",
        w.size, w.size, w.stride, w.stride, w.pad, w.pad, w.pad, w.pad,
        dc_export_map(e, node->in[0]));
    dc_export_resampled(e, node, y);
}

static void max_pool_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "max_pool2d_grad", DC_WIDENED_KERNELS(dc_max_pool_grad)};
    dc_tensor *x = node->in[0];
    dc_window window = DC_ATTRS_AS(dc_window, node);
    dy = dc_cast(t, dy, x->spec.dtype);
    dc_add_grad(t, x, dc_record(t, &op, x->spec, DC_INPUTS(x, dy), DC_ATTRS(window)));
}

dc_tensor *dc_max_pool2d(dc_tape *t, dc_tensor *x, int size, int stride, int pad) {
    static const dc_op op = {.name = "max_pool2d",
                             DC_WIDENED_KERNELS(dc_max_pool),
                             .backward = max_pool_backward,
                             .onnx = max_pool_onnx};
    dc_window window = {size, stride, pad};
    dc_spec y;
    if (!dc_expect_pooling(t, &op, x, size, stride, pad, &y)) return dc_placeholder(t);
    return dc_record(t, &op, y, DC_INPUTS(x), DC_ATTRS(window));
}

/* Records an op that adds its share of dy to x's gradient so far. */
static void add_to_grad(dc_tape *t, const dc_op *op, dc_tensor *x, dc_tensor *dy, dc_attrs attrs) {
    dc_tensor *so_far = dc_cast(t, dc_take_grad_or_zeros(t, x), x->spec.dtype);
    dy = dc_cast(t, dy, x->spec.dtype);
    dc_add_grad(t, x, dc_record(t, op, x->spec, DC_INPUTS(so_far, dy), attrs));
}

static void subsample_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {
        .name = "subsample_grad", DC_WIDENED_KERNELS(dc_subsample_grad), .carries = 1};
    add_to_grad(t, &op, node->in[0], dy, (dc_attrs){node->attrs, sizeof(dc_window)});
}

const dc_op dc_subsample_op = {.name = "subsample",
                               DC_WIDENED_KERNELS(dc_subsample),
                               .backward = subsample_backward,
                               .onnx = max_pool_onnx};

dc_tensor *dc_subsample(dc_tape *t, dc_tensor *x, int stride) {
    const dc_op *op = &dc_subsample_op;
    dc_window window = {1, stride, 0};
    dc_spec y;
    if (!expect_padded(t, op, x) || !dc_expect_pooling(t, op, x, 1, stride, 0, &y))
        return dc_placeholder(t);
    return dc_record(t, op, y, DC_INPUTS(x), DC_ATTRS(window));
}

static void add_upsampled_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {
        .name = "add_upsampled_grad", DC_WIDENED_KERNELS(dc_add_upsampled_grad), .carries = 1};
    dc_add_grad(t, node->in[0], dy);
    if (node->in[1]->needs_grad) add_to_grad(t, &op, node->in[1], dy, DC_NO_ATTRS);
}

/* Resize finds dc_nearest in floats, which is exact where a side is halved and rounded up. */
static void add_upsampled_onnx(dc_exporter *e, const dc_node *node) {
    const char *fine = dc_export_map(e, node->in[0]), *coarse = dc_export_map(e, node->in[1]);
    const char *y = dc_onnx(e->graph,
                            "%s + Resize<mode=nearest, nearest_mode=floor, "
                            "coordinate_transformation_mode=asymmetric>(%s, _, _, Shape(%s))",
                            fine, coarse, fine);
    dc_export_resampled(e, node, y);
}

static const dc_op add_upsampled_op = {.name = "add_upsampled",
                                       DC_WIDENED_KERNELS(dc_add_upsampled),
                                       .backward = add_upsampled_backward,
                                       .onnx = add_upsampled_onnx,
                                       .carries = 1};

dc_tensor *dc_add_upsampled(dc_tape *t, dc_tensor *fine, dc_tensor *coarse) {
    const dc_op *op = &add_upsampled_op;
    dc_spec expected = fine->spec;
    expected.dim[1] = coarse->spec.dim[1];
    expected.dim[2] = coarse->spec.dim[2];
    expect_padded(t, op, fine);
    dc_expect_spec(t, op, coarse, expected);
    return dc_record(t, op, fine->spec, DC_INPUTS(fine, coarse), DC_NO_ATTRS);
}

void dc_take_upsampled_sum(dc_lowering *l, int at, int addend, int *height, int *width) {
    dc_node *node = l->nodes[at];
    const int next = node->in[addend] ? -1 : dc_only_reader(l, node->out[0]);
    const dc_node *sum = next < 0 ? NULL : l->nodes[next];
    if (!sum || sum->op != &add_upsampled_op || sum->in[0] != node->out[0] ||
        !dc_can_move_read(l, sum->in[1], next, at))
        return;
    *height = sum->in[1]->spec.dim[1];
    *width = sum->in[1]->spec.dim[2];
    node->in[addend] = sum->in[1];
    node->out[0] = sum->out[0];
    dc_drop_node(l, next);
}
