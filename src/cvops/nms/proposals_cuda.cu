/* Three steps: the best anchors of each tile, the best of those for each level, and their ranks. */
#include "cvops/boxes/rank.cuh"
#include "cvops/nms/proposals_kernels.h"

static __device__ dc_key *tile_best(const dc_proposal_job &job, int image, int tile) {
    size_t tiles = job.attrs.first_tile[job.attrs.grid.levels];
    return job.tile_best + (image * tiles + tile) * job.attrs.tile_most;
}

/* The logits lie far apart, so they are gathered once for the passes that follow. */
static __device__ __forceinline__ void gather_keys(const dc_proposal_job &job, int image, int level,
                                                   int first, int count, dc_key *keys) {
    constexpr int BATCH = 8; /* loads that wait together */
    for (int start = threadIdx.x; start < count; start += BATCH * DC_WIDE_BLOCK) {
        dc_key batch[BATCH];
#pragma unroll
        for (int j = 0; j < BATCH; j++)
            batch[j] = dc_proposal_key(&job, image, level,
                                       first + DC_MIN(start + j * DC_WIDE_BLOCK, count - 1));
#pragma unroll
        for (int j = 0; j < BATCH; j++)
            if (start + j * DC_WIDE_BLOCK < count) keys[start + j * DC_WIDE_BLOCK] = batch[j];
    }
    __syncthreads();
}

static __global__ void __launch_bounds__(DC_WIDE_BLOCK, 1) thin_tiles(const dc_proposal_job job) {
    const dc_proposal_attrs &attrs = job.attrs;
    int image = blockIdx.x, tile = blockIdx.y, level = 0;
    while (tile >= attrs.first_tile[level + 1]) level++;
    int first = attrs.grid.first[level] + (tile - attrs.first_tile[level]) * DC_PROPOSAL_TILE;
    int count = DC_MIN(attrs.grid.first[level + 1] - first, DC_PROPOSAL_TILE);
    dc_key *keys = dc_proposal_keys(&job, image, first);
    gather_keys(job, image, level, first, count, keys);
    dc_thin_keys(
        count, attrs.tile_most, [=](int i) { return keys[i]; }, tile_best(job, image, tile));
}

/* A level's best keys take the place of all of them in job.keys. */
static __global__ void __launch_bounds__(DC_WIDE_BLOCK, 1)
    select_levels(const dc_proposal_job job) {
    const dc_proposal_attrs &attrs = job.attrs;
    int image = blockIdx.x / attrs.grid.levels, level = blockIdx.x % attrs.grid.levels;
    int tiles = attrs.first_tile[level + 1] - attrs.first_tile[level];
    const dc_key *thinned = tile_best(job, image, attrs.first_tile[level]);
    dc_key *best = dc_proposal_keys(&job, image, attrs.grid.first[level]);
    int count = dc_select_keys(
        tiles * attrs.tile_most, attrs.most, [=](int i) { return thinned[i]; },
        [=](int slot, dc_key key) { best[slot] = key; });
    if (threadIdx.x == 0) job.count[blockIdx.x] = count;
}

static __global__ void rank_levels(const dc_proposal_job job) {
    const dc_anchor_grid &grid = job.attrs.grid;
    int group = blockIdx.x, image = group / grid.levels, level = group % grid.levels;
    dc_rank_keys(dc_proposal_keys(&job, image, grid.first[level]), job.count[group],
                 [&](int rank, dc_key key) {
                     job.ranked[group * job.attrs.most + rank] =
                         dc_proposal_decode(&job, image, key);
                 });
}

void dc_rank_proposals_cuda(const dc_launch *k) {
    dc_proposal_job job = dc_proposal_job_of(k);
    int levels = job.attrs.grid.levels, groups = job.images * levels;
    dim3 tiles(job.images, job.attrs.first_tile[levels]);
    thin_tiles<<<tiles, DC_WIDE_BLOCK, 0, dc_stream(k)>>>(job);
    select_levels<<<groups, DC_WIDE_BLOCK, 0, dc_stream(k)>>>(job);
    rank_levels<<<dc_rank_grid(groups, job.attrs.most), DC_BLOCK, 0, dc_stream(k)>>>(job);
}
