/* Each op is a function of one pixel and V of its channels. Only a max pool needs any V but 8. */
#include "nn/pool/resample_kernels.h"
#include "nn/vector.cuh"

template <typename T> struct operands {
    T *out;
    const T *in[2];
    dc_map out_map, in_map[2];
    dc_window window;
};

template <typename T>
using vector_work = void (*)(const operands<T> &, dc_pixel, int offset, int c);

template <typename T, int V, vector_work<T> work>
static __global__ void each_vector(const __grid_constant__ operands<T> o, dc_map map, int count) {
    DC_GRID_FOR (i, count / V)
        work(o, dc_pixel_at(map, V * i / map.channels), V * i, V * i % map.channels);
}

/* Works on the pixels of the map `over`. */
template <typename T, int V, vector_work<T> work>
static void launch(const dc_launch *k, dc_spec over) {
    operands<T> o = {(T *)k->out[0],
                     {(const T *)k->in[0], (const T *)k->in[1]},
                     dc_map_of(k->out_spec[0]),
                     {dc_map_of(k->in_spec[0]), dc_map_of(k->in_spec[1])},
                     {}};
    if (k->attrs) o.window = DC_ATTRS_AS(dc_window, k);
    int count = dc_spec_count(over);
    each_vector<T, V, work>
        <<<dc_grid(count / V), DC_BLOCK, 0, dc_stream(k)>>>(o, dc_map_of(over), count);
}

#define LAUNCH(work, over) DC_WITH_TYPE(k->out_spec[0].dtype, T, launch<T, 8, work<T>>(k, over))
#define LAUNCH_ANY_WIDTH(work)                                                                     \
    DC_WITH_VECTORS(k->out_spec[0].dtype, k->out_spec[0].dim[3], T, V,                             \
                    launch<T, V, work<T, V>>(k, k->out_spec[0]))

template <typename T> static __device__ void add_to(T *to, dc_vec8 value) {
    dc_accumulate8(value, dc_load8(to));
    dc_store8(to, value);
}

template <typename T>
static __device__ void subsample(const operands<T> &o, dc_pixel p, int offset, int c) {
    int from = dc_map_offset(o.in_map[0], p.image, p.y * o.window.stride, p.x * o.window.stride);
    dc_store8(o.out + offset, dc_load8(o.in[0] + from + c));
}

void dc_subsample_cuda(const dc_launch *k) {
    LAUNCH(subsample, k->out_spec[0]);
}

template <typename T>
static __device__ void subsample_grad(const operands<T> &o, dc_pixel p, int offset, int c) {
    int to = dc_map_offset(o.out_map, p.image, p.y * o.window.stride, p.x * o.window.stride);
    add_to(o.out + to + c, dc_load8(o.in[1] + offset));
}

void dc_subsample_grad_cuda(const dc_launch *k) {
    LAUNCH(subsample_grad, k->in_spec[1]);
}

template <typename T>
static __device__ void add_upsampled(const operands<T> &o, dc_pixel p, int offset, int c) {
    dc_map fine = o.out_map, coarse = o.in_map[1];
    int from = dc_map_offset(coarse, p.image, dc_nearest(p.y, fine.height, coarse.height),
                             dc_nearest(p.x, fine.width, coarse.width));
    add_to(o.out + offset, dc_load8(o.in[1] + from + c));
}

void dc_add_upsampled_cuda(const dc_launch *k) {
    LAUNCH(add_upsampled, k->out_spec[0]);
}

template <typename T>
static __device__ void add_upsampled_grad(const operands<T> &o, dc_pixel p, int offset, int c) {
    dc_map fine = o.in_map[1], coarse = o.out_map;
    dc_span rows = dc_nearest_copies(p.y, fine.height, coarse.height);
    dc_span columns = dc_nearest_copies(p.x, fine.width, coarse.width);
    dc_vec8 sum = {};
    for (int y = rows.begin; y < rows.end; y++)
        for (int x = columns.begin; x < columns.end; x++)
            dc_accumulate8(sum, dc_load8(o.in[1] + dc_map_offset(fine, p.image, y, x) + c));
    add_to(o.out + offset, sum);
}

void dc_add_upsampled_grad_cuda(const dc_launch *k) {
    LAUNCH(add_upsampled_grad, k->out_spec[0]);
}

/* A window's maxima, and the offset of the pixel where each first occurs. */
struct maxima {
    dc_vec8 value;
    int offset[8];
};

template <typename T, int V>
static __device__ __forceinline__ maxima find_maxima(const operands<T> &o, dc_pixel p, int c) {
    dc_span rows = dc_window_inputs(o.window, p.y, o.in_map[0].height);
    dc_span columns = dc_window_inputs(o.window, p.x, o.in_map[0].width);
    maxima best = {};
    DC_UNROLLED (i, V) {
        best.value.v[i] = -INFINITY;
        best.offset[i] = dc_map_offset(o.in_map[0], p.image, rows.begin, columns.begin) + c;
    }
    for (int y = rows.begin; y < rows.end; y++) {
#pragma unroll 3
        for (int x = columns.begin; x < columns.end; x++) {
            int offset = dc_map_offset(o.in_map[0], p.image, y, x) + c;
            dc_vec8 value = dc_load_vector<V>(o.in[0] + offset);
#pragma unroll
            for (int i = 0; i < V; i++) {
                if (!dc_exceeds(value.v[i], best.value.v[i])) continue;
                best.offset[i] = offset;
                best.value.v[i] = value.v[i];
            }
        }
    }
    return best;
}

template <typename T, int V>
static __device__ void max_pool(const operands<T> &o, dc_pixel p, int offset, int c) {
    dc_store_vector<V>(o.out + offset, find_maxima<T, V>(o, p, c).value);
}

void dc_max_pool_cuda(const dc_launch *k) {
    LAUNCH_ANY_WIDTH(max_pool);
}

template <typename T, int V>
static __device__ void max_pool_grad(const operands<T> &o, dc_pixel p, int offset, int c) {
    dc_map pooled = o.in_map[1];
    dc_span rows = dc_windows_over(o.window, p.y, pooled.height);
    dc_span columns = dc_windows_over(o.window, p.x, pooled.width);
    dc_vec8 sum = {};
    for (int y = rows.begin; y < rows.end; y++) {
        for (int x = columns.begin; x < columns.end; x++) {
            maxima best = find_maxima<T, V>(o, dc_pixel{p.image, y, x}, c);
            dc_vec8 dy = dc_load_vector<V>(o.in[1] + dc_map_offset(pooled, p.image, y, x) + c);
#pragma unroll
            for (int i = 0; i < V; i++) sum.v[i] += best.offset[i] == offset ? dy.v[i] : 0;
        }
    }
    dc_store_vector<V>(o.out + offset, sum);
}

void dc_max_pool_grad_cuda(const dc_launch *k) {
    LAUNCH_ANY_WIDTH(max_pool_grad);
}
