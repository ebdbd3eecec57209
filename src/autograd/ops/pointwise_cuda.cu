#include "autograd/ops/pointwise_kernels.h"

/* A loop whose first axis is taken in steps of a thread's width. */
struct task {
    dc_pointwise_loop loop;
    dc_divisor dim[DC_MAX_RANK];
};

static task task_of(const dc_pointwise_loop &loop, int width) {
    task t = {loop, {}};
    for (int axis = 0; axis < loop.rank; axis++)
        t.dim[axis] = dc_divisor(axis ? loop.dim[axis] : loop.dim[0] / width);
    return t;
}

struct place {
    int out, in[DC_POINTWISE_INPUTS];
};

/* Operands of one shape have one axis, and need no division. A broadcast row needs one. */
template <int WIDTH> static __device__ __forceinline__ place locate(const task &t, unsigned i) {
    place at = {};
#pragma unroll
    for (int axis = 0; axis < DC_MAX_RANK; axis++) {
        bool last = axis + 1 == t.loop.rank;
        int index = (last ? (int)i : t.dim[axis].split(i)) * (axis ? 1 : WIDTH);
        at.out += index * t.loop.out.stride[axis];
#pragma unroll
        for (int n = 0; n < DC_POINTWISE_INPUTS; n++) at.in[n] += index * t.loop.in[n].stride[axis];
        if (last) break;
    }
    return at;
}

/* The formula is chosen once for all of a thread's values. */
template <int WIDTH, bool HEAVY>
static __device__ __forceinline__ dc_vec8 apply(const dc_pointwise_loop &loop, const dc_vec8 *x) {
    const float p = loop.p, q = loop.q;
    dc_vec8 y = {};
#define CASE(name, expression)                                                                     \
    case name:                                                                                     \
        _Pragma("unroll") for (int j = 0; j < WIDTH; j++) {                                        \
            const float a = x[0].v[j], b = x[1].v[j], c = x[2].v[j];                               \
            (void)a, (void)b, (void)c, (void)p, (void)q;                                           \
            y.v[j] = (float)(expression);                                                          \
        }                                                                                          \
        break;
    if (HEAVY) {
        switch (loop.formula) {
            DC_HEAVY_FORMULAS(CASE)
        default: break;
        }
    } else {
        switch (loop.formula) {
            DC_LIGHT_FORMULAS(CASE)
        default: break;
        }
    }
    return y;
}

template <bool HEAVY> static __global__ void by_eight(const __grid_constant__ task t) {
    const dc_pointwise_loop &loop = t.loop;
    DC_GRID_FOR (i, loop.count / 8) {
        const place at = locate<8>(t, i);
        dc_raw8 raw[DC_POINTWISE_INPUTS] = {};
#pragma unroll
        for (int n = 0; n < DC_POINTWISE_INPUTS; n++)
            if (loop.in[n].stride[0])
                raw[n] = dc_fetch8(loop.in[n].data, loop.in[n].dtype, at.in[n]);
        dc_vec8 x[DC_POINTWISE_INPUTS] = {};
#pragma unroll
        for (int n = 0; n < DC_POINTWISE_INPUTS; n++) {
            if (loop.in[n].stride[0]) {
                x[n] = dc_convert8(raw[n], loop.in[n].dtype);
            } else if (n < loop.in_count) {
                float v = dc_load_value(loop.in[n].data, loop.in[n].dtype, at.in[n]);
                x[n] = {{v, v, v, v, v, v, v, v}};
            }
        }
        dc_store_values8(loop.out.data, loop.out.dtype, at.out, apply<8, HEAVY>(loop, x));
    }
}

template <bool HEAVY> static __global__ void by_one(const __grid_constant__ task t) {
    const dc_pointwise_loop &loop = t.loop;
    DC_GRID_FOR (i, loop.count) {
        const place at = locate<1>(t, i);
        dc_vec8 x[DC_POINTWISE_INPUTS] = {};
#pragma unroll
        for (int n = 0; n < DC_POINTWISE_INPUTS; n++)
            if (n < loop.in_count)
                x[n].v[0] = dc_load_value(loop.in[n].data, loop.in[n].dtype, at.in[n]);
        dc_store_value(loop.out.data, loop.out.dtype, at.out, apply<1, HEAVY>(loop, x).v[0]);
    }
}

static __global__ void integers(const __grid_constant__ task t) {
    const dc_pointwise_loop &loop = t.loop;
    DC_GRID_FOR (i, loop.count) {
        const place at = locate<1>(t, i);
        int32_t x[DC_POINTWISE_INPUTS] = {};
#pragma unroll
        for (int n = 0; n < DC_POINTWISE_INPUTS; n++)
            if (n < loop.in_count) x[n] = ((const int32_t *)loop.in[n].data)[at.in[n]];
        ((int32_t *)loop.out.data)[at.out] =
            dc_integer_formula(loop.formula, x[0], x[1], x[2], loop.integer_p, loop.integer_q);
    }
}

/* Every network adds maps of one shape and type, so that has a kernel with nothing to decide. */
template <typename T> static __global__ void add(T *y, const T *a, const T *b, int count) {
    DC_GRID_FOR (i, count / 8) {
        dc_vec8 sum = dc_load8(a + 8 * i);
        dc_accumulate8(sum, dc_load8(b + 8 * i));
        dc_store8(y + 8 * i, sum);
    }
    int rest = count / 8 * 8;
    DC_GRID_FOR (i, count - rest) y[rest + i] = (T)((float)a[rest + i] + (float)b[rest + i]);
}

/* GELU of 16-bit values, or its gradient if there is a dy. erfcf would take longer than the memory
 * does, so it has formula 7.1.26 of Abramowitz and Stegun, whose error is below 1.5e-7. */
template <typename T> static __global__ void gelu(T *y, const T *x, const T *dy, int count) {
    DC_GRID_FOR (i, count / 8) {
        dc_vec8 values = dc_load8(x + 8 * i);
        const dc_vec8 grads = dy ? dc_load8(dy + 8 * i) : dc_vec8{};
#pragma unroll
        for (int j = 0; j < 8; j++) {
            const float a = values.v[j], bell = __expf(-0.5f * a * a);
            const float t = __fdividef(1, fmaf(fabsf(a), 0.3275911f * 0.70710678f, 1));
            float series = 1.061405429f;
            for (float term : {-1.453152027f, 1.421413741f, -0.284496736f, 0.254829592f})
                series = fmaf(series, t, term);
            const float tail = 0.5f * series * t * bell, below = a < 0 ? tail : 1 - tail;
            values.v[j] = dy ? grads.v[j] * fmaf(a * 0.39894228f, bell, below) : a * below;
        }
        dc_store8(y + 8 * i, values);
    }
}

/* A copy whose output is dense along axis 0, and whose input is along axis 1. A tile goes through
 * shared memory, so that both sides move whole rows. The task's first two axes count tiles. */
enum { TILE = 32 };
static __global__ void transpose(const __grid_constant__ task t) {
    __shared__ float tile[TILE][TILE + 1];
    const dc_pointwise_loop &loop = t.loop;
    const dc_strided &x = loop.in[0], &y = loop.out;
    unsigned rest = blockIdx.x;
    const int first = t.dim[0].split(rest) * TILE, second = t.dim[1].split(rest) * TILE;
    int from = first * x.stride[0] + second, to = first + second * y.stride[1];
    for (int axis = 2; axis < loop.rank; axis++) {
        int index = t.dim[axis].split(rest);
        from += index * x.stride[axis];
        to += index * y.stride[axis];
    }
    const int lane = threadIdx.x % TILE, firsts = min(TILE, loop.dim[0] - first),
              seconds = min(TILE, loop.dim[1] - second);
    for (int row = threadIdx.x / TILE; row < firsts && lane < seconds; row += DC_BLOCK / TILE)
        tile[row][lane] = dc_load_value(x.data, x.dtype, from + row * x.stride[0] + lane);
    __syncthreads();
    for (int row = threadIdx.x / TILE; row < seconds && lane < firsts; row += DC_BLOCK / TILE)
        dc_store_value(y.data, y.dtype, to + row * y.stride[1] + lane, tile[lane][row]);
}

static void exchange(int &a, int &b) {
    int was = a;
    a = b;
    b = was;
}

static bool launch_transpose(dc_pointwise_loop loop, cudaStream_t stream) {
    enum { LEAST = 8 };
    dc_strided &x = loop.in[0];
    if (loop.formula != DC_COPY || loop.out.stride[0] != 1 || x.stride[0] <= 1) return false;
    int dense = 1;
    while (dense < loop.rank && x.stride[dense] != 1) dense++;
    if (dense == loop.rank || loop.dim[0] < LEAST || loop.dim[dense] < LEAST) return false;
    exchange(loop.dim[1], loop.dim[dense]);
    exchange(x.stride[1], x.stride[dense]);
    exchange(loop.out.stride[1], loop.out.stride[dense]);
    task t = task_of(loop, 1);
    unsigned tiles = 1;
    for (int axis = 0; axis < loop.rank; axis++) {
        if (axis < 2) t.dim[axis] = dc_divisor((loop.dim[axis] - 1) / TILE + 1);
        tiles *= t.dim[axis].value;
    }
    transpose<<<tiles, DC_BLOCK, 0, stream>>>(t);
    return true;
}

static bool has_vectors(const dc_pointwise_loop &loop, const dc_strided &x) {
    if (x.stride[0] == 0) return true;
    bool aligned = x.stride[0] == 1 && dc_is_vector_aligned(x.data);
    for (int axis = 1; axis < loop.rank; axis++) aligned &= x.stride[axis] % 8 == 0;
    return aligned;
}

/* Whether all its operands are dense, and of one shape and type. */
static bool is_plain(const dc_pointwise_loop &loop) {
    bool plain = loop.rank == 1;
    for (int n = 0; n < loop.in_count; n++)
        plain &= loop.in[n].dtype == loop.out.dtype && loop.in[n].stride[0] == 1;
    return plain;
}

template <typename T> static bool launch_plain(const dc_pointwise_loop &loop, cudaStream_t stream) {
    const bool is_gelu = loop.formula == DC_GELU || loop.formula == DC_GELU_GRAD;
    auto kernel = loop.formula == DC_ADD ? add<T> : nullptr;
    if constexpr (sizeof(T) == 2)
        if (is_gelu && loop.count % 8 == 0) kernel = gelu<T>;
    if (kernel)
        kernel<<<dc_grid(loop.count / 8 + 1), DC_BLOCK, 0, stream>>>(
            (T *)loop.out.data, (const T *)loop.in[0].data,
            loop.in_count > 1 ? (const T *)loop.in[1].data : NULL, loop.count);
    return kernel;
}

/* Leaves only the values of a loop of one axis that come after the first `done`. */
static void skip(dc_pointwise_loop &loop, int done) {
    dc_strided_advance(&loop.out, 0, done);
    for (int n = 0; n < loop.in_count; n++) dc_strided_advance(&loop.in[n], 0, done);
    loop.dim[0] = loop.count -= done;
}

void dc_pointwise_loop_cuda(const dc_launch *k, const dc_pointwise_loop *whole) {
    enum { WORTH_TWO_LAUNCHES = 1 << 16 };
    dc_pointwise_loop loop = *whole;
    const cudaStream_t stream = dc_stream(k);
    if (loop.is_integer) {
        integers<<<dc_grid(loop.count), DC_BLOCK, 0, stream>>>(task_of(loop, 1));
        return;
    }
    bool vectors = loop.out.stride[0] == 1 && has_vectors(loop, loop.out);
    for (int n = 0; n < loop.in_count; n++) vectors &= has_vectors(loop, loop.in[n]);
    if (vectors && is_plain(loop))
        DC_WITH_TYPE(loop.out.dtype, T, if (launch_plain<T>(loop, stream)) return );
    const bool heavy = loop.formula > DC_FIRST_HEAVY_FORMULA;
    if (vectors && (loop.dim[0] % 8 == 0 || (loop.rank == 1 && loop.count > WORTH_TWO_LAUNCHES))) {
        (heavy
             ? by_eight<true>
             : by_eight<false>)<<<dc_grid(loop.count / 8), DC_BLOCK, 0, stream>>>(task_of(loop, 8));
        if (loop.dim[0] % 8 == 0) return;
        skip(loop, loop.count / 8 * 8);
    }
    if (launch_transpose(loop, stream)) return;
    (heavy ? by_one<true>
           : by_one<false>)<<<dc_grid(loop.count), DC_BLOCK, 0, stream>>>(task_of(loop, 1));
}
