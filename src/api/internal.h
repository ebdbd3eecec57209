/* What the public functions share: checks of arguments, and what is behind the handles. */
#ifndef DC_API_INTERNAL_H
#define DC_API_INTERNAL_H

#include <detc/score.h>
#include <stdatomic.h>

#include "data/image/image.h"
#include "engine/checkpoint/restored.h"
#include "engine/infer/inference.h"
#include "engine/infer/tester.h"

/* Whether the context is free of errors and the argument is not NULL. */
static inline bool dc_given(dc_ctx *ctx, const void *argument, const char *function,
                            const char *name) {
    if (!argument) dc_fail(ctx, DC_ERR_USAGE, "%s: `%s` is NULL", function, name);
    return argument && dc_ok(ctx);
}
#define DC_GIVEN(ctx, argument) dc_given(ctx, argument, __func__, #argument)

static inline dc_setup_options dc_setup_options_of(const char *config, const char *const *overrides,
                                                   int gpu) {
    dc_setup_options options = {.config_path = config, .overrides = overrides, .gpu = gpu};
    while (overrides && overrides[options.override_count]) options.override_count++;
    return options;
}

/* What is behind the public dc_detector. Once it is open, only `users` ever changes. */

struct dc_detector {
    dc_ctx *ctx; /* its own, so that no thread's errors reach another's */
    dc_restored restored;
    atomic_int users; /* its owner, and its predictors; each calls dc_detector_close */
};

/* The detector's settings and model, with the caller's context and as yet no device. */
dc_setup dc_setup_of_detector(dc_ctx *ctx, const dc_detector *detector);
/* Gives that setup the detector's CPU or GPU, with a queue and an arena of its own. */
dc_status dc_open_own_device(dc_setup *setup, const dc_detector *detector);

/* For batches of one, on a GPU that several such keep busy. It finds what any other does. */
dc_predictor *dc_predictor_new_pooled(dc_ctx *ctx, dc_detector *detector);
const dc_detector *dc_predictor_detector(const dc_predictor *predictor);
/* As dc_predict, for one image that is not added, and so not copied. */
dc_status dc_predict_in(dc_predictor *predictor, const dc_image *image);
/* All of an image's dc_found_ results, as a batch of one; of none if there is no such image. */
dc_predictions dc_found_predictions(const dc_predictor *predictor, int image);

/* Copies an image from the caller's memory. The arguments are dc_predictor_add_pixels's, which
 * errors name. */
dc_status dc_image_from_pixels(dc_ctx *ctx, dc_image *image, const uint8_t *pixels, int width,
                               int height, ptrdiff_t stride, dc_pixel_format format);

struct dc_detections {
    dc_ctx *ctx;
    const dc_dataset *set;
    dc_results results;
    bool is_cancelled;
};

/* Protects the set's files from what is written next. Returns the guard to put back after that. */
dc_guard *dc_guard_dataset(dc_ctx *ctx, const dc_dataset *set);

/* From COCO's form of a box to that of the public functions. */
static inline void dc_corners_of(double x, double y, double w, double h, float box[4]) {
    box[0] = (float)x;
    box[1] = (float)y;
    box[2] = (float)(x + w);
    box[3] = (float)(y + h);
}

#endif
