/* RoIAlign and RoIPool both start by tracing each RoI's footprint: its level, and along each axis
 * which cells meet which bins. Forward and backward passes then read these tables. */
#ifndef DC_CVOPS_ROI_ROI_KERNELS_H
#define DC_CVOPS_ROI_ROI_KERNELS_H

#include "cvops/pyramid.h"
#include "cvops/roi/roi.h"
#include "nn/quantization.h"

typedef struct {
    dc_pyramid_shape maps;
    dc_roi_options options;
    int slots;                   /* K */
    int most_rows, most_columns; /* of any level */
    bool aligned;                /* RoIAlign, not RoIPool */
} dc_roi_attrs;

/* From `first` to below `end`. */
typedef struct DC_ALIGNED(4) {
    uint16_t first, end;
} dc_span;

DC_HOST_DEVICE int dc_span_size(dc_span span) {
    return span.end - span.first;
}

DC_HOST_DEVICE bool dc_span_has(dc_span span, int i) {
    return (i >= span.first) & (i < span.end);
}

/* All the cells that an RoI meets. The rows are stacked ones, so they also tell the level. */
typedef struct DC_ALIGNED(8) {
    dc_span rows, columns;
} dc_roi_extent;

/* One axis of all R = N*K RoIs. */
typedef struct {
    int bins, cells;
    dc_span *cells_of_bin; /* [R,bins] */
    dc_span *bins_of_cell; /* [R,cells], known up to one cell outside the extent */
    float *weights;        /* [R,cells+2*bins]; see dc_roi_weights */
} dc_roi_axis;

typedef struct {
    dc_roi_extent *extents; /* [R] */
    dc_roi_axis y, x;
} dc_roi_footprints;

DC_HOST_DEVICE dc_span dc_roi_cells(const dc_roi_axis *axis, int roi, int bin) {
    return axis->cells_of_bin[roi * axis->bins + bin];
}

DC_HOST_DEVICE dc_span dc_roi_bins(const dc_roi_axis *axis, int roi, int cell) {
    return axis->bins_of_cell[roi * axis->cells + cell];
}

/* RoIAlign is separable: a cell's weight in a bin is the product of one for each axis. This gives a
 * bin's, indexed by cell. Neighbouring bins share at most two cells, so they pack this tightly. */
DC_HOST_DEVICE float *dc_roi_weights(const dc_roi_axis *axis, int roi, int bin) {
    return axis->weights + roi * (axis->cells + 2 * axis->bins) + 2 * bin;
}

/* The footprints are one tensor, i32 [R,this]. */
static inline int dc_roi_footprint_words(const dc_roi_attrs *a) {
    return 2 + 3 * (a->options.height + a->options.width) + 2 * (a->most_rows + a->most_columns);
}

static inline dc_roi_axis dc_roi_axis_at(void *memory, int rois, int bins, int cells) {
    dc_span *spans = (dc_span *)memory;
    dc_roi_axis axis = {bins, cells, spans, spans + rois * bins,
                        (float *)(spans + rois * (bins + cells))};
    return axis;
}

static inline dc_roi_footprints dc_roi_footprints_at(const void *memory, const dc_roi_attrs *a) {
    int rois = a->maps.images * a->slots;
    dc_roi_footprints f;
    f.extents = (dc_roi_extent *)memory;
    f.y = dc_roi_axis_at(f.extents + rois, rois, a->options.height, a->most_rows);
    f.x = dc_roi_axis_at(f.y.weights + rois * (f.y.cells + 2 * f.y.bins), rois, a->options.width,
                         a->most_columns);
    return f;
}

/* The inputs after the maps, or after their gradients. Only gradient ops have dy, and only
 * RoIPool's has the winners: for each output, the dc_cell_offset of its maximum, or -1. */
enum { DC_ROI_IN_FOOTPRINTS = DC_MAX_LEVELS, DC_ROI_IN_DY, DC_ROI_IN_WINNERS };

typedef struct {
    dc_roi_attrs roi;
    dc_byte_format format;
    float factor[DC_MAX_LEVELS]; /* each map's scale over the result's */
} dc_quantized_roi_attrs;

bool dc_roi_align_lower(dc_lowering *l);

DC_DECLARE_KERNELS(dc_quantized_roi_align);
DC_DECLARE_KERNELS(dc_roi_trace); /* in: boxes, count */
DC_DECLARE_KERNELS(dc_roi_align);
DC_DECLARE_KERNELS(dc_roi_align_grad);
DC_DECLARE_KERNELS(dc_roi_pool); /* out: maxima, winners */
DC_DECLARE_KERNELS(dc_roi_pool_grad);

#endif
