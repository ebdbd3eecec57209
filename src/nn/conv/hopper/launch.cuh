/* Describing the operands to the copy engine, on the host. */
#ifndef DC_NN_CONV_HOPPER_TENSOR_MAPS_CUH
#define DC_NN_CONV_HOPPER_TENSOR_MAPS_CUH

#include "nn/conv/hopper/ring.cuh"

/* The driver's library is not linked, so that programs start without it. */
static void *driver_function(const char *name) {
    void *function = NULL;
#if CUDART_VERSION >= 12050
    cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault);
#else
    cudaGetDriverEntryPoint(name, &function, cudaEnableDefault);
#endif
    return function;
}

#define DRIVER_FUNCTION(name) (decltype(&name))driver_function(#name)
#define MAP_OPTIONS                                                                                \
    CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, \
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE

/* Drivers up to CUDA 13.1's may set a bit that is wrong for a small tensor. CUTLASS clears it too.
 */
static bool finish_map(CUtensorMap *map, CUresult encoded, size_t bytes) {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    if (driver <= 13010 && bytes < 128 << 10) map->opaque[1] &= ~(1ULL << 21);
    return encoded == CUDA_SUCCESS;
}

/* For boxes of a chunk's columns. What lies outside reads as 0, and is not written. */
static bool map_matrix(CUtensorMap *map, const void *data, int rows, int columns, int box_rows) {
    static const auto encode = DRIVER_FUNCTION(cuTensorMapEncodeTiled);
    const cuuint64_t sizes[] = {(cuuint64_t)columns, (cuuint64_t)rows}, pitch = 2 * sizes[0];
    const cuuint32_t box[] = {CHUNK, (cuuint32_t)box_rows}, steps[] = {1, 1};
    return encode && finish_map(map,
                                encode(map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 2, (void *)data, sizes,
                                       &pitch, box, steps, MAP_OPTIONS),
                                rows * pitch);
}

static bool map_source(CUtensorMap *map, const void *data, const dc_hopper_problem &p,
                       const dc_conv_source &s) {
    static const auto encode = DRIVER_FUNCTION(cuTensorMapEncodeIm2col);
    if (dc_source_is_matrix(&s))
        return map_matrix(map, data, dc_conv_rows(&p.shape), s.channels, p.tiling.rows);
    const cuuint64_t sizes[] = {(cuuint64_t)s.channels, (cuuint64_t)s.width, (cuuint64_t)s.height,
                                (cuuint64_t)p.shape.images};
    const cuuint64_t pitches[] = {2 * sizes[0], 2 * sizes[0] * sizes[1],
                                  2 * sizes[0] * sizes[1] * sizes[2]};
    const int last = s.pad - (s.kernel - 1) * s.dilation; /* a corner's, from the far edge */
    const int lower[] = {-s.pad, -s.pad}, upper[] = {last, last};
    const cuuint32_t steps[] = {1, (cuuint32_t)s.stride, (cuuint32_t)s.stride, 1};
    return encode &&
           finish_map(map,
                      encode(map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 4, (void *)data, sizes, pitches,
                             lower, upper, CHUNK, p.tiling.rows, steps, MAP_OPTIONS),
                      p.shape.images * pitches[2]);
}

static bool map_operands(arguments &a, const dc_launch *k) {
    const dc_hopper_problem &p = a.p;
    const int in = p.shape.source.channels, taps = p.shape.source.kernel * p.shape.source.kernel;
    const void *const *inputs = k->in;
    return map_source(&a.x, inputs[DC_PRODUCT_FIRST], p, p.shape.source) &&
           map_matrix(&a.weight, inputs[DC_PRODUCT_SECOND], p.transposed ? in : p.shape.out,
                      taps * (p.transposed ? p.shape.out : in), CHUNK) &&
           (!p.shortcut.channels ||
            (map_source(&a.shortcut_x, inputs[DC_HOPPER_SHORTCUT_X], p, p.shortcut) &&
             map_matrix(&a.shortcut_weight, inputs[DC_HOPPER_SHORTCUT_WEIGHT], p.shape.out,
                        p.shortcut.channels, CHUNK))) &&
           (!a.chained || map_matrix(&a.chained_weight, inputs[DC_HOPPER_CHAINED_WEIGHT],
                                     a.chained_out, p.shape.out, CHUNK)) &&
           (!a.stores_y || map_matrix(&a.y, k->out[DC_HOPPER_Y], a.rows,
                                      p.shape.out / (p.y.format ? 2 : 1), WARP_ROWS));
}

#endif
