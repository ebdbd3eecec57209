/* An object's pixels, as runs. docs/masks.md has the formats and the rules. */
#ifndef DC_DATA_MASKS_MASK_H
#define DC_DATA_MASKS_MASK_H

#include <stdint.h>

#include "base/context.h"

/* Bounds the memory that a few far-flung vertices can ask for. */
enum { DC_MAX_MASK_EDGES = 1 << 26 };

/* Pixel (x, y) has the place x * height + y, as in COCO. A zeroed value is empty, and the functions
 * that fill one reuse its memory. */
typedef struct {
    int width, height;
    uint32_t *edges; /* ascending: the mask is from edges[2i] up to, and without, edges[2i + 1] */
    size_t count, capacity;
} dc_mask;

/* Empties the mask, and gives it a size of up to DC_MAX_IMAGE_SIDE a side. */
void dc_mask_reset(dc_mask *mask, int width, int height);
/* The pixels from `place` on are the opposite of what they were. No place may be before the last.
 * Returns false after an error. */
bool dc_mask_toggle(dc_ctx *ctx, dc_mask *mask, uint32_t place);
void dc_mask_release(dc_mask *mask);

int64_t dc_mask_area(const dc_mask *mask);
/* The pixels that are in both, which must be of one size. */
int64_t dc_mask_shared_area(const dc_mask *a, const dc_mask *b);

/* From (left, top) up to, and without, (right, bottom). All are 0 for an empty mask. */
typedef struct {
    int left, top, right, bottom;
} dc_mask_extent;
dc_mask_extent dc_mask_extent_of(const dc_mask *mask);

/* Fills a mask that has been reset to its size with a part of `whole`, which it lies within. */
void dc_mask_crop(dc_ctx *ctx, dc_mask *mask, const dc_mask *whole, int left, int top);

/* Writes all of a [height,width] image: 1 in the mask, and 0 elsewhere. */
void dc_mask_to_pixels(const dc_mask *mask, uint8_t *pixels);
/* The reverse, for a mask that has been reset to its size. Any byte but 0 is in it. */
void dc_mask_from_pixels(dc_ctx *ctx, dc_mask *mask, const uint8_t *pixels);

/* COCO's compressed counts take at most this many bytes, with their NUL. */
static inline size_t dc_mask_text_size(const dc_mask *mask) {
    return 7 * (mask->count + 1) + 1;
}
/* Returns the length of the text. */
size_t dc_mask_to_text(const dc_mask *mask, char *text);
/* Fills a mask that has been reset to its size. Returns what is wrong with the text, or NULL. */
const char *dc_mask_from_text(dc_ctx *ctx, dc_mask *mask, const char *text);
/* The same for a list of counts. */
const char *dc_mask_add_run(dc_ctx *ctx, dc_mask *mask, int64_t *place, int64_t length);
const char *dc_mask_end_runs(dc_ctx *ctx, dc_mask *mask, int64_t place);

/* Filling polygons, pixel for pixel as pycocotools does. */

/* Vertices lie on a grid that is this much finer than the pixels. */
enum { DC_POLYGON_GRID = 5, DC_MAX_POLYGON_REACH = 1000000 };

/* For a coordinate within DC_MAX_POLYGON_REACH of 0. */
static inline int32_t dc_polygon_snap(double coordinate) {
    return (int32_t)(DC_POLYGON_GRID * coordinate + 0.5);
}

/* Adds the union of some polygons to a mask, whose runs may so far overlap and be in any order.
 * `words` holds, for each, the number of its vertices and then their snapped x and y. */
dc_status dc_polygons_fill(dc_ctx *ctx, dc_mask *mask, const int32_t *words, size_t word_count);

/* From a model's grid over a box to a mask in the image. */

enum { DC_MAX_GRID_SIDE = 64 };

/* How likely each cell is to be of the object. The cells span its box. */
typedef struct {
    const float *cells; /* [rows,columns] */
    int rows, columns;
    float threshold; /* above 0 */
} dc_mask_grid;

/* Fills a mask that has been reset to its image's size. A pixel is in it if the grid, with zeros
 * around it and interpolated at the pixel's middle, reaches the threshold. `box` is x1, y1, x2, y2;
 * one without area gives an empty mask. */
dc_status dc_mask_paste(dc_ctx *ctx, dc_mask *mask, const dc_mask_grid *grid, const float box[4]);

#endif
