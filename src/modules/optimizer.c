#include "modules/optimizer.h"

#include <stdlib.h>

#include "autograd/op.h"
#include "autograd/ops/ops.h"

static const dc_op step_op = {.name = "optimizer_step", DC_KERNELS(dc_descend)};

static bool expect_amount(const dc_module *m, const char *name, double value) {
    return dc_module_expect(m, value >= 0 && isfinite((float)value),
                            "an optimiser's %s must be 0 or more, not %g", name, value);
}

static bool expect_beta(const dc_module *m, const char *name, float value) {
    return dc_module_expect(m, value >= 0 && value < 1,
                            "an optimiser's %s must be 0 or more and below 1, not %g", name, value);
}

static void add_parameter(dc_optimizer *o, const dc_variable *v) {
    dc_device *device = v->buffer.device;
    bool adam = o->attrs.rule.kind == DC_ADAMW;
    dc_optimised *item = &o->items[o->count++];
    item->variable = v;
    if (adam || o->attrs.rule.momentum != 0)
        item->state[DC_STATE_FIRST] = dc_buffer_new(device, v->buffer.spec);
    if (!adam) return;
    item->state[DC_STATE_SECOND] = dc_buffer_new(device, v->buffer.spec);
    item->state[DC_STATE_STEPS] = dc_buffer_new(device, DC_SPEC(DC_F32, 1));
}

static dc_optimizer *new_optimizer(dc_module *m, double rate, dc_descent_attrs attrs) {
    if (!dc_module_expect_values(m, NULL)) return NULL;
    int count = 0;
    DC_EACH_VARIABLE (v, m) count += v->role == DC_TRAINED;
    if (!dc_module_expect(m, count, "it has no parameters to optimise") ||
        !expect_amount(m, "rate", rate) ||
        !expect_amount(m, "weight decay", attrs.rule.weight_decay + attrs.penalty))
        return NULL;
    dc_optimizer *o = dc_alloc(dc_module_ctx(m), 1, sizeof *o + count * sizeof o->items[0]);
    if (!o) return NULL;
    o->module = m;
    o->attrs = attrs;
    o->rate = dc_buffer_new(m->network->device, DC_SPEC(DC_F32, 1));
    DC_EACH_VARIABLE (v, m)
        if (v->role == DC_TRAINED) add_parameter(o, v);
    if (dc_buffer_write(&o->rate, &(float){(float)rate}) == DC_OK) return o;
    dc_optimizer_free(o);
    return NULL;
}

dc_optimizer *dc_sgd_new(dc_module *module, double rate, double momentum, double weight_decay) {
    expect_amount(module, "momentum", momentum);
    dc_update_rule rule = {
        .kind = DC_SGD, .momentum = (float)momentum, .weight_decay = (float)weight_decay};
    return new_optimizer(module, rate, (dc_descent_attrs){rule, 0});
}

static dc_update_rule adam_rule(const dc_module *m, double beta1, double beta2, double eps) {
    expect_beta(m, "beta1", (float)beta1);
    expect_beta(m, "beta2", (float)beta2);
    expect_amount(m, "eps", eps);
    return (dc_update_rule){
        .kind = DC_ADAMW, .momentum = (float)beta1, .beta2 = (float)beta2, .eps = (float)eps};
}

dc_optimizer *dc_adam_new(dc_module *module, double rate, double beta1, double beta2, double eps,
                          double weight_decay) {
    dc_descent_attrs attrs = {adam_rule(module, beta1, beta2, eps), (float)weight_decay};
    return new_optimizer(module, rate, attrs);
}

dc_optimizer *dc_adamw_new(dc_module *module, double rate, double beta1, double beta2, double eps,
                           double weight_decay) {
    dc_descent_attrs attrs = {adam_rule(module, beta1, beta2, eps), 0};
    attrs.rule.weight_decay = (float)weight_decay;
    return new_optimizer(module, rate, attrs);
}

void dc_optimizer_free(dc_optimizer *optimizer) {
    if (!optimizer) return;
    for (int i = 0; i < optimizer->count; i++)
        for (int s = 0; s < DC_STATES; s++) dc_buffer_free(&optimizer->items[i].state[s]);
    dc_buffer_free(&optimizer->rate);
    free(optimizer);
}

/* Returns whether the parameter has a gradient. */
static bool step(dc_tape *t, const dc_optimizer *o, const dc_optimised *item) {
    static const dc_op corrections_op = {.name = "adam_corrections", DC_KERNELS(dc_corrections)};
    dc_tensor *value = dc_variable_tensor(t, item->variable), *state[DC_STATES];
    if (!dc_grad(value)) return false;
    for (int s = 0; s < DC_STATES; s++)
        state[s] = item->state[s].data ? dc_input(t, &item->state[s]) : NULL;
    dc_tensor *steps = state[DC_STATE_STEPS], *corrections = NULL;
    if (steps) {
        dc_increment(t, steps);
        corrections = dc_record(t, &corrections_op, DC_SPEC(DC_F32, 2), DC_INPUTS(steps),
                                DC_ATTRS(o->attrs.rule));
    }
    dc_record_update(t, &step_op, DC_INPUTS(value, state[DC_STATE_FIRST], state[DC_STATE_SECOND]),
                     DC_INPUTS(dc_grad(value), dc_input(t, &o->rate), corrections),
                     DC_ATTRS(o->attrs));
    return true;
}

static bool check(dc_tape *t, const dc_optimizer *o) {
    return dc_expect(t, &step_op, o, "the optimiser is NULL") &&
           dc_module_expect_values(o->module, t);
}

void dc_optimizer_step(dc_tape *t, dc_optimizer *optimizer) {
    if (!check(t, optimizer)) return;
    bool any = false;
    for (int i = 0; i < optimizer->count; i++) any |= step(t, optimizer, &optimizer->items[i]);
    dc_expect(t, &step_op, any, "no parameter has a gradient; call dc_backward first");
}

dc_status dc_optimizer_set_rate(dc_tape *t, dc_optimizer *optimizer, double rate) {
    if (check(t, optimizer) && expect_amount(optimizer->module, "rate", rate) &&
        dc_tape_run(t) == DC_OK)
        dc_buffer_write(&optimizer->rate, &(float){(float)rate});
    return dc_tape_status(t);
}
