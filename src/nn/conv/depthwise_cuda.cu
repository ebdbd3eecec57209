/* Depthwise convolution, for which cuDNN's kernels take many times what the memory traffic needs.
 * A thread owns eight channels, and shares each load among TILE sums that lie side by side. Threads
 * never talk to one another: sums over threads go through scratch memory, in a fixed order. */
#include "nn/conv/conv_kernels.h"
#include "nn/vector.cuh"

enum { TILE = 4, FOLDED_SLICES = 32 };

static __host__ __device__ int weight_count(const dc_conv_problem &p) {
    return p.kernel_height * p.kernel_width * p.out;
}

/* Where value i of a weight [taps,C] lies in the op's [C,taps]. */
static __device__ int stored_at(const dc_conv_problem &p, int i) {
    return i % p.out * p.kernel_height * p.kernel_width + i / p.out;
}

template <typename T>
static __global__ void put_channels_last(float *to, const T *weight, const dc_conv_problem p) {
    DC_GRID_FOR (i, weight_count(p)) to[i] = (float)weight[stored_at(p, i)];
}

/* A term that is not wanted is loaded all the same, from a row's first cell, to save a branch. */
static __device__ __forceinline__ void add_product(dc_vec8 &sum, const dc_vec8 &a, const dc_vec8 &b,
                                                   bool wanted) {
    DC_UNROLLED (c, 8) sum.v[c] = wanted ? fmaf(a.v[c], b.v[c], sum.v[c]) : sum.v[c];
}

/* The forward pass and the input's gradient both gather from one map to another. Along an axis, the
 * tap k of cell i reads cell (i * step + start + k * spacing) / divisor, if that is whole. */
struct gathering {
    int height, width, from_height, from_width;
    int step, start, spacing, divisor;
};

static gathering gathering_of(const dc_conv_problem &p) {
    if (p.pass == DC_CONV_FORWARD)
        return {p.out_height, p.out_width, p.height, p.width, p.stride, -p.pad, p.dilation, 1};
    return {p.height, p.width, p.out_height, p.out_width, 1, p.pad, -p.dilation, p.stride};
}

/* Or -1, if there is no such cell. */
static __device__ __forceinline__ int source_of(const gathering &g, int i, int tap, int size) {
    int at = i * g.step + g.start + tap * g.spacing;
    if (g.divisor > 1) at = at % g.divisor ? -1 : at / g.divisor;
    return at >= 0 && at < size ? at : -1;
}

/* `addend` may be the result itself. */
template <typename T>
static __global__ void gather(T *result, const T *from, const float *weight, const T *bias,
                              const T *addend, const dc_conv_problem p, const gathering g,
                              int count) {
    const int channels = p.out, vectors = channels / 8, tiles = DC_CEIL_DIV(g.width, TILE);
    DC_GRID_FOR (i, count) {
        int channel = i % vectors * 8, left = i / vectors % tiles * TILE,
            line = i / vectors / tiles;
        dc_vec8 sums[TILE] = {};
        for (int ky = 0; ky < p.kernel_height; ky++) {
            int row = source_of(g, line % g.height, ky, g.from_height);
            if (row < 0) continue;
            const T *cells =
                from + (line / g.height * g.from_height + row) * g.from_width * channels + channel;
            for (int kx = 0; kx < p.kernel_width; kx++) {
                dc_vec8 w = dc_load8(weight + (ky * p.kernel_width + kx) * channels + channel);
                int columns[TILE];
                dc_vec8 x[TILE];
                DC_UNROLLED (j, TILE) columns[j] = source_of(g, left + j, kx, g.from_width);
                DC_UNROLLED (j, TILE) x[j] = dc_load8(cells + DC_MAX(columns[j], 0) * channels);
                DC_UNROLLED (j, TILE) add_product(sums[j], x[j], w, columns[j] >= 0);
            }
        }
        DC_UNROLLED (j, TILE) {
            if (left + j >= g.width) break;
            int at = (line * g.width + left + j) * channels + channel;
            if (bias) dc_accumulate8(sums[j], dc_load8(bias + channel));
            if (addend) dc_accumulate8(sums[j], dc_load8(addend + at));
            DC_UNROLLED (c, 8) sums[j].v[c] = p.relu && sums[j].v[c] < 0 ? 0 : sums[j].v[c];
            dc_store8(result + at, sums[j]);
        }
    }
}

/* The weight's gradient is summed over slices of y's pixels. The shape alone decides on them, so
 * the order of the sums is the same on every card. */
struct slicing {
    int pixels, length, count;
    int threads; /* for each slice */
};

static slicing slicing_of(const dc_conv_problem &p) {
    enum { WANTED_THREADS = 1 << 16, LEAST_LENGTH = 16 };
    int pixels = p.images * p.out_height * p.out_width;
    int threads = p.out / 8 * p.kernel_height * DC_CEIL_DIV(p.kernel_width, TILE);
    int length = DC_MAX(DC_CEIL_DIV(pixels, DC_CEIL_DIV(WANTED_THREADS, threads)), LEAST_LENGTH);
    return {pixels, length, DC_CEIL_DIV(pixels, length), threads};
}

/* Writes [slices,taps,C]. A thread's sums are neighbouring taps of one row of the kernel. */
template <typename T>
static __global__ void sum_slices(float *slices, const T *dy, const T *x, const dc_conv_problem p,
                                  const slicing s) {
    const int channels = p.out, vectors = channels / 8, tiles = DC_CEIL_DIV(p.kernel_width, TILE);
    DC_GRID_FOR (i, s.count * s.threads) {
        int channel = i % vectors * 8, kx = i / vectors % tiles * TILE;
        int ky = i / vectors / tiles % p.kernel_height, slice = i / s.threads;
        int pixel = slice * s.length, end = DC_MIN(pixel + s.length, s.pixels);
        dc_vec8 sums[TILE] = {};
        for (int line = pixel / p.out_width; pixel < end; pixel = ++line * p.out_width) {
            int row = line % p.out_height * p.stride - p.pad + ky * p.dilation;
            if (row < 0 || row >= p.height) continue;
            const T *cells =
                x + (line / p.out_height * p.height + row) * p.width * channels + channel;
            for (int last = DC_MIN((line + 1) * p.out_width, end); pixel < last; pixel++) {
                int left = (pixel - line * p.out_width) * p.stride - p.pad + kx * p.dilation;
                dc_vec8 slope = dc_load8(dy + pixel * channels + channel);
                DC_UNROLLED (j, TILE) {
                    int column = left + j * p.dilation;
                    bool inside = column >= 0 && column < p.width;
                    add_product(sums[j], dc_load8(cells + (inside ? column : 0) * channels), slope,
                                inside);
                }
            }
        }
        float *taps = slices + slice * weight_count(p) + ky * p.kernel_width * channels + channel;
        DC_UNROLLED (j, TILE)
            if (kx + j < p.kernel_width) dc_store8(taps + (kx + j) * channels, sums[j]);
    }
}

/* Adds each later slice to one of the first FOLDED_SLICES. */
static __global__ void fold_slices(float *slices, int size, int count) {
    DC_GRID_FOR (i, FOLDED_SLICES * size) {
        float sum = 0;
#pragma unroll 8
        for (int at = i; at < count * size; at += FOLDED_SLICES * size) sum += slices[at];
        slices[i] = sum;
    }
}

template <typename T>
static __global__ void add_slices(T *grad, const float *slices, const dc_conv_problem p,
                                  int count) {
    DC_GRID_FOR (i, weight_count(p)) {
        float sum = p.has_addend ? (float)grad[stored_at(p, i)] : 0;
        for (int slice = 0; slice < count; slice++) sum += slices[slice * weight_count(p) + i];
        grad[stored_at(p, i)] = (T)sum;
    }
}

template <typename T> static void launch(const dc_launch *k) {
    const dc_conv_problem &p = DC_ATTRS_AS(dc_conv_problem, k);
    const T *first = (const T *)k->in[DC_PRODUCT_FIRST],
            *second = (const T *)k->in[DC_PRODUCT_SECOND];
    T *result = (T *)k->out[0];
    float *scratch = (float *)k->scratch;
    cudaStream_t stream = dc_stream(k);
    const int size = weight_count(p);
    if (p.pass == DC_CONV_WEIGHT_GRAD) {
        slicing s = slicing_of(p);
        sum_slices<<<dc_grid(s.count * s.threads), DC_BLOCK, 0, stream>>>(scratch, first, second, p,
                                                                          s);
        if (s.count > FOLDED_SLICES)
            fold_slices<<<dc_grid(FOLDED_SLICES * size), DC_BLOCK, 0, stream>>>(scratch, size,
                                                                                s.count);
        add_slices<<<dc_grid(size), DC_BLOCK, 0, stream>>>(result, scratch, p,
                                                           DC_MIN(s.count, (int)FOLDED_SLICES));
        return;
    }
    gathering g = gathering_of(p);
    int count = p.images * g.height * DC_CEIL_DIV(g.width, TILE) * (p.out / 8);
    const T *addend = p.pass == DC_CONV_FORWARD ? (const T *)k->in[DC_PRODUCT_ADDEND] : result;
    put_channels_last<<<dc_grid(size), DC_BLOCK, 0, stream>>>(scratch, second, p);
    gather<<<dc_grid(count), DC_BLOCK, 0, stream>>>(
        result, first, scratch, (const T *)k->in[DC_PRODUCT_BIAS],
        p.has_addend ? addend : (const T *)NULL, p, g, count);
}

size_t dc_depthwise_prepare_cuda(const dc_launch *k) {
    const dc_conv_problem &p = DC_ATTRS_AS(dc_conv_problem, k);
    return sizeof(float) * weight_count(p) *
           (p.pass == DC_CONV_WEIGHT_GRAD ? slicing_of(p).count : 1);
}

void dc_depthwise_cuda(const dc_launch *k) {
    DC_WITH_TYPE(DC_ATTRS_AS(dc_conv_problem, k).dtype, T, launch<T>(k));
}
