/* A context holds the first error of the calls made with it. One thread uses it at a time. */
#ifndef DETC_CONTEXT_H
#define DETC_CONTEXT_H

#include <detc/api.h>

DC_BEGIN_C

typedef enum {
    DC_OK = 0,
    DC_ERR_USAGE,  /* a wrong call: an unknown flag, a tensor of the wrong shape */
    DC_ERR_IO,     /* a file could not be read or written */
    DC_ERR_DATA,   /* a file's content is malformed */
    DC_ERR_CONFIG, /* a config key is missing, unknown or out of range */
    DC_ERR_MEMORY, /* host or GPU memory ran out */
    DC_ERR_DEVICE, /* there is no such GPU, or a CUDA library failed */
    DC_ERR_NUMERIC /* training produced a value that is not finite */
} dc_status;

/* In place of a GPU's number. */
enum { DC_CPU = -1 };

typedef struct dc_ctx dc_ctx;

/* Receives one line, without a newline, about something that was repaired or left out. */
typedef void dc_note_fn(void *user, const char *text);

/* The caller owns the result, which is NULL only when memory has run out. Every function of
 * the library accepts a NULL that another returned, and then does nothing. */
DC_API dc_ctx *dc_ctx_new(void);
/* Accepts NULL. Free whatever was made with the context first. */
DC_API void dc_ctx_free(dc_ctx *ctx);
/* The library never prints: without a handler, notes are dropped. */
DC_API void dc_ctx_on_note(dc_ctx *ctx, dc_note_fn *handler, void *user);

/* The library downloads nothing. When a call needs a named model that is not in the cache, it calls
 * the fetcher, if there is one, to put it there as `detc pull` does. Otherwise the call fails. */
typedef dc_status dc_fetch_fn(dc_ctx *ctx, const char *name);
DC_API void dc_ctx_set_fetcher(dc_ctx *ctx, dc_fetch_fn *fetch);

/* The first error sticks until it is cleared. Its text is "" while there is none. */
DC_API dc_status dc_ctx_status(const dc_ctx *ctx);
DC_API const char *dc_error(const dc_ctx *ctx);
DC_API void dc_clear_error(dc_ctx *ctx);

DC_API const char *dc_version(void);

DC_END_C
#endif
