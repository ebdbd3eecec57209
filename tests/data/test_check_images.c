#include "samples.h"

#define IMAGE(id, name, width, height)                                                             \
    "{'id':" #id ",'file_name':'" name "','width':" #width ",'height':" #height "}"

/* NULL, with an error, if the check fails. */
static const dc_dataset_image *check(const char *images, bool ignore_exif) {
    dc_dataset *set = sample_open(sample_coco(images, "", ""),
                                  &(dc_dataset_options){.decoding.ignore_exif = ignore_exif});
    return dc_dataset_check_images(test_ctx(), set) == DC_OK ? set->images : NULL;
}

START_TEST(another_machines_folders_are_set_aside) {
    const char *a = sample_jpeg("x/a.jpg", 8, 8), *b = sample_jpeg("y/z/b.jpg", 8, 8);
    const dc_dataset_image *images =
        check(IMAGE(1, "x\\\\a.jpg", 8, 8) "," IMAGE(2, "C:\\\\me\\\\b.jpg", 8, 8), false);
    test_expect_ok();
    ck_assert_str_eq(images[0].path, a);
    ck_assert_str_eq(images[1].path, b);
    expect_note("base name alone: 1 (first: C:/me/b.jpg as y/z/b.jpg)");
}
END_TEST

START_TEST(a_missing_or_ambiguous_file_stops_the_check) {
    sample_jpeg("x/a.jpg", 8, 8);
    check(IMAGE(1, "x/a.jpg", 8, 8) "," IMAGE(2, "b.jpg", 8, 8), false);
    test_expect_text(dc_error(test_ctx()), test_path("b.jpg"));
    test_expect_error("1 of 2 image files are missing");
    check(IMAGE(1, "x/a.jpg", 8, 8) "," IMAGE(2, "w/a.jpg", 8, 8), false);
    test_expect_error("is ambiguous");
    sample_jpeg("y/a.jpg", 8, 8);
    check(IMAGE(1, "a.jpg", 8, 8), false);
    test_expect_error("is ambiguous");
    check("{'id':1}", false);
    test_expect_error("images[0] has no file_name");
}
END_TEST

START_TEST(the_labelled_size_picks_the_exif_frame) {
    sample_exif_jpeg("a.jpg", 48, 32, 6);
    const dc_dataset_image *image = check(IMAGE(1, "a.jpg", 32, 48), false);
    ck_assert(!image->decoding.ignore_exif && image->width == 32);
    expect_note("quarter turn of their EXIF tag: 1");
    image = check(IMAGE(1, "a.jpg", 48, 32), false);
    ck_assert(image->decoding.ignore_exif && image->width == 48);
    expect_note("EXIF turn is ignored, since the labels have the stored size: 1");
    ck_assert_int_eq(check(IMAGE(1, "a.jpg", 0, 0), false)->width, 32);
    ck_assert_int_eq(check(IMAGE(1, "a.jpg", 0, 0), true)->width, 48);
}
END_TEST

START_TEST(turns_that_keep_the_size_are_noted) {
    sample_exif_jpeg("half.jpg", 48, 32, 3);
    sample_exif_jpeg("square.jpg", 32, 32, 6);
    const char *images = IMAGE(1, "half.jpg", 48, 32) "," IMAGE(2, "square.jpg", 32, 32);
    ck_assert(check(images, true)[1].decoding.ignore_exif);
    ck_assert_str_eq(test_notes(), "");
    ck_assert(!check(images, false)[1].decoding.ignore_exif);
    expect_note("the size cannot confirm it: 2 (first: half.jpg)");
}
END_TEST

START_TEST(the_files_size_replaces_a_wrong_one) {
    sample_jpeg("a.jpg", 48, 32);
    ck_assert_int_eq(check(IMAGE(1, "a.jpg", 96, 64), false)->height, 32);
    expect_note("a.jpg is 48 x 32, not 96 x 64");
}
END_TEST

START_TEST(a_cut_file_is_found_and_trailing_bytes_pass) {
    FILE *stream = dc_os_fopen(sample_jpeg("a.jpg", 48, 32), "a");
    fputs("a phone's video", stream);
    fclose(stream);
    ck_assert_ptr_nonnull(check(IMAGE(1, "a.jpg", 48, 32), false));
    sample_cut("a.jpg", test_path("a.jpg"), 40);
    check(IMAGE(1, "a.jpg", 48, 32), false);
    test_expect_error("a.jpg: cannot decode the JPEG: Premature end");
    test_write("a.jpg", "");
    check(IMAGE(1, "a.jpg", 48, 32), false);
    test_expect_error("a.jpg: the file is empty");
}
END_TEST

START_TEST(a_dim_16_bit_image_is_noted) {
    sample_png("full.png", 2, 1, 0, 16, false, (uint8_t[]){0, 0, 255, 255});
    sample_png("12-bit.png", 2, 1, 0, 16, false, (uint8_t[]){0, 0, 15, 255});
    check(IMAGE(1, "full.png", 2, 1) "," IMAGE(2, "12-bit.png", 2, 1), false);
    expect_note("lower data.white_level: 1 (first: 12-bit.png)");
}
END_TEST

START_TEST(the_white_level_scales_16_bit_images) {
    const uint8_t samples[] = {0, 0, 0x08, 0x00, 0x0F, 0xFF, 0x20, 0x00}; /* 0, 2048, 4095, 8192 */
    const char *path = sample_png("a.png", 4, 1, 0, 16, false, samples);
    dc_dataset *set = sample_open(sample_coco(IMAGE(1, "a.png", 4, 1), "", ""),
                                  &(dc_dataset_options){.decoding.levels.white = 4095});
    ck_assert_int_eq(dc_dataset_check_images(test_ctx(), set), DC_OK);
    ck_assert_int_eq(set->samples.peak, 8192);
    dc_image image = {0};
    ck_assert_int_eq(dc_image_read_with(test_ctx(), &image, path, set->images->decoding, NULL),
                     DC_OK);
    ck_assert_mem_eq(image.pixels,
                     ((uint8_t[]){0, 0, 0, 128, 128, 128, 255, 255, 255, 255, 255, 255}), 12);
    dc_image_release(&image);
}
END_TEST

START_TEST(bad_images_are_skipped_on_request_with_their_boxes) {
    sample_cut("cut.jpg", sample_jpeg("good.jpg", 48, 32), 40);
    const char *labels = sample_coco(IMAGE(1, "cut.jpg", 48, 32) "," IMAGE(
                                         2, "lost.jpg", 48, 32) "," IMAGE(3, "good.jpg", 48, 32),
                                     "{'id':1,'name':'cat'}",
                                     "{'image_id':1,'category_id':1,'bbox':[1,1,9,9]},"
                                     "{'image_id':3,'category_id':1,'bbox':[3,3,9,9]}");
    const dc_dataset_options options = {.skip_bad_images = true};
    dc_dataset *set = sample_open(labels, &options);
    ck_assert_int_eq(dc_dataset_check_images(test_ctx(), set), DC_OK);
    expect_objects(set, "3/cat 3 3 9 9;");
    ck_assert_int_eq(dc_dataset_find_image(set, (dc_id){.number = 3}), 0);
    ck_assert_int_eq(dc_dataset_find_image(set, (dc_id){.number = 1}), -1);
    expect_note("missing or damaged images, skipped: 2");

    set = sample_open(sample_coco(IMAGE(1, "cut.jpg", 48, 32), "", ""), &options);
    ck_assert_int_eq(dc_dataset_check_images(test_ctx(), set), DC_ERR_DATA);
    test_expect_error("none of its images can be read");
}
END_TEST

TEST_SUITE(check_images, the_white_level_scales_16_bit_images,
           bad_images_are_skipped_on_request_with_their_boxes,
           another_machines_folders_are_set_aside, a_missing_or_ambiguous_file_stops_the_check,
           the_labelled_size_picks_the_exif_frame, turns_that_keep_the_size_are_noted,
           the_files_size_replaces_a_wrong_one, a_cut_file_is_found_and_trailing_bytes_pass,
           a_dim_16_bit_image_is_noted)
