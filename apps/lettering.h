/* Drawing with the system's fonts, through a plugin (fonts/) that is loaded for the first name. */
#ifndef DC_APPS_LETTERING_H
#define DC_APPS_LETTERING_H

#include "draw/draw.h"

/* As dc_draw_boxes, from any thread. The first name that cannot be spelled gets a note. */
void cli_draw_boxes(dc_image *image, const dc_drawn_box *boxes, int count);

#endif
