/* Keeps a command's outputs off its inputs. While a context has a guard, each file that is read
 * through it becomes an input, and no output may replace or remove one, under any of its names. */
#ifndef DC_BASE_GUARD_H
#define DC_BASE_GUARD_H

#include "base/context.h"

/* NULL, with an error, when memory has run out. Any number of threads may share a guard. */
dc_guard *dc_guard_new(dc_ctx *ctx);
/* Accepts NULL. */
void dc_guard_free(dc_guard *guard);

/* Makes a file an input, if the context has a guard. It need not exist. */
void dc_protect(dc_ctx *ctx, const char *path);
/* The path by which this file became an input, or NULL if it is none. */
const char *dc_protected_as(dc_ctx *ctx, const char *path);
/* Fails if the file is an input. `what` begins the message, as in "--out would overwrite a.json".
 */
dc_status dc_expect_unprotected(dc_ctx *ctx, const char *path, const char *what);

#endif
