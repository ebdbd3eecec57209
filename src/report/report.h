/* One HTML file that shows how good a detector is and where it fails. It has no script, and refers
 * to nothing outside itself. */
#ifndef DC_REPORT_REPORT_H
#define DC_REPORT_REPORT_H

#include "eval/analysis.h"
#include "eval/label_errors.h"
#include "eval/scores.h"
#include "io/logs/scalars.h"

typedef struct {
    const char *checkpoint;
    int64_t epoch, step;          /* at which it was saved; 0 if that is unknown */
    const dc_scores *scores;      /* COCO's */
    const dc_scores *mask_scores; /* or NULL */
    const dc_analysis *analysis;
    const dc_scalars *scalars; /* may be empty */
    dc_label_errors label_errors;
    bool was_trained_on, was_chosen_on; /* what the checkpoint has seen of this split */
} dc_report;

/* Why the scores are too high, or NULL. */
const char *dc_report_caution(const dc_report *report);
/* Reads the images that it shows again, to put them in the page. */
dc_status dc_report_write(dc_ctx *ctx, const dc_report *report, const char *path);

#endif
