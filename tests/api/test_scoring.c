/* The public functions that read labels and score detections. Expected values are worked by hand.
 * test_set_prediction.c has those that need a detector. */
#include "support/test.h"

#include <detc/detc.h>
#include <math.h>

#include "base/os/file.h"

/* Two images of 6 x 4. The first cat's mask is its box, columns 1 and 2 of the top two rows. */
static const char labels[] =
    "{\"images\": [{\"id\": 7, \"file_name\": \"a.jpg\", \"width\": 6, \"height\": 4},"
    "              {\"id\": 9, \"file_name\": \"b.jpg\", \"width\": 6, \"height\": 4}],"
    " \"categories\": [{\"id\": 3, \"name\": \"cat\"}, {\"id\": 5, \"name\": \"dog\"}],"
    " \"annotations\": ["
    "  {\"image_id\": 7, \"category_id\": 3, \"bbox\": [1, 0, 2, 2],"
    "   \"segmentation\": {\"size\": [4, 6], \"counts\": [4, 2, 2, 2, 14]}},"
    "  {\"image_id\": 9, \"category_id\": 3, \"bbox\": [3, 2, 3, 2],"
    "   \"segmentation\": {\"size\": [4, 6], \"counts\": [14, 2, 2, 2, 2, 2]}},"
    "  {\"image_id\": 9, \"category_id\": 5, \"bbox\": [0, 0, 1, 1], \"iscrowd\": 1,"
    "   \"segmentation\": {\"size\": [4, 6], \"counts\": [0, 1, 23]}}]}";
static const float first_box[] = {1, 0, 3, 2}, second_box[] = {3, 2, 6, 4};
static const uint8_t first_mask[24] = {[1] = 1, [2] = 1, [7] = 1, [8] = 1};
static const uint8_t second_mask[24] = {[15] = 1, 1, 1, [21] = 1, 1, 255};

static void free_set(void *set) {
    dc_dataset_free(set);
}

static void free_detections(void *detections) {
    dc_detections_free(detections);
}

static void free_evaluation(void *evaluation) {
    dc_evaluation_free(evaluation);
}

static dc_dataset *read_labels(const char *const *classes, int flags) {
    const char *path = test_write("labels.json", labels);
    return test_defer(free_set, dc_dataset_read(test_ctx(), path, NULL, classes, flags));
}

static dc_detections *detections_in(const dc_dataset *set) {
    return test_defer(free_detections, dc_detections_new(test_ctx(), set));
}

static dc_evaluation *evaluate(const dc_detections *found, dc_metric metric) {
    return test_defer(free_evaluation, dc_evaluation_new(found, metric));
}

static void expect_box(const float box[4], const float expected[4]) {
    for (int i = 0; i < 4; i++) ck_assert_float_eq(box[i], expected[i]);
}

START_TEST(coco_labels_come_back_as_written) {
    const dc_dataset *set = read_labels((const char *[]){"dog", "cat", NULL}, DC_DATASET_MASKS);
    test_expect_ok();
    int64_t id;
    ck_assert_int_eq(dc_dataset_class_count(set), 2);
    ck_assert_str_eq(dc_dataset_class_name(set, 1), "cat");
    ck_assert(!dc_dataset_class_id(set, 0, &id) && id == 5);
    ck_assert_int_eq(dc_dataset_image_count(set), 2);
    ck_assert_str_eq(dc_dataset_image_path(set, 1), test_path("b.jpg"));
    ck_assert(!dc_dataset_image_id(set, 1, &id) && id == 9);
    ck_assert(dc_dataset_image_width(set, 0) == 6 && dc_dataset_image_height(set, 0) == 4);
    ck_assert_int_eq(dc_dataset_object_count(set, 1), 2);
    ck_assert_int_eq(dc_dataset_object_label(set, 1, 0), 1);
    ck_assert_int_eq(dc_dataset_object_flags(set, 1, 0), 0);
    ck_assert_int_eq(dc_dataset_object_flags(set, 1, 1), DC_OBJECT_CROWD);
    float box[4];
    ck_assert(dc_dataset_object_box(set, 1, 0, box));
    expect_box(box, second_box);
    uint8_t pixels[24];
    ck_assert_int_eq(dc_dataset_object_mask(test_ctx(), set, 0, 0, pixels, 24), DC_OK);
    ck_assert_mem_eq(pixels, first_mask, 24);
    dc_dataset_object_mask(test_ctx(), set, 0, 0, pixels, 23);
    test_expect_error("room for 23 pixels");
    dc_dataset_object_mask(test_ctx(), set, 0, 1, pixels, 24);
    test_expect_error("no object 1 in image 0");
    ck_assert(!dc_dataset_object_box(set, 0, 1, box) && !dc_dataset_image_path(set, -1));
}
END_TEST

START_TEST(voc_labels_convert_but_not_over_themselves) {
    const char *xml = test_write(
        "voc/photo.xml",
        "<annotation><size><width>50</width><height>40</height></size>"
        "<object><name>cat</name><difficult>1</difficult><bndbox><xmin>11</xmin><ymin>21</ymin>"
        "<xmax>30</xmax><ymax>40</ymax></bndbox></object></annotation>");
    dc_ctx *ctx = test_ctx();
    const dc_dataset *set =
        test_defer(free_set, dc_dataset_read(ctx, test_path("voc"), NULL, NULL, 0));
    float box[4];
    ck_assert(dc_dataset_object_box(set, 0, 0, box));
    expect_box(box, (float[]){10, 20, 30, 40});
    ck_assert_int_eq(dc_dataset_object_flags(set, 0, 0), DC_OBJECT_DIFFICULT);
    ck_assert_str_eq(dc_dataset_image_id(set, 0, NULL), "photo");

    dc_dataset_save_coco(ctx, set, xml);
    test_expect_error("which is an input");
    dc_detections_save(detections_in(set), xml);
    test_expect_error("which is an input");
    dc_dataset_save_coco(ctx, set, test_path("coco.json"));
    const dc_dataset *copy =
        test_defer(free_set, dc_dataset_read(ctx, test_path("coco.json"), NULL, NULL, 0));
    ck_assert(dc_dataset_image_width(copy, 0) == 50 && dc_dataset_object_count(copy, 0) == 0);

    ck_assert(!dc_dataset_read(ctx, test_path("voc"), NULL, NULL, DC_DATASET_MASKS));
    test_expect_error("DC_DATASET_MASKS");
    ck_assert(!dc_dataset_read(ctx, test_path("voc"), NULL, NULL, DC_DATASET_CHECK_IMAGES));
    test_expect_error("1 of 1 image files are missing");
}
END_TEST

/* A hit, a miss and a hit: precision is 1 up to a recall of a half, and then 2/3. */
START_TEST(each_metric_gives_the_worked_value_before_and_after_saving) {
    const dc_dataset *set = read_labels(NULL, 0);
    dc_detections *added = detections_in(set), *reread = detections_in(set);
    dc_detections_add(added, 0, 0, first_box, 0.9f, NULL);
    dc_detections_add(added, 0, 0, second_box, 0.8f, NULL);
    dc_detections_add(added, 1, 0, second_box, 0.7f, NULL);
    dc_detections_save(added, test_path("results.json"));
    dc_detections_read(reread, test_path("results.json"));
    test_expect_ok();
    int image, label;
    float box[4], score;
    ck_assert(dc_detections_count(reread) == 3 && !dc_detections_get(reread, 3, &image, 0, 0, 0));
    ck_assert(dc_detections_get(reread, 2, &image, &label, box, &score));
    ck_assert(image == 1 && label == 0 && score == 0.7f);
    expect_box(box, second_box);

    const double expected[] = {[DC_METRIC_COCO] = (51 + 50 * 2.0 / 3) / 101,
                               [DC_METRIC_VOC07] = (6 + 5 * 2.0 / 3) / 11,
                               [DC_METRIC_VOC12] = (1 + 2.0 / 3) / 2};
    for (int metric = 0; metric < DC_COUNT(expected); metric++) {
        const dc_evaluation *e = evaluate(added, metric);
        ck_assert_double_eq_tol(dc_evaluation_number(e, "AP", DC_ALL_CLASSES), expected[metric],
                                1e-9);
        ck_assert_double_eq_tol(dc_evaluation_number(e, "AP", 0), expected[metric], 1e-9);
        ck_assert_double_nan(dc_evaluation_number(e, "AP", 1)); /* the only dog is a crowd */
        ck_assert_str_eq(dc_evaluation_json(e), dc_evaluation_json(evaluate(reread, metric)));
    }
    const dc_evaluation *coco = evaluate(added, DC_METRIC_COCO);
    ck_assert_double_eq(dc_evaluation_number(coco, "AR_small", DC_ALL_CLASSES), 1);
    ck_assert_double_nan(dc_evaluation_number(coco, "AP_large", DC_ALL_CLASSES));
    ck_assert_double_nan(dc_evaluation_number(coco, "ap", DC_ALL_CLASSES));
    ck_assert_double_nan(dc_evaluation_number(coco, "AP", 2));
    test_expect_text(dc_evaluation_text(coco), "maxDets=100 ] = 0.835\n");
}
END_TEST

START_TEST(masks_are_scored_apart_from_their_boxes) {
    const dc_dataset *set = read_labels(NULL, DC_DATASET_MASKS);
    dc_detections *found = detections_in(set);
    dc_detections_add(found, 0, 0, second_box, 0.9f, first_mask);
    dc_detections_add(found, 1, 0, first_box, 0.8f, second_mask);
    ck_assert_double_eq_tol(dc_evaluation_number(evaluate(found, DC_METRIC_SEGM), "AP", 0), 1,
                            1e-9);
    ck_assert_double_eq(dc_evaluation_number(evaluate(found, DC_METRIC_COCO), "AP", 0), 0);
    dc_detections_add(found, 0, 0, first_box, 0.1f, NULL);
    ck_assert(!evaluate(found, DC_METRIC_SEGM));
    test_expect_error("detection 2 has no mask");
    ck_assert(!evaluate(detections_in(read_labels(NULL, 0)), DC_METRIC_SEGM));
    test_expect_error("read without masks");
}
END_TEST

START_TEST(a_refused_call_leaves_the_list_as_it_was) {
    dc_detections *found = detections_in(read_labels(NULL, 0));
    dc_detections_add(found, 0, 0, first_box, 1, NULL);
    dc_detections_add(found, 2, 0, first_box, 1, NULL);
    test_expect_error("no image 2 among the set's 2");
    dc_detections_add(found, 0, -1, first_box, 1, NULL);
    test_expect_error("no label -1");
    dc_detections_add(found, 0, 0, first_box, NAN, NULL);
    test_expect_error("the score is not finite");
    dc_detections_add(found, 0, 0, (float[]){3, 0, 1, 2}, 1, NULL);
    test_expect_error("negative width");
    dc_detections_read(
        found,
        test_write(
            "r.json",
            "[{\"image_id\": 7, \"category_id\": 3, \"bbox\": [0, 0, 1, 1], \"score\": 1},"
            " {\"image_id\": 8, \"category_id\": 3, \"bbox\": [0, 0, 1, 1], \"score\": 1}]"));
    test_expect_error("image_id 8 is not in");
    ck_assert_uint_eq(dc_detections_count(found), 1);
    ck_assert(!evaluate(found, 4));
    test_expect_error("has no metric 4");
    ck_assert(!read_labels(NULL, 8));
    test_expect_error("has no flags 0x8");
}
END_TEST

START_TEST(calls_on_what_failed_to_open_keep_its_error) {
    dc_ctx *ctx = test_ctx();
    const char *out = test_path("out.json");
    dc_dataset *set = dc_dataset_read(ctx, test_path("absent.json"), NULL, NULL, 0);
    ck_assert(!set && !dc_dataset_read_test_split(ctx, NULL) &&
              !dc_dataset_read(NULL, out, NULL, NULL, 0));
    ck_assert(!dc_dataset_class_count(set) && !dc_dataset_class_name(set, 0) &&
              !dc_dataset_class_id(set, 0, NULL));
    ck_assert(!dc_dataset_image_count(set) && !dc_dataset_image_id(set, 0, NULL) &&
              !dc_dataset_image_width(set, 0));
    ck_assert(!dc_dataset_object_count(set, 0) && !dc_dataset_object_flags(set, 0, 0) &&
              !dc_dataset_object_box(set, 0, 0, (float[4]){0}));
    ck_assert(dc_dataset_object_mask(ctx, set, 0, 0, (uint8_t[1]){0}, 1) &&
              dc_dataset_save_coco(ctx, set, out));
    dc_detections *found = dc_detections_new(ctx, set);
    ck_assert(!found && !dc_detections_count(found) && !dc_detections_get(found, 0, 0, 0, 0, 0));
    ck_assert(dc_detections_add(found, 0, 0, first_box, 1, NULL) && dc_detections_read(found, out));
    ck_assert(dc_detections_add_found(found, 0, NULL, 0) &&
              dc_detections_predict(found, NULL, NULL, NULL));
    ck_assert(dc_detections_save(found, out) &&
              dc_export_detector(ctx, out, NULL, NULL, out, NULL));
    dc_evaluation *e = dc_evaluation_new(found, DC_METRIC_COCO);
    ck_assert(!e && !*dc_evaluation_text(e) && !*dc_evaluation_json(e));
    ck_assert_double_nan(dc_evaluation_number(e, "AP", DC_ALL_CLASSES));
    dc_evaluation_free(e);
    dc_detections_free(found);
    dc_dataset_free(set);
    ck_assert(!dc_is_file(out));
    test_expect_error("absent.json: cannot open");
}
END_TEST

TEST_SUITE(scoring, coco_labels_come_back_as_written, voc_labels_convert_but_not_over_themselves,
           each_metric_gives_the_worked_value_before_and_after_saving,
           masks_are_scored_apart_from_their_boxes, a_refused_call_leaves_the_list_as_it_was,
           calls_on_what_failed_to_open_keep_its_error)
