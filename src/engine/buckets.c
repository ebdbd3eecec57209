#include "engine/buckets.h"

#include <stdlib.h>

#include "autograd/feed.h"
#include "autograd/op.h"
#include "autograd/plan.h"
#include "device/reducer.h"
#include "nn/accumulate.h"
#include "nn/clip.h"
#include "nn/monitor.h"
#include "nn/update.h"

enum { RATES, ADDS, INPUTS };

/* Each part is a leaf of its own, so that layers do not wait for each other. */
typedef struct {
    const dc_layer *layer;
    dc_buffer weight, bias, squares;
    bool has_gradient;
} layer_sums;

struct dc_buckets {
    const dc_setup *setup;
    const dc_buffer *monitor;
    dc_buffer memory, squares; /* the rest are parts of these */
    dc_buffer losses[DC_MAX_LOSSES], gradients, *buckets;
    layer_sums *layers; /* those that train, from the last to the first */
    int loss_count, layer_count, bucket_count;
    dc_feed *feed;
    dc_reducer *reducer;
    dc_plan *update;
};

/* The part that starts at *offset, in bytes, which moves to the next aligned place. */
static dc_buffer carve(const dc_buffer *whole, size_t *offset, dc_spec spec) {
    dc_buffer part = {whole->device, spec,
                      .data = whole->data ? (char *)whole->data + *offset : NULL};
    *offset += DC_ROUND_UP(dc_spec_size(spec), DC_ALIGNMENT);
    return part;
}

static dc_spec floats_in(size_t bytes) {
    return DC_SPEC(DC_F32, (int)(bytes / sizeof(float)));
}

/* Without memory, it only finds the sizes. The losses travel in the first bucket. */
static void lay_out(dc_buckets *b) {
    size_t end = 0, squares_end = 0, bucket_start = 0;
    for (int i = 0; i < DC_MAX_LOSSES; i++)
        b->losses[i] = carve(&b->memory, &end, DC_SPEC(DC_F32, 1));
    size_t gradients_start = end;
    b->bucket_count = 0;
    for (layer_sums *s = b->layers; s < b->layers + b->layer_count; s++) {
        dc_spec weight = s->layer->slots[DC_VALUES].weight.spec;
        s->weight = carve(&b->memory, &end, weight);
        s->bias = carve(&b->memory, &end, DC_SPEC(DC_F32, weight.dim[0]));
        s->squares = carve(&b->squares, &squares_end, s->bias.spec);
        if (end - bucket_start >= b->setup->settings.bucket_size ||
            s == b->layers + b->layer_count - 1)
            b->buckets[b->bucket_count++] =
                carve(&b->memory, &bucket_start, floats_in(end - bucket_start));
    }
    b->gradients = carve(&b->memory, &gradients_start, floats_in(end - gradients_start));
    b->memory.spec = floats_in(end);
    b->squares.spec = floats_in(squares_end);
    if (end / sizeof(float) > INT32_MAX)
        dc_fail(b->setup->ctx, DC_ERR_CONFIG, "the model has more than %d values to train",
                INT32_MAX);
}

static void allocate(dc_buckets *b) {
    dc_device *device = b->setup->device;
    const dc_parameters *all = &b->setup->model->parameters;
    b->layers = dc_alloc(device->ctx, all->layer_count, sizeof *b->layers);
    b->buckets = dc_alloc(device->ctx, all->layer_count, sizeof *b->buckets);
    if (!b->layers || !b->buckets) return;
    for (int i = all->layer_count - 1; i >= 0; i--)
        if (!all->layers[i]->options.frozen) b->layers[b->layer_count++].layer = all->layers[i];
    lay_out(b);
    b->memory = dc_buffer_new(device, b->memory.spec);
    b->squares = dc_buffer_new(device, b->squares.spec);
    lay_out(b);
    b->feed = dc_feed_new(device, (dc_spec[]){[RATES] = DC_STEP_RATES_SPEC, [ADDS] = DC_ADDS_SPEC},
                          INPUTS);
}

dc_buckets *dc_buckets_new(const dc_setup *setup, const dc_buffer *monitor) {
    dc_buckets *b = dc_alloc(setup->ctx, 1, sizeof *b);
    if (b) {
        b->setup = setup;
        b->monitor = monitor;
        allocate(b);
    }
    if (dc_ranks_agree(setup->ctx, setup->ranks) && b)
        b->reducer = dc_reducer_new(setup->device, setup->ranks, b->bucket_count);
    if (dc_ok(setup->ctx)) return b;
    dc_buckets_free(b);
    return NULL;
}

void dc_buckets_free(dc_buckets *b) {
    if (!b) return;
    dc_plan_free(b->update);
    dc_reducer_free(b->reducer);
    dc_feed_free(b->feed);
    dc_buffer_free(&b->memory);
    dc_buffer_free(&b->squares);
    free(b->layers);
    free(b->buckets);
    free(b);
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
    for (int i = 0; b->reducer->mark && i < b->bucket_count; i++) {
        mark_attrs attrs = {b->reducer, i};
        dc_record_update(t, &op, DC_INPUTS(dc_input(t, &b->buckets[i])), DC_NO_INPUTS,
                         DC_ATTRS(attrs));
    }
}

void dc_buckets_record_filling(dc_buckets *b, dc_tape *t, const dc_losses *losses,
                               dc_tensor *monitor) {
    float scale = 1.0f / (float)b->setup->settings.step_batches;
    dc_tensor *adds = dc_input(t, dc_feed_buffer(b->feed, ADDS));
    b->loss_count = losses->count;
    for (int i = 0; i < losses->count; i++)
        dc_accumulate(t, dc_input(t, &b->losses[i]), losses->value[i], scale, adds, monitor);
    for (layer_sums *s = b->layers; s < b->layers + b->layer_count; s++) {
        dc_tensor *weight = dc_grad(dc_input(t, &s->layer->folded_weight));
        dc_tensor *bias = dc_grad(dc_input(t, &s->layer->folded_bias));
        if (!weight) continue;
        s->has_gradient = true;
        dc_accumulate(t, dc_input(t, &s->weight), weight, scale, adds, monitor);
        dc_accumulate(t, dc_input(t, &s->bias), bias, scale, adds, monitor);
    }
    record_marks(b, t);
}

void dc_buckets_begin_batch(dc_buckets *b, bool first, dc_step_rates rates) {
    *(dc_step_rates *)dc_feed_next(b->feed, RATES) = rates;
    *(int32_t *)dc_feed_next(b->feed, ADDS) = !first;
    dc_feed_send(b->feed, sizeof(int32_t));
}

static void record_clipping(const dc_buckets *b, dc_tape *t, float limit) {
    for (const layer_sums *s = b->layers; s < b->layers + b->layer_count; s++)
        dc_layer_square_gradients(t, s->layer, dc_input(t, &s->squares), dc_input(t, &s->weight),
                                  dc_input(t, &s->bias));
    dc_clip(t, dc_input(t, &b->gradients), dc_input(t, &b->squares), limit);
}

static dc_status plan_update(dc_buckets *b) {
    const dc_settings *settings = &b->setup->settings;
    dc_tape *t = dc_tape_new(b->setup->device);
    if (!t) return dc_ctx_status(b->setup->ctx);
    dc_tensor *monitor = dc_input(t, b->monitor), *losses[DC_MAX_LOSSES];
    dc_tensor *rates = dc_input(t, dc_feed_buffer(b->feed, RATES));
    for (int i = 0; i < b->loss_count; i++) losses[i] = dc_input(t, &b->losses[i]);
    dc_watch_losses(t, monitor, losses, b->loss_count);
    if (settings->clip_norm > 0) record_clipping(b, t, settings->clip_norm);
    for (const layer_sums *s = b->layers; s < b->layers + b->layer_count; s++) {
        if (!s->has_gradient) continue;
        dc_add_grad(t, dc_param(t, &s->layer->folded_weight), dc_input(t, &s->weight));
        dc_add_grad(t, dc_param(t, &s->layer->folded_bias), dc_input(t, &s->bias));
        dc_layer_update(t, s->layer, &settings->rule, rates, monitor);
    }
    return dc_plan_new(&b->update, t);
}

void dc_buckets_update(dc_buckets *b) {
    dc_reducer *r = b->reducer;
    for (int i = 0; i < b->bucket_count && dc_ok(b->setup->ctx); i++)
        r->sum(r, i, b->buckets[i].data, dc_spec_count(b->buckets[i].spec));
    if (r->join) r->join(r);
    if (b->update || plan_update(b) == DC_OK) dc_plan_run(b->update);
}

size_t dc_buckets_wait_for(dc_buckets *b, int bucket) {
    if (bucket >= b->bucket_count) return 0;
    if (b->reducer->wait_for) b->reducer->wait_for(b->reducer, bucket);
    return dc_spec_size(b->buckets[bucket].spec);
}
