/* Differentiable ops on tensors of floats. Each computes what PyTorch's op of that name does, but
 * that images are [N,H,W,C], and that a single value has the shape [1].
 *
 * The tape owns each result. A wrong argument fails the context, with a message that names the op,
 * and the result is then a placeholder. */
#ifndef DETC_OPS_H
#define DETC_OPS_H

#include <detc/tensor.h>

DC_BEGIN_C

/* x's values in another type; x itself if it has that type. */
DC_API dc_tensor *dc_cast(dc_tape *t, dc_tensor *x, dc_dtype dtype);

/* Shapes are aligned at their last axes, and an axis of 1 stretches to the other's size. */
DC_API dc_tensor *dc_add(dc_tape *t, dc_tensor *a, dc_tensor *b);
DC_API dc_tensor *dc_sub(dc_tape *t, dc_tensor *a, dc_tensor *b);
DC_API dc_tensor *dc_mul(dc_tape *t, dc_tensor *a, dc_tensor *b);
DC_API dc_tensor *dc_div(dc_tape *t, dc_tensor *a, dc_tensor *b);

DC_API dc_tensor *dc_pow(dc_tape *t, dc_tensor *x, double exponent);
DC_API dc_tensor *dc_sqrt(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_exp(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_log(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_abs(dc_tape *t, dc_tensor *x);

DC_API dc_tensor *dc_relu(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_leaky_relu(dc_tape *t, dc_tensor *x, double slope);
DC_API dc_tensor *dc_sigmoid(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_tanh(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_gelu(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_silu(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_softmax(dc_tape *t, dc_tensor *x, int axis);
DC_API dc_tensor *dc_log_softmax(dc_tape *t, dc_tensor *x, int axis);

/* Reductions, over one axis or all. With `keep`, what was reduced stays as an axis of 1. */
enum { DC_ALL_AXES = 1000 };
DC_API dc_tensor *dc_sum(dc_tape *t, dc_tensor *x, int axis, bool keep);
DC_API dc_tensor *dc_mean(dc_tape *t, dc_tensor *x, int axis, bool keep);
/* Equal maxima share the gradient. */
DC_API dc_tensor *dc_amax(dc_tape *t, dc_tensor *x, int axis, bool keep);

/* The result shares x's memory. One of the dims may be -1, for what is left. */
DC_API dc_tensor *dc_reshape(dc_tape *t, dc_tensor *x, int rank, const int *dims);
/* The result's axis i is x's axis axes[i]. */
DC_API dc_tensor *dc_permute(dc_tape *t, dc_tensor *x, int rank, const int *axes);
DC_API dc_tensor *dc_transpose(dc_tape *t, dc_tensor *x, int first, int second);
/* [N,...] to [N,rest]. Images [N,H,W,C] come out channel by channel, as they do in PyTorch, so the
 * next layer has the same weights in both. */
DC_API dc_tensor *dc_flatten(dc_tape *t, dc_tensor *x);

/* a [...,M,K] and b [...,K,N] give [...,M,N], and their leading axes broadcast. Either may be a
 * vector [K], whose axis the result then lacks. detc/functional.h gives the types of products. */
DC_API dc_tensor *dc_matmul(dc_tape *t, dc_tensor *a, dc_tensor *b);
/* x [...,I], weight [O,I] and bias [O] give [...,O]. The bias may be NULL. */
DC_API dc_tensor *dc_linear(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias);
/* x [N,H,W,I], weight [O,I,kh,kw] and bias [O] give [N,H',W',O]. The bias may be NULL. */
DC_API dc_tensor *dc_conv2d(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias,
                            int stride, int pad);

/* Square windows over x [N,H,W,C]. `pad` is at most half the size, and an average counts it. */
DC_API dc_tensor *dc_max_pool2d(dc_tape *t, dc_tensor *x, int size, int stride, int pad);
DC_API dc_tensor *dc_avg_pool2d(dc_tape *t, dc_tensor *x, int size, int stride, int pad);
/* [N,H,W,C] to [N,C]. */
DC_API dc_tensor *dc_global_avg_pool2d(dc_tape *t, dc_tensor *x);

/* The mean of (x - target)^2, for two tensors of one shape. */
DC_API dc_tensor *dc_mse_loss(dc_tape *t, dc_tensor *x, dc_tensor *target);
/* The mean over logits [N,classes] and as many labels, from dc_labels. */
DC_API dc_tensor *dc_cross_entropy(dc_tape *t, dc_tensor *logits, dc_tensor *labels);

DC_END_C
#endif
