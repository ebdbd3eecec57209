#include "autograd/core/kernel.cuh"
#include "nn/optim/control_kernels.h"

struct inputs {
    const void *values[DC_MAX_INPUTS];
    dc_dtype dtype[DC_MAX_INPUTS];
    unsigned count[DC_MAX_INPUTS];
};

static inputs inputs_of(const dc_launch *k) {
    inputs in = {};
    for (int i = 0; i < DC_MAX_INPUTS && k->in[i]; i++) {
        in.values[i] = k->in[i];
        in.dtype[i] = k->in_spec[i].dtype;
        in.count[i] = (unsigned)dc_spec_count(k->in_spec[i]);
    }
    return in;
}

static __global__ void watch_losses(dc_monitor *m, const __grid_constant__ inputs in, int first) {
    dc_monitor_add(m, in.values, first);
}

void dc_watch_losses_cuda(const dc_launch *k) {
    watch_losses<<<1, 1, 0, dc_stream(k)>>>((dc_monitor *)k->out[0], inputs_of(k),
                                            DC_ATTRS_AS(int, k));
}

template <typename T>
static __global__ void accumulate(float *__restrict__ sum, const T *__restrict__ x, float factor,
                                  const int32_t *adds, dc_monitor *monitor, int64_t count) {
    int32_t adding = *adds;
    DC_GRID_FOR (i, count) dc_accumulate_one(&sum[i], x ? (float)x[i] : 0, factor, adding, monitor);
}

void dc_accumulate_cuda(const dc_launch *k) {
    enum { EACH_THREAD = 4 };
    unsigned blocks = dc_grid(DC_CEIL_DIV(k->count, EACH_THREAD));
    DC_WITH_TYPE(k->in_spec[0].dtype, T,
                 accumulate<T><<<blocks, DC_BLOCK, 0, dc_stream(k)>>>(
                     (float *)k->out[0], (const T *)k->in[0], DC_ATTRS_AS(float, k),
                     (const int32_t *)k->in[1], (dc_monitor *)k->in[2], k->count));
}

template <typename T> static __device__ bool holds_overflow(const T *x, unsigned count) {
    bool finite = true;
    DC_GRID_FOR (i, count / 8)
        for (float value : dc_load8(x + 8 * i).v) finite &= isfinite(value);
    DC_GRID_FOR (i, count % 8) finite &= isfinite((float)x[count - 1 - i]);
    return !finite;
}

/* A row of blocks takes an input. */
static __global__ void find_overflow(dc_step_control *control, const __grid_constant__ inputs in) {
    int n = blockIdx.y;
    DC_WITH_TYPE(in.dtype[n], T,
                 if (holds_overflow((const T *)in.values[n], in.count[n])) control->overflowed = 1);
}

void dc_find_overflow_cuda(const dc_launch *k) {
    enum { EACH_THREAD = 64 };
    inputs in = inputs_of(k);
    unsigned count = 0, most = 0;
    for (; count < DC_MAX_INPUTS && in.values[count]; count++) most = DC_MAX(most, in.count[count]);
    dim3 blocks(dc_grid(DC_CEIL_DIV(most, EACH_THREAD)), count);
    find_overflow<<<blocks, DC_BLOCK, 0, dc_stream(k)>>>((dc_step_control *)k->out[0], in);
}

/* One block. */
static __global__ void begin_step(const __grid_constant__ dc_control_operands o) {
    float square = 0;
    DC_GRID_FOR (i, o.square_count) square += o.squares[i];
    square = dc_block_sum(square);
    if (threadIdx.x == 0) dc_decide_step(&o, square);
    DC_GRID_FOR (i, o.count_count) dc_correct_count(&o.attrs.rule, &o.counts[i]);
}

void dc_begin_step_cuda(const dc_launch *k) {
    begin_step<<<1, 2 * DC_BLOCK, 0, dc_stream(k)>>>(dc_control_operands_of(k));
}

static __global__ void swap_values(float *a, float *b, int64_t count) {
    DC_GRID_FOR (i, count) {
        float first = a[i];
        a[i] = b[i];
        b[i] = first;
    }
}

void dc_swap_values_cuda(const dc_launch *k) {
    swap_values<<<dc_grid(k->count), DC_BLOCK, 0, dc_stream(k)>>>((float *)k->out[0],
                                                                  (float *)k->out[1], k->count);
}
