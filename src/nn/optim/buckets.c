#include "nn/optim/buckets.h"

#include <stdlib.h>

#include "autograd/core/op.h"
#include "device/reducer.h"
#include "nn/optim/control_kernels.h"

/* Each sum is a leaf of its own, so that entries do not wait for each other. */
typedef struct {
    dc_buffer buffer;
    bool has_gradient;
} entry_sum;

struct dc_buckets {
    dc_device *device;
    dc_buffer memory;
    entry_sum *sums;    /* by the entries' indices; parts of the memory */
    dc_buffer *buckets; /* the losses' own memory, and then parts of the other */
    dc_buffer *losses;  /* parts of the first bucket */
    int entry_count, bucket_count, loss_count;
    int batches, batches_done;
    dc_buffer adds; /* 0 for a step's first batch, which replaces what was there */
    dc_reducer *reducer;
};

static dc_spec floats_in(size_t bytes) {
    return DC_SPEC(DC_F32, (int)(bytes / sizeof(float)));
}

/* Without memory, it only finds the sizes. A folded scale's gradient follows from its weight's. */
static void lay_out(dc_buckets *b, const dc_parameters *all, const bool *chosen,
                    size_t bucket_size) {
    size_t end = 0, start = 0;
    b->bucket_count = 1;
    for (int i = b->entry_count - 1; i >= 0; i--) {
        const dc_entry *e = all->entries[i];
        if (chosen[i] && (!e->is_fused_part || e->compute.data)) {
            b->sums[i].buffer = dc_buffer_part(&b->memory, end, e->values.spec);
            end += DC_ROUND_UP(dc_spec_size(e->values.spec), DC_ALIGNMENT);
        }
        if (end == start || (end - start < bucket_size && i > 0)) continue;
        b->buckets[b->bucket_count++] = dc_buffer_part(&b->memory, start, floats_in(end - start));
        start = end;
    }
    b->memory.spec = floats_in(end);
    if (end / sizeof(float) > INT32_MAX)
        dc_fail(b->device->ctx, DC_ERR_MEMORY,
                "gradients can be summed for up to %d values, and the network has more", INT32_MAX);
}

dc_buckets *dc_buckets_new(const dc_parameters *all, const bool *chosen, int count, int batches,
                           size_t bucket_size) {
    dc_device *device = all->device;
    dc_buckets *b = dc_alloc(device->ctx, 1, sizeof *b);
    if (b)
        *b = (dc_buckets){device, .sums = dc_alloc(device->ctx, count, sizeof *b->sums),
                          .buckets = dc_alloc(device->ctx, count + 1, sizeof *b->buckets),
                          .entry_count = count, .batches = batches};
    if (b && b->sums && b->buckets) {
        lay_out(b, all, chosen, bucket_size);
        b->memory = dc_buffer_new(device, b->memory.spec);
        b->adds = dc_buffer_new(device, DC_SPEC(DC_I32, 1));
        lay_out(b, all, chosen, bucket_size);
    }
    if (dc_ranks_agree(device->ctx, device->ranks) && b)
        b->reducer = dc_reducer_new(device, device->ranks, b->bucket_count);
    if (dc_ok(device->ctx)) return b;
    dc_buckets_free(b);
    return NULL;
}

void dc_buckets_free(dc_buckets *b) {
    if (!b) return;
    dc_reducer_free(b->reducer);
    dc_buffer_free(&b->memory);
    dc_buffer_free(&b->adds);
    if (b->buckets) dc_buffer_free(&b->buckets[0]);
    free(b->sums);
    free(b->buckets);
    free(b->losses);
    free(b);
}

static void add_losses(dc_buckets *b, int count) {
    b->buckets[0] = dc_buffer_new(b->device, DC_SPEC(DC_F32, count));
    b->losses = dc_alloc(b->device->ctx, count, sizeof *b->losses);
    for (; b->losses && b->loss_count < count; b->loss_count++)
        b->losses[b->loss_count] =
            dc_buffer_part(&b->buckets[0], b->loss_count * sizeof(float), DC_SPEC(DC_F32, 1));
}

static void accumulate(const dc_buckets *b, dc_tape *t, const dc_buffer *sum, dc_tensor *x,
                       dc_tensor *monitor) {
    static const dc_op op = {.name = "accumulate", DC_KERNELS(dc_accumulate)};
    float factor = 1.0f / (float)(b->batches * dc_rank_count(b->device->ranks));
    if (x) dc_expect_spec(t, &op, x, dc_spec_as(sum->spec, x->spec.dtype));
    dc_record_update(t, &op, DC_INPUTS(dc_input(t, sum)),
                     DC_INPUTS(x, dc_input(t, &b->adds), monitor), DC_ATTRS(factor));
}

typedef struct {
    dc_reducer *reducer;
    int bucket;
} mark_attrs;

static void mark(const dc_launch *k) {
    mark_attrs a = DC_ATTRS_AS(mark_attrs, k);
    a.reducer->mark(a.reducer, a.bucket);
}

/* A mark claims to write its bucket, and so follows just the nodes that fill it. */
static void record_marks(const dc_buckets *b, dc_tape *t) {
    static const dc_op op = {.name = "mark_bucket", .cpu = mark, .cuda = mark};
    for (int i = !b->loss_count; b->reducer->mark && i < b->bucket_count; i++) {
        mark_attrs attrs = {b->reducer, i};
        dc_record_update(t, &op, DC_INPUTS(dc_input(t, &b->buckets[i])), DC_NO_INPUTS,
                         DC_ATTRS(attrs));
    }
}

bool dc_buckets_fill(dc_buckets *b, dc_tape *t, dc_summed batch, dc_tensor *monitor) {
    if (batch.loss_count && !b->losses) add_losses(b, batch.loss_count);
    for (int i = 0; i < b->loss_count; i++)
        accumulate(b, t, &b->losses[i], batch.losses[i], monitor);
    bool grew = false;
    for (int i = b->entry_count - 1; i >= 0; i--) {
        entry_sum *sum = &b->sums[i];
        if (!sum->buffer.data) continue;
        grew |= batch.grads[i] && !sum->has_gradient;
        sum->has_gradient |= batch.grads[i] != NULL;
        accumulate(b, t, &sum->buffer, batch.grads[i], monitor);
    }
    record_marks(b, t);
    return grew;
}

bool dc_buckets_end_batch(dc_buckets *b) {
    b->batches_done = (b->batches_done + 1) % b->batches;
    if (b->batches > 1)
        dc_device_fill(b->device, b->adds.data, b->batches_done > 0, sizeof(int32_t));
    if (b->batches_done) return false;
    dc_reducer *r = b->reducer;
    for (int i = !b->loss_count; i < b->bucket_count && dc_ok(b->device->ctx); i++)
        r->sum(r, i, b->buckets[i].data, dc_spec_count(b->buckets[i].spec));
    if (r->join) r->join(r);
    return true;
}

bool dc_buckets_are_between_steps(const dc_buckets *b) {
    return b->batches_done == 0;
}

dc_summed dc_buckets_sums(const dc_buckets *b, dc_tape *t) {
    dc_tensor **all = dc_alloc(b->device->ctx, b->entry_count + b->loss_count, sizeof(dc_tensor *));
    if (!all) return (dc_summed){0};
    for (int i = 0; i < b->entry_count; i++)
        if (b->sums[i].has_gradient) all[i] = dc_input(t, &b->sums[i].buffer);
    for (int i = 0; i < b->loss_count; i++) all[b->entry_count + i] = dc_input(t, &b->losses[i]);
    return (dc_summed){all, all + b->entry_count, b->loss_count};
}

size_t dc_buckets_wait_for(dc_buckets *b, int bucket) {
    if (++bucket >= b->bucket_count) return 0;
    if (b->reducer->wait_for) b->reducer->wait_for(b->reducer, bucket);
    return dc_spec_size(b->buckets[bucket].spec);
}
