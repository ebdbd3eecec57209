/* Laying anchors over a pyramid of feature maps. */
#ifndef DC_CVOPS_BOXES_ANCHORS_H
#define DC_CVOPS_BOXES_ANCHORS_H

#include "cvops/boxes/box.h"
#include "cvops/preprocess/preprocess.h"
#include "cvops/types.h"

/* Anchors are never stored: kernels compute the one they need from its index. Their order, slowest
 * first, is level, row, column, shape. */

enum { DC_MAX_ANCHOR_SHAPES = 18 };

typedef struct {
    int levels, shapes; /* `shapes` anchors stand at each cell */
    int stride[DC_MAX_LEVELS], rows[DC_MAX_LEVELS], columns[DC_MAX_LEVELS];
    int first[DC_MAX_LEVELS + 1]; /* each level's first index; first[levels] is the total */
    dc_box base[DC_MAX_LEVELS][DC_MAX_ANCHOR_SHAPES]; /* those of cell (0, 0) */
} dc_anchor_grid;

typedef struct {
    int level, row, column, shape;
} dc_anchor_place;

DC_HOST_DEVICE dc_anchor_place dc_anchor_locate(const dc_anchor_grid *grid, int index) {
    int level = 0;
    while (index >= grid->first[level + 1]) level++;
    int within = index - grid->first[level], cell = within / grid->shapes;
    dc_anchor_place place = {level, cell / grid->columns[level], cell % grid->columns[level],
                             within % grid->shapes};
    return place;
}

DC_HOST_DEVICE dc_box dc_anchor_box(const dc_anchor_grid *grid, dc_anchor_place place) {
    float x = (float)(place.column * grid->stride[place.level]);
    float y = (float)(place.row * grid->stride[place.level]);
    dc_box base = grid->base[place.level][place.shape];
    dc_box box = {base.x1 + x, base.y1 + y, base.x2 + x, base.y2 + y};
    return box;
}

/* An anchor's area is (stride * scale)^2, and its height over its width is the ratio. */
typedef struct {
    int scale_count, ratio_count, stride_count;
    float scales[DC_MAX_ANCHOR_SHAPES], ratios[DC_MAX_ANCHOR_SHAPES];
    int strides[DC_MAX_LEVELS];
    double center_offset; /* of an anchor from its cell's corner, in strides */
} dc_anchor_options;

/* A shape's index is ratio * scale_count + scale. The grid has no levels, and so every op refuses
 * it, unless there is a stride for each map and from 1 to DC_MAX_ANCHOR_SHAPES shapes. */
dc_anchor_grid dc_anchor_grid_of(const dc_anchor_options *options, dc_pyramid maps);

#endif
