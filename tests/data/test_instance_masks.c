#include "samples.h"

#include <png.h>

#include "data/masks/label_map.h"

static const dc_dataset_options masks = {.with_masks = true};

/* Of 4 x 2, in VOC's palette. */
static void indexed(const char *name, const uint8_t *indices) {
    FILE *stream = dc_os_fopen(test_path("%s", name), "w");
    dc_label_map_put(test_ctx(), name, stream, indices, 4, 2);
    fclose(stream);
}

static const char *with_mask(int type, int depth, const void *rows) {
    sample_jpeg("set/PNGImages/a.png", 4, 2);
    sample_png("set/PedMasks/a_mask.png", 4, 2, type, depth, false, rows);
    return test_path("set");
}

START_TEST(each_value_is_an_object) {
    static const uint8_t grey[] = {0, 255, 7, 0, 0, 255, 255, 0};
    static const uint8_t deep[] = {0, 0, 2, 0, 1, 0, 0, 0, 0, 0, 2, 0, 2, 0, 0, 0};
    static const uint8_t colour[] = {9, 9, 9, 0, 200, 0, 0, 255, 0,   0, 9, 255, 0, 0, 0, 255,
                                     0, 0, 0, 0, 200, 0, 0, 255, 200, 0, 0, 255, 0, 0, 0, 0};
    for (int i = 0; i < 3; i++) {
        const char *folder = i == 2 ? with_mask(PNG_COLOR_TYPE_RGBA, 8, colour)
                                    : with_mask(PNG_COLOR_TYPE_GRAY, i ? 16 : 8, i ? deep : grey);
        const dc_dataset *set = sample_open(folder, &masks);
        expect_objects(set, "\"a\"/object 2 0 1 1;\"a\"/object 1 0 2 2;");
        ck_assert_str_eq(sample_pixels(set, 1), "1,0 1,1 2,1 ");
        ck_assert_str_eq(set->images->path, test_path("set/PNGImages/a.png"));
    }
    expect_note("each value in a mask is taken as one \"object\"");
    test_write("set/classes.txt", "person\r\n");
    ck_assert_str_eq(sample_open(test_path("set/PedMasks"), NULL)->classes->name, "person");
    test_write("set/classes.txt", "road\nsky\n");
    expect_refusal(test_path("set"), NULL, "nothing says which each object has");
}
END_TEST

START_TEST(class_maps_name_the_objects) {
    sample_jpeg("set/JPEGImages/a.jpg", 4, 2);
    indexed("set/SegmentationObject/a.png", (uint8_t[]){1, 255, 2, 2, 1, 0, 0, 2});
    indexed("set/SegmentationClass/a.png", (uint8_t[]){2, 255, 1, 1, 2, 0, 0, 2});
    expect_objects(sample_open(test_path("set"), NULL),
                   "\"a\"/bicycle 0 0 1 2;\"a\"/aeroplane 2 0 2 2;");
    expect_note("taken as VOC's twenty");
    test_write("set/class_names.txt", "\uFEFF_background_\r\ncat\r\ndog");
    expect_objects(sample_open(test_path("set"), NULL), "\"a\"/dog 0 0 1 2;\"a\"/cat 2 0 2 2;");
    static const uint8_t colours[24] = {1, 2, 3, 0, 0, 0, 9, 9, 9};
    sample_png("set/SegmentationClass/a.png", 4, 2, PNG_COLOR_TYPE_RGB, 8, false, colours);
    test_write("set/labelmap.txt",
               "# label:color_rgb:parts:actions\nbackground:0,0,0::\nfox:9,9,9::\nowl:1,2,3::\n");
    expect_objects(sample_open(test_path("set"), NULL), "\"a\"/owl 0 0 1 2;\"a\"/fox 2 0 2 2;");
    test_write("set/labelmap.txt", "background:0,0,0::\n");
    expect_refusal(test_path("set"), NULL, "the colour 0x10203 has no name");
}
END_TEST

START_TEST(masks_join_voc_boxes_in_any_order) {
    test_write("set/Annotations/a.xml",
               "<annotation><size><width>4</width><height>2</height></size>"
               "<object><name>cat</name><bndbox><xmin>3</xmin><ymin>1</ymin><xmax>4</xmax><ymax>2</"
               "ymax></bndbox></object></annotation>");
    indexed("set/SegmentationObject/a.png", (uint8_t[]){1, 255, 2, 2, 1, 0, 0, 2});
    ck_assert_str_eq(sample_pixels(sample_open(test_path("set"), &masks), 0), "2,0 3,0 3,1 ");
    expect_note("masks that fit no box in their XML, left out: 1");
    sample_cut("set/SegmentationObject/a.png", test_path("set/SegmentationObject/a.png"), 20);
    expect_refusal(test_path("set"), &masks, "cannot use the PNG as a mask: the file is cut short");
    ck_assert_int_eq(sample_open(test_path("set"), NULL)->object_count, 1);
}
END_TEST

START_TEST(a_picture_is_no_mask) {
    enum { SIDE = 101 };
    uint16_t *rows = test_alloc(SIDE * SIDE, sizeof *rows);
    for (int i = 0; i < SIDE * SIDE; i++) rows[i] = (uint16_t)i;
    sample_jpeg("set/images/a.jpg", SIDE, SIDE);
    sample_png("set/masks/a.png", SIDE, SIDE, PNG_COLOR_TYPE_GRAY, 16, true, rows);
    expect_refusal(test_path("set"), NULL, "more values than the limit of 10000");
}
END_TEST

TEST_SUITE(instance_masks, each_value_is_an_object, class_maps_name_the_objects,
           masks_join_voc_boxes_in_any_order, a_picture_is_no_mask)
