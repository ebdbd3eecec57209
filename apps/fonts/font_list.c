/* Finding fonts, with fontconfig. */
#include <math.h>
#include <stdlib.h>

#include "fonts/fonts.h"

static const double capital_per_em = 0.72; /* about, in most fonts */

/* Fonts of coloured pictures have no outlines to fill. */
static bool describe(FcPattern *pattern, font *f) {
    FcBool has_outlines = FcFalse, has_colour = FcFalse;
    FcChar8 *file = NULL;
    FcPatternGetBool(pattern, FC_OUTLINE, 0, &has_outlines);
    FcPatternGetBool(pattern, FC_COLOR, 0, &has_colour);
    FcPatternGetString(pattern, FC_FILE, 0, &file);
    *f = (font){.file = (const char *)file};
    FcPatternGetInteger(pattern, FC_INDEX, 0, &f->index);
    FcPatternGetCharSet(pattern, FC_CHARSET, 0, &f->characters);
    return has_outlines && !has_colour && f->file && f->characters;
}

bool font_list_read(font_list *list) {
    *list = (font_list){.config = FcInitLoadConfigAndFonts()};
    FcPattern *wanted = list->config ? FcNameParse((const FcChar8 *)"sans-serif") : NULL;
    if (!wanted) return false;
    FcConfigSubstitute(list->config, wanted, FcMatchPattern);
    FcDefaultSubstitute(wanted);
    FcResult result;
    list->found = FcFontSort(list->config, wanted, FcFalse, NULL, &result);
    FcPatternDestroy(wanted);
    if (!list->found) return false;
    list->fonts = calloc(list->found->nfont + 1, sizeof *list->fonts);
    for (int i = 0; list->fonts && i < list->found->nfont; i++)
        list->count += describe(list->found->fonts[i], &list->fonts[list->count]);
    return list->count && FT_Init_FreeType(&list->freetype) == 0;
}

void font_list_release(font_list *list) {
    for (int i = 0; i < list->count; i++) hb_font_destroy(list->fonts[i].shaper);
    free(list->fonts);
    if (list->freetype) FT_Done_FreeType(list->freetype); /* with its faces */
    if (list->found) FcFontSetDestroy(list->found);
    if (list->config) FcConfigDestroy(list->config);
}

/* Joiners, variation selectors and the like only steer the shaping. */
static bool needs_no_glyph(uint32_t c) {
    return (c >= 0xFE00 && c <= 0xFE0F) || (c >= 0xE0100 && c <= 0xE01EF) ||
           hb_unicode_general_category(hb_unicode_funcs_get_default(), c) ==
               HB_UNICODE_GENERAL_CATEGORY_FORMAT;
}

font *font_for(const font_list *list, const uint32_t *characters, int count) {
    for (font *f = list->fonts; f < list->fonts + list->count; f++) {
        const uint32_t *c = characters;
        while (c < characters + count &&
               (FcCharSetHasChar(f->characters, *c) || needs_no_glyph(*c)))
            c++;
        if (c == characters + count) return f;
    }
    return NULL;
}

bool font_prepare(const font_list *list, font *f, int size) {
    if (f->size == size) return true;
    if (!f->face && FT_New_Face(list->freetype, f->file, f->index, &f->face) != 0) return false;
    if (FT_Set_Pixel_Sizes(f->face, 0, lround(size / capital_per_em)) != 0) return false;
    if (f->shaper)
        hb_ft_font_changed(f->shaper);
    else
        f->shaper = hb_ft_font_create(f->face, NULL);
    f->size = size;
    return true;
}
