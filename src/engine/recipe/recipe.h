/* Making a config suit a data set. docs/init.md gives the rules. */
#ifndef DC_ENGINE_RECIPE_RECIPE_H
#define DC_ENGINE_RECIPE_RECIPE_H

#include "data/splits/splits.h"
#include "engine/recipe/start.h"

typedef struct {
    const dc_splits *splits; /* gives the classes; the training split is open */
    const char *labels[DC_SPLITS], *images[DC_SPLITS];
    bool validates_masks; /* the validation split has some */
    int train_images;
    uint64_t seed;
} dc_recipe;

/* Completes the start's draft. */
dc_status dc_recipe_apply(const dc_recipe *recipe, dc_start *start);

#endif
