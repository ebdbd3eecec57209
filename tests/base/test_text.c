#include "support/test.h"

#include "base/text/text.h"

START_TEST(edit_distance_has_its_textbook_values) {
    ck_assert_int_eq(dc_edit_distance("kitten", "sitting"), 3);
    ck_assert_int_eq(dc_edit_distance("", "abc"), 3);
    ck_assert_int_eq(dc_edit_distance("FPN", "fpn"), 0);
    ck_assert(dc_is_near("bacth_size", "batch_size"));
    ck_assert(!dc_is_near("seed", "batch_size"));
}
END_TEST

START_TEST(durations_leave_out_zero_parts) {
    const dc_duration hours = dc_format_duration(6125), days = dc_format_duration(86405.9);
    const dc_duration none = dc_format_duration(0.2);
    ck_assert_str_eq(hours.text, "1h42m5s");
    ck_assert_str_eq(days.text, "1d5s");
    ck_assert_str_eq(none.text, "0s");
}
END_TEST

TEST_SUITE(text, edit_distance_has_its_textbook_values, durations_leave_out_zero_parts)
