/* The small kernels around the libraries' convolutions. */
#include "autograd/core/kernel.cuh"
#include "nn/conv/conv_kernels.h"
#include "nn/pool/resample_kernels.h"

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

/* Both give a block to each row. A window is [tap, channel], as a weight's row is. */
static __global__ void unfold_input(float4 *windows, const float4 *x, dc_conv_problem p, int first,
                                    int length) {
    const dc_pixel at = dc_pixel_at({p.out_height, p.out_width, 0}, first + blockIdx.x);
    const dc_map map = {p.height, p.width, p.in / 4};
    for (int i = threadIdx.x; i < length; i += blockDim.x) {
        const int tap = i / map.channels;
        const int y = at.y * p.stride - p.pad + tap / p.kernel_width * p.dilation;
        const int left = at.x * p.stride - p.pad + tap % p.kernel_width * p.dilation;
        windows[(size_t)blockIdx.x * length + i] =
            y >= 0 && y < p.height && left >= 0 && left < p.width
                ? x[dc_map_offset(map, at.image, y, left) + i % map.channels]
                : float4{};
    }
}

/* What an input pixel gave to is [channel, tap], as a weight's column is. A thread keeps to one
 * tap, so the block has a whole number of threads for each. */
static __global__ void unfold_gradient(float *windows, const float *dy, dc_conv_problem p,
                                       int first, int length) {
    const dc_pixel at = dc_pixel_at({p.height, p.width, 0}, first + blockIdx.x);
    const int taps = p.kernel_height * p.kernel_width;
    for (int tap = threadIdx.x; tap < taps; tap += blockDim.x) {
        const int y = at.y + p.pad - tap / p.kernel_width * p.dilation;
        const int x = at.x + p.pad - tap % p.kernel_width * p.dilation;
        const bool met = y >= 0 && x >= 0 && y % p.stride == 0 && x % p.stride == 0 &&
                         y / p.stride < p.out_height && x / p.stride < p.out_width;
        const int from =
            dc_map_offset({p.out_height, p.out_width, p.out}, at.image, y / p.stride, x / p.stride);
        for (int c = threadIdx.y; c < p.out; c += blockDim.y)
            windows[(size_t)blockIdx.x * length + c * taps + tap] = met ? dy[from + c] : 0;
    }
}

void dc_unfold_cuda(const dc_launch *k, void *windows, const void *map, int first, int count,
                    int length) {
    const dc_conv_problem &p = DC_ATTRS_AS(dc_conv_problem, k);
    const int taps = DC_MIN(p.kernel_height * p.kernel_width, (int)DC_BLOCK);
    if (p.pass == DC_CONV_INPUT_GRAD)
        unfold_gradient<<<count, dim3(taps, DC_BLOCK / taps), 0, dc_stream(k)>>>(
            (float *)windows, (const float *)map, p, first, length);
    else
        unfold_input<<<count, DC_BLOCK / 2, 0, dc_stream(k)>>>(
            (float4 *)windows, (const float4 *)map, p, first, length / 4);
}
