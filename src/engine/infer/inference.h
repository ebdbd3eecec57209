/* Detection on decoded images. A batch can be queued before the last one's results are taken, which
 * keeps a GPU busy. If the settings have tiles, each image is detected in by those. */
#ifndef DC_ENGINE_INFER_INFERENCE_H
#define DC_ENGINE_INFER_INFERENCE_H

#include "data/masks/mask.h"
#include "engine/run/runner.h"
#include "engine/setup/setup.h"
#include "eval/results.h"

enum { DC_INFERENCE_DEPTH = 2 }; /* the most batches that may be waiting to be taken */

typedef struct dc_inference dc_inference;

/* One batch's results, by descending score: image i's start at i * capacity. */
typedef struct {
    int images, capacity;
    const int32_t *count, *label;
    const float *xyxy, *score;
    dc_mask_grid grids;  /* one after the other; `cells` is NULL from a model without masks */
    const int32_t *size; /* [images,2]: each source image's width and height */
    /* The tensors that they were copied from, until the next batch is queued. Tiles' results are
     * joined on the host, and have none. */
    dc_boxes on_device;
} dc_predictions;

/* `image_bytes` is as in dc_runner_options. The caller owns the result, NULL on failure. */
dc_inference *dc_inference_new(const dc_setup *setup, size_t image_bytes);
/* Accepts NULL. */
void dc_inference_free(dc_inference *inference);

dc_status dc_inference_queue(dc_inference *p, dc_batch batch);
int dc_inference_waiting(const dc_inference *inference);
/* Waits for the oldest batch. Its results last until the next call to queue one, and have no images
 * after an error. */
dc_predictions dc_inference_take(dc_inference *p);
int64_t dc_inference_plans_made(const dc_inference *inference);

/* The mask of a detection, which counts from the start of the batch. */
dc_status dc_predictions_mask(dc_ctx *ctx, const dc_predictions *p, int index, dc_mask *mask);
/* Appends a batch's detections, as those of the images `indices`. Returns p.images. */
int dc_predictions_append(dc_ctx *ctx, dc_results *results, dc_predictions p, const int *indices);

#endif
