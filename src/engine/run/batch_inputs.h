/* A batch as the device holds it: decoded pixels, each image's frame, and the ground truth. */
#ifndef DC_ENGINE_RUN_BATCH_INPUTS_H
#define DC_ENGINE_RUN_BATCH_INPUTS_H

#include "autograd/plan/transfer.h"
#include "cvops/preprocess/preprocess.h"
#include "data/loader/loader.h"

/* The parts of the feed. The pixels come last, since only the bytes in use of that part are sent.
 */
enum {
    DC_INPUT_RATE, /* the learning rate, which the runner fills */
    DC_INPUT_FRAMES,
    DC_INPUT_TRUTH_COUNT,
    DC_INPUT_TRUTH_LABEL,
    DC_INPUT_TRUTH_XYXY,
    DC_INPUT_PIXELS, /* each image's, and then its masks */
    DC_BATCH_INPUTS
};

typedef struct {
    int batch_size;
    int max_targets;    /* in any one sample; 0 where there is no ground truth */
    size_t image_bytes; /* the room for a sample's decoded images and its masks */
} dc_batch_room;

/* The caller owns the result, which is NULL on failure. */
dc_feed *dc_batch_feed_new(dc_device *device, dc_batch_room room);
/* The `image_bytes` that a sample needs. */
size_t dc_sample_bytes(const dc_sample *sample);
/* Writes all parts but the rate, and sends the feed. A short batch is filled up with its last
 * image. */
void dc_batch_send(dc_ctx *ctx, dc_feed *feed, dc_batch_room room, dc_batch batch,
                   const dc_colour_jitter *jitter);

#endif
