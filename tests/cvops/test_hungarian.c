/* The least totals are scipy's: tools/oracles/detr_fixtures.py writes them. */
#include "support/tensors.h"

#include <math.h>
#include <stdio.h>

#include "cvops/assign/hungarian.h"
#include "io/weight_file.h"

static void close_file(void *file) {
    dc_weight_file_free(file);
}

static float *stored(dc_weight_file *file, const char *name, const char *part,
                     const dc_weight **w) {
    char key[64];
    snprintf(key, sizeof key, "%s.%s", name, part);
    *w = dc_weight_file_find(file, DC_WEIGHTS_MODEL, key);
    ck_assert_ptr_nonnull(*w);
    float *values = test_alloc((*w)->count, sizeof *values);
    ck_assert_int_eq(dc_weight_file_read(file, *w, values), DC_OK);
    return values;
}

/* Checks that the two lists tell of the same pairs, and returns their cost. */
static float total_of(const float *cost, const int *query, const int *truth, int capacity,
                      int queries, int count) {
    float total = 0;
    int pairs = 0, used = 0;
    for (int i = 0; i < capacity; i++) {
        if (query[i] == -1) continue;
        ck_assert(i < count && query[i] >= 0 && query[i] < queries && truth[query[i]] == i);
        total += cost[i * queries + query[i]];
        pairs++;
    }
    for (int j = 0; j < queries; j++) used += truth[j] != -1;
    ck_assert_int_eq(pairs, DC_MIN(count, queries));
    ck_assert_int_eq(used, pairs);
    return total;
}

static void expect_case(dc_weight_file *file, const char *name) {
    const dc_weight *w;
    const float *least = stored(file, name, "total", &w), *counts = stored(file, name, "count", &w);
    const float *cost = stored(file, name, "cost", &w);
    const int images = (int)w->shape[0], groups = (int)w->shape[1];
    const int capacity = (int)w->shape[2], queries = (int)w->shape[3];
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *count = dc_cast(t, dc_tensor_new(t, 1, &images, counts), DC_I32);
    dc_pairs pairs = dc_linear_assignment(
        t, dc_tensor_new(t, DC_SHAPE(images, groups, capacity, queries), cost), count);
    const int *query = test_read(t, pairs.query), *truth = test_read(t, pairs.truth);
    for (int i = 0; i < images * groups; i++) {
        const int image = i / groups;
        ck_assert_float_eq(total_of(cost + i * capacity * queries, query + i * capacity,
                                    truth + i * queries, capacity, queries, (int)counts[image]),
                           least[i]);
    }
}

START_TEST(matchings_cost_as_little_as_scipys) {
    dc_weight_file *file;
    ck_assert_int_eq(dc_weight_file_open_verbatim(test_ctx(), &file,
                                                  "tests/fixtures/detr/assignments.safetensors"),
                     DC_OK);
    test_defer(close_file, file);
    expect_case(file, "wide");
    expect_case(file, "tall");
    expect_case(file, "tied");
}
END_TEST

START_TEST(ties_go_to_lower_indices_and_costs_that_are_not_finite_are_avoided) {
    const float cost[4][2][3] = {{{1, 1, 1}, {1, 1, 1}},
                                 {{NAN, 5, 1}, {-INFINITY, 9, 2}},
                                 {{NAN, NAN, NAN}, {INFINITY, NAN, NAN}},
                                 {{-3, -2, 0}, {-9, -1, 0}}};
    const int expected[] = {0, 1, 1, 2, 0, 1, 1, 0};
    dc_tape *t = test_tape(DC_F32);
    dc_pairs pairs = dc_linear_assignment(
        t, dc_tensor_new(t, DC_SHAPE(1, 4, 2, 3), (const float *)cost), dc_int_constant(t, 2));
    ck_assert_mem_eq(test_read(t, pairs.query), expected, sizeof expected);
}
END_TEST

/* The second query is beside the true box: their hull is 3 by 2, and they fill 5 of it. */
START_TEST(a_pairs_cost_is_as_worked_by_hand) {
    dc_tape *t = test_tape(DC_F32);
    dc_boxes truth = {
        .xyxy = dc_tensor_new(t, DC_SHAPE(1, 2, 4), (const float[]){0, 0, 2, 2, 0, 0, 0, 0}),
        .count = dc_tensor_new_as(t, DC_I32, DC_SHAPE(1), (const int[]){1}),
        .label = dc_tensor_new_as(t, DC_I32, DC_SHAPE(1, 2), (const int[]){1, 0})};
    dc_tensor *by_label =
        dc_tensor_new(t, DC_SHAPE(1, 1, 2, 2), (const float[]){7, 0.5f, 7, 0.25f});
    dc_tensor *boxes =
        dc_tensor_new(t, DC_SHAPE(1, 1, 2, 4), (const float[]){1, 1, 2, 2, 2.5f, 0.5f, 1, 1});
    test_expect_near(t, dc_pairing_cost(t, by_label, boxes, truth, (dc_cost_weights){4, 5, 6}),
                     (const float[]){2 + 0 - 6, 1 + 20 + 1, 0, 0}, 1e-6f);
}
END_TEST

TEST_SUITE(hungarian, matchings_cost_as_little_as_scipys,
           ties_go_to_lower_indices_and_costs_that_are_not_finite_are_avoided,
           a_pairs_cost_is_as_worked_by_hand)
