/* Backbones that are registered from outside the library. */
#include "engine/tiny.h"
#include "support/tensors.h"

#include <detc/extend.h>
#include <math.h>

#include "autograd/ops/ops.h"
#include "engine/setup/weights.h"
#include "engine/train/trainer.h"

enum { STAGES = 4 };

static dc_tensor *residual(dc_tape *t, dc_module *m, dc_tensor *x, void *user) {
    (void)user;
    dc_tensor *y = dc_forward(t, dc_module_child(m, "conv"), x);
    return dc_silu(t, dc_add(t, x, dc_forward(t, dc_module_child(m, "norm"), y)));
}

/* No width is a multiple of 4, and general ops stand between the convolutions. */
static void build(dc_module *net, dc_config *config, void *user) {
    (void)user;
    int width = config ? dc_config_int_or(config, "width", 1, 64, 5) : 5;
    dc_nn_conv2d(net, "stem", 3, width, 2, 2, 0, true);
    dc_nn_function(net, NULL, dc_relu);
    dc_backbone_output(dc_nn_max_pool2d(net, NULL, 3, 2, 1));
    for (int s = 1; s < STAGES; s++, width += 4) {
        dc_module *stage = dc_nn_sequential(net, NULL);
        dc_nn_conv2d(stage, NULL, width, width + 4, 3, 2, 1, false);
        dc_nn_batch_norm(stage, NULL, width + 4);
        dc_nn_function(stage, NULL, dc_relu);
        dc_module *block = dc_nn_custom(stage, "block", residual, NULL);
        dc_nn_conv2d(block, "conv", width + 4, width + 4, 1, 1, 0, false);
        dc_nn_batch_norm(block, "norm", width + 4);
        dc_backbone_output(stage);
    }
}

/* What a detector's own layers cannot express. */
static dc_tensor *scaled(dc_tape *t, dc_module *m, dc_tensor *x, void *user) {
    (void)user;
    dc_tensor *y = dc_forward(t, dc_module_child(m, "branch"), x);
    return dc_add(t, x, dc_mul(t, dc_module_tensor(t, m, "gain"), y));
}

static void build_modern(dc_module *net, dc_config *config, void *user) {
    (void)config, (void)user;
    for (int s = 0, in = 3; s < STAGES; s++, in = 8) {
        dc_nn_conv2d(net, NULL, in, 8, s ? 2 : 4, s ? 2 : 4, 0, false);
        dc_nn_batch_norm(net, NULL, 8);
        dc_module *block = dc_nn_custom(net, NULL, scaled, NULL);
        dc_module *branch = dc_nn_sequential(block, "branch");
        dc_nn_layer_norm(branch, "norm", 8, 1e-6);
        dc_nn_linear(branch, "fc", 8, 8, true);
        dc_nn_function(branch, NULL, dc_gelu);
        dc_nn_drop_path(branch, NULL, 0.3);
        dc_nn_parameter(block, "gain", DC_SHAPE(1), (float[]){0.5f});
        dc_backbone_output(block);
    }
}

static const char *const faults[] = {
    "Faulty has 0 outputs",
    "module backbone.0.0: only a backbone's own children",
    "module backbone.0.0: it needs an input whose last axis is 4",
    "module backbone.0: a backbone's values belong to its detector",
};

static void build_faulty(dc_module *net, dc_config *config, void *fault) {
    (void)config;
    dc_module *stage = dc_nn_sequential(net, NULL);
    if (*(int *)fault != 0) dc_backbone_output(stage);
    switch (*(int *)fault) {
    case 1: dc_backbone_output(dc_nn_sequential(stage, NULL)); break;
    case 2: dc_nn_conv2d(stage, NULL, 4, 3, 1, 1, 0, true); break;
    case 3: dc_sgd_new(stage, 1, 0, 0);
    }
}

static int fault;

static void register_once(void) {
    static bool done;
    if (done) return;
    done = true;
    dc_register_backbone(test_ctx(), "Odd", build, NULL);
    dc_register_backbone(test_ctx(), "Modern", build_modern, NULL);
    dc_register_backbone(test_ctx(), "Faulty", build_faulty, &fault);
    test_expect_ok();
}

#define ODD "model.backbone.type=Odd", "model.backbone.base_channels=null"

/* The same modules as a network of their own, with no value at the one that it starts with. */
static dc_module *save_plain(const char *path) {
    dc_tape *t = test_tape(DC_F32);
    dc_module *root = test_defer(test_free_module, dc_module_new(test_device(DC_F32), 1));
    dc_module *net = dc_nn_sequential(root, "backbone");
    build(net, NULL, NULL);
    const char *name;
    for (int i = 0; (name = dc_module_tensor_name(net, i)); i++) {
        dc_tensor *x = dc_module_tensor(t, net, name);
        float *values = test_read(t, x), *noise = test_random(dc_tensor_count(x), i);
        for (int j = 0; j < dc_tensor_count(x); j++) values[j] += noise[j] / 8;
        dc_write(t, x, values);
    }
    dc_module_train(net, false);
    dc_save(t, root, NULL, path);
    test_expect_ok();
    return net;
}

/* The error's length, as a share of the expected tensor's. */
static void expect_close(dc_tape *t, const dc_tensor *x, const float *expected, double share) {
    const float *values = test_read(t, x);
    double error = 0, length = 0;
    for (int i = 0; i < dc_tensor_count(x); i++) {
        error = hypot(error, values[i] - expected[i]);
        length = hypot(length, expected[i]);
    }
    ck_assert_double_lt(error, share * length);
}

START_TEST(a_backbone_computes_what_its_modules_do) {
    register_once();
    const char *path = test_path("plain.pt");
    dc_module *plain = save_plain(path);
    const dc_spec spec = DC_SPEC(DC_F32, 2, 64, 32, 3);
    const float *images = test_random(dc_spec_count(spec), 1);
    dc_tape *reference = test_tape(DC_F32);
    dc_tensor *x = dc_require_grad(reference, test_input(reference, spec, images));
    dc_tensor *expected = dc_forward(reference, plain, x);
    dc_backward(reference, expected);

    TEST_EACH_DTYPE (dtype) {
        dc_config *config = tiny_setup(ODD)->config;
        dc_model model = {.parameters = {test_device(dtype), .of_detector = true}};
        model.root = dc_module_root(&model.parameters);
        dc_pyramid_spec widths;
        dc_builder b = dc_scope((dc_builder){config, model.root, &model.facts}, "backbone");
        dc_backbone built =
            dc_build_backbone(dc_section(dc_section(b, "model"), "backbone"), &widths);
        model.facts.pretrained = path;
        dc_weights_initialise(&model, 0);
        test_expect_ok();
        ck_assert_int_eq(widths.count, STAGES);
        for (int s = 0; s < STAGES; s++) ck_assert_int_eq(widths.width[s], 5 + 4 * s);

        dc_tape *t = test_tape(dtype);
        dc_tensor *input = test_param(t, spec, images);
        dc_spec padded = DC_SPEC(dtype, 2, 64, 32, test_device(dtype)->channel_multiple);
        dc_pyramid maps = built.is->forward(built.self, t, dc_rearrange(t, input, NULL, padded));
        dc_tensor *y = dc_rearrange(t, maps.level[STAGES - 1], NULL, expected->spec);
        dc_backward(t, y);
        /* In bf16, a rounding may move a maximum or a ReLU's corner, and so a whole gradient. */
        expect_close(t, y, test_read(reference, expected), dtype != DC_F32 ? 0.05 : 1e-5);
        expect_close(t, dc_grad(input), test_read(reference, dc_grad(x)),
                     dtype != DC_F32 ? 0.4 : 1e-5);
        dc_parameters_release(&model.parameters);
    }
}
END_TEST

START_TEST(a_config_names_it_and_training_moves_what_is_not_frozen) {
    register_once();
    dc_setup *before = tiny_setup(ODD, "model.backbone.width=6");
    dc_setup *after = tiny_setup(ODD, "model.backbone.width=6", "model.backbone.frozen_stages=2");
    dc_weights_initialise(before->model, 0);
    dc_train_on(after, &(dc_train_options){.work_dir = test_path("w")});
    test_expect_ok();
    ck_assert_int_eq(after->model->parameters.items->spec.dim[0], 6);
    const char *const kept[] = {"backbone.stem.", "backbone.3.", "backbone.4.1.running_"};
    const char *const moved[] = {"backbone.4.0.weight", "backbone.5.block.norm.bias"};
    for (int i = 0; i < DC_COUNT(kept); i++)
        ck_assert_msg(tiny_values_agree(before->model, after->model, kept[i]), "%s", kept[i]);
    for (int i = 0; i < DC_COUNT(moved); i++)
        ck_assert_msg(!tiny_values_agree(before->model, after->model, moved[i]), "%s", moved[i]);
}
END_TEST

#define MODERN                                                                                     \
    "model.backbone.type=Modern", "model.backbone.base_channels=null",                             \
        "model.backbone.norm_eval=false"

static dc_setup *trained(dc_setup *setup, const char *folder) {
    dc_train_on(setup, &(dc_train_options){.work_dir = test_path("%s", folder), .resume = true});
    test_expect_ok();
    return setup;
}

START_TEST(any_module_trains_in_a_backbone_and_resumes_exactly) {
    register_once();
    dc_setup *start = tiny_setup(MODERN),
             *whole = trained(tiny_setup(MODERN, "val_period=1"), "whole");
    dc_weights_initialise(start->model, 0);
    const char *const moved[] = {"backbone.1.running_mean", "backbone.1.num_batches_tracked",
                                 "backbone.2.gain", "backbone.5.branch.norm.bias",
                                 "backbone.8.branch.fc.weight"};
    for (int i = 0; i < DC_COUNT(moved); i++)
        ck_assert_msg(!tiny_values_agree(start->model, whole->model, moved[i]), "%s", moved[i]);
    trained(tiny_setup(MODERN, "total_epochs=1"), "halves");
    ck_assert(tiny_values_agree(whole->model, trained(tiny_setup(MODERN), "halves")->model, ""));
}
END_TEST

static void expect_refusal(const char *type, const char *text) {
    const char *overrides[] = {type, "model.backbone.base_channels=null"};
    dc_setup *setup;
    dc_setup_options options = {.config_path = "tests/engine/tiny.json",
                                .overrides = overrides,
                                .override_count = DC_COUNT(overrides),
                                .gpu = DC_CPU};
    ck_assert_int_ne(dc_setup_new(test_ctx(), &setup, &options), DC_OK);
    test_expect_error(text);
}

START_TEST(a_faulty_backbone_is_refused) {
    register_once();
    dc_register_backbone(test_ctx(), "resnet50", build, NULL);
    test_expect_error("a backbone named \"resnet50\" already");
    expect_refusal("model.backbone.type=Even", "Odd, Modern, Faulty");
    for (fault = 0; fault < DC_COUNT(faults); fault++)
        expect_refusal("model.backbone.type=Faulty", faults[fault]);
}
END_TEST

TEST_SUITE(custom_backbone, a_backbone_computes_what_its_modules_do,
           a_config_names_it_and_training_moves_what_is_not_frozen,
           any_module_trains_in_a_backbone_and_resumes_exactly, a_faulty_backbone_is_refused)
