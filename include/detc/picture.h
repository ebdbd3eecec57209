/* Drawing and saving what was found. A picture is RGB, [height,width,3] without gaps, and a mask is
 * [height,width], with 0 outside the object. */
#ifndef DETC_PICTURE_H
#define DETC_PICTURE_H

#include <detc/context.h>
#include <stddef.h>
#include <stdint.h>

DC_BEGIN_C

/* Draws `count` objects on the picture, as `detc detect --draw` does, with the first on top. The
 * arrays are as the dc_found_ functions give them, and `names` has each object's, in UTF-8. `masks`
 * is NULL, or one after the other. `tracks` is NULL, or from dc_tracker_update. */
DC_API dc_status dc_picture_draw(dc_ctx *ctx, uint8_t *pixels, int width, int height, int count,
                                 const float *boxes, const float *scores, const int32_t *labels,
                                 const char *const *names, const uint8_t *masks,
                                 const int64_t *tracks);

/* Writes a PNG if the path ends in .png, and otherwise a JPEG. */
DC_API dc_status dc_picture_save(dc_ctx *ctx, const uint8_t *pixels, int width, int height,
                                 const char *path);

/* Returns the room that a mask's "counts" take in COCO's compressed form, with their NUL, and
 * writes them if `size` is that or more. 0 on failure. */
DC_API size_t dc_mask_encode(dc_ctx *ctx, const uint8_t *mask, int width, int height, char *text,
                             size_t size);

DC_END_C
#endif
