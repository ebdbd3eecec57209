/* Cascade R-CNN's head: box heads in a row, each of which takes the boxes that the last refined. */
#include "cvops/assign/cascade.h"
#include "models/roi_heads/box_stage.h"

typedef struct {
    dc_box_stage stages[DC_MAX_STAGES];
    int count;
    dc_detect_options test;
} cascade;

static const struct {
    const char *key, *samples, *class_loss, *box_loss;
} names[DC_MAX_STAGES] = {
    {"0", "stage0_samples", "stage0_cls_loss", "stage0_bbox_loss"},
    {"1", "stage1_samples", "stage1_cls_loss", "stage1_bbox_loss"},
    {"2", "stage2_samples", "stage2_cls_loss", "stage2_bbox_loss"},
    {"3", "stage3_samples", "stage3_cls_loss", "stage3_bbox_loss"},
};

static void init(void *self, dc_builder b, dc_pyramid_spec in) {
    cascade *m = self;
    dc_config *stages = dc_config_section(b.config, "stages");
    do {
        dc_box_stage *stage = &m->stages[m->count];
        dc_box_stage_init(stage, dc_scope(b, "bbox_head.%d", m->count),
                          dc_config_section(stages, names[m->count].key), in, true);
        stage->objective.sampling.round = m->count++;
    } while (m->count < DC_MAX_STAGES && dc_config_has(stages, names[m->count].key));
    m->test = dc_read_detect_options(b, m->stages[m->count - 1].objective.coder);
    m->test.class_agnostic = true;
}

static dc_refine_options refinement(const cascade *m, int stage) {
    return (dc_refine_options){m->test.classes, m->stages[stage].objective.coder};
}

static void losses(const void *self, dc_tape *t, dc_pyramid x, dc_boxes rois, const dc_scene *s,
                   dc_losses *out) {
    const cascade *m = self;
    for (int i = 0; i < m->count; i++) {
        const dc_objective *o = &m->stages[i].objective;
        dc_samples samples = dc_sample_boxes(t, rois, s->truth, s->frames, &o->sampling);
        dc_label_samples(t, samples, names[i].samples);
        dc_tensor *predictions = dc_box_stage_predict(&m->stages[i], t, x, samples.boxes);
        dc_objective_apply(o, t, predictions, samples, names[i].class_loss, names[i].box_loss, out);
        if (i + 1 == m->count) break;
        dc_refine_options options = refinement(m, i);
        rois = dc_refine_samples(t, samples, o->sampling.add_truth ? s->truth.count : NULL,
                                 predictions, s->frames, &options);
    }
}

static dc_boxes detect(const void *self, dc_tape *t, dc_pyramid x, dc_boxes rois,
                       const dc_scene *s) {
    const cascade *m = self;
    dc_tensor *predictions[DC_MAX_STAGES];
    for (int i = 0; i < m->count; i++) {
        predictions[i] = dc_box_stage_predict(&m->stages[i], t, x, rois);
        if (i + 1 == m->count) break;
        dc_refine_options options = refinement(m, i);
        rois = dc_refine_boxes(t, rois, predictions[i], s->frames, &options);
    }
    dc_tensor *mean = dc_average_logits(t, predictions, m->count, m->test.classes);
    return dc_label_boxes(t, dc_detect(t, rois, mean, s->frames, &m->test), "detections");
}

const dc_roi_head_class dc_cascade_head = {{"CascadeHead", sizeof(cascade)}, init, losses, detect};
