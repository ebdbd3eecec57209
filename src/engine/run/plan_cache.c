#include "engine/run/plan_cache.h"

#include <string.h>

dc_sized_plan *dc_plan_cache_entry(dc_plan_cache *cache, int height, int width) {
    dc_sized_plan *p = cache->plans, *oldest = p, *end = p + DC_MAX_CACHED_PLANS;
    for (; p < end && (p->height != height || p->width != width); p++)
        if (p->last_used < oldest->last_used) oldest = p;
    if (p == end) {
        p = oldest;
        dc_plan_free(p->plan);
        *p = (dc_sized_plan){.height = height, .width = width};
    }
    p->last_used = ++cache->uses;
    return p;
}

/* A graph changes hands only for a size that has run twice as often, since a capture costs as much
 * as ten steps. */
void dc_plan_cache_count_run(dc_plan_cache *cache, dc_sized_plan *p, size_t graph_limit) {
    if (++p->runs == 1 || p->has_graph) return; /* a first run is always direct */
    dc_sized_plan *rarest = NULL;
    size_t graphs = 0;
    for (dc_sized_plan *q = cache->plans; q < cache->plans + DC_MAX_CACHED_PLANS; q++) {
        graphs += q->has_graph;
        if (q->has_graph && (!rarest || q->runs < rarest->runs)) rarest = q;
    }
    p->has_graph = graphs < graph_limit / dc_plan_graph_size(p->plan);
    if (!p->has_graph && rarest && p->runs > 2 * rarest->runs) {
        dc_plan_allow_graph(rarest->plan, rarest->has_graph = false);
        p->has_graph = true;
    }
    dc_plan_allow_graph(p->plan, p->has_graph);
}

void dc_plan_cache_release(dc_plan_cache *cache) {
    for (int i = 0; i < DC_MAX_CACHED_PLANS; i++) dc_plan_free(cache->plans[i].plan);
    memset(cache, 0, sizeof *cache);
}
