#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for dladdr
#include "base/os/plugin.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

static const char *const folders[] = {"", "../", "../lib/detc/", "../detc/"};

/* `file` is a program or a library. */
static bool find_near(dc_ctx *ctx, const char *file, const char *name, char path[DC_PATH_SIZE]) {
    int length = (int)(dc_base_name(file) - file);
    for (int i = 0; i < DC_COUNT(folders) && *file == '/'; i++)
        if (dc_path(ctx, path, "%.*s%s%s", length, file, folders[i], name) && dc_is_file(path))
            return true;
    return false;
}

bool dc_plugin_find(dc_ctx *ctx, const char *name, char path[DC_PATH_SIZE]) {
    char program[DC_PATH_SIZE] = "";
    Dl_info library;
    /* The shared library's plugins are beside it, whichever program has loaded it. */
    bool has_file = dladdr(folders, &library);
    if (has_file && strstr(dc_base_name(library.dli_fname), "libdetc.so") &&
        find_near(ctx, library.dli_fname, name, path))
        return true;
    return (readlink("/proc/self/exe", program, sizeof program - 1) > 0 &&
            find_near(ctx, program, name, path)) ||
           (has_file && find_near(ctx, library.dli_fname, name, path));
}
