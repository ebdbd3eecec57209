#ifndef DC_NN_POOL_RESAMPLE_KERNELS_H
#define DC_NN_POOL_RESAMPLE_KERNELS_H

#include <math.h>

#include "autograd/core/launch.h"

typedef struct {
    int size, stride, pad;
} dc_window;

typedef struct {
    int height, width, channels;
} dc_map;

typedef struct {
    int image, y, x;
} dc_pixel;

/* From `begin` up to, and without, `end`. */
typedef struct {
    int begin, end;
} dc_span;

static inline dc_map dc_map_of(dc_spec spec) {
    dc_map map = {spec.dim[1], spec.dim[2], spec.dim[3]};
    return map;
}

DC_HOST_DEVICE dc_pixel dc_pixel_at(dc_map map, unsigned index) {
    unsigned row = index / map.width;
    dc_pixel pixel = {(int)(row / map.height), (int)(row % map.height), (int)(index % map.width)};
    return pixel;
}

DC_HOST_DEVICE int dc_map_offset(dc_map map, int image, int y, int x) {
    return ((image * map.height + y) * map.width + x) * map.channels;
}

/* Along one axis: the coarse index that a fine one copies, and the fine ones that copy a coarse. */
DC_HOST_DEVICE int dc_nearest(int index, int fine, int coarse) {
    return index * coarse / fine;
}

DC_HOST_DEVICE dc_span dc_nearest_copies(int index, int fine, int coarse) {
    dc_span span = {DC_CEIL_DIV(index * fine, coarse), DC_CEIL_DIV((index + 1) * fine, coarse)};
    return span;
}

/* Along one axis: the inputs that a window covers, and the windows that cover an input. */
DC_HOST_DEVICE dc_span dc_window_inputs(dc_window w, int index, int inputs) {
    int start = index * w.stride - w.pad;
    dc_span span = {DC_MAX(start, 0), DC_MIN(start + w.size, inputs)};
    return span;
}

DC_HOST_DEVICE dc_span dc_windows_over(dc_window w, int index, int windows) {
    dc_span span = {DC_MAX(index + w.pad - w.size + w.stride, 0) / w.stride,
                    DC_MIN((index + w.pad) / w.stride + 1, windows)};
    return span;
}

/* Whether a value takes the place of a window's maximum so far. As in PyTorch, a NaN always does.
 */
DC_HOST_DEVICE bool dc_exceeds(float value, float maximum) {
    return value > maximum || isnan(value);
}

DC_DECLARE_KERNELS(dc_subsample);          /* x */
DC_DECLARE_KERNELS(dc_subsample_grad);     /* (dx so far, dy) */
DC_DECLARE_KERNELS(dc_add_upsampled);      /* (fine, coarse) */
DC_DECLARE_KERNELS(dc_add_upsampled_grad); /* (dcoarse so far, dy) */
DC_DECLARE_KERNELS(dc_max_pool);           /* x */
DC_DECLARE_KERNELS(dc_max_pool_grad);      /* (x, dy) */

#endif
