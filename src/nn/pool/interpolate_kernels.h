/* Interpolation and average pooling make each cell a weighted sum of a rectangle of cells, where a
 * weight is the product of one for the row and one for the column. Their gradients are such sums
 * too. So one kernel serves all: it tabulates each axis's weights, and then gathers. */
#ifndef DC_NN_POOL_INTERPOLATE_KERNELS_H
#define DC_NN_POOL_INTERPOLATE_KERNELS_H

#include <math.h>

#include "nn/pool/resample_kernels.h"

typedef enum { DC_FILTER_NEAREST, DC_FILTER_LINEAR, DC_FILTER_CUBIC, DC_FILTER_BOX } dc_filter;

/* One axis of a forward pass. */
typedef struct {
    dc_filter filter;
    bool align_corners, antialias;
    dc_window box;
    int in, out;
} dc_resize_axis;

typedef struct {
    dc_resize_axis axis[2];
    int taps[2];  /* the most terms of a sum, along each */
    bool is_grad; /* it gathers from the forward pass's output to its input */
    int channels;
} dc_resize_attrs;

/* Coordinates are kept as fractions, so that the host and a GPU find the same spans. */
typedef struct {
    int64_t above, below;
} dc_fraction;

/* The inputs that one output steps over. */
DC_HOST_DEVICE dc_fraction dc_resize_scale(const dc_resize_axis *a) {
    dc_fraction corners = {a->out > 1 ? a->in - 1 : 0, DC_MAX(a->out - 1, 1)};
    dc_fraction edges = {a->in, a->out};
    return a->align_corners ? corners : edges;
}

/* Where an output lies, counting from the middle of the first input. PyTorch's antialiasing aligns
 * the corners in the scale alone. */
DC_HOST_DEVICE dc_fraction dc_resize_position(const dc_resize_axis *a, int index) {
    dc_fraction scale = dc_resize_scale(a);
    int64_t shift = a->align_corners && !a->antialias ? 0 : scale.above - scale.below;
    dc_fraction position = {2 * scale.above * index + shift, 2 * scale.below};
    return position;
}

/* How far the filter is stretched, over the denominator of a position. */
DC_HOST_DEVICE int64_t dc_resize_stretch(const dc_resize_axis *a) {
    dc_fraction scale = dc_resize_scale(a);
    return 2 * (a->antialias ? DC_MAX(scale.above, scale.below) : scale.below);
}

DC_HOST_DEVICE int dc_resize_floor(int64_t above, int64_t below) {
    return (int)(above / below - (above % below < 0));
}

/* The cells under a linear or cubic filter, which may reach past the edges. */
DC_HOST_DEVICE dc_span dc_resize_reach(const dc_resize_axis *a, int index) {
    dc_fraction at = dc_resize_position(a, index);
    int64_t radius = (a->filter == DC_FILTER_CUBIC ? 2 : 1) * dc_resize_stretch(a);
    dc_span span = {dc_resize_floor(at.above - radius, at.below) + 1,
                    dc_resize_floor(at.above + radius, at.below) + 1};
    return span;
}

/* The inputs of one output. Both ends rise with the index. */
DC_HOST_DEVICE dc_span dc_resize_inputs(const dc_resize_axis *a, int index) {
    if (a->filter == DC_FILTER_BOX) return dc_window_inputs(a->box, index, a->in);
    dc_span span;
    if (a->filter == DC_FILTER_NEAREST) { /* in floats, as PyTorch finds it */
        span.begin = DC_MIN((int)((float)index * ((float)a->in / (float)a->out)), a->in - 1);
        span.end = span.begin + 1;
    } else {
        span = dc_resize_reach(a, index);
        span.begin = DC_MAX(span.begin, 0);
        span.end = DC_MIN(span.end, a->in);
    }
    return span;
}

/* The first output whose inputs begin (or end) after `bound`. */
DC_HOST_DEVICE int dc_resize_first_after(const dc_resize_axis *a, int bound, bool by_end) {
    int low = 0, high = a->out;
    while (low < high) {
        int middle = low + (high - low) / 2;
        dc_span span = dc_resize_inputs(a, middle);
        if ((by_end ? span.end : span.begin) > bound)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* The terms of one sum: the inputs of an output, or for a gradient the outputs of an input. */
DC_HOST_DEVICE dc_span dc_resize_terms(const dc_resize_axis *a, int index, bool is_grad) {
    if (!is_grad) return dc_resize_inputs(a, index);
    dc_span span = {dc_resize_first_after(a, index, true), dc_resize_first_after(a, index, false)};
    return span;
}

/* The filter's value at one cell of an output's reach. The cubic is Keys's, with the slope that
 * PyTorch takes from Pillow when it antialiases, and otherwise from OpenCV. */
DC_HOST_DEVICE float dc_resize_filter(const dc_resize_axis *a, int index, int cell) {
    dc_fraction at = dc_resize_position(a, index);
    float x = fabsf((float)(cell * at.below - at.above) / (float)dc_resize_stretch(a));
    float slope = a->antialias ? -0.5f : -0.75f;
    if (a->filter == DC_FILTER_LINEAR) return fmaxf(1 - x, 0);
    if (x < 1) return ((slope + 2) * x - (slope + 3)) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * slope : 0;
}

DC_HOST_DEVICE float dc_resize_filter_sum(const dc_resize_axis *a, int index, int begin, int end) {
    float sum = 0;
    for (int cell = begin; cell < end; cell++) sum += dc_resize_filter(a, index, cell);
    return sum;
}

/* The share of one of its inputs in an output. Antialiasing leaves out the cells past the edges;
 * otherwise they repeat the edge. */
DC_HOST_DEVICE float dc_resize_weight(const dc_resize_axis *a, int index, int input) {
    if (a->filter == DC_FILTER_BOX) return 1 / (float)a->box.size;
    if (a->filter == DC_FILTER_NEAREST) return 1;
    dc_span inside = dc_resize_inputs(a, index), reach = dc_resize_reach(a, index);
    if (a->antialias)
        return dc_resize_filter(a, index, input) /
               dc_resize_filter_sum(a, index, inside.begin, inside.end);
    return dc_resize_filter_sum(a, index, input == 0 ? reach.begin : input,
                                input == a->in - 1 ? reach.end : input + 1);
}

/* The map that a launch reads, and the one that it writes. */
DC_HOST_DEVICE dc_map dc_resize_map(const dc_resize_attrs *a, bool written) {
    bool is_output = written != a->is_grad;
    dc_map map = {is_output ? a->axis[0].out : a->axis[0].in,
                  is_output ? a->axis[1].out : a->axis[1].in, a->channels};
    return map;
}

/* The table lies in scratch memory. It has an entry for each row that is written and then for each
 * column: the span of the terms, and their weights. */
DC_HOST_DEVICE int dc_resize_entry_count(const dc_resize_attrs *a) {
    return dc_resize_map(a, true).height + dc_resize_map(a, true).width;
}

DC_HOST_DEVICE dc_span *dc_resize_span(void *table, int entry) {
    return (dc_span *)table + entry;
}

/* Of an entry's weights, in floats. One past the last entry gives the table's size. */
DC_HOST_DEVICE int64_t dc_resize_offset(const dc_resize_attrs *a, int entry) {
    int64_t rows = DC_MIN(entry, dc_resize_map(a, true).height);
    return 2 * (int64_t)dc_resize_entry_count(a) + rows * a->taps[0] + (entry - rows) * a->taps[1];
}

DC_HOST_DEVICE void dc_resize_tabulate(void *table, const dc_resize_attrs *a, int entry) {
    int rows = dc_resize_map(a, true).height, index = entry < rows ? entry : entry - rows;
    const dc_resize_axis *axis = &a->axis[entry >= rows];
    dc_span span = *dc_resize_span(table, entry) = dc_resize_terms(axis, index, a->is_grad);
    float *weights = (float *)table + dc_resize_offset(a, entry);
    for (int i = span.begin; i < span.end; i++)
        weights[i - span.begin] =
            a->is_grad ? dc_resize_weight(axis, i, index) : dc_resize_weight(axis, index, i);
}

DC_DECLARE_KERNELS(dc_resize);
DC_BEGIN_C
/* The same where a box covers all of the map. It gives each sum many threads. */
void dc_global_average_cuda(const dc_launch *k);
DC_END_C

#endif
