#include "nn/pool/resample.h"

#include "autograd/op.h"
#include "autograd/ops/ops.h"
#include "nn/pool/resample_kernels.h"

static bool expect_map(dc_tape *t, const dc_op *op, const dc_tensor *x) {
    const dc_device *device = dc_tape_device(t);
    const int *dim = x->spec.dim;
    int channels = DC_ROUND_UP(dim[3], device->channel_multiple);
    return dc_expect_spec(t, op, x,
                          DC_SPEC(dc_feature_dtype(device), dim[0], dim[1], dim[2], channels));
}

static dc_tensor *record_windows(dc_tape *t, const dc_op *op, dc_tensor *x, dc_window window) {
    if (!expect_map(t, op, x) ||
        !dc_expect(t, op, window.stride > 0 && window.pad >= 0 && window.pad < window.size,
                   "there is no window of size %d, stride %d and pad %d", window.size,
                   window.stride, window.pad))
        return dc_placeholder(t);
    dc_spec y = x->spec;
    for (int axis = 1; axis <= 2; axis++)
        y.dim[axis] = (y.dim[axis] + 2 * window.pad - window.size + window.stride) / window.stride;
    return dc_record(t, op, y, DC_INPUTS(x), DC_ATTRS(window));
}

static void subsample_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "subsample_grad", DC_KERNELS(dc_subsample_grad), .carries = 1};
    dc_tensor *x = node->in[0], *so_far = dc_take_grad_or_zeros(t, x);
    dc_window window = DC_ATTRS_AS(dc_window, node);
    dc_add_grad(t, x, dc_record(t, &op, x->spec, DC_INPUTS(so_far, dy), DC_ATTRS(window)));
}

dc_tensor *dc_subsample(dc_tape *t, dc_tensor *x, int stride) {
    static const dc_op op = {
        .name = "subsample", DC_KERNELS(dc_subsample), .backward = subsample_backward};
    return record_windows(t, &op, x, (dc_window){1, stride, 0});
}

static void max_pool_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "max_pool_grad", DC_KERNELS(dc_max_pool_grad)};
    dc_tensor *x = node->in[0];
    dc_window window = DC_ATTRS_AS(dc_window, node);
    dc_add_grad(t, x, dc_record(t, &op, x->spec, DC_INPUTS(x, dy), DC_ATTRS(window)));
}

dc_tensor *dc_max_pool(dc_tape *t, dc_tensor *x, int size, int stride, int pad) {
    static const dc_op op = {
        .name = "max_pool", DC_KERNELS(dc_max_pool), .backward = max_pool_backward};
    return record_windows(t, &op, x, (dc_window){size, stride, pad});
}

static void add_upsampled_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {
        .name = "add_upsampled_grad", DC_KERNELS(dc_add_upsampled_grad), .carries = 1};
    dc_tensor *coarse = node->in[1];
    dc_add_grad(t, node->in[0], dy);
    if (!coarse->needs_grad) return;
    dc_tensor *so_far = dc_take_grad_or_zeros(t, coarse);
    dc_add_grad(t, coarse, dc_record(t, &op, coarse->spec, DC_INPUTS(so_far, dy), DC_NO_ATTRS));
}

dc_tensor *dc_add_upsampled(dc_tape *t, dc_tensor *fine, dc_tensor *coarse) {
    static const dc_op op = {.name = "add_upsampled",
                             DC_KERNELS(dc_add_upsampled),
                             .backward = add_upsampled_backward,
                             .carries = 1};
    dc_spec expected = fine->spec;
    expected.dim[1] = coarse->spec.dim[1];
    expected.dim[2] = coarse->spec.dim[2];
    expect_map(t, &op, fine);
    dc_expect_spec(t, &op, coarse, expected);
    return dc_record(t, &op, fine->spec, DC_INPUTS(fine, coarse), DC_NO_ATTRS);
}
