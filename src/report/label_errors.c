/* The labels that are most likely to be wrong: the worst with pictures, and more in a table. */
#include <math.h>

#include "report/scene.h"

enum { MOST_PICTURES = 24, PICTURES_OF_A_KIND = 3, MOST_ROWS = 500 };
enum { LONGEST_SIDE = 400, LEAST_WINDOW = 96 };

static const char *const kind_names[DC_LABEL_ERROR_KINDS] = {"Missing label", "Wrong class",
                                                             "Misplaced box", "Spurious box"};

static dc_window box_of_object(const dc_object *o) {
    return (dc_window){o->x, o->y, o->w, o->h};
}

static dc_window box_of_result(const dc_result *r) {
    return (dc_window){r->x, r->y, r->w, r->h};
}

/* The label's box, or the detection's if the label is missing. */
static dc_window box_of(const dc_label_error *e) {
    return e->object ? box_of_object(e->object) : box_of_result(e->result);
}

/* Centres a span, but keeps it within the image's side if it fits. */
static double start_of_span(double middle, double length, int side) {
    return fmax(fmin(middle - length / 2, side - length), 0);
}

/* A square around both boxes, with a margin. */
static dc_window window_of(const dc_label_error *e, const dc_dataset_image *image) {
    const dc_window a = box_of(e), b = e->result ? box_of_result(e->result) : a;
    const double left = fmin(a.x, b.x), right = fmax(a.x + a.w, b.x + b.w);
    const double top = fmin(a.y, b.y), bottom = fmax(a.y + a.h, b.y + b.h);
    const double side = ceil(fmax(1.6 * fmax(right - left, bottom - top), LEAST_WINDOW));
    return (dc_window){floor(start_of_span((left + right) / 2, side, image->width)),
                       floor(start_of_span((top + bottom) / 2, side, image->height)), side, side};
}

static void put_reason(dc_page *page, const dc_label_error *e) {
    if (e->object)
        dc_page_put(page, "Labelled <bdi>%s</bdi>; ", dc_page_class(page, e->object->label));
    else
        dc_page_put(page, "No label; ");
    if (e->result)
        dc_page_put(page, "the model sees <bdi>%s</bdi> %s(%.2f)",
                    dc_page_class(page, e->result->label),
                    e->kind == DC_LABEL_MISPLACED ? "in another box " : "", e->result->score);
    else
        dc_page_put(page, "the model sees nothing");
}

/* They show whether an object has a label nearby. */
static void put_other_labels(dc_page_scene *scene, const dc_label_error *e) {
    const dc_window *w = &scene->window;
    const dc_object *first = scene->page->set->objects + scene->image->first_object;
    for (const dc_object *o = first; o < first + scene->image->object_count; o++) {
        if (o == e->object || o->x >= w->x + w->w || o->x + o->w <= w->x || o->y >= w->y + w->h ||
            o->y + o->h <= w->y)
            continue;
        dc_object box = *o;
        box.mask = 0;
        dc_page_scene_object(scene, &box, "other", "Another label");
    }
}

static void put_figure(dc_page_scene *scene, const dc_label_error *e, size_t rank) {
    dc_page *page = scene->page;
    const dc_dataset_image *image = &page->set->images[e->image];
    const dc_window window = window_of(e, image);
    dc_page_put(page, "<figure>");
    if (!dc_page_scene_begin(scene, e->image, &window, LONGEST_SIDE)) return;
    put_other_labels(scene, e);
    if (e->result) dc_page_scene_result(scene, e->result, "alarm", "The detection");
    if (e->object) dc_page_scene_object(scene, e->object, "miss", "The label");
    dc_page_scene_end(scene);
    dc_page_put(page, "<figcaption><b>%zu. %s</b><br>", rank, kind_names[e->kind]);
    put_reason(page, e);
    dc_page_put(page, "<br><span><bdi>%s</bdi></span></figcaption></figure>\n",
                dc_page_text(page, image->file_name));
}

static void put_table(dc_page *page, const dc_label_errors *errors) {
    const size_t count = DC_MIN(errors->count, MOST_ROWS);
    dc_page_put(page,
                "<details><summary>%s %zu as a table</summary><div class=\"wide\">"
                "<table class=\"list\">\n<tr><td><th>Kind<th>Suspicion<th>Image"
                "<th>Box (x, y, w, h)<th>Why\n",
                count < errors->count ? "The first" : "All", count);
    for (size_t i = 0; i < count; i++) {
        const dc_label_error *e = &errors->items[i];
        const dc_window box = box_of(e);
        dc_page_put(
            page, "<tr><td>%zu<td>%s<td>%.2f<td><bdi>%s</bdi><td>%.0f, %.0f, %.0f, %.0f<td>", i + 1,
            kind_names[e->kind], e->suspicion,
            dc_page_text(page, page->set->images[e->image].file_name), box.x, box.y, box.w, box.h);
        put_reason(page, e);
        dc_page_put(page, "\n");
    }
    dc_page_put(page, "</table></div></details>\n");
}

/* The worst of all, but with the worst few of each kind among them. */
static void put_figures(dc_page *page, const dc_label_errors *errors, const int *counts) {
    int spare = MOST_PICTURES, shown[DC_LABEL_ERROR_KINDS] = {0};
    for (int kind = 0; kind < DC_LABEL_ERROR_KINDS; kind++)
        spare -= DC_MIN(counts[kind], PICTURES_OF_A_KIND);
    dc_page_scene scene = {.page = page};
    dc_page_put(page, "<div class=\"suspects\">\n");
    for (size_t i = 0; i < errors->count && dc_ok(page->ctx); i++)
        if (shown[errors->items[i].kind]++ < PICTURES_OF_A_KIND || spare-- > 0)
            put_figure(&scene, &errors->items[i], i + 1);
    dc_page_put(page, "</div>\n");
    dc_page_scene_release(&scene);
}

void dc_page_put_label_errors(dc_page *page) {
    const dc_label_errors *errors = &page->report->label_errors;
    if (page->report->was_trained_on)
        dc_page_put(page, "<p>The model may have learnt the errors in these labels, and then it "
                          "cannot show them.</p>\n");
    if (!errors->count) {
        dc_page_put(page, "<p>The model firmly disagrees with no label.</p>\n");
        return;
    }
    dc_page_put(page,
                "<p>The model firmly disagrees with these labels, worst first. It may be the one "
                "that is wrong, so look at each. The <u class=\"miss\">label</u> is dashed, the "
                "<u class=\"alarm\">detection</u> is solid, and other labels are white.</p>\n");
    int counts[DC_LABEL_ERROR_KINDS] = {0};
    for (size_t i = 0; i < errors->count; i++) counts[errors->items[i].kind]++;
    for (int kind = 0; kind < DC_LABEL_ERROR_KINDS; kind++)
        dc_page_put(page, "%s%s: %d", kind ? " &middot; " : "<p>", kind_names[kind], counts[kind]);
    dc_page_put(page, "</p>\n");
    put_figures(page, errors, counts);
    put_table(page, errors);
}
