#include <float.h>
#include <stdlib.h>

#include "base/text/text.h"
#include "nn/state/state.h"

enum { SHAPE_TEXT = 256 };

/* The loading of one of a file's two groups of tensors. */
typedef struct {
    const dc_state_source *source;
    dc_ctx *ctx;
    dc_weight_group group;
    dc_memo used; /* names */
} loading;

static bool is_detector(const dc_state_source *s) {
    return s->module->store->of_detector;
}

static const char *owner_of(const dc_state_source *s, dc_weight_group group) {
    static const char *const owners[2][2] = {{"module", "optimiser"},
                                             {"config's model", "config's optimizer"}};
    return owners[is_detector(s)][group];
}

/* As "f32[64,3]", or for a detector "64x3". A scalar in a file is a tensor of shape [1] here. */
static void format_shape(char *text, const dc_state_source *s, int rank, const int64_t *shape) {
    const char *start = is_detector(s) ? "" : "f32[", *between = is_detector(s) ? "x" : ",";
    for (int i = 0; i < DC_MAX(rank, 1); i++)
        dc_append(text, SHAPE_TEXT, "%s%lld", i ? between : start, rank ? (long long)shape[i] : 1);
    if (!is_detector(s)) dc_append(text, SHAPE_TEXT, "]");
}

static bool has_shape(const dc_state_source *s, const dc_parameter *p, const dc_weight *w,
                      dc_spec spec) {
    char stored[SHAPE_TEXT] = "", wanted[SHAPE_TEXT] = "";
    int64_t dims[DC_MAX_RANK] = {0};
    for (int i = 0; i < spec.rank; i++) dims[i] = spec.dim[i];
    format_shape(stored, s, w->rank, w->shape);
    format_shape(wanted, s, spec.rank, dims);
    bool other_classes = p && p->class_rows && w->rank && w->shape[0] != spec.dim[0];
    if (strcmp(stored, wanted) != 0)
        dc_fail(dc_module_ctx(s->module), DC_ERR_DATA, "%s: %s is %s, but the %s needs %s%s",
                s->path, w->name, stored, owner_of(s, DC_WEIGHTS_MODEL), wanted,
                other_classes ? "; the two have different numbers of classes" : "");
    return dc_module_ok(s->module);
}

/* A program's network may hold what it likes, such as a mask of infinities. */
static void check_values(const dc_state_source *s, const dc_weight *w, const float *values) {
    if (!is_detector(s)) return;
    const char *last = strrchr(w->name, '.');
    const bool is_variance = last && strcmp(last, ".running_var") == 0;
    const float least = is_variance ? 0 : -FLT_MAX;
    int sound = 1;
#pragma omp simd reduction(& : sound)
    for (int64_t i = 0; i < w->count; i++) sound &= (values[i] >= least) & (values[i] <= FLT_MAX);
    if (!sound)
        dc_fail(dc_module_ctx(s->module), DC_ERR_DATA, "%s: %s holds a value that is %snot finite",
                s->path, w->name, is_variance ? "negative or " : "");
}

float *dc_load_values(const dc_state_source *s, const dc_parameter *p, const dc_weight *w,
                      dc_spec spec) {
    dc_ctx *ctx = dc_module_ctx(s->module);
    float *values = has_shape(s, p, w, spec) ? dc_alloc(ctx, w->count, sizeof *values) : NULL;
    if (values && dc_weight_file_read(s->file, w, values) == DC_OK) check_values(s, w, values);
    if (dc_ok(ctx)) return values;
    free(values);
    return NULL;
}

/* Shows a name with the same end, if a detector's file has one under a prefix that we could not
 * place. */
static void fail_missing(const loading *l, const char *name) {
    const dc_state_source *s = l->source;
    const char *end = is_detector(s) ? strchr(name, '.') : NULL, *like = NULL;
    for (int i = 0; end && !like && i < dc_weight_file_count(s->file, DC_WEIGHTS_MODEL); i++) {
        const char *stored = dc_weight_file_at(s->file, DC_WEIGHTS_MODEL, i)->name,
                   *at = strstr(stored, end);
        if (at && strcmp(at, end) == 0 && !strstr(stored, "backbone.layer")) like = stored;
    }
    dc_fail(l->ctx, DC_ERR_DATA, "%s has no %s, which the %s needs%s%s", s->path, name,
            owner_of(s, l->group), like ? "; it has " : "", like ? like : "");
}

/* NULL if the file lacks it, or after an error. */
static const dc_weight *take(loading *l, const char *start, const char *suffix, bool is_needed) {
    const char *name =
        dc_ok(l->ctx) ? dc_pool_format(l->ctx, &l->used.pool, "%s%s", start, suffix) : NULL;
    const dc_weight *w = name ? dc_weight_file_find(l->source->file, l->group, name) : NULL;
    if (w) dc_memo_add(l->ctx, &l->used, name, strlen(name), "", 1, NULL);
    if (!w && name && is_needed) fail_missing(l, name);
    return w;
}

/* A deeper ResNet has every tensor of a shallower one, so what is left over matters too. */
static void finish(loading *l, const char *prefix) {
    const dc_state_source *s = l->source;
    for (int i = 0; i < dc_weight_file_count(s->file, l->group) && dc_ok(l->ctx); i++) {
        const char *name = dc_weight_file_at(s->file, l->group, i)->name;
        if (s->spare && dc_starts_with(name, s->spare)) continue;
        if (dc_starts_with(name, prefix) && !dc_memo_find(&l->used, name, strlen(name)) &&
            !(is_detector(s) && strstr(name, "num_batches_tracked")))
            dc_fail(l->ctx, DC_ERR_DATA, "%s holds %s, which the %s does not have", s->path, name,
                    owner_of(s, l->group));
    }
    dc_memo_release(&l->used);
}

static void load_into(const dc_state_source *s, const dc_parameter *p, const dc_weight *w,
                      const dc_buffer *to) {
    float *values = w ? dc_load_values(s, p, w, p->spec) : NULL;
    if (values && !s->only_checks) dc_parameter_write(p, to, values);
    free(values);
}

/* Older files have no counters, and their counts are 0. */
static void load_count(const dc_state_source *s, const dc_parameter *p, const dc_weight *w) {
    if (w)
        load_into(s, p, w, &p->entry->values);
    else if (!s->only_checks && dc_module_ok(s->module))
        dc_parameter_initialise(p, 0);
}

void dc_load_model(const dc_state_source *s, const char *prefix) {
    loading l = {s, dc_module_ctx(s->module), .group = DC_WEIGHTS_MODEL};
    DC_EACH_PARAMETER(p, s->module) {
        const char *name = dc_parameter_name(s->module, p);
        if (!dc_starts_with(name, prefix) || p->entry->role == DC_RANDOM_STATE) continue;
        if (s->fresh && dc_starts_with(name, s->fresh)) continue;
        const dc_weight *w = take(&l, name, "", p->entry->role != DC_COUNTER);
        if (p->entry->role == DC_COUNTER)
            load_count(s, p, w);
        else if (w && !(s->adapt && s->adapt(s, p, w)))
            load_into(s, p, w, &p->entry->values);
    }
    finish(&l, prefix);
}

/* Leaves `values` as they are if the file lacks them. They are counts or scales. */
static void take_numbers(loading *l, const char *name, const char *suffix, bool is_needed,
                         int count, float *values) {
    const dc_weight *w = take(l, name, suffix, is_needed);
    float *stored = w ? dc_load_values(l->source, NULL, w, DC_SPEC(DC_F32, count)) : NULL;
    for (int i = 0; stored && i < count; i++) {
        values[i] = stored[i];
        if (!(stored[i] >= 0 && stored[i] <= DC_LARGEST_LOSS_SCALE))
            dc_fail(l->ctx, DC_ERR_DATA, "%s: %s cannot be %g", l->source->path, w->name,
                    stored[i]);
    }
    free(stored);
}

/* A run may go on in another precision, and then has no use for a scale, or starts one. */
static void load_control(loading *l, dc_optimizer *o, int64_t iter) {
    float steps[2] = {(float)(iter & 0xFFFFFF), (float)(iter >> 24)},
          scale[2] = {DC_FIRST_LOSS_SCALE, 0};
    take_numbers(l, DC_STEPS_TAKEN_NAME, "", false, 2, steps);
    take_numbers(l, DC_LOSS_SCALE_NAME, "", false, 2, scale);
    if (!dc_ok(l->ctx) || l->source->only_checks) return;
    int64_t taken = (int64_t)steps[0] + ((int64_t)steps[1] << 24);
    dc_buffer_write(&o->control, &(dc_step_control){.steps = (int32_t)DC_MIN(taken, INT32_MAX / 2),
                                                    .calm_steps = (int32_t)scale[1]});
    if (o->loss_scale.data) dc_buffer_write(&o->loss_scale, &(float){fmaxf(scale[0], 1)});
}

void dc_load_optimizer(const dc_state_source *s, dc_optimizer *o) {
    loading l = {s, dc_module_ctx(s->module), .group = DC_WEIGHTS_OPTIMIZER};
    const int64_t iter = dc_weight_file_meta(s->file)->iter;
    dc_adam_count *counts = dc_alloc(l.ctx, o->entry_count, sizeof *counts);
    if (!counts) return;
    if (!s->only_checks) {
        dc_optimizer_restart_average(o);
        o->is_swapped = false;
        o->was_loaded = true;
    }
    DC_EACH_PARAMETER(p, s->module) {
        const dc_entry *e = p->entry;
        const char *name = dc_parameter_name(s->module, p);
        if (e->role == DC_RANDOM_STATE) load_count(s, p, take(&l, name, "", false));
        if (!dc_optimizer_steps(o, e)) continue;
        for (dc_slot slot = DC_FIRST_MOMENT; slot <= DC_SECOND_MOMENT; slot++) {
            const dc_buffer *moment = dc_optimizer_slot(o, e, slot);
            if (moment) load_into(s, p, take(&l, name, dc_moment_name(slot), true), moment);
        }
        counts[e->index].steps = (float)iter;
        if (o->counts.data)
            take_numbers(&l, name, DC_STEPS_NAME, !iter, 1, &counts[e->index].steps);
        load_into(s, p, take(&l, name, DC_TRAINED_NAME, false), &e->values);
    }
    if (o->counts.data && !s->only_checks) dc_buffer_write(&o->counts, counts);
    free(counts);
    load_control(&l, o, iter);
    finish(&l, "");
}

/* It goes through the file twice, so that nothing changes unless all of it fits. */
dc_status dc_load(dc_tape *t, dc_module *module, dc_optimizer *optimizer, const char *path) {
    dc_state_source s = {module, .path = path};
    if (!dc_state_begin(t, "load", module, optimizer, path) ||
        dc_weight_file_open_verbatim(dc_module_ctx(module), &s.file, path) != DC_OK)
        return dc_tape_status(t);
    for (int pass = 0; pass < 2 && dc_tape_ok(t); pass++) {
        s.only_checks = pass == 0;
        dc_load_model(&s, "");
        if (optimizer) dc_load_optimizer(&s, optimizer);
    }
    dc_weight_file_free(s.file);
    return dc_parameters_refresh(module->store);
}
