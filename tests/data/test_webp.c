#include "samples.h"

/* tools/oracles/fuzz_image_seeds.py has Pillow write these. Byte i of their 5 x 3 pixels is 5 i. */
#define SEEDS "tests/fuzz/seeds/image/"

#ifdef DC_WITH_WEBP
#include <stdlib.h>

static void release(void *image) {
    dc_image_release(image);
}

static const dc_image *try_read(const char *path) {
    dc_image *image = test_defer(release, test_alloc(1, sizeof *image));
    if (dc_image_read(test_ctx(), image, path, DC_EXIF_APPLY) != DC_OK) release(image);
    return image;
}

START_TEST(lossless_lossy_and_clear_pixels_give_rgb) {
    const char *const paths[] = {SEEDS "lossless.webp", SEEDS "clear.webp", SEEDS "lossy.webp"};
    for (int f = 0; f < DC_COUNT(paths); f++) {
        const dc_image *image = try_read(paths[f]);
        test_expect_ok();
        ck_assert(image->width == 5 && image->height == 3);
        for (int i = 0; i < 45; i++)
            ck_assert_int_le(abs(image->pixels[i] - 5 * i), f == 2 ? 4 : 0);
    }
}
END_TEST

/* The first pixel of the last stored row comes first. */
START_TEST(exif_turns_the_pixels) {
    const dc_image *image = try_read(SEEDS "turned.webp");
    ck_assert_int_eq(image->width, 3);
    ck_assert_int_eq(image->pixels[0], 150);
}
END_TEST

START_TEST(animations_and_cut_files_are_named) {
    try_read(SEEDS "animated.webp");
    test_expect_error("this WebP is an animation");
    const char *cut = sample_cut("cut.webp", SEEDS "lossy.webp", 10);
    dc_image_info info;
    ck_assert_int_eq(dc_image_probe(test_ctx(), cut, &info), DC_OK);
    ck_assert(!info.ends_well);
    try_read(cut);
    test_expect_error("cut.webp: cannot decode the WebP: the file is cut short");
}
END_TEST

TEST_SUITE(webp, lossless_lossy_and_clear_pixels_give_rgb, exif_turns_the_pixels,
           animations_and_cut_files_are_named)
#else
START_TEST(a_build_without_libwebp_names_the_package) {
    ck_assert(dc_image_probe(test_ctx(), SEEDS "lossy.webp", &(dc_image_info){0}));
    test_expect_error("install libwebp-dev");
}
END_TEST

TEST_SUITE(webp, a_build_without_libwebp_names_the_package)
#endif
