/* tools/oracles/mask_cases.py wrote the polygons, with pycocotools' answers. */
#include "samples.h"

#include <stdlib.h>

#include "base/text/json.h"
#include "data/dataset/dataset.h"
#include "data/masks/mask.h"

static void release_mask(void *mask) {
    dc_mask_release(mask);
}

static dc_mask *new_mask(void) {
    return test_defer(release_mask, test_alloc(1, sizeof(dc_mask)));
}

static void fill(const cJSON *value, int width, int height, dc_mask *mask) {
    dc_pool pool = {0};
    dc_segmentation s;
    ck_assert_pstr_eq(dc_segmentation_read(test_ctx(), &pool, value, &s), NULL);
    dc_segmentation_fill(test_ctx(), &s, width, height, mask);
    dc_pool_release(&pool);
    test_expect_ok();
}

static void expect_counts(const dc_mask *mask, const char *counts) {
    char *text = test_alloc(dc_mask_text_size(mask), 1);
    dc_mask_to_text(mask, text);
    ck_assert_str_eq(text, counts);
}

static int item(const cJSON *object, const char *key, int index) {
    return cJSON_GetArrayItem(cJSON_GetObjectItem(object, key), index)->valueint;
}

static void expect_case(const cJSON *c, dc_mask *mask) {
    const cJSON *rle = cJSON_GetObjectItem(c, "rle"),
                *forms[] = {cJSON_GetObjectItem(c, "polygons"), rle};
    for (int i = 0; i < DC_COUNT(forms); i++) {
        fill(forms[i], item(rle, "size", 1), item(rle, "size", 0), mask);
        expect_counts(mask, cJSON_GetObjectItem(rle, "counts")->valuestring);
    }
    ck_assert_int_eq(dc_mask_area(mask), cJSON_GetObjectItem(c, "area")->valueint);
    const dc_mask_extent e = dc_mask_extent_of(mask);
    const int box[] = {e.left, e.top, e.right - e.left, e.bottom - e.top};
    for (int i = 0; i < 4; i++) ck_assert_int_eq(box[i], item(c, "bbox", i));
}

START_TEST(polygons_are_filled_as_pycocotools_fills_them) {
    cJSON *cases = dc_json_read(test_ctx(), "tests/fixtures/polygons.json", 1 << 30);
    ck_assert_int_ge(cJSON_GetArraySize(cases), 60);
    dc_mask *mask = new_mask();
    for (const cJSON *c = cases->child; c; c = c->next) expect_case(c, mask);
    cJSON_Delete(cases);
}
END_TEST

static void free_set(void *set) {
    dc_dataset_free(set);
}

/* An image 3 wide and 2 high, with two objects, of which the first has this segmentation. */
static dc_dataset *open_with(const char *segmentation, bool with_masks) {
    char text[1024];
    snprintf(
        text, sizeof text,
        "{\"images\": [{\"id\": 1, \"file_name\": \"a.png\", \"width\": 3, \"height\": 2}],"
        " \"categories\": [{\"id\": 1, \"name\": \"cat\"}], \"annotations\": ["
        "{\"image_id\": 1, \"category_id\": 1, \"bbox\": [0, 0, 3, 2], \"segmentation\": %s},"
        "{\"image_id\": 1, \"category_id\": 1, \"bbox\": [0, 0, 3, 2], \"segmentation\": []}]}",
        segmentation);
    dc_dataset *set;
    if (dc_dataset_open(test_ctx(), &set, test_write("labels.json", text),
                        &(dc_dataset_options){.with_masks = with_masks}) != DC_OK)
        return NULL;
    test_defer(free_set, set);
    return dc_dataset_check_masks(test_ctx(), set) == DC_OK ? set : NULL;
}

START_TEST(each_form_gives_the_same_pixels) {
    static const char *const forms[] = {
        "[[1, 0, 3, 0, 3, 1, 1, 1]]",
        "[1, 0, 3, 0, 3, 1, 1, 1]",
        "[[1, 0], [3, 0], [3, 1], [1, 1]]",
        "[[[1, 0], [2, 0], [2, 1], [1, 1]], [[2, 0], [3, 0], [3, 1], [2, 1]]]",
        "[[0, 0, 3, 2], [1, 0, 2, 0, 2, 1, 1, 1], [2, 0, 9, 0, 9, 1, 2, 1]]",
        "{\"size\": [2, 3], \"counts\": [2, 1, 1, 1, 1]}",
        "{\"size\": [2, 3], \"counts\": [1, 0, 1, 1, 1, 1, 1, 0, 0]}",
        "{\"size\": [2, 3], \"counts\": \"21100\"}"};
    dc_mask *mask = new_mask();
    for (int i = 0; i < DC_COUNT(forms); i++) {
        const dc_dataset *set = open_with(forms[i], true);
        test_expect_ok();
        uint8_t pixels[6];
        dc_object_mask(test_ctx(), set, set->images, set->objects, mask);
        dc_mask_to_pixels(mask, pixels);
        ck_assert_mem_eq(pixels, ((uint8_t[]){0, 1, 1, 0, 0, 0}), 6);
        ck_assert(dc_is_target(set->images, &set->objects[0]));
        ck_assert(!dc_is_target(set->images, &set->objects[1]));
    }
    test_expect_text(test_notes(), "objects without a mask, left out of training");
}
END_TEST

START_TEST(a_bad_mask_is_an_error_only_where_masks_are_needed) {
    static const char *const cases[][2] = {
        {"7", "expected an array of polygons"},
        {"[[1, 2, 3, 4, 5]]", "odd number of coordinates"},
        {"[[[1, 2], [3, 4], [5, 6, 7]]]", "an array of numbers"},
        {"[[1, 2, 3, 4, 5, NaN]]", "an array of numbers"},
        {"[[1, 2, 3, 4, 5, 1e9]]", "a million pixels"},
        {"{\"counts\": [6]}", "needs a size"},
        {"{\"size\": [2, 3]}", "needs counts"},
        {"{\"size\": [2, 3], \"counts\": [2, 3]}", "do not add up"},
        {"{\"size\": [2, 3], \"counts\": [2, 5]}", "do not add up"},
        {"{\"size\": [2, 3], \"counts\": [7, -1]}", "do not add up"},
        {"{\"size\": [2, 3], \"counts\": [2.5, 3.5]}", "whole numbers"},
        {"{\"size\": [2, 3], \"counts\": \"2O\"}", "a count is negative"},
        {"{\"size\": [2, 3], \"counts\": \"2 4\"}", "not in COCO's compressed form"},
        {"{\"size\": [2, 3], \"counts\": \"2T\"}", "not in COCO's compressed form"},
        {"{\"size\": [3, 2], \"counts\": [6]}", "[height, width] of a.png is [2, 3]"},
    };
    for (int i = 0; i < DC_COUNT(cases); i++) {
        ck_assert_int_eq(open_with(cases[i][0], false)->mask_count, 0);
        ck_assert_ptr_null(open_with(cases[i][0], true));
        test_expect_text(dc_error(test_ctx()), "labels.json: annotations[0].segmentation: ");
        test_expect_error(cases[i][1]);
    }
}
END_TEST

/* An object at [10, 10, 20, 20] in an image of 64 x 48. */
static dc_dataset *check_mask(const char *segmentation) {
    char annotation[256];
    snprintf(annotation, sizeof annotation,
             "{'image_id':1,'category_id':1,'bbox':[10,10,20,20],'segmentation':%s}", segmentation);
    dc_dataset *set = sample_open(
        sample_coco("{'id':1,'width':64,'height':48}", "{'id':1,'name':'cat'}", annotation),
        &(dc_dataset_options){.with_masks = true});
    return dc_dataset_check_masks(test_ctx(), set) == DC_OK ? set : NULL;
}

START_TEST(masks_get_the_checks_that_boxes_get) {
    ck_assert_ptr_nonnull(check_mask("[[9, 9, 31, 10, 20, 31]]"));
    ck_assert_str_eq(test_notes(), "");
    ck_assert_int_eq(check_mask("[[10, 10, 30, 30]]")->mask_count, 0);
    expect_note("under three vertices, which is skipped: 1 (first: annotations[0])");
    check_mask("[[35, 10, 55, 10, 55, 30]]");
    expect_note("mostly outside their box: 1 (first: annotations[0], a \"cat\"");
    ck_assert_ptr_null(check_mask("[[0.2, 0.2, 0.5, 0.2, 0.5, 0.6]]"));
    test_expect_error("must be pixels, not fractions");

    static const char *const empty[] = {"[[70, 10, 90, 10, 90, 30]]", "[[10, 10, 20, 10, 30, 10]]",
                                        "{'size':[48,64],'counts':[3072]}"};
    for (int i = 0; i < DC_COUNT(empty); i++) {
        size_t before = strlen(test_notes());
        check_mask(empty[i]);
        test_expect_text(test_notes() + before, "and so cover nothing: 1");
    }
}
END_TEST

static void expect_pasted(const float box[4], float threshold, const char *expected) {
    dc_mask *mask = new_mask();
    uint8_t pixels[6 * 2 + 1] = {0};
    dc_mask_reset(mask, 6, 2);
    dc_mask_paste(test_ctx(), mask, &(dc_mask_grid){(float[]){0.2f, 1}, 1, 2, threshold}, box);
    dc_mask_to_pixels(mask, pixels);
    for (int i = 0; i < 6 * 2; i++) pixels[i] += '0';
    ck_assert_str_eq((char *)pixels, expected);
}

START_TEST(a_grid_is_pasted_with_zeros_around_it) {
    /* Over 1 to 5, the middles of the pixels have 0.05, 0.15, 0.4, 0.8, 0.75 and 0.25. */
    expect_pasted((float[]){1, 0, 5, 1}, 0.5f,
                  "000110"
                  "000000");
    expect_pasted((float[]){1, 1, 5, 2}, 0.2f,
                  "000000"
                  "001111");
    expect_pasted((float[]){1, 0, 5, 2}, 0.58f,
                  "000100"
                  "000100"); /* each row has 3/4 */
    expect_pasted((float[]){-100, -50, 50, 50}, 0.5f,
                  "111111"
                  "111111");
    expect_pasted((float[]){3.5f, 0, 3.5f, 2}, 0.1f,
                  "000000"
                  "000000");
}
END_TEST

TEST_SUITE(mask, a_grid_is_pasted_with_zeros_around_it,
           polygons_are_filled_as_pycocotools_fills_them, each_form_gives_the_same_pixels,
           a_bad_mask_is_an_error_only_where_masks_are_needed, masks_get_the_checks_that_boxes_get)
