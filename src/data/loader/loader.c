/* Samples pass through a ring of slots, whose buffers are reused. Sample n, counted from the start
 * position, lives in slot n % slot_count, so order does not depend on which worker is quicker. */
#include "data/loader/loader.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "data/dataset/dataset.h"

enum { SAMPLES_AHEAD_PER_WORKER = 4, MOST_LOST_IN_A_ROW = 8 };

typedef struct {
    dc_ctx *ctx; /* holds the sample's error until its turn comes */
    size_t box_capacity, label_capacity;
    bool ready, is_blank;
    dc_held_error loss; /* why it is blank */
} slot;

struct dc_loader {
    const dc_dataset *set;
    dc_loader_options options;
    dc_sample *samples; /* [slot_count]; whole batches, so that each is contiguous */
    slot *slots;        /* [slot_count] */
    int slot_count, sample_count;
    pthread_t *workers;
    int worker_count;
    int lost, lost_in_a_row; /* images for which a blank one stood in */

    pthread_mutex_t lock; /* guards what follows, and each slot's `ready` */
    pthread_cond_t has_room, has_sample;
    int claimed;   /* samples that a worker has begun */
    int delivered; /* samples handed to the caller */
    int released;  /* samples that the caller is done with */
    bool stopping;
};

static void add_targets(const dc_dataset *set, bool with_masks, dc_sample *sample, slot *s) {
    const dc_dataset_image *image = &set->images[sample->index];
    size_t room = DC_MAX(image->object_count, 1);
    sample->target_count = 0;
    if (!dc_grow(s->ctx, &sample->boxes, &s->box_capacity, room, sizeof(float[4])) ||
        !dc_grow(s->ctx, &sample->labels, &s->label_capacity, room, sizeof(int32_t)))
        return;
    if (with_masks) dc_bitmaps_start(s->ctx, &sample->masks, image->object_count);
    for (int i = 0; i < image->object_count && !s->is_blank; i++) {
        const dc_object *o = &set->objects[image->first_object + i];
        float *box = &sample->boxes[4 * sample->target_count];
        if (!dc_is_target(image, o) || !dc_transform_object(&sample->geometry, o, box)) continue;
        if (with_masks && dc_object_mask(s->ctx, set, image, o, &sample->masks.source) == DC_OK)
            dc_bitmaps_add(s->ctx, &sample->masks, sample->target_count, &sample->geometry);
        sample->labels[sample->target_count++] = o->label;
    }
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

/* Memory was reserved for the size that the image had when it was checked. */
static dc_status read_image(dc_ctx *ctx, dc_image *pixels, const dc_dataset_image *image) {
    if (dc_image_read_with(ctx, pixels, image->path, image->decoding, NULL) == DC_OK &&
        image->width && (pixels->width != image->width || pixels->height != image->height))
        dc_fail(ctx, DC_ERR_DATA, "%s: it is now %d x %d, but was %d x %d", image->path,
                pixels->width, pixels->height, image->width, image->height);
    return dc_ctx_status(ctx);
}

/* Grey, with no objects. It keeps the batch's size and shape, and every other sample's place. */
static bool make_blank(dc_ctx *ctx, dc_image *pixels, const dc_dataset_image *image) {
    if (!dc_image_reserve(ctx, pixels, image->path, image->width, image->height)) return false;
    memset(pixels->pixels, 128, (size_t)image->width * image->height * 3);
    return true;
}

static void load_sample(const dc_loader *loader, int n) {
    const dc_loader_options *options = &loader->options;
    dc_sample *sample = &loader->samples[n % loader->slot_count];
    slot *s = &loader->slots[n % loader->slot_count];
    int position = options->start + n;
    sample->index = options->indices ? options->indices[position] : position;
    sample->key = key_at(options, position);

    const dc_dataset_image *image = &loader->set->images[sample->index];
    dc_clear_error(s->ctx);
    dc_status status = read_image(s->ctx, &sample->image, image);
    s->is_blank = loader->set->skip_bad_images && status != DC_OK && status != DC_ERR_MEMORY;
    if (s->is_blank) s->loss = dc_hold_error(s->ctx);
    if (s->is_blank ? !make_blank(s->ctx, &sample->image, image) : status != DC_OK) return;
    sample->geometry =
        dc_loader_geometry(options, position, sample->image.width, sample->image.height);
    dc_transform_aim(&options->transform, &sample->geometry, loader->set, sample->index,
                     sample->key);
    add_targets(loader->set, loader->set->mask_count && !options->skip_masks, sample, s);
}

static void *work(void *argument) {
    dc_loader *loader = argument;
    pthread_mutex_lock(&loader->lock);
    while (!loader->stopping && loader->claimed < loader->sample_count) {
        if (loader->claimed - loader->released == loader->slot_count) {
            pthread_cond_wait(&loader->has_room, &loader->lock);
            continue;
        }
        int n = loader->claimed++;
        pthread_mutex_unlock(&loader->lock);
        load_sample(loader, n);
        pthread_mutex_lock(&loader->lock);
        loader->slots[n % loader->slot_count].ready = true;
        pthread_cond_signal(&loader->has_sample);
    }
    pthread_mutex_unlock(&loader->lock);
    return NULL;
}

/* Gives the last batch's slots back to the workers, and waits for the next `count` samples. */
static void await_samples(dc_loader *loader, int count) {
    pthread_mutex_lock(&loader->lock);
    for (; loader->released < loader->delivered; loader->released++) {
        loader->slots[loader->released % loader->slot_count].ready = false;
        pthread_cond_signal(&loader->has_room);
    }
    for (int n = loader->delivered; n < loader->delivered + count; n++)
        while (!loader->slots[n % loader->slot_count].ready)
            pthread_cond_wait(&loader->has_sample, &loader->lock);
    pthread_mutex_unlock(&loader->lock);
}

/* When many go, so has their disk or their folder, and to train on blanks would undo the run. */
static void report(dc_ctx *ctx, dc_loader *loader, const slot *s) {
    loader->lost += s->is_blank;
    loader->lost_in_a_row = s->is_blank ? loader->lost_in_a_row + 1 : 0;
    if (!dc_ok(s->ctx)) dc_fail(ctx, dc_ctx_status(s->ctx), "%s", dc_error(s->ctx));
    if (!s->is_blank) return;
    if (loader->lost_in_a_row > MOST_LOST_IN_A_ROW || loader->lost > loader->options.count / 2)
        dc_fail(ctx, s->loss.status, "%s; too many images have been lost to go on",
                s->loss.message);
    else
        dc_note(ctx, "%s; a blank image stands in for it", s->loss.message);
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
        int index = o->indices ? o->indices[i] : i;
        if (index < 0 || index >= set->image_count)
            return dc_fail(ctx, DC_ERR_USAGE, "%s has no image %d", set->source, index);
    }
    return dc_ctx_status(ctx);
}

static void make_slots(dc_ctx *ctx, dc_loader *loader) {
    int batch = loader->options.batch_size;
    int ahead = loader->options.workers * SAMPLES_AHEAD_PER_WORKER;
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
        int error = pthread_create(&loader->workers[loader->worker_count], NULL, work, loader);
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
    pthread_mutex_init(&loader->lock, NULL);
    pthread_cond_init(&loader->has_room, NULL);
    pthread_cond_init(&loader->has_sample, NULL);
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
    pthread_mutex_lock(&loader->lock);
    loader->stopping = true;
    pthread_cond_broadcast(&loader->has_room);
    pthread_mutex_unlock(&loader->lock);
    for (int i = 0; i < loader->worker_count; i++) pthread_join(loader->workers[i], NULL);
    for (int i = 0; i < loader->slot_count; i++) {
        dc_image_release(&loader->samples[i].image);
        free(loader->samples[i].boxes);
        free(loader->samples[i].labels);
        dc_bitmaps_release(&loader->samples[i].masks);
        dc_ctx_free(loader->slots[i].ctx);
    }
    pthread_cond_destroy(&loader->has_sample);
    pthread_cond_destroy(&loader->has_room);
    pthread_mutex_destroy(&loader->lock);
    free(loader->workers);
    free(loader->slots);
    free(loader->samples);
    free(loader);
}
