#include "report/report.h"

#include <inttypes.h>

#include "base/os/output.h"
#include "base/os/system.h"
#include "report/page.h"

static void put_tile(dc_page *page, const char *name, dc_page_number value, const char *meaning) {
    dc_page_put(page, "<div><dt>%s<dd><b>%s</b>%s</div>\n", name, value.text, meaning);
}

static void put_other_stats(dc_page *page, const char *start, const double *stats) {
    dc_page_put(page,
                "<p>%sAP75: %s &middot; AP on small objects: %s &middot; medium: %s &middot; "
                "large: %s</p>\n",
                start, dc_page_score(stats[DC_AP75]).text, dc_page_score(stats[DC_AP_SMALL]).text,
                dc_page_score(stats[DC_AP_MEDIUM]).text, dc_page_score(stats[DC_AP_LARGE]).text);
}

const char *dc_report_caution(const dc_report *report) {
    if (report->was_trained_on)
        return "The model was trained on this split, so these scores say little about new images.";
    if (report->was_chosen_on)
        return "This split also chose the checkpoint, as the best of its run, so these scores "
               "flatter it. For a fair score, test on images that played no part in training.";
    return NULL;
}

static void put_summary(dc_page *page) {
    const double *stats = page->report->scores->stats;
    const dc_scores *masks = page->report->mask_scores;
    const dc_analysis *a = page->analysis;
    const dc_page_number threshold = dc_page_threshold(a->chosen.threshold);
    const char *caution = dc_report_caution(page->report);
    if (caution) dc_page_put(page, "<p class=\"caution\">%s</p>\n", caution);
    dc_page_put(page, "<dl class=\"tiles%s\">\n", masks ? " more" : "");
    put_tile(page, "mAP", dc_page_score(stats[DC_AP]), "at IoU 0.5 to 0.95");
    put_tile(page, "AP50", dc_page_score(stats[DC_AP50]), "at IoU 0.5");
    if (masks) {
        put_tile(page, "Mask AP", dc_page_score(masks->stats[DC_AP]), "at IoU 0.5 to 0.95");
        put_tile(page, "Mask AP50", dc_page_score(masks->stats[DC_AP50]), "at IoU 0.5");
    }
    put_tile(page, "Threshold", threshold,
             a->chosen.f1 > 0 && a->chosen.f1 == a->all.best.f1 ? "has the best F1 overall"
                                                                : "the least score that is kept");
    put_tile(page, "Precision", dc_page_score(a->chosen.precision), "of detections are right");
    put_tile(page, "Recall", dc_page_score(a->chosen.recall), "of objects are found");
    put_tile(page, "F1", dc_page_score(a->chosen.f1), "balances those two");
    dc_page_put(page, "</dl>\n");
    put_other_stats(page, masks ? "Box " : "", stats);
    if (masks) put_other_stats(page, "Mask ", masks->stats);
    dc_page_put(page,
                "<p>Counts on this page are of what <code>detc detect --score %s</code> keeps. A "
                "hit is a box of the right class at an IoU of 0.5 or more.</p>\n",
                threshold.text);
    int skipped = page->report->scores->set->skipped_images;
    if (skipped)
        dc_page_put(page, "<p>Missing or damaged images that are no part of these scores: %d</p>\n",
                    skipped);
}

static void put_errors(dc_page *page) {
    static const char *const meanings[DC_UNCOUNTED] = {
        [DC_WRONG_CLASS] = "on an object, but named as another class",
        [DC_LOOSE_BOX] = "the right class, but an IoU from 0.1 to under 0.5",
        [DC_DUPLICATE] = "on an object that a higher score has hit",
        [DC_BACKGROUND] = "any other false alarm",
        [DC_MISSED] = "an object that nothing hit"};
    const dc_class_analysis *all = &page->analysis->all;
    int most = 1;
    for (dc_outcome kind = DC_WRONG_CLASS; kind < DC_UNCOUNTED; kind++)
        most = DC_MAX(most, all->counts.of[kind]);
    dc_page_put(page, "<p>Objects hit: %d of %d. False alarms: %d.</p>\n<table class=\"errors\">\n",
                all->counts.of[DC_HIT], all->objects, dc_false_alarms(all->counts));
    for (dc_outcome kind = DC_WRONG_CLASS; kind < DC_UNCOUNTED; kind++)
        dc_page_put(page,
                    "<tr><th>%s<td class=\"faint\">%s<td>%d"
                    "<td class=\"meter %s\"><i style=\"width:%.1f%%\"></i>\n",
                    dc_outcome_names[kind], meanings[kind], all->counts.of[kind],
                    kind == DC_MISSED ? "miss" : "alarm", 100.0 * all->counts.of[kind] / most);
    dc_page_put(page, "</table>\n");
}

static const struct {
    const char *id, *title;
    void (*put)(dc_page *page);
} sections[] = {
    {"summary", "Summary", put_summary},
    {"training", "Training", dc_page_put_training},
    {"errors", "Errors by kind", put_errors},
    {"classes", "Classes", dc_page_put_classes},
    {"precision", "Precision and recall", dc_page_put_precision},
    {"confusion", "Confusion matrix", dc_page_put_confusion},
    {"worst", "Worst images", dc_page_put_gallery},
    {"labels", "Likely label errors", dc_page_put_label_errors},
};

static void put_header(dc_page *page) {
    const dc_report *report = page->report;
    const char *checkpoint = dc_page_text(page, report->checkpoint);
    dc_page_put(page,
                "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                "<meta http-equiv=\"Content-Security-Policy\" "
                "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">\n"
                "<title>%s: detc report</title>\n<style>\n%s</style>\n"
                "<header><h1><bdi>%s</bdi></h1>\n<p>",
                checkpoint, dc_page_style, checkpoint);
    if (report->epoch) dc_page_put(page, "Epoch %" PRId64 " &middot; ", report->epoch);
    dc_page_put(page,
                "Tested on <bdi>%s</bdi> &middot; Images: %d &middot; Objects: %d &middot; "
                "Classes: %d</p>\n<nav>",
                dc_page_text(page, page->set->source), page->set->image_count,
                page->analysis->all.objects, page->set->class_count);
    for (int i = 0; i < DC_COUNT(sections); i++)
        dc_page_put(page, "<a href=\"#%s\">%s</a>", sections[i].id, sections[i].title);
    dc_page_put(page, "</nav></header>\n");
}

dc_status dc_report_write(dc_ctx *ctx, const dc_report *report, const char *path) {
    dc_output output;
    if (dc_output_open(ctx, &output, path) != DC_OK) return dc_ctx_status(ctx);
    dc_page page = {ctx, output.stream, report, report->analysis, report->analysis->set, {0}};
    dc_locale previous = dc_c_locale_begin();
    put_header(&page);
    for (int i = 0; i < DC_COUNT(sections) && dc_ok(ctx); i++) {
        dc_page_put(&page, "<section id=\"%s\"><h2>%s</h2>\n", sections[i].id, sections[i].title);
        sections[i].put(&page);
        dc_page_put(&page, "</section>\n");
    }
    dc_page_put(&page, "<footer>Made by detc %s</footer>\n</html>\n", dc_version());
    dc_c_locale_end(previous);
    dc_pool_release(&page.pool);
    return dc_output_close(ctx, &output);
}
