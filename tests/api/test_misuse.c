/* Mistakes that a program can make: each gives an error, and neither a crash nor a wrong value. */
#include "support/tensors.h"

#include <detc/detc.h>
#include <math.h>

static dc_module *new_linear(void) {
    dc_module *net = test_defer(test_free_module, dc_module_new(test_device(DC_F32), 0));
    dc_nn_linear(net, "fc", 2, 1, true);
    return net;
}

/* Every op, on whatever it is given. Each result is the placeholder, or NULL without a tape. */
static void call_ops(dc_tape *t, dc_tensor *x) {
    dc_tensor *(*const unary[])(dc_tape *, dc_tensor *) = {
        dc_sqrt, dc_exp,  dc_log,     dc_abs,    dc_relu,         dc_sigmoid,          dc_tanh,
        dc_gelu, dc_silu, dc_flatten, dc_detach, dc_require_grad, dc_global_avg_pool2d};
    dc_tensor *(*const binary[])(dc_tape *, dc_tensor *, dc_tensor *) = {
        dc_add, dc_sub, dc_mul, dc_div, dc_matmul, dc_mse_loss, dc_cross_entropy};
    dc_tensor *failed = dc_relu(t, x);
    ck_assert_int_eq(!failed, !t);
    for (int i = 0; i < DC_COUNT(unary); i++) ck_assert_ptr_eq(unary[i](t, x), failed);
    for (int i = 0; i < DC_COUNT(binary); i++) ck_assert_ptr_eq(binary[i](t, x, x), failed);
    dc_tensor *results[] = {dc_pow(t, x, 2),
                            dc_leaky_relu(t, x, 0.1),
                            dc_softmax(t, x, 0),
                            dc_log_softmax(t, x, 0),
                            dc_sum(t, x, 0, false),
                            dc_mean(t, x, 0, false),
                            dc_amax(t, x, 0, false),
                            dc_reshape(t, x, 1, NULL),
                            dc_permute(t, x, 1, NULL),
                            dc_transpose(t, x, 0, 0),
                            dc_linear(t, x, x, x),
                            dc_conv2d(t, x, x, x, 1, 0),
                            dc_max_pool2d(t, x, 1, 1, 0),
                            dc_avg_pool2d(t, x, 1, 1, 0),
                            dc_tensor_new(t, 1, NULL, NULL),
                            dc_labels(t, 1, 1, NULL),
                            dc_constant(t, 1),
                            dc_forward(t, NULL, x),
                            dc_module_tensor(t, NULL, NULL),
                            dc_custom_op(t, NULL, NULL, NULL, NULL, 1, NULL, 0, NULL, NULL, 0)};
    for (int i = 0; i < DC_COUNT(results); i++) ck_assert_ptr_eq(results[i], failed);
    dc_backward(t, x);
    dc_add_grad(t, x, x);
    dc_optimizer_step(t, NULL);
    ck_assert(isnan(dc_item(t, x)));
    const dc_status statuses[] = {
        dc_read(t, x, NULL),          dc_write(t, x, NULL), dc_save(t, NULL, NULL, NULL),
        dc_load(t, NULL, NULL, NULL), dc_tape_flush(t),     dc_optimizer_set_rate(t, NULL, 1)};
    for (int i = 0; i < DC_COUNT(statuses); i++) ck_assert_int_ne(statuses[i], DC_OK);
}

START_TEST(a_program_runs_to_its_end_without_its_device) {
    dc_device *device = dc_device_new(test_ctx(), 999);
    dc_tape *t = dc_tape_new(device);
    dc_module *net = dc_module_new(device, 0);
    ck_assert(!device && !t && !net);
    const void *made[] = {dc_nn_sequential(net, NULL),
                          dc_nn_linear(net, NULL, 1, 1, true),
                          dc_nn_conv2d(net, NULL, 1, 1, 1, 1, 0, true),
                          dc_nn_batch_norm(net, NULL, 1),
                          dc_nn_dropout(net, NULL, 0.5),
                          dc_nn_max_pool2d(net, NULL, 1, 1, 0),
                          dc_nn_avg_pool2d(net, NULL, 1, 1, 0),
                          dc_nn_function(net, NULL, dc_relu),
                          dc_nn_custom(net, NULL, NULL, NULL),
                          dc_module_child(net, "0"),
                          dc_module_tensor_name(net, 0),
                          dc_sgd_new(net, 1, 0, 0),
                          dc_adam_new(net, 1, 0, 0, 1, 0),
                          dc_adamw_new(net, 1, 0, 0, 1, 0),
                          dc_keep(NULL),
                          dc_grad(NULL)};
    for (int i = 0; i < DC_COUNT(made); i++) ck_assert_ptr_null(made[i]);
    dc_nn_parameter(net, "p", DC_SHAPE(1), NULL);
    dc_module_train(net, false);
    dc_backbone_output(net);
    dc_enable_grad(t, false);
    call_ops(t, NULL);
    dc_plan *plan;
    ck_assert_int_ne(dc_plan_new(&plan, t), DC_OK);
    ck_assert_int_ne(dc_plan_run(plan), DC_OK);
    ck_assert_int_ne(dc_device_wait(device), DC_OK);
    test_expect_error("GPU 999");
}
END_TEST

START_TEST(a_program_runs_to_its_end_without_its_context) {
    dc_ctx_on_note(NULL, NULL, NULL);
    dc_clear_error(NULL);
    ck_assert_int_eq(dc_ctx_status(NULL), DC_ERR_MEMORY);
    ck_assert_str_eq(dc_error(NULL), "out of memory");
    ck_assert_ptr_null(dc_device_new(NULL, DC_CPU));
    ck_assert_ptr_null(dc_detector_open(NULL, "a.pt", NULL, NULL, DC_CPU));
    ck_assert_int_ne(dc_register_backbone(NULL, NULL, NULL, NULL), DC_OK);
    ck_assert_int_eq(dc_config_int_or(NULL, NULL, 0, 9, 7), 7);
    ck_assert(dc_config_bool_or(NULL, NULL, true));
    ck_assert(isnan(dc_progress_number(NULL, NULL)));
}
END_TEST

START_TEST(a_null_tensor_or_name_is_an_error) {
    dc_tape *t = test_tape(DC_F32);
    call_ops(t, NULL);
    test_expect_error("relu: a tensor is NULL");
    dc_module *net = new_linear();
    dc_read(t, dc_constant(t, 1), NULL);
    test_expect_error("read: `values` is NULL");
    dc_module_child(net, NULL);
    test_expect_error("no child named");
    dc_module_tensor(t, net, dc_module_tensor_name(net, 99));
    test_expect_error("no tensor named");
    dc_save(t, net, NULL, NULL);
    test_expect_error("save: the path is NULL");
    dc_load(t, net, NULL, NULL);
    test_expect_error("load: the path is NULL");
}
END_TEST

static dc_tensor *scalar(dc_tape *t, float value) {
    return dc_tensor_new(t, DC_SHAPE(1), &value);
}

START_TEST(a_gradient_refuses_an_input_that_was_overwritten) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *w = dc_require_grad(t, scalar(t, 1)), *x = scalar(t, 2);
    dc_tensor *first = dc_mul(t, w, dc_detach(t, x));
    dc_write(t, x, (float[]){50});
    dc_backward(t, dc_add(t, first, dc_mul(t, w, x)));
    ck_assert(isnan(dc_item(t, dc_grad(w))));
    test_expect_error("mul: its gradient needs an input that has been overwritten");
}
END_TEST

START_TEST(a_gradient_that_does_not_need_the_input_is_right) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *w = dc_require_grad(t, scalar(t, 1)), *x = scalar(t, 2);
    dc_tensor *first = dc_pow(t, dc_add(t, w, x), 2);
    dc_write(t, x, (float[]){50});
    dc_backward(t, dc_add(t, first, dc_mul(t, w, x)));
    ck_assert_float_eq(dc_item(t, dc_grad(w)), 2 * (1 + 2) + 50);
}
END_TEST

static void free_optimizer(void *o) {
    dc_optimizer_free(o);
}

static dc_tensor *squared_bias(dc_tape *t, dc_module *net) {
    return dc_pow(t, dc_module_tensor(t, net, "fc.bias"), 2);
}

START_TEST(a_gradient_refuses_a_parameter_that_changed_in_any_way) {
    enum { BY_LOADING, BY_ANOTHER_TAPE, BY_A_PLAN, WAYS };
    dc_module *net = new_linear();
    dc_optimizer *sgd = test_defer(free_optimizer, dc_sgd_new(net, 0.1, 0, 0));
    for (int way = 0; way < WAYS; way++) {
        dc_tape *t = test_tape(DC_F32), *other = dc_tape_new(test_device(DC_F32));
        dc_tensor *loss = squared_bias(t, net);
        dc_save(t, net, NULL, test_path("net.pt"));
        dc_backward(other, squared_bias(other, net));
        dc_optimizer_step(other, sgd);
        dc_plan *plan = NULL;
        if (way == BY_LOADING) dc_load(t, net, NULL, test_path("net.pt"));
        if (way == BY_ANOTHER_TAPE) dc_tape_flush(other);
        if (way != BY_A_PLAN)
            dc_tape_free(other);
        else if (dc_plan_new(&plan, other) == DC_OK)
            dc_plan_run(plan);
        dc_plan_free(plan);
        test_expect_ok();
        dc_backward(t, loss);
        dc_tape_flush(t);
        test_expect_error("pow: its gradient needs an input that has been overwritten");
    }
}
END_TEST

TEST_SUITE(misuse, a_program_runs_to_its_end_without_its_device,
           a_program_runs_to_its_end_without_its_context, a_null_tensor_or_name_is_an_error,
           a_gradient_refuses_an_input_that_was_overwritten,
           a_gradient_that_does_not_need_the_input_is_right,
           a_gradient_refuses_a_parameter_that_changed_in_any_way)
