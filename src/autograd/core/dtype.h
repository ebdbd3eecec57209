/* The types of a tensor's values, and converting them on either device. */
#ifndef DC_AUTOGRAD_CORE_DTYPE_H
#define DC_AUTOGRAD_CORE_DTYPE_H

#include <detc/tensor.h>
#include <stddef.h>
#include <string.h>

#include "base/macros.h"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

DC_BEGIN_C

/* Pixels, and structs that kernels share. Programs never see it. */
#define DC_U8 ((dc_dtype)(DC_I32 + 1))

typedef struct {
    const char *name;
    size_t size;
    bool is_float;
} dc_dtype_traits;
extern const dc_dtype_traits dc_dtypes[];

static inline size_t dc_dtype_size(dc_dtype dtype) {
    return dc_dtypes[dtype].size;
}

static inline bool dc_is_float(dc_dtype dtype) {
    return dc_dtypes[dtype].is_float;
}

DC_HOST_DEVICE uint32_t dc_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

DC_HOST_DEVICE float dc_float_of_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* bf16 is the upper half of a float. All rounding is to the nearest, and to even on a tie. */
DC_HOST_DEVICE uint16_t dc_bf16_from_float(float value) {
    uint32_t bits = dc_float_bits(value);
    if ((bits & 0x7FFFFFFF) > 0x7F800000) return 0x7FFF;
    return (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

DC_HOST_DEVICE float dc_bf16_to_float(uint16_t half) {
    return dc_float_of_bits((uint32_t)half << 16);
}

/* fp16 has 5 bits of exponent and 10 of fraction. From 65520 on, a value rounds to infinity. */
DC_HOST_DEVICE uint16_t dc_f16_from_float(float value) {
#ifdef __CUDA_ARCH__
    return __half_as_ushort(__float2half_rn(value));
#else
    uint32_t bits = dc_float_bits(value), sign = bits >> 16 & 0x8000, size = bits & 0x7FFFFFFF;
    if (size > 0x7F800000) return 0x7FFF;
    if (size >= dc_float_bits(65520)) return (uint16_t)(sign | 0x7C00);
    /* Floats near 0.5 are as far apart as fp16's subnormals, so the addition does the rounding. */
    if (size < dc_float_bits(0x1p-14f))
        return (uint16_t)(sign | (dc_float_bits(dc_float_of_bits(size) + 0.5f) & 0x7FF));
    size -= (127 - 15) << 23;
    return (uint16_t)(sign | (size + 0xFFF + (size >> 13 & 1)) >> 13);
#endif
}

DC_HOST_DEVICE float dc_f16_to_float(uint16_t half) {
#ifdef __CUDA_ARCH__
    return __half2float(__ushort_as_half(half));
#else
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, size = (uint32_t)(half & 0x7FFF) << 13;
    if ((half & 0x7C00) == 0x7C00) return dc_float_of_bits(sign | 0x7F800000 | size);
    return dc_float_of_bits(sign | size) * 0x1p112f;
#endif
}

/* Value i of an array of any float type. */
DC_HOST_DEVICE float dc_load_float(const void *values, dc_dtype dtype, int64_t i) {
    if (dtype == DC_F32) return ((const float *)values)[i];
    uint16_t half = ((const uint16_t *)values)[i];
    return dtype == DC_BF16 ? dc_bf16_to_float(half) : dc_f16_to_float(half);
}

DC_HOST_DEVICE void dc_store_float(void *values, dc_dtype dtype, int64_t i, float value) {
    if (dtype == DC_F32)
        ((float *)values)[i] = value;
    else
        ((uint16_t *)values)[i] =
            dtype == DC_BF16 ? dc_bf16_from_float(value) : dc_f16_from_float(value);
}

DC_END_C
#endif
