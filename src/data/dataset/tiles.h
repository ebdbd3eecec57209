/* A data set whose images are the tiles of another's, to train on. */
#ifndef DC_DATA_DATASET_TILES_H
#define DC_DATA_DATASET_TILES_H

#include "data/dataset/dataset.h"
#include "data/dataset/tiling.h"

/* The tiles of the selected images, or of all if `selection` is NULL. Each has the parts of the
 * targets that it shows. Of those that show none, it keeps one for every four others, or all with
 * `keep_empty`. It borrows `whole`. The result is for dc_tiles_free, and is NULL on failure. */
dc_dataset *dc_tiles_new(dc_ctx *ctx, const dc_dataset *whole, const dc_selection *selection,
                         const dc_tiling *tiling, bool keep_empty);
/* Accepts NULL. */
void dc_tiles_free(dc_dataset *tiles);

/* Decodes an image of any set. It fails if the file no longer has the size that the set says.
 * Threads may share a set. */
dc_status dc_dataset_read_pixels(dc_ctx *ctx, const dc_dataset *set, const dc_dataset_image *image,
                                 dc_image *pixels, dc_image_info *info);

/* tile_cache.c: many tiles come from one file, so it is decoded once where memory allows. */

typedef struct dc_tile_cache dc_tile_cache;
dc_tile_cache *dc_tile_cache_new(dc_ctx *ctx, const dc_dataset *whole, size_t room);
void dc_tile_cache_free(dc_tile_cache *cache);

#endif
