/* A thread in each rank that notices when the job has stuck, since no collective times out. Rank 0
 * watches the others, and they watch it. */
#ifndef DC_RANKS_WATCHDOG_H
#define DC_RANKS_WATCHDOG_H

#include <detc/ranks.h>

#include "ranks/link.h"

typedef struct dc_watchdog dc_watchdog;

/* Another connection between the ranks, such as NCCL's, that can fail while no call is made on it.
 */
typedef struct {
    /* Is asked many times a second, on the watchdog's thread. */
    bool (*has_failed)(void *user, char *cause, size_t size);
    /* Then runs on a thread of its own, as it may hang. The alarm follows in a few seconds. */
    void *(*abort)(void *user);
    void *user;
} dc_probe;

/* `alarm` is called on the watchdog's thread, and the watch then ends. Borrows the link. The caller
 * owns the result, which is NULL on failure. */
dc_watchdog *dc_watchdog_new(dc_ctx *ctx, dc_link *link, double timeout, dc_alarm_fn *alarm,
                             void *user);
/* In rank 0, this waits until the others have freed theirs. Accepts NULL. */
void dc_watchdog_free(dc_watchdog *w);

/* A zeroed probe is none. Once this returns, the last one is no longer asked. */
void dc_watchdog_set_probe(dc_watchdog *w, dc_probe probe);

/* This rank has reached a collective. The one that has reached the fewest is holding up the job. */
void dc_watchdog_count_meeting(dc_watchdog *w);
/* This rank has done some work. Until one has, all may take as long as they like, together. */
void dc_watchdog_count_work(dc_watchdog *w);

#endif
