/* Counting a tensor's magnitudes. A value's bin is its exponent and the first five bits of its
 * fraction, so one pass serves, whatever the range turns out to be. */
#ifndef DC_ENGINE_INFER_HISTOGRAM_KERNELS_H
#define DC_ENGINE_INFER_HISTOGRAM_KERNELS_H

#include "autograd/core/launch.h"

enum {
    DC_BIN_SHIFT = 18,
    DC_BINS = 1 << (31 - DC_BIN_SHIFT),
    DC_FINITE_BINS = 0x7F800000 >> DC_BIN_SHIFT /* infinity and NaN have the rest */
};

typedef struct {
    unsigned long long counts[DC_BINS];
} dc_histogram;

DC_HOST_DEVICE int dc_bin_of(float value) {
    return (int)((dc_float_bits(value) & INT32_MAX) >> DC_BIN_SHIFT);
}

/* The attributes are a pointer to a histogram on the device, which it adds to. */
DC_DECLARE_KERNELS(dc_count_magnitudes);

#endif
