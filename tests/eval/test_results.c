#include "support/test.h"

#include <math.h>
#include <stdlib.h>

#include "base/os/file.h"
#include "eval/results.h"

static void release(void *results) {
    dc_results_release(results);
}

static dc_results *empty_results(void) {
    return test_defer(release, test_alloc(1, sizeof(dc_results)));
}

/* Image ids are strings, and category ids are integers. */
static const dc_dataset labels = {
    .source = "labels.json",
    .classes = (dc_class[]){{"cat", {.number = 0}}, {"dog", {.number = 18}}},
    .images = (dc_dataset_image[]){{.id.text = "a\"b"}, {.id.text = "7"}},
    .class_count = 2,
    .image_count = 2,
    .classes_by_id = (dc_id_entry[]){{{.number = 0}, 0}, {{.number = 18}, 1}},
    .images_by_id = (dc_id_entry[]){{{.text = "7"}, 1}, {{.text = "a\"b"}, 0}},
};

/* Reads a results file whose text has ' for ". */
static const dc_results *read_text(const char *text) {
    char *json = test_copy(text);
    for (char *c = json; (c = strchr(c, '\''));) *c = '"';
    dc_results *results = empty_results();
    dc_status status = dc_results_read(test_ctx(), results, &labels, test_write("r.json", json));
    return status == DC_OK ? results : NULL;
}

START_TEST(the_file_has_the_labels_ids_and_nine_digits) {
    const char *path = test_path("out.json");
    dc_results *results = empty_results();
    dc_results_write(test_ctx(), results, &labels, path);
    ck_assert_str_eq(test_defer(free, dc_file_read(test_ctx(), path, 1000, NULL)), "[]");

    dc_results_add(test_ctx(), results, 1, 1, (float[]){258.5f, 41.25f, 348, 0}, 0.1f);
    dc_results_add(test_ctx(), results, 0, 0, (float[]){-1, 2, 3, 4}, 1);
    dc_results_write(test_ctx(), results, &labels, path);
    ck_assert_str_eq(
        test_defer(free, dc_file_read(test_ctx(), path, 1000, NULL)),
        "[{\"bbox\":[258.5,41.25,348,0],\"category_id\":18,\"image_id\":\"7\",\"score\":0."
        "100000001},"
        "{\"bbox\":[-1,2,3,4],\"category_id\":0,\"image_id\":\"a\\\"b\",\"score\":1}]");
}
END_TEST

START_TEST(what_is_read_back_equals_what_was_added) {
    dc_results *added = empty_results(), *read = empty_results();
    for (int i = 1; i <= 1000; i++) {
        const float box[] = {1.0f / i, i / 7.0f, sqrtf(i), 1e-7f * i};
        dc_results_add(test_ctx(), added, i % 2, i / 2 % 2, box, expf(-0.05f * i));
        ck_assert((float)added->items[i - 1].y == box[1]);
    }
    dc_results_write(test_ctx(), added, &labels, test_path("out.json"));
    ck_assert_int_eq(dc_results_read(test_ctx(), read, &labels, test_path("out.json")), DC_OK);
    ck_assert_uint_eq(read->count, 1000);
    ck_assert_mem_eq(read->items, added->items, 1000 * sizeof(dc_result));
}
END_TEST

START_TEST(a_detection_that_is_not_finite_is_refused) {
    dc_results *results = empty_results();
    dc_results_add(test_ctx(), results, 4, 0, (float[]){0, 0, INFINITY, 0}, 1);
    test_expect_error("image number 5: the bbox is not finite");
    dc_results_add(test_ctx(), results, 0, 0, (float[]){0, 0, 1, 1}, NAN);
    test_expect_error("the score is not finite");
    ck_assert_uint_eq(results->count, 0);
}
END_TEST

#define IDS "'image_id': '7', 'category_id': 18"
#define GOOD "{" IDS ", 'bbox': [1, 2, 3, 4], 'score': 0.5}"

START_TEST(spacing_a_byte_order_mark_and_other_keys_change_nothing) {
    ck_assert_uint_eq(read_text(" [ ]\n")->count, 0);
    const dc_results *results =
        read_text("\xEF\xBB\xBF[\r\n" GOOD
                  " ,\r\n{'id': [{}], 'score': -2e1, 'bbox': [0,0,0,9], " IDS "}\n]");
    ck_assert_uint_eq(results->count, 2);
    const dc_result expected[] = {{1, 1, 1, 2, 3, 4, .score = 0.5},
                                  {1, 1, 0, 0, 0, 9, .score = -20}};
    ck_assert_mem_eq(results->items, expected, sizeof expected);
}
END_TEST

START_TEST(a_category_that_the_labels_lack_is_left_out_with_a_note) {
    const dc_results *results =
        read_text("[{'image_id': '7', 'category_id': 1, 'bbox': [0,0,9,9], 'score': 1}, " GOOD "]");
    ck_assert_uint_eq(results->count, 1);
    ck_assert_int_eq(results->items[0].label, 1);
    test_expect_text(test_notes(), "the labels lack, not scored: 1 (first: category_id 1)");
}
END_TEST

START_TEST(errors_name_the_detection_and_the_cause) {
    static const char *const cases[][2] = {
        {"[" GOOD ", {'image_id': '8'}]", "r.json: [1]: image_id \"8\" is not in "},
        {"[{'image_id': 7}]", "image_id 7 is an integer, but those of"},
        {"[{'image_id': 7.5}]", "image_id must be an integer or a string"},
        {"[{'image_id': '7', 'category_id': '18'}]", "category_id \"18\" is a string, but"},
        {"[{'image_id': '7'}]", "category_id is missing"},
        {"[{" IDS ", 'bbox': [1, 2, 3]}]", "bbox must be four numbers"},
        {"[{" IDS ", 'bbox': [1, 2, 3, 4, 5]}]", "bbox must be four numbers"},
        {"[{" IDS ", 'bbox': [1, 2, null, 4]}]", "bbox must be four numbers"},
        {"[{" IDS ", 'bbox': {'x': 1, 'y': 2, 'w': 3, 'h': 4}}]", "bbox must be four numbers"},
        {"[{" IDS ", 'bbox': [1, 2, -3, 4], 'score': 1}]", "negative width or height"},
        {"[{" IDS ", 'bbox': [1e999, 2, 3, 4], 'score': 1}]", "the bbox is not finite"},
        {"[{" IDS ", 'bbox': [1, 2, 3, 4]}]", "score is missing"},
        {"[{" IDS ", 'bbox': [1, 2, 3, 4], 'score': '1'}]", "score must be a number"},
        {"[" GOOD ",\n{'score': NaN}]", "r.json:2:11: a number is NaN"},
        {"[{'bbox': [-Infinity]}]", "a number is infinite"},
        {"[[1, 2]]", "a detection must be an object"},
        {"{'annotations': []}", "expected a JSON array of detections"},
        {"[" GOOD ",\n]", "r.json:2:1: remove the comma"},
        {"[" GOOD GOOD "]", "this is not valid JSON"},
        {"[] []", "this is not valid JSON"},
        {"[" GOOD, "the JSON ends too early"},
        {"[" GOOD ",", "the JSON ends too early"},
        {"", "expected a JSON array"},
    };
    for (int i = 0; i < DC_COUNT(cases); i++) {
        ck_assert_ptr_null(read_text(cases[i][0]));
        test_expect_error(cases[i][1]);
    }
}
END_TEST

TEST_SUITE(results, the_file_has_the_labels_ids_and_nine_digits,
           what_is_read_back_equals_what_was_added, a_detection_that_is_not_finite_is_refused,
           spacing_a_byte_order_mark_and_other_keys_change_nothing,
           a_category_that_the_labels_lack_is_left_out_with_a_note,
           errors_name_the_detection_and_the_cause)
