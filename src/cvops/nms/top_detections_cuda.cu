#include "cvops/boxes/rank.cuh"
#include "cvops/nms/top_detections_kernels.h"

static __global__ void score_pairs(const __grid_constant__ dc_top_job job) {
    const int image = blockIdx.y, pairs = job.queries * job.attrs.classes;
    DC_GRID_FOR (pair, pairs) job.keys[image * pairs + pair] = dc_top_key(&job, image, (int)pair);
}

static __global__ void __launch_bounds__(DC_WIDE_BLOCK)
    select_pairs(const __grid_constant__ dc_top_job job) {
    const int image = blockIdx.x, pairs = job.queries * job.attrs.classes;
    const dc_key *keys = job.keys + image * pairs;
    dc_key *best = job.best + image * job.capacity;
    const int taken = dc_select_keys(
        pairs, job.capacity, [=](int i) { return keys[i]; },
        [=](int slot, dc_key key) { best[slot] = key; });
    if (threadIdx.x == 0) job.count[image] = taken;
    for (int slot = taken + threadIdx.x; slot < job.capacity; slot += DC_WIDE_BLOCK)
        dc_top_put(&job, image, slot, DC_NO_KEY);
}

static __global__ void rank_pairs(const __grid_constant__ dc_top_job job) {
    const int image = blockIdx.x;
    dc_rank_keys(job.best + image * job.capacity, job.count[image],
                 [&](int rank, dc_key key) { dc_top_put(&job, image, rank, key); });
}

void dc_top_detections_cuda(const dc_launch *k) {
    const dc_top_job job = dc_top_job_of(k);
    const dim3 pairs(dc_grid(job.queries * job.attrs.classes), job.images);
    score_pairs<<<pairs, DC_BLOCK, 0, dc_stream(k)>>>(job);
    select_pairs<<<job.images, DC_WIDE_BLOCK, 0, dc_stream(k)>>>(job);
    rank_pairs<<<dc_rank_grid(job.images, job.capacity), DC_BLOCK, 0, dc_stream(k)>>>(job);
}
