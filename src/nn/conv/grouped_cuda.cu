#include "autograd/kernel.cuh"
#include "nn/conv/grouped_kernels.h"

template <typename T>
static __global__ void merge_groups(T *y, const T *x, const dc_group_merge merge, int count) {
    DC_GRID_FOR (i, count) {
        int from = dc_group_merge_source(&merge, i);
        y[i] = from < 0 ? (T)0.0f : x[from];
    }
}

void dc_merge_groups_cuda(const dc_launch *k) {
    DC_WITH_TYPE(
        k->out_spec[0].dtype, T,
        merge_groups<<<dc_grid(k->count), DC_BLOCK, 0, dc_stream(k)>>>(
            (T *)k->out[0], (const T *)k->in[0], DC_ATTRS_AS(dc_group_merge, k), k->count));
}
