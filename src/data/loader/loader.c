/* Samples pass through a ring of slots, whose buffers are reused. Sample n, counted from the start
 * position, lives in slot n % slot_count, so order does not depend on which worker is quicker. */
#include "data/loader/loader.h"

#include <stdlib.h>
#include <string.h>

#include "base/os/thread.h"
#include "base/random.h"
#include "data/dataset/tiles.h"

enum { SAMPLES_AHEAD_PER_WORKER = 4, MOST_BYTES_AHEAD = 1 << 30, MOST_LOST_IN_A_ROW = 8 };

typedef struct {
    dc_ctx *ctx; /* holds the sample's error until its turn comes */
    size_t box_capacity, label_capacity;
    bool ready;
    int image_count, indices[DC_MOSAIC_IMAGES];
    bool is_blank[DC_MOSAIC_IMAGES];
    dc_held_error loss[DC_MOSAIC_IMAGES]; /* why each is blank */
} slot;

struct dc_loader {
    const dc_dataset *set;
    dc_loader_options options;
    dc_sample *samples; /* [slot_count]; whole batches, so that each is contiguous */
    slot *slots;        /* [slot_count] */
    int slot_count, sample_count;
    dc_thread *workers;
    int worker_count;
    int lost, lost_in_a_row; /* images for which a blank one stood in */

    dc_mutex lock; /* guards what follows, and each slot's `ready` */
    dc_condition has_room, has_sample;
    int claimed;   /* samples that a worker has begun */
    int delivered; /* samples handed to the caller */
    int released;  /* samples that the caller is done with */
    bool stopping;
};

static void add_piece_targets(const dc_loader *loader, dc_sample *sample, const slot *s, int piece,
                              bool with_masks) {
    const dc_dataset *set = loader->set;
    const dc_dataset_image *image = &set->images[s->indices[piece]];
    const dc_mosaic *mosaic = sample->mosaic.on ? &loader->options.transform.mosaic : NULL;
    const dc_geometry *g = mosaic ? &sample->mosaic.pieces[piece] : &sample->geometry;
    for (int i = 0; i < image->object_count; i++) {
        const dc_object *o = &set->objects[image->first_object + i];
        float *box = &sample->boxes[4 * sample->target_count];
        if (!dc_is_target(image, o) ||
            !(mosaic ? dc_mosaic_object(mosaic, g, o, box) : dc_transform_object(g, o, box)))
            continue;
        if (with_masks && dc_object_mask(s->ctx, set, image, o, &sample->masks.source) == DC_OK)
            dc_bitmaps_add(s->ctx, &sample->masks, sample->target_count, g);
        sample->labels[sample->target_count++] = o->label;
    }
}

static void add_targets(const dc_loader *loader, dc_sample *sample, slot *s) {
    bool with_masks = loader->set->mask_count && !loader->options.skip_masks;
    int objects = 0;
    for (int i = 0; i < s->image_count; i++)
        objects += loader->set->images[s->indices[i]].object_count;
    size_t room = DC_MAX(objects, 1);
    sample->target_count = 0;
    if (!dc_grow(s->ctx, &sample->boxes, &s->box_capacity, room, sizeof(float[4])) ||
        !dc_grow(s->ctx, &sample->labels, &s->label_capacity, room, sizeof(int32_t)))
        return;
    if (with_masks) dc_bitmaps_start(s->ctx, &sample->masks, objects);
    for (int i = 0; i < s->image_count; i++)
        if (!s->is_blank[i]) add_piece_targets(loader, sample, s, i, with_masks);
}

static uint64_t key_at(const dc_loader_options *options, int position) {
    return dc_random_key(options->key,
                         options->positions ? options->positions[position] : position);
}

dc_geometry dc_loader_geometry(const dc_loader_options *options, int position, int width,
                               int height) {
    return dc_transform_draw(&options->transform, width, height, key_at(options, position),
                             key_at(options, position - position % options->batch_size));
}

static int index_at(const dc_loader_options *options, int position) {
    return options->indices ? options->indices[position] : position;
}

int dc_loader_images(const dc_loader_options *options, int position,
                     int indices[DC_MOSAIC_IMAGES]) {
    const dc_selection *partners = options->partners;
    uint64_t key = key_at(options, position);
    indices[0] = index_at(options, position);
    if (!dc_mosaic_is_drawn(&options->transform.mosaic, key)) return 1;
    for (int i = 1; i < DC_MOSAIC_IMAGES; i++)
        indices[i] = partners ? partners->indices[dc_mosaic_partner(key, i, partners->count)]
                              : index_at(options, dc_mosaic_partner(key, i, options->count));
    return DC_MOSAIC_IMAGES;
}

/* Grey, with no objects. It keeps the batch's size and shape, and every other sample's place. */
static bool make_blank(dc_ctx *ctx, dc_image *pixels, const dc_dataset_image *image) {
    if (!dc_image_reserve(ctx, pixels, image->path, image->width, image->height)) return false;
    memset(pixels->pixels, 128, (size_t)image->width * image->height * 3);
    return true;
}

static bool read_piece(const dc_dataset *set, dc_sample *sample, slot *s, int piece) {
    dc_image *pixels = piece ? &sample->mosaic.partners[piece - 1] : &sample->image;
    const dc_dataset_image *image = &set->images[s->indices[piece]];
    dc_status status =
        dc_dataset_read_pixels(s->ctx, set, image, pixels, piece ? NULL : &sample->info);
    s->is_blank[piece] = set->skip_bad_images && status != DC_OK && status != DC_ERR_MEMORY;
    if (!s->is_blank[piece]) return status == DC_OK;
    s->loss[piece] = dc_hold_error(s->ctx);
    return make_blank(s->ctx, pixels, image);
}

static void lay_out_mosaic(const dc_loader_options *options, int position, dc_sample *sample) {
    for (int i = 0; i < DC_MOSAIC_IMAGES; i++) {
        const dc_image *image = dc_sample_image(sample, i);
        dc_geometry alone = dc_loader_geometry(options, position, image->width, image->height);
        sample->mosaic.pieces[i] =
            dc_mosaic_piece(&options->transform.mosaic, &sample->geometry, &alone, i, sample->key);
    }
}

static void load_sample(const dc_loader *loader, int n) {
    const dc_loader_options *options = &loader->options;
    dc_sample *sample = &loader->samples[n % loader->slot_count];
    slot *s = &loader->slots[n % loader->slot_count];
    int position = options->start + n;
    s->image_count = dc_loader_images(options, position, s->indices);
    sample->index = s->indices[0];
    sample->key = key_at(options, position);
    sample->mosaic.on = s->image_count > 1;

    dc_clear_error(s->ctx);
    memset(s->is_blank, 0, sizeof s->is_blank);
    for (int i = 0; i < s->image_count; i++)
        if (!read_piece(loader->set, sample, s, i)) return;
    sample->geometry =
        dc_loader_geometry(options, position, sample->image.width, sample->image.height);
    if (sample->mosaic.on)
        lay_out_mosaic(options, position, sample);
    else
        dc_transform_aim(&options->transform, &sample->geometry, loader->set, sample->index,
                         sample->key);
    add_targets(loader, sample, s);
}

static void *work(void *argument) {
    dc_loader *loader = argument;
    dc_mutex_lock(&loader->lock);
    while (!loader->stopping && loader->claimed < loader->sample_count) {
        if (loader->claimed - loader->released == loader->slot_count) {
            dc_condition_wait(&loader->has_room, &loader->lock);
            continue;
        }
        int n = loader->claimed++;
        dc_mutex_unlock(&loader->lock);
        load_sample(loader, n);
        dc_mutex_lock(&loader->lock);
        loader->slots[n % loader->slot_count].ready = true;
        dc_condition_signal(&loader->has_sample);
    }
    dc_mutex_unlock(&loader->lock);
    return NULL;
}

/* Gives the last batch's slots back to the workers, and waits for the next `count` samples. */
static void await_samples(dc_loader *loader, int count) {
    dc_mutex_lock(&loader->lock);
    for (; loader->released < loader->delivered; loader->released++) {
        loader->slots[loader->released % loader->slot_count].ready = false;
        dc_condition_signal(&loader->has_room);
    }
    for (int n = loader->delivered; n < loader->delivered + count; n++)
        while (!loader->slots[n % loader->slot_count].ready)
            dc_condition_wait(&loader->has_sample, &loader->lock);
    dc_mutex_unlock(&loader->lock);
}

/* When many go, so has their disk or their folder, and to train on blanks would undo the run. Only
 * a sample's own image counts, since mosaics draw one lost file many times. */
static void report(dc_ctx *ctx, dc_loader *loader, const slot *s) {
    loader->lost += s->is_blank[0];
    loader->lost_in_a_row = s->is_blank[0] ? loader->lost_in_a_row + 1 : 0;
    if (!dc_ok(s->ctx)) dc_fail(ctx, dc_ctx_status(s->ctx), "%s", dc_error(s->ctx));
    if (s->is_blank[0] &&
        (loader->lost_in_a_row > MOST_LOST_IN_A_ROW || loader->lost > loader->options.count / 2)) {
        dc_fail(ctx, s->loss[0].status, "%s; too many images have been lost to go on",
                s->loss[0].message);
        return;
    }
    for (int i = 0; i < s->image_count; i++)
        if (s->is_blank[i]) dc_note(ctx, "%s; a blank image stands in for it", s->loss[i].message);
}

bool dc_loader_next(dc_ctx *ctx, dc_loader *loader, dc_batch *batch) {
    *batch = (dc_batch){0};
    int count = DC_MIN(loader->options.batch_size, loader->sample_count - loader->delivered);
    if (!count || !dc_ok(ctx)) return false;
    if (loader->worker_count)
        await_samples(loader, count);
    else
        for (int i = 0; i < count; i++) load_sample(loader, loader->delivered + i);

    int first = loader->delivered % loader->slot_count;
    loader->delivered += count;
    for (const slot *s = &loader->slots[first]; s < &loader->slots[first + count]; s++)
        report(ctx, loader, s);
    if (dc_ok(ctx)) *batch = (dc_batch){&loader->samples[first], count};
    return dc_ok(ctx);
}

static dc_status check_options(dc_ctx *ctx, const dc_dataset *set, const dc_loader_options *o) {
    if (o->batch_size < 1 || o->workers < 0 || o->start < 0 || o->start > o->count)
        return dc_fail(ctx, DC_ERR_USAGE,
                       "cannot load batches of %d with %d workers from position %d of %d",
                       o->batch_size, o->workers, o->start, o->count);
    for (int i = 0; i < o->count; i++) {
        int index = index_at(o, i);
        if (index < 0 || index >= set->image_count)
            return dc_fail(ctx, DC_ERR_USAGE, "%s has no image %d", set->source, index);
    }
    return dc_ctx_status(ctx);
}

static void make_slots(dc_ctx *ctx, dc_loader *loader) {
    int batch = loader->options.batch_size;
    size_t largest = DC_MAX(loader->options.largest_image, 1);
    int ahead = (int)DC_MIN((size_t)loader->options.workers * SAMPLES_AHEAD_PER_WORKER,
                            MOST_BYTES_AHEAD / largest);
    int count = batch + DC_ROUND_UP(ahead, batch);
    loader->samples = dc_alloc(ctx, count, sizeof *loader->samples);
    loader->slots = dc_alloc(ctx, count, sizeof *loader->slots);
    if (!loader->samples || !loader->slots) return;
    loader->slot_count = count;
    for (int i = 0; i < count; i++) {
        loader->slots[i].ctx = dc_ctx_new();
        if (!loader->slots[i].ctx) dc_fail(ctx, DC_ERR_MEMORY, "out of memory for the loader");
    }
}

static void start_workers(dc_ctx *ctx, dc_loader *loader) {
    loader->workers = dc_alloc(ctx, loader->options.workers, sizeof *loader->workers);
    while (dc_ok(ctx) && loader->worker_count < loader->options.workers) {
        int error = dc_thread_start(&loader->workers[loader->worker_count], work, loader);
        if (error)
            dc_fail(ctx, DC_ERR_MEMORY, "cannot start a loader thread: %s", strerror(error));
        else
            loader->worker_count++;
    }
}

dc_status dc_loader_new(dc_ctx *ctx, dc_loader **out, const dc_dataset *set,
                        const dc_loader_options *options) {
    *out = NULL;
    if (check_options(ctx, set, options) != DC_OK) return dc_ctx_status(ctx);
    dc_loader *loader = dc_alloc(ctx, 1, sizeof *loader);
    if (!loader) return dc_ctx_status(ctx);
    loader->set = set;
    loader->options = *options;
    loader->sample_count = options->count - options->start;
    dc_mutex_init(&loader->lock);
    dc_condition_init(&loader->has_room);
    dc_condition_init(&loader->has_sample);
    make_slots(ctx, loader);
    start_workers(ctx, loader);
    if (dc_ok(ctx))
        *out = loader;
    else
        dc_loader_free(loader);
    return dc_ctx_status(ctx);
}

void dc_loader_free(dc_loader *loader) {
    if (!loader) return;
    dc_mutex_lock(&loader->lock);
    loader->stopping = true;
    dc_condition_broadcast(&loader->has_room);
    dc_mutex_unlock(&loader->lock);
    for (int i = 0; i < loader->worker_count; i++) dc_thread_join(loader->workers[i]);
    for (int i = 0; i < loader->slot_count; i++) {
        dc_image_release(&loader->samples[i].image);
        for (int j = 0; j < DC_MOSAIC_IMAGES - 1; j++)
            dc_image_release(&loader->samples[i].mosaic.partners[j]);
        free(loader->samples[i].boxes);
        free(loader->samples[i].labels);
        dc_bitmaps_release(&loader->samples[i].masks);
        dc_ctx_free(loader->slots[i].ctx);
    }
    free(loader->workers);
    free(loader->slots);
    free(loader->samples);
    free(loader);
}
