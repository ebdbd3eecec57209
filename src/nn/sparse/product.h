/* The product that every sparse convolution is made of, in floats and in int8. */
#ifndef DC_NN_SPARSE_PRODUCT_H
#define DC_NN_SPARSE_PRODUCT_H

#include "nn/sparse/conv_kernels.h"
#include "nn/sparse/sites.h"

/* A plain [rows,O] of that type, for operands as conv_kernels.h has them. `scale` is for int8. */
dc_tensor *dc_multiply_along(dc_tape *t, dc_link link, dc_tensor *x, dc_tensor *weight,
                             dc_tensor *bias, dc_tensor *scale, bool relu, dc_dtype dtype);

/* int8.c. If x is a result of dc_sparse_quantize, its convolution with a weight [O,...,I], as a
 * plain tensor. Otherwise NULL. */
dc_tensor *dc_int8_conv(dc_tape *t, dc_link link, dc_tensor *x, dc_tensor *weight, dc_tensor *bias);

#endif
