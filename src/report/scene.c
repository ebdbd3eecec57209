#include "report/scene.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "data/masks/outline.h"
#include "draw/draw.h"

enum { JPEG_QUALITY = 80 };

/* Whole pixels, and at least one. */
static void clip_span(double *start, double *length, int side) {
    const double end = ceil(*start + *length);
    *start = fmin(fmax(floor(*start), 0), side - 1);
    *length = fmin(fmax(end, *start + 1), side) - *start;
}

/* NULL with an error. */
static const dc_image *cut_window(dc_page_scene *s) {
    const dc_image *from = &s->source;
    clip_span(&s->window.x, &s->window.w, from->width);
    clip_span(&s->window.y, &s->window.h, from->height);
    const size_t left = (size_t)s->window.x, top = (size_t)s->window.y;
    const int width = (int)s->window.w, height = (int)s->window.h;
    if (width == from->width && height == from->height) return from;
    if (!dc_image_reserve(s->page->ctx, &s->part, s->image->path, width, height)) return NULL;
    for (size_t y = 0; y < (size_t)height; y++)
        memcpy(s->part.pixels + 3 * y * width, from->pixels + 3 * ((top + y) * from->width + left),
               3 * (size_t)width);
    return &s->part;
}

bool dc_page_scene_begin(dc_page_scene *s, int image, const dc_window *window, int longest_side) {
    dc_ctx *ctx = s->page->ctx;
    const dc_dataset_image *own = &s->page->set->images[image];
    if (own != s->image &&
        dc_image_read_with(ctx, &s->source, own->path, own->decoding, NULL) != DC_OK)
        return false;
    s->image = own;
    s->window = window ? *window : (dc_window){0, 0, s->source.width, s->source.height};
    const dc_image *seen = cut_window(s);
    if (!seen) return false;
    s->scale = fmin((double)longest_side / DC_MAX(seen->width, seen->height), 1);
    dc_image_resize(ctx, &s->small, seen, (int)ceil(seen->width * s->scale),
                    (int)ceil(seen->height * s->scale));
    size_t size;
    uint8_t *jpeg = dc_image_encode(ctx, &s->small, DC_PICTURE_JPEG, JPEG_QUALITY, &size);
    if (!jpeg) return false;
    dc_page_put(s->page, "<div class=\"scene\" style=\"--aspect:%.4g\">",
                s->window.w / s->window.h);
    dc_page_put(s->page, "<img alt=\"\" src=\"data:image/jpeg;base64,");
    dc_page_put_base64(s->page, jpeg, size);
    dc_page_put(s->page, "\">\n");
    free(jpeg);
    return true;
}

/* In the picture's pixels, so that a large image's outline is no longer than a small one's. */
static void put_path(const dc_page_scene *s, const dc_outline *outline) {
    long last_x = 0, last_y = 0;
    for (size_t i = 0; i < outline->count; i += 2) {
        const long x = lround((outline->xy[i] - s->window.x) * s->scale);
        const long y = lround((outline->xy[i + 1] - s->window.y) * s->scale);
        if (i == 0)
            dc_page_put(s->page, "M%ld %ld", x, y);
        else if (x != last_x && y != last_y)
            dc_page_put(s->page, "l%ld %ld", x - last_x, y - last_y);
        else if (x != last_x || y != last_y)
            dc_page_put(s->page, "%c%ld", x != last_x ? 'h' : 'v', x - last_x + y - last_y);
        last_x = x;
        last_y = y;
    }
}

static void put_mask(const dc_page_scene *s, const dc_segmentation *mask, const char *kind) {
    dc_outline outline = {0};
    if (dc_outline_of(s->page->ctx, mask, s->source.width, s->source.height, &outline) == DC_OK &&
        outline.count) {
        dc_page_put(s->page, "<svg class=\"mask %s\" viewBox=\"0 0 %.6g %.6g\"><path d=\"", kind,
                    s->window.w * s->scale, s->window.h * s->scale);
        put_path(s, &outline);
        dc_page_put(s->page, "z\"/></svg>\n");
    }
    free(outline.xy);
}

static double percent(double position, double side) {
    return 100 * fmin(fmax(position / side, 0), 1);
}

/* A detection's tag lies above its box and an object's below, but inside at the picture's edge. It
 * runs leftwards near the right side. Smaller boxes lie on top, where a pointer can reach them. */
static void put_box(const dc_page_scene *s, const dc_result *box, bool is_object, const char *kind,
                    const char *title) {
    const dc_window *w = &s->window;
    const double left = percent(box->x - w->x, w->w), top = percent(box->y - w->y, w->h);
    const double right = percent(box->x + box->w - w->x, w->w);
    const double bottom = percent(box->y + box->h - w->y, w->h);
    dc_page_put(s->page,
                "<div class=\"box %s%s%s\" title=\"%s\" "
                "style=\"left:%.2f%%;top:%.2f%%;width:%.2f%%;height:%.2f%%;z-index:%.0f\">"
                "<span><bdi>%s</bdi>",
                kind, (is_object ? 100 - bottom : top) < 6 ? " within" : "",
                left > 70 ? " leftwards" : "", title, left, top, right - left, bottom - top,
                1e4 - (right - left) * (bottom - top), dc_page_class(s->page, box->label));
    if (!is_object) dc_page_put(s->page, " %.2f", box->score);
    dc_page_put(s->page, "</span></div>\n");
}

void dc_page_scene_result(dc_page_scene *s, const dc_result *result, const char *kind,
                          const char *title) {
    const dc_mask *m = &s->mask;
    if (dc_result_has_mask(result) &&
        dc_result_mask(s->page->ctx, s->page->analysis->results, result, &s->mask) == DC_OK)
        put_mask(s, &(dc_segmentation){m->width, m->height, m->edges, .word_count = m->count},
                 kind);
    put_box(s, result, false, kind, title);
}

void dc_page_scene_object(dc_page_scene *s, const dc_object *object, const char *kind,
                          const char *title) {
    const dc_result box = {
        .label = object->label, .x = object->x, .y = object->y, .w = object->w, .h = object->h};
    if (object->mask) put_mask(s, &s->page->set->masks[object->mask - 1], kind);
    put_box(s, &box, true, kind, title);
}

void dc_page_scene_end(const dc_page_scene *s) {
    dc_page_put(s->page, "</div>");
}

void dc_page_scene_release(dc_page_scene *s) {
    dc_image_release(&s->source);
    dc_image_release(&s->part);
    dc_image_release(&s->small);
    dc_mask_release(&s->mask);
}
