#include "selection.h"

#include "cvops/assign/cascade.h"

static const dc_refine_options options = {.classes = 1, .coder.stds = {0.1f, 0.1f, 0.2f, 0.2f}};

START_TEST(refined_boxes_are_those_worked_by_hand) {
    const dc_box rois[2][4] = {{{0, 0, 9, 9}, {0, 0, 20, 10}, {80, 0, 100, 10}}, {{0, 10, 10, 20}}};
    const float rows[2][4][8] = {{{0}, {9, 9, 5}, {9, 9, 5, 10}, {NAN, NAN, NAN}},
                                 {{[5] = 5 * logf(2)}}};
    const dc_frame frames[] = {{.width = 100, .height = 50}, {.width = 30, .height = 22}};
    dc_tape *t = test_tape(DC_F32);
    dc_samples samples = {
        .boxes = test_box_input(t, 2, 4, (const dc_box *)rois, (int[]){3, 1}, NULL),
        .positives = test_input(t, DC_SPEC(DC_I32, 2), (int[]){2, 1}),
        .index = test_input(t, DC_SPEC(DC_I32, 2, 4), (int[8]){1, 2, 3}),
    };
    dc_tensor *predictions = test_input(t, DC_SPEC(DC_F32, 8, 8), rows);
    dc_tensor *framed = test_frame_input(t, 2, frames);

    dc_boxes all = dc_refine_boxes(t, samples.boxes, predictions, framed, &options);
    test_expect_near(t, all.xyxy,
                     (float[32]){0, 0, 9, 9, 10, 0, 30, 10, 90, 10, 100, 20, [16] = 0, 5, 10, 22},
                     1e-5f);
    ck_assert_mem_eq(test_read(t, all.count), ((int[]){3, 1}), sizeof(int[2]));

    /* Of two true boxes, the second alone was drawn; and the other image has nothing else. */
    dc_tensor *added = test_input(t, DC_SPEC(DC_I32, 2), (int[]){2, 1});
    dc_boxes rest = dc_refine_samples(t, samples, added, predictions, framed, &options);
    test_expect_near(t, rest.xyxy, (float[32]){10, 0, 30, 10, 90, 10, 100, 20}, 1e-5f);
    ck_assert_mem_eq(test_read(t, rest.count), ((int[]){2, 0}), sizeof(int[2]));
}
END_TEST

START_TEST(logits_are_averaged_and_the_last_deltas_kept) {
    dc_tape *t = test_tape(DC_F32);
    dc_spec spec = DC_SPEC(DC_F32, 2, 3);
    dc_tensor *stages[] = {test_input(t, spec, (float[]){1, 0, 9, 3, 3, 9}),
                           test_input(t, spec, (float[]){2, 0, 8, -3, 3, 8}),
                           test_input(t, spec, (float[]){6, 3, 7, 0, 0, 5})};
    test_expect_near(t, dc_average_logits(t, stages, 3, 1), (float[]){3, 1, 7, 0, 2, 5}, 1e-6f);
}
END_TEST

TEST_SUITE(cascade, refined_boxes_are_those_worked_by_hand,
           logits_are_averaged_and_the_last_deltas_kept)
