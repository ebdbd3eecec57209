#include "video/pipeline.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/thread.h"

typedef struct {
    const cli_stage *stages;
    int stage_count, slot_count;
    void *user;
    dc_mutex lock;
    int64_t end; /* the first item that is not wanted */
    struct {
        int64_t steps; /* the stages that it has been through, over all its items */
        dc_condition moved;
    } slots[CLI_MOST_SLOTS];
} line;

typedef struct {
    line *line;
    int stage, index;
    dc_thread thread;
} worker;

static void end_at(line *l, int64_t item) {
    l->end = DC_MIN(l->end, item);
    for (int i = 0; i < l->slot_count; i++) dc_condition_broadcast(&l->slots[i].moved);
}

/* A stage's threads take the items in turn. */
static void *work(void *argument) {
    const worker *w = argument;
    line *l = w->line;
    const cli_stage *stage = &l->stages[w->stage];
    dc_mutex_lock(&l->lock);
    for (int64_t item = w->index;; item += stage->threads) {
        int slot = (int)(item % l->slot_count);
        int64_t turn = item / l->slot_count * l->stage_count + w->stage;
        while (item < l->end && l->slots[slot].steps != turn)
            dc_condition_wait(&l->slots[slot].moved, &l->lock);
        if (item >= l->end) break;
        dc_mutex_unlock(&l->lock);
        bool goes_on = stage->work(l->user, slot, w->index);
        dc_mutex_lock(&l->lock);
        if (!goes_on) end_at(l, item);
        l->slots[slot].steps++;
        dc_condition_broadcast(&l->slots[slot].moved);
    }
    dc_mutex_unlock(&l->lock);
    return NULL;
}

dc_status cli_pipeline_run(dc_ctx *ctx, const cli_stage *stages, int count, int slots, void *user) {
    line l = {stages, count, slots, user, DC_MUTEX_INIT, .end = INT64_MAX};
    int wanted = 0, started = 0, fault = 0;
    for (int s = 0; s < count; s++) wanted += stages[s].threads;
    worker *workers = dc_alloc(ctx, wanted, sizeof *workers);
    if (!workers) return dc_ctx_status(ctx);
    for (int i = 0; i < slots; i++) dc_condition_init(&l.slots[i].moved);

    dc_mutex_lock(&l.lock); /* none begins until all have started */
    for (int s = 0; s < count; s++) {
        for (int i = 0; i < stages[s].threads && !fault; i++) {
            workers[started] = (worker){&l, s, .index = i};
            fault = dc_thread_start(&workers[started].thread, work, &workers[started]);
            started += !fault;
        }
    }
    if (fault) {
        dc_fail(ctx, DC_ERR_MEMORY, "cannot start a thread: %s", strerror(fault));
        l.end = 0;
    }
    dc_mutex_unlock(&l.lock);

    for (int i = 0; i < started; i++) dc_thread_join(workers[i].thread);
    free(workers);
    return dc_ctx_status(ctx);
}
