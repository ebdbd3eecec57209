#include "autograd/kernel.cuh"
#include "autograd/ops/arithmetic_kernels.h"

template <typename T> static __global__ void full(T *y, float value, int count) {
    DC_GRID_FOR (i, count) y[i] = (T)value;
}

void dc_full_cuda(const dc_launch *k) {
    DC_WITH_TYPE(k->out_spec[0].dtype, T,
                 full<<<dc_grid(k->count), DC_BLOCK, 0, dc_stream(k)>>>(
                     (T *)k->out[0], DC_ATTRS_AS(float, k), k->count));
}

template <typename T> static __global__ void add(T *y, const T *a, const T *b, int count) {
    DC_GRID_FOR (i, count / 8) {
        dc_vec8 sum = dc_load8(a + 8 * i);
        dc_accumulate8(sum, dc_load8(b + 8 * i));
        dc_store8(y + 8 * i, sum);
    }
    int rest = count / 8 * 8;
    DC_GRID_FOR (i, count - rest) y[rest + i] = (T)((float)a[rest + i] + (float)b[rest + i]);
}

void dc_add_cuda(const dc_launch *k) {
    DC_WITH_TYPE(k->out_spec[0].dtype, T,
                 add<<<dc_grid(k->count / 8 + 1), DC_BLOCK, 0, dc_stream(k)>>>(
                     (T *)k->out[0], (const T *)k->in[0], (const T *)k->in[1], k->count));
}
