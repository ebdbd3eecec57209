/* Mosaics: four images that meet at a point, in the place of one. */
#ifndef DC_DATA_AUGMENT_MOSAIC_H
#define DC_DATA_AUGMENT_MOSAIC_H

#include "data/augment/transform.h"

enum { DC_MOSAIC_IMAGES = 4 };

/* The most images that one sample is made of. */
static inline int dc_most_images(const dc_transform *transform) {
    return transform->mosaic.chance > 0 ? DC_MOSAIC_IMAGES : 1;
}

/* All that is random follows from `key`, the sample's. */

bool dc_mosaic_is_drawn(const dc_mosaic *mosaic, uint64_t key);
/* Which of `count` images is the piece's. Pieces count from 0, which is the sample's own image. */
int dc_mosaic_partner(uint64_t key, int piece, int count);

/* The part of its image that a piece shows, which may be empty, and its place in the mosaic.
 * `whole` is what dc_transform_draw gave the sample's own image, and `alone` is what it gives the
 * piece's with the same keys. */
dc_geometry dc_mosaic_piece(const dc_mosaic *mosaic, const dc_geometry *whole,
                            const dc_geometry *alone, int piece, uint64_t key);
/* Where the network sees a piece: 0 is top left, 1 top right, 2 bottom left and 3 bottom right. */
int dc_mosaic_quadrant(const dc_geometry *whole, int piece);

/* As dc_transform_object, but it returns false for a sliver too. */
bool dc_mosaic_object(const dc_mosaic *mosaic, const dc_geometry *piece, const dc_object *object,
                      float box[4]);

#endif
