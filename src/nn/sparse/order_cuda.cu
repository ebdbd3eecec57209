/* Sorts rows by which neighbours they have. Each block sorts a run of rows by itself, so the tiles
 * that run together still read from one part of the cloud, which stays in the cache. */
#include "nn/sparse/conv_kernels.h"
#include "nn/vector.cuh"

enum { THREADS = 1024, ROW_BITS = 12, RUN = 1 << ROW_BITS, EACH = RUN / THREADS, MASK_BITS = 32 };

/* A bitonic sort of `size` keys, which is a power of two. */
static __device__ void sort(uint64_t *keys, unsigned size) {
    for (unsigned span = 2; span <= size; span *= 2) {
        for (unsigned gap = span / 2; gap; gap /= 2) {
            for (unsigned pair = threadIdx.x; pair < size / 2; pair += THREADS) {
                const unsigned low = 2 * pair - (pair & (gap - 1));
                const uint64_t a = keys[low], b = keys[low + gap];
                if ((a > b) == !(low & span)) keys[low] = b, keys[low + gap] = a;
            }
            __syncthreads();
        }
    }
}

/* A key has the rarest offset in its highest bit, and is read as a Gray code, so that the masks of
 * neighbouring keys differ little. Unused rows have the largest keys. */
static __global__ void __launch_bounds__(THREADS)
    order_rows(dc_ordered_row *order, const int *table, const int *count, int rows, int offsets) {
    __shared__ uint64_t keys[RUN];
    __shared__ int uses[MASK_BITS], places[MASK_BITS];
    const int first = blockIdx.x * RUN, used = min(*count - first, RUN), own = threadIdx.x;
    if (own < MASK_BITS) uses[own] = 0;
    unsigned masks[EACH] = {};
#pragma unroll 3
    for (int k = 0; k < offsets; k++)
        DC_UNROLLED (i, EACH)
            if (own + i * THREADS < used)
                masks[i] |= (unsigned)(table[k * rows + first + own + i * THREADS] != DC_NO_ROW)
                            << k % MASK_BITS;
    __syncthreads();
    int of_lane = 0;
    for (int bit = 0; bit < MASK_BITS; bit++)
        DC_UNROLLED (i, EACH) {
            const int rows_with = __popc(__ballot_sync(DC_ALL_LANES, masks[i] >> bit & 1));
            if (bit == own % DC_WARP) of_lane += rows_with;
        }
    atomicAdd(&uses[own % DC_WARP], of_lane);
    __syncthreads();
    if (own < MASK_BITS) {
        int place = 0;
        for (int bit = 0; bit < MASK_BITS; bit++)
            place += uses[bit] > uses[own] || (uses[bit] == uses[own] && bit < own);
        places[own] = place;
    }
    __syncthreads();
    DC_UNROLLED (i, EACH) {
        const int row = own + i * THREADS;
        unsigned key = 0;
        for (int bit = 0; bit < MASK_BITS; bit++) key |= (masks[i] >> bit & 1) << places[bit];
        DC_UNROLLED (step, 5) key ^= key >> (1 << step);
        keys[row] = ((uint64_t)(row >= used) << MASK_BITS | key) << ROW_BITS | row;
    }
    __syncthreads();
    int size = 1;
    while (size < used) size *= 2;
    sort(keys, size);
    for (int at = own; at < RUN && first + at < rows; at += THREADS) {
        unsigned key = (unsigned)(keys[at] >> ROW_BITS), mask = 0;
        key ^= key >> 1;
        for (int bit = 0; bit < MASK_BITS; bit++) mask |= (key >> places[bit] & 1) << bit;
        order[first + at] = {first + (int)(keys[at] % RUN), mask};
    }
}

void dc_order_rows_cuda(const dc_launch *k) {
    const int *dim = k->in_spec[0].dim;
    order_rows<<<DC_CEIL_DIV(dim[1], RUN), THREADS, 0, dc_stream(k)>>>(
        (dc_ordered_row *)k->out[0], (const int *)k->in[0], (const int *)k->in[1], dim[1], dim[0]);
}
