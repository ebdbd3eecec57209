/* Checks of the arguments that the ops which select boxes have in common. */
#ifndef DC_CVOPS_BOXES_EXPECT_BOXES_H
#define DC_CVOPS_BOXES_EXPECT_BOXES_H

#include "autograd/core/op.h"
#include "cvops/boxes/anchors.h"
#include "cvops/types.h"

/* Expects a set of boxes for each of the frames. */
static inline bool dc_expect_framed_boxes(dc_tape *t, const dc_op *op, dc_boxes boxes,
                                          const dc_tensor *frames) {
    int images = frames->spec.dim[0], capacity = boxes.xyxy->spec.dim[1];
    return dc_expect_spec(t, op, frames, DC_FRAMES_SPEC(images)) &&
           dc_expect_spec(t, op, boxes.xyxy, DC_SPEC(DC_F32, images, capacity, 4)) &&
           dc_expect_spec(t, op, boxes.count, DC_SPEC(DC_I32, images)) &&
           (!boxes.label || dc_expect_spec(t, op, boxes.label, DC_SPEC(DC_I32, images, capacity)));
}

static inline bool dc_expect_anchors(dc_tape *t, const dc_op *op, const dc_anchor_grid *grid) {
    return dc_expect(t, op, grid->levels > 0,
                     "anchors need a stride for each feature map, and from 1 to %d shapes "
                     "(scales times ratios)",
                     DC_MAX_ANCHOR_SHAPES);
}

/* Expects a float map for each level of the grid, with `width` channels for each anchor shape. */
static inline bool dc_expect_anchor_maps(dc_tape *t, const dc_op *op, dc_pyramid maps,
                                         const dc_anchor_grid *grid, int images, int width) {
    if (!dc_expect_anchors(t, op, grid) ||
        !dc_expect(t, op, maps.count == grid->levels,
                   "there are %d levels of predictions, but %d of anchors", maps.count,
                   grid->levels))
        return false;
    dc_spec finest = maps.level[0]->spec;
    dc_dtype dtype = finest.dtype == DC_F32 ? DC_F32 : dc_feature_dtype(dc_tape_device(t));
    int channels = DC_MAX(finest.dim[3], grid->shapes * width);
    for (int i = 0; i < grid->levels; i++)
        dc_expect_spec(t, op, maps.level[i],
                       DC_SPEC(dtype, images, grid->rows[i], grid->columns[i], channels));
    return dc_tape_ok(t);
}

#endif
