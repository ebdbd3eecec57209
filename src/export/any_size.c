#include "export/forms.h"

/* Enough to change a backbone's coarsest map. An odd multiple, so that sizes round in every way. */
static int growth_step(int pad_divisor) {
    enum { COARSEST_STRIDE = 32 };
    return pad_divisor * (DC_CEIL_DIV(COARSEST_STRIDE, pad_divisor) | 1);
}

/* dc_transform_geometry's size, which that works out in doubles. OpenVINO has none, so this is in
 * whole numbers. The two differ only where a side ends in just a half, and rounding takes the
 * double a hair below that: a runtime that has doubles then follows them. */
static const char *resized(dc_onnx_graph *g, const char *sides, const dc_transform *transform) {
    const int long_limit = DC_MAX(transform->long_side, transform->short_side);
    const int short_limit = DC_MIN(transform->long_side, transform->short_side);
    const char *longer = dc_onnx(g, "Max(Gather(%s, [0]), Gather(%s, [1]))", sides, sides);
    const char *shorter = dc_onnx(g, "Min(Gather(%s, [0]), Gather(%s, [1]))", sides, sides);
    const char *by_long =
        dc_onnx(g, "Less(%s * %d, %s * %d)", shorter, long_limit, longer, short_limit);
    const char *limit = dc_onnx(g, "Where(%s, [%d], [%d])", by_long, long_limit, short_limit);
    const char *side = dc_onnx(g, "Where(%s, %s, %s)", by_long, longer, shorter);
    const char *exact = dc_onnx(g, "(%s * %s * 2 + %s) / (%s * 2)", sides, limit, side, side);
    const char *rough = dc_onnx(g, "f64(%s) * (f64(%s) / f64(%s)) + f64(0.5)", sides, limit, side);
    return dc_onnx(g, "Max(Where(Less(Abs(%s - f64(%s)), f64(1e-9)), i64(%s), %s), 1)", rough,
                   exact, rough, exact);
}

static dc_exported_image add_image(dc_onnx_graph *g, const dc_transform *transform) {
    const int divisor = DC_MAX(transform->pad_divisor, 1);
    dc_exported_image image = {.pixels = "image", .count = 1};
    dc_onnx_input(g, image.pixels, DC_ONNX_U8, "height,width,3");
    image.source_size = dc_onnx(g, "Shape<end=2>(%s)", image.pixels);
    if (transform->stretch) {
        const dc_geometry any = dc_transform_geometry(transform, 1, 1, 0);
        image.size = dc_onnx(g, "[%d, %d]", any.height, any.width);
        image.padded_size = dc_onnx(g, "[%d, %d]", any.padded_height, any.padded_width);
        return image;
    }
    image.size = resized(g, image.source_size, transform);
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

static void add_results(dc_exporter *e, dc_boxes found, float mask_threshold) {
    dc_onnx_graph *g = e->graph;
    dc_onnx_output(g, "boxes", "detections,4", dc_export_value(e, found.xyxy).name);
    dc_onnx_output(g, "scores", "detections", dc_export_value(e, found.score).name);
    dc_onnx_output(g, "labels", "detections", dc_export_value(e, found.label).name);
    if (found.mask)
        dc_onnx_output(g, "masks", "detections,height,width", pasted(e, found, mask_threshold));
}

/* The main tape is of the largest image. Each probe's is grown by some steps down and across,
 * unless all images get one size. */
void dc_export_any_size(dc_export_job *job) {
    static const int growths[DC_MAX_PROBES][2] = {{1, 6}, {11, 3}, {22, 37}};
    const dc_transform *transform = &job->options->transform;
    const dc_geometry largest =
        dc_transform_geometry(transform, transform->long_side, transform->short_side, 0);
    const int height = largest.padded_height, width = largest.padded_width;
    const int step = transform->stretch ? 0 : growth_step(DC_MAX(transform->pad_divisor, 1));
    job->main = dc_export_record(job, height, width);
    if (!dc_tape_ok(job->main.tape)) return;
    dc_exporter e = dc_exporter_new(&job->graph, job->main.tape, add_image(&job->graph, transform));
    dc_tape *probes[DC_MAX_PROBES];
    for (int i = 0; i < DC_MAX_PROBES; i++)
        e.probes[i] = probes[i] =
            dc_export_record(job, height + growths[i][0] * step, width + growths[i][1] * step).tape;
    if (dc_ok(job->graph.ctx)) add_results(&e, job->main.found, job->model->facts.mask_threshold);
    for (int i = 0; i < DC_MAX_PROBES; i++) dc_tape_free(probes[i]);
}
