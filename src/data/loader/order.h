/* The order in which an epoch visits the training images: a pure function of its options. */
#ifndef DC_DATA_LOADER_ORDER_H
#define DC_DATA_LOADER_ORDER_H

#include "data/dataset/dataset.h"

typedef struct {
    uint64_t seed;
    int epoch;
    int batch_size;       /* per rank */
    int rank, rank_count; /* 0 and 1 for one device */
    int sorted_batches;   /* each run of this many batches is sorted by shape; 0 or 1: none is */
    int accumulation; /* batches a step, for which a rank takes the shares of as many; 0 for 1 */
} dc_order_options;

/* One rank's share of the epoch. */
typedef struct {
    int *indices;         /* of images; for free() */
    int count;            /* a multiple of the batch size, and the same for every epoch and rank */
    const int *positions; /* of each among all ranks' shares; freed with `indices` */
} dc_order;

/* No batch mixes wide images with others, so a few images repeat to fill the last ones. */
DC_MUST_CHECK dc_status dc_order_make(dc_ctx *ctx, dc_order *out, const dc_dataset *set,
                                      const dc_selection *selection,
                                      const dc_order_options *options);

/* Every image's index, from the tallest shape to the widest, for free(); NULL on failure. Images
 * of one shape get one size, so batches taken from this list have next to no padding. */
int *dc_order_by_shape(dc_ctx *ctx, const dc_dataset *set);

#endif
