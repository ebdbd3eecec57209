#include "support/tensors.h"

#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "cvops/preprocess/preprocess.h"

static const dc_normalisation unchanged = {.std = {1, 1, 1}};

static dc_tensor *apply(dc_tape *t, const uint8_t *pixels, int bytes, const dc_frame *frames,
                        int images, int height, int width, const dc_normalisation *normalisation) {
    return dc_preprocess(t, test_input(t, DC_SPEC(DC_U8, bytes), pixels),
                         test_input(t, DC_FRAMES_SPEC(images), frames), height, width,
                         normalisation);
}

static dc_frame resizing(int source_width, int source_height, int width, int height) {
    return (dc_frame){.source_width = source_width,
                      .source_height = source_height,
                      .width = width,
                      .height = height};
}

/* Resizes a grey image. */
static void expect_resized(dc_frame frame, const uint8_t *grey, const uint8_t *expected) {
    int bytes = 3 * frame.source_width * frame.source_height;
    uint8_t *pixels = test_alloc(bytes, 1);
    for (int i = 0; i < bytes; i++) pixels[i] = grey[i / 3];
    TEST_EACH_DTYPE (dtype) {
        dc_tape *t = test_tape(dtype);
        dc_tensor *y = apply(t, pixels, bytes, &frame, 1, frame.height, frame.width, &unchanged);
        const float *values = test_read(t, y);
        for (int i = 0; i < frame.width * frame.height; i++)
            ck_assert_float_eq(values[i * y->spec.dim[3] + 1], expected[i]);
    }
}

/* The expected values are cv2.resize's. */
START_TEST(resizing_equals_opencv_to_the_bit) {
    const uint8_t grey[] = {0, 255, 13, 77, 201, 6, 150, 98, 33, 240, 121, 7, 89, 64, 255, 180};
    expect_resized(resizing(4, 4, 7, 5), grey,
                   (uint8_t[]){0,   91,  237, 134, 18,  54,  77,  141, 119, 85,  95, 108,
                               98,  92,  117, 119, 122, 129, 129, 82,  53,  50,  99, 177,
                               174, 154, 95,  59,  89,  80,  66,  159, 249, 207, 180});
    expect_resized(resizing(4, 4, 3, 3), grey,
                   (uint8_t[]){63, 124, 73, 118, 129, 66, 82, 163, 165});
    expect_resized(resizing(4, 4, 2, 2), grey, (uint8_t[]){116, 85, 107, 141});
    expect_resized(resizing(4, 4, 4, 4), grey, grey);
}
END_TEST

/* Bilinear interpolation in exact arithmetic. */
static double interpolate(const uint8_t *pixels, const dc_frame *f, int row, int column, int c) {
    double v = (row + 0.5) * f->source_height / f->height - 0.5, sum = 0;
    double u = (column + 0.5) * f->source_width / f->width - 0.5;
    if (f->flip) u = f->source_width - 1 - u;
    v = fmin(fmax(v, 0), f->source_height - 1);
    u = fmin(fmax(u, 0), f->source_width - 1);
    for (int i = (int)v; i < v + 1; i++)
        for (int j = (int)u; j < u + 1; j++)
            sum += (1 - fabs(v - i)) * (1 - fabs(u - j)) *
                   pixels[f->offset + (i * f->source_width + j) * 3 + c];
    return sum;
}

START_TEST(a_batch_is_resized_flipped_normalised_and_padded) {
    enum { IMAGES = 3, HEIGHT = 608, WIDTH = 810 };
    const dc_normalisation imagenet = {.mean = {123.675f, 116.28f, 103.53f},
                                       .std = {58.395f, 57.12f, 57.375f}};
    dc_frame frames[] = {resizing(500, 375, 800, 600), resizing(301, 777, 117, 303),
                         resizing(1, 2, 35, 70)};
    frames[1].flip = 1;
    int bytes = 0;
    for (int n = 0; n < IMAGES; n++) {
        frames[n].offset = bytes;
        bytes += 3 * frames[n].source_width * frames[n].source_height;
    }
    uint8_t *pixels = test_alloc(bytes, 1);
    for (int i = 0; i < bytes; i++) pixels[i] = (uint8_t)dc_random_key(1, i);
    TEST_EACH_DTYPE (dtype) {
        dc_tape *t = test_tape(dtype);
        dc_tensor *y = apply(t, pixels, bytes, frames, IMAGES, HEIGHT, WIDTH, &imagenet);
        int channels = dc_tape_device(t)->channel_multiple;
        ck_assert(dc_spec_equal(y->spec, DC_SPEC(dtype, IMAGES, HEIGHT, WIDTH, channels)));
        const float *values = test_read(t, y);
        for (int i = 0; i < IMAGES * HEIGHT * WIDTH * channels; i++) {
            int c = i % channels, column = i / channels % WIDTH,
                row = i / channels / WIDTH % HEIGHT;
            const dc_frame *f = &frames[i / channels / WIDTH / HEIGHT];
            bool right = values[i] == 0;
            /* Fixed point is within a grey level, and bf16 within half of one more. */
            if (c < 3 && row < f->height && column < f->width)
                right = fabs(values[i] * imagenet.std[c] + imagenet.mean[c] -
                             interpolate(pixels, f, row, column, c)) < (dtype == DC_F32 ? 1 : 1.5);
            if (!right) ck_abort_msg("value %d is %g", i, values[i]);
        }
    }
}
END_TEST

/* Rows 1 to 3 and columns 2 to 5 of the first result above, mirrored. */
START_TEST(a_crop_is_of_the_resized_image_and_comes_before_the_flip) {
    const uint8_t grey[] = {0, 255, 13, 77, 201, 6, 150, 98, 33, 240, 121, 7, 89, 64, 255, 180};
    dc_frame frame = resizing(4, 4, 4, 3);
    frame.cut_left = 2;
    frame.cut_top = frame.cut_right = frame.cut_bottom = frame.flip = 1;
    expect_resized(frame, grey, (uint8_t[]){98, 108, 95, 85, 82, 129, 129, 122, 95, 154, 174, 177});
}
END_TEST

/* The expected values are those of mmdetection 3.3's PhotoMetricDistortion, with these draws. */
START_TEST(colours_change_as_in_mmdetection) {
    enum { PIXELS = 6 };
    const uint8_t pixels[] = {200, 30,  90,  12, 250, 100, 40,  60,  220,
                              128, 128, 128, 5,  20,  9,   255, 250, 0};
    const dc_colour_change changes[] = {{1, 20, 1.25f, 1.5f, -15, 1, {0, 1, 2}},
                                        {1, -30, 1, 0.5f, 170, 0.75f, {2, 0, 1}}};
    const float expected[][3 * PIXELS] = {
        {275, 0, 165.809f, 0, 337.5f, 40.415f, 0, 108.333f, 300, 185, 185, 185, 21.875f, 50,
         22.344f, 343.75f, 251.072f, 0},
        {94.375f, 63.75f, 127.5f, 146.875f, 165, 75.75f, 75, 142.5f, 123.75f, 73.5f, 73.5f, 73.5f,
         -6.937f, -7.5f, -1.875f, 168.75f, 73.125f, 90.937f}};
    dc_frame frames[] = {resizing(PIXELS, 1, PIXELS, 1), resizing(PIXELS, 1, PIXELS, 1)};
    for (int n = 0; n < 2; n++) frames[n].colour = changes[n];
    TEST_EACH_DTYPE (dtype) {
        dc_tape *t = test_tape(dtype);
        dc_tensor *y = apply(t, pixels, sizeof pixels, frames, 2, 1, PIXELS, &unchanged);
        const float *values = test_read(t, y);
        for (int i = 0; i < 2 * PIXELS; i++)
            test_expect_values(values + i * y->spec.dim[3], &expected[i / PIXELS][i % PIXELS * 3],
                               3, dtype == DC_F32 ? 1e-3f : 1e-2f);
    }
}
END_TEST

START_TEST(each_change_of_colour_comes_half_of_the_time) {
    const dc_colour_jitter jitter = {true, 32, {0.5f, 1.5f}, {0.75f, 2}, 18, true};
    int counts[6] = {0};
    bool within = true;
    for (int key = 0; key < 4800; key++) {
        dc_colour_change c = dc_colour_draw(&jitter, key);
        const bool made[] = {c.brightness != 0,    c.early_contrast != 1,
                             c.late_contrast != 1, c.saturation != 1,
                             c.hue != 0,           c.channel[0] != 0 || c.channel[1] != 1};
        for (int i = 0; i < 6; i++) counts[i] += made[i];
        within &= fabsf(c.brightness) <= 32 && fabsf(c.hue) <= 18 && c.saturation >= 0.75f &&
                  c.saturation <= 2 && fabsf(c.early_contrast * c.late_contrast - 1) <= 0.5f;
    }
    ck_assert(within);
    const int expected[] = {2400, 1200, 1200, 2400, 2400, 2000}; /* one shuffle in six is none */
    for (int i = 0; i < 6; i++) ck_assert_int_lt(abs(counts[i] - expected[i]), 140); /* 4 sigma */
    ck_assert(!dc_colour_draw(&(dc_colour_jitter){0}, 1).on);
}
END_TEST

START_TEST(a_deviation_of_zero_is_refused) {
    dc_frame frame = resizing(1, 1, 1, 1);
    apply(test_tape(DC_F32), (uint8_t[3]){0}, 3, &frame, 1, 1, 1, &(dc_normalisation){0});
    test_expect_error("preprocess: a standard deviation must be positive");
}
END_TEST

TEST_SUITE(preprocess, resizing_equals_opencv_to_the_bit,
           a_batch_is_resized_flipped_normalised_and_padded,
           a_crop_is_of_the_resized_image_and_comes_before_the_flip,
           colours_change_as_in_mmdetection, each_change_of_colour_comes_half_of_the_time,
           a_deviation_of_zero_is_refused)
