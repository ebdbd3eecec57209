/* quantization.h's conversions, four values at a time. */
#ifndef DC_NN_QUANTIZATION_CUH
#define DC_NN_QUANTIZATION_CUH

#include <cuda_fp8.h>

#include "autograd/core/kernel.cuh"
#include "nn/quantization.h"

/* Runs the statement with `FORMAT` as a constant. */
#define DC_WITH_FORMAT(format, FORMAT, ...)                                                        \
    do {                                                                                           \
        if ((format) == DC_FP8) {                                                                  \
            constexpr dc_byte_format FORMAT = DC_FP8;                                              \
            __VA_ARGS__;                                                                           \
        } else {                                                                                   \
            constexpr dc_byte_format FORMAT = DC_INT8;                                             \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    } while (0)

/* Of the four values times a factor. */
template <dc_byte_format FORMAT>
static __device__ __forceinline__ unsigned dc_bytes_of(float4 x, float factor) {
    x = {x.x * factor, x.y * factor, x.z * factor, x.w * factor};
    if constexpr (FORMAT == DC_FP8) {
        return __nv_cvt_float2_to_fp8x2({x.x, x.y}, __NV_SATFINITE, __NV_E4M3) |
               (unsigned)__nv_cvt_float2_to_fp8x2({x.z, x.w}, __NV_SATFINITE, __NV_E4M3) << 16;
    } else {
        unsigned bytes;
        asm("cvt.pack.sat.s8.s32.b32 %0, %4, %3, 0; cvt.pack.sat.s8.s32.b32 %0, %2, %1, %0;"
            : "=&r"(bytes)
            : "r"(__float2int_rn(x.x)), "r"(__float2int_rn(x.y)), "r"(__float2int_rn(x.z)),
              "r"(__float2int_rn(x.w)));
        return bytes;
    }
}

/* The numbers of the lower two bytes, or of the upper two. fp16 holds them exactly. */
template <dc_byte_format FORMAT>
static __device__ __forceinline__ __half2 dc_two_numbers(unsigned bytes, bool upper) {
    if constexpr (FORMAT == DC_FP8) {
        return __nv_cvt_fp8x2_to_halfraw2(upper ? bytes >> 16 : bytes & 0xFFFF, __NV_E4M3);
    } else { /* from 1024 on, fp16's last bit is worth 1 */
        const unsigned raised = __byte_perm(bytes ^ 0x80808080, 0x64, upper ? 0x4342 : 0x4140);
        return __hsub2(*(const __half2 *)&raised, __float2half2_rn(1024 + 128));
    }
}

/* sum + factor * the four numbers */
template <dc_byte_format FORMAT>
static __device__ __forceinline__ float4 dc_add_bytes(float4 sum, unsigned bytes, float factor) {
    const float2 low = __half22float2(dc_two_numbers<FORMAT>(bytes, false));
    const float2 high = __half22float2(dc_two_numbers<FORMAT>(bytes, true));
    return {fmaf(low.x, factor, sum.x), fmaf(low.y, factor, sum.y), fmaf(high.x, factor, sum.z),
            fmaf(high.y, factor, sum.w)};
}

/* A NaN passes. */
static __device__ __forceinline__ float4 dc_at_least(float4 x, float least) {
    const auto one = [least](float value) { return value < least ? least : value; };
    return {one(x.x), one(x.y), one(x.z), one(x.w)};
}

#endif
