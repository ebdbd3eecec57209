#ifndef DC_CVOPS_PREPROCESS_PIXELS_KERNELS_H
#define DC_CVOPS_PREPROCESS_PIXELS_KERNELS_H

#include "autograd/core/each.h"
#include "data/image/device_pixels.h"
#include "data/masks/paste.h"

typedef struct {
    dc_device_pixels from;
    int width, height;
} dc_gather_attrs;

/* The first of the `length` pixels that go to the smaller image's pixel `index`. */
DC_HOST_DEVICE int dc_shrunk_from(int index, int count, int length) {
    return count == length ? index : (int)((int64_t)index * length / count);
}

DC_HOST_DEVICE void dc_gather_pixels_at(const dc_operands *o, const dc_gather_attrs *a, int i) {
    const dc_device_pixels *p = &a->from;
    const int x = i % a->width, y = i / a->width;
    const int left = dc_shrunk_from(x, a->width, p->width),
              right = dc_shrunk_from(x + 1, a->width, p->width);
    const int top = dc_shrunk_from(y, a->height, p->height),
              bottom = dc_shrunk_from(y + 1, a->height, p->height);
    const uint64_t count = (uint64_t)(right - left) * (bottom - top);
    for (int c = 0; c < 3; c++) {
        uint64_t sum = count / 2;
        for (int row = top; row < bottom; row++)
            for (int column = left; column < right; column++)
                sum +=
                    p->red[row * p->row_stride + column * p->pixel_stride + c * p->colour_stride];
        ((uint8_t *)o->out[0])[3 * (size_t)i + c] = (uint8_t)(count > 1 ? sum / count : sum);
    }
}

typedef struct {
    int width, height, rows, columns;
    float threshold;
} dc_paste_attrs;

/* From (grids, boxes). */
DC_HOST_DEVICE void dc_paste_masks_at(const dc_operands *o, const dc_paste_attrs *a, int i) {
    const int x = i % a->width, y = i / a->width % a->height, object = i / a->width / a->height;
    const float *box = dc_floats_in(o, 1) + 4 * object;
    uint8_t *pixel = (uint8_t *)o->out[0] + i;
    *pixel = 0;
    if (!(box[2] > box[0] && box[3] > box[1])) return;
    const dc_grid_axis across = dc_grid_axis_of(box[0], box[2], a->columns, a->width);
    const dc_grid_axis down = dc_grid_axis_of(box[1], box[3], a->rows, a->height);
    if (x < across.first || x >= across.end || y < down.first || y >= down.end) return;
    float right, lower;
    const int column = dc_grid_locate(&across, x, &right), row = dc_grid_locate(&down, y, &lower);
    const float *next = dc_floats_in(o, 0) + ((size_t)object * a->rows + row) * a->columns;
    const float above = row ? dc_grid_between(next - a->columns, a->columns, column, right) : 0;
    const float below = row < a->rows ? dc_grid_between(next, a->columns, column, right) : 0;
    *pixel = (1 - lower) * above + lower * below >= a->threshold;
}

DC_DECLARE_KERNELS(dc_gather_pixels);
DC_DECLARE_KERNELS(dc_paste_masks);

#endif
