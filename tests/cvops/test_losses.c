#include "support/tensors.h"

#include "autograd/ops/ops.h"
#include "base/random.h"
#include "cvops/loss/losses.h"

static const dc_box_coder plain = {{0, 0, 0, 0}, {1, 1, 1, 1}};
static const dc_box_coder scaled = {{0.1f, 0, -0.1f, 0.05f}, {0.1f, 0.15f, 0.2f, 0.3f}};

typedef struct {
    int images, slots, columns;
    const int *count, *positives, *labels, *index;
    const dc_box *boxes, *targets;
} batch;

/* One of the two functions is set. */
typedef struct {
    dc_class_loss_fn *of_class;
    dc_box_loss_fn *of_box;
    const dc_box_coder *coder;
    dc_loss_options options;
} loss;

static dc_tensor *apply(dc_tape *t, const loss *l, const batch *b, dc_tensor *x) {
    dc_spec each_image = DC_SPEC(DC_I32, b->images),
            each_slot = DC_SPEC(DC_I32, b->images, b->slots);
    dc_spec boxes = DC_SPEC(DC_F32, b->images, b->slots, 4);
    dc_samples samples = {.boxes = {.xyxy = test_input(t, boxes, b->boxes),
                                    .count = test_input(t, each_image, b->count),
                                    .label = test_input(t, each_slot, b->labels)},
                          .positives = test_input(t, each_image, b->positives),
                          .index = test_input(t, each_slot, b->index),
                          .target = test_input(t, boxes, b->targets)};
    return l->of_class ? l->of_class(t, x, samples, &l->options)
                       : l->of_box(t, x, samples, l->coder, &l->options);
}

static dc_spec matrix(const batch *b) {
    return DC_SPEC(DC_F32, b->images * b->slots, b->columns);
}

/* A positive of class 1 whose target is its box moved half a width right, a negative, and an
 * unused slot. */
static void expect_by_hand(loss l, const float x[3][4], float value, const float grad[3][4]) {
    const batch b = {1,
                     3,
                     4,
                     (int[]){2},
                     (int[]){1},
                     (int[]){1, -1, 0},
                     (int[]){5, 6, 0},
                     (dc_box[3]){{0, 0, 4, 2}, {1, 1, 2, 2}},
                     (dc_box[3]){{2, 0, 6, 2}}};
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *predictions = test_param(t, matrix(&b), x), *y = apply(t, &l, &b, predictions);
    dc_backward(t, y);
    test_expect_near(t, y, &value, 1e-6f);
    test_expect_near(t, dc_grad(predictions), (const float *)grad, 1e-6f);
}

/* A weight of 2 cancels the two samples. */
static dc_loss_options two_samples(int groups, int classes) {
    return (dc_loss_options){0, groups, DC_GROUP_BY_SHAPE, classes, DC_NORMALISE_BY_SAMPLES, 2, 0};
}

START_TEST(class_losses_match_hand_worked_values_and_do_not_overflow) {
    loss binary = {.of_class = dc_binary_cross_entropy, .options = two_samples(3, 1)};
    expect_by_hand(binary, (const float[3][4]){{9, 9, 0, 9}, {logf(3), 9, 9, 9}, {NAN}}, logf(8),
                   (const float[3][4]){{0, 0, -0.5f}, {0.75f}});
    expect_by_hand(binary, (const float[3][4]){{0, 0, -500}, {-500}}, 500,
                   (const float[3][4]){{0, 0, -1}});
    loss softmax = {.of_class = dc_sampled_cross_entropy, .options = two_samples(1, 2)};
    expect_by_hand(softmax, (const float[3][4]){{0, logf(2), 0, 9}, {900, 900, 0, 9}, {NAN}},
                   900 + logf(4), (const float[3][4]){{0.25f, -0.5f, 0.25f}, {0.5f, 0.5f, -1}});
}
END_TEST

START_TEST(box_losses_match_hand_worked_values) {
    loss l = {.of_box = dc_box_l1_loss, .coder = &plain, .options = two_samples(1, 0)};
    expect_by_hand(l, (const float[3][4]){{0.25f, 2, 0, -1}, {NAN}, {NAN}}, 3.25f,
                   (const float[3][4]){{-1, 1, 0, -1}});
    l.options.beta = 2; /* d^2 / 4 up to 2, and |d| - 1 from there */
    expect_by_hand(l, (const float[3][4]){{0, 3, 0, -1}, {NAN}, {NAN}}, 2.3125f,
                   (const float[3][4]){{-0.25f, 1, 0, -0.5f}});
    /* (-4, 0, 0, 2) misses the target. The union U is 16, the hull C 20, and the loss 2 - U / C.
     * Along dx and dw, C changes by -8 and 4, and U by 0 and 8; along dh, C by 10 and U by 8. */
    l.of_box = dc_giou_loss;
    expect_by_hand(l, (const float[3][4]){{-1, 0, 0, 0}}, 1.2f,
                   (const float[3][4]){{-0.32f, 0, -0.24f, 0}});
}
END_TEST

static dc_box random_box(uint64_t key) {
    float r[4];
    for (int j = 0; j < 4; j++) r[j] = (float)dc_random_uniform(key, j);
    return (dc_box){40 * r[0], 40 * r[1], 40 * r[0] + 10 + 50 * r[2], 40 * r[1] + 10 + 50 * r[3]};
}

/* The second image has no samples, the third no positives and the fourth nothing else. */
static batch random_batch(int images, int slots, int columns, int classes) {
    size_t rows = (size_t)images * slots;
    int *count = test_alloc(images, sizeof(int)), *positives = test_alloc(images, sizeof(int));
    int *labels = test_alloc(rows, sizeof(int)), *index = test_alloc(rows, sizeof(int));
    dc_box *boxes = test_alloc(rows, sizeof(dc_box)), *targets = test_alloc(rows, sizeof(dc_box));
    for (int n = 0; n < images; n++) {
        count[n] = n == 1 ? 0 : slots - n % 2;
        positives[n] = n == 2 ? 0 : n == 3 ? count[n] : count[n] / 2;
        for (int slot = 0, i = n * slots; slot < count[n]; slot++, i++) {
            labels[i] = slot < positives[n] ? (int)(dc_random_key(1, i) % classes) : -1;
            index[i] = (int)(dc_random_key(2, i) % 100000);
            boxes[i] = random_box(dc_random_key(3, i));
            if (slot < positives[n]) targets[i] = random_box(dc_random_key(4, i));
        }
    }
    return (batch){images, slots, columns, count, positives, labels, index, boxes, targets};
}

static double class_reference(const loss *l, const float *x, int label) {
    int classes = l->options.classes;
    double sum = 0;
    if (l->of_class == dc_sampled_cross_entropy) {
        for (int j = 0; j <= classes; j++) sum += exp((double)x[j]);
        return -log(exp((double)x[label < 0 ? classes : label]) / sum);
    }
    for (int j = 0; j < classes; j++) {
        double p = 1 / (1 + exp(-(double)x[j]));
        sum -= log(label == j || (classes == 1 && label >= 0) ? p : 1 - p);
    }
    return sum;
}

static double box_reference(const loss *l, const float *x, dc_box box, dc_box target) {
    const float *means = l->coder->means, *stds = l->coder->stds;
    const double from[] = {box.x1, box.y1, box.x2, box.y2};
    const double to[] = {target.x1, target.y1, target.x2, target.y2};
    double l1 = 0, area = 1, target_area = 1, shared = 1, hull = 1;
    for (int i = 0, j = 2; i < 2; i++, j++) {
        double size = from[j] - from[i], centre = (from[i] + from[j]) / 2;
        l1 += fabs(x[i] - (((to[i] + to[j]) / 2 - centre) / size - means[i]) / stds[i]);
        l1 += fabs(x[j] - (log((to[j] - to[i]) / size) - means[j]) / stds[j]);
        centre += size * (x[i] * stds[i] + means[i]);
        size *= fmin(fmax(exp((double)x[j] * stds[j] + means[j]), 1 / 62.5), 62.5);
        area *= size;
        target_area *= to[j] - to[i];
        shared *= fmax(fmin(centre + size / 2, to[j]) - fmax(centre - size / 2, to[i]), 0);
        hull *= fmax(centre + size / 2, to[j]) - fmin(centre - size / 2, to[i]);
    }
    double either = area + target_area - shared;
    return l->of_box == dc_box_l1_loss ? l1 : 2 - shared / either - either / hull;
}

static float reference(const loss *l, const batch *b, const float *x) {
    const dc_loss_options *o = &l->options;
    int width = l->of_box ? 4 : o->classes + (l->of_class == dc_sampled_cross_entropy);
    double sum = 0, normaliser = 0;
    for (int n = 0; n < b->images; n++) {
        normaliser += o->normaliser == DC_NORMALISE_BY_SAMPLES
                          ? b->count[n]
                          : fmax(b->positives[n], 1) + fmax(b->count[n] - b->positives[n], 1);
        for (int i = n * b->slots; i < n * b->slots + b->count[n]; i++) {
            const int group[] = {0, b->index[i] % o->groups, b->labels[i]};
            int at = i * b->columns + o->first + group[o->grouping] * width;
            if (l->of_class)
                sum += class_reference(l, x + at, b->labels[i]);
            else if (b->labels[i] >= 0)
                sum += box_reference(l, x + at, b->boxes[i], b->targets[i]);
        }
    }
    return (float)(o->weight * sum / normaliser);
}

/* Pairs that share a matrix: the RPN's, the box head's, and a class-agnostic head's. */
enum { CLASSES = 20, COLUMNS = 104 };
static const loss losses[][2] = {
    {{dc_binary_cross_entropy,
      NULL,
      NULL,
      {0, 3, DC_GROUP_BY_SHAPE, 1, DC_NORMALISE_BY_BOTH_KINDS, 1, 0}},
     {NULL,
      dc_box_l1_loss,
      &plain,
      {3, 3, DC_GROUP_BY_SHAPE, 0, DC_NORMALISE_BY_BOTH_KINDS, 0.5f, 0}}},
    {{dc_sampled_cross_entropy,
      NULL,
      NULL,
      {0, 1, DC_GROUP_FIXED, CLASSES, DC_NORMALISE_BY_SAMPLES, 2, 0}},
     {NULL,
      dc_giou_loss,
      &scaled,
      {21, CLASSES, DC_GROUP_BY_LABEL, 0, DC_NORMALISE_BY_SAMPLES, 10, 0}}},
    {{dc_binary_cross_entropy,
      NULL,
      NULL,
      {4, 1, DC_GROUP_FIXED, CLASSES, DC_NORMALISE_BY_SAMPLES, 1, 0}},
     {NULL, dc_box_l1_loss, &scaled, {0, 1, DC_GROUP_FIXED, 0, DC_NORMALISE_BY_SAMPLES, 1, 0}}},
};

START_TEST(the_size_of_training_matches_the_reference) {
    batch b = random_batch(16, 512, COLUMNS, CLASSES);
    float *x = test_random(dc_spec_count(matrix(&b)), 1);
    for (int64_t i = 0; i < dc_spec_count(matrix(&b)); i++) x[i] *= i % 7 ? 3 : 18;
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *predictions = test_input(t, matrix(&b), x);
    for (int i = 0; i < 2 * DC_COUNT(losses); i++) {
        const loss *l = &losses[i / 2][i % 2];
        test_expect_near(t, apply(t, l, &b, predictions), (float[]){reference(l, &b, x)}, 1e-5f);
    }
}
END_TEST

typedef struct {
    const loss *pair;
    batch batch;
} head;

static dc_tensor *both_losses(dc_tape *t, dc_tensor **x, const void *user) {
    const head *h = user;
    return dc_add(t, apply(t, &h->pair[0], &h->batch, x[0]),
                  apply(t, &h->pair[1], &h->batch, x[0]));
}

START_TEST(gradients_match_finite_differences) {
    for (int i = 0; i < DC_COUNT(losses); i++) {
        head h = {losses[i], random_batch(4, 3, COLUMNS, CLASSES)};
        test_argument x = {matrix(&h.batch), test_random(dc_spec_count(matrix(&h.batch)), 2)};
        test_expect_gradients(both_losses, &h, &x, 1, 2e-3f);
    }
}
END_TEST

static dc_tensor *giou_alone(dc_tape *t, dc_tensor **x, const void *user) {
    const loss l = {.of_box = dc_giou_loss, .coder = &scaled, .options = two_samples(1, 0)};
    return apply(t, &l, user, x[0]);
}

START_TEST(every_giou_slope_matches_finite_differences) {
    batch b = random_batch(4, 3, 4, 1);
    float *x = test_random(48, 3);
    for (int i = 0; i < 48; i++) x[i] *= 6;
    x[2] = -30; /* beyond the clamp */
    test_expect_gradients(giou_alone, &b, &(test_argument){matrix(&b), x}, 1, 1e-2f);
}
END_TEST

START_TEST(without_samples_losses_and_gradients_are_zero) {
    for (int i = 0; i < DC_COUNT(losses); i++) {
        head h = {losses[i], random_batch(1, 2, COLUMNS, CLASSES)};
        h.batch.count = h.batch.positives = (const int[]){0};
        dc_tape *t = test_tape(DC_F32);
        dc_tensor *x = test_param(t, matrix(&h.batch), NULL), *y = both_losses(t, &x, &h);
        dc_backward(t, y);
        test_expect_near(t, y, (float[]){0}, 0);
        test_expect_near(t, dc_grad(x), (float[2 * COLUMNS]){0}, 0);
    }
}
END_TEST

START_TEST(columns_outside_the_matrix_are_refused) {
    batch b = random_batch(1, 2, 100, CLASSES);
    dc_tape *t = test_tape(DC_F32);
    apply(t, &losses[1][1], &b, test_input(t, matrix(&b), NULL));
    test_expect_error("20 groups of 4 from column 21 do not fit in 100 columns");
}
END_TEST

TEST_SUITE(losses, class_losses_match_hand_worked_values_and_do_not_overflow,
           box_losses_match_hand_worked_values, the_size_of_training_matches_the_reference,
           gradients_match_finite_differences, every_giou_slope_matches_finite_differences,
           without_samples_losses_and_gradients_are_zero, columns_outside_the_matrix_are_refused)
