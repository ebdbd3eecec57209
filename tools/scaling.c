/* Measures on one device when a step's buckets are whole, and calculates from that what a step of
 * many ranks would take. docs/distributed.md explains the calculation. */
#include <math.h>
#include <stdio.h>

#include "base/os/system.h"
#include "engine/train/stepper.h"
#include "engine/train/training_data.h"
#include "model_options.h"

enum { MOST_BATCHES = 32, MOST_BUCKETS = 256 };

/* Assumed, not measured: an all-reduce's bus bandwidth, and its cost at any size. */
static const struct {
    int ranks;
    double bytes_per_s, latency;
} clusters[] = {{8, 300e9, 30e-6}, {64, 150e9, 150e-6}};

/* Means over the batches, in seconds. */
typedef struct {
    double step;
    double before_end[MOST_BUCKETS]; /* when a bucket, and each before it, is whole */
    size_t bytes[MOST_BUCKETS];
    int bucket_count;
} timing;

typedef struct {
    const dc_setup *setup;
    dc_batch images;
    int batch_count;
} workload;

/* At rate 0, every pass does the same work. */
static void queue(const workload *w, dc_stepper *stepper, int batch) {
    int size = w->setup->settings.train.batch_size;
    dc_stepper_step(stepper, (dc_batch){w->images.samples + batch * size, size}, 0);
}

static double time_pass(const workload *w, dc_stepper *stepper) {
    double start = dc_seconds();
    for (int i = 0; i < w->batch_count; i++) queue(w, stepper, i);
    dc_device_wait(w->setup->device);
    return (dc_seconds() - start) / w->batch_count;
}

static void time_buckets(const workload *w, dc_stepper *stepper, int batch, timing *t) {
    double whole_at[MOST_BUCKETS];
    int n = 0;
    queue(w, stepper, batch);
    while (n < MOST_BUCKETS &&
           (t->bytes[n] = dc_buckets_wait_for(dc_stepper_optimizer(stepper)->buckets, n)))
        whole_at[n++] = dc_seconds();
    dc_device_wait(w->setup->device);
    double end = dc_seconds();
    for (int i = 0; i < n; i++) t->before_end[i] += (end - whole_at[i]) / w->batch_count;
    t->bucket_count = n;
}

static timing measure(const workload *w, const dc_training_data *data) {
    timing t = {.step = INFINITY};
    dc_stepper *stepper = dc_stepper_new(w->setup, data->set, &data->selection);
    if (!stepper) return t;
    for (int pass = 0; pass < 4; pass++) /* the first two plan and capture */
        t.step = fmin(t.step, time_pass(w, stepper));
    for (int i = 0; dc_stepper_optimizer(stepper)->buckets && i < w->batch_count; i++)
        time_buckets(w, stepper, i, &t);
    dc_stepper_free(stepper);
    return t;
}

/* Sums run one after another, each once its bucket is whole, and the update follows the last. */
static double step_with(const timing *t, int ranks, double bytes_per_s, double latency) {
    double summed = 0;
    for (int i = 0; i < t->bucket_count; i++)
        summed = fmax(summed, t->step - t->before_end[i]) + latency +
                 2.0 * (ranks - 1) / ranks * (double)t->bytes[i] / bytes_per_s;
    return summed + t->before_end[t->bucket_count - 1];
}

static void print(const dc_setup *setup, const timing *alone, const timing *t) {
    int batch = setup->settings.train.batch_size;
    printf("Batch %d on ", batch);
    cli_print_device(setup->device);
    printf("\nA step takes %.3f ms alone, and %.3f ms as a rank that has no sums to wait for\n",
           1e3 * alone->step, 1e3 * t->step);
    for (int i = 0; i < t->bucket_count; i++)
        printf("  bucket %d: %6.1f MB, whole after %.3f ms\n", i, (double)t->bytes[i] / 1e6,
               1e3 * (t->step - t->before_end[i]));
    for (int i = 0; i < DC_COUNT(clusters); i++) {
        int ranks = clusters[i].ranks;
        double step = step_with(t, ranks, clusters[i].bytes_per_s, clusters[i].latency);
        printf("Calculated for %d ranks at %.0f GB/s and %.0f us: %.3f ms, %.0f images/s, %.1f "
               "times one\n",
               ranks, clusters[i].bytes_per_s / 1e9, clusters[i].latency * 1e6, 1e3 * step,
               ranks * batch / step, ranks * alone->step / step);
    }
}

static void compare(dc_setup *setup, const dc_training_data *data) {
    dc_settings *s = &setup->settings;
    workload w = {setup, .batch_count = DC_MIN(data->steps_per_epoch, MOST_BATCHES)};
    int count = w.batch_count * s->train.batch_size;
    dc_loader_options options = {data->order.indices, count, .batch_size = count,
                                 .transform = s->train.transform};
    dc_loader *loader;
    if (dc_loader_new(setup->ctx, &loader, data->set, &options) == DC_OK &&
        dc_loader_next(setup->ctx, loader, &w.images)) {
        s->grad_accum = s->step_batches = 1;
        timing alone = measure(&w, data);
        s->step_batches = 2;
        timing as_rank = measure(&w, data);
        if (dc_ok(setup->ctx)) print(setup, &alone, &as_rank);
    }
    dc_loader_free(loader);
}

static void run(dc_ctx *ctx, char **words) {
    cli_model_options model = {0};
    const cli_argument arguments[] = {{"CFG", .value = &model.config},
                                      {"--gpu", .value = &model.gpu},
                                      {"--set", .list = &model.overrides},
                                      {0}};
    dc_setup *setup =
        cli_parse(ctx, words, arguments) == DC_OK ? cli_open_model(ctx, &model) : NULL;
    if (!setup) return;
    dc_training_data data;
    if (dc_training_data_open(&data, setup) == DC_OK &&
        dc_setup_start_weights(setup, data.set) == DC_OK)
        compare(setup, &data);
    dc_training_data_release(&data);
    dc_setup_free(setup);
}

int main(int argc, char **argv) {
    static const cli_command command = {
        .name = "scaling",
        .summary = "Time a step's buckets on one GPU, and calculate the step of 8 and of 64",
        .usage = "CFG [--gpu N] [--set KEY=VALUE]...",
        .help = "  CFG              a JSON config\n" CLI_MODEL_HELP,
        .run = run,
    };
    return cli_run(&command, command.name, argv + (argc > 0));
}
