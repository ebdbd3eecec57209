/* A block owns a row. Its threads take eight values at a time, and then any that are left. */
#include "autograd/core/kernel.cuh"
#include "nn/params/update_kernels.h"

struct row_span {
    unsigned start, whole_end, end;
};

static __device__ row_span span_of(const dc_update_operands &o) {
    unsigned start = blockIdx.x * o.attrs.row_size, length = dc_row_length(&o, blockIdx.x);
    return {start, start + length / 8 * 8, start + length};
}

static __device__ dc_vec8 load_grad(const dc_update_operands &o, unsigned at) {
    DC_WITH_TYPE(o.grad_dtype, T, return dc_load8((const T *)o.grad + at));
}

/* This thread's shares of sum(dW' dW') and, for a row that has a norm, of sum(dW' W). */
static __device__ float2 sum_row(const dc_update_operands &o, row_span span) {
    float square = 0, dot = 0;
    for (unsigned at = span.start + 8 * threadIdx.x; at < span.whole_end; at += 8 * blockDim.x) {
        dc_vec8 grad = load_grad(o, at), value = {};
        if (o.variance) value = dc_load8(o.parts[DC_OWN_PART].values + at);
#pragma unroll
        for (int j = 0; j < 8; j++) {
            square = fmaf(grad.v[j], grad.v[j], square);
            dot = fmaf(grad.v[j], value.v[j], dot);
        }
    }
    unsigned last = span.whole_end + threadIdx.x; /* a row that has a norm leaves none */
    float grad = last < span.end ? dc_load_float(o.grad, o.grad_dtype, last) : 0;
    return {fmaf(grad, grad, square), dot};
}

/* Steps eight values, and returns them. */
static __device__ dc_vec8 step_eight(const dc_update_operands &o, const dc_part_step &s,
                                     unsigned at, float factor) {
    const dc_update_part &p = o.parts[DC_OWN_PART];
    float *const *slots = p.slots;
    dc_vec8 grad = load_grad(o, at), value = dc_load8(p.values + at), first = {}, second = {};
    if (slots[DC_FIRST_MOMENT]) first = dc_load8(slots[DC_FIRST_MOMENT] + at);
    if (slots[DC_SECOND_MOMENT]) second = dc_load8(slots[DC_SECOND_MOMENT] + at);
#pragma unroll
    for (int j = 0; j < 8; j++) {
        dc_trained x = dc_step_value(&s, {value.v[j], first.v[j], second.v[j]}, factor * grad.v[j]);
        value.v[j] = x.value;
        first.v[j] = x.first;
        second.v[j] = x.second;
    }
    dc_store8(p.values + at, value);
    if (slots[DC_FIRST_MOMENT]) dc_store8(slots[DC_FIRST_MOMENT] + at, first);
    if (slots[DC_SECOND_MOMENT]) dc_store8(slots[DC_SECOND_MOMENT] + at, second);
    if (slots[DC_AVERAGE] && s.average_share != 0) {
        dc_vec8 average = dc_load8(slots[DC_AVERAGE] + at);
#pragma unroll
        for (int j = 0; j < 8; j++)
            average.v[j] = dc_averaged(average.v[j], value.v[j], s.average_share);
        dc_store8(slots[DC_AVERAGE] + at, average);
    }
    return value;
}

static __global__ void update(const __grid_constant__ dc_update_operands o) {
    __shared__ dc_row_factors factors;
    if (o.grad && o.control->skips) return;
    const dc_update_part &p = o.parts[DC_OWN_PART];
    const row_span span = span_of(o);
    float dot = o.grad && o.variance ? dc_block_sum(sum_row(o, span).y) : 0;
    if (threadIdx.x == 0) factors = dc_begin_row(&o, blockIdx.x, dot);
    const dc_part_step s = o.grad ? dc_step_of(&o, DC_OWN_PART) : dc_part_step{};
    __syncthreads();
    for (unsigned at = span.start + 8 * threadIdx.x; at < span.whole_end; at += 8 * blockDim.x) {
        dc_vec8 value = o.grad ? step_eight(o, s, at, factors.before) : dc_load8(p.values + at);
        for (float &v : value.v) v *= factors.after;
        if (p.compute) DC_WITH_TYPE(p.compute_dtype, T, dc_store8((T *)p.compute + at, value));
    }
    unsigned last = span.whole_end + threadIdx.x; /* a fused row leaves none */
    if (last >= span.end) return;
    if (o.grad) dc_step_at(&s, &p, last, dc_load_float(o.grad, o.grad_dtype, last));
    if (p.compute) dc_store_float(p.compute, p.compute_dtype, last, p.values[last]);
}

static __global__ void square_grads(float *squares, const __grid_constant__ dc_update_operands o) {
    float2 sums = sum_row(o, span_of(o));
    float square = dc_block_sum(sums.x), dot = dc_block_sum(sums.y);
    if (threadIdx.x == 0) squares[blockIdx.x] = dc_row_square(&o, blockIdx.x, square, dot);
}

static int threads_for(const dc_update_operands &o) {
    return DC_MIN(DC_ROUND_UP(DC_CEIL_DIV(dc_row_length(&o, 0), 8), DC_WARP), DC_BLOCK);
}

void dc_update_cuda(const dc_launch *k) {
    dc_update_operands o = dc_update_operands_of(k);
    update<<<(o.count - 1) / o.attrs.row_size + 1, threads_for(o), 0, dc_stream(k)>>>(o);
}

void dc_square_grads_cuda(const dc_launch *k) {
    dc_update_operands o = dc_square_operands_of(k);
    square_grads<<<k->count, threads_for(o), 0, dc_stream(k)>>>((float *)k->out[0], o);
}
