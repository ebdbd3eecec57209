#include "samples.h"

#define SHAPE(type, points, more) "{'label':'dog','shape_type':'" type "','points':" points more "}"
#define BOX SHAPE("rectangle", "[[30,40.5],[10,20]]", "")
#define BOX_READ "\"a\"/dog 10 20 20 20.5;"
/* Grey, of 2 x 2, with all but the bottom left pixel set. */
#define PNG                                                                                        \
    "iVBORw0KGgoAAAANSUhEUgAAAAIAAAACCAAAAABX3VL4AAAADklEQVR4nGNgZGRgYAQAABAABNXVAccAAAAASUVORK5C" \
    "YII="

static const dc_dataset_options masks = {.with_masks = true};

static const char *folder_with(const char *shapes) {
    char text[2048];
    snprintf(text, sizeof text,
             "{'version':'5.4.1','flags':{},'shapes':[%s],'imagePath':'..\\\\old\\\\x.jpg',"
             "'imageData':null,'imageHeight':100,'imageWidth':200}",
             shapes);
    sample_json("set/a.json", text);
    sample_jpeg("set/a.jpg", 200, 100);
    return test_path("set");
}

START_TEST(each_shape_gives_its_box) {
    const dc_dataset *set = sample_open(
        folder_with(BOX "," SHAPE("circle", "[[50,50],[53,54]]",
                                  "") ","
                                      "{'label':'cat','points':[[0,0],[2,0],[2,1],[0,1]]}," SHAPE(
                                          "mask", "[[5,7],[6,8]]", ",'mask':'" PNG "'")),
        &masks);
    expect_objects(set, BOX_READ "\"a\"/dog 45 45 10 10;\"a\"/cat 0 0 2 1;\"a\"/dog 5 7 2 2;");
    ck_assert_int_eq(set->objects[0].mask, 0);
    ck_assert_double_eq_tol(set->objects[1].area, 78.54, 0.2);
    ck_assert_str_eq(sample_pixels(set, 2), "0,0 1,0 ");
    ck_assert_str_eq(sample_pixels(set, 3), "5,7 6,7 6,8 ");
    ck_assert_str_eq(test_notes(), "");
}
END_TEST

START_TEST(a_group_is_one_object) {
    const dc_dataset *set = sample_open(
        folder_with(
            SHAPE("polygon", "[[0,0],[2,0],[2,1],[0,1]]", ",'group_id':0") "," BOX "," SHAPE(
                "mask", "[[1,0],[2,1]]",
                ",'group_id':0,'mask':'" PNG
                "'") ","
                     "{'label':'cat','group_id':0,'points':[[0,0],[4,0],[4,4]]}"),
        &masks);
    expect_objects(set, "\"a\"/dog 0 0 3 2;" BOX_READ "\"a\"/cat 0 0 4 4;");
    ck_assert_str_eq(sample_pixels(set, 0), "0,0 1,0 2,0 2,1 ");
    expect_note("joined to an object of their group and class: 1");
}
END_TEST

START_TEST(what_is_not_read_is_noted) {
    sample_jpeg("set/b.jpg", 8, 8);
    const dc_dataset *set = sample_open(
        folder_with(SHAPE("point", "[[1,1]]", "") ",{'label':'__ignore__','points':[[0,0],[4,0],[4,"
                                                  "4]]}," SHAPE("rectangle", "[[10,20],[30,40.5]]",
                                                                ",'description':'','flags':{'"
                                                                "difficult':true,'wet':true}")),
        NULL);
    expect_objects(set, BOX_READ);
    ck_assert(set->objects->difficult);
    expect_note("non-objects, left out: 2");
    expect_note("not read: 1");
    expect_note("shapes[2], a \"dog\" in a.jpg whose wet is \"true\"");
    expect_note("have no labels, left out: 1 (first: b.jpg)");
}
END_TEST

START_TEST(windows_files_are_read) {
    sample_jpeg("set/images/photo.jpg", 200, 100);
    sample_utf16("set/labels/1.json", "{\"imagePath\":\"..\\\\images\\\\photo.jpg\",\r\n\"shapes\":"
                                      "[{\"label\":\"dog\",\"points\":[[1,2],[5,2],[5,9]]}]}\r\n");
    const dc_dataset *set = sample_open(test_path("set"), NULL);
    expect_objects(set, "\"photo\"/dog 1 2 4 7;");
    ck_assert_int_eq(set->images->width, 200);
}
END_TEST

START_TEST(bad_shapes_are_named) {
    expect_refusal(folder_with(BOX ",{'points':[[1,1]]}"), NULL,
                   "a.json: shapes[1]: it has no label");
    expect_refusal(folder_with(SHAPE("polygon", "[1,2,3,4,5,6]", "")), NULL, "expected points");
    expect_refusal(folder_with(SHAPE("circle", "[[1,2]]", "")), NULL, "expected two points");
    expect_refusal(folder_with(SHAPE("mask", "[[1,2],[3,4]]", ",'mask':'AAAA'")), NULL,
                   "shapes[0].mask");
    folder_with(BOX);
    test_write("set/b.json", "{\"imagePath\": \"b.jpg\", \"shapes\": [");
    expect_refusal(test_path("set"), NULL, "b.json:1:");
}
END_TEST

TEST_SUITE(labelme, each_shape_gives_its_box, a_group_is_one_object, what_is_not_read_is_noted,
           windows_files_are_read, bad_shapes_are_named)
