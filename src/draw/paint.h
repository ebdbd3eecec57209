/* Colours, and filling pixels with them. Whatever falls outside the image is left out. */
#ifndef DC_DRAW_PAINT_H
#define DC_DRAW_PAINT_H

#include <stdbool.h>
#include <stdint.h>

#include "data/image/image.h"

typedef struct {
    uint8_t r, g, b;
} dc_colour;

/* The pixels from (left, top) up to, and without, (right, bottom). */
typedef struct {
    int left, top, right, bottom;
} dc_rectangle;

/* A class's colour, which is the same in every picture. Neighbouring labels are far apart. */
dc_colour dc_class_colour(int label);
/* Black or white, whichever reads better on `ground`. */
dc_colour dc_ink_on(dc_colour ground);

void dc_paint_rectangle(dc_image *image, dc_rectangle area, dc_colour colour);
/* `cover` is from 0 to 1. */
void dc_paint_pixel(dc_image *image, int x, int y, dc_colour colour, float cover);

/* The shapes of a stroke font for printable ASCII.
 *
 * A glyph is a list of strokes, with spaces between them, and a stroke is a list of points. A point
 * is two hexadecimal digits, x and y. Capitals reach from y = 0 down to the baseline at 10, small
 * letters start at 3, and tails end at 13. A point after ~ pulls a quadratic curve towards itself;
 * between two such points, the stroke passes through their middle. */

enum { DC_GLYPH_CAPITAL = 10, DC_GLYPH_TAIL = 13 };

/* A Latin letter with an accent has the shape of the plain letter. Any other character that the
 * font lacks is an empty square. */
const char *dc_glyph(uint32_t character);
bool dc_has_glyph(uint32_t character);

/* A line of UTF-8 text in the font of glyphs.h. `size` is the height of a capital, in pixels. */

/* Whether the font has every character, accents aside. */
bool dc_can_letter(const char *text);
/* The pixels that the text takes, with a margin all round, from a corner at (0, 0). */
dc_rectangle dc_lettering_extent(const char *text, int size);
/* Paints the text within that extent, moved to a corner at (left, top). */
void dc_paint_lettering(dc_image *image, int left, int top, const char *text, int size,
                        dc_colour ink);

#endif
