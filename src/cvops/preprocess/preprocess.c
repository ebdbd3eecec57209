#include "cvops/preprocess/preprocess.h"

#include "autograd/core/op.h"
#include "autograd/onnx/exporter.h"
#include "cvops/preprocess/preprocess_kernels.h"

/* The ONNX form is the fixed-point resize of preprocess_kernels.h, step for step. ONNX's own Resize
 * rounds otherwise, by up to a grey level. */

enum { ROWS, COLUMNS };

/* As dc_resize_taps, for a whole axis. */
typedef struct {
    const char *index[2];  /* int64 [size] */
    const char *weight[2]; /* int32, shaped to multiply [1,3,H,W] */
} taps;

static taps taps_along(dc_onnx_graph *g, const dc_exported_image *image, int axis) {
    const char *size = dc_onnx(g, "Gather(%s, %d)", image->size, axis);
    const char *source = dc_onnx(g, "Gather(%s, %d)", image->source_size, axis);
    /* The whole part is found in integers, so a runtime that has no doubles loses next to nothing.
     */
    const char *above = dc_onnx(g, "(Range(0, %s, 1) * 2 + 1) * %s - %s", size, source, size);
    const char *below = dc_onnx(g, "%s * 2", size), *whole = dc_onnx(g, "%s / %s", above, below);
    const char *position =
        dc_onnx(g, "f32(f64(%s) + f64(%s - %s * %s) / f64(%s))", whole, above, whole, below, below);
    const char *before = dc_onnx(g, "Floor(%s)", position);
    const char *fraction =
        dc_onnx(g, "Reshape(%s - %s, %s)", position, before, axis == ROWS ? "[-1, 1]" : "[1, -1]");
    const char *share[] = {dc_onnx(g, "1.0 - %s", fraction), fraction};
    taps t;
    for (int i = 0; i < 2; i++) {
        t.index[i] = dc_onnx(g, "Min(Max(i64(%s) + %d, 0), %s - 1)", before, i, source);
        t.weight[i] = dc_onnx(g, "i32(Round(%s * 2048.0))", share[i]);
    }
    return t;
}

/* int32 [1,3,H,W]. Nothing is negative, so dividing is shifting. */
static const char *resize(dc_onnx_graph *g, const dc_exported_image *image) {
    taps row = taps_along(g, image, ROWS), column = taps_along(g, image, COLUMNS);
    const char *planes = dc_onnx(g, "Unsqueeze(Transpose<perm=[2, 0, 1]>(%s), [0])", image->pixels);
    const char *quarters[2];
    for (int i = 0; i < 2; i++) {
        const char *lines = dc_onnx(g, "Gather<axis=2>(%s, %s)", planes, row.index[i]), *part[2];
        for (int j = 0; j < 2; j++)
            part[j] = dc_onnx(g, "i32(Gather<axis=3>(%s, %s)) * %s", lines, column.index[j],
                              column.weight[j]);
        quarters[i] =
            dc_onnx(g, "(%s + %s) / i32(16) * %s / i32(65536)", part[0], part[1], row.weight[i]);
    }
    return dc_onnx(g, "(%s + %s + i32(2)) / i32(4)", quarters[0], quarters[1]);
}

/* f32 [1,3,H,W] */
static const char *blend(dc_onnx_graph *g, const dc_exported_image *image) {
    return dc_onnx(g,
                   "Resize<mode=linear>(f32(Unsqueeze(Transpose<perm=[2, 0, 1]>(%s), [0])), _, _, "
                   "Concat<axis=0>([1, 3], %s))",
                   image->pixels, image->size);
}

static const char *by_channel(dc_onnx_graph *g, const float values[3]) {
    return dc_onnx_constant(g, DC_ONNX_F32, 3, (int[]){3, 1, 1}, values);
}

static void onnx(dc_exporter *e, const dc_node *node) {
    dc_onnx_graph *g = e->graph;
    const dc_normalisation *n = node->attrs;
    const char *mean = by_channel(g, n->mean), *std = by_channel(g, n->std);
    const char *x = e->image.pixels;
    if (!dc_export_is_static(e)) x = (n->unrounded ? blend : resize)(g, &e->image);
    if (n->bgr) x = dc_onnx(g, "Gather<axis=1>(%s, [2, 1, 0])", x);
    x = dc_onnx(g, "(f32(%s) - %s) / %s", x, mean, std);
    x = dc_onnx(g, "Pad(%s, Concat<axis=0>([0, 0, 0, 0, 0, 0], %s - %s))", x, e->image.padded_size,
                e->image.size);
    dc_export_set(e, node->out[0], (dc_exported){.name = x, .channels = 3});
}

dc_tensor *dc_preprocess(dc_tape *t, dc_tensor *pixels, dc_tensor *frames, int height, int width,
                         const dc_normalisation *normalisation) {
    static const dc_op op = {.name = "preprocess", DC_KERNELS(dc_preprocess), .onnx = onnx};
    const dc_device *device = dc_tape_device(t);
    int images = frames->spec.dim[0];
    dc_expect_spec(t, &op, pixels, DC_SPEC(DC_U8, pixels->spec.dim[0]));
    dc_expect_spec(t, &op, frames, DC_FRAMES_SPEC(images));
    dc_expect(t, &op, height > 0 && width > 0, "the size must be positive, not %d by %d", width,
              height);
    for (int c = 0; c < 3; c++)
        dc_expect(t, &op, normalisation->std[c] > 0,
                  "a standard deviation must be positive, not %g", normalisation->std[c]);
    dc_spec out =
        DC_SPEC(dc_feature_dtype(device), images, height, width, device->channel_multiple);
    return dc_record(t, &op, out, DC_INPUTS(pixels, frames), DC_ATTRS(*normalisation));
}

enum { STRIP = 256 }; /* columns whose taps are worked out together, and then serve every row */

/* The part of a strip that is in a quadrant. `y` is the image's place in the output. */
static void fill_strip(const dc_launch *k, const dc_frame *frame, int quadrant, int strip,
                       float *y) {
    const uint8_t *image = (const uint8_t *)k->in[0] + frame->offset;
    const int *dim = k->out_spec[0].dim;
    const int xs[] = {0, dc_centre_column(frame), frame->width};
    const int ys[] = {0, dc_centre_row(frame), frame->height};
    int left = DC_MAX(xs[quadrant % 2], strip), bottom = DC_MIN(ys[quadrant / 2 + 1], dim[1]);
    int columns = DC_MIN(DC_MIN(xs[quadrant % 2 + 1], dim[2]), strip + STRIP) - left;
    dc_resize_taps across[STRIP];
    for (int j = 0; j < columns; j++) across[j] = dc_column_taps(frame, quadrant, left + j);
    for (int i = ys[quadrant / 2]; i < bottom && columns > 0; i++) {
        dc_resize_taps down = dc_row_taps(frame, quadrant, i);
        float *line = y + (i * dim[2] + left) * dim[3];
        if (frame->transposed)
            for (int j = 0; j < columns; j++)
                dc_preprocess_pixel(image, across[j], down, &frame->colour, k->attrs,
                                    line + j * dim[3]);
        else
            for (int j = 0; j < columns; j++)
                dc_preprocess_pixel(image, down, across[j], &frame->colour, k->attrs,
                                    line + j * dim[3]);
    }
}

void dc_preprocess_cpu(const dc_launch *k) {
    const dc_frame *frames = k->in[1];
    const int *dim = k->out_spec[0].dim;
    float *y = k->out[0];
    memset(y, 0, dc_spec_size(k->out_spec[0]));
#pragma omp parallel for collapse(2)
    for (int n = 0; n < dim[0]; n++)
        for (int left = 0; left < dim[2]; left += STRIP)
            for (int quadrant = 0; quadrant < (frames[n].is_mosaic ? DC_QUADRANTS : 1); quadrant++)
                fill_strip(k, &frames[n], quadrant, left, y + n * (k->count / dim[0]));
}
