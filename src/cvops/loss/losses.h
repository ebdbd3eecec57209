/* Losses over samples. Predictions are f32 [N*S,C], a row for each slot, and each loss reads its
 * own columns of that matrix. The result is f32 [1], and the predictions get a gradient. */
#ifndef DC_CVOPS_LOSS_LOSSES_H
#define DC_CVOPS_LOSS_LOSSES_H

#include "cvops/assign/sample.h"
#include "cvops/boxes/box.h"
#include "cvops/loss/loss_terms.h"
#include "cvops/types.h"

/* Which of several groups of columns holds a sample's prediction. */
typedef enum {
    DC_GROUP_FIXED,    /* the first */
    DC_GROUP_BY_SHAPE, /* that of its anchor's shape: its index modulo the number of groups */
    DC_GROUP_BY_LABEL  /* that of its label; negatives have none */
} dc_loss_grouping;

/* What the sum over the whole batch is divided by. */
typedef enum {
    DC_NORMALISE_BY_SAMPLES,   /* the number of samples, or 1 if there are none */
    DC_NORMALISE_BY_BOTH_KINDS /* the images' sum of max(positives, 1) + max(negatives, 1) */
} dc_loss_normaliser;

typedef struct {
    int first, groups; /* the groups lie side by side, from column `first` */
    dc_loss_grouping grouping;
    int classes; /* for class losses, without background; with 1, every positive is of that class */
    dc_loss_normaliser normaliser;
    float weight;
    float beta; /* above 0, it makes dc_box_l1_loss smooth */
} dc_loss_options;

/* Class losses count every sample. */
typedef dc_tensor *dc_class_loss_fn(dc_tape *t, dc_tensor *predictions, dc_samples samples,
                                    const dc_loss_options *options);
/* A group is one logit for each class. */
dc_class_loss_fn dc_binary_cross_entropy;
/* A group is one logit for each class, and last one for the background. */
dc_class_loss_fn dc_sampled_cross_entropy;

/* Box losses count positives. A group is four deltas from the sample's box. */
typedef dc_tensor *dc_box_loss_fn(dc_tape *t, dc_tensor *predictions, dc_samples samples,
                                  const dc_box_coder *coder, const dc_loss_options *options);
/* The distance from the encoded target. */
dc_box_loss_fn dc_box_l1_loss;
/* One less the generalised IoU of the decoded box and the target. */
dc_box_loss_fn dc_giou_loss;

/* Losses over every anchor, without sampling. The predictions are a map [N,H,W,C] for each level of
 * the grid, in f32 or the features' type, and get a gradient. The result is f32 [1]: the weighted
 * sum over the batch, divided by the images' sum of max(positives, 1). */

typedef struct {
    int classes;
    float alpha, gamma, weight;
} dc_focal_options;

/* Channel a * classes + k is the logit of class k for anchor shape a. Positives and negatives
 * count. */
dc_tensor *dc_dense_focal_loss(dc_tape *t, dc_pyramid logits, const dc_anchor_grid *grid,
                               dc_matches matches, const dc_focal_options *options);

/* Channels 4a to 4a + 3 are the deltas of anchor shape a. Positives count. */
dc_tensor *dc_dense_box_loss(dc_tape *t, dc_pyramid deltas, const dc_anchor_grid *grid,
                             dc_matches matches, const dc_box_coder *coder,
                             const dc_box_loss_options *options);

#endif
