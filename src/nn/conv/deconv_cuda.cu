#include "autograd/kernel.cuh"
#include "nn/conv/deconv_kernels.h"

static __global__ void swap_axes(uint4 *y, const uint4 *x, dc_swap_attrs a, int count) {
    static_assert(sizeof(uint4) == sizeof(dc_piece), "a thread moves one piece");
    DC_GRID_FOR (i, count) y[i] = x[dc_swap_source(a, (int)i)];
}

void dc_swap_axes_cuda(const dc_launch *k) {
    int count = dc_swap_pieces(k);
    swap_axes<<<dc_grid(count), DC_BLOCK, 0, dc_stream(k)>>>(
        (uint4 *)k->out[0], (const uint4 *)k->in[0], DC_ATTRS_AS(dc_swap_attrs, k), count);
}
