#include "cvops/nms/nms_onnx.h"

#include <float.h>

#include "cvops/boxes/boxes_onnx.h"
#include "cvops/nms/nms.h"

/* int64 [K,3], with each survivor's group first and its slot last. Each group is an image to
 * NonMaxSuppression, so that it has boxes of its own. OpenCV takes no negative threshold, and
 * logits may be negative. But those of a level come sorted, so their slots give their order. */
static const char *suppress(dc_onnx_graph *g, const dc_exported_candidates *c,
                            const dc_node *node) {
    const dc_nms_rule *rule = node->attrs;
    const char *order = c->anchor
                            ? dc_onnx(g, "Where(Greater(%s, %a), f32(Range(%d, 0, -1)), -1.0)",
                                      c->order, -FLT_MAX, node->in[0]->spec.dim[2])
                            : dc_onnx(g, "Max(%s, -1.0)", c->order);
    return dc_onnx(g, "NonMaxSuppression(%s, Unsqueeze(%s, [1]), [%d], [%a], [0.0])", c->boxes,
                   order, rule->capacity, fminf(rule->threshold, 1));
}

/* As many rows as there are survivors. TopK keeps equal values in the order that it finds them, so
 * they are first put in the order that breaks ties. */
static void export_rows(dc_exporter *e, const dc_node *node, const dc_exported_candidates *c,
                        dc_boxes out) {
    dc_onnx_graph *g = e->graph;
    const dc_nms_rule *rule = node->attrs;
    const char *kept = dc_onnx(g, "Gather<axis=1>(%s, [0, 2])", suppress(g, c, node));
    const char *count = dc_onnx(g, "Shape<end=1>(%s)", kept);
    const char *index = dc_onnx(g, "Gather<axis=1>(%s, 0) * %d + Gather<axis=1>(%s, 1) * %d", kept,
                                c->group_step, kept, c->slot_step);
    kept =
        dc_onnx(g, "Gather(%s, %s.1)", kept, dc_onnx(g, "TopK:2<largest=0>(%s, %s)", index, count));
    const char *top = dc_onnx(g, "TopK:2(GatherND(%s, %s), Min(%s, [%d]))", c->order, kept, count,
                              rule->capacity);
    const char *best = dc_onnx(g, "Gather(%s, %s.1)", kept, top);
    dc_export_set(e, out.xyxy,
                  (dc_exported){.name = dc_onnx(g, "GatherND(%s, %s)", c->boxes, best)});
    dc_export_set(e, out.score,
                  (dc_exported){.name = dc_onnx(g, "GatherND(%s, %s)", c->score, best)});
    if (out.label)
        dc_export_set(e, out.label,
                      (dc_exported){.name = dc_onnx(g, "Gather<axis=1>(%s, 0)", best)});
}

/* The candidates' order, in which only survivors take part. Their list is the one value of a static
 * graph whose length varies, so it is filled up at once with the index of a spare place. */
static const char *order_of_survivors(dc_onnx_graph *g, const dc_exported_candidates *c,
                                      const dc_node *node) {
    const dc_nms_rule *rule = node->attrs;
    const int *dim = node->in[0]->spec.dim, groups = dim[0] * dim[1], slots = dim[2];
    const int spare = groups * slots, most = groups * DC_MIN(slots, rule->capacity);
    const char *kept = suppress(g, c, node);
    kept = dc_onnx(g, "Gather<axis=1>(%s, 0) * %d + Gather<axis=1>(%s, 2)", kept, slots, kept);
    kept = dc_onnx(g, "Gather(Concat<axis=0>(%s, Expand([%d], [%d])), Range(0, %d, 1))", kept,
                   spare, most, most);
    const char *marks = dc_onnx(g, "ScatterElements(Expand([0.0], [%d]), %s, Expand([1.0], [%d]))",
                                spare + 1, kept, most);
    return dc_onnx(g, "Where(Greater(Reshape(Slice(%s, [0], [%d]), [%d, %d]), 0.0), %s, -inf)",
                   marks, spare, groups, slots, c->order);
}

/* [N,G*M,width], in the order that breaks ties. */
static const char *by_image(dc_onnx_graph *g, const char *x, const int *dim, bool by_slot,
                            int width) {
    return dc_onnx(
        g, "Reshape(Transpose<perm=[1, %s, 3]>(Reshape(%s, [%d, %d, %d, %d])), [%d, -1, %d])",
        by_slot ? "2, 0" : "0, 2", x, dim[1], dim[0], dim[2], width, dim[0], width);
}

static void export_places(dc_exporter *e, const dc_node *node, const dc_exported_candidates *c,
                          dc_boxes out) {
    dc_onnx_graph *g = e->graph;
    const dc_nms_rule *rule = node->attrs;
    const int *dim = node->in[0]->spec.dim;
    const bool by_slot = c->slot_step > c->group_step;
    const char *order = rule->threshold < 1 ? order_of_survivors(g, c, node) : c->order;
    const char *top = dc_onnx(g, "TopK:2(Squeeze(%s, [2]), [%d])",
                              by_image(g, order, dim, by_slot, 1), rule->capacity);
    const char *index = dc_onnx(g, "Identity(%s.1)", top);
    dc_exported_places p = {.used = dc_onnx(g, "Greater(%s, %a)", top, -FLT_MAX)};
    p.boxes = dc_onnx_pick(g, by_image(g, c->boxes, dim, by_slot, 4), index);
    p.scores = dc_onnx_pick(g, by_image(g, c->score, dim, by_slot, 1), index);
    if (out.label)
        p.labels = by_slot ? dc_onnx(g, "Mod(%s, %d)", index, dim[1])
                           : dc_onnx(g, "%s / %d", index, dim[2]);
    dc_export_places(e, out, p);
}

void dc_nms_onnx(dc_exporter *e, const dc_node *node) {
    const dc_exported_candidates *c = dc_export_value(e, node->in[0]).parts;
    const dc_boxes out = {.xyxy = node->out[0],
                          .count = node->out[1],
                          .score = node->out[2],
                          .label = DC_ATTRS_AS(dc_nms_rule, node).label ? node->out[3] : NULL};
    if (c) (dc_export_is_static(e) ? export_places : export_rows)(e, node, c, out);
}
