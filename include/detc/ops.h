/* The general ops. Each computes what PyTorch's op of that name does, gradient included, but that
 * images are [N,H,W,C], and that a single value has the shape [1].
 *
 * Types promote as in PyTorch: any float beats int32, and two floats that differ give fp32. The
 * arithmetic within an op is in fp32, or exact where every operand is int32. Truth is an int32 of 1
 * or 0, and any value but 0 counts as true.
 *
 * The tape owns each result. A wrong argument fails the context, with a message that names the op,
 * and the result is then a placeholder. */
#ifndef DETC_OPS_H
#define DETC_OPS_H

#include <detc/tensor.h>

/* Stands for the two arguments `count, tensors`: dc_concat(t, DC_TENSORS(a, b), 1). */
#ifdef __cplusplus
#define DC_TENSORS(...)                                                                            \
    int(std::initializer_list<dc_tensor *>{__VA_ARGS__}.size()),                                   \
        std::initializer_list<dc_tensor *>{__VA_ARGS__}.begin()
#else
#define DC_TENSORS(...)                                                                            \
    (int)(sizeof((dc_tensor *[]){__VA_ARGS__}) / sizeof(dc_tensor *)),                             \
        ((dc_tensor *[]){__VA_ARGS__})
#endif

DC_BEGIN_C

/* x's values in another type; x itself if it has that type. Floats become int32 towards zero. */
DC_API dc_tensor *dc_cast(dc_tape *t, dc_tensor *x, dc_dtype dtype);

/* Shapes are aligned at their last axes, and an axis of 1 stretches to the other's size. */
DC_API dc_tensor *dc_add(dc_tape *t, dc_tensor *a, dc_tensor *b);
DC_API dc_tensor *dc_sub(dc_tape *t, dc_tensor *a, dc_tensor *b);
DC_API dc_tensor *dc_mul(dc_tape *t, dc_tensor *a, dc_tensor *b);
DC_API dc_tensor *dc_div(dc_tape *t, dc_tensor *a, dc_tensor *b);
/* Of int32, as Python's // and %. Dividing by 0 gives 0. */
DC_API dc_tensor *dc_floor_divide(dc_tape *t, dc_tensor *a, dc_tensor *b);
DC_API dc_tensor *dc_remainder(dc_tape *t, dc_tensor *a, dc_tensor *b);
/* Equal values share the gradient. */
DC_API dc_tensor *dc_minimum(dc_tape *t, dc_tensor *a, dc_tensor *b);
DC_API dc_tensor *dc_maximum(dc_tape *t, dc_tensor *a, dc_tensor *b);

DC_API dc_tensor *dc_eq(dc_tape *t, dc_tensor *a, dc_tensor *b);
DC_API dc_tensor *dc_ne(dc_tape *t, dc_tensor *a, dc_tensor *b);
DC_API dc_tensor *dc_lt(dc_tape *t, dc_tensor *a, dc_tensor *b);
DC_API dc_tensor *dc_le(dc_tape *t, dc_tensor *a, dc_tensor *b);
DC_API dc_tensor *dc_gt(dc_tape *t, dc_tensor *a, dc_tensor *b);
DC_API dc_tensor *dc_ge(dc_tape *t, dc_tensor *a, dc_tensor *b);
DC_API dc_tensor *dc_logical_and(dc_tape *t, dc_tensor *a, dc_tensor *b);
DC_API dc_tensor *dc_logical_or(dc_tape *t, dc_tensor *a, dc_tensor *b);
DC_API dc_tensor *dc_logical_not(dc_tape *t, dc_tensor *x);
/* a where the condition, of int32, is true, and otherwise b. All three broadcast. */
DC_API dc_tensor *dc_where(dc_tape *t, dc_tensor *condition, dc_tensor *a, dc_tensor *b);

DC_API dc_tensor *dc_pow(dc_tape *t, dc_tensor *x, double exponent);
DC_API dc_tensor *dc_sqrt(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_exp(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_log(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_sin(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_cos(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_neg(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_abs(dc_tape *t, dc_tensor *x);
/* No gradient passes it. */
DC_API dc_tensor *dc_floor(dc_tape *t, dc_tensor *x);
/* Also known as clamp. A bound may be infinite. An int32 stays one unless a bound has a fraction.
 */
DC_API dc_tensor *dc_clip(dc_tape *t, dc_tensor *x, double low, double high);

DC_API dc_tensor *dc_relu(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_relu6(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_leaky_relu(dc_tape *t, dc_tensor *x, double slope);
DC_API dc_tensor *dc_sigmoid(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_tanh(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_gelu(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_silu(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_hardsigmoid(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_hardswish(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_softmax(dc_tape *t, dc_tensor *x, int axis);
DC_API dc_tensor *dc_log_softmax(dc_tape *t, dc_tensor *x, int axis);

/* Reductions, over one axis or all. With `keep`, what was reduced stays as an axis of 1. */
enum { DC_ALL_AXES = 1000 };
DC_API dc_tensor *dc_sum(dc_tape *t, dc_tensor *x, int axis, bool keep);
DC_API dc_tensor *dc_mean(dc_tape *t, dc_tensor *x, int axis, bool keep);
/* Equal extremes share the gradient. */
DC_API dc_tensor *dc_amax(dc_tape *t, dc_tensor *x, int axis, bool keep);
DC_API dc_tensor *dc_amin(dc_tape *t, dc_tensor *x, int axis, bool keep);
/* The index of the first extreme, as int32. */
DC_API dc_tensor *dc_argmax(dc_tape *t, dc_tensor *x, int axis, bool keep);
DC_API dc_tensor *dc_argmin(dc_tape *t, dc_tensor *x, int axis, bool keep);
/* The running sum along an axis. */
DC_API dc_tensor *dc_cumsum(dc_tape *t, dc_tensor *x, int axis);

/* The result shares x's memory. One of the dims may be -1, for what is left. */
DC_API dc_tensor *dc_reshape(dc_tape *t, dc_tensor *x, int rank, const int *dims);
/* The result's axis i is x's axis axes[i]. */
DC_API dc_tensor *dc_permute(dc_tape *t, dc_tensor *x, int rank, const int *axes);
DC_API dc_tensor *dc_transpose(dc_tape *t, dc_tensor *x, int first, int second);
/* [N,...] to [N,rest]. Images [N,H,W,C] come out channel by channel, as they do in PyTorch, so the
 * next layer has the same weights in both. */
DC_API dc_tensor *dc_flatten(dc_tape *t, dc_tensor *x);
/* Stretches axes of 1, and adds axes in front. A size of -1 keeps x's. */
DC_API dc_tensor *dc_expand(dc_tape *t, dc_tensor *x, int rank, const int *dims);

/* Python's x[start:stop:step] along an axis: negative positions count from the end, and those
 * beyond it stop there. The step is at least 1, and something must be left. */
enum { DC_TO_END = INT32_MAX };
DC_API dc_tensor *dc_slice(dc_tape *t, dc_tensor *x, int axis, int start, int stop, int step);
/* Adds `before` and `after` copies of a value along an axis. */
DC_API dc_tensor *dc_pad(dc_tape *t, dc_tensor *x, int axis, int before, int after, double value);
/* Join any number of tensors: along an axis that they have, and along a new one. */
DC_API dc_tensor *dc_concat(dc_tape *t, int count, dc_tensor *const *x, int axis);
DC_API dc_tensor *dc_stack(dc_tape *t, int count, dc_tensor *const *x, int axis);
/* Cut an axis into `count` parts, which go to `out`: of these sizes, and of equal size. */
DC_API void dc_split_with_sizes(dc_tape *t, dc_tensor *x, int axis, int count, const int *sizes,
                                dc_tensor **out);
DC_API void dc_chunk(dc_tape *t, dc_tensor *x, int axis, int count, dc_tensor **out);

/* Indices are int32. One that is negative or too large picks zeros and adds nothing, so -1 can mark
 * an unused place. Gradients are summed in a fixed order. */

/* The result has the shape of `indices`, each of which is a position along the axis. */
DC_API dc_tensor *dc_gather(dc_tape *t, dc_tensor *x, int axis, dc_tensor *indices);
/* The reverse: x, plus each of `values` at its index. Both of those have x's shape but for the
 * axis. */
DC_API dc_tensor *dc_scatter_add(dc_tape *t, dc_tensor *x, int axis, dc_tensor *indices,
                                 dc_tensor *values);
/* Whole slices of x. The axes of `indices` take the place of x's axis. */
DC_API dc_tensor *dc_index_select(dc_tape *t, dc_tensor *x, int axis, dc_tensor *indices);
/* indices [...] and weight [rows,width] give [...,width]. */
DC_API dc_tensor *dc_embedding(dc_tape *t, dc_tensor *indices, dc_tensor *weight);
/* The k largest or smallest values along an axis, in order; of equal ones, the earlier first. Their
 * positions go to *indices, unless that is NULL. */
DC_API dc_tensor *dc_topk(dc_tape *t, dc_tensor *x, int k, int axis, bool largest,
                          dc_tensor **indices);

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

/* Losses take any float type, and give fp32. A target has x's shape. */
typedef enum { DC_REDUCTION_MEAN, DC_REDUCTION_SUM, DC_REDUCTION_NONE } dc_reduction;
/* The mean of (x - target)^2. */
DC_API dc_tensor *dc_mse_loss(dc_tape *t, dc_tensor *x, dc_tensor *target);
DC_API dc_tensor *dc_l1_loss(dc_tape *t, dc_tensor *x, dc_tensor *target, dc_reduction reduction);
/* Quadratic where |x - target| is below beta. */
DC_API dc_tensor *dc_smooth_l1_loss(dc_tape *t, dc_tensor *x, dc_tensor *target, double beta,
                                    dc_reduction reduction);
/* The binary cross-entropy of sigmoid(logits). */
DC_API dc_tensor *dc_bce_with_logits(dc_tape *t, dc_tensor *logits, dc_tensor *target,
                                     dc_reduction reduction);
/* The mean over logits [...,classes] and int32 labels [...]. A label that names no class, such as
 * -1, is left out, and with none left the loss is 0. */
DC_API dc_tensor *dc_cross_entropy(dc_tape *t, dc_tensor *logits, dc_tensor *labels);

DC_END_C
#endif
