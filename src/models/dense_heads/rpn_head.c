/* The region proposal network: one 3x3 convolution and one predictor, shared by all levels. */
#include <float.h>

#include "cvops/nms/detections.h"
#include "cvops/roi/roi.h"
#include "models/head_parts.h"

enum { KERNEL = 3 };

typedef struct {
    const dc_layer *conv, *predictor;
    dc_anchor_options anchors;
    dc_objective objective;
    dc_proposal_options train, test;
} rpn;

static dc_proposal_options read_proposals(dc_config *c, dc_box_coder coder) {
    dc_proposal_options p = {.coder = coder};
    p.nms_pre = dc_config_int_or(c, "nms_pre", -1, DC_MAX_CANDIDATES, 0);
    p.nms_post = dc_config_int_or(c, "nms_post", -1, DC_MAX_CANDIDATES, 0);
    p.nms_thr = (float)dc_config_number(c, "nms_thr", 0, 1);
    p.min_size = (float)dc_config_number_or(c, "min_bbox_size", 0, 1e6, 0);
    return p;
}

static void init(void *self, dc_builder b, dc_pyramid_spec in) {
    rpn *m = self;
    dc_confirm_int(b, "in_channels", in.width[0], "the neck's out_channels");
    int width = dc_config_int(b.config, "feat_channels", 1, DC_MAX_WIDTH);
    m->anchors = dc_read_anchors(b, in.count);
    int shapes = m->anchors.scale_count * m->anchors.ratio_count;

    dc_objective *o = &m->objective;
    o->logits = (dc_loss_options){.groups = shapes,
                                  .grouping = DC_GROUP_BY_SHAPE,
                                  .classes = 1,
                                  .normaliser = DC_NORMALISE_BY_BOTH_KINDS};
    o->deltas = o->logits;
    o->deltas.first = shapes;
    dc_objective_read(o, b.config, false);
    dc_read_border(b.config, &o->sampling);
    dc_config *train = dc_config_section(b.config, "train_opts");
    if (o->sampling.add_truth)
        dc_config_fail(train, "bbox_assigner_opts.add_gt", "this must be false for anchors");
    m->train = read_proposals(train, o->coder);
    m->test = read_proposals(dc_config_section(b.config, "test_opts"), o->coder);
    /* An empty proposal leads only to empty detections, and would take the place of a better one.
     */
    m->test.min_size = fmaxf(m->test.min_size, FLT_MIN);

    m->conv = dc_build_layer(dc_scope(b, "rpn_conv"), dc_square_layer(in.width[0], width, KERNEL),
                             false, dc_normal(0.01));
    m->predictor = dc_build_predictor(
        b, width, false,
        (dc_outputs){.name = "rpn_cls", .count = shapes, .initialiser = dc_normal(0.01)},
        (dc_outputs){.name = "rpn_reg", .count = 4 * shapes, .initialiser = dc_normal(0.01)});
}

/* The losses touch a few hundred of some 120,000 anchors, so the head runs again on those cells
 * alone. The gradient is the dense one, at a five-hundredth of the work. */
static void losses(const void *self, dc_tape *t, dc_pyramid x, const dc_scene *s, dc_losses *out) {
    const rpn *m = self;
    dc_anchor_grid grid = dc_anchor_grid_of(&m->anchors, x);
    dc_samples samples = dc_sample_anchors(t, &grid, s->truth, s->frames, &m->objective.sampling);
    dc_label_samples(t, samples, "rpn_samples");
    dc_tensor *hidden = dc_dense(t, m->conv, dc_gather_patches(t, x, &grid, samples, KERNEL), true);
    dc_objective_apply(&m->objective, t, dc_dense(t, m->predictor, hidden, false), samples,
                       "rpn_cls_loss", "rpn_bbox_loss", out);
}

static dc_boxes boxes(const void *self, dc_tape *t, dc_pyramid x, const dc_scene *s,
                      bool training) {
    const rpn *m = self;
    dc_anchor_grid grid = dc_anchor_grid_of(&m->anchors, x);
    dc_pyramid predictions = {.count = x.count};
    for (int i = 0; i < x.count; i++) {
        dc_tensor *hidden = dc_conv(t, m->conv, x.level[i], (dc_conv_options){.relu = true});
        predictions.level[i] = dc_conv(t, m->predictor, hidden, (dc_conv_options){0});
        dc_label(t, predictions.level[i], "rpn_predictions.%d", i);
    }
    dc_boxes proposals =
        dc_propose(t, predictions, &grid, s->frames, training ? &m->train : &m->test);
    return dc_label_boxes(t, proposals, "proposals");
}

const dc_dense_head_class dc_rpn_head = {{"RPNHead", sizeof(rpn)}, init, losses, boxes};
