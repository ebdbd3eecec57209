#include "engine/run/batch_inputs.h"

#include <string.h>

#include "cvops/preprocess/pixels.h"

dc_feed *dc_batch_feed_new(dc_device *device, dc_batch_room room) {
    int n = room.batch_size, boxes = DC_MAX(room.max_targets, 1);
    size_t bytes = DC_MAX(room.image_bytes, 1) * n;
    if (bytes > INT32_MAX)
        dc_fail(device->ctx, DC_ERR_DATA,
                "the decoded images of a batch of %d may take %zu MiB, and the limit is 2048; "
                "lower the batch size, or shrink the largest images",
                n, bytes >> 20);
    const dc_spec specs[DC_BATCH_INPUTS] = {
        [DC_INPUT_RATE] = DC_SPEC(DC_F32, 1),
        [DC_INPUT_FRAMES] = DC_FRAMES_SPEC(n),
        [DC_INPUT_TRUTH_COUNT] = DC_SPEC(DC_I32, n),
        [DC_INPUT_TRUTH_LABEL] = DC_SPEC(DC_I32, n, boxes),
        [DC_INPUT_TRUTH_XYXY] = DC_SPEC(DC_F32, n, boxes, 4),
        [DC_INPUT_PIXELS] = DC_SPEC(DC_U8, (int)DC_MIN(bytes, INT32_MAX)),
    };
    return dc_feed_new(device, specs, DC_BATCH_INPUTS);
}

static size_t image_bytes(const dc_image *image) {
    return (size_t)image->width * image->height * 3;
}

static size_t bytes_of(const dc_sample *s) {
    size_t bytes = 0;
    for (int i = 0; i < dc_sample_image_count(s); i++) bytes += image_bytes(dc_sample_image(s, i));
    return bytes;
}

/* With its masks, which follow the pixels at a multiple of their words' size. */
size_t dc_sample_bytes(const dc_sample *sample) {
    return bytes_of(sample) +
           (sample->masks.count ? (sample->masks.count + 1) * sizeof(uint32_t) : 0);
}

/* Both `used` and the result count the bytes that the batch has taken. */
static size_t write_masks(dc_feed *feed, dc_frame *frame, const dc_bitmaps *masks, size_t used) {
    if (!masks->count) return used;
    size_t first = DC_CEIL_DIV(used, sizeof(uint32_t));
    frame->first_mask_word = (int32_t)first;
    memcpy((uint32_t *)dc_feed_next(feed, DC_INPUT_PIXELS) + first, masks->words,
           masks->count * sizeof(uint32_t));
    return (first + masks->count) * sizeof(uint32_t);
}

static void write_truth(dc_ctx *ctx, dc_feed *feed, int capacity, int slot, const dc_sample *s) {
    int count = capacity ? s->target_count : 0;
    if (count > capacity) {
        dc_fail(ctx, DC_ERR_USAGE, "an image has %d boxes, but there is room for %d", count,
                capacity);
        return;
    }
    int32_t *labels = (int32_t *)dc_feed_next(feed, DC_INPUT_TRUTH_LABEL) + slot * capacity;
    float *boxes = (float *)dc_feed_next(feed, DC_INPUT_TRUTH_XYXY) + 4 * slot * capacity;
    ((int32_t *)dc_feed_next(feed, DC_INPUT_TRUTH_COUNT))[slot] = count;
    for (int i = 0; i < capacity; i++) labels[i] = i < count ? s->labels[i] : 0;
    for (int i = 0; i < 4 * capacity; i++) boxes[i] = i < 4 * count ? s->boxes[i] : 0;
}

static dc_frame frame_of(const dc_sample *s, size_t offset, const dc_colour_jitter *jitter) {
    const dc_geometry *g = &s->geometry;
    return (dc_frame){
        .key = s->key,
        .offset = (int64_t)offset,
        .source_width = g->source_width,
        .source_height = g->source_height,
        .width = g->width,
        .height = g->height,
        .padded_width = g->padded_width,
        .padded_height = g->padded_height,
        .flip = g->flip,
        .flip_vertical = g->flip_vertical,
        .transposed = g->transposed,
        .cut_left = g->left,
        .cut_top = g->top,
        .cut_right = g->resized_width - g->left - g->width,
        .cut_bottom = g->resized_height - g->top - g->height,
        .colour = dc_colour_draw(jitter, s->key),
        .is_mosaic = s->mosaic.on,
    };
}

static dc_frame_piece piece_of(const dc_geometry *g, size_t offset) {
    return (dc_frame_piece){(int32_t)offset, g->source_width, g->source_height,
                            .across = {g->resized_width, g->left, g->width, g->x},
                            .down = {g->resized_height, g->top, g->height, g->y}};
}

/* `to` is at the frame's offset. */
static void write_images(uint8_t *to, dc_frame *frame, const dc_sample *s) {
    size_t offset = 0;
    for (int i = 0; i < dc_sample_image_count(s); i++) {
        const dc_image *image = dc_sample_image(s, i);
        memcpy(to + offset, image->pixels, image_bytes(image));
        if (s->mosaic.on)
            frame->pieces[dc_mosaic_quadrant(&s->geometry, i)] =
                piece_of(&s->mosaic.pieces[i], offset);
        offset += image_bytes(image);
    }
}

void dc_batch_send(dc_ctx *ctx, dc_feed *feed, dc_batch_room room, dc_batch batch,
                   const dc_colour_jitter *jitter) {
    dc_frame *frames = dc_feed_next(feed, DC_INPUT_FRAMES);
    size_t used = 0, sent = 0;
    for (int i = 0; i < room.batch_size; i++) {
        const dc_sample *s = &batch.samples[DC_MIN(i, batch.count - 1)];
        frames[i] = frame_of(s, used, jitter);
        write_truth(ctx, feed, room.max_targets, i, s);
        if (room.batch_size == 1 && !s->on_device.red && !s->mosaic.on && !s->masks.count) {
            sent = dc_feed_fill(feed, s->image.pixels, bytes_of(s));
            break;
        }
        if (!s->on_device.red)
            write_images((uint8_t *)dc_feed_next(feed, DC_INPUT_PIXELS) + used, &frames[i], s);
        used = write_masks(feed, &frames[i], &s->masks, used + bytes_of(s));
        if (!s->on_device.red) sent = used;
    }
    dc_feed_send(feed, sent);
    const dc_buffer *pixels = dc_feed_buffer(feed, DC_INPUT_PIXELS);
    for (int i = 0; i < room.batch_size; i++) {
        const dc_sample *s = &batch.samples[DC_MIN(i, batch.count - 1)];
        if (s->on_device.red)
            dc_gather_pixels(pixels->device, (uint8_t *)pixels->data + frames[i].offset,
                             s->image.width, s->image.height, &s->on_device);
    }
}
