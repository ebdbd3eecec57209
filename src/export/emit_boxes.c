/* From predictions to boxes: proposals, detections and the NMS that follows each. */
#include "export/emit_boxes.h"

#include <float.h>

#include "cvops/detections.h"
#include "cvops/proposals_kernels.h"

void dc_export_candidates(dc_exporter *e, const dc_node *node, dc_exported_candidates c) {
    const void *parts = dc_pool_copy(e->graph->ctx, &e->graph->pool, &c, sizeof c);
    dc_export_set(e, node->out[0], (dc_exported){.name = c.boxes, .parts = parts});
}

const char *dc_onnx_columns(dc_onnx_graph *g, const char *x, int first, int end) {
    return dc_onnx(g, "Slice(%s, [%d], [%d], [-1])", x, first, end);
}

/* From a size's height and width to the (x, y, x, y) of a box. */
static const char *as_corners(dc_onnx_graph *g, const char *size) {
    return dc_onnx(g, "Gather(%s, [1, 0, 1, 0])", size);
}

const char *dc_export_decode(dc_exporter *e, const dc_box_coder *coder, const char *from,
                             const char *deltas) {
    dc_onnx_graph *g = e->graph;
    const char *stds = dc_onnx_constant(g, DC_ONNX_F32, 1, (int[]){4}, coder->stds);
    const char *means = dc_onnx_constant(g, DC_ONNX_F32, 1, (int[]){4}, coder->means);
    const char *d = dc_onnx(g, "%s * %s + %s", deltas, stds, means);
    const char *low = dc_onnx_columns(g, from, 0, 2), *high = dc_onnx_columns(g, from, 2, 4);
    const char *size = dc_onnx(g, "%s - %s", high, low);
    const char *centre =
        dc_onnx(g, "(%s + %s) * 0.5 + %s * %s", low, high, size, dc_onnx_columns(g, d, 0, 2));
    const char *half = dc_onnx(g, "%s * Exp(Clip(%s, %a, %a)) * 0.5", size,
                               dc_onnx_columns(g, d, 2, 4), -DC_MAX_LOG_RATIO, DC_MAX_LOG_RATIO);
    return dc_onnx(g, "Min(Max(Concat<axis=-1>(%s - %s, %s + %s), 0.0), f32(%s))", centre, half,
                   centre, half, as_corners(g, e->image.size));
}

/* [M,4]: dc_anchor_box of each index within a level, whose map is given. */
static const char *anchors_at(dc_onnx_graph *g, const dc_anchor_grid *grid, int level,
                              const char *map, const char *index) {
    const char *base =
        dc_onnx_constant(g, DC_ONNX_F32, 2, (int[]){grid->shapes, 4}, grid->base[level]);
    const char *width = dc_onnx(g, "Gather(Shape(%s), 3)", map);
    const char *cell = dc_onnx(g, "Unsqueeze(%s / %d, [1])", index, grid->shapes);
    const char *x = dc_onnx(g, "Mod(%s, %s)", cell, width), *y = dc_onnx(g, "%s / %s", cell, width);
    return dc_onnx(g, "Gather(%s, Mod(%s, %d)) + f32(Concat<axis=1>(%s, %s, %s, %s) * %d)", base,
                   index, grid->shapes, x, y, x, y, grid->stride[level]);
}

typedef struct {
    const char *logits, *index, *anchors, *deltas; /* [1,M] twice, and [1,M,4] twice */
} best_anchors;

/* A level with fewer than M anchors is filled up with ones that take no part. */
static best_anchors best_of_level(dc_exporter *e, const dc_node *node, int level) {
    dc_onnx_graph *g = e->graph;
    const dc_proposal_attrs *a = node->attrs;
    const dc_tensor *predictions = node->in[1 + level];
    int shapes = a->grid.shapes;
    const char *map = dc_export_map(e, predictions);
    const char *cells = dc_onnx(g, "Transpose<perm=[0, 2, 3, 1]>(%s)", map);
    const char *logits = dc_onnx(g, "Reshape(%s, [-1])", dc_onnx_columns(g, cells, 0, shapes));
    const char *deltas =
        dc_onnx(g, "Reshape(%s, [-1, 4])", dc_onnx_columns(g, cells, shapes, 5 * shapes));
    const char *taken = dc_onnx(g, "Min(Shape(%s), [%d])", logits, a->most);
    const char *top = dc_onnx(g, "TopK:2(%s, %s)", logits, taken);
    const char *pads = dc_onnx(g, "Concat<axis=0>([0], [%d] - %s)", a->most, taken);
    const char *index = dc_onnx(g, "Pad(%s.1, %s)", top, pads);
    best_anchors best;
    best.logits = dc_onnx(g, "Unsqueeze(Pad(%s, %s, -inf), [0])", top, pads);
    best.index = dc_onnx(g, "Unsqueeze(%s, [0])", index);
    best.anchors = dc_onnx(g, "Unsqueeze(%s, [0])", anchors_at(g, &a->grid, level, map, index));
    best.deltas = dc_onnx(g, "Unsqueeze(Gather(%s, %s), [0])", deltas, index);
    return best;
}

/* The candidates' order, in which those with a side under `least` take no part, nor empty ones. The
 * test for empty ones stands alone, as a runtime in half precision takes FLT_MIN for 0. */
static const char *without_small(dc_onnx_graph *g, const dc_exported_candidates *c, float least) {
    const char *sides = dc_onnx(g, "%s - %s", dc_onnx_columns(g, c->boxes, 2, 4),
                                dc_onnx_columns(g, c->boxes, 0, 2));
    const char *side =
        dc_onnx(g, "Min(Gather<axis=2>(%s, 0), Gather<axis=2>(%s, 1))", sides, sides);
    return least > FLT_MIN ? dc_onnx(g, "Where(Less(%s, %a), -inf, %s)", side, least, c->order)
                           : dc_onnx(g, "Where(Greater(%s, 0.0), %s, -inf)", side, c->order);
}

void dc_emit_propose(dc_exporter *e, const dc_node *node) {
    dc_onnx_graph *g = e->graph;
    const dc_proposal_attrs *a = node->attrs;
    const char *logits[DC_MAX_LEVELS], *anchors[DC_MAX_LEVELS], *deltas[DC_MAX_LEVELS];
    const char *index[DC_MAX_LEVELS];
    int levels = a->grid.levels;
    for (int level = 0; level < levels; level++) {
        best_anchors best = best_of_level(e, node, level);
        logits[level] = best.logits;
        index[level] = best.index;
        anchors[level] = best.anchors;
        deltas[level] = best.deltas;
    }
    dc_exported_candidates c = {
        .order = dc_onnx_join(g, logits, levels), .group_step = a->most, .slot_step = 1};
    c.anchor = dc_onnx_join(g, index, levels);
    const char *from = dc_onnx_join(g, anchors, levels);
    c.boxes = dc_export_decode(e, &a->options.coder, from, dc_onnx_join(g, deltas, levels));
    c.score = dc_onnx(g, "Sigmoid(%s)", c.order);
    if (a->options.min_size > 0) c.order = without_small(g, &c, a->options.min_size);
    dc_export_candidates(e, node, c);
}

void dc_export_by_class(dc_exporter *e, const dc_node *node, const char *boxes, const char *scores,
                        float score_thr) {
    dc_onnx_graph *g = e->graph;
    int classes = node->out[0]->spec.dim[1];
    const char *scale =
        dc_onnx(g, "f32(Reciprocal(f64(%s) / f64(%s)))", e->image.size, e->image.source_size);
    dc_exported_candidates c = {.group_step = 1, .slot_step = classes};
    c.boxes = dc_onnx(g, "Expand(%s * %s, [%d, 1, 4])", boxes, as_corners(g, scale), classes);
    c.score = dc_onnx(g, "Transpose(%s)", scores);
    c.order = dc_onnx(g, "Where(Greater(%s, %a), %s, -inf)", c.score, score_thr, c.score);
    c.order = without_small(g, &c, 0);
    dc_export_candidates(e, node, c);
}

void dc_emit_detect(dc_exporter *e, const dc_node *node) {
    dc_onnx_graph *g = e->graph;
    const dc_detect_options *o = node->attrs;
    int classes = o->classes;
    const char *rois = dc_export_value(e, node->in[0]).name;
    const char *predictions = dc_export_rows(e, node->in[2]);
    const char *shares = dc_onnx(g, "Softmax(%s)", dc_onnx_columns(g, predictions, 0, classes + 1));
    int sets = dc_delta_sets(o);
    const char *deltas =
        dc_onnx(g, "Transpose<perm=[1, 0, 2]>(Reshape(%s, [-1, %d, 4]))",
                dc_onnx_columns(g, predictions, classes + 1, classes + 1 + 4 * sets), sets);
    const char *boxes = dc_export_decode(e, &o->coder, rois, deltas);
    dc_export_by_class(e, node, boxes, dc_onnx_columns(g, shares, 0, classes), o->score_thr);
}

/* int64 [K,2]: the group and the slot of the best survivors, in order. TopK keeps equal values in
 * the order that it finds them, so they are first put in the order that breaks ties. */
static const char *survivors(dc_onnx_graph *g, const dc_exported_candidates *c,
                             const dc_nms_rule *rule) {
    const char *kept = dc_onnx(
        g, "Gather<axis=1>(NonMaxSuppression(%s, Unsqueeze(%s, [1]), [%d], [%a], [%a]), [0, 2])",
        c->boxes, c->order, rule->capacity, fminf(rule->threshold, 1), -FLT_MAX);
    const char *count = dc_onnx(g, "Shape<end=1>(%s)", kept);
    const char *index = dc_onnx(g, "Gather<axis=1>(%s, 0) * %d + Gather<axis=1>(%s, 1) * %d", kept,
                                c->group_step, kept, c->slot_step);
    kept =
        dc_onnx(g, "Gather(%s, %s.1)", kept, dc_onnx(g, "TopK:2<largest=0>(%s, %s)", index, count));
    const char *top = dc_onnx(g, "TopK:2(GatherND(%s, %s), Min(%s, [%d]))", c->order, kept, count,
                              rule->capacity);
    return dc_onnx(g, "Gather(%s, %s.1)", kept, top);
}

/* Each group is an image to NonMaxSuppression, so that it has boxes of its own. */
void dc_emit_nms(dc_exporter *e, const dc_node *node) {
    enum { BOXES, COUNT, SCORES, LABELS };
    dc_onnx_graph *g = e->graph;
    const dc_nms_rule *rule = node->attrs;
    const dc_exported_candidates *c = dc_export_value(e, node->in[0]).parts;
    if (!c) return;
    const char *best = survivors(g, c, rule);
    dc_export_set(e, node->out[BOXES],
                  (dc_exported){.name = dc_onnx(g, "GatherND(%s, %s)", c->boxes, best)});
    dc_export_set(e, node->out[SCORES],
                  (dc_exported){.name = dc_onnx(g, "GatherND(%s, %s)", c->score, best)});
    if (rule->label)
        dc_export_set(e, node->out[LABELS],
                      (dc_exported){.name = dc_onnx(g, "Gather<axis=1>(%s, 0)", best)});
}
