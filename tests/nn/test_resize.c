/* The public pools, and dc_interpolate. */
#include "nn/functional_cases.h"

#include <detc/functional.h>
#include <math.h>

#include "base/random.h"

static const char *const ops[] = {"max_pool2d", "avg_pool2d", "global_avg_pool2d", "interpolate"};

START_TEST(each_is_pytorchs) {
    for (int i = 0; i < DC_COUNT(ops); i++) functional_expect_pytorchs(ops[i]);
}
END_TEST

START_TEST(each_exports) {
    for (int i = 0; i < DC_COUNT(ops); i++) functional_export(ops[i]);
}
END_TEST

static double dot(const float *a, const float *b, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++) sum += (double)a[i] * b[i];
    return sum;
}

/* Resizing is linear, so <y, dy> = <x, dx>. And each output's weights add up to 1. */
START_TEST(any_resize_keeps_a_constant_and_has_its_transpose_as_gradient) {
    for (int seed = 0; seed < 120; seed++) {
        int size[4];
        for (int i = 0; i < 4; i++) size[i] = 1 + (int)(dc_random_key(seed, i) % 24);
        dc_interpolation mode = (dc_interpolation)(seed % 3);
        bool corners = mode != DC_NEAREST && seed / 3 % 2,
             antialias = mode != DC_NEAREST && seed / 6 % 2;
        dc_tape *t = test_tape(DC_F32);
        dc_spec spec = DC_SPEC(DC_F32, 1, size[0], size[1], 2);
        float *values = test_random(dc_spec_count(spec), seed);
        for (int i = 1; i < dc_spec_count(spec); i += 2) values[i] = 3;
        dc_tensor *x = test_param(t, spec, values);
        dc_tensor *y = dc_interpolate(t, x, size[2], size[3], mode, corners, antialias);
        const float *dy = test_random(dc_tensor_count(y), 1), *resized = test_read(t, y);
        dc_backward_from(t, y, test_input(t, y->spec, dy));
        for (int i = 1; i < dc_tensor_count(y); i += 2)
            ck_assert_float_eq_tol(resized[i], 3, 2e-5f);
        ck_assert_double_eq_tol(dot(resized, dy, dc_tensor_count(y)),
                                dot(values, test_read(t, dc_grad(x)), dc_tensor_count(x)), 2e-4);
    }
}
END_TEST

START_TEST(a_max_pool_hides_no_nan_and_its_gradient_no_infinity) {
    dc_tape *t = test_tape(DC_F16);
    const float values[] = {1, NAN, -INFINITY, -INFINITY, 2, 3, -INFINITY, -INFINITY};
    dc_tensor *x = test_param(t, DC_SPEC(DC_F16, 1, 2, 4, 1), values);
    dc_tensor *y = dc_max_pool2d(t, x, 2, 2, 0);
    dc_backward_from(t, y, test_input(t, y->spec, (float[]){1, INFINITY}));
    const float *pooled = test_read(t, y), *dx = test_read(t, dc_grad(x));
    ck_assert(isnan(pooled[0]) && pooled[1] == -INFINITY);
    ck_assert(dx[0] == 0 && dx[1] == 1 && dx[2] == INFINITY && dx[3] == 0);
}
END_TEST

START_TEST(wrong_arguments_are_named) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *x = dc_tensor_new(t, DC_SHAPE(1, 4, 4, 3), NULL);
    dc_tensor *row = dc_tensor_new(t, DC_SHAPE(5), NULL);
    expect_refusal(dc_interpolate(t, row, 2, 2, DC_BILINEAR, false, false),
                   "interpolate: expected images [N,H,W,C], not f32[5]");
    expect_refusal(dc_interpolate(t, x, 0, 2, DC_BILINEAR, false, false), "interpolate: ");
    expect_refusal(dc_interpolate(t, x, 1 << 30, 1 << 30, DC_BICUBIC, true, true), "interpolate: ");
    expect_refusal(dc_interpolate(t, x, 2, 2, DC_NEAREST, true, false), "can neither align");
    expect_refusal(dc_max_pool2d(t, x, 3, 1, 2), "max_pool2d: there is no window of size 3");
    expect_refusal(dc_avg_pool2d(t, x, 5, 1, 0),
                   "avg_pool2d: a window of size 5 and pad 0 does not");
    expect_refusal(dc_global_avg_pool2d(t, NULL), "a tensor is NULL");
    ck_assert_ptr_null(dc_interpolate(NULL, NULL, 1, 1, DC_NEAREST, false, false));
}
END_TEST

TEST_SUITE(resize, each_is_pytorchs, each_exports,
           any_resize_keeps_a_constant_and_has_its_transpose_as_gradient,
           a_max_pool_hides_no_nan_and_its_gradient_no_infinity, wrong_arguments_are_named)
