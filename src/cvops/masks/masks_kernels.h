/* Each op here computes its values independently of one another: see autograd/core/each.h. */
#ifndef DC_CVOPS_MASKS_MASKS_KERNELS_H
#define DC_CVOPS_MASKS_MASKS_KERNELS_H

#include "autograd/core/each.h"
#include "base/bitmap.h"
#include "cvops/boxes/box.h"
#include "cvops/preprocess/preprocess.h"

typedef struct {
    int images, slots;       /* N, and the boxes' capacity */
    int height, width;       /* of a grid */
    int samples, candidates; /* capacities, for taking positives */
    int channels;            /* of the logits */
    bool sigmoid;
    float weight;
} dc_mask_attrs;

DC_HOST_DEVICE const int *dc_ints_in(const dc_operands *o, int index) {
    return (const int *)o->in[index];
}

/* In: the samples' boxes, labels, indices, matches and positives. Out: labels, boxes, truth. */
DC_HOST_DEVICE void dc_take_positives_at(const dc_operands *o, const dc_mask_attrs *a, int i) {
    int image = i / a->slots, slot = i % a->slots, from = image * a->samples + slot;
    int label = 0, truth = -1;
    dc_box box = {0, 0, 0, 0};
    if (slot < dc_ints_in(o, 4)[image]) {
        box = ((const dc_box *)o->in[0])[from];
        label = dc_ints_in(o, 1)[from];
        truth = dc_ints_in(o, 3)[image * a->candidates + dc_ints_in(o, 2)[from]];
    }
    ((int *)o->out[0])[i] = label;
    ((dc_box *)o->out[1])[i] = box;
    ((int *)o->out[2])[i] = truth;
}

/* Targets. Many cells are covered by exactly half, so every sum is in the order of mmcv's RoIAlign,
 * and rounds as it does. */

/* One cell of a grid, along one axis of an image. */
typedef struct {
    float start, size;
    int samples, pixels;
} dc_mask_cell;

DC_HOST_DEVICE dc_mask_cell dc_mask_cell_of(float low, float high, int cell, int cells,
                                            int pixels) {
    float start = dc_clamp(low, 0, (float)pixels) - 0.5f;
    float size = (dc_clamp(high, 0, (float)pixels) - 0.5f - start) / (float)cells;
    dc_mask_cell c = {start + (float)cell * size, size, (int)fmaxf(ceilf(size), 0), pixels};
    return c;
}

/* Returns the pixel before a sample, and gives the next one's share. */
DC_HOST_DEVICE int dc_mask_sample(dc_mask_cell c, int sample, float *share) {
    float at = c.start + ((float)sample + 0.5f) * c.size / (float)c.samples;
    at = dc_clamp(at, 0, (float)(c.pixels - 1));
    *share = at - floorf(at);
    return (int)at;
}

DC_HOST_DEVICE float dc_mask_cover(const uint32_t *words, dc_bitmap b, dc_mask_cell across,
                                   dc_mask_cell down) {
    float sum = 0, below, right;
    for (int i = 0; i < down.samples; i++) {
        int y = dc_mask_sample(down, i, &below);
        for (int j = 0; j < across.samples; j++) {
            int x = dc_mask_sample(across, j, &right);
            sum += (1 - below) * (1 - right) * (float)dc_bitmap_at(words, b, x, y) +
                   (1 - below) * right * (float)dc_bitmap_at(words, b, x + 1, y) +
                   below * (1 - right) * (float)dc_bitmap_at(words, b, x, y + 1) +
                   below * right * (float)dc_bitmap_at(words, b, x + 1, y + 1);
        }
    }
    return sum / (float)DC_MAX(down.samples * across.samples, 1);
}

/* In: boxes, truth, bytes, frames. */
DC_HOST_DEVICE void dc_mask_targets_at(const dc_operands *o, const dc_mask_attrs *a, int i) {
    int column = i % a->width, row = i / a->width % a->height, roi = i / a->width / a->height;
    int truth = dc_ints_in(o, 1)[roi];
    float cover = 0;
    if (truth >= 0) {
        const dc_frame *frame = (const dc_frame *)o->in[3] + roi / a->slots;
        const uint32_t *words = (const uint32_t *)o->in[2] + frame->first_mask_word;
        dc_box box = ((const dc_box *)o->in[0])[roi];
        cover =
            dc_mask_cover(words, ((const dc_bitmap *)words)[truth],
                          dc_mask_cell_of(box.x1, box.x2, column, a->width, frame->padded_width),
                          dc_mask_cell_of(box.y1, box.y2, row, a->height, frame->padded_height));
    }
    dc_floats_out(o, 0)[i] = cover >= 0.5f ? 1.0f : 0.0f;
}

/* The class of the box that a cell belongs to. In: any, labels. */
DC_HOST_DEVICE int dc_mask_class(const dc_operands *o, const dc_mask_attrs *a, int cell) {
    int label = dc_ints_in(o, 1)[cell / (a->height * a->width)];
    return DC_MIN(DC_MAX(label, 0), a->channels - 1);
}

DC_HOST_DEVICE float dc_mask_sigmoid(float x) {
    float small = expf(-fabsf(x));
    return (x > 0 ? 1 : small) / (1 + small);
}

/* In: logits, labels. */
DC_HOST_DEVICE void dc_pick_class_at(const dc_operands *o, const dc_mask_attrs *a, int i) {
    float x = dc_floats_in(o, 0)[i * a->channels + dc_mask_class(o, a, i)];
    dc_floats_out(o, 0)[i] = a->sigmoid ? dc_mask_sigmoid(x) : x;
}

/* In: dy, labels. */
DC_HOST_DEVICE void dc_pick_class_grad_at(const dc_operands *o, const dc_mask_attrs *a, int i) {
    int cell = i / a->channels;
    bool picked = i % a->channels == dc_mask_class(o, a, cell);
    dc_floats_out(o, 0)[i] = picked ? dc_floats_in(o, 0)[cell] : 0;
}

/* In: logits, targets, counts, and for the gradient dy. Out: a cell's part of the loss, or of the
 * gradient. */
DC_HOST_DEVICE void dc_mask_terms_at(const dc_operands *o, const dc_mask_attrs *a, int i) {
    const int *count = dc_ints_in(o, 2);
    int cells = a->height * a->width, roi = i / cells, boxes = 0;
    float term = 0;
    if (roi % a->slots < count[roi / a->slots]) {
        for (int image = 0; image < a->images; image++) boxes += count[image];
        float sign = dc_floats_in(o, 1)[i] > 0 ? -1.0f : 1.0f, wrong = sign * dc_floats_in(o, 0)[i];
        term = o->in[3] ? dc_floats_in(o, 3)[i] * sign * dc_mask_sigmoid(wrong)
                        : fmaxf(wrong, 0) + log1pf(expf(-fabsf(wrong)));
        term *= a->weight / ((float)boxes * (float)cells);
    }
    dc_floats_out(o, 0)[i] = term;
}

/* In: boxes, frames. */
DC_HOST_DEVICE void dc_boxes_resized_at(const dc_operands *o, const dc_mask_attrs *a, int i) {
    const dc_frame *frame = (const dc_frame *)o->in[1] + i / 4 / a->slots;
    double factor = i % 2 ? (double)frame->height / frame->source_height
                          : (double)frame->width / frame->source_width;
    dc_floats_out(o, 0)[i] = dc_floats_in(o, 0)[i] * (float)factor;
}

DC_DECLARE_KERNELS(dc_take_positives);
DC_DECLARE_KERNELS(dc_mask_targets);
DC_DECLARE_KERNELS(dc_pick_class);
DC_DECLARE_KERNELS(dc_pick_class_grad);
DC_DECLARE_KERNELS(dc_mask_terms);
DC_DECLARE_KERNELS(dc_boxes_resized);

#endif
