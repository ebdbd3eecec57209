/* An optimiser's loss scaling and settings, on a parameter whose steps can be worked by hand. */
#include "support/tensors.h"

#include <math.h>

#include "nn/optim/optimizer.h"

typedef struct {
    dc_tape *tape;
    dc_module *net;
    dc_optimizer *sgd;
} bench;

static void release(void *argument) {
    bench *b = argument;
    dc_optimizer_free(b->sgd);
    dc_module_free(b->net);
}

/* Two parameters, which start at 1, and SGD at a rate of 1. */
static bench *new_bench(dc_precision precision) {
    dc_tape *t = test_tape_at(precision);
    bench *b = test_defer(release, test_alloc(1, sizeof *b));
    *b = (bench){t, .net = dc_module_new(dc_tape_device(t), 0)};
    dc_nn_parameter(b->net, "w", DC_SHAPE(1), (float[]){1});
    dc_nn_parameter(dc_nn_sequential(b->net, "inner"), "w", DC_SHAPE(1), (float[]){1});
    b->sgd = dc_sgd_new(b->net, 1, 0, 0);
    return b;
}

static float value_of(const bench *b, const char *name) {
    return dc_item(b->tape, dc_module_tensor(b->tape, b->net, name));
}

/* Each parameter's gradient is the slope, and passes through the device's type. Returns w. */
static float step(const bench *b, float slope) {
    dc_tape *t = b->tape;
    dc_tensor *sum =
        dc_add(t, dc_module_tensor(t, b->net, "w"), dc_module_tensor(t, b->net, "inner.w"));
    sum = dc_cast(t, dc_cast(t, sum, dc_compute_dtype(dc_tape_device(t))), DC_F32);
    dc_minimize(t, b->sgd, dc_mul(t, sum, dc_constant(t, slope)));
    dc_tape_flush(t);
    return value_of(b, "w");
}

START_TEST(scaling_keeps_a_gradient_that_fp16_cannot_hold) {
    bench *b = new_bench(DC_PRECISION_FP16);
    dc_optimizer_set_rate(b->tape, b->sgd, 0x1p28);
    ck_assert_float_eq(step(b, 0x1p-30f), 0.75f);
    ck_assert_double_eq(dc_optimizer_loss_scale(b->tape, b->sgd), 65536);
    bench *plain = new_bench(DC_PRECISION_BF16);
    ck_assert_double_eq(dc_optimizer_loss_scale(plain->tape, plain->sgd), 1);
}
END_TEST

/* A slope of 2 overflows at the scales 65536 and 32768. */
START_TEST(an_overflow_skips_the_step_and_halves_the_scale) {
    for (int clips = 0; clips < 2; clips++) {
        bench *b = new_bench(DC_PRECISION_FP16), *resumed = new_bench(DC_PRECISION_FP16);
        if (clips) dc_optimizer_clip(b->sgd, 100);
        ck_assert_float_eq(step(b, 2), 1);
        ck_assert_float_eq(step(b, 2), 1);
        ck_assert_float_eq(step(b, 2), -1);
        dc_save(b->tape, b->net, b->sgd, test_path("saved.pt"));
        dc_load(resumed->tape, resumed->net, resumed->sgd, test_path("saved.pt"));
        ck_assert_double_eq(dc_optimizer_loss_scale(resumed->tape, resumed->sgd), 16384);
    }
}
END_TEST

START_TEST(the_scale_doubles_after_2000_steps_without_an_overflow) {
    bench *b = new_bench(DC_PRECISION_FP16);
    for (int i = 0; i < 1999; i++) step(b, 0);
    ck_assert_double_eq(dc_optimizer_loss_scale(b->tape, b->sgd), 65536);
    step(b, 0);
    ck_assert_double_eq(dc_optimizer_loss_scale(b->tape, b->sgd), 131072);
}
END_TEST

START_TEST(an_overflow_in_one_batch_skips_their_whole_step) {
    bench *b = new_bench(DC_PRECISION_FP16);
    dc_optimizer_accumulate(b->sgd, 2);
    step(b, 1);
    ck_assert_float_eq(step(b, 0.25f), 1);
    ck_assert_float_eq(step(b, 1), 1);
    dc_save(b->tape, b->net, b->sgd, test_path("saved.pt"));
    test_expect_error("between the batches of a step");
    ck_assert_float_eq(step(b, 0.25f), 1 - 0.625f);
}
END_TEST

START_TEST(any_number_of_losses_is_watched) {
    enum { COUNT = 40 };
    bench *b = new_bench(DC_PRECISION_FP32);
    dc_tape *t = b->tape;
    dc_buffer *monitor = test_buffer(dc_tape_device(t), dc_monitor_spec(COUNT), NULL);
    dc_tensor *losses[COUNT];
    for (int i = 0; i < COUNT; i++)
        losses[i] = dc_constant(t, i + 1 < COUNT ? (double)i : INFINITY);
    dc_optimizer_minimize(t, b->sgd, dc_exp(t, dc_module_tensor(t, b->net, "w")), NULL,
                          &(dc_watch){losses, COUNT, monitor, monitor});
    ck_assert_float_eq(value_of(b, "w"), 1);
    dc_monitor *m = test_alloc(1, dc_spec_size(monitor->spec));
    dc_buffer_read(monitor, m);
    ck_assert_int_eq(m->steps, 1);
    ck_assert_int_eq(m->bad_loss, COUNT);
    for (int i = 0; i + 1 < COUNT; i++) ck_assert_float_eq(dc_monitor_sums(m)[i], i);
}
END_TEST

START_TEST(what_is_frozen_stays) {
    bench *b = new_bench(DC_PRECISION_FP32);
    dc_module_freeze(dc_module_child(b->net, "inner"), true);
    ck_assert_float_eq(step(b, 2), -1);
    ck_assert_float_eq(value_of(b, "inner.w"), 1);
    dc_module_freeze(b->net, false);
    step(b, 2);
    ck_assert_float_eq(value_of(b, "inner.w"), -1);
}
END_TEST

START_TEST(the_average_starts_from_values_written_after_it_was_asked_for) {
    for (int steps = 0; steps < 2; steps++) {
        bench *b = new_bench(DC_PRECISION_FP32);
        dc_optimizer_average(b->sgd, 0.5);
        dc_module *inner = dc_module_child(b->net, "inner");
        dc_write(b->tape, dc_module_tensor(b->tape, inner, "w"), (float[]){5});
        dc_module_freeze(inner, true);
        dc_tape_flush(b->tape);
        if (steps) step(b, 1);
        dc_optimizer_swap_average(b->tape, b->sgd);
        ck_assert_float_eq(value_of(b, "inner.w"), 5);
    }
}
END_TEST

START_TEST(wrong_settings_are_named) {
    bench *b = new_bench(DC_PRECISION_FP32), *other = new_bench(DC_PRECISION_FP32);
    dc_optimizer_group(b->sgd, "*.bias", 1, 0);
    test_expect_error("no parameter's name matches \"*.bias\"");
    dc_optimizer_layer_decay(b->sgd, other->net, 0.5);
    test_expect_error("the layers are not within it");
    dc_optimizer_clip(b->sgd, NAN);
    test_expect_error("largest norm must be 0 or more");
    dc_optimizer_swap_average(b->tape, b->sgd);
    test_expect_error("keeps no average");
    dc_optimizer_average(b->sgd, 0.5);
    step(b, 1);
    dc_optimizer_accumulate(b->sgd, 2);
    test_expect_error("cannot change once it has stepped");
    dc_optimizer_swap_average(b->tape, b->sgd);
    step(b, 1);
    test_expect_error("swap it back first");
}
END_TEST

START_TEST(a_plan_cannot_read_what_its_accumulated_step_has_yet_to_write) {
    bench *b = new_bench(DC_PRECISION_FP32);
    dc_optimizer_accumulate(b->sgd, 2);
    dc_tape *t = dc_tape_new(dc_tape_device(b->tape));
    dc_minimize(t, b->sgd, dc_exp(t, dc_module_tensor(t, b->net, "w")));
    dc_keep(dc_exp(t, dc_module_tensor(t, b->net, "w")));
    dc_plan *plan;
    ck_assert_int_ne(dc_plan_new(&plan, t), DC_OK);
    test_expect_error("give it a plan of its own");
}
END_TEST

TEST_SUITE(optimizer, scaling_keeps_a_gradient_that_fp16_cannot_hold,
           an_overflow_skips_the_step_and_halves_the_scale,
           the_scale_doubles_after_2000_steps_without_an_overflow,
           an_overflow_in_one_batch_skips_their_whole_step, any_number_of_losses_is_watched,
           what_is_frozen_stays, the_average_starts_from_values_written_after_it_was_asked_for,
           wrong_settings_are_named, a_plan_cannot_read_what_its_accumulated_step_has_yet_to_write)
