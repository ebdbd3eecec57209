/* The mean of gradients over batches and ranks. Each batch adds its gradients to one flat f32
 * array, which is cut into buckets in about the order that backward fills it. A bucket is summed
 * over the ranks as soon as it is whole, beside the rest of the backward pass. */
#ifndef DC_NN_OPTIM_BUCKETS_H
#define DC_NN_OPTIM_BUCKETS_H

#include "nn/params/parameters.h"

typedef struct dc_buckets dc_buckets;

/* Collective. For those of the first `count` entries that are `chosen`, and `batches` batches a
 * step on each of the device's ranks. The caller owns the result, which is NULL on failure. */
dc_buckets *dc_buckets_new(const dc_parameters *all, const bool *chosen, int count, int batches,
                           size_t bucket_size);
/* Accepts NULL. Free the plans that fill them first. */
void dc_buckets_free(dc_buckets *b);

typedef struct {
    dc_tensor **grads;  /* by the entries' indices; NULL where there is none */
    dc_tensor **losses; /* as many every time */
    int loss_count;
} dc_summed;

/* Records the adding of a batch. A gradient that is not finite is reported to `monitor`, unless
 * that is NULL. Returns whether an entry has a gradient that never had one, and so dc_buckets_sums
 * too. */
bool dc_buckets_fill(dc_buckets *b, dc_tape *t, dc_summed batch, dc_tensor *monitor);
/* Collective. Follows the queueing of each batch. After a step's last it queues the sums over the
 * ranks, and returns true. */
bool dc_buckets_end_batch(dc_buckets *b);
bool dc_buckets_are_between_steps(const dc_buckets *b);
/* The means, as leaves. The caller frees `grads`, which is NULL on failure and holds `losses` too.
 */
dc_summed dc_buckets_sums(const dc_buckets *b, dc_tape *t);

/* For measurements: waits until the batch that was queued last has filled a bucket of gradients,
 * and returns the bucket's bytes; 0 past the last. */
size_t dc_buckets_wait_for(dc_buckets *b, int bucket);

#endif
