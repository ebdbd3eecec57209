/* From glyphs to pixels, with FreeType. A video repeats the same few glyphs, so they are kept. */
#include <stdlib.h>
#include <string.h>

#include "base/memo.h"
#include "base/os/thread.h"
#include "draw/typesetter.h"
#include "fonts/fonts.h"

#include FT_OUTLINE_H

/* Small letters would be spaced unevenly if they all began on whole pixels. */
enum { PHASES = 4, MOST_KEPT_BYTES = 16 << 20 };

typedef struct {
    dc_typesetter public;
    font_list list;
    dc_mutex lock; /* for the rest, and for the fonts' faces */
    dc_ctx *ctx;
    dc_memo bitmaps;
    size_t kept_bytes;
} typesetter;

typedef struct {
    const uint8_t *cover;
    int left, top, width, height; /* in pixels from the line's origin, with y down */
} bitmap;

static const bitmap *render(typesetter *t, const placed_glyph *g, int phase) {
    const int key[] = {(int)(g->font - t->list.fonts), g->font->size, (int)g->number, phase};
    const bitmap *kept = dc_memo_find(&t->bitmaps, key, sizeof key);
    if (kept) return kept;
    FT_GlyphSlot slot = g->font->face->glyph;
    if (FT_Load_Glyph(g->font->face, g->number, FT_LOAD_NO_BITMAP | FT_LOAD_TARGET_LIGHT) != 0)
        return NULL;
    FT_Outline_Translate(&slot->outline, phase * 64 / PHASES, 0);
    if (FT_Render_Glyph(slot, FT_RENDER_MODE_NORMAL) != 0) return NULL;
    size_t width = slot->bitmap.width, height = slot->bitmap.rows;
    uint8_t *cover = dc_pool_alloc(t->ctx, &t->bitmaps.pool, width * height + 1, 1);
    if (!cover) return NULL;
    for (size_t y = 0; y < height && width; y++)
        memcpy(cover + y * width, slot->bitmap.buffer + y * slot->bitmap.pitch, width);
    t->kept_bytes += width * height + sizeof(bitmap);
    const bitmap b = {cover, slot->bitmap_left, -slot->bitmap_top, (int)width, (int)height};
    return dc_memo_add(t->ctx, &t->bitmaps, key, sizeof key, &b, sizeof b, NULL);
}

static bool place(typesetter *t, const placed_glyph *g, bitmap *placed) {
    int fraction = g->x & 63;
    const bitmap *b = render(t, g, fraction * PHASES / 64);
    if (!b) return false;
    *placed = *b;
    placed->left += (g->x - fraction) / 64;
    placed->top -= (g->y + (g->y < 0 ? -32 : 32)) / 64;
    return true;
}

/* The stencil has room for a capital and a tail, and grows for scripts that reach further. */
static bool compose(const bitmap *glyphs, int count, int width, int size, dc_stencil *stencil) {
    int margin = (size + 2) / 4;
    int left = -margin, right = width + margin, top = -size - margin, bottom = 2 * size / 5 + 1;
    for (const bitmap *b = glyphs; b < glyphs + count; b++) {
        left = DC_MIN(left, b->left - 1);
        right = DC_MAX(right, b->left + b->width + 1);
        top = DC_MIN(top, b->top - 1);
        bottom = DC_MAX(bottom, b->top + b->height + 1);
    }
    *stencil = (dc_stencil){calloc(bottom - top, right - left), right - left, bottom - top};
    for (const bitmap *b = glyphs; stencil->cover && b < glyphs + count; b++) {
        for (int y = 0; y < b->height; y++) {
            uint8_t *row = stencil->cover + (b->top - top + y) * stencil->width + b->left - left;
            for (int x = 0; x < b->width; x++)
                row[x] = DC_MIN(row[x] + b->cover[y * b->width + x], 255);
        }
    }
    return stencil->cover;
}

static bool set(dc_typesetter *self, const char *const *texts, int count, int size,
                dc_stencil *stencil) {
    typesetter *t = (typesetter *)self;
    text_line line = {0};
    bitmap glyphs[MOST_GLYPHS];
    bool is_well = true;
    dc_mutex_lock(&t->lock);
    if (t->kept_bytes > MOST_KEPT_BYTES) {
        dc_memo_release(&t->bitmaps);
        t->kept_bytes = 0;
    }
    for (int i = 0; i < count && is_well; i++)
        is_well = text_shape(&t->list, texts[i], size, &line);
    for (int i = 0; i < line.count && is_well; i++) is_well = place(t, &line.glyphs[i], &glyphs[i]);
    is_well = is_well && compose(glyphs, line.count, DC_CEIL_DIV(line.width, 64), size, stencil);
    dc_clear_error(t->ctx);
    dc_mutex_unlock(&t->lock);
    return is_well;
}

static bool can_letter(const dc_typesetter *self, const char *text) {
    uint32_t characters[LONGEST_TEXT];
    int count = text_decode(text, characters);
    for (int i = 0; i < count; i++)
        if (!font_for(&((const typesetter *)self)->list, &characters[i], 1)) return false;
    return true;
}

static void close_typesetter(dc_typesetter *self) {
    typesetter *t = (typesetter *)self;
    dc_memo_release(&t->bitmaps);
    font_list_release(&t->list);
    dc_ctx_free(t->ctx);
    free(t);
}

dc_typesetter *dc_typesetter_open(void) {
    typesetter *t = malloc(sizeof *t);
    if (!t) return NULL;
    *t = (typesetter){{can_letter, set, close_typesetter}, .ctx = dc_ctx_new()};
    dc_mutex_init(&t->lock);
    if (t->ctx && font_list_read(&t->list)) return &t->public;
    close_typesetter(&t->public);
    return NULL;
}
