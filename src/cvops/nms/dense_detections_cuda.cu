#include "cvops/boxes/rank.cuh"
#include "cvops/nms/dense_detections_kernels.h"

static __global__ void best_logits(float *y, const void *logits, const void *deltas,
                                   const dc_best_logits_attrs attrs, int count) {
    DC_GRID_FOR (i, count) y[i] = dc_best_logits_at(&attrs, logits, deltas, i);
}

void dc_best_logits_cuda(const dc_launch *k) {
    best_logits<<<dc_grid(k->count), DC_BLOCK, 0, dc_stream(k)>>>(
        (float *)k->out[0], k->in[0], k->in[1], DC_ATTRS_AS(dc_best_logits_attrs, k), k->count);
}

/* A class's keys arrive in any order, which ranking them undoes. */
static __global__ void score_pairs(const __grid_constant__ dc_dense_detect_job job) {
    int image = blockIdx.y, classes = job.attrs.classes;
    DC_GRID_FOR (pair, job.capacity * classes) {
        dc_key key = dc_dense_detect_key(&job, image, pair);
        int group = image * classes + pair % classes;
        if (key != DC_NO_KEY)
            job.keys[group * job.capacity + atomicAdd(&job.count[group], 1)] = key;
    }
}

static __global__ void rank_classes(const __grid_constant__ dc_dense_detect_job job) {
    int group = blockIdx.x, first = group * job.capacity;
    dc_rank_keys(job.keys + first, job.count[group], [&](int rank, dc_key key) {
        job.ranked[first + rank] = dc_dense_detect_decode(&job, group / job.attrs.classes, key);
    });
}

void dc_dense_detect_cuda(const dc_launch *k) {
    dc_dense_detect_job job = dc_dense_detect_job_of(k);
    int groups = job.images * job.attrs.classes;
    dim3 pairs(dc_grid(job.capacity * job.attrs.classes), job.images);
    cudaMemsetAsync(job.count, 0, groups * sizeof(int), dc_stream(k));
    score_pairs<<<pairs, DC_BLOCK, 0, dc_stream(k)>>>(job);
    rank_classes<<<dc_rank_grid(groups, job.capacity), DC_BLOCK, 0, dc_stream(k)>>>(job);
}
