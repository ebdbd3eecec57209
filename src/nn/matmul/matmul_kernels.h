#ifndef DC_NN_MATMUL_MATMUL_KERNELS_H
#define DC_NN_MATMUL_MATMUL_KERNELS_H

#include "autograd/core/launch.h"

/* The inputs of a product, and of a convolution. The addend and the bias may be NULL. */
enum { DC_PRODUCT_ADDEND, DC_PRODUCT_FIRST, DC_PRODUCT_SECOND, DC_PRODUCT_BIAS };
enum { DC_PRODUCT_WEIGHTS = 1 << DC_PRODUCT_SECOND | 1 << DC_PRODUCT_BIAS }; /* for a dc_op */

/* relu(first [rows, depth] second [depth, columns] + addend + bias), for each of the batches. An
 * operand that is transposed lies the other way in memory. */
typedef struct {
    int batches, rows, columns, depth;
    int transpose_first, transpose_second;
    int dtype, result_dtype;
    int has_addend, has_bias;
    int relu; /* only with a bias, and on a GPU */
} dc_matmul_problem;

enum { DC_FEW_ROWS_MULTIPLE = 32 }; /* of the columns and the depth */

DC_DECLARE_KERNELS(dc_matmul);
DC_BEGIN_C
size_t dc_matmul_prepare_cuda(dc_launch *k);
size_t dc_few_rows_prepare_cuda(const dc_launch *k);
void dc_few_rows_cuda(const dc_launch *k);
DC_END_C

#endif
