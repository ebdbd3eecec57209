/* The public ops, against PyTorch's values and against finite differences. */
#include "autograd/oracle.h"

#include <detc/extend.h>
#include <math.h>

#include "autograd/core/launch.h"
#include "autograd/ops/ops.h"

static dc_tensor *first_times_third(dc_tape *t, dc_tensor *x) {
    dc_tensor *parts[3];
    dc_split_with_sizes(t, x, 1, 3, (int[]){2, 1, 2}, parts);
    return dc_mul(t, parts[0], parts[2]);
}

/* More parts than one node holds. */
static dc_tensor *chunks_reversed(dc_tape *t, dc_tensor *x) {
    enum { COUNT = 23 };
    dc_tensor *parts[COUNT], *reversed[COUNT];
    dc_chunk(t, x, -1, COUNT, parts);
    for (int i = 0; i < COUNT; i++) reversed[i] = parts[COUNT - 1 - i];
    return dc_concat(t, COUNT, reversed, 0);
}

static dc_tensor *topk_indices(dc_tape *t, dc_tensor *x, int k, bool largest) {
    dc_tensor *indices;
    dc_topk(t, x, k, 0, largest, &indices);
    return indices;
}

static dc_tensor *area(dc_tape *t, dc_tensor *low, dc_tensor *high) {
    dc_tensor *sides[2];
    dc_chunk(t, dc_clip(t, dc_sub(t, high, low), 0, INFINITY), -1, 2, sides);
    return dc_mul(t, sides[0], sides[1]);
}

/* The generalised IoU of each of a [N,4] with each of b [M,4]. */
static dc_tensor *giou(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    dc_tensor *p[2], *q[2];
    dc_chunk(t, dc_reshape(t, a, DC_SHAPE(-1, 1, 4)), -1, 2, p);
    dc_chunk(t, b, -1, 2, q);
    dc_tensor *shared = area(t, dc_maximum(t, p[0], q[0]), dc_minimum(t, p[1], q[1]));
    dc_tensor *hull = area(t, dc_minimum(t, p[0], q[0]), dc_maximum(t, p[1], q[1]));
    dc_tensor *either = dc_sub(t, dc_add(t, area(t, p[0], p[1]), area(t, q[0], q[1])), shared);
    dc_tensor *y = dc_sub(t, dc_div(t, shared, either), dc_div(t, dc_sub(t, hull, either), hull));
    return dc_reshape(t, y, DC_SHAPE(dc_tensor_dim(a, 0), -1));
}

/* The name of each case in tools/oracles/op_fixtures.py, and what it computes from its inputs. */
#define CASES(X)                                                                                   \
    X(abs, dc_abs(t, x[0]))                                                                        \
    X(abs_ints, dc_abs(t, dc_neg(t, x[0])))                                                        \
    X(add, dc_add(t, x[0], x[1]))                                                                  \
    X(add_alike, dc_add(t, x[0], x[1]))                                                            \
    X(add_f16, dc_add(t, x[0], x[1]))                                                              \
    X(add_f32, dc_add(t, x[0], x[1]))                                                              \
    X(add_ints, dc_add(t, x[0], x[1]))                                                             \
    X(add_six_axes, dc_add(t, x[0], x[1]))                                                         \
    X(amax, dc_amax(t, x[0], 0, false))                                                            \
    X(amax_ties, dc_amax(t, x[0], 1, false))                                                       \
    X(amin, dc_amin(t, x[0], 1, true))                                                             \
    X(amin_ints, dc_amin(t, x[0], DC_ALL_AXES, false))                                             \
    X(argmax, dc_argmax(t, x[0], 1, false))                                                        \
    X(argmax_all, dc_argmax(t, x[0], DC_ALL_AXES, false))                                          \
    X(argmin, dc_argmin(t, x[0], -1, true))                                                        \
    X(argmin_ints, dc_argmin(t, x[0], 0, false))                                                   \
    X(avg_pool2d, dc_avg_pool2d(t, x[0], 3, 2, 1))                                                 \
    X(avg_pool2d_gaps, dc_avg_pool2d(t, x[0], 2, 3, 0))                                            \
    X(bce_with_int_target, dc_bce_with_logits(t, x[0], x[1], DC_REDUCTION_MEAN))                   \
    X(bce_with_logits, dc_bce_with_logits(t, x[0], x[1], DC_REDUCTION_NONE))                       \
    X(cast_f32, dc_cast(t, x[0], DC_F32))                                                          \
    X(cast_from_int, dc_cast(t, x[0], DC_F16))                                                     \
    X(cast_int, dc_cast(t, x[0], DC_I32))                                                          \
    X(chunk_many, chunks_reversed(t, x[0]))                                                        \
    X(clip, dc_clip(t, x[0], -0.5, 1))                                                             \
    X(clip_below, dc_clip(t, x[0], 0, INFINITY))                                                   \
    X(clip_ints, dc_clip(t, x[0], -2, 3))                                                          \
    X(concat, dc_concat(t, DC_TENSORS(x[0], x[1], x[0]), 1))                                       \
    X(concat_mixed, dc_concat(t, 2, x, -1))                                                        \
    X(conv2d, dc_conv2d(t, x[0], x[1], x[2], 2, 1))                                                \
    X(conv2d_pointwise, dc_conv2d(t, x[0], x[1], NULL, 2, 0))                                      \
    X(cos, dc_cos(t, x[0]))                                                                        \
    X(cross_entropy, dc_cross_entropy(t, x[0], dc_labels(t, 4, 5, (int32_t[]){2, 0, 4, 2})))       \
    X(cross_entropy_padded, dc_cross_entropy(t, x[0], x[1]))                                       \
    X(cumsum, dc_cumsum(t, x[0], 1))                                                               \
    X(cumsum_ints, dc_cumsum(t, x[0], -1))                                                         \
    X(detach, dc_mul(t, x[0], dc_detach(t, x[0])))                                                 \
    X(div, dc_div(t, x[0], x[1]))                                                                  \
    X(div_by_one, dc_div(t, x[0], x[1]))                                                           \
    X(div_ints, dc_div(t, x[0], x[1]))                                                             \
    X(embedding, dc_embedding(t, x[0], x[1]))                                                      \
    X(embedding_out_of_range, dc_embedding(t, x[0], x[1]))                                         \
    X(eq, dc_eq(t, x[0], x[1]))                                                                    \
    X(eq_constant, dc_eq(t, x[0], dc_constant(t, 0.5)))                                            \
    X(eq_ints, dc_eq(t, x[0], x[1]))                                                               \
    X(exp, dc_exp(t, x[0]))                                                                        \
    X(expand, dc_expand(t, x[0], DC_SHAPE(2, -1, 4)))                                              \
    X(flatten, dc_flatten(t, x[0]))                                                                \
    X(floor, dc_floor(t, x[0]))                                                                    \
    X(floor_divide, dc_floor_divide(t, x[0], x[1]))                                                \
    X(gather, dc_gather(t, x[0], 1, x[1]))                                                         \
    X(gather_fewer, dc_gather(t, x[0], 1, x[1]))                                                   \
    X(gather_ints, dc_gather(t, x[0], 0, x[1]))                                                    \
    X(ge, dc_ge(t, x[0], x[1]))                                                                    \
    X(ge_ints, dc_ge(t, x[0], x[1]))                                                               \
    X(gelu, dc_gelu(t, x[0]))                                                                      \
    X(giou, giou(t, dc_cast(t, x[0], DC_F32), dc_cast(t, x[1], DC_F32)))                           \
    X(global_avg_pool2d, dc_global_avg_pool2d(t, x[0]))                                            \
    X(gt, dc_gt(t, x[0], x[1]))                                                                    \
    X(gt_ints, dc_gt(t, x[0], x[1]))                                                               \
    X(hardsigmoid, dc_hardsigmoid(t, x[0]))                                                        \
    X(hardswish, dc_hardswish(t, x[0]))                                                            \
    X(index_select, dc_index_select(t, x[0], 1, x[1]))                                             \
    X(l1, dc_l1_loss(t, x[0], x[1], DC_REDUCTION_SUM))                                             \
    X(le, dc_le(t, x[0], x[1]))                                                                    \
    X(le_ints, dc_le(t, x[0], x[1]))                                                               \
    X(leaky_relu, dc_leaky_relu(t, x[0], 0.2))                                                     \
    X(linear, dc_linear(t, x[0], x[1], x[2]))                                                      \
    X(log, dc_log(t, x[0]))                                                                        \
    X(log_softmax, dc_log_softmax(t, x[0], -1))                                                    \
    X(logical_and, dc_logical_and(t, x[0], x[1]))                                                  \
    X(logical_and_ints, dc_logical_and(t, x[0], x[1]))                                             \
    X(logical_not, dc_logical_not(t, x[0]))                                                        \
    X(logical_or, dc_logical_or(t, x[0], x[1]))                                                    \
    X(logical_or_ints, dc_logical_or(t, x[0], x[1]))                                               \
    X(lt, dc_lt(t, x[0], x[1]))                                                                    \
    X(lt_ints, dc_lt(t, x[0], x[1]))                                                               \
    X(lt_mixed, dc_lt(t, x[0], x[1]))                                                              \
    X(matmul, dc_matmul(t, x[0], x[1]))                                                            \
    X(matmul_square, dc_matmul(t, x[0], x[1]))                                                     \
    X(max_pool2d, dc_max_pool2d(t, x[0], 3, 2, 1))                                                 \
    X(maximum, dc_maximum(t, x[0], x[1]))                                                          \
    X(maximum_ints, dc_maximum(t, x[0], x[1]))                                                     \
    X(mean, dc_mean(t, x[0], -1, true))                                                            \
    X(mean_all_kept, dc_mean(t, x[0], DC_ALL_AXES, true))                                          \
    X(minimum, dc_minimum(t, x[0], x[1]))                                                          \
    X(mse_loss, dc_mse_loss(t, x[0], x[1]))                                                        \
    X(mul, dc_mul(t, x[0], x[1]))                                                                  \
    X(mul_constants,                                                                               \
      dc_mul(t, x[0], dc_div(t, dc_int_constant(t, 1), dc_sqrt(t, dc_constant(t, 7)))))            \
    X(mul_ints_by_constant, dc_mul(t, x[0], dc_constant(t, 0.5)))                                  \
    X(mul_mask, dc_mul(t, x[0], x[1]))                                                             \
    X(ne, dc_ne(t, x[0], x[1]))                                                                    \
    X(ne_ints, dc_ne(t, x[0], x[1]))                                                               \
    X(neg, dc_neg(t, x[0]))                                                                        \
    X(pad, dc_pad(t, x[0], 1, 2, 1, 0.5))                                                          \
    X(pad_ints, dc_pad(t, x[0], -1, 0, 2, -1))                                                     \
    X(permute, dc_permute(t, x[0], DC_SHAPE(2, 0, 3, 1)))                                          \
    X(permute_six_axes, dc_permute(t, x[0], DC_SHAPE(0, 1, 3, 2, 5, 4)))                           \
    X(pow, dc_pow(t, x[0], -1.5))                                                                  \
    X(relu, dc_relu(t, x[0]))                                                                      \
    X(relu6, dc_relu6(t, x[0]))                                                                    \
    X(relu_ints, dc_relu(t, x[0]))                                                                 \
    X(remainder, dc_remainder(t, x[0], x[1]))                                                      \
    X(reshape, dc_reshape(t, x[0], DC_SHAPE(3, -1)))                                               \
    X(reshape_rows, dc_neg(t, dc_reshape(t, x[0], DC_SHAPE(2, 1, 1, 3))))                          \
    X(scatter_add, dc_scatter_add(t, x[0], 1, x[1], x[2]))                                         \
    X(sigmoid, dc_sigmoid(t, x[0]))                                                                \
    X(silu, dc_silu(t, x[0]))                                                                      \
    X(sin, dc_sin(t, x[0]))                                                                        \
    X(slice, dc_slice(t, x[0], 1, 1, -1, 1))                                                       \
    X(slice_ints, dc_slice(t, x[0], 0, -99, 3, 1))                                                 \
    X(slice_step, dc_slice(t, x[0], -1, -6, DC_TO_END, 2))                                         \
    X(smooth_l1, dc_smooth_l1_loss(t, x[0], x[1], 0.5, DC_REDUCTION_NONE))                         \
    X(smooth_l1_sharp, dc_smooth_l1_loss(t, x[0], x[1], 0, DC_REDUCTION_MEAN))                     \
    X(softmax, dc_softmax(t, x[0], 1))                                                             \
    X(split, first_times_third(t, x[0]))                                                           \
    X(sqrt, dc_sqrt(t, x[0]))                                                                      \
    X(sqrt_ints, dc_sqrt(t, x[0]))                                                                 \
    X(square, dc_pow(t, x[0], 2))                                                                  \
    X(stack, dc_stack(t, 2, x, -1))                                                                \
    X(sub, dc_sub(t, x[0], x[1]))                                                                  \
    X(sub_column, dc_sub(t, x[0], x[1]))                                                           \
    X(sub_from_constant, dc_sub(t, dc_constant(t, 0.3), x[0]))                                     \
    X(sub_from_int_constant, dc_sub(t, dc_int_constant(t, 1), x[0]))                               \
    X(sum, dc_sum(t, x[0], 1, false))                                                              \
    X(sum_all, dc_sum(t, x[0], DC_ALL_AXES, false))                                                \
    X(sum_ints, dc_sum(t, x[0], 0, false))                                                         \
    X(tanh, dc_tanh(t, x[0]))                                                                      \
    X(topk, dc_topk(t, x[0], 3, 1, true, NULL))                                                    \
    X(topk_smallest, dc_topk(t, x[0], 2, -1, false, NULL))                                         \
    X(topk_smallest_ties, topk_indices(t, x[0], 6, false))                                         \
    X(topk_ties, topk_indices(t, x[0], 9, true))                                                   \
    X(transpose, dc_transpose(t, x[0], 0, -1))                                                     \
    X(transpose_ints, dc_transpose(t, x[0], 0, 1))                                                 \
    X(where, dc_where(t, x[0], x[1], x[2]))                                                        \
    X(where_constant, dc_where(t, dc_gt(t, x[0], dc_constant(t, 0)), x[0], dc_constant(t, -7)))    \
    X(where_ints, dc_where(t, x[0], x[1], dc_int_constant(t, -1)))

static dc_tensor *compute(dc_tape *t, dc_tensor **x, const void *wanted) {
#define IF_WANTED(name, expression)                                                                \
    if (strcmp(wanted, #name) == 0) return expression;
    CASES(IF_WANTED)
    return NULL;
}

static const oracle_cases cases = {ORACLE_FOLDER "ops.safetensors", compute};

START_TEST(types_values_and_gradients_are_pytorchs) {
    oracle_expect_cases(cases);
}
END_TEST

START_TEST(gradients_are_the_slopes) {
    oracle_expect_slopes(cases);
}
END_TEST

/* The last has its weights in the graph, among them one of four axes that is no feature map. */
START_TEST(each_exports) {
    oracle_export_cases(cases);
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *x = dc_tensor_new(t, DC_SHAPE(1, 2, 3, 4), test_random(24, 1));
    dc_tensor *weight = dc_tensor_new(t, DC_SHAPE(1, 2, 3, 4), test_random(24, 2));
    dc_tensor *order = dc_tensor_new_as(t, DC_I32, DC_SHAPE(3), (int32_t[]){2, 0, 1});
    dc_tensor *y = dc_mul(t, x, dc_detach(t, dc_cast(t, weight, DC_BF16)));
    y = dc_rearrange(t, dc_index_select(t, y, 2, order), (int[]){0, 2, 1, 3},
                     DC_SPEC(DC_F32, 1, 2, 4, 4));
    oracle_export(t, "weights", 1, &x, y);
}
END_TEST

/* In bf16, 256 + 1 is 256, so a sum that was rounded at each term would stop there. */
START_TEST(a_gradient_of_many_terms_is_rounded_once) {
    enum { USES = 600 };
    for (dc_dtype dtype = DC_BF16; dtype <= DC_F16; dtype++) {
        dc_tape *t = dc_tape_new(test_device(dtype));
        dc_tensor *x = dc_require_grad(t, dc_tensor_new_as(t, dtype, DC_SHAPE(2), NULL));
        dc_tensor *uses[USES];
        for (int i = 0; i < USES; i++) uses[i] = x;
        dc_backward(t, dc_mul(t, dc_stack(t, USES, uses, 0), dc_constant(t, 1.25)));
        dc_tensor *dx = dc_keep(dc_grad(x));
        ck_assert_int_eq(dc_tensor_dtype(dx), dtype);
        dc_plan *plan;
        ck_assert_int_eq(dc_plan_new(&plan, t), DC_OK);
        for (int run = 0; run < 2; run++) dc_plan_run(plan);
        const float sum = dtype == DC_BF16 ? 752 : 750;
        test_expect_near(t, dx, (float[]){sum, sum}, 0);
        dc_plan_free(plan);
    }
}
END_TEST

/* Ops of several launches and with scratch memory, which a GPU replays as a graph. */
START_TEST(a_plan_follows_new_indices) {
    enum { ROWS = 5000 };
    dc_tape *t = dc_tape_new(test_device(DC_F32));
    dc_tensor *scores = dc_tensor_new(t, DC_SHAPE(ROWS), NULL), *best, *halves[2];
    dc_tensor *table = dc_require_grad(t, dc_tensor_new(t, DC_SHAPE(ROWS, 16), NULL));
    dc_topk(t, scores, 3, 0, true, &best);
    dc_chunk(t, dc_embedding(t, best, table), 1, 2, halves);
    dc_backward(t, dc_pad(t, halves[1], 0, 1, 1, 0));
    dc_tensor *used = dc_keep(dc_argmax(t, dc_grad(table), DC_ALL_AXES, false));
    dc_tensor *total = dc_keep(dc_sum(t, dc_grad(table), DC_ALL_AXES, false));
    dc_plan *plan;
    ck_assert_int_eq(dc_plan_new(&plan, t), DC_OK);
    for (int first = 4000; first > 0; first -= 1500) {
        float *values = test_alloc(ROWS, sizeof *values);
        values[first] = values[first + 7] = values[ROWS - 1] = 1;
        dc_write(t, scores, values);
        dc_plan_run(plan);
        ck_assert_float_eq(dc_item(t, used), first * 16 + 8);
        ck_assert_float_eq(dc_item(t, total), 3 * 8);
    }
    dc_plan_free(plan);
}
END_TEST

static void expect_integers(dc_tape *t, const dc_tensor *x, const int32_t *expected) {
    ck_assert_int_eq(dc_tensor_dtype(x), DC_I32);
    ck_assert_int_eq(memcmp(test_read(t, x), expected, dc_tensor_count(x) * sizeof *expected), 0);
}

/* 2^24 + 1 is the first integer that fp32 lacks. */
START_TEST(integers_are_exact_and_never_trap) {
    enum { ODD = (1 << 24) + 1 };
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *x = dc_tensor_new_as(t, DC_I32, DC_SHAPE(3), (int32_t[]){ODD, INT32_MIN, 7});
    dc_tensor *by = dc_tensor_new_as(t, DC_I32, DC_SHAPE(3), (int32_t[]){1, -1, 0});
    expect_integers(t, dc_floor_divide(t, x, by), (int32_t[]){ODD, INT32_MIN, 0});
    expect_integers(t, dc_remainder(t, x, by), (int32_t[]){0, 0, 0});
    expect_integers(t, dc_add(t, x, by), (int32_t[]){ODD + 1, INT32_MAX, 7});
    expect_integers(t, dc_gt(t, x, dc_int_constant(t, ODD - 1)), (int32_t[]){1, 0, 0});
    expect_integers(t, dc_pad(t, x, 0, 1, 0, -ODD), (int32_t[]){-ODD, ODD, INT32_MIN, 7});
    expect_integers(t, dc_amax(t, x, 0, false), (int32_t[]){ODD});
    test_expect_near(t, dc_clip(t, by, -0.5, 0.5), (float[]){0.5f, -0.5f, 0}, 0);
    dc_tensor *wild = dc_tensor_new(t, DC_SHAPE(4), (float[]){NAN, INFINITY, -1e20f, -1.9f});
    expect_integers(t, dc_cast(t, wild, DC_I32), (int32_t[]){0, INT32_MAX, INT32_MIN, -1});
    dc_write(t, x, (int32_t[]){4, 5, 6});
    ck_assert_float_eq(dc_item(t, dc_sum(t, x, 0, false)), 15);
}
END_TEST

START_TEST(a_constant_is_compared_in_the_tensors_type) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *x = dc_tensor_new_as(t, DC_BF16, DC_SHAPE(2), (float[]){0.1f, 0.2f});
    expect_integers(t, dc_eq(t, x, dc_constant(t, 0.1)), (int32_t[]){1, 0});
}
END_TEST

START_TEST(a_batch_without_labels_has_no_loss) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *x = dc_require_grad(t, dc_tensor_new(t, DC_SHAPE(2, 2), test_random(4, 1)));
    dc_tensor *loss =
        dc_cross_entropy(t, x, dc_tensor_new_as(t, DC_I32, DC_SHAPE(2), (int32_t[]){-100, 2}));
    dc_backward(t, loss);
    ck_assert_float_eq(dc_item(t, loss), 0);
    test_expect_near(t, dc_grad(x), (float[4]){0}, 0);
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
    ck_assert(isnan(dc_item(t, dc_amin(t, faulty, 0, false))));
    ck_assert(isnan(dc_item(t, dc_sum(t, dc_clip(t, faulty, 0, 1), 0, false))));
    ck_assert(isnan(dc_item(t, dc_sum(t, dc_minimum(t, masked, faulty), 0, false))));
    expect_integers(t, topk_indices(t, faulty, 3, true), (int32_t[]){1, 2, 0});
    expect_integers(t, topk_indices(t, faulty, 3, false), (int32_t[]){0, 2, 1});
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
    expect_refusal(dc_mse_loss(t, m, dc_constant(t, 0)), "mse_loss: f32[2,3] and f32[1] must have");
    expect_refusal(dc_cross_entropy(t, m, m), "expected i32[2,3], not f32[2,3]");
    expect_refusal(dc_cross_entropy(t, m, labels), "expected f32[2,4], not f32[2,3]");
    dc_backward(t, dc_require_grad(t, m));
    expect_refusal(dc_backward(t, m), "has its gradients already");
    ck_assert_int_eq(dc_tape_flush(t), DC_OK);
}
END_TEST

START_TEST(shapes_that_do_not_fit_are_both_named) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *m = dc_tensor_new(t, DC_SHAPE(2, 3), NULL), *parts[2];
    dc_tensor *h = dc_tensor_new_as(t, DC_BF16, DC_SHAPE(3, 2), NULL);
    dc_tensor *i = dc_tensor_new_as(t, DC_I32, DC_SHAPE(3, 1), NULL);
    dc_tensor *six = dc_tensor_new_as(t, DC_I32, DC_SHAPE(1, 1, 1, 1, 1, 2), NULL);
    expect_refusal(dc_maximum(t, m, h), "maximum: f32[2,3] and bf16[3,2] do not broadcast");
    expect_refusal(dc_where(t, i, h, m), "where: i32[3,1] and f32[2,3] do not broadcast");
    expect_refusal(dc_where(t, m, m, m), "where: expected i32[2,3], not f32[2,3]");
    expect_refusal(dc_remainder(t, i, h), "remainder: expected i32[3,2], not bf16[3,2]");
    expect_refusal(dc_mean(t, i, 0, false), "mean: expected floats, not i32[3,1]");
    expect_refusal(dc_clip(t, m, 1, 0), "clip: no value lies between 1 and 0");
    expect_refusal(dc_cast(t, m, (dc_dtype)9), "cast: there is no type 9");
    expect_refusal(dc_tensor_new_as(t, DC_U8, DC_SHAPE(1), NULL), "tensor_new: there is no type");
    expect_refusal(dc_require_grad(t, i), "require_grad: expected floats, not i32[3,1]");
    expect_refusal(dc_expand(t, m, DC_SHAPE(4, 3)), "expand: f32[2,3] and f32[4,3] differ");
    expect_refusal(dc_expand(t, m, DC_SHAPE(3)), "expand: f32[2,3] and f32[3] differ");
    expect_refusal(dc_slice(t, m, 1, 2, -2, 1), "slice: axis 1 of f32[2,3] has nothing from 2");
    expect_refusal(dc_slice(t, m, 1, 0, 2, 0), "slice: the step must be at least 1");
    expect_refusal(dc_pad(t, m, 0, -1, 0, 0), "pad: it cannot add -1 and 0");
    expect_refusal(dc_pad(t, m, 0, INT32_MAX, INT32_MAX, 0), "pad: a tensor holds at most");
    expect_refusal(dc_concat(t, DC_TENSORS(m, h), 0), "concat: f32[2,3] and bf16[3,2] may differ");
    expect_refusal(dc_concat(t, 0, parts, 0), "concat: it needs at least one tensor");
    expect_refusal(dc_stack(t, DC_TENSORS(m, h), 0), "stack: f32[2,3] and bf16[3,2] must have");
    expect_refusal(dc_stack(t, DC_TENSORS(six), 0), "stack: a tensor has 1 to 6 axes, not 7");
    expect_refusal(dc_split_with_sizes(t, m, 1, 2, (int[]){2, 2}, parts),
                   "split: parts of 4 in all are not axis 1 of f32[2,3]");
    expect_refusal(dc_chunk(t, m, 1, 2, parts), "chunk: axis 1 of f32[2,3] does not make 2 equal");
    expect_refusal(dc_gather(t, m, 1, i), "gather: f32[2,3] and i32[3,1] need one rank");
    expect_refusal(dc_index_select(t, m, 0, six), "f32[2,3] and i32[1,1,1,1,1,2] make too many");
    expect_refusal(dc_embedding(t, m, m), "embedding: expected i32[2,3], not f32[2,3]");
    expect_refusal(dc_scatter_add(t, m, 1, i, h), "scatter_add: i32[3,1] and bf16[3,2] must have");
    expect_refusal(dc_topk(t, m, 4, 1, true, NULL), "topk: it cannot take 4 along axis 1 of f32");
    expect_refusal(dc_l1_loss(t, m, h, DC_REDUCTION_SUM), "l1: f32[2,3] and bf16[3,2] must have");
    expect_refusal(dc_smooth_l1_loss(t, m, m, -1, DC_REDUCTION_SUM), "smooth_l1: beta must be");
    expect_refusal(dc_cross_entropy(t, m, i), "cross_entropy: f32[2,3] and i32[3,1] are not");
}
END_TEST

static void expect_all_fail(dc_tape *t, dc_tensor **x) {
    dc_tensor *failed = dc_relu(t, x[0]);
#define NAME(name, expression) #name,
    static const char *const names[] = {CASES(NAME)};
    for (int i = 0; i < DC_COUNT(names); i++)
        ck_assert_msg(compute(t, x, names[i]) == failed, "%s", names[i]);
}

START_TEST(every_op_takes_what_a_failure_returned) {
    expect_all_fail(NULL, (dc_tensor *[3]){0});
    dc_tape *t = test_tape(DC_F32);
    expect_all_fail(t, (dc_tensor *[3]){0});
    dc_tensor *failed = dc_relu(t, NULL);
    expect_all_fail(t, (dc_tensor *[]){failed, failed, failed});
    test_expect_error("a tensor is NULL");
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
    x = dc_require_grad(t, dc_tensor_new_as(t, DC_BF16, DC_SHAPE(2), (float[]){3, 5}));
    y = dc_custom_op(t, "reverse", copy, copy, scale_gradient, 1, &x, 0, NULL, &factor,
                     sizeof factor);
    dc_backward(t, y);
    ck_assert_int_eq(dc_tensor_dtype(y), DC_F32);
    test_expect_near(t, y, (float[]){3, 5}, 0);
    test_expect_near(t, dc_grad(x), (float[]){-2, -2}, 0);

    dc_tape_flush(t);
    x = dc_require_grad(t, dc_tensor_new(t, DC_SHAPE(2), NULL));
    dc_backward(t, dc_custom_op(t, "reverse", copy, copy, scale_gradient, 1, &x, DC_SHAPE(2, 1),
                                &factor, sizeof factor));
    test_expect_error("add_grad: expected f32[2], not f32[2,1]");
}
END_TEST

TEST_SUITE(ops, types_values_and_gradients_are_pytorchs, gradients_are_the_slopes, each_exports,
           a_gradient_of_many_terms_is_rounded_once, a_plan_follows_new_indices,
           integers_are_exact_and_never_trap, a_constant_is_compared_in_the_tensors_type,
           a_batch_without_labels_has_no_loss, shapes_that_do_not_fit_are_both_named,
           every_op_takes_what_a_failure_returned, a_long_sum_stays_accurate,
           long_rows_broadcast_and_transpose, softmax_takes_masks_and_a_maximum_keeps_nan,
           rearranging_pads_and_rounds_to_bf16_and_back, wrong_arguments_are_named,
           a_custom_op_runs_its_kernel_and_its_backward)
