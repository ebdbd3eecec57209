#include "data/formats/draft.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "data/dataset/listing.h"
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
    draft->set->images_folder =
        dc_forward_slashes(dc_pool_format(draft->ctx, &draft->set->pool, "%s", folder));
}

int dc_draft_label(dc_draft *draft, const char *name) {
    size_t size = strlen(name) + 1;
    const int *known = dc_memo_find(&draft->labels, name, size);
    if (known) return *known;
    int label = draft->set->class_count;
    dc_draft_add_class(draft, name, (dc_id){.number = label + 1});
    if (!dc_ok(draft->ctx)) return -1;
    dc_memo_add(draft->ctx, &draft->labels, name, size, &label, sizeof label, NULL);
    return label;
}

int dc_draft_add_labelled(dc_draft *draft, const char *file_name, double width, double height,
                          const char *labels, const char *places) {
    dc_dataset *set = draft->set;
    dc_draft_add_image(draft, file_name, (dc_id){0}, width, height);
    if (!dc_ok(draft->ctx)) return -1;
    dc_dataset_image *image = &set->images[set->image_count - 1];
    bool repeats =
        labels && image > set->images && image[-1].labels && strcmp(image[-1].labels, labels) == 0;
    if (labels)
        image->labels =
            repeats ? image[-1].labels : dc_pool_format(draft->ctx, &set->pool, "%s", labels);
    image->places = places;
    return set->image_count - 1;
}

dc_status dc_draft_measure(dc_ctx *ctx, dc_dataset_image *image, const char *path) {
    dc_image_info info;
    if (dc_image_probe(ctx, path, &info) != DC_OK) return dc_ctx_status(ctx);
    bool turns = dc_exif_swaps_sides(info.orientation) && !image->decoding.ignore_exif;
    image->width = turns ? info.height : info.width;
    image->height = turns ? info.width : info.height;
    return DC_OK;
}

void dc_draft_lose_image(dc_draft *draft, const char *path) {
    dc_held_error error = dc_hold_error(draft->ctx);
    if (draft->set->skip_bad_images) {
        draft->set->skipped_images++;
        dc_found(&draft->findings, DC_FOUND_SKIPPED_IMAGE, path, "%s", error.message);
        return;
    }
    dc_fail(draft->ctx, error.status,
            "%s; its labels need its size, so supply it, or set data.skip_bad_images to true",
            error.message);
    dc_found_error(&draft->findings, dc_is_file(path) ? DC_FOUND_BAD_IMAGE : DC_FOUND_MISSING_IMAGE,
                   path);
}

bool dc_draft_measure_last(dc_draft *draft) {
    dc_ctx *ctx = draft->ctx;
    dc_dataset *set = draft->set;
    dc_dataset_image *image = &set->images[set->image_count - 1];
    const char *folder = dc_is_absolute(image->file_name) ? "" : set->images_folder;
    char path[DC_PATH_SIZE];
    if (!dc_path(ctx, path, "%s%s%s", folder, *folder ? "/" : "", image->file_name)) return false;
    dc_status status = dc_draft_measure(ctx, image, path);
    if (status == DC_OK || status == DC_ERR_MEMORY) return status == DC_OK;
    set->image_count--;
    dc_draft_lose_image(draft, path);
    return false;
}

void dc_draft_number_images(dc_draft *draft) {
    enum { MAX_DIGITS = 15 }; /* JSON readers hold these exactly */
    dc_dataset *set = draft->set;
    dc_id_entry *ids = dc_pool_alloc(draft->ctx, &draft->scratch, set->image_count, sizeof *ids);
    if (!dc_ok(draft->ctx)) return;
    for (int i = 0; i < set->image_count; i++) {
        const char *stem = set->images[i].id.text;
        size_t digits = strspn(stem, "0123456789");
        if (stem[digits] || digits > MAX_DIGITS) return;
        ids[i] = (dc_id_entry){{.number = strtoll(stem, NULL, 10)}, i};
    }
    if (dc_id_sort(ids, set->image_count)) return;
    for (int i = 0; i < set->image_count; i++) set->images[ids[i].index].id = ids[i].id;
}

void dc_draft_name_images(dc_draft *draft) {
    dc_dataset *set = draft->set;
    dc_id_entry *ids = dc_pool_alloc(draft->ctx, &draft->scratch, set->image_count, sizeof *ids);
    if (!dc_ok(draft->ctx)) return;
    for (int i = 0; i < set->image_count; i++) {
        set->images[i].id.text = dc_file_stem(draft->ctx, &set->pool, set->images[i].file_name);
        ids[i] = (dc_id_entry){set->images[i].id, i};
    }
    bool stems_repeat = dc_id_sort(ids, set->image_count);
    for (int i = 0; i < set->image_count && stems_repeat; i++)
        set->images[i].id.text = set->images[i].file_name;
    dc_draft_number_images(draft);
    dc_draft_index_images(draft);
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
        const char *folder = dc_is_absolute(image->file_name) ? "" : set->images_folder;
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

void dc_draft_check_swaps(dc_draft *draft, const char *maxima) {
    enum { FEW = 3, ONE_IN = 10 };
    dc_ctx *ctx = draft->ctx;
    const char *source = draft->set->source;
    const dc_tally *swapped = &draft->findings.tallies[DC_FOUND_SWAPPED];
    if (!dc_ok(ctx)) return;
    if (swapped->count > FEW && swapped->count > draft->object_count / ONE_IN)
        dc_fail(ctx, DC_ERR_DATA,
                "%s: %d of %d boxes have a minimum above their maximum (first: %s); "
                "do %s hold a width and a height?",
                source, swapped->count, draft->object_count, swapped->first, maxima);
    dc_found_error(&draft->findings, DC_FOUND_BAD_LABELS, source);
}

int dc_draft_keep_mask(dc_draft *draft, const dc_mask *mask) {
    dc_dataset *set = draft->set;
    set->source_masks++;
    if (!set->with_masks) return 0;
    const void *edges =
        dc_pool_copy(draft->ctx, &set->pool, mask->edges, mask->count * sizeof *mask->edges);
    return dc_dataset_add_mask(
        draft->ctx, set,
        (dc_segmentation){mask->width, mask->height, edges, .word_count = mask->count});
}
