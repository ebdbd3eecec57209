#include "nn/functional_cases.h"

#include <detc/functional.h>
#include <float.h>
#include <math.h>

#include "autograd/plan/plan.h"

START_TEST(attention_is_pytorchs) {
    functional_expect_pytorchs("attention");
}
END_TEST

START_TEST(each_exports) {
    functional_export("attention");
}
END_TEST

enum { RESULTS = 4 };

/* Self-attention of two heads under a mask of the keys. `results` gets y, dq, dk and dv. */
static dc_plan *plan_step(dc_tape *t, int length, int size, dc_tensor **results) {
    const dc_spec spec = DC_SPEC(dc_compute_dtype(dc_tape_device(t)), 1, length, 2, size);
    dc_tensor *x[RESULTS];
    for (int i = 0; i < RESULTS; i++)
        x[i] = test_param(t, spec, test_random(dc_spec_count(spec), i));
    dc_tensor *mask = test_input(t, DC_SPEC(DC_F32, length), test_random(length, 7));
    results[0] = dc_keep(dc_attention(t, x[1], x[2], x[3], mask, false, 1));
    dc_backward_from(t, results[0], x[0]);
    for (int i = 1; i < RESULTS; i++) results[i] = dc_keep(dc_grad(x[i]));
    return test_plan_of(t);
}

/* On a GPU the first run is launched, and the later ones are a graph. */
START_TEST(it_repeats_bit_for_bit) {
    for (dc_precision precision = 0; precision <= DC_PRECISION_FP16; precision++) {
        dc_tape *t = dc_tape_new(test_device_at(precision));
        dc_tensor *results[RESULTS];
        const float *first[RESULTS] = {0};
        dc_plan *plan = plan_step(t, test_on_gpu ? 3001 : 301, precision % 2 ? 32 : 64, results);
        for (int run = 0; run < 4; run++) {
            dc_plan_run(plan);
            for (int i = 0; i < RESULTS; i++) {
                const float *values = test_read(t, results[i]);
                if (run == 0) first[i] = values;
                ck_assert(isnormal(values[0]));
                ck_assert_mem_eq(values, first[i], sizeof(float) * dc_tensor_count(results[i]));
            }
        }
    }
}
END_TEST

/* Four times the length is sixteen times the scores. */
START_TEST(its_memory_grows_with_the_length_and_not_its_square) {
    TEST_EACH_DTYPE (dtype) {
        dc_tensor *results[RESULTS];
        size_t sizes[2];
        for (int i = 0; i < 2; i++)
            sizes[i] = dc_plan_arena_size(
                plan_step(dc_tape_new(test_device(dtype)), i ? 4096 : 1024, 32, results));
        ck_assert_uint_le(sizes[1], 4 * sizes[0]);
        ck_assert_uint_lt(sizes[1], 4096 * 4096);
    }
}
END_TEST

/* A finite mask hides nothing, however large. It swamps the scores, so both keys weigh a half. */
START_TEST(a_huge_mask_on_a_whole_row_gives_the_mean) {
    TEST_EACH_DTYPE (dtype) {
        dc_tape *t = test_tape(dtype);
        const dc_spec spec = DC_SPEC(dtype, 1, 2, 1, 8);
        const float *values = test_random(16, 1), *grads = test_random(16, 2);
        float mean[16], mean_grad[16];
        for (int i = 0; i < 16; i++) {
            mean[i] = (values[i % 8] + values[i % 8 + 8]) / 2;
            mean_grad[i] = (grads[i % 8] + grads[i % 8 + 8]) / 2;
        }
        dc_tensor *q = test_input(t, spec, grads), *v = test_param(t, spec, values);
        dc_tensor *mask = test_input(t, DC_SPEC(DC_F32, 2, 1), (float[]){-1e9f, -FLT_MAX});
        dc_tensor *y = dc_attention(t, q, q, v, mask, false, 0);
        dc_backward_from(t, y, q);
        test_expect_near(t, y, mean, test_tolerance(dtype));
        test_expect_near(t, dc_grad(v), mean_grad, test_tolerance(dtype));
    }
}
END_TEST

/* The scores are -800 and -808 for one query, and 800 and 808 for the other. */
START_TEST(large_scores_do_not_overflow) {
    TEST_EACH_DTYPE (dtype) {
        dc_tape *t = test_tape(dtype);
        const dc_spec spec = DC_SPEC(dtype, 1, 2, 1, 8);
        const float small = 1 / (1 + expf(8));
        dc_tensor *q = test_param(t, spec, (float[16]){[0] = -8, [8] = 8});
        dc_tensor *k = test_input(t, spec, (float[16]){[0] = 100, [8] = 101});
        dc_tensor *v = test_input(t, spec, (float[16]){[0] = 1, [9] = 1});
        dc_tensor *y = dc_attention(t, q, k, v, NULL, false, 1);
        dc_backward_from(t, y, test_input(t, spec, NULL));
        test_expect_near(t, y, (float[16]){1 - small, small, [8] = small, 1 - small},
                         test_tolerance(dtype));
        test_expect_near(t, dc_grad(q), (float[16]){0}, 0);
    }
}
END_TEST

START_TEST(wrong_arguments_are_named) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *q = dc_tensor_new(t, DC_SHAPE(2, 5, 3, 8), NULL);
    dc_tensor *k = dc_tensor_new(t, DC_SHAPE(2, 7, 3, 8), NULL);
    dc_tensor *wide = dc_tensor_new(t, DC_SHAPE(2, 7, 3, 257), NULL);
    dc_tensor *m = dc_tensor_new(t, DC_SHAPE(7, 5), NULL);
    dc_tensor *deep = dc_tensor_new(t, DC_SHAPE(1, 1, 1, 1, 1), NULL);
    expect_refusal(dc_attention(t, m, k, k, NULL, false, 0),
                   "attention: expected queries [B,Q,heads,D] of floats, not f32[7,5]");
    expect_refusal(dc_attention(t, q, wide, wide, NULL, false, 0),
                   "attention: f32[2,5,3,8] and f32[2,7,3,257] do not fit");
    expect_refusal(dc_attention(t, q, k, q, NULL, false, 0),
                   "attention: f32[2,7,3,8] and f32[2,5,3,8] do not fit");
    expect_refusal(dc_attention(t, q, k, k, m, false, 0),
                   "attention: the mask f32[7,5] does not broadcast to the scores f32[2,3,5,7]");
    expect_refusal(dc_attention(t, q, k, k, deep, false, 0), "f32[1,1,1,1,1] does not broadcast");
    expect_refusal(dc_attention(t, wide, wide, wide, NULL, false, 0), "at most 256, not 257");
    expect_refusal(dc_attention(t, q, k, k, NULL, false, -1), "the scale cannot be -1");
    expect_refusal(dc_attention(t, q, k, k, NULL, false, NAN), "the scale cannot be");
    expect_refusal(dc_attention(t, q, k, NULL, NULL, false, 0), "a tensor is NULL");
    ck_assert_ptr_null(dc_attention(NULL, NULL, NULL, NULL, NULL, false, 0));
}
END_TEST

TEST_SUITE(attention, attention_is_pytorchs, each_exports, it_repeats_bit_for_bit,
           its_memory_grows_with_the_length_and_not_its_square,
           a_huge_mask_on_a_whole_row_gives_the_mean, large_scores_do_not_overflow,
           wrong_arguments_are_named)
