/* RF-DETR: a first stage picks the best cells of one map as queries, and a decoder with deformable
 * attention refines them. Its parameters have the names of the `rfdetr` package. */
#include <math.h>

#include "cvops/boxes/centred.h"
#include "cvops/loss/set_losses.h"
#include "io/weights/checkpoint.h"
#include "models/detectors/deformable_decoder.h"
#include "models/detectors/query_selection.h"
#include "models/head_parts.h"

enum { MOST_QUERIES = 10000, MOST_GROUPS = 64, WIDTH_MULTIPLE = 8 };
static const double first_chance = 0.01; /* of every class */

typedef struct {
    dc_backbone backbone;
    dc_neck neck;
    dc_query_selection selection;
    dc_deformable_decoder decoder;
    const dc_layer *logits, *box[DC_BOX_LAYERS];
    dc_cost_weights costs, weights;
    float alpha;
    dc_detect_options detecting;
} rf_detr;

static void read_options(rf_detr *m, dc_builder b) {
    dc_config *c = dc_config_section(b.config, "loss_cls_opts");
    m->alpha = (float)dc_config_number_or(c, "alpha", 0, 1, 0.25);
    m->weights.label = dc_read_loss_weight(c);
    m->weights.l1 = dc_read_loss_weight(dc_config_section(b.config, "loss_bbox_opts"));
    m->weights.giou = dc_read_loss_weight(dc_config_section(b.config, "loss_iou_opts"));
    m->costs = dc_read_costs(b.config);
    m->detecting.classes = dc_read_class_count(b);
    c = dc_config_section(b.config, "test_opts");
    m->detecting.score_thr = (float)dc_config_number(c, "score_thr", 0, 1);
    m->detecting.max_per_image = dc_config_int(c, "max_per_img", -1, DC_MAX_CANDIDATES);
}

/* A new head of `rfdetr` has one spare logit, so our others start switched off. */
static dc_outputs class_outputs(dc_builder b, int classes, int width) {
    const int count = classes + DC_SPARE_LOGITS;
    float *biases =
        dc_pool_alloc(dc_module_ctx(b.module), &b.module->store->pool, count, sizeof *biases);
    for (int i = 0; biases && i < count; i++)
        biases[i] = i <= classes ? (float)-log(1 / first_chance - 1) : DC_UNUSED_LOGIT_BIAS;
    return (dc_outputs){"class_embed", count, dc_fan_in_uniform(width), dc_given_values(biases),
                        .class_rows = 1};
}

static void build_heads(rf_detr *m, dc_builder b, int width, dc_outputs logits) {
    m->logits = dc_build_predictor(b, width, true, logits, (dc_outputs){0});
    b = dc_scope(b, "bbox_embed.layers");
    for (int i = 0; i < DC_BOX_LAYERS - 1; i++)
        m->box[i] = dc_build_linear(dc_scope(b, "%d", i), width, width, dc_fan_in_uniform(width));
    const dc_outputs deltas = {.name = "2", .count = 4};
    m->box[DC_BOX_LAYERS - 1] = dc_build_predictor(b, width, true, deltas, (dc_outputs){0});
}

static void init(void *self, dc_builder b) {
    rf_detr *m = self;
    dc_pyramid_spec spec = {0};
    m->backbone = dc_build_backbone(dc_scope(dc_section(b, "backbone"), "backbone"), &spec);
    m->neck = dc_build_neck(dc_scope(dc_section(b, "neck"), "neck"), &spec);
    const int width = DC_MAX(spec.width[0], 1);
    if (spec.count != 1 || width % WIDTH_MULTIPLE)
        dc_config_fail(b.config, "neck",
                       "RF-DETR needs one map, whose width is a multiple of %d; use the type C2f",
                       WIDTH_MULTIPLE);
    read_options(m, dc_section(b, "bbox_head"));
    const dc_outputs logits = class_outputs(b, m->detecting.classes, width);
    b = dc_section(b, "transformer");
    dc_selection_options selection = {.width = width, .logits = logits};
    selection.groups = dc_config_int(b.config, "query_groups", 1, MOST_GROUPS);
    selection.queries = dc_config_int(b.config, "num_queries", 1, MOST_QUERIES);
    dc_build_query_selection(&m->selection, b, selection);
    dc_build_deformable_decoder(&m->decoder, dc_scope(b, "transformer.decoder"), width);
    build_heads(m, b, width, logits);
}

/* Each is f32 [N,problems,Q,...]. A problem is one group of one stage or layer. */
typedef struct {
    dc_tensor *logits;
    dc_tensor *boxes; /* centres and sides, as fractions of the padded image */
} predictions;

/* For the last of the decoder's layers. Each moves the same reference boxes. */
static predictions predict(const rf_detr *m, dc_tape *t, const dc_scene *s, int groups, int layers,
                           predictions *first_stage) {
    const dc_pyramid maps = m->backbone.is->forward(m->backbone.self, t, s->images);
    dc_tensor *map = m->neck.is->forward(m->neck.self, t, maps).level[0];
    map = dc_cast(t, map, dc_compute_dtype(dc_tape_device(t)));
    const dc_queries q = dc_select_queries(t, &m->selection, map, groups);
    *first_stage = (predictions){q.logits, q.boxes};

    dc_tensor *x = dc_decode_queries(t, &m->decoder, map, q.features, q.references, layers);
    x = dc_reshape(t, x, DC_SHAPE(-1, m->decoder.width));
    const int images = map->spec.dim[0];
    const int shape[] = {images, layers * groups, q.boxes->spec.dim[2], -1};
    predictions p = {.logits =
                         dc_reshape(t, dc_autocast_dense(t, m->logits, x, NULL, false), 4, shape)};
    for (int i = 0; i < DC_BOX_LAYERS; i++)
        x = dc_autocast_dense(t, m->box[i], x, NULL, i < DC_BOX_LAYERS - 1);
    dc_tensor *from = dc_reshape(t, q.references, DC_SHAPE(images, 1, -1));
    from = dc_reshape(t, dc_expand(t, from, DC_SHAPE(images, layers, -1)), DC_SHAPE(-1, 4));
    p.boxes = dc_label(t, dc_reshape(t, dc_move_boxes(t, from, x), 4, shape), "boxes");
    dc_label(t, p.logits, "logits");
    return p;
}

static dc_boxes truth_as_fractions(dc_tape *t, const dc_scene *s) {
    const float height = (float)s->images->spec.dim[1], width = (float)s->images->spec.dim[2];
    const float sides[] = {width, height, width, height};
    dc_boxes truth = s->truth;
    truth.xyxy = dc_div(t, truth.xyxy, dc_tensor_new(t, DC_SHAPE(4), sides));
    return truth;
}

static dc_tensor *sum_of_columns(dc_tape *t, dc_tensor *x, int start, int stop) {
    return dc_sum(t, dc_slice(t, x, 1, start, stop, 1), DC_ALL_AXES, false);
}

/* `terms` are f32 [problems]. */
static void add_losses(const rf_detr *m, dc_tape *t, dc_tensor *const terms[3], dc_losses *out) {
    static const char *const names[] = {"cls_loss", "bbox_loss", "iou_loss"};
    const float weights[] = {m->weights.label, m->weights.l1, m->weights.giou};
    const int layers = m->decoder.depth;
    dc_tensor *x = dc_reshape(t, dc_concat(t, 3, terms, 0), DC_SHAPE(3, 1 + layers, -1)), *last[3];
    x = dc_mean(t, x, 2, false);
    x = dc_mul(t, x, dc_tensor_new(t, DC_SHAPE(3, 1), weights));
    dc_chunk(t, dc_reshape(t, dc_slice(t, x, 1, -1, DC_TO_END, 1), DC_SHAPE(3)), 0, 3, last);
    for (int i = 0; i < DC_COUNT(names); i++) dc_add_loss(t, out, names[i], last[i]);
    if (layers > 1) dc_add_loss(t, out, "aux_loss", sum_of_columns(t, x, 1, layers));
    dc_add_loss(t, out, "enc_loss", sum_of_columns(t, x, 0, 1));
}

static void losses(const void *self, dc_tape *t, const dc_scene *s, dc_losses *out) {
    const rf_detr *m = self;
    predictions first, p = predict(m, t, s, m->selection.options.groups, m->decoder.depth, &first);
    p.logits = dc_concat(t, DC_TENSORS(first.logits, p.logits), 1);
    p.boxes = dc_concat(t, DC_TENSORS(first.boxes, p.boxes), 1);
    const dc_boxes truth = truth_as_fractions(t, s);
    dc_tensor *label_cost = dc_focal_cost(t, p.logits, m->alpha);
    dc_tensor *cost = dc_pairing_cost(t, label_cost, dc_detach(t, p.boxes), truth, m->costs);
    const dc_pairs pairs = dc_linear_assignment(t, cost, truth.count);
    const dc_set_box_losses box = dc_set_box_loss(t, p.boxes, truth, pairs);
    dc_tensor *label = dc_set_iou_aware_bce(t, p.logits, p.boxes, truth, pairs, m->alpha);
    add_losses(m, t, (dc_tensor *[]){label, box.l1, box.giou}, out);
}

static dc_boxes detect(const void *self, dc_tape *t, const dc_scene *s) {
    const rf_detr *m = self;
    predictions first, p = predict(m, t, s, 1, 1, &first);
    const int shape[] = {p.boxes->spec.dim[0], p.boxes->spec.dim[2], -1};
    p.logits = dc_reshape(t, p.logits, 3, shape);
    p.boxes = dc_reshape(t, p.boxes, 3, shape);
    return dc_label_boxes(
        t, dc_top_detections(t, p.logits, p.boxes, s->images, s->frames, &m->detecting),
        "detections");
}

const dc_detector_class dc_rf_detr = {{"RFDETR", sizeof(rf_detr)}, init, losses, detect};
