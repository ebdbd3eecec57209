#include "autograd/core/kernel.cuh"
#include "cvops/loss/losses_kernels.h"

enum { SUM_THREADS = 1024, WARPS = 4 };

/* One block will do: only the log waits for the sum. */
static __global__ void __launch_bounds__(SUM_THREADS)
    sum_rows(float *y, const __grid_constant__ dc_loss loss, int rows) {
    float sum = 0;
    DC_GRID_FOR (row, rows) sum += dc_loss_of_row(&loss, row);
    sum = dc_block_sum(sum);
    if (threadIdx.x == 0) *y = sum * dc_loss_scale(&loss);
}

void dc_loss_cuda(const dc_launch *k) {
    dc_loss loss = dc_loss_of(k);
    sum_rows<<<1, SUM_THREADS, 0, dc_stream(k)>>>((float *)k->out[0], loss,
                                                  loss.attrs.images * loss.attrs.slots);
}

/* A warp for each row. */
static __global__ void grad_rows(float *grad, bool adds, const float *dy,
                                 const __grid_constant__ dc_loss loss, int rows) {
    int row = blockIdx.x * WARPS + threadIdx.y;
    if (row < rows)
        dc_loss_grad_row(&loss, row, *dy * dc_loss_scale(&loss), grad, adds, threadIdx.x, DC_WARP);
}

void dc_loss_grad_cuda(const dc_launch *k) {
    dc_loss loss = dc_loss_of(k);
    int rows = loss.attrs.images * loss.attrs.slots;
    grad_rows<<<DC_CEIL_DIV(rows, WARPS), dim3(DC_WARP, WARPS), 0, dc_stream(k)>>>(
        (float *)k->out[0], k->in[DC_LOSS_IN_GRAD] != NULL, (const float *)k->in[DC_LOSS_IN_DY],
        loss, rows);
}
