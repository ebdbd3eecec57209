/* Accumulation and clipping, against what single plain steps do to the stored parameters. */
#include "tiny.h"

#include <math.h>

#include "engine/train/stepper.h"
#include "engine/train/training_data.h"
#include "support/tensors.h"

/* A step then subtracts just the gradient. */
#define PLAIN "optimizer.momentum=0", "optimizer.weight_decay=0", "data.batch_size=1"

typedef struct {
    dc_setup *setup;
    dc_training_data data;
    dc_stepper *stepper;
    dc_loader *loader;
    dc_batch images;
    int64_t count; /* of stored values */
} bench;

static void release(void *argument) {
    bench *b = argument;
    dc_loader_free(b->loader);
    dc_stepper_free(b->stepper);
    dc_training_data_release(&b->data);
}

/* BatchNorm starts as the identity or as zero, where folding would go untested. */
static void vary_norms(const dc_parameters *all) {
    for (const dc_parameter *p = all->items; p < all->items + all->count; p++) {
        if (!p->entry->of_norm) continue;
        float *values = test_random(p->spec.dim[0], p - all->items);
        for (int i = 0; i < p->spec.dim[0]; i++)
            values[i] = values[i] / 4 + (strstr(p->name, "running_var") ? 2 : 0.5f);
        dc_parameter_write(p, &p->entry->values, values);
    }
    dc_parameters_refresh(all);
}

static bench *new_bench(dc_setup *setup) {
    bench *b = test_defer(release, test_alloc(1, sizeof *b));
    b->setup = setup;
    dc_training_data_open(&b->data, setup);
    dc_setup_start_weights(setup, b->data.set);
    vary_norms(&setup->model->parameters);
    b->stepper = dc_stepper_new(setup, b->data.set, &b->data.selection);
    dc_loader_options options = {
        .count = 2, .batch_size = 2, .transform = setup->settings.train.transform};
    ck_assert(dc_loader_new(test_ctx(), &b->loader, b->data.set, &options) == DC_OK);
    ck_assert(dc_loader_next(test_ctx(), b->loader, &b->images));
    for (int i = 0; i < setup->model->parameters.count; i++)
        b->count += dc_spec_count(setup->model->parameters.items[i].spec);
    return b;
}

static float *read_values(const bench *b) {
    const dc_parameters *all = &b->setup->model->parameters;
    float *values = test_alloc(b->count, sizeof *values), *to = values;
    for (const dc_parameter *p = all->items; p < all->items + all->count; p++) {
        dc_parameter_read(p, &p->entry->values, to);
        to += dc_spec_count(p->spec);
    }
    test_expect_ok();
    return values;
}

static void queue(const bench *b, int image, double rate) {
    dc_stepper_step(b->stepper, (dc_batch){&b->images.samples[image], 1}, rate);
}

/* Of one step on the images from `first` on. Two idle steps before it make it a graph's replay. */
static const float *gradient(const bench *b, int first) {
    float *values = read_values(b);
    for (int step = 0; step < 3; step++)
        for (int i = 0; i < b->setup->settings.grad_accum; i++) queue(b, first + i, step == 2);
    const float *after = read_values(b);
    for (int64_t i = 0; i < b->count; i++) values[i] -= after[i];
    return values;
}

static double norm_of(const float *values, int64_t count) {
    double square = 0;
    for (int64_t i = 0; i < count; i++) square += (double)values[i] * values[i];
    return sqrt(square);
}

static double total_loss(const bench *b) {
    dc_loss_sums sums = dc_stepper_take_losses(b->stepper);
    ck_assert_int_eq(sums.steps, 3);
    double total = 0;
    for (int i = 0; i < sums.count; i++) total += sums.sum[i];
    return total;
}

START_TEST(accumulation_takes_the_mean) {
    bench *a = new_bench(tiny_setup(PLAIN)), *b = new_bench(tiny_setup(PLAIN));
    bench *both = new_bench(tiny_setup(PLAIN, "grad_accum=2", "gpu.bucket_mib=0.2"));
    const float *first = gradient(a, 0), *second = gradient(b, 1);
    float *mean = test_alloc(a->count, sizeof *mean);
    for (int64_t i = 0; i < a->count; i++) mean[i] = (first[i] + second[i]) / 2;
    ck_assert_double_gt(norm_of(mean, a->count), 0.1);
    test_expect_values(gradient(both, 0), mean, a->count, 1e-6f);
    ck_assert_double_eq_tol(total_loss(both), (total_loss(a) + total_loss(b)) / 2, 1e-4);
}
END_TEST

START_TEST(clipping_limits_the_norm_of_the_stored_gradients) {
    bench *b = new_bench(tiny_setup(PLAIN));
    const float *whole = gradient(b, 0);
    test_expect_values(gradient(new_bench(tiny_setup(PLAIN, "optimizer.clip_norm=1e6")), 0), whole,
                       b->count, 0);
    double norm = norm_of(whole, b->count);
    ck_assert_double_gt(norm, 1);
    float *scaled = test_alloc(b->count, sizeof *scaled);
    for (int64_t i = 0; i < b->count; i++) scaled[i] = (float)(whole[i] * 0.5 / norm);
    const float *clipped = gradient(new_bench(tiny_setup(PLAIN, "optimizer.clip_norm=0.5")), 0);
    test_expect_values(clipped, scaled, b->count, 1e-6f);
    ck_assert_double_eq_tol(norm_of(clipped, b->count), 0.5, 1e-5);
}
END_TEST

/* The backbone's layers are its stem and its four stages. */
START_TEST(groups_and_layer_decay_multiply_the_rate) {
    bench *b = new_bench(tiny_setup(PLAIN));
    float *expected = (float *)gradient(b, 0), *at = expected;
    DC_EACH_PARAMETER(p, b->setup->model->root) {
        const char *stage = strstr(p->name, "backbone.layer");
        double factor =
            strstr(p->name, "backbone.") ? 3 * pow(0.5, 5 - (stage ? stage[14] - '0' : 0)) : 1;
        if (strstr(p->name, "neck.") && strstr(p->name, ".bias")) factor = 0;
        for (int64_t i = 0; i < dc_spec_count(p->spec); i++) *at++ *= (float)factor;
    }
    b = new_bench(tiny_setup(PLAIN, "optimizer.layer_decay=0.5", "optimizer.backbone_lr_mult=3",
                             "optimizer.groups={\"neck.*.bias\": {\"lr_mult\": 0}}"));
    test_expect_values(gradient(b, 0), expected, b->count, 1e-6f);
}
END_TEST

START_TEST(a_fault_names_its_batch_and_spares_the_weights) {
    bench *b = new_bench(tiny_setup(PLAIN, "grad_accum=2"));
    float *box = b->images.samples[1].boxes, right = box[2];
    const float *values = NULL;
    for (int step = 0; step < 3; step++) {
        if (step == 1) values = read_values(b);
        box[2] = step == 1 ? box[0] : right; /* without width, its deltas are 0 / 0 */
        queue(b, 0, 0.01);
        queue(b, 1, 0.01);
    }
    dc_loss_sums sums = dc_stepper_take_losses(b->stepper);
    ck_assert_ptr_nonnull(sums.fault);
    test_expect_text(sums.fault, "bbox_loss");
    ck_assert_int_eq(sums.steps, 2);
    ck_assert_int_eq(sums.faulty_batch, 1);
    test_expect_values(read_values(b), values, b->count, 0);
}
END_TEST

START_TEST(the_rate_follows_the_total_batch) {
    dc_setup *setup = tiny_setup("optimizer.lr=0.5", "optimizer.lr_batch_size=16",
                                 "data.batch_size=2", "grad_accum=4");
    ck_assert_double_eq(setup->settings.schedule.rate, 0.25);
    ck_assert_double_eq(tiny_setup("optimizer.lr=0.5", "grad_accum=4")->settings.schedule.rate,
                        0.5);
}
END_TEST

TEST_SUITE(stepper, accumulation_takes_the_mean, clipping_limits_the_norm_of_the_stored_gradients,
           groups_and_layer_decay_multiply_the_rate, a_fault_names_its_batch_and_spares_the_weights,
           the_rate_follows_the_total_batch)
