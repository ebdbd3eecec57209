/* Each class's scores, and its curve of precision against recall. */
#include "report/chart.h"

static bool occurs(const dc_class_analysis *c) {
    return c->objects || dc_false_alarms(c->counts);
}

/* The label DC_NO_CLASS stands for all. */
static const double *stats_of(const dc_scores *scores, int label) {
    return label == DC_NO_CLASS ? scores->stats : scores->classes[label].stats;
}

static void put_row(dc_page *page, const char *name, const dc_class_analysis *c, int label) {
    const double *stats = stats_of(page->report->scores, label);
    const dc_scores *masks = page->report->mask_scores;
    dc_page_put(page,
                "<tr><th><bdi>%s</bdi><td>%d<td>%s<td>%s<td class=\"meter\">"
                "<i style=\"width:%.0f%%\"></i>",
                name, c->objects, dc_page_score(stats[DC_AP]).text,
                dc_page_score(stats[DC_AP50]).text, 100 * DC_MAX(stats[DC_AP50], 0));
    if (masks)
        dc_page_put(page, "<td>%s<td>%s", dc_page_score(stats_of(masks, label)[DC_AP]).text,
                    dc_page_score(stats_of(masks, label)[DC_AP50]).text);
    if (c->best.f1 > 0)
        dc_page_put(page, "<td><b>%s</b><td>%.3f<td>%.3f<td>%.3f",
                    dc_page_threshold(c->best.threshold).text, c->best.precision, c->best.recall,
                    c->best.f1);
    else
        dc_page_put(page, "<td colspan=\"4\" class=\"faint\">%s",
                    c->objects ? "never found" : "nothing to find");
    for (dc_outcome kind = 0; kind < DC_UNCOUNTED; kind++)
        dc_page_put(page, "<td%s>%d", c->counts.of[kind] ? "" : " class=\"faint\"",
                    c->counts.of[kind]);
    dc_page_put(page, "\n");
}

void dc_page_put_classes(dc_page *page) {
    const dc_analysis *a = page->analysis;
    const bool has_masks = page->report->mask_scores;
    dc_page_put(page,
                "<div class=\"wide\"><table class=\"classes\"><thead>\n"
                "<tr class=\"groups\"><td colspan=\"5\">%s<th colspan=\"4\">At its best F1"
                "<th colspan=\"6\">At a score of %s\n"
                "<tr><th>Class<th>Objects<th>AP<th>AP50<td>%s"
                "<th>Threshold<th>Precision<th>Recall<th>F1",
                has_masks ? "<th colspan=\"2\">Masks" : "",
                dc_page_threshold(a->chosen.threshold).text, has_masks ? "<th>AP<th>AP50" : "");
    for (dc_outcome kind = 0; kind < DC_UNCOUNTED; kind++)
        dc_page_put(page, "<th>%s", dc_outcome_names[kind]);
    dc_page_put(page, "\n<tbody>\n");
    int absent = 0;
    for (int k = 0; k < page->set->class_count; k++) {
        if (occurs(&a->classes[k]))
            put_row(page, dc_page_class(page, k), &a->classes[k], k);
        else
            absent++;
    }
    dc_page_put(page, "<tfoot>\n");
    put_row(page, "All classes", &a->all, DC_NO_CLASS);
    dc_page_put(page, "</table></div>\n");
    if (!absent) return;
    dc_page_put(page, "<p>Neither labelled nor detected in these images: ");
    for (int k = 0; k < page->set->class_count; k++)
        if (!occurs(&a->classes[k]))
            dc_page_put(page, "<bdi>%s</bdi>%s", dc_page_class(page, k), --absent ? ", " : ".");
    dc_page_put(page, "</p>\n");
}

/* A few curves are four to a row, and more are six. */
static int curve_width(const dc_page *page) {
    return page->set->class_count < 8 ? 270 : 180;
}

static void put_curve(dc_page *page, const char *name, const dc_class_analysis *c, int colour) {
    dc_series_point points[DC_RECALL_STEPS + 1];
    size_t count = 0;
    for (int i = 0; i <= DC_RECALL_STEPS && c->precision[i] > 0; i++)
        points[count++] = (dc_series_point){(double)i / DC_RECALL_STEPS, c->precision[i]};
    const int width = curve_width(page);
    const dc_axis axis = {1, width / 64};
    const dc_chart chart = {page, width, width * 3 / 4, axis, axis};
    dc_page_put(page, "<figure><figcaption title=\"%s\"><b><bdi>%s</bdi></b></figcaption>\n", name,
                name);
    dc_chart_begin(&chart, "Precision against recall");
    dc_chart_line(&chart, points, count, colour, true);
    if (count) dc_chart_dot(&chart, (dc_series_point){c->best.recall, c->best.precision}, 1);
    dc_chart_end(&chart);
    dc_page_put(page, "</figure>\n");
}

void dc_page_put_precision(dc_page *page) {
    const dc_analysis *a = page->analysis;
    dc_page_put(page,
                "<p>Precision (up) against recall (across) as the threshold falls. The dot "
                "is the best F1.</p>\n<div class=\"curves\" style=\"--least:%dpx\">\n",
                curve_width(page) - 10);
    put_curve(page, "All classes", &a->all, 2);
    for (int k = 0; k < page->set->class_count; k++)
        if (a->classes[k].objects) put_curve(page, dc_page_class(page, k), &a->classes[k], 0);
    dc_page_put(page, "</div>\n");
}
