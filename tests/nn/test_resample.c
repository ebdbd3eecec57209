#include "support/tensors.h"

#include "nn/pool/resample.h"

enum { CHANNELS = 16 };

/* Two images of a map that is worked by hand. Each image and channel has it times a power of 2,
 * within the range of fp16. */
static float *spread(const float *map, int pixels) {
    float *values = test_alloc(2 * pixels * CHANNELS, sizeof *values);
    for (int i = 0; i < 2 * pixels * CHANNELS; i++)
        values[i] = map[i / CHANNELS % pixels] *
                    (float)(1 << (i % CHANNELS + i / CHANNELS / pixels)) / 1024;
    return values;
}

static dc_tensor *param(dc_tape *t, dc_dtype dtype, int height, int width, const float *map) {
    return test_param(t, DC_SPEC(dtype, 2, height, width, CHANNELS), spread(map, height * width));
}

static void expect_map(dc_tape *t, const dc_tensor *x, int height, int width, const float *map) {
    ck_assert_int_eq(x->spec.dim[1], height);
    ck_assert_int_eq(x->spec.dim[2], width);
    test_expect_near(t, x, spread(map, height * width), 0);
}

static const float map_3x4[] = {1, 9, 2, -3, -4, 9, 6, -7, 8, 0, 3, -1};

START_TEST(subsampling_takes_even_rows_and_columns) {
    for (dc_dtype dtype = DC_F32; dtype <= DC_F16; dtype++) {
        dc_tape *t = test_tape(dtype);
        dc_tensor *x = param(t, dtype, 3, 4, map_3x4), *y = dc_subsample(t, x, 2);
        dc_backward_from(t, y, param(t, dtype, 2, 2, (float[]){1, 2, 3, 4}));
        expect_map(t, y, 2, 2, (float[]){1, 2, 8, 3});
        expect_map(t, dc_grad(x), 3, 4, (float[]){1, 0, 2, 0, 0, 0, 0, 0, 3, 0, 4, 0});
    }
}
END_TEST

START_TEST(pooling_sends_the_gradient_to_the_first_maximum) {
    for (dc_dtype dtype = DC_F32; dtype <= DC_F16; dtype++) {
        dc_tape *t = test_tape(dtype);
        dc_tensor *x = param(t, dtype, 3, 4, map_3x4), *y = dc_max_pool2d(t, x, 3, 2, 1);
        dc_backward_from(t, y, param(t, dtype, 2, 2, (float[]){1, 2, 4, 8}));
        expect_map(t, y, 2, 2, (float[]){9, 9, 9, 9});
        expect_map(t, dc_grad(x), 3, 4, (float[]){0, 3, 0, 0, 0, 12, 0, 0, 0, 0, 0, 0});
        /* Padding is no candidate, even where all else is negative. */
        y = dc_max_pool2d(t, param(t, dtype, 1, 5, (float[]){-5, -2, -3, -4, -6}), 3, 2, 1);
        expect_map(t, y, 1, 3, (float[]){-2, -2, -4});
    }
}
END_TEST

START_TEST(upsampling_takes_the_nearest_at_uneven_ratios) {
    for (dc_dtype dtype = DC_F32; dtype <= DC_F16; dtype++) { /* rows 0 0 1 and columns 0 0 1 1 */
        dc_tape *t = test_tape(dtype);
        dc_tensor *fine = param(t, dtype, 3, 4, map_3x4);
        dc_tensor *coarse = param(t, dtype, 2, 2, (float[]){10, 20, 30, 40});
        dc_tensor *y = dc_add_upsampled(t, fine, coarse);
        dc_backward_from(t, y, param(t, dtype, 3, 4, map_3x4));
        expect_map(t, y, 3, 4, (float[]){11, 19, 22, 17, 6, 19, 26, 13, 38, 30, 43, 39});
        expect_map(t, dc_grad(coarse), 2, 2, (float[]){15, -2, 8, 2});
        expect_map(t, dc_grad(fine), 3, 4, map_3x4);
        expect_map(t, fine, 3, 4, map_3x4);
    }
}
END_TEST

static dc_tensor *all_three(dc_tape *t, dc_tensor **x, const void *user) {
    (void)user;
    dc_tensor *y = dc_add_upsampled(t, x[0], dc_max_pool2d(t, x[0], 3, 2, 1));
    return dc_add_upsampled(t, y, dc_subsample(t, x[0], 2));
}

START_TEST(gradients_match_finite_differences) {
    enum { COUNT = 2 * 5 * 7 * 8 };
    float *values = test_alloc(COUNT, sizeof *values); /* all differ, so maxima stay put */
    for (int i = 0; i < COUNT; i++) values[i] = (float)(i * 211 % COUNT) / 64 - 4;
    test_argument x = {DC_SPEC(DC_F32, 2, 5, 7, 8), values};
    test_expect_gradients(all_three, NULL, &x, 1, 1.0f / 256);
}
END_TEST

TEST_SUITE(resample, subsampling_takes_even_rows_and_columns,
           pooling_sends_the_gradient_to_the_first_maximum,
           upsampling_takes_the_nearest_at_uneven_ratios, gradients_match_finite_differences)
