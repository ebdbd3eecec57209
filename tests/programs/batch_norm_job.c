/* BatchNorm over ranks, for cli/test_batch_norm_ranks.sh. Each rank takes a part of one batch, and
 * counts its results that differ from those of a device that is alone with all of it.
 * usage: batch_norm_job cpu|GPU COUNT */
#include <detc/detc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ROWS = 41, CHANNELS = 8, RUNS = 3 };
enum { Y, DX, DWEIGHT, DBIAS, MEAN, VARIANCE, RESULTS };

static void end_job(void *user, const char *message) {
    fprintf(stderr, "%s: %s\n", (const char *)user, message);
    _exit(3);
}

/* Runs a plan of rows `first` up to `end`, several times. Their mean grows from row to row, so no
 * part has the statistics of the whole. */
static void run(dc_device *device, int first, int end, float results[RESULTS][ROWS * CHANNELS]) {
    float x[ROWS * CHANNELS], dy[ROWS * CHANNELS];
    for (int i = 0; i < ROWS * CHANNELS; i++) {
        x[i] = sinf((float)(i * i)) + (float)i / 100;
        dy[i] = cosf((float)(3 * i)) + (float)i / 300;
    }
    dc_tape *t = dc_tape_new(device);
    dc_tensor *part = dc_tensor_new(t, DC_SHAPE(end - first, CHANNELS), x + first * CHANNELS);
    dc_tensor *weight = dc_require_grad(t, dc_tensor_new(t, DC_SHAPE(CHANNELS), dy));
    dc_tensor *bias = dc_require_grad(t, dc_tensor_new(t, DC_SHAPE(CHANNELS), x));
    dc_tensor *kept[RESULTS] = {[MEAN] = dc_tensor_new(t, DC_SHAPE(CHANNELS), NULL),
                                [VARIANCE] = dc_tensor_new(t, DC_SHAPE(CHANNELS), NULL)};
    kept[Y] = dc_batch_norm(t, dc_require_grad(t, part), weight, bias, kept[MEAN], kept[VARIANCE],
                            true, 0.25, 1e-5);
    dc_tensor *slopes = dc_tensor_new(t, DC_SHAPE(end - first, CHANNELS), dy + first * CHANNELS);
    dc_backward(t, dc_mul(t, kept[Y], slopes));
    kept[DX] = dc_grad(part);
    kept[DWEIGHT] = dc_sum_over_ranks(t, dc_grad(weight));
    kept[DBIAS] = dc_sum_over_ranks(t, dc_grad(bias));
    for (int i = 0; i < RESULTS; i++) dc_keep(kept[i]);
    dc_plan *plan;
    if (dc_plan_new(&plan, t) != DC_OK) return;
    for (int i = 0; i < RUNS; i++) dc_plan_run(plan);
    for (int i = 0; i < RESULTS; i++)
        dc_read(t, kept[i], results[i] + (i <= DX ? first * CHANNELS : 0));
    dc_plan_free(plan);
}

/* Rank 0 has one row, and the later ranks ever more. */
static int first_row(int rank, int count) {
    return rank == count ? ROWS : rank * rank;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    dc_ctx *ctx = dc_ctx_new();
    int gpu = strcmp(argv[1], "cpu") == 0 ? DC_CPU : (int)strtol(argv[1], NULL, 10);
    dc_ranks *ranks = dc_ranks_new(ctx, (int)strtol(argv[2], NULL, 10), 100, end_job, "alarm");
    const int rank = dc_rank(ranks), count = dc_rank_count(ranks);
    const int first = first_row(rank, count), end = first_row(rank + 1, count);
    /* NCCL refuses two ranks on one GPU, unless it takes them for two machines. */
    setenv("NCCL_HOSTID", (char[]){(char)('a' + rank), '\0'}, 1);

    static float whole[RESULTS][ROWS * CHANNELS], shared[RESULTS][ROWS * CHANNELS];
    for (int alone = 0; alone < 2; alone++) {
        dc_device *device = dc_device_new(ctx, gpu);
        dc_device_set_ranks(device, alone ? NULL : ranks);
        run(device, alone ? 0 : first, alone ? ROWS : end, alone ? whole : shared);
        dc_device_close(device);
    }
    int compared = 0, different = 0;
    for (int i = 0; i < RESULTS; i++) {
        int from = i <= DX ? first * CHANNELS : 0, to = i <= DX ? end * CHANNELS : CHANNELS;
        for (int j = from; j < to; j++) {
            compared += whole[i][j] != 0;
            different += !(fabsf(shared[i][j] - whole[i][j]) <= 2e-5f * (1 + fabsf(whole[i][j])));
        }
    }
    printf("rank %d: %d of %d values differ\n", rank, different, compared);
    dc_ranks_free(ranks);
    bool failed = dc_ctx_status(ctx) != DC_OK;
    if (failed) fprintf(stderr, "error in %d: %s\n", rank, dc_error(ctx));
    dc_ctx_free(ctx);
    return failed;
}
