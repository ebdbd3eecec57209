/* The values' gradient must repeat bit for bit, so samples do not add to cells atomically. They are
 * sorted by their footprints, and each cell then gathers from those that cover it. */
#include <cub/device/device_radix_sort.cuh>

#include "nn/attention/deformable_kernels.h"
#include "nn/vector.cuh"

template <typename T, int V>
static __global__ void attend(T *y, const T *value, const float *locations, const float *weights,
                              const __grid_constant__ dc_deformable_problem p, int count) {
    const int samples = p.levels * p.points;
    DC_GRID_FOR (i, count / V) {
        const int row = V * i / p.size, batch = row / p.heads / p.queries;
        const T *channel = value + V * i % p.size;
        dc_vec8 sum = {};
        for (int j = 0; j < samples; j++) {
            const int sample = row * samples + j;
            const dc_deformable_level level = p.level[j / p.points];
            const dc_footprint f = dc_footprint_at(level, locations + 2 * sample);
            DC_UNROLLED (n, DC_CORNERS) {
                const dc_corner corner = dc_corner_of(level, f, n);
                if (corner.cell < 0) continue;
                const int at = dc_deformable_offset(&p, batch, corner.cell, row % p.heads);
                dc_accumulate8(sum, dc_load_vector<V>(channel + at),
                               weights[sample] * corner.share);
            }
        }
        dc_store_vector<V>(y + V * i, sum);
    }
}

void dc_deformable_cuda(const dc_launch *k) {
    const dc_deformable_problem &p = DC_ATTRS_AS(dc_deformable_problem, k);
    DC_WITH_VECTORS(k->out_spec[0].dtype, p.size, T, V,
                    attend<T, V><<<dc_grid(k->count / V), DC_BLOCK, 0, dc_stream(k)>>>(
                        (T *)k->out[0], (const T *)k->in[DC_DEFORMABLE_VALUE],
                        (const float *)k->in[DC_DEFORMABLE_LOCATIONS],
                        (const float *)k->in[DC_DEFORMABLE_WEIGHTS], p, k->count));
}

/* A sample's bucket is that of the first cell of its footprint that lies on the map, for its image
 * and head. Samples that are off the map have one more, which comes last. */
struct buckets {
    int count, samples;
    unsigned *keys[2];
    int *order[2];
    int *starts; /* of each bucket, in the sorted order */
    void *for_sort;
    size_t sort_size, size;

    buckets(const dc_deformable_problem &p, void *scratch)
        : count(p.batches * p.heads * p.cells),
          samples(p.batches * p.queries * p.heads * p.levels * p.points), sort_size(0), size(0) {
        auto take = [&](size_t bytes) {
            void *part = (void *)((uintptr_t)scratch + size);
            size += DC_ROUND_UP(bytes, DC_ALIGNMENT);
            return part;
        };
        for (int i = 0; i < 2; i++) {
            keys[i] = (unsigned *)take(sizeof(unsigned) * samples);
            order[i] = (int *)take(sizeof(int) * samples);
        }
        starts = (int *)take(sizeof(int) * (count + 1));
        for_sort = nullptr;
        sort(nullptr); /* with no memory, it only says how much it needs */
        for_sort = take(sort_size);
    }

    /* From the first keys and order to the second. The sort is stable. */
    void sort(cudaStream_t stream) {
        cub::DeviceRadixSort::SortPairs(for_sort, sort_size, keys[0], keys[1], order[0], order[1],
                                        samples, 0, ilogb((double)count) + 1, stream);
    }
};

size_t dc_deformable_grad_prepare_cuda(dc_launch *k) {
    return buckets(DC_ATTRS_AS(dc_deformable_problem, k), nullptr).size;
}

/* It also gives each sample its bucket. */
template <typename T, int V>
static __global__ void differentiate_samples(float *d_locations, float *d_weights, const T *value,
                                             const float *locations, const float *weights,
                                             const T *dy, buckets b,
                                             const __grid_constant__ dc_deformable_problem p) {
    DC_GRID_FOR (i, b.samples) {
        const int row = i / (p.levels * p.points);
        const int batch = row / p.heads / p.queries, head = row % p.heads;
        const dc_deformable_level level = p.level[i / p.points % p.levels];
        const dc_footprint f = dc_footprint_at(level, locations + 2 * i);
        float by_weight = 0, by_x = 0, by_y = 0;
        DC_UNROLLED (n, DC_CORNERS) {
            const dc_corner corner = dc_corner_of(level, f, n);
            if (corner.cell < 0) continue;
            const T *cell = value + dc_deformable_offset(&p, batch, corner.cell, head);
            float dot = 0;
            for (int c = 0; c < p.size; c += V) {
                const dc_vec8 x = dc_load_vector<V>(cell + c);
                const dc_vec8 grad = dc_load_vector<V>(dy + row * p.size + c);
                DC_UNROLLED (j, V) dot = fmaf(x.v[j], grad.v[j], dot);
            }
            by_weight += corner.share * dot;
            by_x += corner.slope_x * dot;
            by_y += corner.slope_y * dot;
        }
        d_weights[i] = by_weight;
        d_locations[2 * i] = weights[i] * by_x;
        d_locations[2 * i + 1] = weights[i] * by_y;
        const int first = level.start + max(f.y, 0) * level.width + max(f.x, 0);
        b.keys[0][i] = f.on_map ? (batch * p.heads + head) * p.cells + first : b.count;
        b.order[0][i] = i;
    }
}

static __global__ void find_starts(buckets b) {
    DC_GRID_FOR (i, b.count + 1) {
        int start = 0;
        for (int end = b.samples; start < end;) {
            const int middle = start + (end - start) / 2;
            if (b.keys[1][middle] < i)
                start = middle + 1;
            else
                end = middle;
        }
        b.starts[i] = start;
    }
}

/* A cell's samples are in the buckets of itself and of the cells to its left and above. */
template <typename T, int V>
static __global__ void
differentiate_values(T *d_value, const float *locations, const float *weights, const T *dy,
                     buckets b, const __grid_constant__ dc_deformable_problem p, int count) {
    DC_GRID_FOR (i, count / V) {
        const int head = V * i / p.size % p.heads, cells_before = V * i / p.size / p.heads;
        const int batch = cells_before / p.cells, cell = cells_before % p.cells;
        int index = p.levels - 1;
        while (cell < p.level[index].start) index--;
        const dc_deformable_level level = p.level[index];
        const int x = (cell - level.start) % level.width, y = (cell - level.start) / level.width;
        const int *own = b.starts + (batch * p.heads + head) * p.cells + cell;
        const T *channel = dy + V * i % p.size;
        dc_vec8 sum = {};
        for (int up = min(y, 1); up >= 0; up--) {
            const int *line = own - up * level.width;
            for (int j = line[-min(x, 1)], end = line[1]; j < end; j++) {
                const int sample = b.order[1][j], row = sample / (p.levels * p.points);
                const dc_footprint f = dc_footprint_at(level, locations + 2 * sample);
                const int right = x - f.x, below = y - f.y;
                if (right > 1 || below > 1) continue; /* it starts past the edge */
                const float share = dc_corner_of(level, f, 2 * below + right).share;
                dc_accumulate8(sum, dc_load_vector<V>(channel + row * p.size),
                               weights[sample] * share);
            }
        }
        dc_store_vector<V>(d_value + V * i, sum);
    }
}

template <typename T, int V> static void differentiate(const dc_launch *k) {
    const dc_deformable_problem &p = DC_ATTRS_AS(dc_deformable_problem, k);
    const cudaStream_t stream = dc_stream(k);
    const float *locations = (const float *)k->in[DC_DEFORMABLE_LOCATIONS];
    const float *weights = (const float *)k->in[DC_DEFORMABLE_WEIGHTS];
    const T *value = (const T *)k->in[DC_DEFORMABLE_VALUE],
            *dy = (const T *)k->in[DC_DEFORMABLE_DY];
    buckets b(p, k->scratch);
    differentiate_samples<T, V><<<dc_grid(b.samples), DC_BLOCK, 0, stream>>>(
        (float *)k->out[DC_DEFORMABLE_LOCATIONS], (float *)k->out[DC_DEFORMABLE_WEIGHTS], value,
        locations, weights, dy, b, p);
    b.sort(stream);
    find_starts<<<dc_grid(b.count + 1), DC_BLOCK, 0, stream>>>(b);
    differentiate_values<T, V><<<dc_grid(k->count / V), DC_BLOCK, 0, stream>>>(
        (T *)k->out[DC_DEFORMABLE_VALUE], locations, weights, dy, b, p, k->count);
}

void dc_deformable_grad_cuda(const dc_launch *k) {
    DC_WITH_VECTORS(k->out_spec[0].dtype, DC_ATTRS_AS(dc_deformable_problem, k).size, T, V,
                    differentiate<T, V>(k));
}
