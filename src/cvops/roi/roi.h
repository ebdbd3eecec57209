/* Features of a fixed size for each box, from the level of the pyramid that suits the box. */
#ifndef DC_CVOPS_ROI_ROI_H
#define DC_CVOPS_ROI_ROI_H

#include "cvops/boxes/anchors.h"
#include "cvops/types.h"

enum { DC_MAX_ROI_SIZE = 32, DC_MAX_SAMPLING_RATIO = 64 };

typedef struct {
    int height, width; /* bins, up to DC_MAX_ROI_SIZE */
    int levels;        /* how many of the pyramid's are used, from the finest */
    int stride[DC_MAX_LEVELS];
    int sampling_ratio; /* RoIAlign's samples along each side of a bin; 0 for one to a cell */
    float finest_scale; /* boxes under twice this size go to level 0, and so on by octaves */
} dc_roi_options;

/* Each gives [N*K,height,width,C], with zeros for slots past the count. The maps get gradients and
 * the boxes do not. */
typedef dc_tensor *dc_roi_fn(dc_tape *t, dc_pyramid maps, dc_boxes rois,
                             const dc_roi_options *options);

/* The mean of bilinear samples, with pixel centres aligned. */
dc_roi_fn dc_roi_align;
/* The maximum over whole cells, with the box rounded as torchvision rounds it. */
dc_roi_fn dc_roi_pool;

/* A loss that looks at a few anchors needs a head's convolutions only at their cells. There they
 * are matrix products on these patches, and so is their backward pass. */

/* [N*S,size,size,C]: the window around each sampled anchor's cell, with zeros outside the map and
 * for slots past the count. `size` is odd, and the maps have the grid's levels and shapes.
 * The backward pass adds in place to the gradients that the maps have by then: record this op
 * before the maps' other users, and it touches nothing but its windows. */
dc_tensor *dc_gather_patches(dc_tape *t, dc_pyramid maps, const dc_anchor_grid *grid,
                             dc_samples samples, int size);

#endif
