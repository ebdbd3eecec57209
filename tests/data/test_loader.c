#include "samples.h"

#include <stdlib.h>

#include "base/random.h"
#include "data/loader/loader.h"

enum { LIST_SIZE = 50 };

START_TEST(geometry_follows_the_tighter_limit) {
    static const int cases[][6] = {
        {500, 375, 800, 600, 800, 608},
        {353, 500, 600, 850, 608, 864},
        {2000, 401, 1000, 201, 1024, 224}, /* 200.5 rounds up */
        {5000, 1, 1000, 1, 1024, 32},
    };
    for (int i = 0; i < DC_COUNT(cases); i++) {
        dc_geometry g = dc_transform_geometry(&(dc_transform){1000, 600, 0, .pad_divisor = 32},
                                              cases[i][0], cases[i][1], i);
        int got[] = {g.source_width,   g.source_height, g.resized_width,
                     g.resized_height, g.padded_width,  g.padded_height};
        for (int j = 0; j < DC_COUNT(got); j++) ck_assert_int_eq(got[j], cases[i][j]);
        ck_assert(!g.flip);
    }
    dc_transform unpadded = {600, 1000, 0.25, .pad_divisor = 0};
    ck_assert_int_eq(dc_transform_geometry(&unpadded, 500, 375, 0).padded_height, 600);
    int flips = 0;
    for (int key = 0; key < 4000; key++) flips += dc_transform_geometry(&unpadded, 9, 9, key).flip;
    ck_assert_int_lt(abs(flips - 1000), 110); /* 4 sigma */
}
END_TEST

START_TEST(boxes_round_as_in_mmdetection) {
    /* From mmdetection 3.3's HorizontalBoxes: rescale_, then flip_. */
    const float expected[2][4] = {{79.8866806f, 406.300018f, 331.444763f, 630.700012f},
                                  {268.555237f, 406.300018f, 520.113342f, 630.700012f}};
    for (int flip = 0; flip < 2; flip++) {
        dc_geometry g =
            dc_transform_geometry(&(dc_transform){1000, 600, flip, .pad_divisor = 32}, 353, 500, 0);
        float box[4] = {47, 239, 195, 371};
        dc_transform_box(&g, box);
        for (int i = 0; i < 4; i++) ck_assert_float_eq(box[i], expected[flip][i]);
    }
}
END_TEST

/* Image 0 has one target, which passes two edges. Image 1 has none. Image 2 has no file. */
static dc_dataset *open_set(void) {
    sample_jpeg("0.jpg", 64, 48);
    sample_exif_jpeg("1.jpg", 48, 32, 6);
    return sample_open(sample_coco("{'id':0,'file_name':'0.jpg'},{'id':1,'file_name':'1.jpg'},"
                                   "{'id':2,'file_name':'2.jpg'}",
                                   "{'id':1},{'id':2}",
                                   "{'image_id':0,'category_id':1,'bbox':[1,1,5,5],'iscrowd':1},"
                                   "{'image_id':0,'category_id':2,'bbox':[-4,10,14,50]}"),
                       NULL);
}

static void free_loader(void *loader) {
    dc_loader_free(loader);
}

static dc_loader *start(const dc_dataset *set, dc_loader_options options) {
    options.transform = (dc_transform){128, 96, 0.5, .pad_divisor = 32};
    dc_loader *loader;
    if (dc_loader_new(test_ctx(), &loader, set, &options) != DC_OK) ck_assert_ptr_null(loader);
    return test_defer(free_loader, loader);
}

static void expect_sample(const dc_sample *sample, int index, uint64_t key) {
    ck_assert_int_eq(sample->index, index);
    ck_assert_uint_eq(sample->key, key);
    ck_assert_int_eq(sample->image.width, index ? 32 : 64);
    ck_assert_int_eq(sample->geometry.resized_width, index ? 85 : 128);
    ck_assert_int_eq(sample->image.pixels[index ? 2 : 0] > 250, true); /* blue, or red */
    ck_assert_int_eq(sample->target_count, index ? 0 : 1);
    if (index) return;
    const float boxes[2][4] = {{0, 20, 20, 96}, {108, 20, 128, 96}};
    ck_assert_mem_eq(sample->boxes, boxes[sample->geometry.flip], sizeof boxes[0]);
    ck_assert_int_eq(sample->labels[0], 1);
}

START_TEST(batches_depend_on_neither_workers_nor_the_start) {
    const dc_dataset *set = open_set();
    int indices[LIST_SIZE], positions[LIST_SIZE];
    for (int i = 0; i < LIST_SIZE; i++) indices[i] = (int)(dc_random_key(1, i) % 2);
    for (int i = 0; i < LIST_SIZE; i++) positions[i] = 100 + i;
    for (int run = 0; run < 16; run++) {
        int size = run & 1 ? 3 : 1, position = run & 2 ? 7 : 0, flips = 0;
        dc_loader *loader = start(set, (dc_loader_options){indices, LIST_SIZE, .start = position,
                                                           .positions = positions, .key = 5,
                                                           .batch_size = size, .workers = run / 4});
        for (dc_batch batch; dc_loader_next(test_ctx(), loader, &batch);) {
            ck_assert_int_eq(batch.count, DC_MIN(size, LIST_SIZE - position));
            for (int i = 0; i < batch.count; i++, position++) {
                expect_sample(&batch.samples[i], indices[position],
                              dc_random_key(5, 100 + position));
                flips += batch.samples[i].geometry.flip;
            }
        }
        test_expect_ok();
        ck_assert_int_eq(position, LIST_SIZE);
        ck_assert(flips > 10 && flips < 40);
    }
}
END_TEST

START_TEST(an_error_waits_for_its_turn) {
    dc_dataset *set = open_set();
    set->images[1].decoding.ignore_exif = true;
    set->images[1].width = 0; /* the size as it is stored is not known */
    for (int workers = 0; workers < 4; workers++) {
        dc_loader *loader =
            start(set, (dc_loader_options){.count = 3, .batch_size = 2, .workers = workers});
        dc_batch batch;
        ck_assert(dc_loader_next(test_ctx(), loader, &batch));
        ck_assert_int_eq(batch.samples[1].image.width, 48);
        ck_assert(!dc_loader_next(test_ctx(), loader, &batch));
        ck_assert_int_eq(dc_ctx_status(test_ctx()), DC_ERR_IO);
        test_expect_error("2.jpg: cannot open");
    }
}
END_TEST

START_TEST(a_loader_may_end_early_and_checks_its_options) {
    const dc_dataset *set = open_set();
    const int *zeros = test_alloc(LIST_SIZE, sizeof(int));
    dc_loader *loader =
        start(set, (dc_loader_options){zeros, LIST_SIZE, .batch_size = 1, .workers = 2});
    dc_batch batch;
    ck_assert(
        dc_loader_next(test_ctx(), loader, &batch)); /* it is freed with its workers waiting */
    start(set, (dc_loader_options){.count = 4, .batch_size = 1});
    test_expect_error("has no image 3");
    start(set, (dc_loader_options){.count = 2, .start = 3, .batch_size = 1});
    test_expect_error("from position 3 of 2");
}
END_TEST

TEST_SUITE(loader, geometry_follows_the_tighter_limit, boxes_round_as_in_mmdetection,
           batches_depend_on_neither_workers_nor_the_start, an_error_waits_for_its_turn,
           a_loader_may_end_early_and_checks_its_options)
