#include "base/os/output.h"

#include <string.h>

#include "base/os/file.h"
#include "base/os/system.h"

/* Unlike realpath, it finds a target that does not exist yet, and stops at a stream. */
static bool follow_links(dc_ctx *ctx, char path[DC_PATH_SIZE]) {
    enum { MOST_LINKS = 40 };
    char target[DC_PATH_SIZE], next[DC_PATH_SIZE];
    for (int i = 0; i < MOST_LINKS; i++) {
        if (dc_os_is_stream(path) || !dc_os_readlink(path, target)) return true;
        int folder_length = dc_is_absolute(target) ? 0 : (int)(dc_base_name(path) - path);
        if (!dc_path(ctx, next, "%.*s%s", folder_length, path, target)) return false;
        memcpy(path, next, sizeof next);
    }
    dc_fail(ctx, DC_ERR_IO, "%s: cannot write: the symbolic links form a circle", path);
    return false;
}

static dc_status expect_no_input(dc_ctx *ctx, const char *path) {
    char what[DC_PATH_SIZE + 16];
    snprintf(what, sizeof what, "writing %s", path);
    return dc_expect_unprotected(ctx, path, what);
}

FILE *dc_file_append(dc_ctx *ctx, const char *path) {
    if (expect_no_input(ctx, path) != DC_OK) return NULL;
    FILE *stream = dc_os_fopen(path, "a");
    if (!stream) dc_fail_io(ctx, path, "write");
    return stream;
}

dc_status dc_output_open(dc_ctx *ctx, dc_output *output, const char *path) {
    output->stream = NULL;
    output->temporary[0] = '\0';
    if (!dc_ok(ctx) || !dc_path(ctx, output->path, "%s", path) || !follow_links(ctx, output->path))
        return dc_ctx_status(ctx);
    if (dc_os_is_stream(output->path)) { /* a rename would replace it */
        output->stream = dc_file_append(ctx, path);
    } else if (expect_no_input(ctx, path) == DC_OK) {
        snprintf(output->temporary, sizeof output->temporary, "%s.%d.part", output->path,
                 dc_process_id());
        output->stream = dc_os_fopen(output->temporary, "w");
        if (!output->stream)
            dc_fail_io(ctx, path, "write");
        else /* a private file stays private */
            dc_os_copy_permissions(output->path, output->temporary);
    }
    return dc_ctx_status(ctx);
}

dc_status dc_output_close(dc_ctx *ctx, dc_output *output) {
    FILE *stream = output->stream;
    if (!stream) return dc_ctx_status(ctx);
    output->stream = NULL;
    bool renames = output->temporary[0] != '\0';
    if (fflush(stream) != 0 || ferror(stream) || (renames && !dc_os_fsync(dc_os_fileno(stream))))
        dc_fail_io(ctx, output->path, "write");
    if (fclose(stream) != 0) dc_fail_io(ctx, output->path, "write");
    if (renames && dc_ok(ctx) && !dc_os_rename(output->temporary, output->path))
        dc_fail_io(ctx, output->path, "write");
    if (renames && !dc_ok(ctx)) dc_os_unlink(output->temporary);
    return dc_ctx_status(ctx);
}

dc_status dc_file_write(dc_ctx *ctx, const char *path, const void *bytes, size_t size) {
    dc_output output;
    if (dc_output_open(ctx, &output, path) == DC_OK) fwrite(bytes, 1, size, output.stream);
    return dc_output_close(ctx, &output);
}

dc_status dc_output_check(dc_ctx *ctx, const char *path, const char *what) {
    /* The folder comes first: until it exists, a path such as new/../input leads nowhere. */
    dc_make_folder_for(ctx, path);
    dc_expect_unprotected(ctx, path, what);
    if (dc_is_folder(path))
        dc_fail(ctx, DC_ERR_USAGE, "%s takes a file, and %s is a folder", what, path);
    dc_output trial;
    if (dc_os_is_stream(path)) { /* to open a pipe and close it would end its reader */
        if (!dc_os_is_writable(path)) dc_fail_io(ctx, path, "write");
    } else if (dc_output_open(ctx, &trial, path) == DC_OK) {
        fclose(trial.stream);
        if (*trial.temporary) dc_os_unlink(trial.temporary);
    }
    return dc_ctx_status(ctx);
}

void dc_file_remove(dc_ctx *ctx, const char *path) {
    if (!dc_protected_as(ctx, path)) dc_os_unlink(path);
}
