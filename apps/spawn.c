#include "job.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli.h"

typedef struct {
    pid_t pids[CLI_MAX_LOCAL_RANKS]; /* 0 once it has ended */
    int count, running;
    int status; /* of the first to fail */
} family;

static void signal_all(const family *f, int number) {
    for (int rank = 0; rank < f->count; rank++)
        if (f->pids[rank]) kill(f->pids[rank], number);
}

static void end_job(family *f, int status) {
    f->status = status;
    signal_all(f, SIGKILL);
}

/* A rank that exits has said why. */
static void reap(family *f) {
    for (int rank = 0, how; rank < f->count; rank++) {
        if (!f->pids[rank] || waitpid(f->pids[rank], &how, WNOHANG) <= 0) continue;
        f->pids[rank] = 0;
        f->running--;
        if (f->status) continue;
        if (WIFSIGNALED(how)) {
            fprintf(stderr, "error: rank %d was killed by signal %d (%s)\n", rank, WTERMSIG(how),
                    strsignal(WTERMSIG(how)));
            end_job(f, 1);
        } else if (WEXITSTATUS(how)) {
            end_job(f, WEXITSTATUS(how));
        }
    }
}

static int supervise(family *f, const sigset_t *awaited) {
    while (f->running) {
        int number = SIGCHLD;
        sigwait(awaited, &number);
        if (number == SIGCHLD)
            reap(f);
        else
            signal_all(f, number);
    }
    return f->status;
}

dc_link *cli_spawn_ranks(dc_ctx *ctx, int count) {
    dc_link *link = dc_socket_link_new(ctx, count);
    if (!link) return NULL;
    sigset_t awaited, before;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (const int *number = cli_stop_signals; *number; number++) sigaddset(&awaited, *number);
    sigprocmask(SIG_BLOCK, &awaited, &before);
    signal(SIGCHLD, SIG_DFL); /* were it ignored, no child could be waited for */

    family f = {0};
    while (f.count < count && !f.status) {
        pid_t pid = dc_socket_link_fork(link, f.count);
        if (pid == 0) {
            sigprocmask(SIG_SETMASK, &before, NULL);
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
    int status = supervise(&f, &awaited);
    link->close(link);
    exit(status);
}
