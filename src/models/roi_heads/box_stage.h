/* What a box head is made of, and a cascade several times: pooled features, fully connected layers,
 * and a class and a box for each RoI. */
#ifndef DC_MODELS_ROI_HEADS_BOX_STAGE_H
#define DC_MODELS_ROI_HEADS_BOX_STAGE_H

#include "cvops/roi/roi.h"
#include "models/head_parts.h"

enum { DC_MAX_FCS = 8 };

typedef struct {
    dc_roi_fn *extract;
    dc_roi_options options;
} dc_extractor;

/* Reads a head's roi_extractor_opts. */
dc_extractor dc_read_extractor(dc_builder head, dc_pyramid_spec in);

typedef struct {
    dc_extractor extractor;
    const dc_layer *fc[DC_MAX_FCS], *predictor;
    int fc_count;
    dc_objective objective;
} dc_box_stage;

/* The builder's config gives the layers, and `objective` has the keys of dc_objective_read. A
 * class-agnostic stage predicts one box for all classes. */
void dc_box_stage_init(dc_box_stage *m, dc_builder b, dc_config *objective, dc_pyramid_spec in,
                       bool class_agnostic);
/* The predictions, as dc_detect takes them. */
dc_tensor *dc_box_stage_predict(const dc_box_stage *m, dc_tape *t, dc_pyramid maps, dc_boxes rois);

#endif
