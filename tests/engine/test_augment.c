/* Mosaics, quarter turns and flips, from their config keys to what the device is given.
 * tools/oracles/augment_cases.py wrote the fixtures. */
#include "data/samples.h"
#include "tiny.h"

#include <cJSON.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/os/file.h"
#include "base/random.h"
#include "base/text/text.h"
#include "draw/draw.h"
#include "engine/run/batch_inputs.h"
#include "engine/train/stepper.h"
#include "engine/train/training_data.h"
#include "support/tensors.h"

#define TRAIN "data.train_transforms."

static dc_dataset *open_with_masks(const char *labels) {
    dc_dataset *set = sample_open(labels, &(dc_dataset_options){.with_masks = true});
    ck_assert(dc_dataset_check_images(test_ctx(), set) == DC_OK);
    ck_assert(dc_dataset_check_masks(test_ctx(), set) == DC_OK);
    return set;
}

/* A batch, as read back from the device. */

enum { ROOM_BOXES = 12, ROOM_BYTES = 1 << 16, MOST_IMAGES = 2 };

typedef struct {
    dc_feed *feed;
    dc_batch_room room;
    int height, width, channels;
    const float *pixels;
    dc_frame frames[MOST_IMAGES];
    int32_t counts[MOST_IMAGES], labels[MOST_IMAGES][ROOM_BOXES];
    float boxes[MOST_IMAGES][ROOM_BOXES][4];
    uint32_t words[MOST_IMAGES * ROOM_BYTES / sizeof(uint32_t)];
} view;

static void free_feed(void *feed) {
    dc_feed_free(feed);
}

static view *new_view(int batch_size) {
    view *v = test_alloc(1, sizeof *v);
    v->room = (dc_batch_room){batch_size, ROOM_BOXES, ROOM_BYTES};
    v->feed = test_defer(free_feed, dc_batch_feed_new(test_device(DC_F32), v->room));
    return v;
}

static void look_at(view *v, dc_batch batch) {
    v->height = v->width = 0;
    for (int i = 0; i < batch.count; i++) {
        ck_assert_uint_le(dc_sample_bytes(&batch.samples[i]), ROOM_BYTES);
        v->height = DC_MAX(v->height, batch.samples[i].geometry.padded_height);
        v->width = DC_MAX(v->width, batch.samples[i].geometry.padded_width);
    }
    dc_batch_send(test_ctx(), v->feed, v->room, batch, &(dc_colour_jitter){0});
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *y = dc_preprocess(t, dc_input(t, dc_feed_buffer(v->feed, DC_INPUT_PIXELS)),
                                 dc_input(t, dc_feed_buffer(v->feed, DC_INPUT_FRAMES)), v->height,
                                 v->width, &(dc_normalisation){.std = {1, 1, 1}});
    v->channels = y->spec.dim[3];
    v->pixels = test_read(t, y);
    void *const parts[] = {[DC_INPUT_FRAMES] = v->frames,
                           [DC_INPUT_TRUTH_COUNT] = v->counts,
                           [DC_INPUT_TRUTH_LABEL] = v->labels,
                           [DC_INPUT_TRUTH_XYXY] = v->boxes,
                           [DC_INPUT_PIXELS] = v->words};
    for (int i = DC_INPUT_FRAMES; i < DC_BATCH_INPUTS; i++)
        dc_buffer_read(dc_feed_buffer(v->feed, i), parts[i]);
    test_expect_ok();
}

static const float *pixel_at(const view *v, int image, int x, int y) {
    return v->pixels + ((image * v->height + y) * v->width + x) * v->channels;
}

static bool is_in_mask(const view *v, int image, int object, int x, int y) {
    const uint32_t *words = v->words + v->frames[image].first_mask_word;
    return dc_bitmap_at(words, ((const dc_bitmap *)words)[object], x, y);
}

static void free_loader(void *loader) {
    dc_loader_free(loader);
}

static dc_loader *start(const dc_dataset *set, const dc_loader_options *options) {
    dc_loader *loader;
    ck_assert(dc_loader_new(test_ctx(), &loader, set, options) == DC_OK);
    return test_defer(free_loader, loader);
}

/* Against mmdetection, OpenCV and NumPy */

static double number(const cJSON *object, const char *key) {
    return cJSON_GetNumberValue(cJSON_GetObjectItem(object, key));
}

static int hex_byte(const cJSON *object, const char *key, int at) {
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItem(object, key)) + 2 * at;
    return (int)strtol((char[]){text[0], text[1], 0}, NULL, 16);
}

/* Looks for a key that draws the images in order, and that turns them as the case does. */
static void find_key(dc_loader_options *o, int turns) {
    for (;; o->key++) {
        int indices[DC_MOSAIC_IMAGES], count = dc_loader_images(o, 0, indices);
        bool to_the_right = dc_loader_geometry(o, 0, 9, 9).flip != (o->transform.flip_ratio > 0);
        if (to_the_right == (turns < 0) &&
            (count == 1 || (indices[1] == 1 && indices[2] == 2 && indices[3] == 3)))
            return;
    }
}

static void expect_case(const dc_dataset *set, view *v, const cJSON *c) {
    float centre = (float)number(c, "centre");
    int turns = (int)number(c, "turns");
    dc_loader_options options = {
        .count = DC_MOSAIC_IMAGES,
        .batch_size = 1,
        .transform = {36, 24, number(c, "flip"), .vertical_flip_ratio = number(c, "vertical_flip"),
                      .turn_ratio = abs(turns),
                      .mosaic = {centre > 0, {0.5f, 0.5f}, .centres = {centre, centre}}}};
    find_key(&options, turns);
    dc_batch batch;
    ck_assert(dc_loader_next(test_ctx(), start(set, &options), &batch));
    look_at(v, batch);
    ck_assert(v->width == number(c, "width") && v->height == number(c, "height"));
    const cJSON *boxes = cJSON_GetObjectItem(c, "boxes");
    ck_assert_int_eq(4 * v->counts[0], cJSON_GetArraySize(boxes));
    for (int i = 0; i < 4 * v->counts[0]; i++)
        ck_assert_double_eq_tol(v->boxes[0][i / 4][i % 4],
                                cJSON_GetNumberValue(cJSON_GetArrayItem(boxes, i)), 1e-4);
    for (int at = 0; at < v->width * v->height; at++) {
        int x = at % v->width, y = at / v->width, masks = 0;
        for (int i = 0; i < v->counts[0]; i++) masks |= is_in_mask(v, 0, i, x, y) << i;
        if (masks != hex_byte(c, "masks", at)) ck_abort_msg("the masks differ at %d, %d", x, y);
        for (int i = 0; i < 3; i++)
            if (pixel_at(v, 0, x, y)[i] != (float)hex_byte(c, "pixels", 3 * at + i))
                ck_abort_msg("the pixels differ at %d, %d", x, y);
    }
}

static void free_json(void *json) {
    cJSON_Delete(json);
}

START_TEST(pixels_boxes_and_masks_equal_the_oracles) {
    const dc_dataset *set = open_with_masks("tests/fixtures/augment/labels.json");
    size_t size;
    char *text = dc_file_read(test_ctx(), "tests/fixtures/augment/cases.json", 1 << 20, &size);
    const cJSON *cases = test_defer(free_json, cJSON_Parse(test_defer(free, text))), *c;
    ck_assert_int_eq(cJSON_GetArraySize(cases), 8);
    view *v = new_view(1);
    cJSON_ArrayForEach (c, cases) expect_case(set, v, c);
}
END_TEST

/* The piece shows the right half of a 100 x 100 image, at (10, 20). */
START_TEST(slivers_are_dropped_and_small_boxes_are_not) {
    const dc_mosaic *mosaic = &tiny_setup(TRAIN "mosaic={}")->settings.train.transform.mosaic;
    const dc_geometry piece = {100, 100, 100, 100, 50, 0, 50, 100, .x = 10, .y = 20};
    static const struct {
        double x, w;
        float x1, x2; /* 0 if it is dropped */
    } cases[] = {
        {60, 1, 20, 21},      /* small, but whole */
        {48, 4.5, 10, 12.5f}, /* 2.5 pixels are left */
        {49, 2.5, 0, 0},      /* 1.5 are */
        {0, 56, 10, 16},      /* 10.7% is left */
        {0, 55, 0, 0},        /* 9.1% is */
        {-900, 956, 10, 16},  /* what was never in the image does not count */
        {10, 40, 0, 0},
    };
    for (int i = 0; i < DC_COUNT(cases); i++) {
        float box[4];
        bool kept =
            dc_mosaic_object(mosaic, &piece, &(dc_object){cases[i].x, 5, cases[i].w, .h = 1}, box);
        ck_assert_int_eq(kept, cases[i].x2 > 0);
        if (kept) test_expect_values(box, (float[]){cases[i].x1, 25, cases[i].x2, 26}, 4, 0);
    }
}
END_TEST

/* Painted objects. Each has a channel, which is its label: that is IN_MASK in its mask, which is
 * an L, and IN_BOX in the rest of its box. Blue tells the images apart. */

enum { PAINTED = 6, OBJECTS = 2, IN_BOX = 100, IN_MASK = 255, REACH = 2, TEXT_SIZE = 4096 };

static void paint_object(dc_image *image, int number, int label, char *annotations) {
    uint64_t key = dc_random_key(number, label);
    int w = 16 + (int)(dc_random_key(key, 0) % 12), h = 16 + (int)(dc_random_key(key, 1) % 12);
    int x = (int)(dc_random_key(key, 2) % (image->width - w + 1));
    int y = (int)(dc_random_key(key, 3) % (image->height - h + 1));
    int notch_x = x + w / 3, notch_y = y + h / 2;
    for (int i = y; i < y + h; i++)
        for (int j = x; j < x + w; j++)
            image->pixels[3 * (i * image->width + j) + label] =
                j >= notch_x && i < notch_y ? IN_BOX : IN_MASK;
    dc_append(annotations, TEXT_SIZE,
              "%s{'image_id':%d,'category_id':%d,'bbox':[%d,%d,%d,%d],"
              "'segmentation':[[%d,%d,%d,%d,%d,%d,%d,%d,%d,%d,%d,%d]]}",
              *annotations ? "," : "", number, label, x, y, w, h, x, y, notch_x, y, notch_x,
              notch_y, x + w, notch_y, x + w, y + h, x, y + h);
}

static dc_dataset *paint_set(void) {
    static const int sizes[PAINTED][2] = {{64, 48}, {57, 33}, {40, 61},
                                          {48, 48}, {70, 45}, {35, 50}};
    char images[TEXT_SIZE] = "", annotations[TEXT_SIZE] = "";
    for (int n = 0; n < PAINTED; n++) {
        int area = sizes[n][0] * sizes[n][1];
        dc_image image = {test_alloc(area, 3), sizes[n][0], sizes[n][1], 0};
        for (int i = 0; i < area; i++) image.pixels[3 * i + 2] = (uint8_t)(10 * n);
        for (int label = 0; label < OBJECTS; label++) paint_object(&image, n, label, annotations);
        dc_image_save(test_ctx(), &image, test_path("%d.png", n));
        dc_append(images, sizeof images, "%s{'id':%d,'file_name':'%d.png'}", n ? "," : "", n, n);
    }
    return open_with_masks(sample_coco(images, "{'id':0},{'id':1}", annotations));
}

/* Whether a pixel is well away from every edge, where resizing blurs. */
static bool is_calm(const view *v, int image, int x, int y) {
    const float *own = pixel_at(v, image, x, y);
    for (int i = y - REACH; i <= y + REACH; i++)
        for (int j = x - REACH; j <= x + REACH; j++) {
            const float *other = pixel_at(v, image, j, i);
            if (other[0] != own[0] || other[1] != own[1] || other[2] != own[2]) return false;
        }
    return true;
}

/* What the boxes and the masks say that a pixel's channel is. */
static int paint_at(const view *v, int image, int label, int x, int y) {
    int paint = 0;
    for (int i = 0; i < v->counts[image]; i++) {
        const float *box = v->boxes[image][i];
        if (v->labels[image][i] != label) continue;
        bool in_box = box[0] < x + 0.5 && x + 0.5 < box[2] && box[1] < y + 0.5 && y + 0.5 < box[3];
        if (is_in_mask(v, image, i, x, y)) return in_box ? IN_MASK : -1;
        if (in_box) paint = IN_BOX;
    }
    return paint;
}

/* Returns how many of the pixels that it checked were in an object. */
static int expect_covered(const view *v, int image, int steps) {
    const dc_frame *f = &v->frames[image];
    int painted = 0;
    for (int i = 0; i < v->counts[image]; i++) {
        const float *box = v->boxes[image][i];
        ck_assert(0 <= box[0] && box[0] < box[2] && box[2] <= f->width);
        ck_assert(0 <= box[1] && box[1] < box[3] && box[3] <= f->height);
    }
    for (int y = REACH; y < f->height - REACH; y++)
        for (int x = REACH; x < f->width - REACH; x++) {
            if (!is_calm(v, image, x, y)) continue;
            const float *rgb = pixel_at(v, image, x, y);
            for (int label = 0; label < OBJECTS; label++) {
                int paint = rgb[2] == DC_MOSAIC_GREY ? 0 : (int)rgb[label];
                painted += paint > 0;
                if (paint_at(v, image, label, x, y) != paint)
                    ck_abort_msg("with steps %d, (%d, %d) is painted %d", steps, x, y, paint);
            }
        }
    return painted;
}

enum { SCALES = 1, FLIPS = 2, FLIPS_VERTICALLY = 4, TURNS = 8, CROPS = 16, MOSAICS = 32, ALL = 63 };

static dc_transform transform_with(int steps) {
    dc_transform t = {72,
                      56,
                      steps & FLIPS ? 0.5 : 0,
                      .pad_divisor = 8,
                      .vertical_flip_ratio = steps & FLIPS_VERTICALLY ? 0.5 : 0,
                      .turn_ratio = steps & TURNS ? 0.7 : 0};
    if (steps & SCALES) t.multiscale = (dc_multiscale){.ratios = {0.7f, 1.2f}};
    if (steps & CROPS) t.crop = (dc_crop){true, {0.5f, 0.6f}, .most = {0.9f, 1}};
    if (steps & MOSAICS) t.mosaic = (dc_mosaic){0.8, {0.5f, 1.3f}, .centres = {0, 1}};
    return t;
}

START_TEST(boxes_and_masks_cover_their_objects_under_every_combination) {
    const dc_dataset *set = paint_set();
    view *v = new_view(MOST_IMAGES);
    for (int steps = 0; steps <= ALL; steps++) {
        dc_loader_options options = {.count = PAINTED,
                                     .key = steps,
                                     .batch_size = MOST_IMAGES,
                                     .transform = transform_with(steps)};
        int painted = 0;
        dc_loader *loader = start(set, &options);
        for (dc_batch batch; dc_loader_next(test_ctx(), loader, &batch);) {
            look_at(v, batch);
            for (int i = 0; i < batch.count; i++) painted += expect_covered(v, i, steps);
        }
        test_expect_ok();
        ck_assert_int_gt(painted, 200);
    }
}
END_TEST

/* The draws */

START_TEST(draws_have_their_chances) {
    enum { DRAWS = 8000, IMAGES = 5 };
    const dc_setup *setup = tiny_setup(TRAIN "flip_ratio=0.5", TRAIN "vertical_flip_ratio=0.5",
                                       TRAIN "quarter_turn_ratio=0.5", TRAIN "mosaic.prob=0.25");
    const dc_selection partners = {(int[]){1, 2, 3, 4}, .count = 4};
    dc_loader_options o = {.count = 1,
                           .batch_size = 1,
                           .partners = &partners,
                           .transform = setup->settings.train.transform};
    int ways[8] = {0}, drawn[IMAGES] = {0}, right = 0, vertical = 0;
    for (o.key = 0; o.key < DRAWS; o.key++) {
        dc_geometry g = dc_loader_geometry(&o, 0, 9, 9);
        ways[g.flip + 2 * g.flip_vertical + 4 * g.transposed]++;
        int indices[DC_MOSAIC_IMAGES];
        for (int i = dc_loader_images(&o, 0, indices) - 1; i > 0; i--) drawn[indices[i]]++;
        right += dc_transform_geometry(&(dc_transform){9, 9, .turn_ratio = 0.25}, 9, 9, o.key).flip;
        vertical +=
            dc_transform_geometry(&(dc_transform){9, 9, .vertical_flip_ratio = 0.125}, 9, 9, o.key)
                .flip_vertical;
    }
    /* All are within 4 sigma. */
    for (int i = 0; i < 8; i++) ck_assert_int_lt(abs(ways[i] - DRAWS / 8), 119);
    ck_assert_int_lt(abs(right - DRAWS / 8), 119);
    ck_assert_int_lt(abs(vertical - DRAWS / 8), 119);
    ck_assert_int_eq(drawn[0], 0);
    for (int i = 1; i < IMAGES; i++) ck_assert_int_lt(abs(drawn[i] - DRAWS * 3 / 16), 178);
}
END_TEST

/* Training */

static void release_data(void *data) {
    dc_training_data_release(data);
}

static dc_training_data *open_data(const dc_setup *setup) {
    dc_training_data *data = test_defer(release_data, test_alloc(1, sizeof *data));
    dc_training_data_open(data, setup);
    test_expect_ok();
    return data;
}

typedef struct {
    int samples, mosaics, turned, empty, most_boxes;
} tally;

/* It steps too, if there is a stepper. */
static tally run_epoch(dc_training_data *data, int epoch, dc_stepper *stepper) {
    tally seen = {0};
    dc_loader *loader = dc_training_data_load(data, epoch, 0);
    for (dc_batch b; loader && dc_loader_next(test_ctx(), loader, &b);) {
        for (const dc_sample *s = b.samples; s < b.samples + b.count; s++) {
            ck_assert_int_eq(s->geometry.transposed, b.samples->geometry.transposed);
            seen.samples++;
            seen.mosaics += s->mosaic.on;
            seen.turned += s->geometry.transposed;
            seen.empty += !s->target_count;
            seen.most_boxes = DC_MAX(seen.most_boxes, s->target_count);
        }
        if (stepper) dc_stepper_step(stepper, b, 0);
    }
    dc_loader_free(loader);
    return seen;
}

START_TEST(mosaics_stop_for_the_last_epochs) {
    dc_training_data *data =
        open_data(tiny_setup(TRAIN "mosaic.off_last_epochs=2", "total_epochs=5"));
    for (int epoch = 1; epoch <= 5; epoch++)
        ck_assert_int_eq(run_epoch(data, epoch, NULL).mosaics, epoch <= 3 ? TINY_TRAIN_IMAGES : 0);
    test_expect_ok();
}
END_TEST

START_TEST(a_turned_crop_still_holds_a_box) {
    dc_training_data *data =
        open_data(tiny_setup(TRAIN "random_crop.crop_size=[1,1]", TRAIN "quarter_turn_ratio=1"));
    /* So small that the crop is seldom drawn on it, and is moved there. */
    for (int i = 0; i < data->set->object_count; i++)
        data->set->objects[i].w = data->set->objects[i].h = 2;
    tally seen = run_epoch(data, 1, NULL);
    ck_assert_int_eq(seen.turned, TINY_TRAIN_IMAGES);
    ck_assert_int_eq(seen.empty, 0);
}
END_TEST

static void free_stepper(void *stepper) {
    dc_stepper_free(stepper);
}

/* Only the wide images are used. The crop leaves them whole only when they are turned, and such a
 * mosaic shows all of its four images, each of which has one box. */
START_TEST(the_first_reservation_holds_mosaics_and_turns) {
    const dc_setup *setup =
        tiny_setup(TRAIN "mosaic={\"scale_range\": [0.5,0.5], \"center_range\": [0.5,0.5]}",
                   TRAIN "quarter_turn_ratio=0.5", TRAIN "img_scale=[128,96]",
                   TRAIN "random_crop.crop_size=[96,128]");
    dc_os_unlink(test_path("train/4.xml"));
    dc_os_unlink(test_path("train/8.xml"));
    dc_training_data *data = open_data(setup);
    dc_setup_start_weights(setup, data->set);
    dc_stepper *stepper =
        test_defer(free_stepper, dc_stepper_new(setup, data->set, &data->selection));
    test_expect_ok();
    size_t reserved = setup->device->allocated;
    tally all = {0};
    for (int epoch = 1; epoch <= 4; epoch++) {
        tally seen = run_epoch(data, epoch, stepper);
        all.turned += seen.turned;
        all.samples += seen.samples;
        all.most_boxes = DC_MAX(all.most_boxes, seen.most_boxes);
    }
    ck_assert_ptr_null(dc_stepper_take_losses(stepper).fault);
    test_expect_ok();
    ck_assert(all.turned > 0 && all.turned < all.samples);
    ck_assert_int_eq(all.most_boxes, DC_MOSAIC_IMAGES);
    if (!test_on_gpu) ck_assert_uint_eq(setup->device->allocated, reserved); /* graphs add to it */
}
END_TEST

/* Blue says which image each piece is, whatever the list says. */
START_TEST(a_batch_names_the_images_of_its_mosaics) {
    dc_training_data data = {tiny_setup(TRAIN "mosaic.prob=0.7", "grad_accum=2"),
                             .set = paint_set()};
    ck_assert(dc_dataset_select_training(test_ctx(), data.set, false, &data.selection) == DC_OK);
    test_defer(free, data.selection.indices);
    dc_loader *loader = dc_training_data_load(&data, 2, 1);
    test_defer(free, data.order.indices);
    test_defer(free_loader, loader);
    int mosaics = 0;
    for (int batch = 0; batch < 2; batch++) {
        dc_batch b;
        ck_assert(dc_loader_next(test_ctx(), loader, &b));
        char own[TEXT_SIZE] = "", others[TEXT_SIZE] = "", named[TEXT_SIZE] = "";
        for (const dc_sample *s = b.samples; s < b.samples + b.count; s++) {
            dc_append(own, sizeof own, "%s%d.png", *own ? ", " : "", s->image.pixels[2] / 10);
            for (int i = 1; i < dc_sample_image_count(s); i++)
                dc_append(others, sizeof others, "%s%d.png", *others ? ", " : ", in mosaics with ",
                          dc_sample_image(s, i)->pixels[2] / 10);
            mosaics += s->mosaic.on;
        }
        dc_append(own, sizeof own, "%s", others);
        dc_training_data_name_batch(&data, 1, batch, named, sizeof named);
        ck_assert_str_eq(named, own);
    }
    ck_assert_int_gt(mosaics, 0);
}
END_TEST

/* Image 1 is every mosaic's partner, and each piece is whole. */
START_TEST(a_lost_partner_is_an_error_or_a_blank) {
    dc_dataset *set = paint_set();
    dc_os_unlink(set->images[1].path);
    dc_loader_options options = {
        (int[20]){0},
        20,
        .batch_size = 1,
        .workers = 2,
        .transform = {64, 48, .mosaic = {1, {0.4f, 0.4f}, .centres = {0.5f, 0.5f}}},
        .partners = &(dc_selection){(int[]){1}, .count = 1}};
    dc_loader *loader;
    dc_batch batch;
    ck_assert(dc_loader_new(test_ctx(), &loader, set, &options) == DC_OK);
    bool loads = dc_loader_next(test_ctx(), loader, &batch);
    dc_loader_free(loader);
    ck_assert(!loads);
    test_expect_error("1.png");

    set->skip_bad_images = true;
    options.workers = 0;
    loader = start(set, &options);
    for (int i = 0; i < options.count; i++) {
        ck_assert(dc_loader_next(test_ctx(), loader, &batch));
        ck_assert_int_eq(batch.samples->target_count, OBJECTS);
        ck_assert_int_eq(dc_sample_image(batch.samples, 3)->pixels[0], 128);
    }
    expect_note("1.png");
    expect_note("a blank image stands in for it");
}
END_TEST

TEST_SUITE(augment, pixels_boxes_and_masks_equal_the_oracles,
           slivers_are_dropped_and_small_boxes_are_not,
           boxes_and_masks_cover_their_objects_under_every_combination, draws_have_their_chances,
           mosaics_stop_for_the_last_epochs, a_turned_crop_still_holds_a_box,
           the_first_reservation_holds_mosaics_and_turns, a_batch_names_the_images_of_its_mosaics,
           a_lost_partner_is_an_error_or_a_blank)
