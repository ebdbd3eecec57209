/* A linear layer on few rows in strict fp32, where cuBLASLt leaves most of a GPU idle. It
 * multiplies by dc_f32_mma<true>, which is as exact as fp32. A block takes up to 64 rows by 128
 * columns, over a slice of the depth, and a second kernel adds the slices up in order. */
#include "nn/matmul/matmul_kernels.h"
#include "nn/mma.cuh"

enum {
    BANDS = 4,  /* of 16 rows, in a tile */
    STRIPS = 4, /* of 8 columns, for each warp */
    ROWS = 16 * BANDS,
    COLUMNS = 8 * STRIPS * DC_MMA_THREADS / DC_WARP,
    DEPTH = DC_FEW_ROWS_MULTIPLE,
    PIECES = DEPTH / 4, /* of 16 bytes, in a row of a stage */
    BLOCKS_PER_SM = 3,
    LEAST_STEPS = 4
};

struct job {
    const float *x, *weight;
    float *slices; /* [slices, rows, columns] */
    int rows, columns, depth;
};

static dim3 grid_of(const dc_launch *k) {
    const dc_matmul_problem &p = DC_ATTRS_AS(dc_matmul_problem, k);
    const int down = DC_CEIL_DIV(p.rows, ROWS), across = DC_CEIL_DIV(p.columns, COLUMNS);
    const int room = BLOCKS_PER_SM * k->device->processors / (down * across);
    return dim3(down, across, DC_MAX(DC_MIN(room, p.depth / DEPTH / LEAST_STEPS), 1));
}

/* The first of the things that fall to one of so many blocks. */
static DC_INLINE int share(int things, int block, int blocks) {
    return things * block / blocks;
}

static __global__ void __launch_bounds__(DC_MMA_THREADS, BLOCKS_PER_SM)
    multiply(const __grid_constant__ job j) {
    /* x's rows, and then the weight's. The spare piece spreads a column over the banks. */
    __shared__ uint4 stages[DC_STAGES][ROWS + COLUMNS][PIECES + 1];
    constexpr int DOWN = DC_MMA_THREADS / PIECES, LOADS = (ROWS + COLUMNS) / DOWN;
    const int lane = threadIdx.x % DC_WARP, left = threadIdx.x / DC_WARP * 8 * STRIPS;
    const int all_bands = DC_CEIL_DIV(j.rows, 16), all_steps = j.depth / DEPTH;
    const int top = 16 * share(all_bands, blockIdx.x, gridDim.x);
    const int bands = share(all_bands, blockIdx.x + 1, gridDim.x) - top / 16;
    const int first = share(all_steps, blockIdx.z, gridDim.z), first_column = blockIdx.y * COLUMNS;
    const int own_row = threadIdx.x / PIECES, piece = threadIdx.x % PIECES;
    int along = first * DEPTH + 4 * piece;
    float sums[BANDS][STRIPS][4] = {};

    /* Past an operand's end, its last row repeats. */
    const auto fetch = [&](int stage) {
        DC_UNROLLED (i, LOADS) {
            const int row = i * DOWN + own_row;
            const float *from =
                i < ROWS / DOWN
                    ? j.x + min(top + row, j.rows - 1) * j.depth
                    : j.weight + min(first_column + row - ROWS, j.columns - 1) * j.depth;
            dc_fetch(dc_shared_address(&stages[stage][row][piece]), (const uint4 *)(from + along),
                     true);
        }
        along += DEPTH;
    };
    dc_pipeline(share(all_steps, blockIdx.z + 1, gridDim.z) - first, fetch, [&](int stage) {
        DC_UNROLLED (half, PIECES / 2) {
            unsigned a[4], b[2 * STRIPS];
            DC_UNROLLED (s, STRIPS / 2) {
                const int row = ROWS + left + 16 * s + lane / 16 * 8 + lane % 8;
                dc_load_matrices(b + 4 * s,
                                 dc_shared_address(&stages[stage][row][2 * half + lane / 8 % 2]));
            }
            DC_UNROLLED (i, BANDS) {
                if (i && i >= bands) break;
                dc_load_matrices(
                    a, dc_shared_address(&stages[stage][16 * i + lane % 16][2 * half + lane / 16]));
                DC_UNROLLED (s, STRIPS)
                    dc_f32_mma<true>::multiply(sums[i][s], a, b[2 * s], b[2 * s + 1]);
            }
        }
    });

    DC_UNROLLED (i, 2 * BANDS)
        DC_UNROLLED (s, STRIPS) {
            const int row = top + 8 * i + lane / 4,
                      column = first_column + left + 8 * s + lane % 4 * 2;
            const float *two = sums[i / 2][s] + i % 2 * 2;
            if (i / 2 < bands && row < j.rows && column < j.columns)
                *(float2 *)(j.slices + (blockIdx.z * j.rows + row) * j.columns + column) = {two[0],
                                                                                            two[1]};
        }
}

/* The counts are of float4s. */
static __global__ void add_slices(float4 *y, const float4 *slices, const float4 *addend,
                                  const float4 *bias, int slice_count, int count, int columns) {
    DC_GRID_FOR (i, count) {
        float4 sum = {};
        const auto add = [&](float4 x) {
            sum = {sum.x + x.x, sum.y + x.y, sum.z + x.z, sum.w + x.w};
        };
#pragma unroll 4
        for (int s = 0; s < slice_count; s++) add(slices[s * count + i]);
        if (bias) add(bias[i % columns]);
        if (addend) add(addend[i]);
        y[i] = sum;
    }
}

size_t dc_few_rows_prepare_cuda(const dc_launch *k) {
    return grid_of(k).z * dc_spec_size(k->out_spec[0]);
}

void dc_few_rows_cuda(const dc_launch *k) {
    const dc_matmul_problem &p = DC_ATTRS_AS(dc_matmul_problem, k);
    const dim3 grid = grid_of(k);
    const int count = (int)(k->count / 4);
    multiply<<<grid, DC_MMA_THREADS, 0, dc_stream(k)>>>(
        {(const float *)k->in[DC_PRODUCT_FIRST], (const float *)k->in[DC_PRODUCT_SECOND],
         (float *)k->scratch, p.rows, p.columns, p.depth});
    add_slices<<<dc_grid(count), DC_BLOCK, 0, dc_stream(k)>>>(
        (float4 *)k->out[0], (const float4 *)k->scratch, (const float4 *)k->in[DC_PRODUCT_ADDEND],
        (const float4 *)k->in[DC_PRODUCT_BIAS], grid.z, count, p.columns / 4);
}
