/* The image size, the tiles and the anchors that suit a training split. */
#ifndef DC_ENGINE_RECIPE_VIEW_H
#define DC_ENGINE_RECIPE_VIEW_H

#include "data/audit/audit.h"
#include "engine/recipe/start.h"

/* Those that plain `init` chooses. `train` may be NULL. */
dc_view dc_plain_view(dc_ctx *ctx, const dc_dataset *train);
/* Those for any model, and how to set them in its draft. */
dc_view dc_view_choose(const dc_start *start, const dc_dataset *train);
void dc_view_adopt(dc_draft *d, const dc_view *view);

#endif
