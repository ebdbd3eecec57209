/* OpenCV's bilinear resize of 8-bit images, in its fixed-point arithmetic. At exactly half size
 * OpenCV averages 2x2 blocks instead, which rounds the same. */
#ifndef DC_CVOPS_PREPROCESS_PREPROCESS_KERNELS_H
#define DC_CVOPS_PREPROCESS_PREPROCESS_KERNELS_H

#include <math.h>

#include "autograd/core/launch.h"
#include "cvops/preprocess/preprocess.h"

/* The two source rows, or columns, that an output one mixes. The weights add up to 2048. */
typedef struct {
    int offset[2]; /* in bytes */
    int weight[2];
} dc_resize_taps;

DC_HOST_DEVICE dc_resize_taps dc_resize_taps_at(int at, int size, int source_size, int pitch) {
    double step = 1 / ((double)size / source_size);
    float position = (float)((at + 0.5) * step - 0.5), fraction = position - floorf(position);
    int before = (int)floorf(position);
    dc_resize_taps taps;
    for (int i = 0; i < 2; i++) {
        taps.offset[i] = DC_MAX(DC_MIN(before + i, source_size - 1), 0) * pitch;
        taps.weight[i] = (int)rintf(2048 * (i ? fraction : 1 - fraction));
    }
    return taps;
}

DC_HOST_DEVICE dc_resize_taps dc_row_taps(const dc_frame *frame, int y) {
    int resized = frame->cut_top + frame->height + frame->cut_bottom;
    return dc_resize_taps_at(frame->cut_top + y, resized, frame->source_height,
                             3 * frame->source_width);
}

DC_HOST_DEVICE dc_resize_taps dc_column_taps(const dc_frame *frame, int x) {
    int unflipped = frame->flip ? frame->width - 1 - x : x;
    int resized = frame->cut_left + frame->width + frame->cut_right;
    return dc_resize_taps_at(frame->cut_left + unflipped, resized, frame->source_width, 3);
}

/* One pixel of the network's input. `image` is the first of the source's bytes. */
DC_HOST_DEVICE void dc_preprocess_pixel(const uint8_t *image, dc_resize_taps row,
                                        dc_resize_taps column, const dc_colour_change *colour,
                                        const dc_normalisation *normalisation, float rgb[3]) {
    for (int c = 0; c < 3; c++) {
        int quarters = 0;
        for (int i = 0; i < 2; i++) {
            const uint8_t *line = image + row.offset[i] + c;
            int mixed = column.weight[0] * line[column.offset[0]] +
                        column.weight[1] * line[column.offset[1]];
            quarters += row.weight[i] * (mixed >> 4) >> 16;
        }
        rgb[c] = (float)((quarters + 2) >> 2);
    }
    if (colour->on) dc_colour_apply(colour, rgb);
    if (normalisation->bgr) {
        float red = rgb[0];
        rgb[0] = rgb[2];
        rgb[2] = red;
    }
    for (int c = 0; c < 3; c++) rgb[c] = (rgb[c] - normalisation->mean[c]) / normalisation->std[c];
}

/* in: pixels, frames. attrs: dc_normalisation. */
DC_DECLARE_KERNELS(dc_preprocess);

#endif
