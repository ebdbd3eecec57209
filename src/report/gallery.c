/* The images with most errors. */
#include "report/scene.h"

enum { MOST_IMAGES = 12, LONGEST_SIDE = 800, MOST_TAGS = 15 };

static void put_boxes(dc_page_scene *scene, int index) {
    const dc_analysis *a = scene->page->analysis;
    const dc_dataset_image *image = &a->set->images[index];
    for (size_t i = 0; i < a->results->count; i++) {
        const dc_outcome outcome = a->result_outcomes[i];
        if (a->results->items[i].image == index && outcome != DC_UNCOUNTED)
            dc_page_scene_result(scene, &a->results->items[i], outcome == DC_HIT ? "hit" : "alarm",
                                 dc_outcome_names[outcome]);
    }
    for (int i = image->first_object; i < image->first_object + image->object_count; i++)
        if (a->object_outcomes[i] == DC_MISSED)
            dc_page_scene_object(scene, &a->set->objects[i], "miss", dc_outcome_names[DC_MISSED]);
}

static void put_figure(dc_page_scene *scene, int index) {
    dc_page *page = scene->page;
    const dc_dataset_image *image = &page->set->images[index];
    const dc_outcome_counts counts = page->analysis->image_counts[index];
    bool crowded = counts.of[DC_MISSED] + dc_false_alarms(counts) > MOST_TAGS;
    dc_page_put(page, "<figure%s>", crowded ? " class=\"crowded\"" : "");
    if (!dc_page_scene_begin(scene, index, NULL, LONGEST_SIDE)) return;
    put_boxes(scene, index);
    dc_page_scene_end(scene);
    dc_page_put(page,
                "<figcaption><b><bdi>%s</bdi></b>"
                "<span>%d hit, %d missed, %d false</span></figcaption></figure>\n",
                dc_page_text(page, image->file_name), counts.of[DC_HIT], counts.of[DC_MISSED],
                dc_false_alarms(counts));
}

void dc_page_put_gallery(dc_page *page) {
    static const struct {
        const char *id, *text;
    } switches[] = {{"hit", "Hits"},
                    {"miss", "Misses"},
                    {"alarm", "False alarms"},
                    {"names", "Names"},
                    {"masks", "Masks"}};
    const bool has_masks = page->analysis->results->counts_size || page->set->mask_count;
    int worst[MOST_IMAGES], count = dc_worst_images(page->analysis, worst, MOST_IMAGES);
    if (!count) {
        dc_page_put(page, "<p>No image has an error.</p>\n");
        return;
    }
    dc_page_put(page, "<p>Those with most errors. Point at a box for its name and kind.</p>\n");
    for (int i = 0; i < DC_COUNT(switches) - !has_masks; i++)
        dc_page_put(page,
                    "<input type=\"checkbox\" id=\"%s\" checked>"
                    "<label for=\"%s\" class=\"%s\">%s</label>\n",
                    switches[i].id, switches[i].id, switches[i].id, switches[i].text);
    dc_page_put(page, "<div class=\"gallery\">\n");
    dc_page_scene scene = {.page = page};
    for (int i = 0; i < count && dc_ok(page->ctx); i++) put_figure(&scene, worst[i]);
    dc_page_scene_release(&scene);
    dc_page_put(page, "</div>\n");
}
