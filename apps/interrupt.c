#include "cli.h"

#include <stdatomic.h>

#include "base/os/program.h"
#include "base/os/system.h"

static atomic_int caught;
static atomic_llong caught_ms;

/* One Ctrl-C may arrive twice, from the terminal and from a parent that passes it on. */
static bool on_signal(int number) {
    long long now = (long long)(1000 * dc_seconds()), none = 0;
    atomic_compare_exchange_strong(&caught_ms, &none, now);
    caught = number;
    return number != DC_SIGNAL_INTERRUPT || now - caught_ms < 1000;
}

bool cli_is_interrupted(void) {
    static bool catching;
    if (!catching) dc_catch_stop_signals(on_signal);
    catching = true;
    return caught != 0;
}

int cli_interrupted_status(void) {
    return 128 + (caught ? caught : DC_SIGNAL_TERM);
}
