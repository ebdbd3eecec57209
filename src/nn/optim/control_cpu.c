#include "nn/optim/control_kernels.h"

enum { PARALLEL_FROM = 1 << 16 };

void dc_watch_losses_cpu(const dc_launch *k) {
    dc_monitor_add(k->out[0], k->in, DC_ATTRS_AS(int, k));
}

void dc_accumulate_cpu(const dc_launch *k) {
    float *sum = k->out[0], factor = DC_ATTRS_AS(float, k);
    const void *x = k->in[0];
    const dc_dtype dtype = k->in_spec[0].dtype;
    const int32_t adds = *(const int32_t *)k->in[1];
#pragma omp parallel for if (k->count > PARALLEL_FROM)
    for (int64_t i = 0; i < k->count; i++)
        dc_accumulate_one(&sum[i], x ? dc_load_float(x, dtype, i) : 0, factor, adds,
                          (dc_monitor *)k->in[2]);
}

void dc_find_overflow_cpu(const dc_launch *k) {
    dc_step_control *control = k->out[0];
    for (int n = 0; n < DC_MAX_INPUTS && k->in[n]; n++)
        for (int64_t i = 0, count = dc_spec_count(k->in_spec[n]); i < count; i++)
            control->overflowed |= !isfinite(dc_load_float(k->in[n], k->in_spec[n].dtype, i));
}

void dc_begin_step_cpu(const dc_launch *k) {
    const dc_control_operands o = dc_control_operands_of(k);
    double square = 0;
    for (int i = 0; i < o.square_count; i++) square += o.squares[i];
    dc_decide_step(&o, (float)square);
    for (int i = 0; i < o.count_count; i++) dc_correct_count(&o.attrs.rule, &o.counts[i]);
}

void dc_swap_values_cpu(const dc_launch *k) {
    float *a = k->out[0], *b = k->out[1];
    for (int64_t i = 0; i < k->count; i++) {
        float first = a[i];
        a[i] = b[i];
        b[i] = first;
    }
}
