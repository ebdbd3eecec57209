/* The ring of stages in shared memory, the tiles that pass through it, and the thread that feeds
 * it. */
#ifndef DC_NN_HOPPER_RING_CUH
#define DC_NN_HOPPER_RING_CUH

#include "nn/hopper/hopper_kernels.h"
#include "nn/hopper/instructions.cuh"

enum {
    CHUNK = DC_HOPPER_CHUNK,
    ROW_BYTES = 2 * CHUNK,
    BOX_BYTES = 64 * ROW_BYTES,
    WARP_ROWS = 16,
    GROUP = 4 * DC_WARP, /* a warpgroup's threads */
    MOST_STAGES = DC_HOPPER_MOST_STAGES,
    CHUNK_SUMS = 32, /* a thread's values in a chunk */
    CHUNK_PAIRS = CHUNK_SUMS / 2,
    CHUNK_WORDS = CHUNK_SUMS / 4 /* of bytes */
};

struct arguments {
    CUtensorMap x, weight, shortcut_x, shortcut_weight, chained_weight, y;
    dc_hopper_problem p;
    const float *scales;
    const void *addend, *bias, *shortcut_bias, *chained_bias, *next_weight;
    const unsigned *mask;
    unsigned *signs, *chained_signs;
    float *sums;
    void *chained;
    int rows, steps, chained_out, next_bytes;
    float y_factor;
    bool stores_y, chains_f32;
};

extern __shared__ __align__(1024) char memory[];

template <typename Value> static DC_INLINE Value *in_shared(unsigned address) {
    return (Value *)(memory + (address - dc_shared_address(memory)));
}

/* Each stage has two: one says that it is full, and the other that it is empty. */
template <int ROOM> struct stage_barriers {
    static constexpr int BYTES = 16 * ROOM;
    unsigned start;

    DC_INLINE unsigned full(int stage) const {
        return start + 8 * stage;
    }
    DC_INLINE unsigned empty(int stage) const {
        return full(stage) + 8 * ROOM;
    }
    /* The whole block calls it, and then meets at a barrier. */
    DC_INLINE void init(int stages, int readers) const {
        if (threadIdx.x >= stages) return;
        barrier_init(full(threadIdx.x), 1);
        barrier_init(empty(threadIdx.x), readers);
        DC_PTX("fence.mbarrier_init.release.cluster;");
    }
    /* Waits until the stage is empty, to load so many bytes into it. */
    DC_INLINE void claim(int stage, int phase, int bytes) const {
        barrier_wait(empty(stage), phase ^ 1);
        barrier_expect(full(stage), bytes);
    }
};

/* Where a block's things are in shared memory, and how far a thread has gone round the ring. */
template <int COLUMNS> struct ring {
    unsigned start, stage_bytes, slots;
    stage_barriers<MOST_STAGES> barriers;
    int stages, stage = 0, phase = 0;

    DC_INLINE ring(const dc_hopper_tiling &t) : stages(t.stages) {
        start = dc_shared_address(memory);
        stage_bytes = (t.rows + COLUMNS) * ROW_BYTES;
        slots = start + t.stages * stage_bytes;
        barriers.start = slots + t.slots * t.rows * ROW_BYTES;
    }
    DC_INLINE unsigned weights() const {
        return start + stage * stage_bytes;
    }
    DC_INLINE unsigned pixels() const {
        return weights() + COLUMNS * ROW_BYTES;
    }
    DC_INLINE unsigned full() const {
        return barriers.full(stage);
    }
    DC_INLINE unsigned empty() const {
        return barriers.empty(stage);
    }
    DC_INLINE float *biases() const {
        return in_shared<float>(barriers.start + barriers.BYTES);
    }
    DC_INLINE void init_barriers(int readers) const {
        barriers.init(stages, readers);
    }
    DC_INLINE void claim(int bytes) const {
        barriers.claim(stage, phase, bytes);
    }
    DC_INLINE void advance() {
        if (++stage < stages) return;
        stage = 0;
        phase ^= 1;
    }
};

/* The tiles of one block. The blocks of a cluster take tiles that lie one above the other. */
struct tiles {
    int rank, column, slice;
    int next, step, count, band_rows, offset;
    bool backwards;

    DC_INLINE tiles(const dc_hopper_problem &p, int rows, int columns) : backwards(p.backwards) {
        const dc_hopper_tiling &t = p.tiling;
        const int across = p.shape.out / columns, cluster = blockIdx.x / t.cluster;
        rank = blockIdx.x % t.cluster;
        column = cluster % across * columns;
        next = cluster / across;
        slice = next * t.cluster + rank;
        step = t.blocks / t.cluster / across;
        band_rows = t.cluster * t.rows;
        offset = rank * t.rows;
        count = DC_CEIL_DIV(rows, band_rows);
    }
    DC_INLINE bool take(int &row) {
        row = (backwards ? count - 1 - next : next) * band_rows + offset;
        next += step;
        return next - step < count;
    }
};

/* Of the window of one of the result's pixels. */
static DC_INLINE int3 corner_of(const dc_conv_shape &shape, const dc_conv_source &s, int pixel) {
    const dc_pixel at = dc_pixel_at({shape.height, shape.width, 0}, pixel);
    return {at.x * s.stride - s.pad, at.y * s.stride - s.pad, at.image};
}

template <int COLUMNS> struct feeder {
    const arguments &a;
    ring<COLUMNS> r;
    tiles mine;

    /* Claims the next stage for so many bytes, and loads its weights: boxes from (x, y) on, which
     * lie side by side or one above the other. */
    DC_INLINE void load_weights(const CUtensorMap &map, int bytes, int x, int y, bool sideways) {
        r.claim(bytes);
#pragma unroll
        for (int i = 0; i < COLUMNS / CHUNK; i++, (sideways ? x : y) += CHUNK) {
            if (a.p.tiling.cluster == 1)
                load_box(r.weights() + i * BOX_BYTES, map, r.full(), x, y);
            else if (i % 2 == mine.rank)
                load_box_twice(r.weights() + i * BOX_BYTES, map, r.full(), x, y);
        }
    }

    template <bool TRANSPOSED>
    DC_INLINE void load_source(const dc_conv_source &s, const CUtensorMap &x,
                               const CUtensorMap &weight, int row) {
        const int3 corner = corner_of(a.p.shape, s, row);
        for (int down = 0, tap = 0; down < s.kernel; down++) {
            for (int right = 0; right < s.kernel; right++, tap++) {
                const int turned = s.kernel * s.kernel - 1 - tap;
#pragma unroll 1
                for (int c = 0; c < s.channels; c += CHUNK, r.advance()) {
                    if (TRANSPOSED)
                        load_weights(weight, r.stage_bytes, turned * a.p.shape.out + mine.column, c,
                                     true);
                    else
                        load_weights(weight, r.stage_bytes, tap * s.channels + c, mine.column,
                                     false);
                    if (dc_source_is_matrix(&s))
                        load_box(r.pixels(), x, r.full(), c, row);
                    else
                        load_windows(r.pixels(), x, r.full(), c, corner, right * s.dilation,
                                     down * s.dilation);
                }
            }
        }
    }

    template <bool TRANSPOSED, bool CHAINED> DC_INLINE void run() {
        for (int row; mine.take(row);) {
            load_source<TRANSPOSED>(a.p.shape.source, a.x, a.weight, row);
            if (!TRANSPOSED && a.p.shortcut.channels)
                load_source<false>(a.p.shortcut, a.shortcut_x, a.shortcut_weight, row);
            for (int c = 0; CHAINED && c < a.chained_out; c += CHUNK, r.advance())
                load_weights(a.chained_weight, COLUMNS * ROW_BYTES, 0, c, true);
        }
        prefetch_share(a.next_weight, a.next_bytes);
    }
};

#endif
