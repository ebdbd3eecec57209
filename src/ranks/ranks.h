/* The processes of one job, and what they do together on the host, besides what
 * detc/ranks.h has. Every function accepts NULL for a process that is alone.
 *
 * All ranks must make the same collective calls in the same order. So each follows an agreement
 * that no rank has an error. A rank that has one may then skip ahead to any dc_ranks_agree, which
 * meets the next that the others come to. */
#ifndef DC_RANKS_RANKS_H
#define DC_RANKS_RANKS_H

#include <detc/ranks.h>

#include "ranks/watchdog.h"

/* dc_ranks_new, for processes that are linked already. It takes the link. */
dc_ranks *dc_ranks_on_link(dc_ctx *ctx, dc_link *link, double timeout, dc_alarm_fn *alarm,
                           void *user);
/* For an alarm: asks the launcher, if there is one, to kill the job. */
void dc_ranks_abort(dc_ranks *ranks);

/* dc_ranks_agree, and *flag becomes true everywhere if it is so anywhere. */
bool dc_ranks_agree_on(dc_ctx *ctx, dc_ranks *ranks, bool *flag);
/* For an error that has kept this rank from a collective: it raises the alarm, if there is one. */
void dc_ranks_abandon_on_error(dc_ctx *ctx, dc_ranks *ranks);

/* These three are collective. */
void dc_ranks_sum(dc_ranks *ranks, float *values, size_t count);
/* Gives every rank the bytes of rank 0. */
void dc_ranks_broadcast(dc_ranks *ranks, void *bytes, size_t size);
/* Appends the other ranks' items, in order, to the array of rank 0, which grows as in dc_grow. */
void dc_ranks_collect(dc_ctx *ctx, dc_ranks *ranks, void *array, size_t *count, size_t *capacity,
                      size_t size);

/* Tells the watchdog that this rank is getting on, in long work with no collective. */
void dc_ranks_count_work(dc_ranks *ranks);
/* Has the watchdog ask the probe too, in place of the last. */
void dc_ranks_set_probe(dc_ranks *ranks, dc_probe probe);

#endif
