/* The op that finds each class's RoIs above the threshold and decodes them, in order, for NMS. */
#ifndef DC_CVOPS_NMS_DETECTIONS_KERNELS_H
#define DC_CVOPS_NMS_DETECTIONS_KERNELS_H

#include "autograd/core/launch.h"
#include "cvops/nms/detections.h"
#include "cvops/nms/nms.h"

/* A launch by name. */
typedef struct {
    dc_detect_options options;
    int images, capacity, columns; /* N, R and C */
    const dc_box *rois;
    const int *roi_count;
    const float *predictions;
    const dc_frame *frames;
    dc_ranked_box *ranked; /* [N,K,R] */
    int *count;            /* [N,K] */
    dc_key *keys;          /* [N,K,R], in scratch memory */
} dc_detect_job;

DC_BEGIN_C
dc_detect_job dc_detect_job_of(const dc_launch *k);
/* The scratch memory of an op that ranks boxes: a key for each. */
size_t dc_prepare_ranking(dc_launch *k);
DC_END_C

DC_HOST_DEVICE const float *dc_detect_row(const dc_detect_job *job, int image, int roi) {
    return job->predictions + (image * job->capacity + roi) * job->columns;
}

DC_HOST_DEVICE dc_key dc_detect_key(const dc_detect_job *job, int roi, int label, float score) {
    return dc_key_of(dc_order_of(score), roi * job->options.classes + label);
}

/* From resized pixels to the source's, rounded as in mmdetection 3. */
DC_HOST_DEVICE float dc_detect_scale(int resized, int source) {
    return (float)(1 / ((double)resized / source));
}

/* For a box in resized pixels, whose key holds its score. Every model's detections pass through
 * here before NMS, so this is where an empty one is struck out: after scaling, which can round a
 * sliver's sides together. */
DC_HOST_DEVICE dc_ranked_box dc_detection_of(dc_box box, const dc_frame *frame, dc_key key) {
    float x = dc_detect_scale(frame->width, frame->source_width);
    float y = dc_detect_scale(frame->height, frame->source_height);
    dc_box scaled = {box.x1 * x, box.y1 * y, box.x2 * x, box.y2 * y};
    dc_ranked_box ranked = {scaled, dc_box_is_empty(scaled) ? DC_NO_KEY : key, dc_key_score(key)};
    return ranked;
}

/* The detection of the RoI and class that have this key. */
DC_HOST_DEVICE dc_ranked_box dc_detect_decode(const dc_detect_job *job, int image, dc_key key) {
    int classes = job->options.classes, roi = dc_key_index(key) / classes;
    int set = job->options.class_agnostic ? 0 : dc_key_index(key) % classes;
    const dc_frame *frame = &job->frames[image];
    dc_box box = dc_box_decode(&job->options.coder, job->rois[image * job->capacity + roi],
                               dc_detect_row(job, image, roi) + classes + 1 + 4 * set);
    return dc_detection_of(dc_box_clip(box, frame->width, frame->height), frame, key);
}

DC_DECLARE_KERNELS(dc_rank_detections);

#endif
