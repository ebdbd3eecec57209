#ifndef DC_CVOPS_BOXES_FRAMES_KERNELS_H
#define DC_CVOPS_BOXES_FRAMES_KERNELS_H

#include "autograd/core/each.h"
#include "cvops/preprocess/preprocess.h"

typedef struct {
    int rows, columns;
    float row_step, column_step; /* in pixels */
} dc_cells_attrs;

/* in: frames. */
DC_HOST_DEVICE void dc_cells_inside_at(const dc_operands *o, const dc_cells_attrs *a, int i) {
    const dc_frame *frame = (const dc_frame *)o->in[0] + i / (a->rows * a->columns);
    const int row = i / a->columns % a->rows, column = i % a->columns;
    ((int *)o->out[0])[i] = (float)row * a->row_step < (float)frame->height &&
                            (float)column * a->column_step < (float)frame->width;
}

/* in: frames. out: f32 [N,1,4], as width, height, width and height. */
DC_HOST_DEVICE void dc_frame_sides_at(const dc_operands *o, const bool *of_source, int i) {
    const dc_frame *frame = (const dc_frame *)o->in[0] + i / 4;
    const int width = *of_source ? frame->source_width : frame->width;
    const int height = *of_source ? frame->source_height : frame->height;
    dc_floats_out(o, 0)[i] = (float)(i % 2 ? height : width);
}

typedef struct {
    int candidates, capacity; /* of an image */
} dc_take_attrs;

/* in: the best scores, which are negative in unused places; their indices; and the candidates'
 * boxes and labels. out: scores, boxes and labels. */
DC_HOST_DEVICE void dc_take_detections_at(const dc_operands *o, const dc_take_attrs *a, int i) {
    const float score = dc_floats_in(o, 0)[i];
    const int from = i / a->capacity * a->candidates + ((const int *)o->in[1])[i];
    const bool used = score >= 0;
    dc_floats_out(o, 0)[i] = used ? score : 0;
    for (int j = 0; j < 4; j++)
        dc_floats_out(o, 1)[4 * i + j] = used ? dc_floats_in(o, 2)[4 * from + j] : 0;
    ((int *)o->out[2])[i] = used ? ((const int *)o->in[3])[from] : 0;
}

DC_DECLARE_KERNELS(dc_cells_inside);
DC_DECLARE_KERNELS(dc_frame_sides);
DC_DECLARE_KERNELS(dc_take_detections);

#endif
