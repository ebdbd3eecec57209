/* Convolution, with its bias, residual and ReLU in the same pass. */
#ifndef DC_NN_CONV_CONV_H
#define DC_NN_CONV_CONV_H

#include "autograd/tape.h"

typedef struct {
    int stride; /* 0 means 1 */
    int pad;
    dc_tensor *residual; /* of the result's spec, or NULL */
    bool relu;
    int groups; /* 0 means 1; see grouped.h */
} dc_conv_options;

/* relu(x * weight + bias + residual), for x [N,H,W,I], weight [O,kh,kw,I] and bias [O]. I and O are
 * multiples of the device's channel_multiple. The result has the bias's type, so an f32 bias gives
 * f32 logits from bf16 features. The bias's gradient is always f32.
 * With G groups, the weight is [O,kh,kw,I/G], I/G and O/G are such multiples, and the pad is not 0.
 * A kernel that is 1x1, or as large as the image, runs as a matrix product. */
dc_tensor *dc_fused_conv(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias,
                         dc_conv_options options);

#endif
