#include "selection.h"

#include "cvops/nms/detections.h"

enum { IMAGES = 3 };

static const dc_detect_options voc = {.classes = 20,
                                      .coder = {.stds = {0.1f, 0.1f, 0.2f, 0.2f}},
                                      .score_thr = 0.05f,
                                      .nms_thr = 0.5f,
                                      .max_per_image = 100};

static const dc_frame frames[IMAGES] = {
    {.source_width = 500, .source_height = 375, .width = 800, .height = 600},
    {.source_width = 9, .source_height = 9, .width = 600, .height = 600},
    {.source_width = 1001, .source_height = 707, .width = 701, .height = 495},
};

/* Adds the entries of one RoI, and returns how many. */
static int roi_entries(const dc_detect_options *options, const dc_frame *frame, int roi, dc_box box,
                       const float *row, test_entry *entries) {
    int classes = options->classes, count = 0;
    double sum = 0;
    for (int k = 0; k <= classes; k++) sum += exp((double)row[k]);
    for (int k = 0; k < classes; k++) {
        double score = exp((double)row[k]) / sum;
        if (score <= options->score_thr) continue;
        test_entry *e = &entries[count];
        *e = (test_entry){.score = score, .merit = score, .index = roi * classes + k, .group = k};
        test_entry_decode(e, &options->coder, box,
                          row + classes + 1 + (options->class_agnostic ? 0 : 4 * k), frame);
        count += test_entry_finish(e, frame);
    }
    return count;
}

static dc_detect_options limits(int classes, float score_thr, float nms_thr, int most) {
    return (dc_detect_options){.classes = classes,
                               .coder = voc.coder,
                               .score_thr = score_thr,
                               .nms_thr = nms_thr,
                               .max_per_image = most};
}

/* The images have all of their RoIs, none, and two thirds. */
static void expect_reference(dc_detect_options options, int rois, float most_logit, uint64_t seed) {
    int classes = options.classes, columns = DC_ROUND_UP(5 * classes + 1, 8);
    const int counts[IMAGES] = {rois, 0, rois * 2 / 3};
    const dc_box *boxes = test_crowded_boxes(IMAGES * rois, 7, 0.3f, seed);
    float *rows = test_alloc((size_t)IMAGES * rois * columns, sizeof *rows);
    for (int i = 0; i < IMAGES * rois * columns; i++)
        rows[i] = test_between(seed + 1, i, -1, 1) * (i % columns <= classes ? most_logit : 1);

    dc_tape *t = test_tape(DC_F32);
    dc_boxes found = dc_detect(t, test_box_input(t, IMAGES, rois, boxes, counts, NULL),
                               test_input(t, DC_SPEC(DC_F32, IMAGES * rois, columns), rows),
                               test_frame_input(t, IMAGES, frames), &options);
    test_entry *entries = test_alloc((size_t)rois * classes, sizeof *entries);
    for (int image = 0; image < IMAGES; image++) {
        int count = 0;
        for (int roi = 0, at = image * rois; roi < counts[image]; roi++, at++)
            count += roi_entries(&options, &frames[image], roi, boxes[at], rows + at * columns,
                                 entries + count);
        count = test_entries_nms(entries, count, options.nms_thr, options.max_per_image, 1e-6);
        ck_assert_int_eq(count > 0, counts[image] > 0);
        test_entries_expect(t, found, image, entries, count);
    }
}

START_TEST(detections_match_hand_worked_boxes) {
    const dc_box rois[] = {{0, 0, 40, 40}, {0, 0, 40, 20}, {0, 0, 40, 30}, {90, 0, 110, 10}};
    const float none = -INFINITY;
    const float rows[4][11] = {
        {logf(6), logf(3), 0},            /* scores 0.6 and 0.3 */
        {0, none, 0},                     /* 0.5, and its IoU with the first is just 0.5 */
        {0, 0, logf(8), [7] = 20},        /* 0.1 twice, but class 1 moves clear of the first */
        {none, 0, 0, [10] = logf(2) * 5}, /* 0.5; doubles in height and is clipped */
    };
    const dc_frame frame = {.source_width = 50, .source_height = 400, .width = 100, .height = 200};
    const test_entry expected[] = {{.box = {0, 0, 20, 80}, .score = 0.6, .group = 0},
                                   {.box = {0, 0, 20, 40}, .score = 0.5, .group = 0},
                                   {.box = {45, 0, 50, 30}, .score = 0.5, .group = 1},
                                   {.box = {0, 0, 20, 80}, .score = 0.3, .group = 1},
                                   {.box = {40, 0, 50, 60}, .score = 0.1, .group = 1}};
    dc_tape *t = test_tape(DC_F32);
    dc_boxes boxes = test_box_input(t, 1, 4, rois, (int[]){4}, NULL);
    dc_tensor *predictions = test_input(t, DC_SPEC(DC_F32, 4, 11), rows);
    dc_tensor *framed = test_frame_input(t, 1, &frame);
    dc_detect_options options = {.classes = 2, .coder = voc.coder, .nms_thr = 0.5f};
    test_entries_expect(t, dc_detect(t, boxes, predictions, framed, &options), 0, expected, 5);
    options.max_per_image = 2;
    test_entries_expect(t, dc_detect(t, boxes, predictions, framed, &options), 0, expected, 2);
    options.score_thr = 0.5f;
    test_entries_expect(t, dc_detect(t, boxes, predictions, framed, &options), 0, expected, 1);
}
END_TEST

START_TEST(detections_match_the_reference_at_the_size_of_voc) {
    expect_reference(voc, 1000, 6, 10);
}
END_TEST

START_TEST(equal_scores_keep_the_order_of_rois_and_classes) {
    expect_reference(limits(3, 0, 0.3f, 100), 1100, 0, 22);
}
END_TEST

START_TEST(there_may_be_one_class_or_very_many_and_no_limit) {
    expect_reference(limits(1, 0.2f, 0.6f, -1), 300, 3, 30);
    expect_reference(limits(5, 0, 0.5f, 0), 33, 3, 40);
    expect_reference(limits(1200, 0.006f, 0.5f, 300), 5, 6, 50);
}
END_TEST

START_TEST(classes_may_share_their_deltas) {
    dc_detect_options options = voc;
    options.class_agnostic = true;
    expect_reference(options, 100, 6, 60);
}
END_TEST

START_TEST(rois_whose_logits_are_not_finite_give_nothing) {
    const dc_box rois[] = {{0, 0, 8, 8}, {0, 0, 8, 8}, {16, 16, 32, 32}};
    const float rows[3][6] = {{NAN, 0}, {INFINITY, 0}, {0, 0}};
    dc_tape *t = test_tape(DC_F32);
    dc_boxes found =
        dc_detect(t, test_box_input(t, 1, 3, rois, (int[]){3}, NULL),
                  test_input(t, DC_SPEC(DC_F32, 3, 6), rows), test_frame_input(t, 1, frames),
                  &(dc_detect_options){.classes = 1, .coder = voc.coder});
    test_entries_expect(t, found, 0, &(test_entry){.box = {10, 10, 20, 20}, .score = 0.5}, 1);
}
END_TEST

START_TEST(empty_boxes_take_no_place_with_either_nms) {
    const dc_box rois[] = {{8, 8, 8, 16}, {8, 8, 16, 8},    {800, 0, 816, 8},
                           {0, 0, 8, 8},  {16, 16, 32, 32}, {48, 48, 64, 64}};
    const float rows[6][6] = {
        {5},
        {4},            /* have no width, and no height */
        {3},            /* lies beside the image */
        {2, [3] = -10}, /* is moved above it */
        {logf(3)},
        {0},
    };
    const test_entry expected[] = {{.box = {10, 10, 20, 20}, .score = 0.75},
                                   {.box = {30, 30, 40, 40}, .score = 0.5}};
    dc_tape *t = test_tape(DC_F32);
    for (int kind = DC_DECAY_NONE; kind <= DC_DECAY_GAUSSIAN; kind++) {
        for (int most = 2; most <= 6; most += 4) {
            dc_detect_options options = limits(1, 0, 0.5f, most);
            options.decay = (dc_decay){kind, .sigma = 0.5f};
            dc_boxes found = dc_detect(t, test_box_input(t, 1, 6, rois, (int[]){6}, NULL),
                                       test_input(t, DC_SPEC(DC_F32, 6, 6), rows),
                                       test_frame_input(t, 1, frames), &options);
            test_entries_expect(t, found, 0, expected, 2);
        }
    }
}
END_TEST

/* The box is clipped to one float's width. Times 513 / 800, both its sides round to 513. */
START_TEST(a_sliver_that_rescaling_closes_is_empty) {
    const dc_box roi = {nextafterf(800, 0), 0, nextafterf(800, 1000), 8};
    dc_tape *t = test_tape(DC_F32);
    dc_detect_options options = limits(1, 0, 0.5f, 1);
    for (int source = 800; source >= 513; source -= 800 - 513) {
        const dc_frame frame = {
            .source_width = source, .source_height = 8, .width = 800, .height = 8};
        dc_boxes found = dc_detect(t, test_box_input(t, 1, 1, &roi, (int[]){1}, NULL),
                                   test_input(t, DC_SPEC(DC_F32, 1, 6), (float[6]){0}),
                                   test_frame_input(t, 1, &frame), &options);
        ck_assert_int_eq(*(const int *)test_read(t, found.count), source == 800);
    }
}
END_TEST

START_TEST(too_few_columns_are_refused) {
    dc_tape *t = test_tape(DC_F32);
    dc_detect(t, test_box_input(t, 1, 4, NULL, NULL, NULL),
              test_input(t, DC_SPEC(DC_F32, 4, 100), NULL), test_frame_input(t, 1, frames), &voc);
    test_expect_error("detect: expected f32[4,101], not f32[4,100]");
}
END_TEST

TEST_SUITE(detections, detections_match_hand_worked_boxes,
           detections_match_the_reference_at_the_size_of_voc,
           equal_scores_keep_the_order_of_rois_and_classes,
           there_may_be_one_class_or_very_many_and_no_limit, classes_may_share_their_deltas,
           rois_whose_logits_are_not_finite_give_nothing, empty_boxes_take_no_place_with_either_nms,
           a_sliver_that_rescaling_closes_is_empty, too_few_columns_are_refused)
