#include "data/masks/outline.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    dc_ctx *ctx;
    dc_outline *outline;
    dc_outline starts; /* of the loops, which the bridges pass on their way out and back */
    size_t loop;       /* where the current one begins */
} builder;

static void append(dc_ctx *ctx, dc_outline *o, double x, double y) {
    if (!dc_grow(ctx, &o->xy, &o->capacity, o->count + 2, sizeof x)) return;
    o->xy[o->count++] = x;
    o->xy[o->count++] = y;
}

static double distance_to_side(const double *p, const double *from, const double *to) {
    double dx = to[0] - from[0], dy = to[1] - from[1], x = p[0] - from[0], y = p[1] - from[1];
    double along = dx || dy ? fmin(fmax((x * dx + y * dy) / (dx * dx + dy * dy), 0), 1) : 0;
    return hypot(x - along * dx, y - along * dy);
}

/* Douglas and Peucker's method, on a loop that ends with its first vertex. A loop that would lose
 * its area stays as it is. */
static void simplify_loop(builder *b) {
    dc_outline *o = b->outline;
    double *xy = o->xy + b->loop;
    size_t count = (o->count - b->loop) / 2, kept = 2;
    bool *keeps = dc_alloc(b->ctx, count, sizeof *keeps);
    if (!keeps) return;
    keeps[0] = keeps[count - 1] = true;
    for (size_t from = 0, to; from < count - 1;) {
        for (to = from + 1; !keeps[to];) to++;
        size_t farthest = 0;
        double most = o->tolerance;
        for (size_t i = from + 1; i < to; i++) {
            double distance = distance_to_side(xy + 2 * i, xy + 2 * from, xy + 2 * to);
            if (distance > most) farthest = i;
            most = fmax(most, distance);
        }
        keeps[farthest] = true;
        kept += farthest > 0;
        if (!farthest) from = to;
    }
    if (kept > 3) o->count = b->loop;
    for (size_t i = 0; i < count && kept > 3; i++)
        if (keeps[i]) append(b->ctx, o, xy[2 * i], xy[2 * i + 1]);
    free(keeps);
}

static void end_loop(builder *b) {
    dc_outline *o = b->outline;
    if (!dc_ok(b->ctx)) return;
    double x = o->xy[b->loop], y = o->xy[b->loop + 1];
    append(b->ctx, &b->starts, x, y);
    append(b->ctx, o, x, y);
    if (o->tolerance > 0 && dc_ok(b->ctx)) simplify_loop(b);
    b->loop = o->count;
}

static void end_outline(builder *b) {
    for (size_t i = b->starts.count; i > 2; i -= 2)
        append(b->ctx, b->outline, b->starts.xy[i - 4], b->starts.xy[i - 3]);
    if (b->outline->count >= 2) b->outline->count -= 2; /* the first vertex again */
    free(b->starts.xy);
}

enum { INSIDE = 1, TOP_IS_DONE = 2 };

/* Goes round with the mask on its right, from the top left corner of a pixel. */
static void follow(builder *b, uint8_t *pixels, ptrdiff_t stride, dc_mask_extent e, int x0,
                   int y0) {
    static const int dx[] = {1, 0, -1, 0}, dy[] = {0, 1, 0, -1};
    const ptrdiff_t ahead_right[] = {0, -1, -1 - stride, -stride};
    int x = x0, y = y0, way = 0;
    append(b->ctx, b->outline, e.left + x - 1, e.top + y - 1);
    for (;;) {
        if (way == 0) pixels[y * stride + x] |= TOP_IS_DONE;
        x += dx[way];
        y += dy[way];
        const uint8_t *at = pixels + y * stride + x;
        int next = !at[ahead_right[way]]            ? (way + 1) % 4
                   : at[ahead_right[(way + 3) % 4]] ? (way + 3) % 4
                                                    : way;
        if (x == x0 && y == y0 && next == 0) break;
        if (next != way) append(b->ctx, b->outline, e.left + x - 1, e.top + y - 1);
        way = next;
    }
    end_loop(b);
}

static void trace(dc_ctx *ctx, const dc_mask *mask, dc_outline *outline) {
    dc_mask_extent e = dc_mask_extent_of(mask);
    ptrdiff_t stride = e.right - e.left + 2, rows = e.bottom - e.top + 2; /* with a blank border */
    uint8_t *pixels = dc_alloc(ctx, (size_t)rows, (size_t)stride);
    builder b = {.ctx = ctx, .outline = outline};
    outline->count = 0;
    if (!pixels) return;
    for (size_t i = 0; i < mask->count; i += 2)
        for (uint32_t at = mask->edges[i]; at < mask->edges[i + 1]; at++)
            pixels[(at % mask->height - e.top + 1) * stride + at / mask->height - e.left + 1] =
                INSIDE;
    for (int y = 1; y < rows - 1; y++)
        for (int x = 1; x < stride - 1 && dc_ok(ctx); x++)
            if (pixels[y * stride + x] == INSIDE && !pixels[(y - 1) * stride + x])
                follow(&b, pixels, stride, e, x, y);
    end_outline(&b);
    free(pixels);
}

static bool is_clockwise(const dc_segmentation *s, size_t first, size_t count) {
    const int32_t *v = (const int32_t *)s->words + first;
    double twice = 0;
    for (size_t i = 0, j = count - 1; i < count; j = i++)
        twice += (double)v[2 * j] * v[2 * i + 1] - (double)v[2 * i] * v[2 * j + 1];
    return twice > 0;
}

/* All go round as the first does, so that their areas add up. Returns how many there are. */
static size_t join_polygons(dc_ctx *ctx, const dc_segmentation *s, dc_outline *outline) {
    const int32_t *words = s->words;
    builder b = {.ctx = ctx, .outline = outline};
    bool clockwise = is_clockwise(s, 1, (size_t)words[0]);
    size_t parts = 0;
    for (size_t at = 0; at < s->word_count; at += 1 + 2 * (size_t)words[at], parts++) {
        size_t count = (size_t)words[at];
        bool turns = is_clockwise(s, at + 1, count) != clockwise;
        for (size_t i = 0; i < count; i++) {
            size_t word = at + 1 + 2 * (turns ? count - 1 - i : i);
            append(ctx, outline, dc_segmentation_coordinate(s, word),
                   dc_segmentation_coordinate(s, word + 1));
        }
        end_loop(&b);
    }
    end_outline(&b);
    return parts;
}

static bool fills(dc_ctx *ctx, const dc_outline *outline, const dc_mask *mask) {
    int32_t *words = dc_alloc(ctx, outline->count + 1, sizeof *words);
    if (!words) return true;
    words[0] = (int32_t)(outline->count / 2);
    for (size_t i = 0; i < outline->count; i++) words[i + 1] = dc_polygon_snap(outline->xy[i]);
    dc_mask own = {.width = mask->width, .height = mask->height};
    dc_polygons_fill(ctx, &own, words, outline->count + 1);
    bool same = dc_mask_area(&own) == dc_mask_area(mask);
    dc_mask_release(&own);
    free(words);
    return same;
}

dc_status dc_outline_of(dc_ctx *ctx, const dc_segmentation *s, int width, int height,
                        dc_outline *outline) {
    outline->count = 0;
    if (!s->word_count || (!s->width && join_polygons(ctx, s, outline) == 1))
        return dc_ctx_status(ctx);
    /* Where joined polygons overlap, they would cancel. */
    dc_mask mask = {0};
    if (dc_segmentation_fill(ctx, s, width, height, &mask) == DC_OK &&
        (s->width || !fills(ctx, outline, &mask)))
        trace(ctx, &mask, outline);
    dc_mask_release(&mask);
    return dc_ctx_status(ctx);
}
