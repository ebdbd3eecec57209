#include "engine/infer/tiler.h"

#include <stdlib.h>
#include <string.h>

#include "engine/infer/seams.h"

struct dc_tiler {
    dc_ctx *ctx;
    dc_setup setup; /* the caller's, without tiles */
    dc_tiling tiling;
    dc_inference *inference;
    void *results[DC_INFERENCE_DEPTH];
    dc_sample views[]; /* [the batch size] */
};

dc_tiler *dc_tiler_new(const dc_setup *setup) {
    const dc_split_settings *test = &setup->settings.test;
    dc_tiler *t = dc_alloc(setup->ctx, 1, sizeof *t + sizeof(dc_sample) * test->batch_size);
    if (!t) return NULL;
    t->ctx = setup->ctx;
    t->setup = *setup;
    t->tiling = setup->settings.tiling;
    t->setup.settings.tiling = (dc_tiling){0};
    size_t pixels = (size_t)t->tiling.size[0] * t->tiling.size[1];
    pixels = DC_MAX(pixels, (size_t)test->transform.long_side * test->transform.short_side);
    t->inference = dc_inference_new(&t->setup, 3 * pixels);
    if (t->inference) return t;
    free(t);
    return NULL;
}

void dc_tiler_free(dc_tiler *tiler) {
    if (!tiler) return;
    dc_inference_free(tiler->inference);
    for (int i = 0; i < tiler->setup.settings.test.batch_size; i++)
        dc_image_release(&tiler->views[i].image);
    for (int i = 0; i < DC_INFERENCE_DEPTH; i++) free(tiler->results[i]);
    free(tiler);
}

int64_t dc_tiler_plans_made(const dc_tiler *tiler) {
    return dc_inference_plans_made(tiler->inference);
}

static dc_geometry geometry_of(const dc_tiler *t, const dc_image *image) {
    return dc_transform_geometry(&t->setup.settings.test.transform, image->width, image->height, 0);
}

static void queue_views(dc_tiler *t, int count) {
    if (!dc_ok(t->ctx)) return;
    for (int i = 0; i < count; i++) t->views[i].geometry = geometry_of(t, &t->views[i].image);
    dc_inference_queue(t->inference, (dc_batch){t->views, count});
}

/* A view of pixels on the device is only described here, and made when it is sent. */
static void describe_view(dc_tiler *t, dc_sample *view, dc_device_pixels pixels, int width,
                          int height) {
    if (dc_image_reserve(t->ctx, &view->image, "a tile", width, height)) view->on_device = pixels;
}

static void crop(dc_tiler *t, dc_sample *view, const dc_sample *whole, int left, int top, int width,
                 int height) {
    view->on_device.red = NULL;
    if (whole->on_device.red)
        describe_view(t, view, dc_device_pixels_crop(whole->on_device, left, top, width, height),
                      width, height);
    else
        dc_image_crop(t->ctx, &view->image, &whole->image, left, top, width, height);
}

/* Each returns how many views it queued. */

static int queue_tiles(dc_tiler *t, const dc_sample *whole, dc_tile_grid g, int first) {
    const int count = DC_MIN(t->setup.settings.test.batch_size, dc_tile_count(g) - first);
    for (int i = 0; i < count; i++)
        crop(t, &t->views[i], whole, dc_tile_start(g.across, (first + i) % g.across.count),
             dc_tile_start(g.down, (first + i) / g.across.count), g.across.side, g.down.side);
    queue_views(t, count);
    return count;
}

/* It is shrunk first, since the device need not have room for it. */
static int queue_whole(dc_tiler *t, const dc_sample *whole) {
    const dc_image *image = &whole->image;
    const dc_geometry g = geometry_of(t, image);
    const int width = DC_MIN(g.resized_width, image->width);
    const int height = DC_MIN(g.resized_height, image->height);
    t->views->on_device.red = NULL;
    if (whole->on_device.red)
        describe_view(t, t->views, whole->on_device, width, height);
    else
        dc_image_shrink(t->ctx, &t->views->image, image, width, height);
    queue_views(t, 1);
    return 1;
}

static void detect(dc_tiler *t, const dc_sample *whole, dc_sightings *found) {
    found->tiles = dc_tile_grid_of(&t->tiling, whole->image.width, whole->image.height);
    const int tiles = dc_tile_count(found->tiles);
    const int views = tiles + (tiles > 1 && t->tiling.whole_image);
    for (int queued = 0, taken = 0; taken < views && dc_ok(t->ctx);) {
        if (queued < views && dc_inference_waiting(t->inference) < DC_INFERENCE_DEPTH) {
            queued += queued < tiles ? queue_tiles(t, whole, found->tiles, queued)
                                     : queue_whole(t, whole);
            continue;
        }
        const dc_predictions p = dc_inference_take(t->inference);
        for (int i = 0; i < p.images; i++) dc_sightings_add(t->ctx, found, taken++, &p, i);
    }
    dc_sightings_join(t->ctx, found);
}

static dc_predictions pack(dc_tiler *t, const dc_sightings *found, int images, int slot) {
    dc_predictions p = {images, 1, .grids = found->shape};
    for (int i = 0; i < images; i++) p.capacity = DC_MAX(p.capacity, found[i].count);
    const size_t places = (size_t)images * p.capacity;
    const size_t cells = (size_t)p.grids.rows * p.grids.columns;
    free(t->results[slot]);
    float *boxes = t->results[slot] =
        dc_alloc(t->ctx, places, sizeof(float) * (4 + 1 + cells) + sizeof(int32_t[2]));
    if (!boxes) return (dc_predictions){0};
    float *scores = boxes + 4 * places, *grids = scores + places;
    int32_t *labels = (void *)(grids + cells * places), *counts = labels + places;
    for (int image = 0; image < images; image++) {
        counts[image] = found[image].count;
        for (int i = 0; i < counts[image]; i++) {
            const dc_sighting *one = &found[image].items[i];
            const size_t at = (size_t)image * p.capacity + i;
            memcpy(boxes + 4 * at, &one->box, sizeof one->box);
            scores[at] = one->score;
            labels[at] = one->label;
            if (cells)
                memcpy(grids + at * cells, found[image].cells + one->grid * cells,
                       sizeof(float) * cells);
        }
    }
    p.grids.cells = cells ? grids : NULL;
    return (dc_predictions){images, p.capacity, counts, labels, boxes, scores, .grids = p.grids};
}

dc_predictions dc_tiler_detect(dc_tiler *tiler, dc_batch batch, int slot) {
    dc_sightings *found = dc_alloc(tiler->ctx, batch.count, sizeof *found);
    if (!found) return (dc_predictions){0};
    for (int i = 0; i < batch.count; i++) detect(tiler, &batch.samples[i], &found[i]);
    dc_predictions p = {0};
    if (dc_ok(tiler->ctx)) p = pack(tiler, found, batch.count, slot);
    for (int i = 0; i < batch.count; i++) dc_sightings_release(&found[i]);
    free(found);
    return p;
}
