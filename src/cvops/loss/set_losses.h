/* Losses of queries that have been paired with true boxes, as in hungarian.h. Each result is f32
 * [G]: the batch's loss in each of an image's G problems. */
#ifndef DC_CVOPS_LOSS_SET_LOSSES_H
#define DC_CVOPS_LOSS_SET_LOSSES_H

#include "cvops/assign/hungarian.h"

/* `logits` is f32 [N,G,Q,C], with the background's last. It is the weighted mean over the queries,
 * in which one without a true box is background, and has that weight. */
dc_tensor *dc_set_cross_entropy(dc_tape *t, dc_tensor *logits, dc_boxes truth, dc_pairs pairs,
                                float background_weight);

/* RF-DETR's binary cross-entropy, summed over `logits` f32 [N,G,Q,C] and divided as the box losses
 * are. With p for the sigmoid, a pair's true class has the target p^alpha IoU^(1 - alpha), or at
 * least 0.01, which passes no gradient. Any other logit has the target 0, and the weight p^2. */
dc_tensor *dc_set_iou_aware_bce(dc_tape *t, dc_tensor *logits, dc_tensor *boxes, dc_boxes truth,
                                dc_pairs pairs, float alpha);
/* The `label_cost` that goes with it: what the focal loss of each logit gains if its class is true.
 * No gradient passes. */
dc_tensor *dc_focal_cost(dc_tape *t, dc_tensor *logits, float alpha);

/* Sums over the pairs, divided by the number of true boxes, or by 1 if there are none. */
typedef struct {
    dc_tensor *l1;   /* the distance of the centres and sides */
    dc_tensor *giou; /* one less the generalised IoU */
} dc_set_box_losses;

/* `boxes` is f32 [N,G,Q,4], as centres and sides in the units of `truth`. */
dc_set_box_losses dc_set_box_loss(dc_tape *t, dc_tensor *boxes, dc_boxes truth, dc_pairs pairs);

#endif
