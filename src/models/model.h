/* A detector, built on a device from the `model` section of a config. */
#ifndef DC_MODELS_MODEL_H
#define DC_MODELS_MODEL_H

#include "models/components.h"

typedef struct {
    dc_parameters parameters;
    dc_module *root;
    dc_model_facts facts;
    dc_built_detector detector;
} dc_model;

/* Its values are all zero. Borrows the config. The caller owns *out, which is NULL on failure. */
DC_MUST_CHECK dc_status dc_model_new(dc_model **out, dc_device *device, dc_config *section,
                                     bool only_predicts);
/* Accepts NULL. */
void dc_model_free(dc_model *model);

/* The caller releases the result. */
dc_losses dc_model_losses(const dc_model *model, dc_tape *t, const dc_scene *scene);
/* In the source images' pixels, with labels and descending scores. */
dc_boxes dc_model_detect(const dc_model *model, dc_tape *t, const dc_scene *scene);

#endif
