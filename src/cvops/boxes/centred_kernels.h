#ifndef DC_CVOPS_BOXES_CENTRED_KERNELS_H
#define DC_CVOPS_BOXES_CENTRED_KERNELS_H

#include <math.h>

#include "autograd/core/each.h"

/* in: boxes, deltas. Value i | 2 is the side along the same axis as value i. */
DC_HOST_DEVICE void dc_move_boxes_at(const dc_operands *o, const int *unused, int i) {
    const float *boxes = dc_floats_in(o, 0), delta = dc_floats_in(o, 1)[i];
    (void)unused;
    dc_floats_out(o, 0)[i] = i & 2 ? boxes[i] * expf(delta) : boxes[i] + boxes[i | 2] * delta;
}

/* in: boxes, deltas, dy. out: the gradients of the first two. */
DC_HOST_DEVICE void dc_move_boxes_grad_at(const dc_operands *o, const int *unused, int i) {
    const float *boxes = dc_floats_in(o, 0), *deltas = dc_floats_in(o, 1), *dy = dc_floats_in(o, 2);
    const float own = i & 2 ? dy[i] * expf(deltas[i]) : dy[i];
    (void)unused;
    dc_floats_out(o, 0)[i] = i & 2 ? own + dy[i - 2] * deltas[i - 2] : own;
    dc_floats_out(o, 1)[i] = own * boxes[i | 2];
}

typedef struct {
    int width;
    dc_dtype dtype; /* of the waves, or of their gradient */
} dc_waves_attrs;

/* Exchanges the places of a box's x and y. */
DC_HOST_DEVICE int dc_y_first(int i) {
    return i & 2 ? i : i ^ 1;
}

DC_HOST_DEVICE float dc_wave_rate(int wave, int width) {
    const float turn = 6.283185307179586f, log2_of_10000 = 13.287712379549449f;
    return turn * exp2f(-log2_of_10000 * (float)(wave & ~1) / (float)width);
}

/* in: boxes. */
DC_HOST_DEVICE void dc_box_waves_at(const dc_operands *o, const dc_waves_attrs *a, int i) {
    const int wave = i % a->width;
    const float angle = dc_floats_in(o, 0)[dc_y_first(i / a->width)] * dc_wave_rate(wave, a->width);
    dc_store_float(o->out[0], a->dtype, i, wave % 2 ? cosf(angle) : sinf(angle));
}

/* in: boxes, dy. */
DC_HOST_DEVICE void dc_box_waves_grad_at(const dc_operands *o, const dc_waves_attrs *a, int i) {
    const int first = dc_y_first(i) * a->width;
    float sum = 0;
    for (int wave = 0; wave < a->width; wave += 2) {
        const float rate = dc_wave_rate(wave, a->width);
        const float angle = dc_floats_in(o, 0)[i] * rate, sine = sinf(angle), cosine = cosf(angle);
        sum += rate * (dc_load_float(o->in[1], a->dtype, first + wave) * cosine -
                       dc_load_float(o->in[1], a->dtype, first + wave + 1) * sine);
    }
    dc_floats_out(o, 0)[i] = sum;
}

DC_DECLARE_KERNELS(dc_move_boxes);
DC_DECLARE_KERNELS(dc_move_boxes_grad);
DC_DECLARE_KERNELS(dc_box_waves);
DC_DECLARE_KERNELS(dc_box_waves_grad);

#endif
