#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>

#include "device/choices.h"

static void forget_folder(void *unused) {
    (void)unused;
    test_set_variable("XDG_CACHE_HOME", NULL);
}

static void use_folder(const char *path) {
    test_set_variable("XDG_CACHE_HOME", path);
    test_defer(forget_folder, NULL);
}

static dc_choice choice_of(int number) {
    return (dc_choice){.library = 2, .words = {number, [30] = UINT32_MAX - number}};
}

static void add(uint64_t key, int number) {
    dc_choice choice = choice_of(number);
    dc_choices_add(key, &choice);
}

/* The number that a later process would find, or -1. */
static int stored(uint64_t key) {
    dc_choices choices = {0};
    const dc_choice *found = dc_choices_find(test_ctx(), &choices, key);
    int number = found ? (int)found->words[0] : -1;
    dc_choice whole = choice_of(number);
    if (found) ck_assert_mem_eq(found, &whole, sizeof whole);
    dc_choices_release(&choices);
    test_expect_ok();
    return number;
}

START_TEST(the_first_choice_lasts_and_damage_is_passed_over) {
    use_folder(test_path("cache"));
    ck_assert_int_eq(stored(7), -1);
    add(7, 1003);
    FILE *file = dc_os_fopen(test_path("cache/detc/algorithms.txt"), "a");
    fputs("\n8 5 1234\n\xff\xfe\n9 2", file);
    fclose(file);
    add(UINT64_MAX, 0);
    add(7, 4);
    ck_assert_int_eq(stored(7), 1003);
    ck_assert_int_eq(stored(UINT64_MAX), 0);
    ck_assert_int_eq(stored(8), -1);
    ck_assert_int_eq(stored(9), -1);
}
END_TEST

START_TEST(a_cache_that_cannot_be_written_is_no_error) {
    use_folder(test_write("a file", ""));
    add(7, 1);
    ck_assert_int_eq(stored(7), -1);
}
END_TEST

TEST_SUITE(choices, the_first_choice_lasts_and_damage_is_passed_over,
           a_cache_that_cannot_be_written_is_no_error)
