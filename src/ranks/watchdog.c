/* Each rank sends rank 0 a beat, and the next only when that has been answered. So nothing piles up
 * for a rank that is stopped, and no send blocks. */
#include "ranks/watchdog.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/advice.h"
#include "base/os/system.h"
#include "base/os/thread.h"

typedef struct {
    int64_t meetings, work;
    int64_t leaving;
    char host[64];
} beat;

typedef struct {
    beat last;
    double heard;
} peer;

struct dc_watchdog {
    dc_link *link;
    double timeout;
    dc_alarm_fn *alarm;
    void *user;
    dc_thread thread;
    _Atomic int64_t meetings, work;
    atomic_bool leaving;
    dc_mutex probing;
    dc_probe probe;
    /* The rest is the thread's. */
    double now, moved; /* the seconds watched, and when a rank last got on */
    peer peers[];      /* by rank */
};

static beat own_beat(dc_watchdog *w) {
    beat b = {w->meetings, w->work, w->leaving, ""};
    dc_host_name(b.host, sizeof b.host);
    return b;
}

static void take_beat(dc_watchdog *w, int rank, beat b) {
    peer *p = &w->peers[rank];
    if (b.meetings != p->last.meetings || b.work != p->last.work) w->moved = w->now;
    *p = (peer){b, w->now};
}

static bool listen_to(dc_watchdog *w, int rank) {
    if (!w->link->has_message(w->link, DC_WATCH_CHANNEL, rank)) return false;
    beat b;
    w->link->receive(w->link, DC_WATCH_CHANNEL, rank, &b, sizeof b);
    take_beat(w, rank, b);
    return true;
}

/* Returns whether the beat said that this rank is leaving. */
static bool speak_to(dc_watchdog *w, int rank) {
    beat b = own_beat(w);
    w->link->send(w->link, DC_WATCH_CHANNEL, rank, &b, sizeof b);
    return b.leaving;
}

/* `rank` is negative if none stands out. Returns true. */
static bool blame(dc_watchdog *w, int rank, const char *what) {
    char who[128] = "the job", message[384];
    const char *host = w->peers[DC_MAX(rank, 0)].last.host;
    if (rank >= 0) snprintf(who, sizeof who, "rank %d%s%s", rank, *host ? " on " : "", host);
    snprintf(message, sizeof message, "%s %s for %g s; if it is only slow, " DC_ADVICE_TIMEOUT, who,
             what, w->timeout);
    w->alarm(w->user, message);
    return true;
}

static const char silent[] = "has died or is stopped: it has not answered";

static bool raises_alarm(dc_watchdog *w) {
    const peer *all = w->peers, *quietest = all, *slowest = all;
    bool level = true, working = false;
    for (const peer *p = all; p < all + w->link->count; p++) {
        if (!p->last.leaving && p->heard < quietest->heard) quietest = p;
        if (p->last.meetings < slowest->last.meetings) slowest = p;
        level &= p->last.meetings == all->last.meetings;
        working |= p->last.work > 0;
    }
    double silence = w->now - quietest->heard;
    if (silence > w->timeout) return blame(w, (int)(quietest - all), silent);
    if (level && !working) w->moved = w->now;
    /* A silence that is about to run out explains more than the standstill does. */
    if (w->now - w->moved <= w->timeout || silence > w->timeout / 2) return false;
    if (level) return blame(w, -1, "hangs on a GPU or the network: no rank has got on");
    return blame(w, (int)(slowest - all), "hangs: it has kept the others waiting");
}

/* A rank says that it is leaving before it ends, so one with a message is not judged yet. */
static bool finds_a_death(dc_watchdog *w) {
    dc_link *link = w->link;
    char how[96], message[128];
    for (int rank = 1; link->has_ended && rank < link->count; rank++) {
        if (w->peers[rank].last.leaving || !link->has_ended(link, rank, how, sizeof how) ||
            link->has_message(link, DC_WATCH_CHANNEL, rank))
            continue;
        snprintf(message, sizeof message, "rank %d %s", rank, how);
        w->alarm(w->user, message);
        return true;
    }
    return false;
}

/* The pause gives the abort its time. And if the cause is a rank that has died, the launcher or
 * rank 0 finds that meanwhile, and names that rank rather than this one. */
static void ask_probe(dc_watchdog *w) {
    enum { LONGEST_PAUSE = 5 };
    char cause[1024], message[sizeof cause + 128];
    dc_mutex_lock(&w->probing);
    if (w->probe.has_failed && w->probe.has_failed(w->probe.user, cause, sizeof cause)) {
        dc_thread thread;
        if (dc_thread_start(&thread, w->probe.abort, w->probe.user) == 0) dc_thread_detach(thread);
        dc_sleep((unsigned)DC_MIN(w->timeout / 4, LONGEST_PAUSE));
        const beat own = own_beat(w);
        snprintf(message, sizeof message, "rank %d on %s: %s", w->link->rank, own.host, cause);
        for (int rank = 1; !w->link->rank && rank < w->link->count; rank++) listen_to(w, rank);
        if (w->link->rank || !finds_a_death(w)) w->alarm(w->user, message);
        w->probe = (dc_probe){0};
    }
    dc_mutex_unlock(&w->probing);
}

/* A job that was suspended as a whole has not hung, so a long nap counts as a short one. */
static void nap(dc_watchdog *w) {
    ask_probe(w);
    double start = dc_seconds();
    dc_sleep(0.02);
    double slept = dc_seconds() - start;
    w->now += DC_MIN(slept, 0.25);
}

static void *lead(void *argument) {
    dc_watchdog *w = argument;
    for (int present = w->link->count - 1; present && !finds_a_death(w) && !raises_alarm(w);
         nap(w)) {
        take_beat(w, 0, own_beat(w));
        for (int rank = 1; rank < w->link->count; rank++) {
            if (!listen_to(w, rank)) continue;
            if (w->peers[rank].last.leaving)
                present--;
            else
                speak_to(w, rank);
        }
    }
    return NULL;
}

static void *follow(void *argument) {
    dc_watchdog *w = argument;
    while (!speak_to(w, 0)) {
        do {
            nap(w);
            if (w->now - w->peers[0].heard > w->timeout && blame(w, 0, silent)) return NULL;
        } while (!listen_to(w, 0));
    }
    return NULL;
}

dc_watchdog *dc_watchdog_new(dc_ctx *ctx, dc_link *link, double timeout, dc_alarm_fn *alarm,
                             void *user) {
    dc_watchdog *w = dc_alloc(ctx, 1, sizeof *w + link->count * sizeof(peer));
    if (!w) return NULL;
    w->link = link;
    w->timeout = timeout;
    w->alarm = alarm;
    w->user = user;
    dc_mutex_init(&w->probing);
    int error = dc_thread_start(&w->thread, link->rank ? follow : lead, w);
    if (!error) return w;
    dc_fail(ctx, DC_ERR_MEMORY, "cannot start the watchdog's thread: %s", strerror(error));
    free(w);
    return NULL;
}

void dc_watchdog_free(dc_watchdog *w) {
    if (!w) return;
    w->leaving = true;
    dc_thread_join(w->thread);
    free(w);
}

void dc_watchdog_set_probe(dc_watchdog *w, dc_probe probe) {
    dc_mutex_lock(&w->probing);
    w->probe = probe;
    dc_mutex_unlock(&w->probing);
}

void dc_watchdog_count_meeting(dc_watchdog *w) {
    w->meetings++;
}

void dc_watchdog_count_work(dc_watchdog *w) {
    w->work++;
}
