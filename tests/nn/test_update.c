#include "support/tensors.h"

#include <math.h>

#include "nn/monitor.h"
#include "nn/parameters.h"
#include "nn/update.h"

/* A fully connected layer of widths that need padding, on one input. */
enum { IN = 2101, OUT = 3, PARTS = DC_WEIGHT + 1 };

typedef struct {
    dc_dtype dtype;
    bool normalised;
    dc_update_rule rule;
    dc_parameters all;
    dc_buffer *monitor;
    float *x, dy[8];
    double *value[PARTS], *first[PARTS], *second[PARTS]; /* the reference's */
} bench;

static int size_of(int part) {
    return part == DC_WEIGHT ? OUT * IN : OUT;
}

static void release(void *all) {
    dc_parameters_release(all);
}

static bench *new_bench(dc_dtype dtype, bool normalised, dc_update_rule rule) {
    bench *b = test_alloc(1, sizeof *b);
    *b = (bench){dtype, normalised, rule, {.device = test_device(dtype)}, .dy = {0.5f, -1, 2}};
    test_defer(release, &b->all);
    b->monitor = test_buffer(b->all.device, DC_MONITOR_SPEC, NULL);
    b->x = memcpy(test_alloc(IN + 8, sizeof(float)), test_random(IN, 7), IN * sizeof(float));
    dc_layer_options options = dc_square_layer(IN, OUT, 1);
    options.normalised = normalised;
    const dc_layer *layer = dc_parameters_add_layer(&b->all, options);
    dc_layer_add_moments(b->all.layers[0], &rule);
    for (int part = 0; part < PARTS; part++) {
        float *values = test_random(size_of(part), part);
        b->value[part] = test_alloc(size_of(part), sizeof(double));
        b->first[part] = test_alloc(size_of(part), sizeof(double));
        b->second[part] = test_alloc(size_of(part), sizeof(double));
        for (int i = 0; i < size_of(part); i++)
            b->value[part][i] = values[i] += part == DC_VARIANCE ? 1.5f : 0;
        dc_parameters_add(&b->all, (dc_parameter){.name = "", layer, part, .rows = OUT});
        dc_parameter_write(&b->all.items[part], DC_VALUES, values);
    }
    dc_parameters_fold(&b->all);
    return b;
}

/* Steps along the gradient of dy . y, and returns y as it was. */
static const float *step(bench *b, double rate, int steps_done, float loss) {
    dc_tape *t = test_tape(b->dtype);
    const dc_layer *layer = b->all.layers[0];
    dc_step_rates rates = dc_step_rates_at(&b->rule, rate, steps_done);
    dc_tensor *x = test_input(t, DC_SPEC(b->dtype, 1, layer->folded_weight.spec.dim[3]), b->x);
    dc_tensor *y = dc_dense(t, layer, x, false), *monitor = dc_input(t, b->monitor);
    dc_watch_losses(t, monitor, (dc_tensor *[]){test_input(t, DC_SPEC(DC_F32, 1), &loss)}, 1);
    dc_backward_from(t, y, test_input(t, y->spec, b->dy));
    dc_layer_update(t, layer, &b->rule, test_input(t, DC_STEP_RATES_SPEC, &rates), monitor);
    return test_read(t, y);
}

/* PyTorch's optimisers, as its documentation states them. */
static void reference_update(bench *b, int part, int i, double grad, double rate, int n) {
    const dc_update_rule *r = &b->rule;
    double *p = &b->value[part][i], *m = &b->first[part][i], *v = &b->second[part][i];
    double decay = part != DC_WEIGHT && b->normalised ? r->norm_weight_decay : r->weight_decay;
    if (r->kind == DC_SGD) {
        *m = r->momentum * *m + grad + decay * *p;
        *p -= rate * *m;
        return;
    }
    *p *= 1 - rate * decay;
    *m = r->momentum * *m + (1 - r->momentum) * grad;
    *v = r->beta2 * *v + (1 - r->beta2) * grad * grad;
    *p -= rate * *m / (1 - pow(r->momentum, n)) / (sqrt(*v / (1 - pow(r->beta2, n))) + r->eps);
}

/* A product and then a BatchNorm, with nothing folded. Returns y. */
static double reference_step(bench *b, int row, double rate, int n) {
    double z = 0, dy = b->dy[row], y = b->value[DC_SHIFT][row], slope = 1;
    for (int i = 0; i < IN; i++) z += b->value[DC_WEIGHT][row * IN + i] * b->x[i];
    if (b->normalised) {
        double sigma = sqrt(b->value[DC_VARIANCE][row] + 1e-5);
        double standard = (z - b->value[DC_MEAN][row]) / sigma;
        slope = b->value[DC_SCALE][row] / sigma;
        z = b->value[DC_SCALE][row] * standard;
        reference_update(b, DC_SCALE, row, dy * standard, rate, n);
    }
    reference_update(b, DC_SHIFT, row, dy, rate, n);
    for (int i = 0; i < IN; i++)
        reference_update(b, DC_WEIGHT, row * IN + i, dy * slope * b->x[i], rate, n);
    return y + z;
}

static void expect_reference_values(const bench *b) {
    for (int part = 0; part < PARTS; part++) {
        float *values = test_alloc(size_of(part), sizeof(float));
        dc_parameter_read(&b->all.items[part], DC_VALUES, values);
        for (int i = 0; i < size_of(part); i++)
            if (!(fabs(values[i] - b->value[part][i]) < 2e-5))
                ck_abort_msg("part %d, value %d is %g, not %g", part, i, values[i],
                             b->value[part][i]);
    }
}

static void expect_folded_values(const bench *b) {
    const dc_buffer *weight = &b->all.layers[0]->folded_weight;
    float *folded = test_alloc(dc_spec_count(weight->spec), sizeof(float));
    float *expected = test_alloc(IN, sizeof(float));
    dc_buffer_read(weight, folded);
    for (int row = 0; row < OUT; row++) {
        double s = b->value[DC_SCALE][row] / sqrt(b->value[DC_VARIANCE][row] + 1e-5);
        for (int i = 0; i < IN; i++)
            expected[i] = (b->normalised ? s : 1) * b->value[DC_WEIGHT][row * IN + i];
        test_expect_values(folded + row * weight->spec.dim[3], expected, IN,
                           b->dtype != DC_F32 ? 1.0f / 256 : 1e-4f);
    }
}

static const dc_update_rule sgd = {DC_SGD, 0.9f, .weight_decay = 0.1f, .norm_weight_decay = 0.3f};
static const dc_update_rule adamw = {DC_ADAMW, 0.8f, 0.99f, 1e-8f, 0.5f, 0};

START_TEST(three_steps_match_an_unfolded_reference) {
    TEST_EACH_DTYPE (dtype) {
        for (int variant = 0; variant < 4; variant++) {
            bench *b = new_bench(dtype, variant % 2, variant / 2 ? adamw : sgd);
            for (int n = 1; n <= 3; n++) {
                const float *y = step(b, 0.002 * n, n - 1, 0);
                for (int row = 0; row < OUT; row++) {
                    double expected = reference_step(b, row, 0.002 * n, n);
                    /* A small step rounds all of a bf16 row's weights the same way, so the errors
                     * add up. */
                    ck_assert_double_eq_tol(y[row], expected, dtype != DC_F32 ? IN / 1024.0 : 1e-3);
                }
                ck_assert_float_eq(y[OUT], 0); /* padding */
            }
            expect_reference_values(b); /* bf16 holds these gradients exactly */
            expect_folded_values(b);
        }
    }
}
END_TEST

START_TEST(layers_chosen_by_name_step_at_a_multiple_of_the_rate) {
    TEST_EACH_DTYPE (dtype) {
        bench *b = new_bench(dtype, true, adamw);
        b->all.items[DC_WEIGHT].name = "backbone.weight";
        dc_parameters_scale_rate(&b->all, "backbone.", 0.25f);
        dc_parameters_scale_rate(&b->all, "neck.", 3);
        step(b, 0.008, 0, 0);
        for (int row = 0; row < OUT; row++) reference_step(b, row, 0.002, 1);
        expect_reference_values(b);
    }
}
END_TEST

static dc_monitor read_monitor(const bench *b) {
    dc_monitor m;
    dc_buffer_read(b->monitor, &m);
    return m;
}

START_TEST(a_loss_that_is_not_finite_halts_this_step_and_later_ones) {
    bench *b = new_bench(DC_F32, true, sgd);
    step(b, 0, 0, 2.5f);
    ck_assert_float_eq(read_monitor(b).sums[0], 2.5f);
    step(b, 1, 1, NAN);
    step(b, 1, 2, 1);
    expect_reference_values(b);
    ck_assert_int_eq(read_monitor(b).steps, 2);
    ck_assert_int_eq(read_monitor(b).bad_loss, 1);
}
END_TEST

START_TEST(a_gradient_that_is_not_finite_never_reaches_the_weights) {
    for (int normalised = 0; normalised < 2; normalised++) {
        bench *b = new_bench(DC_F32, normalised, sgd);
        for (int row = 0; row < OUT; row++) b->dy[row] = INFINITY;
        step(b, 1, 0, 1);
        for (int row = 0; row < OUT; row++) b->dy[row] = 1;
        step(b, 1, 1, 1);
        expect_reference_values(b);
        ck_assert_int_eq(read_monitor(b).steps, 1);
        ck_assert_int_eq(read_monitor(b).bad_gradient, 1);
    }
}
END_TEST

START_TEST(weights_are_stored_channel_first_and_lie_channel_last) {
    dc_parameters *all = test_alloc(1, sizeof *all);
    all->device = test_device(DC_F32);
    test_defer(release, all);
    dc_layer_options options = {.in = 3, .out = 2, .kernel_height = 1, .kernel_width = 2};
    dc_parameter second_row = {"", dc_parameters_add_layer(all, options), DC_WEIGHT, 1, .rows = 1};
    const float stored[] = {1, 2, 10, 20, 100, 200};
    float again[6], lying[8 * 2 * 8];
    dc_parameter_write(&second_row, DC_VALUES, stored);
    dc_parameter_read(&second_row, DC_VALUES, again);
    test_expect_values(again, stored, 6, 0);
    dc_buffer_read(&second_row.layer->slots[DC_VALUES].weight, lying);
    int padded = all->device->channel_multiple;
    test_expect_values(lying + 2 * padded, (float[]){1, 10, 100, 0}, 4, 0);
    test_expect_values(lying + 3 * padded, (float[]){2, 20, 200, 0}, 4, 0);
}
END_TEST

TEST_SUITE(update, three_steps_match_an_unfolded_reference,
           layers_chosen_by_name_step_at_a_multiple_of_the_rate,
           a_loss_that_is_not_finite_halts_this_step_and_later_ones,
           a_gradient_that_is_not_finite_never_reaches_the_weights,
           weights_are_stored_channel_first_and_lie_channel_last)
