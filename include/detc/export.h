/* Writing a trained detector for other programs, as `detc export` does. See docs/export.md. */
#ifndef DETC_EXPORT_H
#define DETC_EXPORT_H

#include <detc/context.h>

DC_BEGIN_C

/* `checkpoint`, `config` and `overrides` are as dc_detector_open takes them. It writes either or
 * both of these, and never over a file that it read:
 *   onnx_path      the whole detector, from RGB pixels of any size to boxes; or NULL
 *   weights_path   a checkpoint without the optimiser's state, which is safetensors if the path
 *                  ends in .safetensors; or NULL */
DC_API dc_status dc_export_detector(dc_ctx *ctx, const char *checkpoint, const char *config,
                                    const char *const *overrides, const char *onnx_path,
                                    const char *weights_path);

typedef enum { DC_EXPORT_FP32, DC_EXPORT_FP16, DC_EXPORT_INT8, DC_EXPORT_FP8 } dc_export_precision;

enum { DC_EXPORT_MOST_SIDE = 16384, DC_EXPORT_MOST_BATCH = 1024 };

/* The same, with a choice of the ONNX file's form. With a width and a height every shape is fixed,
 * and the file takes `batch` images of just that size; 0 means 1. Zeros give the file of
 * dc_export_detector. int8 needs a checkpoint from dc_quantize_detector, and fp8 is refused. */
DC_API dc_status dc_export_detector_as(dc_ctx *ctx, const char *checkpoint, const char *config,
                                       const char *const *overrides, const char *onnx_path,
                                       const char *weights_path, int width, int height, int batch,
                                       dc_export_precision precision);

/* Runs `detc quantize` on a GPU or DC_CPU: measures the layers' inputs on up to `images` of the
 * config's training images, and writes the weights together with their scales for DC_EXPORT_FP8 or
 * DC_EXPORT_INT8. On a GPU, a detector that opens the file computes in that format.
 *   keep   patterns such as "neck.*" for weights whose layers stay as they are, then NULL; or NULL
 *   map    gets the mAP before and the mAP after, on the validation split, or else the test split;
 *          NULL skips the scoring */
DC_API dc_status dc_quantize_detector(dc_ctx *ctx, const char *checkpoint, const char *config,
                                      const char *const *overrides, int gpu,
                                      dc_export_precision precision, int images,
                                      const char *const *keep, const char *out_path, double *map);

DC_END_C
#endif
