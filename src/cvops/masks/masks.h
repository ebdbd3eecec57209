/* What a mask head needs besides its layers. A grid is [N*K,H,W]: H by W cells that span each of
 * some boxes, with finite values for the slots past the count. */
#ifndef DC_CVOPS_MASKS_MASKS_H
#define DC_CVOPS_MASKS_MASKS_H

#include "cvops/types.h"

/* Up to P positive samples for each image. */
typedef struct {
    dc_boxes boxes;   /* with labels */
    dc_tensor *truth; /* i32 [N,P]: which true box each is matched with, or -1 past the count */
} dc_positives;

/* P is the most positives that the samples can have, and at least 1. */
dc_positives dc_take_positives(dc_tape *t, dc_samples samples);

/* An f32 grid that is 1 where at least half of a cell is on the matched object, as RoIAlign with a
 * sample to a pixel measures that, and 0 elsewhere. `bytes` (u8) has each image's base/bitmap.h
 * where its frame says. */
dc_tensor *dc_mask_targets(dc_tape *t, dc_positives positives, dc_tensor *bytes, dc_tensor *frames,
                           int height, int width);

/* Both give the f32 grid of each box's own class, from f32 logits [N*K,H,W,C]. Only the first has
 * a gradient; the second takes the sigmoid. */
dc_tensor *dc_class_logits(dc_tape *t, dc_tensor *logits, dc_boxes boxes);
dc_tensor *dc_class_masks(dc_tape *t, dc_tensor *logits, dc_boxes boxes);

/* f32 [1]: `weight` times the binary cross-entropy of two grids, averaged over the cells of the
 * batch's boxes. Without any box it is 0. */
dc_tensor *dc_mask_loss(dc_tape *t, dc_tensor *logits, dc_tensor *targets, dc_boxes boxes,
                        float weight);

/* Detections, moved back from the source images' pixels to the network's. */
dc_boxes dc_boxes_resized(dc_tape *t, dc_boxes found, dc_tensor *frames);

#endif
