/* What the files of the font plugin share. */
#ifndef DC_APPS_FONTS_FONTS_H
#define DC_APPS_FONTS_FONTS_H

#include <fontconfig/fontconfig.h>
#include <hb-ft.h>

#include "base/context.h"

typedef struct {
    const char *file;
    int index; /* within the file */
    FcCharSet *characters;
    FT_Face face; /* these two are NULL until the font is first used */
    hb_font_t *shaper;
    int size;
} font;

/* The system's fonts that have outlines, from its best sans-serif down. */
typedef struct {
    FcConfig *config;
    FcFontSet *found;
    FT_Library freetype;
    font *fonts;
    int count;
} font_list;

/* False if there is none. Release the list either way. */
bool font_list_read(font_list *list);
void font_list_release(font_list *list);
/* The first font that has all these characters, or NULL. Any thread may call it at any time. */
font *font_for(const font_list *list, const uint32_t *characters, int count);
/* Opens the font if need be, and scales it for capitals of `size` pixels. */
bool font_prepare(const font_list *list, font *f, int size);

enum { LONGEST_TEXT = 128, MOST_GLYPHS = 512 };

typedef struct {
    font *font;
    uint32_t number; /* in the font */
    int x, y;        /* its origin, in 64ths of a pixel to the right and up */
} placed_glyph;

typedef struct {
    placed_glyph glyphs[MOST_GLYPHS];
    int count, width; /* the width is in 64ths too */
} text_line;

/* Gives the first characters of UTF-8 text, with U+FFFD for each control code, and their count. */
int text_decode(const char *text, uint32_t characters[LONGEST_TEXT]);
/* Appends the text's glyphs to the line. False if a font cannot be opened. */
bool text_shape(const font_list *list, const char *text, int size, text_line *line);

#endif
