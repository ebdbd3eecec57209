/* What .cu files share: launch shapes, and reading any float type as floats. */
#ifndef DC_AUTOGRAD_CORE_KERNEL_CUH
#define DC_AUTOGRAD_CORE_KERNEL_CUH

#include <cuda_bf16.h>

#include "autograd/core/launch.h"

#define DC_INLINE __device__ __forceinline__

enum { DC_BLOCK = 256, DC_WARP = 32 };
constexpr unsigned DC_ALL_LANES = 0xFFFFFFFF;

static inline cudaStream_t dc_stream(const dc_launch *k) {
    return (cudaStream_t)k->device->stream;
}

/* Blocks of DC_BLOCK threads for DC_GRID_FOR over `count` items. */
static inline unsigned dc_grid(int64_t count) {
    return (unsigned)DC_MIN(DC_CEIL_DIV(count, DC_BLOCK), 1 << 20);
}

#define DC_GRID_FOR(i, count)                                                                      \
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < (unsigned)(count);                \
         i += gridDim.x * blockDim.x)

/* Runs the statement with `T` as the float type. */
#define DC_WITH_TYPE(dtype, T, ...)                                                                \
    do {                                                                                           \
        if ((dtype) == DC_BF16) {                                                                  \
            using T = __nv_bfloat16;                                                               \
            __VA_ARGS__;                                                                           \
        } else if ((dtype) == DC_F16) {                                                            \
            using T = __half;                                                                      \
            __VA_ARGS__;                                                                           \
        } else {                                                                                   \
            using T = float;                                                                       \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    } while (0)

/* Eight neighbouring channels, moved 16 bytes at a time. The address is a multiple of 8 items. */
struct dc_vec8 {
    float v[8];
};

static __device__ __forceinline__ dc_vec8 dc_load8(const float *p) {
    float4 a = ((const float4 *)p)[0], b = ((const float4 *)p)[1];
    return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
}

static __device__ __forceinline__ dc_vec8 dc_load8(const __nv_bfloat16 *p) {
    uint4 bits = *(const uint4 *)p;
    unsigned pairs[4] = {bits.x, bits.y, bits.z, bits.w};
    dc_vec8 x;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        x.v[2 * i] = __uint_as_float(pairs[i] << 16);
        x.v[2 * i + 1] = __uint_as_float(pairs[i] & 0xFFFF0000);
    }
    return x;
}

static __device__ __forceinline__ dc_vec8 dc_load8(const __half *p) {
    uint4 bits = *(const uint4 *)p;
    unsigned pairs[4] = {bits.x, bits.y, bits.z, bits.w};
    dc_vec8 x;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        x.v[2 * i] = dc_f16_to_float((uint16_t)pairs[i]);
        x.v[2 * i + 1] = dc_f16_to_float((uint16_t)(pairs[i] >> 16));
    }
    return x;
}

static __device__ __forceinline__ void dc_store8(float *p, const dc_vec8 &x) {
    ((float4 *)p)[0] = make_float4(x.v[0], x.v[1], x.v[2], x.v[3]);
    ((float4 *)p)[1] = make_float4(x.v[4], x.v[5], x.v[6], x.v[7]);
}

static __device__ __forceinline__ void dc_store8(__nv_bfloat16 *p, const dc_vec8 &x) {
    unsigned pairs[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        __nv_bfloat162_raw pair = __floats2bfloat162_rn(x.v[2 * i], x.v[2 * i + 1]);
        pairs[i] = pair.x | (unsigned)pair.y << 16;
    }
    *(uint4 *)p = make_uint4(pairs[0], pairs[1], pairs[2], pairs[3]);
}

static __device__ __forceinline__ void dc_store8(__half *p, const dc_vec8 &x) {
    unsigned pairs[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        __half2_raw pair = __floats2half2_rn(x.v[2 * i], x.v[2 * i + 1]);
        pairs[i] = pair.x | (unsigned)pair.y << 16;
    }
    *(uint4 *)p = make_uint4(pairs[0], pairs[1], pairs[2], pairs[3]);
}

/* sum += weight * x */
static __device__ __forceinline__ void dc_accumulate8(dc_vec8 &sum, const dc_vec8 &x,
                                                      float weight = 1) {
#pragma unroll
    for (int i = 0; i < 8; i++) sum.v[i] = fmaf(weight, x.v[i], sum.v[i]);
}

/* Every thread gets the sum, which is added in a fixed order. All of the warp, or block, calls. */
static __device__ __forceinline__ float dc_warp_sum(float value) {
#pragma unroll
    for (int step = DC_WARP / 2; step; step /= 2)
        value += __shfl_xor_sync(DC_ALL_LANES, value, step);
    return value;
}

static __device__ __forceinline__ float dc_block_sum(float value) {
    __shared__ float warps[DC_WARP];
    unsigned lane = threadIdx.x % DC_WARP;
    value = dc_warp_sum(value);
    __syncthreads(); /* an earlier call may still be reading */
    if (lane == 0) warps[threadIdx.x / DC_WARP] = value;
    __syncthreads();
    return dc_warp_sum(lane < blockDim.x / DC_WARP ? warps[lane] : 0);
}

#endif
