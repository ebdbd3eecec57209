#include "nn/update_kernels.h"

static void step_row(const dc_update_operands *o, int row) {
    int64_t start = (int64_t)row * o->row_size;
    const float *grad = (const float *)o->weight_grad + start;
    float *value = o->weight[DC_VALUES] + start, *first = o->weight[DC_FIRST_MOMENT] + start;
    const dc_update_rule rule = o->attrs.rule;
    const dc_step_rates rates = dc_layer_rates(o);
    const dc_row_fold fold = dc_fold_row(o, row);

    float dot = 0; /* not finite if any of the row's gradient is not */
#pragma omp simd reduction(+ : dot)
    for (int i = 0; i < o->row_size; i++) dot += grad[i] * value[i];
    dc_update_channels(o, row, fold, dot);
    if (!isfinite(dot)) return;

    float *second = rule.kind == DC_ADAMW ? o->weight[DC_SECOND_MOMENT] + start : NULL;
    for (int i = 0; i < o->row_size; i++) {
        dc_trained x = {value[i], first[i], second ? second[i] : 0};
        x = dc_update(&rule, rates, rule.weight_decay, x, fold.factor * grad[i]);
        value[i] = x.value;
        first[i] = x.first;
        if (second) second[i] = x.second;
    }
}

void dc_layer_update_cpu(const dc_launch *k) {
    const dc_update_operands o = dc_update_operands_of(k);
    if (o.weight_grad && o.monitor->halted) return;
#pragma omp parallel for if (k->count > 1 << 14)
    for (int row = 0; row < o.rows; row++) {
        if (o.weight_grad) step_row(&o, row);
        dc_row_fold fold = dc_fold_row(&o, row);
        int64_t start = (int64_t)row * o.row_size;
        for (int64_t i = start; i < start + o.row_size; i++)
            ((float *)o.folded_weight)[i] = fold.factor * o.weight[DC_VALUES][i];
        ((float *)o.folded_bias)[row] = fold.bias;
    }
}
