#include "samples.h"

#include <stdlib.h>

#include "base/text/text.h"

#define BOX "1 0.5 0.25 0.2 0.1\n"
#define BOX_READ "\"a\"/dog 80 20 40 10;"

/* One image of 200 x 100, with its labels beside it. */
static const char *beside(const char *labels) {
    sample_jpeg("set/a.jpg", 200, 100);
    test_write("set/classes.txt", "cat\ndog\n");
    test_write("set/a.txt", labels);
    return test_path("set");
}

static const char *described(const char *yaml) {
    sample_jpeg("set/train/images/a.jpg", 200, 100);
    test_write("set/train/labels/a.txt", BOX);
    sample_jpeg("set/valid/images/b.jpg", 100, 100);
    test_write("set/valid/labels/b.txt", "0 0.5 0.5 1 1");
    return test_write("set/data.yaml", yaml);
}

START_TEST(fractions_become_pixels) {
    const dc_dataset *set = sample_open(beside(BOX "0 0.1 0.1 0.5 0.1 0.5 0.9\n"),
                                        &(dc_dataset_options){.with_masks = true});
    expect_objects(set, BOX_READ "\"a\"/cat 20 10 80 80;");
    ck_assert(!set->objects[0].mask && set->objects[1].mask);
    ck_assert(set->objects[0].area == 400 && set->objects[1].area == 3200);
    ck_assert_int_eq(set->classes[1].id.number, 1);
    ck_assert_str_eq(test_notes(), "");
}
END_TEST

START_TEST(text_is_read_as_people_save_it) {
    static const char *const texts[] = {"\uFEFF1 0.5 0.25 0.2 0.1\r\n\r\n",
                                        "\r1\t0.5\t0.25  0.2 0.1 \r", "1 0,5 0,25 0,2 0,1",
                                        "# checked\n1.0 5e-1 .25 2.0E-01 0.1"};
    for (int i = 0; i < DC_COUNT(texts); i++)
        expect_objects(sample_open(beside(texts[i]), NULL), BOX_READ);
    sample_utf16("set/a.txt", "1 0.5 0.25 0.2 0.1\r\n");
    sample_utf16("set/classes.txt", "cat\r\ndog\r\n\r\n");
    expect_objects(sample_open(test_path("set"), NULL), BOX_READ);
    ck_assert_str_eq(test_notes(), "");
}
END_TEST

START_TEST(bad_lines_are_named) {
    static const char *const cases[][2] = {
        {BOX "2 0.5 0.5 0.1 0.1", "a.txt:2: class 2 has no name in"},
        {BOX "0.5 0.5 0.1 0.1 1", "a.txt:2: a line must start with its class's number"},
        {BOX "1 100 25 40 10", "a.txt:2: 100 is no fraction of the image"},
        {BOX "dog 0.5 0.5 0.1 0.1", "a.txt:2: \"dog\" is not a number"},
        {BOX "1,0.5,0.5,0.1,0.1", "\"1,0.5,0.5,0.1,0.1\" is not a number"},
        {BOX "1 0.5 0.5 0.1", "3 numbers after the class are neither a box"},
        {BOX "1 0.5 0.5 0.1 0.1 0.5 0.5 2", "keypoints need their kpt_shape"}};
    for (int i = 0; i < DC_COUNT(cases); i++) {
        expect_refusal(beside(cases[i][0]), NULL, cases[i][1]);
        dc_finding_log log = {0};
        const dc_dataset *set = sample_open(test_path("set"), &(dc_dataset_options){.log = &log});
        expect_objects(set, BOX_READ);
        ck_assert(log.count == 1 && log.items->kind == DC_FOUND_BAD_OBJECT);
        ck_assert_int_eq(set->source_boxes, 2);
        dc_finding_log_release(&log);
    }
}
END_TEST

START_TEST(repairs_are_noted) {
    const char *folder = beside("1 0.5 0.25 -0.2 0.1 0.93\n0 0.5 0.5 0 0.1\n0 nan 0.5 0.1 0.1\n");
    sample_jpeg("set/bare.jpg", 8, 8);
    test_write("set/lost.txt", BOX);
    test_write("set/README.txt", "Some words");
    const dc_dataset *set = sample_open(folder, NULL);
    expect_objects(set, BOX_READ);
    ck_assert_int_eq(set->image_count, 2);
    expect_note("a.txt:1, a sixth number");
    expect_note("swapped back: 1");
    expect_note("no width or height, dropped: 1");
    expect_note("not finite numbers, dropped: 1");
    expect_note("taken to have no objects: 1 (first: bare.jpg)");
    expect_note("have no image, left out: 1");
}
END_TEST

START_TEST(fractions_are_of_the_upright_image) {
    const char *folder = beside(BOX);
    sample_exif_jpeg("set/a.jpg", 100, 200, 6);
    expect_objects(sample_open(folder, NULL), BOX_READ);
}
END_TEST

START_TEST(an_image_is_needed_for_its_size) {
    const char *folder = beside(BOX);
    test_write("set/b.jpg", "no image");
    test_write("set/b.txt", BOX);
    expect_refusal(folder, NULL, "its labels need its size");
    const dc_dataset *set = sample_open(folder, &(dc_dataset_options){.skip_bad_images = true});
    ck_assert(set->image_count == 1 && set->skipped_images == 1);
    sample_jpeg("set/b.jpg", 8, 8);
    sample_jpeg("set/b.png", 8, 8);
    expect_refusal(folder, NULL, "both b.jpg and b.png could be its image");
}
END_TEST

START_TEST(names_are_never_guessed) {
    const char *folder = beside(BOX);
    test_write("set/classes.txt", "cat\n\ndog\n");
    expect_refusal(folder, NULL, "classes.txt:2: this line is blank");
    test_write("set/classes.txt", "cat\ndog\n");
    test_write("set/obj.names", "dog\ncat\n");
    expect_refusal(folder, NULL, "give the classes different names");
    dc_os_unlink(test_path("set/obj.names"));
    sample_jpeg("set/day2/b.jpg", 8, 8);
    test_write("set/day2/b.txt", BOX);
    test_write("set/day2/classes.txt", "cat\nfox\n");
    expect_refusal(folder, NULL, "day2/classes.txt give the classes different names");
}
END_TEST

START_TEST(nameless_classes_go_by_number) {
    const char *folder = beside("10 0.5 0.5 1 1\n2 0.5 0.5 0.5 0.5");
    dc_os_unlink(test_path("set/classes.txt"));
    const dc_dataset *set = sample_open(folder, NULL);
    expect_objects(set, "\"a\"/10 0 0 200 100;\"a\"/2 50 25 100 50;");
    ck_assert_str_eq(set->classes[0].name, "2");
    expect_note("classes that no file names: 2");
    dc_dataset_options options = {.class_names = (const char *[]){"10", "2"}, .class_count = 2};
    expect_objects(sample_open(folder, &options), "\"a\"/10 0 0 200 100;\"a\"/2 50 25 100 50;");
    test_write("set/a.txt", BOX);
    options.class_names = (const char *[]){"cat", "dog"};
    expect_objects(sample_open(folder, &options), BOX_READ);
}
END_TEST

START_TEST(yaml_is_read_as_programs_write_it) {
    static const char *const texts[] = {
        "train: ../train/images\nval: ../valid/images\nnc: 2\nnames: ['cat', 'dog']\n",
        "path: C:\\Users\\me\\set\r\ntrain: .\\train\\images\\\r\nnames:\r\n- cat\r\n- dog\r\n",
        "path: train # here\ntrain: [images]\ntest:\nnames:\n  1: dog\n  0: \"cat\"\n  7: no\n",
        "{train: train, names: {1: dog}}"};
    for (int i = 0; i < DC_COUNT(texts); i++) {
        described(texts[i]);
        expect_objects(sample_open(test_path("set/data.yaml#train"), NULL), BOX_READ);
    }
    ck_assert_str_eq(test_notes(), "");
    expect_objects(
        sample_open(described("train: /content/x/train/images\nnames: [cat, dog]"), NULL),
        BOX_READ);
    expect_note("without their first folders: 1 (first: /content/x/train/images as ");
    described("train: [train/images, valid/images]\nnames: [cat, dog]");
    expect_objects(sample_open(test_path("set"), NULL),
                   "\"train/images/a\"/dog 80 20 40 10;\"valid/images/b\"/cat 0 0 100 100;");
}
END_TEST

START_TEST(any_path_of_a_split_names_it) {
    const char *yaml = described("train: train/images\nval: valid/images\nnames: [cat, dog]\n");
    static const char *const ends[] = {"data.yaml#valid", "valid", "valid/images", "valid/labels/"};
    for (int i = 0; i < DC_COUNT(ends); i++)
        expect_objects(sample_open(test_path("set/%s", ends[i]), NULL), "\"b\"/cat 0 0 100 100;");
    expect_refusal(yaml, NULL, "name one of its splits (#train, #val)");
    expect_refusal(test_path("set/data.yaml#test"), NULL, "name one of its splits");
    expect_refusal(test_path("set/valid/labels/b.txt"), NULL, "of one image; give its folder");
}
END_TEST

START_TEST(bad_yaml_is_named) {
    static const char *const cases[][2] = {
        {"train: train\nnc: 3\nnames: [cat, dog]", "there are 3 classes, but 2 have names"},
        {"train: train\nnames: [cat, dog", "this is not valid YAML"},
        {"train: train\nnames:\n  0: cat\n  0: dog", "data.yaml:4: an earlier class has this"},
        {"train: train\nnames:\n  cat: 0", "data.yaml:3: expected a class's number"},
        {"train: train\ntrain: valid\nnames: [a]", "data.yaml:2: this split is given twice"},
        {"train: gone/images\nnames: [a]", "cannot find gone/images"},
        {"train: train\nnames: &a [*a]", "expected the name of a class"},
        {"train: train\nnames: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "limit of 32 levels"}};
    for (int i = 0; i < DC_COUNT(cases); i++)
        expect_refusal(described(cases[i][0]), NULL, cases[i][1]);
}
END_TEST

START_TEST(keypoints_follow_the_box) {
    const char *yaml = described("train: train\nkpt_shape: [1, 2]\nnames: [cat, dog]");
    test_write("set/train/labels/a.txt", "1 0.5 0.25 0.2 0.1 0.9 0.9");
    expect_objects(sample_open(yaml, NULL), BOX_READ);
    expect_note("a.txt:1, keypoints");
}
END_TEST

START_TEST(darknet_names_lists) {
    sample_jpeg("set/obj/a.jpg", 200, 100);
    test_write("set/obj/a.txt", BOX);
    test_write("set/obj.names", "cat\r\ndog");
    const char *list = test_write("set/train.txt", "data\\obj\\a.jpg\r\n");
    const char *data = test_write("set/obj.data", "classes= 2\r\ntrain = data/train.txt\r\n"
                                                  "names = data/obj.names\r\nbackup = backup/");
    expect_objects(sample_open(data, NULL), BOX_READ);
    expect_objects(sample_open(list, NULL), BOX_READ);
    ck_assert_str_eq(test_notes(), "");
    test_write("set/train.txt", "obj/a.jpg\nobj/b.jpg");
    expect_refusal(data, NULL, "train.txt:2: cannot find the image obj/b.jpg");
    test_write("set/train.txt", "obj/a.jpg\n./obj/a.jpg");
    expect_refusal(data, NULL, "a.jpg is given twice");
}
END_TEST

START_TEST(an_export_without_images_finds_its_text) {
    sample_jpeg("photos/a.jpg", 200, 100);
    test_write("set/obj_train_data/a.txt", BOX);
    test_write("set/obj.names", "cat\ndog");
    test_write("set/train.txt", "data/obj_train_data/a.jpg\n");
    test_write("set/obj.data", "classes = 2\ntrain = data/train.txt\nnames = data/obj.names\n");
    const dc_dataset_options options = {.images = test_path("photos")};
    expect_objects(sample_open(test_path("set"), &options), BOX_READ);
}
END_TEST

START_TEST(shared_images_are_no_backgrounds) {
    sample_jpeg("set/images/a.jpg", 200, 100);
    sample_jpeg("set/images/b.jpg", 8, 8);
    test_write("set/labels/val/a.txt", BOX);
    ck_assert_int_eq(sample_open(test_path("set/labels/val"), NULL)->image_count, 1);
    expect_note("have no labels, left out: 1 (first: b.jpg)");
}
END_TEST

START_TEST(an_image_has_a_limit_of_objects) {
    char *text = test_alloc(DC_MAX_IMAGE_OBJECTS + 2, strlen(BOX)), *end = text;
    for (int i = 0; i <= DC_MAX_IMAGE_OBJECTS; i++) end = test_put(end, BOX);
    expect_refusal(beside(text), NULL, "more objects than the limit of 100000");
}
END_TEST

TEST_SUITE(yolo, fractions_become_pixels, text_is_read_as_people_save_it, bad_lines_are_named,
           repairs_are_noted, fractions_are_of_the_upright_image, an_image_is_needed_for_its_size,
           names_are_never_guessed, nameless_classes_go_by_number,
           yaml_is_read_as_programs_write_it, any_path_of_a_split_names_it, bad_yaml_is_named,
           keypoints_follow_the_box, darknet_names_lists, an_export_without_images_finds_its_text,
           shared_images_are_no_backgrounds, an_image_has_a_limit_of_objects)
