#include "nn/pool/interpolate_kernels.h"
#include "nn/vector.cuh"

static __global__ void tabulate(void *table, const __grid_constant__ dc_resize_attrs a) {
    DC_GRID_FOR (i, dc_resize_entry_count(&a)) dc_resize_tabulate(table, &a, i);
}

template <typename T, int V>
static __global__ void gather(T *y, const T *x, void *table,
                              const __grid_constant__ dc_resize_attrs a, int count) {
    dc_map from = dc_resize_map(&a, false), to = dc_resize_map(&a, true);
    DC_GRID_FOR (i, count / V) {
        dc_pixel p = dc_pixel_at(to, V * i / a.channels);
        dc_span rows = *dc_resize_span(table, p.y),
                columns = *dc_resize_span(table, to.height + p.x);
        const float *down = (float *)table + dc_resize_offset(&a, p.y);
        const float *across = (float *)table + dc_resize_offset(&a, to.height + p.x);
        const T *channel = x + V * i % a.channels;
        dc_vec8 sum = {};
        for (int row = rows.begin; row < rows.end; row++)
            for (int column = columns.begin; column < columns.end; column++)
                dc_accumulate8(
                    sum, dc_load_vector<V>(channel + dc_map_offset(from, p.image, row, column)),
                    down[row - rows.begin] * across[column - columns.begin]);
        dc_store_vector<V>(y + V * i, sum);
    }
}

void dc_resize_cuda(const dc_launch *k) {
    const dc_resize_attrs &a = DC_ATTRS_AS(dc_resize_attrs, k);
    tabulate<<<dc_grid(dc_resize_entry_count(&a)), DC_BLOCK, 0, dc_stream(k)>>>(k->scratch, a);
    DC_WITH_VECTORS(k->out_spec[0].dtype, a.channels, T, V,
                    gather<T, V><<<dc_grid(k->count / V), DC_BLOCK, 0, dc_stream(k)>>>(
                        (T *)k->out[0], (const T *)k->in[0], k->scratch, a, k->count));
}

/* A block takes a few neighbouring vectors of one image. Its rows of threads share out the pixels.
 */
enum { VECTORS = 4, SHARES = DC_BLOCK / VECTORS };

template <typename T, int V>
static __global__ void global_average(T *y, const T *x, int pixels, int channels) {
    __shared__ dc_vec8 sums[SHARES][VECTORS];
    int blocks = DC_CEIL_DIV(channels, V * VECTORS), image = blockIdx.x / blocks;
    int channel = (blockIdx.x % blocks * VECTORS + threadIdx.x) * V;
    dc_vec8 sum = {};
    for (int i = threadIdx.y; i < pixels && channel < channels; i += SHARES)
        dc_accumulate8(sum, dc_load_vector<V>(x + (image * pixels + i) * channels + channel));
    sums[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y || channel >= channels) return;
    sum = {};
    for (int i = 0; i < SHARES; i++) dc_accumulate8(sum, sums[i][threadIdx.x], 1.0f / pixels);
    dc_store_vector<V>(y + image * channels + channel, sum);
}

void dc_global_average_cuda(const dc_launch *k) {
    const int *dim = k->in_spec[0].dim;
    DC_WITH_VECTORS(
        k->out_spec[0].dtype, dim[3], T, V,
        global_average<T, V>
        <<<dim[0] * DC_CEIL_DIV(dim[3], V * VECTORS), dim3(VECTORS, SHARES), 0, dc_stream(k)>>>(
            (T *)k->out[0], (const T *)k->in[0], dim[1] * dim[2], dim[3]));
}
