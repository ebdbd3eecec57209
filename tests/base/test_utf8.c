#include "support/test.h"

#include <stdlib.h>

#include "base/text/text.h"
#include "base/utf8.h"

START_TEST(characters_of_each_length_are_read) {
    const char *text = "a\xC3\xA9\xE7\x8C\xAB\xF0\x9F\x90\x88";
    const uint32_t expected[] = {'a', 0xE9, 0x732B, 0x1F408};
    for (int i = 0; i < DC_COUNT(expected); i++)
        ck_assert_uint_eq(dc_utf8_next(&text), expected[i]);
    ck_assert_str_eq(text, "");
}
END_TEST

START_TEST(a_bad_byte_is_passed_alone) {
    /* Latin-1, cut short, a stray tail, "<" spelt too long, a surrogate, and past the last. */
    const char *const bad[] = {"\xE9t",    "\xE7\x8C",     "\x80",
                               "\xC0\xBC", "\xED\xA0\x80", "\xF4\x90\x80\x80"};
    for (int i = 0; i < DC_COUNT(bad); i++) {
        const char *text = bad[i];
        ck_assert_uint_eq(dc_utf8_next(&text), DC_REPLACEMENT_CHARACTER);
        ck_assert_ptr_eq(text, bad[i] + 1);
    }
}
END_TEST

START_TEST(case_and_accents_fold_in_every_script) {
    const char *const cases[][2] = {{"ŻURAW", "żuraw"},
                                    {"Z\xCC\x87uraw", "żuraw"},
                                    {"ΟΔΌΣ", "οδόσ"},
                                    {"Straße", "strasse"},
                                    {"ՇՈՒՆ", "շուն"},
                                    {"Hot\xC2\xA0"
                                     "Dog",
                                     "hot dog"},
                                    {"m²", "m²"},
                                    {"Caf\xE9", "Caf\xE9"}};
    dc_pool pool = {0};
    for (int i = 0; i < DC_COUNT(cases); i++)
        ck_assert_str_eq(dc_utf8_fold(test_ctx(), &pool, cases[i][0]), cases[i][1]);
    dc_pool_release(&pool);
}
END_TEST

START_TEST(errors_and_notes_hold_no_control_codes) {
    /* A newline, an escape, the one-character escape, delete, a line separator and a stray byte. */
    const char *name = "a\n\x1B[2J\xC2\x9B\x7F\xE2\x80\xA8\xFF猫";
    dc_note(test_ctx(), "%s", name);
    dc_fail(test_ctx(), DC_ERR_DATA, "%s", name);
    test_expect_text(test_notes(), "a??[2J????猫");
    test_expect_error("a??[2J????猫");
}
END_TEST

START_TEST(a_file_in_another_encoding_is_refused_with_its_line) {
    size_t size;
    char *text = dc_text_read(test_ctx(), test_write("good", "猫\nżuraw"), 100, &size);
    ck_assert_str_eq(test_defer(free, text), "猫\nżuraw");
    ck_assert_ptr_null(dc_text_read(test_ctx(), test_write("gbk", "a\nb\n\xCF\xE4"), 100, &size));
    test_expect_error("gbk:3: the byte 0xCF is not UTF-8");
    ck_assert_ptr_null(dc_text_read(test_ctx(), test_write("cut", "\xE7\x8C"), 100, &size));
    test_expect_error("cut:1: the byte 0xE7 is not UTF-8");
}
END_TEST

TEST_SUITE(utf8, characters_of_each_length_are_read, a_bad_byte_is_passed_alone,
           case_and_accents_fold_in_every_script, errors_and_notes_hold_no_control_codes,
           a_file_in_another_encoding_is_refused_with_its_line)
