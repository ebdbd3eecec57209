/* OpenCV's bilinear resize of 8-bit images, in its fixed-point arithmetic. At exactly half size
 * OpenCV averages 2x2 blocks instead, which rounds the same. */
#ifndef DC_CVOPS_PREPROCESS_PREPROCESS_KERNELS_H
#define DC_CVOPS_PREPROCESS_PREPROCESS_KERNELS_H

#include <math.h>

#include "autograd/core/launch.h"
#include "cvops/preprocess/preprocess.h"

/* The two source rows, or columns, that an output one mixes. The weights add up to 2048. */
typedef struct {
    int offset[2]; /* in bytes; negative where there is no image */
    int weight[2];
    float fraction; /* the second's share, before it is rounded */
} dc_resize_taps;

DC_HOST_DEVICE dc_resize_taps dc_resize_taps_at(int at, int size, int source_size, int pitch) {
    double step = 1 / ((double)size / source_size);
    float position = (float)((at + 0.5) * step - 0.5), fraction = position - floorf(position);
    int before = (int)floorf(position);
    dc_resize_taps taps;
    taps.fraction = fraction;
    for (int i = 0; i < 2; i++) {
        taps.offset[i] = DC_MAX(DC_MIN(before + i, source_size - 1), 0) * pitch;
        taps.weight[i] = (int)rintf(2048 * (i ? fraction : 1 - fraction));
    }
    return taps;
}

/* A frame that is no mosaic has one piece, which fills it. */
DC_HOST_DEVICE dc_frame_piece dc_piece_of(const dc_frame *f, int quadrant) {
    if (f->is_mosaic) return f->pieces[quadrant];
    const dc_frame_piece whole = {
        0,
        f->source_width,
        f->source_height,
        {f->cut_left + f->width + f->cut_right, f->cut_left, f->width, 0},
        {f->cut_top + f->height + f->cut_bottom, f->cut_top, f->height, 0}};
    return whole;
}

/* The first column of the right quadrants, and the first row of the bottom ones. */
DC_HOST_DEVICE int dc_centre_column(const dc_frame *frame) {
    return frame->is_mosaic ? frame->pieces[DC_QUADRANTS - 1].across.place : frame->width;
}

DC_HOST_DEVICE int dc_centre_row(const dc_frame *frame) {
    return frame->is_mosaic ? frame->pieces[DC_QUADRANTS - 1].down.place : frame->height;
}

DC_HOST_DEVICE dc_resize_taps dc_span_taps(const dc_frame_piece *piece, dc_frame_span span, int at,
                                           bool flip, bool of_source_rows) {
    dc_resize_taps taps = {{-1, -1}, {0, 0}, 0};
    at -= span.place;
    if (at < 0 || at >= span.size) return taps;
    taps = dc_resize_taps_at(span.first + (flip ? span.size - 1 - at : at), span.resized,
                             of_source_rows ? piece->source_height : piece->source_width,
                             of_source_rows ? 3 * piece->source_width : 3);
    for (int i = 0; i < 2; i++) taps.offset[i] += of_source_rows ? piece->offset : 0;
    return taps;
}

/* For a row of the network's input. In a transposed frame, they are columns of the source. */
DC_HOST_DEVICE dc_resize_taps dc_row_taps(const dc_frame *frame, int quadrant, int y) {
    const dc_frame_piece piece = dc_piece_of(frame, quadrant);
    return dc_span_taps(&piece, piece.down, y, frame->flip_vertical, !frame->transposed);
}

DC_HOST_DEVICE dc_resize_taps dc_column_taps(const dc_frame *frame, int quadrant, int x) {
    const dc_frame_piece piece = dc_piece_of(frame, quadrant);
    return dc_span_taps(&piece, piece.across, x, frame->flip, frame->transposed);
}

/* OpenCV mixes columns before rows, and the other order would round differently. */
DC_HOST_DEVICE void dc_resize_pixel(const uint8_t *image, dc_resize_taps row, dc_resize_taps column,
                                    float rgb[3]) {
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
}

DC_HOST_DEVICE void dc_blend_pixel(const uint8_t *image, dc_resize_taps row, dc_resize_taps column,
                                   float rgb[3]) {
    for (int c = 0; c < 3; c++) {
        float mixed[2];
        for (int i = 0; i < 2; i++) {
            const uint8_t *line = image + row.offset[i] + c;
            const float left = line[column.offset[0]], right = line[column.offset[1]];
            mixed[i] = left + column.fraction * (right - left);
        }
        rgb[c] = mixed[0] + row.fraction * (mixed[1] - mixed[0]);
    }
}

/* One pixel of the network's input. `image` is the first of the frame's bytes, and `row` and
 * `column` are the source's. */
DC_HOST_DEVICE void dc_preprocess_pixel(const uint8_t *image, dc_resize_taps row,
                                        dc_resize_taps column, const dc_colour_change *colour,
                                        const dc_normalisation *normalisation, float rgb[3]) {
    if ((row.offset[0] | column.offset[0]) < 0)
        rgb[0] = rgb[1] = rgb[2] = DC_MOSAIC_GREY;
    else if (normalisation->unrounded)
        dc_blend_pixel(image, row, column, rgb);
    else
        dc_resize_pixel(image, row, column, rgb);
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
