#include "models/roi_heads/box_stage.h"

dc_extractor dc_read_extractor(dc_builder head, dc_pyramid_spec in) {
    static const char *const names[] = {"RoIAlign", "RoIPool", NULL};
    static dc_roi_fn *const extractors[] = {dc_roi_align, dc_roi_pool};
    dc_builder b = dc_section(head, "roi_extractor_opts");
    dc_config *c = b.config;
    dc_extractor extractor = {.extract = extractors[dc_config_choice(c, "type", names, 0)]};
    dc_roi_options *o = &extractor.options;
    dc_confirm_int(b, "out_channels", in.width[0], "the neck's out_channels");
    int size[2];
    dc_config_ints(c, "output_size", size, 2, 2, 1, DC_MAX_ROI_SIZE);
    o->height = size[0];
    o->width = size[1];
    o->levels = dc_config_ints(c, "featmap_strides", o->stride, 1, in.count, 1, 1 << 12);
    o->sampling_ratio = dc_config_int_or(c, "sampling_ratio", 0, DC_MAX_SAMPLING_RATIO, 0);
    o->finest_scale = (float)dc_config_number_or(c, "finest_scale", 1e-3, 1e6, 56);
    return extractor;
}

/* Returns the width of the last. */
static int build_fcs(dc_box_stage *m, dc_builder b, int in) {
    int widths[DC_MAX_FCS];
    m->fc_count =
        dc_config_ints(b.config, "fc_out_channels", widths, 1, DC_MAX_FCS, 1, DC_MAX_WIDTH);
    dc_layer_options layer = {.in = in,
                              .kernel_height = m->extractor.options.height,
                              .kernel_width = m->extractor.options.width};
    for (int i = 0; i < m->fc_count; i++) {
        layer.out = widths[i];
        int fan_in = layer.in * layer.kernel_height * layer.kernel_width;
        m->fc[i] = dc_build_layer(dc_scope(b, "shared_fcs.%d", i), layer, true,
                                  dc_xavier(dc_square_layer(fan_in, layer.out, 1)));
        layer = dc_square_layer(widths[i], 0, 1);
    }
    return layer.in;
}

void dc_box_stage_init(dc_box_stage *m, dc_builder b, dc_config *objective, dc_pyramid_spec in,
                       bool class_agnostic) {
    m->extractor = dc_read_extractor(b, in);
    dc_confirm_int(b, "in_channels", in.width[0], "the neck's out_channels");
    dc_confirm_int(b, "roi_feat_size", m->extractor.options.height, "the extractor's output_size");
    int classes = dc_read_class_count(b), boxes = class_agnostic ? 1 : classes;

    dc_objective *o = &m->objective;
    o->logits = (dc_loss_options){.groups = 1, .grouping = DC_GROUP_FIXED, .classes = classes};
    o->deltas = (dc_loss_options){.first = classes + 1,
                                  .groups = boxes,
                                  .grouping = class_agnostic ? DC_GROUP_FIXED : DC_GROUP_BY_LABEL};
    dc_objective_read(o, objective, true);

    dc_outputs logits = {
        .name = "fc_cls", .count = classes + 1, .initialiser = dc_normal(0.01), .class_rows = 1};
    dc_outputs deltas = {.name = "fc_reg",
                         .count = 4 * boxes,
                         .initialiser = dc_normal(0.001),
                         .class_rows = class_agnostic ? 0 : 4};
    m->predictor = dc_build_predictor(b, build_fcs(m, b, in.width[0]), true, logits, deltas);
}

dc_tensor *dc_box_stage_predict(const dc_box_stage *m, dc_tape *t, dc_pyramid maps, dc_boxes rois) {
    dc_tensor *x = m->extractor.extract(t, maps, rois, &m->extractor.options);
    for (int i = 0; i < m->fc_count; i++) x = dc_dense(t, m->fc[i], x, true);
    return dc_dense(t, m->predictor, x, false);
}
