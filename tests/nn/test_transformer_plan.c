/* A plan joins some of a transformer's ops. It is compared with the same ops run one by one, which
 * the other suites compare with PyTorch. */
#include "support/tensors.h"

#include <detc/functional.h>

#include "autograd/plan/plan.h"

enum { IMAGES = 2, TOKENS = 70, HEADS = 3, RESULTS = 6 };

/* `results` gets y and the gradients. With `side`, something else reads k too. */
static void record(dc_tape *t, int size, bool side, dc_tensor **results) {
    const int width = HEADS * size;
    const dc_spec tokens = DC_SPEC(DC_F32, IMAGES, TOKENS, width);
    const dc_spec specs[] = {tokens, DC_SPEC(DC_F32, width), DC_SPEC(DC_F32, width),
                             DC_SPEC(DC_F32, 3 * width, width), DC_SPEC(DC_F32, width, width)};
    dc_tensor *p[RESULTS - 1], *qkv[3];
    for (int i = 0; i < DC_COUNT(p); i++) {
        float *values = test_random(dc_spec_count(specs[i]), i);
        for (int j = 0; specs[i].rank == 2 && j < dc_spec_count(specs[i]); j++) values[j] /= 8;
        p[i] = test_param(t, specs[i], values);
    }
    dc_tensor *x = dc_add(t, p[0], dc_linear(t, p[0], p[4], NULL));
    dc_tensor *y = dc_layer_norm(t, x, p[1], p[2], 1e-5);
    y = dc_linear(t, dc_cast(t, y, dc_compute_dtype(dc_tape_device(t))), p[3], NULL);
    dc_chunk(t, dc_reshape(t, y, DC_SHAPE(IMAGES, TOKENS, 3 * HEADS, size)), 2, 3, qkv);
    y = dc_attention(t, qkv[0], qkv[1], qkv[2], NULL, false, 0);
    if (side) y = dc_add(t, y, qkv[1]);
    results[0] = dc_keep(dc_add(t, x, dc_reshape(t, y, DC_SHAPE(IMAGES, TOKENS, width))));
    dc_backward(t, dc_mse_loss(t, results[0], p[0]));
    for (int i = 0; i < DC_COUNT(p); i++) results[1 + i] = dc_keep(dc_grad(p[i]));
}

/* Joining changes no sum's order, and no rounding. Returns the plan's steps. */
static const char *expect_same(dc_precision precision, int size, bool side) {
    dc_tape *apart = test_tape_at(precision), *t = dc_tape_new(dc_tape_device(apart));
    dc_tensor *expected[RESULTS], *results[RESULTS];
    record(apart, size, side, expected);
    record(t, size, side, results);
    const char *steps = test_steps_of(t, test_plan_of(t));
    for (int i = 0; i < RESULTS; i++)
        test_expect_near(t, results[i], test_read(apart, expected[i]), 0);
    return steps;
}

START_TEST(attention_takes_q_k_and_v_where_they_lie) {
    static const int sizes[] = {5, 32, 64};
    for (dc_precision precision = 0; precision <= DC_PRECISION_FP16; precision++)
        for (int i = 0; i < DC_COUNT(sizes); i++) {
            const char *steps = expect_same(precision, sizes[i], false);
            ck_assert_int_eq(test_step_count(steps, "split"), !test_on_gpu);
            ck_assert_int_eq(test_step_count(steps, "concat"), !test_on_gpu);
        }
}
END_TEST

START_TEST(a_part_that_another_op_reads_is_still_made) {
    const char *steps = expect_same(DC_PRECISION_BF16, 32, true);
    ck_assert_int_eq(test_step_count(steps, "split"), 1);
    ck_assert_int_eq(test_step_count(steps, "concat"), 1);
}
END_TEST

START_TEST(layer_norm_takes_in_its_casts_and_the_residual) {
    const char *steps = expect_same(DC_PRECISION_BF16, 32, false);
    const char *backward = test_on_gpu ? "layer_norm_grad add matmul_grad"
                                       : "layer_norm_grad add add rearrange matmul_grad";
    ck_assert_msg(strstr(steps, "layer_norm rearrange linear"), "%s",
                  steps); /* the weight's cast */
    ck_assert_msg(strstr(steps, "matmul_grad norm_grad_sums") && strstr(steps, backward), "%s",
                  steps);
}
END_TEST

TEST_SUITE(transformer_plan, attention_takes_q_k_and_v_where_they_lie,
           a_part_that_another_op_reads_is_still_made,
           layer_norm_takes_in_its_casts_and_the_residual)
