#include "base/context.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/utf8.h"

struct dc_ctx {
    dc_status status;
    char message[DC_MESSAGE_SIZE];
    dc_note_fn *on_note;
    void *note_user;
    dc_guard *guard;
    dc_fetch_fn *fetch;
};

const char *dc_version(void) {
    return DC_VERSION;
}

dc_ctx *dc_ctx_new(void) {
    return calloc(1, sizeof(dc_ctx));
}

void dc_ctx_free(dc_ctx *ctx) {
    free(ctx);
}

void dc_ctx_on_note(dc_ctx *ctx, dc_note_fn *handler, void *user) {
    if (!ctx) return;
    ctx->on_note = handler;
    ctx->note_user = user;
}

dc_guard *dc_ctx_guard(const dc_ctx *ctx) {
    return ctx->guard;
}

dc_guard *dc_ctx_set_guard(dc_ctx *ctx, dc_guard *guard) {
    dc_guard *last = ctx->guard;
    ctx->guard = guard;
    return last;
}

dc_fetch_fn *dc_ctx_fetcher(const dc_ctx *ctx) {
    return ctx->fetch;
}

void dc_ctx_set_fetcher(dc_ctx *ctx, dc_fetch_fn *fetch) {
    if (ctx) ctx->fetch = fetch;
}

dc_status dc_ctx_status(const dc_ctx *ctx) {
    return ctx ? ctx->status : DC_ERR_MEMORY;
}

const char *dc_error(const dc_ctx *ctx) {
    return ctx ? ctx->message : "out of memory";
}

void dc_clear_error(dc_ctx *ctx) {
    if (!ctx) return;
    ctx->status = DC_OK;
    ctx->message[0] = '\0';
}

dc_status dc_fail(dc_ctx *ctx, dc_status status, const char *format, ...) {
    if (!ctx) return status;
    if (ctx->status != DC_OK) return ctx->status;
    va_list args;
    va_start(args, format);
    vsnprintf(ctx->message, sizeof ctx->message, format, args);
    va_end(args);
    dc_utf8_clean(ctx->message);
    return ctx->status = status;
}

dc_held_error dc_hold_error(dc_ctx *ctx) {
    dc_held_error error = {.status = ctx->status};
    memcpy(error.message, ctx->message, sizeof error.message);
    dc_clear_error(ctx);
    return error;
}

void dc_restore_error(dc_ctx *ctx, const dc_held_error *error) {
    if (error->status == DC_OK) return;
    ctx->status = error->status;
    memcpy(ctx->message, error->message, sizeof ctx->message);
}

void dc_note(dc_ctx *ctx, const char *format, ...) {
    if (!ctx->on_note) return;
    char text[DC_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    dc_utf8_clean(text);
    ctx->on_note(ctx->note_user, text);
}

static void out_of_memory(dc_ctx *ctx, size_t count, size_t size) {
    dc_fail(ctx, DC_ERR_MEMORY, "out of memory: could not allocate %.1f MiB",
            (double)count * (double)size / (1 << 20));
}

void *dc_alloc(dc_ctx *ctx, size_t count, size_t size) {
    void *memory = calloc(DC_MAX(count, 1), DC_MAX(size, 1));
    if (!memory) out_of_memory(ctx, count, size);
    return memory;
}

bool dc_grow(dc_ctx *ctx, void *array, size_t *capacity, size_t needed, size_t size) {
    if (needed <= *capacity) return true;
    size_t wanted = DC_MAX(needed, *capacity + *capacity / 2 + 8);
    char *items;
    memcpy(&items, array, sizeof items);
    items = wanted <= SIZE_MAX / size ? realloc(items, wanted * size) : NULL;
    if (!items) {
        out_of_memory(ctx, wanted, size);
        return false;
    }
    memset(items + *capacity * size, 0, (wanted - *capacity) * size);
    memcpy(array, &items, sizeof items);
    *capacity = wanted;
    return true;
}
