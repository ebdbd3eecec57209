#include "data/dataset/tiles.h"

#include <math.h>
#include <stdlib.h>

enum { FILLED_FOR_EACH_EMPTY = 4 };

typedef struct {
    dc_ctx *ctx;
    const dc_dataset *whole;
    dc_dataset *set;
    size_t image_capacity, object_capacity;
    dc_object *row; /* the targets of the row of tiles at hand, cut to it */
    size_t row_capacity;
} cutter;

/* Cuts a side of a box to a tile, and returns whether enough is left to tell the object by: a
 * quarter of that side, or an eighth of the tile's. */
static bool cut_side(double *start, double *size, dc_tile_axis axis, int index) {
    const double low = fmax(*start, 0), high = fmin(*start + *size, axis.length);
    const int first = dc_tile_start(axis, index);
    *start = fmax(low - first, 0);
    *size = fmin(high - first, axis.side) - *start;
    return *size > 0 && *size >= fmin((high - low) / 4, axis.side / 8.0);
}

static void add_tile(cutter *c, const dc_dataset_image *whole, dc_tile_grid grid, int column,
                     int row, int in_row) {
    dc_dataset *set = c->set;
    if (!dc_grow(c->ctx, &set->images, &c->image_capacity, (size_t)set->image_count + 1,
                 sizeof *set->images))
        return;
    dc_dataset_image *tile = &set->images[set->image_count++];
    *tile = *whole;
    tile->whole = whole;
    tile->left = dc_tile_start(grid.across, column);
    tile->top = dc_tile_start(grid.down, row);
    tile->width = grid.across.side;
    tile->height = grid.down.side;
    tile->first_object = set->object_count;
    for (int i = 0; i < in_row; i++) {
        dc_object o = c->row[i];
        if (cut_side(&o.x, &o.w, grid.across, column) &&
            dc_grow(c->ctx, &set->objects, &c->object_capacity, (size_t)set->object_count + 1,
                    sizeof o))
            set->objects[set->object_count++] = o;
    }
    tile->object_count = set->object_count - tile->first_object;
}

static void cut_image(cutter *c, const dc_dataset_image *image, const dc_tiling *tiling) {
    const dc_tile_grid grid = dc_tile_grid_of(tiling, image->width, image->height);
    if (!dc_grow(c->ctx, &c->row, &c->row_capacity, (size_t)image->object_count + 1,
                 sizeof *c->row))
        return;
    for (int row = 0; row < grid.down.count && dc_ok(c->ctx); row++) {
        int count = 0;
        for (int i = 0; i < image->object_count; i++) {
            dc_object o = c->whole->objects[image->first_object + i];
            if (dc_is_target(image, &o) && cut_side(&o.y, &o.h, grid.down, row))
                c->row[count++] = o;
        }
        for (int column = 0; column < grid.across.count; column++)
            add_tile(c, image, grid, column, row, count);
    }
}

/* Detection meets every empty tile, so training must see some, but they would be most of it. */
static void thin_out_empty(dc_dataset *set) {
    int64_t empty = 0, seen = 0;
    for (int i = 0; i < set->image_count; i++) empty += !set->images[i].object_count;
    const int64_t wanted = (set->image_count - empty) / FILLED_FOR_EACH_EMPTY;
    if (empty <= wanted) return;
    int kept = 0;
    for (int i = 0; i < set->image_count; i++)
        if (set->images[i].object_count || ++seen * wanted % empty < wanted)
            set->images[kept++] = set->images[i];
    set->image_count = kept;
}

dc_dataset *dc_tiles_new(dc_ctx *ctx, const dc_dataset *whole, const dc_selection *selection,
                         const dc_tiling *tiling, bool keep_empty) {
    dc_dataset *set = dc_ok(ctx) ? dc_alloc(ctx, 1, sizeof *set) : NULL;
    if (!set) return NULL;
    *set = (dc_dataset){.source = whole->source,
                        .classes = whole->classes,
                        .class_count = whole->class_count,
                        .masks = whole->masks,
                        .mask_count = whole->mask_count,
                        .skip_bad_images = whole->skip_bad_images,
                        .cache = dc_tile_cache_new(ctx, whole, (size_t)tiling->cache_mib << 20)};
    cutter c = {ctx, whole, .set = set};
    for (int i = 0; i < (selection ? selection->count : whole->image_count) && dc_ok(ctx); i++)
        cut_image(&c, &whole->images[selection ? selection->indices[i] : i], tiling);
    free(c.row);
    set->source_boxes = set->object_count;
    if (!keep_empty) thin_out_empty(set);
    if (dc_ok(ctx)) return set;
    dc_tiles_free(set);
    return NULL;
}

void dc_tiles_free(dc_dataset *tiles) {
    if (!tiles) return;
    dc_tile_cache_free(tiles->cache);
    free(tiles->images);
    free(tiles->objects);
    free(tiles);
}
