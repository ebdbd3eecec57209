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
