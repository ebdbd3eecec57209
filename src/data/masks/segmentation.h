/* COCO's `segmentation` of an object. Polygons are kept as they are, and filled when they are used,
 * so that a large data set opens quickly. */
#ifndef DC_DATA_MASKS_SEGMENTATION_H
#define DC_DATA_MASKS_SEGMENTATION_H

#include <cjson/cJSON.h>
#include <stdio.h>

#include "base/pool.h"
#include "data/masks/mask.h"

typedef struct {
    int width, height; /* of an RLE; 0 for polygons, which take their image's */
    const void *words; /* a dc_mask's edges, or as dc_polygons_fill takes them; NULL for no mask */
    size_t word_count;
    bool has_short_polygon; /* one of under three vertices was skipped */
    const double *exact;    /* NULL, or the polygons' words before they were snapped */
} dc_segmentation;

/* Reads polygons or an RLE into the pool. Nothing, null and polygons of under three vertices give
 * no mask. Returns what is wrong with the value, or NULL. */
const char *dc_segmentation_read(dc_ctx *ctx, dc_pool *pool, const cJSON *value,
                                 dc_segmentation *out);
/* The same, keeping `exact` too, for labels that will be written again. */
const char *dc_segmentation_read_exact(dc_ctx *ctx, dc_pool *pool, const cJSON *value,
                                       dc_segmentation *out);
/* Word i of polygons, which is a coordinate, in pixels. */
double dc_segmentation_coordinate(const dc_segmentation *s, size_t i);
/* Whether it can be the mask of an image of this size. */
bool dc_segmentation_fits(const dc_segmentation *s, int width, int height);
/* The box around it, as [left, top, right, bottom]. It may pass the image's edge. */
void dc_segmentation_extent(const dc_segmentation *s, double box[4]);
/* Its mask in an image that it fits. */
dc_status dc_segmentation_fill(dc_ctx *ctx, const dc_segmentation *s, int width, int height,
                               dc_mask *mask);

/* Writes {"size":[height,width],"counts":"..."}, given the compressed counts. */
void dc_segmentation_write(FILE *stream, int width, int height, const char *counts);

#endif
