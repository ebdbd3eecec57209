#include "autograd/core/kernel.cuh"
#include "cvops/preprocess/preprocess_kernels.h"

enum { TILE = DC_WARP, WARPS = DC_BLOCK / DC_WARP };
static_assert(WARPS >= 2 * DC_QUADRANTS, "a warp works out each quadrant's rows, and its columns");

/* A block fills a square tile. It works out the taps once, as they need double precision. */
template <typename T>
static __global__ void preprocess(T *__restrict__ y, const uint8_t *__restrict__ pixels,
                                  const dc_frame *__restrict__ frames, int height, int width,
                                  dc_normalisation normalisation) {
    __shared__ dc_resize_taps row_taps[DC_QUADRANTS][TILE], column_taps[DC_QUADRANTS][TILE];
    const dc_frame *frame = &frames[blockIdx.z];
    const uint8_t *image = pixels + frame->offset;
    int lane = threadIdx.x, top = blockIdx.y * TILE, column = blockIdx.x * TILE + lane;
    int own = threadIdx.y / 2;
    if (own < (frame->is_mosaic ? DC_QUADRANTS : 1)) {
        if (threadIdx.y % 2)
            column_taps[own][lane] = dc_column_taps(frame, own, column);
        else
            row_taps[own][lane] = dc_row_taps(frame, own, top + lane);
    }
    __syncthreads();
    int rows = column < frame->width ? frame->height : 0, centre_row = dc_centre_row(frame);
    bool is_right = column >= dc_centre_column(frame), transposed = frame->transposed;
#pragma unroll
    for (int step = 0; step < TILE / WARPS; step++) {
        int i = step * WARPS + threadIdx.y, row = top + i;
        dc_vec8 pixel = {};
        if (row < rows) {
            int quadrant = 2 * (row >= centre_row) + is_right;
            const dc_resize_taps *down = &row_taps[quadrant][i];
            const dc_resize_taps *across = &column_taps[quadrant][lane];
            dc_preprocess_pixel(image, *(transposed ? across : down), *(transposed ? down : across),
                                &frame->colour, &normalisation, pixel.v);
        }
        if (row < height && column < width)
            dc_store8(y + ((blockIdx.z * height + row) * width + column) * 8, pixel);
    }
}

void dc_preprocess_cuda(const dc_launch *k) {
    const int *dim = k->out_spec[0].dim;
    dim3 grid(DC_CEIL_DIV(dim[2], TILE), DC_CEIL_DIV(dim[1], TILE), dim[0]);
    DC_WITH_TYPE(k->out_spec[0].dtype, T,
                 preprocess<<<grid, dim3(TILE, WARPS), 0, dc_stream(k)>>>(
                     (T *)k->out[0], (const uint8_t *)k->in[0], (const dc_frame *)k->in[1], dim[1],
                     dim[2], DC_ATTRS_AS(dc_normalisation, k)));
}
