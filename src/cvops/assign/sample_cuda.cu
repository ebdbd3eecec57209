#include "cvops/assign/sample_kernels.h"
#include "cvops/boxes/rank.cuh"

/* Floats of 0 or more compare as their bits do, so an integer maximum serves. */
static __global__ void find_best_ious(const dc_candidates c, float *best_iou) {
    int image = blockIdx.y, index = blockIdx.x * DC_BLOCK + threadIdx.x;
    bool competes = dc_candidate_competes(&c, image, index);
    dc_box box = competes ? dc_candidate_box(&c, image, index) : dc_box{};
    int first = image * c.truth_capacity, end = first + dc_truth_count(&c, image);
    for (int i = first; i < end; i++) {
        float iou = competes ? dc_match_iou(c.truth[i], box) : 0;
        if (!__any_sync(DC_ALL_LANES, iou > 0 && iou >= c.attrs.rule.min_pos_iou)) continue;
        iou = dc_warp_highest(iou);
        if (threadIdx.x % DC_WARP == 0) atomicMax((int *)&best_iou[i], __float_as_int(iou));
    }
}

static __global__ void match_candidates(const dc_candidates c, const float *best_iou, int *match) {
    int image = blockIdx.y, index = blockIdx.x * DC_BLOCK + threadIdx.x;
    if (index < c.attrs.candidates)
        match[image * c.attrs.candidates + index] = dc_candidate_match(&c, image, index, best_iou);
}

void dc_assign_cuda(const dc_launch *k) {
    dc_candidates c = dc_candidates_of(k);
    dim3 blocks(DC_CEIL_DIV(c.attrs.candidates, DC_BLOCK), c.images);
    float *best_iou = (float *)k->scratch;
    if (c.attrs.rule.match_low_quality) {
        cudaMemsetAsync(best_iou, 0, c.images * c.truth_capacity * sizeof(float), dc_stream(k));
        find_best_ious<<<blocks, DC_BLOCK, 0, dc_stream(k)>>>(c, best_iou);
    }
    match_candidates<<<blocks, DC_BLOCK, 0, dc_stream(k)>>>(c, best_iou, (int *)k->out[0]);
}

static __global__ void count_positives(int *positives, const int *match, int candidates) {
    int image = blockIdx.y, index = blockIdx.x * DC_BLOCK + threadIdx.x;
    int count = __syncthreads_count(index < candidates && match[image * candidates + index] >= 0);
    if (threadIdx.x == 0 && count) atomicAdd(&positives[image], count);
}

void dc_count_positives_cuda(const dc_launch *k) {
    int images = k->in_spec[0].dim[0], candidates = k->in_spec[0].dim[1];
    dim3 blocks(DC_CEIL_DIV(candidates, DC_BLOCK), images);
    cudaMemsetAsync(k->out[0], 0, images * sizeof(int), dc_stream(k));
    count_positives<<<blocks, DC_BLOCK, 0, dc_stream(k)>>>((int *)k->out[0], (const int *)k->in[0],
                                                           candidates);
}

/* The keys that an image's tiles pass on for one kind: job.capacity each. */
static __device__ dc_key *thinned_keys(const dc_draw_job &job, int image, bool positive) {
    return job.keys + (2 * image + positive) * job.tiles * job.capacity;
}

static __global__ void __launch_bounds__(DC_WIDE_BLOCK, 1)
    thin_tiles(const dc_candidates c, const dc_draw_job job) {
    int tile = blockIdx.x, image = blockIdx.y, first = tile * DC_DRAW_TILE;
    dc_lottery lottery = dc_lottery_of(&c, &job, image, blockIdx.z);
    dc_thin_keys(
        DC_MIN(c.attrs.candidates - first, DC_DRAW_TILE), job.capacity,
        [&](int i) { return dc_lottery_key(&lottery, first + i); },
        thinned_keys(job, image, lottery.positive) + tile * job.capacity);
}

/* Positives, then negatives. Only the indexes are noted at first, so that all the slots can fetch
 * their boxes at once. */
static __global__ void __launch_bounds__(DC_WIDE_BLOCK, 1)
    draw(const dc_candidates c, const dc_draw_job job) {
    int image = blockIdx.x, count = 0;
    int *index = job.index + image * job.capacity;
    for (int positive = 1; positive >= 0; positive--) {
        dc_lottery lottery = dc_lottery_of(&c, &job, image, positive);
        const dc_key *thinned = thinned_keys(job, image, positive);
        count += dc_select_keys(
            job.tiles ? job.tiles * job.capacity : c.attrs.candidates,
            positive ? c.attrs.most_positives : job.capacity - count,
            [&](int i) { return job.tiles ? thinned[i] : dc_lottery_key(&lottery, i); },
            [=](int slot, dc_key key) { index[count + slot] = dc_key_index(key); });
        if (threadIdx.x == 0) (positive ? job.positives : job.count)[image] = count;
    }
    __syncthreads();
    for (int slot = threadIdx.x; slot < job.capacity; slot += DC_WIDE_BLOCK)
        dc_draw_write(&c, &job, image, slot, slot < count ? index[slot] : -1);
}

void dc_draw_cuda(const dc_launch *k) {
    dc_candidates c = dc_candidates_of(k);
    dc_draw_job job = dc_draw_job_of(k);
    if (job.tiles)
        thin_tiles<<<dim3(job.tiles, c.images, 2), DC_WIDE_BLOCK, 0, dc_stream(k)>>>(c, job);
    draw<<<c.images, DC_WIDE_BLOCK, 0, dc_stream(k)>>>(c, job);
}
