#include "data/masks/paste.h"

#include "data/masks/mask.h"

static void paste_column(dc_ctx *ctx, dc_mask *mask, const dc_mask_grid *g,
                         const dc_grid_axis *across, const dc_grid_axis *down, int x) {
    float share, line[DC_MAX_GRID_SIDE + 2] = {0};
    int column = dc_grid_locate(across, x, &share);
    for (int row = 1; row <= g->rows; row++)
        line[row] = dc_grid_between(g->cells + (row - 1) * g->columns, g->columns, column, share);
    uint32_t start = (uint32_t)x * mask->height;
    bool inside = false;
    for (int y = down->first; y < down->end; y++) {
        int row = dc_grid_locate(down, y, &share);
        if (((1 - share) * line[row] + share * line[row + 1] >= g->threshold) == inside) continue;
        inside = !inside;
        dc_mask_toggle(ctx, mask, start + y);
    }
    if (inside) dc_mask_toggle(ctx, mask, start + down->end);
}

dc_status dc_mask_paste(dc_ctx *ctx, dc_mask *mask, const dc_mask_grid *grid, const float box[4]) {
    if (!(box[2] > box[0] && box[3] > box[1])) return dc_ctx_status(ctx);
    const dc_grid_axis across = dc_grid_axis_of(box[0], box[2], grid->columns, mask->width);
    const dc_grid_axis down = dc_grid_axis_of(box[1], box[3], grid->rows, mask->height);
    for (int x = across.first; x < across.end && dc_ok(ctx); x++)
        paste_column(ctx, mask, grid, &across, &down, x);
    return dc_ctx_status(ctx);
}
