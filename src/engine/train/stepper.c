#include "engine/train/stepper.h"

#include <stdlib.h>

#include "autograd/ops/ops.h"
#include "data/dataset/dataset.h"

/* Holds thirty masks that each fill an image of 1333 by 800. The runner makes more if need be. */
enum { MASK_ROOM = 4 << 20 };

struct dc_stepper {
    const dc_setup *setup;
    dc_runner *runner;
    dc_optimizer *optimizer;
    /* The rest comes with the first plan. All plans have the same losses. */
    dc_pool pool;
    dc_buffer monitor;      /* of this rank's batches */
    dc_buffer step_monitor; /* of whole steps, where there are buckets */
    dc_monitor *read;       /* room for either, on the host */
    const char **names;
    double *sums;
    int loss_count, steps;
    bool was_taken;
};

static void add_monitors(dc_stepper *s, const dc_losses *losses) {
    dc_ctx *ctx = s->setup->ctx;
    const dc_spec spec = dc_monitor_spec(losses->count);
    s->monitor = dc_buffer_new(s->setup->device, spec);
    if (s->optimizer->buckets) s->step_monitor = dc_buffer_new(s->setup->device, spec);
    s->read = dc_pool_alloc(ctx, &s->pool, 1, dc_spec_size(spec));
    s->sums = dc_pool_alloc(ctx, &s->pool, losses->count, sizeof *s->sums);
    s->names = dc_pool_alloc(ctx, &s->pool, losses->count, sizeof *s->names);
    for (; dc_ok(ctx) && s->loss_count < losses->count; s->loss_count++)
        s->names[s->loss_count] = dc_pool_format(ctx, &s->pool, "%s", losses->name[s->loss_count]);
}

static dc_boxes record(void *user, dc_tape *t, const dc_scene *scene, dc_tensor *rate) {
    dc_stepper *s = user;
    dc_losses losses = dc_model_losses(s->setup->model, t, scene);
    if (!s->loss_count && dc_tape_ok(t)) add_monitors(s, &losses);
    dc_tensor *total = NULL;
    for (int i = 0; i < losses.count; i++)
        total = i ? dc_add(t, total, losses.value[i]) : losses.value[i];
    const dc_watch watch = {losses.value, losses.count, &s->monitor,
                            s->optimizer->buckets ? &s->step_monitor : &s->monitor};
    dc_optimizer_minimize(t, s->optimizer, total, rate, &watch);
    dc_losses_release(&losses);
    return (dc_boxes){0};
}

/* A batch is padded to its tallest and its widest image, and holds only wide ones or only others.
 */
static void prepare_largest(dc_stepper *s, const dc_dataset *set, const dc_selection *selection,
                            bool turned) {
    const dc_split_settings *train = &s->setup->settings.train;
    int height[2] = {0}, width[2] = {0};
    for (int i = 0; i < selection->count; i++) {
        const dc_dataset_image *image = &set->images[selection->indices[i]];
        dc_geometry g =
            dc_transform_largest(&train->transform, turned ? image->height : image->width,
                                 turned ? image->width : image->height);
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
    s->setup = setup;
    s->optimizer = dc_setup_new_optimizer(setup);
    const dc_transform *transform = &setup->settings.train.transform;
    int images = dc_most_images(transform);
    s->runner = dc_runner_new(
        setup->device, &(dc_runner_options){
                           .batch_size = setup->settings.train.batch_size,
                           .max_targets = images * selection->max_targets,
                           .image_bytes = images * dc_largest_image(set) + (masks ? MASK_ROOM : 0),
                           .jitter = setup->settings.train.jitter,
                           .normalisation = setup->settings.train.normalisation,
                           .record = record,
                           .user = s,
                       });
    if (s->runner) prepare_largest(s, set, selection, false);
    if (s->runner && transform->turn_ratio > 0) prepare_largest(s, set, selection, true);
    if (dc_ok(setup->ctx)) return s;
    dc_stepper_free(s);
    return NULL;
}

void dc_stepper_free(dc_stepper *stepper) {
    if (!stepper) return;
    dc_runner_free(stepper->runner);
    dc_optimizer_free(stepper->optimizer);
    dc_buffer_free(&stepper->monitor);
    dc_buffer_free(&stepper->step_monitor);
    dc_pool_release(&stepper->pool);
    free(stepper);
}

dc_optimizer *dc_stepper_optimizer(const dc_stepper *stepper) {
    return stepper->optimizer;
}

dc_status dc_stepper_step(dc_stepper *stepper, dc_batch batch, double rate) {
    const dc_setup *setup = stepper->setup;
    dc_runner_step(stepper->runner, batch, (float)rate);
    dc_ranks_abandon_on_error(setup->ctx, setup->ranks);
    return dc_ctx_status(setup->ctx);
}

static const char *fault_of(const dc_stepper *s, const dc_monitor *m) {
    return m->bad_loss ? s->names[m->bad_loss - 1] : m->bad_gradient ? "a gradient" : NULL;
}

/* One with a fault stays as it is, and so keeps later steps from the weights. */
static dc_monitor read_monitor(const dc_stepper *s, const dc_buffer *buffer) {
    dc_buffer_read(buffer, s->read);
    if (!fault_of(s, s->read))
        dc_device_fill(buffer->device, buffer->data, 0, dc_spec_size(buffer->spec));
    return *s->read;
}

dc_loss_sums dc_stepper_check_losses(dc_stepper *s) {
    const dc_setup *setup = s->setup;
    if (!dc_ok(setup->ctx) || !s->loss_count) return (dc_loss_sums){0};
    const dc_monitor own = read_monitor(s, &s->monitor);
    const dc_monitor all = s->step_monitor.data ? read_monitor(s, &s->step_monitor) : own;
    dc_ranks_abandon_on_error(setup->ctx, setup->ranks);
    s->steps = (s->was_taken ? 0 : s->steps) + all.steps;
    for (int i = 0; i < s->loss_count; i++)
        s->sums[i] = (s->was_taken ? 0 : s->sums[i]) + dc_monitor_sums(s->read)[i];
    s->was_taken = false;
    dc_loss_sums sums = {s->steps, s->loss_count, s->names, s->sums, fault_of(s, &all), -1};
    int each = setup->settings.grad_accum;
    if (sums.fault && fault_of(s, &own) && DC_CEIL_DIV(own.steps, each) == all.steps) {
        sums.fault = fault_of(s, &own);
        sums.faulty_batch = (own.steps - 1) % each;
    }
    return sums;
}

dc_loss_sums dc_stepper_take_losses(dc_stepper *stepper) {
    dc_loss_sums sums = dc_stepper_check_losses(stepper);
    stepper->was_taken = true;
    return sums;
}
