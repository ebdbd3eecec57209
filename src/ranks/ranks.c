#include "ranks/ranks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct dc_ranks {
    dc_link *link;
    dc_watchdog *watchdog;
    dc_alarm_fn *alarm;
    void *user;
    bool failed; /* as all ranks know */
};

dc_ranks *dc_ranks_new(dc_ctx *ctx, dc_link *link, double timeout, dc_alarm_fn *alarm, void *user) {
    dc_ranks *ranks = dc_alloc(ctx, 1, sizeof *ranks);
    dc_watchdog *watchdog = ranks ? dc_watchdog_new(ctx, link, timeout, alarm, user) : NULL;
    if (!watchdog) {
        free(ranks);
        alarm(user, dc_error(ctx));
        return NULL;
    }
    *ranks = (dc_ranks){link, watchdog, alarm, user, false};
    return ranks;
}

void dc_ranks_free(dc_ranks *ranks) {
    if (!ranks) return;
    dc_watchdog_count_meeting(ranks->watchdog);
    dc_watchdog_free(ranks->watchdog);
    ranks->link->close(ranks->link);
    free(ranks);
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
    if (!ranks || ranks->failed) return dc_ok(ctx);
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
    ranks->alarm(ranks->user, text);
}
