#include "cli.h"

#include <signal.h>
#include <stdatomic.h>

#include "base/os/system.h"

const int cli_stop_signals[] = {SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGHUP, SIGXCPU, 0};

static atomic_int caught;
static atomic_llong caught_ms;

/* One Ctrl-C may arrive twice, from the terminal and from a parent that passes it on. */
static void on_signal(int number) {
    long long now = (long long)(1000 * dc_seconds()), none = 0;
    atomic_compare_exchange_strong(&caught_ms, &none, now);
    caught = number;
    if (number != SIGINT || now - caught_ms < 1000) return;
    signal(SIGINT, SIG_DFL);
    raise(SIGINT);
}

/* nohup ignores SIGHUP so that the run goes on. */
static void catch_signals(void) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART}, before;
    for (const int *number = cli_stop_signals; *number; number++) {
        sigaction(*number, NULL, &before);
        if (*number != SIGHUP || before.sa_handler != SIG_IGN) sigaction(*number, &action, NULL);
    }
}

bool cli_is_interrupted(void) {
    static bool catching;
    if (!catching) catch_signals();
    catching = true;
    return caught != 0;
}

int cli_interrupted_status(void) {
    return 128 + (caught ? caught : SIGTERM);
}
