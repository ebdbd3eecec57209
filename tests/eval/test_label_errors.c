#include "support/test.h"

#include <stdlib.h>

#include "base/random.h"
#include "eval/label_errors.h"

enum { CAT, DOG, CLASSES, MOST = 4000 };

/* A data set and its detections, made an image at a time. */
typedef struct {
    dc_dataset set;
    dc_results results;
} scene;

static scene *new_scene(void) {
    scene *s = test_alloc(1, sizeof *s);
    s->set = (dc_dataset){.images = test_alloc(MOST, sizeof(dc_dataset_image)),
                          .objects = test_alloc(MOST, sizeof(dc_object)),
                          .class_count = CLASSES};
    s->results.items = test_alloc(MOST, sizeof(dc_result));
    return s;
}

static int next_image(scene *s) {
    s->set.images[s->set.image_count].first_object = s->set.object_count;
    return s->set.image_count++;
}

/* Every box is 40 high at y = 0, so an IoU is that of two spans of x. */
static dc_object *label(scene *s, int class, double x, double w) {
    s->set.images[s->set.image_count - 1].object_count++;
    s->set.objects[s->set.object_count] = (dc_object){x, 0, w, 40, .label = class};
    return &s->set.objects[s->set.object_count++];
}

static void detect(scene *s, int class, double x, double w, double score) {
    s->results.items[s->results.count++] =
        (dc_result){s->set.image_count - 1, class, x, 0, w, 40, .score = score};
}

static void add_hits(scene *s, int class, double w, int count) {
    for (int i = 0; i < count; i++) {
        next_image(s);
        label(s, class, 0, w);
        detect(s, class, 0, w, 0.9);
    }
}

static dc_label_errors errors_of(const scene *s) {
    dc_label_errors errors = {0};
    ck_assert_int_eq(dc_find_label_errors(test_ctx(), &errors, &s->results, &s->set), DC_OK);
    test_defer(free, errors.items);
    return errors;
}

static void expect_error(dc_label_error e, dc_label_error_kind kind, int image, double suspicion) {
    ck_assert_int_eq(e.kind, kind);
    ck_assert_int_eq(e.image, image);
    ck_assert_double_eq_tol(e.suspicion, suspicion, 1e-9);
}

START_TEST(each_kind_has_its_hand_worked_suspicion) {
    scene *s = new_scene();
    add_hits(s, CAT, 40, 3);
    const int missing = next_image(s);
    detect(s, DOG, 1, 40, 0.6); /* the same object again */
    detect(s, CAT, 0, 40, 0.95);
    const int renamed = next_image(s);
    label(s, DOG, 0, 40);
    detect(s, DOG, 0, 40, 0.1);
    detect(s, CAT, 0, 40, 0.9);
    const int moved = next_image(s);
    label(s, CAT, 0, 40);
    detect(s, CAT, 20, 40, 0.9); /* IoU 1/3 */
    const int spurious = next_image(s);
    label(s, CAT, 0, 40);
    detect(s, CAT, 0, 40, 0.03);

    const dc_label_errors errors = errors_of(s);
    ck_assert_uint_eq(errors.count, 4);
    expect_error(errors.items[0], DC_LABEL_MISSING, missing, 0.95);
    expect_error(errors.items[1], DC_LABEL_SPURIOUS, spurious, 0.9 * (3 + 0.75) / 4);
    expect_error(errors.items[2], DC_LABEL_WRONG_CLASS, renamed, 0.9 - 0.1);
    expect_error(errors.items[3], DC_LABEL_MISPLACED, moved, 0.9 * 2 / 3);
}
END_TEST

START_TEST(the_usual_faults_of_a_model_accuse_no_label) {
    scene *s = new_scene();
    add_hits(s, CAT, 40, 20);
    detect(s, CAT, 2, 40, 0.85);    /* a duplicate */
    detect(s, CAT, 0, 10, 0.99);    /* a part */
    detect(s, DOG, 0, 40, 0.95);    /* doubt between two classes */
    detect(s, DOG, 90, 40, 0.2);    /* a guess */
    detect(s, CAT, -40, 120, 0.88); /* far too large */
    next_image(s);
    for (int x = 0; x <= 40; x += 40) {
        label(s, CAT, x, 40);
        detect(s, CAT, x, 40, 0.9);
    }
    detect(s, CAT, 20, 40, 0.89); /* across two */
    next_image(s);
    label(s, CAT, 0, 200)->crowd = true;
    label(s, CAT, 300, 40)->difficult = true;
    label(s, CAT, 400, 40)->difficult = true;
    detect(s, CAT, 0, 40, 0.99);
    detect(s, CAT, 300, 40, 0.99);
    next_image(s);
    label(s, CAT, 0, 40);
    detect(s, CAT, 0, 40, 0.25);                                /* a timid hit */
    label(s, DOG, 100, 40);                                     /* a class that it never finds */
    for (int i = 0; i < 5; i++) label(s, CAT, 200 + 20 * i, 5); /* and a size */
    ck_assert_uint_eq(errors_of(s).count, 0);
}
END_TEST

static double draw(int image, int place, double low, double high) {
    return low + (high - low) * (double)(dc_random_key(image, place) % 1000) / 1000;
}

/* A detector that is right about every object, with loose boxes, varied scores and some noise. */
START_TEST(errors_planted_in_generated_labels_come_first) {
    enum { IMAGES = 400, PLANTED = 40, PERIOD = IMAGES / PLANTED };
    scene *s = new_scene();
    for (int image = 0; image < IMAGES; image++) {
        next_image(s);
        const int kind = image % PERIOD ? -1 : image / PERIOD % DC_LABEL_ERROR_KINDS;
        for (int i = 0; i < 3; i++) {
            const int class = draw(image, i, 0, 1) < 0.5, fault = i == 1 ? kind : -1;
            const double x = 200 * i, w = draw(image, 10 + i, 30, 80);
            detect(s, class, x + draw(image, 20 + i, -3, 3), w, draw(image, 30 + i, 0.8, 1));
            if (fault != DC_LABEL_MISSING)
                label(s, fault == DC_LABEL_WRONG_CLASS ? !class : class,
                      fault == DC_LABEL_MISPLACED ? x + 0.6 * w : x, w);
            if (fault == DC_LABEL_SPURIOUS) label(s, class, 1000, w);
        }
        detect(s, DOG, 700, 40, draw(image, 40, 0.05, 0.4));
    }
    const dc_label_errors errors = errors_of(s);
    bool seen[PLANTED] = {0};
    ck_assert_uint_gt(errors.count, PLANTED); /* so the order matters */
    for (const dc_label_error *e = errors.items; e < errors.items + PLANTED; e++) {
        ck_assert_int_eq(e->image % PERIOD, 0);
        ck_assert_int_eq(e->kind, e->image / PERIOD % DC_LABEL_ERROR_KINDS);
        ck_assert(!seen[e->image / PERIOD]);
        seen[e->image / PERIOD] = true;
    }
}
END_TEST

TEST_SUITE(label_errors, each_kind_has_its_hand_worked_suspicion,
           the_usual_faults_of_a_model_accuse_no_label,
           errors_planted_in_generated_labels_come_first)
