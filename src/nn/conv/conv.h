/* Convolutions as the detectors use them: on maps [N,H,W,C] whose channels are padded to the
 * device's channel_multiple, with weights [O,kh,kw,I] of the maps' type. conv2d.c has the public
 * form, which converts to this one. */
#ifndef DC_NN_CONV_CONV_H
#define DC_NN_CONV_CONV_H

#include "autograd/core/op.h"

typedef struct {
    int stride; /* 0 means 1 */
    int pad;
    dc_tensor *residual; /* of the result's spec, or NULL */
    bool relu;
    int groups;   /* 0 means 1 */
    int dilation; /* 0 means 1 */
} dc_conv_options;

/* The result's size along one axis, or 0 if the kernel does not fit. */
static inline int dc_conv_out_size(int size, int kernel, const dc_conv_options *o) {
    int64_t room = size + 2 * (int64_t)o->pad - (int64_t)o->dilation * (kernel - 1) - 1;
    return room < 0 ? 0 : (int)(room / o->stride + 1);
}

/* relu(x * weight + bias + residual) in one pass, for x [N,H,W,I], weight [O,kh,kw,I] and bias [O].
 * The result has the bias's type, so an f32 bias gives f32 logits from 16-bit features. The bias's
 * gradient is always f32. Without a residual or a ReLU, the bias may be NULL.
 * With G groups the weight is [O,kh,kw,I/G], and I/G and O/G are both 1 or both padded too.
 * A kernel that is 1x1, or as large as the image, runs as a matrix product. */
dc_tensor *dc_fused_conv(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias,
                         dc_conv_options options);

/* Checks the arguments of that, and fills in the options' defaults. Returns dc_tape_ok(t). */
bool dc_expect_conv(dc_tape *t, const dc_tensor *x, const dc_tensor *weight, const dc_tensor *bias,
                    dc_conv_options *options);

/* dc_fused_conv for groups of any size: each takes `in` channels and gives `out`. The weight is
 * [O,kh,kw,in], where O is padded and `in` may be. */
dc_tensor *dc_grouped_conv(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias, int in,
                           int out, dc_conv_options options);

/* A transposed convolution whose stride is the size k of its square kernel, so that its windows do
 * not overlap: x [N,H,W,I], weight [O,k,k,I] and bias [O] give [N,kH,kW,O]. */
dc_tensor *dc_deconv(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias, bool relu);

/* A ResNet's first steps: a convolution at stride 2, a ReLU, and a 3x3 max pool at stride 2. All
 * but the first three of the weight's input channels must be padding. */
dc_tensor *dc_stem(dc_tape *t, dc_tensor *images, dc_tensor *weight, dc_tensor *bias);

/* Whether dc_fused_conv recorded the node. Its inputs are then a product's. */
bool dc_is_conv(const dc_node *node);

#endif
