#include "support/tensors.h"

#include <math.h>

#include "base/random.h"
#include "cvops/assign/sample.h"
#include "cvops/masks/masks.h"
#include "data/augment/transform.h"

enum { N = 2 };

static dc_tensor *frames_of(dc_tape *t, const dc_frame *frames) {
    return test_input(t, DC_FRAMES_SPEC(N), frames);
}

static dc_boxes boxes_of(dc_tape *t, int slots, const float *xyxy, const int *count,
                         const int *label) {
    return (dc_boxes){.xyxy = test_input(t, DC_SPEC(DC_F32, N, slots, 4), xyxy),
                      .count = test_input(t, DC_SPEC(DC_I32, N), count),
                      .label = test_input(t, DC_SPEC(DC_I32, N, slots), label)};
}

START_TEST(positives_keep_their_boxes_classes_and_objects) {
    /* The second image has one object, and a candidate that fits it. */
    const float truth[] = {0, 0, 10, 10, 20, 20, 30, 30, 5, 5, 9, 9, 0, 0, 0, 0};
    const float candidates[] = {50, 50, 60, 60, 21, 20, 30, 30, 0, 0, 2, 2, 5, 5, 9, 8};
    const dc_sample_rule rule = {.pos_iou_thr = 0.5f,
                                 .neg_iou_thr = 0.5f,
                                 .count = 6,
                                 .positive_fraction = 0.5,
                                 .add_truth = true};
    dc_tape *t = test_tape(DC_F32);
    dc_samples samples = dc_sample_boxes(t, boxes_of(t, 2, candidates, (int[]){2, 2}, (int[4]){0}),
                                         boxes_of(t, 2, truth, (int[]){2, 1}, (int[]){4, 7, 3, 0}),
                                         frames_of(t, (dc_frame[N]){0}), &rule);
    dc_positives p = dc_take_positives(t, samples);
    ck_assert_mem_eq(test_read(t, p.boxes.count), ((int[]){3, 2}), sizeof(int[2]));
    ck_assert_mem_eq(test_read(t, p.truth), ((int[]){0, 1, 1, 0, 0, -1}), sizeof(int[6]));
    ck_assert_mem_eq(test_read(t, p.boxes.label), ((int[]){4, 7, 7, 3, 3, 0}), sizeof(int[6]));
    test_expect_near(t, p.boxes.xyxy, (float[]){0, 0, 10, 10, 20, 20, 30, 30, 21, 20, 30, 30,
                                                5, 5, 9,  9,  5,  5,  9,  8,  0,  0,  0,  0},
                     0);
}
END_TEST

enum { WIDTH = 37, HEIGHT = 45, OBJECTS = 2, SLOTS = 24, ROWS = 6, COLUMNS = 5 };

/* An ellipse, or waves that reach the image's edges. */
static bool covers(int image, int object, int x, int y) {
    if (object == image) return hypot((x - 20) / 12.0, (y - 25) / 19.0) < 1;
    return sin(x * 0.3 + image) + cos(y * 0.2) > 0;
}

/* In the resized, cropped, flipped and padded image. */
static bool seen(const dc_geometry *g, int image, int object, int x, int y) {
    if (x >= g->width || y >= g->height) return false;
    if (g->flip) x = g->width - 1 - x;
    return covers(image, object, (x + g->left) * WIDTH / g->resized_width,
                  (y + g->top) * HEIGHT / g->resized_height);
}

static double interpolated(const dc_geometry *g, int image, int object, double x, double y) {
    x = fmin(fmax(x, 0), g->padded_width - 1);
    y = fmin(fmax(y, 0), g->padded_height - 1);
    double sum = 0;
    for (int i = (int)y; i <= (int)y + 1; i++)
        for (int j = (int)x; j <= (int)x + 1; j++)
            sum += (1 - fabs(x - j)) * (1 - fabs(y - i)) * seen(g, image, object, j, i);
    return sum;
}

static double cover_of(const dc_geometry *g, int image, int object, const float *box, int cell) {
    double w = (box[2] - box[0]) / COLUMNS, h = (box[3] - box[1]) / ROWS, sum = 0;
    int across = (int)ceil(w), down = (int)ceil(h), row = cell / COLUMNS, column = cell % COLUMNS;
    for (int i = 0; i < down; i++)
        for (int j = 0; j < across; j++)
            sum += interpolated(g, image, object, box[0] - 0.5 + w * (column + (j + 0.5) / across),
                                box[1] - 0.5 + h * (row + (i + 0.5) / down));
    return sum / (across * down);
}

/* Appends an image's masks to the words, and returns how many there now are. */
static int pack(uint32_t *words, int used, const dc_geometry *g, int image) {
    dc_bitmaps b = {0};
    dc_bitmaps_start(test_ctx(), &b, OBJECTS);
    for (int object = 0; object < OBJECTS; object++) {
        dc_mask_reset(&b.source, WIDTH, HEIGHT);
        for (int at = 0; at <= WIDTH * HEIGHT; at++)
            if ((at < WIDTH * HEIGHT && covers(image, object, at / HEIGHT, at % HEIGHT)) !=
                b.source.count % 2)
                dc_mask_toggle(test_ctx(), &b.source, at);
        dc_bitmaps_add(test_ctx(), &b, object, g);
        for (int y = 0; y <= g->padded_height; y++)
            for (int x = 0; x <= g->padded_width; x++)
                if (dc_bitmap_at(b.words, ((dc_bitmap *)b.words)[object], x, y) !=
                    seen(g, image, object, x, y))
                    ck_abort_msg("pixel (%d, %d) of object %d is wrong", x, y, object);
    }
    memcpy(words + used, b.words, b.count * sizeof *words);
    used += (int)b.count;
    dc_bitmaps_release(&b);
    return used;
}

START_TEST(targets_follow_resizing_crops_and_flips) {
    enum { WORDS = 1024 };
    const dc_geometry geometry[N] = {{WIDTH, HEIGHT, 83, 101, 9, 14, 64, 80, 64, 96, .flip = true},
                                     {WIDTH, HEIGHT, 26, 32, 0, 0, 26, 32, 32, 32, .flip = false}};
    uint32_t *words = test_alloc(WORDS, sizeof *words);
    dc_frame frames[N] = {0};
    float boxes[N * SLOTS][4];
    int truth[N * SLOTS];
    for (int image = 0, used = 3; image < N; image++) {
        const dc_geometry *g = &geometry[image];
        frames[image] = (dc_frame){.padded_width = g->padded_width,
                                   .padded_height = g->padded_height,
                                   .first_mask_word = used};
        used = pack(words, used, g, image);
        for (int i = image * SLOTS; i < (image + 1) * SLOTS; i++) {
            truth[i] = i % 7 == 6 ? -1 : i % OBJECTS;
            for (int j = 0; j < 4; j++) {
                double reach = i % 5 ? dc_random_uniform(i, j) / 2 : 0;
                boxes[i][j] = (float)((j < 2 ? reach : 1 - reach) * (j % 2 ? g->height : g->width));
            }
        }
    }
    dc_tape *t = test_tape(DC_F32);
    dc_positives p = {boxes_of(t, SLOTS, boxes[0], (int[]){SLOTS, SLOTS}, truth),
                      test_input(t, DC_SPEC(DC_I32, N, SLOTS), truth)};
    dc_tensor *bytes = test_input(t, DC_SPEC(DC_U8, 4 * WORDS), words);
    const float *y =
        test_read(t, dc_mask_targets(t, p, bytes, frames_of(t, frames), ROWS, COLUMNS));
    int compared[2] = {0};
    for (int i = 0; i < N * SLOTS * ROWS * COLUMNS; i++) {
        int roi = i / (ROWS * COLUMNS), image = roi / SLOTS;
        double cover = truth[roi] < 0 ? 0
                                      : cover_of(&geometry[image], image, truth[roi], boxes[roi],
                                                 i % (ROWS * COLUMNS));
        if (fabs(cover - 0.5) < 1e-4) continue;
        ck_assert_msg(y[i] == (cover > 0.5), "cell %d is %g, and covered by %g", i, y[i], cover);
        compared[cover > 0.5]++;
    }
    ck_assert_int_gt(DC_MIN(compared[0], compared[1]), 400);
}
END_TEST

enum { BOXES = N * 2, CELLS = 2 * 3, CLASSES = 4 };
static const int labels[BOXES] = {3, 0, 1, 0};

static dc_tensor *logits_of(dc_tape *t, const float *values) {
    return test_param(t, DC_SPEC(DC_F32, BOXES, 2, 3, CLASSES), values);
}

static void expect_loss(const int counts[N]) {
    float *x = test_random(BOXES * CELLS * CLASSES, 1), targets[BOXES * CELLS];
    float loss = 0, grad[BOXES * CELLS * CLASSES] = {0};
    x[3] = 200; /* sure, and wrong */
    for (int i = 0; i < BOXES * CELLS; i++) {
        int box = i / CELLS, at = i * CLASSES + labels[box];
        targets[i] = i % 3 == 1;
        if (box % 2 >= counts[box / 2]) continue;
        double scale = 1.5 / (counts[0] + counts[1]) / CELLS;
        loss += (float)(scale * (log(1 + exp((double)x[at])) - targets[i] * x[at]));
        grad[at] = (float)(3 * scale * (1 / (1 + exp(-(double)x[at])) - targets[i]));
    }
    dc_tape *t = test_tape(DC_F32);
    dc_boxes boxes = boxes_of(t, 2, (float[4 * BOXES]){0}, counts, labels);
    dc_tensor *logits = logits_of(t, x);
    dc_tensor *y = dc_mask_loss(t, dc_class_logits(t, logits, boxes),
                                test_input(t, DC_SPEC(DC_F32, BOXES, 2, 3), targets), boxes, 1.5f);
    dc_backward_from(t, y, test_input(t, DC_SPEC(DC_F32, 1), (float[]){3}));
    test_expect_near(t, y, &loss, 1e-6f);
    test_expect_near(t, dc_grad(logits), grad, 1e-6f);
}

START_TEST(the_loss_is_a_mean_over_the_true_classes_cells) {
    expect_loss((int[]){2, 1});
    expect_loss((int[]){0, 2});
    expect_loss((int[]){0, 0});
}
END_TEST

START_TEST(detections_get_their_own_classes_probabilities) {
    const float *x = test_random(BOXES * CELLS * CLASSES, 2);
    const float xyxy[] = {1, 2, 3, 4, 5, 6, 7, 8, 2, 4, 6, 8, 0, 0, 0, 0};
    const dc_frame frames[N] = {
        {.source_width = 10, .source_height = 20, .width = 20, .height = 60},
        {.source_width = 8, .source_height = 8, .width = 4, .height = 2}};
    float expected[BOXES * CELLS];
    for (int i = 0; i < BOXES * CELLS; i++)
        expected[i] = 1 / (1 + expf(-x[i * CLASSES + labels[i / CELLS]]));
    dc_tape *t = test_tape(DC_F32);
    dc_boxes boxes = boxes_of(t, 2, xyxy, (int[]){2, 1}, labels);
    boxes = dc_boxes_resized(t, boxes, frames_of(t, frames));
    test_expect_near(t, boxes.xyxy, (float[]){2, 6, 6, 12, 10, 18, 14, 24, 1, 1, 3, 2, 0, 0, 0, 0},
                     0);
    test_expect_near(t, dc_class_masks(t, logits_of(t, x), boxes), expected, 1e-6f);
}
END_TEST

TEST_SUITE(masks, positives_keep_their_boxes_classes_and_objects,
           targets_follow_resizing_crops_and_flips, the_loss_is_a_mean_over_the_true_classes_cells,
           detections_get_their_own_classes_probabilities)
