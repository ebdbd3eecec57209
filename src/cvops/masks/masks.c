#include "cvops/masks/masks.h"

#include "autograd/onnx/exporter.h"
#include "cvops/boxes/expect_boxes.h"
#include "cvops/masks/masks_kernels.h"

static dc_mask_attrs attrs_of(dc_boxes boxes, int height, int width) {
    const int *dim = boxes.xyxy->spec.dim;
    return (dc_mask_attrs){.images = dim[0], .slots = dim[1], .height = height, .width = width};
}

static dc_spec grid_spec(const dc_mask_attrs *a) {
    return DC_SPEC(DC_F32, a->images * a->slots, a->height, a->width);
}

dc_positives dc_take_positives(dc_tape *t, dc_samples samples) {
    static const dc_op op = {.name = "take_positives", DC_KERNELS(dc_take_positives)};
    dc_mask_attrs a = {.images = samples.index->spec.dim[0],
                       .slots = DC_MAX(samples.most_positives, 1),
                       .samples = samples.index->spec.dim[1],
                       .candidates = samples.match->spec.dim[1]};
    dc_spec slots = DC_SPEC(DC_I32, a.images, a.slots);
    dc_tensors in = DC_INPUTS(samples.boxes.xyxy, samples.boxes.label, samples.index, samples.match,
                              samples.positives);
    const dc_node *node = dc_record_many(
        t, &op, DC_OUTPUTS(slots, DC_SPEC(DC_F32, a.images, a.slots, 4), slots), in, DC_ATTRS(a));
    return (dc_positives){{.xyxy = node->out[1], .count = samples.positives, .label = node->out[0]},
                          node->out[2]};
}

dc_tensor *dc_mask_targets(dc_tape *t, dc_positives positives, dc_tensor *bytes, dc_tensor *frames,
                           int height, int width) {
    static const dc_op op = {.name = "mask_targets", DC_KERNELS(dc_mask_targets)};
    dc_mask_attrs a = attrs_of(positives.boxes, height, width);
    dc_expect(t, &op, bytes && bytes->spec.dtype == DC_U8, "the batch has no true masks");
    dc_expect_framed_boxes(t, &op, positives.boxes, frames);
    dc_expect_spec(t, &op, positives.truth, DC_SPEC(DC_I32, a.images, a.slots));
    return dc_record(t, &op, grid_spec(&a),
                     DC_INPUTS(positives.boxes.xyxy, positives.truth, bytes, frames), DC_ATTRS(a));
}

static void pick_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "class_logits_grad", DC_KERNELS(dc_pick_class_grad)};
    const dc_mask_attrs *a = node->attrs;
    dc_tensor *logits = node->in[0];
    dc_add_grad(t, logits,
                dc_record(t, &op, logits->spec, DC_INPUTS(dy, node->in[1]), DC_ATTRS(*a)));
}

static dc_tensor *pick(dc_tape *t, const dc_op *op, dc_tensor *logits, dc_boxes boxes) {
    dc_mask_attrs a = attrs_of(boxes, logits->spec.dim[1], logits->spec.dim[2]);
    a.channels = logits->spec.dim[3];
    a.sigmoid = !op->backward;
    dc_expect_spec(t, op, logits,
                   DC_SPEC(DC_F32, a.images * a.slots, a.height, a.width, a.channels));
    if (dc_expect(t, op, boxes.label, "the boxes have no labels"))
        dc_expect_spec(t, op, boxes.label, DC_SPEC(DC_I32, a.images, a.slots));
    return dc_record(t, op, grid_spec(&a), DC_INPUTS(logits, boxes.label), DC_ATTRS(a));
}

dc_tensor *dc_class_logits(dc_tape *t, dc_tensor *logits, dc_boxes boxes) {
    static const dc_op op = {
        .name = "class_logits", DC_KERNELS(dc_pick_class), .backward = pick_backward};
    return pick(t, &op, logits, boxes);
}

static void class_masks_onnx(dc_exporter *e, const dc_node *node) {
    dc_onnx_graph *g = e->graph;
    const char *logits = dc_export_map(e, node->in[0]);
    const char *labels = dc_export_value(e, node->in[1]).name;
    const int *dim = node->in[0]->spec.dim;
    const char *rows =
        dc_onnx(g, "Range(0, Gather(Shape(%s), 0), 1) * %d + %s", labels, dim[3], labels);
    const char *planes =
        dc_onnx(g, "Concat<axis=0>(Shape(%s) * %d, [%d, %d])", labels, dim[3], dim[1], dim[2]);
    const char *y =
        dc_onnx(g, "Sigmoid(Gather(Reshape<allowzero=1>(%s, %s), %s))", logits, planes, rows);
    dc_export_set(e, node->out[0], (dc_exported){.name = y});
}

dc_tensor *dc_class_masks(dc_tape *t, dc_tensor *logits, dc_boxes boxes) {
    static const dc_op op = {
        .name = "class_masks", DC_KERNELS(dc_pick_class), .onnx = class_masks_onnx};
    return pick(t, &op, logits, boxes);
}

static void terms_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "mask_loss_grad", DC_KERNELS(dc_mask_terms)};
    const dc_mask_attrs *a = node->attrs;
    dc_tensors in = DC_INPUTS(node->in[0], node->in[1], node->in[2], dy);
    dc_add_grad(t, node->in[0], dc_record(t, &op, grid_spec(a), in, DC_ATTRS(*a)));
}

dc_tensor *dc_mask_loss(dc_tape *t, dc_tensor *logits, dc_tensor *targets, dc_boxes boxes,
                        float weight) {
    static const dc_op op = {
        .name = "mask_loss", DC_KERNELS(dc_mask_terms), .backward = terms_backward};
    dc_mask_attrs a = attrs_of(boxes, logits->spec.dim[1], logits->spec.dim[2]);
    a.weight = weight;
    dc_expect_spec(t, &op, logits, grid_spec(&a));
    dc_expect_spec(t, &op, targets, grid_spec(&a));
    dc_expect_spec(t, &op, boxes.count, DC_SPEC(DC_I32, a.images));
    dc_tensor *terms =
        dc_record(t, &op, grid_spec(&a), DC_INPUTS(logits, targets, boxes.count), DC_ATTRS(a));
    return dc_sum(t, terms, DC_ALL_AXES, false);
}

static void resized_onnx(dc_exporter *e, const dc_node *node) {
    const char *y = dc_export_value(e, node->in[0]).name;
    if (!dc_export_is_static(e))
        y = dc_onnx(e->graph, "%s * Gather(f32(f64(%s) / f64(%s)), [1, 0, 1, 0])", y, e->image.size,
                    e->image.source_size);
    dc_export_set(e, node->out[0], (dc_exported){.name = y});
}

dc_boxes dc_boxes_resized(dc_tape *t, dc_boxes found, dc_tensor *frames) {
    static const dc_op op = {
        .name = "boxes_resized", DC_KERNELS(dc_boxes_resized), .onnx = resized_onnx};
    dc_mask_attrs a = attrs_of(found, 0, 0);
    dc_expect_framed_boxes(t, &op, found, frames);
    found.xyxy = dc_record(t, &op, found.xyxy->spec, DC_INPUTS(found.xyxy, frames), DC_ATTRS(a));
    return found;
}

DC_DEFINE_EACH(dc_take_positives, dc_mask_attrs);
DC_DEFINE_EACH(dc_mask_targets, dc_mask_attrs);
DC_DEFINE_EACH(dc_pick_class, dc_mask_attrs);
DC_DEFINE_EACH(dc_pick_class_grad, dc_mask_attrs);
DC_DEFINE_EACH(dc_mask_terms, dc_mask_attrs);
DC_DEFINE_EACH(dc_boxes_resized, dc_mask_attrs);
