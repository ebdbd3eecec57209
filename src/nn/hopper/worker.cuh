/* The warps that multiply a tile and finish it. */
#ifndef DC_NN_HOPPER_WORKER_CUH
#define DC_NN_HOPPER_WORKER_CUH

#include "nn/hopper/results.cuh"

template <typename T, dc_byte_format FORMAT, int COLUMNS, bool TRANSPOSED, bool CHAINED>
struct worker {
    static constexpr int CHUNKS = COLUMNS / CHUNK;
    using tile_sums = std::conditional_t<FORMAT == DC_INT8, int, float>[CHUNKS * CHUNK_SUMS];
    using tile_pairs = unsigned[CHUNKS * CHUNK_PAIRS];
    const arguments &a;
    ring<COLUMNS> r;
    tiles mine;
    int warp, lane; /* among the workers */
    int row = 0;    /* the warp's first, in this tile */
    unsigned masks[CHUNKS];
    float2 column_sums[CHUNKS];

    DC_INLINE unsigned slot(int chunk, int of_warp) const {
        const dc_hopper_tiling &t = a.p.tiling;
        return r.slots + (of_warp * t.slots + (chunk & (t.slots - 1))) * SLOT_BYTES;
    }

    DC_INLINE int signs_at(int column, int columns) const {
        return first_signs(row, column, columns) + lane;
    }

    DC_INLINE int warps() const {
        return a.p.tiling.rows / WARP_ROWS;
    }

    DC_INLINE void load_biases() {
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
        sync_workers(warps());
    }

    /* In bytes, two chunks wait in the slot of the second. */
    template <int BYTES> DC_INLINE void fetch_addend() {
        constexpr int PIECES = COLUMNS * BYTES / 16;
        const int own = row + lane % WARP_ROWS, piece = lane % PIECES;
        const int source = own < a.rows ? dc_addend_pixel(&a.p.shape, own) : -1;
        const int chunk = BYTES == 1 ? piece / 8 * 2 + 1 : piece / 8;
        const char *first = (const char *)a.addend + mine.column * BYTES + 16 * piece;
        if (elected()) wait_for_stores<0>();
        __syncwarp();
#pragma unroll 4
        for (int i = 0; i < WARP_ROWS; i += DC_WARP / PIECES) {
            const int slot_row = i + lane / PIECES;
            const int from = __shfl_sync(DC_ALL_LANES, source, slot_row);
            dc_fetch(slot(chunk, warp) + swizzled(slot_row, piece % 8),
                     (const uint4 *)(first + (size_t)(max(from, 0) * a.p.shape.out) * BYTES),
                     from >= 0);
        }
    }

    DC_INLINE void fetch_masks() {
#pragma unroll
        for (int c = 0; c < CHUNKS; c++)
            masks[c] = a.mask && row < a.rows
                           ? a.mask[signs_at(mine.column + c * CHUNK, a.p.shape.out)]
                           : ~0U;
    }

    DC_INLINE void release(unsigned empty) const {
        if (lane < a.p.tiling.cluster) barrier_arrive(empty, lane);
    }

    /* Queues the products of the next stage, and returns the barrier that gives the stage back. */
    DC_INLINE unsigned multiply_stage(tile_sums &sums, bool adds) {
        constexpr int ALONG_ROWS = 2, DOWN_ROWS = ROW_BYTES; /* 16 channels, in 16 bytes */
        const uint64_t pixels = matrix_at(r.pixels() + warp / 4 * BOX_BYTES);
        const uint64_t weights = matrix_at(r.weights());
        const unsigned empty = r.empty();
        barrier_wait(r.full(), r.phase);
        begin_products();
#pragma unroll
        for (int i = 0; i < CHUNK / 16; i++)
            multiply<T, FORMAT, TRANSPOSED>(sums, pixels + i * ALONG_ROWS,
                                            weights + i * (TRANSPOSED ? DOWN_ROWS : ALONG_ROWS),
                                            adds || i);
        commit_products();
        r.advance();
        return empty;
    }

    DC_INLINE void multiply_tile(tile_sums &sums) {
        if (TRANSPOSED) fetch_masks();
        unsigned last = multiply_stage(sums, false);
        if (FORMAT && a.p.addend.format)
            fetch_addend<FORMAT ? 1 : 2>();
        else if (a.addend)
            fetch_addend<2>();
#pragma unroll 1
        for (int i = 1; i < a.steps; i++) {
            const unsigned next = multiply_stage(sums, true);
            wait_for_products<1>();
            release(last);
            last = next;
        }
        wait_for_products<0>();
        pin(sums);
        release(last);
    }

    DC_INLINE void add_biases(float *values, int column) const {
        const float2 *biases = (const float2 *)(r.biases() + column) + lane % 4;
#pragma unroll
        for (int i = 0; i < CHUNK_SUMS; i += 4) {
            const float2 bias = biases[i];
#pragma unroll
            for (int j = 0; j < 4; j++) values[i + j] += j % 2 ? bias.y : bias.x;
        }
    }

    template <typename Sum> DC_INLINE void scale(float *values, const Sum *sums, int column) const {
        const float2 *scales = (const float2 *)(a.scales + mine.column + column) + lane % 4;
        const float2 *biases = (const float2 *)(r.biases() + column) + lane % 4;
#pragma unroll
        for (int i = 0; i < CHUNK_SUMS; i += 4) {
            const float2 scale = __ldg(scales + i), bias = biases[i];
#pragma unroll
            for (int j = 0; j < 4; j++)
                values[i + j] =
                    fmaf((float)sums[i + j], j % 2 ? scale.y : scale.x, j % 2 ? bias.y : bias.x);
        }
    }

    DC_INLINE unsigned matrices_at(int chunk, int i) const {
        return matrices_in(slot(chunk, warp), lane, i);
    }

    DC_INLINE void add_addend(float *values, int chunk) const {
#pragma unroll
        for (int i = 0; i < CHUNK_PAIRS; i += 4) {
            unsigned addends[4];
            dc_load_matrices(addends, matrices_at(chunk, i));
#pragma unroll
            for (int j = 0; j < 4; j++) {
                const float2 addend = unpack<T>(addends[j]);
                values[2 * (i + j)] += addend.x;
                values[2 * (i + j) + 1] += addend.y;
            }
        }
    }

    /* Word i of a chunk in bytes holds the pair that starts with this value, and the next of its
     * row. */
    static DC_INLINE int first_of_word(int i) {
        return i / 2 * 8 + i % 2 * 2;
    }

    DC_INLINE void add_bytes(float *values, int chunk) const {
        unsigned words[CHUNK_WORDS];
#pragma unroll
        for (int i = 0; i < CHUNK_WORDS; i += 4)
            dc_load_matrices(words + i, matrices_at(chunk | 1, chunk % 2 * CHUNK_WORDS + i));
#pragma unroll
        for (int i = 0; i < CHUNK_WORDS; i++) {
            float *v = values + first_of_word(i);
            const float4 sum =
                dc_add_bytes<FORMAT>({v[0], v[1], v[4], v[5]}, words[i], a.p.addend.scale);
            v[0] = sum.x, v[1] = sum.y, v[4] = sum.z, v[5] = sum.w;
        }
    }

    /* Both formats have the sign in the top bit, and prmt can spread that over its byte. */
    template <dc_byte_format Y_FORMAT>
    DC_INLINE void round_to_bytes(unsigned *words, const float *values) const {
        const unsigned cleared = a.p.relu ? ~0U : 0;
#pragma unroll
        for (int i = 0; i < CHUNK_WORDS; i++) {
            const float *v = values + first_of_word(i);
            unsigned negative;
            words[i] = dc_bytes_of<Y_FORMAT>({v[0], v[1], v[4], v[5]}, a.y_factor);
            asm("prmt.b32 %0, %1, 0, 0xBA98;" : "=r"(negative) : "r"(words[i]));
            words[i] &= ~(negative & cleared);
        }
    }

    DC_INLINE void store_chunk(const unsigned *values, int chunk, int first_column) const {
        const int slots = a.p.tiling.slots;
        if (elected()) {
            if (slots == 1) wait_for_stores<0>();
            if (slots == 2) wait_for_stores<1>();
            if (slots == 4) wait_for_stores<3>();
        }
        __syncwarp();
        fill_slot(slot(chunk, warp), lane, values);
        fence_shared_writes();
        __syncwarp();
        if (elected()) store_box(a.y, slot(chunk, warp), first_column + chunk * CHUNK, row);
    }

    DC_INLINE void finish_pairs(unsigned *packed, const float *values, int chunk) {
        DC_UNROLLED (i, CHUNK_PAIRS)
            packed[i] = pack<T>(values[2 * i], values[2 * i + 1], !TRANSPOSED && a.p.relu);
        if (TRANSPOSED) apply_mask(packed, masks[chunk]);
        if (a.stores_y) store_chunk(packed, chunk, mine.column);
        if (TRANSPOSED && a.sums) sum_columns<T>(column_sums[chunk], slot(chunk, warp), lane);
        if (!TRANSPOSED && !FORMAT && a.signs && row < a.rows)
            a.signs[signs_at(mine.column + chunk * CHUNK, a.p.shape.out)] = signs_of<T>(packed);
    }

    /* Chunk C and those after it. The compiler would not unroll so large a loop. */
    template <int C, dc_byte_format Y_FORMAT>
    DC_INLINE void finish_chunks(const tile_sums &sums, tile_pairs &pairs) {
        float values[CHUNK_SUMS];
        if constexpr (FORMAT) {
            scale(values, sums + C * CHUNK_SUMS, C * CHUNK);
        } else {
#pragma unroll
            for (int i = 0; i < CHUNK_SUMS; i++) values[i] = sums[C * CHUNK_SUMS + i];
            if (!TRANSPOSED) add_biases(values, C * CHUNK);
        }
        if (FORMAT && a.p.addend.format)
            add_bytes(values, C);
        else if (a.addend)
            add_addend(values, C);
        if constexpr (Y_FORMAT) {
            round_to_bytes<Y_FORMAT>(pairs + C * CHUNK_WORDS, values);
            if (C % 2) store_chunk(pairs + C / 2 * CHUNK_PAIRS, C / 2, mine.column / 2);
        } else {
            finish_pairs(pairs + C * CHUNK_PAIRS, values, C);
        }
        if constexpr (C + 1 < CHUNKS) finish_chunks<C + 1, Y_FORMAT>(sums, pairs);
    }

    DC_INLINE void finish_tile(const tile_sums &sums, tile_pairs &pairs) {
        constexpr bool may_enter_bytes = !FORMAT && !TRANSPOSED &&
                                         COLUMNS == DC_QUANTIZED_MULTIPLE &&
                                         std::is_same_v<T, __nv_bfloat16>;
        if constexpr (FORMAT && !CHAINED) {
            if (a.p.y.format) return finish_chunks<0, FORMAT>(sums, pairs);
        } else if constexpr (may_enter_bytes) {
            if (a.p.y.format)
                DC_WITH_FORMAT(a.p.y.format, Y, return finish_chunks<0, Y>(sums, pairs));
        }
        finish_chunks<0, DC_UNQUANTIZED>(sums, pairs);
    }

    DC_INLINE void store_chained_floats(const float *values, int column) const {
#pragma unroll
        for (int i = 0; i < CHUNK_PAIRS; i++) {
            const int y = row + lane / 4 + i % 2 * 8, x = column + lane % 4 * 2 + i / 2 * 8;
            if (y < a.rows && x < a.chained_out)
                *(float2 *)((float *)a.chained + y * a.chained_out + x) = {values[2 * i],
                                                                           values[2 * i + 1]};
        }
    }

    /* Neighbouring lanes swap pairs, so that each store fills whole sectors of 32 bytes. */
    DC_INLINE void store_chained_pairs(const float *values, int column) const {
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
    DC_INLINE void chain(const tile_pairs &pairs) {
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

    DC_INLINE worker(const arguments &of, const ring<COLUMNS> &start, int number)
        : a(of), r(start), mine(of.p, of.rows, COLUMNS), warp(number),
          lane(threadIdx.x % DC_WARP), column_sums{} {}

    DC_INLINE void run() {
        if (!TRANSPOSED) load_biases();
        while (mine.take(row)) {
            tile_sums sums;
            tile_pairs pairs;
            row += warp * WARP_ROWS;
            multiply_tile(sums);
            if (a.addend) wait_for_copies();
            __syncwarp();
            finish_tile(sums, pairs);
            if constexpr (CHAINED) chain(pairs);
        }
        if (elected()) wait_for_stores<0>();
        __syncwarp();
        if (TRANSPOSED && a.sums)
            store_sums(a.sums + mine.slice * a.p.shape.out + mine.column, column_sums, r.slots,
                       a.p.tiling.slots * SLOT_BYTES, warps());
        if (a.p.tiling.cluster > 1) cluster_sync(); /* the other block still arrives here */
    }
};

#endif
