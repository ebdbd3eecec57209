/* Sparse ops on small tensors, with values worked by hand, and the errors that they give. */
#include "nn/sparse_support.h"

#include <math.h>

#include "autograd/core/op.h"

static dc_tensor *ints(dc_tape *t, int rank, const int *dims, const int *values) {
    return dc_tensor_new_as(t, DC_I32, rank, dims, values);
}

/* One channel, on a 2D grid. */
static dc_tensor *small(dc_tape *t, int capacity, int count, const float *values, const int *at,
                        const int *shape) {
    dc_tensor *features = dc_require_grad(t, dc_tensor_new(t, DC_SHAPE(capacity, 1), values));
    return dc_sparse_tensor(t, features, ints(t, DC_SHAPE(capacity, 3), at),
                            ints(t, DC_SHAPE(1), &count), 3, shape);
}

static void expect_ints(dc_tape *t, const dc_tensor *x, const int *expected) {
    const int32_t *found = test_read(t, x);
    ck_assert_int_eq(memcmp(found, expected, dc_spec_size(x->spec)), 0);
}

/* tf32 would lose the last bits of both operands. */
START_TEST(fp32_keeps_its_precision) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *x = small(t, 1, 1, FLOATS(1.0001f), INTS(0, 0, 0), INTS(1, 1, 1));
    dc_tensor *w = test_param(t, DC_SPEC(DC_F32, 1, 1, 1, 1), FLOATS(3.0007f));
    dc_tensor *y = dc_submanifold_conv(t, x, w, NULL, NULL);
    dc_backward_from(t, y, test_input(t, y->spec, FLOATS(2.0003f)));
    test_expect_near(t, y, FLOATS(3.00100007f), 4e-7f);
    test_expect_near(t, dc_grad(w), FLOATS(2.00050003f), 4e-7f);
}
END_TEST

START_TEST(dense_tensors_go_both_ways) {
    dc_tape *t = test_tape(DC_F32);
    const float values[] = {0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, -2, 3, 4, 0, 0};
    dc_tensor *dense = test_param(t, DC_SPEC(DC_F32, 2, 2, 2, 2), values);
    dc_tensor *x = dc_sparse_from_dense(t, dense, 4), *back = dc_sparse_to_dense(t, x);
    dc_backward(t, back);
    expect_ints(t, dc_sparse_coordinates(t, x), INTS(0, 0, 1, 1, 0, 1, 1, 1, 0, -1, -1, -1));
    test_expect_near(t, x, FLOATS(1, 0, 0, -2, 3, 4, 0, 0), 0);
    test_expect_near(t, back, values, 0);
    test_expect_near(t, dc_grad(dense), FLOATS(0, 0, 1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 0, 0), 0);
    test_expect_near(t, dc_sparse_features(t, dc_exp(t, dc_sub(t, x, x))),
                     FLOATS(1, 1, 1, 1, 1, 1, 0, 0), 0);
}
END_TEST

START_TEST(a_sum_has_the_sites_of_either) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *a = small(t, 2, 2, FLOATS(1, 2), INTS(0, 0, 0, 0, 1, 1), INTS(1, 2, 2));
    dc_tensor *b = small(t, 2, 2, FLOATS(10, 20), INTS(0, 1, 1, 0, 0, 1), INTS(1, 2, 2));
    dc_tensor *sum = dc_sparse_to_dense(t, dc_sparse_add(t, a, b, 0));
    dc_backward_from(t, sum, test_input(t, sum->spec, FLOATS(5, 6, 7, 8)));
    test_expect_near(t, sum, FLOATS(1, 20, 0, 12), 0);
    test_expect_near(t, dc_grad(a), FLOATS(5, 8), 0);
    test_expect_near(t, dc_grad(b), FLOATS(8, 6), 0);
    dc_add(t, a, b);
    test_expect_error("add: two sparse tensors have different sites");
}
END_TEST

START_TEST(global_pools_take_each_sample) {
    const int at[] = {2, 0, 0, 0, 0, 0, 2, 0, 1, 0, 1, 1, 2, 1, 0, 1, 0, 0};
    for (int takes_max = 0; takes_max < 2; takes_max++) {
        dc_tape *t = test_tape(DC_F32);
        dc_tensor *x = small(t, 6, 5, FLOATS(4, -1, 1, -3, 4, 99), at, INTS(3, 2, 2));
        dc_tensor *y = (takes_max ? dc_sparse_global_max_pool : dc_sparse_global_avg_pool)(t, x);
        dc_backward_from(t, y, test_input(t, y->spec, FLOATS(2, 5, 6)));
        test_expect_near(t, y, takes_max ? FLOATS(-1, 0, 4) : FLOATS(-2, 0, 3), 0);
        test_expect_near(t, dc_grad(x),
                         takes_max ? FLOATS(3, 2, 0, 0, 3, 0) : FLOATS(2, 1, 2, 1, 2, 0), 0);
    }
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *x = random_sparse(t, (grid){2, {3, 1, 20, 30}}, 1, 5, 0);
    dc_tensor *dense = dc_reshape(t, dc_sparse_to_dense(t, x), DC_SHAPE(3, -1, 5));
    test_expect_near(t, dc_sparse_global_avg_pool(t, x), test_read(t, dc_mean(t, dense, 1, false)),
                     1e-6f);
    test_expect_near(t, dc_sparse_global_max_pool(t, x), test_read(t, dc_amax(t, dense, 1, false)),
                     0);
}
END_TEST

/* It is the BatchNorm of the rows in use, whatever the others and their gradients hold. */
START_TEST(batch_norm_counts_the_sites_alone) {
    for (int channels = 5; channels <= 16; channels += 11) {
        dc_tape *t = test_tape(DC_F32);
        const dc_spec vector = DC_SPEC(DC_F32, channels);
        dc_tensor *sparse = dc_exp(t, random_sparse(t, (grid){2, {1, 1, 80, 90}}, 2, channels, 0));
        const int count = (int)dc_item(t, dc_sparse_count(t, sparse));
        dc_tensor *x[] = {sparse,
                          test_param(t, DC_SPEC(DC_F32, count, channels), test_read(t, sparse))};
        dc_tensor *y[2], *scale[2], *variance[2], *losses[2];
        for (int i = 0; i < 2; i++) {
            scale[i] = random_param(t, vector, 1);
            variance[i] = test_input(t, vector, NULL);
            y[i] = dc_batch_norm(t, x[i], scale[i], random_param(t, vector, 2),
                                 test_input(t, vector, NULL), variance[i], true, 0.5, 1e-5);
            dc_tensor *dy = test_input(t, y[i]->spec, test_random(dc_tensor_count(y[i]), 3));
            losses[i] = dc_sum(t, dc_mul(t, y[i], dy), DC_ALL_AXES, false);
        }
        dc_backward(t, dc_add(t, losses[0], losses[1]));
        const int unused = dc_tensor_dim(sparse, 0) - count;
        test_expect_near(t, y[0], test_read(t, dc_pad(t, y[1], 0, 0, unused, 0)), 1e-5f);
        test_expect_near(t, dc_grad(x[0]), test_read(t, dc_pad(t, dc_grad(x[1]), 0, 0, unused, 0)),
                         1e-5f);
        test_expect_near(t, dc_grad(scale[0]), test_read(t, dc_grad(scale[1])), 1e-4f);
        test_expect_near(t, variance[0], test_read(t, variance[1]), 1e-5f);
    }
}
END_TEST

START_TEST(voxels_are_means_of_their_first_points) {
    dc_tape *t = test_tape(DC_F32);
    const float xyz[][3] = {{1.5f, 0, 2}, {-1, 0, 0}, {1, 0.5f, 3},  {NAN, 0, 0}, {1, 0, 2},
                            {1, 0, 2},    {2, 0, 0},  {-1.5f, 0, 0}, {0, 0, 0}};
    dc_tensor *points = test_param(t, DC_SPEC(DC_F32, 9, 3), xyz), *voxels, *lists;
    dc_tensor *samples = ints(t, DC_SHAPE(9), INTS(0, 0, 0, 0, 0, 1, 0, 0, 0));
    dc_tensor *x = dc_voxelize(t, points, ints(t, DC_SHAPE(1), INTS(8)), samples, 2,
                               FLOATS(-1, 0, 0, 2, 1, 4), FLOATS(1, 1, 2), 2, 4, &voxels, &lists);
    dc_backward(t, x);
    ck_assert(dc_sparse_dim(x, 1) == 2 && dc_sparse_dim(x, 2) == 1 && dc_sparse_dim(x, -1) == 3);
    expect_ints(t, dc_sparse_coordinates(t, x),
                INTS(0, 1, 0, 2, 0, 0, 0, 0, 1, 1, 0, 2, -1, -1, -1, -1));
    expect_ints(t, voxels, INTS(0, 1, 0, -1, 0, 2, -1, -1, -1));
    expect_ints(t, lists, INTS(0, 2, 1, -1, 5, -1, -1, -1));
    test_expect_near(t, x, FLOATS(1.25f, 0.25f, 2.5f, -1, 0, 0, 1, 0, 2, 0, 0, 0), 0);
    test_expect_near(t, dc_mean(t, dc_grad(points), 1, false),
                     FLOATS(0.5f, 1, 0.5f, 0, 0, 1, 0, 0, 0), 1e-6f);
}
END_TEST

/* Of 2^62 cells, the last site's index equals the first's in its low 32 bits. */
START_TEST(a_grid_may_be_vast) {
    enum { SIDE = 1 << 30 };
    dc_tape *t = test_tape(DC_F32);
    const int at[] = {3, SIDE - 1, SIDE - 1, 3, SIDE - 1, SIDE - 2, 3, SIDE - 5, SIDE - 1};
    dc_tensor *x = small(t, 3, 3, FLOATS(1, 10, 100), at, INTS(4, SIDE, SIDE));
    dc_tensor *w = dc_tensor_new(t, DC_SHAPE(1, 1, 3, 1), FLOATS(2, 3, 5));
    test_expect_near(t, dc_submanifold_conv(t, x, w, NULL, NULL), FLOATS(23, 35, 300), 0);
    dc_tensor *y = dc_sparse_max_pool(t, x, INTS(2, 2), NULL, NULL, NULL, 2);
    test_expect_near(t, y, FLOATS(10, 100), 0);
    expect_ints(t, dc_sparse_coordinates(t, y),
                INTS(3, SIDE / 2 - 1, SIDE / 2 - 1, 3, SIDE / 2 - 3, SIDE / 2 - 1));
    dc_sparse_to_dense(t, x);
    test_expect_error("sparse_to_dense: a tensor holds at most");
}
END_TEST

/* Errors */

static void expect_fault(dc_tape *t, dc_tensor *x, const char *text) {
    test_expect_ok();
    ck_assert_int_eq(dc_read(t, x, test_alloc(dc_tensor_count(x), sizeof(float))), DC_ERR_DATA);
    dc_tape_flush(t);
    test_expect_error(text);
}

START_TEST(bad_data_is_named) {
    dc_tape *t = test_tape(DC_F32);
    const int shape[] = {2, 40, 50}, two[] = {0, 1, 2, 1, 20, 20};
    expect_fault(t, small(t, 4, 4, NULL, INTS(0, 0, 0, 1, 2, 3, 1, 2, 3, 0, 0, 0), shape),
                 "sparse_tensor: rows 1 and 2 have the same coordinates, (1, 2, 3)");
    expect_fault(t, small(t, 3, 3, NULL, INTS(0, 0, 0, 1, 40, 3, 2, 0, 0), shape),
                 "row 1 is at (1, 40, 3), which is outside the grid of 2 x 40 x 50");
    expect_fault(t, small(t, 1, 1, NULL, INTS(-1, 0, 0), shape), "row 0 is at (-1, 0, 0)");
    expect_fault(t, small(t, 2, 3, NULL, two, shape),
                 "the count is 3, and must be from 0 to the 2");
    expect_fault(t, small(t, 2, -1, NULL, two, shape), "the count is -1");
    for (int size = 2; size <= 12; size += 10) {
        dc_tensor *w = dc_tensor_new(t, DC_SHAPE(1, size, size, 1), NULL);
        expect_fault(
            t, dc_sparse_conv(t, small(t, 2, 2, NULL, two, shape), w, NULL, NULL, NULL, NULL, 7),
            size == 2 ? "sparse_conv: its result on the grid of 2 x 39 x 49 has 8 sites, but a "
                        "capacity of 7"
                      : "has more than 45 sites, but a capacity of 7");
    }
    dc_tensor *points = dc_tensor_new(t, DC_SHAPE(2, 3), FLOATS(0, 0, 0, 1, 1, 1));
    expect_fault(t,
                 dc_voxelize(t, points, NULL, NULL, 1, FLOATS(0, 0, 0, 2, 2, 2), FLOATS(1, 1, 1), 1,
                             1, NULL, NULL),
                 "voxelize: its result on the grid of 1 x 2 x 2 x 2 has 2 sites");
    test_expect_near(t, small(t, 2, 2, FLOATS(1, 2), two, shape), FLOATS(1, 2), 0);
}
END_TEST

START_TEST(wrong_arguments_are_named) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *x = small(t, 1, 1, NULL, INTS(0, 0, 0), INTS(1, 4, 4));
    dc_tensor *w = dc_tensor_new(t, DC_SHAPE(1, 2, 2, 1), NULL);
    dc_submanifold_conv(t, dc_sparse_features(t, x), w, NULL, NULL);
    test_expect_error("expected a sparse tensor, not a plain f32[1,1]");
    dc_submanifold_conv(t, x, w, NULL, NULL);
    test_expect_error("a centred kernel has odd sizes, not 2");
    dc_submanifold_conv(t, x, dc_tensor_new(t, DC_SHAPE(1, 3, 3, 3, 1), NULL), NULL, NULL);
    test_expect_error("expected a weight [O,kh,kw,I] for a 2D grid");
    dc_sparse_conv(t, x, w, NULL, INTS(1, 0), NULL, NULL, 0);
    test_expect_error("there is no window of size 2, stride 0");
    dc_sparse_conv(t, x, w, NULL, NULL, NULL, INTS(4, 1), 0);
    test_expect_error("turns a side of 4 cells into 0");
    dc_sparse_conv(t, x, w, NULL, NULL, NULL, NULL, -1);
    test_expect_error("cannot be -1");
    dc_sparse_inverse_conv(t, x, w, NULL);
    test_expect_error("no convolution or pool made these sites");
    dc_sparse_inverse_conv(t, dc_sparse_max_pool(t, x, INTS(3, 3), NULL, NULL, NULL, 0), w, NULL);
    test_expect_error("has the size 2, but the one that made these sites had 3");
    dc_sparse_add(t, x, small(t, 1, 1, NULL, INTS(0, 0, 0), INTS(1, 4, 5)), 0);
    test_expect_error("different grids");
}
END_TEST

TEST_SUITE(sparse, fp32_keeps_its_precision, dense_tensors_go_both_ways,
           a_sum_has_the_sites_of_either, global_pools_take_each_sample,
           batch_norm_counts_the_sites_alone, voxels_are_means_of_their_first_points,
           a_grid_may_be_vast, bad_data_is_named, wrong_arguments_are_named)
