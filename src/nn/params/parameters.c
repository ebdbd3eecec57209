#include "nn/params/parameters.h"

#include <stdlib.h>

#include "base/random.h"
#include "nn/params/update.h"

dc_entry *dc_parameters_add_entry(dc_parameters *all, dc_entry_role role, dc_spec spec) {
    dc_ctx *ctx = all->device->ctx;
    dc_entry *e = dc_ok(ctx) ? dc_pool_alloc(ctx, &all->pool, 1, sizeof *e) : NULL;
    if (!e || !dc_grow(ctx, &all->entries, &all->entry_capacity, all->entry_count + 1,
                       sizeof(dc_entry *)))
        return NULL;
    *e = (dc_entry){role, .index = all->entry_count, .values = dc_buffer_new(all->device, spec)};
    e->values.is_weight = true;
    all->entries[all->entry_count++] = e;
    return dc_ok(ctx) ? e : NULL;
}

void dc_entry_add_copy(dc_entry *e, dc_dtype dtype) {
    if (!e) return;
    e->compute = dc_buffer_new(e->values.device, dc_spec_as(e->values.spec, dtype));
    e->compute.is_weight = true;
}

void dc_parameters_add(dc_parameters *all, dc_parameter parameter) {
    dc_ctx *ctx = all->device->ctx;
    if (dc_ok(ctx) && dc_grow(ctx, &all->items, &all->capacity, all->count + 1, sizeof parameter) &&
        dc_memo_add(ctx, &all->places, parameter.name, strlen(parameter.name), &all->count,
                    sizeof all->count, NULL))
        all->items[all->count++] = parameter;
}

const dc_parameter *dc_parameters_find(const dc_parameters *all, const char *name) {
    const int *place = dc_memo_find(&all->places, name, strlen(name));
    return place ? &all->items[*place] : NULL;
}

void dc_parameters_release(dc_parameters *all) {
    for (int i = 0; i < all->entry_count; i++) {
        dc_buffer_free(&all->entries[i]->values);
        dc_buffer_free(&all->entries[i]->compute);
    }
    free(all->entries);
    free(all->items);
    dc_memo_release(&all->places);
    dc_memo_release(&all->owned);
    dc_pool_release(&all->pool);
    *all = (dc_parameters){0};
}

dc_status dc_parameters_refresh(const dc_parameters *all) {
    dc_tape *t = dc_tape_new(all->device);
    for (int i = 0; t && i < all->entry_count; i++) dc_entry_refresh(t, all->entries[i]);
    dc_tape_run(t);
    dc_tape_free(t);
    return dc_ctx_status(all->device->ctx);
}

void dc_parameters_drop_masters(dc_parameters *all) {
    for (int i = 0; i < all->entry_count; i++)
        if (all->entries[i]->bias) dc_buffer_free(&all->entries[i]->values);
}

dc_tensor *dc_entry_tensor(dc_tape *t, const dc_entry *e) {
    if (!e) return NULL;
    bool is_fused = e->compute.data && (e->bias || e->is_fused_part);
    const dc_buffer *leaf = is_fused ? &e->compute : &e->values;
    dc_tensor *x = dc_entry_trains(e) ? dc_param(t, leaf) : dc_input(t, leaf);
    if (!is_fused && e->compute.data && dc_tape_ok(t)) x->compute = &e->compute;
    return x;
}

dc_entry dc_entry_first_rows(const dc_entry *e, int rows) {
    dc_spec spec = e->values.spec;
    spec.dim[0] = rows;
    return (dc_entry){.frozen = true,
                      .values = dc_buffer_part(&e->values, 0, spec),
                      .compute =
                          dc_buffer_part(&e->compute, 0, dc_spec_as(spec, e->compute.spec.dtype))};
}

/* Between the stored shape and the entry's */

static int rows_of(const dc_parameter *p) {
    return p->spec.dim[p->layout == DC_CHANNELS_LAST_TRANSPOSED];
}

static int64_t row_size_of(const dc_parameter *p) {
    return dc_spec_count(p->entry->values.spec) / p->entry->values.spec.dim[0];
}

/* Copies the parameter's rows, in the direction that `to_stored` says. */
static void rearrange(const dc_parameter *p, float *to, const float *from, bool to_stored) {
    int64_t count = dc_spec_count(p->spec);
    if (p->layout == DC_AS_STORED) {
        memcpy(to, from, count * sizeof *to);
        return;
    }
    const int *w = p->entry->values.spec.dim, rows = rows_of(p);
    const int64_t cells = (int64_t)w[1] * w[2], in = count / rows / cells, padded = w[3];
    const bool transposed = p->layout == DC_CHANNELS_LAST_TRANSPOSED;
#pragma omp parallel for if (count > 1 << 16)
    for (int row = 0; row < rows; row++) {
        for (int cell = 0; cell < cells; cell++) {
            for (int c = 0; c < in; c++) {
                int64_t stored =
                    (transposed ? (int64_t)c * rows + row : row * in + c) * cells + cell;
                int64_t lies = (row * cells + cell) * padded + c;
                to[to_stored ? stored : lies] = from[to_stored ? lies : stored];
            }
        }
    }
}

void dc_parameter_unpack(const dc_parameter *p, const float *copy, float *values) {
    rearrange(p, values, copy + p->first_row * row_size_of(p), true);
}

static dc_buffer rows_within(const dc_parameter *p, const dc_buffer *whole) {
    return (dc_buffer){whole->device, DC_SPEC(DC_F32, (int)(rows_of(p) * row_size_of(p))),
                       .data = (float *)whole->data + p->first_row * row_size_of(p)};
}

dc_status dc_parameter_read(const dc_parameter *p, const dc_buffer *from, float *values) {
    dc_ctx *ctx = from->device->ctx;
    dc_buffer rows = rows_within(p, from);
    float *lying = dc_alloc(ctx, dc_spec_count(rows.spec), sizeof *lying);
    if (lying && dc_buffer_read(&rows, lying) == DC_OK) rearrange(p, values, lying, true);
    free(lying);
    return dc_ctx_status(ctx);
}

dc_status dc_parameter_write(const dc_parameter *p, const dc_buffer *to, const float *values) {
    dc_ctx *ctx = to->device->ctx;
    dc_buffer rows = rows_within(p, to);
    float *lying = dc_alloc(ctx, dc_spec_count(rows.spec), sizeof *lying);
    if (lying) {
        rearrange(p, lying, values, false);
        dc_buffer_write(&rows, lying);
        dc_buffer_touch(to);
    }
    free(lying);
    return dc_ctx_status(ctx);
}

/* Initial values */

uint64_t dc_parameter_key(const char *name, uint64_t seed) {
    return dc_random_key(dc_random_key(seed, DC_RANDOM_WEIGHTS), dc_hash(name, strlen(name)));
}

static double draw(dc_initialiser how, uint64_t key, int64_t index) {
    switch (how.kind) {
    case DC_NORMAL: return how.size * dc_random_normal(key, index);
    case DC_UNIFORM: return how.size * (2 * dc_random_uniform(key, index) - 1);
    case DC_GIVEN_VALUES: return how.values[index];
    default: return how.size;
    }
}

dc_status dc_parameter_initialise(const dc_parameter *p, uint64_t seed) {
    dc_ctx *ctx = p->entry->values.device->ctx;
    uint64_t key = dc_parameter_key(p->name, seed);
    int64_t count = dc_spec_count(p->spec);
    float *values = dc_alloc(ctx, count, sizeof *values);
    if (!values) return dc_ctx_status(ctx);
#pragma omp parallel for if (count > 1 << 14)
    for (int64_t i = 0; i < count; i++) values[i] = (float)draw(p->initialiser, key, i);
    const dc_entry *e = p->entry;
    dc_parameter_write(p, &e->values, values);
    if (e->compute.data && p->layout == DC_AS_STORED && !e->is_fused_part &&
        count == dc_spec_count(e->compute.spec))
        dc_buffer_write(&e->compute, values);
    free(values);
    return dc_ctx_status(ctx);
}
