#include <detc/dataset.h>

#include "api/internal.h"
#include "base/advice.h"
#include "base/os/file.h"

enum { ALL_FLAGS = DC_DATASET_MASKS | DC_DATASET_CHECK_IMAGES | DC_DATASET_SKIP_BAD_IMAGES };

/* A command's guard knows all its inputs. Without one, the set gets a guard of its own files, which
 * this returns. */
static dc_guard *begin_reading(dc_ctx *ctx) {
    if (dc_ctx_guard(ctx)) return NULL;
    dc_ctx_set_guard(ctx, dc_guard_new(ctx));
    return dc_ctx_guard(ctx);
}

static dc_dataset *end_reading(dc_ctx *ctx, dc_dataset *set, dc_guard *guard) {
    if (guard) dc_ctx_set_guard(ctx, NULL);
    if (set && dc_ok(ctx)) {
        set->guard = guard;
        return set;
    }
    dc_guard_free(guard);
    dc_dataset_free(set);
    return NULL;
}

dc_guard *dc_guard_dataset(dc_ctx *ctx, const dc_dataset *set) {
    return set->guard ? dc_ctx_set_guard(ctx, set->guard) : dc_ctx_guard(ctx);
}

dc_dataset *dc_dataset_read(dc_ctx *ctx, const char *source, const char *images,
                            const char *const *class_names, int flags) {
    if (!ctx || !DC_GIVEN(ctx, source)) return NULL;
    dc_dataset_options options = {.images = images,
                                  .class_names = class_names,
                                  .with_masks = flags & DC_DATASET_MASKS,
                                  .skip_bad_images = flags & DC_DATASET_SKIP_BAD_IMAGES};
    while (class_names && class_names[options.class_count]) options.class_count++;
    if (class_names && !options.class_count)
        dc_fail(ctx, DC_ERR_USAGE, "%s: `class_names` is empty; pass NULL for the source's own",
                __func__);
    if (flags & ~ALL_FLAGS)
        dc_fail(ctx, DC_ERR_USAGE, "%s: version %s has no flags %#x", __func__, dc_version(),
                flags & ~ALL_FLAGS);
    bool checks = flags & (DC_DATASET_CHECK_IMAGES | DC_DATASET_SKIP_BAD_IMAGES);
    dc_guard *guard = begin_reading(ctx);
    dc_dataset *set = NULL;
    if (dc_ok(ctx) && dc_dataset_open(ctx, &set, source, &options) == DC_OK &&
        (!checks || dc_dataset_check_images(ctx, set) == DC_OK) && options.with_masks &&
        set->object_count && dc_dataset_check_masks(ctx, set) == DC_OK)
        dc_dataset_expect_masks(ctx, set, DC_ADVICE_MASKS);
    return end_reading(ctx, set, guard);
}

dc_dataset *dc_dataset_read_test_split(dc_ctx *ctx, const dc_detector *detector) {
    if (!ctx || !DC_GIVEN(ctx, detector)) return NULL;
    const dc_setup setup = dc_setup_of_detector(ctx, detector);
    const dc_checkpoint_meta *meta = &detector->restored.meta;
    dc_guard *guard = begin_reading(ctx);
    dc_dataset *set = dc_test_open_split(&setup, meta->class_count ? meta->class_names : NULL);
    return end_reading(ctx, set, guard);
}

dc_status dc_dataset_save_coco(dc_ctx *ctx, const dc_dataset *set, const char *path) {
    if (!ctx) return DC_ERR_USAGE;
    if (!DC_GIVEN(ctx, set) || !DC_GIVEN(ctx, path)) return dc_ctx_status(ctx);
    dc_guard *outer = dc_guard_dataset(ctx, set);
    dc_dataset_write_coco(ctx, set, path);
    dc_ctx_set_guard(ctx, outer);
    return dc_ctx_status(ctx);
}

/* Each of these three gives zeros for one that does not exist. */

static dc_class class_at(const dc_dataset *set, int label) {
    return label >= 0 && label < dc_dataset_class_count(set) ? set->classes[label] : (dc_class){0};
}

static dc_dataset_image image_at(const dc_dataset *set, int image) {
    bool exists = image >= 0 && image < dc_dataset_image_count(set);
    return exists ? set->images[image] : (dc_dataset_image){0};
}

static bool object_at(const dc_dataset *set, int image, int object, dc_object *out) {
    const dc_dataset_image holder = image_at(set, image);
    bool exists = object >= 0 && object < holder.object_count;
    *out = exists ? set->objects[holder.first_object + object] : (dc_object){0};
    return exists;
}

static const char *give_id(dc_id id, int64_t *number) {
    if (number) *number = id.text ? 0 : id.number;
    return id.text;
}

int dc_dataset_class_count(const dc_dataset *set) {
    return set ? set->class_count : 0;
}

const char *dc_dataset_class_name(const dc_dataset *set, int label) {
    return class_at(set, label).name;
}

const char *dc_dataset_class_id(const dc_dataset *set, int label, int64_t *number) {
    return give_id(class_at(set, label).id, number);
}

int dc_dataset_image_count(const dc_dataset *set) {
    return set ? set->image_count : 0;
}

const char *dc_dataset_image_path(const dc_dataset *set, int image) {
    return image_at(set, image).path;
}

int dc_dataset_image_width(const dc_dataset *set, int image) {
    return image_at(set, image).width;
}

int dc_dataset_image_height(const dc_dataset *set, int image) {
    return image_at(set, image).height;
}

const char *dc_dataset_image_id(const dc_dataset *set, int image, int64_t *number) {
    return give_id(image_at(set, image).id, number);
}

int dc_dataset_object_count(const dc_dataset *set, int image) {
    return image_at(set, image).object_count;
}

int dc_dataset_object_label(const dc_dataset *set, int image, int object) {
    dc_object o;
    object_at(set, image, object, &o);
    return o.label;
}

int dc_dataset_object_flags(const dc_dataset *set, int image, int object) {
    dc_object o;
    object_at(set, image, object, &o);
    return o.crowd * DC_OBJECT_CROWD | o.difficult * DC_OBJECT_DIFFICULT |
           o.ignore * DC_OBJECT_IGNORE;
}

bool dc_dataset_object_box(const dc_dataset *set, int image, int object, float box[4]) {
    dc_object o;
    if (!box || !object_at(set, image, object, &o)) return false;
    dc_corners_of(o.x, o.y, o.w, o.h, box);
    return true;
}

dc_status dc_dataset_object_mask(dc_ctx *ctx, const dc_dataset *set, int image, int object,
                                 uint8_t *pixels, size_t size) {
    if (!ctx) return DC_ERR_USAGE;
    if (!DC_GIVEN(ctx, set) || !DC_GIVEN(ctx, pixels)) return dc_ctx_status(ctx);
    if (!set->with_masks)
        return dc_fail(ctx, DC_ERR_USAGE, "%s: the set was read without masks", __func__);
    dc_object o;
    if (!object_at(set, image, object, &o))
        return dc_fail(ctx, DC_ERR_USAGE, "%s: there is no object %d in image %d", __func__, object,
                       image);
    const dc_dataset_image *holder = &set->images[image];
    if (size < (size_t)holder->width * holder->height)
        return dc_fail(ctx, DC_ERR_USAGE,
                       "%s: the image is %d x %d, but there is room for %zu pixels", __func__,
                       holder->width, holder->height, size);
    dc_mask mask = {0};
    if (dc_object_mask(ctx, set, holder, &o, &mask) == DC_OK) dc_mask_to_pixels(&mask, pixels);
    dc_mask_release(&mask);
    return dc_ctx_status(ctx);
}
