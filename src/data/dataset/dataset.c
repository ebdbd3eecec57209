#include "data/dataset/dataset.h"

#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"

void dc_dataset_free(dc_dataset *set) {
    if (!set) return;
    free(set->classes);
    free(set->images);
    free(set->objects);
    free(set->masks);
    dc_guard_free(set->guard);
    dc_pool_release(&set->pool);
    free(set);
}

void dc_dataset_keep(dc_dataset *set, const bool *keep) {
    int images = 0;
    set->object_count = 0;
    for (int i = 0; i < set->image_count; i++) {
        if (!keep[i]) continue;
        dc_dataset_image image = set->images[i];
        memmove(set->objects + set->object_count, set->objects + image.first_object,
                image.object_count * sizeof *set->objects);
        image.first_object = set->object_count;
        set->object_count += image.object_count;
        set->images_by_id[images] = (dc_id_entry){image.id, images};
        set->images[images++] = image;
    }
    set->image_count = images;
    dc_id_sort(set->images_by_id, images);
}

void dc_found_object(dc_findings *f, dc_finding_kind kind, const dc_dataset *set,
                     const dc_dataset_image *image, const dc_object *object, const char *more) {
    const char *name = set->classes[object->label].name;
    if (image->places)
        dc_found(f, kind, image->labels, "%s: %s[%d], a \"%s\" in %s%s", image->labels,
                 image->places, object->place, name, image->file_name, more);
    else if (image->labels)
        dc_found(f, kind, image->labels, "%s:%d, a \"%s\"%s", image->labels, object->place, name,
                 more);
    else /* of joined sources, it says which */
        dc_found(f, kind, image->source, "%s%sannotations[%d], a \"%s\" in %s%s",
                 image->source == set->source ? "" : image->source,
                 image->source == set->source ? "" : ": ", object->place, name, image->file_name,
                 more);
}

int dc_dataset_find_image(const dc_dataset *set, dc_id id) {
    return dc_id_find(set->images_by_id, set->image_count, id);
}

int dc_dataset_find_class(const dc_dataset *set, dc_id id) {
    return dc_id_find(set->classes_by_id, set->class_count, id);
}
