/* Joining what an image's tiles found, so that an object on a seam is found once. docs/tiles.md
 * gives the rules. */
#ifndef DC_ENGINE_INFER_SEAMS_H
#define DC_ENGINE_INFER_SEAMS_H

#include "cvops/boxes/box.h"
#include "data/dataset/tiling.h"
#include "engine/infer/inference.h"

/* A detection, in the pixels of the whole image. */
typedef struct {
    dc_box box;
    dc_box extent; /* the same, but a little past each of its tile's edges that cuts it */
    float score;
    int32_t label;
    int tile; /* that found it; one past the last for the look at the whole image */
    int grid; /* the number of its mask's */
} dc_sighting;

/* A zeroed value with a grid of tiles is empty. */
typedef struct {
    dc_tile_grid tiles;
    dc_sighting *items;
    int count, grid_count;
    dc_mask_grid shape; /* of every mask's grid, without cells */
    float *cells;
    size_t capacity, cell_capacity;
} dc_sightings;

/* Adds what one image of a batch has, which was this tile. Tiles come in order. */
void dc_sightings_add(dc_ctx *ctx, dc_sightings *s, int tile, const dc_predictions *p, int image);
/* Leaves one for each object, by descending score. */
void dc_sightings_join(dc_ctx *ctx, dc_sightings *s);
void dc_sightings_release(dc_sightings *s);

#endif
