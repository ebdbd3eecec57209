#include "samples.h"

#include <math.h>
#include <stdlib.h>

#include "base/os/file.h"
#include "base/random.h"
#include "data/masks/outline.h"
#include "data/writers/writers.h"

#define IMAGE "{'id':1,'file_name':'a.jpg','width':200,'height':100}"
#define CLASSES "{'id':5,'name':'Żuraw <&\\'>'},{'id':2,'name':'no'}"
#define ON_IMAGE(fields) "{'image_id':1,'category_id':2," fields "}"

static const dc_dataset_options exact = {.with_masks = true, .exact_masks = true};

static const dc_dataset *source(const char *images, const char *annotations) {
    sample_jpeg("a.jpg", 200, 100);
    return sample_open(sample_coco(images, CLASSES, annotations), &exact);
}

static const dc_dataset *through(const char *format, const dc_dataset *set) {
    const char *folder = test_path("%s", format);
    dc_labels_write(test_ctx(), dc_writer_named(test_ctx(), "--format", format),
                    (const dc_dataset *[DC_SPLITS]){set}, folder);
    return sample_open(folder, &exact);
}

static const char *text_of(const char *name) {
    return test_defer(free, dc_file_read(test_ctx(), test_path("%s", name), 1 << 20, NULL));
}

static int64_t pixels_that_differ(const dc_dataset *a, const dc_dataset *b, int object) {
    dc_mask masks[2] = {0};
    dc_object_mask(test_ctx(), a, a->images, &a->objects[object], &masks[0]);
    dc_object_mask(test_ctx(), b, b->images, &b->objects[object], &masks[1]);
    ck_assert_int_gt(dc_mask_area(&masks[0]), 0);
    int64_t differ = dc_mask_area(&masks[0]) + dc_mask_area(&masks[1]) -
                     2 * dc_mask_shared_area(&masks[0], &masks[1]);
    for (int i = 0; i < 2; i++) dc_mask_release(&masks[i]);
    return differ;
}

START_TEST(boxes_come_back_the_same) {
    static const char *const formats[] = {"coco", "voc", "yolo", "labelme"};
    const dc_dataset *set =
        source(IMAGE, ON_IMAGE("'bbox':[80,20,40,10]") ","
                                                       "{'image_id':1,'category_id':5,'bbox':[0."
                                                       "137,33.3,71.01,66.7]}");
    for (int i = 0; i < DC_COUNT(formats); i++) {
        const dc_dataset *back = through(formats[i], set);
        ck_assert_int_eq(back->object_count, 2);
        const dc_object *o = &back->objects[1];
        ck_assert_str_eq(back->classes[o->label].name, "Żuraw <&\">");
        ck_assert_double_eq_tol(o->x, 0.137, 1e-12);
        ck_assert_double_eq_tol(o->y, 33.3, 1e-12);
        ck_assert_double_eq_tol(o->w, 71.01, 1e-12);
        ck_assert_double_eq_tol(o->h, 66.7, 1e-12);
        ck_assert(dc_is_same_file(back->images->path, set->images->path));
    }
    test_expect_text(text_of("yolo/labels/a.txt"), "1 0.500000 0.250000 0.200000 0.100000\n");
    test_expect_text(text_of("voc/Annotations/a.xml"),
                     "<xmin>81</xmin><ymin>21</ymin><xmax>120</xmax><ymax>30</ymax>");
    ck_assert_str_eq(test_notes(), "");
}
END_TEST

START_TEST(masks_come_back_the_same) {
    static const char *const formats[] = {"coco", "yolo", "labelme"};
    const dc_dataset *set = source(
        IMAGE,
        ON_IMAGE(
            "'bbox':[1.01,2,58.99,48.5],'segmentation':[[1.01,2,60,3.333,"
            "30,50.5]]") "," ON_IMAGE("'bbox':[0,0,90,90],'segmentation':"
                                      "[[0,0,9,0,0,9],[90,90,90,70,61,83]"
                                      "]") "," ON_IMAGE("'bbox':[0,0,30,30],'segmentation':[[0,0,"
                                                        "20,0,0,20],[2,2,30,2,2,"
                                                        "30]]") "," ON_IMAGE("'bbox':[0,0,3,3],'"
                                                                             "segmentation':{'size'"
                                                                             ":["
                                                                             "100,200],"
                                                                             "'counts':[0,3,97,1,1,"
                                                                             "1,97,3,19797]}"));
    for (int i = 0; i < DC_COUNT(formats); i++) {
        const dc_dataset *back = through(formats[i], set);
        for (int j = 0; j < 4; j++) ck_assert_int_eq(pixels_that_differ(set, back, j), 0);
        ck_assert(dc_segmentation_coordinate(back->masks, 4) == 3.333);
    }
}
END_TEST

START_TEST(in_voc_the_smaller_mask_keeps_its_pixels) {
    const dc_dataset *set =
        source(IMAGE, ON_IMAGE("'bbox':[0,0,4,2],'segmentation':[[0,0,4,0,4,2,0,2]]") "," ON_IMAGE(
                          "'bbox':[3,0,50,50],'segmentation':[[3,0,53,0,3,50]]"));
    through("voc", set);
    const dc_dataset *back =
        sample_open(test_path("voc/ImageSets/Segmentation/default.txt"), &exact);
    ck_assert_int_eq(pixels_that_differ(set, back, 0), 0);
    ck_assert_int_eq(pixels_that_differ(set, back, 1), 2);
    expect_note("the larger loses pixels: 1");
}
END_TEST

START_TEST(an_outline_fills_its_pixels) {
    enum { SIDE = 12 };
    dc_mask mask = {0}, filled = {0};
    dc_outline outline = {0};
    for (uint64_t seed = 0; seed < 50; seed++) {
        uint8_t pixels[SIDE * SIDE], again[SIDE * SIDE];
        for (int i = 0; i < SIDE * SIDE; i++) pixels[i] = dc_random_key(seed, i) % 5 <= seed % 4;
        dc_mask_reset(&mask, SIDE, SIDE);
        dc_mask_from_pixels(test_ctx(), &mask, pixels);
        dc_outline_of(test_ctx(),
                      &(dc_segmentation){SIDE, SIDE, mask.edges, .word_count = mask.count}, SIDE,
                      SIDE, &outline);
        int32_t *words = test_alloc(outline.count + 1, sizeof *words);
        words[0] = (int32_t)(outline.count / 2);
        for (size_t i = 0; i < outline.count; i++) words[i + 1] = dc_polygon_snap(outline.xy[i]);
        dc_mask_reset(&filled, SIDE, SIDE);
        dc_polygons_fill(test_ctx(), &filled, words, outline.count + 1);
        dc_mask_to_pixels(&filled, again);
        ck_assert_mem_eq(pixels, again, sizeof pixels);
    }
    dc_mask_release(&mask);
    dc_mask_release(&filled);
    free(outline.xy);
}
END_TEST

START_TEST(a_found_mask_gets_few_vertices) {
    enum { WIDTH = 200, HEIGHT = 100 };
    uint8_t *pixels = test_alloc((size_t)WIDTH * HEIGHT, 1);
    for (int y = 0; y < HEIGHT; y++) /* a ring, and a speck */
        for (int x = 0; x < WIDTH; x++)
            pixels[y * WIDTH + x] = fabs(hypot(x - 49.5, y - 49.5) - 30) < 10 || (x == 150 && !y);
    dc_mask mask = {.width = WIDTH, .height = HEIGHT};
    dc_mask_from_pixels(test_ctx(), &mask, pixels);
    dc_dataset set = *source(IMAGE, ON_IMAGE("'bbox':[10,0,141,90]"));
    set.masks = &(dc_segmentation){WIDTH, HEIGHT, mask.edges, .word_count = mask.count};
    set.objects->mask = set.mask_count = 1;
    dc_labels_write_found(test_ctx(), dc_writer_named(test_ctx(), "--format", "labelme"), &set,
                          test_path("found"));
    const dc_dataset *back = sample_open(test_path("found"), &exact);
    /* Along the pixels' edges there would be 280. */
    ck_assert_int_lt(*(const int32_t *)back->masks->words, 80);
    dc_object_mask(test_ctx(), back, back->images, back->objects, &mask);
    dc_mask_to_pixels(&mask, pixels);
    ck_assert(pixels[150]);
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < 150; x++) {
            double depth = 10 - fabs(hypot(x - 49.5, y - 49.5) - 30);
            if (fabs(depth) > 1.5) ck_assert_int_eq(pixels[y * WIDTH + x], depth > 0);
        }
    }
    dc_mask_release(&mask);
}
END_TEST

START_TEST(losses_are_noted) {
    const dc_dataset *set = source(
        IMAGE,
        ON_IMAGE("'bbox':[0,0,9,9],'iscrowd':1") "," ON_IMAGE("'bbox':[5,5,0.5,9]") "," ON_IMAGE(
            "'bbox':[0,0,50,50],'segmentation':[[0,0,9,0,0,9]]"));
    ck_assert_int_eq(through("yolo", set)->object_count, 2);
    expect_note("which the format lacks, left out: 1 (first: a \"no\" in a.jpg)");
    expect_note("polygons of four corners: 1");
    expect_note("which replaces them: 1");
    ck_assert(through("voc", set)->objects[0].difficult);
    expect_note("written as difficult: 1");
    expect_note("which the format cannot hold, left out: 1");
}
END_TEST

START_TEST(fractions_of_another_frame_are_noted) {
    const dc_dataset *set = source(IMAGE, ON_IMAGE("'bbox':[1,1,5,5]"));
    sample_exif_jpeg("a.jpg", 200, 100, 6);
    through("yolo", set);
    expect_note("will not fit them: 1 (first: a.jpg is 100 x 200, not 200 x 100)");
}
END_TEST

START_TEST(names_stay_inside_and_apart) {
    sample_jpeg("images/A.png", 8, 8);
    sample_jpeg("a-2.jpg", 8, 8);
    const dc_dataset *set =
        source(IMAGE ",{'id':2,'file_name':'images/A.png','width':8,'height':8},"
                     "{'id':3,'file_name':'images/../a-2.jpg','width':8,'height':8}",
               ON_IMAGE("'bbox':[1,1,5,5]"));
    const dc_dataset *back = through("yolo", set);
    ck_assert_int_eq(back->image_count, 3);
    ck_assert(dc_is_file(test_path("yolo/labels/A-3.txt")));
    ck_assert(dc_is_same_file(test_path("yolo/images/a-2.jpg"), test_path("a-2.jpg")));
    expect_note("got another name");
}
END_TEST

START_TEST(a_set_in_memory_is_written_once) {
    dc_dataset_image image = {sample_jpeg("photo.jpg", 200, 100), "photo.jpg", .width = 200,
                              .height = 100, .object_count = 1};
    const dc_dataset set = {.source = "memory",
                            .classes = &(dc_class){.name = "dog"},
                            .images = &image,
                            .objects = &(dc_object){80, 20, 40, 10, .area = 400},
                            .class_count = 1,
                            .image_count = 1,
                            .object_count = 1};
    expect_objects(through("yolo", &set), "\"photo\"/dog 80 20 40 10;");
    image.id.text = "photo";
    through("coco", &set);
    test_expect_text(text_of("coco/annotations/instances_default.json"),
                     "\"image_id\":1,\"category_id\":1,");
    test_expect_text(text_of("coco/annotations/instances_default.json"), "\"segmentation\":[]");
    dc_labels_write(test_ctx(), dc_writer_named(test_ctx(), "--format", "voc"),
                    (const dc_dataset *[DC_SPLITS]){&set}, test_path("yolo"));
    test_expect_error("choose a folder that is new or empty");
}
END_TEST

TEST_SUITE(writers, boxes_come_back_the_same, masks_come_back_the_same,
           in_voc_the_smaller_mask_keeps_its_pixels, an_outline_fills_its_pixels,
           a_found_mask_gets_few_vertices, losses_are_noted, fractions_of_another_frame_are_noted,
           names_stay_inside_and_apart, a_set_in_memory_is_written_once)
