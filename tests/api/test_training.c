/* Training as a call. `detc train` makes the same one, so tests/cli covers what a run does. */
#include "engine/tiny.h"

#include <detc/detc.h>
#include <math.h>
#include <stdio.h>

#include "base/os/file.h"

typedef struct {
    double cancel_at, first_step, last_step, loss, terms, map;
    int events[DC_TRAIN_ENDED + 1];
    char resumed[DC_PATH_SIZE], saved[DC_PATH_SIZE];
} watcher;

static bool watch(void *user, dc_train_event event, const dc_progress *p) {
    watcher *w = user;
    w->events[event]++;
    w->last_step = dc_progress_number(p, "step");
    const char *checkpoint = dc_progress_checkpoint(p);
    if (checkpoint)
        snprintf(event == DC_TRAIN_SAVED ? w->saved : w->resumed, DC_PATH_SIZE, "%s", checkpoint);
    ck_assert(!checkpoint || event == DC_TRAIN_SAVED || event == DC_TRAIN_STARTING);
    ck_assert_double_eq(dc_progress_number(p, "steps"), 2.0 * TINY_TRAIN_IMAGES / 2);
    ck_assert_double_eq(dc_progress_number(p, "epochs"), 2);
    ck_assert_double_nan(dc_progress_number(p, "nonsense"));
    ck_assert(!isnan(dc_progress_number(p, "loss")) == (event == DC_TRAIN_LOSSES));
    ck_assert(!isnan(dc_progress_number(p, "mAP")) == (event == DC_TRAIN_VALIDATED));
    if (event == DC_TRAIN_STARTING) w->first_step = w->last_step;
    if (event == DC_TRAIN_VALIDATED) w->map = dc_progress_number(p, "mAP");
    if (event == DC_TRAIN_LOSSES) {
        w->loss = dc_progress_number(p, "loss");
        w->terms = dc_progress_number(p, "rpn_cls_loss") + dc_progress_number(p, "rpn_bbox_loss") +
                   dc_progress_number(p, "rcnn_cls_loss") + dc_progress_number(p, "rcnn_bbox_loss");
    }
    return event == DC_TRAIN_STEPPED && w->last_step == w->cancel_at;
}

static dc_status train(const char *folder, int flags, watcher *w) {
    const char *config = test_write("config.json", dc_config_text(tiny_setup(NULL)->config));
    return dc_train(test_ctx(), config, (const char *[]){"val_period=2", NULL},
                    test_on_gpu ? 0 : DC_CPU, test_path("%s", folder), flags, w ? watch : NULL, w);
}

START_TEST(the_callback_follows_a_run) {
    watcher w = {.map = -1};
    ck_assert_int_eq(train("w", 0, &w), DC_OK);
    const int expected[] = {[DC_TRAIN_STARTING] = 1,
                            [DC_TRAIN_STEPPED] = 8,
                            [DC_TRAIN_LOSSES] = 4,
                            [DC_TRAIN_SAVED] = 3,
                            [DC_TRAIN_VALIDATING] = 1 + TINY_TEST_IMAGES,
                            [DC_TRAIN_VALIDATED] = 1,
                            [DC_TRAIN_ENDED] = 1};
    for (int i = 0; i < DC_COUNT(expected); i++) ck_assert_int_eq(w.events[i], expected[i]);
    ck_assert(w.loss > 0 && w.map >= 0 && w.map <= 1 && !*w.resumed);
    ck_assert_double_eq_tol(w.terms, w.loss, 1e-9);
}
END_TEST

START_TEST(a_cancelled_run_resumes_to_the_same_losses) {
    watcher whole = {0}, first = {.cancel_at = 3}, rest = {0};
    train("whole", 0, &whole);
    ck_assert_int_eq(train("w", 0, &first), DC_OK);
    ck_assert(first.last_step == 3 && first.events[DC_TRAIN_ENDED] == 1);
    ck_assert_str_eq(first.saved, test_path("w/step_3.pt"));
    ck_assert_int_ne(train("w", 0, NULL), DC_OK);
    test_expect_error("DC_TRAIN_RESUME");
    ck_assert_int_eq(train("w", DC_TRAIN_RESUME, &rest), DC_OK);
    ck_assert_str_eq(rest.resumed, first.saved);
    ck_assert(rest.first_step == 3 && rest.last_step == 8);
    ck_assert_double_eq(rest.loss, whole.loss);
}
END_TEST

START_TEST(wrong_calls_are_refused) {
    ck_assert_int_eq(train("w", 6, NULL), DC_ERR_USAGE);
    test_expect_error("has no flags 0x6");
    dc_train(test_ctx(), "config.json", NULL, DC_CPU, NULL, 0, NULL, NULL);
    test_expect_error("dc_train: `work_dir` is NULL");
}
END_TEST

TEST_SUITE(training, the_callback_follows_a_run, a_cancelled_run_resumes_to_the_same_losses,
           wrong_calls_are_refused)
