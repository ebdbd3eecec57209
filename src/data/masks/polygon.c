/* An outline is drawn on the fine grid, in unit steps along each side's longer axis. Wherever it
 * steps over the middle of a column of pixels, the pixels below change sides. */
#include "data/masks/mask.h"

#include <stdlib.h>

enum { GRID = DC_POLYGON_GRID, MIDDLE = GRID / 2 };

/* One side, from the end at which its longer axis is least. */
typedef struct {
    int x, y, steps;
    bool steep;   /* it steps in y */
    double slope; /* of the other coordinate */
} side;

static side side_between(const int32_t *a, const int32_t *b) {
    int steep = abs(b[0] - a[0]) < abs(b[1] - a[1]);
    const int32_t *from = a[steep] <= b[steep] ? a : b, *to = from == a ? b : a;
    int steps = to[steep] - from[steep];
    return (side){from[0], from[1], steps, steep,
                  (double)(to[!steep] - from[!steep]) / DC_MAX(steps, 1)};
}

static int across_at(const side *s, int step) {
    return (int)((s->steep ? s->x : s->y) + s->slope * step + 0.5);
}

/* The lesser y of the two points between which the side passes from `x` to x + 1, or back. */
static int crossing(const side *s, int x) {
    if (!s->steep) return DC_MIN(across_at(s, x - s->x), across_at(s, x + 1 - s->x));
    int before = 0, after = s->steps;
    while (after - before > 1) {
        int step = before + (after - before) / 2;
        if ((across_at(s, step) > x) == (s->x > x))
            before = step;
        else
            after = step;
    }
    return s->y + before;
}

/* The first pixel whose middle is at or past a line of the grid, from 0 to `pixels`. */
static int pixel_from(int line, int pixels) {
    return DC_MIN(DC_CEIL_DIV(DC_MAX(line - MIDDLE, 0), GRID), pixels);
}

/* Appends the places, in no order. */
static void add_crossings(dc_ctx *ctx, dc_mask *mask, const int32_t *a, const int32_t *b) {
    const side s = side_between(a, b);
    int first = pixel_from(DC_MIN(a[0], b[0]), mask->width);
    int end = pixel_from(DC_MAX(a[0], b[0]), mask->width);
    size_t needed = mask->count + (end - first);
    if (needed > DC_MAX_MASK_EDGES)
        dc_fail(ctx, DC_ERR_DATA, "a polygon crosses more than %d columns of pixels; simplify it",
                DC_MAX_MASK_EDGES);
    if (!dc_ok(ctx) || !dc_grow(ctx, &mask->edges, &mask->capacity, needed, sizeof *mask->edges))
        return;
    for (int column = first; column < end; column++)
        mask->edges[mask->count++] = (uint32_t)column * mask->height +
                                     pixel_from(crossing(&s, GRID * column + MIDDLE), mask->height);
}

/* Of places, and of runs by their first. */
static int compare_places(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* Sorts runs that may be empty or overlap, and joins those that meet. */
static void unite_runs(dc_mask *mask) {
    uint32_t *edges = mask->edges;
    size_t count = 0;
    qsort(edges, mask->count / 2, 2 * sizeof *edges, compare_places);
    for (size_t i = 0; i < mask->count; i += 2) {
        uint32_t start = edges[i], end = edges[i + 1];
        if (count && start <= edges[count - 1]) {
            edges[count - 1] = DC_MAX(edges[count - 1], end);
        } else if (start < end) {
            edges[count++] = start;
            edges[count++] = end;
        }
    }
    mask->count = count;
}

dc_status dc_polygons_fill(dc_ctx *ctx, dc_mask *mask, const int32_t *words, size_t word_count) {
    for (size_t at = 0; at < word_count && dc_ok(ctx); at += 1 + 2 * (size_t)words[at]) {
        const int32_t *vertices = words + at + 1;
        size_t first = mask->count, count = words[at];
        for (size_t i = 0; i < count; i++)
            add_crossings(ctx, mask, vertices + 2 * i, vertices + 2 * ((i + 1) % count));
        if (mask->count > first)
            qsort(mask->edges + first, mask->count - first, sizeof *mask->edges, compare_places);
    }
    if (!dc_ok(ctx)) mask->count = 0;
    if (mask->count) unite_runs(mask);
    return dc_ctx_status(ctx);
}
