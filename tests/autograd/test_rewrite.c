/* A plan of inference against the same ops run one by one, which are never rewritten. */
#include "support/tensors.h"

#include <detc/functional.h>
#include <detc/nn.h>

#include "nn/module/module.h"

enum { CHANNELS = 8 };

static void add_values(dc_module *m, const char *name, int rank, const int *dims, float least) {
    float *values = test_random(9 * CHANNELS * CHANNELS, m->store->count);
    for (int i = 0; i < 9 * CHANNELS * CHANNELS; i++) values[i] = least + (values[i] + 1) / 2;
    dc_module_add_entry(m, name, DC_TRAINED, rank, dims,
                        (dc_initialiser){DC_GIVEN_VALUES, .values = values}, rank > 1);
}

static dc_module *weights_on(dc_device *device) {
    dc_module *m = test_defer(test_free_module, dc_module_new(device, 0));
    add_values(m, "conv", DC_SHAPE(CHANNELS, CHANNELS, 3, 3), -0.5f);
    add_values(m, "dense", DC_SHAPE(CHANNELS, CHANNELS), -0.5f);
    add_values(m, "bias", DC_SHAPE(CHANNELS), -0.5f);
    add_values(m, "mean", DC_SHAPE(CHANNELS), -0.5f);
    add_values(m, "scale", DC_SHAPE(CHANNELS), 0.5f);
    add_values(m, "variance", DC_SHAPE(CHANNELS), 1);
    return m;
}

#define W(name) dc_module_tensor(t, m, name)

typedef dc_tensor *network(dc_tape *t, dc_module *m, dc_tensor *x);

static dc_tensor *conv(dc_tape *t, dc_module *m, dc_tensor *x) {
    return dc_conv2d(t, x, W("conv"), W("bias"), 1, 1);
}

static dc_tensor *norm(dc_tape *t, dc_module *m, dc_tensor *x) {
    return dc_batch_norm(t, x, W("scale"), W("bias"), W("mean"), W("variance"), false, 0.1, 0.25);
}

static dc_tensor *block(dc_tape *t, dc_module *m, dc_tensor *x) {
    x = dc_relu(t, dc_conv2d(t, x, W("conv"), NULL, 1, 1));
    return dc_relu(t, dc_add(t, x, norm(t, m, conv(t, m, x))));
}

/* In turn: a result with two readers, a norm after a residual, a sum that broadcasts, a sum after a
 * ReLU, and a norm along another axis than the channels'. */
static dc_tensor *unfit(dc_tape *t, dc_module *m, dc_tensor *x) {
    dc_tensor *twice = conv(t, m, x);
    x = norm(t, m, dc_add(t, conv(t, m, dc_relu(t, twice)), twice));
    x = dc_add(t, conv(t, m, x), W("mean"));
    x = dc_add(t, dc_relu(t, conv(t, m, x)), x);
    x = dc_conv2d(t, x, dc_concat(t, DC_TENSORS(W("conv"), W("conv")), 0), NULL, 1, 1);
    return norm(t, m, dc_reshape(t, x, DC_SHAPE(-1, CHANNELS)));
}

static dc_tensor *encoder(dc_tape *t, dc_module *m, dc_tensor *x) {
    dc_tensor *y = dc_layer_norm(t, x, W("scale"), W("bias"), 1e-5);
    return dc_add(t, x, dc_linear(t, y, W("dense"), W("bias")));
}

static dc_tensor *record(dc_tape *t, dc_module *m, network *net, int side) {
    const float *values = test_random(side * side * CHANNELS, 99);
    return net(t, m, dc_tensor_new(t, DC_SHAPE(1, side, side, CHANNELS), values));
}

typedef struct {
    dc_module *m;
    network *net;
    int side;
    dc_tape *t;
    dc_tensor *y;
    dc_plan *plan;
} trial;

static trial planned(dc_module *m, network *net, int side) {
    trial c = {m, net, side, .t = dc_tape_new(m->store->device)};
    c.y = dc_keep(record(c.t, m, net, side));
    ck_assert_msg(dc_plan_new(&c.plan, c.t) == DC_OK, "%s", dc_error(test_ctx()));
    return c;
}

static void expect_same(trial c, float tolerance) {
    dc_tape *t = dc_tape_new(c.m->store->device);
    const float *expected = test_read(t, record(t, c.m, c.net, c.side));
    dc_tape_free(t);
    for (int run = 0; run < 2; run++) dc_plan_run(c.plan); /* the second is a GPU's graph */
    test_expect_near(c.t, c.y, expected, tolerance);
}

static void expect_steps(network *net, dc_precision precision, const char *expected) {
    const trial c = planned(weights_on(test_device_at(precision)), net, 5);
    test_defer(test_free_plan, c.plan);
    expect_same(c, precision == DC_PRECISION_FP32 ? 1e-3f : 0.1f);
    ck_assert_str_eq(test_steps_of(c.t, c.plan), expected);
}

START_TEST(a_convolution_takes_in_its_norm_residual_and_relu) {
    expect_steps(block, DC_PRECISION_FP32, "conv conv ");
    expect_steps(block, DC_PRECISION_BF16, "rearrange conv conv ");
}
END_TEST

START_TEST(what_would_change_the_result_stays_apart) {
    expect_steps(unfit, DC_PRECISION_FP32,
                 "conv relu conv batch_norm conv add conv add conv batch_norm ");
}
END_TEST

START_TEST(a_transformer_needs_no_casts_or_sums) {
    expect_steps(encoder, DC_PRECISION_FP32, "layer_norm linear ");
    expect_steps(encoder, DC_PRECISION_FP16, "layer_norm linear ");
}
END_TEST

START_TEST(derived_weights_follow_writes_and_steps) {
    dc_module *m = weights_on(test_device(DC_F32));
    const trial c = planned(m, block, 5);
    expect_same(c, 1e-4f);
    dc_tape *t = dc_tape_new(m->store->device);
    dc_write(t, W("mean"), test_random(CHANNELS, 7));
    expect_same(c, 1e-4f);
    dc_optimizer *sgd = dc_sgd_new(m, 0.5, 0, 0);
    dc_minimize(t, sgd, dc_mul(t, W("conv"), W("conv")));
    dc_tape_flush(t);
    expect_same(c, 1e-4f);
    dc_tape_free(t);
    dc_optimizer_free(sgd);
    dc_plan_free(c.plan);
}
END_TEST

START_TEST(plans_share_derived_weights_until_the_last_ends) {
    dc_device *device = test_device(DC_F32);
    dc_module *m = weights_on(device);
    const size_t before = device->allocated - device->arena_size;
    const trial first = planned(m, block, 5);
    const size_t with_one = device->allocated - device->arena_size;
    const trial second = planned(m, block, 3);
    ck_assert_uint_eq(device->allocated - device->arena_size - with_one,
                      sizeof(float[3][3][CHANNELS]));
    expect_same(first, 1e-4f);
    dc_plan_free(first.plan);
    expect_same(second, 1e-4f);
    dc_plan_free(second.plan);
    ck_assert_uint_eq(device->allocated - device->arena_size, before);
}
END_TEST

TEST_SUITE(rewrite, a_convolution_takes_in_its_norm_residual_and_relu,
           what_would_change_the_result_stays_apart, a_transformer_needs_no_casts_or_sums,
           derived_weights_follow_writes_and_steps, plans_share_derived_weights_until_the_last_ends)
