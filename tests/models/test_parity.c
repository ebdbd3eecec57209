/* The expected values are mmdetection's: `tools/parity.sh fixture` writes them. */
#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/os/file.h"
#include "parity/replay.h"

#define CASES "tests/fixtures/parity/"

static dc_setup *open_setup(const char *config, const char *change) {
    dc_setup *setup;
    dc_setup_options options = {.config_path = config,
                                .overrides = (const char *[]){"precision=fp32", change},
                                .override_count = change ? 2 : 1,
                                .gpu = test_on_gpu ? 0 : DC_CPU};
    ck_assert_msg(dc_setup_new(test_ctx(), &setup, &options) == DC_OK, "%s", dc_error(test_ctx()));
    return setup;
}

static parity_table replay(const char *name, const char *change) {
    char config[DC_PATH_SIZE], oracle[DC_PATH_SIZE];
    dc_path(test_ctx(), config, CASES "%s.json", name);
    dc_path(test_ctx(), oracle, CASES "%s.safetensors", name);
    dc_setup *setup = open_setup(config, change);
    parity_table table = {0};
    parity_replay(setup, oracle, &table);
    dc_setup_free(setup);
    return table;
}

static void expect_parity(const char *name) {
    parity_table table = replay(name, NULL);
    test_expect_ok();
    const parity_row *worst = parity_worst(&table);
    ck_assert_msg(worst->error <= PARITY_BOUND, "%s: the error is %g at %s", worst->name,
                  worst->error, worst->where);
}

START_TEST(bottlenecks_roi_align_l1_and_sgd_match_on_unequal_images) {
    expect_parity("small_bottleneck");
}
END_TEST

START_TEST(basic_blocks_roi_pool_giou_and_adamw_match_on_drawn_anchors) {
    expect_parity("small_basic");
}
END_TEST

START_TEST(retinanet_matches) {
    expect_parity("small_retinanet");
}
END_TEST

START_TEST(cascade_rcnn_matches) {
    expect_parity("small_cascade");
}
END_TEST

START_TEST(resnext_one_box_for_all_classes_and_soft_nms_match) {
    expect_parity("small_resnext");
}
END_TEST

START_TEST(caffe_style_and_bgr_input_match) {
    expect_parity("small_caffe");
}
END_TEST

START_TEST(a_batch_norm_that_trains_matches) {
    expect_parity("small_batch_norm");
}
END_TEST

START_TEST(mask_rcnn_matches_on_polygons_and_rles) {
    expect_parity("small_mask");
}
END_TEST

static double error_of(const parity_table *table, const char *name) {
    for (int i = 0; i < table->count; i++)
        if (strcmp(table->rows[i].name, name) == 0) return table->rows[i].error;
    ck_abort_msg("the table has no row \"%s\"", name);
    return INFINITY;
}

START_TEST(a_slightly_different_recipe_is_noticed) {
    static const char *const changes[][2] = {
        {"data.train_transforms.img_std=[58.395,57.12,57.3]", "Pre-processed images"},
        {"model.rpn_head.train_opts.bbox_assigner_opts.neg_iou_thr=0.29",
         "Anchors: positive, negative or unused"},
        {"model.rpn_head.train_opts.nms_post=39", "Proposals: share unpaired"},
        {"model.rcnn_head.loss_bbox_opts.loss_weight=1.001", "Each parameter's gradient"},
        {"optimizer.momentum=0.899", "Each parameter's momentum at the end"},
        {"lr_opts.warmup_start=0.251", "The change in all parameters"},
        {"model.rcnn_head.test_opts.max_per_img=19", "Detections: share unpaired"},
    };
    for (int i = 0; i < DC_COUNT(changes); i++) {
        parity_table table = replay("small_bottleneck", changes[i][0]);
        test_expect_ok();
        ck_assert_msg(error_of(&table, changes[i][1]) > PARITY_BOUND, "missed %s", changes[i][0]);
    }
    replay("small_bottleneck", "model.backbone.frozen_stages=2");
    test_expect_error("this config's model matches");
}
END_TEST

START_TEST(a_slightly_different_mask_head_is_noticed) {
    static const char *const changes[][2] = {
        {"model.rcnn_head.mask_head.loss_mask_opts.loss_weight=1.001", "rcnn_mask_loss"},
        {"model.rcnn_head.mask_head.roi_extractor_opts.sampling_ratio=2", "Masks: probabilities"},
        {"model.rcnn_head.mask_head.test_opts.mask_thr_binary=0.495",
         "Masks: share of pixels that differ"},
    };
    for (int i = 0; i < DC_COUNT(changes); i++) {
        parity_table table = replay("small_mask", changes[i][0]);
        test_expect_ok();
        ck_assert_msg(error_of(&table, changes[i][1]) > PARITY_BOUND, "missed %s", changes[i][0]);
    }
}
END_TEST

START_TEST(each_depth_has_as_many_parameters_as_in_mmdetection) {
    static const char *const types[] = {"resnet18",  "resnet34",  "resnet50",  "resnet101",
                                        "resnet152", "resnext50", "resnext101"};
    const char *counts =
        test_defer(free, dc_file_read(test_ctx(), CASES "parameter_counts.txt", 1024, NULL));
    for (int d = 0; d < DC_COUNT(types); d++) {
        char text[64];
        snprintf(text, sizeof text, "model.backbone.type=%s", types[d]);
        dc_setup *setup = open_setup("configs/faster_rcnn_r50_fpn_1x_voc.json", text);
        const dc_parameters *all = &setup->model->parameters;
        long long total = 0, trained = 0;
        for (const dc_parameter *p = all->items; p < all->items + all->count; p++) {
            int64_t count = dc_spec_count(p->spec);
            if (p->entry->role == DC_TRAINED) total += count;
            if (dc_entry_trains(p->entry)) trained += count;
        }
        dc_setup_free(setup);
        snprintf(text, sizeof text, "%s %lld %lld\n", types[d], total, trained);
        test_expect_text(counts, text);
    }
}
END_TEST

TEST_SUITE(parity, caffe_style_and_bgr_input_match, a_batch_norm_that_trains_matches,
           mask_rcnn_matches_on_polygons_and_rles, a_slightly_different_mask_head_is_noticed,
           bottlenecks_roi_align_l1_and_sgd_match_on_unequal_images,
           basic_blocks_roi_pool_giou_and_adamw_match_on_drawn_anchors, retinanet_matches,
           cascade_rcnn_matches, resnext_one_box_for_all_classes_and_soft_nms_match,
           a_slightly_different_recipe_is_noticed,
           each_depth_has_as_many_parameters_as_in_mmdetection)
