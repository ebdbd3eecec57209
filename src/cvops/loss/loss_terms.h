/* The maths of each loss, for one sample. A new loss is a kind, a function and a case here, and its
 * entry point in losses.c. */
#ifndef DC_CVOPS_LOSS_LOSS_TERMS_H
#define DC_CVOPS_LOSS_LOSS_TERMS_H

#include <stdbool.h>

#include "cvops/boxes/box.h"

typedef enum {
    DC_LOSS_BINARY_CROSS_ENTROPY,
    DC_LOSS_CROSS_ENTROPY,
    DC_LOSS_L1,
    DC_LOSS_GIOU
} dc_loss_kind;

typedef struct {
    dc_loss_kind kind; /* DC_LOSS_L1 or DC_LOSS_GIOU */
    float beta, weight;
} dc_box_loss_options;

typedef struct {
    const float *x; /* its group of predictions */
    int width;      /* of the group; 0 if the sample does not count */
    int truth;      /* its class; the background comes after the others */
    dc_box box, target;
    const dc_box_coder *coder;
    float beta;          /* for L1: a difference d under this costs d^2 / (2 beta) */
    float peak, exp_sum; /* for the softmax: max x, and the sum of exp(x - peak) */
} dc_loss_sample;

/* One prediction's part in its sample's loss, and the slope of that whole loss along it. */
typedef struct {
    float value, slope;
} dc_loss_term;

DC_HOST_DEVICE dc_loss_term dc_binary_cross_entropy_term(const dc_loss_sample *s, int j) {
    float sign = j == s->truth ? -1.0f : 1.0f, wrong = sign * s->x[j], small = expf(-fabsf(wrong));
    dc_loss_term term = {fmaxf(wrong, 0) + log1pf(small),
                         sign * (wrong > 0 ? 1 : small) / (1 + small)};
    return term;
}

/* Cross-entropy, weighted by (the chance of the wrong answer)^gamma, and by alpha for the true
 * class or 1 - alpha for another. */
DC_HOST_DEVICE dc_loss_term dc_focal_term(float logit, bool is_true, float alpha, float gamma) {
    float wrong = is_true ? -logit : logit, small = expf(-fabsf(wrong));
    float larger = 1 / (1 + small), smaller = small * larger;
    float miss = wrong > 0 ? larger : smaller, hit = wrong > 0 ? smaller : larger;
    float entropy = fmaxf(wrong, 0) + log1pf(small);
    float weight = (is_true ? alpha : 1 - alpha) * (gamma == 2 ? miss * miss : powf(miss, gamma));
    float slope = weight * (gamma * hit * entropy + miss);
    dc_loss_term term = {weight * entropy, is_true ? -slope : slope};
    return term;
}

DC_HOST_DEVICE void dc_prepare_softmax(dc_loss_sample *s) {
    s->peak = -INFINITY;
    s->exp_sum = 0;
    for (int j = 0; j < s->width; j++) s->peak = fmaxf(s->peak, s->x[j]);
    for (int j = 0; j < s->width; j++) s->exp_sum += expf(s->x[j] - s->peak);
}

DC_HOST_DEVICE dc_loss_term dc_cross_entropy_term(const dc_loss_sample *s, int j) {
    float x = s->x[j] - s->peak, chance = expf(x) / s->exp_sum;
    dc_loss_term term = {j == s->truth ? logf(s->exp_sum) - x : 0, chance - (float)(j == s->truth)};
    return term;
}

DC_HOST_DEVICE float dc_sign(float x) {
    return (float)((x > 0) - (x < 0));
}

DC_HOST_DEVICE dc_loss_term dc_l1_term(const dc_loss_sample *s, int j) {
    float wanted[4];
    dc_box_encode(s->coder, s->box, s->target, wanted);
    float d = s->x[j] - wanted[j];
    dc_loss_term term = {fabsf(d) - 0.5f * s->beta, dc_sign(d)};
    if (fabsf(d) < s->beta) {
        term.slope = d / s->beta;
        term.value = 0.5f * d * term.slope;
    }
    return term;
}

DC_HOST_DEVICE dc_box dc_box_transpose(dc_box b) {
    dc_box transposed = {b.y1, b.x1, b.y2, b.x2};
    return transposed;
}

/* The GIoU loss, and its slopes as p's left and right edges move outwards. */
DC_HOST_DEVICE float dc_giou(dc_box p, dc_box target, float outwards[2]) {
    const float epsilon = 1e-6f;
    float shared = dc_box_intersection(p, target);
    float either = dc_box_area(p) + dc_box_area(target) - shared;
    float hull_height = fmaxf(p.y2, target.y2) - fminf(p.y1, target.y1);
    float hull = (fmaxf(p.x2, target.x2) - fminf(p.x1, target.x1)) * hull_height;
    float shared_height = shared > 0 ? fminf(p.y2, target.y2) - fmaxf(p.y1, target.y1) : 0;
    float iou = shared / (either + epsilon);

    float by_area = iou / (either + epsilon) - 1 / (hull + epsilon);
    float by_shared = -1 / (either + epsilon) - by_area;
    float by_hull = (either + epsilon) / (hull + epsilon) / (hull + epsilon);
    /* An edge beyond the target's moves the hull, one short of it the overlap; a tie is half each.
     */
    float beyond[2] = {target.x1 - p.x1, p.x2 - target.x2};
    for (int i = 0; i < 2; i++) {
        float outside = (dc_sign(beyond[i]) + 1) / 2;
        outwards[i] = by_area * (p.y2 - p.y1) + outside * by_hull * hull_height +
                      (1 - outside) * by_shared * shared_height;
    }
    return 1 - iou + (hull - either) / (hull + epsilon);
}

DC_HOST_DEVICE dc_loss_term dc_giou_term(const dc_loss_sample *s, int j) {
    dc_box p = dc_box_decode(s->coder, s->box, s->x), from = s->box, target = s->target;
    if (j % 2) { /* dy and dh act as dx and dw do */
        p = dc_box_transpose(p);
        from = dc_box_transpose(from);
        target = dc_box_transpose(target);
    }
    float outwards[2], loss = dc_giou(p, target, outwards), std = s->coder->stds[j];
    dc_loss_term term = {j == 0 ? loss : 0, 0};
    if (j < 2)
        term.slope = (outwards[1] - outwards[0]) * (from.x2 - from.x1) * std;
    else if (fabsf(s->x[j] * std + s->coder->means[j]) <= DC_MAX_LOG_RATIO)
        term.slope = (outwards[1] + outwards[0]) * (p.x2 - p.x1) / 2 * std;
    return term;
}

DC_HOST_DEVICE dc_loss_term dc_loss_term_at(dc_loss_kind kind, const dc_loss_sample *s, int j) {
    switch (kind) {
    case DC_LOSS_BINARY_CROSS_ENTROPY: return dc_binary_cross_entropy_term(s, j);
    case DC_LOSS_CROSS_ENTROPY: return dc_cross_entropy_term(s, j);
    case DC_LOSS_L1: return dc_l1_term(s, j);
    default: return dc_giou_term(s, j);
    }
}

#endif
