/* Box arithmetic in float32, written once for the CPU and the GPU. */
#ifndef DC_CVOPS_BOXES_BOX_H
#define DC_CVOPS_BOXES_BOX_H

#include <math.h>
#include <stdbool.h>

#include "base/macros.h"

/* Continuous pixels: the width is x2 - x1. Tensors of boxes are aligned for one 16-byte load. */
typedef struct DC_ALIGNED(16) {
    float x1, y1, x2, y2;
} dc_box;

/* Deltas (dx, dy, dw, dh) are normalised by these. */
typedef struct {
    float means[4], stds[4];
} dc_box_coder;

/* ln(1000 / 16): the most that decoding changes a side's logarithm. */
#define DC_MAX_LOG_RATIO 4.135166556742356f

DC_HOST_DEVICE float dc_clamp(float x, float low, float high) {
    return fminf(fmaxf(x, low), high);
}

/* From centre x, centre y, width and height. */
DC_HOST_DEVICE dc_box dc_box_around(const float c[4]) {
    dc_box b = {c[0] - c[2] / 2, c[1] - c[3] / 2, c[0] + c[2] / 2, c[1] + c[3] / 2};
    return b;
}

DC_HOST_DEVICE float dc_box_area(dc_box b) {
    return (b.x2 - b.x1) * (b.y2 - b.y1);
}

DC_HOST_DEVICE bool dc_box_is_empty(dc_box b) {
    return !(b.x2 > b.x1 && b.y2 > b.y1);
}

DC_HOST_DEVICE float dc_box_intersection(dc_box a, dc_box b) {
    return fmaxf(fminf(a.x2, b.x2) - fmaxf(a.x1, b.x1), 0) *
           fmaxf(fminf(a.y2, b.y2) - fmaxf(a.y1, b.y1), 0);
}

DC_HOST_DEVICE float dc_box_iou(dc_box a, dc_box b) {
    float shared = dc_box_intersection(a, b);
    return shared / fmaxf(dc_box_area(a) + dc_box_area(b) - shared, 1e-6f);
}

DC_HOST_DEVICE dc_box dc_box_clip(dc_box b, float width, float height) {
    dc_box clipped = {dc_clamp(b.x1, 0, width), dc_clamp(b.y1, 0, height), dc_clamp(b.x2, 0, width),
                      dc_clamp(b.y2, 0, height)};
    return clipped;
}

/* The deltas that lead from one box to another. */
DC_HOST_DEVICE void dc_box_encode(const dc_box_coder *coder, dc_box from, dc_box to,
                                  float deltas[4]) {
    float w = from.x2 - from.x1, h = from.y2 - from.y1;
    float raw[4] = {((to.x1 + to.x2) * 0.5f - (from.x1 + from.x2) * 0.5f) / w,
                    ((to.y1 + to.y2) * 0.5f - (from.y1 + from.y2) * 0.5f) / h,
                    logf((to.x2 - to.x1) / w), logf((to.y2 - to.y1) / h)};
    for (int j = 0; j < 4; j++) deltas[j] = (raw[j] - coder->means[j]) / coder->stds[j];
}

DC_HOST_DEVICE dc_box dc_box_decode(const dc_box_coder *coder, dc_box from, const float deltas[4]) {
    float d[4], w = from.x2 - from.x1, h = from.y2 - from.y1;
    for (int j = 0; j < 4; j++) d[j] = deltas[j] * coder->stds[j] + coder->means[j];
    float x = (from.x1 + from.x2) * 0.5f + w * d[0], y = (from.y1 + from.y2) * 0.5f + h * d[1];
    float half_w = w * expf(dc_clamp(d[2], -DC_MAX_LOG_RATIO, DC_MAX_LOG_RATIO)) * 0.5f;
    float half_h = h * expf(dc_clamp(d[3], -DC_MAX_LOG_RATIO, DC_MAX_LOG_RATIO)) * 0.5f;
    dc_box to = {x - half_w, y - half_h, x + half_w, y + half_h};
    return to;
}

/* Quick tests of two boxes, for loops in which most pairs are far apart. */

/* If this is false, as it is for NaN, the boxes share no area. */
DC_HOST_DEVICE bool dc_box_touches(dc_box a, dc_box b) {
    return a.x1 < b.x2 && b.x1 < a.x2 && a.y1 < b.y2 && b.y1 < a.y2;
}

/* Whether the IoU is above a threshold of 0 or more, without a division. */
DC_HOST_DEVICE bool dc_box_iou_exceeds(dc_box a, dc_box b, float threshold) {
    float shared = dc_box_intersection(a, b);
    return shared > fmaxf(threshold * (dc_box_area(a) + dc_box_area(b) - shared), 0);
}

#endif
