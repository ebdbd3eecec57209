/* The images with most errors. Boxes are elements over the picture, so names stay text. */
#include <math.h>
#include <stdlib.h>

#include "draw/draw.h"
#include "report/page.h"

enum { MOST_IMAGES = 12, LONGEST_SIDE = 800, JPEG_QUALITY = 80, MOST_TAGS = 15 };

typedef struct {
    dc_page *page;
    dc_image source, small;
} gallery;

static void put_picture(gallery *g, const dc_dataset_image *image) {
    dc_ctx *ctx = g->page->ctx;
    if (dc_image_read_with(ctx, &g->source, image->path, image->decoding, NULL) != DC_OK) return;
    int width = g->source.width, height = g->source.height;
    double scale = fmin((double)LONGEST_SIDE / DC_MAX(width, height), 1);
    dc_image_resize(ctx, &g->small, &g->source, (int)ceil(width * scale),
                    (int)ceil(height * scale));
    size_t size;
    uint8_t *jpeg = dc_image_encode(ctx, &g->small, DC_PICTURE_JPEG, JPEG_QUALITY, &size);
    if (!jpeg) return;
    dc_page_put(g->page, "<div class=\"scene\" style=\"--aspect:%.4g\">", (double)width / height);
    dc_page_put(g->page, "<img alt=\"\" src=\"data:image/jpeg;base64,");
    dc_page_put_base64(g->page, jpeg, size);
    dc_page_put(g->page, "\">\n");
    free(jpeg);
}

static double percent(double position, int side) {
    return 100 * fmin(fmax(position / side, 0), 1);
}

/* An object is given as a result without a score. A tag lies inside its box at the picture's top,
 * and runs leftwards near its right side. Smaller boxes lie on top, where a pointer can reach them.
 */
static void put_box(const gallery *g, dc_result box, dc_outcome outcome) {
    dc_page *page = g->page;
    double left = percent(box.x, g->source.width), top = percent(box.y, g->source.height);
    double right = percent(box.x + box.w, g->source.width);
    double bottom = percent(box.y + box.h, g->source.height);
    const char *kind = outcome == DC_HIT ? "hit" : outcome == DC_MISSED ? "miss" : "alarm";
    dc_page_put(page,
                "<div class=\"box %s%s%s\" title=\"%s\" "
                "style=\"left:%.2f%%;top:%.2f%%;width:%.2f%%;height:%.2f%%;z-index:%.0f\">"
                "<span><bdi>%s</bdi>",
                kind, (outcome == DC_MISSED ? 100 - bottom : top) < 6 ? " within" : "",
                left > 70 ? " leftwards" : "", dc_outcome_names[outcome], left, top, right - left,
                bottom - top, 1e4 - (right - left) * (bottom - top),
                dc_page_class(page, box.label));
    if (outcome != DC_MISSED) dc_page_put(page, " %.2f", box.score);
    dc_page_put(page, "</span></div>\n");
}

static void put_boxes(const gallery *g, int index) {
    const dc_analysis *a = g->page->analysis;
    const dc_dataset_image *image = &a->set->images[index];
    for (size_t i = 0; i < a->results->count; i++)
        if (a->results->items[i].image == index && a->result_outcomes[i] != DC_UNCOUNTED)
            put_box(g, a->results->items[i], a->result_outcomes[i]);
    for (int i = image->first_object; i < image->first_object + image->object_count; i++) {
        const dc_object *o = &a->set->objects[i];
        if (a->object_outcomes[i] == DC_MISSED)
            put_box(g, (dc_result){index, o->label, o->x, o->y, o->w, o->h, .score = 0}, DC_MISSED);
    }
}

static void put_figure(gallery *g, int index) {
    dc_page *page = g->page;
    const dc_dataset_image *image = &page->set->images[index];
    const dc_outcome_counts counts = page->analysis->image_counts[index];
    bool crowded = counts.of[DC_MISSED] + dc_false_alarms(counts) > MOST_TAGS;
    dc_page_put(page, "<figure%s>", crowded ? " class=\"crowded\"" : "");
    put_picture(g, image);
    if (!dc_ok(page->ctx)) return;
    put_boxes(g, index);
    dc_page_put(page,
                "</div><figcaption><b><bdi>%s</bdi></b>"
                "<span>%d hit, %d missed, %d false</span></figcaption></figure>\n",
                dc_page_text(page, image->file_name), counts.of[DC_HIT], counts.of[DC_MISSED],
                dc_false_alarms(counts));
}

void dc_page_put_gallery(dc_page *page) {
    static const struct {
        const char *id, *text;
    } switches[] = {
        {"hit", "Hits"}, {"miss", "Misses"}, {"alarm", "False alarms"}, {"names", "Names"}};
    int worst[MOST_IMAGES], count = dc_worst_images(page->analysis, worst, MOST_IMAGES);
    if (!count) {
        dc_page_put(page, "<p>No image has an error.</p>\n");
        return;
    }
    dc_page_put(page, "<p>Those with most errors. A false alarm that looks right often means that "
                      "a label is missing. Point at a box for its name and kind.</p>\n");
    for (int i = 0; i < DC_COUNT(switches); i++)
        dc_page_put(page,
                    "<input type=\"checkbox\" id=\"%s\" checked>"
                    "<label for=\"%s\" class=\"%s\">%s</label>\n",
                    switches[i].id, switches[i].id, switches[i].id, switches[i].text);
    dc_page_put(page, "<div class=\"gallery\">\n");
    gallery g = {.page = page};
    for (int i = 0; i < count && dc_ok(page->ctx); i++) put_figure(&g, worst[i]);
    dc_image_release(&g.source);
    dc_image_release(&g.small);
    dc_page_put(page, "</div>\n");
}
