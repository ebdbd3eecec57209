/* For any GPU with tensor cores; Hopper has a faster kernel. A block makes 128 pixels by 128
 * channels of the result, and a warp 64 by 32. It takes 64 channels of one tap at a time, and loads
 * the next into registers while it multiplies. */
#include <type_traits>

#include "nn/conv/quantized/quantized_kernels.h"
#include "nn/mma.cuh"
#include "nn/quantization.cuh"

template <typename T, dc_byte_format FORMAT>
static __global__ void quantize(uint4 *bytes, const T *x, float factor, int count) {
    DC_GRID_FOR (i, count) {
        const dc_vec8 low = dc_load8(x + 16 * i), high = dc_load8(x + 16 * i + 8);
        const auto word = [&](int c) {
            return dc_bytes_of<FORMAT>({low.v[c], low.v[c + 1], high.v[c], high.v[c + 1]}, factor);
        };
        bytes[i] = {word(0), word(2), word(4), word(6)};
    }
}

void dc_quantize_cuda(const dc_launch *k) {
    const dc_quantization q = DC_ATTRS_AS(dc_quantization, k);
    const int count = (int)(k->count / 16);
    DC_WITH_TYPE(k->in_spec[0].dtype, T,
                 DC_WITH_FORMAT(q.format, FORMAT,
                                quantize<T, FORMAT><<<dc_grid(count), DC_BLOCK, 0, dc_stream(k)>>>(
                                    (uint4 *)k->out[0], (const T *)k->in[0], 1 / q.scale, count)));
}

/* A warp for each row. */
static __global__ void quantize_weight(uint8_t *bytes, float *scales, const void *weight,
                                       dc_dtype dtype, int length, dc_quantization q) {
    const int first = blockIdx.x * length + threadIdx.x, end = (blockIdx.x + 1) * length;
    float largest = 0;
    for (int i = first; i < end; i += DC_WARP)
        largest = fmaxf(largest, fabsf(dc_load_float(weight, dtype, i)));
    for (int step = DC_WARP / 2; step; step /= 2)
        largest = fmaxf(largest, __shfl_xor_sync(DC_ALL_LANES, largest, step));
    const float scale = dc_weight_scale(q.format, largest);
    for (int i = first; i < end; i += DC_WARP)
        bytes[dc_byte_place(i)] =
            dc_byte_from_float(q.format, dc_load_float(weight, dtype, i) / scale);
    if (threadIdx.x == 0) scales[blockIdx.x] = scale * q.scale;
}

void dc_quantize_weight_cuda(const dc_launch *k) {
    const dc_spec spec = k->in_spec[0];
    quantize_weight<<<spec.dim[0], DC_WARP, 0, dc_stream(k)>>>(
        (uint8_t *)k->out[0], (float *)k->out[1], k->in[0], spec.dtype,
        (int)(k->count / spec.dim[0]), DC_ATTRS_AS(dc_quantization, k));
}

enum {
    TILE = DC_QUANTIZED_MULTIPLE,
    DEPTH = 64,
    PIECES = DEPTH / 16, /* in a row of a stage */
    THREADS = 8 * DC_WARP,
    LOADS = TILE * PIECES / THREADS, /* of a thread, from each operand */
    BANDS = 4,                       /* of a warp, each of 16 pixels */
    STRIPS = 4                       /* and of 8 channels */
};

struct operands {
    dc_quantized_problem p;
    const uint8_t *x, *weight;
    const void *addend, *bias;
    const float *scales;
    void *y;
    int rows;
};

/* The spare piece spreads a column over the banks. */
struct stage {
    uint4 pixels[TILE][PIECES + 1], weights[TILE][PIECES + 1];
};

/* One thread's share of the loading. */
struct loader {
    dc_pixel corner[LOADS];
    uint4 pixels[LOADS], weights[LOADS];
    int down = 0, right = 0, channel = 0, done = 0;

    static __device__ int row(int i) {
        return i * THREADS / PIECES + threadIdx.x / PIECES;
    }

    __device__ loader(const operands &o, int first_row) {
        const dc_conv_shape &s = o.p.shape;
        for (int i = 0; i < LOADS; i++) {
            const dc_pixel at =
                dc_pixel_at({s.height, s.width, 0}, min(first_row + row(i), o.rows - 1));
            corner[i] = {at.image, at.y * s.source.stride - s.source.pad,
                         at.x * s.source.stride - s.source.pad};
        }
    }

    __device__ __forceinline__ void load(const operands &o, int first_column) {
        const dc_conv_source &s = o.p.shape.source;
        const int length = s.kernel * s.kernel * s.channels, piece = threadIdx.x % PIECES;
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            const int y = corner[i].y + down * s.dilation, x = corner[i].x + right * s.dilation;
            const int offset =
                dc_map_offset({s.height, s.width, s.channels}, corner[i].image, y, x);
            pixels[i] = y >= 0 && y < s.height && x >= 0 && x < s.width
                            ? __ldg((const uint4 *)(o.x + offset + channel) + piece)
                            : uint4{};
            weights[i] =
                __ldg((const uint4 *)(o.weight + (first_column + row(i)) * length + done) + piece);
        }
        done += DEPTH;
        if ((channel += DEPTH) < s.channels) return;
        channel = 0;
        if (++right < s.kernel) return;
        right = 0;
        down++;
    }

    __device__ __forceinline__ void store(stage &to) const {
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            to.pixels[row(i)][threadIdx.x % PIECES] = pixels[i];
            to.weights[row(i)][threadIdx.x % PIECES] = weights[i];
        }
    }
};

/* Values i and i + 1 of any float type, and the two that come 8 later. */
static __device__ __forceinline__ float4 load_four(const void *from, dc_dtype dtype, int i) {
    return {dc_load_float(from, dtype, i), dc_load_float(from, dtype, i + 1),
            dc_load_float(from, dtype, i + 8), dc_load_float(from, dtype, i + 9)};
}

static __device__ __forceinline__ void store_two(void *to, dc_dtype dtype, int i, float2 values) {
    if (dtype == DC_F32)
        ((float2 *)to)[i / 2] = values;
    else if (dtype == DC_F16)
        ((__half2 *)to)[i / 2] = __float22half2_rn(values);
    else
        ((__nv_bfloat162 *)to)[i / 2] = __float22bfloat162_rn(values);
}

/* For those four channels of one pixel, which have their bias. */
template <dc_byte_format FORMAT>
static __device__ __noinline__ void finish(const operands &o, float4 y, int row, int from, int c) {
    const dc_quantized_problem &p = o.p;
    const int at = row * p.shape.out + c, addend_at = from * p.shape.out + c;
    if (p.addend.format) {
        y = dc_add_bytes<FORMAT>(y, ((const unsigned *)o.addend)[dc_byte_place(addend_at) / 4],
                                 p.addend.scale);
    } else if (o.addend) {
        const float4 addend = load_four(o.addend, p.dtype, addend_at);
        y = {y.x + addend.x, y.y + addend.y, y.z + addend.z, y.w + addend.w};
    }
    if (p.relu) y = dc_at_least(y, 0);
    if (p.y.format) {
        ((unsigned *)o.y)[dc_byte_place(at) / 4] = dc_bytes_of<FORMAT>(y, 1 / p.y.scale);
    } else {
        store_two(o.y, p.dtype, at, {y.x, y.y});
        store_two(o.y, p.dtype, at + 8, {y.z, y.w});
    }
}

template <dc_byte_format FORMAT>
static __global__ void __launch_bounds__(THREADS, 2) convolve(const __grid_constant__ operands o) {
    __shared__ stage stages[2];
    const dc_conv_shape &s = o.p.shape;
    const int across = s.out / TILE, lane = threadIdx.x % DC_WARP, warp = threadIdx.x / DC_WARP;
    const int first_row = blockIdx.x / across * TILE, first_column = blockIdx.x % across * TILE;
    const int top = warp / 4 * 16 * BANDS, left = warp % 4 * 8 * STRIPS;
    const int steps = s.source.kernel * s.source.kernel * s.source.channels / DEPTH;
    using mma = std::conditional_t<FORMAT == DC_FP8, dc_fp8_mma, dc_int8_mma>;
    typename mma::sum sums[BANDS][STRIPS][4] = {};
    loader next(o, first_row);
    next.load(o, first_column);
    for (int step = 0; step < steps; step++) {
        stage &now = stages[step % 2];
        next.store(now);
        __syncthreads();
        if (step + 1 < steps) next.load(o, first_column);
#pragma unroll
        for (int piece = 0; piece < PIECES; piece += 2) {
            unsigned a[4], b[STRIPS / 2][4];
            DC_UNROLLED (j, STRIPS / 2) {
                const int row = left + 16 * j + lane / 16 * 8 + lane % 8;
                dc_load_matrices(b[j], dc_shared_address(&now.weights[row][piece + lane / 8 % 2]));
            }
            DC_UNROLLED (i, BANDS) {
                const int row = top + 16 * i + lane % 16;
                dc_load_matrices(a, dc_shared_address(&now.pixels[row][piece + lane / 16]));
                DC_UNROLLED (j, STRIPS)
                    mma::multiply(sums[i][j], a, b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]);
            }
        }
    }
#pragma unroll
    for (int j = 0; j < STRIPS; j += 2) {
        const int c = first_column + left + 8 * j + lane % 4 * 2;
        const float4 scale = load_four(o.scales, DC_F32, c);
        const float4 bias = o.bias ? load_four(o.bias, o.p.dtype, c) : float4{};
#pragma unroll
        for (int i = 0; i < 2 * BANDS; i++) {
            const auto *low = sums[i / 2][j] + i % 2 * 2, *high = sums[i / 2][j + 1] + i % 2 * 2;
            const int row = first_row + top + 8 * i + lane / 4;
            const float4 y = {
                fmaf((float)low[0], scale.x, bias.x), fmaf((float)low[1], scale.y, bias.y),
                fmaf((float)high[0], scale.z, bias.z), fmaf((float)high[1], scale.w, bias.w)};
            if (row < o.rows) finish<FORMAT>(o, y, row, o.addend ? dc_addend_pixel(&s, row) : 0, c);
        }
    }
}

void dc_quantized_conv_cuda(const dc_launch *k) {
    const dc_quantized_problem &p = DC_ATTRS_AS(dc_quantized_problem, k);
    const operands o = {p,
                        (const uint8_t *)k->in[DC_PRODUCT_FIRST],
                        (const uint8_t *)k->in[DC_PRODUCT_SECOND],
                        k->in[DC_PRODUCT_ADDEND],
                        k->in[DC_PRODUCT_BIAS],
                        (const float *)k->in[DC_QUANTIZED_SCALES],
                        k->out[0],
                        dc_conv_rows(&p.shape)};
    const int blocks = DC_CEIL_DIV(o.rows, TILE) * (p.shape.out / TILE);
    DC_WITH_FORMAT(p.x.format, FORMAT, convolve<FORMAT><<<blocks, THREADS, 0, dc_stream(k)>>>(o));
}

int dc_quantized_conv_architecture_cuda(void) {
    cudaFuncAttributes code = {};
    cudaFuncGetAttributes(&code, convolve<DC_FP8>);
    return DC_HAS_FP8_MMA ? code.ptxVersion : min(code.ptxVersion, 80);
}
