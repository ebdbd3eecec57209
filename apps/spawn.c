#include "job.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/children.h"
#include "base/os/program.h"
#include "cli.h"

typedef struct {
    int pids[CLI_MAX_LOCAL_RANKS]; /* 0 once it has ended */
    int count, running;
    int status; /* of the first to fail */
} family;

static void end_job(family *f, int status) {
    f->status = status;
    for (int rank = 0; rank < f->count; rank++)
        if (f->pids[rank]) dc_child_kill(f->pids[rank]);
}

/* A rank that exits has said why. */
static void reap(family *f) {
    for (int rank = 0; rank < f->count; rank++) {
        dc_child_end end;
        if (!f->pids[rank] || !dc_child_has_ended(f->pids[rank], &end)) continue;
        dc_child_reap(f->pids[rank]);
        f->pids[rank] = 0;
        f->running--;
        if (f->status) continue;
        if (end.signal) fprintf(stderr, "error: rank %d %s\n", rank, end.how);
        if (end.signal || end.status) end_job(f, end.signal ? 1 : end.status);
    }
}

static int supervise(family *f) {
    while (f->running) {
        int number = dc_signals_await();
        if (!number) reap(f);
        for (int rank = 0; number && rank < f->count; rank++)
            if (f->pids[rank]) dc_child_signal(f->pids[rank], number);
    }
    return f->status;
}

dc_link *cli_spawn_ranks(dc_ctx *ctx, int count) {
    dc_link *link = dc_socket_link_new(ctx, count);
    if (!link) return NULL;
    dc_signals_hold();
    family f = {0};
    while (f.count < count && !f.status) {
        int pid = dc_socket_link_fork(link, f.count);
        if (pid == 0) {
            dc_signals_release();
            return link;
        }
        if (pid < 0) {
            fprintf(stderr, "error: cannot start rank %d: %s\n", f.count, strerror(errno));
            end_job(&f, 1);
        } else {
            f.pids[f.count++] = pid;
            f.running++;
        }
    }
    int status = supervise(&f);
    link->close(link);
    exit(status);
}
