#include "data/formats/draft.h"

#include <limits.h>
#include <string.h>

#include "base/os/file.h"
#include "data/image/image.h"

static dc_id keep_id(dc_ctx *ctx, dc_dataset *set, dc_id id) {
    if (id.text) id.text = dc_pool_format(ctx, &set->pool, "%s", id.text);
    return id;
}

/* Makes room for one more item. */
static bool grow(dc_draft *draft, void *array, size_t *capacity, int count, size_t size, int limit,
                 const char *items) {
    if (count == limit)
        dc_fail(draft->ctx, DC_ERR_DATA, "%s: there are more %s than the limit of %d",
                draft->set->source, items, limit);
    return dc_ok(draft->ctx) && dc_grow(draft->ctx, array, capacity, (size_t)count + 1, size);
}

void dc_draft_add_class(dc_draft *draft, const char *name, dc_id id) {
    dc_dataset *set = draft->set;
    if (!grow(draft, &set->classes, &draft->class_capacity, set->class_count, sizeof(dc_class),
              DC_MAX_CLASSES, "classes"))
        return;
    set->classes[set->class_count++] = (dc_class){
        dc_pool_format(draft->ctx, &set->pool, "%s", name), keep_id(draft->ctx, set, id)};
}

void dc_draft_add_image(dc_draft *draft, const char *file_name, dc_id id, double width,
                        double height) {
    dc_ctx *ctx = draft->ctx;
    dc_dataset *set = draft->set;
    if (width > DC_MAX_IMAGE_SIDE || height > DC_MAX_IMAGE_SIDE)
        dc_fail(ctx, DC_ERR_DATA, "%s: %s is said to be %g x %g, past the limit of %d a side",
                set->source, file_name, width, height, DC_MAX_IMAGE_SIDE);
    if (!grow(draft, &set->images, &draft->image_capacity, set->image_count,
              sizeof(dc_dataset_image), INT_MAX, "images"))
        return;
    bool has_size = width >= 1 && height >= 1;
    set->images[set->image_count++] = (dc_dataset_image){
        .file_name = dc_pool_format(ctx, &set->pool, "%s", file_name),
        .source = set->source,
        .id = keep_id(ctx, set, id),
        .width = has_size ? (int)width : 0,
        .height = has_size ? (int)height : 0,
        .decoding = draft->options->decoding,
    };
}

void dc_draft_add_object(dc_draft *draft, dc_draft_object object) {
    if (!grow(draft, &draft->objects, &draft->object_capacity, draft->object_count, sizeof object,
              INT_MAX, "objects"))
        return;
    if (object.name) object.name = dc_pool_format(draft->ctx, &draft->scratch, "%s", object.name);
    draft->objects[draft->object_count++] = object;
}

void dc_draft_set_images_folder(dc_draft *draft, const char *folder) {
    draft->set->images_folder = dc_pool_format(draft->ctx, &draft->set->pool, "%s", folder);
}

bool dc_draft_is_first_unread(dc_draft *draft, const char *field) {
    enum { MOST = 1000 }; /* a program may write its objects' ids as keys */
    size_t size = strlen(field) + 1;
    return draft->findings.tallies[DC_FOUND_UNREAD].count < MOST &&
           !dc_memo_find(&draft->unread, field, size) &&
           dc_memo_add(draft->ctx, &draft->unread, field, size, "", 1, NULL);
}

void dc_draft_place_images(dc_draft *draft) {
    dc_dataset *set = draft->set;
    for (int i = 0; i < set->image_count && dc_ok(draft->ctx); i++) {
        dc_dataset_image *image = &set->images[i];
        const char *folder = image->file_name[0] == '/' ? "" : set->images_folder;
        image->path = dc_pool_format(draft->ctx, &set->pool, "%s%s%s", folder, *folder ? "/" : "",
                                     image->file_name);
        if (image->path) dc_protect(draft->ctx, image->path);
    }
}

void dc_draft_index_classes(dc_draft *draft) {
    dc_dataset *set = draft->set;
    dc_id_entry *ids = dc_pool_alloc(draft->ctx, &set->pool, set->class_count, sizeof *ids);
    if (!dc_ok(draft->ctx)) return;
    for (int k = 0; k < set->class_count; k++) ids[k] = (dc_id_entry){set->classes[k].id, k};
    const dc_id_entry *repeat = dc_id_sort(ids, set->class_count);
    if (repeat)
        dc_fail(draft->ctx, DC_ERR_DATA, "%s: the classes \"%s\" and \"%s\" both have the id %s",
                set->source, set->classes[repeat[-1].index].name, set->classes[repeat->index].name,
                dc_id_format(repeat->id).text);
    set->classes_by_id = ids;
}

void dc_draft_index_images(dc_draft *draft) {
    dc_dataset *set = draft->set;
    dc_id_entry *ids = dc_pool_alloc(draft->ctx, &set->pool, set->image_count, sizeof *ids);
    if (!dc_ok(draft->ctx)) return;
    for (int i = 0; i < set->image_count; i++) ids[i] = (dc_id_entry){set->images[i].id, i};
    dc_id_sort(ids, set->image_count);
    for (int i = 1; i < set->image_count; i++) {
        if (dc_id_compare(ids[i - 1].id, ids[i].id) != 0) continue;
        dc_fail(draft->ctx, DC_ERR_DATA,
                "%s: the images %s and %s both have the id %s; each needs its own", set->source,
                set->images[ids[i - 1].index].file_name, set->images[ids[i].index].file_name,
                dc_id_format(ids[i].id).text);
        dc_found_error(&draft->findings, DC_FOUND_BAD_LABELS, set->source);
    }
    set->images_by_id = ids;
}

void dc_draft_group_objects(dc_draft *draft) {
    dc_dataset *set = draft->set;
    set->objects = dc_alloc(draft->ctx, draft->object_count, sizeof *set->objects);
    if (!dc_ok(draft->ctx)) return;
    for (int i = 0; i < draft->object_count; i++)
        set->images[draft->objects[i].image].object_count += draft->objects[i].object.label >= 0;
    for (int i = 0; i < set->image_count; i++) {
        dc_dataset_image *image = &set->images[i];
        if (image->object_count > DC_MAX_IMAGE_OBJECTS)
            dc_fail(draft->ctx, DC_ERR_DATA, "%s: %s has %d boxes, past the limit of %d an image",
                    set->source, image->file_name, image->object_count, DC_MAX_IMAGE_OBJECTS);
        image->first_object = set->object_count;
        set->object_count += image->object_count;
        image->object_count = 0; /* it counts up again as the objects are placed */
    }
    for (int i = 0; i < draft->object_count; i++) {
        const dc_draft_object *from = &draft->objects[i];
        dc_dataset_image *image = &set->images[from->image];
        if (from->object.label >= 0)
            set->objects[image->first_object + image->object_count++] = from->object;
    }
}
