#include "samples.h"

#define RESULT(type, value)                                                                        \
    "{'type':'" type "','original_width':200,'original_height':100,'value':{" value "}}"
#define PLACE "'x':5,'y':20,'width':10,'height':20.5"
#define BOX RESULT("rectanglelabels", PLACE ",'rotation':0,'rectanglelabels':['dog']")
#define TASK(image, annotations)                                                                   \
    "{'id':1,'data':{'image':'" image "'},'annotations':[" annotations "]}"
#define WITH(results) sample_json("tasks.json", "[" TASK("a.jpg", "{'result':[" results "]}") "]")
#define BOX_READ "\"a\"/dog 10 20 20 20.5;"

static const dc_dataset_options masks = {.with_masks = true};

START_TEST(percentages_become_pixels) {
    const dc_dataset *set = sample_open(
        WITH(BOX "," RESULT(
            "polygonlabels",
            "'points':[[0,0],[1,0],[1,1],[0,1]],'"
            "polygonlabels':['cat']") "," RESULT("ellipselabels",
                                                 "'x':50,'y':50,'radiusX':10,'radiusY':10,'"
                                                 "ellipselabels':["
                                                 "'dog']") "," RESULT("rectanglelabels",
                                                                      "'x':50,'y':50,'width':10,'"
                                                                      "height':5,"
                                                                      "'rotation':90,'"
                                                                      "rectanglelabels':['"
                                                                      "dog']") "," RESULT("keypoint"
                                                                                          "labels",
                                                                                          "'x':1,'"
                                                                                          "y':1,'"
                                                                                          "width':"
                                                                                          "0.3,'"
                                                                                          "keypoint"
                                                                                          "labels':"
                                                                                          "['nose'"
                                                                                          "]")),
        &masks);
    expect_objects(set, BOX_READ "\"a\"/cat 0 0 2 1;\"a\"/dog 80 40 40 20;\"a\"/dog 95 50 5 20;");
    ck_assert_str_eq(sample_pixels(set, 1), "0,0 1,0 ");
    expect_note("tasks[0], a \"keypointlabels\"");
}
END_TEST

START_TEST(a_brush_is_a_mask) {
    /* As label-studio-converter's mask2rle packs these pixels. */
    const dc_dataset *set =
        sample_open(WITH("{'original_width':4,'original_height':3,'value':{'brushlabels':['dog'],'"
                         "rle':[0,0,0,48,57,27,254,19,0,159,254,216,4,127,241,128,0]}}"),
                    &masks);
    ck_assert_str_eq(sample_pixels(set, 0), "1,1 2,1 2,2 ");
    expect_refusal(WITH(RESULT("brushlabels", "'brushlabels':['dog'],'rle':[0,0,0,48,57]")), NULL,
                   "rle is damaged");
}
END_TEST

START_TEST(results_of_one_region_are_one_object) {
    expect_objects(
        sample_open(WITH("{'id':'r','type':'rectangle','value':{" PLACE "}},"
                         "{'id':'r','type':'labels','original_width':200,'original_height':100,'"
                         "value':{" PLACE ",'labels':['dog']}},"
                         "{'id':'r','type':'textarea','value':{" PLACE ",'text':['Rex']}}"),
                    NULL),
        BOX_READ);
    expect_note("not read: 1");
}
END_TEST

START_TEST(one_annotation_is_chosen) {
    const dc_dataset *set = sample_open(
        sample_json(
            "tasks.json",
            "[" TASK("a.jpg",
                     "{'result':[]},{'ground_truth':true,'result':[" BOX
                     "]},{'result':[]}") "," TASK("b.jpg",
                                                  "{'was_cancelled':true,'result':[" BOX
                                                  "]}") "," TASK("c.jpg", "{'result':[]}") "]"),
        NULL);
    expect_objects(set, BOX_READ);
    ck_assert_int_eq(set->image_count, 2);
    expect_note("the ground truth or else the last is used: 1 (first: tasks[0] has 3)");
    expect_note("have no labels, left out: 1 (first: b.jpg)");
}
END_TEST

START_TEST(addresses_lead_to_files) {
    static const char *const names[] = {"a b.jpg", "day1/c.jpg", "d.jpg"};
    for (int i = 0; i < DC_COUNT(names); i++) {
        char name[32];
        snprintf(name, sizeof name, "images/%s", names[i]);
        sample_jpeg(name, 200, 100);
    }
    const dc_dataset *set = sample_open(
        sample_json("tasks.json",
                    "[" TASK("/data/upload/3/09af12bc-a%20b.jpg", "{'result':[" BOX "]}") "," TASK(
                        "/data/local-files/?d=day1%5Cc.jpg",
                        "{'result':[]}") "," TASK("s3://bucket/d.jpg?key=1", "{'result':[]}") "]"),
        NULL);
    for (int i = 0; i < DC_COUNT(names); i++) ck_assert_str_eq(set->images[i].file_name, names[i]);
}
END_TEST

START_TEST(the_short_form_is_read_as_windows_saves_it) {
    expect_objects(
        sample_open(sample_utf16("tasks.json", "[{\"photo\":\"a.jpg\",\r\n\"label\":[{\"x\":5,"
                                               "\"y\":20,\"width\":10,\"height\":20.5,"
                                               "\"rectanglelabels\":[\"dog\"],\"original_width\":"
                                               "200,\"original_height\":100}]}]\r\n"),
                    NULL),
        BOX_READ);
}
END_TEST

START_TEST(the_short_form_has_a_row_for_each_annotation) {
    const char *text = "[{'image':'a.jpg','id':1,'annotation_id':8,'label':[{" PLACE
                       ",'rectanglelabels':['dog'],'original_width':200,'original_height':100}]},"
                       "{'image':'a.jpg','id':1,'annotation_id':7},"
                       "{'image':'b.jpg','id':2,'annotation_id':null},"
                       "{'image':'c.jpg','id':3,'annotation_id':9}]";
    const dc_dataset *set = sample_open(sample_json("tasks.json", text), NULL);
    expect_objects(set, BOX_READ);
    ck_assert_int_eq(set->image_count, 2);
    expect_note("tasks[1] is an older one of the task 1");
    expect_note("have no labels, left out: 1 (first: b.jpg)");
}
END_TEST

START_TEST(doubts_are_errors) {
    expect_refusal(WITH(RESULT("rectanglelabels", PLACE ",'rectanglelabels':['a','b']")), NULL,
                   "tasks[0]: a region has several labels");
    expect_refusal(WITH(RESULT("rectangle", PLACE)), NULL, "a region has no label");
    expect_refusal(WITH("{'value':{" PLACE ",'rectanglelabels':['a']}}"), NULL,
                   "need original_width");
    expect_refusal(sample_json("tasks.json", "[" TASK("a.jpg", "{'result':[" BOX "]}")), NULL,
                   "tasks.json:1:");
}
END_TEST

TEST_SUITE(label_studio, percentages_become_pixels, a_brush_is_a_mask,
           results_of_one_region_are_one_object, one_annotation_is_chosen, addresses_lead_to_files,
           the_short_form_is_read_as_windows_saves_it, the_short_form_has_a_row_for_each_annotation,
           doubts_are_errors)
