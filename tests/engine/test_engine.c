/* Whole runs of training and testing. */
#include "data/voc_text.h"
#include "tiny.h"

#include <math.h>

#include "engine/infer/tester.h"
#include "engine/train/trainer.h"

enum { MOST_REPORTS = 64 };

typedef struct {
    double total[MOST_REPORTS];
    int count;
} loss_curve;

/* Only the classifiers': box losses grow at first, as more proposals become positive. */
static bool keep_losses(void *user, dc_train_event event, const dc_progress *p) {
    loss_curve *curve = user;
    if (event != DC_TRAIN_LOSSES) return false;
    ck_assert_int_lt(curve->count, MOST_REPORTS);
    for (int i = 0; i < p->losses.count; i++)
        if (strstr(p->losses.name[i], "cls"))
            curve->total[curve->count] += p->losses.sum[i] / p->losses.steps;
    curve->count++;
    return false;
}

static loss_curve train(dc_setup *setup, const char *folder) {
    loss_curve curve = {0};
    dc_train_on(setup, &(dc_train_options){.work_dir = test_path("%s", folder),
                                           .report = keep_losses,
                                           .user = &curve});
    test_expect_ok();
    return curve;
}

/* An untrained model starts from ln 2 for the RPN's classifier and ln 4 for the head's. */
static void expect_learning(dc_setup *setup) {
    loss_curve curve = train(setup, "w");
    ck_assert_int_ge(curve.count, 2);
    ck_assert_double_gt(curve.total[0], log(2));
    ck_assert_double_lt(curve.total[curve.count - 1], 0.6 * curve.total[0]);
}

#define LONGER "total_epochs=16", "save_ckpt_period=16", "log_period=8"

START_TEST(the_loss_falls) {
    expect_learning(tiny_setup(LONGER));
}
END_TEST

START_TEST(the_loss_falls_with_roi_pool_and_adamw) {
    expect_learning(tiny_setup(LONGER, "model.rcnn_head.roi_extractor_opts.type=RoIPool",
                               "optimizer.type=AdamW", "optimizer.lr=0.003"));
}
END_TEST

START_TEST(the_loss_falls_with_giou) {
    expect_learning(tiny_setup(LONGER, "model.rpn_head.loss_bbox_opts.type=GIoULoss",
                               "model.rcnn_head.loss_bbox_opts.type=GIoULoss"));
}
END_TEST

/* Training fails on a loss that is not finite. */
START_TEST(boxes_at_and_past_the_edge_and_background_images_train) {
    dc_setup *setup = tiny_setup("data.keep_empty=true", "data.batch_size=1", "log_period=1");
    test_write("train/1.xml", ANNOTATION(OBJECT("red", BOX(0, 0, 20, 20)) OBJECT(
                                  "red", BOX(50, 40, 900, 900)) OBJECT("red", BOX(64.5, 1, 80, 9))
                                             OBJECT("red", BOX(5, 5, 5.01, 5.01))));
    test_write("train/2.xml", ANNOTATION(""));
    test_write("train/3.xml", ANNOTATION(OBJECT("red", BOX(100, 100, 120, 120))));
    ck_assert_int_eq(train(setup, "w").count, 2 * TINY_TRAIN_IMAGES);
}
END_TEST

START_TEST(the_seed_alone_decides_the_bits) {
    dc_setup *runs[] = {tiny_setup("data.train_workers=0"),
                        tiny_setup("data.train_workers=3", "gpu.graph_limit_mib=0"),
                        tiny_setup("data.train_workers=0", "seed=1")};
    for (int i = 0; i < DC_COUNT(runs); i++) train(runs[i], (const char *[]){"a", "b", "c"}[i]);
    ck_assert(tiny_values_agree(runs[0]->model, runs[1]->model, ""));
    ck_assert(!tiny_values_agree(runs[0]->model, runs[2]->model, ""));
}
END_TEST

static void release_results(void *results) {
    dc_results_release(results);
}

static const dc_results *detect(const char *batch_size) {
    /* Every image is padded to one size, so its neighbours in a batch make no difference. */
    dc_setup *setup = tiny_setup(batch_size, "data.test_transforms.pad_divisor=64",
                                 "model.rcnn_head.test_opts={\"max_per_img\": 1, \"score_thr\": 0}",
                                 "precision=fp32");
    dc_results *results = test_defer(release_results, test_alloc(1, sizeof *results));
    dc_dataset *set = dc_test_open(setup, test_path("w/epoch_2.pt"));
    if (set) dc_test(setup, set, results, NULL, NULL);
    dc_dataset_free(set);
    test_expect_ok();
    return results;
}

START_TEST(a_short_last_batch_loses_no_image_and_adds_none) {
    train(tiny_setup(NULL), "w");
    const dc_results *alone = detect("data.test_batch_size=1");
    const dc_results *batched = detect("data.test_batch_size=3");
    ck_assert_uint_eq(alone->count, TINY_TEST_IMAGES);
    ck_assert_uint_eq(batched->count, TINY_TEST_IMAGES);
    for (int i = 0; i < TINY_TEST_IMAGES; i++) {
        ck_assert_int_eq(batched->items[i].image, i);
        ck_assert_double_eq_tol(batched->items[i].score, alone->items[i].score, 1e-4);
    }
}
END_TEST

TEST_SUITE(engine, boxes_at_and_past_the_edge_and_background_images_train, the_loss_falls,
           the_loss_falls_with_roi_pool_and_adamw, the_loss_falls_with_giou,
           the_seed_alone_decides_the_bits, a_short_last_batch_loses_no_image_and_adds_none)
