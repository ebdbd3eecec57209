#include "draw/typesetter.h"

#include <dlfcn.h>
#include <pthread.h>

#include "base/os/plugin.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static dc_typesetter *typesetter; /* or NULL, for the built-in letters */
static const char *remedy =
    "install a font that has them, such as fonts-noto-core or fonts-noto-cjk";

static void load(void) {
    char path[DC_PATH_SIZE];
    bool exists = dc_plugin_find(NULL, "libdetc_fonts.so", path);
    void *plugin = exists ? dlopen(path, RTLD_NOW) : NULL;
    dc_typesetter_open_fn *open = plugin ? dlsym(plugin, "dc_typesetter_open") : NULL;
    if (!exists)
        remedy = "install the package detc-fonts, or install libfreetype-dev, libharfbuzz-dev, "
                 "libfontconfig-dev and libfribidi-dev and build again";
    else if (!open)
        remedy = "install libfreetype6, libharfbuzz0b, libfontconfig1 and libfribidi0";
    else
        typesetter = open();
}

dc_typesetter *dc_system_typesetter(void) {
    pthread_once(&once, load);
    return typesetter;
}

const char *dc_typesetter_remedy(void) {
    pthread_once(&once, load);
    return remedy;
}
