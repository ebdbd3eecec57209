/* Paths, folders and reading files. base/os/output.h writes them. */
#ifndef DC_BASE_OS_FILE_H
#define DC_BASE_OS_FILE_H

#include <stdio.h>

#include "base/context.h"
#include "base/os/disk.h"
#include "base/pool.h"

/* Fails as "PATH: cannot ACTION: " and errno's text. */
dc_status dc_fail_io(dc_ctx *ctx, const char *path, const char *action);

/* A descriptor to read from, or -1 with an error. The file becomes an input: see dc_protect. */
int dc_file_open(dc_ctx *ctx, const char *path);
/* Returns the file's bytes and a final NUL, for free(); or NULL with an error, as for a file of
 * more than `limit` bytes. `size` may be NULL. */
char *dc_file_read(dc_ctx *ctx, const char *path, size_t limit, size_t *size);
/* The file's bytes, for dc_os_unmap; NULL for an empty file, or with an error. Mapping leaves
 * unread what the caller does not want, such as the optimiser's half of a checkpoint. */
void *dc_file_map(dc_ctx *ctx, const char *path, size_t *size);

/* Creates the folder and any missing parents. */
dc_status dc_make_folder(dc_ctx *ctx, const char *path);
/* The same for the folder that is to hold a file. */
dc_status dc_make_folder_for(dc_ctx *ctx, const char *file);
bool dc_is_file(const char *path);
bool dc_is_folder(const char *path);
bool dc_is_same_file(const char *a, const char *b);

/* The folder's entries, in the order of their names' bytes. False, with errno but no error, if it
 * cannot be listed. */
bool dc_folder_list(dc_ctx *ctx, dc_pool *pool, const char *path, dc_folder_entry **entries,
                    int *count);

static inline bool dc_is_absolute(const char *path) {
    return dc_root_length(path) > 0;
}
/* On Windows, makes each backslash a slash, in place. Accepts NULL, and returns the path. */
char *dc_forward_slashes(char *path);
/* The part after the last slash. */
const char *dc_base_name(const char *path);
/* Formats a path; false, with an error, if it does not fit. */
DC_PRINTF(3) bool dc_path(dc_ctx *ctx, char path[DC_PATH_SIZE], const char *format, ...);
/* The folder of every program's cache: $XDG_CACHE_HOME, or ~/.cache. */
bool dc_cache_home(dc_ctx *ctx, char path[DC_PATH_SIZE]);

/* Keeps a command's outputs off its inputs. While a context has a guard, each file that is read
 * through it becomes an input, and no output may replace or remove one, under any of its names. */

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
