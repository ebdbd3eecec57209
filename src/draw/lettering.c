/* Each glyph becomes straight segments, and a pixel is inked by its distance from the nearest. */
#include "draw/paint.h"

#include <math.h>

#include "base/utf8.h"

enum { CURVE_SEGMENTS = 6, MOST_SEGMENTS = 16 * CURVE_SEGMENTS };
/* In the font's units. */
static const float gap = 2.8f, margin = 2.5f, space_width = 2, pen_radius = 0.7f;

typedef struct {
    float x, y;
} point;

typedef struct {
    point from[MOST_SEGMENTS], to[MOST_SEGMENTS];
    int count;
    point pen;
    float width;
} outline;

static point mix(point a, point b, float share) {
    return (point){a.x + share * (b.x - a.x), a.y + share * (b.y - a.y)};
}

static float value_of(char digit) {
    return digit < 'a' ? digit - '0' : digit - 'a' + 10;
}

static point point_at(const char *digits) {
    return (point){value_of(digits[0]), value_of(digits[1])};
}

static void line_to(outline *o, point end) {
    if (o->count == MOST_SEGMENTS) return;
    o->width = fmaxf(o->width, fmaxf(o->pen.x, end.x));
    o->from[o->count] = o->pen;
    o->to[o->count++] = o->pen = end;
}

static void curve_to(outline *o, point pull, point end) {
    const point start = o->pen;
    for (int i = 1; i <= CURVE_SEGMENTS; i++) {
        float share = (float)i / CURVE_SEGMENTS;
        line_to(o, mix(mix(start, pull, share), mix(pull, end, share), share));
    }
}

static void trace(outline *o, const char *glyph) {
    o->count = 0;
    o->width = *glyph ? 0 : space_width;
    if (!*glyph) return;
    o->pen = point_at(glyph);
    for (const char *c = glyph + 2; *c;) {
        if (*c == ' ') {
            o->pen = point_at(c + 1);
            c += 3;
        } else if (*c != '~') {
            line_to(o, point_at(c));
            c += 2;
        } else if (c[3] == '~') {
            curve_to(o, point_at(c + 1), mix(point_at(c + 1), point_at(c + 4), 0.5f));
            c += 3;
        } else {
            curve_to(o, point_at(c + 1), point_at(c + 3));
            c += 5;
        }
    }
}

static float distance(const outline *o, point p) {
    float least = INFINITY;
    for (int i = 0; i < o->count; i++) {
        point a = o->from[i], along = {o->to[i].x - a.x, o->to[i].y - a.y};
        float share = ((p.x - a.x) * along.x + (p.y - a.y) * along.y) /
                      (along.x * along.x + along.y * along.y + 1e-9f);
        point nearest = mix(a, o->to[i], DC_MIN(DC_MAX(share, 0), 1));
        float dx = p.x - nearest.x, dy = p.y - nearest.y;
        least = DC_MIN(least, dx * dx + dy * dy);
    }
    return sqrtf(least);
}

static int pixels(float units, int size) {
    return (int)lroundf(units * size / DC_GLYPH_CAPITAL);
}

/* The glyph's origin is the centre of pixel (left, top), which keeps small stems sharp. */
static void paint_outline(dc_image *image, const outline *o, int left, int top, int size,
                          dc_colour ink) {
    float unit = (float)size / DC_GLYPH_CAPITAL;
    int reach = pixels(pen_radius, size) + 1;
    for (int y = -reach; y <= pixels(DC_GLYPH_TAIL, size) + reach; y++) {
        for (int x = -reach; x <= pixels(o->width, size) + reach; x++) {
            float cover = 0.5f + unit * (pen_radius - distance(o, (point){x / unit, y / unit}));
            if (cover > 0) dc_paint_pixel(image, left + x, top + y, ink, fminf(cover, 1));
        }
    }
}

bool dc_can_letter(const char *text) {
    while (*text)
        if (!dc_has_glyph(dc_utf8_next(&text))) return false;
    return true;
}

dc_rectangle dc_lettering_extent(const char *text, int size) {
    int width = 2 * pixels(margin, size) + 1 - pixels(gap, size);
    for (outline o; *text; width += pixels(o.width + gap, size))
        trace(&o, dc_glyph(dc_utf8_next(&text)));
    return (dc_rectangle){0, 0, width, pixels(margin, size) + pixels(DC_GLYPH_TAIL + 1, size) + 1};
}

void dc_paint_lettering(dc_image *image, int left, int top, const char *text, int size,
                        dc_colour ink) {
    int x = left + pixels(margin, size);
    for (outline o; *text && x < image->width; x += pixels(o.width + gap, size)) {
        trace(&o, dc_glyph(dc_utf8_next(&text)));
        paint_outline(image, &o, x, top + pixels(margin, size), size, ink);
    }
}
