/* The public functions that detect. cli/library has the threads and the leaks. */
#include "engine/tiny.h"
#include "support/tensors.h"

#include <detc/detc.h>
#include <stdlib.h>

#include "base/os/file.h"
#include "base/random.h"
#include "engine/infer/inference.h"
#include "engine/infer/tester.h"
#include "engine/setup/weights.h"
#include "eval/results.h"
#include "nn/state/state.h"

#define KEEP_ALL "model.rcnn_head.test_opts.score_thr=0"

enum { WIDTH = 53, HEIGHT = 37, GAP = 5 };

static const char mask_head[] =
    "model.rcnn_head.mask_head={\"conv_out_channels\": 8, \"roi_extractor_opts\": "
    "{\"output_size\": [3, 4], \"featmap_strides\": [4]}}";
static const char *const classes[] = {"blue", "green", "red"};

/* With drawn weights, which find plenty. It is saved as "model.pt". */
static dc_setup *save_model(dc_setup *setup) {
    dc_weights_initialise(setup->model, 1);
    dc_module_save(setup->model->root, NULL, test_path("model.pt"),
                   (dc_checkpoint_meta){.class_names = classes,
                                        .class_count = DC_COUNT(classes),
                                        .config = dc_config_text(setup->config)});
    test_expect_ok();
    return setup;
}

static dc_detector *open_detector(const char *const *overrides) {
    return dc_detector_open(test_ctx(), test_path("model.pt"), NULL, overrides,
                            test_on_gpu ? 0 : DC_CPU);
}

static void free_predictor(void *predictor) {
    dc_predictor_free(predictor);
}

/* It outlasts its detector. */
static dc_predictor *open_predictor(int batch_size) {
    dc_detector *detector = open_detector(NULL);
    dc_predictor *p = dc_predictor_new(test_ctx(), detector, batch_size);
    dc_detector_close(detector);
    test_expect_ok();
    return test_defer(free_predictor, p);
}

static uint8_t *noise(int size, int seed) {
    uint8_t *bytes = test_alloc(size, 1);
    for (int i = 0; i < size; i++) bytes[i] = (uint8_t)dc_random_key(seed, i);
    return bytes;
}

static bool agree(const dc_predictor *a, int i, const dc_predictor *b, int j) {
    size_t count = dc_found_count(a, i);
    ck_assert_uint_gt(count, 0);
    const void *x[] = {dc_found_boxes(a, i), dc_found_scores(a, i), dc_found_labels(a, i)};
    const void *y[] = {dc_found_boxes(b, j), dc_found_scores(b, j), dc_found_labels(b, j)};
    return (int)count == dc_found_count(b, j) && memcmp(x[0], y[0], 16 * count) == 0 &&
           memcmp(x[1], y[1], 4 * count) == 0 && memcmp(x[2], y[2], 4 * count) == 0;
}

static void expect_as_tested(dc_setup *setup) {
    save_model(setup);
    dc_dataset *set = dc_test_open(setup, test_path("model.pt"));
    dc_results tested = {0};
    dc_test(setup, set, &tested, NULL, NULL);
    dc_predictor *p = open_predictor(1);
    for (int i = 0; i < set->image_count; i++) dc_predictor_add_file(p, set->images[i].path);
    ck_assert_int_eq(dc_predict(p), DC_OK);

    const dc_result *r = tested.items;
    for (int image = 0; image < set->image_count; image++) {
        ck_assert_int_gt(dc_found_count(p, image), 0);
        for (int i = 0; i < dc_found_count(p, image); i++, r++) {
            const float *box = dc_found_boxes(p, image) + 4 * i;
            ck_assert_int_eq(r->image, image);
            ck_assert_int_eq(r->label, dc_found_labels(p, image)[i]);
            ck_assert_float_eq((float)r->score, dc_found_scores(p, image)[i]);
            ck_assert((float)r->x == box[0] && (float)r->w == box[2] - box[0]);
            ck_assert((float)r->y == box[1] && (float)r->h == box[3] - box[1]);
        }
    }
    ck_assert_ptr_eq(r, tested.items + tested.count);
    ck_assert_int_eq(dc_found_count(p, set->image_count), 0);
    ck_assert_ptr_null(dc_found_boxes(p, -1));
    dc_results_release(&tested);
    dc_dataset_free(set);
}

START_TEST(it_finds_what_the_tester_does) {
    expect_as_tested(tiny_setup(KEEP_ALL));
}
END_TEST

/* Squares are all resized alike, so a batch pads none of them. */
START_TEST(a_batch_keeps_the_order_of_its_images) {
    save_model(tiny_setup(KEEP_ALL, "precision=fp32"));
    dc_predictor *alone = open_predictor(1), *batched = open_predictor(3);
    enum { IMAGES = 8 };
    for (int i = 0; i < IMAGES; i++) {
        int side = 20 + 10 * i;
        const uint8_t *pixels = noise(side * side * 3, i);
        dc_predictor_add_pixels(alone, pixels, side, side, 0, DC_PIXELS_RGB);
        dc_predictor_add_pixels(batched, pixels, side, side, 0, DC_PIXELS_RGB);
    }
    ck_assert(dc_predict(alone) == DC_OK && dc_predict(batched) == DC_OK);
    for (int i = 0; i < IMAGES; i++) {
        ck_assert_float_eq_tol(dc_found_scores(batched, i)[0], dc_found_scores(alone, i)[0], 1e-5f);
        for (int j = 0; j < 4; j++)
            ck_assert_float_eq_tol(dc_found_boxes(batched, i)[j], dc_found_boxes(alone, i)[j],
                                   .01f);
    }
    ck_assert_int_eq(dc_found_count(batched, IMAGES), 0);
}
END_TEST

/* `order` spells a pixel's bytes. Rows end in a gap of noise. */
static void add_as(dc_predictor *p, const uint8_t *rgb, const char *order, dc_pixel_format format,
                   bool bottom_up) {
    static const char colours[] = "RGB";
    int size = (int)strlen(order), stride = WIDTH * size + GAP;
    uint8_t *top = noise(HEIGHT * stride, 9) + (bottom_up ? (HEIGHT - 1) * stride : 0);
    if (bottom_up) stride = -stride;
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        for (int c = 0; c < size; c++)
            if (order[c] != 'A')
                top[i / WIDTH * stride + i % WIDTH * size + c] =
                    rgb[3 * i + (strchr(colours, order[c]) - colours)];
    ck_assert_int_eq(dc_predictor_add_pixels(p, top, WIDTH, HEIGHT, stride, format), DC_OK);
}

START_TEST(every_layout_of_an_image_gives_the_same) {
    save_model(tiny_setup(KEEP_ALL));
    dc_predictor *p = open_predictor(1);
    uint8_t *rgb = noise(WIDTH * HEIGHT * 3, 0);
    dc_predictor_add_pixels(p, rgb, WIDTH, HEIGHT, 0, DC_PIXELS_RGB);
    add_as(p, rgb, "RGB", DC_PIXELS_RGB, false);
    add_as(p, rgb, "BGR", DC_PIXELS_BGR, false);
    add_as(p, rgb, "RGBA", DC_PIXELS_RGBA, false);
    add_as(p, rgb, "BGRA", DC_PIXELS_BGRA, true);
    dc_predictor_add_pixels(p, rgb, WIDTH, HEIGHT, 0, DC_PIXELS_BGR);
    for (int i = 0; i < WIDTH * HEIGHT * 3; i++) rgb[i] = rgb[i - i % 3];
    dc_predictor_add_pixels(p, rgb, WIDTH, HEIGHT, 0, DC_PIXELS_RGB);
    add_as(p, rgb, "R", DC_PIXELS_GREY, false);
    ck_assert_int_eq(dc_predict(p), DC_OK);
    for (int i = 1; i < 5; i++) ck_assert_msg(agree(p, 0, p, i), "layout %d", i);
    ck_assert(!agree(p, 0, p, 5));
    ck_assert(agree(p, 6, p, 7));
}
END_TEST

START_TEST(bytes_decode_as_a_file_does_and_as_the_config_says) {
    const char *path = "tests/fuzz/seeds/image/turned.png";
    size_t size;
    char *bytes = test_defer(free, dc_file_read(test_ctx(), path, 1 << 20, &size));
    dc_predictor *p[2];
    for (int i = 0; i < 2; i++) {
        save_model(tiny_setup(KEEP_ALL, i ? "data.ignore_exif=true" : NULL));
        p[i] = open_predictor(1);
        dc_predictor_add_file(p[i], path);
        dc_predictor_add_encoded(p[i], bytes, size);
        ck_assert_int_eq(dc_predict(p[i]), DC_OK);
        ck_assert(agree(p[i], 0, p[i], 1));
    }
    ck_assert(!agree(p[0], 0, p[1], 0));
}
END_TEST

START_TEST(a_detector_names_its_classes_and_takes_overrides) {
    save_model(tiny_setup(KEEP_ALL));
    dc_detector *d =
        open_detector((const char *[]){"model.rcnn_head.test_opts.max_per_img=2", NULL});
    ck_assert_int_eq(dc_detector_class_count(d), 3);
    ck_assert_str_eq(dc_detector_class_name(d, 2), "red");
    ck_assert(!dc_detector_class_name(d, 3) && !dc_detector_class_name(d, -1));
    dc_predictor *p = test_defer(free_predictor, dc_predictor_new(test_ctx(), d, 1));
    dc_predictor_add_file(p, test_path("test/9.jpg"));
    ck_assert_int_eq(dc_predict(p), DC_OK);
    ck_assert_int_eq(dc_found_count(p, 0), 2);
    ck_assert_ptr_null(dc_predictor_new(test_ctx(), d, 0));
    test_expect_error("the batch size is 0");
    dc_detector_close(d);
    ck_assert_ptr_null(open_detector((const char *[]){"presision=fp32", NULL}));
    test_expect_error("precision");
}
END_TEST

START_TEST(calls_on_what_failed_to_open_keep_its_error) {
    dc_detector *d = open_detector(NULL);
    dc_predictor *p = dc_predictor_new(test_ctx(), d, 1);
    ck_assert(!d && !p && dc_detector_class_count(d) == 0 && dc_found_count(p, 0) == 0);
    ck_assert_int_ne(dc_predictor_add_file(p, "a.jpg"), DC_OK);
    ck_assert_int_ne(dc_predict(p), DC_OK);
    dc_predictor_free(p);
    dc_detector_close(d);
    test_expect_error("model.pt: cannot open");
    ck_assert_ptr_null(dc_detector_open(test_ctx(), NULL, NULL, NULL, DC_CPU));
    test_expect_error("dc_detector_open: `checkpoint` is NULL");
}
END_TEST

START_TEST(a_bad_image_costs_no_other) {
    save_model(tiny_setup(KEEP_ALL));
    dc_predictor *p = open_predictor(1);
    const uint8_t *rgb = noise(WIDTH * HEIGHT * 3, 0);
    dc_predictor_add_pixels(p, rgb, WIDTH, HEIGHT, 0, DC_PIXELS_RGB);
    ck_assert_int_eq(dc_predictor_add_encoded(p, "GIF89a", 6), DC_ERR_DATA);
    test_expect_error("GIF is not supported");
    dc_predictor_add_file(p, "absent.jpg");
    test_expect_error("absent.jpg: cannot open");
    dc_predictor_add_pixels(p, rgb, WIDTH, HEIGHT, WIDTH, DC_PIXELS_RGB);
    test_expect_error("the stride is 53, but it counts bytes, and a row has 159");
    dc_predictor_add_pixels(p, rgb, WIDTH, 0, 0, DC_PIXELS_RGB);
    test_expect_error("the image is 53 x 0");
    dc_predictor_add_pixels(p, rgb, WIDTH, HEIGHT, 0, (dc_pixel_format)5);
    test_expect_error("5 is not a dc_pixel_format");
    dc_predictor_add_pixels(p, NULL, WIDTH, HEIGHT, 0, DC_PIXELS_RGB);
    test_expect_error("`pixels` is NULL");
    dc_predictor_add_pixels(p, rgb, WIDTH, HEIGHT, 0, DC_PIXELS_RGB);
    ck_assert_int_eq(dc_predict(p), DC_OK);
    ck_assert(agree(p, 0, p, 1) && dc_found_count(p, 2) == 0);
    ck_assert(dc_predict(p) == DC_OK && dc_found_count(p, 0) == 0);
}
END_TEST

START_TEST(it_works_again_after_a_failure_in_the_middle) {
    save_model(tiny_setup(KEEP_ALL, "data.test_transforms.img_scale=[16, 16]"));
    enum { BATCH = 256, SIDE = 1700 }; /* together, past what a batch may hold */
    dc_predictor *p = open_predictor(BATCH);
    const uint8_t *pixels = test_alloc(SIDE, SIDE);
    dc_predictor_add_pixels(p, pixels, SIDE, SIDE, 0, DC_PIXELS_GREY);
    ck_assert_int_eq(dc_predict(p), DC_ERR_DATA);
    test_expect_error("lower the batch size");
    dc_predictor_add_pixels(p, pixels, 8, 8, 0, DC_PIXELS_GREY);
    ck_assert_int_eq(dc_predict(p), DC_OK);
    ck_assert(dc_found_count(p, 0) > 0 && dc_found_count(p, 1) == 0);
}
END_TEST

START_TEST(images_that_keep_growing_are_seldom_planned_again) {
    dc_setup *setup = save_model(tiny_setup(NULL));
    dc_inference *inference = dc_inference_new(setup, 0);
    for (int side = 100; side < 200; side += 2) { /* four times the bytes, all resized alike */
        dc_sample s = {.image = {test_alloc((size_t)side * side, 3), side, side, 0}};
        s.geometry = dc_transform_geometry(&setup->settings.test.transform, side, side, 0);
        dc_inference_queue(inference, (dc_batch){&s, 1});
        ck_assert_int_eq(dc_inference_take(inference).images, 1);
    }
    ck_assert_int_eq(dc_inference_plans_made(inference), 3);
    dc_inference_free(inference);
}
END_TEST

/* Most anchors lie on the padding beside so narrow an image, and clip to nothing. With an nms_thr
 * of 1, each proposal that has an area gives a detection of every class. */
START_TEST(empty_boxes_take_the_place_of_no_proposal_or_detection) {
    enum { PROPOSALS = 6 };
    save_model(tiny_setup(
        KEEP_ALL, "data.test_transforms.pad_divisor=128", "model.rpn_head.test_opts.nms_pre=0",
        "model.rpn_head.test_opts.nms_post=6", "model.rcnn_head.test_opts.nms_thr=1"));
    dc_predictor *p = open_predictor(1);
    dc_predictor_add_pixels(p, noise(12 * 64 * 3, 0), 12, 64, 0, DC_PIXELS_RGB);
    ck_assert_int_eq(dc_predict(p), DC_OK);
    ck_assert_int_eq(dc_found_count(p, 0), PROPOSALS * DC_COUNT(classes));
    for (int i = 0; i < dc_found_count(p, 0); i++) {
        const float *box = dc_found_boxes(p, 0) + 4 * i;
        ck_assert(box[2] > box[0] && box[3] > box[1]);
    }
}
END_TEST

/* Without padding, each has a size of its own. A GPU would take minutes to choose their kernels. */
START_TEST(ever_new_sizes_take_no_more_memory) {
    enum { LONGEST = 540, SOME = 150 };
    save_model(tiny_setup(KEEP_ALL, "data.test_transforms.img_scale=[540, 1]",
                          "data.test_transforms.pad_divisor=1", "model.backbone.base_channels=4",
                          "model.neck.out_channels=4", "model.rpn_head.feat_channels=4"));
    dc_predictor *p = open_predictor(1), *fresh = open_predictor(1);
    const uint8_t *pixels = noise(LONGEST, 0);
    size_t after_some = 0, most = 0;
    for (int side = LONGEST; side >= 8; side--) {
        dc_predictor_add_pixels(p, pixels, side, 1, 0, DC_PIXELS_GREY);
        dc_predictor_add_pixels(p, pixels, 1, side, 0, DC_PIXELS_GREY);
        ck_assert_int_eq(dc_predict(p), DC_OK);
        if (side == LONGEST - SOME) after_some = test_heap_in_use();
        most = DC_MAX(most, test_heap_in_use());
    }
    ck_assert_uint_le(most, after_some + after_some / 20);
    dc_predictor_add_pixels(fresh, pixels, 8, 1, 0, DC_PIXELS_GREY);
    ck_assert(dc_predict(fresh) == DC_OK && agree(fresh, 0, p, 0));
}
END_TEST

static void build_backbone(dc_module *backbone, dc_config *config, void *user) {
    (void)config;
    (void)user;
    for (int i = 0; i < 5; i++) {
        dc_module *conv = dc_nn_conv2d(backbone, NULL, i ? 8 : 3, 8, 3, 2, 1, true);
        if (i) dc_backbone_output(conv);
    }
}

START_TEST(a_registered_backbone_detects_too) {
    dc_register_backbone(test_ctx(), "five_convs", build_backbone, NULL);
    dc_setup *setup =
        tiny_setup(KEEP_ALL, "model.backbone.type=five_convs", "model.backbone.base_channels=null");
    expect_as_tested(setup);
}
END_TEST

START_TEST(masks_are_those_that_the_tester_finds) {
    dc_setup *setup = save_model(tiny_setup(KEEP_ALL, mask_head));
    dc_dataset *set = dc_test_open(setup, test_path("model.pt"));
    dc_results tested = {0};
    dc_test(setup, set, &tested, NULL, NULL);
    dc_predictor *p = open_predictor(1);
    for (int i = 0; i < set->image_count; i++) dc_predictor_add_file(p, set->images[i].path);
    dc_predict(p);
    dc_mask mask = {0};
    int64_t area = 0;
    const dc_result *r = tested.items;
    for (int image = 0; image < set->image_count; image++) {
        ck_assert_int_eq(dc_found_image_width(p, image), set->images[image].width);
        size_t size = (size_t)set->images[image].width * dc_found_image_height(p, image);
        uint8_t *pixels = test_alloc(size, 1), *expected = test_alloc(size, 1);
        for (int i = 0; i < dc_found_count(p, image); i++, r++) {
            ck_assert_int_eq(dc_found_mask(p, image, i, pixels, size), DC_OK);
            dc_result_mask(test_ctx(), &tested, r, &mask);
            dc_mask_to_pixels(&mask, expected);
            ck_assert(memcmp(pixels, expected, size) == 0);
            area += dc_mask_area(&mask);
        }
    }
    ck_assert_int_gt(area, 0);
    dc_mask_release(&mask);
    dc_results_release(&tested);
    dc_dataset_free(set);

    uint8_t pixel;
    dc_found_mask(p, 0, 0, &pixel, 1);
    test_expect_error("there is room for 1 pixels");
    dc_found_mask(p, 0, dc_found_count(p, 0), &pixel, 1);
    test_expect_error("there is no object");
    dc_found_mask(p, TINY_TEST_IMAGES, 0, &pixel, 1);
    test_expect_error("there is no object 0 in image 5");
    dc_detector *detector = open_detector(NULL);
    ck_assert(dc_detector_has_masks(detector));
    dc_detector_close(detector);
}
END_TEST

static const void *read_back(const void *memory, size_t size) {
    void *copy = test_alloc(size, 1);
    dc_memory_read(test_ctx(), test_on_gpu ? 0 : DC_CPU, memory, size, copy);
    test_expect_ok();
    return copy;
}

/* All but the last object. A GPU may round a mask's edge otherwise. */
static void expect_copies(dc_device *device, dc_predictor *p, int image) {
    const size_t count = dc_found_count(p, image) - 1, pixels = (size_t)WIDTH * HEIGHT;
    float *boxes = test_buffer(device, DC_SPEC(DC_F32, (int)(count * (6 + pixels))), NULL)->data;
    float *scores = boxes + 4 * count, *labels = scores + count, *masks = labels + count;
    dc_found_copy_to_device(p, image, (int)count, boxes, scores, (void *)labels, (void *)masks,
                            NULL);
    ck_assert(!memcmp(read_back(boxes, 16 * count), dc_found_boxes(p, image), 16 * count));
    ck_assert(!memcmp(read_back(scores, 4 * count), dc_found_scores(p, image), 4 * count));
    ck_assert(!memcmp(read_back(labels, 4 * count), dc_found_labels(p, image), 4 * count));
    const uint8_t *pasted = read_back(masks, count * pixels);
    uint8_t *mask = test_alloc(pixels, 1);
    int area = 0, wrong = 0;
    for (size_t i = 0; i < count * pixels; i++) {
        if (i % pixels == 0) dc_found_mask(p, image, (int)(i / pixels), mask, pixels);
        area += mask[i % pixels];
        wrong += mask[i % pixels] != pasted[i];
    }
    ck_assert_int_lt(1000 * wrong, area);
}

START_TEST(pixels_and_results_may_stay_on_the_device) {
    enum { PLANE = WIDTH * HEIGHT };
    const uint8_t *rgb = noise(3 * PLANE, 1), *other = noise(3 * PLANE, 2);
    uint8_t *planes = test_alloc(3, PLANE); /* blue, green and red */
    for (int i = 0; i < 3 * PLANE; i++) planes[(2 - i % 3) * PLANE + i / 3] = rgb[i];
    for (int tiled = 0; tiled < 2; tiled++) {
        const dc_setup *setup =
            save_model(tiny_setup(KEEP_ALL, "data.test_transforms.img_scale=[40, 30]",
                                  tiled ? "data.tile_size=[32, 32]" : "seed=0", mask_head));
        const uint8_t *blue = test_buffer(setup->device, DC_SPEC(DC_U8, 3 * PLANE), planes)->data;
        dc_predictor *p = open_predictor(2), *plain = open_predictor(2);
        for (int i = 0; i < 3; i++) {
            dc_predictor_add_pixels(plain, i == 1 ? other : rgb, WIDTH, HEIGHT, 0, DC_PIXELS_RGB);
            if (i == 1)
                dc_predictor_add_pixels(p, other, WIDTH, HEIGHT, 0, DC_PIXELS_RGB);
            else
                dc_predictor_add_device_pixels(p, blue + 2 * PLANE, WIDTH, HEIGHT, WIDTH, 1, -PLANE,
                                               NULL);
        }
        ck_assert(dc_predict(p) == DC_OK && dc_predict(plain) == DC_OK);
        for (int i = 0; i < 3; i++) {
            ck_assert(agree(p, i, plain, i));
            expect_copies(setup->device, p, i);
        }
        expect_copies(setup->device, plain, 1);
        ck_assert(!dc_found_image_pixels(p, 0) && dc_found_image_pixels(p, 1));
        dc_found_copy_to_device(p, 3, 1, NULL, NULL, NULL, NULL, NULL);
        test_expect_error("image 3 has 0 objects, not 1");
        dc_predictor_add_device_pixels(p, blue, WIDTH, HEIGHT, PTRDIFF_MIN, 1, 0, NULL);
        test_expect_error("a stride reaches beyond any memory");
    }
}
END_TEST

START_TEST(a_copy_has_the_objects_that_score_enough_and_fit) {
    save_model(tiny_setup(KEEP_ALL));
    dc_predictor *p = open_predictor(1);
    dc_predictor_add_pixels(p, noise(3 * WIDTH * HEIGHT, 1), WIDTH, HEIGHT, 0, DC_PIXELS_RGB);
    ck_assert(dc_predict(p) == DC_OK && dc_found_count(p, 0) > 3);
    const float *all = dc_found_scores(p, 0);
    ck_assert(all[2] > all[3]);
    float boxes[2][4], scores[3] = {-1, -1, -1};
    int32_t labels[2];
    ck_assert_int_eq(dc_found_copy(p, 0, all[2], 2, *boxes, scores, labels), 3);
    ck_assert(boxes[1][3] == dc_found_boxes(p, 0)[7] && labels[1] == dc_found_labels(p, 0)[1]);
    ck_assert(scores[1] == all[1] && scores[2] == -1);
    ck_assert_int_eq(dc_found_copy(p, 0, 0, 9, NULL, NULL, NULL), dc_found_count(p, 0));
    ck_assert_int_eq(dc_found_copy(p, 1, 0, 2, *boxes, scores, labels), 0);
}
END_TEST

START_TEST(a_detector_of_boxes_says_that_it_has_no_masks) {
    save_model(tiny_setup(KEEP_ALL));
    dc_detector *detector = open_detector(NULL);
    ck_assert(detector && !dc_detector_has_masks(detector));
    dc_detector_close(detector);
    dc_found_mask(open_predictor(1), 0, 0, (uint8_t[1]){0}, 1);
    test_expect_error("this detector finds no masks");
}
END_TEST

static void count_done(void *last, int done, int total) {
    ck_assert_int_eq(total, TINY_TEST_IMAGES);
    *(int *)last = done;
}

static void expect_same_file(const char *a, const char *b) {
    char *first = test_defer(free, dc_file_read(test_ctx(), test_path("%s", a), SIZE_MAX, NULL));
    char *second = test_defer(free, dc_file_read(test_ctx(), test_path("%s", b), SIZE_MAX, NULL));
    test_expect_ok();
    test_expect_text(first, "segmentation");
    ck_assert(strcmp(first, second) == 0);
}

START_TEST(the_test_split_gives_the_testers_results_by_either_way) {
    dc_ctx *ctx = test_ctx();
    dc_setup *setup = save_model(tiny_setup(KEEP_ALL, mask_head));
    dc_dataset *own = dc_test_open(setup, test_path("model.pt"));
    dc_results tested = {0};
    dc_test(setup, own, &tested, NULL, NULL);
    dc_results_write(ctx, &tested, own, test_path("tested.json"));
    dc_results_release(&tested);
    dc_dataset_free(own);

    dc_detector *detector = open_detector(NULL);
    dc_dataset *set = dc_dataset_read_test_split(ctx, detector);
    dc_detections *whole = dc_detections_new(ctx, set), *singly = dc_detections_new(ctx, set);
    int done = 0;
    dc_detections_predict(whole, detector, count_done, &done);
    dc_detections_save(whole, test_path("whole.json"));
    dc_predictor *p = open_predictor(1);
    for (int i = 0; i < dc_dataset_image_count(set); i++) {
        dc_predictor_add_file(p, dc_dataset_image_path(set, i));
        dc_predict(p);
        dc_detections_add_found(singly, i, p, 0);
    }
    dc_detections_save(singly, test_path("singly.json"));
    expect_same_file("tested.json", "whole.json");
    expect_same_file("tested.json", "singly.json");
    ck_assert_int_eq(done, TINY_TEST_IMAGES);

    dc_detections_add_found(singly, 0, p, 1);
    test_expect_error("had no image 1");
    dc_predictor_add_pixels(p, noise(WIDTH * HEIGHT, 1), WIDTH, HEIGHT, 0, DC_PIXELS_GREY);
    dc_predict(p);
    dc_detections_add_found(singly, 0, p, 0);
    test_expect_error("the predictor's image is 53 x 37");
    dc_detections_free(whole);
    dc_detections_free(singly);
    dc_dataset_free(set);
    dc_detector_close(detector);
}
END_TEST

static void cancel_at_once(void *detections, int done, int total) {
    ck_assert_int_lt(done, total);
    dc_detections_cancel(detections);
}

START_TEST(a_cancelled_test_stops_early_and_appends_nothing) {
    save_model(tiny_setup(KEEP_ALL));
    dc_detector *detector = open_detector(NULL);
    dc_dataset *set = dc_dataset_read_test_split(test_ctx(), detector);
    dc_detections *found = dc_detections_new(test_ctx(), set);
    ck_assert_int_eq(dc_detections_predict(found, detector, cancel_at_once, found), DC_OK);
    ck_assert_uint_eq(dc_detections_count(found), 0);
    dc_detections_predict(found, detector, NULL, NULL);
    ck_assert_uint_gt(dc_detections_count(found), 0);
    dc_detections_free(found);
    dc_dataset_free(set);
    dc_detector_close(detector);
}
END_TEST

START_TEST(an_images_pixels_last_until_another_is_added) {
    save_model(tiny_setup(NULL));
    dc_predictor *p = open_predictor(1);
    const uint8_t *pixels = noise(WIDTH * HEIGHT * 3, 1);
    dc_predictor_add_pixels(p, pixels, WIDTH, HEIGHT, 0, DC_PIXELS_RGB);
    dc_predict(p);
    ck_assert_mem_eq(dc_found_image_pixels(p, 0), pixels, (size_t)WIDTH * HEIGHT * 3);
    ck_assert(!dc_found_image_pixels(p, 1) && !dc_found_image_pixels(p, -1));
    dc_predictor_add_pixels(p, pixels, 8, 8, 0, DC_PIXELS_RGB);
    ck_assert(!dc_found_image_pixels(p, 0));
}
END_TEST

START_TEST(a_mask_is_encoded_down_its_columns_if_there_is_room) {
    const uint8_t mask[] = {0, 1, 9, 0, 1, 0};
    char text[] = "none";
    ck_assert_uint_eq(dc_mask_encode(test_ctx(), mask, 3, 2, text, 3), 4);
    ck_assert_str_eq(text, "none");
    dc_mask_encode(test_ctx(), mask, 3, 2, text, 4);
    ck_assert_str_eq(text, "231");
    ck_assert_uint_eq(dc_mask_encode(test_ctx(), mask, 0, 2, text, 4), 0);
    test_expect_error("no image can be 0 x 2");
}
END_TEST

static void expect_refused(const char *const *names, int flags, const char *error) {
    dc_detector *detector = open_detector(NULL);
    dc_dataset *set = dc_dataset_read(test_ctx(), test_path("test"), NULL, names, flags);
    dc_detections *found = dc_detections_new(test_ctx(), set);
    dc_detections_predict(found, detector, NULL, NULL);
    test_expect_error(error);
    dc_detections_free(found);
    dc_dataset_free(set);
    dc_detector_close(detector);
}

START_TEST(a_set_must_have_the_detectors_classes_and_checked_images) {
    save_model(tiny_setup(NULL));
    expect_refused((const char *[]){"red", "green", "blue", NULL}, DC_DATASET_CHECK_IMAGES,
                   "label 0 is \"blue\" to the detector, and \"red\" in the set");
    expect_refused((const char *[]){"blue", "green", "red", "grey", NULL}, DC_DATASET_CHECK_IMAGES,
                   "has 3 classes, and the set 4");
    expect_refused((const char *[]){"blue", "green", "red", NULL}, 0, "DC_DATASET_CHECK_IMAGES");
}
END_TEST

/* cli/onnx runs what the same call writes. */
START_TEST(exported_weights_detect_alike_and_replace_no_input) {
    dc_ctx *ctx = test_ctx();
    save_model(tiny_setup(KEEP_ALL));
    const char *model = test_path("model.pt"), *weights = test_path("w.safetensors");
    const char *onnx = test_path("new/model.onnx");
    dc_export_detector(ctx, model, NULL, NULL, onnx, weights);
    dc_detector *exported = dc_detector_open(ctx, weights, NULL, NULL, test_on_gpu ? 0 : DC_CPU);
    dc_predictor *both[] = {open_predictor(1),
                            test_defer(free_predictor, dc_predictor_new(ctx, exported, 1))};
    dc_detector_close(exported);
    for (int i = 0; i < DC_COUNT(both); i++) {
        dc_predictor_add_pixels(both[i], noise(WIDTH * HEIGHT, 1), WIDTH, HEIGHT, 0,
                                DC_PIXELS_GREY);
        dc_predict(both[i]);
    }
    ck_assert(agree(both[0], 0, both[1], 0) && dc_is_file(onnx));
    dc_export_detector(ctx, model, NULL, NULL, model, NULL);
    test_expect_error("`onnx_path` would overwrite");
    dc_export_detector(ctx, model, NULL, NULL, onnx, onnx);
    test_expect_error("the ONNX file");
    dc_export_detector(ctx, model, NULL, NULL, NULL, NULL);
    test_expect_error("nothing to write");
    dc_export_detector_as(ctx, model, NULL, NULL, onnx, NULL, 64, 0, 0, DC_EXPORT_FP32);
    test_expect_error("the height must be from 1 to 16384, not 64 and 0");
    dc_export_detector_as(ctx, model, NULL, NULL, onnx, NULL, 0, 0, 0, DC_EXPORT_INT8);
    test_expect_error("measure them with dc_quantize_detector");
    dc_quantize_detector(ctx, model, NULL, NULL, DC_CPU, DC_EXPORT_INT8, 0, NULL, weights, NULL);
    test_expect_error("`images` must be 1 or more");
}
END_TEST

TEST_SUITE(
    prediction, the_test_split_gives_the_testers_results_by_either_way,
    a_cancelled_test_stops_early_and_appends_nothing, an_images_pixels_last_until_another_is_added,
    a_mask_is_encoded_down_its_columns_if_there_is_room,
    a_set_must_have_the_detectors_classes_and_checked_images,
    exported_weights_detect_alike_and_replace_no_input, masks_are_those_that_the_tester_finds,
    pixels_and_results_may_stay_on_the_device, a_detector_of_boxes_says_that_it_has_no_masks,
    a_copy_has_the_objects_that_score_enough_and_fit, it_finds_what_the_tester_does,
    a_batch_keeps_the_order_of_its_images, every_layout_of_an_image_gives_the_same,
    bytes_decode_as_a_file_does_and_as_the_config_says,
    a_detector_names_its_classes_and_takes_overrides, calls_on_what_failed_to_open_keep_its_error,
    a_bad_image_costs_no_other, it_works_again_after_a_failure_in_the_middle,
    images_that_keep_growing_are_seldom_planned_again,
    TEST_ONLY_IF(!test_on_gpu, ever_new_sizes_take_no_more_memory),
    a_registered_backbone_detects_too, empty_boxes_take_the_place_of_no_proposal_or_detection)
