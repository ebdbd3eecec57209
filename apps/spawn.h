/* Starting the ranks of a job on this machine, without MPI. Unlike dc_ranks_new, it keeps a parent
 * that is no rank, and so can end the job and say why even when rank 0 is what has died. */
#ifndef DC_APPS_SPAWN_H
#define DC_APPS_SPAWN_H

#include "ranks/link.h"

enum { CLI_MAX_LOCAL_RANKS = 64 };

/* Forks `count` ranks, and returns in each with its link; or NULL with an error. The parent never
 * returns: it passes signals on, kills the rest once a rank fails, and exits with that one's
 * status. Call it before any thread or GPU is started. */
dc_link *cli_spawn_ranks(dc_ctx *ctx, int count);

#endif
