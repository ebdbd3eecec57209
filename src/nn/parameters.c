#include "nn/parameters.h"

#include <stdlib.h>

#include "base/memo.h"
#include "base/random.h"
#include "nn/update.h"

const dc_layer *dc_parameters_add_layer(dc_parameters *all, dc_layer_options options) {
    dc_ctx *ctx = all->device->ctx;
    dc_layer *layer = dc_ok(ctx) ? dc_pool_alloc(ctx, &all->pool, 1, sizeof *layer) : NULL;
    if (!layer ||
        !dc_grow(ctx, &all->layers, &all->layer_capacity, all->layer_count + 1, sizeof(dc_layer *)))
        return NULL;
    all->layers[all->layer_count++] = layer;
    dc_layer_init(layer, all->device, options);
    return dc_ok(ctx) ? layer : NULL;
}

void dc_parameters_add(dc_parameters *all, dc_parameter parameter) {
    dc_ctx *ctx = all->device->ctx;
    if (dc_ok(ctx) && dc_grow(ctx, &all->items, &all->capacity, all->count + 1, sizeof parameter))
        all->items[all->count++] = parameter;
}

void dc_parameters_release(dc_parameters *all) {
    for (int i = 0; i < all->layer_count; i++) dc_layer_release(all->layers[i]);
    free(all->layers);
    free(all->items);
    dc_pool_release(&all->pool);
    *all = (dc_parameters){0};
}

void dc_parameters_scale_rate(dc_parameters *all, const char *prefix, float factor) {
    for (const dc_parameter *p = all->items; p < all->items + all->count; p++) {
        if (strncmp(p->name, prefix, strlen(prefix)) != 0) continue;
        for (int i = 0; i < all->layer_count; i++)
            if (all->layers[i] == p->layer) all->layers[i]->rate_factor = factor;
    }
}

dc_status dc_parameters_fold(const dc_parameters *all) {
    dc_tape *t = dc_tape_new(all->device);
    for (int i = 0; t && i < all->layer_count; i++) dc_layer_fold(t, all->layers[i]);
    if (t) dc_tape_run(t);
    dc_tape_free(t);
    return dc_ctx_status(all->device->ctx);
}

dc_spec dc_parameter_spec(const dc_parameter *p) {
    const dc_layer_options *o = &p->layer->options;
    if (p->part != DC_WEIGHT) return DC_SPEC(DC_F32, p->rows);
    if (p->transposed) return DC_SPEC(DC_F32, o->in, p->rows, o->kernel_height, o->kernel_width);
    if (p->flat) return DC_SPEC(DC_F32, p->rows, o->in * o->kernel_height * o->kernel_width);
    return DC_SPEC(DC_F32, p->rows, o->in, o->kernel_height, o->kernel_width);
}

bool dc_parameter_trains(const dc_parameter *p) {
    return !p->layer->options.frozen && p->part != DC_MEAN && p->part != DC_VARIANCE;
}

bool dc_parameter_has(const dc_parameter *p, dc_slot slot) {
    return slot == DC_VALUES || (dc_parameter_trains(p) && p->layer->slots[slot].weight.data);
}

static dc_ctx *context_of(const dc_parameter *p) {
    return p->layer->folded_weight.device->ctx;
}

/* The parameter's rows where they lie: f32 [rows], or [rows, kh*kw, padded I] for a weight. */
static dc_buffer locate(const dc_parameter *p, dc_slot slot) {
    const dc_layer_slot *s = &p->layer->slots[slot];
    const int *w = s->weight.spec.dim;
    if (p->part != DC_WEIGHT)
        return (dc_buffer){s->channels.device, DC_SPEC(DC_F32, p->rows),
                           .data = (float *)s->channels.data + (int)p->part * w[0] + p->first_row};
    return (dc_buffer){s->weight.device, DC_SPEC(DC_F32, p->rows, w[1] * w[2], w[3]),
                       .data =
                           (float *)s->weight.data + (int64_t)p->first_row * w[1] * w[2] * w[3]};
}

/* Copies between a weight as it is stored and as it lies, in the direction that `to_stored` says.
 */
static void rearrange(const dc_parameter *p, dc_spec lying, float *to, const float *from,
                      bool to_stored) {
    int64_t in = p->layer->options.in, cells = lying.dim[1], padded = lying.dim[2];
#pragma omp parallel for if (dc_spec_count(lying) > 1 << 16)
    for (int row = 0; row < p->rows; row++) {
        for (int cell = 0; cell < cells; cell++) {
            for (int c = 0; c < in; c++) {
                int64_t stored =
                    (p->transposed ? (int64_t)c * p->rows + row : row * in + c) * cells + cell;
                int64_t lies = (row * cells + cell) * padded + c;
                to[to_stored ? stored : lies] = from[to_stored ? lies : stored];
            }
        }
    }
}

dc_status dc_parameter_read(const dc_parameter *p, dc_slot slot, float *values) {
    dc_buffer rows = locate(p, slot);
    if (p->part != DC_WEIGHT) return dc_buffer_read(&rows, values);
    float *lying = dc_alloc(context_of(p), dc_spec_count(rows.spec), sizeof(float));
    if (lying && dc_buffer_read(&rows, lying) == DC_OK)
        rearrange(p, rows.spec, values, lying, true);
    free(lying);
    return dc_ctx_status(context_of(p));
}

dc_status dc_parameter_write(const dc_parameter *p, dc_slot slot, const float *values) {
    dc_buffer rows = locate(p, slot);
    if (p->part != DC_WEIGHT) return dc_buffer_write(&rows, values);
    float *lying = dc_alloc(context_of(p), dc_spec_count(rows.spec), sizeof(float));
    if (lying) {
        rearrange(p, rows.spec, lying, values, false);
        dc_buffer_write(&rows, lying);
    }
    free(lying);
    return dc_ctx_status(context_of(p));
}

static double draw(dc_initialiser how, uint64_t key, int64_t index) {
    switch (how.kind) {
    case DC_NORMAL: return how.size * dc_random_normal(key, index);
    case DC_UNIFORM: return how.size * (2 * dc_random_uniform(key, index) - 1);
    default: return how.size;
    }
}

dc_status dc_parameter_initialise(const dc_parameter *p, uint64_t seed) {
    uint64_t key =
        dc_random_key(dc_random_key(seed, DC_RANDOM_WEIGHTS), dc_hash(p->name, strlen(p->name)));
    int64_t count = dc_spec_count(dc_parameter_spec(p));
    float *values = dc_alloc(context_of(p), count, sizeof *values);
    if (!values) return dc_ctx_status(context_of(p));
#pragma omp parallel for if (count > 1 << 14)
    for (int64_t i = 0; i < count; i++) values[i] = (float)draw(p->initialiser, key, i);
    dc_status status = dc_parameter_write(p, DC_VALUES, values);
    free(values);
    return status;
}
