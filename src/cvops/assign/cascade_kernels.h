#ifndef DC_CVOPS_ASSIGN_CASCADE_KERNELS_H
#define DC_CVOPS_ASSIGN_CASCADE_KERNELS_H

#include "autograd/core/launch.h"
#include "cvops/assign/cascade.h"

/* Launches by name. */
typedef struct {
    dc_refine_options options;
    int images, capacity, columns; /* N, R and C */
    const dc_box *rois;
    const int *roi_count;
    const float *predictions;
    const dc_frame *frames;
    const int *added, *positives, *index; /* NULL unless true boxes are to be left out */
    dc_box *xyxy;
    int *count;
} dc_refine_job;

typedef struct {
    int stages, logits, columns;
} dc_stage_average_attrs;

typedef struct {
    dc_stage_average_attrs attrs;
    const float *predictions[DC_MAX_STAGES];
} dc_average_job;

DC_BEGIN_C
dc_refine_job dc_refine_job_of(const dc_launch *k);
dc_average_job dc_average_job_of(const dc_launch *k);
DC_END_C

/* True boxes are the first candidates and all positive, so they are the first samples too. */
DC_HOST_DEVICE int dc_leading_truth(const dc_refine_job *job, int image) {
    int count = 0;
    while (job->added && count < job->positives[image] &&
           job->index[image * job->capacity + count] < job->added[image])
        count++;
    return count;
}

/* Fills one slot of the result, counted through the batch. */
DC_HOST_DEVICE void dc_refine_write(const dc_refine_job *job, int at) {
    int image = at / job->capacity, slot = at % job->capacity;
    int skipped = dc_leading_truth(job, image), row = at + skipped;
    int count = DC_MIN(job->roi_count[image], job->capacity) - skipped;
    dc_box box = {0, 0, 0, 0};
    if (slot < count) {
        const float *deltas = job->predictions + row * job->columns + job->options.classes + 1;
        box = dc_box_clip(dc_box_decode(&job->options.coder, job->rois[row], deltas),
                          (float)job->frames[image].width, (float)job->frames[image].height);
    }
    job->xyxy[at] = box;
    if (slot == 0) job->count[image] = count;
}

DC_HOST_DEVICE float dc_average_at(const dc_average_job *job, int at) {
    const dc_stage_average_attrs *a = &job->attrs;
    if (at % a->columns >= a->logits) return job->predictions[a->stages - 1][at];
    float sum = 0;
    for (int stage = 0; stage < a->stages; stage++) sum += job->predictions[stage][at];
    return sum / (float)a->stages;
}

DC_DECLARE_KERNELS(dc_refine);
DC_DECLARE_KERNELS(dc_average_logits);

#endif
