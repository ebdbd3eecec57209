/* What a new config starts from: a model, its weights and its way of training. */
#ifndef DC_ENGINE_RECIPE_START_H
#define DC_ENGINE_RECIPE_START_H

#include "base/config/config_tree.h"
#include "engine/recipe/draft.h"

#define DC_PLAIN_BASE DC_SHIPPED_PREFIX "faster_rcnn_r50_fpn_1x_voc"

typedef struct {
    dc_draft draft;   /* for the caller to release, even after an error */
    int steps;        /* about how many to train for */
    bool keeps_size;  /* its images are of a size that was chosen for it, and never larger */
    int tile_size[2]; /* that the user chose, or zeros */
} dc_start;

/* Faster R-CNN on the ResNet at `path`. If that is yet to be fetched, it is a ResNet-50. */
dc_start dc_start_plain(dc_ctx *ctx, const char *path, bool is_there);
/* `model` is "best", "small" or a named model, and nothing is fetched for it. `pretrained` replaces
 * its weights: it is a file, a named model or "None". One of the two may be NULL. */
dc_start dc_start_from(dc_ctx *ctx, const char *model, const char *pretrained);

/* The file or the named model that training loads, or NULL. */
const char *dc_start_weights(const dc_start *start);
/* Whether that is a whole detector. */
bool dc_start_keeps_heads(const dc_start *start);

#endif
