/* The op that takes a group's best box again and again, and each time lowers the others' scores. */
#ifndef DC_CVOPS_NMS_SOFT_NMS_KERNELS_H
#define DC_CVOPS_NMS_SOFT_NMS_KERNELS_H

#include "autograd/core/launch.h"
#include "cvops/nms/nms.h"

typedef struct {
    dc_decay decay;
    float threshold;
} dc_decay_attrs;

/* A launch by name. Groups are counted through the batch. */
typedef struct {
    dc_decay_attrs attrs;
    int groups, capacity, most;  /* N * G, M, and the boxes that leave a group */
    const dc_ranked_box *ranked; /* [N,G,M] */
    const int *ranked_count;
    dc_ranked_box *taken; /* [N,G,most] */
    int *taken_count;
    dc_key *keys; /* [N,G,M], in scratch memory: of the scores so far */
} dc_decay_job;

DC_BEGIN_C
dc_decay_job dc_decay_job_of(const dc_launch *k);
DC_END_C

/* A box's key once its score has been multiplied by the weight. */
DC_HOST_DEVICE dc_key dc_weighted_key(const dc_decay_attrs *a, dc_key key, float weight) {
    float score = dc_key_score(key) * weight;
    if (key == DC_NO_KEY || !(score >= a->decay.min_score)) return DC_NO_KEY;
    return dc_key_of(dc_order_of(score), dc_key_index(key));
}

/* A box's key once `best` has been taken, which may be that very box. */
DC_HOST_DEVICE dc_key dc_decayed_key(const dc_decay_attrs *a, dc_key key, dc_box box,
                                     const dc_ranked_box *best) {
    if (key == best->key) return DC_NO_KEY;
    float iou = dc_box_iou(best->box, box);
    if (a->decay.kind == DC_DECAY_GAUSSIAN)
        return dc_weighted_key(a, key, expf(-iou * iou / a->decay.sigma));
    return dc_weighted_key(a, key, iou >= a->threshold ? fmaxf(1 - iou, 0) : 1);
}

DC_DECLARE_KERNELS(dc_decay_scores);

#endif
