/* cli/rank_failures has the faults that the watchdog finds by itself. */
#include "support/test.h"

#include <stdatomic.h>
#include <stdio.h>

#include "base/os/system.h"
#include "ranks/watchdog.h"

/* A link to a rank 0 that always answers. */
static void send_nothing(dc_link *link, dc_channel channel, int peer, const void *bytes,
                         size_t size) {
    (void)link, (void)channel, (void)peer, (void)bytes, (void)size;
}

static void receive_zeros(dc_link *link, dc_channel channel, int peer, void *bytes, size_t size) {
    (void)link, (void)channel, (void)peer;
    memset(bytes, 0, size);
}

static bool always(dc_link *link, dc_channel channel, int peer) {
    (void)link, (void)channel, (void)peer;
    return true;
}

static struct {
    atomic_int polls, aborts, alarms;
    atomic_bool broken;
    char message[512];
} seen;

static void nap(void) {
    dc_sleep(0.005);
}

static void await(const atomic_int *count, int least) {
    for (int naps = 0; *count < least && naps < 10000; naps++) nap();
    ck_assert_int_ge(*count, least);
}

static bool has_failed(void *user, char *cause, size_t size) {
    (void)user;
    seen.polls++;
    snprintf(cause, size, "the cable is out");
    return seen.broken;
}

static void *abort_and_hang(void *user) {
    seen.aborts++;
    while (!seen.alarms) nap();
    return user;
}

static void keep_alarm(void *user, const char *message) {
    (void)user;
    snprintf(seen.message, sizeof seen.message, "%s", message);
    seen.alarms++;
}

START_TEST(a_probes_fault_ends_the_job_with_its_cause_though_the_abort_hangs) {
    static dc_link link = {.rank = 1,
                           .count = 2,
                           .send = send_nothing,
                           .receive = receive_zeros,
                           .has_message = always};
    dc_watchdog *w = dc_watchdog_new(test_ctx(), &link, 1, keep_alarm, NULL);
    dc_watchdog_set_probe(w, (dc_probe){has_failed, abort_and_hang, NULL});
    await(&seen.polls, 3);
    ck_assert(!seen.aborts && !seen.alarms);

    seen.broken = true;
    await(&seen.alarms, 1);
    await(&seen.aborts, 1);
    dc_watchdog_free(w);
    ck_assert(seen.aborts == 1 && seen.alarms == 1);
    test_expect_text(seen.message, "rank 1 on ");
    test_expect_text(seen.message, ": the cable is out");
}
END_TEST

TEST_SUITE(watchdog, a_probes_fault_ends_the_job_with_its_cause_though_the_abort_hangs)
