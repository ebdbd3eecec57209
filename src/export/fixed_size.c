#include <stdio.h>

#include "base/os/system.h"
#include "base/text/text.h"
#include "cvops/boxes/frames.h"
#include "export/forms.h"

/* Every image is as large as the input, and is neither resized nor moved. */
static void fill_frames(const dc_export_job *job, int height, int width) {
    const dc_onnx_form *form = &job->options->form;
    dc_frame *frames = job->frames.data;
    for (int i = 0; frames && i < job->frames.spec.dim[0]; i++)
        frames[i] = (dc_frame){.source_width = form->width,
                               .source_height = form->height,
                               .width = form->width,
                               .height = form->height,
                               .padded_width = width,
                               .padded_height = height};
}

static dc_exported_image add_images(dc_export_job *job, int height, int width) {
    dc_onnx_graph *g = &job->graph;
    const dc_onnx_form *form = &job->options->form;
    dc_exported_image image = {.pixels = "image", .count = job->frames.spec.dim[0]};
    char shape[64];
    snprintf(shape, sizeof shape, "%d,3,%d,%d", image.count, form->height, form->width);
    dc_onnx_input(g, image.pixels, DC_ONNX_F32, shape);
    image.source_size = image.size = dc_onnx(g, "[%d, %d]", form->height, form->width);
    image.padded_size = dc_onnx(g, "[%d, %d]", height, width);
    return image;
}

static void add_output(dc_onnx_graph *g, const char *name, const char *rows, dc_spec spec) {
    char shape[64] = "";
    for (int i = 0; i < spec.rank; i++)
        dc_append(shape, sizeof shape, "%s%d", i ? "," : "", spec.dim[i]);
    dc_onnx_output(g, name, shape, dc_onnx(g, "Reshape(%s, [%s])", rows, shape));
}

static void add_results(dc_exporter *e, dc_boxes found) {
    dc_onnx_graph *g = e->graph;
    const char *scores = dc_export_value(e, found.score).name;
    add_output(g, "boxes", dc_export_value(e, found.xyxy).name, found.xyxy->spec);
    add_output(g, "scores", scores, found.score->spec);
    add_output(g, "labels", dc_export_value(e, found.label).name, found.label->spec);
    if (!found.mask) return;
    const int *places = found.score->spec.dim, *grid = found.mask->spec.dim;
    const char *masks = dc_onnx(g, "Where(Greater(Unsqueeze(%s, [1, 2]), 0.0), %s, 0.0)", scores,
                                dc_export_value(e, found.mask).name);
    add_output(g, "masks", masks, DC_SPEC(DC_F32, places[0], places[1], grid[1], grid[2]));
}

/* The mean colour is normalised to 0, which is what detc pads with. But DETR must be told where
 * padding starts, and would misplace its boxes, so its images are to fill the input. */
static void describe(dc_export_job *job) {
    dc_onnx_graph *g = &job->graph;
    const dc_normalisation *n = &job->options->normalisation;
    const bool stretch = job->options->transform.stretch || dc_looks_inside_frames(job->main.tape);
    char fill[64], threshold[32];
    dc_locale previous = dc_c_locale_begin();
    snprintf(fill, sizeof fill, "[%g, %g, %g]", n->mean[n->bgr ? 2 : 0], n->mean[1],
             n->mean[n->bgr ? 0 : 2]);
    snprintf(threshold, sizeof threshold, "%g", job->model->facts.mask_threshold);
    dc_c_locale_end(previous);
    dc_onnx_metadata(g, "input", "float RGB from 0 to 255, as [images, 3, height, width]");
    dc_onnx_metadata(g, "resize", stretch ? "stretch" : "fit");
    dc_onnx_metadata(g, "fill", fill);
    dc_onnx_metadata(g, "prepare",
                     stretch ? "Resize the image bilinearly to the input's width and height."
                             : "Resize the image bilinearly, keeping its shape, until it just fits "
                               "the input. Put it "
                               "at the top left, and give the rest the colour `fill`.");
    dc_onnx_metadata(
        g, "results",
        "Boxes are x1, y1, x2, y2 in the input's pixels. Multiply x by the image's width over its "
        "resized width, and y likewise, and clip them to the image. Unused places score 0.");
    if (job->main.found.mask) dc_onnx_metadata(g, "mask_threshold", threshold);
}

void dc_export_fixed_size(dc_export_job *job) {
    const dc_onnx_form *form = &job->options->form;
    const int divisor = DC_MAX(job->options->transform.pad_divisor, 1);
    const int height = DC_ROUND_UP(form->height, divisor),
              width = DC_ROUND_UP(form->width, divisor);
    fill_frames(job, height, width);
    job->main = dc_export_record(job, height, width);
    if (!dc_tape_ok(job->main.tape)) return;
    dc_exporter e = dc_exporter_new(&job->graph, job->main.tape, add_images(job, height, width));
    dc_tape *twin = dc_export_record(job, height, width).tape;
    dc_plan *plan = twin ? dc_export_work_out(&e, twin, job->main.images) : NULL;
    if (dc_ok(job->graph.ctx)) add_results(&e, job->main.found);
    dc_plan_free(plan);
    describe(job);
}
