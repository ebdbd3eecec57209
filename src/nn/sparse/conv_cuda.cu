/* Sparse convolution as an implicit matrix product. A block makes a tile of the result, gathering
 * its rows' neighbours straight into shared memory. Each row of the result has one writer, so there
 * are no atomic additions. */
#include <type_traits>

#include "nn/mma.cuh"
#include "nn/sparse/conv_kernels.h"

DC_DEFINE_EACH(dc_to_int8, dc_quantizing);
DC_DEFINE_EACH(dc_from_int8, dc_quantizing);

enum { ROWS = DC_MMA_THREADS, MASK_BITS = 32 };
/* Channels go in vectors of 16 bytes. The vectors of a tile's offsets make one run, of which a step
 * takes DEPTH, so that narrow layers waste nothing. */
enum { VECTOR = sizeof(uint4), DEPTH = 4, PITCH = DEPTH * VECTOR };
enum { ROWS_AT_ONCE = DC_MMA_THREADS / DEPTH };

struct product_job {
    const uint4 *x, *weight;
    const int *table, *count;
    const dc_ordered_row *order;
    const float *bias, *scale;
    void *y;
    dc_dtype dtype; /* of y */
    dc_sparse_product product;
    int rows, offsets, vectors, out;
};

/* Shared memory starts with the stages, and ends with the neighbours of up to MASK_BITS offsets. */
struct tile_lists {
    int rows[ROWS];
    int taps[MASK_BITS]; /* where each offset's weights start within a filter */
    unsigned masks[DC_MMA_THREADS / DC_WARP];
};

static constexpr int shared_size(int stages, int width, int offsets) {
    return stages * (ROWS + width) * PITCH + sizeof(tile_lists) +
           DC_MIN(offsets, MASK_BITS) * ROWS * sizeof(int);
}

/* Where a row's vector lies in a stage. Swapping them spreads a column over the banks. */
static DC_INLINE unsigned place(unsigned row, unsigned vector) {
    return row * PITCH + (vector ^ row / (8 / DEPTH) % DEPTH) * VECTOR;
}

/* Of 16 columns, a thread holds 2 and the 2 that are 8 further on. The filters are dealt to the
 * columns so that those 4 are neighbours in the result. */
static DC_INLINE int filter_of_column(int column) {
    return column / 16 * 16 + column % 8 / 2 * 4 + column % 16 / 8 * 2 + column % 2;
}

static DC_INLINE void store4(void *y, dc_dtype dtype, int at, const float (&v)[4]) {
    if (dtype == DC_F32) {
        *(float4 *)((float *)y + at) = {v[0], v[1], v[2], v[3]};
    } else if (dtype == DC_F16) {
        const __half2_raw a = __floats2half2_rn(v[0], v[1]), b = __floats2half2_rn(v[2], v[3]);
        *(ushort4 *)((uint16_t *)y + at) = {a.x, a.y, b.x, b.y};
    } else if (dtype == DC_BF16) {
        const __nv_bfloat162_raw a = __floats2bfloat162_rn(v[0], v[1]);
        const __nv_bfloat162_raw b = __floats2bfloat162_rn(v[2], v[3]);
        *(ushort4 *)((uint16_t *)y + at) = {a.x, a.y, b.x, b.y};
    } else {
        *(char4 *)((int8_t *)y + at) = {dc_round_to_int8(v[0]), dc_round_to_int8(v[1]),
                                        dc_round_to_int8(v[2]), dc_round_to_int8(v[3])};
    }
}

template <typename M, int WIDTH> struct tile {
    static constexpr int DOWN = ROWS / 2 / 16, ACROSS = WIDTH / 2 / 16; /* a warp's 16x16 blocks */
    static constexpr int STAGE = (ROWS + WIDTH) * PITCH;
    static constexpr bool IS_INT8 = sizeof(typename M::value) == 1;

    const product_job &j;
    const unsigned stages;
    tile_lists &lists;
    int *const neighbours;
    const int lane = threadIdx.x % DC_WARP, warp = threadIdx.x / DC_WARP;
    int first_row, first_filter;
    typename M::sum sums[DOWN][2 * ACROSS][4] = {};

    DC_INLINE tile(const product_job &j, char *shared)
        : j(j), stages(dc_shared_address(shared)),
          lists(*(tile_lists *)(shared + DC_STAGES * STAGE)), neighbours((int *)(&lists + 1)) {
        const int across = DC_CEIL_DIV(j.out, WIDTH);
        first_row = blockIdx.x / across * ROWS;
        first_filter = blockIdx.x % across * WIDTH;
    }

    /* Returns the offsets that any row has. */
    DC_INLINE unsigned share(dc_ordered_row own) {
        unsigned mask = own.mask;
        DC_UNROLLED (i, 5) mask |= __shfl_xor_sync(DC_ALL_LANES, mask, 1 << i);
        lists.rows[threadIdx.x] = own.row;
        if (lane == 0) lists.masks[warp] = mask;
        __syncthreads();
        DC_UNROLLED (i, DC_COUNT(lists.masks)) mask |= lists.masks[i];
        return mask;
    }

    /* Lists the neighbours at the offsets in `mask`, from `first` on. Those that one thread will
     * fetch lie together. */
    DC_INLINE void list_neighbours(dc_ordered_row own, unsigned mask, int first) {
        int *to = neighbours + threadIdx.x % ROWS_AT_ONCE * DEPTH + threadIdx.x / ROWS_AT_ONCE;
        for (int n = 0; mask; mask &= mask - 1, n++, to += ROWS) {
            const int bit = __ffs(mask) - 1, k = first + bit;
            if (own.mask >> bit & 1)
                dc_fetch_word(to, j.table + k * j.rows + own.row);
            else
                *to = DC_NO_ROW;
            if (threadIdx.x == 0)
                lists.taps[n] = (j.product.mirrored ? j.offsets - 1 - k : k) * j.vectors;
        }
        dc_end_fetches();
        dc_await_fetches<0>();
    }

    DC_INLINE void multiply(int stage) {
        const unsigned x = stages + stage * STAGE + warp / 2 * (ROWS / 2) * PITCH;
        const unsigned w = stages + stage * STAGE + (ROWS + warp % 2 * (WIDTH / 2)) * PITCH;
        DC_UNROLLED (step, DEPTH / 2) {
            unsigned a[DOWN][4], b[ACROSS][4];
            DC_UNROLLED (m, DOWN)
                dc_load_matrices(a[m], x + 16 * m * PITCH + place(lane % 16, 2 * step + lane / 16));
            DC_UNROLLED (n, ACROSS)
                dc_load_matrices(b[n],
                                 w + 16 * n * PITCH +
                                     place(lane % 8 + lane / 16 * 8, 2 * step + lane / 8 % 2));
            DC_UNROLLED (n, 2 * ACROSS)
                DC_UNROLLED (m, DOWN)
                    M::multiply(sums[m][n], a[m], b[n / 2][n % 2 * 2], b[n / 2][n % 2 * 2 + 1]);
        }
    }

    DC_INLINE void add_offsets(int count) {
        const int row = threadIdx.x / DEPTH, column = threadIdx.x % DEPTH;
        const int offsets_a_step = DEPTH / j.vectors, vectors_a_step = DEPTH % j.vectors;
        int offset = column / j.vectors, vector = column % j.vectors;
        unsigned filters[WIDTH / ROWS_AT_ONCE];
        DC_UNROLLED (i, WIDTH / ROWS_AT_ONCE)
            filters[i] = min(first_filter + filter_of_column(row + i * ROWS_AT_ONCE), j.out - 1) *
                         j.offsets * j.vectors;
        auto fetch = [&](int stage) {
            const bool exists = offset < count;
            const int listed = exists ? offset : 0;
            const unsigned to = stages + stage * STAGE + place(row, column);
            const unsigned tap = lists.taps[listed] + vector;
            alignas(16) int from[DEPTH];
            DC_UNROLLED (i, DEPTH / 4)
                ((int4 *)from)[i] = ((const int4 *)(neighbours + listed * ROWS + row * DEPTH))[i];
            DC_UNROLLED (i, DEPTH)
                dc_fetch(to + i * ROWS_AT_ONCE * PITCH,
                         j.x + (unsigned)(max(from[i], 0) * j.vectors + vector),
                         exists && from[i] != DC_NO_ROW);
            DC_UNROLLED (i, WIDTH / ROWS_AT_ONCE)
                dc_fetch(to + (ROWS + i * ROWS_AT_ONCE) * PITCH, j.weight + (filters[i] + tap),
                         exists);
            offset += offsets_a_step;
            vector += vectors_a_step;
            if (vector >= j.vectors) vector -= j.vectors, offset++;
        };
        dc_pipeline(DC_CEIL_DIV(count * j.vectors, DEPTH), fetch,
                    [&](int stage) { multiply(stage); });
    }

    DC_INLINE void store() const {
        constexpr dc_dtype DTYPE = std::is_same_v<M, dc_f16_mma>    ? DC_F16
                                   : std::is_same_v<M, dc_bf16_mma> ? DC_BF16
                                                                    : DC_F32;
        const int count = *j.count;
        DC_UNROLLED (n, ACROSS) {
            const int filter = first_filter + warp % 2 * (WIDTH / 2) + 16 * n + lane % 4 * 4;
            if (filter >= j.out) break;
            float bias[4], scale[4];
            DC_UNROLLED (i, 4) {
                bias[i] = j.bias ? __ldg(j.bias + filter + i) : 0;
                scale[i] = IS_INT8 ? __ldg(j.scale + filter + i) : 1;
            }
            DC_UNROLLED (m, 2 * DOWN) {
                const int row = lists.rows[warp / 2 * (ROWS / 2) + 8 * m + lane / 4];
                float values[4];
                DC_UNROLLED (i, 4) {
                    const auto sum = sums[m / 2][2 * n + i / 2][m % 2 * 2 + i % 2];
                    if constexpr (IS_INT8)
                        values[i] = dc_scaled_sum(sum, scale[i], bias[i], j.product.relu);
                    else
                        values[i] = sum + bias[i];
                    if (row >= count) values[i] = 0;
                }
                if (row != DC_NO_ROW)
                    store4(j.y, IS_INT8 ? j.dtype : DTYPE, row * j.out + filter, values);
            }
        }
    }
};

template <typename M, int WIDTH>
static __global__ void __launch_bounds__(DC_MMA_THREADS, dc_resident_blocks(WIDTH))
    sparse_multiply(const __grid_constant__ product_job j) {
    extern __shared__ __align__(128) char shared[];
    tile<M, WIDTH> t(j, shared);
    const int at = t.first_row + threadIdx.x;
    const dc_ordered_row own = at < j.rows ? j.order[at] : dc_ordered_row{DC_NO_ROW, 0};
    const unsigned any = t.share(own);
    for (int first = 0; any && first < j.offsets; first += MASK_BITS) {
        const unsigned mask = any & ~0u >> max(first + MASK_BITS - j.offsets, 0);
        t.list_neighbours(own, mask, first);
        t.add_offsets(__popc(mask));
        __syncthreads();
    }
    t.store();
}

template <typename M, int WIDTH> static void launch(const dc_launch *k, const product_job &j) {
    const int stages = dc_stages_on(k->device->architecture);
    dc_launch_tiles(
        k, sparse_multiply<M, WIDTH>, DC_CEIL_DIV(j.rows, ROWS) * DC_CEIL_DIV(j.out, WIDTH),
        shared_size(stages, WIDTH, j.offsets), shared_size(stages, WIDTH, MASK_BITS), j);
}

/* The fewest tiles across, but narrower ones while they leave multiprocessors idle. The width does
 * not change the order of any sum. */
template <typename M> static void launch_widest(const dc_launch *k, const product_job &j) {
    constexpr int WIDEST = sizeof(typename M::value) == 4 ? 64 : 128;
    int width = DC_ROUND_UP(DC_CEIL_DIV(j.out, DC_CEIL_DIV(j.out, WIDEST)), 32);
    while (width > 32 &&
           DC_CEIL_DIV(j.rows, ROWS) * DC_CEIL_DIV(j.out, width) < k->device->processors)
        width -= 32;
    if (width == 32) return launch<M, 32>(k, j);
    if (width == 64) return launch<M, 64>(k, j);
    if constexpr (WIDEST > 64) width == 96 ? launch<M, 96>(k, j) : launch<M, 128>(k, j);
}

void dc_sparse_multiply_cuda(const dc_launch *k) {
    const dc_spec weight = k->in_spec[DC_SPARSE_WEIGHT];
    const product_job j = {(const uint4 *)k->in[DC_SPARSE_X],
                           (const uint4 *)k->in[DC_SPARSE_WEIGHT],
                           (const int *)k->in[DC_SPARSE_TABLE],
                           (const int *)k->in[DC_SPARSE_COUNT],
                           (const dc_ordered_row *)k->in[DC_SPARSE_ORDER],
                           (const float *)k->in[DC_SPARSE_BIAS],
                           (const float *)k->in[DC_SPARSE_SCALE],
                           k->out[0],
                           k->out_spec[0].dtype,
                           DC_ATTRS_AS(dc_sparse_product, k),
                           k->out_spec[0].dim[0],
                           weight.dim[1],
                           (int)(weight.dim[2] * dc_dtype_size(weight.dtype) / VECTOR),
                           weight.dim[0]};
    if (weight.dtype == DC_U8)
        launch_widest<dc_int8_mma>(k, j);
    else
        dc_with_float_mma(k, weight.dtype, [&](auto mma) { launch_widest<decltype(mma)>(k, j); });
}
