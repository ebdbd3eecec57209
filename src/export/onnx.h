/* A whole detector as an ONNX file, from an image's pixels to its boxes. See docs/export.md. */
#ifndef DC_EXPORT_ONNX_H
#define DC_EXPORT_ONNX_H

#include <detc/export.h>

#include "cvops/preprocess/preprocess.h"
#include "data/augment/transform.h"
#include "models/model.h"

/* As the arguments of dc_export_detector_as. */
typedef struct {
    int width, height, batch;
    dc_export_precision precision;
} dc_onnx_form;

typedef struct {
    dc_onnx_form form;
    dc_transform transform;
    dc_normalisation normalisation;
    const char *const *class_names; /* one for each of the model's classes */
    dc_config *int8_scales;         /* for that precision */
} dc_onnx_options;

/* The model is on the CPU. On failure, a file that was at `path` stays. */
dc_status dc_export_onnx(const dc_model *model, const dc_onnx_options *options, const char *path);

#endif
