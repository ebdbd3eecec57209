/* Sums of rows of channels in a fixed order, a warp for each sum: this takes the place of
 * scattering with atomics. The lanes first work out 32 terms side by side. Then each lane adds
 * eight channels of every term, with several loads in flight. All of a warp calls these, and
 * threadIdx.x is the lane. */
#ifndef DC_CVOPS_ROI_GATHER_CUH
#define DC_CVOPS_ROI_GATHER_CUH

#include "autograd/core/kernel.cuh"

enum { DC_WARP_CHANNELS = 8 * DC_WARP, DC_SELECT_LIMIT = 512 };

/* Lists in order the numbers from `first` to below `end` that are `wanted`, but tries at most
 * DC_SELECT_LIMIT. Returns how many it listed. */
template <typename Test>
static __device__ __forceinline__ int dc_warp_select(int *list, int first, int end, Test wanted) {
    constexpr int ROUNDS = DC_SELECT_LIMIT / DC_WARP;
    int mine = first + threadIdx.x, count = 0;
    unsigned hits = 0;
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        int i = mine + round * DC_WARP;
        hits |= (unsigned)(wanted(min(i, end - 1)) & (i < end)) << round;
    }
    __syncwarp(); /* the last list may still be in use */
    while (__any_sync(DC_ALL_LANES, hits)) {
        unsigned lanes = __ballot_sync(DC_ALL_LANES, hits & 1);
        if (hits & 1) list[count + __popc(lanes & ((1U << threadIdx.x) - 1))] = mine;
        count += __popc(lanes);
        hits >>= 1;
        mine += DC_WARP;
    }
    __syncwarp();
    return count;
}

/* A row of the source, and its weight in each of SUMS sums. */
template <int SUMS> struct dc_term {
    int offset;
    float weight[SUMS];
};

/* Adds the terms of the lanes below `count`. The other lanes' offsets must be valid too. `source`
 * points to this lane's channels. */
template <int IN_FLIGHT, int SUMS, typename T>
static __device__ __forceinline__ void dc_add_terms(dc_vec8 (&sums)[SUMS], const T *source,
                                                    dc_term<SUMS> term, int count) {
    static_assert(DC_WARP % IN_FLIGHT == 0, "a batch of loads must not run past the last lane");
    if ((int)threadIdx.x >= count)
        for (int s = 0; s < SUMS; s++) term.weight[s] = 0;
#pragma unroll 1
    for (int first = 0; first < min(count, (int)DC_WARP); first += IN_FLIGHT) {
        dc_vec8 rows[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            rows[i] = dc_load8(source + __shfl_sync(DC_ALL_LANES, term.offset, first + i));
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
#pragma unroll
            for (int s = 0; s < SUMS; s++)
                dc_accumulate8(sums[s], rows[i],
                               __shfl_sync(DC_ALL_LANES, term.weight[s], first + i));
    }
}

/* This lane's first channel in the slab that starts at `slab`. Spare lanes repeat the last ones. */
static __device__ __forceinline__ int dc_lane_channel(int slab, int channels) {
    return min(slab + 8 * (int)threadIdx.x, channels - 8);
}

/* Stores this lane's part of a slab of a row, or adds it to what is there. */
template <typename T>
static __device__ __forceinline__ void dc_store_slab(T *row, int slab, int channels, dc_vec8 sum,
                                                     bool adds) {
    int channel = slab + 8 * threadIdx.x;
    if (channel >= channels) return;
    if (adds) dc_accumulate8(sum, dc_load8(row + channel));
    dc_store8(row + channel, sum);
}

#endif
