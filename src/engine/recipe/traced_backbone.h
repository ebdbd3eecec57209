/* A config for a backbone that only its TorchScript file describes. */
#ifndef DC_ENGINE_RECIPE_TRACED_BACKBONE_H
#define DC_ENGINE_RECIPE_TRACED_BACKBONE_H

#include "engine/recipe/draft.h"

/* Gives a draft of Faster R-CNN that backbone, and the strides of its feature maps; or fails with
 * the reason. */
void dc_draft_traced_backbone(dc_draft *d, const char *path);

#endif
