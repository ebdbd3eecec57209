#include "lettering.h"

#include <stdlib.h>

#include "base/os/thread.h"
#include "cli.h"

static void unload(void) {
    dc_system_typesetter()->close(dc_system_typesetter());
}

static void load(void) {
    if (dc_system_typesetter()) atexit(unload);
}

void cli_draw_boxes(dc_image *image, const dc_drawn_box *boxes, int count) {
    static dc_once once = DC_ONCE_INIT;
    if (!count) return;
    dc_call_once(&once, load);
    const char *unspelled = dc_draw_boxes_in_system_fonts(image, boxes, count);
    if (unspelled) cli_say(stderr, "note: " DC_UNSPELLED_NOTE, unspelled, dc_typesetter_remedy());
}
