/* RetinaNet's head: a tower of convolutions for the classes and one for the boxes, shared by all
 * levels. */
#include "cvops/loss/losses.h"
#include "cvops/nms/detections.h"
#include "models/head_parts.h"

enum { KERNEL = 3, MOST_CONVS = 16 };

/* The chance that an anchor starts by giving each class. */
static const double prior = 0.01;

typedef struct {
    const dc_layer *hidden[MOST_CONVS], *output;
} tower;

typedef struct {
    tower logits, deltas;
    int depth, nms_pre;
    dc_anchor_options anchors;
    dc_sample_rule matching;
    dc_focal_options class_loss;
    dc_box_loss_options box_loss;
    dc_detect_options test;
} retina;

static dc_focal_options read_focal(dc_config *c, int classes) {
    dc_config_choice(c, "type", (const char *[]){"FocalLoss", NULL}, 0);
    dc_focal_options o = {.classes = classes, .weight = dc_read_loss_weight(c)};
    o.alpha = (float)dc_config_number_or(c, "alpha", 0, 1, 0.25);
    o.gamma = (float)dc_config_number_or(c, "gamma", 0, 100, 2);
    return o;
}

/* Returns the width of the tower's last hidden layer. */
static int build_hidden(tower *m, dc_builder b, int depth, int in, int width) {
    for (int i = 0; i < depth; i++, in = width)
        m->hidden[i] = dc_build_layer(dc_scope(b, "%d.conv", i), dc_square_layer(in, width, KERNEL),
                                      false, dc_normal(0.01));
    return in;
}

static void build_towers(retina *m, dc_builder b, int in) {
    int width = dc_config_int(b.config, "feat_channels", 1, DC_MAX_WIDTH);
    int shapes = m->anchors.scale_count * m->anchors.ratio_count;
    m->depth = dc_config_int(b.config, "stacked_convs", 0, MOST_CONVS);
    build_hidden(&m->logits, dc_scope(b, "cls_convs"), m->depth, in, width);
    in = build_hidden(&m->deltas, dc_scope(b, "reg_convs"), m->depth, in, width);
    dc_outputs logits = {.name = "retina_cls",
                         .count = shapes * m->test.classes,
                         .initialiser = dc_normal(0.01),
                         .bias = dc_filled(log(prior / (1 - prior))),
                         .class_rows = 1,
                         .class_blocks = shapes};
    dc_outputs deltas = {.name = "retina_reg", .count = 4 * shapes, .initialiser = dc_normal(0.01)};
    m->logits.output = dc_build_outputs(b, in, KERNEL, logits);
    m->deltas.output = dc_build_outputs(b, in, KERNEL, deltas);
}

static void init(void *self, dc_builder b, dc_pyramid_spec in) {
    retina *m = self;
    dc_config *c = b.config;
    dc_confirm_int(b, "in_channels", in.width[0], "the neck's out_channels");
    m->anchors = dc_read_anchors(b, in.count);
    m->test = dc_read_detect_options(b, dc_read_coder(c));
    m->nms_pre =
        dc_config_int_or(dc_config_section(c, "test_opts"), "nms_pre", -1, DC_MAX_CANDIDATES, 0);
    m->matching = dc_read_matching(c, true);
    dc_read_border(c, &m->matching);
    m->class_loss = read_focal(dc_config_section(c, "loss_cls_opts"), m->test.classes);
    m->box_loss = dc_read_box_loss(c);
    build_towers(m, b, in.width[0]);
}

static dc_pyramid predict(const retina *m, const tower *layers, dc_tape *t, dc_pyramid x) {
    for (int level = 0; level < x.count; level++) {
        dc_tensor *y = x.level[level];
        for (int i = 0; i < m->depth; i++)
            y = dc_conv(t, layers->hidden[i], y, (dc_conv_options){.relu = true});
        x.level[level] = dc_conv(t, layers->output, y, (dc_conv_options){0});
    }
    return x;
}

static void losses(const void *self, dc_tape *t, dc_pyramid x, const dc_scene *s, dc_losses *out) {
    const retina *m = self;
    dc_anchor_grid grid = dc_anchor_grid_of(&m->anchors, x);
    dc_matches matches = dc_match_anchors(t, &grid, s->truth, s->frames, &m->matching);
    dc_label(t, matches.match, "anchor_matches");
    dc_pyramid logits = predict(m, &m->logits, t, x), deltas = predict(m, &m->deltas, t, x);
    dc_add_loss(t, out, "cls_loss", dc_dense_focal_loss(t, logits, &grid, matches, &m->class_loss));
    dc_add_loss(t, out, "bbox_loss",
                dc_dense_box_loss(t, deltas, &grid, matches, &m->test.coder, &m->box_loss));
}

static dc_boxes boxes(const void *self, dc_tape *t, dc_pyramid x, const dc_scene *s,
                      bool training) {
    (void)training;
    const retina *m = self;
    dc_anchor_grid grid = dc_anchor_grid_of(&m->anchors, x);
    dc_pyramid logits = predict(m, &m->logits, t, x), deltas = predict(m, &m->deltas, t, x);
    dc_boxes found = dc_dense_detect(t, logits, deltas, &grid, s->frames, m->nms_pre, &m->test);
    return dc_label_boxes(t, found, "detections");
}

const dc_dense_head_class dc_retina_head = {{"RetinaHead", sizeof(retina)}, init, losses, boxes};
