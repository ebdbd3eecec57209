#ifndef DC_NN_MATMUL_MULTIPLY_CPU_H
#define DC_NN_MATMUL_MULTIPLY_CPU_H

#include <cblas.h>
#include <omp.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

/* c [rows, columns] = a b, or c + a b. All three are dense and row-major. */
static inline void dc_multiply(bool transpose_a, bool transpose_b, int rows, int columns, int depth,
                               const float *a, const float *b, bool accumulate, float *c) {
#ifdef DC_SERIAL_BLAS /* see cmake/dependencies.cmake */
    const bool is_large = (int64_t)rows * columns * depth > 1 << 20 && !omp_in_parallel();
    const int each = is_large ? DC_CEIL_DIV(rows, omp_get_max_threads()) : DC_MAX(rows, 1);
#pragma omp parallel for if (is_large)
#else
    const int each = DC_MAX(rows, 1);
#endif
    for (int64_t first = 0; first < rows; first += each)
        cblas_sgemm(CblasRowMajor, transpose_a ? CblasTrans : CblasNoTrans,
                    transpose_b ? CblasTrans : CblasNoTrans, (int)DC_MIN(each, rows - first),
                    columns, depth, 1, a + first * (transpose_a ? 1 : depth),
                    transpose_a ? rows : depth, b, transpose_b ? depth : columns, accumulate,
                    c + first * columns, columns);
}

#endif
