#include "support/tensors.h"

#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include "autograd/ops/ops.h"
#include "base/os/file.h"
#include "device/engines.h"
#include "nn/conv/conv.h"
#include "nn/conv/cpu/simd.h"

typedef struct {
    int images, height, width, in, out, kernel, stride, pad;
    bool residual, relu, f32_result;
} shape;

static const shape shapes[] = {
    {2, 9, 7, 8, 16, 3, 1, 1, .relu = true},
    {1, 9, 7, 16, 8, 3, 1, 1, .residual = true, .relu = true},
    {2, 6, 5, 8, 8, 3, 1, 1, .relu = false},
    {2, 9, 8, 8, 16, 3, 2, 1, .relu = true},
    {1, 18, 15, 8, 8, 7, 2, 3, .relu = true},
    {2, 5, 6, 16, 264, 1, 1, 0, .residual = true, .relu = true},
    {2, 7, 6, 16, 8, 1, 2, 0, .relu = false},
    {5, 3, 3, 8, 24, 3, 1, 0, .relu = true},
    {1, 4, 5, 32, 16, 1, 1, 0, .f32_result = true},
    {3, 1, 1, 8, 8, 3, 1, 1, .relu = true},
    {2, 21, 22, 72, 32, 3, 1, 1, .residual = true, .relu = true},  /* Winograd's way on the CPU */
    {1, 9, 514, 32, 32, 3, 1, 1, .relu = false},                   /* in more than one band */
    {1, 13, 15, 40, 136, 3, 1, 1, .residual = true, .relu = true}, /* a few columns at a time */
    {1, 5, 3, 120, 200, 3, 1, 1, .residual = true, .relu = true},  /* several blocks each way */
    {1, 3, 5, 520, 72, 1, 1, 0, .residual = true, .relu = true},
    {1, 76, 100, 64, 8, 3, 1, 1, .relu = true}, /* more than one band of windows on the CPU */
};

enum { X, WEIGHT, BIAS, RESIDUAL, ARGUMENTS };

static int out_side(const shape *s, int side) {
    return (side + 2 * s->pad - s->kernel) / s->stride + 1;
}

static void make_arguments(const shape *s, dc_dtype dtype, test_argument *x) {
    dc_dtype result = s->f32_result ? DC_F32 : dtype;
    x[X].spec = DC_SPEC(dtype, s->images, s->height, s->width, s->in);
    x[WEIGHT].spec = DC_SPEC(dtype, s->out, s->kernel, s->kernel, s->in);
    x[BIAS].spec = DC_SPEC(result, s->out);
    x[RESIDUAL].spec =
        DC_SPEC(result, s->images, out_side(s, s->height), out_side(s, s->width), s->out);
    for (int i = 0; i < ARGUMENTS; i++) x[i].values = test_random(dc_spec_count(x[i].spec), i);
}

static dc_tensor *forward(dc_tape *t, dc_tensor **x, const void *user) {
    const shape *s = user;
    return dc_fused_conv(
        t, x[X], x[WEIGHT], x[BIAS],
        (dc_conv_options){s->stride, s->pad, s->residual ? x[RESIDUAL] : NULL, s->relu, 1, 1});
}

/* The definition, term by term. Every product is a multiple of 2^-16, so these sums are exact.
 * With `grad`, it adds dz times each term's derivatives there. */
static double sum_window(const shape *s, const test_argument *x, int at, double dz, double **grad) {
    int o = at % s->out, pixel = at / s->out;
    int columns = out_side(s, s->width), rows = out_side(s, s->height);
    double sum = 0;
    for (int tap = 0; tap < s->kernel * s->kernel; tap++) {
        int y = pixel / columns % rows * s->stride - s->pad + tap / s->kernel;
        int column = pixel % columns * s->stride - s->pad + tap % s->kernel;
        if (y < 0 || y >= s->height || column < 0 || column >= s->width) continue;
        int i = ((pixel / columns / rows * s->height + y) * s->width + column) * s->in;
        int w = (o * s->kernel * s->kernel + tap) * s->in;
        for (int c = 0; c < s->in; c++) {
            sum += (double)x[X].values[i + c] * x[WEIGHT].values[w + c];
            if (!grad) continue;
            grad[X][i + c] += dz * x[WEIGHT].values[w + c];
            grad[WEIGHT][w + c] += dz * x[X].values[i + c];
        }
    }
    return sum;
}

/* The error is measured against the size of the whole tensor, since sums cancel. In f32 it allows
 * for a weight's gradient, whose thousands of terms cuDNN may add one after another. */
static void expect_close(dc_tape *t, const dc_tensor *x, const double *expected, int which,
                         const char *what) {
    const float *values = test_read(t, x);
    double largest = 0, error = 0;
    for (int64_t i = 0; i < dc_spec_count(x->spec); i++) {
        largest = fmax(largest, fabs(expected[i]));
        error = isnan(values[i]) ? INFINITY : fmax(error, fabs(values[i] - expected[i]));
    }
    ck_assert_msg(largest > 0 && error <= largest * (x->spec.dtype != DC_F32 ? 1e-2 : 3e-5),
                  "shape %d, %s of type %d: off by %g in %g", which, what, x->spec.dtype, error,
                  largest);
}

/* With two uses, the second adds to the gradients of the first. */
static void check_shape(int which, dc_dtype dtype, int uses) {
    const shape *s = &shapes[which];
    dc_tape *t = test_tape(dtype);
    test_argument x[ARGUMENTS];
    dc_tensor *params[ARGUMENTS];
    double *grad[ARGUMENTS];
    make_arguments(s, dtype, x);
    for (int i = 0; i < ARGUMENTS; i++) {
        params[i] = test_param(t, x[i].spec, x[i].values);
        grad[i] = test_alloc(dc_spec_count(x[i].spec), sizeof(double));
    }
    dc_tensor *y = forward(t, params, s);
    int count = (int)dc_spec_count(x[RESIDUAL].spec);
    const float *dy = test_random(count, 9), *computed = test_read(t, y);
    dc_backward_from(t, uses == 2 ? dc_add(t, y, forward(t, params, s)) : y,
                     test_input(t, y->spec, dy));

    double *expected = test_alloc(count, sizeof *expected);
    for (int at = 0; at < count; at++) {
        double z = sum_window(s, x, at, 0, NULL) + x[BIAS].values[at % s->out] +
                   (s->residual ? x[RESIDUAL].values[at] : 0);
        expected[at] = s->relu ? fmax(z, 0) : z;
        double dz = s->relu && computed[at] <= 0 ? 0 : uses * dy[at]; /* bf16 may round to 0 */
        sum_window(s, x, at, dz, grad);
        grad[BIAS][at % s->out] += dz;
        grad[RESIDUAL][at] = dz;
    }
    expect_close(t, y, expected, which, "y");
    for (int i = 0; i < RESIDUAL + s->residual; i++)
        expect_close(t, dc_grad(params[i]), grad[i], which,
                     (const char *[]){"dx", "dw", "db", "dr"}[i]);
}

START_TEST(values_and_gradients_match_the_definition) {
    TEST_EACH_DTYPE (dtype)
        for (int i = 0; i < DC_COUNT(shapes); i++) check_shape(i, dtype, 1);
}
END_TEST

START_TEST(gradients_of_shared_arguments_add_up) {
    TEST_EACH_DTYPE (dtype)
        for (int i = 0; i < DC_COUNT(shapes) - 1; i++) check_shape(i, dtype, 2);
}
END_TEST

START_TEST(strict_fp32_works_in_bands_that_fit_the_workspace) {
    test_device(DC_F32)->options.workspace_limit = 1 << 20;
    for (int i = 0; i < DC_COUNT(shapes); i++) check_shape(i, DC_F32, 1 + i % 2);
}
END_TEST

START_TEST(each_instruction_set_matches_the_definition) {
    for (int set = 1; dc_simd_available(set); set++) { /* the other tests have the first */
        test_set_variable("DETC_SIMD", dc_simd_available(set)->name);
        for (int i = 0; i < DC_COUNT(shapes) - 1; i++) check_shape(i, DC_F32, 1);
    }
    test_set_variable("DETC_SIMD", "mmx");
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *ones = dc_full(t, DC_SPEC(DC_F32, 8, 1, 1, 8), 1);
    dc_fused_conv(t, ones, ones, NULL, (dc_conv_options){0});
    dc_tape_run(t);
    test_set_variable("DETC_SIMD", NULL);
    test_expect_error("DETC_SIMD names no instruction set of this processor");
}
END_TEST

/* Thirds have all their bits, so the order of their sums shows. */
static const float *convolve_thirds(const shape *s, int threads) {
    dc_tape *t = test_tape(DC_F32);
    test_argument x[ARGUMENTS];
    dc_tensor *in[ARGUMENTS];
    make_arguments(s, DC_F32, x);
    for (int i = 0; i < ARGUMENTS; i++) {
        float *thirds = test_alloc(dc_spec_count(x[i].spec), sizeof *thirds);
        for (int64_t j = 0; j < dc_spec_count(x[i].spec); j++) thirds[j] = x[i].values[j] / 3;
        in[i] = test_input(t, x[i].spec, thirds);
    }
    const int before = omp_get_max_threads(), processors = dc_tape_device(t)->processors;
    omp_set_num_threads(DC_MIN(threads, 3));
    dc_tape_device(t)->processors = threads;
    const float *y = test_read(t, forward(t, in, s));
    dc_tape_device(t)->processors = processors;
    omp_set_num_threads(before);
    return y;
}

START_TEST(the_thread_count_changes_no_bit) {
    for (const shape *s = shapes; s < shapes + DC_COUNT(shapes); s++) {
        const float *alone = convolve_thirds(s, 1);
        size_t pixels = (size_t)s->images * out_side(s, s->height) * out_side(s, s->width);
        for (int threads = 2; threads <= 18; threads *= 3)
            ck_assert_mem_eq(convolve_thirds(s, threads), alone, sizeof(float) * pixels * s->out);
    }
}
END_TEST

START_TEST(a_timed_search_gives_the_same_values) {
    test_set_variable("XDG_CACHE_HOME", test_path("cache"));
    TEST_EACH_DTYPE (dtype) {
        test_device(dtype)->options.timed_search = true;
        for (int i = 0; i < DC_COUNT(shapes) - 1; i++) check_shape(i, dtype, 2);
    }
    test_set_variable("XDG_CACHE_HOME", NULL);
    ck_assert_int_eq(dc_is_file(test_path("cache/detc/algorithms.txt")), test_on_gpu);
}
END_TEST

/* Convolves ones on a device of its own, and returns the engine of the cache's newest line. */
static int engine_of_a_timed_search(void) {
    dc_device *device;
    dc_device_options options = {.gpu = 0, .precision = DC_PRECISION_BF16, .timed_search = true};
    ck_assert_msg(dc_device_open(test_ctx(), &device, options) == DC_OK, "%s",
                  dc_error(test_ctx()));
    dc_tape *t = dc_tape_new(device);
    dc_tensor *y = dc_fused_conv(t, dc_full(t, DC_SPEC(DC_BF16, 1, 32, 32, 16), 1),
                                 dc_full(t, DC_SPEC(DC_BF16, 16, 3, 3, 16), 1),
                                 dc_full(t, DC_SPEC(DC_BF16, 16), 1), (dc_conv_options){.pad = 1});
    ck_assert_float_eq(((const float *)test_read(t, y))[(5 * 32 + 5) * 16], 3 * 3 * 16 + 1);
    dc_tape_free(t);
    dc_device_close(device);

    size_t size;
    char *cache = dc_file_read(test_ctx(), test_path("cache/detc/algorithms.txt"), 1 << 20, &size);
    test_expect_ok();
    char *word = strrchr(test_defer(free, cache), '\n');
    for (int i = 0; i < 3; i++) strtoull(word, &word, 16); /* the key, checksum and library */
    return (int)strtol(word, NULL, 16);
}

START_TEST(an_engine_that_was_cached_can_be_excluded) {
    test_set_variable("XDG_CACHE_HOME", test_path("cache"));
    int fastest = engine_of_a_timed_search();
    char list[16];
    snprintf(list, sizeof list, "%d", fastest);
    test_set_variable(DC_EXCLUDE_ENGINES, list);
    int next = engine_of_a_timed_search();
    test_set_variable(DC_EXCLUDE_ENGINES, NULL);
    test_set_variable("XDG_CACHE_HOME", NULL);
    ck_assert_int_ne(next, fastest);
}
END_TEST

START_TEST(gradients_match_finite_differences) {
    const shape cases[] = {{1, 5, 4, 8, 8, 3, 2, 1, .residual = true, .relu = true},
                           {2, 3, 3, 8, 8, 1, 2, 0, .residual = true, .relu = false}};
    for (int i = 0; i < DC_COUNT(cases); i++) {
        test_argument x[ARGUMENTS];
        make_arguments(&cases[i], DC_F32, x);
        test_expect_gradients(forward, &cases[i], x, ARGUMENTS, 1.0f / 512);
    }
}
END_TEST

START_TEST(a_mismatch_names_both_shapes) {
    dc_tape *t = test_tape(DC_F32);
    dc_fused_conv(t, dc_full(t, DC_SPEC(DC_F32, 1, 4, 4, 16), 0),
                  dc_full(t, DC_SPEC(DC_F32, 8, 1, 1, 8), 0), dc_full(t, DC_SPEC(DC_F32, 8), 0),
                  (dc_conv_options){0});
    test_expect_error("conv: expected f32[1,4,4,8], not f32[1,4,4,16]");
}
END_TEST

TEST_SUITE(conv, values_and_gradients_match_the_definition, gradients_of_shared_arguments_add_up,
           a_timed_search_gives_the_same_values, gradients_match_finite_differences,
           a_mismatch_names_both_shapes,
           TEST_ONLY_IF(!test_on_gpu, each_instruction_set_matches_the_definition),
           TEST_ONLY_IF(!test_on_gpu, the_thread_count_changes_no_bit),
           TEST_ONLY_IF(test_on_gpu, strict_fp32_works_in_bands_that_fit_the_workspace),
           TEST_ONLY_IF(test_on_gpu, an_engine_that_was_cached_can_be_excluded))
