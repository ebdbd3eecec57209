#include "samples.h"

#include "base/text/text.h"
#include "data/dataset/dataset.h"
#include "data/formats/formats.h"
#include "voc_text.h"

/* Image 7 of COCO JSON, to which a folder of XML is joined that has an image 7 too. */
static dc_dataset *open_first(const dc_dataset_options *options) {
    sample_jpeg("7.jpg", 64, 48);
    sample_jpeg("voc/7.jpg", 32, 48);
    test_write("voc/7.xml",
               ANNOTATION(OBJECT("ant", BOX(2, 2, 9, 9)) OBJECT("Cat", BOX(3, 3, 9, 9))));
    dc_dataset *set = sample_open(sample_coco("{'id':7,'file_name':'7.jpg'}",
                                              "{'id':5,'name':'dog'},{'id':9,'name':'cat'}",
                                              "{'image_id':7,'category_id':9,'bbox':[1,2,3,4]}"),
                                  options);
    ck_assert(dc_dataset_check_images(test_ctx(), set) == DC_OK);
    return set;
}

static dc_status join(dc_dataset *set, const char *name, dc_dataset_options options) {
    return dc_dataset_join(test_ctx(), set,
                           (dc_sources){(const char *[]){test_path("%s", name)}, NULL, 1}, options);
}

static void expect_classes(const dc_dataset *set, const char *expected) {
    char names[64] = "";
    for (int k = 0; k < set->class_count; k++)
        dc_append(names, sizeof names, "%s;", set->classes[k].name);
    ck_assert_str_eq(names, expected);
}

START_TEST(classes_join_by_name_and_new_ones_come_last) {
    dc_dataset *set = open_first(NULL);
    ck_assert(join(set, "voc", (dc_dataset_options){0}) == DC_OK);
    expect_classes(set, "dog;cat;ant;");
    expect_note("in spite of case or spaces: 1 (first: \"Cat\" as \"cat\")");
    expect_objects(set, "1/cat 1 2 3 4;2/ant 1 1 8 8;2/cat 2 2 7 7;");
    ck_assert_str_eq(set->images[1].path, test_path("voc/7.jpg"));
    ck_assert_int_eq(set->images[1].width, 32);
    ck_assert_int_eq(dc_dataset_find_image(set, (dc_id){.number = 2}), 1);
}
END_TEST

START_TEST(a_list_of_classes_binds_every_source) {
    dc_dataset_options options = {.class_names = (const char *[]){"cat", "ant"}, .class_count = 2};
    dc_dataset *set = open_first(&options);
    ck_assert(join(set, "voc", options) == DC_OK);
    expect_classes(set, "cat;ant;");
    expect_objects(set, "1/cat 1 2 3 4;2/ant 1 1 8 8;2/cat 2 2 7 7;");
    options.class_count = 1;
    ck_assert(join(open_first(&options), "voc", options) != DC_OK);
    test_expect_error("voc: unknown class \"ant\"");
}
END_TEST

START_TEST(masks_stay_with_their_objects) {
    const dc_dataset_options options = {.with_masks = true};
    const char *image = "{'id':7,'file_name':'7.jpg'}", *class = "{'id':1}";
    sample_jpeg("7.jpg", 64, 48);
    dc_dataset *set = sample_open(
        sample_coco(
            image, class,
            "{'image_id':7,'category_id':1,'bbox':[0,0,4,4],'segmentation':[[0,0,4,0,4,4,0,4]]}"),
        &options);
    const char *more = sample_coco(
        image, class,
        "{'image_id':7,'category_id':1,'bbox':[0,0,9,9],'segmentation':[[0,0,9,0,9,9,0,9]]}");
    ck_assert(dc_dataset_join(test_ctx(), set, (dc_sources){&more, NULL, 1}, options) == DC_OK);
    dc_mask mask = {0};
    for (int i = 0; i < 2; i++) {
        dc_object_mask(test_ctx(), set, &set->images[i], &set->objects[i], &mask);
        ck_assert_int_eq(dc_mask_area(&mask), i ? 81 : 16);
    }
    dc_mask_release(&mask);
}
END_TEST

TEST_SUITE(join, classes_join_by_name_and_new_ones_come_last, a_list_of_classes_binds_every_source,
           masks_stay_with_their_objects)
