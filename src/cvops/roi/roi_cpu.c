#include "cvops/roi/roi_trace.h"

static void trace_axis(const dc_roi_axis *axis, int roi, dc_roi_side side) {
    for (int bin = 0; bin < axis->bins; bin++) dc_roi_trace_bin(axis, roi, side, bin, 0, 1);
    dc_roi_trace_cells(axis, roi, side, 0, 1);
}

void dc_roi_trace_cpu(const dc_launch *k) {
    const dc_roi_attrs *a = k->attrs;
    dc_roi_footprints f = dc_roi_footprints_at(k->out[0], a);
    for (int roi = 0; roi < a->maps.images * a->slots; roi++) {
        dc_roi_geometry g = dc_roi_measure(a, k->in[0], k->in[1], roi);
        trace_axis(&f.y, roi, g.y);
        trace_axis(&f.x, roi, g.x);
        f.extents[roi] = (dc_roi_extent){dc_roi_all_cells(&f.y, roi, a->maps.first_row[g.level]),
                                         dc_roi_all_cells(&f.x, roi, 0)};
    }
}

/* Where a bin and a cell meet. */
typedef struct {
    const float *x; /* the level's map, in a forward pass */
    float *dx;      /* its gradient, in a backward pass */
    int cell, bin;  /* the offsets of their channels, in the map and in the output */
    int channels;
    float weight; /* RoIAlign's */
} meeting;

typedef void meeting_fn(const dc_launch *k, meeting m);

/* Visits the meetings in one row of an RoI's cells, each bin's from left to right. */
static void visit_row(const dc_launch *k, float *dx, int roi, int level, int row,
                      meeting_fn *visit) {
    const dc_roi_attrs *a = k->attrs;
    dc_roi_footprints f = dc_roi_footprints_at(k->in[DC_ROI_IN_FOOTPRINTS], a);
    meeting m = {.x = k->in[level], .dx = dx, .channels = a->maps.channels};
    dc_span bins = dc_roi_bins(&f.y, roi, row);
    for (int i = bins.first; i < bins.end; i++)
        for (int j = 0; j < f.x.bins; j++) {
            dc_span columns = dc_roi_cells(&f.x, roi, j);
            m.bin = ((roi * f.y.bins + i) * f.x.bins + j) * m.channels;
            for (int column = columns.first; column < columns.end; column++) {
                m.cell = dc_cell_offset(&a->maps, level, roi / a->slots, row, column);
                if (a->aligned)
                    m.weight =
                        dc_roi_weights(&f.y, roi, i)[row] * dc_roi_weights(&f.x, roi, j)[column];
                visit(k, m);
            }
        }
}

/* A forward pass: each thread owns some RoIs. */
static void visit_by_roi(const dc_launch *k, meeting_fn *visit) {
    const dc_roi_attrs *a = k->attrs;
    const dc_roi_extent *extents = dc_roi_footprints_at(k->in[DC_ROI_IN_FOOTPRINTS], a).extents;
    memset(k->out[0], 0, dc_spec_size(k->out_spec[0]));
#pragma omp parallel for schedule(dynamic, 4)
    for (int roi = 0; roi < a->maps.images * a->slots; roi++) {
        dc_span rows = extents[roi].rows;
        int level = dc_level_of_row(&a->maps, rows.first);
        for (int row = rows.first; row < rows.end; row++)
            visit_row(k, NULL, roi, level, row - a->maps.first_row[level], visit);
    }
}

/* A backward pass: each thread owns some rows of the maps. */
static void visit_by_row(const dc_launch *k, meeting_fn *visit) {
    const dc_roi_attrs *a = k->attrs;
    const dc_pyramid_shape *maps = &a->maps;
    const dc_roi_extent *extents = dc_roi_footprints_at(k->in[DC_ROI_IN_FOOTPRINTS], a).extents;
    dc_map_grads grads = dc_map_grads_of(k, maps);
#pragma omp parallel for collapse(2) schedule(dynamic)
    for (int image = 0; image < maps->images; image++)
        for (int stacked = 0; stacked < maps->first_row[maps->levels]; stacked++) {
            int level = dc_level_of_row(maps, stacked), row = stacked - maps->first_row[level];
            float *dx = grads.level[level];
            if (!dx) continue;
            if (!grads.adds[level])
                memset(dx + dc_cell_offset(maps, level, image, row, 0), 0,
                       sizeof *dx * maps->columns[level] * maps->channels);
            for (int roi = image * a->slots; roi < (image + 1) * a->slots; roi++)
                if (dc_span_has(extents[roi].rows, stacked))
                    visit_row(k, dx, roi, level, row, visit);
        }
}

static void add_weighted(float *sum, const float *x, meeting m) {
#pragma omp simd
    for (int c = 0; c < m.channels; c++) sum[c] += m.weight * x[c];
}

static void align(const dc_launch *k, meeting m) {
    add_weighted((float *)k->out[0] + m.bin, m.x + m.cell, m);
}

static void align_grad(const dc_launch *k, meeting m) {
    const float *dy = k->in[DC_ROI_IN_DY];
    add_weighted(m.dx + m.cell, dy + m.bin, m);
}

static void pool(const dc_launch *k, meeting m) {
    const float *x = m.x + m.cell;
    float *y = (float *)k->out[0] + m.bin;
    int *winners = (int *)k->out[1] + m.bin;
    for (int c = 0; c < m.channels; c++)
        if (winners[c] < 0 || x[c] > y[c]) {
            y[c] = x[c];
            winners[c] = m.cell;
        }
}

static void pool_grad(const dc_launch *k, meeting m) {
    const float *dy = (const float *)k->in[DC_ROI_IN_DY] + m.bin;
    const int *winners = (const int *)k->in[DC_ROI_IN_WINNERS] + m.bin;
    float *dx = m.dx + m.cell;
    for (int c = 0; c < m.channels; c++)
        if (winners[c] == m.cell) dx[c] += dy[c];
}

void dc_roi_align_cpu(const dc_launch *k) {
    visit_by_roi(k, align);
}

void dc_roi_align_grad_cpu(const dc_launch *k) {
    visit_by_row(k, align_grad);
}

void dc_roi_pool_cpu(const dc_launch *k) {
    memset(k->out[1], -1, dc_spec_size(k->out_spec[1]));
    visit_by_roi(k, pool);
}

void dc_roi_pool_grad_cpu(const dc_launch *k) {
    visit_by_row(k, pool_grad);
}
