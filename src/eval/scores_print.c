#include "base/os/system.h"
#include "base/utf8.h"
#include "eval/scores.h"

/* The stats that are shown for each class, from DC_AP on. VOC has the first alone. */
static const struct {
    const char *heading, *key;
} columns[] = {{"AP", "ap"}, {"AP50", "ap50"}, {"AP75", "ap75"}};

static int column_count(const dc_scores *scores) {
    return dc_metric_is_coco(scores->metric) ? DC_COUNT(columns) : 1;
}

static void print_coco_summary(FILE *stream, const double *stats) {
    static const struct {
        const char *iou, *area;
        int per_image;
    } lines[DC_STAT_COUNT] = {
        {"0.50:0.95", "all", 100},   {"0.50", "all", 100},         {"0.75", "all", 100},
        {"0.50:0.95", "small", 100}, {"0.50:0.95", "medium", 100}, {"0.50:0.95", "large", 100},
        {"0.50:0.95", "all", 1},     {"0.50:0.95", "all", 10},     {"0.50:0.95", "all", 100},
        {"0.50:0.95", "small", 100}, {"0.50:0.95", "medium", 100}, {"0.50:0.95", "large", 100},
    };
    for (dc_stat stat = 0; stat < DC_STAT_COUNT; stat++)
        fprintf(stream, " Average %s @[ IoU=%-9s | area=%6s | maxDets=%3d ] = %.3f\n",
                stat < DC_AR1 ? "Precision  (AP)" : "Recall     (AR)", lines[stat].iou,
                lines[stat].area, lines[stat].per_image, stats[stat]);
}

/* The name comes last, where its length and its script cannot upset the columns. */
static void print_class_table(FILE *stream, const dc_scores *scores) {
    const dc_dataset *set = scores->set;
    for (int c = 0; c < column_count(scores); c++) fprintf(stream, "%6s ", columns[c].heading);
    fprintf(stream, "%8s  class\n", "objects");
    for (int i = 0; i < set->class_count; i++) {
        int label = set->classes_by_id[i].index;
        const dc_class_scores *own = &scores->classes[label];
        for (int c = 0; c < column_count(scores); c++) {
            if (own->stats[c] == DC_NO_SCORE)
                fprintf(stream, "%6s ", "-");
            else
                fprintf(stream, "%6.3f ", own->stats[c]);
        }
        fprintf(stream, "%8d  ", own->object_count);
        dc_utf8_print(stream, set->classes[label].name);
        fputc('\n', stream);
    }
}

void dc_scores_print(FILE *stream, const dc_scores *scores) {
    dc_locale previous = dc_c_locale_begin();
    if (dc_metric_is_coco(scores->metric))
        print_coco_summary(stream, scores->stats);
    else
        fprintf(stream, " mAP (%s) = %.3f\n", dc_metric_names[scores->metric],
                scores->stats[DC_AP]);
    fputc('\n', stream);
    print_class_table(stream, scores);
    dc_c_locale_end(previous);
}

static void print_class_json(FILE *stream, const dc_scores *scores, int label) {
    const dc_class *class = &scores->set->classes[label];
    fputs("{\"id\": ", stream);
    dc_id_write(stream, class->id);
    fputs(", \"name\": ", stream);
    dc_id_write(stream, (dc_id){.text = class->name});
    fprintf(stream, ", \"objects\": %d", scores->classes[label].object_count);
    for (int c = 0; c < column_count(scores); c++)
        fprintf(stream, ", \"%s\": %.17g", columns[c].key, scores->classes[label].stats[c]);
    fputc('}', stream);
}

void dc_scores_print_json(FILE *stream, const dc_scores *scores) {
    dc_locale previous = dc_c_locale_begin();
    fprintf(stream, "{\"metric\": \"%s\",\n \"stats\": [", dc_metric_names[scores->metric]);
    int stat_count = dc_metric_is_coco(scores->metric) ? DC_STAT_COUNT : 1;
    for (int i = 0; i < stat_count; i++)
        fprintf(stream, "%s%.17g", i ? ", " : "", scores->stats[i]);
    fputs("],\n \"classes\": [", stream);
    for (int i = 0; i < scores->set->class_count; i++) {
        fputs(i ? ",\n  " : "\n  ", stream);
        print_class_json(stream, scores, scores->set->classes_by_id[i].index);
    }
    fputs("]}\n", stream);
    dc_c_locale_end(previous);
}
