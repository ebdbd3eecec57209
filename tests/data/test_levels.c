#include "data/image/levels.h"

#include "support/test.h"

START_TEST(black_and_white_bound_the_samples) {
    const dc_levels levels = {7000, 7511};
    const int samples[] = {0, 7000, 7002, 7256, 7511, 65535}, expected[] = {0, 0, 1, 128, 255, 255};
    for (int i = 0; i < DC_COUNT(samples); i++)
        ck_assert_int_eq(dc_narrow_sample(levels, samples[i]), expected[i]);
    ck_assert_int_eq(dc_narrow_sample((dc_levels){0}, 0x12FF), 0x12);
}
END_TEST

START_TEST(dead_pixels_do_not_widen_the_range) {
    uint32_t *counts = test_alloc(1 << 16, sizeof *counts);
    counts[0] = counts[65535] = 2;
    counts[29000] = counts[29800] = 10000;
    dc_sample_range range = dc_range_of_histogram(counts);
    ck_assert(range.low == 29000 && range.high == 29800 && range.peak == 65535);
    ck_assert(dc_looks_blank(range, (dc_levels){0}));
    ck_assert(!dc_looks_blank(range, (dc_levels){28900, 29900}));
    counts[0] = 3;
    ck_assert_int_eq(dc_range_of_histogram(counts).low, 0);
}
END_TEST

START_TEST(a_union_passes_over_sets_with_no_samples) {
    const dc_sample_range none = {0}, cold = {100, 200, 900}, warm = {150, 300, 400};
    dc_sample_range all = dc_range_union(dc_range_union(none, warm), dc_range_union(cold, none));
    ck_assert(all.low == 100 && all.high == 300 && all.peak == 900);
}
END_TEST

START_TEST(only_a_narrow_range_is_stretched) {
    static const struct {
        dc_sample_range range;
        dc_levels levels;
    } cases[] = {{{0, 0, 0}, {0, 0}},
                 {{60, 3000, 3900}, {0, 4095}},
                 {{500, 500, 500}, {0, 1023}},
                 {{29000, 29800, 65535}, {28900, 29900}},
                 {{3, 803, 4000}, {0, 903}}};
    for (int i = 0; i < DC_COUNT(cases); i++) {
        dc_levels levels = dc_levels_for(cases[i].range);
        ck_assert_int_eq(levels.black, cases[i].levels.black);
        ck_assert_int_eq(levels.white, cases[i].levels.white);
    }
}
END_TEST

TEST_SUITE(levels, black_and_white_bound_the_samples, dead_pixels_do_not_widen_the_range,
           a_union_passes_over_sets_with_no_samples, only_a_narrow_range_is_stretched)
