/* Giving a model its values. */
#ifndef DC_ENGINE_SETUP_WEIGHTS_H
#define DC_ENGINE_SETUP_WEIGHTS_H

#include "data/dataset/dataset.h"
#include "io/weight_file.h"
#include "models/model.h"

/* Loads the pretrained backbone that the config names, and draws the rest. */
dc_status dc_weights_initialise(dc_model *model, uint64_t seed);
/* Loads a whole detector whose classes may be others: it keeps the rows of those among
 * `classes`, and draws the rest. */
dc_status dc_weights_fine_tune(dc_model *model, uint64_t seed, const char *path,
                               const dc_class *classes);
/* Loads a whole detector. `path` names the file in messages. */
dc_status dc_weights_load(dc_model *model, dc_weight_file *file, const char *path);

#endif
