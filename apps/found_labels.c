#include "found_labels.h"

#include <stdlib.h>

#include "data/dataset/listing.h"

/* An empty mask is none: the object keeps its box. */
static void add_mask(dc_ctx *ctx, dc_dataset *set, dc_object *object, const dc_mask *mask) {
    if (!mask->count) return;
    const void *edges = dc_pool_copy(ctx, &set->pool, mask->edges, mask->count * sizeof(uint32_t));
    object->area = (double)dc_mask_area(mask);
    object->mask = dc_dataset_add_mask(
        ctx, set, (dc_segmentation){mask->width, mask->height, edges, .word_count = mask->count});
}

void cli_labels_add(dc_ctx *ctx, cli_labels *labels, const char *path, const char *name,
                    const dc_image *image, const cli_findings *found) {
    dc_dataset *set = &labels->set;
    if (!dc_grow(ctx, &set->images, &labels->image_capacity, (size_t)set->image_count + 1,
                 sizeof *set->images) ||
        !dc_grow(ctx, &set->objects, &labels->object_capacity,
                 (size_t)set->object_count + found->count + 1, sizeof *set->objects))
        return;
    /* Readers find images by their extensions, though the content decides the format. */
    if (dc_file_kind_of(name) != DC_FILE_IMAGE)
        name = dc_pool_format(ctx, &set->pool, "%s.jpg", name);
    set->images[set->image_count] = (dc_dataset_image){.path = path,
                                                       .file_name = name,
                                                       .id.number = set->image_count + 1,
                                                       .width = image->width,
                                                       .height = image->height,
                                                       .first_object = set->object_count,
                                                       .object_count = found->count};
    set->image_count++;
    dc_mask mask = {0};
    for (int i = 0; i < found->count; i++) {
        const dc_result *r = &found->results.items[i];
        dc_object *object = &set->objects[set->object_count++];
        *object = (dc_object){r->x, r->y, r->w, r->h, .area = r->w * r->h, .label = r->label};
        if (dc_result_has_mask(r) && dc_result_mask(ctx, &found->results, r, &mask) == DC_OK)
            add_mask(ctx, set, object, &mask);
    }
    dc_mask_release(&mask);
}

dc_status cli_labels_write(dc_ctx *ctx, cli_labels *labels, const dc_detector *detector,
                           const dc_writer *writer, const char *folder) {
    dc_dataset *set = &labels->set;
    set->source = folder;
    set->class_count = dc_detector_class_count(detector);
    set->classes = dc_pool_alloc(ctx, &set->pool, set->class_count, sizeof *set->classes);
    if (!dc_ok(ctx)) return dc_ctx_status(ctx);
    for (int k = 0; k < set->class_count; k++)
        set->classes[k] = (dc_class){dc_detector_class_name(detector, k), {.number = k + 1}};
    return dc_labels_write_found(ctx, writer, set, folder);
}

void cli_labels_release(cli_labels *labels) {
    free(labels->set.images);
    free(labels->set.objects);
    free(labels->set.masks);
    dc_pool_release(&labels->set.pool);
    *labels = (cli_labels){0};
}
