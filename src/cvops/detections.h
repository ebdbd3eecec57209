/* From a box head's predictions to an image's final detections. */
#ifndef DC_CVOPS_DETECTIONS_H
#define DC_CVOPS_DETECTIONS_H

#include "cvops/soft_nms.h"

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

#endif
