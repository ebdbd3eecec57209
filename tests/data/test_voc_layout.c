#include "voc_text.h"

#include "base/text/text.h"
#include "data/formats/folders.h"
#include "data/formats/formats.h"

static const char *list(const char *text) {
    return test_write("ImageSets/Main/test.txt", text);
}

START_TEST(a_list_gives_the_order_and_needs_no_images) {
    test_write("Annotations/000007.xml", DOG_FILE);
    test_write("Annotations/000010.xml", ANNOTATION(SIZE(64, 48) NAMED("cat")));
    test_write("Annotations/000011.xml", "not in the list, so never read");
    const char *const lists[] = {"000010\n000007", "000010\r000007\r",
                                 "\xEF\xBB\xBF 000010\r\n\r\n000007 \r\n\r\n",
                                 "C:\\set\\000010.jpg\nset/000007.jpg\n"};
    for (int i = 0; i < DC_COUNT(lists); i++) {
        const dc_dataset *set = sample_open(list(lists[i]), NULL);
        expect_objects(set, "10/cat 10 20 20 20;7/dog 10 20 20 20;");
        ck_assert_str_eq(set->images[1].file_name, "000007.jpg");
        ck_assert_int_eq(dc_dataset_find_image(set, (dc_id){.number = 7}), 1);
        ck_assert_int_eq(dc_dataset_find_image(set, (dc_id){.number = 11}), -1);
    }
    ck_assert_str_eq(test_notes(), "");
}
END_TEST

START_TEST(a_list_may_be_utf16_and_name_any_file) {
    test_write("Annotations/\xC3\xA9 1.xml", DOG_FILE);
    static const uint8_t text[] = {0xFF, 0xFE, 0xE9, 0, ' ', 0, '1', 0, '\r', 0, '\n', 0};
    expect_objects(sample_open(test_write_bytes("list.txt", text, sizeof text), NULL),
                   "\"\xC3\xA9 1\"/dog 10 20 20 20;");
}
END_TEST

START_TEST(stems_that_are_not_distinct_integers_stay_strings) {
    test_write("Annotations/01.xml", DOG_FILE);
    expect_objects(sample_open(voc_folder(DOG_FILE), NULL),
                   "\"01\"/dog 10 20 20 20;\"1\"/dog 10 20 20 20;");
}
END_TEST

START_TEST(images_pair_by_stem_and_then_by_filename) {
    test_write("Annotations/a.xml", ANNOTATION("<filename>c.png</filename>" SIZE(9, 9)));
    test_write("Annotations/b.XML", ANNOTATION("<filename>D:\\x\\c</filename>" SIZE(9, 9)));
    test_write("Annotations/._a.xml", "what macOS leaves behind");
    const char *a = sample_jpeg("JPEGImages/a.JPG", 9, 9),
               *c = sample_jpeg("JPEGImages/c.png", 9, 9);
    const dc_dataset *set = sample_open(test_path("Annotations"), NULL);
    ck_assert_int_eq(set->image_count, 2);
    ck_assert_str_eq(set->images[0].path, a);
    ck_assert_str_eq(set->images[1].path, c);
    test_write("Annotations/c.xml", DOG_FILE);
    ck_assert_str_eq(sample_open(test_path("Annotations"), NULL)->images[1].file_name, "b.jpg");
    sample_jpeg("JPEGImages/a.bmp", 9, 9);
    expect_refusal(test_path("Annotations"), NULL, "could be the image of \"a\"");
}
END_TEST

START_TEST(the_images_folder_is_found_or_given) {
    const char *const places[] = {"images/1.png", "Annotations/1.png", "JPEGImages/1.png"};
    const char *folder = voc_folder(DOG_FILE);
    for (int i = 0; i < DC_COUNT(places); i++) { /* each is preferred to those before it */
        const char *path = sample_jpeg(places[i], 64, 48);
        ck_assert_str_eq(sample_open(folder, NULL)->images[0].path, path);
    }
    ck_assert_str_eq(sample_open(test_path("."), NULL)->images_folder, test_path("./JPEGImages"));
    const char *path = sample_jpeg("other/1.jpeg", 64, 48);
    dc_dataset_options options = {.images = test_path("other")};
    ck_assert_str_eq(sample_open(folder, &options)->images[0].path, path);
}
END_TEST

START_TEST(an_image_without_xml_is_unlabelled) {
    sample_jpeg("JPEGImages/1.jpg", 64, 48);
    sample_jpeg("JPEGImages/2.jpg", 40, 32);
    ck_assert_int_eq(sample_open(voc_folder(ANNOTATION(SIZE(64, 48))), NULL)->image_count, 1);
    expect_note("Annotations: unlabelled images (no XML), left out: 1 (first: 2.jpg)");
    ck_assert_int_eq(sample_open(list("1\n2\n"), NULL)->image_count, 1);
    expect_note("test.txt: unlabelled images (no XML), left out: 1");
    const dc_dataset *bare = sample_open(list("2\n"), NULL);
    ck_assert_int_eq(bare->images[0].id.number, 2);
    ck_assert_int_eq(bare->images[0].width, 40);
}
END_TEST

START_TEST(a_line_may_have_more_than_a_name) {
    test_write("Annotations/a 1.xml", DOG_FILE);
    test_write("Annotations/b.xml", ANNOTATION(SIZE(64, 48) NAMED("cat")));
    const char *const lists[] = {
        "a 1  1\nb -1\n", "a 1.jpg\t0\nb.jpg\t1\nb.jpg\t2\n", "# two\n\"a 1\"\n'b.png'\n",
        "filename,xml\na 1.jpg,a 1.xml\n,\nb.jpg,b.xml\n", "images/a 1.jpg xml/a 1.xml\nb;\n"};
    for (int i = 0; i < DC_COUNT(lists); i++)
        expect_objects(sample_open(list(lists[i]), NULL),
                       "\"a 1\"/dog 10 20 20 20;\"b\"/cat 10 20 20 20;");
    ck_assert_str_eq(test_notes(), "");
    expect_objects(sample_open(list("b blurred\n"), NULL), "\"b\"/cat 10 20 20 20;");
    expect_note("test.txt:1, \"blurred\" after the name");
}
END_TEST

START_TEST(names_may_have_several_dots_and_extensions) {
    static const char *const pairs[][3] = {
        {"a.jpg.xml", "a.jpg", "a.jpg"},         {"a.png.xml", "a.png", "a.png"},
        {"b.png.xml", "b.png.jpg", "b.png"},     {"c.JPG.xml", "c.jpg", "c"},
        {"d.v1.2.xml", "d.v1.2.jpeg", "d.v1.2"}, {"e.xml", "e.jpg.jpg", "e.jpg.jpg"}};
    char name[64], lines[256] = "";
    for (int i = 0; i < DC_COUNT(pairs); i++) {
        snprintf(name, sizeof name, "Annotations/%s", pairs[i][0]);
        test_write(name, DOG_FILE);
        snprintf(name, sizeof name, "JPEGImages/%s", pairs[i][1]);
        sample_jpeg(name, 64, 48);
        dc_append(lines, sizeof lines, "%s\n", pairs[i][2]);
    }
    const dc_dataset *sets[] = {sample_open(test_path("Annotations"), NULL),
                                sample_open(list(lines), NULL)};
    for (int s = 0; s < DC_COUNT(sets); s++) {
        ck_assert_int_eq(sets[s]->object_count, DC_COUNT(pairs));
        for (int i = 0; i < DC_COUNT(pairs); i++)
            ck_assert_str_eq(sets[s]->images[i].file_name, pairs[i][1]);
    }
    ck_assert_str_eq(test_notes(), "");
    expect_refusal(list("a\n"), NULL, "\"a\" could be a.jpg.xml or a.png.xml");
}
END_TEST

START_TEST(namesakes_in_other_folders_are_not_mixed_up) {
    test_write("Annotations/a.xml", DOG_FILE);
    test_write("Annotations/day1/b.xml", DOG_FILE);
    sample_jpeg("JPEGImages/a.jpg", 64, 48);
    sample_jpeg("JPEGImages/day2/a.jpg", 64, 48);
    sample_jpeg("JPEGImages/b.jpg", 64, 48);
    const dc_dataset *set = sample_open(list("day2/a\nb\n"), NULL);
    expect_objects(set, "\"day1/b\"/dog 10 20 20 20;");
    expect_note("(no XML), left out: 1 (first: day2/a.jpg)");
    expect_note("base name alone: 1 (first: day1/b as b.jpg)");
}
END_TEST

START_TEST(xml_outside_the_labels_folder_is_named) {
    voc_folder(DOG_FILE);
    test_write("extra/2.xml", DOG_FILE);
    ck_assert_int_eq(sample_open(test_path("."), NULL)->image_count, 1);
    expect_note("not part of this one: 1 (first: extra/2.xml)");
    test_write("parts/train/1.xml", DOG_FILE);
    expect_refusal(test_path("parts"), NULL, "such as train/1.xml; name the folder of one");
}
END_TEST

START_TEST(a_slash_after_the_folder_changes_nothing) {
    test_write("val_xml/1.xml", DOG_FILE);
    sample_jpeg("images/1.jpg", 64, 48);
    const char *path = sample_jpeg("val_images/1.jpg", 64, 48);
    ck_assert_str_eq(sample_open(test_path("val_xml/"), NULL)->images[0].path, path);
}
END_TEST

START_TEST(a_split_is_named_by_a_whole_word) {
    static const char *const names[][6] = {
        [DC_TRAIN_SPLIT] = {"train2017", "test/my-Training", "trainset", "myTrainFiles", "TRAIN"},
        [DC_VAL_SPLIT] = {"valid", "val_imgs", "imagesval", "VOCValImages", "train_val"},
        [DC_TEST_SPLIT] = {"a.test.json", "testdata", "TestAnnotations", "test-dev", "0test"},
        [DC_TRAINVAL_SPLIT] = {"trainval", "TrainVal", "VOCtrainval/trainval35k"},
        [DC_UNNAMED_SPLIT] = {"latest", "interval", "trains", "values", "contest_images"}};
    for (int role = 0; role < DC_COUNT(names); role++)
        for (const char *const *name = names[role]; *name; name++)
            ck_assert_msg((int)dc_role_of_path(*name) == role, "%s", *name);
}
END_TEST

START_TEST(wrong_sources_are_explained) {
    expect_refusal(test_path("absent.txt"), NULL, "absent.txt: cannot open");
    expect_refusal(list("1\n"), NULL, "needs an Annotations folder");
    expect_refusal(test_path("ImageSets"), NULL, "no XML files");
    voc_folder(DOG_FILE);
    expect_refusal(list("1\n\n5\n"), NULL, "test.txt:3: \"5\" has no XML in");
    expect_refusal(list("1\n1\n"), NULL, "both have the id \"1\"");
    expect_refusal(list("\n"), NULL, "there are no images");
    expect_refusal(test_path("Annotations/1.xml"), NULL, "expected COCO JSON, a VOC split list");
}
END_TEST

TEST_SUITE(voc_layout, a_list_gives_the_order_and_needs_no_images,
           a_list_may_be_utf16_and_name_any_file, stems_that_are_not_distinct_integers_stay_strings,
           images_pair_by_stem_and_then_by_filename, the_images_folder_is_found_or_given,
           an_image_without_xml_is_unlabelled, wrong_sources_are_explained,
           a_line_may_have_more_than_a_name, names_may_have_several_dots_and_extensions,
           namesakes_in_other_folders_are_not_mixed_up, xml_outside_the_labels_folder_is_named,
           a_split_is_named_by_a_whole_word, a_slash_after_the_folder_changes_nothing)
