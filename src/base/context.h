/* Reporting errors and notes, and heap allocation that reports its own failure. */
#ifndef DC_BASE_CONTEXT_H
#define DC_BASE_CONTEXT_H

#include <detc/context.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/macros.h"

DC_BEGIN_C

/* Records an error unless one is there already. Returns the context's first error. Errors and
 * notes are one line of UTF-8, whatever the names in them hold: see dc_utf8_clean. */
DC_PRINTF(3) dc_status dc_fail(dc_ctx *ctx, dc_status status, const char *format, ...);
DC_PRINTF(2) void dc_note(dc_ctx *ctx, const char *format, ...);

enum { DC_MESSAGE_SIZE = 2048 };

/* For work that must be done in spite of an error, such as a save. Holding the error clears the
 * context; restoring it replaces any that came since. */
typedef struct {
    dc_status status;
    char message[DC_MESSAGE_SIZE];
} dc_held_error;
dc_held_error dc_hold_error(dc_ctx *ctx);
void dc_restore_error(dc_ctx *ctx, const dc_held_error *error);

static inline bool dc_ok(const dc_ctx *ctx) {
    return dc_ctx_status(ctx) == DC_OK;
}

/* See base/os/file.h. A context borrows its guard, and starts with none. Setting one returns the
 * last, so that a command can read files of its own, which it may rewrite, with no guard for a
 * while. */
typedef struct dc_guard dc_guard;
dc_guard *dc_ctx_guard(const dc_ctx *ctx);
dc_guard *dc_ctx_set_guard(dc_ctx *ctx, dc_guard *guard);

dc_fetch_fn *dc_ctx_fetcher(const dc_ctx *ctx);

/* Zeroed memory for free(). NULL, with an error, when there is none or the size overflows. */
void *dc_alloc(dc_ctx *ctx, size_t count, size_t size);
/* Makes room for `needed` items in the heap array whose pointer is at `array`. New items are
 * zero. On failure the array is as it was. */
DC_MUST_CHECK bool dc_grow(dc_ctx *ctx, void *array, size_t *capacity, size_t needed, size_t size);

DC_END_C
#endif
