#include "data/augment/transform.h"

#include <stdlib.h>
#include <string.h>

enum { HEADER_WORDS = sizeof(dc_bitmap) / sizeof(uint32_t) };

/* One axis: the network sees `seen` pixels of the resized image, from `first` on. */
typedef struct {
    int source, first, seen;
    double step;
} axis;

static axis axis_of(int source, int resized, int first, int seen) {
    return (axis){source, first, seen, 1 / ((double)resized / source)}; /* rounded as in OpenCV */
}

static int source_of(const axis *a, int pixel) {
    return DC_MIN((int)((pixel + a->first) * a->step), a->source - 1);
}

/* The first pixel that comes from `source` or a later one; a->seen if there is none. */
static int first_from(const axis *a, int source) {
    int pixel = DC_MIN(DC_MAX((int)(source / a->step) - a->first - 1, 0), a->seen);
    while (pixel < a->seen && source_of(a, pixel) < source) pixel++;
    return pixel;
}

static void set_bits(uint32_t *words, int first, int end) {
    for (int count; first < end; first += count) {
        count = DC_MIN(32 - first % 32, end - first);
        words[first / 32] |= UINT32_MAX >> (32 - count) << first % 32;
    }
}

/* `run` is at or before the first that meets the column. Returns that first. */
static size_t fill_column(uint32_t *bits, int top, const axis *rows, const dc_mask *m, int column,
                          size_t run) {
    uint32_t start = (uint32_t)column * m->height, end = start + m->height;
    while (run < m->count && m->edges[run + 1] <= start) run += 2;
    for (size_t i = run; i < m->count && m->edges[i] < end; i += 2)
        set_bits(bits, first_from(rows, (int)(DC_MAX(m->edges[i], start) - start)) - top,
                 first_from(rows, (int)(DC_MIN(m->edges[i + 1], end) - start)) - top);
    return run;
}

/* Appends zeros. */
static bool extend(dc_ctx *ctx, dc_bitmaps *b, size_t count) {
    if (b->count + count > INT32_MAX / sizeof *b->words)
        dc_fail(ctx, DC_ERR_DATA, "an image's masks take over 2 GiB; lower img_scale");
    if (!dc_ok(ctx) || !dc_grow(ctx, &b->words, &b->capacity, b->count + count, sizeof *b->words))
        return false;
    if (count) memset(b->words + b->count, 0, count * sizeof *b->words);
    b->count += count;
    return true;
}

dc_status dc_bitmaps_start(dc_ctx *ctx, dc_bitmaps *bitmaps, int objects) {
    bitmaps->count = 0;
    extend(ctx, bitmaps, (size_t)objects * HEADER_WORDS);
    return dc_ctx_status(ctx);
}

dc_status dc_bitmaps_add(dc_ctx *ctx, dc_bitmaps *bitmaps, int object,
                         const dc_geometry *geometry) {
    const dc_geometry *g = geometry;
    const dc_mask *m = &bitmaps->source;
    if (m->width != g->source_width || m->height != g->source_height)
        return dc_fail(ctx, DC_ERR_DATA, "an image file has changed its size since the run began");
    const axis columns = axis_of(g->source_width, g->resized_width, g->left, g->width);
    const axis rows = axis_of(g->source_height, g->resized_height, g->top, g->height);
    const dc_mask_extent e = dc_mask_extent_of(m);
    int left = first_from(&columns, e.left), right = first_from(&columns, e.right);
    int top = first_from(&rows, e.top), bottom = first_from(&rows, e.bottom);
    const dc_bitmap b = {(int32_t)bitmaps->count, g->flip ? g->width - right : left, top,
                         right - left, DC_CEIL_DIV(bottom - top, 32)};
    if (!extend(ctx, bitmaps, (size_t)b.columns * b.column_words)) return dc_ctx_status(ctx);
    memcpy(bitmaps->words + object * HEADER_WORDS, &b, sizeof b);
    size_t run = 0;
    for (int x = left; x < right; x++) {
        int column = g->flip ? right - 1 - x : x - left;
        run = fill_column(bitmaps->words + b.start + column * b.column_words, top, &rows, m,
                          source_of(&columns, x), run);
    }
    return DC_OK;
}

void dc_bitmaps_release(dc_bitmaps *bitmaps) {
    free(bitmaps->words);
    dc_mask_release(&bitmaps->source);
    *bitmaps = (dc_bitmaps){0};
}
