#include "support/test.h"

#include <errno.h>
#include <stdlib.h>

#include "base/os/output.h"

static const char *content(const char *path) {
    return test_defer(free, dc_file_read(test_ctx(), path, 1000, NULL));
}

START_TEST(a_file_keeps_its_old_content_until_the_new_is_whole) {
    const char *path = test_write("a.txt", "old");
    dc_output output;
    ck_assert_int_eq(dc_output_open(test_ctx(), &output, path), DC_OK);
    fputs("new", output.stream);
    fflush(output.stream);
    ck_assert_str_eq(content(path), "old");
    dc_output_close(test_ctx(), &output);
    ck_assert_str_eq(content(path), "new");
    ck_assert(!dc_is_file(output.temporary));
}
END_TEST

START_TEST(an_error_while_writing_leaves_the_old_file) {
    const char *path = test_write("a.txt", "old");
    dc_output output;
    ck_assert_int_eq(dc_output_open(test_ctx(), &output, path), DC_OK);
    fputs("half", output.stream);
    dc_fail(test_ctx(), DC_ERR_DATA, "the writer gave up");
    dc_output_close(test_ctx(), &output);
    test_expect_error("the writer gave up");
    ck_assert_str_eq(content(path), "old");
    ck_assert(!dc_is_file(output.temporary));
}
END_TEST

/* As for --out /dev/stdout >>log. */
START_TEST(a_descriptors_link_is_written_through) {
    const char *path = test_write("log", "old ");
    FILE *redirected = dc_os_fopen(path, "a");
    char link[32];
    snprintf(link, sizeof link, "/dev/fd/%d", dc_os_fileno(redirected));
    dc_file_write(test_ctx(), link, "new", 3);
    fclose(redirected);
    test_expect_ok();
    ck_assert_str_eq(content(path), "old new");
}
END_TEST

START_TEST(errors_name_the_file_and_the_cause) {
    ck_assert_ptr_null(content(test_path("absent")));
    test_expect_error("absent: cannot open: No such file");
    ck_assert_ptr_null(content(test_path(".")));
    test_expect_error("Is a directory");
    ck_assert_ptr_null(dc_file_read(test_ctx(), test_write("long", "12345"), 4, NULL));
    test_expect_error("long: the file is larger than the limit");
    dc_make_folder(test_ctx(), test_write("file", ""));
    test_expect_error("file: cannot create the folder");
}
END_TEST

START_TEST(a_full_disk_is_an_error) {
    dc_file_write(test_ctx(), "/dev/full", "x", 1);
    test_expect_error("/dev/full: cannot write: No space left");
}
END_TEST

START_TEST(a_path_may_be_long_and_in_any_script) {
    static const char name[] = "\xE7\x8C\xAB \xF0\x9F\x90\x88.txt"; /* U+732B, U+1F408 */
    const char *folder = test_path("%0200d/%0200d", 1, 2);
    dc_file_write(test_ctx(), test_path("%0200d/%0200d/%s", 1, 2, name), "cat", 3);
    dc_pool pool = {0};
    dc_folder_entry *entries;
    int count;
    ck_assert(dc_folder_list(test_ctx(), &pool, folder, &entries, &count) && count == 1);
    ck_assert_str_eq(entries->name, name);
    ck_assert_str_eq(content(test_path("%0200d/%0200d/../%0200d/%s", 1, 2, 2, name)), "cat");
    dc_pool_release(&pool);
}
END_TEST

START_TEST(a_lock_keeps_out_another_but_no_reader) {
    const char *path = test_write("lock", "text");
    int first = dc_os_open(path, DC_OPEN_TO_LOCK), second = dc_os_open(path, DC_OPEN_TO_LOCK);
    ck_assert(dc_os_lock(first, false));
    ck_assert(!dc_os_lock(second, false) && errno == EWOULDBLOCK);
    ck_assert_str_eq(content(path), "text");
    dc_os_close(first);
    ck_assert(dc_os_lock(second, true));
    dc_os_close(second);
}
END_TEST

START_TEST(a_download_goes_on_where_it_stopped) {
    const char *path = test_path("model");
    dc_partial file;
    for (int run = 0; run < 2; run++) {
        ck_assert_int_eq(dc_partial_open(test_ctx(), &file, path), DC_OK);
        ck_assert_int_eq(dc_partial_size(&file), 3 * run);
        dc_partial_append(test_ctx(), &file, "\r\n\x1A", 3);
        ck_assert_int_eq(dc_partial_close(test_ctx(), &file, run == 1), DC_OK);
    }
    ck_assert_str_eq(content(path), "\r\n\x1A\r\n\x1A");
}
END_TEST

START_TEST(an_input_is_known_under_another_name) {
    const char *input = test_write("input", "old"), *link = test_path("link");
    ck_assert(dc_os_link(input, link));
    dc_ctx_set_guard(test_ctx(), dc_guard_new(test_ctx()));
    dc_protect(test_ctx(), input);
    dc_file_write(test_ctx(), link, "new", 3);
    test_expect_error("which is an input");
    dc_guard_free(dc_ctx_set_guard(test_ctx(), NULL));
}
END_TEST

START_TEST(drives_shares_and_backslashes_are_the_systems_own) {
    static const struct {
        const char *path;
        int on_windows, elsewhere;
    } roots[] = {{"a/b", 0, 0},          {"/a", 1, 1},
                 {"C:a", 0, 0},          {"C:\\a", 3, 0},
                 {"c:/a", 3, 0},         {"\\\\host\\share\\a", 13, 0},
                 {"\\\\?\\C:\\a", 7, 0}, {"\\\\?\\UNC\\host\\share\\a", 19, 0}};
    for (int i = 0; i < DC_COUNT(roots); i++)
        ck_assert_int_eq(dc_root_length(roots[i].path),
                         test_on_windows ? roots[i].on_windows : roots[i].elsewhere);
    ck_assert_str_eq(dc_base_name("a/b\\c"), test_on_windows ? "c" : "b\\c");
    dc_make_folder(test_ctx(), test_path("a\\b"));
    ck_assert(dc_is_folder(test_path("a")) == test_on_windows);
    dc_file_write(test_ctx(), test_path("12:30.jpg"), "", 0);
    ck_assert(dc_ok(test_ctx()) == !test_on_windows);
}
END_TEST

TEST_SUITE(file, TEST_ONLY_IF(!test_on_windows, a_descriptors_link_is_written_through),
           TEST_ONLY_IF(!test_on_windows, a_full_disk_is_an_error),
           a_path_may_be_long_and_in_any_script, a_lock_keeps_out_another_but_no_reader,
           a_download_goes_on_where_it_stopped, an_input_is_known_under_another_name,
           drives_shares_and_backslashes_are_the_systems_own,
           a_file_keeps_its_old_content_until_the_new_is_whole,
           an_error_while_writing_leaves_the_old_file, errors_name_the_file_and_the_cause)
