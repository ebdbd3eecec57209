#include "export/onnx.h"

#include <stdlib.h>

#include "base/text/json.h"
#include "export/checks.h"
#include "export/forms.h"
#include "export/precision.h"

static void finish(dc_export_job *job, const char *path) {
    dc_onnx_graph *g = &job->graph;
    const dc_onnx_options *o = job->options;
    if (o->form.precision == DC_EXPORT_FP16) dc_onnx_to_fp16(g);
    if (o->form.precision == DC_EXPORT_INT8)
        dc_onnx_to_int8(g, job->model, job->main.tape, job->main.images, o->int8_scales);
    dc_check_graph(g, o->form.width > 0);
    char *names = dc_json_print_strings(g->ctx, o->class_names, job->model->facts.class_count);
    if (names) dc_onnx_metadata(g, "classes", names);
    free(names);
    dc_onnx_write(g, path);
}

dc_status dc_export_onnx(const dc_model *model, const dc_onnx_options *options, const char *path) {
    dc_device *device = model->parameters.device;
    dc_ctx *ctx = device->ctx;
    if (dc_is_gpu(device))
        return dc_fail(ctx, DC_ERR_USAGE, "open a model on the CPU to export it");
    dc_check_weights(model);
    dc_export_job job = {
        model, options, dc_onnx_graph_new(ctx), .pixels = {device, .spec = DC_SPEC(DC_U8, 3)},
        .frames = dc_buffer_new(device, DC_FRAMES_SPEC(DC_MAX(options->form.batch, 1)))};
    if (dc_ok(ctx)) (options->form.width ? dc_export_fixed_size : dc_export_any_size)(&job);
    if (dc_ok(ctx)) finish(&job, path);
    dc_onnx_graph_release(&job.graph);
    dc_tape_free(job.main.tape);
    dc_buffer_free(&job.frames);
    return dc_ctx_status(ctx);
}
