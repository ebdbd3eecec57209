/* The weight's gradient at one offset is dy^T x, over the pairs of rows that the offset links. A
 * block sums one tile of it for one slice of the rows. It queues those rows' pairs as it goes, so
 * no product is spent on a missing neighbour, and no list of pairs is stored. */
#include "nn/mma.cuh"
#include "nn/sparse/conv_kernels.h"

enum { VECTOR = sizeof(uint4), PAIRS = 32 /* in a step */, QUEUE = 2 * DC_GRAD_CHUNK };

struct grad_job {
    const uint4 *x, *dy;
    const int *table, *count;
    float *sums; /* [slices,O,offsets,I] */
    int rows, offsets, in, out, slices;
};

/* It follows the stages in shared memory. */
struct pair_queue {
    int2 pairs[QUEUE]; /* a row of dy, and one of x */
    int found[DC_MMA_THREADS / DC_WARP];
};

/* Appends the pairs of a chunk of rows, in order, and returns the new length. */
static DC_INLINE int enqueue(pair_queue &q, int length, const int *table, int first, int count) {
    constexpr int EACH = DC_GRAD_CHUNK / DC_MMA_THREADS;
    const int lane = threadIdx.x % DC_WARP, warp = threadIdx.x / DC_WARP;
    const int row = first + warp * EACH * DC_WARP + lane;
    int others[EACH], found = 0;
    DC_UNROLLED (i, EACH)
        others[i] = row + i * DC_WARP < count ? __ldg(table + row + i * DC_WARP) : DC_NO_ROW;
    DC_UNROLLED (i, EACH) found += __popc(__ballot_sync(DC_ALL_LANES, others[i] != DC_NO_ROW));
    if (lane == 0) q.found[warp] = found;
    __syncthreads();
    int at = length;
    DC_UNROLLED (w, DC_COUNT(q.found)) {
        at += w < warp ? q.found[w] : 0;
        length += q.found[w];
    }
    DC_UNROLLED (i, EACH) {
        const unsigned lanes = __ballot_sync(DC_ALL_LANES, others[i] != DC_NO_ROW);
        if (others[i] != DC_NO_ROW)
            q.pairs[at + __popc(lanes & ((1u << lane) - 1))] = {row + i * DC_WARP, others[i]};
        at += __popc(lanes);
    }
    __syncthreads();
    return length;
}

/* A stage has the rows of dy and then those of x. */
template <typename M, int SIDE> struct grad_tile {
    static constexpr int SIZE = sizeof(typename M::value), BLOCKS = SIDE / 2 / 16;
    static constexpr int PITCH =
        (SIDE + 8) * SIZE; /* the padding spreads a column over the banks */
    static constexpr int STAGE = 2 * PAIRS * PITCH;

    const grad_job &j;
    const char *shared;
    const int first_out, first_in;
    const int lane = threadIdx.x % DC_WARP;
    const int own_out = threadIdx.x / DC_WARP / 2 * (SIDE / 2);
    const int own_in = threadIdx.x / DC_WARP % 2 * (SIDE / 2);
    float sums[BLOCKS][2 * BLOCKS][4] = {};

    DC_INLINE void fetch_row(unsigned to, const uint4 *from, int row, int channels, int first,
                             bool exists) const {
        const int vectors = channels * SIZE / VECTOR,
                  start = first * SIZE / VECTOR + threadIdx.x % 4;
        DC_UNROLLED (i, SIDE * SIZE / VECTOR / 4)
            dc_fetch(to + 4 * i * VECTOR,
                     from + (unsigned)(row * vectors + min(start + 4 * i, vectors - 1)),
                     exists && start + 4 * i < vectors);
    }

    /* A block [16 channels, 32 bytes of pairs], as the first operand or as two of the second. */
    template <bool IS_FIRST> DC_INLINE void load(unsigned (&to)[4], const char *block) const {
        if constexpr (SIZE == 2) {
            const int pair = lane % 8 + (IS_FIRST ? lane / 16 : lane / 8 % 2) * 8;
            const int half = IS_FIRST ? lane / 8 % 2 : lane / 16;
            dc_load_transposed(to, dc_shared_address(block) + pair * PITCH + half * VECTOR);
        } else {
            DC_UNROLLED (i, 4) {
                const int pair = lane % 4 + (IS_FIRST ? i / 2 : i % 2) * 4;
                const int channel = lane / 4 + (IS_FIRST ? i % 2 : i / 2) * 8;
                to[i] = *(const unsigned *)(block + pair * PITCH + channel * SIZE);
            }
        }
    }

    DC_INLINE void multiply(int stage) {
        if (first_out + own_out >= j.out || first_in + own_in >= j.in) return;
        DC_UNROLLED (step, PAIRS * SIZE / 32) {
            const char *dy = shared + stage * STAGE + step * (32 / SIZE) * PITCH;
            unsigned a[BLOCKS][4], b[BLOCKS][4];
            DC_UNROLLED (m, BLOCKS) load<true>(a[m], dy + (own_out + 16 * m) * SIZE);
            DC_UNROLLED (n, BLOCKS)
                load<false>(b[n], dy + PAIRS * PITCH + (own_in + 16 * n) * SIZE);
            DC_UNROLLED (n, 2 * BLOCKS)
                DC_UNROLLED (m, BLOCKS)
                    M::multiply(sums[m][n], a[m], b[n / 2][n % 2 * 2], b[n / 2][n % 2 * 2 + 1]);
        }
    }

    /* Four threads fetch a pair. Those beside them take one that is 4 rows on, in other banks. */
    DC_INLINE void add_pairs(const int2 *pairs, int count) {
        const int quad = threadIdx.x / 4, own = quad / 8 * 8 + quad % 8 / 2 + quad % 2 * 4;
        int next = own;
        auto fetch = [&](int stage) {
            const int2 pair = pairs[min(next, count - 1)];
            const unsigned to =
                dc_shared_address(shared) + stage * STAGE + own * PITCH + threadIdx.x % 4 * VECTOR;
            fetch_row(to, j.dy, pair.x, j.out, first_out, next < count);
            fetch_row(to + PAIRS * PITCH, j.x, pair.y, j.in, first_in, next < count);
            next += PAIRS;
        };
        dc_pipeline(DC_CEIL_DIV(count, PAIRS), fetch, [&](int stage) { multiply(stage); });
    }

    DC_INLINE void store(float *to) const {
        DC_UNROLLED (m, 2 * BLOCKS)
            DC_UNROLLED (n, 2 * BLOCKS) {
                const int out = first_out + own_out + 8 * m + lane / 4;
                const int in = first_in + own_in + 8 * n + lane % 4 * 2;
                if (out < j.out && in < j.in)
                    *(float2 *)(to + out * j.offsets * j.in + in) = {sums[m / 2][n][m % 2 * 2],
                                                                     sums[m / 2][n][m % 2 * 2 + 1]};
            }
    }
};

template <typename M, int SIDE>
static __global__ void __launch_bounds__(DC_MMA_THREADS, dc_resident_blocks(SIDE))
    weight_grad(const __grid_constant__ grad_job j) {
    extern __shared__ __align__(128) char shared[];
    const int across = DC_CEIL_DIV(j.in, SIDE), tiles = across * DC_CEIL_DIV(j.out, SIDE);
    const int place = blockIdx.x % tiles, offset = blockIdx.x / tiles % j.offsets;
    const int slice = blockIdx.x / tiles / j.offsets, count = *j.count;
    grad_tile<M, SIDE> t = {j, shared, place / across * SIDE, place % across * SIDE};
    pair_queue &queue = *(pair_queue *)(shared + DC_STAGES * t.STAGE);
    for (int first = slice * DC_GRAD_CHUNK; first < count;) {
        int length = 0;
        for (; first < count && length <= QUEUE - DC_GRAD_CHUNK; first += j.slices * DC_GRAD_CHUNK)
            length = enqueue(queue, length, j.table + offset * j.rows, first, count);
        t.add_pairs(queue.pairs, length);
    }
    t.store(j.sums + ((size_t)slice * j.out * j.offsets + offset) * j.in);
}

static __global__ void add_slices(float4 *total, const float4 *slices, int count, size_t size) {
    DC_GRID_FOR (i, size) {
        float4 sum = {};
#pragma unroll 4
        for (int slice = 0; slice < count; slice++) {
            const float4 v = slices[slice * size + i];
            sum = {sum.x + v.x, sum.y + v.y, sum.z + v.z, sum.w + v.w};
        }
        total[i] = sum;
    }
}

template <typename M, int SIDE> static void launch(const dc_launch *k, const grad_job &j) {
    const int shared =
        dc_stages_on(k->device->architecture) * grad_tile<M, SIDE>::STAGE + sizeof(pair_queue);
    const int tiles = DC_CEIL_DIV(j.in, SIDE) * DC_CEIL_DIV(j.out, SIDE);
    dc_launch_tiles(k, weight_grad<M, SIDE>, j.slices * j.offsets * tiles, shared, shared, j);
}

void dc_sparse_weight_grad_cuda(const dc_launch *k) {
    const dc_grad_split split = dc_grad_split_of(k);
    const int *dim = k->out_spec[0].dim;
    const grad_job j = {(const uint4 *)k->in[DC_SPARSE_X],
                        (const uint4 *)k->in[DC_SPARSE_WEIGHT],
                        (const int *)k->in[DC_SPARSE_TABLE],
                        (const int *)k->in[DC_SPARSE_COUNT],
                        (float *)(split.slices > 1 ? k->scratch : k->out[0]),
                        k->in_spec[DC_SPARSE_TABLE].dim[1],
                        dim[1],
                        dim[2],
                        dim[0],
                        split.slices};
    dc_with_float_mma(k, k->in_spec[DC_SPARSE_X].dtype, [&](auto mma) {
        using M = decltype(mma);
        if (split.tile == 32) return launch<M, 32>(k, j);
        if (split.tile == 64) return launch<M, 64>(k, j);
        if constexpr (sizeof(typename M::value) == 2)
            split.tile == 96 ? launch<M, 96>(k, j) : launch<M, 128>(k, j);
    });
    if (split.slices > 1)
        add_slices<<<dc_grid(k->count / 4), DC_BLOCK, 0, dc_stream(k)>>>(
            (float4 *)k->out[0], (const float4 *)j.sums, split.slices, k->count / 4);
}
