/* The example's vision transformer, and all that an optimiser can do to it, against PyTorch: see
 * tools/oracles/vit_fixtures.py. */
#include "autograd/oracle.h"

#include <math.h>

#include "../../examples/vit_network.h"

enum { BATCH = 4, STEPS = 3, BATCHES = 2, STRIDE = 13, TENSORS = 32 };

static float *pattern(int64_t count, int seed) {
    float *values = test_alloc(count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)((i * i * 31 + i * (2 * seed + 7) + seed) % 257) / 128 - 1;
    return values;
}

typedef struct {
    dc_module *net;
    dc_optimizer *optimizer;
    dc_plan *plan;
    dc_tape *tape; /* to read and write with */
    dc_tensor *images, *labels;
    dc_weight_file *expected;
} run;

static void release(void *argument) {
    run *r = argument;
    dc_plan_free(r->plan);
    dc_optimizer_free(r->optimizer);
    dc_module_free(r->net);
}

static run *start(dc_precision precision) {
    dc_tape *t = test_tape_at(precision);
    run *r = test_defer(release, test_alloc(1, sizeof *r));
    *r = (run){vit_new(dc_tape_device(t)), .tape = t,
               .expected = oracle_open(ORACLE_FOLDER "vit.safetensors")};
    for (int i = 0; i < TENSORS; i++) {
        const char *name = dc_module_tensor_name(r->net, i);
        dc_tensor *x = dc_module_tensor(t, r->net, name);
        float *values = pattern(dc_tensor_count(x), i);
        for (int j = 0; j < dc_tensor_count(x); j++)
            values[j] = values[j] / 8 + (float)(dc_tensor_rank(x) == 1 && strstr(name, "weight"));
        dc_write(t, x, values);
    }
    ck_assert_ptr_null(dc_module_tensor_name(r->net, TENSORS));
    r->optimizer = dc_adamw_new(r->net, 0.01, 0.8, 0.99, 1e-4, 2);
    dc_optimizer_layer_decay(r->optimizer, r->net, 0.5);
    dc_optimizer_group(r->optimizer, "*bias", 2, 1);
    dc_optimizer_group(r->optimizer, "embed.places", 1, 0);
    dc_optimizer_norm_decay(r->optimizer, 0);
    dc_optimizer_accumulate(r->optimizer, BATCHES);
    dc_optimizer_clip(r->optimizer, 0.5);
    dc_optimizer_average(r->optimizer, 0.25);
    test_expect_ok();
    return r;
}

static dc_tensor *record_loss(dc_tape *t, run *r) {
    r->images = dc_tensor_new(t, DC_SHAPE(BATCH, SIDE, SIDE, 3), NULL);
    r->labels = dc_labels(t, BATCH, CLASSES, NULL);
    return dc_cross_entropy(t, dc_forward(t, r->net, r->images), r->labels);
}

static void write_batch(dc_tape *t, const run *r, int batch) {
    int32_t labels[BATCH];
    for (int i = 0; i < BATCH; i++) labels[i] = (i + batch) % CLASSES;
    dc_write(t, r->images, pattern(dc_tensor_count(r->images), 100 + batch));
    dc_write(t, r->labels, labels);
}

/* The error's length, as a share of the expected values'. */
static void expect_close(const run *r, dc_tensor *x, const char *kind, const char *name,
                         double share) {
    test_argument expected = oracle_tensor(r->expected, "%s%s", kind, name);
    ck_assert_int_eq(dc_spec_count(expected.spec), DC_CEIL_DIV(dc_tensor_count(x), STRIDE));
    const float *values = test_read(r->tape, x);
    double error = 0, length = 0;
    for (int i = 0; i < dc_spec_count(expected.spec); i++) {
        error = hypot(error, values[i * STRIDE] - expected.values[i]);
        length = hypot(length, expected.values[i]);
    }
    ck_assert_msg(error <= share * length, "%s%s is off by %g", kind, name, error / length);
}

static void expect_values(const run *r, const char *kind, double share) {
    for (int i = 0; i < TENSORS; i++) {
        const char *name = dc_module_tensor_name(r->net, i);
        expect_close(r, dc_module_tensor(r->tape, r->net, name), kind, name, share);
    }
}

static const double shares[] = {[DC_PRECISION_FP32] = 1e-4,
                                [DC_PRECISION_TF32] = 1e-2,
                                [DC_PRECISION_BF16] = 0.08,
                                [DC_PRECISION_FP16] = 1e-2};

START_TEST(its_gradients_are_pytorchs) {
    for (dc_precision precision = 0; precision <= DC_PRECISION_FP16; precision++) {
        run *r = start(precision);
        dc_tape *t = r->tape;
        record_loss(t, r);
        write_batch(t, r, 0);
        dc_tensor *loss = dc_cross_entropy(t, dc_forward(t, r->net, r->images), r->labels);
        dc_backward(t, loss);
        expect_close(r, loss, "loss", "", shares[precision] / 10);
        for (int i = 0; i < TENSORS; i++) {
            const char *name = dc_module_tensor_name(r->net, i);
            expect_close(r, dc_grad(dc_module_tensor(t, r->net, name)), "grad.", name,
                         shares[precision]);
        }
    }
}
END_TEST

static void train(run *r, int first, int end) {
    dc_tape *t = dc_tape_new(dc_tape_device(r->tape));
    dc_minimize(t, r->optimizer, record_loss(t, r));
    ck_assert_msg(dc_plan_new(&r->plan, t) == DC_OK, "%s", dc_error(test_ctx()));
    for (int batch = first * BATCHES; batch < end * BATCHES; batch++) {
        write_batch(t, r, batch);
        dc_plan_run(r->plan);
    }
    test_expect_ok();
}

START_TEST(groups_accumulation_clipping_and_the_average_are_pytorchs) {
    for (dc_precision precision = 0; precision <= DC_PRECISION_FP16; precision++) {
        run *r = start(precision);
        train(r, 0, STEPS);
        expect_values(r, "trained.", shares[precision]);
        dc_optimizer_swap_average(r->tape, r->optimizer);
        expect_values(r, "average.", shares[precision]);
        dc_optimizer_swap_average(r->tape, r->optimizer);
        expect_values(r, "trained.", shares[precision]);
    }
}
END_TEST

static void expect_same(const run *a, const run *b) {
    for (int i = 0; i < TENSORS; i++) {
        const char *name = dc_module_tensor_name(a->net, i);
        test_expect_near(a->tape, dc_module_tensor(a->tape, a->net, name),
                         test_read(b->tape, dc_module_tensor(b->tape, b->net, name)), 0);
    }
}

START_TEST(it_resumes_bit_for_bit) {
    for (dc_precision precision = 0; precision <= DC_PRECISION_FP16; precision++) {
        run *whole = start(precision), *before = start(precision), *after = start(precision);
        train(whole, 0, STEPS + 1);
        train(before, 0, 2);
        dc_save(before->tape, before->net, before->optimizer, test_path("saved.pt"));
        dc_load(after->tape, after->net, after->optimizer, test_path("saved.pt"));
        train(after, 2, STEPS + 1);
        expect_same(whole, after);
        dc_optimizer_swap_average(whole->tape, whole->optimizer);
        dc_optimizer_swap_average(after->tape, after->optimizer);
        expect_same(whole, after);
    }
}
END_TEST

TEST_SUITE(transformer, its_gradients_are_pytorchs,
           groups_accumulation_clipping_and_the_average_are_pytorchs, it_resumes_bit_for_bit)
