#include "draw/draw.h"

#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text/text.h"
#include "base/utf8.h"
#include "draw/paint.h"

enum { SMALLEST_LETTER = 8, LARGEST_LETTER = 200, LONGEST_NAME = 32, REMEMBERED_TAGS = 512 };

typedef struct {
    dc_image *image;
    dc_typesetter *typesetter;
    int letter, line; /* a capital's height and a line's width, in pixels */
    dc_rectangle tags[REMEMBERED_TAGS];
    int tag_count;
} sheet;

/* A NaN becomes `least`. */
static int clamp(double position, int least, int most) {
    return (int)lround(fmin(fmax(position, least), most));
}

/* At least one pixel, within the image. */
static dc_rectangle frame_of(const dc_image *image, const dc_drawn_box *box) {
    int left = clamp(box->x, 0, image->width - 1), top = clamp(box->y, 0, image->height - 1);
    return (dc_rectangle){left, top, clamp(box->x + box->w, left + 1, image->width),
                          clamp(box->y + box->h, top + 1, image->height)};
}

/* The line lies inside the box, so that its outer edge is exact. */
static void draw_frame(const sheet *s, const dc_drawn_box *box) {
    const dc_rectangle f = frame_of(s->image, box);
    const dc_colour colour = dc_class_colour(dc_colour_number(box));
    int line = DC_MIN(s->line, DC_MIN(f.right - f.left, f.bottom - f.top));
    int period = 6 * s->line, dash = box->dashed ? period / 2 : period;
    for (int x = f.left; x < f.right; x += period) {
        int end = DC_MIN(x + dash, f.right);
        dc_paint_rectangle(s->image, (dc_rectangle){x, f.top, end, f.top + line}, colour);
        dc_paint_rectangle(s->image, (dc_rectangle){x, f.bottom - line, end, f.bottom}, colour);
    }
    for (int y = f.top; y < f.bottom; y += period) {
        int end = DC_MIN(y + dash, f.bottom);
        dc_paint_rectangle(s->image, (dc_rectangle){f.left, y, f.left + line, end}, colour);
        dc_paint_rectangle(s->image, (dc_rectangle){f.right - line, y, f.right, end}, colour);
    }
}

static double overlap_with_tags(const sheet *s, dc_rectangle a) {
    double area = 0;
    for (const dc_rectangle *b = s->tags; b < s->tags + s->tag_count; b++)
        area += fmax(DC_MIN(a.right, b->right) - DC_MAX(a.left, b->left), 0) *
                fmax(DC_MIN(a.bottom, b->bottom) - DC_MAX(a.top, b->top), 0);
    return area;
}

/* Tries above the frame, inside it and below it, at its left and then at its right. */
static dc_rectangle place_tag(const sheet *s, dc_rectangle frame, int width, int height) {
    const int lefts[] = {frame.left, DC_MAX(frame.right - width, frame.left)};
    const int tops[] = {frame.top - height, frame.top, frame.bottom, frame.bottom - height};
    dc_rectangle best = {0};
    double least = INFINITY;
    for (int i = 0; i < DC_COUNT(lefts) * DC_COUNT(tops) && least > 0; i++) {
        int left = DC_MAX(DC_MIN(lefts[i / DC_COUNT(tops)], s->image->width - width), 0);
        int top = DC_MAX(DC_MIN(tops[i % DC_COUNT(tops)], s->image->height - height), 0);
        const dc_rectangle tag = {left, top, left + width, top + height};
        double overlap = overlap_with_tags(s, tag);
        if (overlap < least) {
            least = overlap;
            best = tag;
        }
    }
    return best;
}

/* In parts, so that a name that runs from right to left does not take the numbers with it. */
typedef struct {
    char before[24], name[4 * LONGEST_NAME + 4], after[40];
} tag_text;

bool dc_can_spell(const dc_typesetter *typesetter, const char *name) {
    return typesetter ? typesetter->can_letter(typesetter, name) : dc_can_letter(name);
}

static tag_text write_tag(const dc_typesetter *typesetter, const dc_drawn_box *box) {
    tag_text t = {0};
    const char *end = box->name;
    for (int i = 0; i < LONGEST_NAME && *end; i++) dc_utf8_next(&end);
    if (box->track) snprintf(t.before, sizeof t.before, "%lld: ", (long long)box->track);
    snprintf(t.name, sizeof t.name, "%.*s%s", (int)(end - box->name), box->name, *end ? "..." : "");
    if (!dc_can_spell(typesetter, t.name))
        dc_append(t.after, sizeof t.after, " #%d", box->label + 1);
    if (box->score != 0) dc_append(t.after, sizeof t.after, " %.2f", box->score);
    return t;
}

/* Returns where it lies. */
static dc_rectangle paint_ground(sheet *s, const dc_drawn_box *box, int width, int height) {
    const dc_rectangle tag = place_tag(s, frame_of(s->image, box), width, height);
    dc_paint_rectangle(s->image, tag, dc_class_colour(dc_colour_number(box)));
    if (s->tag_count < REMEMBERED_TAGS) s->tags[s->tag_count++] = tag;
    return tag;
}

static bool draw_typeset_tag(sheet *s, const dc_drawn_box *box, dc_colour ink) {
    const tag_text t = write_tag(s->typesetter, box);
    const char *const parts[] = {t.before, t.name, t.after};
    dc_stencil stencil;
    if (!s->typesetter->set(s->typesetter, parts, DC_COUNT(parts), s->letter, &stencil))
        return false;
    const dc_rectangle tag = paint_ground(s, box, stencil.width, stencil.height);
    const uint8_t *cover = stencil.cover;
    for (int y = tag.top; y < tag.bottom; y++)
        for (int x = tag.left; x < tag.right; x++, cover++)
            if (*cover) dc_paint_pixel(s->image, x, y, ink, *cover / 255.0f);
    free(stencil.cover);
    return true;
}

static void draw_tag(sheet *s, const dc_drawn_box *box) {
    const dc_colour ink = dc_ink_on(dc_class_colour(dc_colour_number(box)));
    if (s->typesetter && draw_typeset_tag(s, box, ink)) return;
    const tag_text t = write_tag(NULL, box);
    char text[sizeof t];
    snprintf(text, sizeof text, "%s%s%s", t.before, t.name, t.after);
    const dc_rectangle extent = dc_lettering_extent(text, s->letter);
    const dc_rectangle tag = paint_ground(s, box, extent.right, extent.bottom);
    dc_paint_lettering(s->image, tag.left, tag.top, text, s->letter, ink);
}

void dc_draw_boxes(dc_image *image, const dc_drawn_box *boxes, int count) {
    dc_draw_boxes_with(NULL, image, boxes, count);
}

void dc_draw_boxes_with(dc_typesetter *typesetter, dc_image *image, const dc_drawn_box *boxes,
                        int count) {
    double side = sqrt((double)image->width * image->height);
    sheet s = {.image = image,
               .typesetter = typesetter,
               .letter = clamp(side / 56, SMALLEST_LETTER, LARGEST_LETTER),
               .line = clamp(side / 280, 1, LARGEST_LETTER)};
    for (int i = count - 1; i >= 0; i--) draw_frame(&s, &boxes[i]);
    for (int i = 0; i < count; i++)
        if (boxes[i].name) draw_tag(&s, &boxes[i]);
}

void dc_draw_mask(dc_image *image, const dc_mask *mask, int label) {
    const dc_colour colour = dc_class_colour(label);
    uint32_t height = mask->height;
    for (size_t i = 0; i + 1 < mask->count; i += 2)
        for (uint32_t at = mask->edges[i]; at < mask->edges[i + 1]; at++)
            dc_paint_pixel(image, (int)(at / height), (int)(at % height), colour, 0.45f);
}

const char *dc_draw_boxes_in_system_fonts(dc_image *image, const dc_drawn_box *boxes, int count) {
    static atomic_bool has_met_one;
    dc_typesetter *typesetter = dc_system_typesetter();
    dc_draw_boxes_with(typesetter, image, boxes, count);
    for (const dc_drawn_box *b = boxes; b < boxes + count && !has_met_one; b++)
        if (b->name && !dc_can_spell(typesetter, b->name) && !atomic_exchange(&has_met_one, true))
            return b->name;
    return NULL;
}
