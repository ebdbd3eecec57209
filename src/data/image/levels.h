/* How 16-bit samples become 8-bit ones. Thermal and 12-bit cameras use a small part of the range.
 */
#ifndef DC_DATA_IMAGE_LEVELS_H
#define DC_DATA_IMAGE_LEVELS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

/* The samples that are black and white. A white of 0 stands for 65535. */
typedef struct {
    int black, white;
} dc_levels;

static inline uint8_t dc_narrow_sample(dc_levels levels, int sample) {
    int span = (levels.white ? levels.white : UINT16_MAX) - levels.black + 1;
    return (uint8_t)DC_MIN(256 * DC_MAX(sample - levels.black, 0) / span, UINT8_MAX);
}

/* What the samples of some images span. All are 0 if there are none. */
typedef struct {
    int low, high; /* but for one in 10,000 at each end, which a sensor's dead pixels may be */
    int peak;
} dc_sample_range;

/* `counts` has an entry for each 16-bit value. */
dc_sample_range dc_range_of_histogram(const uint32_t *counts);
dc_sample_range dc_range_union(dc_sample_range a, dc_sample_range b);

bool dc_looks_blank(dc_sample_range range, dc_levels levels);
/* The levels that suit a range, or zeros if it is of no samples. */
dc_levels dc_levels_for(dc_sample_range range);

#endif
