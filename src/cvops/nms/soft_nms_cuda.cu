#include "autograd/core/kernel.cuh"
#include "cvops/nms/soft_nms_kernels.h"

/* Every thread of the block calls, and gets the smallest key. */
static __device__ dc_key block_best(dc_key key) {
    __shared__ dc_key warps[DC_BLOCK / DC_WARP];
    for (int step = DC_WARP / 2; step; step /= 2) {
        dc_key other = __shfl_xor_sync(DC_ALL_LANES, key, step);
        key = DC_MIN(key, other);
    }
    __syncthreads(); /* an earlier call may still be reading */
    if (threadIdx.x % DC_WARP == 0) warps[threadIdx.x / DC_WARP] = key;
    __syncthreads();
    for (dc_key other : warps) key = DC_MIN(key, other);
    return key;
}

/* A block for each group. A thread looks after every DC_BLOCK-th box, and alone touches its key. */
static __global__ void decay_groups(const dc_decay_job job) {
    __shared__ dc_ranked_box best;
    int group = blockIdx.x, count = job.ranked_count[group], taken = 0;
    const dc_ranked_box *ranked = job.ranked + group * job.capacity;
    dc_key *keys = job.keys + group * job.capacity;
    for (; taken < job.most; taken++) {
        dc_key mine = DC_NO_KEY;
        int at = 0;
        for (int i = threadIdx.x; i < count; i += DC_BLOCK) {
            dc_key key = taken ? dc_decayed_key(&job.attrs, keys[i], ranked[i].box, &best)
                               : dc_weighted_key(&job.attrs, ranked[i].key, 1);
            keys[i] = key;
            if (key >= mine) continue;
            mine = key;
            at = i;
        }
        dc_key winner = block_best(mine);
        if (winner == DC_NO_KEY) break;
        if (mine == winner) {
            dc_ranked_box box = {ranked[at].box, winner, dc_key_score(winner)};
            job.taken[group * job.most + taken] = best = box;
        }
        __syncthreads();
    }
    if (threadIdx.x == 0) job.taken_count[group] = taken;
}

void dc_decay_scores_cuda(const dc_launch *k) {
    dc_decay_job job = dc_decay_job_of(k);
    decay_groups<<<job.groups, DC_BLOCK, 0, dc_stream(k)>>>(job);
}
