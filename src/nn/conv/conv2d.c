/* The public convolution. It brings PyTorch's operands into the form of conv.h, and cuts the
 * padding off the result. Each of those steps costs nothing where there is nothing to change. */
#include <detc/functional.h>

#include "autograd/ops/ops.h"
#include "nn/conv/conv.h"
#include "nn/operands.h"
#include "nn/pool/resample.h"

static const dc_op op = {.name = "conv2d"};

static bool check(dc_tape *t, const dc_tensor *x, const dc_tensor *weight, const dc_tensor *bias,
                  const dc_conv_options *o) {
    if (!dc_expect_operand(t, &op, x, 4, "images [N,H,W,C]") ||
        !dc_expect_operand(t, &op, weight, 4, "a weight [O,I/groups,kh,kw]"))
        return false;
    const int *in = x->spec.dim, *w = weight->spec.dim;
    return dc_expect(t, &op,
                     o->stride > 0 && o->pad >= 0 && DC_MAX(o->stride, o->pad) <= DC_MAX_WINDOW,
                     "there is no convolution of stride %d and pad %d", o->stride, o->pad) &&
           dc_expect(t, &op, o->dilation > 0 && o->dilation <= DC_MAX_WINDOW && o->groups > 0,
                     "there is no convolution of dilation %d in %d groups", o->dilation,
                     o->groups) &&
           dc_expect_fit(t, &op, in[3] == (int64_t)w[1] * o->groups, x, weight,
                         o->groups == 1 ? "the images' channels must match the weight's second axis"
                                        : "the images' channels must be the weight's second axis "
                                          "times the groups") &&
           dc_expect_fit(t, &op, w[0] % o->groups == 0, x, weight,
                         "the groups must divide the weight's first axis") &&
           dc_expect_fit(t, &op,
                         dc_conv_out_size(in[1], w[2], o) && dc_conv_out_size(in[2], w[3], o), x,
                         weight, "the kernel reaches beyond the padded image") &&
           dc_expect_bias(t, &op, bias, weight, w[0]);
}

static int padded(const dc_tape *t, int channels) {
    return DC_ROUND_UP(channels, dc_tape_device(t)->channel_multiple);
}

/* A parameter's ready copy in the type, or else x, which a later step converts. */
static dc_tensor *ready_in(dc_tape *t, dc_tensor *x, dc_dtype dtype) {
    return x->compute && x->compute->spec.dtype == dtype ? dc_compute_copy(t, x) : x;
}

/* x in the type, with its last axis cut or padded to so many channels. */
static dc_tensor *with_channels(dc_tape *t, dc_tensor *x, dc_dtype dtype, int channels) {
    dc_spec spec = dc_spec_as(x->spec, dtype);
    if (!dc_tape_ok(t)) return dc_placeholder(t);
    spec.dim[spec.rank - 1] = channels;
    return dc_rearrange(t, x, NULL, spec);
}

/* From [O,I,kh,kw] to `spec`, which is [O,kh,kw,I] and may be padded. */
static dc_tensor *channels_last(dc_tape *t, dc_tensor *weight, dc_spec spec) {
    const int *w = weight->spec.dim;
    if (w[1] > 1 && w[2] * w[3] > 1) return dc_rearrange(t, weight, (int[]){0, 2, 3, 1}, spec);
    weight = dc_reshape_to(t, weight, DC_SPEC(weight->spec.dtype, w[0], w[2], w[3], w[1]));
    return dc_rearrange(t, weight, NULL, spec);
}

static dc_tensor *convolve(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias,
                           dc_dtype dtype, dc_conv_options o) {
    if (!dc_tape_ok(t)) return dc_placeholder(t);
    const int *w = weight->spec.dim, out = padded(t, w[0]);
    x = with_channels(t, x, dtype, padded(t, x->spec.dim[3]));
    weight = channels_last(t, weight,
                           DC_SPEC(dtype, out, w[2], w[3], o.groups > 1 ? w[1] : x->spec.dim[3]));
    if (bias) bias = with_channels(t, ready_in(t, bias, dtype), dtype, out);
    dc_tensor *y = o.groups > 1 ? dc_grouped_conv(t, x, weight, bias, w[1], w[0] / o.groups, o)
                                : dc_fused_conv(t, x, weight, bias, o);
    return with_channels(t, y, dtype, w[0]);
}

/* Whether the windows tile an image of few channels. Padding those for the tensor cores would
 * multiply the work, so each window becomes the channels of one cell instead. */
static bool is_patch_embedding(const dc_tape *t, const dc_tensor *x, const dc_tensor *weight,
                               dc_dtype dtype, const dc_conv_options *o) {
    const int *in = x->spec.dim, *w = weight->spec.dim, side = o->stride;
    return dtype != DC_F32 && padded(t, in[3]) != in[3] && side > 1 && w[2] == side &&
           w[3] == side && in[1] % side == 0 && in[2] % side == 0 && o->pad == 0 &&
           o->dilation == 1 && o->groups == 1;
}

static dc_tensor *embed_patches(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias,
                                dc_dtype dtype, int side) {
    const int *in = x->spec.dim, rows = in[1] / side, columns = in[2] / side;
    const int depth = in[3] * side * side;
    x = dc_reshape_to(t, x, DC_SPEC(x->spec.dtype, in[0], rows, side, columns, side, in[3]));
    x = dc_rearrange(t, x, (int[]){0, 1, 3, 5, 2, 4},
                     DC_SPEC(dtype, in[0], rows, columns, in[3], side, side));
    x = dc_reshape_to(t, x, DC_SPEC(dtype, in[0], rows, columns, depth));
    weight =
        dc_reshape_to(t, weight, DC_SPEC(weight->spec.dtype, weight->spec.dim[0], depth, 1, 1));
    return convolve(t, x, weight, bias, dtype, (dc_conv_options){0});
}

dc_tensor *dc_conv2d_general(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias,
                             int stride, int pad, int dilation, int groups) {
    dc_conv_options options = {
        .stride = stride, .pad = pad, .groups = groups, .dilation = dilation};
    if (!check(t, x, weight, bias, &options)) return dc_placeholder(t);
    dc_dtype dtype = dc_autocast_dtype(t, DC_INPUTS(x, weight, bias));
    bool patches = is_patch_embedding(t, x, weight, dtype, &options);
    weight = ready_in(t, weight, dtype);
    return patches ? embed_patches(t, x, weight, bias, dtype, stride)
                   : convolve(t, x, weight, bias, dtype, options);
}

dc_tensor *dc_conv2d(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias, int stride,
                     int pad) {
    return dc_conv2d_general(t, x, weight, bias, stride, pad, 1, 1);
}
