#include "engine/stepper.h"

#include <stdlib.h>

#include "autograd/ops/ops.h"
#include "data/dataset/dataset.h"
#include "engine/averager.h"
#include "nn/monitor.h"
#include "nn/update.h"

/* Holds thirty masks that each fill an image of 1333 by 800. The runner makes more if need be. */
enum { MASK_ROOM = 4 << 20 };

struct dc_stepper {
    const dc_setup *setup;
    dc_runner *runner;
    dc_buckets *buckets;    /* or NULL */
    dc_averager *averager;  /* or NULL */
    dc_buffer monitor;      /* of this rank's batches */
    dc_buffer step_monitor; /* of whole steps, where there are buckets */
    int batches_done;       /* of the current step */
    dc_losses losses;       /* of the newest plan; all have the same names */
};

static dc_boxes record(void *user, dc_tape *t, const dc_scene *scene, dc_tensor *rates) {
    dc_stepper *s = user;
    const dc_model *model = s->setup->model;
    dc_tensor *monitor = dc_input(t, &s->monitor);
    s->losses = dc_model_losses(model, t, scene);
    dc_watch_losses(t, monitor, s->losses.value, s->losses.count);
    dc_tensor *total = s->losses.value[0];
    for (int i = 1; i < s->losses.count; i++) total = dc_add(t, total, s->losses.value[i]);
    dc_backward(t, total);
    if (s->buckets) dc_buckets_record_filling(s->buckets, t, &s->losses, monitor);
    for (int i = model->parameters.layer_count - 1; i >= 0 && !s->buckets; i--)
        dc_layer_update(t, model->parameters.layers[i], &s->setup->settings.rule, rates, monitor);
    return (dc_boxes){0};
}

/* A batch is padded to its tallest and its widest image, and holds only wide ones or only others.
 */
static void prepare_largest(dc_stepper *s, const dc_dataset *set, const dc_selection *selection) {
    const dc_split_settings *train = &s->setup->settings.train;
    int height[2] = {0}, width[2] = {0};
    for (int i = 0; i < selection->count; i++) {
        const dc_dataset_image *image = &set->images[selection->indices[i]];
        dc_geometry g = dc_transform_largest(&train->transform, image->width, image->height);
        int wide = image->width > image->height;
        if (train->batch_size > 1) {
            height[wide] = DC_MAX(height[wide], g.canvas_height);
            width[wide] = DC_MAX(width[wide], g.canvas_width);
        } else if (g.canvas_height * g.canvas_width > height[wide] * width[wide]) {
            height[wide] = g.canvas_height;
            width[wide] = g.canvas_width;
        }
    }
    for (int wide = 0; wide < 2; wide++)
        if (height[wide]) dc_runner_prepare(s->runner, height[wide], width[wide]);
}

dc_stepper *dc_stepper_new(const dc_setup *setup, const dc_dataset *set,
                           const dc_selection *selection) {
    bool masks = setup->model->facts.masks;
    if (masks) dc_dataset_expect_masks(setup->ctx, set, "training this model");
    dc_stepper *s = dc_ok(setup->ctx) ? dc_alloc(setup->ctx, 1, sizeof *s) : NULL;
    if (!s) return NULL;
    const dc_parameters *all = &setup->model->parameters;
    for (int i = 0; i < all->layer_count; i++)
        dc_layer_add_moments(all->layers[i], &setup->settings.rule);
    s->setup = setup;
    if (setup->settings.average.momentum > 0)
        s->averager = dc_averager_new(all, setup->settings.average);
    s->monitor = dc_buffer_new(setup->device, DC_MONITOR_SPEC);
    if (setup->settings.step_batches > 1 || setup->settings.clip_norm > 0) {
        s->step_monitor = dc_buffer_new(setup->device, DC_MONITOR_SPEC);
        s->buckets = dc_buckets_new(setup, &s->step_monitor);
    }
    s->runner = dc_runner_new(setup->device,
                              &(dc_runner_options){
                                  .batch_size = setup->settings.train.batch_size,
                                  .max_targets = selection->max_targets,
                                  .image_bytes = dc_largest_image(set) + (masks ? MASK_ROOM : 0),
                                  .jitter = setup->settings.train.jitter,
                                  .normalisation = setup->settings.train.normalisation,
                                  .record = record,
                                  .user = s,
                              });
    if (s->runner) prepare_largest(s, set, selection);
    if (dc_ok(setup->ctx)) return s;
    dc_stepper_free(s);
    return NULL;
}

void dc_stepper_free(dc_stepper *stepper) {
    if (!stepper) return;
    dc_runner_free(stepper->runner);
    dc_averager_free(stepper->averager);
    dc_buckets_free(stepper->buckets);
    dc_buffer_free(&stepper->monitor);
    dc_buffer_free(&stepper->step_monitor);
    free(stepper);
}

dc_status dc_stepper_step(dc_stepper *stepper, dc_batch batch, double rate, int64_t steps_done) {
    const dc_setup *setup = stepper->setup;
    dc_step_rates rates = dc_step_rates_at(&setup->settings.rule, rate, steps_done);
    if (stepper->buckets) dc_buckets_begin_batch(stepper->buckets, !stepper->batches_done, rates);
    dc_runner_step(stepper->runner, batch, rates);
    stepper->batches_done = (stepper->batches_done + 1) % setup->settings.grad_accum;
    if (stepper->buckets && !stepper->batches_done) dc_buckets_update(stepper->buckets);
    if (stepper->averager && !stepper->batches_done)
        dc_averager_follow(stepper->averager, steps_done);
    dc_ranks_abandon_on_error(setup->ctx, setup->ranks);
    return dc_ctx_status(setup->ctx);
}

static const char *fault_of(const dc_stepper *s, const dc_monitor *m) {
    return m->bad_loss ? s->losses.name[m->bad_loss - 1] : m->bad_gradient ? "a gradient" : NULL;
}

/* One with a fault stays as it is, and so keeps later steps from the weights. */
static dc_monitor take_monitor(const dc_stepper *s, const dc_buffer *buffer) {
    dc_monitor m = {0};
    dc_buffer_read(buffer, &m);
    if (!fault_of(s, &m)) dc_device_fill(buffer->device, buffer->data, 0, sizeof m);
    return m;
}

dc_loss_sums dc_stepper_take_losses(dc_stepper *stepper) {
    const dc_setup *setup = stepper->setup;
    if (!dc_ok(setup->ctx)) return (dc_loss_sums){0};
    dc_monitor own = take_monitor(stepper, &stepper->monitor);
    dc_monitor all = stepper->buckets ? take_monitor(stepper, &stepper->step_monitor) : own;
    dc_ranks_abandon_on_error(setup->ctx, setup->ranks);
    dc_loss_sums sums = {all.steps, stepper->losses.count, .fault = fault_of(stepper, &all),
                         .faulty_batch = -1};
    for (int i = 0; i < sums.count; i++) {
        sums.name[i] = stepper->losses.name[i];
        sums.sum[i] = all.sums[i];
    }
    int each = setup->settings.grad_accum;
    if (sums.fault && fault_of(stepper, &own) && DC_CEIL_DIV(own.steps, each) == all.steps) {
        sums.fault = fault_of(stepper, &own);
        sums.faulty_batch = (own.steps - 1) % each;
    }
    return sums;
}

dc_buckets *dc_stepper_buckets(const dc_stepper *stepper) {
    return stepper->buckets;
}
