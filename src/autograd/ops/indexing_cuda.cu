#include "autograd/ops/indexing_kernels.h"

/* Where value i of a tensor [outer,positions,inner] lies. */
struct coordinates {
    int column, position, outer;
};

struct extent {
    dc_divisor positions, inner;

    extent(int along, int across) : positions(along), inner(across) {}
    __device__ coordinates locate(unsigned i) const {
        const int column = inner.split(i), position = positions.split(i);
        return {column, position, (int)i};
    }
};

/* A unit is one value, or 16 bytes that one index picks together. */
template <typename Unit>
static __global__ void gather(Unit *y, const Unit *x, const int32_t *indices, extent of_y,
                              int length, bool shared, int count) {
    DC_GRID_FOR (i, count) {
        const coordinates at = of_y.locate(i);
        const int index = indices[shared ? at.position : i];
        Unit value = {};
        if (dc_is_index(index, length))
            value = x[(at.outer * length + index) * of_y.inner.value + at.column];
        y[i] = value;
    }
}

template <typename Unit> static void launch_gather(const dc_launch *k, int values_of_a_unit) {
    const dc_indexing_attrs a = DC_ATTRS_AS(dc_indexing_attrs, k);
    const int count = (int)(k->count / values_of_a_unit);
    gather<<<dc_grid(count), DC_BLOCK, 0, dc_stream(k)>>>(
        (Unit *)k->out[0], (const Unit *)k->in[0], (const int32_t *)k->in[1],
        extent(a.count, a.shape.inner / values_of_a_unit), a.shape.length, a.shared, count);
}

static bool has_vectors(const dc_launch *k, int values_of_a_vector) {
    const dc_indexing_attrs a = DC_ATTRS_AS(dc_indexing_attrs, k);
    return a.shared && a.shape.inner % values_of_a_vector == 0 && dc_is_vector_aligned(k->in[0]) &&
           dc_is_vector_aligned(k->out[0]);
}

void dc_gather_cuda(const dc_launch *k) {
    const int size = (int)dc_dtype_size(k->in_spec[0].dtype), together = sizeof(uint4) / size;
    if (has_vectors(k, together))
        launch_gather<uint4>(k, together);
    else if (size == sizeof(uint32_t))
        launch_gather<uint32_t>(k, 1);
    else
        launch_gather<uint16_t>(k, 1);
}

/* A bitonic sort of each line of a tensor, greatest key first. Padding is 0, and so comes last. */

static __global__ void make_keys(uint64_t *keys, const void *x, dc_dtype dtype, dc_axis_shape s,
                                 int64_t width, bool smallest) {
    const int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    const int64_t line = i / width, position = i % width;
    uint64_t key = 0;
    if (line < s.outer * s.inner && position < s.length) {
        int outer = (int)line / s.inner, column = (int)line % s.inner;
        key = dc_sort_key(x, dtype, (outer * s.length + position) * s.inner + column, (int)position,
                          smallest);
    }
    keys[i] = key;
}

/* The lower key of a pair that lie `step` apart. */
static __device__ int64_t lower_of(int64_t pair, int64_t step) {
    return (pair & ~(step - 1)) * 2 | (pair & (step - 1));
}

/* Sorted sequences of `size` keys face each other in turn, and a whole line descends. */
static __device__ void order(uint64_t *low, uint64_t *high, int64_t at, int64_t width,
                             int64_t size) {
    const uint64_t a = *low, b = *high;
    if ((a < b) != !(at & (width - 1) & size)) return;
    *low = b;
    *high = a;
}

/* The steps within a tile, for the sizes from `first` to `last`. */
static __global__ void __launch_bounds__(DC_SORT_TILE / 2)
    sort_tiles(uint64_t *keys, int64_t width, int64_t first, int64_t last) {
    enum { HALF = DC_SORT_TILE / 2 };
    __shared__ uint64_t tile[DC_SORT_TILE];
    const int64_t base = (int64_t)blockIdx.x * DC_SORT_TILE;
    for (int i = threadIdx.x; i < DC_SORT_TILE; i += HALF) tile[i] = keys[base + i];
    __syncthreads();
    for (int64_t size = first; size <= last; size *= 2) {
        for (int step = (int)DC_MIN(size / 2, (int64_t)HALF); step; step /= 2) {
            const int i = (int)lower_of(threadIdx.x, step);
            order(&tile[i], &tile[i + step], base + i, width, size);
            __syncthreads();
        }
    }
    for (int i = threadIdx.x; i < DC_SORT_TILE; i += HALF) keys[base + i] = tile[i];
}

static __global__ void sort_across_tiles(uint64_t *keys, int64_t width, int64_t size,
                                         int64_t step) {
    const int64_t i = lower_of((int64_t)blockIdx.x * blockDim.x + threadIdx.x, step);
    order(&keys[i], &keys[i + step], i, width, size);
}

static const uint64_t *sort_lines(const dc_launch *k, int input, dc_axis_shape s, bool smallest) {
    const int64_t width = dc_sorted_width(s.length);
    const int64_t count = dc_sorted_count(s.outer * s.inner, s.length);
    const unsigned tiles = (unsigned)(count / DC_SORT_TILE), blocks = (unsigned)(count / DC_BLOCK);
    const cudaStream_t stream = dc_stream(k);
    uint64_t *keys = (uint64_t *)k->scratch;
    make_keys<<<blocks, DC_BLOCK, 0, stream>>>(keys, k->in[input], k->in_spec[input].dtype, s,
                                               width, smallest);
    if (width > 1)
        sort_tiles<<<tiles, DC_SORT_TILE / 2, 0, stream>>>(keys, width, 2,
                                                           DC_MIN(width, (int64_t)DC_SORT_TILE));
    for (int64_t size = 2 * DC_SORT_TILE; size <= width; size *= 2) {
        for (int64_t step = size / 2; step >= DC_SORT_TILE; step /= 2)
            sort_across_tiles<<<blocks / 2, DC_BLOCK, 0, stream>>>(keys, width, size, step);
        sort_tiles<<<tiles, DC_SORT_TILE / 2, 0, stream>>>(keys, width, size, size);
    }
    return keys;
}

struct scatter_task {
    void *y;
    const void *x;
    dc_dtype y_dtype, x_dtype;
    const uint64_t *keys;
    int64_t width; /* of a line of keys; 0 if all lines share the first */
    extent of_y;
    int picks, count;
};

/* With the indices sorted, each value of the result finds its terms by a binary search. */
template <int WIDTH> static __global__ void scatter(scatter_task t) {
    const int inner = t.of_y.inner.value;
    DC_GRID_FOR (i, t.count) {
        const coordinates at = t.of_y.locate(i);
        const uint64_t *keys = t.keys + (at.outer * inner + at.column) * t.width;
        const uint64_t first = dc_sort_key(&at.position, DC_I32, 0, 0, true);
        int j = 0;
        for (int end = t.picks; j < end;) {
            const int middle = j + (end - j) / 2;
            if (keys[middle] > first)
                j = middle + 1;
            else
                end = middle;
        }
        dc_vec8 sum = {};
        for (; j < t.picks && keys[j] >> 32 == first >> 32; j++) {
            const int from = (at.outer * t.picks + dc_key_position(keys[j])) * inner + at.column;
            if (WIDTH == 8)
                dc_accumulate8(sum, dc_load_values8(t.x, t.x_dtype, 8 * from));
            else
                sum.v[0] += dc_load_float(t.x, t.x_dtype, from);
        }
        if (WIDTH == 8)
            dc_store_values8(t.y, t.y_dtype, 8 * i, sum);
        else
            dc_store_float(t.y, t.y_dtype, i, sum.v[0]);
    }
}

void dc_scatter_cuda(const dc_launch *k) {
    const dc_indexing_attrs a = DC_ATTRS_AS(dc_indexing_attrs, k);
    const dc_axis_shape s = a.shape;
    const dc_axis_shape lists = {a.shared ? 1 : s.outer, a.count, a.shared ? 1 : s.inner};
    const int width = has_vectors(k, 8) ? 8 : 1;
    const scatter_task t = {k->out[0],
                            k->in[0],
                            k->out_spec[0].dtype,
                            k->in_spec[0].dtype,
                            sort_lines(k, 1, lists, true),
                            a.shared ? 0 : dc_sorted_width(a.count),
                            extent(s.length, s.inner / width),
                            a.count,
                            (int)(k->count / width)};
    (width == 8 ? scatter<8> : scatter<1>)<<<dc_grid(t.count), DC_BLOCK, 0, dc_stream(k)>>>(t);
}

static __global__ void take_first(void *values, int32_t *indices, const void *x, dc_dtype dtype,
                                  const uint64_t *keys, int64_t width, extent of_y, int length,
                                  int count) {
    const int inner = of_y.inner.value;
    DC_GRID_FOR (i, count) {
        const coordinates at = of_y.locate(i);
        const int index =
            dc_key_position(keys[(at.outer * inner + at.column) * width + at.position]);
        dc_copy_value(values, i, x, (at.outer * length + index) * inner + at.column, dtype);
        indices[i] = index;
    }
}

void dc_topk_cuda(const dc_launch *k) {
    const dc_indexing_attrs a = DC_ATTRS_AS(dc_indexing_attrs, k);
    const uint64_t *keys = sort_lines(k, 0, a.shape, a.smallest);
    take_first<<<dc_grid(k->count), DC_BLOCK, 0, dc_stream(k)>>>(
        k->out[0], (int32_t *)k->out[1], k->in[0], k->in_spec[0].dtype, keys,
        dc_sorted_width(a.shape.length), extent(a.count, a.shape.inner), a.shape.length,
        (int)k->count);
}
