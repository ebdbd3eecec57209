/* Finding sites and their neighbours.
 *
 * A list of sites has a hash table, whose slots hold rows of the list. A search compares the
 * coordinates themselves, so there is no key to overflow on a large grid. */
#ifndef DC_NN_SPARSE_SITES_KERNELS_H
#define DC_NN_SPARSE_SITES_KERNELS_H

#include <math.h>

#include "autograd/core/each.h"

/* Kernels know only 3D grids. A 2D one has a last axis of size 1. */
enum { DC_GRID_AXES = 3, DC_NO_ROW = -1 };

typedef struct {
    int32_t sample, at[DC_GRID_AXES];
} dc_site;

/* Relates a fine grid to a coarse one. For each offset k below `size`,
 *   fine = coarse * stride - pad + k * dilation. */
typedef struct {
    int size[DC_GRID_AXES], stride[DC_GRID_AXES], pad[DC_GRID_AXES], dilation[DC_GRID_AXES];
} dc_window;

DC_HOST_DEVICE int dc_window_offsets(const dc_window *w) {
    return w->size[0] * w->size[1] * w->size[2];
}

DC_HOST_DEVICE dc_site dc_no_site(void) {
    dc_site none = {-1, {-1, -1, -1}};
    return none;
}

DC_HOST_DEVICE dc_site dc_load_site(const void *sites, int row) {
#ifdef __CUDA_ARCH__
    const int4 v = ((const int4 *)sites)[row];
    return {v.x, {v.y, v.z, v.w}};
#else
    return ((const dc_site *)sites)[row];
#endif
}

DC_HOST_DEVICE void dc_store_site(void *sites, int row, dc_site s) {
#ifdef __CUDA_ARCH__
    ((int4 *)sites)[row] = {s.sample, s.at[0], s.at[1], s.at[2]};
#else
    ((dc_site *)sites)[row] = s;
#endif
}

DC_HOST_DEVICE bool dc_same_site(dc_site a, dc_site b) {
    return a.sample == b.sample && a.at[0] == b.at[0] && a.at[1] == b.at[1] && a.at[2] == b.at[2];
}

/* A grid's shape is written as the site just past its last. */
DC_HOST_DEVICE bool dc_is_within(dc_site s, dc_site shape) {
    bool within = (uint32_t)s.sample < (uint32_t)shape.sample;
    for (int i = 0; i < DC_GRID_AXES; i++) within &= (uint32_t)s.at[i] < (uint32_t)shape.at[i];
    return within;
}

/* The hash table. Its size is a power of two, and `mask` is one less. */

/* Runs of 8 cells along the last axis lie together, so neighbours share a sector of the cache. */
DC_HOST_DEVICE uint32_t dc_first_slot(dc_site s, uint32_t mask) {
    uint32_t hash = (uint32_t)s.sample;
    for (int i = 0; i < DC_GRID_AXES; i++) {
        hash = (hash + ((uint32_t)s.at[i] >> (i == DC_GRID_AXES - 1 ? 3 : 0))) * 0x9E3779B1u;
        hash ^= hash >> 15;
    }
    hash *= 0x85EBCA6Bu;
    return ((hash ^ hash >> 16) + ((uint32_t)s.at[DC_GRID_AXES - 1] & 7)) & mask;
}

/* An odd step visits every slot, and a long one leaves the run. */
DC_HOST_DEVICE uint32_t dc_next_slot(uint32_t slot, uint32_t mask) {
    return (slot + 0x3779B1u) & mask;
}

/* The slot that holds the site's row, or the empty one where it belongs. */
DC_HOST_DEVICE uint32_t dc_find_slot(const int32_t *hash, uint32_t mask, const void *sites,
                                     dc_site s) {
    uint32_t slot = dc_first_slot(s, mask);
    while (hash[slot] != DC_NO_ROW && !dc_same_site(dc_load_site(sites, hash[slot]), s))
        slot = dc_next_slot(slot, mask);
    return slot;
}

/* Candidates: lists in which sites may repeat, and a sample of -1 marks a gap. */

typedef struct {
    dc_window window;
    bool to_fine;
    int fanout[DC_GRID_AXES]; /* the most cells that one reaches */
    dc_site shape;            /* of the grid that is reached */
} dc_reach;

/* Moves one coordinate through offset k. False if it falls between the coarse cells. */
DC_HOST_DEVICE bool dc_cross(const dc_window *w, bool to_fine, int axis, int k, int32_t *at) {
    const int shift = k * w->dilation[axis] - w->pad[axis], stride = w->stride[axis];
    if (to_fine) {
        *at = *at * stride + shift;
        return true;
    }
    const int32_t scaled = *at - shift;
    *at = scaled / stride;
    return *at * stride == scaled;
}

/* sites -> each one's candidates on the other grid */
DC_HOST_DEVICE void dc_reach_sites_at(const dc_operands *o, const dc_reach *a, int i) {
    const int fanout = a->fanout[0] * a->fanout[1] * a->fanout[2];
    dc_site s = dc_load_site(o->in[0], i / fanout);
    bool exists = s.sample >= 0;
    for (int axis = DC_GRID_AXES - 1, rest = i % fanout; axis >= 0; axis--) {
        const int32_t from = s.at[axis];
        int skip = rest % a->fanout[axis], k = 0;
        rest /= a->fanout[axis];
        for (; k < a->window.size[axis]; k++) {
            s.at[axis] = from;
            if (dc_cross(&a->window, a->to_fine, axis, k, &s.at[axis]) && skip-- == 0) break;
        }
        exists &= k < a->window.size[axis];
    }
    dc_store_site(o->out[0], i, exists && dc_is_within(s, a->shape) ? s : dc_no_site());
}

typedef struct {
    dc_site shape;
    int channels;
    dc_dtype dtype;
    uint32_t mask;
} dc_dense_grid;

DC_HOST_DEVICE dc_site dc_site_of_cell(dc_site shape, int cell) {
    dc_site s;
    for (int axis = DC_GRID_AXES - 1; axis >= 0; cell /= shape.at[axis--])
        s.at[axis] = cell % shape.at[axis];
    s.sample = cell;
    return s;
}

/* dense -> a candidate for each cell */
DC_HOST_DEVICE void dc_filled_cells_at(const dc_operands *o, const dc_dense_grid *a, int i) {
    bool filled = false;
    for (int c = 0; c < a->channels && !filled; c++)
        filled = dc_load_float(o->in[0], a->dtype, i * a->channels + c) != 0;
    dc_store_site(o->out[0], i, filled ? dc_site_of_cell(a->shape, i) : dc_no_site());
}

typedef struct {
    float low[DC_GRID_AXES], size[DC_GRID_AXES]; /* along x, y and z */
    dc_site shape;
    int channels;
} dc_voxel_grid;

/* (points, count, samples) -> a candidate for each point */
DC_HOST_DEVICE void dc_point_cells_at(const dc_operands *o, const dc_voxel_grid *a, int i) {
    const int32_t *count = (const int32_t *)o->in[1], *samples = (const int32_t *)o->in[2];
    dc_site s = {samples ? samples[i] : 0, {0, 0, 0}};
    bool inside = !count || i < *count;
    for (int j = 0; j < DC_GRID_AXES; j++) {
        const int axis = DC_GRID_AXES - 1 - j;
        float cell = floorf((dc_floats_in(o, 0)[i * a->channels + j] - a->low[j]) / a->size[j]);
        inside &= cell >= 0 && cell < (float)a->shape.at[axis];
        if (inside) s.at[axis] = (int32_t)cell;
    }
    dc_store_site(o->out[0], i, inside ? s : dc_no_site());
}

/* From candidates to sites */

typedef struct {
    dc_site shape;
    int axes;
    bool given; /* by the program, so a gap or a repeat is an error */
    const char *op;
    void (*report)(dc_ctx *ctx, const dc_fault *fault);
} dc_unique;

enum {
    DC_BAD_COUNT = 1,
    DC_OUTSIDE_GRID,
    DC_REPEATED_SITE,
    DC_OVER_CAPACITY,
    DC_FAR_OVER_CAPACITY
};
/* Places among a fault's numbers. The first two are a count and its limit, or rows. */
enum { DC_FAULT_AXES = 2, DC_FAULT_SITE = 3, DC_FAULT_SHAPE = 7 };

DC_HOST_DEVICE dc_fault dc_sites_fault(const dc_unique *u, int kind, int first, int second,
                                       dc_site s) {
    const dc_site g = u->shape;
    dc_fault fault = {kind,
                      {first, second, u->axes, s.sample, s.at[0], s.at[1], s.at[2], g.sample,
                       g.at[0], g.at[1], g.at[2]},
                      u->op,
                      u->report};
    return fault;
}

/* Counting goes on past the capacity, for the message, until the table is this full. */
DC_HOST_DEVICE int dc_most_counted(uint32_t mask) {
    return (int)(mask / 4 * 3);
}

/* Tables of rows */

typedef struct {
    dc_window window;
    bool to_fine;
    int rows;
    uint32_t mask;
} dc_search;

/* (sites, other sites, their hash) -> [offsets, rows]: the row of each site's neighbour */
DC_HOST_DEVICE void dc_find_neighbours_at(const dc_operands *o, const dc_search *a, int i) {
    const int32_t *hash = (const int32_t *)o->in[2];
    dc_site s = dc_load_site(o->in[0], i % a->rows);
    bool exists = s.sample >= 0;
    for (int axis = DC_GRID_AXES - 1, k = i / a->rows; axis >= 0; k /= a->window.size[axis--])
        exists &= dc_cross(&a->window, a->to_fine, axis, k % a->window.size[axis], &s.at[axis]);
    ((int32_t *)o->out[0])[i] = exists ? hash[dc_find_slot(hash, a->mask, o->in[1], s)] : DC_NO_ROW;
}

/* (sites, hash) -> the row of each cell */
DC_HOST_DEVICE void dc_rows_of_cells_at(const dc_operands *o, const dc_dense_grid *a, int i) {
    const int32_t *hash = (const int32_t *)o->in[1];
    ((int32_t *)o->out[0])[i] =
        hash[dc_find_slot(hash, a->mask, o->in[0], dc_site_of_cell(a->shape, i))];
}

/* sites -> the cell of each row */
DC_HOST_DEVICE void dc_cells_of_rows_at(const dc_operands *o, const dc_dense_grid *a, int i) {
    const dc_site s = dc_load_site(o->in[0], i);
    int cell = s.sample;
    for (int axis = 0; axis < DC_GRID_AXES && cell >= 0; axis++)
        cell = cell * a->shape.at[axis] + s.at[axis];
    ((int32_t *)o->out[0])[i] = cell;
}

DC_DECLARE_KERNELS(dc_reach_sites);
DC_DECLARE_KERNELS(dc_filled_cells);
DC_DECLARE_KERNELS(dc_point_cells);
/* (candidates, their count or NULL) -> (sites in the order of their first candidates, count, hash).
 * After a fault there are no sites. */
DC_DECLARE_KERNELS(dc_unique_sites);
DC_DECLARE_KERNELS(dc_find_neighbours);
DC_DECLARE_KERNELS(dc_rows_of_cells);
DC_DECLARE_KERNELS(dc_cells_of_rows);
/* The voxel of each point -> [voxels, most]: the first points of each voxel, in order */
DC_DECLARE_KERNELS(dc_first_points);

/* The GPU's scratch memory for dc_unique_sites: so many words, and one for each candidate. */
enum { DC_UNIQUE_BLOCKS = 1024, DC_UNIQUE_WORDS = DC_UNIQUE_BLOCKS + 3 };

#endif
