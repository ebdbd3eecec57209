#include "support/tensors.h"

#include <math.h>

#include "autograd/ops/ops.h"
#include "nn/module/fused_layer.h"
#include "nn/optim/optimizer.h"

/* A fully connected layer of widths that need padding, on one input. */
enum { IN = 2101, OUT = 3 };
enum { WEIGHT, SHIFT, SCALE, MEAN, VARIANCE, PARTS };

typedef struct {
    dc_update_rule rule;
    float decay, norm_decay;
} method;

typedef struct {
    dc_dtype dtype;
    bool normalised;
    method how;
    dc_module *net;
    const dc_layer *layer;
    dc_optimizer *optimizer;
    dc_buffer *monitor;
    float *x, dy[8];
    double *value[PARTS], *first[PARTS], *second[PARTS]; /* the reference's */
} bench;

static int size_of(int part) {
    return part == WEIGHT ? OUT * IN : OUT;
}

static void release(void *argument) {
    bench *b = argument;
    dc_optimizer_free(b->optimizer);
    dc_module_free(b->net);
}

static bench *new_bench(dc_dtype dtype, bool normalised, method how) {
    static const char *const names[] = {"weight", "shift", "scale", "mean", "variance"};
    dc_device *device = test_device(dtype); /* which must end after the bench */
    bench *b = test_defer(release, test_alloc(1, sizeof *b));
    *b = (bench){dtype, normalised, how, dc_module_new(device, 0), .dy = {0.5f, -1, 2}};
    b->monitor = test_buffer(device, dc_monitor_spec(1), NULL);
    b->x = memcpy(test_alloc(IN + 8, sizeof(float)), test_random(IN, 7), IN * sizeof(float));
    dc_layer_options options = dc_square_layer(IN, OUT, 1);
    options.normalised = normalised;
    const dc_layer *l = b->layer = dc_layer_new(b->net->store, options);
    const dc_entry *entries[] = {l->weight, l->bias, l->scale, l->mean, l->variance};
    for (int part = 0; part < PARTS && entries[part]; part++) {
        float *values = test_random(size_of(part), part);
        b->value[part] = test_alloc(size_of(part), sizeof(double));
        b->first[part] = test_alloc(size_of(part), sizeof(double));
        b->second[part] = test_alloc(size_of(part), sizeof(double));
        for (int i = 0; i < size_of(part); i++)
            b->value[part][i] = values[i] += part == VARIANCE ? 1.5f : 0;
        dc_parameter p = {.entry = entries[part], .spec = DC_SPEC(DC_F32, OUT)};
        if (part == WEIGHT)
            p = (dc_parameter){"", p.entry, DC_SPEC(DC_F32, OUT, IN), .layout = DC_CHANNELS_LAST};
        dc_module_add_parameter(b->net, names[part], p);
        dc_parameter_write(&p, &p.entry->values, values);
    }
    dc_parameters_refresh(b->net->store);
    b->optimizer =
        dc_optimizer_new(b->net, 0, (dc_optimizer_options){how.rule, .weight_decay = how.decay});
    dc_optimizer_norm_decay(b->optimizer, how.norm_decay);
    if (b->optimizer->loss_scale.data) dc_buffer_write(&b->optimizer->loss_scale, &(float){256});
    return b;
}

/* Steps along the gradient of dy . y while it watches `loss`, and returns y as it was. */
static const float *step(bench *b, float rate, float loss) {
    dc_tape *t = test_tape(b->dtype);
    dc_tensor *x = test_input(t, DC_SPEC(b->dtype, 1, b->layer->weight->values.spec.dim[3]), b->x);
    dc_tensor *y = dc_dense(t, b->layer, x, false),
              *watched = test_input(t, DC_SPEC(DC_F32, 1), &loss);
    dc_tensor *terms =
        dc_mul(t, dc_cast(t, y, DC_F32), test_input(t, dc_spec_as(y->spec, DC_F32), b->dy));
    dc_optimizer_minimize(t, b->optimizer, dc_sum(t, terms, DC_ALL_AXES, false),
                          test_input(t, DC_SPEC(DC_F32, 1), &rate),
                          &(dc_watch){&watched, 1, b->monitor, b->monitor});
    return test_read(t, y);
}

/* PyTorch's optimisers, as its documentation states them. */
static void reference_update(bench *b, int part, int i, double grad, double rate, int n) {
    const dc_update_rule *r = &b->how.rule;
    double *p = &b->value[part][i], *m = &b->first[part][i], *v = &b->second[part][i];
    double decay = part != WEIGHT && b->normalised ? b->how.norm_decay : b->how.decay;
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
    double z = 0, dy = b->dy[row], y = b->value[SHIFT][row], slope = 1;
    for (int i = 0; i < IN; i++) z += b->value[WEIGHT][row * IN + i] * b->x[i];
    if (b->normalised) {
        double sigma = sqrt(b->value[VARIANCE][row] + 1e-5);
        double standard = (z - b->value[MEAN][row]) / sigma;
        slope = b->value[SCALE][row] / sigma;
        z = b->value[SCALE][row] * standard;
        reference_update(b, SCALE, row, dy * standard, rate, n);
    }
    reference_update(b, SHIFT, row, dy, rate, n);
    for (int i = 0; i < IN; i++)
        reference_update(b, WEIGHT, row * IN + i, dy * slope * b->x[i], rate, n);
    return y + z;
}

static void expect_reference_values(const bench *b) {
    for (int part = 0; part < b->net->store->count; part++) {
        const dc_parameter *p = &b->net->store->items[part];
        float *values = test_alloc(size_of(part), sizeof(float));
        dc_parameter_read(p, &p->entry->values, values);
        for (int i = 0; i < size_of(part); i++)
            if (!(fabs(values[i] - b->value[part][i]) < 2e-5))
                ck_abort_msg("part %d, value %d is %g, not %g", part, i, values[i],
                             b->value[part][i]);
    }
}

static void expect_folded_values(const bench *b) {
    const dc_buffer *weight = &b->layer->weight->compute;
    float *folded = test_alloc(dc_spec_count(weight->spec), sizeof(float));
    float *expected = test_alloc(IN, sizeof(float));
    dc_buffer_read(weight, folded);
    for (int row = 0; row < OUT; row++) {
        double s = b->normalised ? b->value[SCALE][row] / sqrt(b->value[VARIANCE][row] + 1e-5) : 1;
        for (int i = 0; i < IN; i++) expected[i] = s * b->value[WEIGHT][row * IN + i];
        test_expect_values(folded + row * weight->spec.dim[3], expected, IN,
                           b->dtype != DC_F32 ? 1.0f / 256 : 1e-4f);
    }
}

static const method sgd = {{DC_SGD, .momentum = 0.9f}, 0.1f, 0.3f};
static const method adamw = {{DC_ADAMW, 0.8f, 0.99f, 1e-8f}, 0.5f, 0};

START_TEST(three_steps_match_an_unfolded_reference) {
    TEST_EACH_DTYPE (dtype) {
        for (int variant = 0; variant < 4; variant++) {
            bench *b = new_bench(dtype, variant % 2, variant / 2 ? adamw : sgd);
            for (int n = 1; n <= 3; n++) {
                const float *y = step(b, 0.002f * (float)n, 0);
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
        dc_optimizer_group(b->optimizer, "*", 0.5, 1);
        dc_optimizer_group(b->optimizer, "[ws]*", 0.5, 1);
        step(b, 0.008f, 0);
        for (int row = 0; row < OUT; row++) reference_step(b, row, 0.002, 1);
        expect_reference_values(b);
    }
}
END_TEST

static dc_monitor *read_monitor(const bench *b) {
    dc_monitor *m = test_alloc(1, dc_spec_size(b->monitor->spec));
    dc_buffer_read(b->monitor, m);
    return m;
}

START_TEST(a_loss_that_is_not_finite_halts_this_step_and_later_ones) {
    bench *b = new_bench(DC_F32, true, sgd);
    step(b, 0, 2.5f);
    ck_assert_float_eq(dc_monitor_sums(read_monitor(b))[0], 2.5f);
    step(b, 1, NAN);
    step(b, 1, 1);
    expect_reference_values(b);
    ck_assert_int_eq(read_monitor(b)->steps, 2);
    ck_assert_int_eq(read_monitor(b)->bad_loss, 1);
}
END_TEST

START_TEST(a_gradient_that_is_not_finite_never_reaches_the_weights) {
    for (int normalised = 0; normalised < 2; normalised++) {
        bench *b = new_bench(DC_F32, normalised, sgd);
        for (int row = 0; row < OUT; row++) b->dy[row] = INFINITY;
        step(b, 1, 1);
        for (int row = 0; row < OUT; row++) b->dy[row] = 1;
        step(b, 1, 1);
        expect_reference_values(b);
        ck_assert_int_eq(read_monitor(b)->steps, 1);
        ck_assert_int_eq(read_monitor(b)->bad_gradient, 1);
    }
}
END_TEST

START_TEST(weights_are_stored_channel_first_and_lie_channel_last) {
    dc_parameters *all = new_bench(DC_F32, false, sgd)->net->store;
    dc_layer_options options = {.in = 3, .out = 2, .kernel_height = 1, .kernel_width = 2};
    const dc_entry *e = dc_layer_new(all, options)->weight;
    dc_parameter second_row = {"", e, DC_SPEC(DC_F32, 1, 3, 1, 2), DC_CHANNELS_LAST,
                               .first_row = 1};
    const float stored[] = {1, 2, 10, 20, 100, 200};
    float again[6], lying[8 * 2 * 8];
    dc_parameter_write(&second_row, &e->values, stored);
    dc_parameter_read(&second_row, &e->values, again);
    test_expect_values(again, stored, 6, 0);
    dc_buffer_read(&e->values, lying);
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
