/* Both kernels give a warp to each cell of each window. */
#include "cvops/roi/gather.cuh"
#include "cvops/roi/patches_kernels.h"

enum { WARPS = 4, THREADS = WARPS * DC_WARP, IN_FLIGHT = 8 };

static int window_cells(const dc_patch_shape &shape) {
    return shape.maps.images * shape.slots * shape.size * shape.size;
}

template <typename T>
static __global__ void gather(T *y, dc_patch_cell *corners, int cells,
                              const __grid_constant__ dc_maps maps, const int *index,
                              const int *count, const __grid_constant__ dc_patch_attrs a) {
    int at = blockIdx.x * WARPS + threadIdx.y, size = a.shape.size;
    if (at >= cells) return;
    int slot = at / (size * size), nth = at % (size * size), channels = a.shape.maps.channels;
    dc_patch_cell corner = dc_patch_corner(&a, index, count, slot);
    if (nth == 0 && threadIdx.x == 0) corners[slot] = corner;
    int offset = dc_patch_offset(&a.shape.maps, dc_patch_cell_at(corner, size, nth));
    for (int c = 8 * threadIdx.x; c < channels; c += DC_WARP_CHANNELS)
        dc_store8(y + at * channels + c,
                  offset < 0 ? dc_vec8{}
                             : dc_load8((const T *)maps.level[corner.level] + offset + c));
}

void dc_gather_patches_cuda(const dc_launch *k) {
    const dc_patch_attrs &a = DC_ATTRS_AS(dc_patch_attrs, k);
    int cells = window_cells(a.shape);
    DC_WITH_TYPE(k->out_spec[0].dtype, T,
                 gather<<<DC_CEIL_DIV(cells, WARPS), dim3(DC_WARP, WARPS), 0, dc_stream(k)>>>(
                     (T *)k->out[0], (dc_patch_cell *)k->out[1], cells, dc_maps_of(k),
                     (const int *)k->in[DC_PATCH_IN_INDEX], (const int *)k->in[DC_PATCH_IN_COUNT],
                     a));
}

/* Of the windows that cover a cell of a map, the first one's warp adds up all of them. */
template <typename T>
static __global__ void __launch_bounds__(THREADS, 5)
    gather_grad(const __grid_constant__ dc_map_grads grads, const T *dy,
                const dc_patch_cell *corners, int cells,
                const __grid_constant__ dc_patch_shape shape) {
    __shared__ int lists[WARPS][DC_SELECT_LIMIT];
    int at = blockIdx.x * WARPS + threadIdx.y, size = shape.size, *list = lists[threadIdx.y];
    if (at >= cells) return;
    int slot = at / (size * size), channels = shape.maps.channels;
    dc_patch_cell cell = dc_patch_cell_at(corners[slot], size, at % (size * size));
    int offset = dc_patch_offset(&shape.maps, cell), end = (cell.image + 1) * shape.slots;
    if (offset < 0 || !grads.level[cell.level]) return;
    auto covers = [&](int other) {
        dc_patch_cell corner = corners[other];
        return (corner.level == cell.level) & ((unsigned)(cell.row - corner.row) < (unsigned)size) &
               ((unsigned)(cell.column - corner.column) < (unsigned)size);
    };
    for (int slab = 0; slab < channels; slab += DC_WARP_CHANNELS) {
        dc_vec8 sum[1] = {};
        for (int first = end - shape.slots; first < end; first += DC_SELECT_LIMIT) {
            int count = dc_warp_select(list, first, end, covers);
            if (count && list[0] < slot) return;
            for (int i = 0; i < count; i += DC_WARP) {
                int other = list[min(i + (int)threadIdx.x, count - 1)];
                int row = cell.row - corners[other].row,
                    column = cell.column - corners[other].column;
                dc_term<1> term = {((other * size + row) * size + column) * channels, {1}};
                dc_add_terms<IN_FLIGHT>(sum, dy + dc_lane_channel(slab, channels), term, count - i);
            }
        }
        dc_store_slab((T *)grads.level[cell.level] + offset, slab, channels, sum[0], true);
    }
}

void dc_gather_patches_grad_cuda(const dc_launch *k) {
    const dc_patch_shape &shape = DC_ATTRS_AS(dc_patch_shape, k);
    int cells = window_cells(shape);
    DC_WITH_TYPE(k->out_spec[0].dtype, T,
                 gather_grad<<<DC_CEIL_DIV(cells, WARPS), dim3(DC_WARP, WARPS), 0, dc_stream(k)>>>(
                     dc_map_grads_of(k, &shape.maps), (const T *)k->in[DC_PATCH_IN_DY],
                     (const dc_patch_cell *)k->in[DC_PATCH_IN_CORNERS], cells, shape));
}
