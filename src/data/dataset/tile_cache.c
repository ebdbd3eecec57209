/* Tiles are read in a random order, for which no eviction does better than none. So the images that
 * are met first stay, until the room is spent. Others are decoded for each tile. */
#include <stdlib.h>

#include "data/dataset/tiles.h"

#include "base/os/thread.h"

/* Of the images that threads are decoding at once. A larger one is decoded alone. */
#define MOST_BYTES_UNDER_WAY ((size_t)1 << 30)

typedef enum { ABSENT, DECODING, KEPT } entry_state;

typedef struct {
    entry_state state;
    dc_image pixels;
} entry;

struct dc_tile_cache {
    const dc_dataset *whole;
    size_t room;
    dc_mutex lock; /* guards what follows, but for the pixels */
    dc_condition changed;
    size_t used, under_way;
    entry entries[];
};

dc_tile_cache *dc_tile_cache_new(dc_ctx *ctx, const dc_dataset *whole, size_t room) {
    dc_tile_cache *c = dc_alloc(ctx, 1, sizeof *c + sizeof(entry) * whole->image_count);
    if (!c) return NULL;
    c->whole = whole;
    c->room = room;
    dc_mutex_init(&c->lock);
    dc_condition_init(&c->changed);
    return c;
}

void dc_tile_cache_free(dc_tile_cache *cache) {
    if (!cache) return;
    for (int i = 0; i < cache->whole->image_count; i++) dc_image_release(&cache->entries[i].pixels);
    free(cache);
}

/* Memory was reserved for the size that the image had when it was checked. */
static dc_status read_whole(dc_ctx *ctx, const dc_dataset_image *image, dc_image *pixels,
                            dc_image_info *info) {
    if (dc_image_read_with(ctx, pixels, image->path, image->decoding, info) == DC_OK &&
        image->width && (pixels->width != image->width || pixels->height != image->height))
        dc_fail(ctx, DC_ERR_DATA, "%s: it is now %d x %d, but was %d x %d", image->path,
                pixels->width, pixels->height, image->width, image->height);
    return dc_ctx_status(ctx);
}

/* Waits until the image is there, or this thread may decode it. Returns KEPT if it is there,
 * DECODING if it is to be kept, and ABSENT if it is for one tile alone. */
static entry_state claim(dc_tile_cache *c, entry *e, size_t size) {
    dc_mutex_lock(&c->lock);
    while (e->state == DECODING ||
           (e->state == ABSENT && c->under_way && c->under_way + size > MOST_BYTES_UNDER_WAY))
        dc_condition_wait(&c->changed, &c->lock);
    if (e->state == ABSENT) c->under_way += size;
    if (e->state == ABSENT && c->used + size <= c->room) {
        e->state = DECODING;
        c->used += size;
    }
    const entry_state state = e->state;
    dc_mutex_unlock(&c->lock);
    return state;
}

/* `kept` is the entry that was being decoded, if any. */
static void finish(dc_tile_cache *c, entry *kept, size_t size, bool succeeded) {
    if (kept && !succeeded) dc_image_release(&kept->pixels);
    dc_mutex_lock(&c->lock);
    c->under_way -= size;
    if (kept) kept->state = succeeded ? KEPT : ABSENT;
    if (kept && !succeeded) c->used -= size;
    dc_condition_broadcast(&c->changed);
    dc_mutex_unlock(&c->lock);
}

static dc_status read_tile(dc_ctx *ctx, dc_tile_cache *c, const dc_dataset_image *tile,
                           dc_image *pixels) {
    entry *e = &c->entries[tile->whole - c->whole->images];
    const size_t size = (size_t)tile->whole->width * tile->whole->height * 3;
    const entry_state state = claim(c, e, size);
    dc_image passing = {0}, *whole = state == ABSENT ? &passing : &e->pixels;
    const bool is_read = state == KEPT || read_whole(ctx, tile->whole, whole, NULL) == DC_OK;
    if (is_read)
        dc_image_crop(ctx, pixels, whole, tile->left, tile->top, tile->width, tile->height);
    dc_image_release(&passing);
    if (state != KEPT) finish(c, state == DECODING ? e : NULL, size, is_read);
    return dc_ctx_status(ctx);
}

dc_status dc_dataset_read_pixels(dc_ctx *ctx, const dc_dataset *set, const dc_dataset_image *image,
                                 dc_image *pixels, dc_image_info *info) {
    return image->whole ? read_tile(ctx, set->cache, image, pixels)
                        : read_whole(ctx, image, pixels, info);
}
