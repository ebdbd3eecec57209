/* A mask as one polygon, for formats that hold nothing else. */
#ifndef DC_DATA_MASKS_OUTLINE_H
#define DC_DATA_MASKS_OUTLINE_H

#include "data/masks/segmentation.h"

/* A zeroed value is empty. Filling it again reuses its memory. */
typedef struct {
    double *xy;             /* for free() */
    size_t count, capacity; /* two for each vertex */
    double tolerance; /* set it to drop vertices, while the sides stay within that many pixels */
} dc_outline;

/* Parts and holes are joined by bridges that have no width, so filling the polygon gives the same
 * pixels. An RLE is followed along its pixels' edges. It is empty if the mask is. */
dc_status dc_outline_of(dc_ctx *ctx, const dc_segmentation *s, int width, int height,
                        dc_outline *outline);

#endif
