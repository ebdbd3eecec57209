/* The average of the weights: its arithmetic, and what checkpoints hold. */
#include "tiny.h"

#include "engine/setup/weights.h"
#include "engine/train/trainer.h"
#include "support/tensors.h"

static void free_optimizer(void *optimizer) {
    dc_optimizer_free(optimizer);
}

static void free_tape(void *t) {
    dc_tape_free(t);
}

/* The steps have a rate of 0, so the values are those that were written. */
static void expect_averages(const dc_setup *setup, const float expected[5]) {
    const dc_parameters *all = &setup->model->parameters;
    dc_optimizer *o = test_defer(free_optimizer, dc_setup_new_optimizer(setup));
    const dc_parameter *watched[] = {&all->items[all->count - 2], &all->items[all->count - 1]};
    for (int step = 0; step < 5; step++) {
        dc_tape *t = test_defer(free_tape, dc_tape_new(setup->device));
        for (int i = 0; i < 2; i++) { /* a weight and a bias */
            dc_parameter p = *watched[i];
            p.initialiser = dc_filled((double[]){1, 4, -2, 8, 3}[step]);
            dc_parameter_initialise(&p, 0);
            dc_tensor *x = dc_entry_tensor(t, p.entry);
            dc_add_grad(t, x, dc_tensor_new(t, x->spec.rank, x->spec.dim, NULL));
        }
        dc_optimizer_step(t, o);
        dc_tape_run(t);
        for (int i = 0; i < 2; i++) {
            int64_t count = dc_spec_count(watched[i]->spec);
            float *values = test_alloc(count, sizeof *values);
            dc_parameter_read(watched[i], dc_optimizer_slot(o, watched[i]->entry, DC_AVERAGE),
                              values);
            test_expect_ok();
            for (int64_t j = 0; j < count; j++)
                test_expect_values(values + j, expected + step, 1, 1e-6f);
        }
    }
}

/* From mmdetection 3.3's ExpMomentumEMA, and mmengine's ExponentialMovingAverage. */
START_TEST(the_average_is_mmdetections) {
    expect_averages(tiny_setup("ema.momentum=0.1", "ema.gamma=2"),
                    (float[]){1, 2.2932744f, 1.0017840f, 2.5540006f, 2.6315494f});
    expect_averages(tiny_setup("ema.momentum=0.25", "ema.gamma=0", "ema.interval=2"),
                    (float[]){1, 1, 0.25f, 0.25f, 0.9375f});
}
END_TEST

static dc_setup *train(dc_setup *setup, const char *folder) {
    dc_train_on(setup, &(dc_train_options){.work_dir = test_path("%s", folder), .resume = true});
    test_expect_ok();
    return setup;
}

static void free_file(void *file) {
    dc_weight_file_free(file);
}

static dc_weight_file *open_file(const char *name) {
    dc_weight_file *file;
    ck_assert(dc_weight_file_open(test_ctx(), &file, test_path("%s", name)) == DC_OK);
    return test_defer(free_file, file);
}

static dc_model *model_in(const char *name) {
    dc_model *model = tiny_setup(NULL)->model;
    ck_assert(dc_weights_load(model, open_file(name), name) == DC_OK);
    return model;
}

static bool stop_once_stepped(void *user, dc_train_event event, const dc_progress *progress) {
    (void)user, (void)progress;
    return event == DC_TRAIN_STEPPED;
}

#define AVERAGED "ema.momentum=0.2", "ema.gamma=0"
#define FROZEN "model.backbone.frozen_stages=1"

START_TEST(checkpoints_hold_the_average_and_training_does_not_feel_it) {
    const dc_setup *plain = train(tiny_setup(FROZEN), "plain");
    const dc_setup *averaged = train(tiny_setup(FROZEN, AVERAGED, "val_period=1"), "averaged");
    ck_assert(tiny_values_agree(plain->model, averaged->model, ""));
    ck_assert(!tiny_values_agree(plain->model, model_in("averaged/epoch_2.pt"), "neck."));
    ck_assert(tiny_values_agree(plain->model, model_in("averaged/epoch_2.pt"), "backbone.layer1."));

    /* An average that is never updated stays at the values after the first step. */
    dc_train_on(tiny_setup(FROZEN),
                &(dc_train_options){test_path("steps"), .report = stop_once_stepped});
    train(tiny_setup(FROZEN, "ema.interval=1000", "val_period=2"), "best");
    ck_assert(tiny_values_agree(model_in("steps/step_1.pt"), model_in("best/epoch_2.pt"), ""));
    ck_assert(tiny_values_agree(model_in("steps/step_1.pt"), model_in("best/best.pt"), ""));
    ck_assert_int_eq(dc_weight_file_count(open_file("best/best.pt"), DC_WEIGHTS_OPTIMIZER), 0);
}
END_TEST

START_TEST(a_resume_may_start_or_end_the_average) {
    const dc_setup *whole = train(tiny_setup(NULL), "whole");
    train(tiny_setup(AVERAGED, "total_epochs=1"), "ended");
    ck_assert(tiny_values_agree(whole->model, train(tiny_setup(NULL), "ended")->model, ""));

    const dc_setup *half = train(tiny_setup("total_epochs=1"), "started");
    const dc_setup *late = train(tiny_setup("ema.interval=1000"), "started");
    ck_assert(tiny_values_agree(whole->model, late->model, ""));
    ck_assert(tiny_values_agree(model_in("started/epoch_2.pt"), half->model, ""));
}
END_TEST

TEST_SUITE(average, the_average_is_mmdetections,
           checkpoints_hold_the_average_and_training_does_not_feel_it,
           a_resume_may_start_or_end_the_average)
