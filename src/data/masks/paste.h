/* Where an image's pixels lie on a mask's grid, written once for the CPU and the GPU. */
#ifndef DC_DATA_MASKS_PASTE_H
#define DC_DATA_MASKS_PASTE_H

#include <math.h>

#include "base/macros.h"

/* The grid along one axis of the image. With a cell of zeros at each end, its cells count from 1.
 */
typedef struct {
    int first, end; /* the pixels that lie between the middles of those two */
    int cells;
    float low, scale;
} dc_grid_axis;

DC_HOST_DEVICE dc_grid_axis dc_grid_axis_of(float low, float high, int cells, int pixels) {
    float half_cell = (high - low) / (float)(2 * cells);
    dc_grid_axis a = {(int)fminf(fmaxf(ceilf(low - half_cell - 0.5f), 0), (float)pixels),
                      (int)fminf(fmaxf(ceilf(high + half_cell - 0.5f), 0), (float)pixels), cells,
                      low, (float)cells / (high - low)};
    return a;
}

/* Returns the cell before a pixel's middle, and gives the next one's share. */
DC_HOST_DEVICE int dc_grid_locate(const dc_grid_axis *a, int pixel, float *share) {
    float at = ((float)pixel + 0.5f - a->low) * a->scale + 0.5f;
    int cell = at > 0 ? (int)DC_MIN(at, (float)a->cells) : 0;
    *share = at - (float)cell;
    return cell;
}

/* A row's value between a column and the next. */
DC_HOST_DEVICE float dc_grid_between(const float *row, int columns, int column, float share) {
    return (1 - share) * (column < 1 ? 0 : row[column - 1]) +
           share * (column < columns ? row[column] : 0);
}

#endif
