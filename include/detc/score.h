/* Scoring detections against a data set's labels. docs/metrics.md defines the metrics. */
#ifndef DETC_SCORE_H
#define DETC_SCORE_H

#include <detc/dataset.h>

DC_BEGIN_C

/* A list of detections in a data set's images. One thread uses it at a time. Its errors go to its
 * context; while that holds one, calls that return a status do nothing. */
typedef struct dc_detections dc_detections;

/* An empty list, which borrows the context and the set. The caller owns it; NULL on failure. */
DC_API dc_detections *dc_detections_new(dc_ctx *ctx, const dc_dataset *set);
/* Accepts NULL. */
DC_API void dc_detections_free(dc_detections *detections);

/* Each of these four appends to the list, and on failure leaves it as it was. */

/* `image` and `label` are the set's, and `box` is left, top, right and bottom. `mask` is NULL, or
 * has a byte for each of the image's pixels, [height,width], which is 0 outside the object. */
DC_API dc_status dc_detections_add(dc_detections *detections, int image, int label,
                                   const float box[4], float score, const uint8_t *mask);
/* What the last dc_predict found in its image number `found`, as that of the set's `image`. The
 * set must have the detector's classes, in its order. */
DC_API dc_status dc_detections_add_found(dc_detections *detections, int image,
                                         const dc_predictor *predictor, int found);
/* Is told after each batch how many images are done. */
typedef void dc_images_done_fn(void *user, int done, int total);
/* Detects in every image as `detc test` does, with the config's batch size and loader threads. The
 * set must have the detector's classes, and checked images. `progress` may be NULL. */
DC_API dc_status dc_detections_predict(dc_detections *detections, const dc_detector *detector,
                                       dc_images_done_fn *progress, void *user);
/* For `progress` to call: dc_detections_predict then stops, appends nothing and returns DC_OK. */
DC_API void dc_detections_cancel(dc_detections *detections);
/* Reads a COCO results file. If the set was read with masks, each detection must have one. */
DC_API dc_status dc_detections_read(dc_detections *detections, const char *path);

/* Writes a COCO results file, with the set's ids. It never replaces a file of the set. */
DC_API dc_status dc_detections_save(const dc_detections *detections, const char *path);

DC_API size_t dc_detections_count(const dc_detections *detections);
/* Writes a detection to those of the pointers that are not NULL. False if there is none such. */
DC_API bool dc_detections_get(const dc_detections *detections, size_t index, int *image, int *label,
                              float box[4], float *score);

typedef enum {
    DC_METRIC_COCO,  /* of boxes */
    DC_METRIC_VOC07, /* at 11 recalls */
    DC_METRIC_VOC12, /* at every recall */
    DC_METRIC_SEGM   /* COCO's, of masks, which the set and every detection must have */
} dc_metric;

typedef struct dc_evaluation dc_evaluation;

/* The caller owns the result, which is NULL on failure. It borrows nothing. */
DC_API dc_evaluation *dc_evaluation_new(const dc_detections *detections, dc_metric metric);
/* Accepts NULL. */
DC_API void dc_evaluation_free(dc_evaluation *evaluation);

/* In place of a label: the mean over the classes that have a score. */
enum { DC_ALL_CLASSES = -1 };

/* From 0 to 1; NaN for a name or a label that is unknown, or where there is no object to find.
 *   every metric   "AP"
 *   COCO's two     "AP50", "AP75", "AP_small", "AP_medium", "AP_large",
 *                  "AR1", "AR10", "AR100", "AR_small", "AR_medium", "AR_large" */
DC_API double dc_evaluation_number(const dc_evaluation *evaluation, const char *name, int label);
/* What `detc eval` prints, as a table or as JSON. The evaluation owns both. "" for NULL. */
DC_API const char *dc_evaluation_text(const dc_evaluation *evaluation);
DC_API const char *dc_evaluation_json(const dc_evaluation *evaluation);

DC_END_C
#endif
