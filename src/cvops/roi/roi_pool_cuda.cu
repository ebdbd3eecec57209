#include "autograd/core/kernel.cuh"
#include "cvops/roi/roi_kernels.h"
#include "cvops/roi/roi_trace.h"

/* A thread for each output. */
template <typename T>
static __global__ void pool(T *y, int *winners, int count, const __grid_constant__ dc_maps maps,
                            const __grid_constant__ dc_roi_footprints f,
                            const __grid_constant__ dc_roi_attrs a) {
    DC_GRID_FOR (at, count) {
        int bin = at / a.maps.channels, roi = bin / (f.y.bins * f.x.bins), winner = -1;
        int level = dc_level_of_row(&a.maps, f.extents[roi].rows.first);
        dc_span rows = dc_roi_cells(&f.y, roi, bin / f.x.bins % f.y.bins);
        dc_span columns = dc_roi_cells(&f.x, roi, bin % f.x.bins);
        const T *x = (const T *)maps.level[level] + at % a.maps.channels;
        float best = 0;
        for (int row = rows.first; row < rows.end; row++)
            for (int column = columns.first; column < columns.end; column++) {
                int cell = dc_cell_offset(&a.maps, level, roi / a.slots, row, column);
                if (winner < 0 || (float)x[cell] > best) {
                    best = (float)x[cell];
                    winner = cell;
                }
            }
        y[at] = (T)best;
        winners[at] = winner;
    }
}

void dc_roi_pool_cuda(const dc_launch *k) {
    const dc_roi_attrs &a = DC_ATTRS_AS(dc_roi_attrs, k);
    DC_WITH_TYPE(k->out_spec[0].dtype, T,
                 pool<<<dc_grid(k->count), DC_BLOCK, 0, dc_stream(k)>>>(
                     (T *)k->out[0], (int *)k->out[1], k->count, dc_maps_of(k),
                     dc_roi_footprints_at(k->in[DC_ROI_IN_FOOTPRINTS], &a), a));
}

/* A thread for eight channels of a cell, which looks for the bins that it won. */
template <typename T>
static __global__ void pool_grad(const __grid_constant__ dc_map_grads grads, const T *dy,
                                 const int *winners, const __grid_constant__ dc_roi_footprints f,
                                 const __grid_constant__ dc_roi_attrs a) {
    int stacked = blockIdx.y, level = dc_level_of_row(&a.maps, stacked), image = blockIdx.z;
    int row = stacked - a.maps.first_row[level], channels = a.maps.channels;
    int along = 8 * (blockIdx.x * blockDim.x + threadIdx.x);
    int column = along / channels, channel = along % channels;
    if (column >= a.maps.columns[level] || !grads.level[level]) return;
    int cell = dc_cell_offset(&a.maps, level, image, row, column);
    T *dx = (T *)grads.level[level] + cell + channel;
    dc_vec8 sum = grads.adds[level] ? dc_load8(dx) : dc_vec8{};
    for (int roi = image * a.slots; roi < (image + 1) * a.slots; roi++) {
        dc_roi_extent extent = f.extents[roi];
        if (!dc_span_has(extent.rows, stacked) || !dc_span_has(extent.columns, column)) continue;
        dc_span rows = dc_roi_bins(&f.y, roi, row), columns = dc_roi_bins(&f.x, roi, column);
        for (int i = rows.first; i < rows.end; i++)
            for (int j = columns.first; j < columns.end; j++) {
                int at = ((roi * f.y.bins + i) * f.x.bins + j) * channels + channel;
                dc_vec8 slope = dc_load8(dy + at);
                for (int c = 0; c < 8; c++)
                    if (winners[at + c] == cell) sum.v[c] += slope.v[c];
            }
    }
    dc_store8(dx, sum);
}

void dc_roi_pool_grad_cuda(const dc_launch *k) {
    const dc_roi_attrs &a = DC_ATTRS_AS(dc_roi_attrs, k);
    dim3 grid(dc_grid(a.most_columns * a.maps.channels / 8), a.maps.first_row[a.maps.levels],
              a.maps.images);
    DC_WITH_TYPE(k->out_spec[0].dtype, T,
                 pool_grad<<<grid, DC_BLOCK, 0, dc_stream(k)>>>(
                     dc_map_grads_of(k, &a.maps), (const T *)k->in[DC_ROI_IN_DY],
                     (const int *)k->in[DC_ROI_IN_WINNERS],
                     dc_roi_footprints_at(k->in[DC_ROI_IN_FOOTPRINTS], &a), a));
}

enum { TRACED_ROIS = 4, BIN_THREADS = 4 };

/* A warp for each axis of each RoI. */
static __global__ void trace(const __grid_constant__ dc_roi_footprints f, const dc_box *boxes,
                             const int *count, const __grid_constant__ dc_roi_attrs a) {
    const int roi = blockIdx.x * TRACED_ROIS + threadIdx.z;
    if (roi >= a.maps.images * a.slots) return;
    const dc_roi_geometry g = dc_roi_measure(&a, boxes, count, roi);
    const dc_roi_axis axis = threadIdx.y ? f.x : f.y;
    const dc_roi_side side = threadIdx.y ? g.x : g.y;
    for (int bin = threadIdx.x / BIN_THREADS; bin < axis.bins; bin += DC_WARP / BIN_THREADS)
        dc_roi_trace_bin(&axis, roi, side, bin, threadIdx.x % BIN_THREADS, BIN_THREADS);
    __syncwarp();
    dc_roi_trace_cells(&axis, roi, side, threadIdx.x, DC_WARP);
    dc_roi_extent &extent = f.extents[roi];
    if (threadIdx.x == 0)
        (threadIdx.y ? extent.columns : extent.rows) =
            dc_roi_all_cells(&axis, roi, threadIdx.y ? 0 : a.maps.first_row[g.level]);
}

void dc_roi_trace_cuda(const dc_launch *k) {
    const dc_roi_attrs &a = DC_ATTRS_AS(dc_roi_attrs, k);
    trace<<<DC_CEIL_DIV(a.maps.images * a.slots, TRACED_ROIS), dim3(DC_WARP, 2, TRACED_ROIS), 0,
            dc_stream(k)>>>(dc_roi_footprints_at(k->out[0], &a), (const dc_box *)k->in[0],
                            (const int *)k->in[1], a);
}
