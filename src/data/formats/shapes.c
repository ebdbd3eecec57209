#include "data/formats/shapes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct dc_shape {
    dc_object object;
    double box[4]; /* left, top, right, bottom */
    bool is_infinite, is_rotated, has_pixels;
    double *words; /* for each polygon, the number of its vertices and then their x and y */
    size_t count, capacity, polygon;
    dc_mask pixels; /* runs in any order */
};

static void report(const dc_shapes *shapes, dc_finding_kind kind, const dc_object *object) {
    dc_draft *draft = shapes->draft;
    dc_found_object(&draft->findings, kind, draft->set, &draft->set->images[shapes->image], object,
                    "");
}

bool dc_shapes_begin(dc_shapes *shapes, dc_object object, const char *group) {
    dc_ctx *ctx = shapes->draft->ctx;
    if (!dc_ok(ctx)) return false;
    char key[128];
    size_t length = 0;
    if (group) length = (size_t)snprintf(key, sizeof key, "%d %.100s", object.label, group);
    const size_t *known = group ? dc_memo_find(&shapes->groups, key, length) : NULL;
    if (known) {
        dc_object *first = &shapes->items[shapes->current = *known].object;
        first->crowd |= object.crowd;
        first->difficult |= object.difficult;
        first->ignore |= object.ignore;
        report(shapes, DC_FOUND_GROUPED, &object);
        return true;
    }
    const dc_dataset_image *image = &shapes->draft->set->images[shapes->image];
    if (shapes->count == DC_MAX_IMAGE_OBJECTS)
        dc_fail(ctx, DC_ERR_DATA, "%s: %s has more objects than the limit of %d an image",
                image->labels, image->file_name, DC_MAX_IMAGE_OBJECTS);
    if (!dc_ok(ctx) ||
        !dc_grow(ctx, &shapes->items, &shapes->capacity, shapes->count + 1, sizeof(dc_shape)))
        return false;
    shapes->current = shapes->count++;
    shapes->items[shapes->current] =
        (dc_shape){object, .box = {INFINITY, INFINITY, -INFINITY, -INFINITY}};
    if (group)
        dc_memo_add(ctx, &shapes->groups, key, length, &shapes->current, sizeof(size_t), NULL);
    return dc_ok(ctx);
}

/* Products of fractions end in noise, which would otherwise be written out again. */
static double tidy(double pixels) {
    return fabs(pixels) < DC_MAX_POLYGON_REACH ? round(pixels * 1e8) / 1e8 + 0.0 : pixels;
}

static void reach(dc_shape *shape, double x, double y) {
    shape->is_infinite |= !isfinite(x) || !isfinite(y);
    shape->box[0] = fmin(shape->box[0], x);
    shape->box[1] = fmin(shape->box[1], y);
    shape->box[2] = fmax(shape->box[2], x);
    shape->box[3] = fmax(shape->box[3], y);
}

void dc_shapes_add_corners(dc_shapes *shapes, double x1, double y1, double x2, double y2) {
    reach(&shapes->items[shapes->current], x1, y1);
    reach(&shapes->items[shapes->current], x2, y2);
}

void dc_shapes_add_box(dc_shapes *shapes, double x, double y, double w, double h, double degrees) {
    dc_shape *shape = &shapes->items[shapes->current];
    dc_object box = {.x = w < 0 ? x + w : x, .y = h < 0 ? y + h : y, .w = fabs(w), .h = fabs(h)};
    shape->object.swapped |= w < 0 || h < 0;
    shape->is_rotated |= dc_rotate_box(&box, degrees);
    dc_shapes_add_corners(shapes, box.x, box.y, box.x + box.w, box.y + box.h);
}

static void append(dc_shapes *shapes, double word) {
    dc_shape *s = &shapes->items[shapes->current];
    if (dc_grow(shapes->draft->ctx, &s->words, &s->capacity, s->count + 1, sizeof word))
        s->words[s->count++] = word;
}

void dc_shapes_add_polygon(dc_shapes *shapes) {
    shapes->items[shapes->current].polygon = shapes->items[shapes->current].count;
    append(shapes, 0);
}

void dc_shapes_add_vertex(dc_shapes *shapes, double x, double y) {
    dc_shape *shape = &shapes->items[shapes->current];
    reach(shape, x, y);
    append(shapes, tidy(x));
    append(shapes, tidy(y));
    if (dc_ok(shapes->draft->ctx)) shape->words[shape->polygon]++;
}

void dc_shapes_add_ellipse(dc_shapes *shapes, double cx, double cy, double rx, double ry,
                           double degrees) {
    enum { VERTICES = 64 }; /* the sides stay within 0.12% of the radius */
    double c = cos(degrees * M_PI / 180), s = sin(degrees * M_PI / 180);
    double half_w = hypot(rx * c, ry * s), half_h = hypot(rx * s, ry * c);
    dc_shapes_add_corners(shapes, cx - half_w, cy - half_h, cx + half_w, cy + half_h);
    dc_shapes_add_polygon(shapes);
    for (int i = 0; i < VERTICES; i++) {
        double x = rx * cos(2 * M_PI * i / VERTICES), y = ry * sin(2 * M_PI * i / VERTICES);
        dc_shapes_add_vertex(shapes, cx + x * c - y * s, cy + x * s + y * c);
    }
}

static void add_run(dc_shapes *shapes, int x, int top, int bottom) {
    dc_ctx *ctx = shapes->draft->ctx;
    dc_shape *shape = &shapes->items[shapes->current];
    dc_mask *mask = &shape->pixels;
    if (!dc_grow(ctx, &mask->edges, &mask->capacity, mask->count + 2, sizeof *mask->edges)) return;
    mask->edges[mask->count++] = (uint32_t)x * mask->height + top;
    mask->edges[mask->count++] = (uint32_t)x * mask->height + bottom;
    dc_shapes_add_corners(shapes, x, top, x + 1, bottom);
}

void dc_shapes_add_pixels(dc_shapes *shapes, const uint8_t *pixels, int step, int left, int top,
                          int width, int height) {
    const dc_dataset_image *image = &shapes->draft->set->images[shapes->image];
    dc_shape *shape = &shapes->items[shapes->current];
    shape->has_pixels = true;
    shape->pixels.width = image->width;
    shape->pixels.height = image->height;
    int right = DC_MIN(left + width, image->width), bottom = DC_MIN(top + height, image->height);
    for (int x = DC_MAX(left, 0); x < right && dc_ok(shapes->draft->ctx); x++) {
        for (int y = DC_MAX(top, 0), start = -1; y <= bottom; y++) {
            bool inside = y < bottom && pixels[((size_t)(y - top) * width + (x - left)) * step];
            if (inside && start < 0) start = y;
            if (inside || start < 0) continue;
            add_run(shapes, x, start, y);
            start = -1;
        }
    }
}

/* Removes the polygons that enclose nothing, and returns the area of the rest. */
static double settle_polygons(const dc_shapes *shapes, dc_shape *shape) {
    double area = 0;
    size_t kept = 0;
    for (size_t at = 0, length; at < shape->count; at += length) {
        const double *v = shape->words + at + 1;
        size_t count = (size_t)v[-1];
        length = 1 + 2 * count;
        if (count < 3) {
            report(shapes, DC_FOUND_SHORT_POLYGON, &shape->object);
            continue;
        }
        double twice = 0;
        for (size_t i = 0, j = count - 1; i < count; j = i++)
            twice += v[2 * j] * v[2 * i + 1] - v[2 * i] * v[2 * j + 1];
        area += fabs(twice) / 2;
        memmove(shape->words + kept, v - 1, length * sizeof *v);
        kept += length;
    }
    shape->count = kept;
    return area;
}

static int32_t *snap(dc_ctx *ctx, dc_pool *pool, const dc_shape *shape) {
    int32_t *words = dc_pool_alloc(ctx, pool, shape->count, sizeof *words);
    for (size_t i = 0, next = 0; words && i < shape->count; i++) {
        words[i] = i == next ? (int32_t)shape->words[i] : dc_polygon_snap(shape->words[i]);
        if (i == next) next += 1 + 2 * (size_t)words[i];
    }
    return words;
}

/* Gives the object its area, and its mask if the set wants that. */
static void keep_mask(const dc_shapes *shapes, dc_shape *shape) {
    dc_draft *draft = shapes->draft;
    dc_ctx *ctx = draft->ctx;
    dc_dataset *set = draft->set;
    dc_mask *pixels = &shape->pixels;
    double area = settle_polygons(shapes, shape);
    if (shape->has_pixels) {
        const int32_t *words = snap(ctx, &draft->scratch, shape);
        if (!words || dc_polygons_fill(ctx, pixels, words, shape->count) != DC_OK) return;
        area = (double)dc_mask_area(pixels);
        shape->object.mask = dc_draft_keep_mask(draft, pixels);
    } else if (shape->count && set->with_masks) {
        dc_segmentation made = {.words = snap(ctx, &set->pool, shape), .word_count = shape->count};
        if (draft->options->exact_masks)
            made.exact = dc_pool_copy(ctx, &set->pool, shape->words, shape->count * sizeof(double));
        shape->object.mask = dc_dataset_add_mask(ctx, set, made);
    }
    set->source_masks += !shape->has_pixels && shape->count;
    if (area > 0) shape->object.area = tidy(area);
}

static void keep(const dc_shapes *shapes, dc_shape *shape) {
    dc_object *o = &shape->object;
    const double *box = shape->box;
    shapes->draft->set->source_boxes++;
    o->x = tidy(box[0]);
    o->y = tidy(box[1]);
    o->w = tidy(box[2] - box[0]);
    o->h = tidy(box[3] - box[1]);
    o->area = o->w * o->h;
    double farthest = fmax(fmax(-box[0], -box[1]), fmax(box[2], box[3]));
    if (shape->is_infinite) {
        report(shapes, DC_FOUND_NOT_FINITE, o);
    } else if (!(o->w > 0 && o->h > 0)) {
        report(shapes, DC_FOUND_FLAT, o);
    } else if (farthest > DC_MAX_POLYGON_REACH) {
        report(shapes, DC_FOUND_FAR_BOX, o);
    } else {
        if (o->swapped) report(shapes, DC_FOUND_SWAPPED, o);
        if (shape->is_rotated) report(shapes, DC_FOUND_ROTATED, o);
        keep_mask(shapes, shape);
        dc_draft_add_object(shapes->draft, (dc_draft_object){*o, .image = shapes->image});
    }
}

void dc_shapes_end(dc_shapes *shapes) {
    for (size_t i = 0; i < shapes->count; i++) {
        if (dc_ok(shapes->draft->ctx)) keep(shapes, &shapes->items[i]);
        free(shapes->items[i].words);
        dc_mask_release(&shapes->items[i].pixels);
    }
    free(shapes->items);
    dc_memo_release(&shapes->groups);
    *shapes = (dc_shapes){.draft = shapes->draft, .image = shapes->image};
}
