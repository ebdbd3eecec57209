/* A block owns a row: one output channel. */
#include "autograd/kernel.cuh"
#include "nn/update_kernels.h"

template <typename T> static __device__ float row_dot(const dc_update_operands &o, int start) {
    float dot = 0;
    for (int i = 8 * threadIdx.x; i < o.row_size; i += 8 * blockDim.x) {
        dc_vec8 grad = dc_load8((const T *)o.weight_grad + start + i);
        dc_vec8 value = dc_load8(o.weight[DC_VALUES] + start + i);
#pragma unroll
        for (int j = 0; j < 8; j++) dot = fmaf(grad.v[j], value.v[j], dot);
    }
    return dc_block_sum(dot);
}

/* Steps eight weights, and returns their new values. */
template <typename T>
static __device__ dc_vec8 step_weights(const dc_update_operands &o, int at, float factor) {
    const dc_update_rule &rule = o.attrs.rule;
    dc_vec8 grad = dc_load8((const T *)o.weight_grad + at), second = {};
    dc_vec8 value = dc_load8(o.weight[DC_VALUES] + at);
    dc_vec8 first = dc_load8(o.weight[DC_FIRST_MOMENT] + at);
    if (rule.kind == DC_ADAMW) second = dc_load8(o.weight[DC_SECOND_MOMENT] + at);
    dc_step_rates rates = dc_layer_rates(&o);
#pragma unroll
    for (int j = 0; j < 8; j++) {
        dc_trained x = {value.v[j], first.v[j], second.v[j]};
        if (isfinite(grad.v[j]))
            x = dc_update(&rule, rates, rule.weight_decay, x, factor * grad.v[j]);
        else
            o.monitor->bad_gradient = 1;
        value.v[j] = x.value;
        first.v[j] = x.first;
        second.v[j] = x.second;
    }
    dc_store8(o.weight[DC_VALUES] + at, value);
    dc_store8(o.weight[DC_FIRST_MOMENT] + at, first);
    if (rule.kind == DC_ADAMW) dc_store8(o.weight[DC_SECOND_MOMENT] + at, second);
    return value;
}

template <typename T, typename Bias, typename Grad>
static __global__ void update(const __grid_constant__ dc_update_operands o) {
    __shared__ float old_factor, new_factor;
    int row = blockIdx.x, start = row * o.row_size;
    if (o.weight_grad && o.monitor->halted) return;
    float dot = o.weight_grad && o.attrs.normalised ? row_dot<Grad>(o, start) : 0;
    if (threadIdx.x == 0) {
        dc_row_fold fold = dc_fold_row(&o, row);
        old_factor = fold.factor;
        if (o.weight_grad) dc_update_channels(&o, row, fold, dot);
        fold = dc_fold_row(&o, row);
        new_factor = fold.factor;
        ((Bias *)o.folded_bias)[row] = (Bias)fold.bias;
    }
    __syncthreads();
    for (int at = start + 8 * threadIdx.x; at < start + o.row_size; at += 8 * blockDim.x) {
        dc_vec8 value = o.weight_grad ? step_weights<Grad>(o, at, old_factor)
                                      : dc_load8(o.weight[DC_VALUES] + at);
        for (float &v : value.v) v *= new_factor;
        dc_store8((T *)o.folded_weight + at, value);
    }
}

void dc_layer_update_cuda(const dc_launch *k) {
    dc_update_operands o = dc_update_operands_of(k);
    int threads = DC_MIN(DC_ROUND_UP(o.row_size / 8, DC_WARP), DC_BLOCK);
    DC_WITH_TYPE(
        k->out_spec[0].dtype, T,
        DC_WITH_TYPE(k->out_spec[1].dtype, Bias,
                     DC_WITH_TYPE(k->in_spec[0].dtype, Grad,
                                  update<T, Bias, Grad><<<o.rows, threads, 0, dc_stream(k)>>>(o))));
}
