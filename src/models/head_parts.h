/* What heads have in common: their anchors, coder, sampling rule, losses and NMS. */
#ifndef DC_MODELS_HEAD_PARTS_H
#define DC_MODELS_HEAD_PARTS_H

#include "cvops/assign/hungarian.h"
#include "cvops/assign/sample.h"
#include "cvops/boxes/anchors.h"
#include "cvops/loss/loss_terms.h"
#include "cvops/loss/losses.h"
#include "cvops/nms/detections.h"
#include "models/components.h"

enum { DC_MAX_CANDIDATES = 1 << 20 };

/* Each of these takes a head's section, and reads the part that its comment names. */

/* anchor_opts */
dc_anchor_options dc_read_anchors(dc_builder b, int levels);
/* bbox_coder_opts */
dc_box_coder dc_read_coder(dc_config *head);
/* train_opts.bbox_assigner_opts, without the keys of sampling. `low_quality` is the default. */
dc_sample_rule dc_read_matching(dc_config *head, bool low_quality);
/* train_opts.allowed_border */
void dc_read_border(dc_config *head, dc_sample_rule *rule);
/* train_opts.cls_cost, .bbox_cost and .iou_cost */
dc_cost_weights dc_read_costs(dc_config *head);
/* loss_bbox_opts */
dc_box_loss_options dc_read_box_loss(dc_config *head);
/* num_classes, which becomes the model's */
int dc_read_class_count(dc_builder b);
/* num_classes and test_opts */
dc_detect_options dc_read_detect_options(dc_builder b, dc_box_coder coder);

/* Takes the section of a loss. */
float dc_read_loss_weight(dc_config *loss);

typedef struct {
    dc_box_coder coder;
    dc_sample_rule sampling;
    dc_class_loss_fn *class_loss;
    dc_box_loss_fn *box_loss;
    dc_loss_options logits, deltas; /* the head says where these lie; the config weighs them */
} dc_objective;

/* Reads a head's bbox_coder_opts, loss_cls_opts, loss_bbox_opts and train_opts.bbox_assigner_opts.
 * The class loss must suit the head: one with a logit for the background, or one without. */
void dc_objective_read(dc_objective *o, dc_config *head, bool background_logit);

/* Adds the two losses of `predictions`, which has a row for each sample, under the two names. */
void dc_objective_apply(const dc_objective *o, dc_tape *t, dc_tensor *predictions,
                        dc_samples samples, const char *class_name, const char *box_name,
                        dc_losses *out);

/* Labels the tensors as NAME.xyxy, NAME.count and so on. */
dc_boxes dc_label_boxes(dc_tape *t, dc_boxes boxes, const char *name);
dc_samples dc_label_samples(dc_tape *t, dc_samples samples, const char *name);

#endif
