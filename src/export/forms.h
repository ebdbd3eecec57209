/* The two forms of an exported detector. Each gives the graph its input and its outputs. */
#ifndef DC_EXPORT_FORMS_H
#define DC_EXPORT_FORMS_H

#include "autograd/onnx/exporter.h"
#include "export/onnx.h"

/* A model's inference, recorded but never run. */
typedef struct {
    dc_tape *tape;
    dc_tensor *images;
    dc_boxes found;
} dc_recording;

/* What an export holds until its file is written. */
typedef struct {
    const dc_model *model;
    const dc_onnx_options *options;
    dc_onnx_graph graph;
    dc_buffer pixels, frames; /* the tapes' inputs. The pixels are never read, and have no memory */
    dc_recording main;
} dc_export_job;

/* On a new tape, which the caller frees. The sides are padded ones. */
static inline dc_recording dc_export_record(dc_export_job *job, int height, int width) {
    dc_recording r = {.tape = dc_tape_new(job->model->parameters.device)};
    if (!r.tape) return r;
    dc_enable_grad(r.tape, false);
    dc_scene scene = {.frames = dc_input(r.tape, &job->frames)};
    r.images = scene.images = dc_preprocess(r.tape, dc_input(r.tape, &job->pixels), scene.frames,
                                            height, width, &job->options->normalisation);
    r.found = dc_model_detect(job->model, r.tape, &scene);
    return r;
}

/* any_size.c: from one image of any size to as many detections as there are. */
void dc_export_any_size(dc_export_job *job);
/* fixed_size.c: the static form. */
void dc_export_fixed_size(dc_export_job *job);

#endif
