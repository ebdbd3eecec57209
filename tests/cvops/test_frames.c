#include "support/tensors.h"

#include <math.h>

#include "cvops/boxes/frames.h"
#include "cvops/nms/detections.h"

static dc_tensor *two_frames(dc_tape *t) {
    const dc_frame frames[] = {
        {.source_width = 200, .source_height = 100, .width = 96, .height = 32},
        {.source_width = 10, .source_height = 20, .width = 33, .height = 64}};
    dc_buffer *buffer = test_buffer(dc_tape_device(t), DC_SPEC(DC_U8, 2, sizeof *frames), NULL);
    dc_buffer_write(buffer, frames);
    return dc_input(t, buffer);
}

START_TEST(a_cell_is_inside_if_its_first_pixel_is) {
    const int expected[] = {1, 1, 1, 0, 0, 0, 1, 1, 0, 1, 1, 0};
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *images = dc_tensor_new(t, DC_SHAPE(2, 64, 96, 3), NULL);
    dc_tensor *map = dc_tensor_new(t, DC_SHAPE(2, 2, 3, 1), NULL);
    ck_assert_mem_eq(test_read(t, dc_cells_inside(t, two_frames(t), images, map)), expected,
                     sizeof expected);
}
END_TEST

/* In the first image, a tie and a cut. In the second, a box outside, a score at the threshold and
 * one that is no number. */
START_TEST(the_best_detections_are_clipped_sorted_and_never_empty) {
    const float xyxy[2][4][4] = {
        {{0, 0, 1, 1}, {-1, 0.5f, 0.5f, 2}, {0, 0, 0.5f, 0.5f}, {0, 0, 0.25f, 0.25f}},
        {{1, 0, 2, 1}, {0, 0, 1, 1}, {0, 0, 1, 1}, {0.5f, 0.25f, 1, 0.5f}}};
    const float score[] = {0.5f, 0.75f, 0.5f, 0.5f, 1, 0.25f, NAN, 0.375f};
    const int label[] = {1, 2, 3, 4, 5, 6, 7, 8}, labels[] = {2, 1, 3, 8, 0, 0}, counts[] = {3, 1};
    const float boxes[24] = {0, 50, 100, 100, 0, 0, 200, 100, 0, 0, 100, 50, 5, 5, 10, 10};
    dc_tape *t = test_tape(DC_F32);
    dc_boxes all = {.xyxy = dc_tensor_new(t, DC_SHAPE(2, 4, 4), (const float *)xyxy),
                    .label = dc_tensor_new_as(t, DC_I32, DC_SHAPE(2, 4), label),
                    .score = dc_tensor_new(t, DC_SHAPE(2, 4), score)};
    dc_boxes best = dc_best_detections(t, all, two_frames(t), 0.25f, 3);
    test_expect_near(t, best.xyxy, boxes, 0);
    test_expect_near(t, best.score, (const float[]){0.75f, 0.5f, 0.5f, 0.375f, 0, 0}, 0);
    ck_assert_mem_eq(test_read(t, best.label), labels, sizeof labels);
    ck_assert_mem_eq(test_read(t, best.count), counts, sizeof counts);
}
END_TEST

/* The images are padded to 96 x 64. In the first, a tie and a cut; the last column is no class. In
 * the second, a box in the padding, a score at the threshold and one that is no number. */
START_TEST(the_top_pairs_of_queries_and_classes_are_detected) {
    const float three = logf(3), four = logf(4);
    const float logits[2][3][3] = {{{three, 0.5f, 9}, {three, four, 9}, {0.25f, -1, 9}},
                                   {{9, 9, 9}, {0, NAN, 9}, {-1, three, 9}}};
    const float centred[2][3][4] = {
        {{0.5f, 0.125f, 0.5f, 0.25f}, {0, 0.5f, 1, 0.5f}, {0.5f, 0.25f, 1, 0.5f}},
        {{0.75f, 0.5f, 0.25f, 1}, {0, 0, 1, 1}, {0, 0.5f, 11.0f / 32, 0.5f}}};
    const float boxes[24] = {0, 50, 100, 100, 50, 0, 150, 50, 0, 50, 100, 100, 0, 5, 5, 15};
    const int labels[] = {1, 0, 0, 1, 0, 0}, counts[] = {3, 1};
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *images = dc_tensor_new(t, DC_SHAPE(2, 64, 96, 3), NULL);
    const dc_boxes best = dc_top_detections(
        t, dc_tensor_new(t, DC_SHAPE(2, 3, 3), (const float *)logits),
        dc_tensor_new(t, DC_SHAPE(2, 3, 4), (const float *)centred), images, two_frames(t),
        &(dc_detect_options){.classes = 2, .score_thr = 0.5f, .max_per_image = 3});
    test_expect_near(t, best.xyxy, boxes, 1e-6f);
    test_expect_near(t, best.score, (const float[]){0.8f, 0.75f, 0.75f, 0.75f, 0, 0}, 1e-6f);
    ck_assert_mem_eq(test_read(t, best.label), labels, sizeof labels);
    ck_assert_mem_eq(test_read(t, best.count), counts, sizeof counts);
}
END_TEST

TEST_SUITE(frames, the_top_pairs_of_queries_and_classes_are_detected,
           a_cell_is_inside_if_its_first_pixel_is,
           the_best_detections_are_clipped_sorted_and_never_empty)
