#include "cvops/roi/align.cuh"
#include "nn/quantization.cuh"

/* They are summed in fp16, which is still far finer than the bytes. */
template <dc_byte_format FORMAT> struct byte_cells {
    static constexpr int CHANNELS = 16, IN_FLIGHT = 5;
    using raw = uint4;
    struct sum {
        __half2 pairs[CHANNELS / 2];
    };

    static DC_INLINE void add(sum &to, const sum &x, float weight) {
        DC_UNROLLED (i, CHANNELS / 2)
            to.pairs[i] = __hfma2(x.pairs[i], __float2half2_rn(weight), to.pairs[i]);
    }

    static DC_INLINE void add(sum &to, raw bytes, float weight) {
        const unsigned words[] = {bytes.x, bytes.y, bytes.z, bytes.w};
        sum x;
        DC_UNROLLED (i, CHANNELS / 2) x.pairs[i] = dc_two_numbers<FORMAT>(words[i / 2], i % 2);
        add(to, x, weight);
    }
};

template <dc_byte_format FORMAT, bool USUAL>
static __global__ void __launch_bounds__(DC_ALIGN_COLUMNS *DC_WARP / 2, 7)
    align(void *y, const __grid_constant__ dc_maps maps,
          const __grid_constant__ dc_roi_footprints f,
          const __grid_constant__ dc_quantized_roi_attrs a) {
    using cells = byte_cells<FORMAT>;
    dc_align_roi<cells, USUAL>(
        y, maps, f, a.roi, [&](uint4 *to, const typename cells::sum &sum, int level) {
            const auto word = [&](int i) {
                const float2 low = __half22float2(sum.pairs[i]),
                             high = __half22float2(sum.pairs[i + 1]);
                return dc_bytes_of<FORMAT>({low.x, low.y, high.x, high.y}, a.factor[level]);
            };
            *to = {word(0), word(2), word(4), word(6)};
        });
}

void dc_quantized_roi_align_cuda(const dc_launch *k) {
    const dc_quantized_roi_attrs &a = DC_ATTRS_AS(dc_quantized_roi_attrs, k);
    const dc_align_shape<byte_cells<DC_FP8>> shape(a.roi);
    const bool is_usual = a.roi.maps.channels == DC_ALIGN_CHANNELS;
    DC_WITH_FORMAT(a.format, FORMAT,
                   const auto kernel = is_usual ? align<FORMAT, true> : align<FORMAT, false>;
                   kernel<<<shape.grid, shape.block, 0, dc_stream(k)>>>(
                       k->out[0], dc_maps_of(k),
                       dc_roi_footprints_at(k->in[DC_ROI_IN_FOOTPRINTS], &a.roi), a));
}
