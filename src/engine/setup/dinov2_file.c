/* Telling which DINOv2 a weight file holds. */
#include "engine/setup/backbone_file.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "base/text/text.h"

/* Those of models/backbones/dinov2.c. */
enum { SMALL_WIDTH = 384, BASE_WIDTH = 768, USUAL_LAYERS = 12, USUAL_GRID = 37 };
/* No tensor shows the heads. Every published size has them this wide. */
enum { HEAD_WIDTH = 64 };

/* [1, 1 + patches, width] */
static const dc_weight *positions_of(const dc_weight_file *file) {
    const dc_weight *w =
        dc_weight_file_find(file, DC_WEIGHTS_MODEL, "backbone.embeddings.position_embeddings");
    return w && w->rank == 3 && w->count > 0 && w->count <= INT_MAX ? w : NULL;
}

static bool has_block(const dc_weight_file *file, int index) {
    char name[64];
    snprintf(name, sizeof name, "backbone.encoder.layer.%d.norm1.weight", index);
    return dc_weight_file_find(file, DC_WEIGHTS_MODEL, name);
}

bool dc_is_dinov2(const char *type) {
    return dc_starts_with(type, "dinov2");
}

bool dc_holds_dinov2(const dc_weight_file *file) {
    return positions_of(file) && has_block(file, 0);
}

dc_dinov2_keys dc_dinov2_of(const dc_weight_file *file) {
    const dc_weight *positions = positions_of(file);
    const int width = (int)positions->shape[2], grid = (int)sqrt((double)positions->shape[1] - 1);
    int layers = 0;
    while (has_block(file, layers)) layers++;
    dc_dinov2_keys keys = {.type = width < BASE_WIDTH ? "dinov2_small" : "dinov2_base",
                           .num_layers = layers == USUAL_LAYERS ? 0 : layers,
                           .position_grid = grid == USUAL_GRID ? 0 : grid};
    if (width == SMALL_WIDTH || width == BASE_WIDTH) return keys;
    keys.embed_dims = width;
    keys.num_heads = DC_MAX(width / HEAD_WIDTH, 1);
    return keys;
}
