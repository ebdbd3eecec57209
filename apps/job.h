/* Running a command on one device or on several. docs/distributed.md describes the ways. */
#ifndef DC_APPS_JOB_H
#define DC_APPS_JOB_H

#include "engine/infer/tester.h"
#include "model_options.h"
#include "ranks/link.h"

typedef struct {
    cli_model_options model;
    const char *gpus, *timeout;
} cli_job_options;

#define CLI_JOB_USAGE "[--gpu N | --gpus N,N,..] [--rank-timeout S] [--set KEY=VALUE]..."
#define CLI_JOB_HELP                                                                               \
    CLI_MODEL_HELP                                                                                 \
    "  --gpus N,N,..    run a rank on each of these GPUs; under mpirun or srun, on every "         \
    "machine\n"                                                                                    \
    "  --rank-timeout S end the job when a rank has hung for S seconds; 600 by default\n"

/* Starts or joins the ranks, and calls `work` in each. Rank 0 alone gives notes, and returns with
 * the error of any. */
void cli_run_job(dc_ctx *ctx, const cli_job_options *options,
                 void (*work)(const dc_setup *setup, void *user), void *user);
/* Whether the job is this process alone, and then on which GPU, or DC_CPU. */
bool cli_job_is_alone(dc_ctx *ctx, const cli_job_options *options, int *gpu);
/* As "GPU 0 (NAME) in bf16, as one of 8 ranks". */
void cli_print_job(const dc_setup *setup);

/* Starting the ranks of a job on this machine, without MPI. Unlike dc_ranks_new, it keeps a parent
 * that is no rank, and so can end the job and say why even when rank 0 is what has died. */

enum { CLI_MAX_LOCAL_RANKS = 64 };

/* Forks `count` ranks, and returns in each with its link; or NULL with an error. The parent never
 * returns: it passes signals on, kills the rest once a rank fails, and exits with that one's
 * status. Call it before any thread or GPU is started. */
dc_link *cli_spawn_ranks(dc_ctx *ctx, int count);

/* As dc_test, while rank 0 says where it runs and draws a progress bar. */
void cli_test_split(const dc_setup *setup, const dc_dataset *set, dc_results *results);

#endif
