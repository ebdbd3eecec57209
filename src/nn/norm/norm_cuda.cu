#include "nn/norm/norm_kernels.h"
#include "nn/vector.cuh"

/* Passes over x by columns. A block takes blockDim.x vectors of channels of one image, and every
 * slices-th group of blockDim.y rows. Sums run from the last row to the first, and the passes that
 * follow them from the first to the last, so that each starts with what is in the cache. */

enum { BLOCKS_PER_SM = 4 };

/* As DC_WITH_VECTORS, with `U` for the spec's type and `T` for x's, which is the same or f32. */
#define WITH_TYPES(k, spec, T, U, V, ...)                                                          \
    DC_WITH_VECTORS((spec).dtype, DC_ATTRS_AS(dc_norm, k).channels, U, V,                          \
                    if ((k)->in_spec[DC_NORM_X].dtype == DC_F32) {                                 \
                        using T = float;                                                           \
                        __VA_ARGS__;                                                               \
                    } else {                                                                       \
                        using T = U;                                                               \
                        __VA_ARGS__;                                                               \
                    })

template <int V> struct place {
    int image, slice, first_row, step;
    int column;   /* the first of this thread's V */
    int rows;     /* how many it visits */
    int all_rows; /* with those that a sparse x does not use */
    int start;    /* of its first value in x */
    int own;      /* the column within the block that it sets up, or sums */
    int channel;  /* that column in x, or -1 */

    __device__ place(const dc_norm &n, const int32_t *count) {
        int width = V * blockDim.x;
        image = blockIdx.x / n.slices;
        slice = blockIdx.x % n.slices;
        first_row = slice * blockDim.y + threadIdx.y;
        step = n.slices * blockDim.y;
        column = blockIdx.y * width + V * threadIdx.x;
        all_rows = visits(n, n.rows);
        rows = count ? visits(n, *count) : all_rows;
        start = all_rows ? (image * n.rows + first_row) * n.channels + column : 0;
        own = threadIdx.y * blockDim.x + threadIdx.x;
        channel = blockIdx.y * width + own;
        if (own >= width || channel >= n.channels) channel = -1;
    }

    __device__ int visits(const dc_norm &n, int end) const {
        return column < n.channels && first_row < end ? (end - first_row - 1) / step + 1 : 0;
    }

    template <typename T> __device__ void clear_unused_rows(const dc_norm &n, T *out) const {
        for (int i = rows; i < all_rows; i++) dc_store_vector<V>(out + offset(n, i), {});
    }

    __device__ int offset(const dc_norm &n, int visit) const {
        return start + visit * step * n.channels;
    }

    /* Among partial results [images, channels, slices]. */
    __device__ int part(const dc_norm &n) const {
        return (image * n.channels + channel) * n.slices + slice;
    }
};

template <int V, typename... Parameters, typename... Arguments>
static void launch_columns(const dc_launch *k, const dc_norm &n, void (*kernel)(Parameters...),
                           Arguments... arguments) {
    int across = dc_threads_across(n.channels / V);
    dim3 grid(n.images * n.slices, DC_CEIL_DIV(n.channels / V, across));
    kernel<<<grid, dim3(across, DC_BLOCK / across), 0, dc_stream(k)>>>(arguments...);
}

/* The block works out each channel's terms once, and this thread's V are returned. */
template <int V>
static __device__ const dc_norm_terms *share_terms(const dc_norm_inputs &in, const place<V> &at) {
    __shared__ dc_norm_terms terms[DC_BLOCK];
    if (at.channel >= 0) terms[at.own] = dc_norm_terms_of(&in, at.image, at.channel);
    __syncthreads();
    return terms + V * threadIdx.x;
}

/* A thread sums the distances from its own first value, which leaves little to cancel. */
template <typename T, int V>
static __global__ void __launch_bounds__(DC_BLOCK, BLOCKS_PER_SM)
    slice_moments(dc_moments *parts, const T *__restrict__ x, const int32_t *count,
                  const dc_norm n) {
    __shared__ float means[DC_BLOCK * V], squares[DC_BLOCK * V], counts[DC_BLOCK];
    const place<V> at(n, count);
    dc_vec8 origin = dc_load_vector<V>(x + at.offset(n, max(at.rows - 1, 0))), sum = {},
            square = {};
#pragma unroll 4
    for (int i = at.rows - 2; i >= 0; i--) {
        dc_vec8 value = dc_load_vector<V>(x + at.offset(n, i));
        DC_UNROLLED (j, V) {
            float d = value.v[j] - origin.v[j];
            sum.v[j] += d;
            square.v[j] = fmaf(d, d, square.v[j]);
        }
    }
    DC_UNROLLED (j, V) {
        float shift = sum.v[j] / max(at.rows, 1);
        means[V * at.own + j] = at.rows ? origin.v[j] + shift : 0;
        squares[V * at.own + j] = fmaxf(square.v[j] - shift * sum.v[j], 0);
    }
    if (threadIdx.x == 0) counts[threadIdx.y] = at.rows;
    __syncthreads();
    if (at.channel < 0) return;
    int width = V * blockDim.x;
    float base = means[at.own], shift = 0;
    dc_moments m = {};
    for (int r = 0; r < blockDim.y; r++) {
        m.count += counts[r];
        shift = fmaf(counts[r], means[r * width + at.own] - base, shift);
    }
    m.mean = base + shift / fmaxf(m.count, 1);
    for (int r = 0; r < blockDim.y; r++) {
        float d = means[r * width + at.own] - m.mean;
        m.squares += fmaf(counts[r] * d, d, squares[r * width + at.own]);
    }
    parts[at.part(n)] = m;
}

void dc_slice_moments_cuda(const dc_launch *k) {
    const dc_norm &n = DC_ATTRS_AS(dc_norm, k);
    DC_WITH_VECTORS(k->in_spec[0].dtype, n.channels, T, V,
                    launch_columns<V>(k, n, slice_moments<T, V>, (dc_moments *)k->out[0],
                                      (const T *)k->in[0], (const int32_t *)k->in[DC_NORM_COUNT],
                                      n));
}

template <typename T, int V>
static __global__ void __launch_bounds__(DC_BLOCK, BLOCKS_PER_SM)
    normalise(T *__restrict__ y, const T *__restrict__ x,
              const __grid_constant__ dc_norm_inputs in) {
    const place<V> at(in.norm, in.count);
    const dc_norm_terms *shared = share_terms(in, at);
    dc_norm_terms terms[V];
    DC_UNROLLED (j, V) terms[j] = shared[j];
#pragma unroll 4
    for (int i = 0; i < at.rows; i++) {
        dc_vec8 value = dc_load_vector<V>(x + at.offset(in.norm, i));
        DC_UNROLLED (j, V)
            value.v[j] = fmaf(value.v[j] - terms[j].mean, terms[j].scale, terms[j].bias);
        dc_store_vector<V>(y + at.offset(in.norm, i), value);
    }
    at.clear_unused_rows(in.norm, y);
}

void dc_normalise_cuda(const dc_launch *k) {
    const dc_norm_inputs in = dc_norm_inputs_of(k);
    DC_WITH_VECTORS(k->out_spec[0].dtype, in.norm.channels, T, V,
                    launch_columns<V>(k, in.norm, normalise<T, V>, (T *)k->out[0],
                                      (const T *)k->in[DC_NORM_X], in));
}

template <typename T, typename U, int V>
static __global__ void __launch_bounds__(DC_BLOCK, BLOCKS_PER_SM)
    slice_grad_sums(dc_grad_sums *parts, const T *__restrict__ x, const U *__restrict__ dy,
                    const __grid_constant__ dc_norm_inputs in) {
    __shared__ dc_grad_sums partial[DC_BLOCK * V];
    const dc_norm &n = in.norm;
    const place<V> at(n, in.count);
    const dc_norm_terms *shared = share_terms(in, at);
    dc_vec8 mean, plain = {}, scaled = {};
    DC_UNROLLED (j, V) mean.v[j] = shared[j].mean;
#pragma unroll 2
    for (int i = at.rows - 1; i >= 0; i--) {
        dc_vec8 value = dc_load_vector<V>(x + at.offset(n, i));
        dc_vec8 grad = dc_load_vector<V>(dy + at.offset(n, i));
        if (n.per_row) {
            dc_moments m = in.moments[at.first_row + i * at.step];
            float r = dc_inverse_sigma(m, n.eps);
            DC_UNROLLED (j, V) value.v[j] = (value.v[j] - m.mean) * r;
        } else {
            DC_UNROLLED (j, V) value.v[j] -= mean.v[j];
        }
        DC_UNROLLED (j, V) {
            plain.v[j] += grad.v[j];
            scaled.v[j] = fmaf(grad.v[j], value.v[j], scaled.v[j]);
        }
    }
    DC_UNROLLED (j, V)
        partial[V * at.own + j] = {plain.v[j],
                                   scaled.v[j] * (n.per_row ? 1 : shared[j].inverse_sigma)};
    __syncthreads();
    if (at.channel < 0) return;
    dc_grad_sums total = {};
    for (int r = 0; r < blockDim.y; r++) {
        total.plain += partial[r * V * blockDim.x + at.own].plain;
        total.scaled += partial[r * V * blockDim.x + at.own].scaled;
    }
    parts[at.part(n)] = total;
}

void dc_slice_grad_sums_cuda(const dc_launch *k) {
    const dc_norm_inputs in = dc_norm_inputs_of(k);
    WITH_TYPES(k, k->in_spec[DC_NORM_DY], T, U, V,
               launch_columns<V>(k, in.norm, slice_grad_sums<T, U, V>, (dc_grad_sums *)k->out[0],
                                 (const T *)k->in[DC_NORM_X], (const U *)k->in[DC_NORM_DY], in));
}

template <typename T, int V>
static __global__ void __launch_bounds__(DC_BLOCK, BLOCKS_PER_SM)
    normalise_grad(T *__restrict__ dx, const T *__restrict__ x, const T *__restrict__ dy,
                   const __grid_constant__ dc_norm_inputs in) {
    const place<V> at(in.norm, in.count);
    const dc_norm_terms *shared = share_terms(in, at);
    dc_norm_terms terms[V];
    DC_UNROLLED (j, V) terms[j] = shared[j];
#pragma unroll 2
    for (int i = 0; i < at.rows; i++) {
        dc_vec8 value = dc_load_vector<V>(x + at.offset(in.norm, i));
        dc_vec8 grad = dc_load_vector<V>(dy + at.offset(in.norm, i));
        DC_UNROLLED (j, V)
            grad.v[j] = fmaf(terms[j].scale, grad.v[j],
                             fmaf(terms[j].slope, value.v[j] - terms[j].mean, terms[j].offset));
        dc_store_vector<V>(dx + at.offset(in.norm, i), grad);
    }
    at.clear_unused_rows(in.norm, dx);
}

void dc_normalise_grad_cuda(const dc_launch *k) {
    const dc_norm_inputs in = dc_norm_inputs_of(k);
    DC_WITH_VECTORS(k->out_spec[0].dtype, in.norm.channels, T, V,
                    launch_columns<V>(k, in.norm, normalise_grad<T, V>, (T *)k->out[0],
                                      (const T *)k->in[DC_NORM_X], (const T *)k->in[DC_NORM_DY],
                                      in));
}

/* Joining partial results: a small block for each group, or each channel. */

enum { JOINERS = 128 };

static __global__ void merge_moments(dc_moments *merged, const dc_moments *all, int parts,
                                     int slots, int slot) {
    const dc_moments *part = all + blockIdx.x * parts;
    float base = part[0].mean, count = 0, shift = 0, squares = 0;
    for (int i = threadIdx.x; i < parts; i += JOINERS) {
        count += part[i].count;
        shift = fmaf(part[i].count, part[i].mean - base, shift);
    }
    count = dc_block_sum(count);
    float mean = base + dc_block_sum(shift) / fmaxf(count, 1);
    for (int i = threadIdx.x; i < parts; i += JOINERS) {
        float d = part[i].mean - mean;
        squares += fmaf(part[i].count * d, d, part[i].squares);
    }
    squares = dc_block_sum(squares);
    for (int i = threadIdx.x; i < slots; i += JOINERS)
        merged[blockIdx.x * slots + i] =
            i == slot ? dc_moments{count, mean, squares} : dc_moments{};
}

void dc_merge_moments_cuda(const dc_launch *k) {
    const int *dim = k->out_spec[0].dim;
    merge_moments<<<dim[0], JOINERS, 0, dc_stream(k)>>>(
        (dc_moments *)k->out[0], (const dc_moments *)k->in[0], dc_spec_rows(k->in_spec[0]) / dim[0],
        dim[1], DC_ATTRS_AS(int, k));
}

static __global__ void track(float *mean, float *variance, const dc_moments *moments,
                             float momentum, int channels) {
    DC_GRID_FOR (c, channels) dc_track(moments[c], momentum, mean + c, variance + c);
}

void dc_track_moments_cuda(const dc_launch *k) {
    track<<<dc_grid(k->count), DC_BLOCK, 0, dc_stream(k)>>>((float *)k->out[0], (float *)k->out[1],
                                                            (const dc_moments *)k->in[0],
                                                            DC_ATTRS_AS(float, k), k->count);
}

static __global__ void group_grad_sums(dc_grad_sums *sums, const dc_grad_sums *all,
                                       const float *weight, const dc_norm n) {
    int width = n.channels / n.groups, parts = width * n.slices;
    dc_grad_sums sum = {};
    for (int i = threadIdx.x; i < parts; i += JOINERS) {
        dc_grad_sums part = all[blockIdx.x * parts + i];
        float w = weight ? weight[blockIdx.x % n.groups * width + i / n.slices] : 1;
        sum = {fmaf(w, part.plain, sum.plain), fmaf(w, part.scaled, sum.scaled)};
    }
    sum = {dc_block_sum(sum.plain), dc_block_sum(sum.scaled)};
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

void dc_group_grad_sums_cuda(const dc_launch *k) {
    const dc_norm &n = DC_ATTRS_AS(dc_norm, k);
    group_grad_sums<<<n.images * n.groups, JOINERS, 0, dc_stream(k)>>>(
        (dc_grad_sums *)k->out[0], (const dc_grad_sums *)k->in[0], (const float *)k->in[1], n);
}

static __global__ void affine_grad(float *dweight, float *dbias, const dc_grad_sums *all,
                                   const dc_norm n) {
    dc_grad_sums sum = {};
    for (int i = threadIdx.x; i < n.images * n.slices; i += JOINERS) {
        dc_grad_sums part = all[(i / n.slices * n.channels + blockIdx.x) * n.slices + i % n.slices];
        sum = {sum.plain + part.plain, sum.scaled + part.scaled};
    }
    sum = {dc_block_sum(sum.plain), dc_block_sum(sum.scaled)};
    if (threadIdx.x) return;
    dweight[blockIdx.x] = sum.scaled;
    dbias[blockIdx.x] = sum.plain;
}

void dc_affine_grad_cuda(const dc_launch *k) {
    const dc_norm &n = DC_ATTRS_AS(dc_norm, k);
    affine_grad<<<n.channels, JOINERS, 0, dc_stream(k)>>>((float *)k->out[0], (float *)k->out[1],
                                                          (const dc_grad_sums *)k->in[0], n);
}

/* LayerNorm: the blockDim.x threads of a row lie in one warp. They go over it more than once, and
 * after the first time it is in the cache. Threads past the last row repeat it, and write nothing.
 */

static __device__ __forceinline__ float row_sum(float value) {
    for (int step = blockDim.x / 2; step; step /= 2)
        value += __shfl_xor_sync(DC_ALL_LANES, value, step);
    return value;
}

template <int V>
static __device__ __forceinline__ dc_vec8 load_or(const float *p, int c, float value) {
    if (p) return dc_load_vector<V>(p + c);
    return {{value, value, value, value, value, value, value, value}};
}

#define EACH_VECTOR_OF_ROW(c)                                                                      \
    _Pragma("unroll 3") for (int c = V * threadIdx.x; c < in.norm.channels; c += V * blockDim.x)

template <typename Y, typename T, int V>
static __global__ void layer_norm(Y *__restrict__ y, dc_moments *moments, const T *__restrict__ x,
                                  const __grid_constant__ dc_norm_inputs in) {
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    int start = min(row, in.norm.rows - 1) * in.norm.channels;
    dc_moments m = {(float)in.norm.channels, 0, 0};
    EACH_VECTOR_OF_ROW (c) {
        dc_vec8 value = dc_load_vector<V>(x + start + c);
        DC_UNROLLED (j, V) m.mean += value.v[j];
    }
    m.mean = row_sum(m.mean) / m.count;
    EACH_VECTOR_OF_ROW (c) {
        dc_vec8 value = dc_load_vector<V>(x + start + c);
        DC_UNROLLED (j, V) m.squares = fmaf(value.v[j] - m.mean, value.v[j] - m.mean, m.squares);
    }
    m.squares = row_sum(m.squares);
    if (row >= in.norm.rows) return;
    if (threadIdx.x == 0) moments[row] = m;
    float r = dc_inverse_sigma(m, in.norm.eps);
    EACH_VECTOR_OF_ROW (c) {
        dc_vec8 value = dc_load_vector<V>(x + start + c);
        dc_vec8 weight = load_or<V>(in.weight, c, 1), bias = load_or<V>(in.bias, c, 0);
        DC_UNROLLED (j, V) value.v[j] = fmaf((value.v[j] - m.mean) * r, weight.v[j], bias.v[j]);
        dc_store_vector<V>(y + start + c, value);
    }
}

/* The addend and the rounded copy may be NULL. */
template <typename T, typename U, int V>
static __global__ void layer_norm_grad(T *__restrict__ dx, void *__restrict__ rounded,
                                       dc_dtype rounded_dtype, const T *__restrict__ x,
                                       const U *__restrict__ dy, const T *__restrict__ addend,
                                       const __grid_constant__ dc_norm_inputs in) {
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    int start = min(row, in.norm.rows - 1) * in.norm.channels;
    dc_moments m = in.moments[min(row, in.norm.rows - 1)];
    float r = dc_inverse_sigma(m, in.norm.eps), plain = 0, scaled = 0;
    EACH_VECTOR_OF_ROW (c) {
        dc_vec8 value = dc_load_vector<V>(x + start + c), grad = dc_load_vector<V>(dy + start + c);
        dc_vec8 weight = load_or<V>(in.weight, c, 1);
        DC_UNROLLED (j, V) {
            plain = fmaf(grad.v[j], weight.v[j], plain);
            scaled = fmaf(grad.v[j] * weight.v[j], value.v[j] - m.mean, scaled);
        }
    }
    float offset = -row_sum(plain) / m.count, slope = -row_sum(scaled) / m.count * r * r;
    if (row >= in.norm.rows) return;
    EACH_VECTOR_OF_ROW (c) {
        dc_vec8 value = dc_load_vector<V>(x + start + c), grad = dc_load_vector<V>(dy + start + c);
        dc_vec8 weight = load_or<V>(in.weight, c, 1);
        DC_UNROLLED (j, V)
            grad.v[j] = r * fmaf(grad.v[j], weight.v[j], fmaf(slope, value.v[j] - m.mean, offset));
        if (addend) dc_accumulate8(grad, dc_load_vector<V>(addend + start + c));
        dc_store_vector<V>(dx + start + c, grad);
        if (rounded && rounded_dtype == DC_F16)
            dc_store_vector<V>((__half *)rounded + start + c, grad);
        else if (rounded)
            dc_store_vector<V>((__nv_bfloat16 *)rounded + start + c, grad);
    }
}

/* A thread takes up to three vectors, or more if the row is too long for a warp. */
template <int V, typename... Parameters, typename... Arguments>
static void launch_rows(const dc_launch *k, void (*kernel)(Parameters...), Arguments... arguments) {
    const dc_norm &n = DC_ATTRS_AS(dc_norm, k);
    int across = dc_threads_across(DC_CEIL_DIV(n.channels / V, 3)), down = DC_BLOCK / across;
    kernel<<<DC_CEIL_DIV(n.rows, down), dim3(across, down), 0, dc_stream(k)>>>(
        arguments..., dc_norm_inputs_of(k));
}

void dc_layer_norm_cuda(const dc_launch *k) {
    WITH_TYPES(k, k->out_spec[0], T, Y, V,
               launch_rows<V>(k, layer_norm<Y, T, V>, (Y *)k->out[0], (dc_moments *)k->out[1],
                              (const T *)k->in[DC_NORM_X]));
}

void dc_layer_norm_grad_cuda(const dc_launch *k) {
    WITH_TYPES(k, k->in_spec[DC_NORM_DY], T, U, V,
               launch_rows<V>(k, layer_norm_grad<T, U, V>, (T *)k->out[0], k->out[1],
                              k->out_spec[1].dtype, (const T *)k->in[DC_NORM_X],
                              (const U *)k->in[DC_NORM_DY], (const T *)k->in[DC_NORM_ADDEND]));
}
