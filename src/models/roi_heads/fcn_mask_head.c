/* Mask R-CNN's head: pooled features, convolutions, one doubling of their size, and a logit for
 * each class at each cell. */
#include "cvops/masks/masks.h"
#include "models/roi_heads/box_stage.h"
#include "nn/conv/conv.h"

enum { MOST_CONVS = 16, KERNEL = 3, GROWTH = 2 };

typedef struct {
    dc_extractor extractor;
    const dc_layer *conv[MOST_CONVS], *upsample, *logits;
    int conv_count;
    float loss_weight;
} fcn_mask_head;

static dc_initialiser kaiming(int fan_out) {
    return dc_normal(sqrt(2.0 / fan_out));
}

static void init(void *self, dc_builder b, dc_pyramid_spec in) {
    fcn_mask_head *m = self;
    m->extractor = dc_read_extractor(b, in);
    m->conv_count = dc_config_int_or(b.config, "num_convs", 0, MOST_CONVS, 4);
    int width = dc_config_int_or(b.config, "conv_out_channels", 1, DC_MAX_WIDTH, 256);
    dc_config *loss = dc_config_section(b.config, "loss_mask_opts");
    dc_config_choice(loss, "type", (const char *[]){"BinaryCrossEntropyLoss", NULL}, 0);
    m->loss_weight = dc_read_loss_weight(loss);
    b.facts->masks = true;
    b.facts->mask_threshold = (float)dc_config_number_or(dc_config_section(b.config, "test_opts"),
                                                         "mask_thr_binary", 1e-3, 1, 0.5);

    int from = in.width[0], classes = b.facts->class_count;
    for (int i = 0; i < m->conv_count; i++, from = width)
        m->conv[i] =
            dc_build_layer(dc_scope(b, "convs.%d.conv", i), dc_square_layer(from, width, KERNEL),
                           false, kaiming(width * KERNEL * KERNEL));
    /* PyTorch takes a transposed weight's first axis, its inputs, for the fan out. */
    m->upsample = dc_build_deconv(dc_scope(b, "upsample"), dc_square_layer(from, width, GROWTH),
                                  kaiming(from * GROWTH * GROWTH));
    dc_outputs logits = {
        .name = "conv_logits", .count = classes, .initialiser = kaiming(classes), .class_rows = 1};
    m->logits = dc_build_predictor(b, width, false, logits, (dc_outputs){0});
}

/* f32 [N*K,H,W, the classes and padding] */
static dc_tensor *predict(const fcn_mask_head *m, dc_tape *t, dc_pyramid maps, dc_boxes rois) {
    dc_tensor *x = m->extractor.extract(t, maps, rois, &m->extractor.options);
    for (int i = 0; i < m->conv_count; i++)
        x = dc_conv(t, m->conv[i], x, (dc_conv_options){.relu = true});
    x = dc_deconv(t, x, dc_entry_tensor(t, m->upsample->weight),
                  dc_entry_tensor(t, m->upsample->bias), true);
    return dc_conv(t, m->logits, x, (dc_conv_options){0});
}

static void losses(const void *self, dc_tape *t, dc_pyramid x, dc_samples samples,
                   const dc_scene *s, dc_losses *out) {
    const fcn_mask_head *m = self;
    const dc_roi_options *o = &m->extractor.options;
    dc_positives p = dc_take_positives(t, samples);
    dc_tensor *targets =
        dc_mask_targets(t, p, s->true_masks, s->frames, GROWTH * o->height, GROWTH * o->width);
    dc_tensor *logits = dc_class_logits(t, predict(m, t, x, p.boxes), p.boxes);
    dc_add_loss(t, out, "rcnn_mask_loss",
                dc_mask_loss(t, logits, targets, p.boxes, m->loss_weight));
}

static dc_tensor *masks(const void *self, dc_tape *t, dc_pyramid x, dc_boxes found,
                        const dc_scene *s) {
    dc_boxes rois = dc_boxes_resized(t, found, s->frames);
    return dc_class_masks(t, predict(self, t, x, rois), rois);
}

const dc_mask_head_class dc_fcn_mask_head = {
    {"FCNMaskHead", sizeof(fcn_mask_head)}, init, losses, masks};
