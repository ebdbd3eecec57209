#include "samples.h"

#include <jpeglib.h>
#include <png.h>
#include <stdlib.h>

#include "base/os/file.h"
#include "base/random.h"

static void release(void *image) {
    dc_image_release(image);
}

static dc_image *new_image(void) {
    return test_defer(release, test_alloc(1, sizeof(dc_image)));
}

/* Empty after an error. */
static const dc_image *try_read(const char *path, dc_exif_mode exif) {
    dc_image *image = new_image();
    if (dc_image_read(test_ctx(), image, path, exif) != DC_OK) dc_image_release(image);
    return image;
}

static void expect_pixels(const char *path, const uint8_t *expected, int count, int tolerance) {
    const dc_image *image = try_read(path, DC_EXIF_APPLY);
    test_expect_ok();
    ck_assert_int_ge(image->width * image->height * 3, count);
    for (int i = 0; i < count; i++)
        ck_assert_int_le(abs(image->pixels[i] - expected[i]), tolerance);
}

/* The colours of the corners, in reading order. */
static const char *corners(const dc_image *image) {
    char *text = test_alloc(5, 1);
    for (int i = 0; i < 4; i++) {
        int x = i % 2 * (image->width - 1), y = i / 2 * (image->height - 1);
        const uint8_t *p = &image->pixels[3 * (y * image->width + x)];
        text[i] = "KRG?B??W"[(p[0] > 127) + 2 * (p[1] > 127) + 4 * (p[2] > 127)];
    }
    return text;
}

START_TEST(exif_turns_the_pixels) {
    static const char *const upright[] = {"RGBW", "GRWB", "WBGR", "BWRG",
                                          "RBGW", "BRWG", "WGBR", "GWRB"};
    for (int orientation = 1; orientation <= 8; orientation++) {
        const char *path = sample_exif_jpeg("a.jpg", 48, 32, orientation);
        const dc_image *image = try_read(path, DC_EXIF_APPLY);
        ck_assert_int_eq(image->width, orientation <= 4 ? 48 : 32);
        ck_assert_str_eq(corners(image), upright[orientation - 1]);
        ck_assert_str_eq(corners(try_read(path, DC_EXIF_IGNORE)), "RGBW");
        dc_image_info info;
        ck_assert_int_eq(dc_image_probe(test_ctx(), path, &info), DC_OK);
        ck_assert(info.width == 48 && info.height == 32 && info.orientation == orientation);
    }
}
END_TEST

/* A progressive JPEG of one pixel. */
static const char *write_jpeg(J_COLOR_SPACE given, J_COLOR_SPACE stored, bool adobe,
                              uint8_t *pixel) {
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    unsigned char *bytes = NULL;
    unsigned long size = 0;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &bytes, &size);
    jpeg.image_width = jpeg.image_height = 1;
    jpeg.input_components = given == JCS_CMYK ? 4 : 3;
    jpeg.in_color_space = given;
    jpeg_set_defaults(&jpeg);
    jpeg_set_colorspace(&jpeg, stored);
    jpeg_set_quality(&jpeg, 100, TRUE);
    jpeg_simple_progression(&jpeg);
    jpeg.write_Adobe_marker = adobe;
    jpeg_start_compress(&jpeg, TRUE);
    jpeg_write_scanlines(&jpeg, &pixel, 1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    return test_write_bytes("a.jpg", test_defer(free, bytes), size);
}

START_TEST(every_kind_of_jpeg_gives_rgb) {
    uint8_t rgb[] = {200, 100, 0}, grey[] = {90, 90, 90};
    uint8_t inverted[] = {255, 127, 0, 200}; /* OpenCV reads it so, even without Adobe's marker */
    expect_pixels(write_jpeg(JCS_RGB, JCS_YCbCr, false, rgb), rgb, 3, 2);
    expect_pixels(write_jpeg(JCS_RGB, JCS_GRAYSCALE, false, grey), grey, 3, 0);
    expect_pixels(write_jpeg(JCS_CMYK, JCS_CMYK, false, inverted), rgb, 3, 2);
    expect_pixels(write_jpeg(JCS_CMYK, JCS_CMYK, true, inverted), rgb, 3, 2);
    expect_pixels(write_jpeg(JCS_CMYK, JCS_YCCK, true, inverted), rgb, 3, 2);
}
END_TEST

START_TEST(every_kind_of_png_gives_rgb_whatever_its_name) {
    static const struct {
        int type, depth;
        uint8_t row[12], rgb[6];
    } cases[] = {
        {PNG_COLOR_TYPE_RGB, 8, {1, 2, 3, 4, 5, 6}, {1, 2, 3, 4, 5, 6}},
        {PNG_COLOR_TYPE_RGBA, 8, {1, 2, 3, 0, 4, 5, 6, 99}, {1, 2, 3, 4, 5, 6}},
        {PNG_COLOR_TYPE_GRAY, 8, {7, 8}, {7, 7, 7, 8, 8, 8}},
        {PNG_COLOR_TYPE_GRAY_ALPHA, 8, {7, 0, 8, 99}, {7, 7, 7, 8, 8, 8}},
        {PNG_COLOR_TYPE_GRAY, 16, {7, 255, 8, 0}, {7, 7, 7, 8, 8, 8}},
        {PNG_COLOR_TYPE_GRAY, 1, {0x40}, {0, 0, 0, 255, 255, 255}},
        {PNG_COLOR_TYPE_PALETTE, 4, {0x10}, {10, 20, 30, 0, 0, 0}},
    };
    for (int i = 0; i < DC_COUNT(cases); i++)
        for (int interlaced = 0; interlaced < 2; interlaced++)
            expect_pixels(
                sample_png("a.jpg", 2, 1, cases[i].type, cases[i].depth, interlaced, cases[i].row),
                cases[i].rgb, 6, 0);
}
END_TEST

/* One column of two pixels. `body` is 8 bytes of rows, after `table` bytes of palette or masks. */
static const char *write_bmp(int height, int bits, int compression, int table,
                             const uint8_t *body) {
    uint8_t file[80] = {'B', 'M', [14] = 40, [18] = 1, [26] = 1};
    file[10] = (uint8_t)(54 + table);
    file[28] = (uint8_t)bits;
    file[30] = (uint8_t)compression;
    for (int i = 0; i < 4; i++) file[22 + i] = (uint8_t)((uint32_t)height >> 8 * i);
    memcpy(file + 54, body, table + 8);
    return test_write_bytes("a.bmp", file, 54 + table + 8);
}

START_TEST(every_kind_of_bmp_gives_rgb) {
    const uint8_t rgb[] = {8, 16, 24, 32, 40, 48};
    const uint8_t bottom_up[] = {48, 40, 32, 0, 24, 16, 8, 0};
    const uint8_t top_down[] = {24, 16, 8, 99, 48, 40, 32, 99};
    const uint8_t indexed[] = {48, 40, 32, 0, 24, 16, 8, 0, 0, 0, 0, 0, 0x80, 0, 0, 0};
    const uint8_t masked[] = {0,    0xF8, 0, 0, 0xE0, 7, 0, 0, 0x1F, 0, 0, 0, /* 5, 6 and 5 bits */
                              0x46, 0x21, 0, 0, 0x83, 8, 0, 0};
    expect_pixels(write_bmp(2, 24, 0, 0, bottom_up), rgb, 6, 0);
    expect_pixels(write_bmp(-2, 32, 0, 0, top_down), rgb, 6, 0);
    expect_pixels(write_bmp(2, 1, 0, 8, indexed), rgb, 6, 0);
    expect_pixels(write_bmp(2, 16, 3, 12, masked), rgb, 6, 0);
    try_read(write_bmp(2, 8, 1, 8, indexed), DC_EXIF_APPLY);
    test_expect_error("this BMP is compressed");
}
END_TEST

static void expect_unreadable(const char *path, const char *message) {
    try_read(path, DC_EXIF_APPLY);
    test_expect_error(message);
}

START_TEST(bad_files_are_named) {
    expect_unreadable(sample_cut("b.jpg", sample_jpeg("a.jpg", 64, 48), 20),
                      "b.jpg: cannot decode the JPEG: Premature end");
    expect_unreadable(sample_cut("b.png", sample_png("a.png", 2, 1, 0, 8, false, "ab"), 20),
                      "b.png: cannot decode the PNG: the file is cut short");
    expect_unreadable(write_bmp(3, 24, 0, 0, (uint8_t[8]){0}), "BMP: the file is cut short");
    expect_unreadable(test_write("c.jpg", "GIF89a"), "c.jpg: GIF is not supported");
    expect_unreadable(test_write("c.jpg", "<html>"), "not a JPEG, PNG or BMP");
    expect_unreadable(test_write("c.jpg", ""), "the file is empty");
    expect_unreadable(sample_png("a.png", 70000, 1, 0, 8, false, test_alloc(70000, 1)),
                      "70000 x 1; the limits are 1 to 65500 pixels a side");
    ck_assert(!dc_image_reserve(test_ctx(), new_image(), "big", 30000, 30000));
    test_expect_error("and 536870912 in all");
}
END_TEST

START_TEST(a_jpeg_may_lack_its_end_marker_and_nothing_more) {
    for (int progressive = 0; progressive < 2; progressive++) {
        const char *path = progressive
                               ? write_jpeg(JCS_RGB, JCS_YCbCr, false, (uint8_t[]){200, 100, 0})
                               : sample_jpeg("a.jpg", 40, 24);
        const dc_image *whole = try_read(path, DC_EXIF_APPLY);
        expect_pixels(sample_cut("b.jpg", path, 2), whole->pixels, whole->width * whole->height * 3,
                      0);
        size_t size;
        char *bytes = test_defer(free, dc_file_read(test_ctx(), path, 1 << 20, &size));
        dc_image *image = new_image();
        for (size_t kept = 3; kept < size - 2; kept++) {
            ck_assert_msg(dc_image_decode(test_ctx(), image, "b", bytes, kept, DC_EXIF_APPLY),
                          "%zu of %zu bytes were enough", kept, size);
            test_expect_error("b: cannot decode the JPEG");
        }
    }
}
END_TEST

START_TEST(a_png_may_have_its_exif_before_or_after_the_pixels) {
    enum { HEADER = 33, END = 12 };
    static const char chunk[] =
        "\0\0\0\x1A"
        "eXIfMM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x08\0\0\0\0\0\0"
        "\x86\x58\x30\x34";
    size_t size, extra = sizeof chunk - 1;
    const char *plain = sample_png("a.png", 2, 1, PNG_COLOR_TYPE_GRAY, 8, false, "\x07\x09");
    char *bytes = test_defer(free, dc_file_read(test_ctx(), plain, 1 << 20, &size));
    char *tagged = test_alloc(size + extra, 1);
    for (int after = 0; after < 2; after++) {
        size_t at = after ? size - END : HEADER;
        memcpy(tagged, bytes, at);
        memcpy(tagged + at, chunk, extra);
        memcpy(tagged + at + extra, bytes + at, size - at);
        const char *path = test_write_bytes("b.png", tagged, size + extra);
        expect_pixels(path, (uint8_t[]){9, 9, 9, 7, 7, 7}, 6, 0); /* a quarter turn to the left */
        ck_assert_int_eq(try_read(path, DC_EXIF_APPLY)->height, 2);
        dc_image_info info;
        ck_assert_int_eq(dc_image_probe(test_ctx(), path, &info), DC_OK);
        ck_assert_int_eq(info.orientation, 8);
    }
}
END_TEST

START_TEST(a_damaged_byte_gives_pixels_or_a_message) {
    const char *const paths[] = {sample_exif_jpeg("a.jpg", 16, 8, 6),
                                 sample_png("a.png", 2, 2, 0, 8, true, "abcd"),
                                 write_bmp(2, 8, 0, 8, (uint8_t[16]){[8] = 200})};
    dc_image *image = new_image();
    for (int f = 0; f < DC_COUNT(paths); f++) {
        size_t size;
        char *bytes = test_defer(free, dc_file_read(test_ctx(), paths[f], 1 << 20, &size));
        for (size_t i = 0; i < size; i++) {
            char original = bytes[i];
            bytes[i] = (char)dc_random_key(f, i);
            if (dc_image_decode(test_ctx(), image, "photo", bytes, size, DC_EXIF_APPLY) == DC_OK)
                ck_assert_uint_ge(image->capacity, (size_t)image->width * image->height * 3);
            else
                test_expect_error("photo: ");
            bytes[i] = original;
        }
    }
}
END_TEST

TEST_SUITE(image, exif_turns_the_pixels, every_kind_of_jpeg_gives_rgb,
           every_kind_of_png_gives_rgb_whatever_its_name, every_kind_of_bmp_gives_rgb,
           bad_files_are_named, a_jpeg_may_lack_its_end_marker_and_nothing_more,
           a_png_may_have_its_exif_before_or_after_the_pixels,
           a_damaged_byte_gives_pixels_or_a_message)
