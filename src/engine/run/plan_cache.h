/* The plans of one kind of step, by the padded size of its batch. It keeps those used last, and
 * gives the device's room for CUDA graphs to those that run most often. */
#ifndef DC_ENGINE_RUN_PLAN_CACHE_H
#define DC_ENGINE_RUN_PLAN_CACHE_H

#include "autograd/plan/plan.h"
#include "cvops/types.h"

enum { DC_MAX_CACHED_PLANS = 256 };

typedef struct {
    int height, width;
    dc_plan *plan;
    dc_boxes results; /* which the plan keeps for the host */
    int64_t last_used, runs;
    bool has_graph;
} dc_sized_plan;

/* A zeroed cache is empty. */
typedef struct {
    dc_sized_plan plans[DC_MAX_CACHED_PLANS];
    int64_t uses;
} dc_plan_cache;

/* The entry for a size. A new one has no plan, and the caller gives it one. */
dc_sized_plan *dc_plan_cache_entry(dc_plan_cache *cache, int height, int width);
/* Counts a run of the entry's plan, and decides whether that may use a graph. All the graphs may
 * take `graph_limit` bytes together. */
void dc_plan_cache_count_run(dc_plan_cache *cache, dc_sized_plan *p, size_t graph_limit);
/* Frees the plans, and leaves the cache empty. */
void dc_plan_cache_release(dc_plan_cache *cache);

#endif
