/* LayerNorm, GroupNorm and BatchNorm. cli/test_batch_norm_ranks.sh has BatchNorm over ranks. */
#include "nn/functional_cases.h"

#include <detc/functional.h>

START_TEST(layer_norm_is_pytorchs) {
    functional_expect_pytorchs("layer_norm");
}
END_TEST

START_TEST(group_norm_is_pytorchs) {
    functional_expect_pytorchs("group_norm");
}
END_TEST

START_TEST(batch_norm_is_pytorchs) {
    functional_expect_pytorchs("batch_norm");
}
END_TEST

START_TEST(each_exports) {
    functional_export("layer_norm");
    functional_export("group_norm");
    functional_export("batch_norm");
}
END_TEST

/* Half the values of each row and column are 4095 and half 4097, so the variance is 1. A sum of
 * squares in fp32 would lose it. */
START_TEST(a_large_mean_costs_no_accuracy) {
    enum { ROWS = 2000, COLUMNS = 24 };
    dc_tape *t = test_tape(DC_F32);
    float *values = test_alloc(ROWS * COLUMNS, sizeof(float)), ones[COLUMNS];
    float *expected = test_alloc(ROWS * COLUMNS, sizeof(float));
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        expected[i] = (i / COLUMNS + i) % 2 ? 1 : -1;
        values[i] = 4096 + expected[i];
        ones[i % COLUMNS] = 1;
    }
    dc_tensor *x = dc_tensor_new(t, DC_SHAPE(1, ROWS, COLUMNS), values), *given[4];
    for (int i = 0; i < 4; i++) given[i] = dc_tensor_new(t, DC_SHAPE(COLUMNS), i ? NULL : ones);
    test_expect_near(t, dc_layer_norm(t, x, NULL, NULL, 0), expected, 1e-3f);
    test_expect_near(t, dc_group_norm(t, x, 3, NULL, NULL, 0), expected, 1e-3f);
    test_expect_near(t, dc_batch_norm(t, x, given[0], given[1], given[2], given[3], true, 1, 0),
                     expected, 1e-3f);
}
END_TEST

START_TEST(wrong_arguments_are_named) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *x = dc_tensor_new(t, DC_SHAPE(2, 6), NULL),
              *row = dc_tensor_new(t, DC_SHAPE(6), NULL);
    dc_tensor *other = dc_tensor_new(t, DC_SHAPE(5), NULL);
    expect_refusal(dc_layer_norm(t, x, other, NULL, 1e-5),
                   "layer_norm: f32[2,6] and f32[5] do not");
    expect_refusal(dc_layer_norm(t, x, NULL, dc_cast(t, row, DC_BF16), 1e-5), "and bf16[6] do not");
    expect_refusal(dc_layer_norm(t, dc_labels(t, 2, 3, NULL), NULL, NULL, 0), "floats, not i32[2]");
    expect_refusal(dc_layer_norm(t, x, NULL, NULL, -1), "eps cannot be -1");
    expect_refusal(dc_layer_norm(t, NULL, NULL, NULL, 0), "a tensor is NULL");
    expect_refusal(dc_group_norm(t, x, 4, NULL, NULL, 0), "makes 4 groups, not f32[2,6]");
    expect_refusal(dc_group_norm(t, x, 0, NULL, NULL, 0), "makes 0 groups");
    expect_refusal(dc_batch_norm(t, x, row, row, other, row, true, 0.1, 0),
                   "batch_norm: f32[2,6] and f32[5] do not");
    expect_refusal(dc_batch_norm(t, x, row, row, row, NULL, true, 0.1, 0), "a tensor is NULL");
    expect_refusal(dc_batch_norm(t, x, row, row, row, row, true, 2, 0), "from 0 to 1, not 2");
    expect_refusal(dc_batch_norm(t, row, row, row, row, row, true, 0.1, 0), "more than one value");
    expect_refusal(dc_batch_norm(t, x, row, row, dc_exp(t, row), row, true, 0.1, 0), "only a leaf");
    ck_assert_ptr_null(dc_batch_norm(NULL, NULL, NULL, NULL, NULL, NULL, true, 0.1, 0));
}
END_TEST

TEST_SUITE(norm, layer_norm_is_pytorchs, group_norm_is_pytorchs, batch_norm_is_pytorchs,
           each_exports, a_large_mean_costs_no_accuracy, wrong_arguments_are_named)
