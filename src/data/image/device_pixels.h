/* An image that a program holds in a device's memory. The host never reads it. */
#ifndef DC_DATA_IMAGE_DEVICE_PIXELS_H
#define DC_DATA_IMAGE_DEVICE_PIXELS_H

#include <stddef.h>
#include <stdint.h>

/* As dc_predictor_add_device_pixels takes it. */
typedef struct {
    const uint8_t *red; /* NULL if there is none */
    int width, height;
    ptrdiff_t row_stride, pixel_stride, colour_stride;
    void *stream;
} dc_device_pixels;

/* The part must lie within it. */
static inline dc_device_pixels dc_device_pixels_crop(dc_device_pixels p, int left, int top,
                                                     int width, int height) {
    p.red += top * p.row_stride + left * p.pixel_stride;
    p.width = width;
    p.height = height;
    return p;
}

#endif
