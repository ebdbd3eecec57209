#include "autograd/op.h"
#include "modules/features.h"
#include "modules/pooling_kernels.h"
#include "nn/pool/resample.h"

static bool check(dc_tape *t, const dc_op *op, const dc_tensor *x, dc_window w) {
    return dc_expect_rank(t, op, x, 4, "images [N,H,W,C]") &&
           dc_expect(t, op,
                     DC_MIN(w.size, w.stride) > 0 && DC_MAX(w.size, w.stride) <= DC_MAX_WINDOW &&
                         w.pad >= 0 && w.pad <= w.size / 2,
                     "there is no window of size %d, stride %d and pad %d", w.size, w.stride,
                     w.pad) &&
           dc_expect(t, op, w.size - 2 * w.pad <= DC_MIN(x->spec.dim[1], x->spec.dim[2]),
                     "a window of size %d and pad %d does not fit a %dx%d image", w.size, w.pad,
                     x->spec.dim[1], x->spec.dim[2]);
}

dc_tensor *dc_max_pool2d(dc_tape *t, dc_tensor *x, int size, int stride, int pad) {
    static const dc_op op = {.name = "max_pool2d"};
    if (!check(t, &op, x, (dc_window){size, stride, pad})) return dc_placeholder(t);
    dc_tensor *map = dc_max_pool(t, dc_to_features(t, x), size, stride, pad);
    return (x->features ? dc_stand_for_features : dc_from_features)(t, map, x->spec.dim[3]);
}

static void average_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "avg_pool2d_grad", DC_KERNELS(dc_average)};
    const dc_average_attrs *forward = node->attrs;
    dc_average_attrs a = {forward->window, true, forward->out, forward->in};
    dc_add_grad(t, node->in[0], dc_record(t, &op, node->in[0]->spec, DC_INPUTS(dy), DC_ATTRS(a)));
}

dc_tensor *dc_avg_pool2d(dc_tape *t, dc_tensor *x, int size, int stride, int pad) {
    static const dc_op op = {
        .name = "avg_pool2d", DC_KERNELS(dc_average), .backward = average_backward};
    dc_window window = {size, stride, pad};
    if (!check(t, &op, x, window)) return dc_placeholder(t);
    dc_spec y = x->spec;
    for (int axis = 1; axis <= 2; axis++) y.dim[axis] = (y.dim[axis] + 2 * pad - size) / stride + 1;
    dc_average_attrs a = {window, false, dc_map_of(x->spec), dc_map_of(y)};
    return dc_record(t, &op, y, DC_INPUTS(x), DC_ATTRS(a));
}

dc_tensor *dc_global_avg_pool2d(dc_tape *t, dc_tensor *x) {
    static const dc_op op = {.name = "global_avg_pool2d"};
    if (!dc_expect_rank(t, &op, x, 4, "images [N,H,W,C]")) return dc_placeholder(t);
    return dc_mean(t, dc_reshape(t, x, DC_SHAPE(x->spec.dim[0], -1, x->spec.dim[3])), 1, false);
}
