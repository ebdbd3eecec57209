/* Objects move along known paths, so the right identities are known too. */
#include "support/test.h"

#include <detc/track.h>
#include <math.h>

#include "base/random.h"

enum { MOST = 40 };

typedef struct {
    float x, y, score;
    int label;
} square; /* with a side of 20 */

static void free_tracker(void *tracker) {
    dc_tracker_free(tracker);
}

static dc_tracker *new_tracker(int max_gap) {
    return test_defer(free_tracker, dc_tracker_new(test_ctx(), 0.5, max_gap));
}

static const int64_t *update(dc_tracker *tracker, const square *squares, int count) {
    static int64_t tracks[MOST];
    float boxes[MOST][4], scores[MOST];
    int32_t labels[MOST];
    for (int i = 0; i < count; i++) {
        const square s = squares[i];
        memcpy(boxes[i], (float[]){s.x, s.y, s.x + 20, s.y + 20}, sizeof boxes[i]);
        scores[i] = s.score;
        labels[i] = s.label;
    }
    ck_assert_int_eq(dc_tracker_update(tracker, *boxes, scores, labels, count, tracks), DC_OK);
    return tracks;
}

static int64_t track_of(dc_tracker *tracker, float x, float score, int label) {
    return *update(tracker, &(square){x, 0, score, label}, 1);
}

START_TEST(a_moving_object_keeps_its_track_through_a_gap_up_to_the_limit) {
    for (int gap = 0; gap <= 11; gap++) {
        dc_tracker *t = new_tracker(10);
        for (int frame = 0; frame < 8; frame++) ck_assert_int_eq(track_of(t, 6 * frame, 1, 0), 1);
        for (int i = 0; i < gap; i++)
            ck_assert_int_eq(dc_tracker_update(t, NULL, NULL, NULL, 0, NULL), DC_OK);
        /* After the longer gaps, that is three widths from where it was last seen. */
        ck_assert_int_eq(track_of(t, 6 * (8 + gap), 1, 0), gap <= 10 ? 1 : 2);
    }
}
END_TEST

START_TEST(objects_that_cross_do_not_swap) {
    dc_tracker *t = new_tracker(10);
    for (int frame = 0; frame <= 40; frame++) {
        const square right = {4 * frame, 0, 1, 0}, left = {160 - 4 * frame, 2, 1, 0};
        if (frame >= 18 && frame <= 22) { /* one hides the other */
            ck_assert_int_eq(*update(t, &right, 1), 1);
            continue;
        }
        int flip = frame % 2;
        const int64_t *ids = update(t, (square[]){flip ? left : right, flip ? right : left}, 2);
        ck_assert(ids[flip] == 1 && ids[!flip] == 2);
    }
}
END_TEST

START_TEST(a_weak_box_continues_a_track_and_starts_none) {
    dc_tracker *t = new_tracker(2);
    ck_assert_int_eq(track_of(t, 0, 0.49f, 0), 0);
    ck_assert_int_eq(track_of(t, 0, 0.5f, 0), 1);
    for (int frame = 1; frame < 20; frame++) ck_assert_int_eq(track_of(t, frame, 0.2f, 0), 1);
    /* The strong box comes first, though the weak one fits better. */
    const int64_t *ids = update(t, (square[]){{20, 0, 0.2f, 0}, {24, 0, 0.9f, 0}}, 2);
    ck_assert(ids[0] == 0 && ids[1] == 1);
}
END_TEST

START_TEST(a_track_keeps_its_label_and_does_not_leap) {
    dc_tracker *t = new_tracker(5);
    ck_assert_int_eq(track_of(t, 0, 1, 0), 1);
    ck_assert_int_eq(track_of(t, 0, 1, 1), 2);
    ck_assert_int_eq(track_of(t, 100, 1, 0), 3);
    ck_assert_int_eq(track_of(t, 0, 1, 0), 1);
}
END_TEST

START_TEST(an_object_may_move_more_than_its_width_in_a_frame) {
    dc_tracker *t = new_tracker(0);
    for (int frame = 0; frame < 20; frame++) ck_assert_int_eq(track_of(t, 25 * frame, 1, 0), 1);
}
END_TEST

/* The best pair is the first box with track 2, at an IoU of 16/24, which would leave the second box
 * nothing. The best sum is 14/26 twice. */
START_TEST(the_assignment_is_the_best_as_a_whole) {
    dc_tracker *t = new_tracker(0);
    update(t, (square[]){{0, 0, 1, 0}, {10, 0, 1, 0}}, 2);
    const int64_t *ids = update(t, (square[]){{6, 0, 1, 0}, {16, 0, 1, 0}}, 2);
    ck_assert(ids[0] == 1 && ids[1] == 2);
}
END_TEST

START_TEST(a_crowd_on_curves_with_noise_and_misses_keeps_every_identity) {
    dc_tracker *t = new_tracker(10);
    uint64_t drawn = 0;
    for (int frame = 0; frame < 300; frame++) {
        square seen[MOST];
        int who[MOST], count = 0;
        for (int i = 0; i < MOST; i++) {
            if (frame && dc_random_uniform(1, drawn++) < 0.2) continue;
            float x = 80 * sinf(0.04f * frame + i) + 3 * dc_random_uniform(1, drawn++);
            seen[count] = (square){x, 24 * i + 3 * dc_random_uniform(1, drawn++), 1, 0};
            who[count++] = i + 1;
        }
        const int64_t *ids = update(t, seen, count);
        for (int i = 0; i < count; i++) ck_assert_int_eq(ids[i], who[i]);
    }
}
END_TEST

START_TEST(a_wrong_call_is_refused_and_changes_nothing) {
    dc_ctx *ctx = test_ctx();
    ck_assert(!dc_tracker_new(ctx, NAN, 1));
    test_expect_error("least_score is nan");
    ck_assert(!dc_tracker_new(ctx, 0.5, -1));
    test_expect_error("max_gap is -1");
    dc_tracker *t = new_tracker(0);
    ck_assert_int_eq(track_of(t, 0, 1, 0), 1);
    int64_t id;
    dc_tracker_update(t, (float[]){5, 0, 4, 1}, &(float){1}, &(int32_t){0}, 1, &id);
    test_expect_error("box 0 is [5, 0, 4, 1]");
    dc_tracker_update(t, (float[]){0, 0, INFINITY, 1}, &(float){1}, &(int32_t){0}, 1, &id);
    test_expect_error("must be finite");
    dc_tracker_update(t, NULL, NULL, NULL, 1, &id);
    test_expect_error("`boxes` is NULL");
    dc_tracker_update(t, NULL, NULL, NULL, -1, NULL);
    test_expect_error("the count is -1");
    ck_assert_int_eq(track_of(t, 0, 1, 0), 1);
    dc_tracker_update(t, (float[]){3, 3, 3, 3}, &(float){1}, &(int32_t){0}, 1, &id);
    ck_assert_int_eq(id, 2); /* a box with no area matches nothing */
}
END_TEST

START_TEST(a_videos_track_outlasts_a_second_and_a_change_of_size) {
    const float small[] = {10, 10, 20, 20}, large[] = {100, 50, 200, 100};
    const int32_t label = 0;
    for (int gap = 50; gap <= 51; gap++) {
        dc_tracker *t = test_defer(free_tracker, dc_tracker_new_at_rate(test_ctx(), 50));
        int64_t track = -1;
        dc_tracker_update_frame(t, 40, 40, small, &label, 1, 0, &track);
        ck_assert_int_eq(track, 0);
        for (int i = 0; i < 3; i++) dc_tracker_update_frame(t, 40, 40, small, &label, 1, 1, &track);
        for (int i = 0; i < gap; i++) dc_tracker_update_frame(t, 40, 40, NULL, NULL, 0, 0, NULL);
        ck_assert_int_eq(dc_tracker_update_frame(t, 400, 200, large, &label, 1, 1, &track), DC_OK);
        ck_assert_int_eq(track, gap == 50 ? 1 : 2);
    }
}
END_TEST

TEST_SUITE(tracker, a_videos_track_outlasts_a_second_and_a_change_of_size,
           a_moving_object_keeps_its_track_through_a_gap_up_to_the_limit,
           objects_that_cross_do_not_swap, a_weak_box_continues_a_track_and_starts_none,
           a_track_keeps_its_label_and_does_not_leap,
           an_object_may_move_more_than_its_width_in_a_frame, the_assignment_is_the_best_as_a_whole,
           a_crowd_on_curves_with_noise_and_misses_keeps_every_identity,
           a_wrong_call_is_refused_and_changes_nothing)
