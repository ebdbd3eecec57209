/* Deformable attention reads a few points of each map for each query. A sample is one such point,
 * and the samples are numbered as the weights [B,Q,heads,levels,points] are. */
#ifndef DC_NN_ATTENTION_DEFORMABLE_KERNELS_H
#define DC_NN_ATTENTION_DEFORMABLE_KERNELS_H

#include <math.h>

#include "autograd/core/launch.h"

enum { DC_DEFORMABLE_MOST_LEVELS = 8 };

typedef struct {
    int height, width;
    int start; /* its first cell, among those of all levels */
} dc_deformable_level;

typedef struct {
    int batches, cells, queries, heads, size, levels, points;
    dc_deformable_level level[DC_DEFORMABLE_MOST_LEVELS];
} dc_deformable_problem;

/* The forward pass takes the first three. Locations and weights are f32. */
enum { DC_DEFORMABLE_VALUE, DC_DEFORMABLE_LOCATIONS, DC_DEFORMABLE_WEIGHTS, DC_DEFORMABLE_DY };

/* The 2 x 2 cells around a sample: the first one's column and row, and how far past them it is. */
typedef struct {
    bool on_map; /* if not, it reads only zeros, and the rest is unset */
    int x, y;
    float across, down;
} dc_footprint;

enum { DC_CORNERS = 4 };

DC_HOST_DEVICE dc_footprint dc_footprint_at(dc_deformable_level level, const float *location) {
    const float width = (float)level.width, height = (float)level.height;
    const float x = fmaf(location[0], width, -0.5f), y = fmaf(location[1], height, -0.5f);
    dc_footprint f = {x >= -1 && x < width && y >= -1 && y < height, 0, 0, 0, 0};
    if (!f.on_map) return f;
    f.x = (int)floorf(x);
    f.y = (int)floorf(y);
    f.across = x - (float)f.x;
    f.down = y - (float)f.y;
    return f;
}

typedef struct {
    int cell;               /* or -1, past an edge */
    float share;            /* of the sample */
    float slope_x, slope_y; /* the share's derivatives by the location */
} dc_corner;

DC_HOST_DEVICE dc_corner dc_corner_of(dc_deformable_level level, dc_footprint f, int corner) {
    const int right = corner % 2, below = corner / 2, x = f.x + right, y = f.y + below;
    const float across = right ? f.across : 1 - f.across, down = below ? f.down : 1 - f.down;
    const bool inside = f.on_map && x >= 0 && x < level.width && y >= 0 && y < level.height;
    dc_corner c = {inside ? level.start + y * level.width + x : -1, across * down,
                   (float)(right ? level.width : -level.width) * down,
                   (float)(below ? level.height : -level.height) * across};
    return c;
}

/* Where one head's channels of a cell start in the values. */
DC_HOST_DEVICE int dc_deformable_offset(const dc_deformable_problem *p, int batch, int cell,
                                        int head) {
    return ((batch * p->cells + cell) * p->heads + head) * p->size;
}

DC_DECLARE_KERNELS(dc_deformable);
DC_DECLARE_KERNELS(dc_deformable_grad); /* -> the gradients of the three inputs */
DC_BEGIN_C
size_t dc_deformable_grad_prepare_cuda(dc_launch *k);
DC_END_C

#endif
