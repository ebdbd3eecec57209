/* Randomness as a function: a key names a stream, and any element of it is computed directly.
 * Keys are derived from the seed by dc_random_key(dc_random_key(seed, purpose), epoch) and so on,
 * so no result depends on the order in which threads or steps ask. */
#ifndef DC_BASE_RANDOM_H
#define DC_BASE_RANDOM_H

#include <math.h>
#include <stdint.h>

#include "base/macros.h"

/* Stored runs depend on these values: add new purposes at the end. */
typedef enum {
    DC_RANDOM_WEIGHTS = 1,
    DC_RANDOM_ORDER,
    DC_RANDOM_IMAGE,
    DC_RANDOM_FLIP,
    DC_RANDOM_ANCHORS,
    DC_RANDOM_ROIS,
    DC_RANDOM_HOLDOUT,
    DC_RANDOM_SCALE,
    DC_RANDOM_CROP,
    DC_RANDOM_COLOUR,
    DC_RANDOM_VERTICAL_FLIP,
    DC_RANDOM_TURN,
    DC_RANDOM_MOSAIC,
    DC_RANDOM_ZOOM
} dc_random_purpose;

/* SplitMix64's finaliser. */
DC_HOST_DEVICE uint64_t dc_random_mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9U;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBU;
    return x ^ (x >> 31);
}

/* Element `index` of the stream: 64 random bits, which serve as a further key too. */
DC_HOST_DEVICE uint64_t dc_random_key(uint64_t key, uint64_t index) {
    return dc_random_mix(dc_random_mix(key) + (index + 1) * 0x9E3779B97F4A7C15U);
}

/* Uniform in [0, 1). */
DC_HOST_DEVICE double dc_random_uniform(uint64_t key, uint64_t index) {
    return (double)(dc_random_key(key, index) >> 11) * 0x1p-53;
}

/* Standard normal, by Box and Muller's transform. */
DC_HOST_DEVICE double dc_random_normal(uint64_t key, uint64_t index) {
    double radius = sqrt(-2 * log(1 - dc_random_uniform(key, 2 * index)));
    return radius * cos(6.283185307179586 * dc_random_uniform(key, 2 * index + 1));
}

#endif
