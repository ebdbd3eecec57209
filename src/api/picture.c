#include <detc/picture.h>
#include <stdlib.h>
#include <string.h>

#include "api/internal.h"
#include "draw/draw.h"

static bool has_size(dc_ctx *ctx, int width, int height, const char *function) {
    if (DC_MIN(width, height) < 1 || DC_MAX(width, height) > DC_MAX_IMAGE_SIDE ||
        (int64_t)width * height > DC_MAX_IMAGE_PIXELS)
        dc_fail(ctx, DC_ERR_USAGE, "%s: no image can be %d x %d", function, width, height);
    return dc_ok(ctx);
}

static void draw_masks(dc_ctx *ctx, dc_image *image, const dc_drawn_box *boxes, int count,
                       const uint8_t *masks) {
    dc_mask mask = {0};
    for (int i = count - 1; i >= 0 && dc_ok(ctx); i--) {
        dc_mask_reset(&mask, image->width, image->height);
        dc_mask_from_pixels(ctx, &mask, masks + (size_t)i * image->width * image->height);
        dc_draw_mask(image, &mask, dc_colour_number(&boxes[i]));
    }
    dc_mask_release(&mask);
}

static void draw_boxes(dc_ctx *ctx, dc_image *image, const dc_drawn_box *boxes, int count) {
    const char *unspelled = dc_draw_boxes_in_system_fonts(image, boxes, count);
    if (unspelled) dc_note(ctx, DC_UNSPELLED_NOTE, unspelled, dc_typesetter_remedy());
}

dc_status dc_picture_draw(dc_ctx *ctx, uint8_t *pixels, int width, int height, int count,
                          const float *boxes, const float *scores, const int32_t *labels,
                          const char *const *names, const uint8_t *masks, const int64_t *tracks) {
    if (!ctx) return DC_ERR_USAGE;
    if (count < 0) dc_fail(ctx, DC_ERR_USAGE, "%s: the count is %d", __func__, count);
    if (!DC_GIVEN(ctx, pixels) || !has_size(ctx, width, height, __func__) || !count ||
        !DC_GIVEN(ctx, boxes) || !DC_GIVEN(ctx, scores) || !DC_GIVEN(ctx, labels) ||
        !DC_GIVEN(ctx, names))
        return dc_ctx_status(ctx);
    dc_drawn_box *drawn = dc_alloc(ctx, count, sizeof *drawn);
    for (int i = 0; drawn && i < count; i++) {
        const float *b = boxes + (size_t)4 * i;
        drawn[i] =
            (dc_drawn_box){b[0],      b[1],     b[2] - b[0], b[3] - b[1],
                           labels[i], names[i], scores[i],   .track = tracks ? tracks[i] : 0};
        if (labels[i] < 0 || labels[i] == INT32_MAX || drawn[i].track < 0)
            dc_fail(ctx, DC_ERR_USAGE, "%s: the label or the track of object %d is out of range",
                    __func__, i);
    }
    dc_image image = {pixels, width, .height = height};
    if (drawn && masks) draw_masks(ctx, &image, drawn, count, masks);
    if (drawn && dc_ok(ctx)) draw_boxes(ctx, &image, drawn, count);
    free(drawn);
    return dc_ctx_status(ctx);
}

dc_status dc_picture_save(dc_ctx *ctx, const uint8_t *pixels, int width, int height,
                          const char *path) {
    if (!ctx) return DC_ERR_USAGE;
    if (DC_GIVEN(ctx, pixels) && DC_GIVEN(ctx, path) && has_size(ctx, width, height, __func__))
        dc_image_save(ctx, &(dc_image){(uint8_t *)pixels, width, .height = height}, path);
    return dc_ctx_status(ctx);
}

size_t dc_mask_encode(dc_ctx *ctx, const uint8_t *mask, int width, int height, char *text,
                      size_t size) {
    if (!ctx || !DC_GIVEN(ctx, mask) || !has_size(ctx, width, height, __func__)) return 0;
    dc_mask runs = {0};
    dc_mask_reset(&runs, width, height);
    dc_mask_from_pixels(ctx, &runs, mask);
    char *whole = dc_ok(ctx) ? dc_alloc(ctx, dc_mask_text_size(&runs), 1) : NULL;
    size_t needed = whole ? dc_mask_to_text(&runs, whole) + 1 : 0;
    if (whole && text && size >= needed) memcpy(text, whole, needed);
    free(whole);
    dc_mask_release(&runs);
    return needed;
}
