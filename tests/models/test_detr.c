/* The expected values are transformers': tools/oracles/detr_fixtures.py writes them. */
#include "models/trial.h"

#include <math.h>

#define FIXTURES "tests/fixtures/detr/"

enum { IMAGES = 3, QUERIES = 6, LOSSES = 4, STRIDE = 3 };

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

static trial *start(dc_precision precision, const char *change) {
    return trial_start(open_setup(change), precision, FIXTURES "expected.safetensors");
}

START_TEST(losses_and_gradients_match_on_a_padded_batch) {
    trial *r = start(DC_PRECISION_FP32, NULL);
    test_expect_text(test_notes(), "3 of its 80 classes are kept");
    dc_stepper *stepper = trial_stepper(r);
    trial_expect_losses(r, trial_step(r, stepper, r->batch), LOSSES, 1e-5);
    int compared = 0;
    DC_EACH_PARAMETER(p, r->setup->model->root) {
        const float *theirs = trial_expected(r, p->name);
        if (theirs) trial_expect_gradient(dc_stepper_optimizer(stepper), p, theirs, STRIDE);
        compared += theirs != NULL;
    }
    ck_assert_int_eq(compared + 2, dc_weight_file_count(r->expected, DC_WEIGHTS_MODEL));
}
END_TEST

START_TEST(the_last_layers_losses_are_the_same_without_the_others) {
    trial *r = start(DC_PRECISION_FP32, "model.bbox_head.train_opts.aux_loss=false");
    trial_expect_losses(r, trial_step(r, trial_stepper(r), r->batch), LOSSES - 1, 1e-5);
}
END_TEST

START_TEST(a_batch_without_boxes_has_a_class_loss_alone) {
    trial *r = start(DC_PRECISION_FP32, NULL);
    dc_loss_sums sums = trial_step(r, trial_stepper(r), (dc_batch){r->batch.samples + 2, 1});
    ck_assert(sums.sum[0] > 0 && sums.sum[1] == 0 && sums.sum[2] == 0);
}
END_TEST

static bool moves(const trial *r, dc_stepper *stepper, const char *name) {
    const dc_parameter *p = dc_parameters_find(&r->setup->model->parameters, name);
    const size_t size = dc_spec_size(p->spec);
    void *before = test_alloc(1, size), *after = test_alloc(1, size);
    dc_parameter_read(p, &p->entry->values, before);
    trial_step(r, stepper, r->batch);
    dc_parameter_read(p, &p->entry->values, after);
    return memcmp(before, after, size) != 0;
}

START_TEST(the_shipped_config_freezes_batch_norm) {
    trial *r = start(DC_PRECISION_FP32, "optimizer={\"type\": \"AdamW\", \"weight_decay\": 0.1}");
    dc_stepper *stepper = trial_stepper(r);
    ck_assert(moves(r, stepper, "backbone.layer4.0.conv1.weight"));
    ck_assert(!moves(r, stepper, "backbone.layer4.0.bn1.weight"));
    ck_assert(!moves(r, stepper, "backbone.layer4.0.downsample.1.bias"));
}
END_TEST

START_TEST(dropout_differs_from_step_to_step) {
    trial *r = start(DC_PRECISION_FP32, "model.transformer.dropout=0.5");
    r->setup->settings.schedule.rate = 0;
    dc_stepper *stepper = trial_stepper(r);
    const double first = trial_step(r, stepper, r->batch).sum[0];
    ck_assert_double_ne_tol(first, trial_expected(r, "losses")[0], 1e-3);
    ck_assert_double_ne_tol(first, trial_step(r, stepper, r->batch).sum[0], 1e-3);
}
END_TEST

START_TEST(detections_match_on_a_padded_batch_and_have_no_dropout) {
    trial *r = start(DC_PRECISION_FP32, "model.transformer.dropout=0.5");
    const dc_predictions found = trial_detect(r, QUERIES);
    const float *row = trial_expected(r, "detections");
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
        const dc_predictions found = trial_detect(r, QUERIES);
        const float *rows = trial_expected(r, "detections");
        for (int i = 0; i < IMAGES * QUERIES; i++)
            ck_assert_float_eq_tol(found.score[i], rows[6 * i + 5], 0.05f);
        trial_expect_losses(r, trial_step(r, trial_stepper(r), r->batch), LOSSES, 0.1);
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
