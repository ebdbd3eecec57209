#include "lettering.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/os/plugin.h"
#include "cli.h"

static dc_typesetter *typesetter; /* or NULL, for the built-in letters */
static const char *remedy =
    "install a font that has them, such as fonts-noto-core or fonts-noto-cjk";

static void unload(void) {
    typesetter->close(typesetter);
}

static void load(void) {
    char path[DC_PATH_SIZE];
    bool exists = dc_plugin_find(NULL, "libdetc_fonts.so", path);
    void *plugin = exists ? dlopen(path, RTLD_NOW) : NULL;
    cli_typesetter_open_fn *open = plugin ? dlsym(plugin, "cli_typesetter_open") : NULL;
    if (!exists)
        remedy = "install the package detc-fonts, or install libfreetype-dev, libharfbuzz-dev, "
                 "libfontconfig-dev and libfribidi-dev and build again";
    else if (!open)
        remedy = "install libfreetype6, libharfbuzz0b, libfontconfig1 and libfribidi0";
    else if ((typesetter = open()))
        atexit(unload);
}

void cli_draw_boxes(dc_image *image, const dc_drawn_box *boxes, int count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_bool has_noted;
    if (!count) return;
    pthread_once(&once, load);
    for (const dc_drawn_box *b = boxes; b < boxes + count && !has_noted; b++)
        if (b->name && !dc_can_spell(typesetter, b->name) && !atomic_exchange(&has_noted, true))
            cli_say(stderr, "note: some letters of \"%s\" are drawn as squares; %s", b->name,
                    remedy);
    dc_draw_boxes_with(typesetter, image, boxes, count);
}
