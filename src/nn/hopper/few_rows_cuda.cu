/* A linear layer on few rows in strict fp32, where cuBLASLt leaves most of a GPU idle. As in
 * dc_f32_mma<true>, each value is split into its tf32 part and the rest, and three of the four
 * products are kept. One kernel splits x. In the next a block takes 128 of the weight's rows, which
 * it splits in its registers, and 128 of x's, over a slice of the depth. A third adds the slices
 * up. */
#include "nn/hopper/launch.cuh"
#include "nn/hopper/results.cuh"

enum {
    TILE = 128,
    WORKERS = TILE / WARP_ROWS, /* warps */
    DEPTH = DC_FEW_ROWS_MULTIPLE,
    SUMS = TILE / 2, /* of a thread */
    PRODUCTS = DEPTH / 8
};
static_assert(DEPTH * sizeof(float) == ROW_BYTES,
              "the copy engine sees a step's floats as a chunk");

/* In the ring, x's two parts stand for the weights, and the weight for the pixels. */
using stages = ring<2 * TILE>;
static constexpr __host__ __device__ dc_hopper_tiling tiling() {
    return {TILE, 2 * TILE, 4, 0, 1, 0};
}

struct job {
    CUtensorMap weight_map, parts_map;
    const float4 *x, *addend, *bias;
    float4 *parts; /* [2, rows, depth] */
    float *slices; /* [slice_count, rows, columns] */
    float4 *y;
    int rows, columns, depth, slice_count;
};

static DC_INLINE uint2 parts_of(unsigned bits) {
    return {dc_tf32_part(bits), dc_tf32_rest(bits)};
}

static __global__ void split(const __grid_constant__ job j) {
    const int count = j.rows * j.depth / 4;
    wait_for_earlier_kernels();
    DC_GRID_FOR (i, count) {
        const uint4 x = ((const uint4 *)j.x)[i];
        const uint2 p[] = {parts_of(x.x), parts_of(x.y), parts_of(x.z), parts_of(x.w)};
        ((uint4 *)j.parts)[i] = {p[0].x, p[1].x, p[2].x, p[3].x};
        ((uint4 *)j.parts)[count + i] = {p[0].y, p[1].y, p[2].y, p[3].y};
    }
}

/* The tensor cores round their sums towards 0, so each step has its own, with the small terms
 * first. */
static DC_INLINE void multiply_step(float (&total)[SUMS], stages &r, int warp, int lane) {
    unsigned high[4 * PRODUCTS], low[4 * PRODUCTS];
    float sums[SUMS];
    const uint64_t x_high = matrix_at(r.weights()),
                   x_low = matrix_at(r.weights() + TILE * ROW_BYTES);
    barrier_wait(r.full(), r.phase);
    DC_UNROLLED (i, PRODUCTS)
        dc_load_matrices(high + 4 * i, matrices_in(r.pixels() + warp * SLOT_BYTES, lane, 4 * i));
    DC_UNROLLED (i, 4 * PRODUCTS) {
        const uint2 parts = parts_of(high[i]);
        high[i] = parts.x, low[i] = parts.y;
    }
    pin(high);
    pin(low);
    begin_products();
    DC_UNROLLED (i, PRODUCTS) {
        multiply_held<float>(sums, low + 4 * i, x_high + 2 * i, i);
        multiply_held<float>(sums, high + 4 * i, x_low + 2 * i, true);
    }
    DC_UNROLLED (i, PRODUCTS) multiply_held<float>(sums, high + 4 * i, x_high + 2 * i, true);
    commit_products();
    wait_for_products<0>();
    pin(sums);
    if (lane == 0) barrier_arrive(r.empty(), 0);
    DC_UNROLLED (i, SUMS) total[i] += sums[i];
}

static __global__ void __launch_bounds__(2 * GROUP + DC_WARP, 1)
    multiply(const __grid_constant__ job j) {
    const int warp = uniform(threadIdx.x / DC_WARP), lane = threadIdx.x % DC_WARP;
    const int slice = blockIdx.x % j.slice_count, tile = blockIdx.x / j.slice_count;
    const int down = DC_CEIL_DIV(j.rows, TILE), top = tile % down * TILE, left = tile / down * TILE;
    const int steps = j.depth / DEPTH, first = steps * slice / j.slice_count,
              end = steps * (slice + 1) / j.slice_count;
    stages r(tiling());
    r.init_barriers(WORKERS);
    __syncthreads();
    wait_for_earlier_kernels();
    if (warp == WORKERS) {
        if (!elected()) return;
        for (int step = first; step < end; step++, r.advance()) {
            r.claim(r.stage_bytes);
            load_box(r.pixels(), j.weight_map, r.full(), step * CHUNK, left);
            DC_UNROLLED (part, 2)
                load_box(r.weights() + part * TILE * ROW_BYTES, j.parts_map, r.full(), step * CHUNK,
                         part * j.rows + top);
        }
        return;
    }
    float total[SUMS] = {};
#pragma unroll 1
    for (int step = first; step < end; step++, r.advance()) multiply_step(total, r, warp, lane);
    float *to = j.slices + slice * j.rows * j.columns;
    DC_UNROLLED (i, SUMS) {
        const int row = top + i / 4 * 8 + lane % 4 * 2 + i % 2;
        const int column = left + warp * WARP_ROWS + lane / 4 + i / 2 % 2 * 8;
        if (row < j.rows && column < j.columns) to[row * j.columns + column] = total[i];
    }
}

static __global__ void add_slices(const __grid_constant__ job j) {
    const int count = j.rows * j.columns / 4;
    wait_for_earlier_kernels();
    DC_GRID_FOR (i, count) {
        float4 sum = {};
#pragma unroll 4
        for (int s = 0; s < j.slice_count; s++) sum += ((const float4 *)j.slices)[s * count + i];
        if (j.bias) sum += j.bias[i % (j.columns / 4)];
        if (j.addend) sum += j.addend[i];
        j.y[i] = sum;
    }
}

static int tile_count(const dc_matmul_problem &p) {
    return DC_CEIL_DIV(p.rows, TILE) * DC_CEIL_DIV(p.columns, TILE);
}

static int slice_count(const dc_launch *k) {
    const dc_matmul_problem &p = DC_ATTRS_AS(dc_matmul_problem, k);
    return DC_MAX(DC_MIN(k->device->processors / tile_count(p), p.depth / DEPTH / 3), 1);
}

size_t dc_few_rows_prepare_cuda(const dc_launch *k) {
    return 2 * dc_spec_size(k->in_spec[DC_PRODUCT_FIRST]) +
           slice_count(k) * dc_spec_size(k->out_spec[0]);
}

void dc_few_rows_cuda(const dc_launch *k) {
    const dc_matmul_problem &p = DC_ATTRS_AS(dc_matmul_problem, k);
    const dc_hopper_tiling t = tiling();
    job j = {{},
             {},
             (const float4 *)k->in[DC_PRODUCT_FIRST],
             (const float4 *)k->in[DC_PRODUCT_ADDEND],
             (const float4 *)k->in[DC_PRODUCT_BIAS],
             (float4 *)k->scratch,
             (float *)k->scratch + 2 * p.rows * p.depth,
             (float4 *)k->out[0],
             p.rows,
             p.columns,
             p.depth,
             slice_count(k)};
    if (!expect_maps(
            k, map_matrix(&j.weight_map, k->in[DC_PRODUCT_SECOND], p.columns, 2 * p.depth, TILE) &&
                   map_matrix(&j.parts_map, j.parts, 2 * p.rows, 2 * p.depth, TILE)))
        return;
    launch_early(k, split, j, dc_grid(p.rows * p.depth / 4), 1, DC_BLOCK, 0);
    launch_early(k, multiply, j, tile_count(p) * j.slice_count, 1, 2 * GROUP + DC_WARP,
                 dc_hopper_shared_bytes(&t));
    launch_early(k, add_slices, j, dc_grid(k->count / 4), 1, DC_BLOCK, 0);
}
