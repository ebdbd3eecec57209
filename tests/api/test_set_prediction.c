/* Detecting in a whole data set. */
#include "api/saved_model.h"

#include <stdlib.h>

#include "base/os/file.h"
#include "engine/infer/tester.h"
#include "eval/results.h"

static void count_done(void *last, int done, int total) {
    ck_assert_int_eq(total, TINY_TEST_IMAGES);
    *(int *)last = done;
}

static void expect_same_file(const char *a, const char *b) {
    char *first = test_defer(free, dc_file_read(test_ctx(), test_path("%s", a), SIZE_MAX, NULL));
    char *second = test_defer(free, dc_file_read(test_ctx(), test_path("%s", b), SIZE_MAX, NULL));
    test_expect_ok();
    test_expect_text(first, "segmentation");
    ck_assert(strcmp(first, second) == 0);
}

START_TEST(the_test_split_gives_the_testers_results_by_either_way) {
    dc_ctx *ctx = test_ctx();
    dc_setup *setup = save_model(tiny_setup(KEEP_ALL, mask_head));
    dc_dataset *own = dc_test_open(setup, test_path("model.pt"));
    dc_results tested = {0};
    dc_test(setup, own, &tested, NULL, NULL);
    dc_results_write(ctx, &tested, own, test_path("tested.json"));
    dc_results_release(&tested);
    dc_dataset_free(own);

    dc_detector *detector = open_detector(NULL);
    dc_dataset *set = dc_dataset_read_test_split(ctx, detector);
    dc_detections *whole = dc_detections_new(ctx, set), *singly = dc_detections_new(ctx, set);
    int done = 0;
    dc_detections_predict(whole, detector, count_done, &done);
    dc_detections_save(whole, test_path("whole.json"));
    dc_predictor *p = open_predictor(1);
    for (int i = 0; i < dc_dataset_image_count(set); i++) {
        dc_predictor_add_file(p, dc_dataset_image_path(set, i));
        dc_predict(p);
        dc_detections_add_found(singly, i, p, 0);
    }
    dc_detections_save(singly, test_path("singly.json"));
    expect_same_file("tested.json", "whole.json");
    expect_same_file("tested.json", "singly.json");
    ck_assert_int_eq(done, TINY_TEST_IMAGES);

    dc_detections_add_found(singly, 0, p, 1);
    test_expect_error("had no image 1");
    dc_predictor_add_pixels(p, noise(WIDTH * HEIGHT, 1), WIDTH, HEIGHT, 0, DC_PIXELS_GREY);
    dc_predict(p);
    dc_detections_add_found(singly, 0, p, 0);
    test_expect_error("the predictor's image is 53 x 37");
    dc_detections_free(whole);
    dc_detections_free(singly);
    dc_dataset_free(set);
    dc_detector_close(detector);
}
END_TEST

static void cancel_at_once(void *detections, int done, int total) {
    ck_assert_int_lt(done, total);
    dc_detections_cancel(detections);
}

START_TEST(a_cancelled_test_stops_early_and_appends_nothing) {
    save_model(tiny_setup(KEEP_ALL));
    dc_detector *detector = open_detector(NULL);
    dc_dataset *set = dc_dataset_read_test_split(test_ctx(), detector);
    dc_detections *found = dc_detections_new(test_ctx(), set);
    ck_assert_int_eq(dc_detections_predict(found, detector, cancel_at_once, found), DC_OK);
    ck_assert_uint_eq(dc_detections_count(found), 0);
    dc_detections_predict(found, detector, NULL, NULL);
    ck_assert_uint_gt(dc_detections_count(found), 0);
    dc_detections_free(found);
    dc_dataset_free(set);
    dc_detector_close(detector);
}
END_TEST

static void expect_refused(const char *const *names, int flags, const char *error) {
    dc_detector *detector = open_detector(NULL);
    dc_dataset *set = dc_dataset_read(test_ctx(), test_path("test"), NULL, names, flags);
    dc_detections *found = dc_detections_new(test_ctx(), set);
    dc_detections_predict(found, detector, NULL, NULL);
    test_expect_error(error);
    dc_detections_free(found);
    dc_dataset_free(set);
    dc_detector_close(detector);
}

START_TEST(a_set_must_have_the_detectors_classes_and_checked_images) {
    save_model(tiny_setup(NULL));
    expect_refused((const char *[]){"red", "green", "blue", NULL}, DC_DATASET_CHECK_IMAGES,
                   "label 0 is \"blue\" to the detector, and \"red\" in the set");
    expect_refused((const char *[]){"blue", "green", "red", "grey", NULL}, DC_DATASET_CHECK_IMAGES,
                   "has 3 classes, and the set 4");
    expect_refused((const char *[]){"blue", "green", "red", NULL}, 0, "DC_DATASET_CHECK_IMAGES");
}
END_TEST

TEST_SUITE(set_prediction, the_test_split_gives_the_testers_results_by_either_way,
           a_cancelled_test_stops_early_and_appends_nothing,
           a_set_must_have_the_detectors_classes_and_checked_images)
