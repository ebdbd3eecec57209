#include "export/onnx.h"

#include <stdlib.h>

#include "autograd/onnx/exporter.h"
#include "base/text/json.h"

/* Enough to change a backbone's coarsest map. An odd multiple, so that sizes round in every way. */
static int growth_step(int pad_divisor) {
    enum { COARSEST_STRIDE = 32 };
    return pad_divisor * (DC_CEIL_DIV(COARSEST_STRIDE, pad_divisor) | 1);
}

/* Records the model on the largest image, grown by so many steps down and across, unless all
 * images get one size. Nothing runs, so the inputs need no memory. */
static dc_boxes record(const dc_model *model, const dc_onnx_options *o, dc_tape *t,
                       const dc_buffer *pixels, const dc_buffer *frames, const int growth[2]) {
    dc_geometry largest =
        dc_transform_geometry(&o->transform, o->transform.long_side, o->transform.short_side, 0);
    const int step = o->transform.stretch ? 0 : growth_step(DC_MAX(o->transform.pad_divisor, 1));
    dc_enable_grad(t, false);
    dc_scene scene = {.frames = dc_input(t, frames)};
    scene.images = dc_preprocess(t, dc_input(t, pixels), scene.frames,
                                 largest.padded_height + growth[0] * step,
                                 largest.padded_width + growth[1] * step, &o->normalisation);
    return dc_model_detect(model, t, &scene);
}

/* The sizes are dc_transform_geometry's, in doubles as there. */
static dc_exported_image add_image(dc_onnx_graph *g, const dc_transform *transform) {
    int long_limit = DC_MAX(transform->long_side, transform->short_side);
    int short_limit = DC_MIN(transform->long_side, transform->short_side);
    int divisor = DC_MAX(transform->pad_divisor, 1);
    dc_exported_image image = {.pixels = "image"};
    dc_onnx_input(g, image.pixels, DC_ONNX_U8, "height,width,3");
    image.source_size = dc_onnx(g, "Shape<end=2>(%s)", image.pixels);
    if (transform->stretch) {
        const dc_geometry any = dc_transform_geometry(transform, 1, 1, 0);
        image.size = dc_onnx(g, "[%d, %d]", any.height, any.width);
        image.padded_size = dc_onnx(g, "[%d, %d]", any.padded_height, any.padded_width);
        return image;
    }
    const char *sides = dc_onnx(g, "f64(%s)", image.source_size);
    const char *scale = dc_onnx(g, "Min(f64(%d) / ReduceMax(%s), f64(%d) / ReduceMin(%s))",
                                long_limit, sides, short_limit, sides);
    image.size = dc_onnx(g, "Max(i64(%s * %s + f64(0.5)), 1)", sides, scale);
    image.padded_size =
        dc_onnx(g, "(%s + %d) / %d * %d", image.size, divisor - 1, divisor, divisor);
    return image;
}

/* f32 [K,pixels,cells]: each cell's share in each pixel, along the rows (0) or the columns (1). A
 * box without area puts its pixels infinitely far from every cell. */
static const char *shares_along(dc_exporter *e, const char *boxes, int axis, int cells) {
    dc_onnx_graph *g = e->graph;
    const char *low = dc_onnx(g, "Gather<axis=1>(%s, [%d])", boxes, 1 - axis);
    const char *size = dc_onnx(g, "Gather<axis=1>(%s, [%d]) - %s", boxes, 3 - axis, low);
    const char *middles =
        dc_onnx(g, "f32(Range(0, Gather(%s, %d), 1)) + 0.5", e->image.source_size, axis);
    const char *at = dc_onnx(g, "Where(Greater(%s, 0.0), (%s - %s) * (%d.0 / %s) - 0.5, -inf)",
                             size, middles, low, cells, size);
    return dc_onnx(g, "Relu(1.0 - Abs(Unsqueeze(%s, [2]) - f32(Range(0, %d, 1))))", at, cells);
}

/* u8 [K,H,W]: dc_mask_paste of each detection, in the source image. */
static const char *pasted(dc_exporter *e, dc_boxes found, float threshold) {
    dc_onnx_graph *g = e->graph;
    const char *boxes = dc_export_value(e, found.xyxy).name;
    const char *grids = dc_export_value(e, found.mask).name;
    const char *down = shares_along(e, boxes, 0, found.mask->spec.dim[1]);
    const char *across = shares_along(e, boxes, 1, found.mask->spec.dim[2]);
    const char *lines = dc_onnx(g, "MatMul(%s, Transpose<perm=[0, 2, 1]>(%s))", grids, across);
    return dc_onnx(g, "Cast<to=%d>(GreaterOrEqual(MatMul(%s, %s), %a))", DC_ONNX_U8, down, lines,
                   threshold);
}

static void add_results(dc_exporter *e, dc_boxes found) {
    dc_onnx_graph *g = e->graph;
    dc_onnx_output(g, "boxes", DC_ONNX_F32, "detections,4", dc_export_value(e, found.xyxy).name);
    dc_onnx_output(g, "scores", DC_ONNX_F32, "detections", dc_export_value(e, found.score).name);
    dc_onnx_output(g, "labels", DC_ONNX_I64, "detections", dc_export_value(e, found.label).name);
}

dc_status dc_export_onnx(const dc_model *model, const dc_onnx_options *options, const char *path) {
    dc_device *device = model->parameters.device;
    dc_ctx *ctx = device->ctx;
    if (dc_is_gpu(device))
        return dc_fail(ctx, DC_ERR_USAGE, "open a model on the CPU to export it");
    dc_tape *t = dc_tape_new(device);
    if (!t) return dc_ctx_status(ctx);
    const dc_buffer pixels = {device, .spec = DC_SPEC(DC_U8, 3)},
                    frames = {device, .spec = DC_FRAMES_SPEC(1)};
    dc_boxes found = record(model, options, t, &pixels, &frames, (const int[]){0, 0});

    dc_onnx_graph g = dc_onnx_graph_new(ctx);
    dc_exporter e = dc_exporter_new(&g, t, add_image(&g, &options->transform));
    dc_tape *probes[DC_MAX_PROBES];
    for (int i = 0; i < DC_MAX_PROBES; i++) {
        static const int growths[DC_MAX_PROBES][2] = {{1, 6}, {11, 3}, {22, 37}};
        e.probes[i] = probes[i] = dc_tape_new(device);
        if (probes[i]) record(model, options, probes[i], &pixels, &frames, growths[i]);
    }
    if (dc_ok(ctx)) add_results(&e, found);
    if (dc_ok(ctx) && found.mask)
        dc_onnx_output(&g, "masks", DC_ONNX_U8, "detections,height,width",
                       pasted(&e, found, model->facts.mask_threshold));
    char *names = dc_json_print_strings(ctx, options->class_names, model->facts.class_count);
    if (names) dc_onnx_metadata(&g, "classes", names);
    free(names);
    dc_onnx_write(&g, path);
    dc_onnx_graph_release(&g);
    for (int i = 0; i < DC_MAX_PROBES; i++) dc_tape_free(probes[i]);
    dc_tape_free(t);
    return dc_ctx_status(ctx);
}
