/* The public functions that detect. cli/library has the threads and the leaks. */
#include "api/saved_model.h"

#include <stdlib.h>

#include "base/os/file.h"
#include "engine/infer/inference.h"
#include "engine/infer/tester.h"
#include "eval/results.h"

enum { GAP = 5 };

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

TEST_SUITE(prediction, it_finds_what_the_tester_does, a_batch_keeps_the_order_of_its_images,
           every_layout_of_an_image_gives_the_same,
           bytes_decode_as_a_file_does_and_as_the_config_says,
           a_detector_names_its_classes_and_takes_overrides,
           calls_on_what_failed_to_open_keep_its_error, a_bad_image_costs_no_other,
           it_works_again_after_a_failure_in_the_middle,
           images_that_keep_growing_are_seldom_planned_again,
           empty_boxes_take_the_place_of_no_proposal_or_detection,
           TEST_ONLY_IF(!test_on_gpu, ever_new_sizes_take_no_more_memory),
           a_registered_backbone_detects_too)
