#include "nn/functional_cases.h"

#include <detc/functional.h>
#include <math.h>

#include "autograd/plan/plan.h"

START_TEST(it_is_pytorchs_grid_sample) {
    functional_expect_pytorchs("deformable");
}
END_TEST

START_TEST(each_exports) {
    functional_export("deformable");
}
END_TEST

/* The map is 1 2 over 3 4. The first location is its middle, and the second its top right corner.
 */
START_TEST(it_reads_zeros_off_the_map) {
    dc_tape *t = test_tape(DC_F32);
    const float places[] = {0.5f, 0.5f, 1, 0, -1e30f, 0.5f, 0.5f, INFINITY, NAN, 0.5f};
    dc_tensor *value = test_param(t, DC_SPEC(DC_F32, 1, 4, 1, 1), (float[]){1, 2, 3, 4});
    dc_tensor *locations = test_input(t, DC_SPEC(DC_F32, 1, 5, 1, 1, 1, 2), places);
    dc_tensor *weights = test_input(t, DC_SPEC(DC_F32, 1, 5, 1, 1, 1), (float[]){1, 1, 1, 1, 1});
    dc_tensor *y = dc_deformable_attention(t, value, (int[]){2, 2}, locations, weights);
    dc_backward_from(t, y, test_input(t, y->spec, (float[]){1, 1, 1, 1, 1}));
    test_expect_near(t, y, (float[]){2.5f, 0.5f, 0, 0, 0}, 0);
    test_expect_near(t, dc_grad(value), (float[]){0.25f, 0.5f, 0.25f, 0.25f}, 0);
}
END_TEST

/* Hundreds of samples fall on each cell. On a GPU the later runs are a graph. */
START_TEST(the_values_gradient_repeats_bit_for_bit) {
    dc_tape *t = dc_tape_new(test_device(DC_F32));
    const dc_spec specs[] = {DC_SPEC(DC_F32, 2, 30, 2, 16), DC_SPEC(DC_F32, 2, 3000, 2, 1, 4, 2),
                             DC_SPEC(DC_F32, 2, 3000, 2, 1, 4)};
    dc_tensor *x[3];
    for (int i = 0; i < 3; i++)
        x[i] = test_param(t, specs[i], test_random(dc_spec_count(specs[i]), i));
    dc_tensor *y = dc_deformable_attention(t, x[0], (int[]){5, 6}, x[1], x[2]);
    dc_backward_from(t, y, dc_tanh(t, y));
    dc_tensor *grad = dc_keep(dc_grad(x[0]));
    dc_plan *plan = test_plan_of(t);
    const float *first = NULL;
    for (int run = 0; run < 4; run++) {
        dc_plan_run(plan);
        const float *values = test_read(t, grad);
        if (run == 0) first = values;
        ck_assert(isnormal(values[0]));
        ck_assert_mem_eq(values, first, sizeof(float) * dc_tensor_count(grad));
    }
}
END_TEST

START_TEST(wrong_arguments_are_named) {
    dc_tape *t = test_tape(DC_F32);
    const int sizes[] = {2, 3, 1, 1};
    dc_tensor *v = dc_tensor_new(t, DC_SHAPE(1, 7, 2, 8), NULL);
    dc_tensor *at = dc_tensor_new(t, DC_SHAPE(1, 5, 2, 2, 3, 2), NULL);
    dc_tensor *w = dc_tensor_new(t, DC_SHAPE(1, 5, 2, 2, 3), NULL);
    dc_tensor *other_v = dc_tensor_new(t, DC_SHAPE(1, 7, 3, 8), NULL);
    dc_tensor *deep_at = dc_tensor_new(t, DC_SHAPE(1, 5, 2, 9, 3, 2), NULL);
    dc_tensor *deep_w = dc_tensor_new(t, DC_SHAPE(1, 5, 2, 9, 3), NULL);
    expect_refusal(dc_deformable_attention(t, v, sizes, w, w), "expected locations");
    expect_refusal(dc_deformable_attention(t, v, sizes, at, deep_w), "needs an x and a y");
    expect_refusal(dc_deformable_attention(t, other_v, sizes, at, w), "the same batch and heads");
    expect_refusal(dc_deformable_attention(t, v, sizes, deep_at, deep_w), "at most 8 levels");
    expect_refusal(dc_deformable_attention(t, v, NULL, at, w), "the sizes are NULL");
    expect_refusal(dc_deformable_attention(t, v, (int[]){7, 1, 0, 4}, at, w), "cannot be 0 x 4");
    expect_refusal(dc_deformable_attention(t, v, (int[]){2, 3, 2, 1}, at, w), "to the 7 values");
    expect_refusal(dc_deformable_attention(t, v, (int[]){1 << 30, 1 << 30, 7, 1}, at, w),
                   "to the 7 values");
}
END_TEST

TEST_SUITE(deformable, it_is_pytorchs_grid_sample, each_exports, it_reads_zeros_off_the_map,
           the_values_gradient_repeats_bit_for_bit, wrong_arguments_are_named)
