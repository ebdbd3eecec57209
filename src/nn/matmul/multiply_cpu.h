#ifndef DC_NN_MATMUL_MULTIPLY_CPU_H
#define DC_NN_MATMUL_MULTIPLY_CPU_H

#include <cblas.h>
#include <stdbool.h>

/* c [rows, columns] = a b, or c + a b. All three are dense and row-major. */
static inline void dc_multiply(bool transpose_a, bool transpose_b, int rows, int columns, int depth,
                               const float *a, const float *b, bool accumulate, float *c) {
    cblas_sgemm(CblasRowMajor, transpose_a ? CblasTrans : CblasNoTrans,
                transpose_b ? CblasTrans : CblasNoTrans, rows, columns, depth, 1, a,
                transpose_a ? rows : depth, b, transpose_b ? depth : columns, accumulate, c,
                columns);
}

#endif
