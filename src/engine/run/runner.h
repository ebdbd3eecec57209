/* Runs one kind of step on batches of images: it sends a batch to the device, and replays the plan
 * for the batch's padded size, which it has recorded the first time that it meets that size. */
#ifndef DC_ENGINE_RUN_RUNNER_H
#define DC_ENGINE_RUN_RUNNER_H

#include "cvops/preprocess/preprocess.h"
#include "data/loader/loader.h"
#include "models/components.h"

/* Records a step. It returns the boxes that the host will want, if any, having kept them. */
typedef dc_boxes dc_step_fn(void *user, dc_tape *t, const dc_scene *scene, dc_tensor *rate);

typedef struct {
    int batch_size;
    int max_targets;    /* in any one sample; 0 where there is no ground truth */
    size_t image_bytes; /* for a sample's decoded images and masks; a larger one costs all plans */
    dc_colour_jitter jitter;
    dc_normalisation normalisation;
    dc_step_fn *record;
    void *user;
} dc_runner_options;

typedef struct dc_runner dc_runner;

/* The caller owns the result, which is NULL on failure. */
dc_runner *dc_runner_new(dc_device *device, const dc_runner_options *options);
/* Accepts NULL. */
void dc_runner_free(dc_runner *runner);

/* Plans for a size ahead of its use, which reserves the memory for it. */
dc_status dc_runner_prepare(dc_runner *runner, int height, int width);
/* Queues a step, and returns what `record` did for its size. A short batch is filled up with its
 * last image. The batch is not needed after the call. */
dc_boxes dc_runner_step(dc_runner *runner, dc_batch batch, float rate);
/* Those that it has dropped too. */
int64_t dc_runner_plans_made(const dc_runner *runner);

/* The bytes of the largest of a set's images, once decoded. */
size_t dc_largest_image(const dc_dataset *set);

#endif
