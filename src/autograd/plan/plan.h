/* A plan is a tape made replayable: it drops what no result needs, and gives every tensor an
 * address in the device's arena. On a GPU it replays as one CUDA graph. */
#ifndef DC_AUTOGRAD_PLAN_PLAN_H
#define DC_AUTOGRAD_PLAN_PLAN_H

#include "autograd/core/tape.h"

/* The rest is in detc/tensor.h. While the device has a profiler, a plan's runs after the first take
 * one op after another, wait, and report to it. */

/* An estimate of the GPU memory that the driver takes for the plan's graph. */
size_t dc_plan_graph_size(const dc_plan *plan);
/* Without a graph, a plan launches its ops one by one. */
void dc_plan_allow_graph(dc_plan *plan, bool allowed);

size_t dc_plan_arena_size(const dc_plan *plan);

#endif
