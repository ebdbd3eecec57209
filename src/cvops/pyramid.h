/* A pyramid of feature maps, as kernels see it and as their ops record it. */
#ifndef DC_CVOPS_PYRAMID_H
#define DC_CVOPS_PYRAMID_H

#include "autograd/core/op.h"
#include "cvops/types.h"

typedef struct {
    int levels, images, channels;
    int rows[DC_MAX_LEVELS], columns[DC_MAX_LEVELS];
    int first_row[DC_MAX_LEVELS + 1]; /* with the levels stacked one below another */
    bool needs_grad[DC_MAX_LEVELS];
} dc_pyramid_shape;

DC_HOST_DEVICE int dc_level_of_row(const dc_pyramid_shape *shape, int stacked_row) {
    int level = 0;
    while (level + 1 < shape->levels && stacked_row >= shape->first_row[level + 1]) level++;
    return level;
}

DC_HOST_DEVICE bool dc_has_cell(const dc_pyramid_shape *shape, int level, int row, int column) {
    return row >= 0 && row < shape->rows[level] && column >= 0 && column < shape->columns[level];
}

/* Where a cell's channels start in its level's map. */
DC_HOST_DEVICE int dc_cell_offset(const dc_pyramid_shape *shape, int level, int image, int row,
                                  int column) {
    return ((image * shape->rows[level] + row) * shape->columns[level] + column) * shape->channels;
}

typedef struct {
    const void *level[DC_MAX_LEVELS];
} dc_maps;

static inline dc_maps dc_maps_of(const dc_launch *k) {
    dc_maps maps;
    memcpy(maps.level, k->in, sizeof maps.level);
    return maps;
}

typedef struct {
    void *level[DC_MAX_LEVELS]; /* NULL for one that needs no gradient */
    bool adds[DC_MAX_LEVELS];   /* whether it holds the gradient so far, or nothing yet */
} dc_map_grads;

static inline dc_map_grads dc_map_grads_of(const dc_launch *k, const dc_pyramid_shape *shape) {
    dc_map_grads grads = {{NULL}, {false}};
    for (int level = 0, i = 0; level < shape->levels; level++) {
        if (!shape->needs_grad[level]) continue;
        grads.adds[level] = k->in[i] != NULL;
        grads.level[level] = k->out[i++];
    }
    return grads;
}

/* For ops that read all of a pyramid's levels in one launch. Their first DC_MAX_LEVELS inputs are
 * the maps; those of their gradient ops are the gradients so far, which they carry. */

/* Checks the first `levels` maps, and describes them. Returns dc_tape_ok(t). */
bool dc_expect_pyramid(dc_tape *t, const dc_op *op, dc_pyramid maps, int levels,
                       dc_pyramid_shape *shape);

/* The first `levels` maps, and then the other inputs from DC_MAX_LEVELS on. */
dc_tensors dc_pyramid_inputs(dc_pyramid maps, int levels, dc_tensors others);

/* For `node`'s backward: records one node that updates the gradients of the maps that need one.
 * An op that `scatters` starts from zeros where there is no gradient yet, any other from NULL. */
void dc_record_pyramid_grad(dc_tape *t, const dc_op *op, const dc_node *node, bool scatters,
                            dc_tensors others, dc_attrs attrs);

#endif
