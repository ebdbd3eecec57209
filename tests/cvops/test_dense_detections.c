#include "dense_maps.h"

#include "cvops/nms/detections.h"

enum { IMAGES = 2 };

static const dc_frame frames[IMAGES] = {
    {.source_width = 500, .source_height = 375, .width = 800, .height = 600},
    {.source_width = 1001, .source_height = 707, .width = 701, .height = 495},
};

typedef struct {
    dc_anchor_grid grid;
    test_dense_maps logits, deltas;
    int nms_pre;
    dc_detect_options options;
} head;

static const float *values_at(const head *h, const test_dense_maps *m, int image, int anchor) {
    dc_anchor_place at = dc_anchor_locate(&h->grid, anchor);
    return m->values[at.level] + test_dense_offset(m, &h->grid, image, at);
}

/* Appends a level's entries, and returns the new count. */
static int add_level(const head *h, int image, int level, test_entry *entries, int count) {
    int first = h->grid.first[level], anchors = h->grid.first[level + 1] - first;
    test_entry *best = test_alloc(anchors, sizeof *best);
    for (int i = 0; i < anchors; i++) {
        const float *logits = values_at(h, &h->logits, image, first + i);
        best[i] = (test_entry){.merit = -INFINITY, .index = first + i};
        for (int k = 0; k < h->options.classes; k++) best[i].merit = fmax(best[i].merit, logits[k]);
    }
    test_entries_sort(best, anchors);
    for (const test_entry *a = best; a < best + dc_limit(anchors, h->nms_pre); a++) {
        for (int k = 0; k < h->options.classes; k++) {
            double score = 1 / (1 + exp(-(double)values_at(h, &h->logits, image, a->index)[k]));
            if (score <= h->options.score_thr) continue;
            test_entry *e = &entries[count];
            *e = (test_entry){.score = score, .merit = score, .index = count, .group = k};
            test_entry_decode(e, &h->options.coder,
                              dc_anchor_box(&h->grid, dc_anchor_locate(&h->grid, a->index)),
                              values_at(h, &h->deltas, image, a->index), &frames[image]);
            count += test_entry_finish(e, &frames[image]);
        }
    }
    return count;
}

/* The logits have few bits, so that many tie. */
static void expect_reference(int width, int height, int classes, int nms_pre, int most) {
    TEST_EACH_DTYPE (dtype) {
        dc_tape *t = test_tape(dtype);
        head h = {.grid = test_retina_anchors(width, height),
                  .nms_pre = nms_pre,
                  .options = {.classes = classes,
                              .coder.stds = {1, 1, 1, 1},
                              .score_thr = 0.05f,
                              .nms_thr = 0.5f,
                              .max_per_image = most}};
        h.logits = test_dense_maps_new(t, &h.grid, IMAGES, classes, -4, 6);
        h.deltas = test_dense_maps_new(t, &h.grid, IMAGES, 4, 0, 0.5f);
        dc_boxes found = dc_dense_detect(t, h.logits.maps, h.deltas.maps, &h.grid,
                                         test_frame_input(t, IMAGES, frames), nms_pre, &h.options);
        int anchors = dc_limit(h.grid.first[h.grid.levels], h.grid.levels * nms_pre);
        test_entry *entries = test_alloc((size_t)anchors * classes, sizeof *entries);
        for (int image = 0; image < IMAGES; image++) {
            int count = 0;
            for (int i = 0; i < h.grid.levels; i++) count = add_level(&h, image, i, entries, count);
            count = test_entries_nms(entries, count, h.options.nms_thr, most, 1e-6);
            ck_assert_int_gt(count, 0);
            test_entries_expect(t, found, image, entries, count);
        }
    }
}

START_TEST(detections_match_the_reference_at_the_size_of_voc) {
    expect_reference(800, 608, 20, 1000, 100);
}
END_TEST

START_TEST(there_may_be_few_anchors_or_no_limits) {
    expect_reference(96, 64, 7, 3, 0);
    expect_reference(64, 32, 1, 0, 0);
}
END_TEST

/* Three anchors of side 8, at x = 4, 12 and 20. The best two are moved out of the image. */
START_TEST(a_box_that_is_clipped_to_nothing_takes_no_place) {
    const float logits[] = {2, 1, 0}, deltas[3][4] = {{-1, 0, 0, 0}, {0, 9, 0, 0}, {0}};
    const dc_frame frame = {.source_width = 48, .source_height = 8, .width = 24, .height = 8};
    dc_tape *t = test_tape(DC_F32);
    dc_pyramid logit_maps = {1, {test_input(t, DC_SPEC(DC_F32, 1, 1, 3, 1), logits)}};
    dc_pyramid delta_maps = {1, {test_input(t, DC_SPEC(DC_F32, 1, 1, 3, 4), deltas)}};
    dc_anchor_grid grid =
        dc_anchor_grid_of(&(dc_anchor_options){1, 1, 1, {1}, {1}, {8}, 0.5}, logit_maps);
    dc_detect_options options = {
        .classes = 1, .coder.stds = {1, 1, 1, 1}, .nms_thr = 0.5f, .max_per_image = 1};
    dc_boxes found = dc_dense_detect(t, logit_maps, delta_maps, &grid,
                                     test_frame_input(t, 1, &frame), 0, &options);
    test_entries_expect(t, found, 0, &(test_entry){.box = {32, 0, 48, 8}, .score = 0.5}, 1);
}
END_TEST

TEST_SUITE(dense_detections, a_box_that_is_clipped_to_nothing_takes_no_place,
           detections_match_the_reference_at_the_size_of_voc, there_may_be_few_anchors_or_no_limits)
