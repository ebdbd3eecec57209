/* Starting from a whole detector, and from a rescaled backbone. */
#include "engine/tiny.h"
#include "support/tensors.h"

#include <math.h>
#include <stdio.h>

#include "engine/setup/weights.h"
#include "nn/state/state.h"

static const char *const colours[] = {"blue", "green", "rosé"};

/* Saves a detector of three classes, none of whose values is one that a model starts with. */
static const dc_model *save_source(int named_classes) {
    const dc_model *model = tiny_setup(NULL)->model;
    for (int i = 0; i < model->parameters.count; i++) {
        dc_parameter p = model->parameters.items[i];
        p.initialiser = p.entry->role == DC_COUNTER || strstr(p.name, "running_var")
                            ? dc_filled(3)
                            : dc_normal(0.2);
        dc_parameter_initialise(&p, 99);
    }
    dc_module_save(
        model->root, NULL, test_path("source.pt"),
        (dc_checkpoint_meta){.class_names = colours, .class_count = named_classes, .config = "{}"});
    test_expect_ok();
    return model;
}

static const dc_model *fine_tune(const char *class_count) {
    dc_model *model = tiny_setup(class_count)->model;
    dc_weights_fine_tune(
        model, 0, test_path("source.pt"),
        (dc_class[]){{.name = "ROSÉ"}, {.name = "pink"}, {.name = "blue"}, {.name = "grey"}});
    return model;
}

/* `rows` has, for each of the model's groups of `size` values, the source's group or -1. */
static void expect_rows(const dc_model *model, const dc_model *source, const char *name, int size,
                        const int *rows, int count) {
    const float *values = tiny_values_of(model, name), *stored = tiny_values_of(source, name);
    for (int i = 0; i < count; i++, values += size) {
        if (rows[i] >= 0) ck_assert_mem_eq(values, stored + rows[i] * size, size * sizeof(float));
        for (int j = 0; rows[i] < 0 && j < size; j++) ck_assert_float_lt(fabsf(values[j]), 0.05f);
    }
}

START_TEST(fine_tuning_keeps_the_rows_of_shared_names) {
    enum { WIDTH = 32 };
    const dc_model *source = save_source(3), *model = fine_tune("model.rcnn_head.num_classes=4");
    test_expect_ok();
    const int rows[] = {2, -1, 0, -1, 3}; /* the background is last */
    expect_rows(model, source, "roi_head.bbox_head.fc_cls.weight", WIDTH, rows, 5);
    expect_rows(model, source, "roi_head.bbox_head.fc_cls.bias", 1, rows, 5);
    expect_rows(model, source, "roi_head.bbox_head.fc_reg.weight", 4 * WIDTH, rows, 4);
    expect_rows(model, source, "roi_head.bbox_head.fc_reg.bias", 4, rows, 4);
    expect_rows(model, source, "rpn_head.rpn_cls.bias", 3, (int[]){0}, 1);
    test_expect_text(test_notes(), "2 of its 3 classes are kept; these start afresh: pink, grey");
}
END_TEST

START_TEST(classes_without_names_go_by_their_count) {
    const dc_model *source = save_source(0);
    const char *bias = "roi_head.bbox_head.fc_cls.bias";
    expect_rows(fine_tune("model.rcnn_head.num_classes=3"), source, bias, 1, (int[]){0, 1, 2, 3},
                4);
    expect_rows(fine_tune("model.rcnn_head.num_classes=2"), source, bias, 1, (int[]){-1, -1, 3}, 3);
    test_expect_text(test_notes(), "does not name its classes: 0 of its 3 classes are kept");
}
END_TEST

START_TEST(fine_tuning_needs_the_same_layers) {
    save_source(3);
    fine_tune("model.rcnn_head.fc_out_channels=[16]");
    test_expect_error("shared_fcs.0.weight is 32x144, but the config's model needs 16x144");
}
END_TEST

static void free_tape(void *t) {
    dc_tape_free(t);
}

/* The stages' outputs, for the source's backbone. */
static void run_backbone(const char *rescale, float **stages, int64_t *counts) {
    extern const dc_backbone_class dc_resnet18;
    char pretrained[4200];
    snprintf(pretrained, sizeof pretrained, "model.backbone.pretrained=%s", test_path("source.pt"));
    dc_setup *setup = tiny_setup("precision=fp32", pretrained, rescale);
    dc_weights_initialise(setup->model, 0);
    dc_tape *t = test_defer(free_tape, dc_tape_new(setup->device));
    dc_spec spec = DC_SPEC(DC_F32, 1, 32, 32, DC_ROUND_UP(3, setup->device->channel_multiple));
    dc_pyramid y = dc_resnet18.forward(setup->model->facts.backbone, t,
                                       test_input(t, spec, test_random(dc_spec_count(spec), 1)));
    for (int i = 0; i < 4; i++) {
        stages[i] = test_read(t, y.level[i]);
        counts[i] = dc_spec_count(y.level[i]->spec);
    }
}

START_TEST(rescaling_changes_only_the_scale_of_the_features) {
    float *plain[DC_MAX_LEVELS] = {0}, *scaled[DC_MAX_LEVELS] = {0};
    int64_t counts[DC_MAX_LEVELS] = {0};
    save_source(3);
    run_backbone(NULL, plain, counts);
    test_expect_text(test_notes(), "source.pt holds more than a backbone");
    run_backbone("model.backbone.rescale=0.1", scaled, counts);
    for (int stage = 0; stage < 4; stage++) {
        for (int i = 0; stage < 3 && i < counts[stage]; i++) scaled[stage][i] *= 10;
        test_expect_values(scaled[stage], plain[stage], counts[stage], 1e-5f);
    }
}
END_TEST

TEST_SUITE(starting_weights, fine_tuning_keeps_the_rows_of_shared_names,
           classes_without_names_go_by_their_count, fine_tuning_needs_the_same_layers,
           rescaling_changes_only_the_scale_of_the_features)
