#include "support/test.h"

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
    FILE *redirected = fopen(path, "a");
    char link[32];
    snprintf(link, sizeof link, "/dev/fd/%d", fileno(redirected));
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
    dc_file_write(test_ctx(), "/dev/full", "x", 1);
    test_expect_error("/dev/full: cannot write: No space left");
    dc_make_folder(test_ctx(), test_write("file", ""));
    test_expect_error("file: cannot create the folder");
}
END_TEST

TEST_SUITE(file, a_descriptors_link_is_written_through,
           a_file_keeps_its_old_content_until_the_new_is_whole,
           an_error_while_writing_leaves_the_old_file, errors_name_the_file_and_the_cause)
