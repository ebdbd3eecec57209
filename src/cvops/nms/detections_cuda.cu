#include "cvops/boxes/rank.cuh"
#include "cvops/nms/detections_kernels.h"

/* In a graph, a kernel starts sooner after this than after a memset. */
static __global__ void clear_counts(int *counts, int groups) {
    DC_GRID_FOR (i, groups) counts[i] = 0;
}

/* A warp adds its RoI to the keys of each class in which it scores above the threshold. The keys
 * arrive in any order, which ranking them undoes. */
static __global__ void score_rois(const dc_detect_job job) {
    int image = blockIdx.x, roi = (blockIdx.y * DC_BLOCK + threadIdx.x) / DC_WARP;
    if (roi >= DC_MIN(job.roi_count[image], job.capacity)) return;
    const float *logits = dc_detect_row(&job, image, roi);
    int lane = threadIdx.x % DC_WARP, classes = job.options.classes;
    float top = -INFINITY, sum = 0;
    for (int label = lane; label <= classes; label += DC_WARP) top = fmaxf(top, logits[label]);
    top = dc_warp_highest(top);
    for (int label = lane; label <= classes; label += DC_WARP) sum += expf(logits[label] - top);
    sum = dc_warp_sum(sum);
    for (int label = lane; label < classes; label += DC_WARP) {
        float score = expf(logits[label] - top) / sum;
        int group = image * classes + label;
        if (score > job.options.score_thr)
            job.keys[group * job.capacity + atomicAdd(&job.count[group], 1)] =
                dc_detect_key(&job, roi, label, score);
    }
}

static __global__ void rank_classes(const dc_detect_job job) {
    int group = blockIdx.x, first = group * job.capacity;
    dc_rank_keys(job.keys + first, job.count[group], [&](int rank, dc_key key) {
        job.ranked[first + rank] = dc_detect_decode(&job, group / job.options.classes, key);
    });
}

void dc_rank_detections_cuda(const dc_launch *k) {
    dc_detect_job job = dc_detect_job_of(k);
    int groups = job.images * job.options.classes;
    dim3 rois(job.images, DC_CEIL_DIV(job.capacity, DC_BLOCK / DC_WARP));
    clear_counts<<<dc_grid(groups), DC_BLOCK, 0, dc_stream(k)>>>(job.count, groups);
    score_rois<<<rois, DC_BLOCK, 0, dc_stream(k)>>>(job);
    rank_classes<<<dc_rank_grid(groups, job.capacity), DC_BLOCK, 0, dc_stream(k)>>>(job);
}
