/* For any GPU with tensor cores; Hopper has a faster kernel. A block makes tiles of pooled pixels.
 * It stages a tile's part of the image in shared memory, convolves it on the tensor cores into
 * shared memory again, and pools from there.
 *
 * One product takes 16 pixels by 8 filters by 16 values: four taps of four channels. A lane's share
 * of two such products is two neighbouring taps, and so one 16-byte load; an eighth tap, whose
 * weights are zero, fills up each row of the kernel. The weights stay in registers. */
#include "nn/conv/conv_kernels.h"
#include "nn/mma.cuh"

enum {
    POOL_ROWS = 8,
    POOL_COLUMNS = 7,
    CONV_ROWS = 2 * POOL_ROWS + 1,
    CONV_COLUMNS = 2 * POOL_COLUMNS + 1,
    CONV_PIXELS = DC_ROUND_UP(CONV_ROWS * CONV_COLUMNS, 16),
    IMAGE_ROWS = 2 * (CONV_ROWS - 1) + DC_STEM_KERNEL,
    IMAGE_COLUMNS = 2 * (CONV_COLUMNS - 1) + DC_STEM_KERNEL + 1,
    CONV_PITCH = DC_STEM_OUT + 8, /* spreads a product's rows over the banks */
    WARPS = 4,                    /* two for each half of the filters */
    THREADS = WARPS * DC_WARP,
    GROUPS = DC_STEM_OUT / 2 / 8, /* of 8 filters, for each warp */
    BLOCKS_PER_SM = 3
};

struct sizes {
    int height, width, pooled_height, pooled_width;
};

struct tile {
    int image, top, left; /* in pooled pixels */
};

struct __align__(16) staging {
    uint2 image[IMAGE_ROWS][IMAGE_COLUMNS];
    uint16_t conv[CONV_PIXELS][CONV_PITCH];
};

struct filters {
    uint2 taps[GROUPS][DC_STEM_KERNEL][2];
    float2 bias[GROUPS];
};

/* sums += a b, where `upper` and `lower` are the lane's parts of a's rows 0 to 7 and 8 to 15.
 * dc_stem keeps each type from code that lacks its instruction. */
template <typename T>
static __device__ __forceinline__ void multiply(float (&sums)[4], uint2 upper, uint2 lower,
                                                uint2 b) {
    dc_half_mma<T>::multiply(sums, {upper.x, lower.x, upper.y, lower.y}, b.x, b.y);
}

/* In a product, a lane has a row of each operand, and a quarter of that row. */
static __device__ int lane_row() {
    return threadIdx.x % DC_WARP / 4;
}

static __device__ int lane_quarter() {
    return threadIdx.x % 4;
}

static __device__ int first_filter(int group) {
    return (threadIdx.x / DC_WARP % 2 * GROUPS + group) * 8;
}

template <typename T>
static __device__ __forceinline__ void load_filters(filters &f, const T *weight, const T *bias) {
#pragma unroll
    for (int g = 0; g < GROUPS; g++) {
        const T *pair = bias + first_filter(g) + 2 * lane_quarter();
        f.bias[g] = make_float2((float)pair[0], (float)pair[1]);
#pragma unroll
        for (int i = 0; i < 2 * DC_STEM_KERNEL; i++) {
            int row = (first_filter(g) + lane_row()) * DC_STEM_KERNEL + i / 2;
            int tap = 2 * lane_quarter() + i % 2;
            const T *from = weight + (row * DC_STEM_KERNEL + tap) * DC_STEM_PADDED;
            f.taps[g][i / 2][i % 2] = tap < DC_STEM_KERNEL ? *(const uint2 *)from : uint2{};
        }
    }
}

template <typename T>
static __device__ __forceinline__ void stage_image(staging &s, const T *images, sizes n, tile at) {
#pragma unroll
    for (int first = 0; first < IMAGE_ROWS * IMAGE_COLUMNS; first += THREADS) {
        int row = (first + threadIdx.x) / IMAGE_COLUMNS,
            column = (first + threadIdx.x) % IMAGE_COLUMNS;
        int y = 4 * at.top - 5 + row, x = 4 * at.left - 5 + column;
        uint2 pixel = {};
        if (y >= 0 && y < n.height && x >= 0 && x < n.width)
            pixel = __ldg((const uint2 *)(images + ((at.image * n.height + y) * n.width + x) *
                                                       DC_STEM_PADDED));
        if (row < IMAGE_ROWS) s.image[row][column] = pixel;
    }
}

/* Pixels outside the convolution's result become 0, which after a ReLU never wins a maximum. */
template <typename T>
static __device__ __forceinline__ void convolve(staging &s, const filters &f, sizes n, tile at) {
#pragma unroll 1
    for (int first = threadIdx.x / DC_WARP / 2 * 16; first < CONV_PIXELS; first += WARPS / 2 * 16) {
        const uint2 *corner[2];
        bool inside[2];
#pragma unroll
        for (int half = 0; half < 2; half++) {
            int pixel = min(first + 8 * half + lane_row(), CONV_ROWS * CONV_COLUMNS - 1);
            int row = pixel / CONV_COLUMNS, column = pixel % CONV_COLUMNS;
            int y = 2 * at.top - 1 + row, x = 2 * at.left - 1 + column;
            corner[half] = &s.image[2 * row][2 * column + 2 * lane_quarter()];
            inside[half] = y >= 0 && 2 * y < n.height && x >= 0 && 2 * x < n.width;
        }
        float sums[GROUPS][4] = {};
#pragma unroll
        for (int row = 0; row < DC_STEM_KERNEL; row++) {
            uint4 a = *(const uint4 *)(corner[0] + row * IMAGE_COLUMNS);
            uint4 b = *(const uint4 *)(corner[1] + row * IMAGE_COLUMNS);
#pragma unroll
            for (int g = 0; g < GROUPS; g++)
                multiply<T>(sums[g], {a.x, a.y}, {b.x, b.y}, f.taps[g][row][0]);
#pragma unroll
            for (int g = 0; g < GROUPS; g++)
                multiply<T>(sums[g], {a.z, a.w}, {b.z, b.w}, f.taps[g][row][1]);
        }
#pragma unroll
        for (int i = 0; i < 2 * GROUPS; i++) {
            int g = i / 2, half = i % 2;
            float low = inside[half] ? fmaxf(sums[g][2 * half] + f.bias[g].x, 0) : 0;
            float high = inside[half] ? fmaxf(sums[g][2 * half + 1] + f.bias[g].y, 0) : 0;
            uint16_t *to =
                &s.conv[first + 8 * half + lane_row()][first_filter(g) + 2 * lane_quarter()];
            *(unsigned *)to = dc_pack<T>(low, high);
        }
    }
}

/* Floats that are not negative have the order of their bits. */
template <typename T>
static __device__ __forceinline__ void pool(T *pooled, const staging &s, sizes n, tile at) {
    enum { VECTORS = DC_STEM_OUT / 8 };
#pragma unroll 1
    for (int i = threadIdx.x; i < POOL_ROWS * POOL_COLUMNS * VECTORS; i += THREADS) {
        int row = i / VECTORS / POOL_COLUMNS, column = i / VECTORS % POOL_COLUMNS,
            c = i % VECTORS * 8;
        int y = at.top + row, x = at.left + column;
        if (y >= n.pooled_height || x >= n.pooled_width) continue;
        uint4 best = {};
#pragma unroll
        for (int j = 0; j < 9; j++) {
            uint4 v =
                *(const uint4 *)&s.conv[(2 * row + j / 3) * CONV_COLUMNS + 2 * column + j % 3][c];
            best = {__vmaxs2(best.x, v.x), __vmaxs2(best.y, v.y), __vmaxs2(best.z, v.z),
                    __vmaxs2(best.w, v.w)};
        }
        int pixel = (at.image * n.pooled_height + y) * n.pooled_width + x;
        *(uint4 *)(pooled + pixel * DC_STEM_OUT + c) = best;
    }
}

template <typename T>
static __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    stem(T *pooled, const T *images, const T *weight, const T *bias, sizes n, int down, int across,
         int tiles) {
    __shared__ staging s;
    filters f;
    load_filters(f, weight, bias);
    for (int i = blockIdx.x; i < tiles; i += gridDim.x) {
        tile at = {i / across / down, i / across % down * POOL_ROWS, i % across * POOL_COLUMNS};
        stage_image(s, images, n, at);
        __syncthreads();
        convolve<T>(s, f, n, at);
        __syncthreads();
        pool(pooled, s, n, at);
    }
}

template <typename T> static void launch(const dc_launch *k) {
    const int *in = k->in_spec[0].dim, *out = k->out_spec[0].dim;
    int down = DC_CEIL_DIV(out[1], POOL_ROWS), across = DC_CEIL_DIV(out[2], POOL_COLUMNS);
    int tiles = in[0] * down * across,
        blocks = DC_MIN(tiles, BLOCKS_PER_SM * k->device->processors);
    stem<<<blocks, THREADS, 0, dc_stream(k)>>>(
        (T *)k->out[0], (const T *)k->in[0], (const T *)k->in[1], (const T *)k->in[2],
        sizes{in[1], in[2], out[1], out[2]}, down, across, tiles);
}

void dc_stem_cuda(const dc_launch *k) {
    if (dc_uses_hopper_kernels(k->device))
        dc_hopper_stem_cuda(k);
    else
        (k->out_spec[0].dtype == DC_F16 ? launch<__half> : launch<__nv_bfloat16>)(k);
}
