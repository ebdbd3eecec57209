/* The expected values are `rfdetr`'s: tools/oracles/rf_detr_fixtures.py writes them. */
#include "engine/tiny.h"
#include "models/trial.h"

#include <math.h>

#define FIXTURES "tests/fixtures/rf_detr/"

enum { IMAGES = 3, DETECTIONS = 10, LOSSES = 5, STRIDE = 3, ROW = 6 };

static dc_setup *open_setup(const char *change) {
    const char *const overrides[] = {
        "load_from=" FIXTURES "model.pth",
        "data={\"train_imgs\": \"tests/fixtures/parity\", \"batch_size\": 3, "
        "\"test_batch_size\": 3, \"train_ann\": \"tests/fixtures/detr/labels.json\"}",
        "data.train_transforms={\"img_scale\": [224, 16], \"flip_ratio\": 0, \"zoom\": null}",
        "optimizer={\"type\": \"SGD\", \"weight_decay\": 0, \"clip_norm\": null}", change};
    dc_setup *setup;
    dc_setup_options options = {"tests/engine/tiny_rf_detr.json", overrides,
                                DC_COUNT(overrides) - !change, .gpu = DC_CPU};
    return dc_setup_new(test_ctx(), &setup, &options) == DC_OK ? setup : NULL;
}

static trial *start(dc_precision precision, const char *change) {
    return trial_start(open_setup(change), precision, FIXTURES "expected.safetensors");
}

/* A parameter's two factors come before its gradient. */
enum { RATE, DECAY, GRADIENT };

START_TEST(losses_and_gradients_match) {
    trial *r = start(DC_PRECISION_FP32, NULL);
    test_expect_text(test_notes(), "3 of its 3 classes are kept");
    dc_stepper *stepper = trial_stepper(r);
    trial_expect_losses(r, trial_step(r, stepper, r->batch), LOSSES, 1e-5);
    int compared = 0;
    DC_EACH_PARAMETER(p, r->setup->model->root) {
        const float *theirs = trial_expected(r, p->name);
        if (!theirs) continue;
        dc_parameter rows = *p; /* the file has one spare logit */
        if (p->class_rows) rows.spec.dim[0] -= DC_SPARE_LOGITS - 1;
        trial_expect_gradient(dc_stepper_optimizer(stepper), &rows, theirs + GRADIENT, STRIDE);
        compared++;
    }
    ck_assert_int_eq(compared + 2, dc_weight_file_count(r->expected, DC_WEIGHTS_MODEL));
}
END_TEST

START_TEST(the_shipped_recipe_has_the_same_rates_and_decays) {
    const trial *r = start(DC_PRECISION_FP32, "optimizer.weight_decay=1");
    const dc_optimizer *o = dc_stepper_optimizer(trial_stepper(r));
    DC_EACH_PARAMETER(p, r->setup->model->root) {
        const float *theirs = trial_expected(r, p->name);
        ck_assert_msg(dc_entry_trains(p->entry) == (theirs != NULL), "%s", p->name);
        const dc_group ours = o->states[p->entry->index].group;
        ck_assert_msg(!theirs || (fabsf(ours.rate_factor - theirs[RATE]) < 1e-6f &&
                                  ours.decay == theirs[DECAY]),
                      "%s: %g and %g", p->name, ours.rate_factor, ours.decay);
    }
}
END_TEST

/* The most that a box differs, as a fraction of its image, or a score does. */
static float distance(dc_predictions found, int i, const float *row) {
    const int32_t *size = found.size + i / DETECTIONS * 2;
    float most = found.label[i] == (int)row[4] ? fabsf(found.score[i] - row[5]) : 1;
    for (int j = 0; j < 4; j++)
        most = fmaxf(most, fabsf(found.xyxy[4 * i + j] - row[j]) / (float)size[j % 2]);
    return most;
}

START_TEST(detections_match) {
    const trial *r = start(DC_PRECISION_FP32, NULL);
    const dc_predictions found = trial_detect(r, DETECTIONS);
    const float *rows = trial_expected(r, "detections");
    for (int i = 0; i < IMAGES * DETECTIONS; i++)
        ck_assert_float_lt(distance(found, i, rows + ROW * i), 1e-5f);
}
END_TEST

/* Rounding may exchange two of a seeded model's queries, or two of its detections. */
static int count_near(const trial *r, float tolerance) {
    const dc_predictions found = trial_detect(r, DETECTIONS);
    const float *rows = trial_expected(r, "detections");
    int count = 0;
    for (int i = 0; i < IMAGES * DETECTIONS; i++) {
        float least = 1;
        for (int j = 0; j < DETECTIONS; j++)
            least = fminf(least, distance(found, i - i % DETECTIONS + j, rows + ROW * i));
        count += least < tolerance;
    }
    return count;
}

START_TEST(half_precisions_stay_near) {
    const dc_precision precisions[] = {DC_PRECISION_BF16, DC_PRECISION_FP16};
    const float tolerances[] = {0.03f, 0.004f};
    for (int i = 0; i < DC_COUNT(precisions); i++) {
        trial *r = start(precisions[i], NULL);
        ck_assert_int_ge(count_near(r, tolerances[i]), IMAGES * DETECTIONS / 2);
        trial_expect_losses(r, trial_step(r, trial_stepper(r), r->batch), LOSSES, 0.1);
    }
}
END_TEST

START_TEST(a_batch_without_boxes_has_class_losses_alone) {
    trial *r = start(DC_PRECISION_FP32, "data.train_transforms.img_scale=[8,8]");
    dc_loss_sums sums = trial_step(r, trial_stepper(r), (dc_batch){r->batch.samples + 2, 1});
    ck_assert(sums.sum[0] > 0 && sums.sum[1] == 0 && sums.sum[2] == 0);
}
END_TEST

/* PyTorch draws a Linear's bias from within 1 / sqrt(inputs), and an attention's are 0. Each class,
 * and one spare, starts with a chance of 0.01. */
START_TEST(new_biases_start_as_rfdetrs_do) {
    static const struct {
        const char *name;
        float bound;
    } cases[] = {{"bbox_embed.layers.1.bias", 0.25f},
                 {"transformer.enc_output.2.bias", 0.25f},
                 {"transformer.enc_out_bbox_embed.1.layers.0.bias", 0.25f},
                 {"transformer.decoder.ref_point_head.layers.0.bias", 0.1768f},
                 {"transformer.decoder.layers.1.linear2.bias", 0.2042f},
                 {"transformer.decoder.layers.1.self_attn.out_proj.bias", 0},
                 {"transformer.decoder.layers.0.cross_attn.value_proj.bias", 0}};
    const trial *r = start(DC_PRECISION_FP32, "load_from=null");
    for (int i = 0; i < DC_COUNT(cases); i++) {
        const float *bias = tiny_values_of(r->setup->model, cases[i].name);
        float most = 0;
        for (int j = 0; j < 16; j++) most = fmaxf(most, fabsf(bias[j]));
        ck_assert_msg(most <= cases[i].bound && most >= cases[i].bound * 0.7f, "%s: %g",
                      cases[i].name, most);
    }
    const char *const heads[] = {"class_embed.bias", "transformer.enc_out_class_embed.2.bias"};
    for (int i = 0; i < DC_COUNT(heads); i++) {
        const float *bias = tiny_values_of(r->setup->model, heads[i]);
        for (int j = 0; j < 3 + DC_SPARE_LOGITS; j++)
            ck_assert_float_eq_tol(1 / (1 + expf(-bias[j])), j < 4 ? 0.01f : 0, 1e-7f);
    }
}
END_TEST

/* Both resize the stored positions with one filter: as they load, and as the model runs. */
START_TEST(fine_tuning_resizes_the_position_embeddings) {
    double losses[2];
    for (int i = 0; i < 2; i++) {
        dc_setup *setup = open_setup("data.train_transforms.img_scale=[16,16]");
        if (i) dc_setup_amend(setup, (const char *[]){"model.backbone.position_grid=4"}, 1);
        trial *r = trial_start(setup, DC_PRECISION_FP32, FIXTURES "expected.safetensors");
        losses[i] = trial_step(r, trial_stepper(r), r->batch).sum[0];
    }
    ck_assert_double_eq_tol(losses[0], losses[1], 1e-5 * losses[0]);
}
END_TEST

/* COCO's ids 0, 12 and 83 have no objects. */
START_TEST(a_published_file_has_its_classes_first) {
    dc_weight_file *file;
    ck_assert_int_eq(dc_weight_file_open(test_ctx(), &file, FIXTURES "coco.pth"), DC_OK);
    const dc_checkpoint_meta *meta = dc_weight_file_meta(file);
    ck_assert_int_eq(meta->class_count, 80);
    ck_assert_str_eq(meta->class_names[11], "stop sign");
    const dc_weight *w =
        dc_weight_file_find(file, DC_WEIGHTS_MODEL, "transformer.enc_out_class_embed.12.weight");
    float rows[91][2];
    ck_assert_int_eq(w->count, 91 * 2);
    ck_assert_int_eq(dc_weight_file_read(file, w, *rows), DC_OK);
    const int places[] = {0, 11, 79, 80, 81, 90};
    const float ids[] = {1, 13, 90, 0, 12, 83};
    for (int i = 0; i < DC_COUNT(places); i++) ck_assert_float_eq(rows[places[i]][1], ids[i]);
    dc_weight_file_free(file);
}
END_TEST

START_TEST(sizes_that_do_not_fit_are_refused) {
    static const char *const cases[][2] = {
        {"model.transformer.cross_heads=3",
         "cross_heads: this must divide the neck's out_channels"},
        {"model.neck.out_channels=24", "out_channels: this must be a multiple of 16"},
        {"model.transformer.feedforward_channels=9", "this must be a multiple of 8"},
        {"model.neck={\"type\": \"FPN\", \"num_outs\": 3}", "RF-DETR needs one map"},
    };
    for (int i = 0; i < DC_COUNT(cases); i++) {
        ck_assert_ptr_null(open_setup(cases[i][0]));
        test_expect_error(cases[i][1]);
    }
}
END_TEST

TEST_SUITE(rf_detr, losses_and_gradients_match, the_shipped_recipe_has_the_same_rates_and_decays,
           detections_match, half_precisions_stay_near,
           a_batch_without_boxes_has_class_losses_alone, new_biases_start_as_rfdetrs_do,
           fine_tuning_resizes_the_position_embeddings, a_published_file_has_its_classes_first,
           sizes_that_do_not_fit_are_refused)
