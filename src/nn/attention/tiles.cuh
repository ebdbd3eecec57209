/* The two products that every pass of attention is made of, for one block of threads.
 *
 * A block owns some rows of two matrices, such as q and dy, and walks along the rows of two others,
 * such as k and v, a tile of N rows at a time. For i = 0 or 1,
 *   dot(pairs, i)       sets pairs [own rows, N] to own[i] tile[i]^T
 *   add(sums, pairs, i) adds pairs tile[i] to sums [own rows, W]
 * The whole block makes each call. There is a barrier between `move_to` and the end of a `dot`. */
#ifndef DC_NN_ATTENTION_TILES_CUH
#define DC_NN_ATTENTION_TILES_CUH

#include "nn/mma.cuh"

enum { DC_OWN_ROWS = 64, DC_TILE_THREADS = DC_OWN_ROWS / 16 * DC_WARP };

/* A warp's matrix [16, N], spread over its threads as the tensor cores have it. The four threads of
 * a quad share two rows. */
template <int N> struct dc_fragment { float v[2][N / 4]; };

static DC_INLINE int dc_quad() {
    return threadIdx.x % DC_WARP / 4;
}

static DC_INLINE int dc_quad_lane() {
    return threadIdx.x % 4;
}

/* Where v[r][c] lies among the block's rows, and among the columns. */
static DC_INLINE int dc_fragment_row(int r) {
    return threadIdx.x / DC_WARP * 16 + 8 * r + dc_quad();
}

static DC_INLINE int dc_fragment_column(int c) {
    return 8 * (c / 2) + 2 * dc_quad_lane() + c % 2;
}

/* One head's part of a tensor [B,count,...,size]. */
struct dc_head {
    int start, stride;

    DC_INLINE int at(int row) const {
        return start + row * stride;
    }
};

struct dc_head_rows {
    const void *values[2];
    dc_head head[2];
    int count;
};

struct dc_walk {
    dc_head_rows own, other;
    int first_own;  /* the block's first row */
    int first, end; /* of the other rows that it visits */
    int size;
    dc_dtype dtype;
    bool tf32; /* may round floats to it */
};

/* For 16-bit values and heads of up to D, in multiples of 8. The own rows stay in registers, and
 * each tile is fetched while the one before it is in use. */
template <typename T, int D, int N_> struct dc_half_tiles {
    static constexpr int N = N_, W = D;
    /* The padding spreads a column over the banks. */
    struct __align__(16) shared_memory {
        uint16_t tile[2][2][N][D + 8]; /* by stage, then by matrix */
    };

    const dc_walk &walk;
    shared_memory &shared;
    unsigned own[2][D / 16][4];
    int stage = 1;

    DC_INLINE dc_half_tiles(const dc_walk &walk, shared_memory &shared)
        : walk(walk), shared(shared) {
        if (walk.first < walk.end) fetch(walk.first);
        DC_UNROLLED (i, 2)
            DC_UNROLLED (r, 2)
                DC_UNROLLED (j, D / 8) {
                    int row = walk.first_own + dc_fragment_row(r);
                    int column = dc_fragment_column(2 * j);
                    const T *values = (const T *)walk.own.values[i];
                    own[i][j / 2][j % 2 * 2 + r] =
                        row < walk.own.count && column < walk.size
                            ? *(const unsigned *)(values + walk.own.head[i].at(row) + column)
                            : 0;
                }
    }

    DC_INLINE int first_column() const {
        return 0;
    }

    DC_INLINE void move_to(int first) {
        dc_end_fetches();
        dc_await_fetches<0>();
        stage ^= 1;
        if (first + N < walk.end) fetch(first + N);
    }

    DC_INLINE void dot(dc_fragment<N> &pairs, int i) const {
        const int lane = threadIdx.x % DC_WARP;
        const unsigned start =
            dc_shared_address(&shared.tile[stage][i][lane % 8 + lane / 16 * 8][lane & 8]);
        pairs = {};
        DC_UNROLLED (step, D / 16)
            DC_UNROLLED (j, N / 16) {
                unsigned b[4];
                dc_load_matrices(b, start + offset(16 * j, 16 * step));
                multiply(pairs, j, own[i][step], b);
            }
    }

    DC_INLINE void add(dc_fragment<W> &sums, const dc_fragment<N> &pairs, int i) const {
        const int lane = threadIdx.x % DC_WARP;
        const unsigned start = dc_shared_address(&shared.tile[stage][i][lane % 16][lane / 16 * 8]);
        DC_UNROLLED (step, N / 16) {
            unsigned a[4];
            DC_UNROLLED (r, 2)
                DC_UNROLLED (j, 2)
                    a[2 * j + r] =
                        dc_pack<T>(pairs.v[r][4 * step + 2 * j], pairs.v[r][4 * step + 2 * j + 1]);
            DC_UNROLLED (j, D / 16) {
                unsigned b[4];
                dc_load_transposed(b, start + offset(16 * step, 16 * j));
                multiply(sums, j, a, b);
            }
        }
    }

    /* Two neighbours, from an even column of the row that starts at `at`. */
    DC_INLINE void store(void *out, int at, int column, float x, float y) const {
        if (column < walk.size) *(unsigned *)((T *)out + at + column) = dc_pack<T>(x, y);
    }

  private:
    static DC_INLINE unsigned offset(int rows, int columns) {
        return sizeof(T) * (rows * (D + 8) + columns);
    }

    /* Into the stage that is not in use. Columns past the end are zero. Rows past the end repeat
     * the last, and the passes give them no weight. */
    DC_INLINE void fetch(int first) {
        constexpr int ACROSS = D / 8, DOWN = DC_TILE_THREADS / ACROSS;
        const int column = threadIdx.x % ACROSS * 8;
        const bool inside = column < walk.size;
        DC_UNROLLED (step, N / DOWN) {
            int row = step * DOWN + threadIdx.x / ACROSS;
            DC_UNROLLED (i, 2) {
                const unsigned at = walk.other.head[i].at(min(first + row, walk.other.count - 1)) +
                                    (inside ? column : 0);
                dc_fetch(dc_shared_address(&shared.tile[stage ^ 1][i][row][column]),
                         (const uint4 *)((const T *)walk.other.values[i] + at), inside);
            }
        }
    }

    /* Adds a [16,16] b [16,16] to c's columns from 16 j on. */
    template <int COLUMNS>
    static DC_INLINE void multiply(dc_fragment<COLUMNS> &c, int j, const unsigned (&a)[4],
                                   const unsigned (&b)[4]) {
        DC_UNROLLED (half, 2) {
            float *upper = &c.v[0][4 * j + 2 * half], *lower = &c.v[1][4 * j + 2 * half];
            float sums[] = {upper[0], upper[1], lower[0], lower[1]};
            dc_half_mma<T>::multiply(sums, a, b[2 * half], b[2 * half + 1]);
            upper[0] = sums[0], upper[1] = sums[1], lower[0] = sums[2], lower[1] = sums[3];
        }
    }
};

/* For any type and any size of head, as floats in shared memory, W columns at a time. Where a head
 * is wider, blockIdx.y says which W columns of the sums are this block's. */
template <int W_> struct dc_float_tiles {
    static constexpr int N = 32, W = W_;
    struct __align__(16) shared_memory {
        float own[2][DC_OWN_ROWS][W + 4], tile[N][W + 4];
    };

    const dc_walk &walk;
    shared_memory &shared;
    int first = 0;

    DC_INLINE dc_float_tiles(const dc_walk &walk, shared_memory &shared)
        : walk(walk), shared(shared) {}

    DC_INLINE int first_column() const {
        return blockIdx.y * W;
    }

    DC_INLINE void move_to(int row) {
        first = row;
    }

    DC_INLINE void dot(dc_fragment<N> &pairs, int i) const {
        pairs = {};
#pragma unroll 1
        for (int column = 0; column < walk.size; column += W) {
            __syncthreads();
            if (walk.size > W || first == walk.first)
                fetch(shared.own[i], walk.own, i, walk.first_own, column);
            fetch(shared.tile, walk.other, i, first, column);
            __syncthreads();
            const float *upper = shared.own[i][dc_fragment_row(0)];
            const float *lower = shared.own[i][dc_fragment_row(1)];
            if (uses_tf32())
                dot_tf32(pairs, upper, lower);
            else
                dot_fp32(pairs, upper, lower);
        }
    }

    DC_INLINE void add(dc_fragment<W> &sums, const dc_fragment<N> &pairs, int i) const {
        __syncthreads();
        fetch(shared.tile, walk.other, i, first, first_column());
        __syncthreads();
        if (uses_tf32())
            add_tf32(sums, pairs);
        else
            add_fp32(sums, pairs);
    }

    DC_INLINE void store(void *out, int at, int column, float x, float y) const {
        if (column < walk.size) dc_store_float(out, walk.dtype, at + column, x);
        if (column + 1 < walk.size) dc_store_float(out, walk.dtype, at + column + 1, y);
    }

  private:
    DC_INLINE bool uses_tf32() const {
#if __CUDA_ARCH__ >= 800
        return walk.tf32;
#else
        return false;
#endif
    }

    static DC_INLINE float to_tf32(float x) {
        return __uint_as_float(dc_tf32_part(__float_as_uint(x)));
    }

    /* What lies outside the matrix is zero. No 16-bit value needs rounding to tf32. */
    template <int ROWS>
    DC_INLINE void fetch(float (&to)[ROWS][W + 4], const dc_head_rows &from, int i, int first_row,
                         int first_column) const {
        constexpr int ACROSS = W / 4, DOWN = DC_TILE_THREADS / ACROSS;
        const int rows = from.count - first_row, columns = walk.size - first_column;
        const int start = from.head[i].at(first_row) + first_column, stride = from.head[i].stride;
        if (walk.dtype == DC_F32 && walk.size % 4 == 0) {
            const float *values = (const float *)from.values[i] + start;
            DC_UNROLLED (step, ROWS / DOWN) {
                int row = step * DOWN + threadIdx.x / ACROSS, column = threadIdx.x % ACROSS * 4;
                float4 x = {};
                if (row < rows && column < columns)
                    x = __ldg((const float4 *)(values + row * stride + column));
                if (uses_tf32()) x = {to_tf32(x.x), to_tf32(x.y), to_tf32(x.z), to_tf32(x.w)};
                *(float4 *)&to[row][column] = x;
            }
            return;
        }
#pragma unroll 1
        for (int at = threadIdx.x; at < ROWS * W; at += DC_TILE_THREADS) {
            int row = at / W, column = at % W;
            float x = 0;
            if (row < rows && column < columns)
                x = dc_load_float(from.values[i], walk.dtype, start + row * stride + column);
            to[row][column] = uses_tf32() ? to_tf32(x) : x;
        }
    }

    /* Adds a [16,8] b [8,8] to c's columns from 8 j on. A thread gives two of the eight terms of
     * each sum: those of its upper and lower rows of a, and of its quad's column of b. */
    template <int COLUMNS>
    static DC_INLINE void multiply(dc_fragment<COLUMNS> &c, int j, float2 upper, float2 lower,
                                   float2 b) {
#if __CUDA_ARCH__ >= 800
        const auto bits = [](float x) { return __float_as_uint(x); };
        float *top = &c.v[0][2 * j], *bottom = &c.v[1][2 * j];
        float sums[] = {top[0], top[1], bottom[0], bottom[1]};
        dc_f32_mma<false>::add(sums, {bits(upper.x), bits(lower.x), bits(upper.y), bits(lower.y)},
                               bits(b.x), bits(b.y));
        top[0] = sums[0], top[1] = sums[1], bottom[0] = sums[2], bottom[1] = sums[3];
#endif
    }

    DC_INLINE void dot_tf32(dc_fragment<N> &pairs, const float *upper, const float *lower) const {
#pragma unroll 2
        for (int step = 0; step < W / 8; step++) {
            int d = 8 * step + dc_quad_lane();
            DC_UNROLLED (j, N / 8) {
                const float *b = shared.tile[8 * j + dc_quad()];
                multiply(pairs, j, {upper[d], upper[d + 4]}, {lower[d], lower[d + 4]},
                         {b[d], b[d + 4]});
            }
        }
    }

    DC_INLINE void add_tf32(dc_fragment<W> &sums, const dc_fragment<N> &pairs) const {
        DC_UNROLLED (step, N / 8) {
            const int c = 2 * step, row = dc_fragment_column(c);
            const float2 upper = {to_tf32(pairs.v[0][c]), to_tf32(pairs.v[0][c + 1])};
            const float2 lower = {to_tf32(pairs.v[1][c]), to_tf32(pairs.v[1][c + 1])};
            DC_UNROLLED (j, W / 8) {
                int d = 8 * j + dc_quad();
                multiply(sums, j, upper, lower, {shared.tile[row][d], shared.tile[row + 1][d]});
            }
        }
    }

    DC_INLINE void dot_fp32(dc_fragment<N> &pairs, const float *upper, const float *lower) const {
#pragma unroll 2
        for (int d = 0; d < W; d += 4) {
            const float4 a[] = {*(const float4 *)(upper + d), *(const float4 *)(lower + d)};
            DC_UNROLLED (c, N / 4) {
                const float4 b = *(const float4 *)&shared.tile[dc_fragment_column(c)][d];
                DC_UNROLLED (r, 2) {
                    float sum = fmaf(a[r].y, b.y, fmaf(a[r].x, b.x, pairs.v[r][c]));
                    pairs.v[r][c] = fmaf(a[r].w, b.w, fmaf(a[r].z, b.z, sum));
                }
            }
        }
    }

    /* Each thread of a quad takes its turn to hand its pairs to the others. */
    DC_INLINE void add_fp32(dc_fragment<W> &sums, const dc_fragment<N> &pairs) const {
#pragma unroll 1
        for (int lane = 0; lane < 4; lane++) {
            DC_UNROLLED (c, N / 4) {
                const float *row = shared.tile[8 * (c / 2) + 2 * lane + c % 2];
                float a[2];
                DC_UNROLLED (r, 2) a[r] = __shfl_sync(DC_ALL_LANES, pairs.v[r][c], lane, 4);
                DC_UNROLLED (j, W / 8) {
                    const float2 b = *(const float2 *)(row + dc_fragment_column(2 * j));
                    DC_UNROLLED (r, 2) {
                        sums.v[r][2 * j] = fmaf(a[r], b.x, sums.v[r][2 * j]);
                        sums.v[r][2 * j + 1] = fmaf(a[r], b.y, sums.v[r][2 * j + 1]);
                    }
                }
            }
        }
    }
};

#endif
