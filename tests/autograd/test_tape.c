#include "support/tensors.h"

#include "autograd/ops/ops.h"

static dc_tensor *twice_a_plus_b(dc_tape *t, dc_tensor **x, const void *user) {
    (void)user;
    return dc_add(t, x[0], dc_add(t, x[0], dc_reshape_to(t, x[1], x[0]->spec)));
}

START_TEST(reading_a_value_runs_what_is_pending) {
    const float a[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
    const float sum[] = {1.5f, 2.5f, 3.5f, 4.5f, 5.5f, 6.5f, 7.5f, 8.5f, 9.5f, 10.5f, 11.5f};
    const float doubled[] = {3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23};
    TEST_EACH_DTYPE (dtype) {
        dc_tape *t = test_tape(dtype);
        dc_spec spec = DC_SPEC(dtype, 11);
        dc_tensor *y = dc_add(t, test_input(t, spec, a), dc_full(t, spec, 0.5f));
        test_expect_near(t, y, sum, 0);
        test_expect_near(t, dc_add(t, y, y), doubled, 0);
    }
}
END_TEST

START_TEST(gradients_add_up_over_uses_and_pass_through_views) {
    const test_argument x[] = {{DC_SPEC(DC_F32, 2, 3), test_random(6, 1)},
                               {DC_SPEC(DC_F32, 6), test_random(6, 2)}};
    test_expect_gradients(twice_a_plus_b, NULL, x, 2, 0.1f);
}
END_TEST

START_TEST(gradients_stop_where_they_are_detached_or_off) {
    dc_tape *t = test_tape(DC_F32);
    dc_spec spec = DC_SPEC(DC_F32, 1);
    dc_tensor *a = test_param(t, spec, (float[]){3}), *b = test_param(t, spec, (float[]){4});
    dc_enable_grad(t, false);
    dc_tensor *constant = dc_add(t, a, b);
    dc_enable_grad(t, true);
    dc_tensor *y = dc_add(t, dc_add(t, a, dc_detach(t, b)), constant);
    dc_backward(t, y);
    test_expect_near(t, y, (float[]){14}, 0);
    test_expect_near(t, dc_grad(a), (float[]){1}, 0);
    ck_assert_ptr_null(dc_grad(b));
}
END_TEST

START_TEST(the_first_error_sticks_and_later_ops_do_nothing) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *y = dc_add(t, dc_full(t, DC_SPEC(DC_F32, 2), 1), dc_full(t, DC_SPEC(DC_F32, 3), 1));
    y = dc_reshape_to(t, dc_add(t, y, y), DC_SPEC(DC_F32, 7));
    dc_backward(t, y);
    float value = 5;
    ck_assert_int_eq(dc_read(t, y, &value), DC_ERR_USAGE);
    ck_assert_float_eq(value, 5);
    test_expect_error("add: f32[2] and f32[3] do not broadcast");
}
END_TEST

TEST_SUITE(tape, reading_a_value_runs_what_is_pending,
           gradients_add_up_over_uses_and_pass_through_views,
           gradients_stop_where_they_are_detached_or_off,
           the_first_error_sticks_and_later_ops_do_nothing)
