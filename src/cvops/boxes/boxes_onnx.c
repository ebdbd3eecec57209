#include "cvops/boxes/boxes_onnx.h"

#include <float.h>

void dc_export_candidates(dc_exporter *e, const dc_node *node, dc_exported_candidates c) {
    const void *parts = dc_pool_copy(e->graph->ctx, &e->graph->pool, &c, sizeof c);
    dc_export_set(e, node->out[0], (dc_exported){.name = c.boxes, .parts = parts});
}

void dc_export_places(dc_exporter *e, dc_boxes to, dc_exported_places p) {
    dc_onnx_graph *g = e->graph;
    const char *boxes = dc_onnx(g, "Reshape(%s, [-1, 4])", p.boxes);
    const char *scores = dc_onnx(g, "Reshape(%s, [-1])", p.scores);
    const char *labels = p.labels ? dc_onnx(g, "Reshape(%s, [-1])", p.labels) : NULL;
    const char *used = dc_onnx(g, "Reshape(%s, [-1])", p.used);
    if (dc_export_is_static(e)) {
        const int rows = (int)dc_spec_rows(to.xyxy->spec);
        const char *column = dc_onnx(g, "Unsqueeze(%s, [1])", used);
        boxes =
            dc_onnx_shaped(g, dc_onnx(g, "Where(%s, %s, 0.0)", column, boxes), 2, (int[]){rows, 4});
        scores = dc_onnx(g, "Where(%s, %s, 0.0)", used, scores);
        if (labels)
            labels = dc_onnx_shaped(g, dc_onnx(g, "Where(%s, %s, 0)", used, labels), 1, &rows);
        if (to.count) dc_export_set(e, to.count, (dc_exported){.name = column});
    } else {
        const char *rows = dc_onnx(g, "Reshape(NonZero(%s), [-1])", used);
        boxes = dc_onnx(g, "Gather(%s, %s)", boxes, rows);
        scores = dc_onnx(g, "Gather(%s, %s)", scores, rows);
        if (labels) labels = dc_onnx(g, "Gather(%s, %s)", labels, rows);
    }
    dc_export_set(e, to.xyxy, (dc_exported){.name = boxes});
    dc_export_set(e, to.score, (dc_exported){.name = scores});
    if (labels) dc_export_set(e, to.label, (dc_exported){.name = labels});
}

const char *dc_onnx_pick(dc_onnx_graph *g, const char *x, const char *slots) {
    return dc_onnx(g, "GatherND<batch_dims=1>(%s, Unsqueeze(%s, [2]))", x, slots);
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

/* The test for empty ones stands alone, as a runtime in half precision takes FLT_MIN for 0. */
const char *dc_export_without_small(dc_onnx_graph *g, const dc_exported_candidates *c,
                                    float least) {
    const char *low = dc_onnx_columns(g, c->boxes, 0, 2);
    const char *sides = dc_onnx(g, "%s - %s", dc_onnx_columns(g, c->boxes, 2, 4), low);
    const char *side =
        dc_onnx(g, "Min(Gather<axis=2>(%s, 0), Gather<axis=2>(%s, 1))", sides, sides);
    return least > FLT_MIN ? dc_onnx(g, "Where(Less(%s, %a), -inf, %s)", side, least, c->order)
                           : dc_onnx(g, "Where(Greater(%s, 0.0), %s, -inf)", side, c->order);
}

void dc_export_by_class(dc_exporter *e, const dc_node *node, const char *boxes, const char *scores,
                        float score_thr) {
    dc_onnx_graph *g = e->graph;
    int classes = node->out[0]->spec.dim[1];
    dc_exported_candidates c = {.group_step = 1, .slot_step = classes};
    if (!dc_export_is_static(e)) {
        const char *scale =
            dc_onnx(g, "f32(Reciprocal(f64(%s) / f64(%s)))", e->image.size, e->image.source_size);
        boxes = dc_onnx(g, "%s * %s", boxes, as_corners(g, scale));
    }
    c.boxes = dc_onnx(g, "Expand(%s, [%d, 1, 4])", boxes, classes);
    c.score = dc_onnx(g, "Transpose(%s)", scores);
    if (e->image.count > 1) {
        c.boxes = dc_onnx(g, "Reshape(%s, [%d, -1, 4])", c.boxes, classes * e->image.count);
        c.score = dc_onnx(g, "Reshape(%s, [%d, -1])", c.score, classes * e->image.count);
    }
    c.order = dc_onnx(g, "Where(Greater(%s, %a), %s, -inf)", c.score, score_thr, c.score);
    c.order = dc_export_without_small(g, &c, 0);
    dc_export_candidates(e, node, c);
}
