#include <stdlib.h>

#include "autograd/core/op.h"
#include "autograd/plan/transfer.h"
#include "base/text/text.h"
#include "io/weights/checkpoint.h"
#include "nn/state/state.h"

/* The copies: for each entry its slots and then its values, and last the optimiser's own. */
enum { VALUES = DC_SLOTS, PER_ENTRY };
enum { COUNTS, CONTROL, LOSS_SCALE, OF_OPTIMIZER };

struct dc_snapshot {
    const dc_module *module;
    const dc_optimizer *optimizer;
    dc_download download;
    bool is_swapped;
    int count;
    const dc_buffer **buffers; /* NULL where there is nothing, and then so is the copy */
    const void **copies;
};

static const void *copy_of(const dc_snapshot *s, const dc_entry *e, int part) {
    if (s->is_swapped && part >= DC_AVERAGE && s->copies[e->index * PER_ENTRY + DC_AVERAGE])
        part = part == VALUES ? DC_AVERAGE : VALUES;
    return s->copies[e->index * PER_ENTRY + part];
}

static const void *optimizer_copy(const dc_snapshot *s, int which) {
    return s->copies[s->count - OF_OPTIMIZER + which];
}

static void list_buffers(dc_snapshot *s) {
    const dc_optimizer *o = s->optimizer;
    DC_EACH_PARAMETER(p, s->module) {
        const dc_buffer **buffers = &s->buffers[p->entry->index * PER_ENTRY];
        for (dc_slot slot = 0; slot < DC_SLOTS; slot++)
            buffers[slot] = dc_optimizer_slot(o, p->entry, slot);
        buffers[VALUES] = &p->entry->values;
    }
    if (!o) return;
    const dc_buffer *own[OF_OPTIMIZER] = {&o->counts, &o->control, &o->loss_scale};
    for (int i = 0; i < OF_OPTIMIZER; i++)
        if (own[i]->data) s->buffers[s->count - OF_OPTIMIZER + i] = own[i];
}

dc_snapshot *dc_snapshot_new(const dc_module *m, const dc_optimizer *o) {
    dc_ctx *ctx = dc_module_ctx(m);
    dc_snapshot *s = dc_alloc(ctx, 1, sizeof *s);
    if (!s) return NULL;
    int count = m->store->entry_count * PER_ENTRY + OF_OPTIMIZER;
    *s = (dc_snapshot){m,
                       o,
                       {.device = m->store->device},
                       .count = count,
                       .buffers = dc_alloc(ctx, count, sizeof(dc_buffer *)),
                       .copies = dc_alloc(ctx, count, sizeof(void *))};
    if (!dc_ok(ctx)) {
        dc_snapshot_free(s);
        return NULL;
    }
    list_buffers(s);
    return s;
}

void dc_snapshot_free(dc_snapshot *s) {
    if (!s) return;
    dc_download_release(&s->download);
    free(s->buffers);
    free(s->copies);
    free(s);
}

dc_status dc_snapshot_take(dc_snapshot *s) {
    dc_tape *t = dc_tape_new(s->download.device);
    dc_tensor **x = dc_alloc(dc_module_ctx(s->module), s->count, sizeof(dc_tensor *));
    int taken = 0;
    for (int i = 0; t && x && i < s->count; i++)
        if (s->buffers[i]) x[taken++] = dc_input(t, s->buffers[i]);
    dc_download_start(&s->download, x, taken, s->copies);
    for (int i = s->count - 1; i >= 0; i--) /* which spreads them out in place */
        s->copies[i] = s->buffers[i] && taken ? s->copies[--taken] : NULL;
    s->is_swapped = s->optimizer && s->optimizer->is_swapped;
    free(x);
    dc_tape_free(t);
    return dc_download_wait(&s->download);
}

/* One of a checkpoint's two lists of tensors. */
typedef struct {
    dc_ctx *ctx;
    dc_pool pool;
    dc_host_tensor *tensors;
    size_t capacity;
    int count;
} list;

/* Returns the room for its values, or NULL. An int64 tensor is a scalar. */
static void *add(list *l, const char *name, const char *suffix, dc_spec spec, bool is_int64) {
    void *values = dc_pool_alloc(l->ctx, &l->pool, dc_spec_count(spec),
                                 is_int64 ? sizeof(int64_t) : sizeof(float));
    dc_host_tensor x = {dc_pool_format(l->ctx, &l->pool, "%s%s", name, suffix),
                        .rank = is_int64 ? 0 : spec.rank, .is_int64 = is_int64, .values = values};
    for (int i = 0; i < x.rank; i++) x.shape[i] = spec.dim[i];
    if (!dc_ok(l->ctx) || !dc_grow(l->ctx, &l->tensors, &l->capacity, l->count + 1, sizeof x))
        return NULL;
    l->tensors[l->count++] = x;
    return values;
}

static void add_floats(list *l, const char *name, const char *suffix, int count,
                       const float *from) {
    float *values = add(l, name, suffix, DC_SPEC(DC_F32, count), false);
    if (values) memcpy(values, from, count * sizeof *from);
}

/* Does nothing without a copy. */
static void add_copy(list *l, const dc_snapshot *s, const dc_parameter *p, const char *suffix,
                     const float *copy) {
    bool is_counter = p->entry->role == DC_COUNTER;
    void *values =
        copy ? add(l, dc_parameter_name(s->module, p), suffix, p->spec, is_counter) : NULL;
    if (values && is_counter)
        *(int64_t *)values = (int64_t)fminf(fmaxf(*copy, 0), 0x1p62f);
    else if (values)
        dc_parameter_unpack(p, copy, values);
}

static void list_model(list *l, const dc_snapshot *s) {
    DC_EACH_PARAMETER(p, s->module) {
        const float *average = copy_of(s, p->entry, DC_AVERAGE);
        if (p->entry->role != DC_RANDOM_STATE)
            add_copy(l, s, p, "", average ? average : copy_of(s, p->entry, VALUES));
    }
}

static void list_optimizer(list *l, const dc_snapshot *s, int64_t iter) {
    const dc_adam_count *counts = optimizer_copy(s, COUNTS);
    DC_EACH_PARAMETER(p, s->module) {
        const dc_entry *e = p->entry;
        for (dc_slot slot = DC_FIRST_MOMENT; slot <= DC_SECOND_MOMENT; slot++)
            add_copy(l, s, p, dc_moment_name(slot), copy_of(s, e, slot));
        if (counts && dc_optimizer_steps(s->optimizer, e) &&
            (!iter || counts[e->index].steps != (float)iter))
            add_floats(l, dc_parameter_name(s->module, p), DC_STEPS_NAME, 1,
                       &counts[e->index].steps);
        if (copy_of(s, e, DC_AVERAGE)) add_copy(l, s, p, DC_TRAINED_NAME, copy_of(s, e, VALUES));
        if (e->role == DC_RANDOM_STATE) add_copy(l, s, p, "", copy_of(s, e, VALUES));
    }
    const dc_step_control *c = optimizer_copy(s, CONTROL);
    const float *scale = optimizer_copy(s, LOSS_SCALE);
    if (s->optimizer->average.momentum > 0 && c->steps != iter)
        add_floats(l, DC_STEPS_TAKEN_NAME, "", 2,
                   (float[]){(float)(c->steps & 0xFFFFFF), (float)(c->steps >> 24)});
    if (scale) add_floats(l, DC_LOSS_SCALE_NAME, "", 2, (float[]){*scale, (float)c->calm_steps});
}

dc_status dc_snapshot_save(dc_ctx *ctx, const dc_snapshot *s, const char *path,
                           dc_checkpoint_meta meta, bool with_optimizer) {
    list lists[2] = {{.ctx = ctx}, {.ctx = ctx}}, *model = &lists[0], *state = &lists[1];
    list_model(model, s);
    if (with_optimizer && s->optimizer) list_optimizer(state, s, meta.iter);
    const char *extension = strrchr(path, '.');
    bool as_safetensors =
        !state->count && extension && dc_strcasecmp(extension, ".safetensors") == 0;
    dc_checkpoint c = {meta, model->tensors, state->tensors, model->count, state->count};
    if (dc_ok(ctx)) (as_safetensors ? dc_safetensors_write : dc_checkpoint_write)(ctx, path, &c);
    for (int i = 0; i < DC_COUNT(lists); i++) {
        dc_pool_release(&lists[i].pool);
        free(lists[i].tensors);
    }
    return dc_ctx_status(ctx);
}

dc_status dc_module_save(const dc_module *m, const dc_optimizer *o, const char *path,
                         dc_checkpoint_meta meta) {
    dc_snapshot *s = dc_snapshot_new(m, o);
    if (s && dc_snapshot_take(s) == DC_OK) dc_snapshot_save(dc_module_ctx(m), s, path, meta, true);
    dc_snapshot_free(s);
    return dc_ctx_status(dc_module_ctx(m));
}

bool dc_state_begin(dc_tape *t, const char *what, const dc_module *m, const dc_optimizer *o,
                    const char *path) {
    const dc_op op = {.name = what};
    return dc_expect(t, &op, m, "the module is NULL") &&
           dc_expect(t, &op, path, "the path is NULL") && dc_module_expect_own(m) &&
           dc_module_expect_tape(m, t) && dc_tape_run(t) == DC_OK &&
           dc_module_expect(m, dc_module_tensor_name(m, 0), "it has no tensors") &&
           dc_module_expect(m, !o || dc_module_holds(m, o->module),
                            "the optimiser has parameters that are not within it") &&
           dc_expect(t, &op, !o || !o->buckets || dc_buckets_are_between_steps(o->buckets),
                     "the optimiser is between the batches of a step; finish that step first");
}

dc_status dc_save(dc_tape *t, dc_module *module, dc_optimizer *optimizer, const char *path) {
    if (!dc_state_begin(t, "save", module, optimizer, path)) return dc_tape_status(t);
    dc_optimizer_follow_values(optimizer);
    return dc_module_save(module, optimizer, path, (dc_checkpoint_meta){0});
}
