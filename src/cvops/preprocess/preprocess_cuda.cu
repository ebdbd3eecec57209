#include "autograd/core/kernel.cuh"
#include "cvops/preprocess/preprocess_kernels.h"

enum { TILE = DC_WARP, WARPS = DC_BLOCK / DC_WARP };

/* A block fills a square tile. It works out the taps once, as they need double precision. */
template <typename T>
static __global__ void preprocess(T *__restrict__ y, const uint8_t *__restrict__ pixels,
                                  const dc_frame *frames, int height, int width,
                                  dc_normalisation normalisation) {
    __shared__ dc_resize_taps row_taps[TILE], column_taps[TILE];
    dc_frame frame = frames[blockIdx.z];
    int lane = threadIdx.x, top = blockIdx.y * TILE, column = blockIdx.x * TILE + lane;
    if (threadIdx.y == 0 && top + lane < frame.height)
        row_taps[lane] = dc_row_taps(&frame, top + lane);
    if (threadIdx.y == 1 && column < frame.width)
        column_taps[lane] = dc_column_taps(&frame, column);
    __syncthreads();
#pragma unroll
    for (int step = 0; step < TILE / WARPS; step++) {
        int i = step * WARPS + threadIdx.y, row = top + i;
        dc_vec8 pixel = {};
        if (row < frame.height && column < frame.width)
            dc_preprocess_pixel(pixels + frame.offset, row_taps[i], column_taps[lane],
                                &frame.colour, &normalisation, pixel.v);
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
