/* Convolutions and matrix products, all by way of the detector's convolution. */
#include "autograd/op.h"
#include "autograd/ops/ops.h"
#include "modules/features.h"
#include "nn/conv/conv.h"

/* `axes` takes the weight to [O,kh,kw,I]. */
static dc_tensor *convolve(dc_tape *t, dc_tensor *x, dc_tensor *weight, const int *axes,
                           dc_tensor *bias, dc_conv_options options) {
    const int *w = weight->spec.dim, multiple = dc_tape_device(t)->channel_multiple;
    dc_tensor *map = dc_to_features(t, x);
    dc_spec padded = DC_SPEC(map->spec.dtype, DC_ROUND_UP(w[axes[0]], multiple), w[axes[1]],
                             w[axes[2]], map->spec.dim[3]);
    bias = bias ? dc_to_features(t, bias) : dc_full(t, DC_SPEC(padded.dtype, padded.dim[0]), 0);
    map = dc_fused_conv(t, map, dc_rearrange(t, weight, axes, padded), bias, options);
    return dc_from_features(t, map, w[axes[0]]);
}

/* `in_axis` is the weight's axis that x's last must match. */
static bool check(dc_tape *t, const dc_op *op, const dc_tensor *x, const dc_tensor *weight,
                  int in_axis, const dc_tensor *bias) {
    if (dc_spec_columns(x->spec) != weight->spec.dim[in_axis]) {
        dc_spec_name given = dc_spec_format(x->spec), by = dc_spec_format(weight->spec);
        return dc_expect(t, op, false, "%s needs an input whose last axis is %d, not %s", by.text,
                         weight->spec.dim[in_axis], given.text);
    }
    return !bias || (dc_expect_tensor(t, op, bias) &&
                     dc_expect_spec(t, op, bias, DC_SPEC(DC_F32, weight->spec.dim[0])));
}

dc_tensor *dc_conv2d(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias, int stride,
                     int pad) {
    static const dc_op op = {.name = "conv2d"};
    if (!dc_expect_rank(t, &op, x, 4, "images [N,H,W,C]") ||
        !dc_expect_rank(t, &op, weight, 4, "a weight [O,I,kh,kw]") ||
        !check(t, &op, x, weight, 1, bias) ||
        !dc_expect(t, &op, stride > 0 && pad >= 0 && pad <= DC_MAX_WINDOW,
                   "there is no convolution of stride %d and pad %d", stride, pad))
        return dc_placeholder(t);
    return convolve(t, x, weight, (int[]){0, 2, 3, 1}, bias,
                    (dc_conv_options){.stride = stride, .pad = pad});
}
