/* The public ops, against PyTorch's values and against finite differences. */
#include "autograd/oracle.h"

#include <detc/extend.h>
#include <math.h>

#include "autograd/launch.h"
#include "autograd/ops/ops.h"

/* The fixture's name for each case, and what it computes from x[0], x[1] and x[2]. */
#define CASES(X)                                                                                   \
    X(add, dc_add(t, x[0], x[1]))                                                                  \
    X(add_alike, dc_add(t, x[0], x[1]))                                                            \
    X(sub, dc_sub(t, x[0], x[1]))                                                                  \
    X(sub_column, dc_sub(t, x[0], x[1]))                                                           \
    X(mul, dc_mul(t, x[0], x[1]))                                                                  \
    X(div, dc_div(t, x[0], x[1]))                                                                  \
    X(div_by_one, dc_div(t, x[0], x[1]))                                                           \
    X(square, dc_pow(t, x[0], 2))                                                                  \
    X(pow, dc_pow(t, x[0], -1.5))                                                                  \
    X(sqrt, dc_sqrt(t, x[0]))                                                                      \
    X(exp, dc_exp(t, x[0]))                                                                        \
    X(log, dc_log(t, x[0]))                                                                        \
    X(abs, dc_abs(t, x[0]))                                                                        \
    X(relu, dc_relu(t, x[0]))                                                                      \
    X(leaky_relu, dc_leaky_relu(t, x[0], 0.2))                                                     \
    X(sigmoid, dc_sigmoid(t, x[0]))                                                                \
    X(tanh, dc_tanh(t, x[0]))                                                                      \
    X(gelu, dc_gelu(t, x[0]))                                                                      \
    X(silu, dc_silu(t, x[0]))                                                                      \
    X(softmax, dc_softmax(t, x[0], 1))                                                             \
    X(log_softmax, dc_log_softmax(t, x[0], -1))                                                    \
    X(sum, dc_sum(t, x[0], 1, false))                                                              \
    X(sum_all, dc_sum(t, x[0], DC_ALL_AXES, false))                                                \
    X(mean, dc_mean(t, x[0], -1, true))                                                            \
    X(amax, dc_amax(t, x[0], 0, false))                                                            \
    X(amax_ties, dc_amax(t, x[0], 1, false))                                                       \
    X(reshape, dc_reshape(t, x[0], DC_SHAPE(3, -1)))                                               \
    X(permute, dc_permute(t, x[0], DC_SHAPE(2, 0, 3, 1)))                                          \
    X(transpose, dc_transpose(t, x[0], 0, -1))                                                     \
    X(flatten, dc_flatten(t, x[0]))                                                                \
    X(matmul, dc_matmul(t, x[0], x[1]))                                                            \
    X(matmul_square, dc_matmul(t, x[0], x[1]))                                                     \
    X(linear, dc_linear(t, x[0], x[1], x[2]))                                                      \
    X(conv2d, dc_conv2d(t, x[0], x[1], x[2], 2, 1))                                                \
    X(conv2d_pointwise, dc_conv2d(t, x[0], x[1], NULL, 2, 0))                                      \
    X(max_pool2d, dc_max_pool2d(t, x[0], 3, 2, 1))                                                 \
    X(avg_pool2d, dc_avg_pool2d(t, x[0], 3, 2, 1))                                                 \
    X(avg_pool2d_gaps, dc_avg_pool2d(t, x[0], 2, 3, 0))                                            \
    X(global_avg_pool2d, dc_global_avg_pool2d(t, x[0]))                                            \
    X(mse_loss, dc_mse_loss(t, x[0], x[1]))                                                        \
    X(cross_entropy, dc_cross_entropy(t, x[0], dc_labels(t, 4, 5, (int32_t[]){2, 0, 4, 2})))

#define NAME(name, expression) #name,
static const char *const names[] = {CASES(NAME)};

static dc_tensor *compute(dc_tape *t, dc_tensor **x, const void *wanted) {
#define IF_WANTED(name, expression)                                                                \
    if (strcmp(wanted, #name) == 0) return expression;
    CASES(IF_WANTED)
    return NULL;
}

enum { MOST_INPUTS = 3 };

static int read_inputs(dc_weight_file *file, const char *name, test_argument *inputs) {
    int count = 0;
    while (count < MOST_INPUTS &&
           (inputs[count] = oracle_tensor(file, "%s.x%d", name, count)).values)
        count++;
    ck_assert_int_gt(count, 0);
    return count;
}

static dc_tensor *tensor_of(dc_tape *t, test_argument a) {
    return dc_tensor_new(t, a.spec.rank, a.spec.dim, a.values);
}

/* One tape serves every case, so most run in memory that another has used. */
START_TEST(values_and_gradients_are_pytorchs) {
    dc_weight_file *file = oracle_open(ORACLE_FOLDER "ops.safetensors");
    dc_tape *t = test_tape(DC_F32);
    const float tolerance = test_tolerance(DC_F32);
    for (const char *const *name = names; name < names + DC_COUNT(names); name++) {
        test_argument inputs[MOST_INPUTS];
        dc_tensor *x[MOST_INPUTS] = {0};
        int count = read_inputs(file, *name, inputs);
        for (int i = 0; i < count; i++) x[i] = dc_require_grad(t, tensor_of(t, inputs[i]));
        dc_tensor *y = compute(t, x, *name);
        oracle_expect(t, y, oracle_tensor(file, "%s.y", *name), tolerance, *name);
        dc_backward(t, dc_mul(t, y, tensor_of(t, oracle_tensor(file, "%s.dy", *name))));
        for (int i = 0; i < count; i++)
            oracle_expect(t, dc_grad(x[i]), oracle_tensor(file, "%s.dx%d", *name, i), tolerance,
                          *name);
        ck_assert_int_eq(dc_tape_flush(t), DC_OK);
    }
}
END_TEST

START_TEST(gradients_are_the_slopes) {
    dc_weight_file *file = oracle_open(ORACLE_FOLDER "ops.safetensors");
    for (const char *const *name = names; name < names + DC_COUNT(names); name++) {
        test_argument inputs[MOST_INPUTS];
        if (strcmp(*name, "amax_ties") != 0) /* which has a corner there */
            test_expect_gradients(compute, *name, inputs, read_inputs(file, *name, inputs),
                                  0x1p-7f);
    }
}
END_TEST

START_TEST(a_long_sum_stays_accurate) {
    enum { COUNT = 300001 };
    dc_tape *t = test_tape(DC_F32);
    float *values = test_random(COUNT, 1);
    double sum = 0;
    for (int i = 0; i < COUNT; i++) sum += values[i] += 1.1f;
    dc_tensor *x = dc_tensor_new(t, DC_SHAPE(COUNT), values);
    ck_assert_double_eq_tol(dc_item(t, dc_sum(t, x, 0, false)) / sum, 1, 1e-6);
}
END_TEST

/* Rows longer than a thread's piece, and enough of them for threads to start. */
START_TEST(long_rows_broadcast_and_transpose) {
    enum { ROWS = 5, COLUMNS = 9001 };
    dc_tape *t = test_tape(DC_F32);
    const float *a = test_random(ROWS * COLUMNS, 1), *b = test_random(ROWS, 2);
    float *expected = test_alloc(ROWS * COLUMNS, sizeof *expected);
    for (int r = 0; r < ROWS; r++)
        for (int c = 0; c < COLUMNS; c++) expected[c * ROWS + r] = b[r] - a[r * COLUMNS + c];
    dc_tensor *y = dc_sub(t, dc_tensor_new(t, DC_SHAPE(ROWS, 1), b),
                          dc_tensor_new(t, DC_SHAPE(ROWS, COLUMNS), a));
    test_expect_near(t, dc_transpose(t, y, 0, 1), expected, 0);
}
END_TEST

START_TEST(softmax_takes_masks_and_a_maximum_keeps_nan) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *masked = dc_tensor_new(t, DC_SHAPE(3), (float[]){1e4f, -INFINITY, 1e4f});
    test_expect_near(t, dc_softmax(t, masked, 0), (float[]){0.5f, 0, 0.5f}, 0);
    dc_tensor *faulty = dc_tensor_new(t, DC_SHAPE(3), (float[]){1, NAN, 2});
    ck_assert(isnan(dc_item(t, dc_amax(t, faulty, 0, false))));
    test_expect_ok();
}
END_TEST

/* 1 + 2^-8 is halfway between two bf16 values, and goes to the even one. */
START_TEST(rearranging_pads_and_rounds_to_bf16_and_back) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *x = test_param(t, DC_SPEC(DC_F32, 2, 2), (float[]){1 + 0x1p-8f, 2, -3, 4});
    dc_tensor *padded = dc_rearrange(t, x, (int[]){1, 0}, DC_SPEC(DC_BF16, 2, 3));
    test_expect_near(t, padded, (float[]){1, -3, 0, 2, 4, 0}, 0);
    dc_tensor *y = dc_rearrange(t, padded, NULL, DC_SPEC(DC_F32, 1, 3));
    dc_backward_from(t, y, test_input(t, y->spec, (float[]){5, 6, 7}));
    test_expect_near(t, y, (float[]){1, -3, 0}, 0);
    test_expect_near(t, dc_grad(x), (float[]){5, 0, 6, 0}, 0);
}
END_TEST

#define expect_refusal(call, text)                                                                 \
    do {                                                                                           \
        (void)(call);                                                                              \
        test_expect_error(text);                                                                   \
    } while (0)

START_TEST(wrong_arguments_are_named) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *m = dc_tensor_new(t, DC_SHAPE(2, 3), NULL), *labels = dc_labels(t, 2, 4, NULL);
    dc_tensor *images = dc_tensor_new(t, DC_SHAPE(1, 2, 2, 3), NULL);
    dc_tensor *weight = dc_tensor_new(t, DC_SHAPE(1, 3, 3, 3), NULL);
    expect_refusal(dc_tensor_new(t, DC_SHAPE(1, 1, 1, 1, 1, 1, 1), NULL), "1 to 6 axes, not 7");
    expect_refusal(dc_tensor_new(t, DC_SHAPE(2, 0), NULL), "axis 1 has the size 0");
    expect_refusal(dc_tensor_new(t, DC_SHAPE(1 << 30, 1 << 30, 1 << 30), NULL), "at most");
    expect_refusal(dc_labels(t, 2, 3, (int32_t[]){0, 3}), "label 1 is 3");
    expect_refusal(dc_write(t, labels, (int32_t[]){-1, 0}), "label 0 is -1");
    expect_refusal(dc_write(t, dc_exp(t, m), NULL), "cannot be written");
    expect_refusal(dc_item(t, m), "holds 6 values");
    expect_refusal(dc_mul(t, m, dc_transpose(t, m, 0, 1)), "mul: f32[2,3] and f32[3,2] do not");
    expect_refusal(dc_gelu(t, labels), "gelu: expected floats, not i32[2]");
    expect_refusal(dc_relu(t, dc_grad(m)), "a tensor is NULL");
    expect_refusal(dc_relu(test_tape(DC_F32), m), "not of this tape");
    expect_refusal(dc_mean(t, m, -3, false), "mean: a tensor of rank 2 has no axis -3");
    expect_refusal(dc_reshape(t, m, DC_SHAPE(4, -1)), "f32[2,3] do not make f32[4,-1]");
    expect_refusal(dc_reshape(t, m, DC_SHAPE(-1, -1)), "axis 1 has the size -1");
    expect_refusal(dc_permute(t, m, DC_SHAPE(1, -1)), "axis 1 is named twice");
    expect_refusal(dc_matmul(t, m, m), "matmul: f32[2,3] and f32[2,3] do not fit");
    expect_refusal(dc_linear(t, m, m, m), "the bias needs one value for each output");
    expect_refusal(dc_conv2d(t, m, weight, NULL, 1, 0), "expected images [N,H,W,C]");
    expect_refusal(dc_conv2d(t, images, weight, NULL, 1, 0),
                   "the kernel reaches beyond the padded image");
    expect_refusal(dc_avg_pool2d(t, images, 3, 1, 0), "does not fit a 2x2 image");
    expect_refusal(dc_max_pool2d(t, images, 2, 0, 0), "no window of size 2, stride 0");
    expect_refusal(dc_mse_loss(t, m, dc_constant(t, 0)), "mse_loss: expected f32[2,3]");
    expect_refusal(dc_cross_entropy(t, m, m), "expected i32[2,3], not f32[2,3]");
    expect_refusal(dc_cross_entropy(t, m, labels), "expected f32[2,4], not f32[2,3]");
    dc_backward(t, dc_require_grad(t, m));
    expect_refusal(dc_backward(t, m), "has its gradients already");
    ck_assert_int_eq(dc_tape_flush(t), DC_OK);
}
END_TEST

/* Copies its input. A test in C can launch no kernel of its own, but a copy runs on both devices.
 */
static void copy(const dc_launch *k) {
    ck_assert_ptr_eq(dc_launch_stream(k), k->device->stream);
    ck_assert_ptr_null(dc_launch_input(k, 1));
    ck_assert_float_eq(*(const float *)dc_launch_attrs(k), -2);
    dc_device_copy(k->device, dc_launch_output(k), dc_launch_input(k, 0),
                   sizeof(float) * dc_launch_count(k));
}

static void scale_gradient(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    dc_tensor *factor = dc_constant(t, *(const float *)dc_node_attrs(node));
    dc_add_grad(t, dc_node_input(node, 0), dc_mul(t, dy, factor));
}

START_TEST(a_custom_op_runs_its_kernel_and_its_backward) {
    const float factor = -2;
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *x = dc_require_grad(t, dc_tensor_new(t, DC_SHAPE(2), (float[]){3, 5}));
    dc_custom_op(t, "reverse", test_on_gpu ? copy : NULL, test_on_gpu ? NULL : copy, NULL, 1, &x, 0,
                 NULL, NULL, 0);
    test_expect_error("reverse: it has no kernel for");
    dc_tensor *y = dc_custom_op(t, "reverse", copy, copy, scale_gradient, 1, &x, 0, NULL, &factor,
                                sizeof factor);
    dc_backward(t, dc_mul(t, y, y));
    test_expect_near(t, y, (float[]){3, 5}, 0);
    test_expect_near(t, dc_grad(x), (float[]){-12, -20}, 0);

    dc_tape_flush(t);
    x = dc_require_grad(t, dc_tensor_new(t, DC_SHAPE(2), NULL));
    dc_backward(t, dc_custom_op(t, "reverse", copy, copy, scale_gradient, 1, &x, DC_SHAPE(2, 1),
                                &factor, sizeof factor));
    test_expect_error("add_grad: expected f32[2], not f32[2,1]");
}
END_TEST

TEST_SUITE(ops, values_and_gradients_are_pytorchs, gradients_are_the_slopes,
           a_long_sum_stays_accurate, long_rows_broadcast_and_transpose,
           softmax_takes_masks_and_a_maximum_keeps_nan,
           rearranging_pads_and_rounds_to_bf16_and_back, wrong_arguments_are_named,
           a_custom_op_runs_its_kernel_and_its_backward)
