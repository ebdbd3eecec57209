#include "nn/params/update_kernels.h"

enum { PARALLEL_FROM = 1 << 14 };

typedef struct {
    float square, dot;
} row_sums;

static row_sums sum_row(const dc_update_operands *o, int row) {
    const int start = row * o->attrs.row_size, end = start + dc_row_length(o, row);
    const float *values = o->parts[DC_OWN_PART].values;
    float square = 0, dot = 0;
    if (o->grad_dtype == DC_F32) {
        const float *grad = o->grad;
#pragma omp simd reduction(+ : square, dot)
        for (int i = start; i < end; i++) {
            square += grad[i] * grad[i];
            dot += grad[i] * values[i];
        }
        return (row_sums){square, dot};
    }
    for (int i = start; i < end; i++) {
        float grad = dc_load_float(o->grad, o->grad_dtype, i);
        square += grad * grad;
        dot += grad * values[i];
    }
    return (row_sums){square, dot};
}

static bool are_finite(const float *grad, float before, float grad_factor, int start, int end) {
    int faults = 0;
    for (int i = start; i < end; i++) faults |= !isfinite(before * grad[i] * grad_factor);
    return !faults;
}

/* As dc_step_at does for finite gradients. Given a constant `kind`, no loop has a branch, and the
 * compiler vectorises them. */
static DC_ALWAYS_INLINE void descend(dc_optimizer_kind kind, dc_part_step s, dc_update_part p,
                                     const float *grad, float before, int start, int end) {
    float *first = p.slots[DC_FIRST_MOMENT], *second = p.slots[DC_SECOND_MOMENT];
    float *average = p.slots[DC_AVERAGE];
    s.rule.kind = kind;
    for (int i = start; i < end; i++) {
        dc_trained x = {p.values[i], first[i], kind == DC_SGD ? 0 : second[i]};
        x = dc_descend(&s.rule, s.rate, s.decay, s.count, x, before * grad[i] * s.grad_factor);
        p.values[i] = x.value;
        first[i] = x.first;
        if (kind != DC_SGD) second[i] = x.second;
    }
    for (int i = start; average && s.average_share != 0 && i < end; i++)
        average[i] = dc_averaged(average[i], p.values[i], s.average_share);
}

static void step_values(const dc_update_operands *o, float before, int start, int end) {
    const dc_part_step s = dc_step_of(o, DC_OWN_PART);
    const dc_update_part own = o->parts[DC_OWN_PART];
    const bool is_usual = o->grad_dtype == DC_F32 && own.slots[DC_FIRST_MOMENT] &&
                          are_finite(o->grad, before, s.grad_factor, start, end);
    if (is_usual && s.rule.kind == DC_SGD)
        descend(DC_SGD, s, own, o->grad, before, start, end);
    else if (is_usual && s.rule.kind == DC_ADAMW)
        descend(DC_ADAMW, s, own, o->grad, before, start, end);
    else
        for (int i = start; i < end; i++)
            dc_step_at(&s, &own, i, dc_value_at(&own, i),
                       before * dc_load_float(o->grad, o->grad_dtype, i));
}

static void update_row(const dc_update_operands *o, int row) {
    const int start = row * o->attrs.row_size, end = start + dc_row_length(o, row);
    const dc_update_part own = o->parts[DC_OWN_PART];
    const dc_row_state state = dc_state_of_row(o, row);
    const float factor = dc_end_row(o, row, state, o->bias_grad ? o->bias_grad[row] : 0,
                                    o->grad && o->variance ? sum_row(o, row).dot : 0);
    if (o->grad) step_values(o, state.fold.factor, start, end);
    for (int i = start; own.compute && i < end; i++)
        dc_store_float(own.compute, own.compute_dtype, i, factor * own.values[i]);
}

void dc_update_cpu(const dc_launch *k) {
    const dc_update_operands o = dc_update_operands_of(k);
    if (o.grad && o.control->skips) return;
    const int rows = (o.count - 1) / o.attrs.row_size + 1;
#pragma omp parallel for if (o.count > PARALLEL_FROM)
    for (int row = 0; row < rows; row++) update_row(&o, row);
}

void dc_square_grads_cpu(const dc_launch *k) {
    const dc_update_operands o = dc_square_operands_of(k);
#pragma omp parallel for if (o.count > PARALLEL_FROM)
    for (int row = 0; row < k->count; row++) {
        row_sums sums = o.grad ? sum_row(&o, row) : (row_sums){0};
        ((float *)k->out[0])[row] = dc_row_square(&o, row, sums.square, sums.dot);
    }
}
