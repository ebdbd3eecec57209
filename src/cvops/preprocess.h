/* From decoded images to the network's input. */
#ifndef DC_CVOPS_PREPROCESS_H
#define DC_CVOPS_PREPROCESS_H

#include "cvops/types.h"

typedef struct {
    float mean[3], std[3]; /* of the network's channels, on the scale from 0 to 255 */
    bool bgr;              /* those are B, G, R, rather than R, G, B */
} dc_normalisation;

/* Resizes each image exactly as OpenCV's 8-bit bilinear resize does, then crops and flips it,
 * changes its colours and normalises it. `pixels` is u8 [bytes], with each image's RGB at its
 * frame's offset. The result is a feature map [N,height,width,channel_multiple], zero right of and
 * below each image and past channel 3. */
dc_tensor *dc_preprocess(dc_tape *t, dc_tensor *pixels, dc_tensor *frames, int height, int width,
                         const dc_normalisation *normalisation);

#endif
