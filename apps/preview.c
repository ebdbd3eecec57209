#include "preview.h"

#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "cvops/preprocess/preprocess_kernels.h"
#include "data/dataset/listing.h"
#include "data/dataset/tiles.h"
#include "lettering.h"

static void resize_as_the_device_does(dc_image *to, const dc_image *from) {
    const dc_frame frame = {.source_width = from->width,
                            .source_height = from->height,
                            .width = to->width,
                            .height = to->height};
    const dc_normalisation none = {.std = {1, 1, 1}};
    uint8_t *pixel = to->pixels;
    for (int y = 0; y < to->height; y++) {
        dc_resize_taps row = dc_row_taps(&frame, 0, y);
        for (int x = 0; x < to->width; x++) {
            float rgb[3];
            dc_preprocess_pixel(from->pixels, row, dc_column_taps(&frame, 0, x), &frame.colour,
                                &none, rgb);
            for (int c = 0; c < 3; c++) *pixel++ = (uint8_t)rgb[c];
        }
    }
}

/* A mask of another size than its image has been reported already. */
static void tint_masks(dc_ctx *ctx, dc_image *source, const dc_dataset *set,
                       const dc_dataset_image *image) {
    const dc_dataset_image *whole = image->whole ? image->whole : image;
    dc_mask mask = {0};
    for (int i = 0; i < image->object_count; i++) {
        const dc_object *o = &set->objects[image->first_object + i];
        if (o->mask &&
            dc_segmentation_fits(&set->masks[o->mask - 1], whole->width, whole->height) &&
            dc_object_mask(ctx, set, image, o, &mask) == DC_OK)
            dc_draw_mask(source, &mask, o->label);
    }
    dc_mask_release(&mask);
}

static void draw_labels(dc_ctx *ctx, dc_image *picture, const dc_dataset *set,
                        const dc_dataset_image *image, const dc_geometry *geometry) {
    dc_drawn_box *boxes = dc_alloc(ctx, image->object_count, sizeof *boxes);
    if (!boxes) return;
    for (int i = 0; i < image->object_count; i++) {
        const dc_object *o = &set->objects[image->first_object + i];
        float box[4];
        dc_transform_object(geometry, o, box);
        boxes[i] = (dc_drawn_box){box[0],
                                  box[1],
                                  box[2] - box[0],
                                  box[3] - box[1],
                                  .label = o->label,
                                  .name = set->classes[o->label].name,
                                  .dashed = dc_fate_of(image, o) > DC_BOX_REPAIRED};
    }
    cli_draw_boxes(picture, boxes, image->object_count);
    free(boxes);
}

static const char *picture_name(dc_ctx *ctx, dc_pool *pool, const dc_dataset_image *image) {
    const char *own = image->file_name;
    bool fits = dc_has_extension(own, ".jpg") || dc_has_extension(own, ".jpeg") ||
                dc_has_extension(own, ".png");
    char *name = dc_pool_format(ctx, pool, "%s%s", own, fits ? "" : ".jpg");
    for (char *slash = name; slash && (slash = strchr(slash, '/'));) *slash = '_';
    return name;
}

static const char **picture_paths(dc_ctx *ctx, dc_pool *pool, const dc_dataset *set,
                                  const char *folder) {
    const char **names = dc_pool_alloc(ctx, pool, set->image_count, sizeof *names);
    for (int i = 0; names && i < set->image_count; i++)
        names[i] = picture_name(ctx, pool, &set->images[i]);
    return names && dc_ok(ctx) ? dc_picture_paths(ctx, pool, names, set->image_count, folder)
                               : NULL;
}

dc_status dc_preview_write(dc_ctx *ctx, const dc_dataset *set, dc_transform transform,
                           const char *folder) {
    transform = dc_transform_fixed(&transform);
    dc_make_folder(ctx, folder);
    dc_image source = {0}, picture = {0};
    dc_pool pool = {0};
    const char **paths = picture_paths(ctx, &pool, set, folder);
    for (int i = 0; paths && i < set->image_count && dc_ok(ctx); i++) {
        const dc_dataset_image *image = &set->images[i];
        dc_geometry g = dc_transform_geometry(&transform, image->width, image->height, 0);
        if (dc_dataset_read_pixels(ctx, set, image, &source, NULL) != DC_OK ||
            !dc_image_reserve(ctx, &picture, paths[i], g.resized_width, g.resized_height))
            break;
        tint_masks(ctx, &source, set, image);
        resize_as_the_device_does(&picture, &source);
        draw_labels(ctx, &picture, set, image, &g);
        dc_image_save(ctx, &picture, paths[i]);
    }
    dc_pool_release(&pool);
    dc_image_release(&source);
    dc_image_release(&picture);
    return dc_ctx_status(ctx);
}
