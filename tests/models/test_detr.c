/* The expected values are transformers': tools/oracles/detr_fixtures.py writes them. */
#include "support/tensors.h"

#include <math.h>
#include <stdlib.h>

#include "engine/infer/inference.h"
#include "engine/train/stepper.h"

#define FIXTURES "tests/fixtures/detr/"

enum { IMAGES = 3, QUERIES = 6, LOSSES = 4, STRIDE = 3 };

typedef struct {
    dc_setup *setup;
    dc_dataset *set;
    dc_loader *loader;
    dc_batch batch;
    dc_weight_file *expected;
} trial;

static void end_trial(void *user) {
    trial *r = user;
    dc_weight_file_free(r->expected);
    dc_loader_free(r->loader);
    dc_dataset_free(r->set);
    dc_setup_free(r->setup);
}

/* After one step of plain SGD, a parameter's momentum is its gradient. */
static dc_setup *open_setup(const char *change) {
    const char *const overrides[] = {
        "load_from=" FIXTURES "model.safetensors",
        "data={\"train_imgs\": \"tests/fixtures/parity\", \"batch_size\": 3, \"test_batch_size\": "
        "3}",
        "data.train_ann=" FIXTURES "labels.json",
        "data.train_transforms.flip_ratio=0",
        "model.transformer.dropout=0",
        "optimizer={\"type\": \"SGD\", \"weight_decay\": 0, \"clip_norm\": null}",
        change};
    dc_setup *setup;
    dc_setup_options options = {"tests/engine/tiny_detr.json", overrides,
                                DC_COUNT(overrides) - !change, .gpu = DC_CPU};
    return dc_setup_new(test_ctx(), &setup, &options) == DC_OK ? setup : NULL;
}

/* The model is built anew on a device of our own, as a config cannot make the CPU round. */
static trial *start(dc_precision precision, const char *change) {
    trial *r = test_defer(end_trial, test_alloc(1, sizeof *r));
    dc_setup *s = r->setup = open_setup(change);
    ck_assert_msg(s, "%s", dc_error(test_ctx()));
    dc_model_free(s->model);
    s->model = NULL;
    dc_device_close(s->device);
    s->device = dc_device_new_at(test_ctx(), test_on_gpu ? 0 : DC_CPU, precision);
    dc_setup_amend(s, NULL, 0);
    r->set = dc_setup_open_split(s, &s->settings.train, NULL);
    test_expect_ok();
    dc_setup_start_weights(s, r->set);
    dc_loader_options options = {
        .count = IMAGES, .batch_size = IMAGES, .transform = s->settings.train.transform};
    bool started = dc_loader_new(test_ctx(), &r->loader, r->set, &options) == DC_OK &&
                   dc_loader_next(test_ctx(), r->loader, &r->batch) &&
                   dc_weight_file_open_verbatim(test_ctx(), &r->expected,
                                                FIXTURES "expected.safetensors") == DC_OK;
    ck_assert_msg(started, "%s", dc_error(test_ctx()));
    return r;
}

/* NULL if there is no such tensor. */
static float *expected(const trial *r, const char *name) {
    const dc_weight *w = dc_weight_file_find(r->expected, DC_WEIGHTS_MODEL, name);
    float *values = w ? test_alloc(w->count, sizeof *values) : NULL;
    if (w) ck_assert_int_eq(dc_weight_file_read(r->expected, w, values), DC_OK);
    return values;
}

static void free_stepper(void *stepper) {
    dc_stepper_free(stepper);
}

static dc_stepper *new_stepper(const trial *r) {
    dc_selection all = {(int[]){0, 1, 2}, IMAGES, .max_targets = 9};
    dc_stepper *stepper = test_defer(free_stepper, dc_stepper_new(r->setup, r->set, &all));
    test_expect_ok();
    return stepper;
}

static dc_loss_sums step(const trial *r, dc_stepper *stepper, dc_batch batch) {
    dc_stepper_step(stepper, batch, r->setup->settings.schedule.rate);
    dc_loss_sums sums = dc_stepper_take_losses(stepper);
    test_expect_ok();
    ck_assert_msg(!sums.fault, "%s is not finite", sums.fault);
    return sums;
}

static void expect_losses(const trial *r, dc_loss_sums sums, int count, double tolerance) {
    const float *losses = expected(r, "losses");
    ck_assert_int_eq(sums.count, count);
    for (int i = 0; i < count; i++)
        ck_assert_double_eq_tol(sums.sum[i], losses[i], tolerance * losses[i]);
}

/* Some gradients are zero but for rounding, such as those of the keys' biases. */
static bool compare_gradient(const trial *r, const dc_optimizer *o, const dc_parameter *p) {
    const float *theirs = expected(r, p->name);
    if (!theirs) return false;
    const int64_t count = dc_spec_count(p->spec);
    float *ours = test_alloc(count, sizeof *ours);
    dc_parameter_read(p, dc_optimizer_slot(o, p->entry, DC_FIRST_MOMENT), ours);
    double difference = 0, size = 0;
    for (int64_t i = 0; i < count; i += STRIDE, theirs++) {
        difference = hypot(difference, (double)ours[i] - *theirs);
        size = hypot(size, *theirs);
    }
    ck_assert_msg(difference <= 1e-4 * size + 1e-6, "%s: %g of %g", p->name, difference, size);
    return true;
}

START_TEST(losses_and_gradients_match_on_a_padded_batch) {
    trial *r = start(DC_PRECISION_FP32, NULL);
    test_expect_text(test_notes(), "3 of its 80 classes are kept");
    dc_stepper *stepper = new_stepper(r);
    expect_losses(r, step(r, stepper, r->batch), LOSSES, 1e-5);
    int compared = 0;
    DC_EACH_PARAMETER(p, r->setup->model->root)
    compared += compare_gradient(r, dc_stepper_optimizer(stepper), p);
    ck_assert_int_eq(compared + 2, dc_weight_file_count(r->expected, DC_WEIGHTS_MODEL));
}
END_TEST

START_TEST(the_last_layers_losses_are_the_same_without_the_others) {
    trial *r = start(DC_PRECISION_FP32, "model.bbox_head.train_opts.aux_loss=false");
    expect_losses(r, step(r, new_stepper(r), r->batch), LOSSES - 1, 1e-5);
}
END_TEST

START_TEST(a_batch_without_boxes_has_a_class_loss_alone) {
    trial *r = start(DC_PRECISION_FP32, NULL);
    dc_loss_sums sums = step(r, new_stepper(r), (dc_batch){r->batch.samples + 2, 1});
    ck_assert(sums.sum[0] > 0 && sums.sum[1] == 0 && sums.sum[2] == 0);
}
END_TEST

static bool moves(const trial *r, dc_stepper *stepper, const char *name) {
    const dc_parameter *p = dc_parameters_find(&r->setup->model->parameters, name);
    const size_t size = dc_spec_size(p->spec);
    void *before = test_alloc(1, size), *after = test_alloc(1, size);
    dc_parameter_read(p, &p->entry->values, before);
    step(r, stepper, r->batch);
    dc_parameter_read(p, &p->entry->values, after);
    return memcmp(before, after, size) != 0;
}

START_TEST(the_shipped_config_freezes_batch_norm) {
    trial *r = start(DC_PRECISION_FP32, "optimizer={\"type\": \"AdamW\", \"weight_decay\": 0.1}");
    dc_stepper *stepper = new_stepper(r);
    ck_assert(moves(r, stepper, "backbone.layer4.0.conv1.weight"));
    ck_assert(!moves(r, stepper, "backbone.layer4.0.bn1.weight"));
    ck_assert(!moves(r, stepper, "backbone.layer4.0.downsample.1.bias"));
}
END_TEST

START_TEST(dropout_differs_from_step_to_step) {
    trial *r = start(DC_PRECISION_FP32, "model.transformer.dropout=0.5");
    r->setup->settings.schedule.rate = 0;
    dc_stepper *stepper = new_stepper(r);
    const double first = step(r, stepper, r->batch).sum[0];
    ck_assert_double_ne_tol(first, expected(r, "losses")[0], 1e-3);
    ck_assert_double_ne_tol(first, step(r, stepper, r->batch).sum[0], 1e-3);
}
END_TEST

static void free_inference(void *inference) {
    dc_inference_free(inference);
}

static dc_predictions detect(const trial *r) {
    dc_inference *inference =
        test_defer(free_inference, dc_inference_new(r->setup, dc_largest_image(r->set)));
    test_expect_ok();
    dc_inference_queue(inference, r->batch);
    dc_predictions found = dc_inference_take(inference);
    test_expect_ok();
    for (int i = 0; i < IMAGES; i++) ck_assert_int_eq(found.count[i], QUERIES);
    return found;
}

START_TEST(detections_match_on_a_padded_batch_and_have_no_dropout) {
    trial *r = start(DC_PRECISION_FP32, "model.transformer.dropout=0.5");
    const dc_predictions found = detect(r);
    const float *row = expected(r, "detections");
    for (int i = 0; i < IMAGES * QUERIES; i++, row += 6) {
        const int32_t *size = found.size + i / QUERIES * 2;
        for (int j = 0; j < 4; j++)
            ck_assert_float_eq_tol(found.xyxy[4 * i + j] / size[j % 2], fminf(fmaxf(row[j], 0), 1),
                                   1e-5f);
        ck_assert_int_eq(found.label[i], (int)row[4]);
        ck_assert_float_eq_tol(found.score[i], row[5], 1e-5f);
    }
}
END_TEST

START_TEST(half_precisions_stay_near) {
    const dc_precision precisions[] = {DC_PRECISION_BF16, DC_PRECISION_FP16};
    for (int p = 0; p < DC_COUNT(precisions); p++) {
        trial *r = start(precisions[p], NULL);
        const dc_predictions found = detect(r);
        const float *rows = expected(r, "detections");
        for (int i = 0; i < IMAGES * QUERIES; i++)
            ck_assert_float_eq_tol(found.score[i], rows[6 * i + 5], 0.05f);
        expect_losses(r, step(r, new_stepper(r), r->batch), LOSSES, 0.1);
    }
}
END_TEST

START_TEST(a_file_of_coco_ids_has_80_named_classes) {
    dc_weight_file *file;
    ck_assert_int_eq(dc_weight_file_open(test_ctx(), &file, FIXTURES "model.safetensors"), DC_OK);
    const dc_checkpoint_meta *meta = dc_weight_file_meta(file);
    ck_assert_int_eq(meta->class_count, 80);
    ck_assert_str_eq(meta->class_names[11], "stop sign");
    ck_assert_str_eq(meta->class_names[79], "toothbrush");
    ck_assert_str_eq(test_notes(), "");
    dc_weight_file_free(file);
}
END_TEST

START_TEST(widths_that_do_not_fit_are_refused) {
    ck_assert_ptr_null(open_setup("model.transformer.num_heads=3"));
    test_expect_error("num_heads: this must divide embed_dims, which is 16");
    ck_assert_ptr_null(open_setup("model.transformer.embed_dims=20"));
    test_expect_error("embed_dims: this must be a multiple of 8");
}
END_TEST

TEST_SUITE(detr, losses_and_gradients_match_on_a_padded_batch,
           the_last_layers_losses_are_the_same_without_the_others,
           a_batch_without_boxes_has_a_class_loss_alone, the_shipped_config_freezes_batch_norm,
           dropout_differs_from_step_to_step,
           detections_match_on_a_padded_batch_and_have_no_dropout, half_precisions_stay_near,
           a_file_of_coco_ids_has_80_named_classes, widths_that_do_not_fit_are_refused)
