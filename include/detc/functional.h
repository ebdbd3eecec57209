/* The heavy ops as plain functions: normalisation, convolution, resizing and attention. Each
 * computes what its namesake in torch.nn.functional does, but that channels come last. The matrix
 * products, dc_conv2d and pooling are in detc/ops.h.
 *
 * Products, convolutions and attention behave as under PyTorch's autocast. On a bf16 or fp16 device
 * they round their operands to that type and give it too. On any other they keep their operands'
 * type, or take fp32 if the types differ. The other ops give the type of x. Sums are always in
 * fp32, and in a fixed order. */
#ifndef DETC_FUNCTIONAL_H
#define DETC_FUNCTIONAL_H

#include <detc/tensor.h>

DC_BEGIN_C

/* Normalisation. Weights, biases and running statistics are fp32 [C]. */

/* Over the last axis of x [...,C]. The weight and the bias may be NULL. */
DC_API dc_tensor *dc_layer_norm(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias,
                                double eps);
/* Over each sample of x [N,...,C], in `groups` runs of channels. The weight and the bias may be
 * NULL. */
DC_API dc_tensor *dc_group_norm(dc_tape *t, dc_tensor *x, int groups, dc_tensor *weight,
                                dc_tensor *bias, double eps);
/* Over all but the last axis of x [...,C]. In training it uses the statistics of the batch, and
 * moves the running ones, which must be leaves, towards them by `momentum`. The batch is then that
 * of all ranks together, whose parts may differ in size. */
DC_API dc_tensor *dc_batch_norm(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias,
                                dc_tensor *running_mean, dc_tensor *running_var, bool training,
                                double momentum, double eps);

/* dc_conv2d with dilation and groups: x [N,H,W,I], weight [O,I/groups,kh,kw] and bias [O] give
 * [N,H',W',O]. The bias may be NULL. */
DC_API dc_tensor *dc_conv2d_general(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias,
                                    int stride, int pad, int dilation, int groups);

typedef enum { DC_NEAREST, DC_BILINEAR, DC_BICUBIC } dc_interpolation;
/* Resizes x [N,H,W,C] to [N,height,width,C]. Both flags must be false for DC_NEAREST. */
DC_API dc_tensor *dc_interpolate(dc_tape *t, dc_tensor *x, int height, int width,
                                 dc_interpolation mode, bool align_corners, bool antialias);

/* softmax(scale q k^T + mask) v, for each head: q [B,Q,heads,D] with k and v [B,K,heads,D] gives
 * [B,Q,heads,D]. That is the layout which dc_linear gives, after a dc_reshape; PyTorch has the
 * heads before the positions. D is at most 256. The scale is positive, or 0 for 1/sqrt(D).
 *
 * The mask may be NULL. It broadcasts to [B,heads,Q,K], and holds floats to add to the scores, or
 * int32 where 0 hides a key. With `causal`, query i also sees no key after the ith. A query that
 * sees no key gives zeros. The scores are never stored, unless a mask needs their gradient. */
DC_API dc_tensor *dc_attention(dc_tape *t, dc_tensor *q, dc_tensor *k, dc_tensor *v,
                               dc_tensor *mask, bool causal, double scale);

/* The attention of Deformable DETR: for each query and head, a weighted sum of a few points of the
 * values. It gives [B,Q,heads,D], in the type of value [B,S,heads,D]. That holds up to 8 maps, one
 * after another and row by row, and `sizes` has the height and then the width of each.
 *
 * The weights are [B,Q,heads,levels,points]. The locations have one more axis, for x and y as
 * fractions of the map. They are read bilinearly, with zeros around the map. */
DC_API dc_tensor *dc_deformable_attention(dc_tape *t, dc_tensor *value, const int *sizes,
                                          dc_tensor *locations, dc_tensor *weights);

DC_END_C
#endif
