#include "base/os/plugin.h"

#include <string.h>

#include "base/os/system.h"

static const char *const folders[] = {"", "../", "../lib/detc/", "../detc/"};

/* `file` is a program or a library. */
static bool find_near(dc_ctx *ctx, const char *file, const char *name, char path[DC_PATH_SIZE]) {
    int length = (int)(dc_base_name(file) - file);
    for (int i = 0; i < DC_COUNT(folders) && dc_is_absolute(file); i++)
        if (dc_path(ctx, path, "%.*s%s%s", length, file, folders[i], name) && dc_is_file(path))
            return true;
    return false;
}

bool dc_plugin_find(dc_ctx *ctx, const char *name, char path[DC_PATH_SIZE]) {
    char program[DC_PATH_SIZE], library[DC_PATH_SIZE];
    dc_program_path(program);
    dc_library_own_path(library);
    /* The shared library's plugins are beside it, whichever program has loaded it. */
    bool is_shared = strstr(dc_base_name(library), DC_LIBRARY_FILE("detc"));
    return (is_shared && find_near(ctx, library, name, path)) ||
           find_near(ctx, program, name, path) || find_near(ctx, library, name, path);
}
