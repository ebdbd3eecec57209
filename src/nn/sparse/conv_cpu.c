/* For each offset, the CPU gathers the rows that have a neighbour there, and BLAS multiplies. */
#include "nn/matmul/multiply_cpu.h"
#include "nn/operands.h"
#include "nn/sparse/conv_kernels.h"

typedef struct {
    int count;
    int32_t rows[DC_GATHERED_ROWS], neighbours[DC_GATHERED_ROWS];
} pairs;

static int rows_in_use(const dc_launch *k) {
    return *(const int32_t *)k->in[DC_SPARSE_COUNT];
}

static int32_t neighbour(const dc_launch *k, int64_t offset, int row) {
    return (
        (const int32_t *)k->in[DC_SPARSE_TABLE])[offset * k->in_spec[DC_SPARSE_TABLE].dim[1] + row];
}

static void find_pairs(const dc_launch *k, int offset, int first, pairs *p) {
    p->count = 0;
    for (int row = first; row < DC_MIN(first + DC_GATHERED_ROWS, rows_in_use(k)); row++) {
        p->rows[p->count] = row;
        p->neighbours[p->count] = neighbour(k, offset, row);
        p->count += p->neighbours[p->count] != DC_NO_ROW;
    }
}

static void gather(float *to, const float *from, const int32_t *rows, int count, int64_t width) {
    for (int i = 0; i < count; i++)
        memcpy(to + i * width, from + rows[i] * width, sizeof(float) * width);
}

static void multiply_floats(const dc_launch *k) {
    const int *dim = k->in_spec[DC_SPARSE_WEIGHT].dim, out = dim[0], offsets = dim[1], in = dim[2];
    const float *weight = k->in[DC_SPARSE_WEIGHT], *bias = k->in[DC_SPARSE_BIAS];
    float *y = memset(k->out[0], 0, dc_spec_size(k->out_spec[0]));
    float *gathered = k->scratch, *products = gathered + (int64_t)DC_GATHERED_ROWS * in;
    for (int64_t row = 0; bias && row < rows_in_use(k); row++)
        memcpy(y + row * out, bias, sizeof(float) * out);
    pairs p;
    for (int first = 0; first < rows_in_use(k); first += DC_GATHERED_ROWS) {
        for (int offset = 0; offset < offsets; offset++) {
            find_pairs(k, offset, first, &p);
            if (p.count == 0) continue;
            const int64_t tap =
                DC_ATTRS_AS(dc_sparse_product, k).mirrored ? offsets - 1 - offset : offset;
            gather(gathered, k->in[DC_SPARSE_X], p.neighbours, p.count, in);
            cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, p.count, out, in, 1, gathered, in,
                        weight + tap * in, offsets * in, 0, products, out);
            for (int64_t i = 0; i < p.count; i++) {
                float *sums = y + (int64_t)p.rows[i] * out;
                for (int c = 0; c < out; c++) sums[c] += products[i * out + c];
            }
        }
    }
}

static int32_t int8_sum(const dc_launch *k, int row, int64_t filter) {
    const int *dim = k->in_spec[DC_SPARSE_WEIGHT].dim;
    int32_t sum = 0;
    for (int offset = 0; offset < dim[1]; offset++) {
        const int64_t other = neighbour(k, offset, row);
        if (other == DC_NO_ROW) continue;
        const int8_t *x = (const int8_t *)k->in[DC_SPARSE_X] + other * dim[2];
        const int8_t *w =
            (const int8_t *)k->in[DC_SPARSE_WEIGHT] + (filter * dim[1] + offset) * dim[2];
        for (int c = 0; c < dim[2]; c++) sum += x[c] * w[c];
    }
    return sum;
}

static void multiply_int8(const dc_launch *k) {
    const dc_spec y = k->out_spec[0];
    const float *scale = k->in[DC_SPARSE_SCALE], *bias = k->in[DC_SPARSE_BIAS];
    const int rows = rows_in_use(k);
    memset(k->out[0], 0, dc_spec_size(y));
#pragma omp parallel for
    for (int row = 0; row < rows; row++) {
        for (int64_t c = 0, at = (int64_t)row * y.dim[1]; c < y.dim[1]; c++, at++) {
            const float value = dc_scaled_sum(int8_sum(k, row, c), scale[c], bias ? bias[c] : 0,
                                              DC_ATTRS_AS(dc_sparse_product, k).relu);
            if (y.dtype == DC_U8)
                ((int8_t *)k->out[0])[at] = dc_round_to_int8(value);
            else
                dc_store_float(k->out[0], y.dtype, at, value);
        }
    }
}

void dc_sparse_multiply_cpu(const dc_launch *k) {
    if (k->in_spec[DC_SPARSE_X].dtype == DC_U8)
        multiply_int8(k);
    else
        dc_run_widened(k, multiply_floats, false);
}

static void weight_grad(const dc_launch *k) {
    const int *dim = k->out_spec[0].dim, out = dim[0], offsets = dim[1], in = dim[2];
    float *dw = memset(k->out[0], 0, dc_spec_size(k->out_spec[0]));
    float *x = k->scratch, *dy = x + (int64_t)DC_GATHERED_ROWS * in;
    pairs p;
    for (int first = 0; first < rows_in_use(k); first += DC_GATHERED_ROWS) {
        for (int offset = 0; offset < offsets; offset++) {
            find_pairs(k, offset, first, &p);
            if (p.count == 0) continue;
            gather(x, k->in[DC_SPARSE_X], p.neighbours, p.count, in);
            gather(dy, k->in[DC_SPARSE_WEIGHT], p.rows, p.count, out);
            cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, out, in, p.count, 1, dy, out, x,
                        in, 1, dw + (int64_t)offset * in, offsets * in);
        }
    }
}
DC_DEFINE_WIDENED(dc_sparse_weight_grad, weight_grad);
