#ifndef DC_CVOPS_LOSS_SET_LOSSES_KERNELS_H
#define DC_CVOPS_LOSS_SET_LOSSES_KERNELS_H

#include "autograd/core/each.h"
#include "cvops/boxes/box.h"

/* A logit's sigmoid p, with -log(p) and -log(1 - p). */
typedef struct {
    float chance, if_true, if_false;
} dc_verdict;

DC_HOST_DEVICE dc_verdict dc_verdict_of(float logit) {
    const float odds = expf(-fabsf(logit)), tail = log1pf(odds);
    const dc_verdict v = {(logit < 0 ? odds : 1) / (1 + odds), fmaxf(-logit, 0) + tail,
                          fmaxf(logit, 0) + tail};
    return v;
}

/* in: logits. */
DC_HOST_DEVICE void dc_focal_cost_at(const dc_operands *o, const float *alpha, int i) {
    const dc_verdict v = dc_verdict_of(dc_floats_in(o, 0)[i]);
    dc_floats_out(o, 0)[i] = *alpha * (1 - v.chance) * (1 - v.chance) * v.if_true -
                             (1 - *alpha) * v.chance * v.chance * v.if_false;
}

typedef struct {
    int queries; /* of an image, over all its problems */
    int classes, capacity;
    float alpha;
} dc_iou_aware_attrs;

/* in: logits, boxes, each query's true box, and the truth's xyxy and label.
 * out: each logit's loss, and its slope. */
DC_HOST_DEVICE void dc_iou_aware_bce_at(const dc_operands *o, const dc_iou_aware_attrs *a, int i) {
    const float least_target = 0.01f;
    const int query = i / a->classes, partner = ((const int *)o->in[2])[query];
    const int truth = query / a->queries * a->capacity + partner;
    const dc_verdict v = dc_verdict_of(dc_floats_in(o, 0)[i]);
    if (partner < 0 || ((const int *)o->in[4])[truth] != i % a->classes) {
        const float weight = v.chance * v.chance;
        dc_floats_out(o, 0)[i] = weight * v.if_false;
        dc_floats_out(o, 1)[i] = weight * (2 * (1 - v.chance) * v.if_false + v.chance);
        return;
    }
    const float iou = dc_box_iou(dc_box_around(dc_floats_in(o, 1) + 4 * query),
                                 ((const dc_box *)o->in[3])[truth]);
    const float target = fmaxf(powf(v.chance, a->alpha) * powf(iou, 1 - a->alpha), least_target);
    dc_floats_out(o, 0)[i] = target * v.if_true + (1 - target) * v.if_false;
    dc_floats_out(o, 1)[i] = v.chance - target;
}

DC_DECLARE_KERNELS(dc_focal_cost);
DC_DECLARE_KERNELS(dc_iou_aware_bce);

#endif
