#include "draw/typesetter.h"

#include "base/os/plugin.h"
#include "base/os/thread.h"

static dc_once once = DC_ONCE_INIT;
static dc_typesetter *typesetter; /* or NULL, for the built-in letters */
static const char *remedy =
    "install a font that has them, such as fonts-noto-core or fonts-noto-cjk";

static void load(void) {
    char path[DC_PATH_SIZE];
    bool exists = dc_plugin_find(NULL, DC_LIBRARY_FILE("detc_fonts"), path);
    void *plugin = exists ? dc_library_open(path) : NULL;
    dc_typesetter_open_fn *open = dc_library_symbol(plugin, "dc_typesetter_open");
    if (!exists)
        remedy = "on Debian or Ubuntu, install the package detc-fonts, or install libfreetype-dev, "
                 "libharfbuzz-dev, libfontconfig-dev and libfribidi-dev and build again";
    else if (!open)
        remedy = "install libfreetype6, libharfbuzz0b, libfontconfig1 and libfribidi0";
    else
        typesetter = open();
}

dc_typesetter *dc_system_typesetter(void) {
    dc_call_once(&once, load);
    return typesetter;
}

const char *dc_typesetter_remedy(void) {
    dc_call_once(&once, load);
    return remedy;
}
