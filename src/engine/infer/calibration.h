/* Measuring what a model's convolutions take in, to choose their scales for 8 bits. */
#ifndef DC_ENGINE_INFER_CALIBRATION_H
#define DC_ENGINE_INFER_CALIBRATION_H

#include "engine/setup/setup.h"

typedef struct {
    dc_byte_format format;
    int most_images;         /* or tiles; they are spread evenly through the set */
    const char *const *kept; /* patterns for weights that get no scale, then NULL; or NULL */
} dc_calibration_options;

/* Detects with the model, which must have no quantized layers. A layer whose input would lose too
 * much gets no scale. Returns the text of the setup's config with its `quantization`, for free();
 * NULL on failure. */
char *dc_calibrate(const dc_setup *setup, const dc_dataset *set, dc_calibration_options options);

#endif
