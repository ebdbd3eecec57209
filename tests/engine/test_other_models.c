/* What the models beside Faster R-CNN ask of the engine and of their configs. */
#include "support/test.h"

#include <math.h>

#include "base/config/config_tree.h"
#include "base/os/file.h"
#include "engine/setup/setup.h"
#include "engine/setup/weights.h"
#include "nn/state/state.h"

static const char retinanet[] = "tests/engine/tiny_retinanet.json";
static const char cascade[] = "tests/engine/tiny_cascade.json";

static void free_setup(void *setup) {
    dc_setup_free(setup);
}

/* NULL if the config is refused. */
static dc_model *open_model(const char *config, const char *change) {
    dc_setup_options options = {.config_path = config,
                                .overrides = &change,
                                .override_count = change != NULL,
                                .gpu = test_on_gpu ? 0 : DC_CPU};
    dc_setup *setup;
    if (dc_setup_new(test_ctx(), &setup, &options) != DC_OK) return NULL;
    test_defer(free_setup, setup);
    return setup->model;
}

/* Saves a model of blue, green and red with these biases, and fine-tunes it for red and pink. */
static void expect_fine_tuned(const char *config, const char *two_classes, const char *name,
                              const float *stored, const float *expected, int count) {
    const dc_model *source = open_model(config, NULL);
    dc_model *model = open_model(config, two_classes);
    test_expect_ok();
    const dc_parameter *p = dc_parameters_find(&source->parameters, name);
    dc_parameter_write(p, &p->entry->values, stored);
    dc_module_save(source->root, NULL, test_path("source.pt"),
                   (dc_checkpoint_meta){.class_names = (const char *[]){"blue", "green", "red"},
                                        .class_count = 3,
                                        .config = "{}"});
    dc_weights_fine_tune(model, 0, test_path("source.pt"),
                         (dc_class[]){{.name = "red"}, {.name = "pink"}});
    p = dc_parameters_find(&model->parameters, name);
    float *values = test_alloc(p->spec.dim[0], sizeof *values);
    dc_parameter_read(p, &p->entry->values, values);
    test_expect_ok();
    ck_assert_int_eq(p->spec.dim[0], count);
    for (int i = 0; i < count; i++) ck_assert_float_eq_tol(values[i], expected[i], 1e-6f);
    test_expect_text(test_notes(), "1 of its 3 classes are kept; these start afresh: pink");
}

START_TEST(fine_tuning_keeps_a_class_in_each_anchors_rows) {
    expect_fine_tuned(retinanet, "model.bbox_head.num_classes=2", "bbox_head.retina_cls.bias",
                      (float[]){1, 2, 3, 4, 5, 6}, (float[]){3, -logf(99), 6, -logf(99)}, 4);
}
END_TEST

START_TEST(fine_tuning_keeps_a_class_in_each_stage_and_their_one_box) {
    const char *two = "model.rcnn_head.num_classes=2";
    const float stored[] = {1, 2, 3, 4};
    expect_fine_tuned(cascade, two, "roi_head.bbox_head.1.fc_cls.bias", stored, (float[]){3, 0, 4},
                      3);
    expect_fine_tuned(cascade, two, "roi_head.bbox_head.0.fc_reg.bias", stored, stored, 4);
}
END_TEST

START_TEST(wrong_configs_are_refused) {
    const char *const cases[][3] = {
        {retinanet, "model.bbox_head.type=RPNHead", "RetinaHead"},
        {cascade, "model.rpn_head.type=RetinaHead", "RPNHead"},
        {retinanet, "model.neck.start_level=4", "model.neck.start_level"},
        {retinanet, "model.bbox_head.train_opts.bbox_assigner_opts.samp_num=9", "samp_num"},
        {retinanet, "model.bbox_head.test_opts.soft_nms.method=cubic", "gaussian"},
        {retinanet, "model.backbone.groups=32", "model.backbone.groups"},
        {cascade, "model.rcnn_head.stages=null", "model.rcnn_head.stages"},
        {cascade, "model.rcnn_head.stages.3={}", "model.rcnn_head.stages.3"},
    };
    for (int i = 0; i < DC_COUNT(cases); i++) {
        ck_assert_msg(!open_model(cases[i][0], cases[i][1]), "accepted %s", cases[i][1]);
        test_expect_error(cases[i][2]);
    }
}
END_TEST

START_TEST(every_shipped_config_builds_its_model) {
    for (const dc_shipped_config *s = dc_shipped_configs; s->name; s++) {
        char path[DC_PATH_SIZE];
        dc_path(test_ctx(), path, "configs/%s.json", s->name);
        dc_setup *setup;
        dc_setup_options options = {.config_path = path, .gpu = DC_CPU};
        ck_assert_msg(dc_setup_new(test_ctx(), &setup, &options) == DC_OK, "%s",
                      dc_error(test_ctx()));
        dc_setup_free(setup);
    }
}
END_TEST

TEST_SUITE(other_models, every_shipped_config_builds_its_model,
           fine_tuning_keeps_a_class_in_each_anchors_rows,
           fine_tuning_keeps_a_class_in_each_stage_and_their_one_box, wrong_configs_are_refused)
