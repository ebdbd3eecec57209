#include "autograd/core/kernel.cuh"
#include "cvops/assign/cascade_kernels.h"

static __global__ void refine(const __grid_constant__ dc_refine_job job) {
    DC_GRID_FOR (at, job.images * job.capacity) dc_refine_write(&job, at);
}

void dc_refine_cuda(const dc_launch *k) {
    dc_refine_job job = dc_refine_job_of(k);
    refine<<<dc_grid(job.images * job.capacity), DC_BLOCK, 0, dc_stream(k)>>>(job);
}

static __global__ void average(float *y, const __grid_constant__ dc_average_job job, int count) {
    DC_GRID_FOR (at, count) y[at] = dc_average_at(&job, at);
}

void dc_average_logits_cuda(const dc_launch *k) {
    average<<<dc_grid(k->count), DC_BLOCK, 0, dc_stream(k)>>>((float *)k->out[0],
                                                              dc_average_job_of(k), k->count);
}
