/* Ops on the boxes that guide a transformer's queries: f32 [...,4], as centre x, centre y, width
 * and height, in fractions of the image. Each has a gradient. */
#ifndef DC_CVOPS_BOXES_CENTRED_H
#define DC_CVOPS_BOXES_CENTRED_H

#include "autograd/core/tape.h"

/* `deltas` has the spec of `boxes`. The first two shift a centre, in units of its box's sides, and
 * the others add to the sides' logarithms. */
dc_tensor *dc_move_boxes(dc_tape *t, dc_tensor *boxes, dc_tensor *deltas);

/* [...,4 * width], in that type: `width` waves each of y, x, the width and the height, as a sine
 * and a cosine in turn. The first two make one turn from 0 to 1, and the last nearly 10,000 times
 * less. */
dc_tensor *dc_box_waves(dc_tape *t, dc_tensor *boxes, int width, dc_dtype dtype);

#endif
