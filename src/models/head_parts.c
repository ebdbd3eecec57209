#include "models/head_parts.h"

enum { MOST_CLASSES = 10000 };

dc_anchor_options dc_read_anchors(dc_builder b, int levels) {
    dc_config *c = dc_config_section(b.config, "anchor_opts");
    dc_anchor_options a;
    dc_config_choice(c, "type", (const char *[]){"AnchorGenerator", NULL}, 0);
    a.scale_count =
        dc_config_floats(c, "anchor_scales", a.scales, 1, DC_MAX_ANCHOR_SHAPES, 1e-3, 1e3);
    a.ratio_count =
        dc_config_floats(c, "anchor_ratios", a.ratios, 1, DC_MAX_ANCHOR_SHAPES, 1e-3, 1e3);
    a.stride_count = dc_config_ints(c, "anchor_strides", a.strides, levels, levels, 1, 1 << 12);
    a.center_offset = dc_config_number_or(c, "center_offset", 0, 1, 0);
    if (a.scale_count * a.ratio_count > DC_MAX_ANCHOR_SHAPES)
        dc_config_fail(c, "anchor_scales", "scales times ratios must not be more than %d",
                       DC_MAX_ANCHOR_SHAPES);
    b.facts->anchor_scales = a.scale_count;
    b.facts->anchor_ratios = a.ratio_count;
    return a;
}

dc_box_coder dc_read_coder(dc_config *head) {
    dc_config *c = dc_config_section(head, "bbox_coder_opts");
    dc_box_coder coder;
    dc_config_choice(c, "type", (const char *[]){"DeltaXYWHBBoxCoder", NULL}, 0);
    dc_config_floats(c, "means", coder.means, 4, 4, -1e3, 1e3);
    dc_config_floats(c, "stds", coder.stds, 4, 4, 1e-6, 1e3);
    return coder;
}

static dc_config *assigner_of(dc_config *head) {
    return dc_config_section(dc_config_section(head, "train_opts"), "bbox_assigner_opts");
}

dc_sample_rule dc_read_matching(dc_config *head, bool low_quality) {
    dc_config *c = assigner_of(head);
    dc_sample_rule rule = {0};
    dc_config_choice(c, "type", (const char *[]){"MaxIoUAssigner", NULL}, 0);
    rule.pos_iou_thr = (float)dc_config_number(c, "pos_iou_thr", 0, 1);
    rule.neg_iou_thr = (float)dc_config_number(c, "neg_iou_thr", 0, 1);
    rule.min_pos_iou = (float)dc_config_number(c, "min_pos_iou", 0, 1);
    rule.match_low_quality = dc_config_bool_or(c, "match_low_quality", low_quality);
    if (rule.neg_iou_thr > rule.pos_iou_thr)
        dc_config_fail(c, "neg_iou_thr", "this must not be above pos_iou_thr");
    return rule;
}

void dc_read_border(dc_config *head, dc_sample_rule *rule) {
    dc_config *c = dc_config_section(head, "train_opts");
    rule->border = (float)dc_config_int_or(c, "allowed_border", -1, 1 << 20, -1);
    rule->has_border = rule->border >= 0;
}

static dc_sample_rule read_sampling(dc_config *head) {
    dc_config *c = assigner_of(head);
    bool add_truth = dc_config_bool_or(c, "add_gt", false);
    dc_sample_rule rule = dc_read_matching(head, !add_truth);
    rule.add_truth = add_truth;
    rule.count = dc_config_int(c, "samp_num", 1, DC_MAX_CANDIDATES);
    rule.positive_fraction = dc_config_number(c, "pos_frac", 0, 1);
    return rule;
}

float dc_read_loss_weight(dc_config *loss) {
    return (float)dc_config_number_or(loss, "loss_weight", 0, 1e6, 1);
}

dc_box_loss_options dc_read_box_loss(dc_config *head) {
    enum { L1, SMOOTH_L1, GIOU };
    dc_config *c = dc_config_section(head, "loss_bbox_opts");
    int type = dc_config_choice(c, "type",
                                (const char *[]){"L1Loss", "SmoothL1Loss", "GIoULoss", NULL}, L1);
    dc_box_loss_options o = {type == GIOU ? DC_LOSS_GIOU : DC_LOSS_L1, 0, dc_read_loss_weight(c)};
    if (type == SMOOTH_L1) o.beta = (float)dc_config_number_or(c, "beta", 0, 1e6, 1);
    return o;
}

dc_cost_weights dc_read_costs(dc_config *head) {
    dc_config *c = dc_config_section(head, "train_opts");
    dc_cost_weights costs;
    costs.label = (float)dc_config_number(c, "cls_cost", 0, 1e6);
    costs.l1 = (float)dc_config_number(c, "bbox_cost", 0, 1e6);
    costs.giou = (float)dc_config_number(c, "iou_cost", 0, 1e6);
    return costs;
}

int dc_read_class_count(dc_builder b) {
    return b.facts->class_count = dc_config_int(b.config, "num_classes", 1, MOST_CLASSES);
}

static dc_decay read_decay(dc_config *c) {
    dc_decay decay = {0};
    bool gaussian = dc_config_choice(c, "method", (const char *[]){"linear", "gaussian", NULL}, 0);
    decay.kind = gaussian ? DC_DECAY_GAUSSIAN : DC_DECAY_LINEAR;
    if (gaussian) decay.sigma = (float)dc_config_number_or(c, "sigma", 1e-6, 1e6, 0.5);
    decay.min_score = (float)dc_config_number_or(c, "min_score", 0, 1, 1e-3);
    return decay;
}

dc_detect_options dc_read_detect_options(dc_builder b, dc_box_coder coder) {
    dc_config *c = dc_config_section(b.config, "test_opts");
    dc_detect_options o = {.classes = dc_read_class_count(b), .coder = coder};
    o.score_thr = (float)dc_config_number(c, "score_thr", 0, 1);
    o.nms_thr = (float)dc_config_number(c, "nms_thr", 0, 1);
    o.max_per_image = dc_config_int(c, "max_per_img", -1, DC_MAX_CANDIDATES);
    if (dc_config_has(c, "soft_nms")) o.decay = read_decay(dc_config_section(c, "soft_nms"));
    return o;
}

void dc_objective_read(dc_objective *o, dc_config *head, bool background_logit) {
    static const char *const softmax_names[] = {"CrossEntropyLoss", NULL};
    static dc_class_loss_fn *const softmax_losses[] = {dc_sampled_cross_entropy};
    static const char *const sigmoid_names[] = {"BinaryCrossEntropyLoss", NULL};
    static dc_class_loss_fn *const sigmoid_losses[] = {dc_binary_cross_entropy};

    o->coder = dc_read_coder(head);
    o->sampling = read_sampling(head);

    dc_config *c = dc_config_section(head, "loss_cls_opts");
    o->class_loss = background_logit
                        ? softmax_losses[dc_config_choice(c, "type", softmax_names, 0)]
                        : sigmoid_losses[dc_config_choice(c, "type", sigmoid_names, 0)];
    o->logits.weight = dc_read_loss_weight(c);

    dc_box_loss_options box = dc_read_box_loss(head);
    o->box_loss = box.kind == DC_LOSS_GIOU ? dc_giou_loss : dc_box_l1_loss;
    o->deltas.beta = box.beta;
    o->deltas.weight = box.weight;
}

void dc_objective_apply(const dc_objective *o, dc_tape *t, dc_tensor *predictions,
                        dc_samples samples, const char *class_name, const char *box_name,
                        dc_losses *out) {
    dc_add_loss(t, out, class_name, o->class_loss(t, predictions, samples, &o->logits));
    dc_add_loss(t, out, box_name, o->box_loss(t, predictions, samples, &o->coder, &o->deltas));
}

dc_boxes dc_label_boxes(dc_tape *t, dc_boxes boxes, const char *name) {
    dc_label(t, boxes.xyxy, "%s.xyxy", name);
    dc_label(t, boxes.count, "%s.count", name);
    if (boxes.label) dc_label(t, boxes.label, "%s.label", name);
    if (boxes.score) dc_label(t, boxes.score, "%s.score", name);
    return boxes;
}

dc_samples dc_label_samples(dc_tape *t, dc_samples samples, const char *name) {
    dc_label_boxes(t, samples.boxes, name);
    dc_label(t, samples.positives, "%s.positives", name);
    dc_label(t, samples.index, "%s.index", name);
    dc_label(t, samples.target, "%s.target", name);
    return samples;
}
