/* Making an optimiser, and its settings. step.c records its steps. */
#include "nn/optim/optimizer.h"

#include <detc/ranks.h>
#include <stdlib.h>

#include "autograd/core/op.h"
#include "base/text/text.h"

enum { DEFAULT_BUCKET_SIZE = 25 << 20, MOST_BATCHES = 1 << 20 };

static bool expect_amount(const dc_module *m, const char *name, double value) {
    return dc_module_expect(m, value >= 0 && isfinite((float)value),
                            "an optimiser's %s must be 0 or more, not %g", name, value);
}

static bool expect_beta(const dc_module *m, const char *name, float value) {
    return dc_module_expect(m, value >= 0 && value < 1,
                            "an optimiser's %s must be 0 or more and below 1, not %g", name, value);
}

static const dc_entry *entry_at(const dc_optimizer *o, int index) {
    return o->module->store->entries[index];
}

static void add_slot(dc_optimizer *o, dc_slot slot) {
    for (int i = 0; i < o->entry_count; i++) {
        const dc_buffer *values = &entry_at(o, i)->values;
        if (o->steps[i] && !o->states[i].slots[slot].data)
            o->states[i].slots[slot] = dc_buffer_new(values->device, values->spec);
    }
}

static dc_buffer new_scalar(dc_device *device, float value) {
    dc_buffer buffer = dc_buffer_new(device, DC_SPEC(DC_F32, 1));
    dc_buffer_write(&buffer, &value);
    return buffer;
}

static void add_state(dc_optimizer *o, double rate) {
    dc_device *device = o->module->store->device;
    const dc_update_rule *rule = &o->options.rule;
    for (int i = 0; i < o->entry_count; i++) o->states[i].group = (dc_group){1, 1};
    if (rule->kind != DC_SGD || rule->momentum != 0 || o->options.keeps_momentum)
        add_slot(o, DC_FIRST_MOMENT);
    if (rule->kind != DC_SGD) {
        add_slot(o, DC_SECOND_MOMENT);
        o->counts =
            dc_buffer_new(device, DC_SPEC(DC_U8, o->entry_count, (int)sizeof(dc_adam_count)));
    }
    o->rate = new_scalar(device, (float)rate);
    o->control = dc_buffer_new(device, DC_SPEC(DC_U8, (int)sizeof(dc_step_control)));
    if (dc_compute_dtype(device) == DC_F16) o->loss_scale = new_scalar(device, DC_FIRST_LOSS_SCALE);
}

dc_optimizer *dc_optimizer_new(dc_module *module, double rate, dc_optimizer_options options) {
    if (!expect_amount(module, "rate", rate) ||
        !expect_amount(module, "weight decay", options.weight_decay))
        return NULL;
    dc_ctx *ctx = dc_module_ctx(module);
    dc_optimizer *o = dc_alloc(ctx, 1, sizeof *o);
    if (!o) return NULL;
    int count = module->store->entry_count;
    *o = (dc_optimizer){module,
                        options,
                        .norm_weight_decay = options.weight_decay,
                        .accumulation = 1,
                        .bucket_size = DEFAULT_BUCKET_SIZE,
                        .steps = dc_alloc(ctx, count, sizeof *o->steps),
                        .states = dc_alloc(ctx, count, sizeof *o->states),
                        .square_parts = dc_alloc(ctx, count, sizeof *o->square_parts)};
    bool any = false;
    if (dc_ok(ctx)) {
        o->entry_count = count;
        DC_EACH_PARAMETER(p, module) any |= o->steps[p->entry->index] = dc_entry_trains(p->entry);
    }
    if (dc_module_expect(module, any, "it has no parameters to optimise")) add_state(o, rate);
    if (dc_ok(ctx)) return o;
    dc_optimizer_free(o);
    return NULL;
}

dc_optimizer *dc_sgd_new(dc_module *module, double rate, double momentum, double weight_decay) {
    dc_module_expect_own(module);
    expect_amount(module, "momentum", momentum);
    dc_update_rule rule = {.kind = DC_SGD, .momentum = (float)momentum};
    return dc_optimizer_new(module, rate,
                            (dc_optimizer_options){rule, .weight_decay = (float)weight_decay});
}

static dc_optimizer *new_adam(dc_module *m, double rate, dc_update_rule rule, double weight_decay) {
    dc_module_expect_own(m);
    expect_beta(m, "beta1", rule.momentum);
    expect_beta(m, "beta2", rule.beta2);
    expect_amount(m, "eps", rule.eps);
    return dc_optimizer_new(m, rate,
                            (dc_optimizer_options){rule, .weight_decay = (float)weight_decay});
}

dc_optimizer *dc_adam_new(dc_module *module, double rate, double beta1, double beta2, double eps,
                          double weight_decay) {
    dc_update_rule rule = {DC_ADAM, (float)beta1, (float)beta2, (float)eps};
    return new_adam(module, rate, rule, weight_decay);
}

dc_optimizer *dc_adamw_new(dc_module *module, double rate, double beta1, double beta2, double eps,
                           double weight_decay) {
    dc_update_rule rule = {DC_ADAMW, (float)beta1, (float)beta2, (float)eps};
    return new_adam(module, rate, rule, weight_decay);
}

void dc_optimizer_free(dc_optimizer *o) {
    if (!o) return;
    dc_plan_free(o->update);
    dc_buckets_free(o->buckets);
    for (int i = 0; i < o->entry_count; i++)
        for (dc_slot slot = 0; slot < DC_SLOTS; slot++) dc_buffer_free(&o->states[i].slots[slot]);
    dc_buffer *buffers[] = {&o->counts, &o->rate, &o->control, &o->loss_scale, &o->squares};
    for (int i = 0; i < DC_COUNT(buffers); i++) dc_buffer_free(buffers[i]);
    free(o->steps);
    free(o->states);
    free(o->square_parts);
    free(o);
}

/* Settings */

static bool can_change(const dc_optimizer *o, const char *name, double value) {
    return o &&
           dc_module_expect(o->module, !o->is_prepared,
                            "an optimiser's %s cannot change once it has stepped", name) &&
           expect_amount(o->module, name, value);
}

static bool matches(const dc_module *m, const dc_parameter *p, const char *pattern) {
    return dc_wildcard_matches(pattern, dc_parameter_name(m, p));
}

bool dc_module_has_match(const dc_module *m, const char *pattern) {
    DC_EACH_PARAMETER(p, m)
    if (matches(m, p, pattern)) return true;
    return false;
}

/* Multiplies the groups of the entries within `m` that have a name which matches, each once though
 * it may have two. */
static void scale_groups(dc_optimizer *o, const dc_module *m, const char *pattern, dc_group by) {
    bool *chosen = dc_alloc(dc_module_ctx(m), m->store->entry_count, sizeof *chosen);
    if (!chosen) return;
    DC_EACH_PARAMETER(p, m) chosen[p->entry->index] |= matches(m, p, pattern);
    for (int i = 0; i < o->entry_count; i++) {
        if (!chosen[i]) continue;
        o->states[i].group.rate_factor *= by.rate_factor;
        o->states[i].group.decay *= by.decay;
    }
    free(chosen);
}

void dc_optimizer_group(dc_optimizer *o, const char *pattern, double rate_factor,
                        double decay_factor) {
    if (!pattern) pattern = "";
    if (can_change(o, "rate factor", rate_factor) && can_change(o, "decay factor", decay_factor) &&
        dc_module_expect(o->module, dc_module_has_match(o->module, pattern),
                         "no parameter's name matches \"%s\"", pattern))
        scale_groups(o, o->module, pattern, (dc_group){(float)rate_factor, (float)decay_factor});
}

/* A norm that stands alone belongs to the layer before it. */
static bool is_a_layer(const dc_module *m) {
    DC_EACH_PARAMETER(p, m)
    if (p->entry->role == DC_TRAINED && !p->entry->of_norm) return true;
    return false;
}

static int count_layers(const dc_module *layers) {
    int count = 0;
    for (const dc_module *child = layers->children; child; child = child->next)
        count += child->holds_layers ? count_layers(child) : is_a_layer(child);
    return count;
}

/* `later` counts the layers from the first of these on. Returns how many follow the last. */
static int decay_layers(dc_optimizer *o, const dc_module *layers, double factor, int later) {
    for (const dc_module *child = layers->children; child; child = child->next) {
        if (child->holds_layers) {
            later = decay_layers(o, child, factor, later);
            continue;
        }
        later -= is_a_layer(child);
        scale_groups(o, child, "*", (dc_group){(float)pow(factor, later), 1});
    }
    return later;
}

void dc_optimizer_layer_decay(dc_optimizer *o, const dc_module *layers, double factor) {
    if (!can_change(o, "layer decay", factor) ||
        !dc_module_expect(o->module, dc_module_holds(o->module, layers),
                          "the layers are not within it"))
        return;
    decay_layers(o, layers, factor, count_layers(layers));
}

void dc_optimizer_norm_decay(dc_optimizer *o, double weight_decay) {
    if (can_change(o, "weight decay", weight_decay)) o->norm_weight_decay = (float)weight_decay;
}

void dc_optimizer_clip(dc_optimizer *o, double max_norm) {
    if (can_change(o, "largest norm", max_norm)) o->clip_norm = (float)max_norm;
}

void dc_optimizer_accumulate(dc_optimizer *o, int batches) {
    if (can_change(o, "count of batches", batches) &&
        dc_module_expect(o->module, batches >= 1 && batches <= MOST_BATCHES,
                         "a step has 1 to %d batches, not %d", MOST_BATCHES, batches))
        o->accumulation = batches;
}

void dc_optimizer_average(dc_optimizer *o, double momentum) {
    if (!can_change(o, "average", momentum) ||
        !dc_module_expect(o->module, momentum > 0 && momentum <= 1,
                          "an average's momentum is above 0 and at most 1, not %g", momentum))
        return;
    o->average = (dc_average_rule){momentum, .interval = 1};
    add_slot(o, DC_AVERAGE);
    dc_optimizer_restart_average(o);
}

/* Without memory, it only finds the size. */
static void lay_out_squares(dc_optimizer *o) {
    int end = 0;
    for (int i = 0; i < o->entry_count; i++) {
        const dc_entry *e = entry_at(o, i);
        if (!o->steps[i] || e->is_fused_part) continue;
        o->square_parts[i] =
            dc_buffer_part(&o->squares, end * sizeof(float), DC_SPEC(DC_F32, dc_entry_rows(e)));
        end += dc_entry_rows(e);
    }
    o->squares.spec = DC_SPEC(DC_F32, end);
}

dc_status dc_optimizer_prepare(dc_optimizer *o) {
    const dc_parameters *all = o->module->store;
    dc_device *device = all->device;
    if (o->is_prepared) return dc_ctx_status(device->ctx);
    dc_optimizer_follow_values(o);
    o->is_prepared = true;
    for (int i = 0; i < o->entry_count; i++)
        o->states[i].group.decay *=
            entry_at(o, i)->of_norm ? o->norm_weight_decay : o->options.weight_decay;
    if (o->clip_norm > 0) {
        lay_out_squares(o);
        o->squares = dc_buffer_new(device, o->squares.spec);
        lay_out_squares(o);
    }
    if (o->accumulation * dc_rank_count(device->ranks) > 1)
        o->buckets = dc_buckets_new(all, o->steps, o->entry_count, o->accumulation, o->bucket_size);
    return dc_ctx_status(device->ctx);
}

/* The state */

const dc_buffer *dc_optimizer_slot(const dc_optimizer *o, const dc_entry *e, dc_slot slot) {
    const dc_buffer *buffer = dc_optimizer_steps(o, e) ? &o->states[e->index].slots[slot] : NULL;
    return buffer && buffer->data ? buffer : NULL;
}

void dc_optimizer_restart_average(dc_optimizer *o) {
    for (int i = 0; i < o->entry_count; i++) {
        const dc_entry *e = entry_at(o, i);
        const dc_buffer *average = dc_optimizer_slot(o, e, DC_AVERAGE);
        if (average)
            dc_device_copy(average->device, average->data, e->values.data,
                           dc_spec_size(average->spec));
    }
}

void dc_optimizer_follow_values(dc_optimizer *o) {
    if (o && !o->is_prepared && !o->was_loaded) dc_optimizer_restart_average(o);
}

dc_status dc_optimizer_swap(dc_optimizer *o) {
    static const dc_op op = {.name = "swap_average", DC_KERNELS(dc_swap_values)};
    const dc_parameters *all = o->module->store;
    if (o->average.momentum == 0) return dc_ctx_status(all->device->ctx);
    dc_optimizer_follow_values(o);
    dc_tape *t = dc_tape_new(all->device);
    for (int i = 0; t && i < o->entry_count; i++) {
        const dc_entry *e = entry_at(o, i);
        const dc_buffer *average = dc_optimizer_slot(o, e, DC_AVERAGE);
        if (average)
            dc_record_update(t, &op, DC_INPUTS(dc_input(t, &e->values), dc_input(t, average)),
                             DC_NO_INPUTS, DC_NO_ATTRS);
    }
    o->is_swapped ^= dc_tape_run(t) == DC_OK;
    dc_tape_free(t);
    return dc_parameters_refresh(all);
}

/* Runs the tape's ops, so that what follows comes after them. */
static bool catch_up(dc_tape *t, const dc_optimizer *o) {
    static const dc_op op = {.name = "optimizer"};
    return dc_expect(t, &op, o, "the optimiser is NULL") && dc_module_expect_tape(o->module, t) &&
           dc_tape_run(t) == DC_OK;
}

dc_status dc_optimizer_set_rate(dc_tape *t, dc_optimizer *o, double rate) {
    if (catch_up(t, o) && expect_amount(o->module, "rate", rate))
        dc_buffer_write(&o->rate, &(float){(float)rate});
    return dc_tape_status(t);
}

dc_status dc_optimizer_swap_average(dc_tape *t, dc_optimizer *o) {
    if (catch_up(t, o) &&
        dc_module_expect(o->module, o->average.momentum > 0, "its optimiser keeps no average"))
        dc_optimizer_swap(o);
    return dc_tape_status(t);
}

double dc_optimizer_loss_scale(dc_tape *t, dc_optimizer *o) {
    float scale = 1;
    if (catch_up(t, o) && o->loss_scale.data) dc_buffer_read(&o->loss_scale, &scale);
    return dc_tape_ok(t) ? scale : NAN;
}
