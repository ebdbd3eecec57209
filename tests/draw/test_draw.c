#include "support/test.h"

#include <math.h>
#include <stdlib.h>

#include "base/os/file.h"
#include "draw/draw.h"
#include "draw/paint.h"

static void release_image(void *image) {
    dc_image_release(image);
}

static dc_image *black_image(int width, int height) {
    dc_image *image = test_defer(release_image, test_alloc(1, sizeof *image));
    ck_assert(dc_image_reserve(test_ctx(), image, "test", width, height));
    memset(image->pixels, 0, image->capacity);
    return image;
}

static bool is_painted(const dc_image *image, int x, int y) {
    return memcmp(image->pixels + (y * image->width + x) * 3, "\0\0", 3) != 0;
}

static int painted_within(const dc_image *image, dc_rectangle area) {
    int count = 0;
    for (int y = area.top; y < area.bottom; y++)
        for (int x = area.left; x < area.right; x++) count += is_painted(image, x, y);
    return count;
}

static bool are_equal(const dc_image *a, const dc_image *b) {
    return a->width == b->width && a->height == b->height &&
           memcmp(a->pixels, b->pixels, (size_t)a->width * a->height * 3) == 0;
}

static void expect_picture(dc_drawn_box box, const char *expected) {
    dc_image *image = black_image(8, 5);
    dc_draw_boxes(image, &box, 1);
    char drawn[41] = "";
    for (int i = 0; i < 40; i++) drawn[i] = is_painted(image, i % 8, i / 8) ? '#' : '.';
    ck_assert_str_eq(drawn, expected);
}

START_TEST(a_frame_lies_just_inside_its_box_and_the_image) {
    expect_picture((dc_drawn_box){.x = 1, .y = 1, .w = 5, .h = 3}, "........"
                                                                   ".#####.."
                                                                   ".#...#.."
                                                                   ".#####.."
                                                                   "........");
    expect_picture((dc_drawn_box){.x = 5, .y = -1e300, .w = 1e300, .h = INFINITY}, ".....###"
                                                                                   ".....#.#"
                                                                                   ".....#.#"
                                                                                   ".....#.#"
                                                                                   ".....###");
    expect_picture((dc_drawn_box){.w = 8, .h = 5, .dashed = true}, "###...##"
                                                                   "#......#"
                                                                   "#......#"
                                                                   "........"
                                                                   "###...##");
}
END_TEST

static dc_image *tagged(const char *name, int label) {
    dc_image *image = black_image(300, 60);
    dc_draw_boxes(image, &(dc_drawn_box){10, 30, 60, 20, label, name, .score = 0.5}, 1);
    return image;
}

START_TEST(a_tag_keeps_clear_of_the_edge_and_of_other_tags) {
    dc_rectangle above = {10, 0, 70, 30}, inside = {11, 31, 69, 49};
    dc_image *image = tagged("cat", 0);
    ck_assert(painted_within(image, above) > 0 && painted_within(image, inside) == 0);

    const dc_drawn_box twins[] = {{10, 30, 60, 20, .name = "a"}, {10, 30, 60, 20, .name = "b"}};
    dc_draw_boxes(image = black_image(300, 60), twins, 2);
    ck_assert(painted_within(image, above) > 0 && painted_within(image, inside) > 0);

    dc_draw_boxes(image = black_image(300, 60), &(dc_drawn_box){299, 0, 1, 1, .name = "cat"}, 1);
    dc_rectangle whole = dc_lettering_extent("cat", 8);
    ck_assert(is_painted(image, 300 - whole.right, whole.bottom - 1));
}
END_TEST

START_TEST(names_outside_the_font_stay_recognisable) {
    ck_assert(are_equal(tagged("Łódź café", 0), tagged("Lodz cafe", 0)));
    ck_assert(!dc_can_letter("猫") && !dc_can_letter("a\xFF") && !dc_can_letter("a\n"));
    /* Both are a square, and then "#1" or the wider "#10". */
    dc_rectangle all = {0, 0, 300, 60};
    ck_assert_int_gt(painted_within(tagged("犬", 9), all),
                     painted_within(tagged("猫", 0), all) + 50);
}
END_TEST

START_TEST(every_glyph_is_its_own_and_fits_its_extent) {
    dc_image *glyphs[128];
    for (int c = '!'; c <= '~'; c++) {
        const char text[] = {(char)c, '\0'};
        glyphs[c] = black_image(50, 50);
        dc_paint_lettering(glyphs[c], 5, 5, text, 20, (dc_colour){255, 255, 255});
        dc_rectangle extent = dc_lettering_extent(text, 20);
        int ink =
            painted_within(glyphs[c], (dc_rectangle){5, 5, 5 + extent.right, 5 + extent.bottom});
        ck_assert(dc_can_letter(text) && ink > 0);
        ck_assert_int_eq(ink, painted_within(glyphs[c], (dc_rectangle){0, 0, 50, 50}));
        for (int other = '!'; other < c; other++) ck_assert(!are_equal(glyphs[c], glyphs[other]));
    }
}
END_TEST

START_TEST(twenty_classes_have_colours_far_apart) {
    for (int i = 0; i < 20; i++) {
        for (int j = 0; j < i; j++) {
            dc_colour a = dc_class_colour(i), b = dc_class_colour(j);
            ck_assert_int_gt(abs(a.r - b.r) + abs(a.g - b.g) + abs(a.b - b.b), 50);
        }
    }
}
END_TEST

/* The line is tried as a row and as a column. */
static void expect_resized(const uint8_t *line, int count, const uint8_t *expected, int wanted) {
    for (int upright = 0; upright < 2; upright++) {
        dc_image *from = black_image(upright ? 1 : count, upright ? count : 1);
        dc_image *to = black_image(1, 1);
        for (int i = 0; i < count; i++) from->pixels[3 * i + 1] = line[i];
        dc_image_resize(test_ctx(), to, from, upright ? 1 : wanted, upright ? wanted : 1);
        test_expect_ok();
        for (int i = 0; i < wanted; i++) ck_assert_int_eq(to->pixels[3 * i + 1], expected[i]);
    }
}

START_TEST(resizing_matches_hand_worked_values) {
    expect_resized((uint8_t[]){0, 100}, 2, (uint8_t[]){0, 25, 75, 100}, 4);
    /* At half size the weights are 1, 3, 3, 1, less the one beyond the edge. */
    expect_resized((uint8_t[]){0, 70, 140, 210}, 4, (uint8_t[]){50, 160}, 2);
    expect_resized((uint8_t[]){9, 255, 0}, 3, (uint8_t[]){9, 255, 0}, 3);
}
END_TEST

START_TEST(pictures_decode_to_what_was_drawn) {
    dc_ctx *ctx = test_ctx();
    dc_image *image = tagged("cat", 1), *back = black_image(1, 1);
    size_t size;
    void *png = test_defer(free, dc_image_encode(ctx, image, DC_PICTURE_PNG, 0, &size));
    ck_assert_int_eq(dc_image_decode(ctx, back, "png", png, size, DC_EXIF_APPLY), DC_OK);
    ck_assert(are_equal(image, back));
    dc_image_save(ctx, image, test_path("a.PNG"));
    ck_assert_mem_eq(test_defer(free, dc_file_read(ctx, test_path("a.PNG"), size, NULL)), png,
                     size);

    dc_paint_rectangle(image, (dc_rectangle){0, 0, 300, 60}, (dc_colour){200, 100, 50});
    void *jpeg = test_defer(free, dc_image_encode(ctx, image, DC_PICTURE_JPEG, 90, &size));
    ck_assert_mem_eq(jpeg, "\xFF\xD8", 2);
    ck_assert_int_eq(dc_image_decode(ctx, back, "jpeg", jpeg, size, DC_EXIF_APPLY), DC_OK);
    for (int c = 0; c < 3; c++) ck_assert_int_le(abs(back->pixels[c] - image->pixels[c]), 2);
}
END_TEST

START_TEST(a_full_disk_is_an_error) {
    uint8_t pixel[3] = {0};
    dc_image_save(test_ctx(), &(dc_image){.width = 1, .height = 1, .pixels = pixel}, "/dev/full");
    test_expect_error("/dev/full: cannot write");
}
END_TEST

TEST_SUITE(draw, TEST_ONLY_IF(!test_on_windows, a_full_disk_is_an_error),
           a_frame_lies_just_inside_its_box_and_the_image,
           a_tag_keeps_clear_of_the_edge_and_of_other_tags,
           names_outside_the_font_stay_recognisable, every_glyph_is_its_own_and_fits_its_extent,
           twenty_classes_have_colours_far_apart, resizing_matches_hand_worked_values,
           pictures_decode_to_what_was_drawn)
