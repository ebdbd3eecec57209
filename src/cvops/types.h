/* What the detection ops pass to one another. A number of things that varies from image to image
 * is a capacity in the shape and a count on the device; slots past the count hold zeros. */
#ifndef DC_CVOPS_TYPES_H
#define DC_CVOPS_TYPES_H

#include "autograd/core/tape.h"
#include "cvops/preprocess/preprocess.h"

/* Feature maps [N,H,W,C] of one width and type, finest first. */
typedef struct {
    int count;
    dc_tensor *level[DC_MAX_LEVELS];
} dc_pyramid;

/* Up to K boxes for each of N images. */
typedef struct {
    dc_tensor *xyxy;  /* f32 [N,K,4] */
    dc_tensor *count; /* i32 [N] */
    dc_tensor *label; /* i32 [N,K], or NULL */
    dc_tensor *score; /* f32 [N,K], or NULL */
    dc_tensor *mask;  /* f32 [N*K,H,W]: probabilities on a grid that spans each box; or NULL */
} dc_boxes;

/* Up to S candidates for each image, drawn for a loss. Positives come first. */
typedef struct {
    dc_boxes boxes;       /* a label is the matched box's, or -1 for a negative; no scores */
    dc_tensor *positives; /* i32 [N] */
    dc_tensor *index;     /* i32 [N,S]: which candidate this is */
    dc_tensor *target;    /* f32 [N,S,4]: the matched ground-truth box; zeros for a negative */
    dc_tensor *match;     /* i32 [N,candidates]: for a positive, the index of that box */
    int most_positives;   /* in an image */
} dc_samples;

#endif
