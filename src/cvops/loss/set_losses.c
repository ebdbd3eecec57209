#include "cvops/loss/set_losses.h"

#include <math.h>

#include "autograd/core/op.h"
#include "cvops/boxes/frames.h"
#include "cvops/loss/set_losses_kernels.h"

DC_DEFINE_EACH(dc_focal_cost, float);
DC_DEFINE_EACH(dc_iou_aware_bce, dc_iou_aware_attrs);

/* From [N,G,...] to [G]. */
static dc_tensor *sum_by_problem(dc_tape *t, dc_tensor *x) {
    x = dc_reshape(t, x, DC_SHAPE(x->spec.dim[0], x->spec.dim[1], -1));
    return dc_sum(t, dc_sum(t, x, 2, false), 0, false);
}

static dc_tensor *with_last_axis(dc_tape *t, dc_tensor *x) {
    return dc_reshape(t, x, DC_SHAPE(x->spec.dim[0], x->spec.dim[1], -1, 1));
}

static dc_tensor *is_paired(dc_tape *t, dc_tensor *partner) {
    return dc_ge(t, partner, dc_int_constant(t, 0));
}

dc_tensor *dc_set_cross_entropy(dc_tape *t, dc_tensor *logits, dc_boxes truth, dc_pairs pairs,
                                float background_weight) {
    const int *dim = logits->spec.dim;
    dc_tensor *paired = is_paired(t, with_last_axis(t, pairs.truth));
    dc_tensor *label =
        dc_gather(t, truth.label, 1, dc_reshape(t, pairs.truth, DC_SHAPE(dim[0], -1)));
    label = dc_reshape(t, label, DC_SHAPE(dim[0], dim[1], dim[2], 1));
    label = dc_where(t, paired, label, dc_int_constant(t, dim[3] - 1));
    dc_tensor *one = dc_constant(t, 1);
    dc_tensor *weight = dc_where(t, paired, one, dc_constant(t, background_weight));
    dc_tensor *hit = dc_gather(t, dc_log_softmax(t, logits, 3), 3, label);
    dc_tensor *total = sum_by_problem(t, dc_mul(t, hit, weight));
    return dc_div(t, total, dc_neg(t, sum_by_problem(t, weight)));
}

static dc_tensor *count_boxes(dc_tape *t, dc_boxes truth) {
    return dc_clip(t, dc_sum(t, truth.count, 0, true), 1, INFINITY);
}

static void iou_aware_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    dc_add_grad(t, node->in[0], dc_mul(t, dy, node->out[1]));
}

dc_tensor *dc_set_iou_aware_bce(dc_tape *t, dc_tensor *logits, dc_tensor *boxes, dc_boxes truth,
                                dc_pairs pairs, float alpha) {
    static const dc_op op = {
        .name = "iou_aware_bce", DC_KERNELS(dc_iou_aware_bce), .backward = iou_aware_backward};
    const int *dim = logits->spec.dim;
    const dc_iou_aware_attrs a = {dim[1] * dim[2], dim[3], truth.xyxy->spec.dim[1], alpha};
    dc_expect_spec(t, &op, logits, DC_SPEC(DC_F32, dim[0], dim[1], dim[2], dim[3]));
    dc_expect_spec(t, &op, boxes, DC_SPEC(DC_F32, dim[0], dim[1], dim[2], 4));
    dc_expect_spec(t, &op, pairs.truth, DC_SPEC(DC_I32, dim[0], dim[1], dim[2]));
    dc_expect_spec(t, &op, truth.xyxy, DC_SPEC(DC_F32, dim[0], a.capacity, 4));
    dc_expect_spec(t, &op, truth.label, DC_SPEC(DC_I32, dim[0], a.capacity));
    const dc_tensors in = DC_INPUTS(logits, boxes, pairs.truth, truth.xyxy, truth.label);
    const dc_node *node =
        dc_record_many(t, &op, DC_OUTPUTS(logits->spec, logits->spec), in, DC_ATTRS(a));
    dc_tensor *total = sum_by_problem(t, node->out[0]);
    return dc_div(t, total, count_boxes(t, truth));
}

dc_tensor *dc_focal_cost(dc_tape *t, dc_tensor *logits, float alpha) {
    static const dc_op op = {.name = "focal_cost", DC_KERNELS(dc_focal_cost)};
    dc_expect_spec(t, &op, logits, dc_spec_as(logits->spec, DC_F32));
    return dc_record(t, &op, logits->spec, DC_INPUTS(logits), DC_ATTRS(alpha));
}

/* Each is [...,2], as x and y. */
typedef struct {
    dc_tensor *low, *high;
} corners;

static corners corners_of(dc_tape *t, dc_tensor *xyxy) {
    dc_tensor *low = dc_slice(t, xyxy, -1, 0, 2, 1);
    return (corners){low, dc_slice(t, xyxy, -1, 2, 4, 1)};
}

static dc_tensor *area(dc_tape *t, corners c) {
    dc_tensor *sides[2];
    dc_chunk(t, dc_relu(t, dc_sub(t, c.high, c.low)), -1, 2, sides);
    return dc_mul(t, sides[0], sides[1]);
}

static dc_tensor *giou_loss(dc_tape *t, corners a, corners b) {
    corners inner, hull;
    inner.low = dc_maximum(t, a.low, b.low);
    inner.high = dc_minimum(t, a.high, b.high);
    hull.low = dc_minimum(t, a.low, b.low);
    hull.high = dc_maximum(t, a.high, b.high);
    dc_tensor *shared = area(t, inner), *either = area(t, a);
    either = dc_sub(t, dc_add(t, either, area(t, b)), shared);
    dc_tensor *iou = dc_div(t, shared, either), *filled = dc_div(t, either, area(t, hull));
    return dc_sub(t, dc_constant(t, 2), dc_add(t, iou, filled));
}

dc_set_box_losses dc_set_box_loss(dc_tape *t, dc_tensor *boxes, dc_boxes truth, dc_pairs pairs) {
    dc_tensor *query = with_last_axis(t, pairs.query), *paired = is_paired(t, query);
    dc_tensor *found = dc_gather(t, boxes, 2, dc_expand(t, query, DC_SHAPE(-1, -1, -1, 4)));
    /* An unused place gets a box with an area, so that nothing is divided by zero. */
    dc_tensor *unit = dc_tensor_new(t, DC_SHAPE(4), (const float[]){0, 0, 1, 1});
    dc_tensor *xyxy = dc_reshape(t, truth.xyxy, DC_SHAPE(boxes->spec.dim[0], 1, -1, 4));
    const corners wanted = corners_of(t, dc_where(t, paired, xyxy, unit));
    dc_tensor *centre = dc_mul(t, dc_add(t, wanted.low, wanted.high), dc_constant(t, 0.5));
    dc_tensor *centred = dc_concat(t, DC_TENSORS(centre, dc_sub(t, wanted.high, wanted.low)), 3);

    dc_tensor *count = count_boxes(t, truth);
    dc_tensor *share = dc_div(t, dc_cast(t, paired, DC_F32), count);
    dc_tensor *l1 = dc_mul(t, dc_l1_loss(t, found, centred, DC_REDUCTION_NONE), share);
    dc_tensor *giou =
        dc_mul(t, giou_loss(t, corners_of(t, dc_box_corners(t, found)), wanted), share);
    dc_set_box_losses losses = {.l1 = sum_by_problem(t, l1)};
    losses.giou = sum_by_problem(t, giou);
    return losses;
}
