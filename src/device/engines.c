#include "device/engines.h"

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static void add(dc_excluded_engines *e, int engine, bool forward_only) {
    e->items[e->count].engine = engine;
    e->items[e->count++].forward_only = forward_only;
}

static void add_listed(dc_ctx *ctx, dc_excluded_engines *e, const char *listed) {
    static const char separators[] = ", ";
    for (const char *rest = listed; *(rest += strspn(rest, separators));) {
        char *end;
        int64_t engine = strtoll(rest, &end, 10);
        if (end != rest + strcspn(rest, separators) || engine < 0 || engine > INT_MAX ||
            e->count == DC_COUNT(e->items)) {
            dc_fail(ctx, DC_ERR_USAGE,
                    DC_EXCLUDE_ENGINES " takes up to 60 numbers, such as 58,63, and not \"%s\"",
                    listed);
            return;
        }
        add(e, (int)engine, false);
        rest = end;
    }
}

/* The known faults are those that PyTorch avoids, in its pull requests 188318, 190112 and 191701.
 */
dc_excluded_engines dc_engines_to_exclude(dc_ctx *ctx, int capability, size_t cudnn, size_t cublas,
                                          const char *listed) {
    dc_excluded_engines e = {0};
    if (capability == 86 && cudnn >= 92301 && cudnn < 92400) add(&e, 5, true); /* does not repeat */
    if (capability == 120 && cublas < 130601) { /* call a cuBLASLt kernel that leaves its memory */
        add(&e, 58, false);
        add(&e, 63, false);
    }
    if (listed) add_listed(ctx, &e, listed);
    return e;
}

bool dc_engine_is_excluded(const dc_excluded_engines *excluded, int engine, bool forward) {
    for (int i = 0; i < excluded->count; i++)
        if (excluded->items[i].engine == engine && (forward || !excluded->items[i].forward_only))
            return true;
    return false;
}
