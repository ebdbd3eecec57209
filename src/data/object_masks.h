/* The masks of a data set that was opened with them. */
#ifndef DC_DATA_OBJECT_MASKS_H
#define DC_DATA_OBJECT_MASKS_H

#include "data/dataset.h"

/* Keeps a mask whose words last as long as the set does. Returns a dc_object's `mask`. */
int dc_dataset_add_mask(dc_ctx *ctx, dc_dataset *set, dc_segmentation segmentation);

/* Deals with a mask's error, if the context has one: it goes to the log, as a note where masks are
 * optional. Returns whether there was one. */
bool dc_found_mask_error(dc_findings *f, const dc_dataset *set, const char *file);

/* Fails unless each mask fits its image, so call it once the images' sizes are settled, and notes
 * those that are empty or away from their box. If the set has masks that are not optional, objects
 * without one are kept out of training, with a note. */
DC_MUST_CHECK dc_status dc_dataset_check_masks(dc_ctx *ctx, dc_dataset *set);
/* Fails, saying that `purpose` needs them, if the set has none. */
dc_status dc_dataset_expect_masks(dc_ctx *ctx, const dc_dataset *set, const char *purpose);

/* In the image's pixels. It is empty if the object has none. */
dc_status dc_object_mask(dc_ctx *ctx, const dc_dataset *set, const dc_dataset_image *image,
                         const dc_object *object, dc_mask *mask);

#endif
