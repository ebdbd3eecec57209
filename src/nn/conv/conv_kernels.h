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
    int kernel_height, kernel_width, stride, pad;
    int dtype, result_dtype;
    int has_addend, has_bias, relu;
    int groups; /* `in` and `out` count the channels of all */
} dc_conv_problem;

/* Whether it is a plain product of `images` rows. Those are always stated in this form. */
static inline bool dc_conv_is_product(const dc_conv_problem *p) {
    return p->height == 1 && p->width == 1 && p->kernel_height == 1 && p->kernel_width == 1 &&
           p->pad == 0;
}

DC_DECLARE_KERNELS(dc_conv);
DC_BEGIN_C
size_t dc_conv_prepare_cpu(dc_launch *k);
size_t dc_conv_groups_prepare_cpu(const dc_launch *k);
void dc_conv_groups_cpu(const dc_launch *k);
size_t dc_conv_prepare_cuda(dc_launch *k);
/* Applies bias, residual and ReLU to out[0], where a library has no kernel that does it all. */
void dc_conv_epilogue_cuda(const dc_launch *k);
DC_END_C

#endif
