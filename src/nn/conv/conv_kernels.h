#ifndef DC_NN_CONV_CONV_KERNELS_H
#define DC_NN_CONV_CONV_KERNELS_H

#include "nn/matmul/matmul_kernels.h"

/* Each pass takes a product's inputs. A gradient carries its addend. */
typedef enum {
    DC_CONV_FORWARD,    /* y  from (residual, x, weight, bias) */
    DC_CONV_INPUT_GRAD, /* dx from (dx so far, dy, weight) */
    DC_CONV_WEIGHT_GRAD /* dw from (dw so far, dy, x) */
} dc_conv_pass;

/* All that a kernel's choice depends on. It has no padding, so it serves as a key. */
typedef struct {
    int pass;
    int images, height, width, in;
    int out_height, out_width, out;
    int kernel_height, kernel_width, stride, pad, dilation;
    int dtype, result_dtype;
    int has_addend, has_bias, relu;
    int groups; /* `in` and `out` count the channels of all */
} dc_conv_problem;

/* Whether it is a plain product of `images` rows. Those are always stated in this form. */
static inline bool dc_conv_is_product(const dc_conv_problem *p) {
    return p->height == 1 && p->width == 1 && p->kernel_height == 1 && p->kernel_width == 1 &&
           p->pad == 0 && p->groups == 1;
}

/* The pass as a product with so many rows, columns and terms. */
static inline dc_matmul_problem dc_conv_as_product(const dc_conv_problem *p, const int *size) {
    dc_matmul_problem product = {1,
                                 size[0],
                                 size[1],
                                 size[2],
                                 p->pass == DC_CONV_WEIGHT_GRAD,
                                 p->pass == DC_CONV_FORWARD,
                                 p->dtype,
                                 p->result_dtype,
                                 p->has_addend,
                                 p->has_bias,
                                 p->relu};
    return product;
}

static inline bool dc_conv_is_depthwise(const dc_conv_problem *p) {
    return p->groups == p->in && p->groups == p->out;
}

/* A map, and the square window that slides over it. */
typedef struct {
    int height, width, channels;
    int kernel, stride, pad, dilation;
} dc_conv_source;

/* Whether each pixel of the result reads just the pixel of the same number. */
DC_HOST_DEVICE bool dc_source_is_matrix(const dc_conv_source *s) {
    return s->kernel == 1 && s->stride == 1 && s->pad == 0;
}

/* A convolution as our own kernels see it: a product whose rows are the result's pixels. */
typedef struct {
    int images, height, width, out; /* of the result */
    dc_conv_source source;
    int addend_height, addend_width; /* a smaller addend is enlarged by nearest neighbour */
} dc_conv_shape;

static inline int dc_conv_rows(const dc_conv_shape *s) {
    return s->images * s->height * s->width;
}

/* The CPU's kernels take only f32, and dc_conv_cpu only one group. */
DC_DECLARE_KERNELS(dc_conv);
/* Applies a forward pass's bias, residual and ReLU to out[0], after a bare convolution. */
DC_DECLARE_KERNELS(dc_conv_epilogue);
struct dc_lowering;
DC_BEGIN_C
size_t dc_conv_prepare_cpu(dc_launch *k);
size_t dc_conv_prepare_cuda(dc_launch *k);
bool dc_conv_lower_cuda(struct dc_lowering *l);
size_t dc_grouped_conv_prepare_cpu(dc_launch *k);
void dc_grouped_conv_cpu(const dc_launch *k);
size_t dc_depthwise_prepare_cuda(const dc_launch *k);
void dc_depthwise_cuda(const dc_launch *k);
/* Copies the f32 windows of `count` pixels from `first` on, each as a row of so many values. The
 * map is x; or dy, for the input's gradient. */
void dc_unfold_cuda(const dc_launch *k, void *windows, const void *map, int first, int count,
                    int length);
DC_END_C

/* Moving a weight's values between [O,taps,stored] and the merged groups' [O,taps,merged]. */
typedef struct {
    int groups, in, out; /* before merging; `in` and `out` are one group's */
    int taps, stored, merged;
    bool backward; /* from the merged groups to the single ones */
} dc_group_merge;

/* Where value i of the result comes from, or -1 if it is zero. */
DC_HOST_DEVICE int dc_group_merge_source(const dc_group_merge *m, int i) {
    int columns = m->backward ? m->stored : m->merged;
    int row = i / columns, group = row / m->taps / m->out;
    int start = group * m->in % m->merged; /* of the group, within the merged one */
    int channel = m->backward ? i % columns : i % columns - start;
    if (group >= m->groups || channel < 0 || channel >= m->in) return -1;
    return m->backward ? row * m->merged + start + channel : row * m->stored + channel;
}

DC_DECLARE_KERNELS(dc_merge_groups);

/* One kernel moves runs of channels for all of a deconvolution's ops. A map's padded channels are a
 * whole number of these pieces. */
typedef struct DC_ALIGNED(16) {
    uint32_t words[4];
} dc_piece;

/* From [any, first, second, run] pieces to [any, second, first, run]. With `repeats`, the input
 * lacks the second axis, and serves for all of it. */
typedef struct {
    int first, second, run;
    bool repeats;
} dc_swap_attrs;

static inline int dc_swap_pieces(const dc_launch *k) {
    return (int)(dc_spec_size(k->out_spec[0]) / sizeof(dc_piece));
}

/* The piece of the input that becomes piece i. */
DC_HOST_DEVICE int dc_swap_source(dc_swap_attrs a, int i) {
    int run = i / a.run, first = run % a.first, rest = run / a.first;
    int from = rest / a.second * a.first + first;
    if (!a.repeats) from = from * a.second + rest % a.second;
    return from * a.run + i % a.run;
}

DC_DECLARE_KERNELS(dc_swap_axes);

/* The stem's pixels lie in DC_STEM_PADDED channels, of which it reads the first four. */
enum { DC_STEM_KERNEL = 7, DC_STEM_PADDED = 8, DC_STEM_OUT = 64 };

DC_BEGIN_C
void dc_stem_cuda(const dc_launch *k); /* (images, weight, bias), in bf16 or f16 */
void dc_hopper_stem_cuda(const dc_launch *k);
DC_END_C

#endif
