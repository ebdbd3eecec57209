/* Winograd's F(2,3) down the columns. With the input's rows d0 to d3 and the kernel's g0 to g2,
 * each product here being a convolution along the row, a pair of pixels is
 *
 *     m1 = (d1 + d2) (g0 + g1 + g2) / 2      upper = m1 + m2 + (d0 - d2) g0
 *     m2 = (d2 - d1) (g0 - g1 + g2) / 2      lower = m1 - m2 + (d3 - d1) g2
 *
 * So two sets of sums are enough: they hold m1 and m2 in a first phase, and go on as the two pixels
 * in a second. A plane is a chunk of one of the d for all of a tile's pairs, and serves three taps.
 * One thread feeds planes, two at a time, and another feeds weights. Two warpgroups combine the
 * planes in their registers, and multiply 64 pairs each.
 *
 * Shared memory's bandwidth is the limit. So a thread's two rows are neighbouring pairs, whose
 * three taps need only four of a plane's rows. A warp takes eight pairs from each half of the tile,
 * and the second half starts on an odd row, which spreads every other pair over the banks. */
#include "nn/hopper/launch.cuh"
#include "nn/hopper/results.cuh"

using T = __nv_bfloat16;

enum {
    WORKERS = DC_WINOGRAD_ROWS / WARP_ROWS, /* warps */
    HALF_PAIRS = DC_WINOGRAD_ROWS / 2,
    HALF_ROWS = HALF_PAIRS + 2, /* with a neighbour at each end */
    SECOND_HALF = HALF_ROWS + 1,
    ZERO_ROW = SECOND_HALF + HALF_ROWS, /* stands for the padding on the left and right */
    PLANE_BYTES = DC_ROUND_UP(ZERO_ROW + 1, 8) * ROW_BYTES,
    DEPTHS = CHUNK / 16, /* of 16 channels, which one product takes */
    /* In each phase a chunk's products come in triples, of one side and depth. Each step of four
     * products has its own stage of weights. */
    TRIPLES = 2 * DEPTHS,
    STEPS = 3 * TRIPLES / DEPTHS
};

struct operands {
    CUtensorMap x, weight;
    dc_hopper_problem p;
    const T *bias, *chained_weight;
    const float *chained_bias;
    const uint16_t *mask;
    T *y;
    uint16_t *signs;
    float *sums, *chained;
    int pairs, chained_out;
};

/* Stages in shared memory. */
template <int STAGES, int STAGE_BYTES> struct stages : stage_barriers<STAGES> {
    static constexpr int COUNT = STAGES, ALL_BYTES = STAGES * STAGE_BYTES;
    unsigned first;

    DC_INLINE unsigned data(int stage) const {
        return first + stage * STAGE_BYTES;
    }
};

/* What all of a block's threads know. */
template <int COLUMNS> struct block {
    using plane_stages = stages<COLUMNS == CHUNK ? 4 : 3, 2 * PLANE_BYTES>;
    using weight_stages = stages<STEPS, COLUMNS * ROW_BYTES>;
    static constexpr int SLOTS_AT = plane_stages::ALL_BYTES + weight_stages::ALL_BYTES;
    static constexpr int BARRIERS_AT = SLOTS_AT + WORKERS * SLOT_BYTES;
    static constexpr int SHARED_BYTES = BARRIERS_AT + plane_stages::BYTES + weight_stages::BYTES;

    const operands &o;
    const unsigned start = dc_shared_address(memory);
    const plane_stages planes = {{start + BARRIERS_AT}, start};
    const weight_stages weights = {{planes.start + planes.BYTES}, start + planes.ALL_BYTES};
    const int chunks = o.p.shape.source.channels / CHUNK;
    tiles mine = {o.p, o.pairs, o.p.tiling.columns};
    int plane_stage = 0, plane_phase = 0, weight_phase = 0;

    DC_INLINE void next_planes() {
        if (++plane_stage < plane_stages::COUNT) return;
        plane_stage = 0;
        plane_phase ^= 1;
    }

    /* Its y counts pairs. */
    DC_INLINE dc_pixel pair_at(int index) const {
        return dc_pixel_at({DC_CEIL_DIV(o.p.shape.height, 2), DC_ROUND_UP(o.p.shape.width, 2), 0},
                           index);
    }

    /* Calls visit(first pair, first column). */
    template <typename Visit> DC_INLINE void each_tile(Visit visit) {
        for (int first; mine.take(first);)
#pragma unroll 1
            for (int c = 0; c < o.p.tiling.columns; c += COLUMNS) visit(first, mine.column + c);
    }

    DC_INLINE void set_up() const {
        constexpr int PIECES = ROW_BYTES / 16;
        planes.init(planes.COUNT, WORKERS);
        weights.init(weights.COUNT, WORKERS * o.p.tiling.cluster);
        if (threadIdx.x < 2 * plane_stages::COUNT * PIECES)
            in_shared<uint4>(start + threadIdx.x / PIECES * PLANE_BYTES +
                             ZERO_ROW * ROW_BYTES)[threadIdx.x % PIECES] = {};
        if (threadIdx.x == GROUP) {
            prefetch_map(o.x);
            prefetch_map(o.weight);
        }
    }

    /* The very first pair has no neighbour before it, so its half starts a row later. */
    DC_INLINE void load_planes(const int3 (&corners)[2], int skipped, int chunk, int d,
                               int other_d) {
        const unsigned full = planes.full(plane_stage);
        planes.claim(plane_stage, plane_phase, 4 * HALF_ROWS * ROW_BYTES);
        DC_UNROLLED (plane, 2)
            DC_UNROLLED (half, 2)
                load_windows(planes.data(plane_stage) + plane * PLANE_BYTES +
                                 (half ? SECOND_HALF : skipped) * ROW_BYTES,
                             o.x, full, chunk * CHUNK, corners[half], 0, plane ? other_d : d);
        next_planes();
    }

    DC_INLINE void feed_planes() {
        each_tile([&](int first, int) {
            int3 corners[2];
            DC_UNROLLED (half, 2) {
                const dc_pixel at = pair_at(max(first + half * HALF_PAIRS - 1, 0));
                corners[half] = {at.x, 2 * at.y - 1, at.image};
            }
#pragma unroll 1
            for (int c = 0; c < chunks; c++) load_planes(corners, !first, c, 1, 2);
#pragma unroll 1
            for (int c = 0; c < chunks; c++) {
                load_planes(corners, !first, c, 0, 2);
                load_planes(corners, !first, c, 3, 1);
            }
        });
    }

    /* In a cluster, each block loads a box for both. */
    DC_INLINE void load_weights(int stage, int x, int column) const {
        const unsigned to = weights.data(stage), full = weights.full(stage);
        weights.claim(stage, weight_phase, COLUMNS * ROW_BYTES);
        if (o.p.tiling.cluster > 1)
            load_box_twice(to + mine.rank * BOX_BYTES, o.weight, full, x,
                           column + mine.rank * CHUNK);
        else
            DC_UNROLLED (i, COLUMNS / CHUNK)
                load_box(to + i * BOX_BYTES, o.weight, full, x, column + i * CHUNK);
    }

    DC_INLINE void feed_weights() {
        each_tile([&](int, int column) {
            for (int c = 0; c < 2 * chunks; c++, weight_phase ^= 1)
#pragma unroll 1
                for (int step = 0; step < STEPS; step++)
                    load_weights(step, (c * STEPS + step) * CHUNK, column);
        });
    }
};

/* Side 0 of anything is for the upper pixels, and side 1 for the lower. */
template <int COLUMNS> struct worker : block<COLUMNS> {
    using block<COLUMNS>::o;
    using block<COLUMNS>::planes;
    using block<COLUMNS>::weights;
    static constexpr int CHUNKS = COLUMNS / CHUNK, SUMS = CHUNKS * CHUNK_SUMS;

    const int warp, lane = threadIdx.x % DC_WARP;
    float sums[2][SUMS];
    unsigned loaded[2][8]; /* four rows of each of the two planes, at one depth */
    unsigned offsets[2];   /* in a plane, of the rows that this lane has loaded for the warp */
    int pixel;             /* on side lane / 16 of the warp's row lane % 16, or -1 */
    uint16_t masks[2][CHUNKS][2]; /* for the thread's two rows */
    float2 column_sums[CHUNKS] = {};

    DC_INLINE worker(const operands &of, int number) : block<COLUMNS>{of}, warp(number) {}

    DC_INLINE void find_places(int first) {
        const dc_conv_shape &s = o.p.shape;
        const int half = lane / 4 % 2, left = 8 * warp + lane % 4 * 2, is_right = lane / 8 % 2;
        const dc_pixel at = this->pair_at(first + half * HALF_PAIRS + left);
        const int y = 2 * at.y + lane / WARP_ROWS, x = at.x + is_right;
        pixel = at.image < s.images && y < s.height && x < s.width
                    ? (at.image * s.height + y) * s.width + x
                    : -1;
        DC_UNROLLED (i, 2) {
            const int step = 2 * i + is_right; /* from the left pair's neighbour */
            const bool inside = at.x + step >= 1 && at.x + step <= s.width;
            offsets[i] =
                swizzled(inside ? half * SECOND_HALF + left + step : ZERO_ROW, lane / WARP_ROWS);
        }
    }

    DC_INLINE int pixel_of(int side, int row) const {
        return __shfl_sync(DC_ALL_LANES, pixel, side * WARP_ROWS + row);
    }

    /* This thread's half of a word. */
    DC_INLINE int signs_at(int of_pixel, int column) const {
        const int word = first_signs(of_pixel, column, o.p.shape.out) + of_pixel % 8 * 4 + lane % 4;
        return 2 * word + of_pixel / 8 % 2;
    }

    DC_INLINE void fetch_masks(int column) {
        DC_UNROLLED (i, 4) {
            const int at = pixel_of(i / 2, lane / 4 + i % 2 * 8);
            DC_UNROLLED (c, CHUNKS)
                masks[i / 2][c][i % 2] = at < 0   ? 0
                                         : o.mask ? o.mask[signs_at(at, column + c * CHUNK)]
                                                  : UINT16_MAX;
        }
    }

    /* m1 takes the bias to both pixels. */
    DC_INLINE void start_sums(int column) {
        DC_UNROLLED (j, COLUMNS / 8) {
            const unsigned *pair = (const unsigned *)(o.bias + column + 8 * j) + lane % 4;
            const float2 bias = unpack<T>(o.bias ? __ldg(pair) : 0);
            DC_UNROLLED (i, 4) {
                sums[0][4 * j + i] = i % 2 ? bias.y : bias.x;
                sums[1][4 * j + i] = 0;
            }
        }
    }

    DC_INLINE void load(int depth) {
        if (depth == 0) barrier_wait(planes.full(this->plane_stage), this->plane_phase);
        DC_UNROLLED (plane, 2)
            DC_UNROLLED (i, 2) {
                const unsigned row = planes.data(this->plane_stage) + offsets[i];
                dc_load_matrices(loaded[plane] + 4 * i, (row ^ 32 * depth) + plane * PLANE_BYTES);
            }
    }

    DC_INLINE void release_planes() {
        if (lane == 0) barrier_arrive(planes.empty(this->plane_stage), this->mine.rank);
        this->next_planes();
    }

    DC_INLINE void release_weights(int step) const {
        if (lane < o.p.tiling.cluster) barrier_arrive(weights.empty(step), lane);
    }

    /* Leaves a triple running. The wait must follow at once, or ptxas waits for each product. */
    template <typename Combine>
    DC_INLINE void multiply(int side, int chunk, int triple, Combine combine) {
        const int first = 3 * triple;
        unsigned operands[3 * 4];
        DC_UNROLLED (tap, 3)
            DC_UNROLLED (i, 4) {
                const int row = tap + i % 2, from = row / 2 * 4 + row % 2 + i / 2 * 2;
                operands[4 * tap + i] =
                    bits_of<T>(combine(as_pair<T>(loaded[0][from]), as_pair<T>(loaded[1][from])));
            }
        pin(operands);
        const bool enters_step = first % DEPTHS != 1, last_left_step = first % DEPTHS != 3;
        if (enters_step) barrier_wait(weights.full((first + 2) / DEPTHS), this->weight_phase);
        begin_products();
        DC_UNROLLED (tap, 3) {
            const int i = first + tap;
            multiply_held<T>(sums[side], operands + 4 * tap,
                             matrix_at(weights.data(i / DEPTHS)) + i % DEPTHS * 2, true);
        }
        commit_products();
        wait_for_products<1>();
        if (last_left_step && (chunk || triple))
            release_weights((first / DEPTHS + STEPS - 1) % STEPS);
    }

    DC_INLINE void end_phase() {
        wait_for_products<0>();
        DC_UNROLLED (side, 2) pin(sums[side]);
        release_weights(STEPS - 1);
    }

    DC_INLINE void multiply_tile() {
        using pair = pair_of<T>;
        DC_UNROLLED (side, 2) pin(sums[side]);
#pragma unroll 1
        for (int c = 0; c < this->chunks; c++, this->weight_phase ^= 1)
            DC_UNROLLED (depth, DEPTHS) {
                load(depth);
                multiply(0, c, 2 * depth, [](pair d1, pair d2) { return __hadd2(d1, d2); });
                if (depth == DEPTHS - 1) release_planes();
                multiply(1, c, 2 * depth + 1, [](pair d1, pair d2) { return __hsub2(d2, d1); });
            }
        end_phase();
        DC_UNROLLED (i, SUMS) {
            const float m1 = sums[0][i], m2 = sums[1][i];
            sums[0][i] = m1 + m2;
            sums[1][i] = m1 - m2;
        }
        DC_UNROLLED (side, 2) pin(sums[side]);
#pragma unroll 1
        for (int c = 0; c < this->chunks; c++, this->weight_phase ^= 1)
            DC_UNROLLED (triple, TRIPLES) {
                load(triple % DEPTHS);
                multiply(triple / DEPTHS, c, triple,
                         [](pair outer, pair inner) { return __hsub2(outer, inner); });
                if (triple % DEPTHS == DEPTHS - 1) release_planes();
            }
        end_phase();
    }

    DC_INLINE void store_signs(const unsigned *pairs, int side, int column) const {
        const unsigned signs = signs_of<T>(pairs);
        DC_UNROLLED (half, 2) {
            const int at = pixel_of(side, lane / 4 + 8 * half);
            if (at >= 0) o.signs[signs_at(at, column)] = (uint16_t)(signs >> 16 * half);
        }
    }

    /* The rows are not neighbours in y, so each is stored by eight lanes. */
    DC_INLINE void store_chunk(const unsigned *pairs, int side, int chunk, int column) {
        const unsigned slot = this->start + this->SLOTS_AT + warp * SLOT_BYTES;
        fill_slot(slot, lane, pairs);
        __syncwarp();
        DC_UNROLLED (i, WARP_ROWS / 4) {
            const int row = 4 * i + lane / 8, at = pixel_of(side, row);
            const uint4 piece = *in_shared<uint4>(slot + swizzled(row, lane % 8));
            if (at >= 0) ((uint4 *)(o.y + (size_t)at * o.p.shape.out + column))[lane % 8] = piece;
        }
        if (o.sums) sum_columns<T>(column_sums[chunk], slot, lane);
        __syncwarp();
    }

    /* The same thread adds each tile's share to the one before. */
    DC_INLINE void chain(const unsigned (&pairs)[2][SUMS / 2], int column) const {
        int at[4];
        DC_UNROLLED (i, 4) at[i] = pixel_of(i / 2, lane / 4 + i % 2 * 8);
#pragma unroll 2
        for (int first = 0; first < o.chained_out; first += 8) {
            const T *row = o.chained_weight + (first + lane / 4) * o.p.shape.out + column;
            const int own = first + lane % 4 * 2;
            const auto place = [&](int i) {
                return (float2 *)(o.chained + at[i] * o.chained_out + own);
            };
            float values[2][4] = {};
            float2 before[4] = {};
            DC_UNROLLED (i, 4)
                if (at[i] >= 0)
                    before[i] = column ? *place(i) : *(const float2 *)(o.chained_bias + own);
            DC_UNROLLED (k, COLUMNS / 16) {
                const unsigned *b = (const unsigned *)(row + 16 * k) + lane % 4;
                const unsigned b0 = __ldg(b), b1 = __ldg(b + 4);
                DC_UNROLLED (side, 2) {
                    const unsigned *a = pairs[side] + 4 * k;
                    dc_bf16_mma::multiply(values[side], {a[0], a[1], a[2], a[3]}, b0, b1);
                }
            }
            DC_UNROLLED (i, 4) {
                const float *two = values[i / 2] + i % 2 * 2;
                if (at[i] >= 0) *place(i) = {before[i].x + two[0], before[i].y + two[1]};
            }
        }
    }

    DC_INLINE void finish_tile(int column) {
        unsigned pairs[2][SUMS / 2];
        DC_UNROLLED (side, 2)
            DC_UNROLLED (i, SUMS / 2)
                pairs[side][i] = pack<T>(sums[side][2 * i], sums[side][2 * i + 1], o.p.relu);
        if (COLUMNS > CHUNK && o.chained) chain(pairs, column);
        DC_UNROLLED (side, 2)
            DC_UNROLLED (c, CHUNKS) {
                unsigned *chunk = pairs[side] + c * CHUNK_PAIRS;
                if (o.p.transposed)
                    apply_mask(chunk, masks[side][c][0] | (unsigned)masks[side][c][1] << 16);
                if (o.signs) store_signs(chunk, side, column + c * CHUNK);
                if (o.y) store_chunk(chunk, side, c, column + c * CHUNK);
            }
    }

    DC_INLINE void run() {
        this->each_tile([&](int first, int column) {
            start_sums(column);
            find_places(first);
            if (o.p.transposed) fetch_masks(column);
            multiply_tile();
            finish_tile(column);
        });
        if (o.sums)
            store_sums(o.sums + this->mine.slice * o.p.shape.out + this->mine.column, column_sums,
                       this->start + this->SLOTS_AT, SLOT_BYTES, WORKERS);
        if (o.p.tiling.cluster > 1) cluster_sync(); /* the other block still arrives here */
    }
};

template <int COLUMNS>
static __global__ void __launch_bounds__(3 * GROUP, 1)
    winograd(const __grid_constant__ operands o) {
    const int warp = uniform(threadIdx.x / DC_WARP);
    block<COLUMNS> b = {o};
    b.set_up();
    if (o.p.tiling.cluster > 1)
        cluster_sync();
    else
        __syncthreads();
    wait_for_earlier_kernels();
    if (warp >= WORKERS) {
        DC_PTX("setmaxnreg.dec.sync.aligned.u32 40;");
        if (warp == WORKERS && elected()) b.feed_planes();
        if (warp == WORKERS + 1 && elected()) b.feed_weights();
    } else {
        DC_PTX("setmaxnreg.inc.sync.aligned.u32 232;");
        worker<COLUMNS>(o, warp).run();
    }
}

template <int COLUMNS> static void launch(const dc_launch *k, const operands &o) {
    launch_early(k, winograd<COLUMNS>, o, o.p.tiling.blocks, o.p.tiling.cluster, 3 * GROUP,
                 block<COLUMNS>::SHARED_BYTES);
}

void dc_hopper_winograd_cuda(const dc_launch *k) {
    const dc_hopper_problem &p = DC_ATTRS_AS(dc_hopper_problem, k);
    operands o = {{},
                  {},
                  p,
                  (const T *)k->in[DC_PRODUCT_BIAS],
                  (const T *)k->in[DC_HOPPER_CHAINED_WEIGHT],
                  (const float *)k->in[DC_HOPPER_CHAINED_BIAS],
                  (const uint16_t *)k->in[DC_HOPPER_MASK],
                  (T *)k->out[DC_HOPPER_Y],
                  (uint16_t *)k->out[DC_HOPPER_SIGNS],
                  (float *)k->out[DC_HOPPER_SUMS],
                  (float *)k->out[DC_HOPPER_CHAINED],
                  dc_winograd_rows(&p.shape),
                  k->out[DC_HOPPER_CHAINED] ? dc_spec_columns(k->out_spec[DC_HOPPER_CHAINED]) : 0};
    const dc_conv_source &s = p.shape.source;
    const slide along = {0, s.width % 2, 1}, down = {-1, -1, 2};
    if (expect_maps(k, map_windows(&o.x, k->in[DC_PRODUCT_FIRST], p.shape.images, s, along, down,
                                   HALF_ROWS) &&
                           map_matrix(&o.weight, k->in[DC_PRODUCT_SECOND], p.shape.out,
                                      DC_WINOGRAD_TAPS * s.channels, CHUNK)))
        (p.shape.out == CHUNK ? launch<CHUNK> : launch<DC_WINOGRAD_COLUMNS>)(k, o);
}

/* A row of the result lies in the order of the products. A thread takes one column of a
 * kernel, which for a gradient is turned round. */
static __global__ void transform_weight(T *to, const T *weight, int in, int out, bool transposed) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, o = blockIdx.y * blockDim.y + threadIdx.y;
    const int tap = blockIdx.z;
    float g[3];
    DC_UNROLLED (row, 3) {
        const int at = 3 * row + tap;
        g[row] = (float)weight[transposed ? (i * 9 + 8 - at) * out + o : (o * 9 + at) * in + i];
    }
    const int depth = i % CHUNK / 16;
    to += o * DC_WINOGRAD_TAPS * in + i / CHUNK * STEPS * CHUNK + 16 * tap + i % 16;
    const auto at = [&](int phase, int triple) { return phase * STEPS * in + 3 * 16 * triple; };
    to[at(0, 2 * depth)] = (T)((g[0] + g[2] + g[1]) / 2);
    to[at(0, 2 * depth + 1)] = (T)((g[0] + g[2] - g[1]) / 2);
    to[at(1, depth)] = (T)g[0];
    to[at(1, DEPTHS + depth)] = (T)g[2];
}

void dc_hopper_winograd_weight_cuda(const dc_launch *k) {
    enum { SIDE = 16 };
    const int out = k->out_spec[0].dim[0], in = k->out_spec[0].dim[2];
    transform_weight<<<dim3(in / SIDE, out / SIDE, 3), dim3(SIDE, SIDE), 0, dc_stream(k)>>>(
        (T *)k->out[0], (const T *)k->in[0], in, out, DC_ATTRS_AS(bool, k));
}
