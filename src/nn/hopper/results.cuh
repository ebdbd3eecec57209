/* What the kernels do to a warp's results on their way out: 16 rows, a chunk of 64 columns at a
 * time. A thread's pair i of a chunk is in the row lane / 4 + 8 (i % 2), from column 2 (lane % 4) +
 * 8 (i / 2). */
#ifndef DC_NN_HOPPER_RESULTS_CUH
#define DC_NN_HOPPER_RESULTS_CUH

#include "nn/hopper/ring.cuh"

static DC_INLINE void operator+=(float4 &sum, float4 x) {
    sum = {sum.x + x.x, sum.y + x.y, sum.z + x.z, sum.w + x.w};
}

/* Pairs of 16-bit values */

template <typename T>
using pair_of = std::conditional_t<std::is_same_v<T, __half>, __half2, __nv_bfloat162>;

template <typename T> static DC_INLINE pair_of<T> as_pair(unsigned bits) {
    return *(pair_of<T> *)&bits;
}

template <typename T> static DC_INLINE float2 unpack(unsigned bits) {
    if constexpr (std::is_same_v<T, __half>)
        return __half22float2(as_pair<T>(bits));
    else
        return {__uint_as_float(bits << 16), __uint_as_float(bits & 0xFFFF0000)};
}

template <typename T> static DC_INLINE unsigned bits_of(pair_of<T> pair) {
    return *(unsigned *)&pair;
}

/* Rounds, and applies a ReLU that lets a NaN through. */
template <typename T> static DC_INLINE unsigned pack(float low, float high, bool relu) {
    constexpr unsigned minus_infinities = std::is_same_v<T, __half> ? 0xFC00FC00 : 0xFF80FF80;
    return bits_of<T>(
        __hmax2_nan(as_pair<T>(dc_pack<T>(low, high)), as_pair<T>(relu ? 0 : minus_infinities)));
}

/* Signs. A thread's in a chunk make one word, with a half for each of its two rows. In the making,
 * the word's middle bytes are swapped, so that a pair's two bits lie 16 apart. */

constexpr unsigned FIRST_SIGNS = 0x00010001;

static DC_INLINE int sign_shift(int pair) {
    return pair / 2 + pair % 2 * 8;
}

static DC_INLINE unsigned swap_middle_bytes(unsigned word) {
    return __byte_perm(word, 0, 0x3120);
}

template <typename T> static DC_INLINE unsigned signs_of(const unsigned *pairs) {
    unsigned signs = 0;
    DC_UNROLLED (i, CHUNK_PAIRS)
        signs |= __hgt2_mask(as_pair<T>(pairs[i]), as_pair<T>(0)) & FIRST_SIGNS << sign_shift(i);
    return swap_middle_bytes(signs);
}

static DC_INLINE void apply_mask(unsigned *pairs, unsigned signs) {
    signs = swap_middle_bytes(signs);
    DC_UNROLLED (i, CHUNK_PAIRS) pairs[i] &= (signs >> sign_shift(i) & FIRST_SIGNS) * 0xFFFF;
}

/* The first of the warp's words for the 16 rows in which a row lies. */
static DC_INLINE int first_signs(int row, int column, int columns) {
    return (row / WARP_ROWS * (columns / CHUNK) + column / CHUNK) * DC_WARP;
}

/* A slot holds a warp's chunk in shared memory. */

enum { SLOT_BYTES = WARP_ROWS * ROW_BYTES };

/* Where the 16 bytes lie that are this piece of a row, under the swizzle. */
static DC_INLINE unsigned swizzled(int row, int piece) {
    return row * ROW_BYTES + 16 * (piece ^ row % 8);
}

/* This lane's row in the four matrices that hold pairs i to i + 3. */
static DC_INLINE unsigned matrices_in(unsigned slot, int lane, int i) {
    return slot + swizzled(lane % WARP_ROWS, i / 2 + lane / WARP_ROWS);
}

static DC_INLINE void fill_slot(unsigned slot, int lane, const unsigned *pairs) {
#pragma unroll
    for (int i = 0; i < CHUNK_PAIRS; i += 4) store_matrices(matrices_in(slot, lane, i), pairs + i);
}

/* A lane sums two columns. Rows past the last must hold zeros. */
template <typename T> static DC_INLINE void sum_columns(float2 &sums, unsigned slot, int lane) {
    DC_UNROLLED (row, WARP_ROWS) {
        const float2 two = unpack<T>(in_shared<unsigned>(slot + swizzled(row, lane / 4))[lane % 4]);
        sums.x += two.x;
        sums.y += two.y;
    }
}

static DC_INLINE void sync_workers(int warps) {
    DC_PTX("bar.sync 1, %0;", "r"(warps * DC_WARP));
}

/* The warps' sums meet in their slots, which lie `pitch` bytes apart. */
template <int CHUNKS>
static DC_INLINE void store_sums(float *to, const float2 (&sums)[CHUNKS], unsigned slots, int pitch,
                                 int warps) {
    const int warp = threadIdx.x / DC_WARP, lane = threadIdx.x % DC_WARP;
    DC_UNROLLED (c, CHUNKS) in_shared<float2>(slots + warp * pitch)[c * DC_WARP + lane] = sums[c];
    sync_workers(warps);
    for (int i = threadIdx.x; i < CHUNKS * CHUNK; i += warps * DC_WARP) {
        float sum = 0;
        for (int w = 0; w < warps; w++) sum += in_shared<float>(slots + w * pitch)[i];
        to[i] = sum;
    }
}

#endif
