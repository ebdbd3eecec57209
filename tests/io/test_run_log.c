#include "support/test.h"

#include <math.h>
#include <stdlib.h>

#include "base/os/file.h"
#include "io/logs/run_log.h"
#include "io/logs/scalars.h"

static const char *text_of(const char *path) {
    return test_defer(free, dc_file_read(test_ctx(), path, 1 << 20, NULL));
}

static const char *hex_of(const char *path) {
    size_t size = 0;
    const uint8_t *bytes = test_defer(free, dc_file_read(test_ctx(), path, 1 << 20, &size));
    char *hex = test_alloc(3 * size + 1, 1);
    for (size_t i = 0; i < size; i++) snprintf(hex + 3 * i, 4, "%02x ", bytes[i]);
    return hex;
}

/* Of two. */
static const char *events_of_run(int index) {
    dc_pool pool = {0};
    dc_folder_entry *files;
    int count;
    ck_assert(dc_folder_list(test_ctx(), &pool, test_path("."), &files, &count));
    ck_assert_int_eq(count, 3); /* scalars.json is the last */
    test_expect_text(files[index].name, "events.out.tfevents.");
    const char *hex = hex_of(test_path("%s", files[index].name));
    dc_pool_release(&pool);
    return hex;
}

/* Logs a loss every 100 steps and validates every 200, which is an epoch. */
static void run(int epochs_done, int last_step, double value) {
    dc_run_log *log = dc_run_log_open(test_ctx(), test_path("."), epochs_done, 200 * epochs_done);
    for (int step = 200 * epochs_done + 100; step <= last_step; step += 100) {
        int epoch = DC_CEIL_DIV(step, 200);
        dc_run_log_training(log, epoch, step, (dc_scalar[]){{"loss", value}, {"acc", NAN}}, 2);
        if (step % 200 == 0)
            dc_run_log_validation(log, epoch, step, &(dc_scalar){"coco/bbox_mAP", value}, 1);
    }
    dc_run_log_free(log);
    test_expect_ok();
}

START_TEST(records_are_those_that_tensorboard_writes) {
    FILE *stream = dc_os_fopen(test_path("events"), "w");
    dc_events_put_header(stream, 1);
    dc_events_put_scalar(stream, 1, 50, "loss", 0.5f);
    fclose(stream);
    ck_assert_str_eq(hex_of(test_path("events")),
                     "18 00 00 00 00 00 00 00 a3 7f 4b 22 09 00 00 00 00 00 00 f0 3f 1a 0d 62 72 "
                     "61 69 6e 2e 45 76 65 6e 74 3a 32 86 bf 57 7a "
                     "1a 00 00 00 00 00 00 00 12 9b d8 2d 09 00 00 00 00 00 00 f0 3f 10 32 2a 0d "
                     "0a 0b 0a 04 6c 6f 73 73 15 00 00 00 3f 43 48 42 df ");
}
END_TEST

START_TEST(a_resumed_run_drops_what_it_will_do_again) {
    run(0, 500, 0.5);
    FILE *crashed = dc_os_fopen(test_path("scalars.json"), "a");
    fputs("{\"loss\": 0.", crashed);
    fclose(crashed);
    run(1, 300, 0.25);
    ck_assert_str_eq(text_of(test_path("scalars.json")),
                     "{\"loss\": 0.5, \"epoch\": 1, \"iter\": 100, \"step\": 100}\n"
                     "{\"loss\": 0.5, \"epoch\": 1, \"iter\": 200, \"step\": 200}\n"
                     "{\"coco/bbox_mAP\": 0.5, \"step\": 1}\n"
                     "{\"loss\": 0.25, \"epoch\": 2, \"iter\": 300, \"step\": 300}\n");

    const char *first = events_of_run(0), *second = events_of_run(1);
    test_expect_text(first, "10 01 3a 02 08 01");     /* a start at step 1 */
    test_expect_text(first, "10 c8 01 2a 16");        /* the validation, at step 200 */
    test_expect_text(second, "10 c9 01 3a 02 08 01"); /* a start at step 201 */

    run(0, 0, 0);
    ck_assert_str_eq(text_of(test_path("scalars.json")), "");
}
END_TEST

START_TEST(a_validation_that_is_done_again_is_not_shown_twice) {
    for (int again = 0; again < 2; again++) {
        dc_run_log *log = dc_run_log_open(test_ctx(), test_path("."), 0, 200);
        dc_run_log_validation(log, 1, 200, &(dc_scalar){"coco/bbox_mAP", 0.5}, 1);
        dc_run_log_free(log);
    }
    ck_assert_str_eq(text_of(test_path("scalars.json")), "{\"coco/bbox_mAP\": 0.5, \"step\": 1}\n");
    ck_assert_ptr_nonnull(strstr(events_of_run(0), "10 c8 01 2a"));
    ck_assert_ptr_null(strstr(events_of_run(1), "10 c8 01 2a"));
}
END_TEST

START_TEST(the_reader_gives_a_series_for_each_key) {
    const char *path =
        test_write("scalars.json", "{\"time\": 2, \"note\": \"x\", \"iter\": 5, \"step\": 5}\r\n"
                                   "[1]\n\n{\"loss\": NaN, \"iter\": 7, \"step\": 7}\n"
                                   "{\"coco/bbox_mAP\": 0.5, \"time\": 9, \"step\": 1}\n"
                                   "{\"time\": 3, \"iter\": 10, \"step\": 10}");
    dc_scalars scalars = {0};
    ck_assert_int_eq(dc_scalars_read(test_ctx(), &scalars, path), DC_OK);
    test_expect_text(test_notes(), "could not be read: 2");
    const dc_series *time = dc_scalars_find(&scalars, "time", false);
    ck_assert_uint_eq(time->count, 2);
    ck_assert(time->points[1].step == 10 && time->points[1].value == 3);
    ck_assert(dc_scalars_find(&scalars, "time", true)->points[0].value == 9);
    ck_assert(dc_scalars_find(&scalars, "coco/bbox_mAP", true)->points[0].step == 1);
    ck_assert_ptr_null(dc_scalars_find(&scalars, "note", false));
    dc_scalars_release(&scalars);
}
END_TEST

START_TEST(a_log_that_cannot_be_written_is_an_error) {
    ck_assert_ptr_null(dc_run_log_open(test_ctx(), test_path("absent"), 0, 0));
    test_expect_error("absent/scalars.json: cannot write: No such file");
}
END_TEST

TEST_SUITE(run_log, records_are_those_that_tensorboard_writes,
           a_resumed_run_drops_what_it_will_do_again,
           a_validation_that_is_done_again_is_not_shown_twice,
           the_reader_gives_a_series_for_each_key, a_log_that_cannot_be_written_is_an_error)
