/* What a detector gets wrong, and which score to trust. Boxes match at an IoU of 0.5.
 * docs/report.md has the definitions. */
#ifndef DC_EVAL_ANALYSIS_H
#define DC_EVAL_ANALYSIS_H

#include "eval/results.h"

#define DC_MATCH_IOU 0.5
#define DC_LOOSE_IOU 0.1

typedef enum {
    DC_HIT,
    DC_WRONG_CLASS, /* these four are the false alarms */
    DC_LOOSE_BOX,
    DC_DUPLICATE,
    DC_BACKGROUND,
    DC_MISSED,   /* of an object */
    DC_UNCOUNTED /* under the threshold; or a crowd, a difficult object or a detection of one */
} dc_outcome;

/* Each indexed by the outcome. A hit counts once, for both its detection and its object. */
typedef struct {
    int of[DC_UNCOUNTED];
} dc_outcome_counts;

/* What comes of keeping the scores of `threshold` or more. All 0 if nothing is ever hit. */
typedef struct {
    double threshold, precision, recall, f1;
} dc_operating_point;

enum { DC_RECALL_STEPS = 100, DC_NO_CLASS = -1 };

typedef struct {
    int objects; /* those that count */
    /* The highest precision at a recall of i / DC_RECALL_STEPS or more; 0 past the last. */
    double precision[DC_RECALL_STEPS + 1];
    dc_operating_point best; /* by F1 */
    dc_outcome_counts counts;
} dc_class_analysis;

/* Either label may be DC_NO_CLASS. */
typedef struct {
    int truth, detected, count;
} dc_confusion;

/* Outcomes, counts and confusions are those at `chosen.threshold`. */
typedef struct {
    const dc_dataset *set;     /* borrowed */
    const dc_results *results; /* borrowed */
    dc_operating_point chosen;
    dc_class_analysis all, *classes; /* all classes as one, and by label */
    dc_outcome *result_outcomes, *object_outcomes;
    int *result_objects; /* what each hit, or whose class it mistook */
    dc_outcome_counts *image_counts;
    dc_confusion *confusions; /* those that occur, by truth and then by what was detected */
    size_t confusion_count;
    dc_pool pool;
} dc_analysis;

/* A negative `threshold` stands for the one with the best F1 over all classes. Release the
 * analysis even after a failure. */
DC_MUST_CHECK dc_status dc_analyse(dc_ctx *ctx, dc_analysis *analysis, const dc_results *results,
                                   const dc_dataset *set, double threshold);
void dc_analysis_release(dc_analysis *analysis);

int dc_confusion_count(const dc_analysis *analysis, int truth, int detected);
int dc_false_alarms(dc_outcome_counts counts);
/* Lists up to `room` images that have errors, those with most first. Returns how many. */
int dc_worst_images(const dc_analysis *analysis, int *images, int room);

#endif
