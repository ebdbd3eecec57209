/* The order in which threads arrive decides where a site lies in the hash table, and nothing else:
 * the first candidate of each site wins, and a running count of the winners gives the rows. */
#include "nn/sparse/sites_kernels.h"

DC_DEFINE_EACH(dc_reach_sites, dc_reach);
DC_DEFINE_EACH(dc_filled_cells, dc_dense_grid);
DC_DEFINE_EACH(dc_point_cells, dc_voxel_grid);
DC_DEFINE_EACH(dc_find_neighbours, dc_search);
DC_DEFINE_EACH(dc_rows_of_cells, dc_dense_grid);
DC_DEFINE_EACH(dc_cells_of_rows, dc_dense_grid);

/* The three totals start at 0, so a first row is kept as its distance from the end. */
struct unique_scratch {
    int found, first_outside, first_repeat;
    int winners[DC_UNIQUE_BLOCKS];
};
static_assert(sizeof(unique_scratch) == sizeof(int) * DC_UNIQUE_WORDS);

struct unique_job {
    dc_unique unique;
    const void *candidates;
    const int *given_count;
    void *sites;
    int *count, *hash;
    unique_scratch *totals;
    int *slots; /* of each candidate, and then of the winners alone */
    dc_fault *fault;
    int rows, capacity, rows_per_block;
    unsigned mask;
};

static __device__ int insert(const unique_job &j, int i, dc_site s, bool &is_new) {
    unsigned slot = dc_first_slot(s, j.mask);
    for (unsigned probes = 0; probes <= j.mask; probes++, slot = dc_next_slot(slot, j.mask)) {
        const int other = atomicCAS(&j.hash[slot], DC_NO_ROW, i);
        if ((is_new = other == DC_NO_ROW)) return slot;
        if (dc_same_site(dc_load_site(j.candidates, other), s)) {
            if (i < other) atomicMin(&j.hash[slot], i);
            return slot;
        }
        if (probes % 32 == 31 && *(volatile int *)&j.totals->found > dc_most_counted(j.mask)) break;
    }
    return DC_NO_ROW;
}

static __global__ void insert_all(const __grid_constant__ unique_job j) {
    const int i = blockIdx.x * DC_BLOCK + threadIdx.x;
    bool is_new = false;
    if (i < j.rows) {
        const dc_site s = dc_load_site(j.candidates, i);
        int slot = DC_NO_ROW;
        if ((!j.given_count || i < *j.given_count) && (j.unique.given || s.sample != -1)) {
            if (dc_is_within(s, j.unique.shape))
                slot = insert(j, i, s, is_new);
            else
                atomicMax(&j.totals->first_outside, j.rows - i);
        }
        j.slots[i] = slot;
    }
    const int found = __popc(__ballot_sync(DC_ALL_LANES, is_new));
    if (found && threadIdx.x % DC_WARP == 0) atomicAdd(&j.totals->found, found);
}

static __global__ void count_winners(const __grid_constant__ unique_job j) {
    int winners = 0;
    for (int step = 0; step < j.rows_per_block; step += DC_BLOCK) {
        const int i = blockIdx.x * j.rows_per_block + step + threadIdx.x;
        const int slot = i < j.rows ? j.slots[i] : DC_NO_ROW;
        const bool wins = slot != DC_NO_ROW && j.hash[slot] == i;
        if (slot != DC_NO_ROW && !wins) {
            j.slots[i] = DC_NO_ROW;
            if (j.unique.given) atomicMax(&j.totals->first_repeat, j.rows - i);
        }
        winners += __syncthreads_count(wins);
    }
    if (threadIdx.x == 0) j.totals->winners[blockIdx.x] = winners;
}

static __device__ dc_fault find_fault(const unique_job &j) {
    const dc_unique *u = &j.unique;
    const int found = j.totals->found, most = dc_most_counted(j.mask);
    if (j.given_count && (unsigned)*j.given_count > (unsigned)j.rows)
        return dc_sites_fault(u, DC_BAD_COUNT, *j.given_count, j.rows, {});
    if (const int i = j.rows - j.totals->first_outside; i < j.rows)
        return dc_sites_fault(u, DC_OUTSIDE_GRID, i, 0, dc_load_site(j.candidates, i));
    if (const int i = j.rows - j.totals->first_repeat; i < j.rows)
        return dc_sites_fault(u, DC_REPEATED_SITE, 0, i, dc_load_site(j.candidates, i));
    if (found > most) return dc_sites_fault(u, DC_FAR_OVER_CAPACITY, most, j.capacity, {});
    return dc_sites_fault(u, found > j.capacity ? DC_OVER_CAPACITY : 0, found, j.capacity, {});
}

/* One block calls. The hash table is being emptied, so a repeat's first row is found afresh. */
static __device__ void raise(const unique_job &j, const dc_fault &fault) {
    __shared__ int first;
    if (threadIdx.x == 0) first = fault.kind == DC_REPEATED_SITE ? j.rows : fault.numbers[0];
    __syncthreads();
    const int repeat = fault.kind == DC_REPEATED_SITE ? fault.numbers[1] : 0;
    for (int i = threadIdx.x; i < repeat; i += DC_BLOCK)
        if (dc_same_site(dc_load_site(j.candidates, i), dc_load_site(j.candidates, repeat)))
            atomicMin(&first, i);
    __syncthreads();
    if (threadIdx.x || atomicCAS(&j.fault->kind, 0, fault.kind)) return;
    *j.fault = fault;
    j.fault->numbers[0] = first;
}

static __global__ void number_winners(const __grid_constant__ unique_job j) {
    __shared__ int before, of_warp[DC_BLOCK / DC_WARP];
    const dc_fault fault = find_fault(j);
    const int count = fault.kind ? 0 : j.totals->found;
    if (blockIdx.x == 0 && threadIdx.x == 0) *j.count = count;
    DC_GRID_FOR (i, j.capacity - count) dc_store_site(j.sites, count + i, dc_no_site());
    if (fault.kind) {
        DC_GRID_FOR (slot, j.mask + 1) j.hash[slot] = DC_NO_ROW;
        if (blockIdx.x == 0) raise(j, fault);
        return;
    }
    const unsigned lane = threadIdx.x % DC_WARP, warp = threadIdx.x / DC_WARP;
    if (threadIdx.x == 0) before = 0;
    __syncthreads();
    int next = 0;
    for (unsigned b = threadIdx.x; b < blockIdx.x; b += DC_BLOCK) next += j.totals->winners[b];
    atomicAdd(&before, next);
    __syncthreads();
    next = before;
    for (int step = 0; step < j.rows_per_block; step += DC_BLOCK) {
        const int i = blockIdx.x * j.rows_per_block + step + threadIdx.x;
        const int slot = i < j.rows ? j.slots[i] : DC_NO_ROW;
        const unsigned winners = __ballot_sync(DC_ALL_LANES, slot != DC_NO_ROW);
        if (lane == 0) of_warp[warp] = __popc(winners);
        __syncthreads();
        int row = next + __popc(winners & ((1u << lane) - 1));
        for (unsigned w = 0; w < DC_COUNT(of_warp); w++) {
            row += w < warp ? of_warp[w] : 0;
            next += of_warp[w];
        }
        __syncthreads();
        if (slot == DC_NO_ROW) continue;
        j.hash[slot] = row;
        dc_store_site(j.sites, row, dc_load_site(j.candidates, i));
    }
}

void dc_unique_sites_cuda(const dc_launch *k) {
    const int rows = k->in_spec[0].dim[0];
    const unique_job j = {DC_ATTRS_AS(dc_unique, k),
                          k->in[0],
                          (const int *)k->in[1],
                          k->out[0],
                          (int *)k->out[1],
                          (int *)k->out[2],
                          (unique_scratch *)k->scratch,
                          (int *)k->scratch + DC_UNIQUE_WORDS,
                          k->device->fault,
                          rows,
                          k->out_spec[0].dim[0],
                          DC_ROUND_UP(DC_CEIL_DIV(rows, DC_UNIQUE_BLOCKS), DC_BLOCK),
                          (unsigned)k->out_spec[2].dim[0] - 1};
    const int blocks = DC_CEIL_DIV(rows, j.rows_per_block);
    dc_device_fill(k->device, j.hash, 0xFF, dc_spec_size(k->out_spec[2]));
    dc_device_fill(k->device, j.totals, 0, offsetof(unique_scratch, winners));
    insert_all<<<DC_CEIL_DIV(rows, DC_BLOCK), DC_BLOCK, 0, dc_stream(k)>>>(j);
    count_winners<<<blocks, DC_BLOCK, 0, dc_stream(k)>>>(j);
    number_winners<<<blocks, DC_BLOCK, 0, dc_stream(k)>>>(j);
}

/* Each place keeps the smaller of two points and passes on the larger, so a list ends in order.
 * As an unsigned number, DC_NO_ROW is the largest. */
static __global__ void first_points(unsigned *lists, const int *voxels, int points, int most) {
    DC_GRID_FOR (i, points) {
        if (voxels[i] == DC_NO_ROW) continue;
        unsigned *list = lists + voxels[i] * most, point = i;
        if (*(volatile unsigned *)&list[most - 1] < point) continue;
        for (int place = 0; place < most && point != (unsigned)DC_NO_ROW; place++)
            point = max(point, atomicMin(&list[place], point));
    }
}

void dc_first_points_cuda(const dc_launch *k) {
    const int points = dc_spec_count(k->in_spec[0]);
    dc_device_fill(k->device, k->out[0], 0xFF, dc_spec_size(k->out_spec[0]));
    first_points<<<dc_grid(points), DC_BLOCK, 0, dc_stream(k)>>>(
        (unsigned *)k->out[0], (const int *)k->in[0], points, k->out_spec[0].dim[1]);
}
