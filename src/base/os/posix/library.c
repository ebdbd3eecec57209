#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for dladdr
#include "base/os/library.h"

#include <dlfcn.h>

void *dc_library_open(const char *file) {
    return dlopen(file, RTLD_NOW);
}

void *dc_library_open_global(const char *file) {
    return dlopen(file, RTLD_NOW | RTLD_GLOBAL);
}

void *dc_library_symbol(void *library, const char *name) {
    return library ? dlsym(library, name) : NULL;
}

const char *dc_library_error(void) {
    return dlerror();
}

void dc_library_own_path(char path[DC_PATH_SIZE]) {
    static const char here;
    Dl_info library;
    snprintf(path, DC_PATH_SIZE, "%s", dladdr(&here, &library) ? library.dli_fname : "");
}
