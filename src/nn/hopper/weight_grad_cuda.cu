/* A weight's gradient where there are few pixels. The libraries spread it thinly over the whole
 * GPU, with all its shared memory, so the inputs' gradients must wait for it. Here it takes few
 * blocks, which leave room for those beside them. A cluster makes 128 of the weight's rows by 128
 * channels of one tap, and each of its blocks sums a slice of the pixels, 64 at a step. */
#include <cooperative_groups.h>

#include "nn/hopper/launch.cuh"
#include "nn/hopper/results.cuh"

enum { TILE = DC_WEIGHT_GRAD_TILE, WORKERS = TILE / WARP_ROWS, SUMS = TILE / 2, STEP_PIXELS = 64 };

struct operands {
    CUtensorMap dy, x;
    dc_hopper_problem p;
    void *dw;
    int steps;
};

/* In the ring, x stands for the weights, and dy for the pixels. */
template <typename T> struct block {
    const operands &o;
    ring<TILE> r;
    int rank, top, column; /* the last two in dw, as a matrix */
    int first, end;        /* of the steps */

    DC_INLINE block(const operands &of) : o(of), r(of.p.tiling) {
        const int slices = o.p.tiling.cluster, tile = blockIdx.x / slices,
                  down = o.p.shape.out / TILE;
        rank = blockIdx.x % slices;
        top = tile % down * TILE;
        column = tile / down * TILE;
        first = o.steps * rank / slices;
        end = o.steps * (rank + 1) / slices;
    }

    DC_INLINE void feed() {
        const dc_conv_source &s = o.p.shape.source;
        const int tap = column / s.channels, channel = column % s.channels;
        const int right = tap % s.kernel * s.dilation, down = tap / s.kernel * s.dilation;
        for (int pixel = first * STEP_PIXELS; pixel < end * STEP_PIXELS;
             pixel += STEP_PIXELS, r.advance()) {
            const int3 corner = corner_of(o.p.shape, s, pixel);
            r.claim(r.stage_bytes);
            DC_UNROLLED (i, TILE / CHUNK) {
                const unsigned to = r.weights() + i * BOX_BYTES;
                if (dc_source_is_matrix(&s))
                    load_box(to, o.x, r.full(), channel + i * CHUNK, pixel);
                else
                    load_windows(to, o.x, r.full(), channel + i * CHUNK, corner, right, down);
                load_box(r.pixels() + i * BOX_BYTES, o.dy, r.full(), top + i * CHUNK, pixel);
            }
        }
    }

    /* Leaves the sums where the stages were. */
    DC_INLINE void multiply_slice(int warp) {
        float sums[SUMS];
        unsigned last = 0;
#pragma unroll 1
        for (int step = first; step < end; step++, r.advance()) {
            const uint64_t dy = matrix_at(r.pixels() + warp / 4 * BOX_BYTES),
                           x = matrix_at(r.weights());
            barrier_wait(r.full(), r.phase);
            begin_products();
            DC_UNROLLED (i, STEP_PIXELS / 16)
                multiply_columns<T>(sums, dy + i * ROW_BYTES, x + i * ROW_BYTES, step > first || i);
            commit_products();
            wait_for_products<1>();
            if (step > first && threadIdx.x % DC_WARP == 0) barrier_arrive(last, rank);
            last = r.empty();
        }
        wait_for_products<0>();
        pin(sums);
        sync_workers(WORKERS);
        DC_UNROLLED (i, SUMS / 4)
            *own_sums(i) = {sums[4 * i], sums[4 * i + 1], sums[4 * i + 2], sums[4 * i + 3]};
    }

    /* Two columns from 8 i on, in each of the thread's two rows. */
    DC_INLINE float4 *own_sums(int i) const {
        return (float4 *)memory + i * 2 * GROUP + threadIdx.x;
    }

    /* Each block adds up a share of the columns. Neighbouring lanes swap pairs, so that each stores
     * four values of one row. */
    DC_INLINE void store() const {
        const dc_conv_source &s = o.p.shape.source;
        const int slices = o.p.tiling.cluster, lane = threadIdx.x % DC_WARP,
                  share = SUMS / 4 / slices;
        const int row = top + threadIdx.x / DC_WARP * WARP_ROWS + lane / 4 + lane % 2 * 8;
        T *to = (T *)o.dw + row * s.kernel * s.kernel * s.channels + column + lane % 4 / 2 * 4;
#pragma unroll 2
        for (int i = rank * share; i < (rank + 1) * share; i++) {
            float4 sum = {};
#pragma unroll 4
            for (int from = 0; from < slices; from++)
                sum += *cooperative_groups::this_cluster().map_shared_rank(own_sums(i), from);
            const unsigned upper = dc_pack<T>(sum.x, sum.y), lower = dc_pack<T>(sum.z, sum.w);
            const unsigned other = __shfl_xor_sync(DC_ALL_LANES, lane % 2 ? upper : lower, 1);
            *(uint2 *)(to + 8 * i) = lane % 2 ? uint2{other, lower} : uint2{upper, other};
        }
    }
};

template <typename T>
static __global__ void __launch_bounds__(2 * GROUP + DC_WARP, 2)
    weight_grad(const __grid_constant__ operands o) {
    const int warp = uniform(threadIdx.x / DC_WARP);
    block<T> b(o);
    b.r.init_barriers(WORKERS);
    __syncthreads();
    wait_for_earlier_kernels();
    if (warp == WORKERS) {
        if (elected()) b.feed();
        return;
    }
    b.multiply_slice(warp);
    cluster_sync();
    b.store();
    cluster_sync(); /* the others may still be reading here */
}

void dc_hopper_weight_grad_cuda(const dc_launch *k) {
    const dc_hopper_problem &p = DC_ATTRS_AS(dc_hopper_problem, k);
    const int pixels = dc_conv_rows(&p.shape);
    operands o = {{}, {}, p, k->out[0], DC_CEIL_DIV(pixels, STEP_PIXELS)};
    if (expect_maps(
            k,
            map_matrix(&o.dy, k->in[DC_PRODUCT_FIRST], pixels, p.shape.out, STEP_PIXELS) &&
                map_source(&o.x, k->in[DC_PRODUCT_SECOND], p.shape, p.shape.source, STEP_PIXELS)))
        launch_early(k, p.dtype == DC_F16 ? weight_grad<__half> : weight_grad<__nv_bfloat16>, o,
                     p.tiling.blocks, p.tiling.cluster, 2 * GROUP + DC_WARP,
                     dc_hopper_shared_bytes(&p.tiling));
}
