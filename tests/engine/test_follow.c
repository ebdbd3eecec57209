/* Weights run as the model that they were trained as. */
#include "engine/tiny.h"

#include <detc/detect.h>
#include <stdlib.h>

#include "base/os/file.h"
#include "base/text/text.h"
#include "engine/checkpoint/follow.h"
#include "io/torch/python_config.h"

#define CASES "tests/fixtures/parity/"

static void free_json(void *tree) {
    cJSON_Delete(tree);
}

/* tools/oracles/caffe_checkpoint.py had mmdetection write the file and the detections. */
START_TEST(a_caffe_checkpoint_detects_as_it_does_in_mmdetection) {
    char *expected =
        test_defer(free, dc_file_read(test_ctx(), CASES "caffe_mmdet3.txt", 1 << 16, NULL));
    dc_detector *detector =
        dc_detector_open(test_ctx(), CASES "caffe_mmdet3.pth", CASES "small_bottleneck.json",
                         (const char *[]){"model.backbone.base_channels=2", "precision=fp32", NULL},
                         test_on_gpu ? 0 : DC_CPU);
    dc_predictor *p = dc_predictor_new(test_ctx(), detector, 1);
    dc_predictor_add_file(p, dc_strsep(&expected, "\n"));
    dc_predict(p);
    test_expect_ok();
    ck_assert_int_eq(dc_found_count(p, 0), 20);
    for (int i = 0; i < 20; i++) {
        ck_assert_int_eq(dc_found_labels(p, 0)[i], strtol(expected, &expected, 10));
        ck_assert_float_eq_tol(dc_found_scores(p, 0)[i], strtof(expected, &expected), 2e-5f);
        for (int j = 0; j < 4; j++)
            ck_assert_float_eq_tol(dc_found_boxes(p, 0)[4 * i + j], strtof(expected, &expected),
                                   0.01f);
    }
    test_expect_text(test_notes(), "model.backbone.style=\"caffe\"");
    ck_assert_ptr_null(strstr(test_notes(), "but was"));
    dc_predictor_free(p);
    dc_detector_close(detector);
}
END_TEST

static const dc_setup *follow(const dc_setup *setup, dc_checkpoint_meta meta,
                              dc_checkpoint_use use) {
    dc_follow_file(setup, &meta, "w.pth", use);
    test_expect_ok();
    return setup;
}

static const dc_setup *start_from(const char *python) {
    return follow(tiny_setup(NULL), (dc_checkpoint_meta){.python_config = python}, DC_FOR_STARTING);
}

static void expect_input(const dc_setup *setup, bool bgr, float first_mean, float first_std) {
    const dc_settings *s = &setup->settings;
    const dc_split_settings *splits[] = {&s->train, &s->val, &s->test};
    for (int i = 0; i < DC_COUNT(splits); i++) {
        ck_assert_int_eq(splits[i]->normalisation.bgr, bgr);
        ck_assert_float_eq(splits[i]->normalisation.mean[0], first_mean);
        ck_assert_float_eq(splits[i]->normalisation.std[0], first_std);
    }
}

static bool is_caffe(const dc_setup *setup) {
    return strstr(dc_config_text(setup->config), "\"caffe\"");
}

static const char version2[] =
    "model = dict(\n    type='FasterRCNN',\n    backbone=dict(depth=50, style='caffe'),\n"
    "    rpn_head=dict(anchor_generator=dict(scales=[8], ratios=[0.5, 1.0, 2.0])))\n"
    "img_norm_cfg = dict(mean=[123.675, 116.28, 103.53], std=[58.4, 57.1, 57.4], to_rgb=True)\n"
    "data = dict(test=dict(pipeline=[dict(type='MultiScaleFlipAug', img_scale=(64, 64),\n"
    "    transforms=[dict(type='Normalize', mean=[103.53, 116.28, 123.675],\n"
    "                     std=[1.0, 1.0, 1.0], to_rgb=False)])]))\n";

START_TEST(version_2_goes_by_the_pipeline_that_ran) {
    const dc_setup *setup = start_from(version2);
    expect_input(setup, true, 103.53f, 1);
    ck_assert(is_caffe(setup));
    test_expect_text(test_notes(), "running w.pth as it was trained");
}
END_TEST

START_TEST(early_versions_store_a_config_as_written_after_its_bases) {
    const dc_setup *setup = start_from(
        "/home/someone's/configs/_base_/models/faster_rcnn_r50_fpn.py\n"
        "model = dict(backbone=dict(depth=50, style='pytorch'), rpn_head=dict())  # it's the base\n"
        "/configs/caffe.py\n_base_ = './base.py'\n"
        "model = dict(backbone=dict(style='caffe'))\n"
        "norm = dict(\n    # Caffe's (see above\n    mean=[102.9801, 115.9, 122.7], std=[1., 1., "
        "1.], to_rgb=False)\n"
        "test_pipeline = [dict(type='Load', at=root + 'a,b'), dict(type='Normalize', **norm)]\n");
    expect_input(setup, true, 102.9801f, 1);
    ck_assert(is_caffe(setup));
}
END_TEST

START_TEST(version_3_is_bgr_unless_its_preprocessor_converts) {
    expect_input(start_from("model = dict(data_preprocessor=dict(mean=[128], std=[2]))"), true, 128,
                 2);
    expect_input(start_from("model = dict(data_preprocessor=dict(bgr_to_rgb=True))"), false, 0, 1);
}
END_TEST

START_TEST(a_file_that_agrees_or_does_not_say_changes_nothing) {
    const char *const configs[] = {
        "model = dict(backbone=dict(depth=50, style='pytorch'), data_preprocessor=dict(\n"
        "    bgr_to_rgb=True, mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375]))",
        "model = dict(type='MOCO')\nimg_norm_cfg = dict(mean=[0.485, 0.456, 0.406], std=[.2, .2, "
        ".2])",
        "not Python at all: ((['", NULL};
    for (int i = 0; i < DC_COUNT(configs); i++)
        expect_input(start_from(configs[i]), false, 123.675f, 58.395f);
    ck_assert_str_eq(test_notes(), "");
}
END_TEST

START_TEST(an_override_has_the_last_word) {
    const dc_setup *setup =
        follow(tiny_setup("model.backbone.style=pytorch"),
               (dc_checkpoint_meta){.python_config = version2}, DC_FOR_STARTING);
    expect_input(setup, true, 103.53f, 1);
    ck_assert(!is_caffe(setup));
    test_expect_text(test_notes(),
                     "model.backbone.style is \"pytorch\", but was \"caffe\" for w.pth");
}
END_TEST

static dc_checkpoint_meta saved_by(const dc_setup *setup) {
    return (dc_checkpoint_meta){.config = dc_config_text(setup->config)};
}

START_TEST(our_checkpoints_pass_on_what_they_took) {
    dc_checkpoint_meta meta =
        saved_by(start_from("model = dict(data_preprocessor=dict(bgr_to_rgb=True))"));
    expect_input(follow(tiny_setup(NULL), meta, DC_FOR_DETECTING), false, 0, 1);
}
END_TEST

START_TEST(a_config_may_have_another_mean_than_a_checkpoint_that_states_none) {
    dc_checkpoint_meta meta = saved_by(tiny_setup("data.test_transforms.img_mean=[1,2,3]"));
    expect_input(follow(tiny_setup(NULL), meta, DC_FOR_DETECTING), false, 123.675f, 58.395f);
    test_expect_text(test_notes(), "img_mean is [123.675,116.28,103.53], but was [1,2,3]");
}
END_TEST

START_TEST(keys_that_change_the_detections_are_noted) {
    const char *const changes[][2] = {
        {"model.rpn_head.anchor_opts.anchor_scales=[2]", "anchor_scales is [4], but was [2]"},
        {"model.rpn_head.anchor_opts.center_offset=0.5", "center_offset is 0, but was 0.5"},
        {"model.rcnn_head.bbox_coder_opts.stds=[1,1,1,1]", "stds is [0.1,0.1,0.2,0.2], but was"},
        {"model.rcnn_head.roi_extractor_opts.type=RoIPool", "but was \"RoIPool\""},
        {"model.rcnn_head.test_opts.soft_nms={}", "soft_nms is absent, but was {}"},
        {"data.test_transforms.img_scale=[96,64]", "img_scale is [64,64], but was [96,64]"},
        {"data.white_level=4095", "white_level is 65535, but was 4095"},
    };
    for (int i = 0; i < DC_COUNT(changes); i++) {
        follow(tiny_setup(NULL), saved_by(tiny_setup(changes[i][0])), DC_FOR_DETECTING);
        test_expect_text(test_notes(), changes[i][1]);
    }
    follow(tiny_setup(NULL), (dc_checkpoint_meta){.python_config = version2}, DC_FOR_DETECTING);
    test_expect_text(test_notes(), "anchor_scales is [4], but was [8]");
}
END_TEST

START_TEST(other_keys_are_not) {
    const dc_setup *then = tiny_setup(
        "optimizer.lr=1", "model.backbone.frozen_stages=2", "model.neck.type=FPN",
        "model.rpn_head.in_channels=16", "model.rpn_head.train_opts.nms_pre=5",
        "data.test_transforms.img_scale=[64,96]", "model.rcnn_head.loss_bbox_opts.type=GIoULoss",
        "model.rpn_head.anchor_opts.center_offset=null");
    follow(tiny_setup("model.rcnn_head.test_opts.score_thr=0.5",
                      "data.test_transforms.img_scale=[96,64]"),
           saved_by(then), DC_FOR_DETECTING);
    ck_assert_str_eq(test_notes(), "");
}
END_TEST

START_TEST(a_config_cannot_ask_for_unbounded_work) {
    enum { REPEATS = 20000 };
    const char *const pieces[] = {"a = [a, a]\n", "a = [a]\n", "a = [[[[", "a = dict(**a, b=a)\n"};
    for (int i = 0; i < DC_COUNT(pieces); i++) {
        char *text = test_alloc(REPEATS + 1, 32), *end = test_put(text, "first = 7\n");
        for (int j = 0; j < REPEATS; j++) end = test_put(end, pieces[i]);
        const cJSON *tree = test_defer(free_json, dc_python_config_parse(test_ctx(), text));
        ck_assert_double_eq(cJSON_GetNumberValue(dc_json_at(tree, "first")), 7);
    }
}
END_TEST

TEST_SUITE(follow, a_caffe_checkpoint_detects_as_it_does_in_mmdetection,
           version_2_goes_by_the_pipeline_that_ran,
           early_versions_store_a_config_as_written_after_its_bases,
           version_3_is_bgr_unless_its_preprocessor_converts,
           a_file_that_agrees_or_does_not_say_changes_nothing, an_override_has_the_last_word,
           our_checkpoints_pass_on_what_they_took,
           a_config_may_have_another_mean_than_a_checkpoint_that_states_none,
           keys_that_change_the_detections_are_noted, other_keys_are_not,
           a_config_cannot_ask_for_unbounded_work)
