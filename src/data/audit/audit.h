/* The check of a whole data set, whose splits were opened with logs. */
#ifndef DC_DATA_AUDIT_AUDIT_H
#define DC_DATA_AUDIT_AUDIT_H

#include "data/augment/transform.h"
#include "data/dataset/dataset.h"
#include "data/dataset/tiling.h"
#include "data/splits/splits.h"

/* How a data set's boxes look to a network. */

enum { DC_MAX_ANCHOR_SIDES = 32, DC_SURVEY_QUANTILES = 5, DC_SURVEY_MEDIAN = 2, DC_TINY_SIDE = 16 };

/* What decides how large a box comes out, and whether an anchor fits it. */
typedef struct {
    dc_transform transform;
    int strides[DC_MAX_ANCHOR_SIDES], stride_count;
    float scales[DC_MAX_ANCHOR_SIDES], ratios[DC_MAX_ANCHOR_SIDES];
    int scale_count, ratio_count;
    double least_iou; /* with which an anchor can be positive */
    dc_tiling tiling;
} dc_view;

/* 0, 5, 50, 95 and 100. */
extern const int dc_survey_percents[DC_SURVEY_QUANTILES];

typedef struct {
    int fates[DC_BOX_FATES];             /* they add up to the source's boxes */
    int polygons, pixel_masks, unmasked; /* objects by the form of their mask, if masks are read */
    /* The rest is of the boxes that are used or repaired, once resized. */
    int targets, most_in_an_image;
    double sizes[DC_SURVEY_QUANTILES]; /* the square roots of the areas, at each percentile */
    int unfit;                         /* no anchor would fit even if it stood on their centre */
    int tiny;                          /* targets with less area than a square of DC_TINY_SIDE */
} dc_survey;

/* Adds boxes that no anchor fits to the log, unless that is NULL. */
dc_survey dc_survey_boxes(dc_ctx *ctx, const dc_dataset *set, const dc_view *view,
                          dc_finding_log *log);

typedef struct {
    dc_splits *splits;
    dc_view view;
    bool keep_empty;
    bool scores_masks[DC_SPLITS]; /* to choose best.pt, so the split must have some */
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
