/* Things are ranked by one integer key each, and the smallest key is the best. Its upper half, the
 * order, stands for a score. Its lower half is the thing's index, so no two keys tie. */
#ifndef DC_CVOPS_BOXES_RANK_H
#define DC_CVOPS_BOXES_RANK_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "base/macros.h"

typedef uint64_t dc_key;

/* Marks a thing that takes no part. */
#define DC_NO_ORDER UINT32_MAX
#define DC_NO_KEY UINT64_MAX

DC_HOST_DEVICE dc_key dc_key_of(uint32_t order, int index) {
    return (dc_key)order << 32 | (uint32_t)index;
}

DC_HOST_DEVICE uint32_t dc_key_order(dc_key key) {
    return (uint32_t)(key >> 32);
}

DC_HOST_DEVICE int dc_key_index(dc_key key) {
    return (int)(key & INT32_MAX);
}

/* Turns a float's bits into an integer that falls as the float rises, and back again. */
DC_HOST_DEVICE uint32_t dc_order_flip(uint32_t bits) {
    return bits >> 31 ? bits : bits ^ INT32_MAX;
}

/* Higher scores come first, and NaN takes no part. */
DC_HOST_DEVICE uint32_t dc_order_of(float score) {
    uint32_t bits;
    score += 0.0f; /* -0 becomes 0 */
    memcpy(&bits, &score, sizeof bits);
    return score <= INFINITY ? dc_order_flip(bits) : DC_NO_ORDER;
}

DC_HOST_DEVICE float dc_key_score(dc_key key) {
    uint32_t bits = dc_order_flip(dc_key_order(key));
    float score;
    memcpy(&score, &bits, sizeof score);
    return score;
}

/* For qsort, on keys or on structs that start with one. */
int dc_key_compare(const void *a, const void *b);

/* Puts the best keys, up to `most` of those that take part, at the front and in order, overwriting
 * others. Returns their number. The GPU's ways of doing this are in rank.cuh. */
int dc_keep_best_keys(dc_key *keys, int count, int most);

#endif
