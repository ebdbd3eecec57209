/* A plan on a Hopper GPU gives convolutions and their neighbours to our own kernel. Its results are
 * compared with the CPU's, node by node in f32. All values are small whole numbers, which 16 bits
 * hold exactly, so both take the same side of every ReLU. */
#include "support/tensors.h"

#include <math.h>

#include "autograd/ops/ops.h"
#include "autograd/plan/plan.h"
#include "base/random.h"
#include "nn/conv/conv.h"
#include "nn/pool/resample.h"

enum { MOST_RESULTS = 64 };

typedef struct {
    dc_tape *t;
    dc_dtype dtype;
    int seed;
    dc_tensor *params[MOST_RESULTS], *results[MOST_RESULTS];
    int param_count, result_count;
} network;

static float random_sign(network *n, int64_t i) {
    return dc_random_key(n->seed, i) % 2 ? 1 : -1;
}

/* Each run of so many values has two that are not 0, or one that is 2 or -2. */
static dc_tensor *sparse_param(network *n, dc_spec spec, int run) {
    float *values = test_alloc(dc_spec_count(spec), sizeof *values);
    n->seed++;
    for (int64_t i = 0; i < dc_spec_count(spec) / run * 2; i++)
        values[i / 2 * run + dc_random_key(n->seed, ~i) % run] += random_sign(n, i);
    return n->params[n->param_count++] = test_param(n->t, spec, values);
}

static dc_tensor *layer(network *n, dc_tensor *x, int out, int kernel, dc_conv_options options) {
    const int in = x->spec.dim[3];
    dc_tensor *weight =
        sparse_param(n, DC_SPEC(n->dtype, out, kernel, kernel, in), kernel * kernel * in);
    dc_tensor *bias = sparse_param(n, DC_SPEC(out < 64 ? DC_F32 : n->dtype, out), 4);
    options.pad = kernel / 2 * DC_MAX(options.dilation, 1);
    if (n->dtype != DC_F32 || !options.relu) return dc_fused_conv(n->t, x, weight, bias, options);
    /* Winograd's transforms round, and may leave a 0 slightly positive. */
    options.relu = false;
    dc_tensor *y = dc_fused_conv(n->t, x, weight, bias, options);
    dc_tensor *is_positive = dc_gt(n->t, y, dc_full(n->t, y->spec, 0.5));
    return dc_where(n->t, is_positive, y, dc_full(n->t, y->spec, 0));
}

static dc_tensor *bottleneck(network *n, dc_tensor *x, int width, int stride, int dilation) {
    dc_tensor *y = layer(n, x, width, 1, (dc_conv_options){.relu = true});
    y = layer(n, y, width, 3,
              (dc_conv_options){.stride = stride, .relu = true, .dilation = dilation});
    if (x->spec.dim[3] != 4 * width)
        x = layer(n, x, 4 * width, 1, (dc_conv_options){.stride = stride});
    return layer(n, y, 4 * width, 1, (dc_conv_options){.residual = x, .relu = true});
}

static dc_tensor *result(network *n, dc_tensor *x) {
    return n->results[n->result_count++] = dc_keep(x);
}

/* A detector in small: two stages of a ResNet, two levels of a pyramid, and an RPN. */
static void record(network *n, int images, int height, int width) {
    dc_tensor *x = sparse_param(n, DC_SPEC(n->dtype, images, height, width, 64), 4);
    dc_tensor *fine = bottleneck(n, bottleneck(n, x, 64, 1, 1), 64, 1, 1);
    dc_tensor *coarse = bottleneck(n, bottleneck(n, fine, 128, 2, 1), 128, 1, 2);
    coarse = layer(n, coarse, 256, 1, (dc_conv_options){0});
    fine = dc_add_upsampled(n->t, layer(n, fine, 256, 1, (dc_conv_options){0}), coarse);
    dc_tensor *y = result(n, layer(n, fine, 256, 3, (dc_conv_options){0}));
    dc_tensor *hidden = layer(n, y, 256, 3, (dc_conv_options){.relu = true});
    result(n, layer(n, hidden, 24, 1, (dc_conv_options){0}));
    dc_backward_from(n->t, y, sparse_param(n, y->spec, 64));
    for (int i = 0; i < n->param_count; i++)
        if (dc_grad(n->params[i])) result(n, dc_grad(n->params[i]));
}

/* Returns the plan's steps. */
static const char *run_and_compare(dc_dtype dtype, const network *expected, const int *size) {
    network n = {.t = dc_tape_new(test_device(dtype)), .dtype = dtype};
    dc_plan *plan;
    record(&n, size[0], size[1], size[2]);
    ck_assert_msg(dc_plan_new(&plan, n.t) == DC_OK, "%s", dc_error(test_ctx()));
    for (int run = 0; run < 2; run++) { /* the second is a graph */
        dc_plan_run(plan);
        for (int i = 0; i < n.result_count; i++)
            test_expect_near(n.t, n.results[i], test_read(expected->t, expected->results[i]),
                             1.0F / 200);
    }
    const char *steps = test_steps_of(n.t, plan);
    dc_plan_free(plan);
    return steps;
}

static void close_device(void *device) {
    dc_device_close(device);
}

static void free_tape(void *t) {
    dc_tape_free(t);
}

static network on_the_cpu(const int *size) {
    dc_device *cpu;
    ck_assert(dc_device_open(test_ctx(), &cpu, (dc_device_options){.gpu = DC_CPU}) == DC_OK);
    test_defer(close_device, cpu);
    network n = {.t = test_defer(free_tape, dc_tape_new(cpu)), .dtype = DC_F32};
    record(&n, size[0], size[1], size[2]);
    return n;
}

/* Fewer processors bring larger tiles, and several for each block. */
START_TEST(fused_layers_give_what_the_cpu_gives) {
    static const int sizes[][3] = {{1, 3, 5}, {3, 37, 27}, {2, 48, 64}};
    static const int processors[] = {2, 8, 30, 132};
    for (int s = 0; s < DC_COUNT(sizes); s++) {
        network expected = on_the_cpu(sizes[s]);
        for (int i = 0; i < 2 * DC_COUNT(processors); i++) {
            const dc_dtype dtype = i % 2 ? DC_F16 : DC_BF16;
            test_device(dtype)->processors = processors[i / 2];
            const char *steps = run_and_compare(dtype, &expected, sizes[s]);
            ck_assert_int_gt(test_step_count(steps, "own_conv"), 9);
            ck_assert_int_gt(test_step_count(steps, "own_conv_input_grad"), 5);
            ck_assert_int_gt(test_step_count(steps, "own_conv_weight_grad"), 5);
            ck_assert_int_eq(test_step_count(steps, "add_upsampled"), 0);
            ck_assert_int_le(test_step_count(steps, "relu_backward"), 6);
            if (dtype == DC_F16 || (s && processors[i / 2] == 2))
                ck_assert_int_eq(test_step_count(steps, "winograd_weight"),
                                 dtype == DC_F16 ? 0 : 7);
        }
    }
}
END_TEST

/* A 3x3 layer and its input's gradient, on values that are not whole. */
static void record_rough(dc_tape *t, dc_dtype dtype, int in, int out, dc_tensor **results) {
    const dc_spec specs[] = {DC_SPEC(dtype, 2, 21, 19, in), DC_SPEC(dtype, out, 3, 3, in),
                             DC_SPEC(dtype, 2, 21, 19, out)};
    dc_tensor *x[DC_COUNT(specs)];
    for (int i = 0; i < DC_COUNT(x); i++)
        x[i] = test_param(t, specs[i], test_random(dc_spec_count(specs[i]), i));
    results[0] = dc_keep(dc_fused_conv(t, x[0], x[1], NULL, (dc_conv_options){.pad = 1}));
    dc_backward_from(t, results[0], x[2]);
    results[1] = dc_keep(dc_grad(x[0]));
}

/* Rounding the exact result alone gives an error of 0.0017 of its length. */
START_TEST(winograd_adds_little_to_the_rounding_of_bf16) {
    static const int channels[][2] = {{64, 128}, {192, 384}, {512, 256}};
    test_device(DC_BF16)->processors = 4;
    for (int c = 0; c < DC_COUNT(channels); c++) {
        dc_tape *exact = test_tape(DC_F32), *t = dc_tape_new(test_device(DC_BF16));
        dc_tensor *expected[2], *results[2];
        record_rough(exact, DC_F32, channels[c][0], channels[c][1], expected);
        record_rough(t, DC_BF16, channels[c][0], channels[c][1], results);
        ck_assert_int_gt(test_step_count(test_steps_of(t, test_plan_of(t)), "winograd_weight"), 0);
        for (int i = 0; i < 2; i++) {
            const float *values = test_read(t, results[i]), *wanted = test_read(exact, expected[i]);
            double error = 0, length = 0;
            for (int at = 0; at < dc_tensor_count(results[i]); at++) {
                error = hypot(error, values[at] - wanted[at]);
                length = hypot(length, wanted[at]);
            }
            ck_assert_double_lt(error / length, 0.0035);
        }
    }
}
END_TEST

/* Its tiles are larger, but each sum keeps its order. */
START_TEST(a_pooled_device_gives_the_same_bits) {
    dc_device *device = test_device(DC_BF16);
    const float *values[2];
    dc_tensor *results[2];
    for (int pooled = 0; pooled < 2; pooled++) {
        device->options.pooled = pooled;
        dc_tape *t = dc_tape_new(device);
        record_rough(t, DC_BF16, 192, 512, results);
        ck_assert_int_eq(test_step_count(test_steps_of(t, test_plan_of(t)), "own_conv"), 1);
        values[pooled] = test_read(t, results[0]);
    }
    ck_assert_mem_eq(values[0], values[1], sizeof(float) * dc_tensor_count(results[0]));
}
END_TEST

START_TEST(the_libraries_can_be_given_everything) {
    static const int size[] = {3, 37, 27};
    network expected = on_the_cpu(size);
    test_device(DC_BF16)->options.library_convs = true;
    const char *steps = run_and_compare(DC_BF16, &expected, size);
    ck_assert_ptr_null(strstr(steps, "own_conv"));
    ck_assert_int_eq(test_step_count(steps, "relu_backward"), 12);
}
END_TEST

static bool has_hopper(void) {
    dc_ctx *ctx = dc_ctx_new();
    dc_device *device = NULL;
    const bool found = test_on_gpu &&
                       dc_device_open(ctx, &device, (dc_device_options){.gpu = 0}) == DC_OK &&
                       device->is_hopper;
    dc_device_close(device);
    dc_ctx_free(ctx);
    return found;
}

START_TEST(the_network_stays_within_what_16_bits_hold) {
    static const int size[] = {3, 37, 27};
    network n = on_the_cpu(size);
    dc_tensor *x;
    int maps = 0;
    for (int i = 0; (x = dc_tape_tensor(n.t, i)); i++) {
        if (x->spec.rank != 4 || x->spec.dim[0] != size[0] || x == n.results[1]) continue;
        const float *values = test_read(n.t, x);
        float largest = 0;
        for (int64_t at = 0; at < dc_spec_count(x->spec); at++)
            largest = fmaxf(largest, fabsf(values[at]));
        ck_assert_float_lt(largest, 256);
        maps++;
    }
    ck_assert_int_gt(maps, 40);
}
END_TEST

TEST_SUITE(hopper, the_network_stays_within_what_16_bits_hold,
           TEST_ONLY_IF(has_hopper(), fused_layers_give_what_the_cpu_gives),
           TEST_ONLY_IF(has_hopper(), winograd_adds_little_to_the_rounding_of_bf16),
           TEST_ONLY_IF(has_hopper(), a_pooled_device_gives_the_same_bits),
           TEST_ONLY_IF(test_on_gpu, the_libraries_can_be_given_everything))
