/* From heads' predictions to boxes: proposals, and an image's final detections. */
#ifndef DC_CVOPS_NMS_DETECTIONS_H
#define DC_CVOPS_NMS_DETECTIONS_H

#include "cvops/boxes/anchors.h"
#include "cvops/nms/nms.h"

typedef struct {
    int classes; /* without the background */
    dc_box_coder coder;
    float score_thr;     /* a detection's score is higher than this */
    float nms_thr;       /* a box removes worse ones of its class whose IoU with it is higher */
    int max_per_image;   /* 0 or less for no limit */
    dc_decay decay;      /* for Soft-NMS */
    bool class_agnostic; /* all classes take the first one's deltas, and have none of their own */
} dc_detect_options;

static inline int dc_delta_sets(const dc_detect_options *options) {
    return options->class_agnostic ? 1 : options->classes;
}

/* `predictions` is f32 [N*R,C] for R RoIs an image. With K classes, columns 0 to K are logits, the
 * background's last; columns K + 1 + 4k to K + 4 + 4k are class k's deltas; the rest are padding.
 *
 * The boxes are in the source image's pixels, and have labels and scores. None is empty. They are
 * in descending order of score, then in the RoIs' order, then in the classes'. */
dc_boxes dc_detect(dc_tape *t, dc_boxes rois, dc_tensor *predictions, dc_tensor *frames,
                   const dc_detect_options *options);

/* The last step of finding detections: NMS within each class, which is a group. */
dc_boxes dc_suppress_detections(dc_tape *t, dc_ranked ranked, const dc_detect_options *options);

/* From a one-stage head's predictions to an image's final detections. */

/* The maps are as in dense_losses.h. Of each level, the nms_pre anchors whose best class scores
 * highest are kept, or all if that is 0 or less. Each then stands for every class whose sigmoid is
 * above the threshold. The boxes are as dc_detect's. */
dc_boxes dc_dense_detect(dc_tape *t, dc_pyramid logits, dc_pyramid deltas,
                         const dc_anchor_grid *grid, dc_tensor *frames, int nms_pre,
                         const dc_detect_options *options);

/* From a transformer's queries to an image's final detections, without NMS. */

/* Each query stands for every class whose sigmoid is above the threshold, and the best
 * max_per_image of those are kept. `logits` is f32 [N,Q,C], and columns past the classes are
 * ignored. `boxes` is f32 [N,Q,4], as centres and sides in fractions of the padded `images`. The
 * boxes are as dc_detect's. */
dc_boxes dc_top_detections(dc_tape *t, dc_tensor *logits, dc_tensor *boxes, const dc_tensor *images,
                           dc_tensor *frames, const dc_detect_options *options);

/* From a region proposal network's predictions to its best boxes. */

typedef struct {
    dc_box_coder coder;
    int nms_pre;    /* the most of each level that enter NMS; 0 or less for no limit */
    int nms_post;   /* the most of an image that leave it; likewise */
    float nms_thr;  /* a box removes worse ones of its level whose IoU with it is higher */
    float min_size; /* of both sides, after clipping; at 0, even empty boxes stay */
} dc_proposal_options;

/* Each level of `predictions` is f32 [N,H,W,C]. With A shapes of anchor, channel a is a logit,
 * channels A + 4a to A + 4a + 3 are its deltas, and any from 5A on are padding.
 *
 * The boxes are clipped to the resized image, and have scores but no labels and no gradient. They
 * are in descending order of logit, and then in the anchors' order. */
dc_boxes dc_propose(dc_tape *t, dc_pyramid predictions, const dc_anchor_grid *grid,
                    dc_tensor *frames, const dc_proposal_options *options);
/* Its first half: each level's best anchors, decoded. A key's index is the anchor's. */
dc_ranked dc_rank_anchors(dc_tape *t, dc_pyramid predictions, const dc_anchor_grid *grid,
                          dc_tensor *frames, const dc_proposal_options *options);

#endif
