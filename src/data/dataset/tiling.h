/* Where the tiles of a large image lie. */
#ifndef DC_DATA_DATASET_TILING_H
#define DC_DATA_DATASET_TILING_H

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

enum { DC_LEAST_TILE_SIDE = 32, DC_MOST_TILE_SIDE = 1 << 14 };
#define DC_USUAL_TILE_OVERLAP 0.2
#define DC_MOST_TILE_OVERLAP 0.5

/* A zeroed value leaves images whole. */
typedef struct {
    int size[2];      /* the width and the height */
    double overlap;   /* the least share of a tile that the next one has too */
    bool whole_image; /* detection also looks at all of the image, for large objects */
    int cache_mib;    /* training keeps so much of decoded images */
} dc_tiling;

static inline bool dc_has_tiles(const dc_tiling *t) {
    return t->size[0] > 0;
}

/* Of an image's tiles along axis 0 or 1, or of the image itself if there are none. */
static inline int dc_tile_side(const dc_tiling *t, int axis, int length) {
    return dc_has_tiles(t) ? DC_MIN(t->size[axis], length) : length;
}

/* Along one axis. The tiles are spread evenly, and the last ends where the image does. */
typedef struct {
    int length, side, count;
    int shared; /* the least pixels that neighbours share */
} dc_tile_axis;

static inline dc_tile_axis dc_tile_axis_of(const dc_tiling *t, int axis, int length) {
    int side = dc_tile_side(t, axis, length), shared = (int)(t->overlap * side);
    return (dc_tile_axis){length, side, 1 + DC_CEIL_DIV(length - side, side - shared), shared};
}

static inline int dc_tile_start(dc_tile_axis a, int index) {
    return index ? (int)((int64_t)index * (a.length - a.side) / (a.count - 1)) : 0;
}

typedef struct {
    dc_tile_axis across, down;
} dc_tile_grid;

static inline dc_tile_grid dc_tile_grid_of(const dc_tiling *t, int width, int height) {
    return (dc_tile_grid){dc_tile_axis_of(t, 0, width), dc_tile_axis_of(t, 1, height)};
}

/* They are numbered row by row. */
static inline int dc_tile_count(dc_tile_grid g) {
    return g.across.count * g.down.count;
}

#endif
