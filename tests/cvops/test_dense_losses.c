#include "dense_maps.h"
#include "sample_reference.h"

#include "autograd/ops/ops.h"
#include "cvops/loss/losses.h"

/* The images have all of their true boxes, none, and half; the last is narrower than the batch. */
enum { IMAGES = 3, TRUTHS = 6, WIDTH = 640, HEIGHT = 416, CLASSES = 3 };

static const dc_sample_rule rule = {
    .pos_iou_thr = 0.5f, .neg_iou_thr = 0.4f, .match_low_quality = true};
static const dc_box_coder coder = {{0.1f, 0, -0.1f, 0.05f}, {1, 0.5f, 2, 1}};
static const int labels[IMAGES * TRUTHS] = {0, 1, 2, 2, 1, 0, [2 * TRUTHS] = 2, 0, 1};

typedef struct {
    dc_tape *t;
    dc_anchor_grid grid;
    int anchors;
    const dc_box *truth;
    dc_matches matches;
    int *match;        /* the reference's */
    double normaliser; /* likewise */
} scene;

static void match_by_reference(scene *s, const dc_frame *frames, const int *counts) {
    dc_box *boxes = test_alloc(s->anchors, sizeof *boxes);
    bool *valid = test_alloc(s->anchors, sizeof *valid);
    const int *positives = test_read(s->t, s->matches.positives);
    for (int n = 0; n < IMAGES; n++) {
        for (int i = 0; i < s->anchors; i++) {
            dc_anchor_place at = dc_anchor_locate(&s->grid, i);
            boxes[i] = dc_anchor_box(&s->grid, at);
            valid[i] = at.column < ceil((double)frames[n].padded_width / s->grid.stride[at.level]);
        }
        test_sample_image image = {
            s->truth + n * TRUTHS, boxes, NULL, valid, counts[n], s->anchors, 0};
        int *match = s->match + n * s->anchors, count = 0;
        test_assign(image, &rule, match);
        for (int i = 0; i < s->anchors; i++) count += match[i] >= 0;
        ck_assert_int_eq(positives[n], count);
        ck_assert_int_ge(count, counts[n]);
        s->normaliser += DC_MAX(count, 1);
    }
    ck_assert(
        !memcmp(test_read(s->t, s->matches.match), s->match, sizeof(int[IMAGES]) * s->anchors));
}

static scene scene_of(dc_dtype dtype) {
    const int counts[IMAGES] = {TRUTHS, 0, TRUTHS / 2};
    const dc_frame frames[IMAGES] = {{.padded_width = WIDTH, .padded_height = HEIGHT},
                                     {.padded_width = WIDTH, .padded_height = HEIGHT},
                                     {.padded_width = WIDTH - 96, .padded_height = HEIGHT}};
    scene s = {.t = test_tape(dtype),
               .grid = test_retina_anchors(WIDTH, HEIGHT),
               .truth = test_crowded_boxes(IMAGES * TRUTHS, TRUTHS, 0.1f, 1)};
    s.anchors = s.grid.first[s.grid.levels];
    s.match = test_alloc(s.anchors, sizeof(int[IMAGES]));
    s.matches =
        dc_match_anchors(s.t, &s.grid, test_box_input(s.t, IMAGES, TRUTHS, s.truth, counts, labels),
                         test_frame_input(s.t, IMAGES, frames), &rule);
    match_by_reference(&s, frames, counts);
    return s;
}

/* One anchor's loss, given its predictions. The label of a negative is -1. */
typedef double reference_fn(const void *options, const double *x, dc_box anchor,
                            const dc_box *truth, int label);

static double focal(const void *options, const double *x, dc_box anchor, const dc_box *truth,
                    int label) {
    (void)anchor, (void)truth;
    const dc_focal_options *o = options;
    double sum = 0;
    for (int k = 0; k < o->classes; k++) {
        double p = 1 / (1 + exp(-x[k]));
        sum -= k == label ? o->alpha * pow(1 - p, o->gamma) * log(p)
                          : (1 - o->alpha) * pow(p, o->gamma) * log(1 - p);
    }
    return o->weight * sum;
}

static double box_loss(const void *options, const double *x, dc_box anchor, const dc_box *truth,
                       int label) {
    const dc_box_loss_options *o = options;
    if (label < 0) return 0;
    const double from[] = {anchor.x1, anchor.y1, anchor.x2, anchor.y2};
    const double to[] = {truth->x1, truth->y1, truth->x2, truth->y2};
    double distance = 0, areas[2] = {1, 1}, shared = 1, hull = 1;
    for (int i = 0; i < 2; i++) {
        double side = from[i + 2] - from[i], true_side = to[i + 2] - to[i];
        double shift = x[i] * coder.stds[i] + coder.means[i];
        double growth = x[i + 2] * coder.stds[i + 2] + coder.means[i + 2];
        double centre = from[i] + side * (0.5 + shift), half = side * exp(growth) / 2;
        const double d[] = {fabs(centre - to[i] - true_side / 2) / side / coder.stds[i],
                            fabs(log(2 * half / true_side)) / coder.stds[i + 2]};
        for (int j = 0; j < 2; j++)
            distance += d[j] < o->beta ? d[j] * d[j] / 2 / o->beta : d[j] - o->beta / 2;
        areas[0] *= 2 * half;
        areas[1] *= true_side;
        shared *= fmax(fmin(centre + half, to[i + 2]) - fmax(centre - half, to[i]), 0);
        hull *= fmax(centre + half, to[i + 2]) - fmin(centre - half, to[i]);
    }
    double either = areas[0] + areas[1] - shared;
    return o->weight * (o->kind == DC_LOSS_L1 ? distance : 2 - shared / either - either / hull);
}

/* The expected slopes are finite differences. y gets a gradient that undoes its normaliser. */
static void expect_reference(const scene *s, const test_dense_maps *m, dc_tensor *y,
                             reference_fn *reference, const void *options) {
    const double step = 1e-6;
    float *slopes[DC_MAX_LEVELS];
    for (int i = 0; i < DC_MAX_LEVELS; i++)
        slopes[i] = test_alloc(i < s->grid.levels ? dc_spec_count(m->maps.level[i]->spec) : 1, 4);
    double sum = 0;
    for (int i = 0; i < IMAGES * s->anchors; i++) {
        int image = i / s->anchors, match = s->match[i], truth = image * TRUTHS + DC_MAX(match, 0);
        if (match < -1) continue;
        dc_anchor_place at = dc_anchor_locate(&s->grid, i % s->anchors);
        dc_box anchor = dc_anchor_box(&s->grid, at);
        int first = test_dense_offset(m, &s->grid, image, at),
            label = match < 0 ? -1 : labels[truth];
        double x[4] = {0};
        for (int j = 0; j < m->width; j++) x[j] = m->values[at.level][first + j];
        double value = reference(options, x, anchor, &s->truth[truth], label);
        sum += value;
        for (int j = 0; j < m->width; j++) {
            x[j] += step;
            double moved = reference(options, x, anchor, &s->truth[truth], label);
            slopes[at.level][first + j] = (float)((moved - value) / step);
            x[j] -= step;
        }
    }
    dc_backward_from(s->t, y, dc_full(s->t, y->spec, (float)s->normaliser));
    test_expect_near(s->t, y, &(float){(float)(sum / s->normaliser)}, 1e-5f);
    for (int i = 0; i < s->grid.levels; i++) {
        const dc_tensor *map = m->maps.level[i];
        test_expect_near(s->t, dc_grad(map), slopes[i], map->spec.dtype == DC_F32 ? 1e-4f : 5e-3f);
    }
}

START_TEST(the_focal_loss_matches_the_reference) {
    const dc_focal_options cases[] = {{CLASSES, 0.25f, 2, 1}, {1, 0.6f, 0.5f, 3}};
    TEST_EACH_DTYPE (dtype) {
        for (const dc_focal_options *o = cases; o < cases + DC_COUNT(cases); o++) {
            scene s = scene_of(dtype);
            test_dense_maps m = test_dense_maps_new(s.t, &s.grid, IMAGES, o->classes, -2, 6);
            expect_reference(&s, &m, dc_dense_focal_loss(s.t, m.maps, &s.grid, s.matches, o), focal,
                             o);
        }
    }
}
END_TEST

START_TEST(the_focal_loss_does_not_overflow) {
    dc_loss_term wrong = dc_focal_term(-500, true, 0.25f, 2),
                 right = dc_focal_term(-500, false, 0.25f, 0.5f);
    test_expect_values((float[]){wrong.value, wrong.slope, right.value, right.slope},
                       (float[]){125, -0.25f, 0, 0}, 4, 0);
}
END_TEST

START_TEST(box_losses_match_the_reference) {
    const dc_box_loss_options cases[] = {
        {DC_LOSS_L1, 0, 1}, {DC_LOSS_L1, 0.5f, 2}, {DC_LOSS_GIOU, 0, 2}};
    TEST_EACH_DTYPE (dtype) {
        for (const dc_box_loss_options *o = cases; o < cases + DC_COUNT(cases); o++) {
            scene s = scene_of(dtype);
            test_dense_maps m = test_dense_maps_new(s.t, &s.grid, IMAGES, 4, 0, 0.7f);
            dc_tensor *y = dc_dense_box_loss(s.t, m.maps, &s.grid, s.matches, &coder, o);
            expect_reference(&s, &m, y, box_loss, o);
        }
    }
}
END_TEST

START_TEST(too_few_channels_are_refused) {
    scene s = scene_of(DC_F32);
    test_dense_maps m = test_dense_maps_new(s.t, &s.grid, IMAGES, 1, 0, 1);
    dc_dense_focal_loss(s.t, m.maps, &s.grid, s.matches, &(dc_focal_options){.classes = 2});
    test_expect_error("dense_loss: expected f32[3,52,80,18], not f32[3,52,80,16]");
}
END_TEST

TEST_SUITE(dense_losses, the_focal_loss_matches_the_reference, the_focal_loss_does_not_overflow,
           box_losses_match_the_reference, too_few_channels_are_refused)
