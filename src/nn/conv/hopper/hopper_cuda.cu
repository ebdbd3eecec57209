/* A block stays on its multiprocessor and takes one tile after another, all in the same columns.
 * One thread feeds a ring of stages in shared memory, each with 64 channels of one tap. One or two
 * warpgroups multiply 64 rows each. A warp then finishes its own 16 rows, a chunk of 64 columns at
 * a time: through a slot in shared memory, where the addend has been waiting and from where the
 * chunk is stored. So warps wait for one another only through the ring. */
#include "nn/conv/hopper/hopper_kernels.h"
#include "nn/conv/hopper/instructions.cuh"
#include "nn/pool/resample_kernels.h"

enum {
    CHUNK = DC_HOPPER_CHUNK,
    ROW_BYTES = 2 * CHUNK,
    BOX_BYTES = 64 * ROW_BYTES,
    WARP_ROWS = 16,
    GROUP = 4 * DC_WARP, /* a warpgroup's threads */
    MOST_STAGES = 8,
    CHUNK_SUMS = 32, /* a thread's values in a chunk */
    CHUNK_PAIRS = CHUNK_SUMS / 2
};

struct arguments {
    CUtensorMap x, weight, shortcut_x, shortcut_weight, chained_weight, y;
    dc_hopper_problem p;
    const void *addend, *bias, *shortcut_bias, *chained_bias;
    const unsigned *mask;
    unsigned *signs, *chained_signs;
    float *sums;
    void *chained;
    int rows, chained_out;
    bool stores_y, chains_f32;
};

extern __shared__ __align__(1024) char memory[];

static __host__ __device__ bool is_matrix(const dc_hopper_source &s) {
    return s.kernel == 1 && s.stride == 1 && s.pad == 0;
}

/* Where a block's things are in shared memory, and how far a thread has gone round the ring. */
template <int COLUMNS> struct ring {
    unsigned start, stage_bytes, slots, barriers;
    int stages, stage = 0, phase = 0;

    DC_METHOD ring(const dc_hopper_tiling &t) : stages(t.stages) {
        start = (unsigned)__cvta_generic_to_shared(memory);
        stage_bytes = (t.rows + COLUMNS) * ROW_BYTES;
        slots = start + t.stages * stage_bytes;
        barriers = slots + t.slots * t.rows * ROW_BYTES;
    }
    DC_METHOD unsigned weights() const {
        return start + stage * stage_bytes;
    }
    DC_METHOD unsigned pixels() const {
        return weights() + COLUMNS * ROW_BYTES;
    }
    DC_METHOD unsigned full() const {
        return barriers + 8 * stage;
    }
    DC_METHOD unsigned empty() const {
        return full() + 8 * MOST_STAGES;
    }
    template <typename Value> DC_METHOD Value *at(unsigned address) const {
        return (Value *)(memory + (address - start));
    }
    DC_METHOD float *biases() const {
        return at<float>(barriers + 16 * MOST_STAGES);
    }
    DC_METHOD void advance() {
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

    DC_METHOD tiles(const arguments &a, int columns) : backwards(a.p.backwards) {
        const dc_hopper_tiling &t = a.p.tiling;
        const int across = a.p.out / columns, cluster = blockIdx.x / t.cluster;
        rank = blockIdx.x % t.cluster;
        column = cluster % across * columns;
        next = cluster / across;
        slice = next * t.cluster + rank;
        step = t.blocks / t.cluster / across;
        band_rows = t.cluster * t.rows;
        offset = rank * t.rows;
        count = DC_CEIL_DIV(a.rows, band_rows);
    }
    DC_METHOD bool take(int &row) {
        row = (backwards ? count - 1 - next : next) * band_rows + offset;
        next += step;
        return next - step < count;
    }
};

/* Feeding */

template <int COLUMNS> struct feeder {
    const arguments &a;
    ring<COLUMNS> r;
    tiles mine;

    /* Claims the next stage for so many bytes, and loads its weights: boxes from (x, y) on, which
     * lie side by side or one above the other. */
    DC_METHOD void load_weights(const CUtensorMap &map, int bytes, int x, int y, bool sideways) {
        barrier_wait(r.empty(), r.phase ^ 1);
        barrier_expect(r.full(), bytes);
#pragma unroll
        for (int i = 0; i < COLUMNS / CHUNK; i++, (sideways ? x : y) += CHUNK) {
            if (a.p.tiling.cluster == 1)
                load_box(r.weights() + i * BOX_BYTES, map, r.full(), x, y);
            else if (i % 2 == mine.rank)
                load_box_twice(r.weights() + i * BOX_BYTES, map, r.full(), x, y);
        }
    }

    template <bool TRANSPOSED>
    DC_METHOD void load_source(const dc_hopper_source &s, const CUtensorMap &x,
                               const CUtensorMap &weight, int row) {
        const dc_pixel first = dc_pixel_at({a.p.height, a.p.width, 0}, row);
        const int3 corner = {first.x * s.stride - s.pad, first.y * s.stride - s.pad, first.image};
        for (int down = 0, tap = 0; down < s.kernel; down++) {
            for (int right = 0; right < s.kernel; right++, tap++) {
                const int turned = s.kernel * s.kernel - 1 - tap;
#pragma unroll 1
                for (int c = 0; c < s.channels; c += CHUNK, r.advance()) {
                    if (TRANSPOSED)
                        load_weights(weight, r.stage_bytes, turned * a.p.out + mine.column, c,
                                     true);
                    else
                        load_weights(weight, r.stage_bytes, tap * s.channels + c, mine.column,
                                     false);
                    if (is_matrix(s))
                        load_box(r.pixels(), x, r.full(), c, row);
                    else
                        load_windows(r.pixels(), x, r.full(), c, corner, right * s.dilation,
                                     down * s.dilation);
                }
            }
        }
    }

    template <bool TRANSPOSED, bool CHAINED> DC_METHOD void run() {
        for (int row; mine.take(row);) {
            load_source<TRANSPOSED>(a.p.source, a.x, a.weight, row);
            if (!TRANSPOSED && a.p.shortcut.channels)
                load_source<false>(a.p.shortcut, a.shortcut_x, a.shortcut_weight, row);
            for (int c = 0; CHAINED && c < a.chained_out; c += CHUNK, r.advance())
                load_weights(a.chained_weight, COLUMNS * ROW_BYTES, 0, c, true);
        }
    }
};

/* Pairs of 16-bit values */

template <typename T>
using pair_of = std::conditional_t<std::is_same_v<T, __half>, __half2, __nv_bfloat162>;

template <typename T> DC_INLINE pair_of<T> as_pair(unsigned bits) {
    return *(pair_of<T> *)&bits;
}

template <typename T> DC_INLINE float2 unpack(unsigned bits) {
    if constexpr (std::is_same_v<T, __half>)
        return __half22float2(as_pair<T>(bits));
    else
        return {__uint_as_float(bits << 16), __uint_as_float(bits & 0xFFFF0000)};
}

/* Rounds, and applies a ReLU that lets a NaN through. */
template <typename T> DC_INLINE unsigned pack(float low, float high, bool relu) {
    constexpr bool is_half = std::is_same_v<T, __half>;
    constexpr unsigned minus_infinities = is_half ? 0xFC00FC00 : 0xFF80FF80;
    pair_of<T> pair;
    if constexpr (is_half)
        pair = __floats2half2_rn(low, high);
    else
        pair = __floats2bfloat162_rn(low, high);
    pair = __hmax2_nan(pair, as_pair<T>(relu ? 0 : minus_infinities));
    return *(unsigned *)&pair;
}

/* A thread's signs in a chunk make one word, in which pair i has bits i and 16 + i. */
constexpr unsigned FIRST_SIGNS = 0x00010001;

template <typename T> DC_INLINE unsigned signs_of(const unsigned *pairs) {
    unsigned signs = 0;
#pragma unroll
    for (int i = 0; i < CHUNK_PAIRS; i++)
        signs |= __hgt2_mask(as_pair<T>(pairs[i]), as_pair<T>(0)) & FIRST_SIGNS << i;
    return signs;
}

/* Multiplying, and finishing. A thread's pair i of a chunk is in the warp's row lane / 4 + 8 (i %
 * 2), from column 2 (lane % 4) + 8 (i / 2). */

template <typename T, int COLUMNS, bool TRANSPOSED, bool CHAINED> struct worker {
    static constexpr int CHUNKS = COLUMNS / CHUNK;
    using tile_sums = float[CHUNKS * CHUNK_SUMS];
    using tile_pairs = unsigned[CHUNKS * CHUNK_PAIRS];
    const arguments &a;
    ring<COLUMNS> r;
    tiles mine;
    int warp, lane; /* among the workers */
    int row = 0;    /* the warp's first, in this tile */
    unsigned masks[CHUNKS];
    float2 column_sums[CHUNKS];

    DC_METHOD unsigned slot(int chunk, int of_warp) const {
        const dc_hopper_tiling &t = a.p.tiling;
        return r.slots + (of_warp * t.slots + (chunk & (t.slots - 1))) * WARP_ROWS * ROW_BYTES;
    }

    /* Of the 16 bytes that are this piece of a row, under the swizzle. */
    DC_METHOD unsigned piece_at(int chunk, int slot_row, int piece) const {
        return slot(chunk, warp) + slot_row * ROW_BYTES + 16 * (piece ^ slot_row % 8);
    }

    DC_METHOD int signs_at(int column, int columns) const {
        return (row / WARP_ROWS * (columns / CHUNK) + column / CHUNK) * DC_WARP + lane;
    }

    DC_METHOD void sync_workers() const {
        DC_PTX("bar.sync 1, %0;", "r"(2 * a.p.tiling.rows));
    }

    DC_METHOD void load_biases() {
        const auto value = [](const void *bias, int i) {
            return bias ? (float)((const T *)bias)[i] : 0.0f;
        };
        for (int i = warp * DC_WARP + lane; i < COLUMNS; i += 2 * a.p.tiling.rows) {
            r.biases()[i] =
                value(a.bias, mine.column + i) + value(a.shortcut_bias, mine.column + i);
            if (CHAINED && i < a.chained_out)
                r.biases()[COLUMNS + i] =
                    a.chains_f32 ? ((const float *)a.chained_bias)[i] : value(a.chained_bias, i);
        }
        sync_workers();
    }

    DC_METHOD int addend_row(int of_row) const {
        const dc_hopper_problem &p = a.p;
        if (of_row >= a.rows) return -1;
        if (p.addend_height == p.height && p.addend_width == p.width) return of_row;
        const dc_pixel at = dc_pixel_at({p.height, p.width, 0}, of_row);
        return dc_map_offset({p.addend_height, p.addend_width, 1}, at.image,
                             dc_nearest(at.y, p.height, p.addend_height),
                             dc_nearest(at.x, p.width, p.addend_width));
    }

    DC_METHOD void fetch_addend() {
        constexpr int PIECES = COLUMNS / 8;
        const int source = addend_row(row + lane % WARP_ROWS), piece = lane % PIECES;
        const T *first = (const T *)a.addend + mine.column + 8 * piece;
        if (elected()) wait_for_stores<0>();
        __syncwarp();
#pragma unroll 4
        for (int i = 0; i < WARP_ROWS; i += DC_WARP / PIECES) {
            const int slot_row = i + lane / PIECES;
            const int from = __shfl_sync(DC_ALL_LANES, source, slot_row);
            copy_async(piece_at(piece / 8, slot_row, piece % 8), first + max(from, 0) * a.p.out,
                       from >= 0);
        }
    }

    DC_METHOD void fetch_masks() {
#pragma unroll
        for (int c = 0; c < CHUNKS; c++)
            masks[c] =
                a.mask && row < a.rows ? a.mask[signs_at(mine.column + c * CHUNK, a.p.out)] : ~0U;
    }

    DC_METHOD void release(unsigned empty) const {
        if (lane < a.p.tiling.cluster) barrier_arrive(empty, lane);
    }

    /* Queues the products of the next stage, and returns the barrier that gives the stage back. */
    DC_METHOD unsigned multiply_stage(tile_sums &sums, bool adds) {
        constexpr int ALONG_ROWS = 2, DOWN_ROWS = ROW_BYTES; /* 16 channels, in 16 bytes */
        const uint64_t pixels = matrix_at(r.pixels() + warp / 4 * BOX_BYTES);
        const uint64_t weights = matrix_at(r.weights());
        const unsigned empty = r.empty();
        barrier_wait(r.full(), r.phase);
        begin_products();
#pragma unroll
        for (int i = 0; i < CHUNK / 16; i++)
            multiply<T, TRANSPOSED>(sums, pixels + i * ALONG_ROWS,
                                    weights + i * (TRANSPOSED ? DOWN_ROWS : ALONG_ROWS), adds || i);
        commit_products();
        r.advance();
        return empty;
    }

    DC_METHOD void multiply_tile(tile_sums &sums) {
        const dc_hopper_source &s = a.p.source;
        const int steps = (s.kernel * s.kernel * s.channels + a.p.shortcut.channels) / CHUNK;
        if (TRANSPOSED) fetch_masks();
        unsigned last = multiply_stage(sums, false);
        if (a.addend) fetch_addend();
#pragma unroll 1
        for (int i = 1; i < steps; i++) {
            const unsigned next = multiply_stage(sums, true);
            wait_for_products<1>();
            release(last);
            last = next;
        }
        wait_for_products<0>();
        pin(sums);
        release(last);
    }

    DC_METHOD void add_biases(float *values, int column) const {
        const float2 *biases = (const float2 *)(r.biases() + column) + lane % 4;
#pragma unroll
        for (int i = 0; i < CHUNK_SUMS; i += 4) {
            const float2 bias = biases[i];
#pragma unroll
            for (int j = 0; j < 4; j++) values[i + j] += j % 2 ? bias.y : bias.x;
        }
    }

    /* Of this lane's row in the four matrices that hold pairs i to i + 3. */
    DC_METHOD unsigned matrices_at(int chunk, int i) const {
        return piece_at(chunk, lane % WARP_ROWS, i / 2 + lane / WARP_ROWS);
    }

    DC_METHOD void add_addend(float *values, int chunk) const {
#pragma unroll
        for (int i = 0; i < CHUNK_PAIRS; i += 4) {
            unsigned addends[4];
            load_matrices(addends, matrices_at(chunk, i));
#pragma unroll
            for (int j = 0; j < 4; j++) {
                const float2 addend = unpack<T>(addends[j]);
                values[2 * (i + j)] += addend.x;
                values[2 * (i + j) + 1] += addend.y;
            }
        }
    }

    DC_METHOD void store_chunk(const unsigned *values, int chunk) const {
        const int slots = a.p.tiling.slots;
        if (elected()) {
            if (slots == 1) wait_for_stores<0>();
            if (slots == 2) wait_for_stores<1>();
            if (slots == 4) wait_for_stores<3>();
        }
        __syncwarp();
#pragma unroll
        for (int i = 0; i < CHUNK_PAIRS; i += 4) store_matrices(matrices_at(chunk, i), values + i);
        fence_for_store();
        __syncwarp();
        if (elected()) store_box(a.y, slot(chunk, warp), mine.column + chunk * CHUNK, row);
    }

    /* A lane sums two columns. Rows past the last hold zeros. */
    DC_METHOD void sum_columns(int chunk) {
#pragma unroll
        for (int i = 0; i < WARP_ROWS; i++) {
            const float2 two =
                unpack<T>(r.template at<unsigned>(piece_at(chunk, i, lane / 4))[lane % 4]);
            column_sums[chunk].x += two.x;
            column_sums[chunk].y += two.y;
        }
    }

    /* Chunk C and those after it. The compiler would not unroll so large a loop. */
    template <int C> DC_METHOD void finish_chunks(tile_sums &sums, tile_pairs &pairs) {
        float *values = sums + C * CHUNK_SUMS;
        unsigned *packed = pairs + C * CHUNK_PAIRS;
        if (!TRANSPOSED) add_biases(values, C * CHUNK);
        if (a.addend) add_addend(values, C);
#pragma unroll
        for (int i = 0; i < CHUNK_PAIRS; i++) {
            packed[i] = pack<T>(values[2 * i], values[2 * i + 1], !TRANSPOSED && a.p.relu);
            if (TRANSPOSED) packed[i] &= (masks[C] >> i & FIRST_SIGNS) * 0xFFFF;
        }
        if (a.stores_y) store_chunk(packed, C);
        if (TRANSPOSED && a.sums) sum_columns(C);
        if (!TRANSPOSED && a.signs && row < a.rows)
            a.signs[signs_at(mine.column + C * CHUNK, a.p.out)] = signs_of<T>(packed);
        if constexpr (C + 1 < CHUNKS) finish_chunks<C + 1>(sums, pairs);
    }

    DC_METHOD void store_chained_floats(const float *values, int column) const {
#pragma unroll
        for (int i = 0; i < CHUNK_PAIRS; i++) {
            const int y = row + lane / 4 + i % 2 * 8, x = column + lane % 4 * 2 + i / 2 * 8;
            if (y < a.rows && x < a.chained_out)
                *(float2 *)((float *)a.chained + y * a.chained_out + x) = {values[2 * i],
                                                                           values[2 * i + 1]};
        }
    }

    /* Neighbouring lanes swap pairs, so that each store fills whole sectors of 32 bytes. */
    DC_METHOD void store_chained_pairs(const float *values, int column) const {
        unsigned packed[CHUNK_PAIRS];
#pragma unroll
        for (int i = 0; i < CHUNK_PAIRS; i++)
            packed[i] = pack<T>(values[2 * i], values[2 * i + 1], a.p.chained_relu);
        if (a.chained_signs && row < a.rows)
            a.chained_signs[signs_at(column, a.chained_out)] = signs_of<T>(packed);
        const bool odd = lane % 2;
#pragma unroll
        for (int i = 0; i < CHUNK_PAIRS; i += i % 2 ? 3 : 1) {
            const unsigned left = packed[i], right = packed[i + 2];
            const unsigned other = __shfl_xor_sync(DC_ALL_LANES, odd ? left : right, 1);
            const int y = row + lane / 4 + i % 2 * 8;
            const int x = column + (i / 2 + odd) * 8 + lane % 4 / 2 * 4;
            if (y < a.rows)
                *(uint2 *)((T *)a.chained + y * a.chained_out + x) =
                    odd ? uint2{other, right} : uint2{left, other};
        }
    }

    /* The tile is whole rows of y, and its pairs lie just as a product's first operand must. */
    DC_METHOD void chain(const tile_pairs &pairs) {
#pragma unroll 1
        for (int column = 0; column < a.chained_out; column += CHUNK, r.advance()) {
            float values[CHUNK_SUMS];
            const uint64_t weights = matrix_at(r.weights());
            barrier_wait(r.full(), r.phase);
            begin_products();
#pragma unroll
            for (int i = 0; i < COLUMNS / 16; i++)
                multiply_held<T>(values, pairs + 4 * i,
                                 weights + i / 4 * (BOX_BYTES / 16) + i % 4 * 2, i);
            commit_products();
            wait_for_products<0>();
            pin(values);
            release(r.empty());
            add_biases(values, COLUMNS + column);
            if (a.chains_f32)
                store_chained_floats(values, column);
            else
                store_chained_pairs(values, column);
        }
    }

    /* The warps' sums meet in their slots. */
    DC_METHOD void store_sums() {
#pragma unroll
        for (int c = 0; c < CHUNKS; c++)
            r.template at<float2>(slot(0, warp))[c * DC_WARP + lane] = column_sums[c];
        sync_workers();
        for (int i = warp * DC_WARP + lane; i < COLUMNS; i += 2 * a.p.tiling.rows) {
            float sum = 0;
            for (int w = 0; w < a.p.tiling.rows / WARP_ROWS; w++)
                sum += r.template at<float>(slot(0, w))[i];
            a.sums[mine.slice * a.p.out + mine.column + i] = sum;
        }
    }

    DC_METHOD worker(const arguments &of, const ring<COLUMNS> &start, int number)
        : a(of), r(start), mine(of, COLUMNS), warp(number),
          lane(threadIdx.x % DC_WARP), column_sums{} {}

    DC_METHOD void run() {
        if (!TRANSPOSED) load_biases();
        while (mine.take(row)) {
            tile_sums sums;
            tile_pairs pairs;
            row += warp * WARP_ROWS;
            multiply_tile(sums);
            if (a.addend) wait_for_copies();
            __syncwarp();
            finish_chunks<0>(sums, pairs);
            if constexpr (CHAINED) chain(pairs);
        }
        if (elected()) wait_for_stores<0>();
        __syncwarp();
        if (TRANSPOSED && a.sums) store_sums();
        if (a.p.tiling.cluster > 1) cluster_sync(); /* the other block still arrives here */
    }
};

/* The workers of a wide tile need more than an even share of the registers, and only a whole
 * warpgroup can give them its own. Two blocks of narrower tiles share a multiprocessor. */
static constexpr int feeding_threads(int columns) {
    return columns == 256 ? 4 * DC_WARP : 1 * DC_WARP;
}

/* It may start before the kernel that it follows has ended, so it waits for that before it touches
 * global memory. */
template <typename T, int COLUMNS, bool TRANSPOSED, bool CHAINED>
static __global__ void __launch_bounds__(2 * GROUP + feeding_threads(COLUMNS),
                                         COLUMNS == 256 ? 1 : 2)
    convolve(const __grid_constant__ arguments a) {
    const dc_hopper_tiling &t = a.p.tiling;
    const int warp = __shfl_sync(DC_ALL_LANES, threadIdx.x / DC_WARP, 0);
    const ring<COLUMNS> r(t);
    if (threadIdx.x < t.stages) {
        barrier_init(r.full() + 8 * threadIdx.x, 1);
        barrier_init(r.empty() + 8 * threadIdx.x, t.cluster * t.rows / WARP_ROWS);
        DC_PTX("fence.mbarrier_init.release.cluster;");
    }
    if (threadIdx.x == DC_WARP) {
        prefetch_map(a.x);
        prefetch_map(a.weight);
        if (a.stores_y) prefetch_map(a.y);
    }
    if (t.cluster > 1)
        cluster_sync();
    else
        __syncthreads();
    DC_PTX("griddepcontrol.wait; griddepcontrol.launch_dependents;");
    if (warp >= t.rows / WARP_ROWS) {
        if (COLUMNS == 256) DC_PTX("setmaxnreg.dec.sync.aligned.u32 40;");
        if (warp == t.rows / WARP_ROWS && elected())
            feeder<COLUMNS>{a, r, tiles(a, COLUMNS)}.template run<TRANSPOSED, CHAINED>();
    } else {
        if (COLUMNS == 256) DC_PTX("setmaxnreg.inc.sync.aligned.u32 232;");
        worker<T, COLUMNS, TRANSPOSED, CHAINED>(a, r, warp).run();
    }
}

/* Launching */

/* The driver's library is not linked, so that programs start without it. */
static void *driver_function(const char *name) {
    void *function = NULL;
#if CUDART_VERSION >= 12050
    cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault);
#else
    cudaGetDriverEntryPoint(name, &function, cudaEnableDefault);
#endif
    return function;
}

#define DRIVER_FUNCTION(name) (decltype(&name))driver_function(#name)
#define MAP_OPTIONS                                                                                \
    CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, \
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE

/* Drivers up to CUDA 13.1's may set a bit that is wrong for a small tensor. CUTLASS clears it too.
 */
static bool finish_map(CUtensorMap *map, CUresult encoded, size_t bytes) {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    if (driver <= 13010 && bytes < 128 << 10) map->opaque[1] &= ~(1ULL << 21);
    return encoded == CUDA_SUCCESS;
}

/* For boxes of a chunk's columns. What lies outside reads as 0, and is not written. */
static bool map_matrix(CUtensorMap *map, const void *data, int rows, int columns, int box_rows) {
    static const auto encode = DRIVER_FUNCTION(cuTensorMapEncodeTiled);
    const cuuint64_t sizes[] = {(cuuint64_t)columns, (cuuint64_t)rows}, pitch = 2 * sizes[0];
    const cuuint32_t box[] = {CHUNK, (cuuint32_t)box_rows}, steps[] = {1, 1};
    return encode && finish_map(map,
                                encode(map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 2, (void *)data, sizes,
                                       &pitch, box, steps, MAP_OPTIONS),
                                rows * pitch);
}

static bool map_source(CUtensorMap *map, const void *data, const dc_hopper_problem &p,
                       const dc_hopper_source &s) {
    static const auto encode = DRIVER_FUNCTION(cuTensorMapEncodeIm2col);
    if (is_matrix(s)) return map_matrix(map, data, dc_hopper_rows(&p), s.channels, p.tiling.rows);
    const cuuint64_t sizes[] = {(cuuint64_t)s.channels, (cuuint64_t)s.width, (cuuint64_t)s.height,
                                (cuuint64_t)p.images};
    const cuuint64_t pitches[] = {2 * sizes[0], 2 * sizes[0] * sizes[1],
                                  2 * sizes[0] * sizes[1] * sizes[2]};
    const int last = s.pad - (s.kernel - 1) * s.dilation; /* a corner's, from the far edge */
    const int lower[] = {-s.pad, -s.pad}, upper[] = {last, last};
    const cuuint32_t steps[] = {1, (cuuint32_t)s.stride, (cuuint32_t)s.stride, 1};
    return encode &&
           finish_map(map,
                      encode(map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 4, (void *)data, sizes, pitches,
                             lower, upper, CHUNK, p.tiling.rows, steps, MAP_OPTIONS),
                      p.images * pitches[2]);
}

static bool map_operands(arguments &a, const dc_launch *k) {
    const dc_hopper_problem &p = a.p;
    const int in = p.source.channels, taps = p.source.kernel * p.source.kernel;
    const void *const *inputs = k->in;
    return map_source(&a.x, inputs[DC_PRODUCT_FIRST], p, p.source) &&
           map_matrix(&a.weight, inputs[DC_PRODUCT_SECOND], p.transposed ? in : p.out,
                      taps * (p.transposed ? p.out : in), CHUNK) &&
           (!p.shortcut.channels ||
            (map_source(&a.shortcut_x, inputs[DC_HOPPER_SHORTCUT_X], p, p.shortcut) &&
             map_matrix(&a.shortcut_weight, inputs[DC_HOPPER_SHORTCUT_WEIGHT], p.out,
                        p.shortcut.channels, CHUNK))) &&
           (!a.chained || map_matrix(&a.chained_weight, inputs[DC_HOPPER_CHAINED_WEIGHT],
                                     a.chained_out, p.out, CHUNK)) &&
           (!a.stores_y || map_matrix(&a.y, k->out[DC_HOPPER_Y], a.rows, p.out, WARP_ROWS));
}

using kernel = void (*)(arguments);

template <typename T, bool TRANSPOSED> static kernel kernel_of_width(int columns) {
    return columns == 64    ? convolve<T, 64, TRANSPOSED, false>
           : columns == 128 ? convolve<T, 128, TRANSPOSED, false>
                            : convolve<T, 256, TRANSPOSED, false>;
}

template <typename T> static kernel kernel_for(const arguments &a) {
    if (a.chained) return convolve<T, DC_HOPPER_CHAINED_IN, false, true>;
    return (a.p.transposed ? kernel_of_width<T, true>
                           : kernel_of_width<T, false>)(a.p.tiling.columns);
}

static arguments arguments_of(const dc_launch *k) {
    arguments a = {};
    a.p = DC_ATTRS_AS(dc_hopper_problem, k);
    a.rows = dc_hopper_rows(&a.p);
    a.addend = k->in[DC_PRODUCT_ADDEND];
    a.bias = k->in[DC_PRODUCT_BIAS];
    a.shortcut_bias = k->in[DC_HOPPER_SHORTCUT_BIAS];
    a.chained_bias = k->in[DC_HOPPER_CHAINED_BIAS];
    a.mask = (const unsigned *)k->in[DC_HOPPER_MASK];
    a.stores_y = k->out[DC_HOPPER_Y];
    a.signs = (unsigned *)k->out[DC_HOPPER_SIGNS];
    a.sums = (float *)k->out[DC_HOPPER_SUMS];
    a.chained = k->out[DC_HOPPER_CHAINED];
    a.chained_signs = (unsigned *)k->out[DC_HOPPER_CHAINED_SIGNS];
    if (a.chained) a.chained_out = dc_spec_columns(k->out_spec[DC_HOPPER_CHAINED]);
    a.chains_f32 = k->out_spec[DC_HOPPER_CHAINED].dtype == DC_F32;
    return a;
}

void dc_hopper_conv_cuda(const dc_launch *k) {
    enum { MOST_SHARED_BYTES = 227 << 10 };
    arguments a = arguments_of(k);
    const dc_hopper_tiling &t = a.p.tiling;
    const kernel chosen =
        a.p.dtype == DC_F16 ? kernel_for<__half>(a) : kernel_for<__nv_bfloat16>(a);
    cudaLaunchAttribute attributes[2] = {};
    attributes[0].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[0].val.programmaticStreamSerializationAllowed = 1;
    attributes[1].id = cudaLaunchAttributeClusterDimension;
    attributes[1].val.clusterDim = {(unsigned)t.cluster, 1, 1};
    const cudaLaunchConfig_t config = {t.blocks,
                                       2 * t.rows + feeding_threads(t.columns),
                                       (size_t)dc_hopper_shared_bytes(&t),
                                       dc_stream(k),
                                       attributes,
                                       t.cluster > 1 ? 2U : 1U};
    cudaFuncSetAttribute(chosen, cudaFuncAttributeMaxDynamicSharedMemorySize, MOST_SHARED_BYTES);
    if (map_operands(a, k))
        cudaLaunchKernelEx(&config, chosen, a);
    else
        dc_fail(k->device->ctx, DC_ERR_DEVICE,
                "%s: the driver refuses a convolution's tensors; set gpu.own_kernels to false",
                k->device->name);
}
