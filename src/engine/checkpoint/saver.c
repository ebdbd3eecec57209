#include "engine/checkpoint/saver.h"

#include <omp.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/advice.h"
#include "base/os/thread.h"

enum { MOST_THREADS = 4 }; /* for rearranging weights; the loader needs the other cores */

typedef struct {
    const dc_saver *saver;
    dc_ctx *ctx; /* NULL while there is no job */
    dc_checkpoint_id id;
    dc_checkpoint_meta meta;
    char path[DC_PATH_SIZE];
    dc_thread thread;
    atomic_bool ended;
} job;

struct dc_saver {
    dc_ctx *ctx;
    dc_work_dir dir;
    dc_saved_fn *saved;
    void *user;
    dc_snapshot *snapshot;
    int64_t snapshot_steps;
    job jobs[2]; /* the checkpoint to resume from, and the best */
};

dc_saver *dc_saver_new(const dc_optimizer *o, dc_work_dir dir, dc_saved_fn *saved, void *user) {
    dc_ctx *ctx = dc_module_ctx(o->module);
    dc_saver *s = dc_alloc(ctx, 1, sizeof *s);
    if (s)
        *s = (dc_saver){ctx, dir, saved, user, dc_snapshot_new(o->module, o), .snapshot_steps = -1};
    if (dc_ok(ctx)) return s;
    dc_saver_free(s);
    return NULL;
}

static void *write_checkpoint(void *argument) {
    job *j = argument;
    bool resumable = j->id.kind != DC_BEST_CHECKPOINT;
    int threads = omp_get_max_threads() / 4;
    omp_set_num_threads(DC_MAX(DC_MIN(threads, MOST_THREADS), 1));
    if (dc_snapshot_save(j->ctx, j->saver->snapshot, j->path, j->meta, resumable) == DC_OK &&
        resumable)
        dc_work_dir_settle(j->ctx, &j->saver->dir, j->id);
    j->ended = true;
    return NULL;
}

static void finish(dc_saver *s, job *j) {
    if (!j->ctx) return;
    dc_thread_join(j->thread);
    if (dc_ok(j->ctx))
        s->saved(s->user, j->path);
    else
        dc_fail(s->ctx, dc_ctx_status(j->ctx),
                "%s; earlier checkpoints are whole, so put this right and " DC_ADVICE_RESUME,
                dc_error(j->ctx));
    dc_ctx_free(j->ctx);
    j->ctx = NULL;
}

static void finish_all(dc_saver *s) {
    for (int i = 0; i < DC_COUNT(s->jobs); i++) finish(s, &s->jobs[i]);
}

void dc_saver_free(dc_saver *s) {
    if (!s) return;
    finish_all(s);
    dc_snapshot_free(s->snapshot);
    free(s);
}

void dc_saver_start(dc_saver *s, dc_checkpoint_id id, dc_checkpoint_meta meta) {
    if (!s || !dc_ok(s->ctx)) return;
    job *j = &s->jobs[id.kind == DC_BEST_CHECKPOINT];
    finish(s, j);
    if (meta.iter != s->snapshot_steps) {
        finish_all(s);
        dc_snapshot_take(s->snapshot);
        s->snapshot_steps = meta.iter;
    }
    *j = (job){s, NULL, id, .meta = meta};
    if (!dc_ok(s->ctx) || !dc_work_dir_checkpoint(s->ctx, j->path, s->dir.path, id)) return;
    j->ctx = dc_ctx_new();
    if (j->ctx) dc_ctx_set_guard(j->ctx, dc_ctx_guard(s->ctx));
    if (j->ctx && dc_thread_start(&j->thread, write_checkpoint, j) == 0) return;
    dc_fail(s->ctx, DC_ERR_MEMORY, "%s: cannot start a thread to write it", j->path);
    dc_ctx_free(j->ctx);
    j->ctx = NULL;
}

void dc_saver_poll(dc_saver *s) {
    for (int i = 0; s && i < DC_COUNT(s->jobs); i++)
        if (s->jobs[i].ended) finish(s, &s->jobs[i]);
}
