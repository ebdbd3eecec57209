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

static void update_row(const dc_update_operands *o, int row) {
    const int start = row * o->attrs.row_size, end = start + dc_row_length(o, row);
    const dc_update_part own = o->parts[DC_OWN_PART];
    dc_row_factors factors = dc_begin_row(o, row, o->grad && o->variance ? sum_row(o, row).dot : 0);
    if (o->grad) {
        const dc_part_step step = dc_step_of(o, DC_OWN_PART);
        for (int i = start; i < end; i++)
            dc_step_at(&step, &own, i, factors.before * dc_load_float(o->grad, o->grad_dtype, i));
    }
    for (int i = start; own.compute && i < end; i++)
        dc_store_float(own.compute, own.compute_dtype, i, factors.after * own.values[i]);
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
