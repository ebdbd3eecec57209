#include <limits.h>
#include <stdio.h>

#include "base/os/file.h"
#include "base/os/system.h"
#include "benchmark.h"
#include "cli.h"
#include "io/zoo/zoo.h"
#include "model_options.h"

/* A CPU takes seconds for a step, and decoded test images all wait in memory. */
enum { CPU_IMAGES = 8, DECODED_IMAGES = 2048, LISTED_OPS = 10 };

typedef struct {
    cli_model_options model;
    const char *checkpoint;
    int images; /* 0 unless given */
} request;

static size_t mebibytes(size_t bytes) {
    return DC_CEIL_DIV(bytes, 1 << 20);
}

static void print_op(dc_op_time op, double total) {
    printf("    %-22s %9.3f ms %5.1f%% %5.0f calls\n", op.name, 1e3 * op.seconds,
           100 * op.seconds / total, op.calls);
}

static void print_result(const dc_benchmark *b) {
    printf("  %.1f images/s, %.3f ms an image, over %d images\n", b->images_per_s,
           1e3 / b->images_per_s, b->images);
    printf("  %.1f s to plan and warm up %d sizes\n", b->planning_s, b->sizes);
    double total = 0;
    for (int i = 0; i < b->op_count; i++) total += b->ops[i].seconds;
    printf("  %.3f ms for a step, with one op at a time:\n", 1e3 * total);
    dc_op_time rest = {.name = "others"};
    for (int i = 0; i < b->op_count; i++) {
        if (i < LISTED_OPS) {
            print_op(b->ops[i], total);
        } else {
            rest.calls += b->ops[i].calls;
            rest.seconds += b->ops[i].seconds;
        }
    }
    if (b->op_count > LISTED_OPS) print_op(rest, total);
}

static void measure(const dc_setup *setup, const request *r, double start) {
    bool on_gpu = dc_is_gpu(setup->device);
    dc_benchmark b;
    printf("Training at batch %d on ", setup->settings.train.batch_size);
    cli_print_device(setup->device);
    printf("\n");
    int images = r->images ? r->images
                 : on_gpu  ? INT_MAX
                           : DC_MAX(CPU_IMAGES, setup->settings.train.batch_size);
    if (dc_benchmark_training(setup, images, &b) != DC_OK) return;
    printf("  %.1f s to the first step\n", b.first_step_at - start);
    printf("  %zu MiB after the first step, and %zu MiB after the last\n",
           mebibytes(b.first_memory), mebibytes(b.last_memory));
    print_result(&b);

    printf("Inference at batch %d, with %s\n", setup->settings.test.batch_size,
           r->checkpoint ? r->checkpoint : "the weights just trained");
    if (dc_benchmark_inference(setup, r->checkpoint, DC_MIN(images, DECODED_IMAGES), &b) == DC_OK)
        print_result(&b);
}

static void measure_batch(dc_ctx *ctx, request r, long batch) {
    char train[64], test[64];
    cli_list *overrides = &r.model.overrides;
    if (overrides->count > CLI_MAX_VALUES - 2) {
        dc_fail(ctx, DC_ERR_USAGE, "--set is given more than %d times", CLI_MAX_VALUES - 2);
        return;
    }
    snprintf(train, sizeof train, "data.batch_size=%ld", batch);
    snprintf(test, sizeof test, "data.test_batch_size=%ld", batch);
    overrides->values[overrides->count++] = train;
    overrides->values[overrides->count++] = test;
    double start = dc_seconds();
    dc_setup *setup = cli_open_model(ctx, &r.model);
    if (setup) measure(setup, &r, start);
    dc_setup_free(setup);
}

static void run(dc_ctx *ctx, char **words) {
    request r = {0};
    cli_list batches = {0};
    const char *images = NULL;
    const cli_argument arguments[] = {{"CFG", .value = &r.model.config},
                                      {"--gpu", .value = &r.model.gpu},
                                      {"--batch", .list = &batches},
                                      {"--images", .value = &images},
                                      {"--weights", .value = &r.checkpoint},
                                      {"--set", .list = &r.model.overrides},
                                      {0}};
    if (cli_parse(ctx, words, arguments) != DC_OK) return;
    if (images) r.images = (int)cli_integer(ctx, "--images", images, 1, INT_MAX);
    char path[DC_PATH_SIZE]; /* it is looked for before the minutes of training */
    if (r.checkpoint && dc_zoo_locate(ctx, path, r.checkpoint) == DC_OK && !dc_is_file(path))
        dc_fail(ctx, DC_ERR_IO, "%s: there is no such file", r.checkpoint);
    if (!batches.count) batches = (cli_list){{"1", "16"}, r.model.gpu ? 2 : 1};
    for (int i = 0; i < batches.count && dc_ok(ctx); i++)
        measure_batch(ctx, r, cli_integer(ctx, "--batch", batches.values[i], 1, INT_MAX));
}

const cli_command cli_bench = {
    .name = "bench",
    .summary = "Time training and inference, and show where a step's time goes",
    .usage = "CFG [--gpu N] [--batch N]... [--images N] [--weights CKPT] [--set KEY=VALUE]...",
    .help = "  CFG              a JSON config\n"
            "  --batch N        a batch size; by default 1, and on a GPU 16 too\n"
            "  --images N       the most images to time; by default an epoch, or 8 on the CPU\n"
            "  --weights CKPT   weights for inference; by default those that it has just "
            "trained\n" CLI_MODEL_HELP,
    .run = run,
};
