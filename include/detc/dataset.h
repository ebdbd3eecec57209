/* Reading labelled images, from any source that docs/data.md describes.
 *
 * A data set does not change once it is read, so any number of threads may share it. Images count
 * from 0 in the source's order, objects from 0 within their image, and labels from 0. For a NULL
 * set or an index that does not exist, the functions that ask about one give 0, NULL or false. */
#ifndef DETC_DATASET_H
#define DETC_DATASET_H

#include <detc/detect.h>

DC_BEGIN_C

typedef struct dc_dataset dc_dataset;

enum {
    DC_DATASET_MASKS = 1,          /* read the objects' masks too, and fail if there are none */
    DC_DATASET_CHECK_IMAGES = 2,   /* find each image file, and take its size from it */
    DC_DATASET_SKIP_BAD_IMAGES = 4 /* check them, and leave out those missing or damaged */
};

/* `source` is one split's labels, in any format of docs/formats.md. `images` is the folder of
 * the images, or NULL to look for it. `class_names` is NULL for the source's own classes, or a list
 * that ends with NULL and fixes the labels. Repairs give notes. The caller owns the result, which
 * is NULL on failure. It borrows nothing, not even the context. */
DC_API dc_dataset *dc_dataset_read(dc_ctx *ctx, const char *source, const char *images,
                                   const char *const *class_names, int flags);
/* The test split of the detector's config, as `detc test` reads it: with the detector's classes,
 * with checked images, and with masks if the detector finds them. */
DC_API dc_dataset *dc_dataset_read_test_split(dc_ctx *ctx, const dc_detector *detector);
/* Accepts NULL. */
DC_API void dc_dataset_free(dc_dataset *set);
/* Writes COCO JSON, with the set's masks if it was read with them, and without difficult objects.
 * It never replaces a file of the set. */
DC_API dc_status dc_dataset_save_coco(dc_ctx *ctx, const dc_dataset *set, const char *path);

/* The set owns the strings. */
DC_API int dc_dataset_class_count(const dc_dataset *set);
DC_API const char *dc_dataset_class_name(const dc_dataset *set, int label);
DC_API int dc_dataset_image_count(const dc_dataset *set);
DC_API const char *dc_dataset_image_path(const dc_dataset *set, int image);
/* 0 too if neither the labels nor the file gave the size. */
DC_API int dc_dataset_image_width(const dc_dataset *set, int image);
DC_API int dc_dataset_image_height(const dc_dataset *set, int image);

/* The source's own id is a string, which these return, or else an integer, which they write to
 * *number and return NULL. `number` may be NULL. */
DC_API const char *dc_dataset_class_id(const dc_dataset *set, int label, int64_t *number);
DC_API const char *dc_dataset_image_id(const dc_dataset *set, int image, int64_t *number);

enum { DC_OBJECT_CROWD = 1, DC_OBJECT_DIFFICULT = 2, DC_OBJECT_IGNORE = 4 };

DC_API int dc_dataset_object_count(const dc_dataset *set, int image);
DC_API int dc_dataset_object_label(const dc_dataset *set, int image, int object);
/* Its DC_OBJECT_ flags. Training leaves out an object that has any. */
DC_API int dc_dataset_object_flags(const dc_dataset *set, int image, int object);
/* Writes left, top, right and bottom in the image's pixels, not clipped. */
DC_API bool dc_dataset_object_box(const dc_dataset *set, int image, int object, float box[4]);
/* Writes its mask as dc_found_mask does; all 0 for an object that has none. */
DC_API dc_status dc_dataset_object_mask(dc_ctx *ctx, const dc_dataset *set, int image, int object,
                                        uint8_t *pixels, size_t size);

DC_END_C
#endif
