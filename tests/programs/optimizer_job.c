/* Trains the example's transformer in bf16 on two batches a step, for cli/test_public_ranks.sh. Two
 * ranks take a batch each, and one takes both. usage: optimizer_job cpu|GPU 1|2 OUT.pt */
#include <detc/ranks.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../examples/vit_network.h"

enum { BATCH = 2, BATCHES = 2, STEPS = 4, VALUES = BATCH * SIDE * SIDE * 3 };

static void end_job(void *user, const char *message) {
    (void)user;
    fprintf(stderr, "%s\n", message);
    _exit(3);
}

static void train(dc_device *device, int rank, int count, const char *path) {
    dc_module *net = vit_new(device);
    dc_optimizer *adamw = dc_adamw_new(net, 0.01, 0.9, 0.99, 1e-8, 0.1);
    dc_optimizer_accumulate(adamw, BATCHES / count);
    dc_optimizer_clip(adamw, 0.5);
    dc_optimizer_average(adamw, 0.5);
    dc_tape *t = dc_tape_new(device);
    dc_tensor *images = dc_tensor_new(t, DC_SHAPE(BATCH, SIDE, SIDE, 3), NULL);
    dc_tensor *labels = dc_labels(t, BATCH, CLASSES, (const int32_t[]){1, 3});
    dc_minimize(t, adamw, dc_cross_entropy(t, dc_forward(t, net, images), labels));
    dc_plan *plan;
    dc_status status = dc_plan_new(&plan, t);
    for (int batch = rank; batch < STEPS * BATCHES && status == DC_OK; batch += count) {
        float pixels[VALUES];
        for (int i = 0; i < VALUES; i++) pixels[i] = sinf((float)(i * i + batch));
        dc_write(t, images, pixels);
        status = dc_plan_run(plan);
    }
    if (status == DC_OK && rank == count - 1) dc_save(t, net, adamw, path);
    dc_plan_free(plan);
    dc_optimizer_free(adamw);
    dc_module_free(net);
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    dc_ctx *ctx = dc_ctx_new();
    int gpu = strcmp(argv[1], "cpu") == 0 ? DC_CPU : (int)strtol(argv[1], NULL, 10);
    dc_ranks *ranks = dc_ranks_new(ctx, (int)strtol(argv[2], NULL, 10), 100, end_job, NULL);
    /* NCCL refuses two ranks on one GPU, unless it takes them for two machines. */
    setenv("NCCL_HOSTID", (char[]){(char)('a' + dc_rank(ranks)), '\0'}, 1);
    dc_device *device = dc_device_new_at(ctx, gpu, DC_PRECISION_BF16);
    dc_device_set_ranks(device, ranks);
    train(device, dc_rank(ranks), dc_rank_count(ranks), argv[3]);
    dc_device_close(device);
    dc_ranks_free(ranks);
    bool failed = dc_ctx_status(ctx) != DC_OK;
    if (failed) fprintf(stderr, "%s\n", dc_error(ctx));
    dc_ctx_free(ctx);
    return failed;
}
