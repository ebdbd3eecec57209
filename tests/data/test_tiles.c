#include "data/dataset/tiles.h"

#include <png.h>
#include <stdlib.h>

#include "data/loader/loader.h"
#include "samples.h"

#define BOX(box) "{'image_id':1,'category_id':1,'bbox':[" box "]"

static void free_tiles(void *tiles) {
    dc_tiles_free(tiles);
}

/* A grey image whose pixel (x, y) is x + 3 y, in 8 bits. Its tiles are 40 x 32. */
static dc_dataset *tiles_of(int width, int height, const char *objects, bool keep_empty,
                            int cache_mib) {
    uint8_t *pixels = test_alloc(width, height);
    for (int i = 0; i < width * height; i++) pixels[i] = (uint8_t)(i % width + 3 * (i / width));
    sample_png("a.png", width, height, PNG_COLOR_TYPE_GRAY, 8, false, pixels);
    dc_dataset *whole =
        sample_open(sample_coco("{'id':1,'file_name':'a.png'}", "{'id':1,'name':'a'}", objects),
                    &(dc_dataset_options){.with_masks = strstr(objects, "segmentation")});
    ck_assert_int_eq(dc_dataset_check_images(test_ctx(), whole), DC_OK);
    const dc_tiling tiling = {{40, 32}, 0.25, .cache_mib = cache_mib};
    return test_defer(free_tiles, dc_tiles_new(test_ctx(), whole, NULL, &tiling, keep_empty));
}

START_TEST(tiles_cover_the_image_and_share_enough) {
    const dc_tiling tiling = {{50, 50}, .overlap = 0.2};
    for (int length = 1; length < 400; length++) {
        const dc_tile_axis a = dc_tile_axis_of(&tiling, 0, length);
        ck_assert_int_eq(dc_tile_start(a, a.count - 1) + a.side, length);
        ck_assert(a.count == 1 || 50 + 40 * (a.count - 2) < length); /* one fewer would not do */
        for (int i = 1; i < a.count; i++)
            ck_assert_int_le(dc_tile_start(a, i) - dc_tile_start(a, i - 1), 40);
    }
}
END_TEST

/* The tiles start at 0, 30 and 60. The first box leaves a fifth of itself in the second tile, and
 * the long one leaves 6 pixels in the first. */
START_TEST(a_tile_has_the_parts_that_it_shows_enough_of) {
    const dc_dataset *tiles = tiles_of(
        100, 32, BOX("22,2,10,5") "}," BOX("34,10,70,5") "}," BOX("1,1,9,9") ",'iscrowd':1}", false,
        0);
    expect_objects(tiles, "1/a 22 2 10 5;1/a 34 10 6 5;1/a 4 10 36 5;1/a 0 10 40 5;");
}
END_TEST

/* Of 12 x 4 tiles, the box is in 8 x 1. */
START_TEST(one_empty_tile_stays_for_four_others) {
    ck_assert_int_eq(tiles_of(370, 104, BOX("0,0,240,9") "}", false, 0)->image_count, 8 + 2);
    ck_assert_int_eq(tiles_of(370, 104, BOX("0,0,240,9") "}", true, 0)->image_count, 48);
}
END_TEST

static void free_loader(void *loader) {
    dc_loader_free(loader);
}

static void expect_pixels(const dc_dataset *tiles, int workers) {
    dc_loader *loader;
    const dc_loader_options options = {
        .count = 6, .batch_size = 6, .workers = workers, .transform = {40, .short_side = 32}};
    ck_assert_int_eq(dc_loader_new(test_ctx(), &loader, tiles, &options), DC_OK);
    dc_batch batch;
    if (!dc_loader_next(test_ctx(), test_defer(free_loader, loader), &batch)) return;
    for (int tile = 0; tile < 6; tile++) {
        const dc_image *image = &batch.samples[tile].image;
        ck_assert(image->width == 40 && image->height == 32);
        int wrong = 0;
        for (int i = 0; i < 40 * 32; i++)
            wrong += image->pixels[3 * i] !=
                     (uint8_t)(tile % 3 * 30 + i % 40 + 3 * (tile / 3 * 18 + i / 40));
        ck_assert_int_eq(wrong, 0);
    }
}

START_TEST(a_file_is_decoded_once_if_there_is_room) {
    for (int cache_mib = 0; cache_mib < 2; cache_mib++) {
        const dc_dataset *tiles = tiles_of(100, 50, "", true, cache_mib);
        expect_pixels(tiles, 3);
        test_expect_ok();
        ck_assert(dc_os_unlink(test_path("a.png")));
        expect_pixels(tiles, 0);
        if (!cache_mib) test_expect_error("a.png");
        test_expect_ok();
    }
}
END_TEST

/* The last tile starts at (60, 18). */
START_TEST(a_mask_is_cut_with_its_tile) {
    const dc_dataset *tiles = tiles_of(
        100, 50, BOX("50,10,20,40") ",'segmentation':[[50,10,70,10,70,50,50,50]]}", true, 0);
    const dc_dataset_image *last = &tiles->images[5];
    dc_mask mask = {0};
    dc_object_mask(test_ctx(), tiles, last, &tiles->objects[last->first_object], &mask);
    ck_assert(mask.width == 40 && mask.height == 32 && mask.count == 2);
    ck_assert(mask.edges[0] == 0 && mask.edges[1] == 10 * 32);
    dc_mask_release(&mask);
}
END_TEST

START_TEST(shrinking_averages) {
    uint8_t pixels[4 * 2 * 3];
    for (int i = 0; i < DC_COUNT(pixels); i++) pixels[i] = (uint8_t)(10 * i);
    dc_image small = {0};
    ck_assert(dc_image_shrink(test_ctx(), &small, &(dc_image){pixels, 4, .height = 2}, 2, 1));
    ck_assert_mem_eq(small.pixels, ((uint8_t[]){75, 85, 95, 135, 145, 155}), 6);
    dc_image_release(&small);
}
END_TEST

TEST_SUITE(tiles, tiles_cover_the_image_and_share_enough,
           a_tile_has_the_parts_that_it_shows_enough_of, one_empty_tile_stays_for_four_others,
           a_file_is_decoded_once_if_there_is_room, a_mask_is_cut_with_its_tile, shrinking_averages)
