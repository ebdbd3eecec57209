/* Numbers in one byte: fp8, which is E4M3, and int8. A byte's number times a scale is its value. */
#ifndef DC_NN_QUANTIZATION_H
#define DC_NN_QUANTIZATION_H

#include <math.h>

#include "autograd/core/dtype.h"

typedef enum { DC_UNQUANTIZED, DC_FP8, DC_INT8 } dc_byte_format;

enum { DC_FP8_MOST = 448, DC_INT8_MOST = 127 };

typedef struct {
    dc_byte_format format;
    float scale;
} dc_quantization;

DC_HOST_DEVICE float dc_byte_most(dc_byte_format format) {
    return format == DC_FP8 ? (float)DC_FP8_MOST : (float)DC_INT8_MOST;
}

/* The nearest, or the even one on a tie. int8 has no NaN, and gives 0 for it. */
DC_HOST_DEVICE uint8_t dc_byte_from_float(dc_byte_format format, float number) {
    if (isnan(number)) return format == DC_FP8 ? 0x7F : 0;
    if (format == DC_INT8) return (uint8_t)(int)rintf(DC_MIN(DC_MAX(number, -128.0f), 127.0f));
    const uint32_t sign = dc_float_bits(number) >> 24 & 0x80;
    const float size = DC_MIN(fabsf(number), (float)DC_FP8_MOST);
    /* Floats near 2^14 are as far apart as the subnormals, so the addition does the rounding. */
    if (size < 0x1p-6f) return (uint8_t)(sign | (dc_float_bits(size + 0x1p14f) & 0xF));
    const uint32_t bits = dc_float_bits(size) - ((127 - 7) << 23);
    return (uint8_t)(sign | (bits + 0x7FFFF + (bits >> 20 & 1)) >> 20);
}

DC_HOST_DEVICE float dc_byte_to_float(dc_byte_format format, uint8_t byte) {
    if (format == DC_INT8) return (int8_t)byte;
    const uint32_t size = byte & 0x7F;
    const float number = size == 0x7F ? NAN
                         : size < 8   ? (float)size * 0x1p-9f
                                      : dc_float_of_bits((size << 20) + ((127 - 7) << 23));
    return byte & 0x80 ? -number : number;
}

static inline void dc_bytes_to_floats(float *values, const uint8_t *bytes, int64_t count,
                                      dc_quantization q) {
    float table[256];
    for (int i = 0; i < 256; i++) table[i] = dc_byte_to_float(q.format, (uint8_t)i) * q.scale;
    for (int64_t i = 0; i < count; i++) values[i] = table[bytes[i]];
}

/* Where value i of a quantized tensor lies. Each 16 channels are in the order 0 1 8 9 2 3 10 11 and
 * so on, since a thread gets those four of a tensor core's result. */
DC_HOST_DEVICE int64_t dc_byte_place(int64_t i) {
    return (i & ~(int64_t)14) | (i & 6) << 1 | (i & 8) >> 2;
}

#endif
