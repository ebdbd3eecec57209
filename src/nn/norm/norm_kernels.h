/* The three normalisations see x as [images, rows, channels], and take statistics over each image's
 * rows and each group's channels. BatchNorm has one image and a group for each channel. LayerNorm
 * has one group and an image for each row. */
#ifndef DC_NN_NORM_NORM_KERNELS_H
#define DC_NN_NORM_NORM_KERNELS_H

#include <math.h>

#include "autograd/core/launch.h"

typedef struct {
    int images, rows, channels, groups;
    int slices;   /* into which an image's rows are divided for partial sums */
    bool per_row; /* for LayerNorm, whose rows are here those of one image */
    float eps;
} dc_norm;

/* `squares` sums the squared distances from the mean, so merging moments cancels nothing. */
typedef struct {
    float count, mean, squares;
} dc_moments;

/* The sums of a gradient, and of its products with the normalised x. */
typedef struct {
    float plain, scaled;
} dc_grad_sums;

enum { DC_MOMENTS_FLOATS = 3, DC_GRAD_SUMS_FLOATS = 2 };

/* The inputs of every kernel that reads x, of which each takes what it needs. Either the moments
 * [images, groups] are given, or the running statistics. */
enum {
    DC_NORM_X,
    DC_NORM_WEIGHT,
    DC_NORM_BIAS,
    DC_NORM_MOMENTS,
    DC_NORM_MEAN,
    DC_NORM_VARIANCE,
    DC_NORM_DY,
    DC_NORM_SUMS,  /* [images, groups], or NULL where the statistics are fixed */
    DC_NORM_COUNT, /* a sparse x's rows in use. The others count for nothing, and get zeros */
    DC_NORM_ADDEND
};

typedef struct {
    dc_norm norm;
    const float *weight, *bias, *mean, *variance;
    const dc_moments *moments;
    const dc_grad_sums *sums;
    const int32_t *count;
} dc_norm_inputs;

static inline dc_norm_inputs dc_norm_inputs_of(const dc_launch *k) {
    dc_norm_inputs in = {DC_ATTRS_AS(dc_norm, k),
                         (const float *)k->in[DC_NORM_WEIGHT],
                         (const float *)k->in[DC_NORM_BIAS],
                         (const float *)k->in[DC_NORM_MEAN],
                         (const float *)k->in[DC_NORM_VARIANCE],
                         (const dc_moments *)k->in[DC_NORM_MOMENTS],
                         (const dc_grad_sums *)k->in[DC_NORM_SUMS],
                         (const int32_t *)k->in[DC_NORM_COUNT]};
    return in;
}

DC_HOST_DEVICE float dc_inverse_sigma(dc_moments m, float eps) {
    return 1 / sqrtf(m.squares / fmaxf(m.count, 1) + eps);
}

/* What one channel of one image is normalised with. With d = x - mean,
 *   y = scale d + bias,   dx = scale dy + slope d + offset. */
typedef struct {
    float mean, inverse_sigma, scale, bias, slope, offset;
} dc_norm_terms;

DC_HOST_DEVICE dc_norm_terms dc_norm_terms_of(const dc_norm_inputs *in, int image, int channel) {
    const dc_norm *n = &in->norm;
    int group = image * n->groups + channel / (n->channels / n->groups);
    dc_moments m = {1, 0, 0};
    if (in->moments) {
        m = in->moments[group];
    } else {
        m.mean = in->mean[channel];
        m.squares = in->variance[channel];
    }
    float r = dc_inverse_sigma(m, n->eps);
    dc_norm_terms terms = {m.mean, r, r, in->bias ? in->bias[channel] : 0, 0, 0};
    if (in->weight) terms.scale *= in->weight[channel];
    if (!in->sums) return terms;
    terms.slope = -in->sums[group].scaled / m.count * r * r;
    terms.offset = -in->sums[group].plain / m.count * r;
    return terms;
}

/* The running variance is the unbiased one. */
DC_HOST_DEVICE void dc_track(dc_moments m, float momentum, float *mean, float *variance) {
    if (m.count == 0) return;
    *mean = (1 - momentum) * *mean + momentum * m.mean;
    *variance = (1 - momentum) * *variance + momentum * m.squares / fmaxf(m.count - 1, 1);
}

DC_DECLARE_KERNELS(dc_slice_moments); /* x -> [images, channels, slices] */
/* [groups, any] -> [groups, slots]. The attribute is the slot to fill; the others are empty. */
DC_DECLARE_KERNELS(dc_merge_moments);
DC_DECLARE_KERNELS(dc_track_moments); /* moments -> (running mean, running variance) */
DC_DECLARE_KERNELS(dc_normalise);
DC_DECLARE_KERNELS(dc_slice_grad_sums); /* -> [images, channels, slices] */
DC_DECLARE_KERNELS(dc_group_grad_sums); /* (those, weight) -> [images, groups], weighted */
DC_DECLARE_KERNELS(dc_affine_grad);     /* those -> (dweight, dbias) */
DC_DECLARE_KERNELS(dc_normalise_grad);
DC_DECLARE_KERNELS(dc_layer_norm); /* -> (y, moments) */
DC_DECLARE_KERNELS(dc_layer_norm_grad);

/* For an f32 x, y and dy may have 16 bits. On a GPU, LayerNorm's gradient also takes an
 * addend, and gives a rounded copy as a second output. */
struct dc_lowering;
bool dc_layer_norm_lower(struct dc_lowering *l);

#endif
