/* What passes between the stages of a cascade. Predictions are as dc_detect takes them, with one
 * set of deltas for all classes. No result has a gradient. */
#ifndef DC_CVOPS_ASSIGN_CASCADE_H
#define DC_CVOPS_ASSIGN_CASCADE_H

#include "cvops/boxes/box.h"
#include "cvops/types.h"

enum { DC_MAX_STAGES = 4 };

typedef struct {
    int classes; /* without the background */
    dc_box_coder coder;
} dc_refine_options;

/* The RoIs, moved by their deltas and clipped to the resized image. */
dc_boxes dc_refine_boxes(dc_tape *t, dc_boxes rois, dc_tensor *predictions, dc_tensor *frames,
                         const dc_refine_options *options);
/* The same for samples, less those that are true boxes themselves. `added` is the count of those,
 * i32 [N], if they were among the candidates, and otherwise NULL. */
dc_boxes dc_refine_samples(dc_tape *t, dc_samples samples, dc_tensor *added, dc_tensor *predictions,
                           dc_tensor *frames, const dc_refine_options *options);

/* The last stage's predictions, with the mean of all the stages' logits for its own. */
dc_tensor *dc_average_logits(dc_tape *t, dc_tensor *const *predictions, int stages, int classes);

#endif
