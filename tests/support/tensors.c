#include "support/tensors.h"

#include <detc/nn.h>
#include <math.h>

#include "autograd/core/launch.h"
#include "base/random.h"
#include "base/text/text.h"

static dc_device *devices[DC_PRECISION_FP16 + 1];

static void close_device(void *slot) {
    dc_device_close(*(dc_device **)slot);
    *(dc_device **)slot = NULL;
}

dc_device *test_device(dc_dtype features) {
    const dc_precision precisions[] = {DC_PRECISION_FP32, DC_PRECISION_BF16, DC_PRECISION_FP16};
    return test_device_at(precisions[features]);
}

dc_device *test_device_at(dc_precision precision) {
    dc_device **slot = &devices[precision];
    if (!*slot) {
        dc_device_options options = {
            .gpu = test_on_gpu ? 0 : DC_CPU, .precision = precision, .emulates_precision = true};
        ck_assert_msg(dc_device_open(test_ctx(), slot, options) == DC_OK, "%s",
                      dc_error(test_ctx()));
        test_defer(close_device, slot);
    }
    return *slot;
}

static void free_tape(void *t) {
    dc_tape_free(t);
}

dc_tape *test_tape(dc_dtype features) {
    return test_defer(free_tape, dc_tape_new(test_device(features)));
}

dc_tape *test_tape_at(dc_precision precision) {
    return test_defer(free_tape, dc_tape_new(test_device_at(precision)));
}

static void free_buffer(void *buffer) {
    dc_buffer_free(buffer);
}

dc_buffer *test_buffer(dc_device *device, dc_spec spec, const void *values) {
    dc_buffer *buffer = test_defer(free_buffer, test_alloc(1, sizeof *buffer));
    *buffer = dc_buffer_new(device, spec);
    if (values) dc_buffer_write(buffer, values);
    test_expect_ok();
    return buffer;
}

dc_tensor *test_input(dc_tape *t, dc_spec spec, const void *values) {
    return dc_input(t, test_buffer(dc_tape_device(t), spec, values));
}

dc_tensor *test_param(dc_tape *t, dc_spec spec, const void *values) {
    return dc_param(t, test_buffer(dc_tape_device(t), spec, values));
}

void test_free_module(void *module) {
    dc_module_free(module);
}

void test_free_plan(void *plan) {
    dc_plan_free(plan);
}

dc_plan *test_plan_of(dc_tape *t) {
    dc_plan *plan;
    ck_assert_msg(dc_plan_new(&plan, t) == DC_OK, "%s", dc_error(test_ctx()));
    return test_defer(test_free_plan, plan);
}

enum { STEPS_SIZE = 4096 };

static void add_step(void *steps, const char *op, double seconds) {
    (void)seconds;
    dc_append(steps, STEPS_SIZE, "%s ", op);
}

const char *test_steps_of(dc_tape *t, dc_plan *plan) {
    dc_device *device = dc_tape_device(t);
    char *steps = test_alloc(STEPS_SIZE, 1);
    dc_plan_run(plan);
    device->profiler = (dc_profiler){add_step, steps};
    dc_plan_run(plan);
    device->profiler = (dc_profiler){0};
    dc_plan_run(plan);
    test_expect_ok();
    return steps;
}

int test_step_count(const char *steps, const char *op) {
    int count = 0;
    for (const char *end; (end = strchr(steps, ' ')); steps = end + 1)
        count += (size_t)(end - steps) == strlen(op) && strncmp(steps, op, strlen(op)) == 0;
    return count;
}

float *test_random(int64_t count, uint64_t seed) {
    float *values = test_alloc(count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)(2 * (int)(dc_random_key(seed, i) % 256) - 255) / 256;
    return values;
}

void *test_read(dc_tape *t, const dc_tensor *x) {
    test_expect_ok();
    ck_assert_ptr_nonnull(x);
    void *values = test_alloc(dc_spec_count(x->spec), sizeof(float));
    dc_read(t, x, values);
    test_expect_ok();
    return values;
}

void test_expect_values(const float *values, const float *expected, int64_t count,
                        float tolerance) {
    for (int64_t i = 0; i < count; i++)
        if (!(fabsf(values[i] - expected[i]) <= tolerance * fmaxf(1, fabsf(expected[i]))))
            ck_abort_msg("value %lld of %lld is %.9g, not %.9g", (long long)i, (long long)count,
                         values[i], expected[i]);
}

void test_expect_near(dc_tape *t, const dc_tensor *x, const float *expected, float tolerance) {
    const float *values = test_read(t, x);
    test_expect_values(values, expected, dc_spec_count(x->spec), tolerance);
}

float test_tolerance(dc_dtype dtype) {
    return dtype == DC_BF16 ? 1e-2f : dtype == DC_F16 ? 2e-3f : 2e-5f;
}

/* The sum of weights * forward(x), on a tape of its own. */
static double evaluate(test_forward_fn *forward, const void *user, dc_buffer **buffers, int count,
                       const float *weights, float *y_values) {
    dc_tape *t = dc_tape_new(test_device(DC_F32));
    dc_tensor *x[DC_MAX_INPUTS];
    for (int i = 0; i < count; i++) x[i] = dc_input(t, buffers[i]);
    dc_tensor *y = forward(t, x, user);
    dc_read(t, y, y_values);
    double sum = 0;
    for (int64_t i = 0; i < dc_spec_count(y->spec); i++) sum += (double)weights[i] * y_values[i];
    dc_tape_free(t);
    test_expect_ok();
    return sum;
}

void test_expect_gradients(test_forward_fn *forward, const void *user, const test_argument *x,
                           int count, float step) {
    enum { PROBES = 48 };
    dc_tape *t = test_tape(DC_F32);
    dc_buffer *buffers[DC_MAX_INPUTS];
    dc_tensor *params[DC_MAX_INPUTS];
    for (int i = 0; i < count; i++) {
        buffers[i] = test_buffer(dc_tape_device(t), x[i].spec, x[i].values);
        params[i] = dc_param(t, buffers[i]);
    }
    dc_tensor *y = forward(t, params, user);
    const float *weights = test_random(dc_spec_count(y->spec), 99);
    dc_backward_from(t, y, test_input(t, y->spec, weights));
    float *y_values = test_read(t, y);

    bool any_slope = false;
    for (int i = 0; i < count; i++) {
        const float *grad = test_read(t, dc_grad(params[i]));
        float *values = test_read(t, params[i]);
        int64_t size = dc_spec_count(x[i].spec);
        for (int probe = 0; probe < DC_MIN(size, PROBES); probe++) {
            int64_t at = size <= PROBES ? probe : (int64_t)(dc_random_key(i, probe) % size);
            /* Every other probe moves on to a value that has a gradient, as most may have none. */
            while (size > PROBES && probe % 2 && grad[at] == 0 && at + 1 < size) at++;
            double sums[2];
            for (int side = 0; side < 2; side++) {
                values[at] = x[i].values[at] + (side ? step : -step);
                dc_buffer_write(buffers[i], values);
                sums[side] = evaluate(forward, user, buffers, count, weights, y_values);
            }
            values[at] = x[i].values[at];
            double slope = (sums[1] - sums[0]) / (2 * step);
            any_slope |= slope != 0;
            ck_assert_msg(fabs(slope - grad[at]) <= 2e-3 + 5e-3 * fabs(slope),
                          "argument %d, value %lld: the gradient is %g, but differences give %g", i,
                          (long long)at, grad[at], slope);
        }
        dc_buffer_write(buffers[i], values);
    }
    ck_assert_msg(any_slope, "the function is flat here, so this checks nothing");
}
