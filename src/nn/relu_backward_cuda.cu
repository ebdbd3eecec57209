#include "autograd/core/kernel.cuh"
#include "nn/relu_backward.h"

enum { ROWS_IN_FLIGHT = 4 };

/* A thread owns eight columns. Block (x, s) takes every gridDim.y-th group of blockDim.y rows, from
 * the last to the first: the end of dy was written last and is in the cache, and the next kernel
 * starts at the beginning. */
template <typename From, typename To>
static __global__ void relu_backward(To *values, float *sums, const From *dy, const From *y,
                                     int rows, int columns) {
    __shared__ __align__(16) float partial[DC_BLOCK * 8]; /* [blockDim.y, width] */
    int width = 8 * blockDim.x, column = blockIdx.x * width + 8 * threadIdx.x;
    int step = gridDim.y * blockDim.y,
        row = rows - 1 - (int)(blockIdx.y * blockDim.y + threadIdx.y);
    dc_vec8 sum = {};
    for (; row >= 0 && column < columns; row -= ROWS_IN_FLIGHT * step) {
        dc_vec8 value[ROWS_IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < ROWS_IN_FLIGHT; i++) {
            int at = (row >= i * step ? row - i * step : row) * columns + column;
            value[i] = dc_load8(dy + at);
            if (!y) continue;
            dc_vec8 output = dc_load8(y + at);
#pragma unroll
            for (int j = 0; j < 8; j++) value[i].v[j] = output.v[j] > 0 ? value[i].v[j] : 0;
        }
#pragma unroll
        for (int i = 0; i < ROWS_IN_FLIGHT; i++) {
            if (row < i * step) break;
            if (values) dc_store8(values + (row - i * step) * columns + column, value[i]);
            dc_accumulate8(sum, value[i]);
        }
    }
    dc_store8(partial + threadIdx.y * width + 8 * threadIdx.x, sum);
    __syncthreads();

    int mine = threadIdx.y * blockDim.x + threadIdx.x;
    column = blockIdx.x * width + mine;
    if (mine >= width || column >= columns) return;
    float total = 0;
    for (unsigned r = 0; r < blockDim.y; r++) total += partial[r * width + mine];
    sums[blockIdx.y * columns + column] = total;
}

template <typename From, typename To>
static void launch(const dc_launch *k, To *values, void *sums, int slices, int most_columns) {
    int columns = dc_spec_columns(k->in_spec[0]), across = 1;
    while (8 * across < DC_MIN(columns, most_columns)) across *= 2;
    dim3 grid(DC_CEIL_DIV(columns, 8 * across), slices), block(across, DC_BLOCK / across);
    relu_backward<<<grid, block, 0, dc_stream(k)>>>(values, (float *)sums, (const From *)k->in[0],
                                                    (const From *)k->in[1],
                                                    dc_spec_rows(k->in_spec[0]), columns);
}

void dc_relu_backward_cuda(const dc_launch *k) {
    DC_WITH_TYPE(k->in_spec[0].dtype, From,
                 DC_WITH_TYPE(k->out_spec[0].dtype, To,
                              launch<From>(k, (To *)k->out[0], k->out[1], k->out_spec[1].dim[0],
                                           DC_SUMMED_COLUMNS)));
}

void dc_slice_sums_cuda(const dc_launch *k) {
    DC_WITH_TYPE(k->in_spec[0].dtype, T,
                 launch<T>(k, (T *)NULL, k->out[0], k->out_spec[0].dim[0], DC_SUMMED_COLUMNS));
}

void dc_column_sums_cuda(const dc_launch *k) {
    launch<float>(k, (float *)NULL, k->out[0], 1, 32); /* narrow, for more blocks */
}
