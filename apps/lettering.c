#include "lettering.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "cli.h"

static void unload(void) {
    dc_system_typesetter()->close(dc_system_typesetter());
}

static void load(void) {
    if (dc_system_typesetter()) atexit(unload);
}

void cli_draw_boxes(dc_image *image, const dc_drawn_box *boxes, int count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_bool has_noted;
    if (!count) return;
    pthread_once(&once, load);
    dc_typesetter *typesetter = dc_system_typesetter();
    for (const dc_drawn_box *b = boxes; b < boxes + count && !has_noted; b++)
        if (b->name && !dc_can_spell(typesetter, b->name) && !atomic_exchange(&has_noted, true))
            cli_say(stderr, "note: some letters of \"%s\" are drawn as squares; %s", b->name,
                    dc_typesetter_remedy());
    dc_draw_boxes_with(typesetter, image, boxes, count);
}
