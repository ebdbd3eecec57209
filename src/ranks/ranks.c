#include "ranks/ranks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/advice.h"
#include "base/os/thread.h"

enum { MOST_FORKS = 1024 };

struct dc_ranks {
    dc_ctx *ctx;
    dc_link *link;
    dc_watchdog *watchdog;
    dc_alarm_fn *alarm; /* NULL once it has been raised */
    void *user;
    dc_mutex alarming;
    bool failed; /* as all ranks know */
};

static void raise_alarm(void *user, const char *message) {
    dc_ranks *ranks = user;
    dc_mutex_lock(&ranks->alarming);
    if (ranks->alarm) ranks->alarm(ranks->user, message);
    ranks->alarm = NULL;
    dc_mutex_unlock(&ranks->alarming);
}

dc_ranks *dc_ranks_on_link(dc_ctx *ctx, dc_link *link, double timeout, dc_alarm_fn *alarm,
                           void *user) {
    dc_ranks *ranks = dc_alloc(ctx, 1, sizeof *ranks);
    if (ranks) {
        *ranks = (dc_ranks){ctx, link, NULL, alarm, user, .alarming = DC_MUTEX_INIT};
        ranks->watchdog = dc_watchdog_new(ctx, link, timeout, raise_alarm, ranks);
        if (ranks->watchdog) return ranks;
    }
    free(ranks);
    alarm(user, dc_error(ctx));
    return NULL;
}

/* NULL for a process that is alone, and after an error. */
static dc_link *link_up(dc_ctx *ctx, int fork_count) {
    if (dc_mpi_launched_count() > 1) return dc_mpi_link_new(ctx);
    return fork_count > 1 ? dc_forked_link_new(ctx, fork_count) : NULL;
}

dc_ranks *dc_ranks_new(dc_ctx *ctx, int fork_count, double timeout, dc_alarm_fn *alarm,
                       void *user) {
    if (fork_count < 1 || fork_count > MOST_FORKS)
        dc_fail(ctx, DC_ERR_USAGE, "%s: `fork_count` must be from 1 to %d, not %d", __func__,
                MOST_FORKS, fork_count);
    if (!(timeout > 0))
        dc_fail(ctx, DC_ERR_USAGE, "%s: `timeout` must be above 0, not %g", __func__, timeout);
    if (!alarm) dc_fail(ctx, DC_ERR_USAGE, "%s: `alarm` is NULL", __func__);
    if (dc_torchrun_count() > 1)
        dc_fail(ctx, DC_ERR_DEVICE,
                "RANK and WORLD_SIZE say that this is one of %d processes of torchrun, which detc "
                "cannot join. " DC_ADVICE_NO_TORCHRUN ", or on several machines with mpirun or "
                "srun. For runs that are meant to be separate, unset WORLD_SIZE",
                dc_torchrun_count());
    dc_link *link = alarm && dc_ok(ctx) ? link_up(ctx, fork_count) : NULL;
    return link ? dc_ranks_on_link(ctx, link, timeout, alarm, user) : NULL;
}

void dc_ranks_free(dc_ranks *ranks) {
    if (!ranks) return;
    dc_ranks_abandon_on_error(ranks->ctx, ranks);
    dc_watchdog_count_meeting(ranks->watchdog);
    dc_watchdog_free(ranks->watchdog);
    ranks->link->close(ranks->link);
    free(ranks);
}

void dc_ranks_abort(dc_ranks *ranks) {
    if (ranks && ranks->link->abort) ranks->link->abort(ranks->link);
}

int dc_local_rank(const dc_ranks *ranks) {
    return ranks ? ranks->link->local_rank : 0;
}

int dc_rank(const dc_ranks *ranks) {
    return ranks ? ranks->link->rank : 0;
}

int dc_rank_count(const dc_ranks *ranks) {
    return ranks ? ranks->link->count : 1;
}

void dc_ranks_count_work(dc_ranks *ranks) {
    if (ranks) dc_watchdog_count_work(ranks->watchdog);
}

void dc_ranks_set_probe(dc_ranks *ranks, dc_probe probe) {
    if (ranks) dc_watchdog_set_probe(ranks->watchdog, probe);
}

static dc_link *meet(dc_ranks *ranks) {
    dc_watchdog_count_meeting(ranks->watchdog);
    return ranks->link;
}

void dc_ranks_sum(dc_ranks *ranks, float *values, size_t count) {
    if (ranks) ranks->link->sum(meet(ranks), values, count);
}

void dc_ranks_broadcast(dc_ranks *ranks, void *bytes, size_t size) {
    if (!ranks) return;
    dc_link *link = meet(ranks);
    if (link->rank) link->receive(link, DC_WORK_CHANNEL, 0, bytes, size);
    for (int peer = 1; !link->rank && peer < link->count; peer++)
        link->send(link, DC_WORK_CHANNEL, peer, bytes, size);
}

void dc_ranks_collect(dc_ctx *ctx, dc_ranks *ranks, void *array, size_t *count, size_t *capacity,
                      size_t size) {
    if (!ranks) return;
    dc_link *link = meet(ranks);
    char *items;
    if (link->rank) {
        memcpy(&items, array, sizeof items);
        link->send(link, DC_WORK_CHANNEL, 0, count, sizeof *count);
        link->send(link, DC_WORK_CHANNEL, 0, items, *count * size);
    }
    for (int peer = 1; !link->rank && peer < link->count; peer++) {
        size_t more = 0;
        link->receive(link, DC_WORK_CHANNEL, peer, &more, sizeof more);
        if (!more) continue;
        if (!dc_grow(ctx, array, capacity, *count + more, size)) {
            dc_ranks_abandon_on_error(ctx, ranks);
            return;
        }
        memcpy(&items, array, sizeof items);
        link->receive(link, DC_WORK_CHANNEL, peer, items + *count * size, more * size);
        *count += more;
    }
}

typedef struct {
    dc_status status;
    int rank; /* or -1 if all have this error */
    char text[2048];
} error;

static error own_error(const dc_ctx *ctx, int rank) {
    error e = {dc_ctx_status(ctx), rank, ""};
    snprintf(e.text, sizeof e.text, "%s", dc_error(ctx));
    return e;
}

static void share_error(dc_ctx *ctx, dc_ranks *ranks) {
    dc_link *link = meet(ranks);
    error first = own_error(ctx, link->rank), other;
    bool common = true;
    if (link->rank) link->send(link, DC_WORK_CHANNEL, 0, &first, sizeof first);
    for (int peer = 1; !link->rank && peer < link->count; peer++) {
        link->receive(link, DC_WORK_CHANNEL, peer, &other, sizeof other);
        common &= strcmp(first.text, other.text) == 0;
        if (first.status == DC_OK) first = other;
    }
    if (common) first.rank = -1;
    dc_ranks_broadcast(ranks, &first, sizeof first);
    dc_clear_error(ctx);
    if (first.rank >= 0) dc_fail(ctx, first.status, "rank %d: %s", first.rank, first.text);
    dc_fail(ctx, first.status, "%s", first.text);
}

bool dc_ranks_agree_on(dc_ctx *ctx, dc_ranks *ranks, bool *flag) {
    if (!ctx || !ranks || ranks->failed) return dc_ok(ctx);
    float votes[] = {!dc_ok(ctx), *flag};
    dc_ranks_sum(ranks, votes, DC_COUNT(votes));
    ranks->failed = votes[0] > 0;
    *flag = votes[1] > 0;
    if (ranks->failed) share_error(ctx, ranks);
    return !ranks->failed;
}

bool dc_ranks_agree(dc_ctx *ctx, dc_ranks *ranks) {
    return dc_ranks_agree_on(ctx, ranks, &(bool){false});
}

void dc_ranks_abandon_on_error(dc_ctx *ctx, dc_ranks *ranks) {
    if (!ranks || ranks->failed || dc_ok(ctx)) return;
    char text[sizeof(error)];
    snprintf(text, sizeof text, "rank %d: %s", dc_rank(ranks), dc_error(ctx));
    raise_alarm(ranks, text);
}
