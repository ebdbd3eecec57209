/* Modules and optimisers: against PyTorch's training, as plans, and through files. */
#include "autograd/oracle.h"

#include <detc/functional.h>
#include <detc/nn.h>
#include <math.h>

enum { STEPS = 4, BATCH = 6 };
/* Four long steps magnify the differences in rounding between the devices and PyTorch. */
static const float tolerance = 2e-4f;
static const int32_t labels[BATCH] = {0, 1, 2, 2, 1, 0};
static const char *const optimisers[] = {"sgd", "momentum", "adam", "adamw"};

static void free_optimizer(void *o) {
    dc_optimizer_free(o);
}

static dc_module *new_root(uint64_t seed) {
    return test_defer(test_free_module, dc_module_new(test_device(DC_F32), seed));
}

/* tensor_fixtures.py's. */
static dc_module *network(void) {
    dc_module *net = new_root(0);
    dc_nn_conv2d(net, "conv1", 2, 3, 3, 1, 1, false);
    dc_nn_batch_norm(net, "bn1", 3);
    dc_module *body = dc_nn_sequential(net, "body");
    dc_nn_function(body, NULL, dc_relu);
    dc_nn_max_pool2d(body, NULL, 2, 2, 0);
    dc_nn_conv2d(body, NULL, 3, 2, 2, 1, 0, true);
    dc_nn_avg_pool2d(body, NULL, 2, 1, 0);
    dc_nn_function(net, "flatten", dc_flatten);
    dc_module *hidden = dc_nn_sequential(net, "hidden");
    dc_nn_function(hidden, NULL, dc_tanh);
    dc_nn_linear(hidden, NULL, 8, 5, false);
    dc_nn_batch_norm(hidden, NULL, 5);
    dc_nn_linear(net, "fc", 5, 3, true);
    return net;
}

/* A network at PyTorch's start, with an input for a batch and the loss of that. */
typedef struct {
    const char *name;
    dc_weight_file *expected;
    dc_module *net;
    dc_optimizer *optimizer;
    dc_tensor *images, *loss;
} run;

static run start(dc_tape *t, int kind) {
    run r = {.name = optimisers[kind],
             .expected = oracle_open(ORACLE_FOLDER "training.safetensors"),
             .net = network()};
    r.optimizer = kind < 2
                      ? dc_sgd_new(r.net, 1, 0.9 * kind, 0.1 * kind)
                      : (kind == 2 ? dc_adam_new : dc_adamw_new)(r.net, 1, 0.8, 0.99, 1e-3, 0.1);
    test_defer(free_optimizer, r.optimizer);
    dc_load(t, r.net, NULL, ORACLE_FOLDER "network.pt");
    test_expect_ok();
    return r;
}

static void record_step(dc_tape *t, run *r, int step) {
    const float *images = oracle_tensor(r->expected, "images.%d", step).values;
    r->images = dc_tensor_new(t, DC_SHAPE(BATCH, 8, 8, 2), images);
    r->loss = dc_cross_entropy(t, dc_forward(t, r->net, r->images), dc_labels(t, BATCH, 3, labels));
    dc_backward(t, r->loss);
    dc_optimizer_step(t, r->optimizer);
}

static void expect_loss(dc_tape *t, const run *r, int step) {
    test_expect_near(t, r->loss, oracle_tensor(r->expected, "%s.losses", r->name).values + step,
                     tolerance);
}

static void train(dc_tape *t, run *r, int first, int end) {
    for (int step = first; step < end; step++) {
        dc_optimizer_set_rate(t, r->optimizer, 0.1 / (1 + step));
        record_step(t, r, step);
        dc_optimizer_set_rate(t, r->optimizer, 99); /* which is too late for this step */
        expect_loss(t, r, step);
        dc_tape_flush(t);
    }
}

static void expect_trained(const run *r) {
    dc_tape *t = test_tape(DC_F32);
    int count = 0;
    for (const char *name; (name = dc_module_tensor_name(r->net, count)); count++)
        oracle_expect(t, dc_module_tensor(t, r->net, name),
                      oracle_tensor(r->expected, "%s.%s", r->name, name), tolerance, name);
    ck_assert_int_eq(count, 16);
    dc_module_train(r->net, false);
    test_argument images = oracle_tensor(r->expected, "images.0");
    oracle_expect(t, dc_forward(t, r->net, test_input(t, images.spec, images.values)),
                  oracle_tensor(r->expected, "%s.evaluated", r->name), tolerance, r->name);
}

START_TEST(training_follows_pytorchs) {
    dc_tape *t = test_tape(DC_F32);
    for (int kind = 0; kind < DC_COUNT(optimisers); kind++) {
        run r = start(t, kind);
        train(t, &r, 0, STEPS);
        expect_trained(&r);
    }
}
END_TEST

START_TEST(a_plan_follows_pytorchs) {
    for (int kind = 0; kind < DC_COUNT(optimisers); kind++) {
        dc_tape *t = dc_tape_new(test_device(DC_F32));
        run r = start(t, kind);
        record_step(t, &r, 0);
        dc_keep(r.loss);
        dc_plan *plan = test_plan_of(t);
        for (int step = 0; step < STEPS; step++) {
            dc_optimizer_set_rate(t, r.optimizer, 0.1 / (1 + step));
            dc_write(t, r.images, oracle_tensor(r.expected, "images.%d", step).values);
            dc_plan_run(plan);
            expect_loss(t, &r, step);
        }
        expect_trained(&r);
    }
}
END_TEST

START_TEST(training_resumes_from_a_file) {
    dc_tape *t = test_tape(DC_F32);
    for (int kind = 0; kind < DC_COUNT(optimisers); kind++) {
        run before = start(t, kind), after = start(t, kind);
        train(t, &before, 0, 2);
        dc_save(t, before.net, before.optimizer, test_path("saved.pt"));
        dc_load(t, after.net, after.optimizer, test_path("saved.pt"));
        train(t, &after, 2, STEPS);
        expect_trained(&after);
    }
}
END_TEST

START_TEST(a_file_that_does_not_fit_changes_nothing) {
    dc_tape *t = test_tape(DC_F32);
    run r = start(t, 2);
    const char *path = test_path("saved.pt");
    dc_save(t, r.net, NULL, path);
    dc_load(t, r.net, r.optimizer, path);
    test_expect_error("has no conv1.weight.moment1, which the optimiser needs");
    dc_save(t, dc_module_child(r.net, "fc"), r.optimizer, path);
    test_expect_error("module fc: the optimiser has parameters that are not within it");

    dc_module *other = new_root(0);
    dc_nn_conv2d(other, "conv1", 2, 3, 3, 1, 1, false);
    dc_tensor *weight = dc_module_tensor(t, other, "conv1.weight");
    dc_write(t, weight, test_random(54, 1));
    dc_load(t, other, NULL, path);
    test_expect_error("holds bn1.weight, which the module does not have");
    dc_nn_batch_norm(other, "bn1", 4);
    dc_load(t, other, NULL, path);
    test_expect_error("bn1.weight is f32[3], but the module needs f32[4]");
    test_expect_near(t, weight, test_random(54, 1), 0);
}
END_TEST

START_TEST(steps_after_the_first_take_no_more_memory) {
    dc_tape *t = test_tape(DC_F32);
    run r = start(t, 3);
    dc_optimizer_set_rate(t, r.optimizer, 1e-3);
    size_t allocated = 0;
    const void *address = NULL;
    for (int step = 0; step < 20; step++) {
        record_step(t, &r, 0);
        dc_tape_run(t);
        if (step) ck_assert_uint_eq(test_device(DC_F32)->allocated, allocated);
        if (step) ck_assert_ptr_eq(r.loss->storage->data, address);
        allocated = test_device(DC_F32)->allocated;
        address = r.loss->storage->data;
        ck_assert_int_eq(dc_tape_flush(t), DC_OK);
    }
}
END_TEST

static dc_tensor *apply(dc_tape *t, dc_tensor **x, const void *module) {
    return dc_forward(t, (dc_module *)module, x[0]);
}

START_TEST(batch_norms_gradient_is_its_slope) {
    dc_module *norm = dc_nn_batch_norm(new_root(0), NULL, 3);
    const test_argument x = {DC_SPEC(DC_F32, 2, 2, 2, 3), test_random(24, 1)};
    test_expect_gradients(apply, norm, &x, 1, 0.01f);
    dc_module_train(norm, false);
    test_expect_gradients(apply, norm, &x, 1, 0.01f);
}
END_TEST

enum { MASK_SIZE = 4000 };

/* Its gradient is the mask too. */
static dc_tensor *record_mask(dc_tape *t, uint64_t seed, dc_tensor **grad) {
    dc_module *net = new_root(seed);
    dc_nn_dropout(net, NULL, 0.2);
    dc_tensor *ones = dc_exp(t, dc_require_grad(t, dc_tensor_new(t, DC_SHAPE(MASK_SIZE), NULL)));
    dc_tensor *mask = dc_keep(dc_forward(t, net, ones));
    dc_backward(t, mask);
    *grad = dc_keep(dc_grad(ones));
    dc_module_train(net, false);
    ck_assert_ptr_eq(dc_forward(t, net, ones), ones);
    return mask;
}

static int count_equal(const float *a, const float *b) {
    int count = 0;
    for (int i = 0; i < MASK_SIZE; i++) count += a[i] == b[i];
    return count;
}

/* Counts are within five standard deviations. Two masks agree at 0.2^2 + 0.8^2 of their values. */
START_TEST(dropout_draws_a_new_mask_at_each_run_of_a_plan) {
    dc_tape *t = dc_tape_new(test_device(DC_F32)), *eager = test_tape(DC_F32);
    dc_tensor *grad, *mask = record_mask(t, 1, &grad);
    dc_plan *plan = test_plan_of(t);
    const float *masks[4], *zeros = test_alloc(MASK_SIZE, sizeof(float));
    for (int i = 0; i < DC_COUNT(masks); i++) {
        dc_plan_run(plan);
        masks[i] = test_read(t, mask);
        test_expect_near(t, grad, masks[i], 0);
        for (int j = 0; j < MASK_SIZE; j++) ck_assert(masks[i][j] == 0 || masks[i][j] == 1.25f);
        ck_assert_float_eq_tol(count_equal(masks[i], zeros), 0.2f * MASK_SIZE, 127);
        if (i) ck_assert_float_eq_tol(count_equal(masks[i], masks[i - 1]), 0.68f * MASK_SIZE, 148);
    }
    test_expect_near(eager, record_mask(eager, 1, &grad), masks[0], 0);
    dc_tape_flush(eager);
    const float *reseeded = test_read(eager, record_mask(eager, 2, &grad));
    ck_assert_float_eq_tol(count_equal(reseeded, masks[0]), 0.68f * MASK_SIZE, 148);
}
END_TEST

START_TEST(a_result_that_another_plan_overwrote_is_refused) {
    dc_tape *t = dc_tape_new(test_device(DC_F32)), *other = dc_tape_new(test_device(DC_F32));
    dc_tensor *x = dc_keep(dc_constant(t, 1));
    dc_keep(dc_constant(other, 2));
    dc_plan *first = test_plan_of(t), *second = test_plan_of(other);
    dc_plan_run(first);
    ck_assert_float_eq(dc_item(t, x), 1);
    dc_plan_run(second);
    ck_assert(isnan(dc_item(t, x)));
    test_expect_error("run the plan after any other");
    dc_tensor_new(t, DC_SHAPE(1), NULL);
    test_expect_error("takes no more tensors");
}
END_TEST

START_TEST(weights_start_uniform_within_pytorchs_bound) {
    enum { IN = 100, OUT = 40 };
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *w = dc_module_tensor(t, dc_nn_linear(new_root(3), NULL, IN, OUT, true), "weight");
    ck_assert_float_eq_tol(dc_item(t, dc_amax(t, dc_abs(t, w), DC_ALL_AXES, false)), 0.0995f,
                           5e-4f);
    ck_assert_float_eq_tol(dc_item(t, dc_mean(t, dc_abs(t, w), DC_ALL_AXES, false)), 0.05f, 3e-3f);
    ck_assert_float_eq_tol(dc_item(t, dc_mean(t, w, DC_ALL_AXES, false)), 0, 5e-3f);
}
END_TEST

static dc_tensor *scaled_residual(dc_tape *t, dc_module *m, dc_tensor *x, void *child) {
    dc_tensor *branch = dc_forward(t, dc_module_child(m, child), x);
    return dc_add(t, x, dc_mul(t, dc_module_tensor(t, m, "gain"), branch));
}

START_TEST(a_custom_module_trains_its_own_parameter) {
    dc_tape *t = test_tape(DC_F32);
    dc_module *net = new_root(0), *block = dc_nn_custom(net, "block", scaled_residual, "branch");
    dc_nn_function(block, "branch", dc_abs);
    dc_nn_parameter(block, "gain", DC_SHAPE(1), (float[]){2});
    dc_optimizer *sgd = test_defer(free_optimizer, dc_sgd_new(net, 0.5, 0, 0));
    dc_tensor *y = dc_forward(t, net, dc_tensor_new(t, DC_SHAPE(2), (float[]){-3, 4}));
    dc_optimizer_step(t, sgd);
    test_expect_error("call dc_backward first");
    dc_backward(t, y);
    dc_optimizer_step(t, sgd);
    test_expect_near(t, y, (float[]){3, 12}, 0);
    ck_assert_float_eq(dc_item(t, dc_module_tensor(t, net, "block.gain")), 2 - 0.5f * 7);
}
END_TEST

/* The ops themselves are checked against PyTorch elsewhere. */
START_TEST(modules_hand_their_tensors_and_settings_to_their_ops) {
    dc_tape *t = test_tape(DC_F32);
    dc_module *net = new_root(0);
    dc_nn_embedding(net, "table", 5, 6);
    dc_nn_conv2d_general(net, "conv", 6, 12, 3, 2, 2, 2, 3, false);
    dc_nn_group_norm(net, "norm", 4, 12, 0.5);
    dc_tensor *table = dc_module_tensor(t, net, "table.weight"),
              *weight = dc_module_tensor(t, net, "conv.weight");
    ck_assert(dc_spec_equal(table->spec, DC_SPEC(DC_F32, 5, 6)));
    ck_assert(dc_spec_equal(weight->spec, DC_SPEC(DC_F32, 12, 2, 3, 3)));
    dc_tensor *x =
        dc_tensor_new_as(t, DC_I32, DC_SHAPE(1, 3, 3), (int32_t[]){0, 4, 1, 2, 2, 3, 4, 0, 1});
    dc_tensor *y = dc_conv2d_general(t, dc_embedding(t, x, table), weight, NULL, 2, 2, 2, 3);
    test_expect_near(t, dc_forward(t, net, x),
                     test_read(t, dc_group_norm(t, y, 4, NULL, NULL, 0.5)), 1e-6f);
    ck_assert_ptr_null(dc_nn_conv2d_general(net, NULL, 6, 8, 3, 1, 1, 1, 3, false));
    test_expect_error("3 groups do not divide its 6 inputs and 8 outputs");
    ck_assert_ptr_null(dc_nn_self_attention(net, NULL, 10, 4));
    test_expect_error("4 heads do not divide a width of 10");
}
END_TEST

START_TEST(drop_path_drops_whole_samples) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *ones = dc_exp(t, dc_tensor_new(t, DC_SHAPE(MASK_SIZE, 2, 1), NULL));
    const float *y = test_read(t, dc_forward(t, dc_nn_drop_path(new_root(0), NULL, 0.2), ones));
    int dropped = 0;
    for (int i = 0; i < MASK_SIZE; i++) {
        ck_assert(y[2 * i] == y[2 * i + 1] && (y[2 * i] == 0 || y[2 * i] == 1.25f));
        dropped += y[2 * i] == 0;
    }
    ck_assert_float_eq_tol(dropped, 0.2f * MASK_SIZE, 127);
}
END_TEST

START_TEST(wrong_networks_are_named) {
    dc_tape *t = test_tape(DC_F32);
    dc_module *net = new_root(0), *inner = dc_nn_sequential(net, "inner");
    ck_assert_ptr_null(dc_sgd_new(net, 0.1, 0, 0));
    test_expect_error("the network: it has no parameters");
    dc_module *fc = dc_nn_linear(inner, "fc", 2, 3, true);
    dc_forward(t, net, dc_tensor_new(t, DC_SHAPE(1, 4), NULL));
    test_expect_error("module inner.fc: it needs an input whose last axis is 2, not f32[1,4]");
    ck_assert_ptr_null(dc_nn_sequential(inner, "fc"));
    test_expect_error("named \"fc\" already");
    ck_assert_ptr_null(dc_nn_sequential(inner, "a.b"));
    test_expect_error("has no dot");
    ck_assert_ptr_null(dc_nn_sequential(fc, NULL));
    test_expect_error("only a Sequential or a custom module has children");
    dc_module_tensor(t, net, "inner.fc.scale");
    test_expect_error("no tensor named \"inner.fc.scale\"");
    ck_assert_ptr_null(dc_adam_new(net, 0.1, 1, 0.9, 0, 0));
    test_expect_error("beta1 must be 0 or more and below 1");
    dc_forward(t, dc_nn_batch_norm(net, NULL, 3), dc_tensor_new(t, DC_SHAPE(1, 3), NULL));
    test_expect_error("more than one value for each channel");
    ck_assert_ptr_null(dc_nn_dropout(net, NULL, 1.5));
    test_expect_error("from 0 to 1, not 1.5");

    /* A whole program goes through after a failure, and reports the first. */
    net = new_root(0);
    dc_nn_linear(dc_nn_sequential(dc_nn_linear(net, NULL, 0, 2, true), NULL), NULL, 2, 2, true);
    dc_optimizer *none = dc_adamw_new(net, 0.1, 0.9, 0.999, 1e-8, 0);
    dc_backward(t, dc_forward(t, net, dc_constant(t, 1)));
    dc_optimizer_step(t, none);
    dc_save(t, net, none, test_path("never.pt"));
    ck_assert_int_eq(dc_tape_flush(t), DC_ERR_USAGE);
    test_expect_error("0.weight: axis 1 has the size 0");
    dc_forward(t, net, dc_constant(t, 1));
    test_expect_error("module 0: making it failed");
}
END_TEST

TEST_SUITE(modules, training_follows_pytorchs, a_plan_follows_pytorchs,
           training_resumes_from_a_file, a_file_that_does_not_fit_changes_nothing,
           steps_after_the_first_take_no_more_memory, batch_norms_gradient_is_its_slope,
           dropout_draws_a_new_mask_at_each_run_of_a_plan,
           a_result_that_another_plan_overwrote_is_refused,
           weights_start_uniform_within_pytorchs_bound, a_custom_module_trains_its_own_parameter,
           modules_hand_their_tensors_and_settings_to_their_ops, drop_path_drops_whole_samples,
           wrong_networks_are_named)
