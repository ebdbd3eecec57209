/* Saving and loading a network, with its optimiser's state. */
#include <stdlib.h>

#include "autograd/op.h"
#include "base/text.h"
#include "io/weight_file.h"
#include "io/weights/checkpoint.h"
#include "modules/optimizer.h"

typedef struct {
    const char *name;
    const dc_buffer *buffer;
    bool is_counter;
    float *values; /* on the host */
} entry;

/* What a file holds, by dc_weight_group. */
typedef struct {
    dc_ctx *ctx;
    dc_pool pool;
    entry *entries[2];
    int count[2];
} contents;

static void add(contents *c, dc_weight_group group, const char *name, const char *suffix,
                const dc_buffer *buffer, bool is_counter) {
    c->entries[group][c->count[group]++] =
        (entry){dc_pool_format(c->ctx, &c->pool, "%s%s", name, suffix), buffer, is_counter,
                dc_pool_alloc(c->ctx, &c->pool, dc_spec_count(buffer->spec), sizeof(float))};
}

static void add_state(contents *c, const dc_module *m, const dc_optimizer *o) {
    static const char *const suffixes[DC_STATES] = {".moment1", ".moment2", ".steps"};
    if (!dc_module_expect(
            m, o->module->network == m->network && dc_starts_with(o->module->path, m->path),
            "the optimiser has parameters that are not within it"))
        return;
    for (const dc_optimised *item = o->items; item < o->items + o->count; item++)
        for (int s = 0; s < DC_STATES; s++)
            if (item->state[s].data)
                add(c, DC_WEIGHTS_OPTIMIZER, dc_variable_name(m, item->variable), suffixes[s],
                    &item->state[s], false);
}

/* The caller releases the pool. */
static contents list(dc_tape *t, const dc_op *op, const dc_module *m, const dc_optimizer *o,
                     const char *path) {
    contents c = {.ctx = dc_tape_device(t)->ctx};
    if (!dc_expect(t, op, m, "the module is NULL") || !dc_expect(t, op, path, "the path is NULL") ||
        !dc_module_expect_values(m, t) || dc_tape_run(t) != DC_OK)
        return c;
    int count = 0;
    DC_EACH_VARIABLE (v, m) count++;
    c.entries[DC_WEIGHTS_MODEL] = dc_pool_alloc(c.ctx, &c.pool, count, sizeof(entry));
    c.entries[DC_WEIGHTS_OPTIMIZER] =
        dc_pool_alloc(c.ctx, &c.pool, count, DC_STATES * sizeof(entry));
    if (!dc_module_expect(m, count, "it has no tensors")) return c;
    DC_EACH_VARIABLE (v, m)
        add(&c, DC_WEIGHTS_MODEL, dc_variable_name(m, v), "", &v->buffer, v->role == DC_COUNTER);
    if (o) add_state(&c, m, o);
    return c;
}

static const dc_host_tensor *download(contents *c, dc_weight_group group) {
    dc_host_tensor *tensors = dc_pool_alloc(c->ctx, &c->pool, c->count[group], sizeof *tensors);
    for (int i = 0; i < c->count[group] && dc_ok(c->ctx); i++) {
        const entry *e = &c->entries[group][i];
        dc_buffer_read(e->buffer, e->values);
        tensors[i] = (dc_host_tensor){.name = e->name, .values = e->values};
        if (e->is_counter) {
            int64_t count = (int64_t)fminf(fmaxf(e->values[0], 0), 0x1p62f);
            tensors[i].is_int64 = true;
            tensors[i].values = dc_pool_copy(c->ctx, &c->pool, &count, sizeof count);
            continue;
        }
        tensors[i].rank = e->buffer->spec.rank;
        for (int axis = 0; axis < tensors[i].rank; axis++)
            tensors[i].shape[axis] = e->buffer->spec.dim[axis];
    }
    return tensors;
}

dc_status dc_save(dc_tape *t, dc_module *module, dc_optimizer *optimizer, const char *path) {
    static const dc_op op = {.name = "save"};
    if (!t) return dc_tape_status(t);
    contents c = list(t, &op, module, optimizer, path);
    dc_checkpoint checkpoint = {.model = download(&c, DC_WEIGHTS_MODEL),
                                .optimizer = download(&c, DC_WEIGHTS_OPTIMIZER),
                                .model_count = c.count[DC_WEIGHTS_MODEL],
                                .optimizer_count = c.count[DC_WEIGHTS_OPTIMIZER]};
    if (dc_ok(c.ctx)) dc_checkpoint_write(c.ctx, path, &checkpoint);
    dc_pool_release(&c.pool);
    return dc_ctx_status(c.ctx);
}

/* A scalar in a file is a tensor of shape [1] here. */
static bool has_shape(dc_ctx *ctx, const char *path, const dc_weight *w, dc_spec spec) {
    char stored[256] = "";
    for (int i = 0; i < w->rank; i++)
        dc_append(stored, sizeof stored, "%s%lld", i ? "," : "f32[", (long long)w->shape[i]);
    dc_append(stored, sizeof stored, "%s", w->rank ? "]" : "f32[1]");
    dc_spec_name wanted = dc_spec_format(spec);
    if (strcmp(stored, wanted.text) != 0)
        dc_fail(ctx, DC_ERR_DATA, "%s: %s is %s, but the module needs %s", path, w->name, stored,
                wanted.text);
    return dc_ok(ctx);
}

static void read_group(contents *c, dc_weight_group group, dc_weight_file *file, const char *path) {
    const char *owner = group == DC_WEIGHTS_MODEL ? "module" : "optimiser";
    const entry *entries = c->entries[group], *end = entries + c->count[group];
    for (const entry *e = entries; e < end; e++) {
        const dc_weight *w = dc_weight_file_find(file, group, e->name);
        if (!w && e->is_counter) continue; /* older files have none */
        if (!w)
            dc_fail(c->ctx, DC_ERR_DATA, "%s has no %s, which the %s needs", path, e->name, owner);
        if (!w || !has_shape(c->ctx, path, w, e->buffer->spec) ||
            dc_weight_file_read(file, w, e->values) != DC_OK)
            return;
    }
    for (int i = 0; i < dc_weight_file_count(file, group); i++) {
        const char *name = dc_weight_file_at(file, group, i)->name;
        const entry *e = entries;
        while (e < end && strcmp(e->name, name) != 0) e++;
        if (e == end)
            dc_fail(c->ctx, DC_ERR_DATA, "%s holds %s, which the %s does not have", path, name,
                    owner);
    }
}

dc_status dc_load(dc_tape *t, dc_module *module, dc_optimizer *optimizer, const char *path) {
    static const dc_op op = {.name = "load"};
    if (!t) return dc_tape_status(t);
    contents c = list(t, &op, module, optimizer, path);
    dc_weight_file *file = NULL;
    if (dc_ok(c.ctx) && dc_weight_file_open_verbatim(c.ctx, &file, path) == DC_OK) {
        read_group(&c, DC_WEIGHTS_MODEL, file, path);
        if (optimizer) read_group(&c, DC_WEIGHTS_OPTIMIZER, file, path);
    }
    for (int group = 0; group < DC_COUNT(c.count); group++)
        for (int i = 0; i < c.count[group] && dc_ok(c.ctx); i++)
            dc_buffer_write(c.entries[group][i].buffer, c.entries[group][i].values);
    dc_weight_file_free(file);
    dc_pool_release(&c.pool);
    return dc_ctx_status(c.ctx);
}
