/* Scoring results against a data set's labels. docs/metrics.md defines the metrics. */
#ifndef DC_EVAL_SCORES_H
#define DC_EVAL_SCORES_H

#include <detc/score.h>
#include <stdio.h>

#include "eval/results.h"

enum { DC_METRIC_COUNT = DC_METRIC_SEGM + 1 };
extern const char *const dc_metric_names[DC_METRIC_COUNT];

/* Whether it is COCO's, of boxes or of masks. */
static inline bool dc_metric_is_coco(dc_metric metric) {
    return metric == DC_METRIC_COCO || metric == DC_METRIC_SEGM;
}

/* COCO's twelve numbers, in its order. A VOC metric has DC_AP alone. */
typedef enum {
    DC_AP,
    DC_AP50,
    DC_AP75,
    DC_AP_SMALL,
    DC_AP_MEDIUM,
    DC_AP_LARGE,
    DC_AR1,
    DC_AR10,
    DC_AR100,
    DC_AR_SMALL,
    DC_AR_MEDIUM,
    DC_AR_LARGE,
    DC_STAT_COUNT
} dc_stat;

/* A stat is in [0, 1], or this where there is no object to find. */
enum { DC_NO_SCORE = -1 };

typedef struct {
    int object_count; /* those that count towards recall */
    double stats[DC_STAT_COUNT];
} dc_class_scores;

typedef struct {
    const dc_dataset *set; /* borrowed */
    dc_metric metric;
    double stats[DC_STAT_COUNT]; /* means over the classes that have a score */
    dc_class_scores classes[];   /* by label */
} dc_scores;

/* Returns the scores, for free(); or NULL if there is or was an error. */
dc_scores *dc_score(dc_ctx *ctx, const dc_results *results, const dc_dataset *set,
                    dc_metric metric);

/* The summary, which for COCO is pycocotools' twelve lines, and a table of AP by class. */
void dc_scores_print(FILE *stream, const dc_scores *scores);
/* One JSON object, with numbers in full precision. */
void dc_scores_print_json(FILE *stream, const dc_scores *scores);

#endif
