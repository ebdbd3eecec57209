#include "models/trial.h"

#include <math.h>

enum { IMAGES = 3 };

static void end_trial(void *user) {
    trial *r = user;
    dc_weight_file_free(r->expected);
    dc_loader_free(r->loader);
    dc_dataset_free(r->set);
    dc_setup_free(r->setup);
}

trial *trial_start(dc_setup *setup, dc_precision precision, const char *expected) {
    trial *r = test_defer(end_trial, test_alloc(1, sizeof *r));
    dc_setup *s = r->setup = setup;
    ck_assert_msg(s, "%s", dc_error(test_ctx()));
    dc_model_free(s->model);
    s->model = NULL;
    dc_device_close(s->device);
    s->device = dc_device_new_at(test_ctx(), test_on_gpu ? 0 : DC_CPU, precision);
    dc_setup_amend(s, NULL, 0);
    r->set = dc_setup_open_split(s, &s->settings.train, NULL);
    test_expect_ok();
    dc_setup_start_weights(s, r->set);
    dc_loader_options options = {
        .count = IMAGES, .batch_size = IMAGES, .transform = s->settings.train.transform};
    bool started = dc_loader_new(test_ctx(), &r->loader, r->set, &options) == DC_OK &&
                   dc_loader_next(test_ctx(), r->loader, &r->batch) &&
                   dc_weight_file_open_verbatim(test_ctx(), &r->expected, expected) == DC_OK;
    ck_assert_msg(started, "%s", dc_error(test_ctx()));
    return r;
}

float *trial_expected(const trial *r, const char *name) {
    const dc_weight *w = dc_weight_file_find(r->expected, DC_WEIGHTS_MODEL, name);
    float *values = w ? test_alloc(w->count, sizeof *values) : NULL;
    if (w) ck_assert_int_eq(dc_weight_file_read(r->expected, w, values), DC_OK);
    return values;
}

static void free_stepper(void *stepper) {
    dc_stepper_free(stepper);
}

dc_stepper *trial_stepper(const trial *r) {
    dc_selection all = {(int[]){0, 1, 2}, IMAGES, .max_targets = 9};
    dc_stepper *stepper = test_defer(free_stepper, dc_stepper_new(r->setup, r->set, &all));
    test_expect_ok();
    return stepper;
}

dc_loss_sums trial_step(const trial *r, dc_stepper *stepper, dc_batch batch) {
    dc_stepper_step(stepper, batch, r->setup->settings.schedule.rate);
    dc_loss_sums sums = dc_stepper_take_losses(stepper);
    test_expect_ok();
    ck_assert_msg(!sums.fault, "%s is not finite", sums.fault);
    return sums;
}

void trial_expect_losses(const trial *r, dc_loss_sums sums, int count, double tolerance) {
    const float *losses = trial_expected(r, "losses");
    ck_assert_int_eq(sums.count, count);
    for (int i = 0; i < count; i++)
        ck_assert_double_eq_tol(sums.sum[i], losses[i], tolerance * losses[i]);
}

/* Some gradients are zero but for rounding, such as those of the keys' biases. */
void trial_expect_gradient(const dc_optimizer *o, const dc_parameter *p, const float *theirs,
                           int stride) {
    const int64_t count = dc_spec_count(p->spec);
    float *ours = test_alloc(count, sizeof *ours);
    dc_parameter_read(p, dc_optimizer_slot(o, p->entry, DC_FIRST_MOMENT), ours);
    double difference = 0, size = 0;
    for (int64_t i = 0; i < count; i += stride, theirs++) {
        difference = hypot(difference, (double)ours[i] - *theirs);
        size = hypot(size, *theirs);
    }
    ck_assert_msg(difference <= 1e-4 * size + 1e-6, "%s: %g of %g", p->name, difference, size);
}

static void free_inference(void *inference) {
    dc_inference_free(inference);
}

dc_predictions trial_detect(const trial *r, int count) {
    dc_inference *inference =
        test_defer(free_inference, dc_inference_new(r->setup, dc_largest_image(r->set)));
    test_expect_ok();
    dc_inference_queue(inference, r->batch);
    dc_predictions found = dc_inference_take(inference);
    test_expect_ok();
    for (int i = 0; i < IMAGES; i++) ck_assert_int_eq(found.count[i], count);
    return found;
}
