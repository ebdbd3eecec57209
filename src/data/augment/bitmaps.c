#include "data/augment/transform.h"

#include <stdlib.h>
#include <string.h>

enum { HEADER_WORDS = sizeof(dc_bitmap) / sizeof(uint32_t) };

/* One of the network's axes: it sees `seen` pixels of the resized image, from `first` on. */
typedef struct {
    int source, first, seen;
    double step;
    bool flip;
    int start, end; /* the mask at hand is between these of the seen pixels, before the flip */
} axis;

static axis axis_of(int source, int resized, int first, int seen, bool flip) {
    double step = 1 / ((double)resized / source); /* rounded as in OpenCV */
    return (axis){source, first, seen, step, .flip = flip};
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

static void bound(axis *a, int source_start, int source_end) {
    a->start = first_from(a, source_start);
    a->end = first_from(a, source_end);
}

/* Where the pixels from `first` up to `end` begin in the bitmap. */
static int bitmap_place(const axis *a, int first, int end) {
    return a->flip ? a->end - end : first - a->start;
}

/* A bitmap that is being filled. */
typedef struct {
    uint32_t *bits;
    int column_words;
    bool transposed;
    axis columns, rows; /* the axes along which the source's columns, and its rows, are counted */
} canvas;

/* Sets what comes from a run of rows in one of the source's columns. */
static void fill_run(const canvas *c, int line, int first, int end) {
    int start = bitmap_place(&c->rows, first, end), stop = start + end - first;
    if (!c->transposed) set_bits(c->bits + line * c->column_words, start, stop);
    for (int x = start; c->transposed && x < stop; x++)
        c->bits[x * c->column_words + line / 32] |= 1U << line % 32;
}

static void fill(const canvas *c, const dc_mask *m) {
    size_t run = 0; /* the first that meets the column */
    for (int at = c->columns.start; at < c->columns.end; at++) {
        uint32_t start = (uint32_t)source_of(&c->columns, at) * m->height, end = start + m->height;
        while (run < m->count && m->edges[run + 1] <= start) run += 2;
        for (size_t i = run; i < m->count && m->edges[i] < end; i += 2)
            fill_run(c, bitmap_place(&c->columns, at, at + 1),
                     first_from(&c->rows, (int)(DC_MAX(m->edges[i], start) - start)),
                     first_from(&c->rows, (int)(DC_MIN(m->edges[i + 1], end) - start)));
    }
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
    bool t = g->transposed;
    axis x = axis_of(t ? m->height : m->width, g->resized_width, g->left, g->width, g->flip);
    axis y =
        axis_of(t ? m->width : m->height, g->resized_height, g->top, g->height, g->flip_vertical);
    const dc_mask_extent e = dc_mask_extent_of(m);
    bound(t ? &y : &x, e.left, e.right);
    bound(t ? &x : &y, e.top, e.bottom);
    const dc_bitmap b = {(int32_t)bitmaps->count, g->x + (x.flip ? x.seen - x.end : x.start),
                         g->y + (y.flip ? y.seen - y.end : y.start), x.end - x.start,
                         DC_CEIL_DIV(y.end - y.start, 32)};
    if (!extend(ctx, bitmaps, (size_t)b.columns * b.column_words)) return dc_ctx_status(ctx);
    memcpy(bitmaps->words + object * HEADER_WORDS, &b, sizeof b);
    fill(&(canvas){bitmaps->words + b.start, b.column_words, t, t ? y : x, t ? x : y}, m);
    return DC_OK;
}

void dc_bitmaps_release(dc_bitmaps *bitmaps) {
    free(bitmaps->words);
    dc_mask_release(&bitmaps->source);
    *bitmaps = (dc_bitmaps){0};
}
