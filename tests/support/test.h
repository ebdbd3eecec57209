/* What every test gets: a fresh context and a scratch folder. Tests run in the source root. */
#ifndef DC_TESTS_TEST_H
#define DC_TESTS_TEST_H

#include <check.h>
#include <string.h>

#include "base/context.h"
#include "support/system.h"

/* Ends test_NAME.c: TEST_SUITE(NAME, first_test, second_test, ...) */
#define TEST_SUITE(name, ...)                                                                      \
    Suite *name##_suite(void) {                                                                    \
        return test_suite(#name, (const TTest *[]){__VA_ARGS__, NULL});                            \
    }
Suite *test_suite(const char *name, const TTest *const *tests);

/* In that list, for a test that cannot always run. It is then named as skipped, and not counted. */
#define TEST_ONLY_IF(condition, test) test_only_if(condition, #condition, test)
const TTest *test_only_if(bool holds, const char *condition, const TTest *test);

/* Whether the program was started with --gpu. */
extern bool test_on_gpu;

dc_ctx *test_ctx(void);
/* Zeroed memory that lasts until the test ends. */
void *test_alloc(size_t count, size_t size);
/* Calls release(object) when the test ends, newest first. Returns the object. */
void *test_defer(void (*release)(void *), void *object);

/* A copy that lasts until the test ends. */
char *test_copy(const char *text);
/* Copies the text to `to`, and returns the end of the copy. */
char *test_put(char *to, const char *text);

/* A path in the scratch folder, whose parent folders exist. */
DC_PRINTF(1) const char *test_path(const char *format, ...);
/* Both write a file in the scratch folder, and return its path. */
const char *test_write(const char *name, const char *text);
const char *test_write_bytes(const char *name, const void *bytes, size_t size);
/* Cuts a file, or lengthens it with zeros. */
void test_resize(const char *path, int64_t size);

/* The context's notes so far, one a line. */
const char *test_notes(void);

#define test_expect_ok() ck_assert_msg(dc_ok(test_ctx()), "%s", dc_error(test_ctx()))
#define test_expect_text(text, part)                                                               \
    ck_assert_msg(strstr(text, part), "expected \"%s\" in \"%s\"", part, text)
/* Expects an error whose text holds `part`, and clears it. */
#define test_expect_error(part)                                                                    \
    do {                                                                                           \
        test_expect_text(dc_error(test_ctx()), part);                                              \
        dc_clear_error(test_ctx());                                                                \
    } while (0)

#endif
