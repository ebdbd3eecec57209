/* The geometry behind an RoI's footprint. Whatever a box holds, even NaN, its spans stay within the
 * map and never move backwards from one bin to the next. */
#ifndef DC_CVOPS_ROI_ROI_TRACE_H
#define DC_CVOPS_ROI_ROI_TRACE_H

#include "cvops/boxes/box.h"
#include "cvops/roi/roi_kernels.h"

/* Bounds the work for a box that is far larger than any image. */
enum { DC_MAX_BIN_SAMPLES = 1024 };

/* One side of an RoI, measured in the cells of its level. */
typedef struct {
    float start, bin_size;
    int cells;   /* of the map */
    int samples; /* in each bin; with 0, the RoI meets nothing */
    bool aligned;
} dc_roi_side;

typedef struct {
    int level;
    dc_roi_side y, x;
} dc_roi_geometry;

DC_HOST_DEVICE int dc_roi_level(const dc_roi_options *options, dc_box box) {
    float scale = sqrtf(dc_box_area(box)) / options->finest_scale + 1e-6f;
    int level = 0;
    while (level + 1 < options->levels && scale >= (float)(2 << level)) level++;
    return level;
}

/* `low` and `high` are the box's edges over the stride. */
DC_HOST_DEVICE dc_roi_side dc_roi_side_of(const dc_roi_attrs *a, float low, float high, int bins,
                                          int cells) {
    dc_roi_side side = {0, 0, cells, 1, a->aligned};
    if (a->aligned) {
        side.start = low - 0.5f;
        side.bin_size = (high - 0.5f - side.start) / (float)bins;
        side.samples = a->options.sampling_ratio;
        if (!side.samples)
            side.samples = (int)dc_clamp(ceilf(side.bin_size), 0, DC_MAX_BIN_SAMPLES);
    } else {
        side.start = roundf(low);
        side.bin_size = fmaxf(roundf(high) - side.start + 1, 1) / (float)bins;
    }
    if (!(side.bin_size >= 0 && side.bin_size < INFINITY)) side.samples = 0;
    return side;
}

DC_HOST_DEVICE dc_roi_geometry dc_roi_measure(const dc_roi_attrs *a, const dc_box *boxes,
                                              const int *count, int roi) {
    dc_box box = boxes[roi];
    int level = dc_roi_level(&a->options, box);
    float stride = (float)a->options.stride[level];
    dc_roi_geometry g = {
        level,
        dc_roi_side_of(a, box.y1 / stride, box.y2 / stride, a->options.height, a->maps.rows[level]),
        dc_roi_side_of(a, box.x1 / stride, box.x2 / stride, a->options.width,
                       a->maps.columns[level])};
    if (roi % a->slots >= count[roi / a->slots]) g.y.samples = g.x.samples = 0;
    return g;
}

DC_HOST_DEVICE float dc_roi_sample(dc_roi_side side, int bin, int sample) {
    return side.start + side.bin_size * ((float)bin + ((float)sample + 0.5f) / (float)side.samples);
}

DC_HOST_DEVICE dc_span dc_roi_bin_cells(dc_roi_side side, int bin) {
    float first = 0, end = 0, cells = (float)side.cells;
    if (side.samples && side.aligned) {
        first = floorf(fminf(dc_roi_sample(side, bin, 0), cells - 1));
        end = floorf(fmaxf(dc_roi_sample(side, bin, side.samples - 1), 0)) + 2;
    } else if (side.samples) {
        first = side.start + floorf((float)bin * side.bin_size);
        end = side.start + ceilf((float)(bin + 1) * side.bin_size);
    }
    dc_span span = {(uint16_t)dc_clamp(first, 0, cells), (uint16_t)dc_clamp(end, 0, cells)};
    return span;
}

/* The mean, over a bin's samples, of the share that linear interpolation gives to a cell. */
DC_HOST_DEVICE float dc_roi_cell_weight(dc_roi_side side, int bin, int cell) {
    float sum = 0, cells = (float)side.cells;
    for (int sample = 0; sample < side.samples; sample++) {
        float at = dc_roi_sample(side, bin, sample);
        if (at >= -1 && at <= cells)
            sum += fmaxf(1 - fabsf(dc_clamp(at, 0, cells - 1) - (float)cell), 0);
    }
    return sum / (float)side.samples;
}

/* Writes a bin's cells and weights, or one of several `parts` of them. */
DC_HOST_DEVICE void dc_roi_trace_bin(const dc_roi_axis *axis, int roi, dc_roi_side side, int bin,
                                     int part, int parts) {
    dc_span cells = dc_roi_bin_cells(side, bin);
    if (part == 0) axis->cells_of_bin[roi * axis->bins + bin] = cells;
    for (int cell = cells.first + part; side.aligned && cell < cells.end; cell += parts)
        dc_roi_weights(axis, roi, bin)[cell] = dc_roi_cell_weight(side, bin, cell);
}

/* The other two need every bin to have been traced. This numbers the cells from `origin`. */
DC_HOST_DEVICE dc_span dc_roi_all_cells(const dc_roi_axis *axis, int roi, int origin) {
    dc_span all = {(uint16_t)(origin + dc_roi_cells(axis, roi, 0).first),
                   (uint16_t)(origin + dc_roi_cells(axis, roi, axis->bins - 1).end)};
    return all;
}

/* Writes the bins of those cells and of one more on each side, or one of several `parts` of them.
 */
DC_HOST_DEVICE void dc_roi_trace_cells(const dc_roi_axis *axis, int roi, dc_roi_side side, int part,
                                       int parts) {
    const dc_span all = dc_roi_all_cells(axis, roi, 0);
    const int end = DC_MIN(all.end + 1, side.cells);
    for (int cell = DC_MAX(all.first - 1, 0) + part; cell < end; cell += parts) {
        dc_span bins = {0, 0};
        for (int bin = 0; bin < axis->bins; bin++) {
            dc_span cells = dc_roi_cells(axis, roi, bin);
            bins.first += cells.end <= cell;
            bins.end += cells.first <= cell;
        }
        axis->bins_of_cell[roi * axis->cells + cell] = bins;
    }
}

#endif
