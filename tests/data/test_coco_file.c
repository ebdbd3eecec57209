#include "voc_text.h"

#include <locale.h>
#include <stdlib.h>

#include "base/os/file.h"
#include "data/formats/formats.h"

#define IMAGE "{'id':1,'file_name':'a.jpg','width':64,'height':48}"
#define DOG "{'id':1,'name':'dog'}"
#define ON_IMAGE(fields) "{'image_id':1,'category_id':1," fields "}"
#define WITH(annotations) sample_coco(IMAGE, DOG, annotations)

static const char *written(const dc_dataset *set) {
    dc_dataset_write_coco(test_ctx(), set, test_path("out.json"));
    return test_defer(free, dc_file_read(test_ctx(), test_path("out.json"), 1 << 20, NULL));
}

START_TEST(objects_group_by_image_in_file_order) {
    const char *path = sample_coco("{'id':9},{'id':3},{'id':5}", DOG,
                                   "{'image_id':5,'category_id':1,'bbox':[1,1,1,1]},"
                                   "{'image_id':9,'category_id':1,'bbox':[2.5,2,2,2]},"
                                   "{'image_id':5,'category_id':1,'bbox':['3','3.5',3,3]}");
    const dc_dataset *set = sample_open(path, NULL);
    expect_objects(set, "9/dog 2.5 2 2 2;5/dog 1 1 1 1;5/dog 3 3.5 3 3;");
    ck_assert_int_eq(set->image_count, 3);
    ck_assert_int_eq(dc_dataset_find_image(set, (dc_id){.number = 3}), 1);
    ck_assert_str_eq(test_notes(), "");
}
END_TEST

START_TEST(area_and_flags_have_defaults) {
    const char *path =
        WITH("{'image_id':1,'category_id':1,'bbox':[0,0,4,5]},"
             "{'image_id':1,'category_id':1,'bbox':[0,0,4,5],'area':0,'ignore':true},"
             "{'image_id':1,'category_id':1,'bbox':[0,0,4,5],'area':7,'iscrowd':1}");
    const dc_object *o = sample_open(path, NULL)->objects;
    ck_assert(o[0].area == 20 && !o[0].crowd && !o[0].ignore);
    ck_assert(o[1].area == 20 && !o[1].crowd && o[1].ignore);
    ck_assert(o[2].area == 7 && o[2].crowd && !o[2].ignore);
}
END_TEST

START_TEST(annotation_ids_do_not_matter) {
    const char *path =
        WITH(ON_IMAGE("'id':0,'bbox':[1,1,1,1]") "," ON_IMAGE("'id':0,'bbox':[2,2,2,2]"));
    expect_objects(sample_open(path, NULL), "1/dog 1 1 1 1;1/dog 2 2 2 2;");
    expect_note("the id 0, which pycocotools would score wrongly: 2");
    expect_note("repeat an id, which pycocotools would score wrongly: 1 (first: annotations[1])");
}
END_TEST

START_TEST(ids_keep_their_json_type) {
    const char *path =
        sample_coco("{'id':'7'},{'id':7},{'id':'a\\'\\n'}", "{'id':'d','name':'dog'}",
                    "{'image_id':'7','category_id':'d','bbox':[0.1,2,3,1e-20]}");
    const dc_dataset *set = sample_open(path, NULL);
    ck_assert_int_eq(dc_dataset_find_image(set, (dc_id){.text = "7"}), 0);
    ck_assert_int_eq(dc_dataset_find_image(set, (dc_id){.number = 7}), 1);
    const char *text = written(set);
    test_expect_text(text, "{\"info\":");
    test_expect_text(text, "{\"id\":7,");
    test_expect_text(text, "{\"id\":\"a\\\"\\u000a\",");
    test_expect_text(text, "\"image_id\":\"7\",\"category_id\":\"d\",\"bbox\":[0.1,2,3,1e-20]");
    ck_assert_double_eq(sample_open(test_path("out.json"), NULL)->objects[0].area, 3 * 1e-20);
}
END_TEST

START_TEST(unusable_annotations_are_dropped) {
    const char *path = WITH("{'image_id':1,'category_id':1,'bbox':[NaN,1,2,3]},"
                            "{'image_id':1,'category_id':1,'bbox':[1,-Infinity,2,3]},"
                            "{'image_id':1,'category_id':1,'bbox':[1,1,null,3]},"
                            "{'image_id':2,'category_id':1,'bbox':[1,1,2,3]},"
                            "{'image_id':1,'category_id':5,'bbox':[1,1,2,3]},"
                            "{'image_id':1,'category_id':1,'bbox':[1,1,2,3],'area':NaN}");
    expect_objects(sample_open(path, NULL), "1/dog 1 1 2 3;");
    expect_note("not finite numbers, dropped: 3 (first: annotations[0])");
    expect_note("unlisted images, dropped: 1 (first: annotations[3].image_id is 2)");
    expect_note("unlisted categories, dropped: 1 (first: annotations[4].category_id is 5)");
}
END_TEST

START_TEST(a_negative_size_is_swapped_back) {
    const char *path =
        WITH(ON_IMAGE("'bbox':[50,44,-40,-32]") "," ON_IMAGE("'bbox':[5,44,10,-4],'area':-40"));
    const dc_dataset *set = sample_open(path, NULL);
    expect_objects(set, "1/dog 10 12 40 32;1/dog 5 40 10 4;");
    ck_assert(set->objects[0].area == 1280 && set->objects[1].area == 40);
    ck_assert_int_eq(dc_fate_of(set->images, set->objects), DC_BOX_REPAIRED);
    expect_note("swapped back: 2 (first: annotations[0].bbox is [50,44,-40,-32], with a negative");
}
END_TEST

START_TEST(a_rotated_box_becomes_the_upright_one_around_it) {
    /* The sine and cosine of this angle are 3/5 and 4/5. */
    const char *path = WITH(ON_IMAGE("'bbox':[10,20,20,10],'attributes':{'rotation':-36.8698976}"));
    expect_objects(sample_open(path, NULL), "1/dog 9 15 22 20;");
    expect_note("rotated boxes, replaced by the upright box around each: 1");
}
END_TEST

START_TEST(what_is_not_understood_is_noted) {
    const char *path = WITH(ON_IMAGE("'bbox':[1,1,9,9],'iscrowd':'True','ignore':null,'extra':{},"
                                     "'attributes':{'occluded':true,'rotation':0.0}"));
    ck_assert(sample_open(path, NULL)->objects[0].crowd);
    ck_assert_str_eq(test_notes(), "");
    static const char *const cases[][2] = {
        {ON_IMAGE("'bbox':[1,1,9,9],'iscrowd':'maybe'"), "iscrowd is \"maybe\", taken as 0"},
        {ON_IMAGE("'bbox':[1,1,9,9],'ignore':2"), "annotations[0].ignore is 2, taken as 1"},
        {ON_IMAGE("'bbox':[1,1,9,9],'area':'81,0'"), "area is \"81,0\", taken as missing"},
        {ON_IMAGE("'bbox':[1,1,9,9],'attributes':{'difficult':true}"), "difficult is true"},
        {ON_IMAGE("'bbox':[1,1,9,9],'angle':30") "," ON_IMAGE("'bbox':[1,1,9,9],'angle':9"),
         "not read: 1 (first: annotations[0].angle is 30)"},
    };
    for (int i = 0; i < DC_COUNT(cases); i++) {
        sample_open(WITH(cases[i][0]), NULL);
        expect_note(cases[i][1]);
    }
    sample_open(sample_coco("{'id':1,'width':'wide'}", "{'id':3,'name':5}", ""), NULL);
    expect_note("not understood: 2 (first: images[0].width is \"wide\", taken as missing)");
    sample_open(test_write("twice.json", "{\"images\":[],\"images\":[{\"id\":1}]}"), NULL);
    expect_note("has \"images\" twice");
}
END_TEST

START_TEST(an_image_file_with_two_ids_is_noted) {
    sample_jpeg("a.jpg", 64, 48);
    dc_dataset *set =
        sample_open(sample_coco(IMAGE ",{'id':2,'file_name':'a.jpg'}", DOG, ""), NULL);
    ck_assert_int_eq(dc_dataset_check_images(test_ctx(), set), DC_OK);
    expect_note("a.jpg has the ids 1 and 2");
}
END_TEST

START_TEST(other_members_and_layouts_are_harmless) {
    const char *path = test_write(
        "labels", "\xEF\xBB\xBF\r\n{ \"info\" : {\"images\": [\"]\\\"}\"]}, \"type\": 3,\r\n"
                  "\"images\" : [ {\"id\": 1, \"file_name\": \"NaN\\\\\\u00e9.jpg\"} ] ,\r\n"
                  "\"annotations\": [ ] }\r\n\r\n");
    ck_assert_str_eq(sample_open(path, NULL)->images[0].path, test_path("NaN/\xC3\xA9.jpg"));
}
END_TEST

START_TEST(wrong_content_is_refused) {
    expect_refusal(sample_coco(IMAGE "," IMAGE, DOG, ""), NULL, "both have the id 1");
    expect_refusal(sample_coco(IMAGE, DOG "," DOG, ""), NULL, "both have the id 1");
    expect_refusal(sample_coco("{'id':1e17}", DOG, ""), NULL, "images[0].id: expected a string or");
    expect_refusal(WITH(ON_IMAGE("'bbox':[0,0,0,0]")), NULL, "every bbox is zeros");
    expect_refusal(WITH(ON_IMAGE("'bbox':{'x':1,'y':2,'w':3,'h':4}")), NULL,
                   "annotations[0].bbox: expected the array [x, y, width, height], but found {");
    expect_refusal(WITH("[1]"), NULL, "annotations[0].image_id: expected");
    expect_refusal(WITH("{'image_id':'1','category_id':1,'bbox':[1,1,2,3]}"), NULL,
                   "no annotation belongs to a listed image");
}
END_TEST

START_TEST(wrong_syntax_is_refused) {
    static const char *const cases[][2] = {
        {"[]", "expected a JSON object"},
        {"{}", "no \"images\" array"},
        {"{\"images\":{}}", "images: expected an array"},
        {"{\"images\":[{\"id\":1}\n{\"id\":2}]}", "bad.json:2:1: this is not valid JSON"},
        {"{\"images\":[{\"id\":1},]}", "bad.json:1:21: remove the comma"},
        {"{\"images\":[{\"id\":1}]} x", "bad.json:1:23: this is not valid JSON"},
    };
    for (int i = 0; i < DC_COUNT(cases); i++)
        expect_refusal(test_write("bad.json", cases[i][0]), NULL, cases[i][1]);
    char deep[1000] = "{\"images\":";
    memset(deep + strlen(deep), '[', 900);
    expect_refusal(test_write("bad.json", deep), NULL, "nested deeper than the limit of 256");
}
END_TEST

START_TEST(a_file_cut_anywhere_ends_too_early) {
    static const char text[] = "{\"a\\\\\": -1, \"images\": [{\"id\": \"\\\"\"}, {\"id\": 2}]}";
    for (size_t size = 1; size < strlen(text); size++)
        expect_refusal(test_write_bytes("cut.json", text, size), NULL, "the JSON ends too early");
}
END_TEST

static void restore_locale(void *unused) {
    (void)unused;
    setlocale(LC_NUMERIC, "C");
}

START_TEST(numbers_ignore_the_locale) {
    test_use_decimal_comma();
    test_defer(restore_locale, NULL);
    const dc_dataset *coco = sample_open(WITH(ON_IMAGE("'bbox':[0.5,'1.5',2,2]")), NULL);
    const dc_dataset *voc =
        sample_open(voc_folder(ANNOTATION(OBJECT("dog", BOX(1.5, 2.5, 2.5, 3.5)))), NULL);
    test_expect_text(written(coco), "[0.5,1.5,2,2]");
    test_expect_text(written(voc), "[0.5,1.5,2,2]");
    ck_assert_str_eq(localeconv()->decimal_point, ",");
}
END_TEST

TEST_SUITE(coco_file, objects_group_by_image_in_file_order, area_and_flags_have_defaults,
           annotation_ids_do_not_matter, ids_keep_their_json_type, unusable_annotations_are_dropped,
           other_members_and_layouts_are_harmless, wrong_content_is_refused,
           wrong_syntax_is_refused, a_file_cut_anywhere_ends_too_early, numbers_ignore_the_locale,
           a_negative_size_is_swapped_back, a_rotated_box_becomes_the_upright_one_around_it,
           what_is_not_understood_is_noted, an_image_file_with_two_ids_is_noted)
