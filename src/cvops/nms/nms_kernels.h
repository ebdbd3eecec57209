#ifndef DC_CVOPS_NMS_NMS_KERNELS_H
#define DC_CVOPS_NMS_NMS_KERNELS_H

#include "autograd/core/launch.h"
#include "cvops/boxes/box.h"
#include "cvops/nms/nms.h"

typedef struct {
    dc_key key;
    int group, rank; /* its group in the image, and its place in that */
} dc_survivor;

/* A launch by name. Groups are counted through the batch, except where an image is given too. */
typedef struct {
    int images, groups, group_capacity;
    int most; /* survivors of a group that can reach the result */
    dc_nms_rule rule;
    const dc_ranked_box *ranked;
    const int *ranked_count;
    dc_box *xyxy;
    float *score;
    int *count, *label;
    /* Scratch memory. */
    dc_survivor *survivors; /* [N,G,most] */
    int *survivor_count;    /* [N,G] */
    uint32_t *table;        /* see nms_cuda.cu; NULL if there is none */
} dc_nms_job;

DC_BEGIN_C
dc_nms_job dc_nms_job_of(const dc_launch *k);
DC_END_C

/* Fills a slot of an image's result, with zeros if there is no survivor. */
DC_HOST_DEVICE void dc_nms_write(const dc_nms_job *job, int image, int slot,
                                 const dc_survivor *survivor) {
    int at = image * job->rule.capacity + slot;
    dc_ranked_box found = {{0, 0, 0, 0}, 0, 0};
    if (survivor)
        found = job->ranked[(image * job->groups + survivor->group) * job->group_capacity +
                            survivor->rank];
    job->xyxy[at] = found.box;
    job->score[at] = found.score;
    if (job->label) job->label[at] = survivor ? survivor->group : 0;
}

DC_DECLARE_KERNELS(dc_nms);

#endif
