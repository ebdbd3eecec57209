/* Against PyTorch: tools/oracles/torchscript_fixtures.py wrote the models and the values. */
#include "support/tensors.h"

#include <detc/script.h>
#include <stdio.h>

#include "autograd/core/op.h"
#include "io/weight_file.h"

#define FOLDER "tests/fixtures/script/"

enum { MOST_INPUTS = 3, MOST_OUTPUTS = 24 };

static void free_script(void *script) {
    dc_script_free(script);
}

static void free_file(void *file) {
    dc_weight_file_free(file);
}

static void free_optimizer(void *optimizer) {
    dc_optimizer_free(optimizer);
}

static void free_tape(void *t) {
    dc_tape_free(t);
}

typedef struct {
    dc_device *device;
    dc_script *script;
    dc_tape *t;
    dc_weight_file *expected;
    const char *name;
    dc_tensor *inputs[MOST_INPUTS], *outputs[MOST_OUTPUTS];
    int count;
} trial;

/* NULL if there is none. */
static const dc_weight *stored(const trial *c, const char *kind, int index, float **values) {
    char name[64];
    snprintf(name, sizeof name, index < 0 ? "%s.%s" : "%s.%s%d", c->name, kind, index);
    const dc_weight *w = dc_weight_file_find(c->expected, DC_WEIGHTS_MODEL, name);
    if (!w) return NULL;
    *values = test_alloc(w->count, sizeof **values);
    ck_assert(dc_weight_file_read(c->expected, w, *values) == DC_OK);
    return w;
}

/* `types` has a letter for each input: f for floats, i for ints, b for bools and - for none. */
static trial record(const char *file, const char *name, const char *types, dc_precision precision) {
    char path[128];
    snprintf(path, sizeof path, FOLDER "%s.pt", file);
    trial c = {test_device_at(precision), .name = name};
    c.script = test_defer(free_script, dc_script_open(c.device, path));
    ck_assert_msg(dc_weight_file_open_verbatim(test_ctx(), &c.expected, FOLDER "expected.pth") ==
                      DC_OK,
                  "%s", dc_error(test_ctx()));
    test_defer(free_file, c.expected);
    c.t = dc_tape_new(c.device);
    for (int i = 0; types[i]; i++) {
        float *values;
        const dc_weight *w = stored(&c, "input", i, &values);
        if (!w) continue;
        int dims[DC_MAX_RANK] = {0};
        for (int k = 0; k < w->rank; k++) dims[k] = (int)w->shape[k];
        dc_tensor *x = dc_tensor_new(c.t, w->rank, dims, values);
        c.inputs[i] = types[i] == 'f' ? x : dc_cast(c.t, x, DC_I32);
        dc_script_set_bool_input(c.script, i, types[i] == 'b');
    }
    c.count =
        dc_script_forward(c.t, c.script, (int)strlen(types), c.inputs, MOST_OUTPUTS, c.outputs);
    test_expect_ok();
    return c;
}

/* Runs it as one plan. */
static void expect_outputs(trial c, float tolerance) {
    for (int i = 0; i < c.count; i++) c.outputs[i] = dc_keep(dc_cast(c.t, c.outputs[i], DC_F32));
    dc_plan *plan;
    if (dc_plan_new(&plan, c.t) == DC_OK) dc_plan_run(test_defer(test_free_plan, plan));
    test_expect_ok();
    float *values;
    for (int i = 0; i < c.count; i++) {
        const dc_weight *w = stored(&c, "output", i, &values);
        ck_assert_ptr_nonnull(w);
        ck_assert_int_eq(dc_tensor_rank(c.outputs[i]), DC_MAX(w->rank, 1));
        for (int k = 0; k < w->rank; k++)
            ck_assert_msg(dc_tensor_dim(c.outputs[i], k) == w->shape[k], "%s: output %d", c.name,
                          i);
        test_expect_near(c.t, c.outputs[i], values, tolerance);
    }
    ck_assert_ptr_null(stored(&c, "output", c.count, &values));
}

static void expect_match(const char *file, const char *name, const char *types) {
    expect_outputs(record(file, name, types, DC_PRECISION_FP32), 1e-5f);
}

START_TEST(a_residual_network_matches) {
    expect_match("residual_traced", "residual", "f");
    expect_match("residual_scripted", "residual", "f");
    expect_match("residual_frozen", "residual", "f");
}
END_TEST

START_TEST(layers_with_unusual_options_match) {
    expect_match("layers_traced", "layers", "f");
    expect_match("layers_scripted", "layers", "f");
}
END_TEST

START_TEST(assorted_ops_match) {
    expect_match("assorted_traced", "assorted", "fi");
}
END_TEST

START_TEST(writing_to_a_view_changes_all_that_overlap_it) {
    expect_match("views_traced", "views", "f");
    expect_match("views_scripted", "views", "f");
}
END_TEST

START_TEST(a_transformer_encoder_matches) {
    expect_match("encoder_traced", "encoder", "f");
    expect_match("encoder_scripted", "encoder", "f");
    expect_match("encoder_scripted", "padded", "f-b");
    expect_match("fused_traced", "fused", "fb");
}
END_TEST

START_TEST(shapes_and_constants_decide_branches_and_loops) {
    expect_match("control_scripted", "tall", "ff");
    expect_match("control_scripted", "wide", "f");
    test_expect_text(test_notes(), "saved in training mode");
}
END_TEST

START_TEST(half_precisions_come_near) {
    const dc_precision precisions[] = {DC_PRECISION_BF16, DC_PRECISION_FP16};
    for (int i = 0; i < DC_COUNT(precisions); i++) {
        expect_outputs(record("residual_traced", "residual", "f", precisions[i]), 0.05f);
        expect_outputs(record("encoder_scripted", "padded", "f-b", precisions[i]), 0.05f);
        expect_outputs(record("layers_traced", "layers", "f", precisions[i]), 0.05f);
    }
}
END_TEST

START_TEST(gradients_reach_the_parameters) {
    const trial c = record("residual_traced", "residual", "f", DC_PRECISION_FP32);
    test_defer(free_tape, c.t);
    dc_backward(c.t, c.outputs[0]);
    dc_module *module = dc_script_module(c.script);
    float *expected = NULL;
    stored(&c, "gradient", -1, &expected);
    test_expect_near(c.t, dc_grad(dc_module_tensor(c.t, module, "stem.0.weight")), expected, 1e-5f);
    ck_assert_ptr_null(dc_grad(dc_module_tensor(c.t, module, "stem.1.running_var")));
}
END_TEST

/* With no gradient, a step of SGD only decays the weights. */
START_TEST(an_optimiser_tells_norms_from_other_layers) {
    const trial c = record("residual_traced", "residual", "f", DC_PRECISION_FP32);
    dc_module *module = dc_script_module(c.script);
    dc_optimizer *optimizer = test_defer(free_optimizer, dc_sgd_new(module, 1, 0, 0.5));
    test_defer(free_tape, c.t);
    dc_optimizer_norm_decay(optimizer, 0);
    dc_tensor *scale = dc_module_tensor(c.t, module, "stem.1.weight");
    dc_tensor *bias = dc_module_tensor(c.t, module, "fc.bias");
    const float *same = test_read(c.t, scale);
    float *halved = test_read(c.t, bias);
    for (int i = 0; i < dc_tensor_count(bias); i++) halved[i] /= 2;
    dc_minimize(c.t, optimizer, dc_mul(c.t, c.outputs[0], dc_constant(c.t, 0)));
    test_expect_near(c.t, scale, same, 0);
    test_expect_near(c.t, bias, halved, 1e-6f);
}
END_TEST

/* The batch is 2, and no weight has 2 rows. A GPU also pads the images' 3 channels. */
START_TEST(feature_maps_are_transposed_only_on_the_way_in) {
    const trial c = record("residual_traced", "residual", "f", DC_PRECISION_FP32);
    test_defer(free_tape, c.t);
    int moves = 0;
    const dc_node *node;
    for (int i = 0; (node = dc_tape_node(c.t, i)); i++)
        moves += strcmp(node->op->name, "rearrange") == 0 && node->out[0]->spec.dim[0] == 2;
    ck_assert_int_eq(moves, c.device->channel_multiple > 1 ? 2 : 1);
}
END_TEST

START_TEST(all_missing_ops_are_listed_once) {
    ck_assert_ptr_null(dc_script_open(test_device(DC_F32), FOLDER "missing.pt"));
    ck_assert_str_eq(dc_error(test_ctx()),
                     FOLDER "missing.pt: it uses what detc lacks: sort, erfinv, lgamma");
    dc_clear_error(test_ctx());
}
END_TEST

START_TEST(wrong_calls_are_errors) {
    const trial c = record("control_scripted", "wide", "f", DC_PRECISION_FP32);
    test_defer(free_tape, c.t);
    ck_assert_str_eq(dc_script_input_name(c.script, 1), "shift");
    ck_assert_ptr_null(dc_script_input_name(c.script, 2));
    ck_assert_int_eq(dc_script_forward(c.t, c.script, 1, c.inputs, 0, NULL), 2);
    ck_assert_int_eq(dc_script_forward(c.t, c.script, 0, NULL, 0, NULL), 0);
    test_expect_error("it needs the input x");
    dc_script_forward(c.t, c.script, 3, c.inputs, 0, NULL);
    test_expect_error("it takes 2 inputs at most, not 3");
    dc_script_forward(c.t, NULL, 1, c.inputs, 0, NULL);
    test_expect_error("the script is NULL");
    dc_script_forward(NULL, c.script, 1, c.inputs, 0, NULL);
    dc_forward(c.t, dc_script_module(c.script), dc_tensor_new(c.t, DC_SHAPE(1, 2, 3), NULL));
    test_expect_error("Control.forward: the model says: expected a matrix, not [1, 2, 3]");
    dc_script_open(c.device, FOLDER "expected.pth");
    test_expect_error("this file has no TorchScript code");
    dc_script_open(c.device, FOLDER "wide0.npy");
    test_expect_error("this is not a TorchScript file");
}
END_TEST

TEST_SUITE(script, a_residual_network_matches, layers_with_unusual_options_match,
           assorted_ops_match, writing_to_a_view_changes_all_that_overlap_it,
           a_transformer_encoder_matches, shapes_and_constants_decide_branches_and_loops,
           half_precisions_come_near, gradients_reach_the_parameters,
           an_optimiser_tells_norms_from_other_layers,
           feature_maps_are_transposed_only_on_the_way_in, all_missing_ops_are_listed_once,
           wrong_calls_are_errors)
