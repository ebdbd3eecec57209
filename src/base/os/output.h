/* Every file is written through here, so that none replaces an input (base/os/file.h), and a reader
 * sees the old file or the whole new one. A symbolic link is followed, and stays. */
#ifndef DC_BASE_OS_OUTPUT_H
#define DC_BASE_OS_OUTPUT_H

#include <stdint.h>
#include <stdio.h>

#include "base/os/file.h"

/* A file that is written under a temporary name, and takes its own only once it is whole. */
typedef struct {
    FILE *stream;
    char path[DC_PATH_SIZE], temporary[DC_PATH_SIZE + 32];
} dc_output;

DC_MUST_CHECK dc_status dc_output_open(dc_ctx *ctx, dc_output *output, const char *path);
/* Syncs and renames. After a failed write, or any error in the context, it removes the temporary
 * file instead, so writers need not check each fwrite. Harmless after a failed open. */
dc_status dc_output_close(dc_ctx *ctx, dc_output *output);
dc_status dc_file_write(dc_ctx *ctx, const char *path, const void *bytes, size_t size);

/* Finds out before long work that its file can be written, and creates the folder for it. `what`
 * names the output in messages, such as "--out". */
dc_status dc_output_check(dc_ctx *ctx, const char *path, const char *what);

/* For a log, which grows in place. NULL with an error. */
FILE *dc_file_append(dc_ctx *ctx, const char *path);
/* Removes the file, unless it is an input. */
void dc_file_remove(dc_ctx *ctx, const char *path);

/* partial.c: a file that may take several runs to write, as a download does. It grows as PATH.part,
 * which one process holds at a time. */
typedef struct {
    int fd;
    char path[DC_PATH_SIZE], temporary[DC_PATH_SIZE];
} dc_partial;

/* Creates the folder, and waits for its turn. What an earlier run wrote is still there. */
DC_MUST_CHECK dc_status dc_partial_open(dc_ctx *ctx, dc_partial *p, const char *path);
int64_t dc_partial_size(const dc_partial *p);
dc_status dc_partial_append(dc_ctx *ctx, dc_partial *p, const char *bytes, size_t size);
void dc_partial_empty(dc_ctx *ctx, dc_partial *p);
/* A whole file takes its name. Any other stays for the next run, unless it is empty. */
dc_status dc_partial_close(dc_ctx *ctx, dc_partial *p, bool is_whole);

#endif
