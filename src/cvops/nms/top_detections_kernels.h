#ifndef DC_CVOPS_NMS_TOP_DETECTIONS_KERNELS_H
#define DC_CVOPS_NMS_TOP_DETECTIONS_KERNELS_H

#include "autograd/core/launch.h"
#include "cvops/boxes/box.h"
#include "cvops/boxes/rank.h"
#include "cvops/preprocess/preprocess.h"

typedef struct {
    int classes;
    int height, width; /* of the padded images */
    float score_thr;
} dc_top_attrs;

/* A key's index is that of a pair: query * classes + label. */
typedef struct {
    dc_top_attrs attrs;
    int images, queries, columns, capacity;
    const float *logits, *boxes;
    const dc_frame *frames;
    dc_box *xyxy;
    float *score;
    int *label, *count;
    dc_key *keys, *best; /* [N,queries*classes] and [N,capacity], in scratch memory */
} dc_top_job;

static inline dc_top_job dc_top_job_of(const dc_launch *k) {
    const dc_top_attrs a = DC_ATTRS_AS(dc_top_attrs, k);
    const int *dim = k->in_spec[0].dim;
    const dc_top_job job = {a,
                            dim[0],
                            dim[1],
                            dim[2],
                            k->out_spec[0].dim[1],
                            (const float *)k->in[0],
                            (const float *)k->in[1],
                            (const dc_frame *)k->in[2],
                            (dc_box *)k->out[0],
                            (float *)k->out[1],
                            (int *)k->out[2],
                            (int *)k->out[3],
                            (dc_key *)k->scratch,
                            (dc_key *)k->scratch + dim[0] * dim[1] * a.classes};
    return job;
}

/* In the source image. */
DC_HOST_DEVICE dc_box dc_top_box(const dc_top_job *job, int image, int query) {
    const dc_frame *f = &job->frames[image];
    const float width = (float)f->source_width, height = (float)f->source_height;
    const float x = (float)job->attrs.width / (float)f->width * width;
    const float y = (float)job->attrs.height / (float)f->height * height;
    const dc_box b = dc_box_around(job->boxes + 4 * (image * job->queries + query));
    const dc_box scaled = {b.x1 * x, b.y1 * y, b.x2 * x, b.y2 * y};
    return dc_box_clip(scaled, width, height);
}

DC_HOST_DEVICE dc_key dc_top_key(const dc_top_job *job, int image, int pair) {
    const int query = pair / job->attrs.classes, label = pair % job->attrs.classes;
    const float logit = job->logits[(image * job->queries + query) * job->columns + label];
    const float score = 1 / (1 + expf(-logit));
    if (!(score > job->attrs.score_thr) || dc_box_is_empty(dc_top_box(job, image, query)))
        return DC_NO_KEY;
    return dc_key_of(dc_order_of(score), pair);
}

/* DC_NO_KEY leaves zeros. */
DC_HOST_DEVICE void dc_top_put(const dc_top_job *job, int image, int slot, dc_key key) {
    const int at = image * job->capacity + slot, pair = dc_key_index(key);
    const bool used = key != DC_NO_KEY;
    const dc_box none = {0, 0, 0, 0};
    job->xyxy[at] = used ? dc_top_box(job, image, pair / job->attrs.classes) : none;
    job->score[at] = used ? dc_key_score(key) : 0;
    job->label[at] = used ? pair % job->attrs.classes : 0;
}

/* in: logits, boxes, frames. out: xyxy, score, label, count. */
DC_DECLARE_KERNELS(dc_top_detections);

#endif
