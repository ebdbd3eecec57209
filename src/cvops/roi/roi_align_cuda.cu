#include "cvops/roi/align.cuh"
#include "cvops/roi/gather.cuh"

template <typename T> struct float_cells {
    static constexpr int CHANNELS = 8, IN_FLIGHT = sizeof(T) == 2 ? 6 : 2;
    using sum = dc_vec8;
    struct raw {
        uint4 parts[sizeof(T) / 2];
    };

    static DC_INLINE void add(sum &to, const sum &x, float weight) {
        dc_accumulate8(to, x, weight);
    }

    static DC_INLINE void add(sum &to, raw x, float weight) {
        add(to, dc_load8((const T *)&x), weight);
    }
};

template <typename T, bool USUAL>
static __global__ void __launch_bounds__(DC_ALIGN_COLUMNS *DC_WARP, 4)
    align(T *y, const __grid_constant__ dc_maps maps, const __grid_constant__ dc_roi_footprints f,
          const __grid_constant__ dc_roi_attrs a) {
    dc_align_roi<float_cells<T>, USUAL>(
        y, maps, f, a, [](void *to, const dc_vec8 &sum, int) { dc_store8((T *)to, sum); });
}

void dc_roi_align_cuda(const dc_launch *k) {
    const dc_roi_attrs &a = DC_ATTRS_AS(dc_roi_attrs, k);
    const dc_align_shape<float_cells<float>> shape(a);
    const bool is_usual = a.maps.channels == DC_ALIGN_CHANNELS;
    DC_WITH_TYPE(k->out_spec[0].dtype, T,
                 const auto kernel = is_usual ? align<T, sizeof(T) == 2> : align<T, false>;
                 kernel<<<shape.grid, shape.block, 0, dc_stream(k)>>>(
                     (T *)k->out[0], dc_maps_of(k),
                     dc_roi_footprints_at(k->in[DC_ROI_IN_FOOTPRINTS], &a), a));
}

/* In the backward pass a warp owns a strip of cells in one row, and a block the strips of a few
 * rows. A longer strip saves loads, but makes the warps under a pile of RoIs take longer, and would
 * need more cells traced. */
enum { STRIP = 2, ROWS = 4, BACKWARD_THREADS = ROWS * DC_WARP, BACKWARD_IN_FLIGHT = 8 };

struct strip {
    int row, columns[STRIP]; /* past the map's edge, its last column again */
};

/* The bins of one RoI that meet a strip. */
struct strip_bins {
    dc_span rows, columns[STRIP];

    __device__ strip_bins(const dc_roi_footprints &f, int roi, const strip &s) {
        rows = dc_roi_bins(&f.y, roi, s.row);
        for (int c = 0; c < STRIP; c++) columns[c] = dc_roi_bins(&f.x, roi, s.columns[c]);
    }
    __device__ unsigned width() const {
        return columns[STRIP - 1].end - columns[0].first;
    }
    __device__ int count() const {
        return dc_span_size(rows) * width();
    }
};

/* The term for the `nth` of those bins. */
static __device__ __forceinline__ dc_term<STRIP> strip_term(const dc_roi_footprints &f, int roi,
                                                            const strip &s, int nth, int channels) {
    strip_bins bins(f, roi, s);
    int i = bins.rows.first + nth / bins.width(), j = bins.columns[0].first + nth % bins.width();
    dc_term<STRIP> term = {((roi * f.y.bins + i) * f.x.bins + j) * channels, {}};
    float row_weight = dc_roi_weights(&f.y, roi, i)[s.row];
    for (int c = 0; c < STRIP; c++)
        if (dc_span_has(bins.columns[c], j))
            term.weight[c] = dc_roi_weights(&f.x, roi, j)[s.columns[c]];
    for (int c = 0; c < STRIP; c++) term.weight[c] *= row_weight;
    return term;
}

/* The sum over the lanes below this one. */
static __device__ __forceinline__ int sum_before(int value) {
    int sum = value;
#pragma unroll
    for (unsigned step = 1; step < DC_WARP; step *= 2) {
        int below = __shfl_up_sync(DC_ALL_LANES, sum, step);
        if (threadIdx.x >= step) sum += below;
    }
    return sum - value;
}

/* The last lane whose `start` is at most `target`; starts rise from 0. */
static __device__ __forceinline__ int last_lane_from(int start, int target) {
    int lane = 0;
#pragma unroll
    for (int step = DC_WARP / 2; step; step /= 2)
        if (__shfl_sync(DC_ALL_LANES, start, lane + step) <= target) lane += step;
    return lane;
}

/* Adds the bins of up to 32 RoIs. They are numbered in one run and dealt out to the lanes, so the
 * loads stay in flight from one RoI to the next. */
template <typename T>
static __device__ __forceinline__ void add_rois(dc_vec8 (&sums)[STRIP], const T *dy,
                                                const dc_roi_footprints &f, const strip &s,
                                                const int *rois, int count, int channels) {
    int bins = (int)threadIdx.x < count ? strip_bins(f, rois[threadIdx.x], s).count() : 0;
    int start = sum_before(bins), total = __shfl_sync(DC_ALL_LANES, start + bins, DC_WARP - 1);
    for (int first = 0; first < total; first += DC_WARP) {
        int mine = min(first + (int)threadIdx.x, total - 1), owner = last_lane_from(start, mine);
        int nth = mine - __shfl_sync(DC_ALL_LANES, start, owner);
        dc_add_terms<BACKWARD_IN_FLIGHT>(sums, dy, strip_term(f, rois[owner], s, nth, channels),
                                         total - first);
    }
}

template <typename T>
static __global__ void __launch_bounds__(BACKWARD_THREADS, 5)
    align_grad(const __grid_constant__ dc_map_grads grads, const T *dy,
               const __grid_constant__ dc_roi_footprints f,
               const __grid_constant__ dc_roi_attrs a) {
    __shared__ int lists[ROWS][DC_SELECT_LIMIT];
    /* Coarse levels have the most RoIs over each cell, so they start first. */
    int stacked = a.maps.first_row[a.maps.levels] - 1 - (int)(blockIdx.y * ROWS + threadIdx.y);
    int level = dc_level_of_row(&a.maps, stacked), left = blockIdx.x * STRIP, image = blockIdx.z;
    int columns = a.maps.columns[level], channels = a.maps.channels, *list = lists[threadIdx.y];
    if (stacked < 0 || left >= columns || !grads.level[level]) return;
    strip s = {stacked - a.maps.first_row[level], {}};
    for (int c = 0; c < STRIP; c++) s.columns[c] = min(left + c, columns - 1);
    auto meets = [&](int roi) {
        dc_roi_extent e = f.extents[roi];
        return dc_span_has(e.rows, stacked) & (e.columns.first < left + STRIP) &
               (e.columns.end > left);
    };
    T *dx = (T *)grads.level[level] + dc_cell_offset(&a.maps, level, image, s.row, left);
    for (int slab = 0; slab < channels; slab += DC_WARP_CHANNELS) {
        dc_vec8 sums[STRIP] = {};
        for (int roi = image * a.slots, end = roi + a.slots; roi < end; roi += DC_SELECT_LIMIT) {
            int count = dc_warp_select(list, roi, end, meets);
            for (int i = 0; i < count; i += DC_WARP)
                add_rois(sums, dy + dc_lane_channel(slab, channels), f, s, list + i, count - i,
                         channels);
        }
#pragma unroll
        for (int c = 0; c < STRIP; c++)
            if (left + c < columns)
                dc_store_slab(dx + c * channels, slab, channels, sums[c], grads.adds[level]);
    }
}

void dc_roi_align_grad_cuda(const dc_launch *k) {
    const dc_roi_attrs &a = DC_ATTRS_AS(dc_roi_attrs, k);
    dim3 grid(DC_CEIL_DIV(a.most_columns, STRIP),
              DC_CEIL_DIV(a.maps.first_row[a.maps.levels], ROWS), a.maps.images);
    DC_WITH_TYPE(k->out_spec[0].dtype, T,
                 align_grad<<<grid, dim3(DC_WARP, ROWS), 0, dc_stream(k)>>>(
                     dc_map_grads_of(k, &a.maps), (const T *)k->in[DC_ROI_IN_DY],
                     dc_roi_footprints_at(k->in[DC_ROI_IN_FOOTPRINTS], &a), a));
}
