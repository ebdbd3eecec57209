/* For tests of ops. They run on the CPU, or on the GPU under --gpu, and the fixture frees what
 * they make. On the host, all their values are floats. */
#ifndef DC_TESTS_TENSORS_H
#define DC_TESTS_TENSORS_H

#include "support/test.h"

#include "autograd/core/tape.h"

/* The device at the precision whose feature maps have this type. */
dc_device *test_device(dc_dtype features);
dc_tape *test_tape(dc_dtype features);
dc_device *test_device_at(dc_precision precision);
dc_tape *test_tape_at(dc_precision precision);

/* Loops over the feature types of the device under test: f32, and on a GPU bf16 and f16 too. */
#define TEST_EACH_DTYPE(dtype)                                                                     \
    for (dc_dtype dtype = DC_F32; (dtype) <= (test_on_gpu ? DC_F16 : DC_F32); (dtype)++)

dc_buffer *test_buffer(dc_device *device, dc_spec spec, const void *values);
dc_tensor *test_input(dc_tape *t, dc_spec spec, const void *values);
dc_tensor *test_param(dc_tape *t, dc_spec spec, const void *values);

/* For test_defer. */
void test_free_module(void *module);
void test_free_plan(void *plan);
/* Fails the test if the tape cannot be planned. */
dc_plan *test_plan_of(dc_tape *t);
/* Runs the plan directly, then to list its ops, and last as a graph. A space follows each name. */
const char *test_steps_of(dc_tape *t, dc_plan *plan);
int test_step_count(const char *steps, const char *op);

/* Uniform in (-1, 1), and exact in bf16 and f16. */
float *test_random(int64_t count, uint64_t seed);

/* Reads x, failing the test with the context's message if there is one. */
void *test_read(dc_tape *t, const dc_tensor *x);

/* Each value is within tolerance * max(1, |expected|). */
void test_expect_values(const float *values, const float *expected, int64_t count, float tolerance);
void test_expect_near(dc_tape *t, const dc_tensor *x, const float *expected, float tolerance);
/* What rounding to the type allows for a short computation. */
float test_tolerance(dc_dtype dtype);

/* Compares the tape's gradients of a random weighting of forward(x) with central differences, in
 * f32. The function must be smooth within `step` of the values. */
typedef dc_tensor *test_forward_fn(dc_tape *t, dc_tensor **x, const void *user);
typedef struct {
    dc_spec spec;
    const float *values;
} test_argument;
void test_expect_gradients(test_forward_fn *forward, const void *user, const test_argument *x,
                           int count, float step);

#endif
