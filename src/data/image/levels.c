#include "data/image/levels.h"

enum { ONE_DEAD_IN = 10000, FEWEST_VISIBLE_LEVELS = 16 };

dc_sample_range dc_range_of_histogram(const uint32_t *counts) {
    int64_t total = 0, below = 0;
    for (int value = 0; value <= UINT16_MAX; value++) total += counts[value];
    const int64_t spare = total / ONE_DEAD_IN;
    dc_sample_range range = {0};
    for (int value = 0; below < total; below += counts[value++]) {
        if (below <= spare) range.low = value;
        if (total - below > spare) range.high = value;
        range.peak = value;
    }
    return range;
}

dc_sample_range dc_range_union(dc_sample_range a, dc_sample_range b) {
    if (!a.high != !b.high) a.low = b.low = a.high ? a.low : b.low;
    return (dc_sample_range){DC_MIN(a.low, b.low), DC_MAX(a.high, b.high), DC_MAX(a.peak, b.peak)};
}

bool dc_looks_blank(dc_sample_range range, dc_levels levels) {
    return dc_narrow_sample(levels, range.high) - dc_narrow_sample(levels, range.low) <
           FEWEST_VISIBLE_LEVELS;
}

/* A camera of 8, 10, 12, 14 or 16 bits keeps its own scale, unless that would waste three quarters
 * of the levels. The margins are for images a little warmer or colder than those seen. */
dc_levels dc_levels_for(dc_sample_range range) {
    if (!range.peak) return (dc_levels){0};
    int white = UINT8_MAX, span = range.high - range.low;
    while (white < range.peak) white = 4 * white + 3;
    if (!span || span >= white / 4) return (dc_levels){0, white};
    return (dc_levels){DC_MAX(range.low - span / 8, 0), DC_MIN(range.high + span / 8, white)};
}
