/* Packing blocks of memory with known lifetimes into one arena. */
#ifndef DC_AUTOGRAD_PLAN_MEMORY_PLAN_H
#define DC_AUTOGRAD_PLAN_MEMORY_PLAN_H

#include "autograd/core/launch.h"
#include "base/context.h"

typedef struct {
    size_t size;
    int first, last; /* the steps that use it first and last */
    size_t offset;
} dc_block;

/* Sets the offsets so that blocks whose lifetimes meet do not overlap. Returns the arena's size. */
size_t dc_layout(dc_ctx *ctx, dc_block *blocks, int count);

/* A step that reuses memory must wait for its last user, though they may be unrelated. So a block
 * rests for some steps before and after its life: the smaller, the longer. Small steps are the ones
 * that gain from running side by side, and large ones set the arena's size. */
size_t dc_layout_with_rests(dc_ctx *ctx, dc_block *blocks, int count, int steps);
/* The same, but with only those rests for which dc_layout's arena has room. */
size_t dc_layout_tightly(dc_ctx *ctx, dc_block *blocks, int count, int steps);

/* Which steps of a plan must wait for which: those that touch the same bytes, if either writes.
 * That one rule covers results, updated weights and reused memory alike. */

typedef struct {
    uintptr_t begin, end;
    bool writes;
} dc_access;

typedef struct {
    dc_access items[DC_MAX_INPUTS + DC_MAX_OUTPUTS + 1];
    int count;
} dc_accesses;

/* Step i waits for after[first[i]] to after[first[i + 1] - 1]. The caller frees both arrays. */
typedef struct {
    int *first, *after;
} dc_waits;

/* Leaves out each wait that others imply. */
dc_waits dc_find_waits(dc_ctx *ctx, const dc_accesses *steps, int count);

#endif
