/* Whole images in a device's memory: a program's pixels on their way in, and masks on their way
 * out. Both are queued at once, outside any plan. */
#ifndef DC_CVOPS_PREPROCESS_PIXELS_H
#define DC_CVOPS_PREPROCESS_PIXELS_H

#include "data/image/device_pixels.h"
#include "data/masks/mask.h"
#include "device/device.h"

/* Writes RGB without gaps, after the work on the pixels' stream. A size that is smaller than theirs
 * averages them, as dc_image_shrink does. */
void dc_gather_pixels(dc_device *device, uint8_t *to, int width, int height,
                      const dc_device_pixels *from);
/* Writes [count,height,width] as dc_mask_paste fills them, from `boxes` and from grids that lie one
 * after the other. */
void dc_paste_masks(dc_device *device, uint8_t *to, int count, int width, int height,
                    dc_mask_grid grids, const float *boxes);

#endif
