#include "selection.h"

#include "cvops/nms/detections.h"

enum { IMAGES = 2, SHAPES = 3, CHANNELS = 16 };

static const dc_proposal_options training = {
    .coder = {.stds = {1, 1, 1, 1}}, .nms_pre = 2000, .nms_post = 1000, .nms_thr = 0.7f};

typedef struct {
    dc_anchor_grid grid;
    dc_frame frames[IMAGES];
    float *levels[DC_MAX_LEVELS];
} scene;

typedef float logit_fn(dc_anchor_place at, float noise);

/* Peaks, as a trained network gives, so that the best anchors overlap. */
static float peaks(dc_anchor_place at, float noise) {
    return 3 * sinf(at.row * 0.11f + 1) * cosf(at.column * 0.07f) + noise - 2;
}

static float last_bits_differ(dc_anchor_place at, float noise) {
    (void)at;
    return 1 + 1e-5f * noise;
}

static float zeros_of_both_signs(dc_anchor_place at, float noise) {
    (void)at;
    return 0 * noise;
}

static float mostly_not_finite(dc_anchor_place at, float noise) {
    return at.level == 1 || noise < 0.5f ? NAN : noise < 0.7f ? -INFINITY : INFINITY;
}

static float *channels_at(const scene *s, int image, dc_anchor_place at) {
    int row = image * s->grid.rows[at.level] + at.row;
    return s->levels[at.level] + (row * s->grid.columns[at.level] + at.column) * CHANNELS;
}

/* The second image is smaller than the maps. */
static scene scene_of(int width, int height, logit_fn *logit, float most_delta, uint64_t seed) {
    scene s = {.grid = test_fpn_anchors(5, width, height),
               .frames = {{.width = width, .height = height},
                          {.width = width * 3 / 4, .height = height - 7}}};
    for (int level = 0; level < s.grid.levels; level++) {
        int count = IMAGES * s.grid.rows[level] * s.grid.columns[level] * CHANNELS;
        s.levels[level] = test_alloc(count, sizeof(float));
        for (int i = 0; i < count; i++)
            s.levels[level][i] = test_between(seed + level, i, -most_delta, most_delta);
    }
    for (int i = 0; i < IMAGES * s.grid.first[s.grid.levels]; i++) {
        dc_anchor_place at = dc_anchor_locate(&s.grid, i / IMAGES);
        channels_at(&s, i % IMAGES, at)[at.shape] = logit(at, test_between(~seed, i, -1, 1));
    }
    return s;
}

static dc_boxes propose(dc_tape *t, const scene *s, const dc_proposal_options *options) {
    dc_pyramid predictions = {.count = s->grid.levels};
    for (int i = 0; i < predictions.count; i++)
        predictions.level[i] =
            test_param(t, DC_SPEC(DC_F32, IMAGES, s->grid.rows[i], s->grid.columns[i], CHANNELS),
                       s->levels[i]);
    return dc_propose(t, predictions, &s->grid, test_frame_input(t, IMAGES, s->frames), options);
}

/* What one level hands to NMS. */
static int level_entries(const scene *s, int image, int level, const dc_proposal_options *options,
                         test_entry *entries) {
    int count = 0, kept = 0;
    for (int i = s->grid.first[level]; i < s->grid.first[level + 1]; i++) {
        dc_anchor_place at = dc_anchor_locate(&s->grid, i);
        double logit = channels_at(s, image, at)[at.shape];
        if (!isnan(logit)) entries[count++] = (test_entry){.merit = logit, .index = i};
    }
    test_entries_sort(entries, count);
    for (int i = 0; i < count && (options->nms_pre <= 0 || i < options->nms_pre); i++) {
        test_entry e = {.score = 1 / (1 + exp(-entries[i].merit)),
                        .merit = entries[i].merit,
                        .index = entries[i].index,
                        .group = level};
        dc_anchor_place at = dc_anchor_locate(&s->grid, e.index);
        test_entry_decode(&e, &options->coder, dc_anchor_box(&s->grid, at),
                          channels_at(s, image, at) + SHAPES + 4 * at.shape, &s->frames[image]);
        if (fmin(e.box[2] - e.box[0], e.box[3] - e.box[1]) >= options->min_size)
            entries[kept++] = e;
    }
    return kept;
}

static void expect_reference(scene s, dc_proposal_options options) {
    dc_tape *t = test_tape(DC_F32);
    dc_boxes boxes = propose(t, &s, &options);
    ck_assert(!boxes.label && !boxes.xyxy->needs_grad);
    test_entry *entries = test_alloc(s.grid.first[s.grid.levels], sizeof *entries);
    for (int image = 0; image < IMAGES; image++) {
        int count = 0;
        for (int level = 0; level < s.grid.levels; level++)
            count += level_entries(&s, image, level, &options, entries + count);
        count = test_entries_nms(entries, count, options.nms_thr, options.nms_post, 0);
        ck_assert_int_gt(count, 0);
        test_entries_expect(t, boxes, image, entries, count);
    }
}

START_TEST(proposals_match_hand_worked_boxes) {
    /* Squares of side 8 at x = 4, 12, 20 and 28, y = 4; on the next level, one of side 16. */
    const float fine[] = {2, 0,     0, 0,       0,          /* stays where it is */
                          1, -1,    0, 0,       0,          /* lands on the first, and goes */
                          0, -1.5f, 0, logf(2), 0,          /* x 0 to 16: an IoU of just 0.5 */
                          0, 9,     0, 0,       0};         /* is clipped to nothing, but stays */
    const float coarse[] = {1, -0.25f, -0.25f, -1e-3f, 99}; /* the height is clamped and clipped */
    dc_tape *t = test_tape(DC_F32);
    dc_pyramid predictions = {2,
                              {test_input(t, DC_SPEC(DC_F32, 1, 1, 4, 5), fine),
                               test_input(t, DC_SPEC(DC_F32, 1, 1, 1, 5), coarse)}};
    dc_anchor_grid grid =
        dc_anchor_grid_of(&(dc_anchor_options){1, 1, 2, {1}, {1}, {8, 16}, 0.5}, predictions);
    dc_tensor *frames = test_frame_input(t, 1, &(dc_frame){.width = 30, .height = 600});
    dc_proposal_options options = {.coder = training.coder, .nms_thr = 0.51f};
    const test_entry expected[] = {{.box = {0, 0, 8, 8}, .score = 0.88079708},
                                   {.box = {0, 0, 11.992, 504}, .score = 0.73105858},
                                   {.box = {0, 0, 16, 8}, .score = 0.5},
                                   {.box = {30, 0, 30, 8}, .score = 0.5}};
    test_entries_expect(t, dc_propose(t, predictions, &grid, frames, &options), 0, expected, 4);
    options.min_size = 1;
    test_entries_expect(t, dc_propose(t, predictions, &grid, frames, &options), 0, expected, 3);
    options.nms_thr = 0.49f;
    test_entries_expect(t, dc_propose(t, predictions, &grid, frames, &options), 0, expected, 2);
    options.nms_post = 1;
    test_entries_expect(t, dc_propose(t, predictions, &grid, frames, &options), 0, expected, 1);
}
END_TEST

START_TEST(proposals_match_the_reference_at_the_size_of_voc) {
    expect_reference(scene_of(1024, 608, peaks, 0.2f, 10), training);
}
END_TEST

START_TEST(equal_and_nearly_equal_logits_are_ranked_exactly) {
    expect_reference(scene_of(416, 256, last_bits_differ, 0.1f, 20), training);
    dc_proposal_options options = training;
    options.nms_thr = 0.713f; /* some anchors, once clipped, have an IoU of just 0.7 */
    expect_reference(scene_of(416, 256, zeros_of_both_signs, 0, 30), options);
}
END_TEST

START_TEST(limits_may_be_small_or_absent) {
    const dc_box_coder coder = {{0.1f, -0.1f, 0.2f, 0}, {0.5f, 0.6f, 0.7f, 0.8f}};
    scene s = scene_of(132, 100, peaks, 0.5f, 40);
    expect_reference(s, (dc_proposal_options){coder, 0, -1, 0.6f, 0});
    expect_reference(s, (dc_proposal_options){coder, -1, 150, 0.3f, 12.5f});
    expect_reference(s, (dc_proposal_options){coder, 33, 0, 0.7f, 0});
    expect_reference(s, (dc_proposal_options){coder, 1, 1000, 0.7f, 0});
}
END_TEST

START_TEST(a_diverged_network_gives_boxes_inside_the_image) {
    scene s = scene_of(132, 100, mostly_not_finite, 0.2f, 50);
    expect_reference(s, training);
    s = scene_of(132, 100, peaks, INFINITY, 50); /* now it is the deltas that are not finite */
    dc_tape *t = test_tape(DC_F32);
    dc_boxes boxes = propose(t, &s, &training);
    const float *xyxy = test_read(t, boxes.xyxy);
    int outside = 0;
    for (int i = 0; i < dc_spec_count(boxes.xyxy->spec); i++)
        outside += !(xyxy[i] >= 0 && xyxy[i] <= (i % 2 ? 100 : 132));
    ck_assert_int_eq(outside, 0);
}
END_TEST

START_TEST(wrong_arguments_are_refused) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *frames = test_frame_input(t, 1, NULL);
    dc_anchor_grid grid = test_fpn_anchors(1, 1200, 1200);
    dc_pyramid narrow = {1, {test_input(t, DC_SPEC(DC_F32, 1, 300, 300, 3), NULL)}};
    dc_pyramid wide = {1, {test_input(t, DC_SPEC(DC_F32, 1, 300, 300, 15), NULL)}};
    dc_propose(t, narrow, &grid, frames, &training);
    test_expect_error("expected f32[1,300,300,15], not f32[1,300,300,3]");
    dc_propose(t, wide, &(dc_anchor_grid){0}, frames, &training);
    test_expect_error("anchors need a stride for each feature map");
    dc_propose(t, wide, &grid, frames, &(dc_proposal_options){.nms_thr = 0.7f});
    test_expect_error("270000 boxes of one level are too many for NMS; set nms_pre");
}
END_TEST

TEST_SUITE(proposals, proposals_match_hand_worked_boxes,
           proposals_match_the_reference_at_the_size_of_voc,
           equal_and_nearly_equal_logits_are_ranked_exactly, limits_may_be_small_or_absent,
           a_diverged_network_gives_boxes_inside_the_image, wrong_arguments_are_refused)
