/* dc_linear and dc_matmul. */
#include "nn/functional_cases.h"

#include <math.h>

#include "base/random.h"

START_TEST(linear_is_pytorchs) {
    functional_expect_pytorchs("linear");
}
END_TEST

START_TEST(matmul_is_pytorchs) {
    functional_expect_pytorchs("matmul");
}
END_TEST

START_TEST(each_exports) {
    functional_export("linear");
    functional_export("matmul");
}
END_TEST

/* In (-1, 1), with all of a float's bits in use. */
static float *full_floats(int count, uint64_t seed) {
    float *values = test_alloc(count, sizeof *values);
    for (int i = 0; i < count; i++) values[i] = (float)(int32_t)dc_random_key(seed, i) * 0x1p-31f;
    return values;
}

/* Hopper has a kernel of its own for these sizes. It must be no further from the exact sums than
 * adding the terms one by one in fp32 is. Each plan takes in the residual. */
START_TEST(few_rows_are_as_exact_as_fp32) {
    static const int sizes[][3] = {{67, 544, 992}, {197, 2080, 256}};
    for (int s = 0; s < DC_COUNT(sizes); s++) {
        const int rows = sizes[s][0], columns = sizes[s][1], depth = sizes[s][2];
        const float *x = full_floats(rows * depth, 1), *weight = full_floats(columns * depth, 2);
        const float *bias = full_floats(columns, 3), *residual = full_floats(rows * columns, 4);
        dc_tape *t = dc_tape_new(test_device(DC_F32));
        dc_tensor *y = dc_linear(t, test_input(t, DC_SPEC(DC_F32, rows, depth), x),
                                 test_input(t, DC_SPEC(DC_F32, columns, depth), weight),
                                 test_input(t, DC_SPEC(DC_F32, columns), bias));
        y = dc_keep(dc_add(t, y, test_input(t, y->spec, residual)));
        ck_assert_str_eq(test_steps_of(t, test_plan_of(t)), "linear ");
        const float *values = test_read(t, y);
        double error = 0, plain_error = 0;
        for (int i = 0; i < rows * columns; i += test_on_gpu ? 1 : 37) {
            const float *a = x + i / columns * depth, *b = weight + i % columns * depth;
            double exact = (double)bias[i % columns] + residual[i];
            float plain = (float)exact;
            for (int d = 0; d < depth; d++) {
                exact += (double)a[d] * b[d];
                plain += a[d] * b[d];
            }
            error = hypot(error, values[i] - exact);
            plain_error = hypot(plain_error, plain - exact);
        }
        ck_assert_double_le(error, (test_device(DC_F32)->is_hopper ? 1 : 2) * plain_error);
    }
}
END_TEST

/* The copy is made to differ from the master, to show which is read. The weight's gradient is
 * 1 + 2^-14 from each of two uses, which no 16-bit type holds. */
START_TEST(a_weight_is_read_from_its_copy_and_gets_an_fp32_gradient) {
    for (dc_dtype dtype = DC_BF16; dtype <= DC_F16; dtype++) {
        dc_tape *t = test_tape(dtype);
        dc_tensor *x = test_input(t, DC_SPEC(dtype, 2, 1), (float[]){1, 0x1p-14f});
        dc_tensor *weight = test_param(t, DC_SPEC(DC_F32, 1, 1), (float[]){3});
        weight->compute = test_buffer(dc_tape_device(t), DC_SPEC(dtype, 1, 1), (float[]){4});
        dc_tensor *first = dc_linear(t, x, weight, NULL), *second = dc_matmul(t, x, weight);
        dc_backward(t, dc_add(t, dc_cast(t, first, DC_F32), dc_cast(t, second, DC_F32)));
        test_expect_near(t, first, (float[]){4, 0x1p-12f}, 0);
        test_expect_near(t, dc_grad(weight), (float[]){2 + 0x1p-13f}, 0);
    }
}
END_TEST

/* y = x x, and the gradient of its sum at (i, j) is the sum of row j plus that of column i. */
START_TEST(one_tensor_may_be_both_operands) {
    for (dc_dtype dtype = DC_F32; dtype <= DC_F16; dtype++) {
        dc_tape *t = test_tape(dtype);
        dc_tensor *x = test_param(t, DC_SPEC(dtype, 2, 2), (float[]){1, 2, 3, 4});
        dc_tensor *y = dc_matmul(t, x, x);
        dc_backward_from(t, y, test_input(t, y->spec, (float[]){1, 1, 1, 1}));
        test_expect_near(t, y, (float[]){7, 10, 15, 22}, 0);
        test_expect_near(t, dc_grad(x), (float[]){7, 11, 9, 13}, 0);
    }
}
END_TEST

START_TEST(an_fp32_device_keeps_the_operands_type) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *x = dc_tensor_new(t, DC_SHAPE(2), (float[]){1, 0x1p-6f}),
              *half = dc_cast(t, x, DC_F16);
    ck_assert_int_eq(dc_tensor_dtype(dc_matmul(t, half, half)), DC_F16);
    ck_assert_float_eq(dc_item(t, dc_cast(t, dc_matmul(t, half, half), DC_F32)), 1);
    ck_assert_float_eq(dc_item(t, dc_matmul(t, half, x)), 1 + 0x1p-12f);
}
END_TEST

START_TEST(wrong_arguments_are_named) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *m = dc_tensor_new(t, DC_SHAPE(2, 3), NULL),
              *w = dc_tensor_new(t, DC_SHAPE(3, 4), NULL);
    dc_tensor *two = dc_tensor_new(t, DC_SHAPE(2, 3, 3), NULL);
    dc_tensor *four = dc_tensor_new(t, DC_SHAPE(4, 3, 3), NULL);
    dc_tensor *tall = dc_tensor_new(t, DC_SHAPE(1 << 16, 1), NULL);
    expect_refusal(dc_linear(t, m, w, NULL), "linear: f32[2,3] and f32[3,4] do not fit");
    expect_refusal(dc_linear(t, m, two, NULL), "a weight [O,I] of floats, not f32[2,3,3]");
    expect_refusal(dc_linear(t, m, m, w), "linear: f32[2,3] and f32[3,4] do not fit: the bias");
    expect_refusal(dc_linear(t, m, NULL, NULL), "a tensor is NULL");
    expect_refusal(dc_linear(t, tall, tall, NULL), "linear: a tensor would take memory");
    expect_refusal(dc_matmul(t, w, m), "matmul: f32[3,4] and f32[2,3] do not fit");
    expect_refusal(dc_matmul(t, two, four), "matmul: f32[2,3,3] and f32[4,3,3] do not fit");
    expect_refusal(dc_matmul(t, m, dc_labels(t, 3, 2, NULL)),
                   "matmul: expected floats, not i32[3]");
    ck_assert_ptr_null(dc_matmul(NULL, NULL, NULL));
}
END_TEST

TEST_SUITE(matmul, linear_is_pytorchs, matmul_is_pytorchs, each_exports,
           few_rows_are_as_exact_as_fp32, a_weight_is_read_from_its_copy_and_gets_an_fp32_gradient,
           one_tensor_may_be_both_operands, an_fp32_device_keeps_the_operands_type,
           wrong_arguments_are_named)
