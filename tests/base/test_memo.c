#include "support/test.h"

#include "base/memo.h"

START_TEST(the_hash_has_fnv1as_published_values) {
    ck_assert_uint_eq(dc_hash("", 0), 0xCBF29CE484222325U);
    ck_assert_uint_eq(dc_hash("a", 1), 0xAF63DC4C8601EC8CU);
    ck_assert_uint_eq(dc_hash("foobar", 6), 0x85944171F73967E8U);
}
END_TEST

START_TEST(keys_keep_their_values_as_the_table_grows) {
    enum { KEYS = 5000 };
    dc_memo memo = {0};
    for (int i = 0; i < KEYS; i++)
        dc_memo_add(test_ctx(), &memo, &i, sizeof i, &(int){3 * i}, sizeof i, NULL);
    for (int i = 0; i < KEYS; i++)
        ck_assert_int_eq(*(int *)dc_memo_find(&memo, &i, sizeof i), 3 * i);
    ck_assert_ptr_null(dc_memo_find(&memo, &(int){KEYS}, sizeof(int)));
    ck_assert_ptr_null(dc_memo_find(&memo, &(short){0}, sizeof(short)));
    dc_memo_release(&memo);
}
END_TEST

static int released;

static void add_to_released(void *value) {
    released += *(int *)value;
}

START_TEST(the_last_value_stands_and_all_are_released) {
    dc_memo memo = {0};
    dc_memo_add(test_ctx(), &memo, "k", 1, &(int){1}, sizeof(int), add_to_released);
    dc_memo_add(test_ctx(), &memo, "k", 1, &(int){10}, sizeof(int), add_to_released);
    for (int i = 0; i < 1000; i++) dc_memo_add(test_ctx(), &memo, &i, sizeof i, "", 1, NULL);
    ck_assert_int_eq(*(int *)dc_memo_find(&memo, "k", 1), 10);
    dc_memo_release(&memo);
    ck_assert_int_eq(released, 11);
    ck_assert_ptr_null(dc_memo_find(&memo, "k", 1));
}
END_TEST

TEST_SUITE(memo, the_hash_has_fnv1as_published_values, keys_keep_their_values_as_the_table_grows,
           the_last_value_stands_and_all_are_released)
