/* COCO's layout: annotations/instances_SPLIT.json and images/SPLIT. */
#include <stdlib.h>

#include "data/formats/formats.h"
#include "data/writers/writing.h"

/* CVAT and Datumaro refuse ids that are strings, and take the category 0 for none. */
static void renumber(dc_writing *w, const dc_written_split *split, dc_dataset *copy) {
    bool images_fit = true, classes_fit = true;
    for (int i = 0; i < copy->image_count; i++) images_fit &= !copy->images[i].id.text;
    for (int i = 0; i < copy->image_count && !images_fit; i++)
        copy->images[i].id = (dc_id){.number = i + 1};
    for (int k = 0; k < copy->class_count; k++)
        classes_fit &= !copy->classes[k].id.text && copy->classes[k].id.number > 0;
    if (classes_fit) return;
    copy->classes =
        dc_pool_copy(w->ctx, &w->pool, copy->classes, copy->class_count * sizeof(dc_class));
    for (int k = 0; k < copy->class_count && copy->classes; k++)
        copy->classes[k].id = (dc_id){.number = split->labels[k] + 1};
}

static void write_split(dc_writing *w, const dc_written_split *split) {
    const char *name = split->name ? split->name : "default";
    char path[DC_PATH_SIZE], folder[32];
    snprintf(folder, sizeof folder, "images/%s", name);
    dc_dataset copy = *split->set;
    copy.images = dc_alloc(w->ctx, copy.image_count, sizeof *copy.images);
    for (int i = 0; i < copy.image_count && dc_ok(w->ctx); i++) {
        copy.images[i] = split->set->images[i];
        copy.images[i].file_name = split->images[i];
        dc_writing_link(w, split, i, folder);
        for (int j = 0; j < copy.images[i].object_count; j++) {
            const dc_object *object = &copy.objects[copy.images[i].first_object + j];
            if (object->difficult)
                dc_writing_lose(w, DC_LOST_IGNORED, &copy, &copy.images[i], object);
        }
    }
    if (dc_ok(w->ctx)) renumber(w, split, &copy);
    if (dc_ok(w->ctx) &&
        dc_path(w->ctx, path, "%s/annotations/instances_%s.json", w->folder, name) &&
        dc_make_folder_for(w->ctx, path) == DC_OK)
        dc_dataset_write_complete_coco(w->ctx, &copy, path);
    free(copy.images);
}

static void write_all(dc_writing *w) {
    for (int s = 0; s < w->split_count; s++) write_split(w, &w->splits[s]);
}

const dc_writer dc_coco_writer = {"coco", .lists_images = true, .write = write_all};
