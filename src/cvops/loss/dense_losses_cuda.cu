#include "autograd/core/kernel.cuh"
#include "cvops/loss/dense_losses_kernels.h"

/* The shape alone decides, so the order of the sums is the same on every card. */
static int block_count(const dc_dense_loss &loss) {
    int blocks = dc_grid(loss.attrs.first_value[loss.attrs.grid.levels]);
    return DC_MIN(blocks, (int)DC_DENSE_LOSS_PARTS);
}

static __global__ void sum_terms(float *parts, const __grid_constant__ dc_dense_loss loss) {
    float sum = 0;
    DC_GRID_FOR (i, loss.attrs.first_value[loss.attrs.grid.levels]) {
        int level = dc_dense_loss_level(&loss, i);
        sum += dc_dense_loss_term(&loss, level, i - loss.attrs.first_value[level]).value;
    }
    sum = dc_block_sum(sum);
    if (threadIdx.x == 0) parts[blockIdx.x] = sum;
}

static __global__ void sum_parts(float *y, const float *parts, int count,
                                 const __grid_constant__ dc_dense_loss loss) {
    float sum = 0;
    DC_GRID_FOR (i, count) sum += parts[i];
    sum = dc_block_sum(sum);
    if (threadIdx.x == 0) *y = sum * dc_dense_loss_scale(&loss);
}

void dc_dense_loss_cuda(const dc_launch *k) {
    dc_dense_loss loss = dc_dense_loss_of(k);
    float *parts = (float *)k->scratch;
    sum_terms<<<block_count(loss), DC_BLOCK, 0, dc_stream(k)>>>(parts, loss);
    sum_parts<<<1, DC_BLOCK, 0, dc_stream(k)>>>((float *)k->out[0], parts, block_count(loss), loss);
}

template <typename T>
static __global__ void write_slopes(const __grid_constant__ dc_dense_loss loss) {
    float scale = *loss.dy * dc_dense_loss_scale(&loss);
    DC_GRID_FOR (i, loss.attrs.first_value[loss.attrs.grid.levels]) {
        int level = dc_dense_loss_level(&loss, i), at = i - loss.attrs.first_value[level];
        ((T *)loss.grads[level])[at] = (T)(scale * dc_dense_loss_term(&loss, level, at).slope);
    }
}

void dc_dense_loss_grad_cuda(const dc_launch *k) {
    dc_dense_loss loss = dc_dense_loss_of(k);
    DC_WITH_TYPE(loss.dtype, T,
                 write_slopes<T><<<block_count(loss), DC_BLOCK, 0, dc_stream(k)>>>(loss));
}
