/* A checkpoint that other files are made from, with a guard that keeps those off every file that is
 * read. */
#ifndef DC_API_SOURCE_H
#define DC_API_SOURCE_H

#include "api/internal.h"
#include "base/os/output.h"

typedef struct {
    dc_guard *outer;
    dc_device_scope scope;
    dc_restored restored;
} dc_source;

/* Close it even after a failure. */
static inline bool dc_source_open(dc_ctx *ctx, dc_source *s, const char *checkpoint,
                                  dc_setup_options options) {
    s->outer = dc_ctx_set_guard(ctx, dc_guard_new(ctx));
    s->scope = dc_device_scope_enter(options.gpu);
    return dc_restored_open(ctx, &s->restored, checkpoint, options) == DC_OK;
}

static inline dc_status dc_source_close(dc_ctx *ctx, dc_source *s) {
    dc_restored_release(&s->restored);
    dc_device_scope_leave(s->scope);
    dc_guard_free(dc_ctx_set_guard(ctx, s->outer));
    return dc_ctx_status(ctx);
}

#endif
