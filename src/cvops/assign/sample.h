/* Matching candidates with the ground truth, and drawing some of them for a loss. The draw is a
 * function of the frame's key, so it is the same on every device. */
#ifndef DC_CVOPS_ASSIGN_SAMPLE_H
#define DC_CVOPS_ASSIGN_SAMPLE_H

#include "cvops/boxes/anchors.h"
#include "cvops/types.h"

typedef struct {
    /* A candidate is positive if its best IoU is at least the first, and negative if it is less
     * than the second. */
    float pos_iou_thr, neg_iou_thr;
    /* With match_low_quality, the candidates that fit a true box best are positive for it too, if
     * their IoU is at least this. */
    float min_pos_iou;
    bool match_low_quality;
    int count;                /* the most to draw from an image */
    double positive_fraction; /* the most of `count` that may be positive */
    bool add_truth;           /* the image's true boxes stand in front of its candidates */
    int round;                /* draws from one image in different rounds are independent */
    /* With the first, an anchor that reaches past the resized image by more than the second takes
     * no part. */
    bool has_border;
    float border;
} dc_sample_rule;

/* Every anchor's match: the index of a true box, or a negative number (see sample_kernels.h). */
typedef struct {
    dc_boxes truth;
    dc_tensor *match;     /* i32 [N,anchors] */
    dc_tensor *positives; /* i32 [N] */
} dc_matches;

/* Matches as dc_sample_anchors does, and draws nothing: the rule's counts are not read. */
dc_matches dc_match_anchors(dc_tape *t, const dc_anchor_grid *grid, dc_boxes truth,
                            dc_tensor *frames, const dc_sample_rule *rule);

/* The samples' capacity is rule->count, or that of the candidates if it is less. Positives and
 * negatives are each in ascending order of candidate. If `truth` has no labels, positives get 0. */

/* Anchors of cells outside a frame's padded size take no part. add_truth must be off. */
dc_samples dc_sample_anchors(dc_tape *t, const dc_anchor_grid *grid, dc_boxes truth,
                             dc_tensor *frames, const dc_sample_rule *rule);
/* With add_truth, box i of an image that has G true boxes is candidate G + i. */
dc_samples dc_sample_boxes(dc_tape *t, dc_boxes candidates, dc_boxes truth, dc_tensor *frames,
                           const dc_sample_rule *rule);

#endif
