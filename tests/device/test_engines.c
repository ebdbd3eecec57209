#include "support/test.h"

#include "base/text/text.h"
#include "device/engines.h"

/* Those of the first hundred that a pass may not use. */
static const char *excluded(int capability, size_t cudnn, size_t cublas, const char *listed,
                            bool forward) {
    dc_excluded_engines e = dc_engines_to_exclude(test_ctx(), capability, cudnn, cublas, listed);
    char *text = test_alloc(512, 1);
    for (int engine = 0; engine < 100; engine++)
        if (dc_engine_is_excluded(&e, engine, forward)) dc_append(text, 512, "%d ", engine);
    return text;
}

START_TEST(faulty_engines_are_excluded_only_where_they_are_faulty) {
    ck_assert_str_eq(excluded(86, 92301, 130100, NULL, true), "5 ");
    ck_assert_str_eq(excluded(86, 92301, 130100, NULL, false), "");
    ck_assert_str_eq(excluded(86, 91900, 130100, NULL, true), "");
    ck_assert_str_eq(excluded(86, 92400, 130100, NULL, true), "");
    ck_assert_str_eq(excluded(90, 92301, 130100, NULL, true), "");
    ck_assert_str_eq(excluded(120, 92301, 130600, NULL, true), "58 63 ");
    ck_assert_str_eq(excluded(120, 92301, 130600, NULL, false), "58 63 ");
    ck_assert_str_eq(excluded(120, 92301, 130601, NULL, true), "");
    test_expect_ok();
}
END_TEST

START_TEST(the_user_excludes_more) {
    ck_assert_str_eq(excluded(90, 91900, 130100, "", true), "");
    ck_assert_str_eq(excluded(90, 91900, 130100, "34, 0,7", false), "0 7 34 ");
    ck_assert_str_eq(excluded(120, 91900, 130100, "1", true), "1 58 63 ");
    test_expect_ok();
}
END_TEST

START_TEST(a_list_that_is_not_understood_is_refused) {
    char many[512] = "";
    for (int i = 0; i < 100; i++) dc_append(many, sizeof many, "%d,", i);
    const char *const lists[] = {"eng5", "5;6", "1,-2", "1.5", "99999999999", many};
    for (int i = 0; i < DC_COUNT(lists); i++) {
        excluded(90, 91900, 130100, lists[i], true);
        test_expect_error("DETC_EXCLUDE_CUDNN_ENGINES takes");
    }
}
END_TEST

TEST_SUITE(engines, faulty_engines_are_excluded_only_where_they_are_faulty, the_user_excludes_more,
           a_list_that_is_not_understood_is_refused)
