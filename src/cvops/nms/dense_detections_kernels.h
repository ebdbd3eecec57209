/* Two ops, before and after the one that ranks proposals. `best_logits` restates a level as an RPN
 * would predict it. `dense_detect` deals the best anchors out to their classes, in order, for NMS.
 */
#ifndef DC_CVOPS_NMS_DENSE_DETECTIONS_KERNELS_H
#define DC_CVOPS_NMS_DENSE_DETECTIONS_KERNELS_H

#include "cvops/nms/detections.h"
#include "cvops/nms/detections_kernels.h"

typedef struct {
    int shapes, classes, logit_channels, delta_channels;
    dc_dtype dtype;
} dc_best_logits_attrs;

/* Value i of the result, which has 5 * shapes channels. */
DC_HOST_DEVICE float dc_best_logits_at(const dc_best_logits_attrs *a, const void *logits,
                                       const void *deltas, int i) {
    int cell = i / (5 * a->shapes), channel = i % (5 * a->shapes);
    if (channel >= a->shapes)
        return dc_load_float(deltas, a->dtype, cell * a->delta_channels + channel - a->shapes);
    int first = cell * a->logit_channels + channel * a->classes;
    float best = -INFINITY;
    for (int k = 0; k < a->classes; k++)
        best = fmaxf(best, dc_load_float(logits, a->dtype, first + k));
    return best;
}

typedef struct {
    int levels, shapes, classes;
    int first[DC_MAX_LEVELS + 1]; /* the grid's */
    float score_thr;
} dc_dense_detect_attrs;

/* After the maps of logits. */
enum { DC_DENSE_IN_ANCHORS = DC_MAX_LEVELS, DC_DENSE_IN_ANCHOR_COUNT, DC_DENSE_IN_FRAMES };

/* A launch by name. A pair is a slot of an image's best anchors and a class: slot * K + class. */
typedef struct {
    dc_dense_detect_attrs attrs;
    int images, most, capacity; /* N, M and R = levels * M */
    int channels;
    dc_dtype dtype;
    const void *logits[DC_MAX_LEVELS];
    const dc_ranked_box *anchors; /* [N,levels,M] */
    const int *anchor_count;      /* [N,levels] */
    const dc_frame *frames;
    dc_ranked_box *ranked; /* [N,K,R] */
    int *count;            /* [N,K] */
    dc_key *keys;          /* [N,K,R], in scratch memory */
} dc_dense_detect_job;

DC_BEGIN_C
dc_dense_detect_job dc_dense_detect_job_of(const dc_launch *k);
DC_END_C

/* DC_NO_KEY unless the pair exists and scores above the threshold. */
DC_HOST_DEVICE dc_key dc_dense_detect_key(const dc_dense_detect_job *job, int image, int pair) {
    const dc_dense_detect_attrs *a = &job->attrs;
    int slot = pair / a->classes, level = slot / job->most;
    if (slot % job->most >= job->anchor_count[image * a->levels + level]) return DC_NO_KEY;
    int within = dc_key_index(job->anchors[image * job->capacity + slot].key) - a->first[level];
    int cell = (image * (a->first[level + 1] - a->first[level]) + within) / a->shapes;
    int at = cell * job->channels + within % a->shapes * a->classes + pair % a->classes;
    float score = 1 / (1 + expf(-dc_load_float(job->logits[level], job->dtype, at)));
    return score > a->score_thr ? dc_key_of(dc_order_of(score), pair) : DC_NO_KEY;
}

/* The detection of the pair that has this key. */
DC_HOST_DEVICE dc_ranked_box dc_dense_detect_decode(const dc_dense_detect_job *job, int image,
                                                    dc_key key) {
    int slot = dc_key_index(key) / job->attrs.classes;
    return dc_detection_of(job->anchors[image * job->capacity + slot].box, &job->frames[image],
                           key);
}

DC_DECLARE_KERNELS(dc_best_logits);
DC_DECLARE_KERNELS(dc_dense_detect);

#endif
