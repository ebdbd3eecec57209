#include "nn/matmul/matmul_kernels.h"
#include "nn/matmul/multiply_cpu.h"
#include "nn/operands.h"

/* BLAS gives a product of fewer multiplications than this to one thread. */
enum { SMALL_PRODUCT = 1 << 18 };
/* For no more than this, a call to BLAS costs more than the arithmetic: it takes a lock. */
enum { TINY_PRODUCT = 64 };

static void multiply_tiny(const dc_matmul_problem *p, const float *a, const float *b, bool adds,
                          float *c) {
    for (int i = 0; i < p->rows; i++) {
        for (int j = 0; j < p->columns; j++, c++) {
            float sum = adds ? *c : 0;
            for (int d = 0; d < p->depth; d++)
                sum += a[p->transpose_first ? d * p->rows + i : i * p->depth + d] *
                       b[p->transpose_second ? j * p->depth + d : d * p->columns + j];
            *c = sum;
        }
    }
}

static void multiply_batch(const dc_launch *k, int64_t batch) {
    const dc_matmul_problem *p = k->attrs;
    const float *first = k->in[DC_PRODUCT_FIRST], *second = k->in[DC_PRODUCT_SECOND];
    const float *addend = k->in[DC_PRODUCT_ADDEND], *bias = k->in[DC_PRODUCT_BIAS];
    const int64_t size = (int64_t)p->rows * p->columns;
    float *result = (float *)k->out[0] + batch * size;
    if (addend) memcpy(result, addend + batch * size, sizeof(float) * size);
    first += batch * p->rows * p->depth;
    second += batch * p->depth * p->columns;
    if (size * p->depth <= TINY_PRODUCT)
        multiply_tiny(p, first, second, addend, result);
    else
        dc_multiply(p->transpose_first, p->transpose_second, p->rows, p->columns, p->depth, first,
                    second, addend, result);
    for (int64_t at = 0; bias && at < size; at += p->columns)
        for (int c = 0; c < p->columns; c++) result[at + c] += bias[c];
}

static void multiply(const dc_launch *k) {
    const dc_matmul_problem *p = k->attrs;
    const int64_t work = (int64_t)p->rows * p->columns * p->depth;
    if (work >= SMALL_PRODUCT || work * p->batches < SMALL_PRODUCT) {
        for (int batch = 0; batch < p->batches; batch++) multiply_batch(k, batch);
        return;
    }
#pragma omp parallel for
    for (int batch = 0; batch < p->batches; batch++) multiply_batch(k, batch);
}
DC_DEFINE_WIDENED(dc_matmul, multiply);
