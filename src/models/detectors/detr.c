/* DETR: a transformer turns the backbone's last map and some learned queries into a set of boxes,
 * and training pairs those one to one with the true boxes. */
#include "autograd/ops/ops.h"
#include "cvops/boxes/frames.h"
#include "cvops/loss/set_losses.h"
#include "models/detectors/transformer.h"
#include "models/head_parts.h"

enum { MOST_LAYERS = 24, MOST_QUERIES = 10000, BOX_HIDDEN = 2 };

typedef struct {
    dc_attention_block self_attention;
    dc_attention_block cross_attention; /* in the decoder */
    dc_feed_forward_block feed_forward;
} layer;

typedef struct {
    dc_backbone backbone;
    const dc_layer *input, *logits, *box;
    dc_module *dropout, *norm;
    const dc_entry *queries;
    layer encoder[MOST_LAYERS], decoder[MOST_LAYERS];
    dc_projection box_hidden[BOX_HIDDEN];
    int width, encoder_depth, decoder_depth, classes;
    dc_cost_weights costs, weights;
    float background_weight, score_thr;
    bool auxiliary;
    int max_per_image;
} detr;

static layer build_layer(dc_builder b, dc_transformer_options options, bool decodes) {
    layer m = {.self_attention = dc_build_attention_block(b, "self_attn", options)};
    if (decodes) m.cross_attention = dc_build_attention_block(b, "encoder_attn", options);
    m.feed_forward = dc_build_feed_forward_block(b, options);
    return m;
}

static void build_transformer(detr *m, dc_builder b, int in) {
    const dc_transformer_options o = dc_read_transformer(b.config);
    const int queries = dc_config_int(b.config, "num_queries", 1, MOST_QUERIES);
    m->width = o.width;
    m->encoder_depth = dc_config_int(b.config, "encoder_layers", 0, MOST_LAYERS);
    m->decoder_depth = dc_config_int(b.config, "decoder_layers", 1, MOST_LAYERS);
    const dc_layer_options input = dc_square_layer(in, o.width, 1);
    m->input = dc_build_layer(dc_scope(b, "input_projection"), input, false, dc_xavier(input));
    m->queries = dc_module_add_entry(dc_scope(b, "query_position_embeddings").module, "weight",
                                     DC_TRAINED, DC_SHAPE(queries, o.width), dc_normal(1), false);
    m->dropout = dc_nn_dropout(dc_scope(b, "encoder").module, "dropout", o.dropout);
    for (int i = 0; i < m->encoder_depth; i++)
        m->encoder[i] = build_layer(dc_scope(b, "encoder.layers.%d", i), o, false);
    for (int i = 0; i < m->decoder_depth; i++)
        m->decoder[i] = build_layer(dc_scope(b, "decoder.layers.%d", i), o, true);
    m->norm = dc_nn_layer_norm(dc_scope(b, "decoder").module, "layernorm", o.width, 1e-5);
}

static void build_head(detr *m, dc_builder b) {
    const dc_initialiser small = dc_normal(0.02);
    m->classes = dc_read_class_count(b);
    dc_outputs logits = {"class_labels_classifier", m->classes + 1, small, .class_rows = 1};
    m->logits = dc_build_predictor(b, m->width, true, logits, (dc_outputs){0});
    b = dc_scope(b, "bbox_predictor.layers");
    for (int i = 0; i < BOX_HIDDEN; i++)
        m->box_hidden[i] = dc_build_projection(dc_scope(b, "%d", i), m->width, m->width);
    dc_outputs box = {.name = "2", .count = 4, .initialiser = small};
    m->box = dc_build_predictor(b, m->width, true, box, (dc_outputs){0});
}

static void read_options(detr *m, dc_config *head) {
    dc_config *c = dc_config_section(head, "loss_cls_opts");
    m->background_weight = (float)dc_config_number(c, "bg_cls_weight", 1e-6, 1e6);
    m->weights.label = dc_read_loss_weight(c);
    m->weights.l1 = dc_read_loss_weight(dc_config_section(head, "loss_bbox_opts"));
    m->weights.giou = dc_read_loss_weight(dc_config_section(head, "loss_iou_opts"));
    m->costs = dc_read_costs(head);
    m->auxiliary = dc_config_bool_or(dc_config_section(head, "train_opts"), "aux_loss", true);
    c = dc_config_section(head, "test_opts");
    m->score_thr = (float)dc_config_number(c, "score_thr", 0, 1);
    m->max_per_image = dc_config_int(c, "max_per_img", -1, DC_MAX_CANDIDATES);
}

static void init(void *self, dc_builder b) {
    detr *m = self;
    dc_pyramid_spec spec = {0};
    m->backbone = dc_build_backbone(dc_scope(dc_section(b, "backbone"), "backbone"), &spec);
    build_transformer(m, dc_section(b, "transformer"), spec.width[DC_MAX(spec.count - 1, 0)]);
    b = dc_section(b, "bbox_head");
    build_head(m, b);
    read_options(m, b.config);
}

static dc_attended encode(const detr *m, dc_tape *t, const dc_scene *s) {
    const dc_pyramid maps = m->backbone.is->forward(m->backbone.self, t, s->images);
    dc_tensor *x = dc_conv(t, m->input, maps.level[maps.count - 1], (dc_conv_options){0});
    const int images = x->spec.dim[0];
    dc_tensor *inside = dc_cells_inside(t, s->frames, s->images, x);
    dc_tensor *positions = dc_sine_positions(t, inside, m->width);
    dc_tensor *mask = dc_reshape(t, inside, DC_SHAPE(images, 1, 1, -1));
    x = dc_reshape(t, x, DC_SHAPE(images, -1, m->width));
    x = dc_forward(t, m->dropout, dc_cast(t, x, DC_F32));
    for (const layer *l = m->encoder; l < m->encoder + m->encoder_depth; l++) {
        x = dc_attend_to_self(t, &l->self_attention, x, positions, mask);
        x = dc_feed_forward(t, &l->feed_forward, x);
    }
    const dc_dtype dtype = dc_compute_dtype(dc_tape_device(t));
    dc_tensor *keys = dc_cast(t, dc_add(t, x, positions), dtype);
    return (dc_attended){keys, dc_cast(t, x, dtype), mask};
}

/* For the last L of the decoder's layers. */
typedef struct {
    dc_tensor *logits; /* f32 [N,L,Q,classes + 1] */
    dc_tensor *boxes;  /* f32 [N,L,Q,4]: centres and sides, as fractions of the image */
} predictions;

static dc_tensor *last_layer(dc_tape *t, const dc_layer *predictor, dc_tensor *x) {
    const int *dim = x->spec.dim;
    dc_tensor *rows = dc_reshape(t, x, DC_SHAPE(-1, dim[3]));
    rows = dc_dense(t, predictor, dc_cast(t, rows, dc_feature_dtype(dc_tape_device(t))), false);
    rows = dc_slice(t, rows, 1, 0, predictor->options.out, 1);
    return dc_reshape(t, rows, DC_SHAPE(dim[0], dim[1], dim[2], -1));
}

static predictions predict(const detr *m, dc_tape *t, const dc_scene *s, int layers) {
    const dc_attended image = encode(m, t, s);
    dc_tensor *positions = dc_entry_tensor(t, m->queries), *states[MOST_LAYERS];
    const int images = s->images->spec.dim[0], queries = m->queries->values.spec.dim[0];
    dc_tensor *x = dc_full(t, DC_SPEC(DC_F32, images, queries, m->width), 0);
    for (int i = 0; i < m->decoder_depth; i++) {
        const layer *l = &m->decoder[i];
        x = dc_attend_to_self(t, &l->self_attention, x, positions, NULL);
        x = dc_attend(t, &l->cross_attention, x, dc_add(t, x, positions), image);
        x = states[i] = dc_feed_forward(t, &l->feed_forward, x);
    }
    x = dc_forward(t, m->norm, dc_stack(t, layers, states + m->decoder_depth - layers, 1));
    predictions p = {.logits = dc_label(t, last_layer(t, m->logits, x), "logits")};
    for (int i = 0; i < BOX_HIDDEN; i++) x = dc_relu(t, dc_project(t, m->box_hidden[i], x));
    p.boxes = dc_label(t, dc_sigmoid(t, last_layer(t, m->box, x)), "boxes");
    return p;
}

static void losses(const void *self, dc_tape *t, const dc_scene *s, dc_losses *out) {
    static const char *const names[] = {"cls_loss", "bbox_loss", "iou_loss"};
    const detr *m = self;
    const int layers = m->auxiliary ? m->decoder_depth : 1;
    const predictions p = predict(m, t, s, layers);
    const dc_boxes truth = dc_boxes_as_fractions(t, s->truth, s->frames);
    dc_tensor *label_cost = dc_neg(t, dc_softmax(t, dc_detach(t, p.logits), 3));
    dc_tensor *cost = dc_pairing_cost(t, label_cost, dc_detach(t, p.boxes), truth, m->costs);
    const dc_pairs pairs = dc_linear_assignment(t, cost, truth.count);

    const dc_set_box_losses box = dc_set_box_loss(t, p.boxes, truth, pairs);
    dc_tensor *by_layer[] = {dc_set_cross_entropy(t, p.logits, truth, pairs, m->background_weight),
                             box.l1, box.giou};
    const float weights[] = {m->weights.label, m->weights.l1, m->weights.giou};
    for (int i = 0; i < DC_COUNT(names); i++) {
        by_layer[i] = dc_mul(t, by_layer[i], dc_constant(t, weights[i]));
        dc_add_loss(t, out, names[i], dc_slice(t, by_layer[i], 0, -1, DC_TO_END, 1));
    }
    if (layers == 1) return;
    dc_tensor *earlier = dc_slice(t, dc_stack(t, DC_COUNT(names), by_layer, 1), 0, 0, -1, 1);
    dc_add_loss(t, out, "aux_loss", dc_sum(t, earlier, DC_ALL_AXES, false));
}

/* Each query stands for its likeliest class. */
static dc_boxes detect(const void *self, dc_tape *t, const dc_scene *s) {
    const detr *m = self;
    const predictions p = predict(m, t, s, 1);
    const int images = p.logits->spec.dim[0];
    dc_tensor *logits = dc_reshape(t, p.logits, DC_SHAPE(images, -1, m->classes + 1));
    dc_tensor *chances = dc_slice(t, dc_softmax(t, logits, 2), 2, 0, m->classes, 1);
    dc_boxes all = {.xyxy = dc_box_corners(t, dc_reshape(t, p.boxes, DC_SHAPE(images, -1, 4)))};
    all.label = dc_argmax(t, chances, 2, false);
    all.score = dc_amax(t, chances, 2, false);
    return dc_label_boxes(t, dc_best_detections(t, all, s->frames, m->score_thr, m->max_per_image),
                          "detections");
}

const dc_detector_class dc_detr = {{"DETR", sizeof(detr)}, init, losses, detect};
