/* Moving a weight's values between its groups' layout and the merged groups'. */
#ifndef DC_NN_CONV_GROUPED_KERNELS_H
#define DC_NN_CONV_GROUPED_KERNELS_H

#include "autograd/launch.h"

typedef struct {
    int groups, width, padded_width, merged, taps;
    bool backward; /* from the merged groups to the single ones */
} dc_group_merge;

/* Where value i of the result comes from, or -1 if it is zero. */
DC_HOST_DEVICE int dc_group_merge_source(const dc_group_merge *b, int i) {
    int columns = b->backward ? b->padded_width : b->merged;
    int row = i / columns, group = row / b->taps / b->width;
    int start = group * b->width % b->merged; /* of the group, within the merged one */
    int channel = b->backward ? i % columns : i % columns - start;
    if (group >= b->groups || channel < 0 || channel >= b->width) return -1;
    return b->backward ? row * b->merged + start + channel : row * b->padded_width + channel;
}

DC_DECLARE_KERNELS(dc_merge_groups);

#endif
