/* From text to glyphs. It is cut into runs of one direction (by FriBidi), one script and one font,
 * and HarfBuzz shapes each run. */
#include <fribidi.h>

#include "base/utf8.h"
#include "fonts/fonts.h"

typedef struct {
    int length;
    uint32_t character[LONGEST_TEXT];
    FriBidiLevel level[LONGEST_TEXT];    /* odd from right to left */
    FriBidiStrIndex order[LONGEST_TEXT]; /* the characters' indices, from the left */
    hb_script_t script[LONGEST_TEXT];
    font *font[LONGEST_TEXT];
} text_facts;

int text_decode(const char *text, uint32_t characters[LONGEST_TEXT]) {
    int count = 0;
    while (*text && count < LONGEST_TEXT) {
        uint32_t c = dc_utf8_next(&text);
        characters[count++] = dc_is_control(c) ? DC_REPLACEMENT_CHARACTER : c;
    }
    return count;
}

static bool find_directions(text_facts *t) {
    FriBidiCharType types[LONGEST_TEXT];
    FriBidiBracketType brackets[LONGEST_TEXT];
    FriBidiParType direction = FRIBIDI_PAR_ON; /* that of the first letter */
    fribidi_get_bidi_types(t->character, t->length, types);
    fribidi_get_bracket_types(t->character, t->length, types, brackets);
    for (int i = 0; i < t->length; i++) t->order[i] = i;
    return fribidi_get_par_embedding_levels_ex(types, brackets, t->length, &direction, t->level) &&
           fribidi_reorder_line(0, types, t->length, 0, direction, t->level, NULL, t->order);
}

/* Digits, spaces and accents go with the letter before them. */
static void find_scripts(text_facts *t) {
    hb_script_t last = HB_SCRIPT_COMMON;
    for (int i = 0; i < t->length; i++) {
        hb_script_t own = hb_unicode_script(hb_unicode_funcs_get_default(), t->character[i]);
        if (own != HB_SCRIPT_COMMON && own != HB_SCRIPT_INHERITED) last = own;
        t->script[i] = last;
    }
}

/* Letters join only within a font, so each font takes as long a stretch of a script as any can.
 * A character that none has is the first font's square. */
static void find_fonts(const font_list *list, text_facts *t) {
    for (int start = 0, end; start < t->length; start = end) {
        for (end = start + 1; end < t->length && t->script[end] == t->script[start];) end++;
        font *f;
        while (!(f = font_for(list, t->character + start, end - start)) && end > start + 1) end--;
        for (int i = start; i < end; i++) t->font[i] = f ? f : list->fonts;
    }
}

static bool are_one_run(const text_facts *t, int a, int b) {
    return (a - b == 1 || b - a == 1) && t->level[a] == t->level[b] &&
           t->script[a] == t->script[b] && t->font[a] == t->font[b];
}

static void shape_run(const text_facts *t, int start, int length, text_line *line) {
    hb_buffer_t *buffer = hb_buffer_create();
    hb_buffer_add_utf32(buffer, t->character, t->length, start, length);
    hb_buffer_set_direction(buffer, t->level[start] % 2 ? HB_DIRECTION_RTL : HB_DIRECTION_LTR);
    hb_buffer_set_script(buffer, t->script[start]);
    hb_shape(t->font[start]->shaper, buffer, NULL, 0);
    unsigned count;
    const hb_glyph_info_t *glyphs = hb_buffer_get_glyph_infos(buffer, &count);
    const hb_glyph_position_t *places = hb_buffer_get_glyph_positions(buffer, NULL);
    for (unsigned i = 0; i < count && line->count < MOST_GLYPHS; i++) {
        line->glyphs[line->count++] =
            (placed_glyph){t->font[start], glyphs[i].codepoint, line->width + places[i].x_offset,
                           places[i].y_offset};
        line->width += places[i].x_advance;
    }
    hb_buffer_destroy(buffer);
}

bool text_shape(const font_list *list, const char *text, int size, text_line *line) {
    text_facts t = {0};
    t.length = text_decode(text, t.character);
    if (t.length && !find_directions(&t)) return false;
    find_scripts(&t);
    find_fonts(list, &t);
    for (int left = 0, right; left < t.length; left = right + 1) {
        for (right = left;
             right + 1 < t.length && are_one_run(&t, t.order[right], t.order[right + 1]);)
            right++;
        int start = DC_MIN(t.order[left], t.order[right]);
        if (!font_prepare(list, t.font[start], size)) return false;
        shape_run(&t, start, right - left + 1, line);
    }
    return true;
}
