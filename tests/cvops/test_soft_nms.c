#include "selection.h"

#include "cvops/nms/nms.h"

/* One image, whose groups each have room for `capacity` of the entries. Those are in order. */
static dc_boxes suppress(dc_tape *t, const test_entry *entries, int count, int groups, int capacity,
                         dc_nms_rule rule, dc_decay decay) {
    dc_ranked_box *boxes = test_alloc((size_t)groups * capacity, sizeof *boxes);
    int *counts = test_alloc(groups, sizeof *counts);
    for (const test_entry *e = entries; e < entries + count; e++) {
        dc_box box = {(float)e->box[0], (float)e->box[1], (float)e->box[2], (float)e->box[3]};
        boxes[e->group * capacity + counts[e->group]++] = (dc_ranked_box){
            box, dc_key_of(dc_order_of((float)e->score), e->index), (float)e->score};
    }
    dc_ranked ranked = {test_input(t, DC_RANKED_SPEC(1, groups, capacity), boxes),
                        test_input(t, DC_SPEC(DC_I32, 1, groups), counts)};
    return dc_soft_nms(t, ranked, rule, decay);
}

START_TEST(scores_are_those_worked_by_hand) {
    test_entry entries[] = {
        {.box = {0, 0, 8, 8}, .score = 0.9, .index = 0},
        {.box = {0, 0, 8, 4}, .score = 0.8, .index = 1}, /* an IoU of just 0.5 */
        {.box = {0, 0, 8, 8}, .score = 0.7, .index = 2}, /* a twin */
        {.box = {0, 0, 8, 8}, .score = 0.6, .index = 3, .group = 1},
        {.box = {0, 6, 8, 8}, .score = 0.5, .index = 4}}; /* 0.25 */
    dc_tape *t = test_tape(DC_F32);
    dc_boxes found = suppress(t, entries, 5, 3, 4, (dc_nms_rule){0.5f, 6, true},
                              (dc_decay){DC_DECAY_LINEAR, 0, 1e-3f});
    entries[1].score = 0.4;
    test_entries_expect(t, found, 0, (test_entry[]){entries[0], entries[3], entries[4], entries[1]},
                        4);
}
END_TEST

/* Sorts the rest again after each box. Returns how many it took. */
static int reference(test_entry *entries, int count, dc_nms_rule rule, dc_decay decay) {
    int taken = 0;
    for (; taken < DC_MIN(count, rule.capacity); taken++) {
        test_entries_sort(entries + taken, count - taken);
        const test_entry *best = &entries[taken];
        if (best->score < decay.min_score) break;
        for (test_entry *e = entries + taken + 1; e < entries + count; e++) {
            double iou = e->group == best->group ? test_iou(e->box, best->box) : 0;
            if (decay.kind == DC_DECAY_GAUSSIAN) e->score *= exp(-iou * iou / decay.sigma);
            if (decay.kind == DC_DECAY_LINEAR && iou >= rule.threshold) e->score *= 1 - iou;
            e->merit = e->score;
        }
    }
    return taken;
}

static int expect_reference(int count, int groups, int most, dc_decay decay) {
    const dc_box *boxes = test_crowded_boxes(count, 7, 0.3f, 1);
    test_entry *entries = test_alloc(count, sizeof *entries);
    for (int i = 0; i < count; i++) {
        dc_box b = boxes[i];
        double score = test_between(2, i, 0, 1);
        entries[i] = (test_entry){{b.x1, b.y1, b.x2, b.y2}, score, score, i, i % groups};
    }
    test_entries_sort(entries, count);
    dc_tape *t = test_tape(DC_F32);
    dc_nms_rule rule = {0.3f, most, true};
    dc_boxes found = suppress(t, entries, count, groups, count, rule, decay);
    count = reference(entries, count, rule, decay);
    test_entries_expect(t, found, 0, entries, count);
    return count;
}

START_TEST(both_decays_match_the_reference) {
    ck_assert_int_eq(expect_reference(3000, 3, 100, (dc_decay){DC_DECAY_LINEAR, 0, 1e-3f}), 100);
    ck_assert_int_eq(expect_reference(3000, 3, 100, (dc_decay){DC_DECAY_GAUSSIAN, 0.5f, 0}), 100);
    ck_assert_int_lt(expect_reference(300, 1, 300, (dc_decay){DC_DECAY_LINEAR, 0, 0.2f}), 100);
    ck_assert_int_eq(expect_reference(5, 1, 5, (dc_decay){DC_DECAY_GAUSSIAN, 2, 0}), 5);
}
END_TEST

TEST_SUITE(soft_nms, scores_are_those_worked_by_hand, both_decays_match_the_reference)
