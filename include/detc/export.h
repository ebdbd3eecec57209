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

DC_END_C
#endif
