#include "nn/update.h"

#include "autograd/op.h"
#include "nn/monitor.h"
#include "nn/update_kernels.h"

static const dc_op op = {.name = "update", DC_KERNELS(dc_layer_update)};

/* Takes the slots from `first` to `last`, of which the first holds the values. */
static void record(dc_tape *t, const dc_layer *layer, dc_slot first, dc_slot last,
                   dc_update_rule rule, dc_tensors in) {
    dc_tensors leaves = {.count = 2};
    leaves.items[0] = dc_input(t, &layer->folded_weight);
    leaves.items[1] = dc_input(t, &layer->folded_bias);
    for (dc_slot slot = first; slot <= last && layer->slots[slot].weight.data; slot++) {
        leaves.items[leaves.count++] = dc_input(t, &layer->slots[slot].weight);
        leaves.items[leaves.count++] = dc_input(t, &layer->slots[slot].channels);
    }
    dc_update_attrs attrs = {rule, layer->rate_factor, layer->options.normalised};
    dc_record_update(t, &op, leaves, in, DC_ATTRS(attrs));
}

void dc_layer_fold(dc_tape *t, const dc_layer *layer) {
    dc_layer_fold_from(t, layer, DC_VALUES);
}

void dc_layer_fold_from(dc_tape *t, const dc_layer *layer, dc_slot slot) {
    record(t, layer, slot, slot, (dc_update_rule){0}, DC_NO_INPUTS);
}

static dc_slot last_slot(const dc_update_rule *rule) {
    return rule->kind == DC_ADAMW ? DC_SECOND_MOMENT : DC_FIRST_MOMENT;
}

void dc_layer_add_moments(dc_layer *layer, const dc_update_rule *rule) {
    for (dc_slot slot = DC_FIRST_MOMENT; slot <= last_slot(rule); slot++)
        dc_layer_add_slot(layer, slot);
}

void dc_layer_update(dc_tape *t, const dc_layer *layer, const dc_update_rule *rule,
                     dc_tensor *rates, dc_tensor *monitor) {
    dc_tensor *weight_grad = dc_grad(dc_input(t, &layer->folded_weight));
    dc_tensor *bias_grad = dc_grad(dc_input(t, &layer->folded_bias));
    if (!weight_grad) return;
    dc_expect(t, &op, layer->slots[last_slot(rule)].weight.data, "the layer has no moments");
    dc_expect_spec(t, &op, rates, DC_STEP_RATES_SPEC);
    dc_expect_spec(t, &op, monitor, DC_MONITOR_SPEC);
    record(t, layer, DC_VALUES, DC_SECOND_MOMENT, *rule,
           DC_INPUTS(weight_grad, bias_grad, rates, monitor));
}

dc_step_rates dc_step_rates_at(const dc_update_rule *rule, double rate, int64_t steps_done) {
    double n = (double)steps_done + 1;
    return (dc_step_rates){(float)rate, (float)(1 - pow(rule->momentum, n)),
                           (float)sqrt(1 - pow(rule->beta2, n))};
}
