#include "autograd/ops/arithmetic_kernels.h"

void dc_full_cpu(const dc_launch *k) {
    float *y = k->out[0], value = DC_ATTRS_AS(float, k);
    for (int64_t i = 0; i < k->count; i++) y[i] = value;
}

void dc_add_cpu(const dc_launch *k) {
    const float *a = k->in[0], *b = k->in[1];
    float *y = k->out[0];
    for (int64_t i = 0; i < k->count; i++) y[i] = a[i] + b[i];
}
