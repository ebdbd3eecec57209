#include "cvops/preprocess/pixels.h"

#include "autograd/core/op.h"
#include "cvops/preprocess/pixels_kernels.h"
#include "device/memory.h"

DC_DEFINE_EACH(dc_gather_pixels, dc_gather_attrs);
DC_DEFINE_EACH(dc_paste_masks, dc_paste_attrs);

void dc_gather_pixels(dc_device *device, uint8_t *to, int width, int height,
                      const dc_device_pixels *from) {
    static const dc_op op = {.name = "gather_pixels", DC_KERNELS(dc_gather_pixels)};
    const dc_gather_attrs a = {*from, width, height};
    dc_device_follow(device, from->stream);
    dc_launch_op(&op,
                 &(dc_launch){device, .out = {to}, .count = (int64_t)width * height, .attrs = &a});
}

void dc_paste_masks(dc_device *device, uint8_t *to, int count, int width, int height,
                    dc_mask_grid grids, const float *boxes) {
    static const dc_op op = {.name = "paste_masks", DC_KERNELS(dc_paste_masks)};
    const dc_paste_attrs a = {width, height, grids.rows, grids.columns, grids.threshold};
    const int64_t pixels = (int64_t)width * height, most = INT32_MAX / pixels; /* in a launch */
    for (int64_t first = 0; first < count; first += most)
        dc_launch_op(&op,
                     &(dc_launch){device,
                                  {grids.cells + first * a.rows * a.columns, boxes + 4 * first},
                                  {to + first * pixels},
                                  .count = DC_MIN(count - first, most) * pixels,
                                  .attrs = &a});
}
