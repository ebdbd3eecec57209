/* Measuring what a model's convolutions take in, to choose their scales for int8. */
#ifndef DC_ENGINE_INFER_CALIBRATION_H
#define DC_ENGINE_INFER_CALIBRATION_H

#include "engine/setup/setup.h"

/* Detects in up to `most` images or tiles, spread evenly through the set. The model is on the CPU.
 * Returns the text of the setup's config with its `int8_scales`, for free(); NULL on failure. */
char *dc_calibrate(const dc_setup *setup, const dc_dataset *set, int most);

#endif
