#include "parity/stages.h"

#include <stdio.h>

#include "parity/masks.h"

enum { PARTS = 4, BOX_AND_LABEL = 5 };

/* A step that has run. */
typedef struct {
    parity_case *c;
    dc_tape *tape;
    int number;
} step;

/* NULL if there is none. */
static const dc_tensor *find(step s, const char *label) {
    const dc_tensor *x;
    for (int i = 0; (x = dc_tape_tensor(s.tape, i)); i++)
        if (x->label && strcmp(x->label, label) == 0) break;
    return x;
}

/* As floats or as int32_t; NULL after an error. */
static const void *fetch(step s, const char *label) {
    const dc_tensor *x = find(s, label);
    if (!x) dc_fail(s.c->oracle.ctx, DC_ERR_USAGE, "the model labels no tensor as %s", label);
    float *values = x ? parity_array_new(&s.c->oracle, dc_spec_count(x->spec)).values : NULL;
    return values && dc_read(s.tape, x, values) == DC_OK ? values : NULL;
}

static void compare_sketch(step s, const char *row, parity_array ours, const char *name) {
    parity_oracle *o = &s.c->oracle;
    parity_distance d = parity_compare_sketch(o, ours, parity_take(o, "%d/%s", s.number, name));
    parity_note(s.c->table, row, parity_relative_error(d), "%s in step %d", name, s.number);
}

/* Leaves out the columns from `columns` on, which are padding. */
static void compare_tensor(step s, const char *row, const char *label, int columns) {
    const float *padded = fetch(s, label);
    if (!padded) return;
    dc_spec spec = find(s, label)->spec;
    parity_array ours = parity_array_new(&s.c->oracle, dc_spec_rows(spec) * columns);
    for (int64_t i = 0; i < ours.count / columns; i++)
        memcpy(ours.values + i * columns, padded + i * dc_spec_columns(spec),
               sizeof(float) * columns);
    compare_sketch(s, row, ours, label);
}

/* Returns how many cells the levels of one image have. */
static int compare_levels(step s) {
    dc_config *neck = dc_config_section(dc_config_section(s.c->setup->config, "model"), "neck");
    int cells = 0, width = dc_config_int(neck, "out_channels", 1, DC_MAX_WIDTH);
    for (int i = 0; i < DC_MAX_LEVELS; i++) {
        char label[32];
        snprintf(label, sizeof label, "neck.%d", i);
        const dc_tensor *level = find(s, label);
        if (!level) break;
        compare_tensor(s, "FPN levels", label, width);
        cells += level->spec.dim[1] * level->spec.dim[2];
    }
    return cells;
}

/* An anchor's kind is 1 if it was drawn as a positive, -1 as a negative, and otherwise 0. */
static void compare_anchors(step s, int image, int anchors) {
    const int32_t *count = fetch(s, "rpn_samples.count"), *index = fetch(s, "rpn_samples.index");
    const int32_t *label = fetch(s, "rpn_samples.label");
    const float *target = fetch(s, "rpn_samples.target");
    parity_array kinds = parity_array_new(&s.c->oracle, anchors);
    parity_array targets = parity_array_new(&s.c->oracle, 4 * (int64_t)anchors);
    if (!count || !index || !label || !target || !targets.count) return;
    int first = image * find(s, "rpn_samples.index")->spec.dim[1];
    for (int i = first; i < first + count[image]; i++) {
        kinds.values[index[i]] = label[i] < 0 ? -1 : 1;
        memcpy(targets.values + 4 * index[i], target + 4 * i, sizeof(float[4]));
    }
    char name[32];
    snprintf(name, sizeof name, "anchor_kinds.%d", image);
    compare_sketch(s, "Anchors: positive, negative or unused", kinds, name);
    snprintf(name, sizeof name, "anchor_targets.%d", image);
    compare_sketch(s, "Anchors: matched true boxes", targets, name);
}

/* Where nothing is drawn: each anchor's true box, -1 for a negative, or -2. */
static void compare_matches(step s, int image, int anchors) {
    const int32_t *match = fetch(s, "anchor_matches");
    parity_array ours = parity_array_new(&s.c->oracle, anchors);
    for (int i = 0; match && i < ours.count; i++)
        ours.values[i] = (float)match[image * anchors + i];
    char name[32];
    snprintf(name, sizeof name, "anchor_matches.%d", image);
    compare_sketch(s, "Anchors: matched true boxes", ours, name);
}

/* A kind of box, with `width` more values for each, and its rows in the table. */
typedef struct {
    int width;
    const char *unpaired, *boxes, *values;
} box_kind;

static const box_kind proposals = {1, "Proposals: share unpaired", "Proposals: boxes",
                                   "Proposals: scores"};
static const box_kind rois = {4, "RoIs and their classes: share unpaired", "RoIs: boxes",
                              "RoIs: matched true boxes"};
static const box_kind detections = {1, "Detections: share unpaired", "Detections: boxes",
                                    "Detections: scores"};

/* `b.score` has the kind's values, and `b.label` may be NULL. */
static void compare_boxes(parity_case *c, const box_kind *kind, dc_predictions b,
                          const char *name) {
    parity_oracle *o = &c->oracle;
    int width = BOX_AND_LABEL + kind->width;
    double reach = parity_reach(c);
    for (int image = 0; image < b.images && b.count && b.xyxy && b.score; image++) {
        parity_array ours = parity_array_new(o, (int64_t)b.count[image] * width);
        for (int i = 0, at = image * b.capacity; i < ours.count / width; i++, at++) {
            float *row = ours.values + i * width;
            memcpy(row, b.xyxy + 4 * at, sizeof(float[4]));
            row[4] = b.label ? (float)b.label[at] : 0;
            memcpy(row + BOX_AND_LABEL, b.score + at * kind->width, sizeof(float) * kind->width);
        }
        parity_pairing p =
            parity_compare_boxes(o, ours, parity_take(o, "%s.%d", name, image), width, reach);
        parity_note(c->table, kind->unpaired, p.unpaired, "%s.%d", name, image);
        parity_note(c->table, kind->boxes, parity_relative_error(p.boxes), "%s.%d", name, image);
        parity_note(c->table, kind->values, parity_relative_error(p.values), "%s.%d", name, image);
    }
}

/* Compares the tensors that are labelled NAME.xyxy, NAME.count, NAME.label and NAME.VALUES. */
static void compare_labelled_boxes(step s, const box_kind *kind, const char *name,
                                   const char *values) {
    const char *parts[PARTS] = {"count", "label", "xyxy", values};
    const void *host[PARTS];
    char label[64];
    for (int i = 0; i < PARTS; i++) {
        snprintf(label, sizeof label, "%s.%s", name, parts[i]);
        host[i] = i == 1 && !find(s, label) ? NULL : fetch(s, label);
    }
    if (!dc_ok(s.c->oracle.ctx)) return;
    const int *dim = find(s, label)->spec.dim;
    snprintf(label, sizeof label, "%d/%s", s.number, name);
    compare_boxes(s.c, kind,
                  (dc_predictions){dim[0], dim[1], host[0], host[1], host[2], .score = host[3]},
                  label);
}

/* A model has some of these stages. The oracle notices if one that it stored is left out. */
void parity_compare_stages(parity_case *c, dc_tape *t, int number) {
    static const char *const samples[] = {"rcnn_samples", "stage0_samples", "stage1_samples",
                                          "stage2_samples"};
    static const char *const losses[] = {"rpn_cls_loss",     "rpn_bbox_loss",    "rcnn_cls_loss",
                                         "rcnn_bbox_loss",   "stage0_cls_loss",  "stage0_bbox_loss",
                                         "stage1_cls_loss",  "stage1_bbox_loss", "stage2_cls_loss",
                                         "stage2_bbox_loss", "cls_loss",         "bbox_loss",
                                         "rcnn_mask_loss"};
    step s = {c, t, number};
    const dc_model_facts *facts = &c->setup->model->facts;
    compare_tensor(s, "Pre-processed images", "images", 3);
    int anchors = compare_levels(s) * facts->anchor_scales * facts->anchor_ratios;
    for (int image = 0; image < c->setup->settings.train.batch_size; image++)
        (find(s, "anchor_matches") ? compare_matches : compare_anchors)(s, image, anchors);
    if (find(s, "proposals.count")) compare_labelled_boxes(s, &proposals, "proposals", "score");
    for (int i = 0; i < DC_COUNT(samples); i++)
        if (parity_has(&c->oracle, "%d/%s.0", number, samples[i]))
            compare_labelled_boxes(s, &rois, samples[i], "target");
    for (int i = 0; i < DC_COUNT(losses); i++)
        if (find(s, losses[i])) compare_tensor(s, losses[i], losses[i], 1);
}

void parity_compare_detections(parity_case *c, dc_predictions found) {
    compare_boxes(c, &detections, found, "detections");
    if (found.grids.cells) parity_compare_masks(c, &found);
}
