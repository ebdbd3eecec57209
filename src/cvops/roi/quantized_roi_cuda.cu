/* A block takes a row of an RoI's bins, and 16 lanes take a bin, each with 16 channels. They sum in
 * fp16, which is still far finer than the bytes. */
#include "cvops/roi/roi_kernels.h"
#include "nn/quantization.cuh"

enum { LANES = 16, MOST_COLUMNS = 8, IN_FLIGHT = 4 };

template <dc_byte_format FORMAT>
static __device__ __forceinline__ void accumulate(__half2 (&sums)[8], uint4 bytes, float weight) {
    const unsigned words[] = {bytes.x, bytes.y, bytes.z, bytes.w};
#pragma unroll
    for (int i = 0; i < 8; i++)
        sums[i] =
            __hfma2(dc_two_numbers<FORMAT>(words[i / 2], i % 2), __float2half2_rn(weight), sums[i]);
}

template <dc_byte_format FORMAT>
static __device__ __forceinline__ uint4 pool_bin(const uint8_t *x, int row_pitch, int pitch,
                                                 dc_span rows, const float *row_weights,
                                                 dc_span columns, const float *column_weights,
                                                 float factor) {
    __half2 sums[8] = {};
    for (int first = columns.first; first < columns.end; first += IN_FLIGHT) {
        float weights[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            weights[i] = first + i < columns.end ? column_weights[first + i] : 0;
        for (int row = rows.first; row < rows.end; row++) {
            const uint8_t *cell = x + row * row_pitch + first * pitch;
            const float row_weight = row_weights[row];
            uint4 bytes[IN_FLIGHT];
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; i++)
                if (first + i < columns.end) bytes[i] = __ldg((const uint4 *)(cell + i * pitch));
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; i++)
                if (first + i < columns.end)
                    accumulate<FORMAT>(sums, bytes[i], row_weight * weights[i]);
        }
    }
    const auto word = [&](int i) {
        const float2 low = __half22float2(sums[i]), high = __half22float2(sums[i + 1]);
        return dc_bytes_of<FORMAT>({low.x, low.y, high.x, high.y}, factor);
    };
    return {word(0), word(2), word(4), word(6)};
}

template <dc_byte_format FORMAT>
static __global__ void __launch_bounds__(LANES *MOST_COLUMNS, 8)
    align(uint8_t *y, const __grid_constant__ dc_maps maps,
          const __grid_constant__ dc_roi_footprints f,
          const __grid_constant__ dc_quantized_roi_attrs a) {
    const dc_pyramid_shape &shape = a.roi.maps;
    const int roi = blockIdx.x / f.y.bins, i = blockIdx.x % f.y.bins;
    const int level = dc_level_of_row(&shape, f.extents[roi].rows.first);
    const int channels = shape.channels;
    const uint8_t *x =
        (const uint8_t *)maps.level[level] + dc_cell_offset(&shape, level, roi / a.roi.slots, 0, 0);
    for (int j = threadIdx.y; j < f.x.bins; j += blockDim.y)
        for (int c = 16 * threadIdx.x; c < channels; c += 16 * LANES)
            *(uint4 *)(y + ((roi * f.y.bins + i) * f.x.bins + j) * channels + c) = pool_bin<FORMAT>(
                x + c, shape.columns[level] * channels, channels, dc_roi_cells(&f.y, roi, i),
                dc_roi_weights(&f.y, roi, i), dc_roi_cells(&f.x, roi, j),
                dc_roi_weights(&f.x, roi, j), a.factor[level]);
}

void dc_quantized_roi_align_cuda(const dc_launch *k) {
    const dc_quantized_roi_attrs &a = DC_ATTRS_AS(dc_quantized_roi_attrs, k);
    const int grid = a.roi.maps.images * a.roi.slots * a.roi.options.height;
    const dim3 block(LANES, DC_MIN(a.roi.options.width, MOST_COLUMNS));
    DC_WITH_FORMAT(a.format, FORMAT,
                   align<FORMAT><<<grid, block, 0, dc_stream(k)>>>(
                       (uint8_t *)k->out[0], dc_maps_of(k),
                       dc_roi_footprints_at(k->in[DC_ROI_IN_FOOTPRINTS], &a.roi), a));
}
