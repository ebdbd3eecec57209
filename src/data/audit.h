/* The check of a whole data set, whose splits were opened with logs. */
#ifndef DC_DATA_AUDIT_H
#define DC_DATA_AUDIT_H

#include "data/splits.h"
#include "data/survey.h"

typedef struct {
    dc_splits *splits;
    dc_view view;
    bool keep_empty;
    /* Results. */
    dc_survey surveys[DC_SPLITS];
    size_t errors, notes; /* the errors would stop training */
} dc_audit;

/* Adds to the logs what opening the splits does not find: what training leaves out, boxes that
 * repeat or fit no anchor, classes with nothing to learn from, and images in two splits. */
dc_status dc_audit_run(dc_ctx *ctx, dc_audit *audit);

/* The first findings of each kind and then tables of counts; or all as one JSON object. */
void dc_audit_print(FILE *out, const dc_audit *audit);
void dc_audit_print_json(FILE *out, const dc_audit *audit);

#endif
