/* Selecting and ranking keys on the GPU. Every thread of a block calls these functions together. */
#ifndef DC_CVOPS_BOXES_RANK_CUH
#define DC_CVOPS_BOXES_RANK_CUH

#include "autograd/core/kernel.cuh"
#include "cvops/boxes/rank.h"

/* The threads of a block that scans or selects: a warp of warps. */
enum { DC_WIDE_BLOCK = DC_WARP * DC_WARP };

static __device__ __forceinline__ unsigned dc_lower_lanes() {
    return (1U << threadIdx.x % DC_WARP) - 1;
}

static __device__ __forceinline__ float dc_warp_highest(float value) {
#pragma unroll
    for (int step = DC_WARP / 2; step; step /= 2)
        value = fmaxf(value, __shfl_xor_sync(DC_ALL_LANES, value, step));
    return value;
}

/* The sum over this lane and those before it. */
static __device__ __forceinline__ int dc_warp_scan(int value) {
#pragma unroll
    for (unsigned step = 1; step < DC_WARP; step *= 2) {
        int earlier = __shfl_up_sync(DC_ALL_LANES, value, step);
        if (threadIdx.x % DC_WARP >= step) value += earlier;
    }
    return value;
}

/* Sums over the threads before this one, and over all. */
struct dc_scan {
    int before, total;
};

static __device__ __forceinline__ dc_scan dc_block_scan(int value) {
    __shared__ int warp_sums[DC_WARP];
    int lane = threadIdx.x % DC_WARP, warp = threadIdx.x / DC_WARP;
    int in_warp = dc_warp_scan(value);
    __syncthreads(); /* an earlier call may still be reading */
    if (lane == DC_WARP - 1) warp_sums[warp] = in_warp;
    __syncthreads();
    int sum = warp_sums[lane], in_block = dc_warp_scan(sum);
    return {__shfl_sync(DC_ALL_LANES, in_block - sum, warp) + in_warp - value,
            __shfl_sync(DC_ALL_LANES, in_block, DC_WARP - 1)};
}

/* Picks the keys whose order's leading bits are below a prefix, and the first `ties` that match. */
struct dc_cutoff {
    uint32_t mask, prefix;
    int ties;

    __device__ bool is_below(dc_key key) const {
        return (dc_key_order(key) & mask) < prefix;
    }
    __device__ bool is_tied(dc_key key) const {
        return (dc_key_order(key) & mask) == prefix && dc_key_order(key) != DC_NO_ORDER;
    }
};

enum { DC_DIGIT_BITS = 11, DC_DIGITS = 1 << DC_DIGIT_BITS };
static_assert(DC_DIGITS == 2 * DC_WIDE_BLOCK, "each thread looks after two digits");

/* Counts the keys that tie with the cutoff, by the digit of their order at `shift`. */
template <typename KeyAt>
static __device__ __forceinline__ void dc_count_digits(int count, KeyAt key_at, dc_cutoff cutoff,
                                                       int shift, int *histogram) {
    constexpr int BATCH = 4; /* loads that wait together */
    histogram[2 * threadIdx.x] = histogram[2 * threadIdx.x + 1] = 0;
    __syncthreads();
    for (int first = threadIdx.x; first < count; first += BATCH * DC_WIDE_BLOCK) {
        dc_key keys[BATCH];
#pragma unroll
        for (int j = 0; j < BATCH; j++) {
            int i = first + j * DC_WIDE_BLOCK;
            keys[j] = i < count ? key_at(i) : DC_NO_KEY;
        }
#pragma unroll
        for (int j = 0; j < BATCH; j++)
            if (cutoff.is_tied(keys[j]))
                atomicAdd(&histogram[(dc_key_order(keys[j]) >> shift) % DC_DIGITS], 1);
    }
    __syncthreads();
}

/* Radix select: lengthens the prefix a digit at a time, until every key that ties with it is
 * wanted or the order has no more bits. That takes at most three passes, whatever the keys. */
template <typename KeyAt>
static __device__ __forceinline__ dc_cutoff dc_find_cutoff(int count, int most, KeyAt key_at) {
    __shared__ int histogram[DC_DIGITS], next_tied;
    __shared__ dc_cutoff next;
    dc_cutoff cutoff = {0, 0, most};
    int tied = count, shift = 32;
    while (cutoff.ties > 0 && tied > cutoff.ties && shift > 0) {
        shift = DC_MAX(shift - DC_DIGIT_BITS, 0);
        dc_count_digits(count, key_at, cutoff, shift, histogram);
        int even = histogram[2 * threadIdx.x], odd = histogram[2 * threadIdx.x + 1];
        dc_scan scan = dc_block_scan(even + odd);
        if (scan.total <= cutoff.ties) break;
        int wanted = cutoff.ties - scan.before;
        if (wanted > 0 && wanted <= even + odd) {
            bool is_odd = wanted > even;
            next = {~0U << shift, cutoff.prefix | (2 * threadIdx.x + is_odd) << shift,
                    is_odd ? wanted - even : wanted};
            next_tied = is_odd ? odd : even;
        }
        __syncthreads();
        cutoff = next;
        tied = next_tied;
    }
    return cutoff;
}

/* Calls take(slot, key) for the best of key_at(0) to key_at(count - 1), up to `most` of those that
 * take part, and returns their number. The keys' indexes must ascend, and do so over the slots too.
 * The block has DC_WIDE_BLOCK threads. */
template <typename KeyAt, typename Take>
static __device__ __forceinline__ int dc_select_keys(int count, int most, KeyAt key_at, Take take) {
    dc_cutoff cutoff = dc_find_cutoff(count, most, key_at);

    /* Each warp has a stretch of the keys, and first learns what those before it will take. */
    int lane = threadIdx.x % DC_WARP, stretch = DC_CEIL_DIV(count, DC_WIDE_BLOCK) * DC_WARP;
    int begin = threadIdx.x / DC_WARP * stretch, end = DC_MIN(begin + stretch, count);
    int below = 0, tied = 0;
#pragma unroll 4
    for (int i = begin + lane; i < end; i += DC_WARP) {
        dc_key key = key_at(i);
        below += cutoff.is_below(key);
        tied += cutoff.is_tied(key);
    }
    dc_scan below_scan = dc_block_scan(below), tied_scan = dc_block_scan(tied);
    below = __shfl_sync(DC_ALL_LANES, below_scan.before, 0);
    tied = __shfl_sync(DC_ALL_LANES, tied_scan.before, 0);

    for (int first = begin; first < end; first += DC_WARP) {
        dc_key key = first + lane < end ? key_at(first + lane) : DC_NO_KEY;
        unsigned below_lanes = __ballot_sync(DC_ALL_LANES, cutoff.is_below(key));
        unsigned tied_lanes = __ballot_sync(DC_ALL_LANES, cutoff.is_tied(key));
        int below_before = below + __popc(below_lanes & dc_lower_lanes());
        int tied_before = tied + __popc(tied_lanes & dc_lower_lanes());
        if (cutoff.is_below(key) || (cutoff.is_tied(key) && tied_before < cutoff.ties))
            take(below_before + DC_MIN(tied_before, cutoff.ties), key);
        below += __popc(below_lanes);
        tied += __popc(tied_lanes);
    }
    return below_scan.total + DC_MIN(tied_scan.total, cutoff.ties);
}

/* Selects into best[0] to best[most - 1], with DC_NO_KEY in the slots left over. Many blocks can so
 * thin out a tile each of a long list, leaving one block a short list to select from. */
template <typename KeyAt>
static __device__ __forceinline__ void dc_thin_keys(int count, int most, KeyAt key_at,
                                                    dc_key *best) {
    int taken =
        dc_select_keys(count, most, key_at, [=](int slot, dc_key key) { best[slot] = key; });
    for (int slot = taken + threadIdx.x; slot < most; slot += DC_WIDE_BLOCK) best[slot] = DC_NO_KEY;
}

/* Sorts by counting each key's betters, which needs no order among blocks. Block blockIdx.y, of
 * DC_BLOCK threads, calls place(rank, key) for its DC_WARP of the keys. */
template <typename Place>
static __device__ __forceinline__ void dc_rank_keys(const dc_key *keys, int count, Place place) {
    constexpr int TILE = 2048, WARPS = DC_BLOCK / DC_WARP;
    __shared__ dc_key tile[TILE];
    __shared__ int betters[WARPS][DC_WARP];
    int lane = threadIdx.x % DC_WARP, warp = threadIdx.x / DC_WARP, own = blockIdx.y * DC_WARP;
    if (own >= count) return;
    dc_key key = own + lane < count ? keys[own + lane] : DC_NO_KEY;
    int rank = 0;
    for (int first = 0; first < count; first += TILE) {
#pragma unroll
        for (int j = 0; j < TILE / DC_BLOCK; j++) {
            int i = j * DC_BLOCK + threadIdx.x;
            tile[i] = first + i < count ? keys[first + i] : DC_NO_KEY;
        }
        __syncthreads();
        for (int row = warp * DC_WARP; row < DC_MIN(count - first, TILE); row += DC_BLOCK)
#pragma unroll
            for (int i = 0; i < DC_WARP; i++) rank += tile[row + i] < key;
        __syncthreads();
    }
    betters[warp][lane] = rank;
    __syncthreads();
    if (warp > 0 || key == DC_NO_KEY) return;
    for (int other = 1; other < WARPS; other++) rank += betters[other][lane];
    place(rank, key);
}

/* The blocks for dc_rank_keys: blockIdx.x is one of the lists. */
static inline dim3 dc_rank_grid(int lists, int capacity) {
    return dim3(lists, DC_CEIL_DIV(capacity, DC_WARP));
}

#endif
