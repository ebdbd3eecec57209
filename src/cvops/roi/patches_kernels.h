#ifndef DC_CVOPS_ROI_PATCHES_KERNELS_H
#define DC_CVOPS_ROI_PATCHES_KERNELS_H

#include "cvops/boxes/anchors.h"
#include "cvops/pyramid.h"

typedef struct {
    dc_pyramid_shape maps;
    int slots, size; /* S, and the side of a window */
} dc_patch_shape;

typedef struct {
    dc_patch_shape shape;
    dc_anchor_grid grid;
} dc_patch_attrs;

/* A cell, which may lie outside its map. The level of an unused slot's is -1. */
typedef struct DC_ALIGNED(16) {
    int level, row, column, image;
} dc_patch_cell;

/* The top left of the window of one of the N*S slots. */
DC_HOST_DEVICE dc_patch_cell dc_patch_corner(const dc_patch_attrs *a, const int *index,
                                             const int *count, int slot) {
    int image = slot / a->shape.slots, anchor = index[slot], radius = a->shape.size / 2;
    dc_patch_cell corner = {-1, 0, 0, image};
    if (slot % a->shape.slots < count[image] && anchor >= 0 &&
        anchor < a->grid.first[a->grid.levels]) {
        dc_anchor_place place = dc_anchor_locate(&a->grid, anchor);
        corner.level = place.level;
        corner.row = place.row - radius;
        corner.column = place.column - radius;
    }
    return corner;
}

/* The `nth` cell of a window, row by row. */
DC_HOST_DEVICE dc_patch_cell dc_patch_cell_at(dc_patch_cell corner, int size, int nth) {
    corner.row += nth / size;
    corner.column += nth % size;
    return corner;
}

/* As dc_cell_offset, or -1 where there is no such cell. */
DC_HOST_DEVICE int dc_patch_offset(const dc_pyramid_shape *maps, dc_patch_cell cell) {
    if (cell.level < 0 || !dc_has_cell(maps, cell.level, cell.row, cell.column)) return -1;
    return dc_cell_offset(maps, cell.level, cell.image, cell.row, cell.column);
}

/* out: the patches, and the corner of each. attrs: dc_patch_attrs. */
enum { DC_PATCH_IN_INDEX = DC_MAX_LEVELS, DC_PATCH_IN_COUNT };
DC_DECLARE_KERNELS(dc_gather_patches);

/* attrs: dc_patch_shape. */
enum { DC_PATCH_IN_CORNERS = DC_MAX_LEVELS, DC_PATCH_IN_DY };
DC_DECLARE_KERNELS(dc_gather_patches_grad);

#endif
