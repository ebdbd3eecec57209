/* A block owns a row. Its threads take eight values at a time, and then any that are left. */
#include "autograd/ops/values.h"
#include "nn/params/update_kernels.h"
#include "nn/vector.cuh"

enum { MOST_THREADS = 320 };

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

/* Eight values, with what a step reads for them. */
struct eight {
    dc_raw8 grad = {};
    dc_vec8 value = {}, first = {}, second = {};

    DC_INLINE void load(const dc_update_operands &o, unsigned at) {
        const dc_update_part &p = o.parts[DC_OWN_PART];
        if (o.grad) grad = dc_fetch8(o.grad, o.grad_dtype, at);
        value = dc_load8(p.values + at);
        if (p.slots[DC_FIRST_MOMENT]) first = dc_load8(p.slots[DC_FIRST_MOMENT] + at);
        if (p.slots[DC_SECOND_MOMENT]) second = dc_load8(p.slots[DC_SECOND_MOMENT] + at);
    }

    /* Returns their share of sum(dW' W). */
    DC_INLINE float step(const dc_update_operands &o, const dc_part_step &s, unsigned at,
                         float factor) {
        const dc_update_part &p = o.parts[DC_OWN_PART];
        float *const *slots = p.slots;
        const dc_vec8 grads = dc_convert8(grad, o.grad_dtype);
        float dot = 0;
        DC_UNROLLED (j, 8) {
            dot = fmaf(grads.v[j], value.v[j], dot);
            dc_trained x =
                dc_step_value(&s, {value.v[j], first.v[j], second.v[j]}, factor * grads.v[j]);
            value.v[j] = x.value;
            first.v[j] = x.first;
            second.v[j] = x.second;
        }
        dc_store8(p.values + at, value);
        if (slots[DC_FIRST_MOMENT]) dc_store8(slots[DC_FIRST_MOMENT] + at, first);
        if (slots[DC_SECOND_MOMENT]) dc_store8(slots[DC_SECOND_MOMENT] + at, second);
        if (slots[DC_AVERAGE] && s.average_share != 0) {
            dc_vec8 average = dc_load8(slots[DC_AVERAGE] + at);
            DC_UNROLLED (j, 8)
                average.v[j] = dc_averaged(average.v[j], value.v[j], s.average_share);
            dc_store8(slots[DC_AVERAGE] + at, average);
        }
        return dot;
    }
};

static DC_INLINE void store_copy(const dc_update_part &p, unsigned at, dc_vec8 value,
                                 float factor) {
    for (float &v : value.v) v *= factor;
    if (p.compute) DC_WITH_TYPE(p.compute_dtype, T, dc_store8((T *)p.compute + at, value));
}

/* Most rows are short, so a block's time is that of the loads which wait for one another. All that
 * can be are started before any is used. */
static __global__ void __launch_bounds__(MOST_THREADS, 2)
    update(const __grid_constant__ dc_update_operands o) {
    __shared__ float new_factor;
    const dc_update_part &p = o.parts[DC_OWN_PART];
    const row_span span = span_of(o);
    const unsigned start = span.start + 8 * threadIdx.x, stride = 8 * blockDim.x;
    const bool skips = o.grad && o.control->skips;
    const dc_part_step s = o.grad ? dc_step_of(&o, DC_OWN_PART) : dc_part_step{};
    float bias_grad =
        threadIdx.x < o.bias_slices ? o.bias_grad[threadIdx.x * gridDim.x + blockIdx.x] : 0;
    eight x;
    if (start < span.whole_end) x.load(o, start);
    const dc_row_state state = dc_state_of_row(&o, blockIdx.x);
    if (skips) return;
#pragma unroll 4
    for (int i = threadIdx.x + blockDim.x; i < o.bias_slices; i += blockDim.x)
        bias_grad += o.bias_grad[i * gridDim.x + blockIdx.x];

    float dot = 0;
    for (unsigned at = start; at < span.whole_end; at += stride) {
        if (at > start) x.load(o, at);
        if (o.grad) dot += x.step(o, s, at, state.fold.factor);
        if (!o.variance) store_copy(p, at, x.value, 1);
    }
    const unsigned last = span.whole_end + threadIdx.x; /* a fused row leaves none */
    if (last < span.end) {
        if (o.grad)
            dc_step_at(&s, &p, last, dc_value_at(&p, last),
                       dc_load_float(o.grad, o.grad_dtype, last));
        if (p.compute) dc_store_float(p.compute, p.compute_dtype, last, p.values[last]);
    }

    if (o.bias_slices) bias_grad = dc_block_sum(bias_grad);
    if (o.variance) dot = dc_block_sum(dot);
    if (threadIdx.x == 0) new_factor = dc_end_row(&o, blockIdx.x, state, bias_grad, dot);
    if (!o.variance) return;
    __syncthreads();
    for (unsigned at = start; at < span.whole_end; at += stride)
        store_copy(p, at, at + stride < span.whole_end ? dc_load8(p.values + at) : x.value,
                   new_factor);
}

static __global__ void square_grads(float *squares, const __grid_constant__ dc_update_operands o) {
    float2 sums = sum_row(o, span_of(o));
    float square = dc_block_sum(sums.x), dot = dc_block_sum(sums.y);
    if (threadIdx.x == 0) squares[blockIdx.x] = dc_row_square(&o, blockIdx.x, square, dot);
}

/* As few as take a row in the least number of rounds. */
static int threads_for(const dc_update_operands &o) {
    const int vectors = DC_CEIL_DIV(dc_row_length(&o, 0), 8);
    return DC_ROUND_UP(DC_CEIL_DIV(vectors, DC_CEIL_DIV(vectors, MOST_THREADS)), DC_WARP);
}

void dc_update_cuda(const dc_launch *k) {
    dc_update_operands o = dc_update_operands_of(k);
    update<<<(o.count - 1) / o.attrs.row_size + 1, threads_for(o), 0, dc_stream(k)>>>(o);
}

void dc_square_grads_cuda(const dc_launch *k) {
    dc_update_operands o = dc_square_operands_of(k);
    square_grads<<<k->count, threads_for(o), 0, dc_stream(k)>>>((float *)k->out[0], o);
}
