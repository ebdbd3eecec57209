/* Sparse layers together, in plans and in int8. tests/python/test_sparse.py compares a network with
 * spconv. */
#include "nn/sparse_support.h"

#include <math.h>

#include "autograd/core/op.h"

static dc_module *small_net(dc_device *device) {
    dc_module *net = test_defer(test_free_module, dc_module_new(device, 1));
    dc_nn_submanifold_conv(net, NULL, 5, 24, 3, INTS(3, 3, 3), NULL, true);
    dc_nn_batch_norm(net, NULL, 24);
    dc_nn_function(net, NULL, dc_relu);
    dc_nn_sparse_max_pool(net, NULL, 3, INTS(2, 2, 2), NULL, NULL, NULL, true, 0);
    dc_nn_submanifold_conv(net, NULL, 24, 32, 3, INTS(3, 3, 3), NULL, false);
    dc_nn_sparse_conv(net, NULL, 32, 48, 3, INTS(3, 3, 3), INTS(2, 2, 2), INTS(1, 1, 1), NULL, true,
                      0);
    dc_nn_function(net, NULL, dc_relu);
    dc_nn_sparse_inverse_conv(net, NULL, 48, 7, 3, INTS(3, 3, 3), true);
    return net;
}

START_TEST(layers_share_their_tables) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *x = random_sparse(t, (grid){3, {1, 4, 4, 4}}, 2, 2, 0);
    dc_tensor *w = random_param(t, DC_SPEC(DC_F32, 2, 3, 3, 3, 2), 0), *halves[2];
    const int before = count_nodes(t, "find_neighbours");
    for (int i = 0; i < 3; i++) x = dc_relu(t, dc_submanifold_conv(t, x, w, NULL, NULL));
    for (int i = 0; i < 2; i++)
        halves[i] = dc_sparse_conv(t, x, w, NULL, INTS(2, 2, 2), NULL, NULL, 0);
    dc_backward(t, dc_sparse_inverse_conv(t, dc_add(t, halves[0], halves[1]), w, NULL));
    test_expect_ok();
    ck_assert_int_eq(count_nodes(t, "find_neighbours") - before, 3); /* across, down and up */
}
END_TEST

/* On a GPU the later runs are one graph. The third has no sites. */
START_TEST(a_plan_repeats_bit_for_bit_and_takes_an_empty_input) {
    dc_device *device = test_device(test_on_gpu ? DC_F16 : DC_F32);
    dc_module *net = small_net(device);
    dc_tape *t = dc_tape_new(device);
    dc_tensor *x = random_sparse(t, (grid){3, {2, 12, 30, 30}}, 4, 5, 0), *count = NULL;
    for (int i = 0; !count; i++)
        if (dc_spec_equal(dc_tape_tensor(t, i)->spec, DC_SPEC(DC_I32, 1)))
            count = dc_tape_tensor(t, i);
    dc_tensor *y = dc_forward(t, net, x), *variance = dc_module_tensor(t, net, "1.running_var");
    dc_backward(t, dc_mul(t, y, y));
    dc_tensor *kept[] = {dc_keep(y), dc_keep(dc_grad(x)),
                         dc_keep(dc_grad(dc_module_tensor(t, net, "0.weight"))),
                         dc_keep(dc_grad(dc_module_tensor(t, net, "1.weight")))};
    dc_plan *plan = test_plan_of(t);
    const int32_t all = *(int32_t *)test_read(t, count);
    const float *first[DC_COUNT(kept)];
    for (int run = 0; run < 5; run++) {
        dc_write(t, count, INTS(run == 2 ? 0 : all));
        dc_plan_run(plan);
        for (int i = 0; i < DC_COUNT(kept); i++) {
            if (run == 0) first[i] = test_read(t, kept[i]);
            ck_assert(isnormal(first[i][0]));
            test_expect_near(t, kept[i],
                             run == 2 ? test_alloc(dc_tensor_count(kept[i]), 4) : first[i], 0);
        }
    }
    ck_assert(isnormal(*(float *)test_read(t, variance)));
    dc_write(t, count, INTS(-5));
    dc_plan_run(plan);
    dc_device_wait(device);
    test_expect_error("the count is -5");
}
END_TEST

START_TEST(an_int8_network_is_fused_and_close) {
    dc_device *device = test_device(DC_F32);
    dc_module *net = small_net(device);
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *x = random_sparse(t, (grid){3, {1, 8, 12, 12}}, 3, 5, 0);
    dc_write(t, dc_module_tensor(t, net, "1.weight"), test_random(24, 1));
    dc_write(t, dc_module_tensor(t, net, "1.bias"), test_random(24, 2));
    for (int i = 0; i < 20; i++) dc_forward(t, net, x);
    dc_module_train(net, false);
    dc_sparse_set_mode(net, DC_SPARSE_INT8);
    dc_forward(t, net, x);
    test_expect_error("module 0: to compute in int8, it must be calibrated first");
    dc_sparse_set_mode(net, DC_SPARSE_CALIBRATE);
    dc_tensor *exact = dc_forward(t, net, x);
    dc_sparse_set_mode(net, DC_SPARSE_INT8);
    dc_tensor *y = dc_forward(t, net, x), *zeros = dc_sub(t, exact, exact);
    const float error = dc_item(t, dc_mse_loss(t, y, exact));
    ck_assert(error > 0 && sqrtf(error / dc_item(t, dc_mse_loss(t, zeros, exact))) < 0.02f);
    ck_assert_int_eq(count_nodes(t, "to_int8"), 4 + 1); /* the weights, and the first input alone */
}
END_TEST

TEST_SUITE(sparse_networks, layers_share_their_tables,
           a_plan_repeats_bit_for_bit_and_takes_an_empty_input, an_int8_network_is_fused_and_close)
