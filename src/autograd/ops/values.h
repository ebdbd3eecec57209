/* Reading, writing and ordering the values of a general op's operands, on either device. */
#ifndef DC_AUTOGRAD_OPS_VALUES_H
#define DC_AUTOGRAD_OPS_VALUES_H

#include <math.h>

#include "autograd/core/launch.h"

/* Towards zero. What int32 cannot hold becomes its nearest, and NaN becomes 0. */
DC_HOST_DEVICE int32_t dc_truncate(float value) {
    if (isnan(value)) return 0;
    return value >= 0x1p31f ? INT32_MAX : value <= -0x1p31f ? INT32_MIN : (int32_t)value;
}

/* Value i of an array of floats or of int32. */
DC_HOST_DEVICE float dc_load_value(const void *values, dc_dtype dtype, int64_t i) {
    return dtype == DC_I32 ? (float)((const int32_t *)values)[i] : dc_load_float(values, dtype, i);
}

DC_HOST_DEVICE void dc_store_value(void *values, dc_dtype dtype, int64_t i, float value) {
    if (dtype == DC_I32)
        ((int32_t *)values)[i] = dc_truncate(value);
    else
        dc_store_float(values, dtype, i, value);
}

/* to[i] = from[j], bit for bit. */
DC_HOST_DEVICE void dc_copy_value(void *to, int64_t i, const void *from, int64_t j,
                                  dc_dtype dtype) {
    if (dtype == DC_F32 || dtype == DC_I32)
        memcpy((uint32_t *)to + i, (const uint32_t *)from + j, sizeof(uint32_t));
    else
        ((uint16_t *)to)[i] = ((const uint16_t *)from)[j];
}

/* A tensor as an op along some neighbouring axes sees it. */
typedef struct {
    int outer, length, inner;
} dc_axis_shape;

/* For the axes from `begin` up to `end`. */
static inline dc_axis_shape dc_axis_shape_of(dc_spec spec, int begin, int end) {
    dc_axis_shape shape = {1, 1, 1};
    for (int i = 0; i < spec.rank; i++)
        *(i < begin ? &shape.outer : i < end ? &shape.length : &shape.inner) *= spec.dim[i];
    return shape;
}

/* An unsigned number that orders as value i does. NaN comes above all else. */
enum { DC_SIGN_SHIFT = 31 };
DC_HOST_DEVICE uint32_t dc_order_of(const void *values, dc_dtype dtype, int64_t i) {
    const uint32_t sign = 1U << DC_SIGN_SHIFT;
    if (dtype == DC_I32) return ((const uint32_t *)values)[i] ^ sign;
    float value = dc_load_float(values, dtype, i);
    uint32_t bits = value == 0 ? 0 : dc_float_bits(value);
    return isnan(value) ? UINT32_MAX : bits & sign ? ~bits : bits | sign;
}

/* The greater key has the greater order, or else the earlier position. No key is 0. */
DC_HOST_DEVICE uint64_t dc_key_of(uint32_t order, int position) {
    return (uint64_t)order << 32 | ~(uint32_t)position;
}

DC_HOST_DEVICE int dc_key_position(uint64_t key) {
    return (int)~(uint32_t)key;
}

#ifdef __CUDACC__
#include "autograd/core/kernel.cuh"

/* Eight neighbouring values as they lie in memory. Fetching and converting are apart, so that a
 * kernel can have several loads in flight. The first value's address is a multiple of 16. */
struct dc_raw8 {
    uint4 part[2];
};

static __device__ __forceinline__ dc_raw8 dc_fetch8(const void *values, dc_dtype dtype, int64_t i) {
    dc_raw8 raw = {};
    bool wide = dtype == DC_F32 || dtype == DC_I32;
    const uint4 *from = (const uint4 *)((const char *)values + i * (wide ? 4 : 2));
    raw.part[0] = from[0];
    if (wide) raw.part[1] = from[1];
    return raw;
}

static __device__ __forceinline__ dc_vec8 dc_convert8(const dc_raw8 &raw, dc_dtype dtype) {
    const uint4 a = raw.part[0], b = raw.part[1];
    const unsigned word[8] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
    dc_vec8 x;
    if (dtype == DC_F32) {
#pragma unroll
        for (int i = 0; i < 8; i++) x.v[i] = __uint_as_float(word[i]);
    } else if (dtype == DC_BF16) {
#pragma unroll
        for (int i = 0; i < 8; i++) x.v[i] = dc_bf16_to_float(word[i / 2] >> i % 2 * 16);
    } else if (dtype == DC_F16) {
#pragma unroll
        for (int i = 0; i < 8; i++) x.v[i] = dc_f16_to_float(word[i / 2] >> i % 2 * 16);
    } else {
#pragma unroll
        for (int i = 0; i < 8; i++) x.v[i] = (float)(int)word[i];
    }
    return x;
}

static __device__ __forceinline__ dc_vec8 dc_load_values8(const void *values, dc_dtype dtype,
                                                          int64_t i) {
    return dc_convert8(dc_fetch8(values, dtype, i), dtype);
}

static __device__ __forceinline__ void dc_store_values8(void *values, dc_dtype dtype, int64_t i,
                                                        dc_vec8 x) {
    if (dtype == DC_I32) {
#pragma unroll
        for (int j = 0; j < 8; j++) x.v[j] = __int_as_float(dc_truncate(x.v[j]));
    }
    DC_WITH_TYPE(dtype, T, dc_store8((T *)values + i, x));
}

static inline bool dc_is_vector_aligned(const void *address) {
    return (uintptr_t)address % sizeof(uint4) == 0;
}

/* Divides a number below 2^31 with a product and a shift. */
struct dc_divisor {
    unsigned value, magic, shift;

    dc_divisor() = default;
    explicit dc_divisor(unsigned by) : value(by), shift(0) {
        while ((1ULL << shift) < by) shift++;
        magic = (unsigned)((1ULL << 32) * ((1ULL << shift) - by) / by + 1);
    }
    /* Returns the remainder, and leaves the quotient in n. */
    __device__ __forceinline__ int split(unsigned &n) const {
        unsigned quotient = (__umulhi(n, magic) + n) >> shift, remainder = n - quotient * value;
        n = quotient;
        return (int)remainder;
    }
};
#endif

#endif
