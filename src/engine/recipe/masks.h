/* Giving a draft's model a mask head, or taking it away. */
#ifndef DC_ENGINE_RECIPE_MASKS_H
#define DC_ENGINE_RECIPE_MASKS_H

#include "engine/recipe/start.h"

bool dc_start_has_masks(const dc_start *start);
/* Adds a mask head if there is none, or fails if the model cannot have one. */
void dc_start_add_masks(dc_start *start);
void dc_start_drop_masks(dc_start *start);

#endif
