#include "nn/sparse/pool_kernels.h"
#include "nn/vector.cuh"

DC_DEFINE_EACH(dc_pack_table, dc_pool_shape);
DC_DEFINE_EACH(dc_mark_maxima, dc_pool_shape);
DC_DEFINE_EACH(dc_pool_slices, dc_global_pooling);
DC_DEFINE_EACH(dc_join_slices, dc_global_pooling);

template <typename T, int V>
static __global__ void pool(const __grid_constant__ dc_operands o, dc_pool_mode mode, int offsets,
                            unsigned rows, unsigned vectors) {
    const int *table = (const int *)o.in[DC_POOL_TABLE];
    DC_GRID_FOR (i, rows * vectors) {
        const unsigned row = i / vectors, column = i % vectors;
        dc_vec8 result = {};
        int count = 0;
#pragma unroll 2
        for (int k = 0; k < offsets; k++) {
            const int other = table[k * rows + row];
            if (other == DC_NO_ROW) continue;
            const unsigned at = (other * vectors + column) * V;
            const dc_vec8 value = dc_load_vector<V>((const T *)o.in[DC_POOL_VALUES] + at);
            if (dc_takes_max(mode)) {
                const bool is_first = count == 0 && mode == DC_POOL_MAX;
                DC_UNROLLED (j, V)
                    result.v[j] = is_first ? value.v[j] : dc_larger(result.v[j], value.v[j]);
            } else if (mode == DC_POOL_MARKED) {
                const unsigned byte =
                    (k * rows + row) * DC_CEIL_DIV(vectors * V, 8) + column * V / 8;
                const unsigned marks =
                    ((const uint8_t *)o.in[DC_POOL_MARKS])[byte] >> column * V % 8;
                DC_UNROLLED (j, V) result.v[j] += marks >> j & 1 ? value.v[j] : 0;
            } else {
                DC_UNROLLED (j, V) result.v[j] += value.v[j];
            }
            count++;
        }
        if (mode == DC_POOL_MEAN && count)
            DC_UNROLLED (j, V) result.v[j] /= count;
        dc_store_vector<V>((T *)o.out[0] + i * V, result);
    }
}

static __global__ void max_pool_int8(uint4 *y, const uint4 *x, const int *table, int offsets,
                                     unsigned rows, unsigned vectors, dc_pool_mode mode) {
    DC_GRID_FOR (i, rows * vectors) {
        uint4 result = {};
        bool is_first = mode == DC_POOL_MAX;
        for (int k = 0; k < offsets; k++) {
            const int other = table[k * rows + i / vectors];
            if (other == DC_NO_ROW) continue;
            const uint4 v = x[other * vectors + i % vectors];
            result = is_first ? v
                              : uint4{__vmaxs4(result.x, v.x), __vmaxs4(result.y, v.y),
                                      __vmaxs4(result.z, v.z), __vmaxs4(result.w, v.w)};
            is_first = false;
        }
        y[i] = result;
    }
}

void dc_pool_table_cuda(const dc_launch *k) {
    const dc_spec y = k->out_spec[0];
    const int offsets = k->in_spec[DC_POOL_TABLE].dim[0];
    const dc_pool_mode mode = DC_ATTRS_AS(dc_pooling, k).mode;
    if (y.dtype == DC_U8)
        max_pool_int8<<<dc_grid(k->count / 16), DC_BLOCK, 0, dc_stream(k)>>>(
            (uint4 *)k->out[0], (const uint4 *)k->in[DC_POOL_VALUES],
            (const int *)k->in[DC_POOL_TABLE], offsets, y.dim[0], y.dim[1] / 16, mode);
    else
        DC_WITH_VECTORS(y.dtype, y.dim[1], T, V,
                        pool<T, V><<<dc_grid(k->count / V), DC_BLOCK, 0, dc_stream(k)>>>(
                            dc_operands_of(k), mode, offsets, y.dim[0], y.dim[1] / V));
}
