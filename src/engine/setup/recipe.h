/* A config that suits a data set: what differs from the shipped Faster R-CNN. docs/commands.md
 * gives the rules. */
#ifndef DC_ENGINE_SETUP_RECIPE_H
#define DC_ENGINE_SETUP_RECIPE_H

#include "data/audit/audit.h"
#include "data/splits/splits.h"

/* The image size and the anchors for a training split, which may be NULL. */
dc_view dc_recipe_view(dc_ctx *ctx, const dc_dataset *train);

typedef struct {
    const dc_splits *splits; /* gives the classes; the training split is open */
    const char *labels[DC_SPLITS], *images[DC_SPLITS];
    int train_images;
    const char *backbone, *pretrained; /* the type, and a file or NULL */
    uint64_t seed;
} dc_recipe;

typedef struct {
    int batch_size, epochs, steps_per_epoch, val_period;
} dc_recipe_length;
dc_recipe_length dc_recipe_length_for(int train_images);

/* The config's text, for free(); or NULL with an error. */
char *dc_recipe_text(dc_ctx *ctx, const dc_recipe *recipe);

#endif
