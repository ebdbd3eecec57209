#include "engine/infer/seams.h"

#include <stdlib.h>
#include <string.h>

enum { REACH = 3 };                     /* no tile overlaps one that is further along than this */
static const float same_iou = 0.5f;     /* within the area that both tiles show */
static const float edge_margin = 0.01f; /* of a tile's side: a box that ends in it is cut there */

static size_t cells_of(const dc_sightings *s) {
    return (size_t)s->shape.rows * s->shape.columns;
}

static dc_box area_of(dc_tile_grid g, int tile) {
    if (tile == dc_tile_count(g))
        return (dc_box){0, 0, (float)g.across.length, (float)g.down.length};
    const int x = dc_tile_start(g.across, tile % g.across.count);
    const int y = dc_tile_start(g.down, tile / g.across.count);
    return (dc_box){(float)x, (float)y, (float)(x + g.across.side), (float)(y + g.down.side)};
}

static float margin_of(dc_tile_axis a) {
    return fmaxf(edge_margin * (float)a.side, 1.5f);
}

/* One axis of a box in a tile. An end at the image's own edge is not cut. */
typedef struct {
    bool before, after;
    bool is_sliver; /* it lies within the next tile, which sees past the cut */
} cut;

static cut cut_along(dc_tile_axis a, int index, float low, float high) {
    const float start = (float)dc_tile_start(a, index), side = (float)a.side, margin = margin_of(a);
    cut c = {index > 0 && low < start + margin, index < a.count - 1 && high > start + side - margin,
             false};
    c.is_sliver = (c.before && high < (float)dc_tile_start(a, index - 1) + side - 2 * margin) ||
                  (c.after && low > (float)dc_tile_start(a, index + 1) + 2 * margin);
    return c;
}

typedef struct {
    cut x, y;
} cuts;

static cuts cuts_of(dc_tile_grid g, int tile, dc_box b) {
    if (tile == dc_tile_count(g)) return (cuts){0};
    return (cuts){cut_along(g.across, tile % g.across.count, b.x1, b.x2),
                  cut_along(g.down, tile / g.across.count, b.y1, b.y2)};
}

static bool is_cut(cuts c) {
    return c.x.before || c.x.after || c.y.before || c.y.after;
}

/* Tiles are taken to reach a little further, so that even those that share nothing meet. */
static dc_box reach_of(dc_tile_grid g, int tile) {
    const dc_box area = area_of(g, tile);
    const float x = margin_of(g.across), y = margin_of(g.down);
    return (dc_box){area.x1 - x, area.y1 - y, area.x2 + x, area.y2 + y};
}

/* A cut box goes on to the end of its tile's reach. */
static dc_box extent_of(dc_tile_grid g, int tile, dc_box b) {
    const cuts c = cuts_of(g, tile, b);
    const dc_box reach = reach_of(g, tile);
    return (dc_box){c.x.before ? reach.x1 : b.x1, c.y.before ? reach.y1 : b.y1,
                    c.x.after ? reach.x2 : b.x2, c.y.after ? reach.y2 : b.y2};
}

/* Some tile has all of a box that is no larger than what tiles share, and at a finer scale. */
static bool is_seen_better(dc_tile_grid g, int tile, dc_box b) {
    const cuts c = cuts_of(g, tile, b);
    if (tile < dc_tile_count(g)) return c.x.is_sliver || c.y.is_sliver;
    return (g.across.count == 1 || b.x2 - b.x1 <= (float)g.across.shared) &&
           (g.down.count == 1 || b.y2 - b.y1 <= (float)g.down.shared);
}

/* Returns the new grid's cells, or NULL with an error. It moves the others. */
static float *add_grid(dc_ctx *ctx, dc_sightings *s) {
    if (!dc_grow(ctx, &s->cells, &s->cell_capacity, (s->grid_count + 1) * cells_of(s),
                 sizeof(float)))
        return NULL;
    return s->cells + s->grid_count++ * cells_of(s);
}

void dc_sightings_add(dc_ctx *ctx, dc_sightings *s, int tile, const dc_predictions *p, int image) {
    const dc_box area = area_of(s->tiles, tile);
    const float scale_x = (area.x2 - area.x1) / (float)p->size[2 * image];
    const float scale_y = (area.y2 - area.y1) / (float)p->size[2 * image + 1];
    s->shape = (dc_mask_grid){NULL, p->grids.rows, p->grids.columns, p->grids.threshold};
    for (int i = image * p->capacity; i < image * p->capacity + p->count[image]; i++) {
        const float *b = p->xyxy + 4 * i;
        const dc_box box = {area.x1 + b[0] * scale_x, area.y1 + b[1] * scale_y,
                            fminf(area.x1 + b[2] * scale_x, area.x2),
                            fminf(area.y1 + b[3] * scale_y, area.y2)};
        if (dc_box_is_empty(box) || is_seen_better(s->tiles, tile, box)) continue;
        if (!dc_grow(ctx, &s->items, &s->capacity, (size_t)s->count + 1, sizeof *s->items)) return;
        s->items[s->count++] = (dc_sighting){
            box, extent_of(s->tiles, tile, box), p->score[i], p->label[i], tile, s->grid_count};
        float *cells = cells_of(s) ? add_grid(ctx, s) : NULL;
        if (cells) memcpy(cells, p->grids.cells + i * cells_of(s), sizeof(float) * cells_of(s));
    }
}

/* An object has at most one sighting from each tile. It starts with the best one that is left, and
 * takes in those that match any of its own. */
typedef struct {
    dc_sightings *s;
    int *first;     /* [tiles + 2]: each tile's first sighting */
    int *last_seen; /* [tiles + 1]: the last object that has a sighting from each tile, from 1 */
    bool *is_taken;
    int *members, member_count; /* of the object at hand */
    int object;
} joiner;

static dc_box shared_by(dc_box a, dc_box b) {
    return (dc_box){fmaxf(a.x1, b.x1), fmaxf(a.y1, b.y1), fminf(a.x2, b.x2), fminf(a.y2, b.y2)};
}

static void take(joiner *j, int sighting) {
    j->is_taken[sighting] = true;
    j->last_seen[j->s->items[sighting].tile] = j->object;
    j->members[j->member_count++] = sighting;
}

/* Takes a tile's best sighting of the same thing, if it has one. */
static void search(joiner *j, const dc_sighting *own, int tile) {
    const dc_box in_reach = shared_by(own->extent, reach_of(j->s->tiles, tile));
    if (j->last_seen[tile] == j->object || dc_box_is_empty(in_reach)) return;
    const dc_box own_reach = reach_of(j->s->tiles, own->tile);
    for (int i = j->first[tile]; i < j->first[tile + 1]; i++) {
        const dc_sighting *other = &j->s->items[i];
        if (j->is_taken[i] || other->label != own->label ||
            !dc_box_touches(in_reach, other->extent) ||
            !dc_box_iou_exceeds(in_reach, shared_by(other->extent, own_reach), same_iou))
            continue;
        take(j, i);
        return;
    }
}

static void search_around(joiner *j, const dc_sighting *own) {
    const dc_tile_grid g = j->s->tiles;
    const int whole = dc_tile_count(g), reach = own->tile == whole ? whole : REACH;
    const int row = own->tile / g.across.count, column = own->tile % g.across.count;
    for (int y = DC_MAX(row - reach, 0); y < DC_MIN(row + reach + 1, g.down.count); y++)
        for (int x = DC_MAX(column - reach, 0); x < DC_MIN(column + reach + 1, g.across.count); x++)
            search(j, own, y * g.across.count + x);
    search(j, own, whole);
}

static float cell_at(const dc_sightings *s, const dc_sighting *one, float x, float y) {
    const dc_box b = one->box;
    const int column = (int)floorf((x - b.x1) / (b.x2 - b.x1) * (float)s->shape.columns);
    const int row = (int)floorf((y - b.y1) / (b.y2 - b.y1) * (float)s->shape.rows);
    if (column < 0 || column >= s->shape.columns || row < 0 || row >= s->shape.rows) return 0;
    return s->cells[one->grid * cells_of(s) + (size_t)row * s->shape.columns + column];
}

/* A grid over the whole box, with the most that any part says of each cell. */
static int join_grids(dc_ctx *ctx, const joiner *j, dc_box b) {
    dc_sightings *s = j->s;
    const int rows = s->shape.rows, columns = s->shape.columns;
    float *cells = cells_of(s) ? add_grid(ctx, s) : NULL;
    for (int i = 0; cells && i < rows * columns; i++) {
        const int row = i / columns, column = i % columns;
        const float x = b.x1 + (b.x2 - b.x1) * ((float)column + 0.5f) / (float)columns;
        const float y = b.y1 + (b.y2 - b.y1) * ((float)row + 0.5f) / (float)rows;
        cells[i] = 0;
        for (int m = 0; m < j->member_count; m++)
            cells[i] = fmaxf(cells[i], cell_at(s, &s->items[j->members[m]], x, y));
    }
    return s->grid_count - 1;
}

/* The best sighting whose tile shows all of the object, or else all the parts together. */
static dc_sighting object_of(dc_ctx *ctx, const joiner *j) {
    const dc_sighting *items = j->s->items, *best = NULL;
    dc_sighting all = items[j->members[0]];
    if (j->member_count == 1) return all;
    for (int m = 1; m < j->member_count; m++) {
        const dc_box b = items[j->members[m]].box;
        all.box = (dc_box){fminf(all.box.x1, b.x1), fminf(all.box.y1, b.y1),
                           fmaxf(all.box.x2, b.x2), fmaxf(all.box.y2, b.y2)};
    }
    for (int m = 0; m < j->member_count; m++) {
        const dc_sighting *one = &items[j->members[m]];
        if (!is_cut(cuts_of(j->s->tiles, one->tile, all.box)) &&
            (!best || one->score > best->score))
            best = one;
    }
    all.grid = best ? best->grid : join_grids(ctx, j, all.box);
    if (best) all.box = best->box;
    return all;
}

static int best_first(const void *left, const void *right) {
    const dc_sighting *a = *(const dc_sighting *const *)left,
                      *b = *(const dc_sighting *const *)right;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    return (a > b) - (a < b);
}

static void join_all(dc_ctx *ctx, joiner *j, const dc_sighting **order, dc_sighting *objects) {
    const dc_sightings *s = j->s;
    for (int i = 0; i < s->count; i++) {
        order[i] = &s->items[i];
        j->first[s->items[i].tile + 1]++;
    }
    for (int tile = 0; tile <= dc_tile_count(s->tiles); tile++)
        j->first[tile + 1] += j->first[tile];
    qsort(order, s->count, sizeof(dc_sighting *), best_first);
    for (int i = 0; i < s->count; i++) {
        if (j->is_taken[order[i] - s->items]) continue;
        j->object++;
        j->member_count = 0;
        take(j, (int)(order[i] - s->items));
        for (int m = 0; m < j->member_count; m++) search_around(j, &s->items[j->members[m]]);
        objects[j->object - 1] = object_of(ctx, j);
    }
}

void dc_sightings_join(dc_ctx *ctx, dc_sightings *s) {
    const size_t tiles = (size_t)dc_tile_count(s->tiles) + 2;
    joiner j = {s, dc_alloc(ctx, tiles, sizeof(int)), dc_alloc(ctx, tiles, sizeof(int)),
                dc_alloc(ctx, s->count, sizeof(bool)),
                .members = dc_alloc(ctx, tiles, sizeof(int))};
    const dc_sighting **order = dc_alloc(ctx, s->count, sizeof(dc_sighting *));
    dc_sighting *objects = dc_alloc(ctx, s->count, sizeof *objects);
    if (dc_ok(ctx)) join_all(ctx, &j, order, objects);
    free(s->items);
    s->items = objects;
    s->capacity = s->count = j.object;
    free(order);
    free(j.first);
    free(j.last_seen);
    free(j.is_taken);
    free(j.members);
}

void dc_sightings_release(dc_sightings *s) {
    free(s->items);
    free(s->cells);
    *s = (dc_sightings){0};
}
