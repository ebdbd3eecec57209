/* Finding objects in images with a trained model.
 *
 * A detector holds the weights, and any number of threads may share it. A predictor holds the rest,
 * and one thread uses it at a time. Its errors go to its context; while that holds one, calls that
 * return a status do nothing. After dc_clear_error it works again, whatever the error was. */
#ifndef DETC_DETECT_H
#define DETC_DETECT_H

#include <detc/context.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

DC_BEGIN_C

typedef struct dc_detector dc_detector;
typedef struct dc_predictor dc_predictor;

/* Loads a checkpoint onto GPU number `gpu`, or DC_CPU. `config` is the path of a config file, or
 * NULL for the config that detc's own checkpoints carry. `overrides` is NULL, or a list of
 * "dotted.key=value" that ends with NULL. The caller owns the result, which is NULL on failure. It
 * borrows nothing, not even the context. `checkpoint` may be the name of a model that `detc pull`
 * has fetched, which brings its config. */
DC_API dc_detector *dc_detector_open(dc_ctx *ctx, const char *checkpoint, const char *config,
                                     const char *const *overrides, int gpu);
/* The weights are freed once the detector's predictors have been too. Accepts NULL. */
DC_API void dc_detector_close(dc_detector *detector);

DC_API int dc_detector_class_count(const dc_detector *detector);
/* UTF-8 that the detector owns, or NULL if there is no such label. Labels count from 0. */
DC_API const char *dc_detector_class_name(const dc_detector *detector, int label);
/* Whether it finds each object's pixels too, as Mask R-CNN does. */
DC_API bool dc_detector_has_masks(const dc_detector *detector);

/* The device works on `batch_size` images at once. At 1, an image's boxes do not depend on any
 * other image; more is faster on a GPU. Borrows the context, which should be this thread's own. The
 * caller owns the result, which is NULL on failure. */
DC_API dc_predictor *dc_predictor_new(dc_ctx *ctx, dc_detector *detector, int batch_size);
/* Accepts NULL, and works after an error. */
DC_API void dc_predictor_free(dc_predictor *predictor);

/* The bytes of a pixel, in their order in memory. Alpha is ignored. */
typedef enum {
    DC_PIXELS_RGB,
    DC_PIXELS_BGR,
    DC_PIXELS_GREY,
    DC_PIXELS_RGBA,
    DC_PIXELS_BGRA
} dc_pixel_format;

/* Each adds a copy of one image to those that wait for dc_predict; on failure, it adds nothing.
 * `pixels` is the top left one. `stride` is the bytes from one row to the next, negative if they
 * lie bottom up, or 0 if they lie top down without gaps. */
DC_API dc_status dc_predictor_add_pixels(dc_predictor *predictor, const void *pixels, int width,
                                         int height, ptrdiff_t stride, dc_pixel_format format);
/* A JPEG, PNG, BMP, WebP or TIFF, which is turned upright as its EXIF says. */
DC_API dc_status dc_predictor_add_encoded(dc_predictor *predictor, const void *bytes, size_t size);
DC_API dc_status dc_predictor_add_file(dc_predictor *predictor, const char *path);

/* Detects in the images that wait, however many, and returns when that is done. Even after a
 * failure none waits any more. */
DC_API dc_status dc_predict(dc_predictor *predictor);

/* What the last dc_predict found in an image, counted from 0 in the order of adding, by descending
 * score. The arrays last until the next dc_predict. With no such image, these give 0 and NULL. */
DC_API int dc_found_count(const dc_predictor *predictor, int image);
/* [count,4]: left, top, right and bottom, in the image's own pixels. */
DC_API const float *dc_found_boxes(const dc_predictor *predictor, int image);
DC_API const float *dc_found_scores(const dc_predictor *predictor, int image);
DC_API const int32_t *dc_found_labels(const dc_predictor *predictor, int image);
/* Returns how many objects score at least `least_score`, and copies the first `capacity` of them to
 * your arrays, any of which may be NULL. It saves a binding several calls. */
DC_API int dc_found_copy(const dc_predictor *predictor, int image, double least_score, int capacity,
                         float *boxes, float *scores, int32_t *labels);
/* The image's size, once upright. */
DC_API int dc_found_image_width(const dc_predictor *predictor, int image);
DC_API int dc_found_image_height(const dc_predictor *predictor, int image);
/* The image as it was decoded: RGB, [height,width,3] without gaps. It lasts until the next image is
 * added, or the next dc_predict, and is NULL from then on, and for pixels on the device. */
DC_API const uint8_t *dc_found_image_pixels(const dc_predictor *predictor, int image);
/* Writes an object's mask over the whole image, [height,width] without gaps: 1 on the object and 0
 * elsewhere. `size` is the room at `pixels`. Objects count from 0, as in the arrays above. */
DC_API dc_status dc_found_mask(const dc_predictor *predictor, int image, int object,
                               uint8_t *pixels, size_t size);

DC_END_C
#endif
