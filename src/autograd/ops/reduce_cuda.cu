#include "autograd/ops/reduce_kernels.h"

/* How threads cover [outer,length,inner]. A tile has `lanes` neighbouring columns, and `depth`
 * threads that share a run of each. Both are powers of two, and a block holds as many tiles as fit.
 * So rows, columns and all between are read in order. */
struct tiling {
    dc_axis_shape shape;
    int runs, run_length, lanes, depth, tiles_across;
    unsigned tiles, blocks;
};

static tiling tiling_of(dc_axis_shape s, int runs) {
    enum { LEAST_FOR_A_THREAD = 4 };
    tiling t = {s, runs, (s.length - 1) / runs + 1, 1, 1, 0, 0, 0};
    while (t.lanes < DC_MIN(s.inner, (int)DC_WARP)) t.lanes *= 2;
    while (t.lanes * t.depth < DC_BLOCK && 2 * t.depth * LEAST_FOR_A_THREAD <= t.run_length)
        t.depth *= 2;
    t.tiles_across = (s.inner - 1) / t.lanes + 1;
    t.tiles = (unsigned)s.outer * runs * t.tiles_across;
    t.blocks = (t.tiles - 1) / (DC_BLOCK / (t.lanes * t.depth)) + 1;
    return t;
}

/* A thread's share of a line: the positions from `begin` up to `end`, in steps of the depth. */
struct share {
    int outer, run, column;
    unsigned begin, end;
    bool leads; /* its line's run, whose result it writes */

    __device__ share(const tiling &t) {
        const unsigned size = t.lanes * t.depth, level = threadIdx.x % size / t.lanes;
        const unsigned tile = blockIdx.x * (DC_BLOCK / size) + threadIdx.x / size;
        column = tile % t.tiles_across * t.lanes + threadIdx.x % t.lanes;
        run = tile / t.tiles_across % t.runs;
        outer = tile / t.tiles_across / t.runs;
        const bool exists = tile < t.tiles && column < t.shape.inner;
        begin = (unsigned)run * t.run_length + level;
        end = exists ? min((unsigned)(run + 1) * t.run_length, (unsigned)t.shape.length) : 0;
        leads = exists && level == 0;
    }
    __device__ int at(const tiling &t, int position) const {
        return (outer * t.shape.length + position) * t.shape.inner + column;
    }
    __device__ int result(const tiling &t) const {
        return (outer * t.runs + run) * t.shape.inner + column;
    }
};

#define DC_FOR_SHARE(position, mine, t)                                                            \
    _Pragma("unroll 4") for (unsigned position = (mine).begin; position < (mine).end;              \
                             position += (t).depth)

struct plus {
    template <typename T> __device__ T operator()(T a, T b) const {
        return a + b;
    }
};
struct greatest {
    template <typename T> __device__ T operator()(T a, T b) const {
        return max(a, b);
    }
};

/* Gives every thread of a line the result of all. The whole block calls it. */
template <typename T, typename Op> static __device__ T combine(const tiling &t, T value, Op op) {
    __shared__ T others[DC_BLOCK];
    for (int step = t.lanes; step < t.lanes * t.depth; step *= 2) {
        if (step < DC_WARP) {
            value = op(value, __shfl_xor_sync(DC_ALL_LANES, value, step));
            continue;
        }
        others[threadIdx.x] = value;
        __syncthreads();
        value = op(value, others[threadIdx.x ^ step]);
        __syncthreads();
    }
    return value;
}

struct operand {
    void *data;
    dc_dtype dtype;

    __device__ float operator[](int i) const {
        return dc_load_float(data, dtype, i);
    }
    __device__ void store(int i, float value) const {
        dc_store_float(data, dtype, i, value);
    }
};

static operand input(const dc_launch *k, int index) {
    return {(void *)k->in[index], k->in_spec[index].dtype};
}

static operand output(const dc_launch *k) {
    return {k->out[0], k->out_spec[0].dtype};
}

static __global__ void sum_floats(tiling t, operand y, operand x, float factor) {
    const share mine(t);
    float sum = 0;
    DC_FOR_SHARE (j, mine, t) sum += x[mine.at(t, j)];
    sum = combine(t, sum, plus());
    if (mine.leads) y.store(mine.result(t), factor * sum);
}

/* The tiling counts vectors of eight. They lie along the length if `folds`, or else across it. */
static __global__ void sum_vectors(tiling t, operand y, operand x, float factor, bool folds) {
    const share mine(t);
    dc_vec8 sum = {};
    DC_WITH_TYPE(
        x.dtype, T, DC_FOR_SHARE (j, mine, t) {
            dc_accumulate8(sum, dc_load8((const T *)x.data + 8 * mine.at(t, j)));
        });
    if (folds) {
        const float *v = sum.v;
        float all = ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7]));
        all = combine(t, all, plus());
        if (mine.leads) y.store(mine.result(t), factor * all);
        return;
    }
#pragma unroll
    for (int i = 0; i < 8; i++) sum.v[i] = factor * combine(t, sum.v[i], plus());
    if (mine.leads) dc_store_values8(y.data, y.dtype, 8 * mine.result(t), sum);
}

static __global__ void sum_integers(tiling t, unsigned *y, const unsigned *x) {
    const share mine(t);
    unsigned sum = 0;
    DC_FOR_SHARE (j, mine, t) sum += x[mine.at(t, j)];
    sum = combine(t, sum, plus());
    if (mine.leads) y[mine.result(t)] = sum;
}

static void sum(dc_axis_shape s, int runs, operand y, operand x, float factor,
                cudaStream_t stream) {
    const bool aligned = dc_is_vector_aligned(x.data) && dc_is_vector_aligned(y.data);
    const bool folds = s.inner == 1;
    int &contiguous = folds ? s.length : s.inner;
    const bool vectors = x.dtype != DC_I32 && aligned && contiguous % 8 == 0;
    if (vectors) contiguous /= 8;
    const tiling t = tiling_of(s, runs);
    if (vectors)
        sum_vectors<<<t.blocks, DC_BLOCK, 0, stream>>>(t, y, x, factor, folds);
    else if (x.dtype == DC_I32)
        sum_integers<<<t.blocks, DC_BLOCK, 0, stream>>>(t, (unsigned *)y.data, (unsigned *)x.data);
    else
        sum_floats<<<t.blocks, DC_BLOCK, 0, stream>>>(t, y, x, factor);
}

/* Reads the keys of runs from `from`, or else x. Writes them to `to`, or else the result to y. */
typedef unsigned long long wide_key;
static __global__ void find_extremes(tiling t, dc_reduce_attrs a, void *y, operand x, wide_key *to,
                                     const wide_key *from) {
    const share mine(t);
    wide_key best = 0;
    DC_FOR_SHARE (j, mine, t) {
        const int i = mine.at(t, j);
        best = max(best, from ? from[i] : (wide_key)dc_extreme_key(&a, x.data, x.dtype, i, j));
    }
    best = combine(t, best, greatest());
    if (mine.leads && to) to[mine.result(t)] = best;
    if (mine.leads && !to) dc_store_extreme(&a, y, x.data, x.dtype, mine.outer, mine.column, best);
}

void dc_reduce_cuda(const dc_launch *k) {
    const dc_reduce_attrs a = DC_ATTRS_AS(dc_reduce_attrs, k);
    const int runs = dc_reduce_runs(a.shape);
    const dc_axis_shape last = {a.shape.outer, runs > 1 ? runs : a.shape.length, a.shape.inner};
    const cudaStream_t stream = dc_stream(k);
    const operand x = input(k, 0);
    if (a.kind == DC_REDUCE_SUM) {
        const operand partial = {k->scratch, x.dtype == DC_I32 ? DC_I32 : DC_F32};
        if (runs > 1) sum(a.shape, runs, partial, x, 1, stream);
        sum(last, 1, output(k), runs > 1 ? partial : x, a.factor, stream);
        return;
    }
    wide_key *keys = runs > 1 ? (wide_key *)k->scratch : nullptr;
    const tiling first = tiling_of(a.shape, runs), second = tiling_of(last, 1);
    if (keys)
        find_extremes<<<first.blocks, DC_BLOCK, 0, stream>>>(first, a, nullptr, x, keys, nullptr);
    find_extremes<<<second.blocks, DC_BLOCK, 0, stream>>>(second, a, k->out[0], x, nullptr, keys);
}

/* A line is read three times, but only the first comes from beyond the cache. */
template <typename T> static __global__ void softmax(tiling t, bool is_log, operand y, const T *x) {
    const share mine(t);
    float largest = -INFINITY, sum = 0;
    DC_FOR_SHARE (j, mine, t) largest = fmaxf(largest, (float)x[mine.at(t, j)]);
    largest = combine(t, largest, greatest());
    DC_FOR_SHARE (j, mine, t) sum += expf((float)x[mine.at(t, j)] - largest);
    sum = combine(t, sum, plus());
    const float scale = is_log ? logf(sum) : 1 / sum;
    DC_FOR_SHARE (j, mine, t) {
        const int i = mine.at(t, j);
        y.store(i, dc_softmax_of(is_log, (float)x[i], largest, scale));
    }
}

void dc_softmax_cuda(const dc_launch *k) {
    const dc_softmax_attrs a = DC_ATTRS_AS(dc_softmax_attrs, k);
    const tiling t = tiling_of(a.shape, 1);
    DC_WITH_TYPE(k->in_spec[0].dtype, T,
                 softmax<<<t.blocks, DC_BLOCK, 0, dc_stream(k)>>>(t, a.is_log, output(k),
                                                                  (const T *)k->in[0]));
}

static __global__ void softmax_grad(tiling t, bool is_log, operand dx, operand y, operand dy) {
    const share mine(t);
    float sum = 0;
    DC_FOR_SHARE (j, mine, t) sum += dy[mine.at(t, j)] * (is_log ? 1 : y[mine.at(t, j)]);
    sum = combine(t, sum, plus());
    DC_FOR_SHARE (j, mine, t) {
        const int i = mine.at(t, j);
        dx.store(i, dc_softmax_slope(is_log, y[i], dy[i], sum));
    }
}

void dc_softmax_grad_cuda(const dc_launch *k) {
    const dc_softmax_attrs a = DC_ATTRS_AS(dc_softmax_attrs, k);
    const tiling t = tiling_of(a.shape, 1);
    softmax_grad<<<t.blocks, DC_BLOCK, 0, dc_stream(k)>>>(t, a.is_log, output(k), input(k, 0),
                                                          input(k, 1));
}

static __global__ void cumsum(dc_cumsum_attrs a, void *y, const void *x) {
    DC_GRID_FOR (i, a.shape.outer * a.shape.inner) dc_cumsum_line(&a, y, x, (int)i);
}

void dc_cumsum_cuda(const dc_launch *k) {
    const dc_cumsum_attrs a = DC_ATTRS_AS(dc_cumsum_attrs, k);
    cumsum<<<dc_grid(k->count / a.shape.length), DC_BLOCK, 0, dc_stream(k)>>>(a, k->out[0],
                                                                              k->in[0]);
}
