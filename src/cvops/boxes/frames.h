/* For detectors whose boxes are fractions of their image. An image's size is data on the device,
 * since batches of several sizes share a plan. */
#ifndef DC_CVOPS_BOXES_FRAMES_H
#define DC_CVOPS_BOXES_FRAMES_H

#include "cvops/types.h"

/* i32 [N,h,w] for a map [N,h,w,C] of the images [N,H,W,3]: 1 where a cell's first pixel is in its
 * image, and 0 where that is padding. */
dc_tensor *dc_cells_inside(dc_tape *t, dc_tensor *frames, const dc_tensor *images,
                           const dc_tensor *map);
/* Whether the tape has that op, and so needs to know where each image ends and its padding starts.
 */
bool dc_looks_inside_frames(const dc_tape *t);

/* The same boxes, from the resized images' pixels to fractions of their sides. */
dc_boxes dc_boxes_as_fractions(dc_tape *t, dc_boxes boxes, dc_tensor *frames);

/* From [...,4] as centre x, centre y, width and height, to x1, y1, x2 and y2. */
dc_tensor *dc_box_corners(dc_tape *t, dc_tensor *centred);

/* Final detections without NMS. The candidates are in fractions, have labels and scores, and need
 * no count. Those that score above the threshold are clipped to the source image, in its pixels,
 * and the best `most` that are not empty are kept, or all if that is 0 or less. They are in
 * descending order of score, and then in the candidates' order. */
dc_boxes dc_best_detections(dc_tape *t, dc_boxes candidates, dc_tensor *frames, float score_thr,
                            int most);

#endif
