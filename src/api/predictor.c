/* A predictor runs the inference that `detc test` scores, with the detector's weights, on a device
 * of its own: the same CPU or GPU, but another queue, arena and set of library handles. */
#include <stdlib.h>
#include <string.h>

#include "api/internal.h"
#include "cvops/preprocess/pixels.h"
#include "device/memory.h"
#include "engine/infer/inference.h"

enum { MOST_IN_A_BATCH = 1024 };
/* Plans make room for one another, but a GPU keeps the algorithms that it built for every size. */
enum { MOST_PLANS_MADE = 1024 };
/* An image that outgrows the room costs all plans, so it starts out ample. */
enum { FULL_HD_BYTES = 1920 * 1080 * 3, FIRST_BATCH_BYTES = 32 << 20 };

typedef struct {
    int count;
    float *boxes; /* and in the same allocation, the other two */
    float *scores;
    int32_t *labels;
    dc_mask_grid grids; /* the cells, if any, are in that allocation too */
    int32_t size[2];
    bool has_copy;
    dc_buffer copy; /* of the allocation, on the device. Its memory serves later calls too */
} found;

struct dc_predictor {
    dc_detector *detector;
    dc_setup setup;          /* the detector's, but for the context, device and batch size */
    dc_inference *inference; /* with setup.device, NULL while it is stopped */
    dc_sample *waiting;      /* their images keep their memory for the next ones */
    found *found;
    int waiting_count, found_count;
    size_t waiting_capacity, found_capacity;
    bool is_pooled, has_noted_blank;
    bool has_pixels; /* `waiting` still holds the images of `found` */
};

static void stop(dc_predictor *p) {
    for (size_t i = 0; i < p->found_capacity; i++) dc_buffer_free(&p->found[i].copy);
    dc_inference_free(p->inference);
    dc_device_close(p->setup.device);
    p->inference = NULL;
    p->setup.device = NULL;
}

static void start(dc_predictor *p) {
    size_t room = DC_MIN(FULL_HD_BYTES, FIRST_BATCH_BYTES / p->setup.settings.test.batch_size);
    if (dc_open_own_device(&p->setup, p->detector) != DC_OK) return;
    p->setup.device->options.pooled = p->is_pooled;
    p->inference = dc_inference_new(&p->setup, room);
}

static dc_device_scope enter_scope(const dc_predictor *p) {
    return dc_device_scope_enter(p->setup.settings.device.gpu);
}

static dc_predictor *new_predictor(dc_ctx *ctx, dc_detector *detector, int batch_size,
                                   bool is_pooled) {
    dc_predictor *p = dc_ok(ctx) ? dc_alloc(ctx, 1, sizeof *p) : NULL;
    if (!p) return NULL;
    atomic_fetch_add(&detector->users, 1);
    p->detector = detector;
    p->is_pooled = is_pooled;
    p->setup = dc_setup_of_detector(ctx, detector);
    p->setup.settings.test.batch_size = batch_size;
    dc_device_scope scope = enter_scope(p);
    start(p);
    dc_device_scope_leave(scope);
    if (dc_ok(ctx)) return p;
    dc_predictor_free(p);
    return NULL;
}

dc_predictor *dc_predictor_new(dc_ctx *ctx, dc_detector *detector, int batch_size) {
    if (!ctx || !DC_GIVEN(ctx, detector)) return NULL;
    if (batch_size < 1 || batch_size > MOST_IN_A_BATCH)
        dc_fail(ctx, DC_ERR_USAGE, "%s: the batch size is %d, and must be from 1 to %d", __func__,
                batch_size, MOST_IN_A_BATCH);
    return new_predictor(ctx, detector, batch_size, false);
}

dc_predictor *dc_predictor_new_pooled(dc_ctx *ctx, dc_detector *detector) {
    return new_predictor(ctx, detector, 1, true);
}

static void forget_found(dc_predictor *p) {
    p->has_pixels = false;
    while (p->found_count) free(p->found[--p->found_count].boxes);
}

void dc_predictor_free(dc_predictor *predictor) {
    if (!predictor) return;
    dc_device_scope scope = enter_scope(predictor);
    stop(predictor);
    dc_device_scope_leave(scope);
    for (size_t i = 0; i < predictor->waiting_capacity; i++)
        dc_image_release(&predictor->waiting[i].image);
    forget_found(predictor);
    dc_detector_close(predictor->detector);
    free(predictor->waiting);
    free(predictor->found);
    free(predictor);
}

const dc_detector *dc_predictor_detector(const dc_predictor *predictor) {
    return predictor->detector;
}

/* Adding images */

/* Where the next one goes, or NULL with an error. */
static dc_image *next_image(dc_predictor *p) {
    p->has_pixels = false;
    bool has_room = dc_grow(p->setup.ctx, &p->waiting, &p->waiting_capacity,
                            (size_t)p->waiting_count + 1, sizeof *p->waiting);
    return has_room ? &p->waiting[p->waiting_count].image : NULL;
}

static dc_sample sample_of(const dc_predictor *p, dc_image image) {
    const dc_transform *transform = &p->setup.settings.test.transform;
    return (dc_sample){.image = image,
                       .geometry = dc_transform_geometry(transform, image.width, image.height, 0)};
}

static dc_status keep_image(dc_predictor *p) {
    if (!dc_ok(p->setup.ctx)) return dc_ctx_status(p->setup.ctx);
    dc_sample *s = &p->waiting[p->waiting_count++];
    *s = sample_of(p, s->image);
    return DC_OK;
}

dc_status dc_predictor_add_pixels(dc_predictor *predictor, const void *pixels, int width,
                                  int height, ptrdiff_t stride, dc_pixel_format format) {
    if (!predictor) return DC_ERR_USAGE;
    dc_ctx *ctx = predictor->setup.ctx;
    dc_image *image = DC_GIVEN(ctx, pixels) ? next_image(predictor) : NULL;
    if (image && dc_image_from_pixels(ctx, image, pixels, width, height, stride, format) == DC_OK)
        return keep_image(predictor);
    return dc_ctx_status(ctx);
}

/* The offset of the farthest byte in one direction. False if it is beyond any memory. */
static bool reach_of(const dc_device_pixels *p, int direction, ptrdiff_t *reach) {
    const ptrdiff_t strides[] = {p->row_stride, p->pixel_stride, p->colour_stride};
    const int steps[] = {p->height - 1, p->width - 1, 2};
    *reach = 0;
    for (int i = 0; i < DC_COUNT(steps); i++) {
        if (!steps[i] || (strides[i] > 0) != (direction > 0)) continue;
        const ptrdiff_t most = PTRDIFF_MAX / 4 / steps[i];
        if (strides[i] > most || strides[i] < -most) return false;
        *reach += strides[i] * steps[i];
    }
    return true;
}

dc_status dc_predictor_add_device_pixels(dc_predictor *predictor, const void *red, int width,
                                         int height, ptrdiff_t row_stride, ptrdiff_t pixel_stride,
                                         ptrdiff_t colour_stride, void *stream) {
    if (!predictor) return DC_ERR_USAGE;
    dc_ctx *ctx = predictor->setup.ctx;
    const dc_device_pixels pixels = {red,          width,         height, row_stride,
                                     pixel_stride, colour_stride, stream};
    dc_image *image = DC_GIVEN(ctx, red) ? next_image(predictor) : NULL;
    if (!image || !dc_image_reserve(ctx, image, __func__, width, height)) return dc_ctx_status(ctx);
    dc_device_scope scope = enter_scope(predictor);
    for (int direction = -1; direction <= 1; direction += 2) {
        ptrdiff_t reach;
        if (reach_of(&pixels, direction, &reach))
            dc_expect_memory_on(ctx, scope.gpu, pixels.red + reach, __func__);
        else
            dc_fail(ctx, DC_ERR_USAGE, "%s: a stride reaches beyond any memory", __func__);
    }
    dc_device_scope_leave(scope);
    if (keep_image(predictor) == DC_OK)
        predictor->waiting[predictor->waiting_count - 1].on_device = pixels;
    return dc_ctx_status(ctx);
}

static dc_status keep_decoded(dc_predictor *p, const char *name, const dc_image_info *info) {
    if (!p->has_noted_blank)
        p->has_noted_blank =
            dc_note_if_blank(p->setup.ctx, name, info, p->setup.settings.decoding.levels);
    return keep_image(p);
}

dc_status dc_predictor_add_encoded(dc_predictor *predictor, const void *bytes, size_t size) {
    if (!predictor) return DC_ERR_USAGE;
    dc_ctx *ctx = predictor->setup.ctx;
    dc_image *image = DC_GIVEN(ctx, bytes) ? next_image(predictor) : NULL;
    dc_image_info info;
    if (image && dc_image_decode_with(ctx, image, __func__, bytes, size,
                                      predictor->setup.settings.decoding, &info) == DC_OK)
        return keep_decoded(predictor, "an image", &info);
    return dc_ctx_status(ctx);
}

dc_status dc_predictor_add_file(dc_predictor *predictor, const char *path) {
    if (!predictor) return DC_ERR_USAGE;
    dc_ctx *ctx = predictor->setup.ctx;
    dc_image *image = DC_GIVEN(ctx, path) ? next_image(predictor) : NULL;
    dc_image_info info;
    if (image &&
        dc_image_read_with(ctx, image, path, predictor->setup.settings.decoding, &info) == DC_OK)
        return keep_decoded(predictor, path, &info);
    return dc_ctx_status(ctx);
}

/* Detecting */

static size_t cells_in(dc_mask_grid grid) {
    return (size_t)grid.rows * grid.columns;
}

/* Gives f's copy room for its allocation, and returns the 4-byte words of that. */
static size_t reserve_copy(dc_device *device, found *f) {
    const size_t words = f->count * (4 + 1 + 1 + cells_in(f->grids));
    if (words > (size_t)f->copy.spec.dim[0]) {
        dc_buffer_free(&f->copy);
        f->copy = dc_buffer_new(device, DC_SPEC(DC_F32, (int)DC_MIN(2 * words, INT32_MAX)));
    }
    if (words > INT32_MAX) dc_fail(device->ctx, DC_ERR_MEMORY, "an image's results pass 8 GiB");
    f->has_copy = true;
    return words;
}

/* The next batch overwrites these tensors. */
static void keep_copy(dc_device *device, found *f, dc_boxes from, size_t first) {
    const dc_tensor *parts[] = {from.xyxy, from.score, from.label, from.mask};
    const size_t words[] = {4, 1, 1, cells_in(f->grids)};
    if (!reserve_copy(device, f) || !dc_ok(device->ctx)) return;
    float *to = f->copy.data;
    for (int i = 0; i < DC_COUNT(parts) && parts[i]; to += words[i++] * f->count)
        dc_device_copy(device, to, (const float *)parts[i]->storage->data + first * words[i],
                       sizeof(float) * words[i] * f->count);
}

static void keep_found(dc_predictor *p, dc_predictions batch, bool keeps_copies) {
    for (int image = 0; image < batch.images; image++) {
        int count = batch.count[image], first = image * batch.capacity;
        size_t cells = cells_in(batch.grids);
        float *all =
            dc_alloc(p->setup.ctx, count, sizeof(float) * (4 + 1 + cells) + sizeof(int32_t));
        if (!all) return;
        found *f = &p->found[p->found_count++];
        *f = (found){count,           all,
                     all + 4 * count, (void *)(all + 5 * count),
                     batch.grids,     {batch.size[2 * image], batch.size[2 * image + 1]},
                     .copy = f->copy};
        memcpy(f->boxes, batch.xyxy + 4 * first, sizeof(float[4]) * count);
        memcpy(f->scores, batch.score + first, sizeof(float) * count);
        memcpy(f->labels, batch.label + first, sizeof(int32_t) * count);
        if (cells)
            f->grids.cells = memcpy(all + 6 * count, batch.grids.cells + first * cells,
                                    sizeof(float) * cells * count);
        if (keeps_copies && batch.on_device.xyxy)
            keep_copy(p->setup.device, f, batch.on_device, first);
    }
}

/* Images on the device have no upload to hide, so their batches go one at a time. */
static void detect(dc_predictor *p, dc_batch all) {
    dc_ctx *ctx = p->setup.ctx;
    if (!dc_grow(ctx, &p->found, &p->found_capacity, all.count, sizeof *p->found)) return;
    bool on_device = false;
    for (int i = 0; i < all.count; i++) on_device |= all.samples[i].on_device.red != NULL;
    for (int queued = 0; p->found_count < all.count && dc_ok(ctx);) {
        int count = DC_MIN(p->setup.settings.test.batch_size, all.count - queued);
        if (count && dc_inference_waiting(p->inference) < (on_device ? 1 : DC_INFERENCE_DEPTH)) {
            dc_inference_queue(p->inference, (dc_batch){all.samples + queued, count});
            queued += count;
        } else {
            keep_found(p, dc_inference_take(p->inference), on_device);
        }
    }
}

/* An error may leave the inference halfway through anything, so the next call starts afresh. */
static void run(dc_predictor *p, dc_batch all) {
    dc_device_scope scope = enter_scope(p);
    if (p->inference && dc_inference_plans_made(p->inference) >= MOST_PLANS_MADE) stop(p);
    if (!p->inference) start(p);
    if (p->inference) detect(p, all);
    if (!dc_ok(p->setup.ctx)) {
        stop(p);
        forget_found(p);
    }
    dc_device_scope_leave(scope);
}

dc_status dc_predict(dc_predictor *predictor) {
    if (!predictor) return DC_ERR_USAGE;
    forget_found(predictor);
    if (predictor->waiting_count && dc_ok(predictor->setup.ctx))
        run(predictor, (dc_batch){predictor->waiting, predictor->waiting_count});
    predictor->waiting_count = 0;
    predictor->has_pixels = true;
    return dc_ctx_status(predictor->setup.ctx);
}

dc_status dc_predict_in(dc_predictor *predictor, const dc_image *image) {
    const dc_sample sample = sample_of(predictor, *image);
    forget_found(predictor);
    if (dc_ok(predictor->setup.ctx)) run(predictor, (dc_batch){&sample, 1});
    return dc_ctx_status(predictor->setup.ctx);
}

static found found_in(const dc_predictor *p, int image) {
    return p && image >= 0 && image < p->found_count ? p->found[image] : (found){0};
}

int dc_found_count(const dc_predictor *predictor, int image) {
    return found_in(predictor, image).count;
}

const float *dc_found_boxes(const dc_predictor *predictor, int image) {
    return found_in(predictor, image).boxes;
}

const float *dc_found_scores(const dc_predictor *predictor, int image) {
    return found_in(predictor, image).scores;
}

const int32_t *dc_found_labels(const dc_predictor *predictor, int image) {
    return found_in(predictor, image).labels;
}

int dc_found_copy(const dc_predictor *predictor, int image, double least_score, int capacity,
                  float *boxes, float *scores, int32_t *labels) {
    const found f = found_in(predictor, image);
    int count = 0;
    while (count < f.count && f.scores[count] >= least_score) count++;
    const int copied = DC_MIN(count, capacity);
    if (copied <= 0) return count;
    if (boxes) memcpy(boxes, f.boxes, sizeof(float[4]) * copied);
    if (scores) memcpy(scores, f.scores, sizeof *scores * copied);
    if (labels) memcpy(labels, f.labels, sizeof *labels * copied);
    return count;
}

dc_predictions dc_found_predictions(const dc_predictor *predictor, int image) {
    if (image < 0 || image >= predictor->found_count) return (dc_predictions){0};
    const found *f = &predictor->found[image];
    return (dc_predictions){1,        f->count,  &f->count, f->labels,
                            f->boxes, f->scores, f->grids,  .size = f->size};
}

dc_status dc_found_mask(const dc_predictor *predictor, int image, int object, uint8_t *pixels,
                        size_t size) {
    if (!predictor) return DC_ERR_USAGE;
    dc_ctx *ctx = predictor->setup.ctx;
    const dc_predictions p = dc_found_predictions(predictor, image);
    if (!DC_GIVEN(ctx, pixels)) return dc_ctx_status(ctx);
    if (!predictor->setup.model->facts.masks)
        return dc_fail(ctx, DC_ERR_USAGE, "%s: this detector finds no masks", __func__);
    if (object < 0 || object >= p.capacity)
        return dc_fail(ctx, DC_ERR_USAGE, "%s: there is no object %d in image %d", __func__, object,
                       image);
    if (size < (size_t)p.size[0] * p.size[1])
        return dc_fail(ctx, DC_ERR_USAGE,
                       "%s: the image is %d x %d, but there is room for %zu pixels", __func__,
                       p.size[0], p.size[1], size);
    dc_mask mask = {0};
    if (dc_predictions_mask(ctx, &p, object, &mask) == DC_OK) dc_mask_to_pixels(&mask, pixels);
    dc_mask_release(&mask);
    return dc_ctx_status(ctx);
}

static void copy_out(dc_device *device, found *f, int count, void *const to[4], void *stream) {
    if (!f->has_copy) {
        const size_t words = reserve_copy(device, f);
        dc_device_copy(device, f->copy.data, f->boxes, sizeof(float) * words);
    }
    dc_device_follow(device, stream);
    if (!dc_ok(device->ctx)) return;
    const float *boxes = f->copy.data, *from = boxes;
    for (int i = 0, words = 4; i < 3; i++, from += words * f->count, words = 1)
        if (to[i]) dc_device_copy(device, to[i], from, sizeof(float) * words * count);
    dc_mask_grid grids = f->grids;
    grids.cells = from;
    if (to[3]) dc_paste_masks(device, to[3], count, f->size[0], f->size[1], grids, boxes);
    dc_device_wait(device);
}

dc_status dc_found_copy_to_device(dc_predictor *predictor, int image, int count, float *boxes,
                                  float *scores, int32_t *labels, uint8_t *masks, void *stream) {
    if (!predictor) return DC_ERR_USAGE;
    dc_ctx *ctx = predictor->setup.ctx;
    if (masks && !predictor->setup.model->facts.masks)
        return dc_fail(ctx, DC_ERR_USAGE, "%s: this detector finds no masks", __func__);
    if (count < 0 || count > dc_found_count(predictor, image))
        return dc_fail(ctx, DC_ERR_USAGE, "%s: image %d has %d objects, not %d", __func__, image,
                       dc_found_count(predictor, image), count);
    if (!count) return dc_ctx_status(ctx);
    void *const to[] = {boxes, scores, labels, masks};
    dc_device_scope scope = enter_scope(predictor);
    for (int i = 0; i < DC_COUNT(to); i++) dc_expect_memory_on(ctx, scope.gpu, to[i], __func__);
    if (dc_ok(ctx)) {
        copy_out(predictor->setup.device, &predictor->found[image], count, to, stream);
        predictor->found[image].has_copy = dc_ok(ctx);
    }
    dc_device_scope_leave(scope);
    return dc_ctx_status(ctx);
}

int dc_found_image_width(const dc_predictor *predictor, int image) {
    return found_in(predictor, image).size[0];
}

int dc_found_image_height(const dc_predictor *predictor, int image) {
    return found_in(predictor, image).size[1];
}

const uint8_t *dc_found_image_pixels(const dc_predictor *predictor, int image) {
    bool exists = dc_found_image_width(predictor, image) && predictor->has_pixels;
    const dc_sample *s = exists ? &predictor->waiting[image] : NULL;
    return s && !s->on_device.red ? s->image.pixels : NULL;
}
