#include "autograd/core/kernel.cuh"
#include "engine/infer/histogram_kernels.h"

static __global__ void count_magnitudes(dc_histogram *total, const void *x, dc_dtype dtype,
                                        int64_t count) {
    __shared__ unsigned counts[DC_BINS];
    for (int bin = threadIdx.x; bin < DC_BINS; bin += blockDim.x) counts[bin] = 0;
    __syncthreads();
    DC_GRID_FOR (i, count) atomicAdd(&counts[dc_bin_of(dc_load_float(x, dtype, i))], 1);
    __syncthreads();
    for (int bin = threadIdx.x; bin < DC_BINS; bin += blockDim.x)
        if (counts[bin]) atomicAdd(&total->counts[bin], counts[bin]);
}

void dc_count_magnitudes_cuda(const dc_launch *k) {
    count_magnitudes<<<4 * k->device->processors, DC_BLOCK, 0, dc_stream(k)>>>(
        *(dc_histogram *const *)k->attrs, k->in[0], k->in_spec[0].dtype,
        dc_spec_count(k->in_spec[0]));
}
