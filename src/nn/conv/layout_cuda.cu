/* The small kernels around the libraries' convolutions. */
#include "autograd/core/kernel.cuh"
#include "nn/conv/conv_kernels.h"

template <typename T>
static __global__ void epilogue(T *y, const T *bias, const T *residual, bool relu, int channels,
                                int count) {
    DC_GRID_FOR (i, count / 8) {
        dc_vec8 sum = dc_load8(y + 8 * i);
        dc_accumulate8(sum, dc_load8(bias + 8 * i % channels));
        if (residual) dc_accumulate8(sum, dc_load8(residual + 8 * i));
        for (float &value : sum.v) value = relu && value < 0 ? 0 : value;
        dc_store8(y + 8 * i, sum);
    }
}

void dc_conv_epilogue_cuda(const dc_launch *k) {
    const dc_conv_problem &p = DC_ATTRS_AS(dc_conv_problem, k);
    DC_WITH_TYPE(p.result_dtype, T,
                 epilogue<<<dc_grid(k->count / 8), DC_BLOCK, 0, dc_stream(k)>>>(
                     (T *)k->out[0], (const T *)k->in[DC_PRODUCT_BIAS],
                     (const T *)k->in[DC_PRODUCT_ADDEND], p.relu, p.out, k->count));
}

template <typename T>
static __global__ void merge_groups(T *y, const T *x, const dc_group_merge merge, int count) {
    DC_GRID_FOR (i, count) {
        int from = dc_group_merge_source(&merge, i);
        y[i] = from < 0 ? (T)0.0f : x[from];
    }
}

void dc_merge_groups_cuda(const dc_launch *k) {
    DC_WITH_TYPE(
        k->out_spec[0].dtype, T,
        merge_groups<<<dc_grid(k->count), DC_BLOCK, 0, dc_stream(k)>>>(
            (T *)k->out[0], (const T *)k->in[0], DC_ATTRS_AS(dc_group_merge, k), k->count));
}

static __global__ void swap_axes(uint4 *y, const uint4 *x, dc_swap_attrs a, int count) {
    static_assert(sizeof(uint4) == sizeof(dc_piece), "a thread moves one piece");
    DC_GRID_FOR (i, count) y[i] = x[dc_swap_source(a, (int)i)];
}

void dc_swap_axes_cuda(const dc_launch *k) {
    int count = dc_swap_pieces(k);
    swap_axes<<<dc_grid(count), DC_BLOCK, 0, dc_stream(k)>>>(
        (uint4 *)k->out[0], (const uint4 *)k->in[0], DC_ATTRS_AS(dc_swap_attrs, k), count);
}
