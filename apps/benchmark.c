#include "benchmark.h"

#include <stdlib.h>

#include "base/memo.h"
#include "base/os/system.h"
#include "data/loader/order.h"
#include "engine/infer/inference.h"
#include "engine/infer/tester.h"
#include "engine/train/stepper.h"
#include "engine/train/training_data.h"

enum { PROFILED_STEPS = 8 };

/* A list of images, and a way to run any of its batches and wait for them. */
typedef struct job {
    const dc_setup *setup;
    const dc_split_settings *split;
    const dc_dataset *set;
    const int *indices;
    int batch_count;
    void (*run)(struct job *job, const int *batches, int count);
} job;

/* Lists the first batch of each padded size, and returns how many there are. */
static int one_of_each_size(const job *j, int *batches) {
    dc_memo seen = {0};
    int count = 0, batch_size = j->split->batch_size;
    dc_loader_options options = {.batch_size = batch_size, .transform = j->split->transform};
    for (int b = 0; b < j->batch_count; b++) {
        int size[2] = {0};
        for (int i = b * batch_size; i < (b + 1) * batch_size; i++) {
            const dc_dataset_image *image = &j->set->images[j->indices[i]];
            dc_geometry g = dc_loader_geometry(&options, i, image->width, image->height);
            size[0] = DC_MAX(size[0], g.canvas_height);
            size[1] = DC_MAX(size[1], g.canvas_width);
        }
        if (dc_memo_find(&seen, size, sizeof size)) continue;
        dc_memo_add(j->setup->ctx, &seen, size, sizeof size, &b, sizeof b, NULL);
        batches[count++] = b;
    }
    dc_memo_release(&seen);
    return count;
}

static double time_batches(job *j, const int *batches, int count) {
    double start = dc_seconds();
    if (dc_ok(j->setup->ctx)) j->run(j, batches, count);
    return dc_seconds() - start;
}

static void add_op_time(void *user, const char *name, double seconds) {
    dc_benchmark *b = user;
    int at = 0;
    while (at < b->op_count && strcmp(b->ops[at].name, name) != 0) at++;
    if (at == DC_MAX_TIMED_OPS) return;
    b->op_count = DC_MAX(b->op_count, at + 1);
    b->ops[at].name = name;
    b->ops[at].calls += 1.0 / PROFILED_STEPS;
    b->ops[at].seconds += seconds / PROFILED_STEPS;
}

static int slower_first(const void *left, const void *right) {
    const dc_op_time *a = left, *b = right;
    return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

static void profile(job *j, dc_benchmark *out) {
    int batches[PROFILED_STEPS];
    for (int i = 0; i < PROFILED_STEPS; i++)
        batches[i] = (int)((i + 0.5) * j->batch_count / PROFILED_STEPS);
    j->setup->device->profiler = (dc_profiler){add_op_time, out};
    time_batches(j, batches, PROFILED_STEPS);
    j->setup->device->profiler = (dc_profiler){0};
    qsort(out->ops, out->op_count, sizeof *out->ops, slower_first);
}

static void measure(job *j, dc_benchmark *out) {
    dc_ctx *ctx = j->setup->ctx;
    if (!j->batch_count)
        dc_fail(ctx, DC_ERR_DATA, "there are too few images for a batch of %d",
                j->split->batch_size);
    int *batches = dc_ok(ctx) ? dc_alloc(ctx, j->batch_count, sizeof *batches) : NULL;
    if (!batches) return;
    out->sizes = one_of_each_size(j, batches);
    out->planning_s += time_batches(j, batches, 1);
    out->first_step_at = dc_seconds();
    out->first_memory = j->setup->device->allocated;
    out->planning_s += time_batches(j, batches + 1, out->sizes - 1);
    out->planning_s += time_batches(j, batches, out->sizes); /* a second run captures the graph */

    for (int i = 0; i < j->batch_count; i++) batches[i] = i;
    out->images = j->batch_count * j->split->batch_size;
    out->images_per_s = out->images / time_batches(j, batches, j->batch_count);
    out->last_memory = j->setup->device->allocated;
    free(batches);
    profile(j, out);
}

static dc_loader *open_loader(const job *j, const int *indices, const int *positions, int count,
                              int batch_size) {
    dc_loader_options options = {.indices = indices,
                                 .count = count,
                                 .positions = positions,
                                 .batch_size = batch_size,
                                 .workers = j->split->workers,
                                 .transform = j->split->transform,
                                 .skip_masks = j->split == &j->setup->settings.test};
    dc_loader *loader;
    return dc_loader_new(j->setup->ctx, &loader, j->set, &options) == DC_OK ? loader : NULL;
}

typedef struct {
    job job;
    dc_stepper *stepper;
    int64_t steps;
} training;

static void check_losses(const training *t) {
    dc_loss_sums sums = dc_stepper_take_losses(t->stepper);
    if (sums.fault)
        dc_fail(t->job.setup->ctx, DC_ERR_NUMERIC,
                "training diverged: %s is not finite; lower optimizer.lr", sums.fault);
}

static void train(job *j, const int *batches, int count) {
    training *t = (training *)j;
    dc_ctx *ctx = j->setup->ctx;
    const dc_settings *s = &j->setup->settings;
    int size = j->split->batch_size,
        *indices = dc_alloc(ctx, (size_t)count * size, 2 * sizeof *indices);
    if (!indices) return;
    int *positions = indices + count * size; /* so that a batch always has the same random size */
    for (int i = 0; i < count * size; i++) {
        positions[i] = batches[i / size] * size + i % size;
        indices[i] = j->indices[positions[i]];
    }
    dc_loader *loader = open_loader(j, indices, positions, count * size, size);
    for (dc_batch batch; loader && dc_loader_next(ctx, loader, &batch);) {
        dc_stepper_step(t->stepper, batch, dc_rate_at(&s->schedule, 1, t->steps));
        if (++t->steps % s->log_period == 0) check_losses(t);
    }
    check_losses(t);
    dc_loader_free(loader);
    free(indices);
}

dc_status dc_benchmark_training(const dc_setup *setup, int most_images, dc_benchmark *out) {
    const dc_split_settings *split = &setup->settings.train;
    dc_training_data data;
    *out = (dc_benchmark){0};
    if (dc_training_data_open(&data, setup) == DC_OK &&
        dc_setup_start_weights(setup, data.set) == DC_OK) {
        int batches = DC_MIN(data.order.count, most_images) / split->batch_size;
        double start = dc_seconds();
        training t = {{setup, split, data.set, data.order.indices, batches, train},
                      .stepper = dc_stepper_new(setup, data.set, &data.selection)};
        out->planning_s = dc_seconds() - start;
        measure(&t.job, out);
        dc_stepper_free(t.stepper);
    }
    dc_training_data_release(&data);
    return dc_ctx_status(setup->ctx);
}

typedef struct {
    job job;
    dc_inference *inference;
    dc_batch decoded; /* all the images */
} inference;

static void infer(job *j, const int *batches, int count) {
    const inference *t = (inference *)j;
    int size = j->split->batch_size, depth = size == 1 ? 1 : DC_INFERENCE_DEPTH;
    for (int i = 0; i < count && dc_ok(j->setup->ctx); i++) {
        dc_inference_queue(t->inference, (dc_batch){t->decoded.samples + batches[i] * size, size});
        if (dc_inference_waiting(t->inference) == depth) dc_inference_take(t->inference);
    }
    while (dc_inference_waiting(t->inference)) dc_inference_take(t->inference);
}

dc_status dc_benchmark_inference(const dc_setup *setup, const char *checkpoint, int most_images,
                                 dc_benchmark *out) {
    dc_ctx *ctx = setup->ctx;
    const dc_split_settings *split = &setup->settings.test;
    dc_dataset *set =
        checkpoint ? dc_test_open(setup, checkpoint) : dc_setup_open_split(setup, split, NULL);
    int *order = set ? dc_order_by_shape(ctx, set) : NULL;
    *out = (dc_benchmark){0};
    if (order) {
        int count = DC_MIN(set->image_count, most_images);
        for (int i = 0; i < count; i++) order[i] = order[(int64_t)i * set->image_count / count];
        inference t = {{setup, split, set, order, count / split->batch_size, infer},
                       .inference = dc_inference_new(setup, dc_largest_image(set))};
        dc_loader *loader = open_loader(&t.job, order, NULL, count, count);
        if (loader && dc_loader_next(ctx, loader, &t.decoded)) measure(&t.job, out);
        dc_inference_free(t.inference);
        dc_loader_free(loader);
    }
    free(order);
    dc_dataset_free(set);
    return dc_ctx_status(ctx);
}
