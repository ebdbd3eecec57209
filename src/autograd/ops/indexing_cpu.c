#include <stdlib.h>

#include "autograd/ops/indexing_kernels.h"

void dc_gather_cpu(const dc_launch *k) {
    const dc_indexing_attrs a = DC_ATTRS_AS(dc_indexing_attrs, k);
    const dc_axis_shape s = a.shape;
    const int32_t *indices = k->in[1];
    const size_t size = dc_dtype_size(k->in_spec[0].dtype);
    const int run = a.shared ? s.inner : 1; /* neighbours that one index picks */
#pragma omp parallel for if (k->count > DC_PARALLEL_FROM)
    for (int row = 0; row < s.outer * a.count; row++) {
        for (int column = 0; column < s.inner; column += run) {
            const int to = row * s.inner + column, index = indices[a.shared ? row % a.count : to];
            char *y = (char *)k->out[0] + to * size;
            if (dc_is_index(index, s.length)) {
                int from = (row / a.count * s.length + index) * s.inner + column;
                memcpy(y, (const char *)k->in[0] + from * size, run * size);
            } else {
                memset(y, 0, run * size);
            }
        }
    }
}

/* The scratch memory holds the sums, unless the result is f32. */
void dc_scatter_cpu(const dc_launch *k) {
    const dc_indexing_attrs a = DC_ATTRS_AS(dc_indexing_attrs, k);
    const dc_axis_shape s = a.shape;
    const dc_dtype dtype = k->out_spec[0].dtype;
    const int32_t *indices = k->in[1];
    float *sums = dtype == DC_F32 ? k->out[0] : k->scratch;
    memset(sums, 0, k->count * sizeof *sums);
#pragma omp parallel for if (k->count > DC_PARALLEL_FROM)
    for (int outer = 0; outer < s.outer; outer++) {
        for (int j = 0, from = outer * a.count * s.inner; j < a.count; j++) {
            for (int column = 0; column < s.inner; column++, from++) {
                const int index = indices[a.shared ? j : from];
                if (!dc_is_index(index, s.length)) continue;
                sums[(outer * s.length + index) * s.inner + column] +=
                    dc_load_float(k->in[0], k->in_spec[0].dtype, from);
            }
        }
    }
    for (int i = 0; dtype != DC_F32 && i < k->count; i++)
        dc_store_float(k->out[0], dtype, i, sums[i]);
}

static int greater_first(const void *a, const void *b) {
    const uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left < right) - (left > right);
}

/* The scratch memory holds a key for each value. */
void dc_topk_cpu(const dc_launch *k) {
    const dc_indexing_attrs a = DC_ATTRS_AS(dc_indexing_attrs, k);
    const dc_axis_shape s = a.shape;
    const dc_dtype dtype = k->in_spec[0].dtype;
#pragma omp parallel for if (s.outer * s.length * s.inner > DC_PARALLEL_FROM)
    for (int line = 0; line < s.outer * s.inner; line++) {
        const int outer = line / s.inner, column = line % s.inner;
        const int first = outer * s.length * s.inner + column;
        uint64_t *keys = (uint64_t *)k->scratch + line * s.length;
        for (int j = 0; j < s.length; j++)
            keys[j] = dc_sort_key(k->in[0], dtype, first + j * s.inner, j, a.smallest);
        qsort(keys, s.length, sizeof *keys, greater_first);
        for (int j = 0; j < a.count; j++) {
            const int to = (outer * a.count + j) * s.inner + column, at = dc_key_position(keys[j]);
            dc_copy_value(k->out[0], to, k->in[0], first + at * s.inner, dtype);
            ((int32_t *)k->out[1])[to] = at;
        }
    }
}
