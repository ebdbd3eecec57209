#include "data/masks/mask.h"

#include <math.h>

/* The grid along one axis of the image. With a cell of zeros at each end, its cells count from 1.
 */
typedef struct {
    int first, end; /* the pixels that lie between the middles of those two */
    int cells;
    float low, scale;
} axis;

static axis axis_of(float low, float high, int cells, int pixels) {
    float half_cell = (high - low) / (float)(2 * cells);
    return (axis){(int)fminf(fmaxf(ceilf(low - half_cell - 0.5f), 0), (float)pixels),
                  (int)fminf(fmaxf(ceilf(high + half_cell - 0.5f), 0), (float)pixels), cells, low,
                  (float)cells / (high - low)};
}

/* Returns the cell before a pixel's middle, and gives the next one's share. */
static int locate(const axis *a, int pixel, float *share) {
    float at = ((float)pixel + 0.5f - a->low) * a->scale + 0.5f;
    int cell = at > 0 ? (int)DC_MIN(at, (float)a->cells) : 0;
    *share = at - (float)cell;
    return cell;
}

static float cell_at(const dc_mask_grid *g, int row, int column) {
    return column < 1 || column > g->columns ? 0 : g->cells[(row - 1) * g->columns + column - 1];
}

static void paste_column(dc_ctx *ctx, dc_mask *mask, const dc_mask_grid *g, const axis *across,
                         const axis *down, int x) {
    float share, line[DC_MAX_GRID_SIDE + 2] = {0};
    int column = locate(across, x, &share);
    for (int row = 1; row <= g->rows; row++)
        line[row] = (1 - share) * cell_at(g, row, column) + share * cell_at(g, row, column + 1);
    uint32_t start = (uint32_t)x * mask->height;
    bool inside = false;
    for (int y = down->first; y < down->end; y++) {
        int row = locate(down, y, &share);
        if (((1 - share) * line[row] + share * line[row + 1] >= g->threshold) == inside) continue;
        inside = !inside;
        dc_mask_toggle(ctx, mask, start + y);
    }
    if (inside) dc_mask_toggle(ctx, mask, start + down->end);
}

dc_status dc_mask_paste(dc_ctx *ctx, dc_mask *mask, const dc_mask_grid *grid, const float box[4]) {
    if (!(box[2] > box[0] && box[3] > box[1])) return dc_ctx_status(ctx);
    const axis across = axis_of(box[0], box[2], grid->columns, mask->width);
    const axis down = axis_of(box[1], box[3], grid->rows, mask->height);
    for (int x = across.first; x < across.end && dc_ok(ctx); x++)
        paste_column(ctx, mask, grid, &across, &down, x);
    return dc_ctx_status(ctx);
}
