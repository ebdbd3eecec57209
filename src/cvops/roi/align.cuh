/* RoIAlign's forward pass, for floats and for bytes. A block takes an RoI, and a thread some
 * channels of a column of its bins. The thread goes down the rows of cells, and sums each across
 * the column once, since neighbouring bins share only their last two rows.
 *
 * `Cells` has the types `raw`, for a thread's channels of a cell as they lie in memory, and `sum`.
 * Its add(sum, x, weight) takes either. IN_FLIGHT is the number of raws that are loaded together.
 */
#ifndef DC_CVOPS_ROI_ALIGN_CUH
#define DC_CVOPS_ROI_ALIGN_CUH

#include "cvops/roi/roi_kernels.h"
#include "nn/vector.cuh"

enum { DC_ALIGN_COLUMNS = 7, DC_ALIGN_CHANNELS = 256 }; /* the most that a block takes */

/* `x` is the first cell of the image's map. The pitches count raws. */
template <typename Cells, typename Store>
static DC_INLINE void dc_align_column(const typename Cells::raw *x, int row_pitch, int pitch,
                                      const dc_roi_footprints &f, int roi, int column, dc_span bins,
                                      Store store) {
    using raw = typename Cells::raw;
    using sum = typename Cells::sum;
    constexpr int IN_FLIGHT = Cells::IN_FLIGHT;
    const dc_span columns = dc_roi_cells(&f.x, roi, column);
    const float *across = dc_roi_weights(&f.x, roi, column) + columns.first;
    const int width = dc_span_size(columns);
    float weights[IN_FLIGHT];
    DC_UNROLLED (c, IN_FLIGHT) weights[c] = c < width ? __ldg(across + c) : 0;
    x += columns.first * pitch;

    const auto sum_across = [&](const raw *first) {
        raw cells[IN_FLIGHT];
        sum total = {};
        DC_UNROLLED (c, IN_FLIGHT)
            if (c == 0 || c < width) cells[c] = first[c * pitch];
        DC_UNROLLED (c, IN_FLIGHT) {
            if (c > 0 && c >= width) return total;
            Cells::add(total, cells[c], weights[c]);
        }
#pragma unroll 1
        for (int c = IN_FLIGHT; c < width; c++)
            Cells::add(total, first[c * pitch], __ldg(across + c));
        return total;
    };

    sum older = {}, newer = {}; /* the two rows before `next` */
#pragma unroll 1
    for (int bin = bins.first, next = 0; bin < bins.end; bin++) {
        const dc_span rows = dc_roi_cells(&f.y, roi, bin);
        next = max(next, rows.first);
        const float *weight = dc_roi_weights(&f.y, roi, bin) + next;
        const raw *row = x + next * row_pitch;
        sum total = {};
        if (rows.first <= next - 2) Cells::add(total, older, __ldg(weight - 2));
        if (rows.first <= next - 1) Cells::add(total, newer, __ldg(weight - 1));
#pragma unroll 1
        for (; next < rows.end; next++, row += row_pitch) {
            const float own = __ldg(weight++);
            older = newer;
            newer = sum_across(row);
            Cells::add(total, newer, own);
        }
        store(total);
    }
}

/* Where the RoIs are too few to even out their sizes, two blocks take half of one's bins each. */
DC_HOST_DEVICE bool dc_align_halves(const dc_roi_attrs &a) {
    return a.maps.images * a.slots <= 2048;
}

template <typename Cells> struct dc_align_shape {
    dim3 block, grid;

    dc_align_shape(const dc_roi_attrs &a)
        : block(DC_ALIGN_CHANNELS / Cells::CHANNELS, DC_MIN(a.options.width, DC_ALIGN_COLUMNS)),
          grid(a.maps.images * a.slots << dc_align_halves(a),
               DC_CEIL_DIV(a.options.width, DC_ALIGN_COLUMNS),
               DC_CEIL_DIV(a.maps.channels, DC_ALIGN_CHANNELS)) {}
};

/* finish(the place in y, its sum, the level) stores a raw. The kernel is bound by its instructions,
 * and needs far fewer if it knows that the maps are USUAL, with DC_ALIGN_CHANNELS channels. */
template <typename Cells, bool USUAL, typename Finish>
static DC_INLINE void dc_align_roi(void *y, const dc_maps &maps, const dc_roi_footprints &f,
                                   const dc_roi_attrs &a, Finish finish) {
    using raw = typename Cells::raw;
    const int halves = dc_align_halves(a), part = blockIdx.x & halves;
    const dc_span bins = {(uint16_t)(f.y.bins * part >> halves),
                          (uint16_t)(f.y.bins * (part + 1) >> halves)};
    const int roi = blockIdx.x >> halves, column = blockIdx.y * blockDim.y + threadIdx.y;
    const int own = blockIdx.z * blockDim.x + threadIdx.x;
    const int pitch = (USUAL ? DC_ALIGN_CHANNELS : a.maps.channels) / Cells::CHANNELS;
    if (column >= f.x.bins || own >= pitch) return;
    const int level = dc_level_of_row(&a.maps, f.extents[roi].rows.first);
    const raw *x = (const raw *)maps.level[level] +
                   dc_cell_offset(&a.maps, level, roi / a.slots, 0, 0) / Cells::CHANNELS;
    raw *to = (raw *)y + ((roi * f.y.bins + bins.first) * f.x.bins + column) * pitch + own;
    dc_align_column<Cells>(x + own, a.maps.columns[level] * pitch, pitch, f, roi, column, bins,
                           [&](const typename Cells::sum &sum) {
                               finish(to, sum, level);
                               to += f.x.bins * pitch;
                           });
}

#endif
