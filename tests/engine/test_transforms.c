/* Multi-scale and crops, from their config keys to the loader's samples. */
#include "data/voc_text.h"
#include "tiny.h"

#include <stdlib.h>

#include "base/memo.h"
#include "base/random.h"
#include "engine/train/training_data.h"

#define TRAIN "data.train_transforms."

enum { DRAWS = 20000 };

static const dc_transform *transform_of(const dc_setup *setup) {
    return &setup->settings.train.transform;
}

/* The least and the most width, and then height, that a 500 x 375 image is given. */
static void expect_sizes(const dc_setup *setup, const int expected[4], int slack) {
    int seen[4] = {INT32_MAX, 0, INT32_MAX, 0};
    dc_geometry largest = dc_transform_largest(transform_of(setup), 500, 375);
    bool fits = true;
    for (int key = 0; key < DRAWS; key++) {
        dc_geometry g = dc_transform_geometry(transform_of(setup), 500, 375, key);
        for (int i = 0; i < 4; i += 2) {
            seen[i] = DC_MIN(seen[i], i ? g.height : g.width);
            seen[i + 1] = DC_MAX(seen[i + 1], i ? g.height : g.width);
        }
        fits &= g.left >= 0 && g.left + g.width <= g.resized_width && g.top >= 0 &&
                g.top + g.height <= g.resized_height && g.canvas_width <= largest.canvas_width &&
                g.canvas_height <= largest.canvas_height;
    }
    ck_assert(fits);
    for (int i = 0; i < 4; i++) ck_assert_int_le(abs(seen[i] - expected[i]), slack);
}

START_TEST(scales_come_from_a_range_a_ratio_or_a_list) {
    expect_sizes(tiny_setup(TRAIN "img_scale=[[1333,480],[810,1333]]"),
                 (int[]){640, 1080, 480, 810}, 0);
    expect_sizes(tiny_setup(TRAIN "img_scale=[1000,600]", TRAIN "ratio_range=[0.7,1.5]"),
                 (int[]){560, 1200, 420, 900}, 1);
    const dc_setup *listed = tiny_setup(TRAIN "img_scale=[[1000,480],[1000,600],[400,720]]");
    int counts[3] = {0};
    for (int key = 0; key < 3000; key++) {
        int height = dc_transform_geometry(transform_of(listed), 500, 375, key).height;
        for (int i = 0; i < 3; i++) counts[i] += height == (int[]){480, 600, 400}[i];
    }
    ck_assert_int_eq(counts[0] + counts[1] + counts[2], 3000);
    for (int i = 0; i < 3; i++) ck_assert_int_lt(abs(counts[i] - 1000), 104); /* 4 sigma */
}
END_TEST

START_TEST(without_keep_ratio_the_scale_is_a_width_and_a_height) {
    expect_sizes(tiny_setup(TRAIN "img_scale=[100,300]", TRAIN "keep_ratio=false"),
                 (int[]){100, 100, 300, 300}, 0);
    const dc_setup *listed = tiny_setup(TRAIN "img_scale=[[70,70],[280,140],[210,210]]",
                                        TRAIN "keep_ratio=false", TRAIN "pad_divisor=14");
    expect_sizes(listed, (int[]){70, 280, 70, 210}, 0);
    for (int key = 0; key < 100; key++) {
        const dc_geometry g = dc_transform_geometry(transform_of(listed), 375, 500, key);
        ck_assert(g.canvas_width == g.width && g.canvas_height == g.height);
    }
}
END_TEST

/* Half the draws are zoomed, and those show a square of 0.75 or 0.95 of the short side on average.
 */
START_TEST(a_zoom_shows_a_part_of_the_image_unstretched) {
    const dc_setup *setup = tiny_setup(TRAIN "img_scale=[560,560]", TRAIN "keep_ratio=false",
                                       TRAIN "zoom={\"prob\": 0.5, \"min_sizes\": [0.5, 0.9]}");
    expect_sizes(setup, (int[]){560, 560, 560, 560}, 0);
    double zoomed = 0, sides = 0, places = 0, skew = 0;
    for (int key = 0; key < DRAWS; key++) {
        const dc_geometry g = dc_transform_geometry(transform_of(setup), 500, 375, key);
        if (g.resized_width == 560) continue;
        zoomed++;
        sides += 560.0 / g.resized_height;
        places += (double)g.left / (g.resized_width - 560);
        skew = fmax(skew, fabs(g.resized_width * 0.75 - g.resized_height));
    }
    ck_assert_double_lt(skew, 1);
    ck_assert_double_eq_tol(zoomed / DRAWS, 0.5, 0.015);
    ck_assert_double_eq_tol(sides / zoomed, 0.85, 0.006);
    ck_assert_double_eq_tol(places / zoomed, 0.5, 0.012);
}
END_TEST

#define CROP(type, size)                                                                           \
    tiny_setup(TRAIN "img_scale=[1000,600]", TRAIN "random_crop.crop_type=" type,                  \
               TRAIN "random_crop.crop_size=" size)

/* The sizes are those that mmdetection 3.3's RandomCrop gives an 800 x 600 image. */
START_TEST(crops_have_mmdetections_sizes) {
    expect_sizes(CROP("absolute", "[700,900]"), (int[]){700, 700, 600, 600}, 0);
    expect_sizes(CROP("absolute_range", "[384,700]"), (int[]){384, 700, 384, 600}, 0);
    expect_sizes(CROP("relative", "[0.5,0.75]"), (int[]){400, 400, 450, 450}, 0);
    expect_sizes(CROP("relative_range", "[0.5,0.75]"), (int[]){600, 800, 300, 600}, 0);
}
END_TEST

/* From its Resize, RandomCrop and RandomFlip. */
START_TEST(boxes_are_cropped_as_in_mmdetection) {
    dc_geometry g = dc_transform_geometry(transform_of(CROP("absolute", "[400,300]")), 500, 375, 0);
    g.left = 170;
    g.top = 130;
    g.flip = true;
    float boxes[][4] = {{47, 239, 195, 371}, {300, 50, 420, 200}, {7, 11, 60, 100}};
    const float expected[][4] = {{258, 252.399994f, 400, 300}, {0, 0, 90, 190}};
    for (int i = 0; i < 3; i++) ck_assert_int_eq(dc_transform_box(&g, boxes[i]), i < 2);
    for (int i = 0; i < 8; i++) ck_assert_float_eq(boxes[i / 4][i % 4], expected[i / 4][i % 4]);
}
END_TEST

/* Of images from 3:1 to 1:3. A runner keeps 256 plans. */
static void expect_few_canvases(const dc_setup *setup) {
    dc_memo padded = {0}, canvases = {0};
    int counts[2] = {0};
    double areas[2] = {0};
    for (int key = 0; key < DRAWS; key++) {
        int side = 167 + (int)(dc_random_key(1, key) % 334);
        dc_geometry g = dc_transform_geometry(transform_of(setup), key % 2 ? 500 : side,
                                              key % 2 ? side : 500, key);
        const int sizes[2][2] = {{g.padded_width, g.padded_height},
                                 {g.canvas_width, g.canvas_height}};
        if (g.canvas_width < g.padded_width || g.canvas_height < g.padded_height)
            ck_abort_msg("draw %d does not fit its canvas", key);
        for (int i = 0; i < 2; i++) {
            dc_memo *seen = i ? &canvases : &padded;
            areas[i] += sizes[i][0] * sizes[i][1];
            if (dc_memo_find(seen, sizes[i], sizeof sizes[i])) continue;
            dc_memo_add(test_ctx(), seen, sizes[i], sizeof sizes[i], &key, sizeof key, NULL);
            counts[i]++;
        }
    }
    dc_memo_release(&padded);
    dc_memo_release(&canvases);
    ck_assert_int_gt(counts[0], 256);
    ck_assert_int_le(counts[1], 200);
    ck_assert_double_lt(areas[1], 1.25 * areas[0]);
}

START_TEST(random_sizes_need_few_plans) {
    expect_few_canvases(tiny_setup(TRAIN "img_scale=[[1333,480],[1333,800]]"));
    expect_few_canvases(tiny_setup(TRAIN "img_scale=[1333,800]", TRAIN "ratio_range=[0.5,1.5]",
                                   TRAIN "pad_divisor=1"));
    expect_few_canvases(CROP("relative_range", "[0.3,0.3]"));
}
END_TEST

typedef struct {
    int empty, mixed; /* samples without a box, and batches of several scales */
} tally;

static tally load_epochs(const dc_setup *setup) {
    dc_training_data data;
    tally seen = {0};
    dc_training_data_open(&data, setup);
    for (int epoch = 1; epoch <= 4 && dc_ok(test_ctx()); epoch++) {
        dc_loader *loader = dc_training_data_load(&data, epoch, 0);
        for (dc_batch b; loader && dc_loader_next(test_ctx(), loader, &b);) {
            seen.empty += !b.samples[0].target_count + !b.samples[1].target_count;
            seen.mixed += b.samples[0].geometry.width != b.samples[1].geometry.width;
        }
        dc_loader_free(loader);
    }
    dc_training_data_release(&data);
    test_expect_ok();
    return seen;
}

START_TEST(a_crop_holds_a_box_unless_it_may_miss) {
    const dc_setup *setup = tiny_setup(TRAIN "random_crop.crop_size=[4,4]");
    test_write("train/1.xml", ANNOTATION(OBJECT("red", BOX(64, 48, 900, 900))));
    ck_assert_int_eq(load_epochs(setup).empty, 0);
    setup = tiny_setup(TRAIN "random_crop={\"crop_size\": [4,4], \"allow_negative_crop\": true}");
    ck_assert_int_gt(load_epochs(setup).empty, 8);
}
END_TEST

START_TEST(a_batch_may_share_its_scale) {
    const char *range = TRAIN "ratio_range=[0.5,2]";
    ck_assert_int_gt(load_epochs(tiny_setup(range)).mixed, 8);
    ck_assert_int_eq(load_epochs(tiny_setup(range, TRAIN "scale_per_batch=true")).mixed, 0);
}
END_TEST

START_TEST(keys_that_make_no_sense_are_refused) {
    static const char *const cases[][2] = {
        {"data.train_transforms={\"keep_ratio\": false, \"img_scale\": [[64,32],[32,64]]}",
         "wide pairs cannot be mixed with tall ones"},
        {TRAIN "img_scale=[[64,32],[64]]", "img_scale: expected lists of 2, not [64]"},
        {TRAIN "ratio_range=[2,1]", "ratio_range: the lower end must come first"},
        {"data.train_transforms={\"img_scale\": [[9,9],[8,8]], \"ratio_range\": [1,2]}",
         "it needs a single img_scale"},
        {"data.train_transforms={\"img_scale\": [[9,9],[8,8],[7,7]], \"multiscale_mode\": "
         "\"range\"}",
         "a range has two ends"},
        {TRAIN "random_crop.crop_size=[0.5,0.5]", "crop_size: expected a whole number"},
        {TRAIN "mosaic.center_range=[0.5,1.5]", "mosaic.center_range: "},
        {TRAIN "mosaic.scale_range=[1,0.5]", "scale_range: the lower end must come first"},
        {TRAIN "quarter_turn_ratio=90", "quarter_turn_ratio: "},
        {"data.test_transforms.mosaic={}", "did you mean data.train_transforms.mosaic"},
        {TRAIN "color_jitter.hue=3", "color_jitter.hue: unknown key"},
        {"data.test_transforms.img_scale=[[9,9],[8,8]]", "test_transforms.img_scale: expected"},
        {"data.test_transforms.color_jitter={}", "did you mean data.train_transforms.color_jitter"},
        {"lr_opts.min_lr_ratio=0.1", "set policy to \"cosine\""},
    };
    for (int i = 0; i < DC_COUNT(cases); i++) {
        dc_setup_options options = {"tests/engine/tiny.json", cases[i], 1, .gpu = DC_CPU};
        dc_setup *setup;
        ck_assert(dc_setup_new(test_ctx(), &setup, &options) == DC_ERR_CONFIG);
        test_expect_error(cases[i][1]);
    }
}
END_TEST

TEST_SUITE(transforms, without_keep_ratio_the_scale_is_a_width_and_a_height,
           a_zoom_shows_a_part_of_the_image_unstretched, scales_come_from_a_range_a_ratio_or_a_list,
           crops_have_mmdetections_sizes, boxes_are_cropped_as_in_mmdetection,
           random_sizes_need_few_plans, a_crop_holds_a_box_unless_it_may_miss,
           a_batch_may_share_its_scale, keys_that_make_no_sense_are_refused)
