/* The public convolution. */
#include "nn/functional_cases.h"

#include <detc/functional.h>
#include <math.h>

#include "base/random.h"

START_TEST(conv2d_is_pytorchs) {
    functional_expect_pytorchs("conv2d");
}
END_TEST

START_TEST(it_exports) {
    functional_export("conv2d");
}
END_TEST

typedef struct {
    dc_spec x, weight;
    int stride, pad, dilation, groups;
} problem;

static int draw(int seed, int which, int most) {
    return 1 + (int)(dc_random_key(seed, which) % most);
}

static problem draw_problem(int seed) {
    static const int widths[] = {1, 1, 2, 3, 8, 16};
    int groups = draw(seed, 0, 9), dilation = draw(seed, 1, 3);
    int in = widths[draw(seed, 2, 6) - 1], out = widths[draw(seed, 3, 6) - 1];
    int rows = draw(seed, 4, 3), columns = draw(seed, 5, 3);
    return (problem){DC_SPEC(DC_F32, draw(seed, 6, 2), (rows - 1) * dilation + draw(seed, 7, 5),
                             (columns - 1) * dilation + draw(seed, 8, 5), groups * in),
                     DC_SPEC(DC_F32, groups * out, in, rows, columns),
                     draw(seed, 9, 3),
                     draw(seed, 10, 3) - 1,
                     dilation,
                     groups};
}

/* The definition, term by term: adds to y, and to the gradients of x and the weight. */
static void work_out(const problem *p, dc_spec y, const float *const *given, float **found) {
    const int *in = p->x.dim, *w = p->weight.dim, terms = w[1] * w[2] * w[3];
    for (int at = 0; at < dc_spec_count(y); at++) {
        int o = at % w[0], pixel = at / w[0], image = pixel / y.dim[2] / y.dim[1];
        for (int term = 0; term < terms; term++) {
            int row =
                pixel / y.dim[2] % y.dim[1] * p->stride - p->pad + term / w[3] % w[2] * p->dilation;
            int column = pixel % y.dim[2] * p->stride - p->pad + term % w[3] * p->dilation;
            if (row < 0 || row >= in[1] || column < 0 || column >= in[2]) continue;
            int channel = o / (w[0] / p->groups) * w[1] + term / (w[2] * w[3]);
            int i = ((image * in[1] + row) * in[2] + column) * in[3] + channel,
                j = o * terms + term;
            found[0][i] += given[2][at] * given[1][j];
            found[1][j] += given[2][at] * given[0][i];
            found[2][at] += given[0][i] * given[1][j];
        }
    }
}

START_TEST(any_geometry_follows_the_definition) {
    for (int seed = 0; seed < 60; seed++) {
        const problem p = draw_problem(seed);
        dc_tape *t = test_tape(DC_F32);
        const float *given[3] = {test_random(dc_spec_count(p.x), 1),
                                 test_random(dc_spec_count(p.weight), 2)};
        dc_tensor *x = test_param(t, p.x, given[0]), *weight = test_param(t, p.weight, given[1]);
        dc_tensor *y = dc_conv2d_general(t, x, weight, NULL, p.stride, p.pad, p.dilation, p.groups);
        test_expect_ok();
        given[2] = test_random(dc_tensor_count(y), 3);
        dc_backward_from(t, y, test_input(t, y->spec, given[2]));
        const dc_tensor *results[] = {dc_grad(x), dc_grad(weight), y};
        float *found[3];
        for (int i = 0; i < 3; i++)
            found[i] = test_alloc(dc_tensor_count(results[i]), sizeof(float));
        work_out(&p, y->spec, given, found);
        for (int i = 0; i < 3; i++) test_expect_near(t, results[i], found[i], 2e-5f);
    }
}
END_TEST

/* Large enough that a GPU splits the sums over many blocks. Returns the weight's gradient. */
static dc_tensor *large_gradient(dc_tape *t, int groups, float scale) {
    enum { CHANNELS = 32 };
    dc_spec map = DC_SPEC(DC_F32, 2, 48, 48, CHANNELS);
    dc_spec filters = DC_SPEC(DC_F32, CHANNELS, CHANNELS / groups, 3, 3);
    dc_tensor *x = test_input(t, map, test_random(dc_spec_count(map), 1));
    dc_tensor *weight = test_param(t, filters, test_random(dc_spec_count(filters), 2));
    dc_tensor *y = dc_conv2d_general(t, x, weight, NULL, 1, 1, 1, groups);
    float *dy = test_random(dc_spec_count(map), 3);
    for (int i = 0; i < dc_spec_count(map); i++) dy[i] *= scale;
    dc_backward_from(t, y, test_input(t, y->spec, dy));
    return dc_grad(weight);
}

START_TEST(gradients_repeat_bit_for_bit) {
    TEST_EACH_DTYPE (dtype) {
        for (int groups = 1; groups <= 32; groups *= 32) {
            dc_tape *first = test_tape(dtype), *second = test_tape(dtype);
            test_expect_near(second, large_gradient(second, groups, 0.3f),
                             test_read(first, large_gradient(first, groups, 0.3f)), 0);
        }
    }
}
END_TEST

/* Loss scaling relies on that. Each dy is finite here, and only the sums are too large. */
START_TEST(a_gradient_too_large_for_fp16_is_infinite) {
    for (int groups = 1; groups <= 32; groups *= 32) {
        dc_tape *t = test_tape(DC_F16), *exact = test_tape(DC_F32);
        const dc_tensor *grad = large_gradient(t, groups, 8192);
        const float *values = test_read(t, grad);
        const float *expected = test_read(exact, large_gradient(exact, groups, 8192));
        int overflows = 0;
        for (int i = 0; i < dc_tensor_count(grad); i++) {
            if (fabsf(expected[i]) < 66000) continue;
            ck_assert(!isfinite(values[i]));
            overflows++;
        }
        ck_assert_int_gt(overflows, 0);
    }
}
END_TEST

/* The copy holds other values than the master, which shows which of them is read. */
START_TEST(a_ready_copy_of_the_weight_is_used) {
    dc_tape *t = test_tape(DC_BF16);
    dc_tensor *weight = test_param(t, DC_SPEC(DC_F32, 1, 1, 1, 2), (float[]){0, 0});
    weight->compute =
        test_buffer(dc_tape_device(t), dc_spec_as(weight->spec, DC_BF16), (float[]){2, 3});
    dc_tensor *x = dc_tensor_new(t, DC_SHAPE(1, 1, 3, 1), (float[]){1, 2, 4});
    dc_tensor *y = dc_conv2d(t, x, weight, NULL, 1, 0);
    dc_backward_from(t, y, test_input(t, y->spec, (float[]){1, 1}));
    test_expect_near(t, y, (float[]){8, 16}, 0);
    test_expect_near(t, dc_grad(weight), (float[]){3, 6}, 0);
}
END_TEST

START_TEST(wrong_arguments_are_named) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *x = dc_tensor_new(t, DC_SHAPE(1, 4, 4, 6), NULL);
    dc_tensor *weight = dc_tensor_new(t, DC_SHAPE(4, 2, 3, 3), NULL);
    dc_tensor *halves = dc_tensor_new(t, DC_SHAPE(4, 3, 3, 3), NULL);
    dc_tensor *row = dc_tensor_new(t, DC_SHAPE(5), NULL);
    expect_refusal(dc_conv2d(t, x, weight, NULL, 1, 0),
                   "conv2d: f32[1,4,4,6] and f32[4,2,3,3] do not fit");
    expect_refusal(dc_conv2d_general(t, x, weight, NULL, 1, 0, 1, 3), "must divide");
    expect_refusal(dc_conv2d_general(t, x, halves, row, 1, 0, 1, 2), "f32[4,3,3,3] and f32[5] do");
    expect_refusal(dc_conv2d_general(t, x, halves, NULL, 1, 0, 2, 2), "beyond the padded image");
    expect_refusal(dc_conv2d_general(t, x, halves, NULL, 0, 0, 1, 2), "of stride 0 and pad 0");
    expect_refusal(dc_conv2d_general(t, x, halves, NULL, 1, 0, 0, 2), "of dilation 0");
    expect_refusal(dc_conv2d_general(t, x, halves, NULL, 1, 0, 1, 0), "in 0 groups");
    expect_refusal(dc_conv2d(t, x, row, NULL, 1, 0), "[O,I/groups,kh,kw], not f32[5]");
    expect_refusal(dc_conv2d(t, NULL, weight, NULL, 1, 0), "a tensor is NULL");
    ck_assert_ptr_null(dc_conv2d(NULL, NULL, NULL, NULL, 1, 0));
}
END_TEST

TEST_SUITE(conv2d, conv2d_is_pytorchs, it_exports, any_geometry_follows_the_definition,
           gradients_repeat_bit_for_bit, a_gradient_too_large_for_fp16_is_infinite,
           a_ready_copy_of_the_weight_is_used, wrong_arguments_are_named)
