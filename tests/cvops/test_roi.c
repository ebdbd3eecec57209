#include "cvops/roi_reference.h"

#include "autograd/ops/ops.h"
#include "base/random.h"

static const dc_roi_options voc = {
    .height = 7, .width = 7, .levels = 4, .stride = {4, 8, 16, 32}, .finest_scale = 56};

static dc_tensor *apply(dc_tape *t, const test_roi_case *c, dc_pyramid maps) {
    dc_boxes rois = {
        .xyxy = test_input(t, DC_SPEC(DC_F32, c->maps.images, c->slots, 4), c->boxes),
        .count = test_input(t, DC_SPEC(DC_I32, c->maps.images), c->count),
    };
    return c->op(t, maps, rois, &c->options);
}

/* With `twice`, a second op's gradient has to add to the first's. */
static void expect_reference(const test_roi_case *c, int frozen, bool twice) {
    int bins = c->maps.images * c->slots * c->options.height * c->options.width;
    const float *dy = test_random((int64_t)bins * c->maps.channels, 7);
    const float *expected = test_roi_reference(c, dy);
    TEST_EACH_DTYPE (dtype) {
        dc_tape *t = test_tape(dtype);
        dc_pyramid maps = test_maps_record(t, &c->maps, dtype, frozen);
        dc_tensor *y = apply(t, c, maps);
        dc_backward_from(t, twice ? dc_add(t, y, apply(t, c, maps)) : y,
                         test_input(t, y->spec, dy));
        test_expect_near(t, y, expected, test_tolerance(dtype));
        test_maps_expect_grads(t, maps, &c->maps, twice ? 2 : 1, 2 * test_tolerance(dtype));
    }
}

/* Boxes of all sizes about an image, some partly outside it. A quarter lie on one object, and some
 * are as long as the image and very thin. */
static const dc_box *random_boxes(int count, float width, float height) {
    dc_box *boxes = test_alloc(count, sizeof *boxes);
    for (int i = 0; i < count; i++) {
        float r[4];
        for (int j = 0; j < 4; j++) r[j] = (float)dc_random_uniform(j, i);
        if (i % 4 == 1)
            for (int j = 0; j < 4; j++) r[j] = 0.5f + r[j] / 10;
        float x = width * r[0], y = height * r[1];
        float w = width * r[2] * r[2] / 2, h = height * r[3] * r[2] / 2;
        if (i % 16 == 2) w = width, h = 3 * r[3];
        if (i % 16 == 3) w = 3 * r[2], h = height;
        boxes[i] = (dc_box){x - w, y - h, x + w, y + h};
    }
    return boxes;
}

/* One box on a 4x4 map whose every channel holds 10 * row + column. */
static void expect_on_ramp(dc_roi_fn *op, dc_box box, const float bins[4]) {
    test_roi_case c = {op, voc, test_maps_new(1, 1, 4, 4, 8), 1, &box, (int[]){1}};
    c.options.height = c.options.width = 2;
    c.options.levels = 1;
    for (int row = 0; row < 4; row++)
        for (int i = 0; i < 4 * 8; i++) c.maps.values[0][row * 4 * 8 + i] = 10 * row + (i >> 3);
    float expected[4 * 8];
    for (int i = 0; i < 4 * 8; i++) expected[i] = bins[i / 8];
    dc_tape *t = test_tape(DC_F32);
    test_expect_near(t, apply(t, &c, test_maps_record(t, &c.maps, DC_F32, -1)), expected, 1e-6f);
}

START_TEST(align_matches_hand_worked_values) {
    /* On a ramp a bin is the value at its centre: here at 1 and 2 along each axis. */
    expect_on_ramp(dc_roi_align, (dc_box){4, 4, 12, 12}, (float[]){11, 12, 21, 22});
    /* Columns are sampled at -2 (nothing), -1 (the edge), 0 and 1; rows at 3, 4 (the edge), 5, 6.
     */
    expect_on_ramp(dc_roi_align, (dc_box){-8, 12, 8, 28}, (float[]){15, 30.5f, 0, 0});
    expect_on_ramp(dc_roi_align, (dc_box){6, 4, 6, 12}, (float[]){0, 0, 0, 0});
}
END_TEST

START_TEST(pool_matches_hand_worked_values) {
    /* Columns 1 to 3, as 0.5 rounds up, in bins {1, 2} and {2, 3}; rows 0 and 1. */
    expect_on_ramp(dc_roi_pool, (dc_box){2, 0, 12, 5}, (float[]){2, 3, 12, 13});
    expect_on_ramp(dc_roi_pool, (dc_box){12, 8, 24, 8}, (float[]){23, 0, 23, 0});
}
END_TEST

START_TEST(levels_change_at_octaves_of_the_finest_scale) {
    const float sides[] = {1, 111.9f, 112, 223.9f, 224, 447.9f, 448, 2000};
    dc_box boxes[8];
    for (int i = 0; i < 8; i++) boxes[i] = (dc_box){0, 0, sides[i], sides[i]};
    test_roi_case c = {dc_roi_pool, voc, test_maps_new(5, 1, 16, 16, 8), 8, boxes, (int[]){8}};
    for (int level = 0; level < 5; level++)
        for (int i = 0; i < test_maps_at(&c.maps, level, 1, 0, 0); i++)
            c.maps.values[level][i] = level + 1;
    dc_tape *t = test_tape(DC_F32);
    dc_pyramid maps = test_maps_record(t, &c.maps, DC_F32, -1);
    dc_tensor *y = apply(t, &c, maps);
    dc_backward(t, y);
    const float *values = test_read(t, y);
    for (int i = 0; i < 8; i++) ck_assert_int_eq((int)values[i * 7 * 7 * 8], i / 2 + 1);
    ck_assert_ptr_null(dc_grad(maps.level[4]));
}
END_TEST

START_TEST(small_cases_match_the_reference) {
    const struct {
        int height, width, sampling_ratio, channels, slots, frozen;
    } cases[] = {{7, 7, 0, 8, 40, -1}, {2, 3, 2, 264, 9, 0},  {14, 9, 1, 16, 12, 1},
                 {1, 1, 0, 8, 600, 2}, {3, 2, 0, 8, 700, -1}, {32, 32, 0, 8, 3, -1}};
    for (int i = 0; i < 2 * DC_COUNT(cases); i++) {
        int n = i / 2, slots = cases[n].slots;
        test_roi_case c = {
            .op = i % 2 ? dc_roi_pool : dc_roi_align,
            .options = {cases[n].height, cases[n].width, 3, {4, 8, 16}, cases[n].sampling_ratio, 8},
            .maps = test_maps_new(3, 3, 13, 19, cases[n].channels),
            .slots = slots,
            .boxes = random_boxes(3 * slots, 76, 52),
            .count = (int[]){slots - 1, 0, slots},
        };
        expect_reference(&c, cases[n].frozen, n % 2 == 0);
    }
}
END_TEST

START_TEST(the_size_of_training_matches_the_reference) {
    test_roi_case c = {
        dc_roi_align, voc, test_maps_new(4, 1, 152, 200, 256), 512, random_boxes(512, 800, 600),
        (int[]){512}};
    expect_reference(&c, -1, false);
    c.op = dc_roi_pool;
    c.maps = test_maps_new(4, 1, 152, 200, 8);
    expect_reference(&c, -1, false);
}
END_TEST

static dc_tensor *of_two_levels(dc_tape *t, dc_tensor **x, const void *user) {
    return apply(t, user, (dc_pyramid){2, {x[0], x[1]}});
}

START_TEST(gradients_match_finite_differences) {
    test_roi_case c = {dc_roi_align,
                       {2, 3, 2, {4, 8}, 0, 5},
                       test_maps_new(2, 1, 5, 6, 8),
                       6,
                       random_boxes(6, 24, 20),
                       (int[]){6}};
    test_maps_expect_slopes(of_two_levels, &c, &c.maps, 0.1f);
    /* A maximum is smooth only among distinct values. */
    for (int level = 0; level < 2; level++)
        for (int i = 0; i < test_maps_at(&c.maps, level, 1, 0, 0); i++)
            c.maps.values[level][i] = (i * 101 % 241) / 8.0f;
    c.op = dc_roi_pool;
    test_maps_expect_slopes(of_two_levels, &c, &c.maps, 1 / 32.0f);
}
END_TEST

START_TEST(the_boxes_of_a_diverged_run_give_finite_values) {
    const float edges[] = {NAN, -INFINITY, -3e38f, -1e9f, 9, 1e9f, 3e38f, INFINITY};
    dc_box boxes[128];
    for (int i = 0; i < 64; i++) {
        boxes[i] = (dc_box){edges[i / 8], 2, edges[i % 8], 14};
        boxes[64 + i] = (dc_box){edges[i / 8], edges[i / 8], edges[i % 8], edges[i % 8]};
    }
    for (int i = 0; i < 3; i++) {
        test_roi_case c = {i ? dc_roi_align : dc_roi_pool,
                           {3, 3, 1, {4}, i == 2 ? 2 : 0, 56},
                           test_maps_new(1, 1, 5, 6, 8),
                           128,
                           boxes,
                           (int[]){128}};
        dc_tape *t = test_tape(DC_F32);
        dc_pyramid maps = test_maps_record(t, &c.maps, DC_F32, -1);
        dc_tensor *y = apply(t, &c, maps);
        dc_backward(t, y);
        /* The values are means or maxima of the map's, and a bin gives a cell at most 1. */
        test_expect_near(t, y, test_alloc(dc_spec_count(y->spec), sizeof(float)), 1);
        test_maps_expect_grads(t, maps, &c.maps, 128 * 9, 1);
    }
}
END_TEST

START_TEST(bad_options_are_refused) {
    test_roi_case c = {dc_roi_align, voc,       test_maps_new(2, 1, 4, 4, 8), 1,
                       &(dc_box){0}, (int[]){1}};
    dc_tape *t = test_tape(DC_F32);
    dc_pyramid maps = test_maps_record(t, &c.maps, DC_F32, -1);
    apply(t, &c, maps);
    test_expect_error("roi_align: cannot use 4 levels of a pyramid that has 2");
    c.options = (dc_roi_options){7, 33, 2, {4, 8}, 0, 56};
    apply(t, &c, maps);
    test_expect_error("from 1 to 32, not 7 by 33");
    c.options = (dc_roi_options){7, 7, 2, {4, 0}, 0, 56};
    apply(t, &c, maps);
    test_expect_error("a stride must be positive");
    maps.level[0] = test_input(t, DC_SPEC(DC_F32, 1, 4, 4, 6), NULL);
    apply(t, &c, maps);
    test_expect_error("6 channels");
}
END_TEST

TEST_SUITE(roi, align_matches_hand_worked_values, pool_matches_hand_worked_values,
           levels_change_at_octaves_of_the_finest_scale, small_cases_match_the_reference,
           the_size_of_training_matches_the_reference, gradients_match_finite_differences,
           the_boxes_of_a_diverged_run_give_finite_values, bad_options_are_refused)
