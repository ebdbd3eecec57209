#include "support/test.h"

#include <stdlib.h>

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

/* The answers are those of POSIX's rules for patterns. */
START_TEST(wildcards_match_as_in_a_shell) {
    static const struct {
        const char *pattern, *fits, *misfits;
    } cases[] = {{"", "", "a"},
                 {"*.bias", "a.b/c.bias", "a.bias2"},
                 {"a*b*c", "abbcbc", "abcb"},
                 {"a**", "a", ""},
                 {"layer?", "layer1", "layer"},
                 {"layer[1-3].*", "layer3.0", "layer4.0"},
                 {"[!a-c]", "d", "b"},
                 {"[^a]", "b", "a"},
                 {"[]a]", "]", "b"},
                 {"[a-]", "-", "b"},
                 {"[[:digit:]_]", "7", "d"},
                 {"a[b", "a[b", "ab"},
                 {"\\*", "*", "a"},
                 {"[\\]]", "]", "\\"}};
    for (int i = 0; i < DC_COUNT(cases); i++) {
        const char *pattern = cases[i].pattern;
        ck_assert_msg(dc_wildcard_matches(pattern, cases[i].fits), "%s", pattern);
        ck_assert_msg(!dc_wildcard_matches(pattern, cases[i].misfits), "%s", pattern);
    }
}
END_TEST

START_TEST(utf16_has_pairs_and_either_byte_order) {
    static const char little[] = "\xFF\xFE\xE9\x00\x3D\xD8\x08\xDC",
                      big[] = "\xFE\xFF\x00\xE9\xD8\x3D\xDC\x08";
    const char *const files[] = {little, big};
    size_t size;
    for (int i = 0; i < DC_COUNT(files); i++) {
        char *text = dc_text_read(test_ctx(), test_write_bytes("a.txt", files[i], 8), 100, &size);
        ck_assert_pstr_eq(test_defer(free, text), "\xC3\xA9\xF0\x9F\x90\x88"); /* U+E9, U+1F408 */
        ck_assert_uint_eq(size, 6);
        for (size_t cut = 5; cut < 8; cut++) {
            const char *path = test_write_bytes("cut.txt", files[i], cut);
            ck_assert_ptr_null(dc_text_read(test_ctx(), path, 100, &size));
            test_expect_error("cannot read the file as UTF-16");
        }
    }
}
END_TEST

TEST_SUITE(text, edit_distance_has_its_textbook_values, durations_leave_out_zero_parts,
           wildcards_match_as_in_a_shell, utf16_has_pairs_and_either_byte_order)
