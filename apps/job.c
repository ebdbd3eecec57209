#include "job.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/os/program.h"
#include "cli.h"
#include "engine/setup/quantized_layers.h"
#include "nn/conv/quantized/quantized.h"

enum { DEFAULT_TIMEOUT = 600 };

typedef struct {
    int gpus[CLI_MAX_LOCAL_RANKS], count; /* by local rank; 0 if all take --gpu's */
} placement;

static placement read_placement(dc_ctx *ctx, const cli_job_options *options) {
    placement p = {0};
    if (options->gpus && options->model.gpu)
        dc_fail(ctx, DC_ERR_USAGE, "give --gpu or --gpus, not both");
    for (const char *rest = options->gpus; rest && dc_ok(ctx); p.count++) {
        if (p.count == CLI_MAX_LOCAL_RANKS) {
            dc_fail(ctx, DC_ERR_USAGE, "--gpus takes up to %d GPUs", CLI_MAX_LOCAL_RANKS);
            break;
        }
        char word[32];
        size_t length = strcspn(rest, ",");
        snprintf(word, sizeof word, "%.*s", (int)length, rest);
        p.gpus[p.count] = strcmp(word, "cpu") == 0
                              ? DC_CPU
                              : (int)cli_integer(ctx, "each of --gpus", word, 0, CLI_LAST_GPU);
        if ((p.gpus[p.count] == DC_CPU) != (p.gpus[0] == DC_CPU))
            dc_fail(ctx, DC_ERR_USAGE, "--gpus takes all GPUs or all \"cpu\", not some of each");
        rest = rest[length] ? rest + length + 1 : NULL;
    }
    return p;
}

static bool repeats_a_gpu(const placement *p) {
    for (int i = 0; i < p->count; i++)
        for (int j = 0; j < i; j++)
            if (p->gpus[i] != DC_CPU && p->gpus[i] == p->gpus[j]) return true;
    return false;
}

/* NCCL refuses two ranks on one GPU, unless it takes them for two machines. */
static void name_rank(dc_ctx *ctx, const placement *p, int rank) {
    char name[32];
    snprintf(name, sizeof name, "detc-rank-%d", rank);
    dc_program_set_name(name);
    if (!repeats_a_gpu(p)) return;
    dc_set_variable("NCCL_HOSTID", name);
    if (!getenv("NCCL_SOCKET_IFNAME")) dc_set_variable("NCCL_SOCKET_IFNAME", "lo");
    if (!getenv("NCCL_IB_DISABLE")) dc_set_variable("NCCL_IB_DISABLE", "1");
    dc_note(ctx, "ranks share a GPU and talk over loopback, which is slow and meant for tests");
}

static int choose_gpu(dc_ctx *ctx, const placement *p, int place) {
    if (place < p->count) return p->gpus[place];
    dc_fail(ctx, DC_ERR_USAGE, "this machine has more ranks than the %d that --gpus lists",
            p->count);
    return DC_CPU;
}

/* Nothing is freed: this rank's GPU may be waiting for one that will never come. */
static void end_job(void *ranks, const char *message) {
    fprintf(stderr, "error: %s\n", cli_reword(message).text);
    dc_ranks_abort(*(dc_ranks **)ranks);
    _Exit(1);
}

static bool is_launched(void) {
    return dc_mpi_launched_count() > 1 || dc_torchrun_count() > 1;
}

static void start_ranks(dc_ctx *ctx, dc_ranks **ranks, int count, double timeout) {
    dc_link *link = count > 1 && !is_launched() && dc_ok(ctx) ? cli_spawn_ranks(ctx, count) : NULL;
    *ranks = link ? dc_ranks_on_link(ctx, link, timeout, end_job, ranks)
                  : dc_ranks_new(ctx, 1, timeout, end_job, ranks);
}

static long timeout_of(dc_ctx *ctx, const cli_job_options *options) {
    return options->timeout ? cli_integer(ctx, "--rank-timeout", options->timeout, 1, 1000000000)
                            : DEFAULT_TIMEOUT;
}

bool cli_job_is_alone(dc_ctx *ctx, const cli_job_options *options, int *gpu) {
    placement p = read_placement(ctx, options);
    timeout_of(ctx, options);
    *gpu = p.count ? p.gpus[0] : cli_gpu_of(ctx, &options->model);
    return p.count <= 1 && !is_launched();
}

void cli_run_job(dc_ctx *ctx, const cli_job_options *options,
                 void (*work)(const dc_setup *setup, void *user), void *user) {
    placement p = read_placement(ctx, options);
    long timeout = timeout_of(ctx, options);
    int gpu = cli_gpu_of(ctx, &options->model);
    dc_ranks *ranks = NULL;
    start_ranks(ctx, &ranks, p.count, (double)timeout);
    if (!dc_ok(ctx)) return;
    bool leads = dc_rank(ranks) == 0;
    if (!leads) dc_ctx_on_note(ctx, NULL, NULL);
    if (ranks) name_rank(ctx, &p, dc_rank(ranks));
    if (p.count) gpu = choose_gpu(ctx, &p, dc_local_rank(ranks));
    dc_setup *setup = cli_open_model_on(ctx, &options->model, gpu, ranks);
    if (dc_ranks_agree(ctx, ranks)) work(setup, user);
    dc_ranks_agree(ctx, ranks);
    dc_setup_free(setup);
    dc_ranks_free(ranks);
    if (!leads) dc_clear_error(ctx);
}

void cli_print_job(const dc_setup *setup) {
    cli_print_device(setup->device);
    if (dc_runs_quantized(setup))
        printf(" and %s", dc_byte_format_names[setup->settings.quantization.format - DC_FP8]);
    if (setup->ranks) printf(", as one of %d ranks", dc_rank_count(setup->ranks));
}
