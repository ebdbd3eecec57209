#ifndef DC_ENGINE_WEIGHTS_SAVE_H
#define DC_ENGINE_WEIGHTS_SAVE_H

#include "io/weights/checkpoint.h"
#include "nn/parameters.h"

/* Writes the values, and any moments, as a checkpoint; or the values as safetensors, if that is
 * the extension. An average takes the values' place, and they go with the moments. */
dc_status dc_weights_save(const dc_parameters *all, const char *path, dc_checkpoint_meta meta);

#endif
