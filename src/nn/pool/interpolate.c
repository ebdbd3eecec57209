/* dc_interpolate and the average pools. */
#include <detc/functional.h>
#include <stdlib.h>

#include "autograd/onnx/exporter.h"
#include "nn/operands.h"
#include "nn/pool/interpolate_kernels.h"
#include "nn/pool/resample.h"

static void resize(const dc_launch *k) {
    const dc_resize_attrs *a = k->attrs;
    dc_map from = dc_resize_map(a, false), to = dc_resize_map(a, true);
    int pixels = (int)(k->count / a->channels);
    for (int i = 0; i < dc_resize_entry_count(a); i++) dc_resize_tabulate(k->scratch, a, i);
#pragma omp parallel for if (k->count > 1 << 15)
    for (int i = 0; i < pixels; i++) {
        dc_pixel p = dc_pixel_at(to, i);
        dc_span rows = *dc_resize_span(k->scratch, p.y);
        dc_span columns = *dc_resize_span(k->scratch, to.height + p.x);
        const float *down = (float *)k->scratch + dc_resize_offset(a, p.y);
        const float *across = (float *)k->scratch + dc_resize_offset(a, to.height + p.x);
        float *sum = memset((float *)k->out[0] + i * a->channels, 0, sizeof(float) * a->channels);
        for (int y = rows.begin; y < rows.end; y++) {
            for (int x = columns.begin; x < columns.end; x++) {
                const float *term = (const float *)k->in[0] + dc_map_offset(from, p.image, y, x);
                float weight = down[y - rows.begin] * across[x - columns.begin];
                for (int c = 0; c < a->channels; c++) sum[c] += weight * term[c];
            }
        }
    }
}

DC_DEFINE_WIDENED(dc_resize, resize);

static size_t prepare(dc_launch *k) {
    const dc_resize_attrs *a = k->attrs;
    return dc_widening_size(k) + sizeof(float) * dc_resize_offset(a, dc_resize_entry_count(a));
}

static dc_tensor *record(dc_tape *t, const dc_op *op, dc_tensor *x, dc_spec y, dc_resize_attrs a) {
    for (int i = 0; i < 2; i++) {
        a.taps[i] = 0;
        for (int index = 0; index < (a.is_grad ? a.axis[i].in : a.axis[i].out); index++) {
            dc_span terms = dc_resize_terms(&a.axis[i], index, a.is_grad);
            a.taps[i] = DC_MAX(a.taps[i], terms.end - terms.begin);
        }
    }
    return dc_record(t, op, y, DC_INPUTS(x), DC_ATTRS(a));
}

static void backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "resize_grad", DC_KERNELS(dc_resize), .prepare = prepare};
    dc_resize_attrs a = DC_ATTRS_AS(dc_resize_attrs, node);
    dc_tensor *x = node->in[0];
    a.is_grad = true;
    dc_add_grad(t, x, record(t, &op, dc_cast(t, dy, x->spec.dtype), x->spec, a));
}

#define KERNELS DC_KERNELS(dc_resize), .prepare = prepare, .backward = backward

/* The same filter along both axes. */
static dc_resize_attrs attrs_of(dc_resize_axis axis, dc_spec x, int height, int width) {
    dc_resize_attrs a = {.axis = {axis, axis}, .channels = x.dim[3]};
    for (int i = 0; i < 2; i++) {
        a.axis[i].in = x.dim[1 + i];
        a.axis[i].out = i ? width : height;
    }
    return a;
}

/* An axis's weights as a constant [out,in]. */
static const char *matrix_of(dc_onnx_graph *g, const dc_resize_axis *a) {
    float *weights = dc_alloc(g->ctx, (size_t)a->out * a->in, sizeof *weights);
    for (int index = 0; weights && index < a->out; index++) {
        dc_span inputs = dc_resize_inputs(a, index);
        for (int i = inputs.begin; i < inputs.end; i++)
            weights[(size_t)index * a->in + i] = dc_resize_weight(a, index, i);
    }
    const char *name = dc_onnx_constant(g, DC_ONNX_F32, 2, (int[]){a->out, a->in}, weights);
    free(weights);
    return name;
}

/* ONNX Runtime moves transposes across a Resize, and then cannot shrink with a cubic. So for that
 * filter each channel becomes an image of its own. */
static const char *resize_onnx(dc_onnx_graph *g, const dc_resize_axis *a, const char *x,
                               const char *sizes) {
    static const char *const modes[] = {"nearest, nearest_mode=floor", "linear", "cubic"};
    const char *coordinates = a->filter == DC_FILTER_NEAREST ? "asymmetric"
                              : a->align_corners             ? "align_corners"
                                                             : "half_pixel";
    bool apart = a->filter == DC_FILTER_CUBIC;
    const char *maps =
        apart
            ? dc_onnx(g, "Reshape(Flatten(%s), Concat<axis=0>([-1, 1], Shape<start=2>(%s)))", x, x)
            : x;
    const char *y = dc_onnx(g,
                            "Resize<mode=%s, coordinate_transformation_mode=%s>"
                            "(%s, _, _, Concat<axis=0>(Shape<end=2>(%s), %s))",
                            modes[a->filter], coordinates, maps, maps, sizes);
    return apart ? dc_onnx(g, "Reshape(%s, Concat<axis=0>(Shape<end=2>(%s), %s))", y, x, sizes) : y;
}

/* Resize cannot antialias in our opset, so that becomes two products. */
static void interpolate_onnx(dc_exporter *e, const dc_node *node) {
    const dc_resize_axis *a = DC_ATTRS_AS(dc_resize_attrs, node).axis;
    dc_onnx_graph *g = e->graph;
    const char *x = dc_export_map(e, node->in[0]), *y;
    for (int i = 0; a->antialias && i < 2; i++) {
        dc_export_expect_fixed(e, node, &a[i].in, sizeof a->in);
        dc_export_expect_fixed(e, node, &a[i].out, sizeof a->out);
    }
    const char *height = dc_export_attribute(e, node, &a[0].out),
               *width = dc_export_attribute(e, node, &a[1].out);
    const char *sizes = dc_onnx_join(g, (const char *[]){height, width}, 2);
    if (a->antialias) {
        const char *across = matrix_of(g, &a[1]);
        y = dc_onnx(g, "MatMul(MatMul(%s, %s), Transpose(%s))", matrix_of(g, &a[0]), x, across);
    } else {
        y = resize_onnx(g, a, x, sizes);
    }
    dc_export_resampled(e, node, y);
}

dc_tensor *dc_interpolate(dc_tape *t, dc_tensor *x, int height, int width, dc_interpolation mode,
                          bool align_corners, bool antialias) {
    static const dc_op op = {.name = "interpolate", KERNELS, .onnx = interpolate_onnx};
    static const dc_filter filters[] = {DC_FILTER_NEAREST, DC_FILTER_LINEAR, DC_FILTER_CUBIC};
    dc_spec y;
    if (!dc_expect_operand(t, &op, x, 4, "images [N,H,W,C]") ||
        !dc_expect(t, &op, (unsigned)mode <= DC_BICUBIC, "there is no mode %d", mode) ||
        !dc_expect(t, &op, mode != DC_NEAREST || !(align_corners || antialias),
                   "DC_NEAREST can neither align corners nor antialias") ||
        !dc_expect_shape(t, &op, 4, (int[]){x->spec.dim[0], height, width, x->spec.dim[3]}, &y))
        return dc_placeholder(t);
    dc_resize_axis axis = {
        .filter = filters[mode], .align_corners = align_corners, .antialias = antialias};
    return record(t, &op, x, dc_spec_as(y, x->spec.dtype), attrs_of(axis, x->spec, height, width));
}

static void average_onnx(dc_exporter *e, const dc_node *node) {
    dc_window w = DC_ATTRS_AS(dc_resize_attrs, node).axis[0].box;
    const char *y = dc_onnx(e->graph,
                            "AveragePool<kernel_shape=[%d, %d], strides=[%d, %d], "
                            "pads=[%d, %d, %d, %d], count_include_pad=1>(%s)",
                            w.size, w.size, w.stride, w.stride, w.pad, w.pad, w.pad, w.pad,
                            dc_export_map(e, node->in[0]));
    dc_export_resampled(e, node, y);
}

dc_tensor *dc_avg_pool2d(dc_tape *t, dc_tensor *x, int size, int stride, int pad) {
    static const dc_op op = {.name = "avg_pool2d", KERNELS, .onnx = average_onnx};
    dc_resize_axis axis = {.filter = DC_FILTER_BOX, .box = {size, stride, pad}};
    dc_spec y;
    if (!dc_expect_pooling(t, &op, x, size, stride, pad, &y)) return dc_placeholder(t);
    return record(t, &op, x, y, attrs_of(axis, x->spec, y.dim[1], y.dim[2]));
}

static void global_average_onnx(dc_exporter *e, const dc_node *node) {
    const dc_tensor *x = node->in[0];
    const char *y = dc_onnx(e->graph, "Flatten(GlobalAveragePool(%s))", dc_export_map(e, x));
    int channels = dc_export_value(e, x).channels;
    if (channels && channels < x->spec.dim[3])
        y = dc_onnx(e->graph, "Pad(%s, [0, 0, 0, %d])", y, x->spec.dim[3] - channels);
    dc_export_set_plain(e, node->out[0], y);
}

dc_tensor *dc_global_avg_pool2d(dc_tape *t, dc_tensor *x) {
    static const dc_op op = {.name = "global_avg_pool2d",
                             .cpu = dc_resize_cpu,
                             .cuda = DC_IF_CUDA(dc_global_average_cuda),
                             .prepare = prepare,
                             .backward = backward,
                             .onnx = global_average_onnx};
    if (!dc_expect_operand(t, &op, x, 4, "images [N,H,W,C]")) return dc_placeholder(t);
    dc_resize_attrs a = attrs_of((dc_resize_axis){.filter = DC_FILTER_BOX}, x->spec, 1, 1);
    for (int i = 0; i < 2; i++) a.axis[i].box = (dc_window){a.axis[i].in, 1, 0};
    return record(t, &op, x, DC_SPEC(x->spec.dtype, x->spec.dim[0], x->spec.dim[3]), a);
}
