#include "cvops/boxes/centred.h"

#include <stdlib.h>

#include "autograd/onnx/exporter.h"
#include "cvops/boxes/centred_kernels.h"

DC_DEFINE_EACH(dc_move_boxes, int);
DC_DEFINE_EACH(dc_move_boxes_grad, int);
DC_DEFINE_EACH(dc_box_waves, dc_waves_attrs);
DC_DEFINE_EACH(dc_box_waves_grad, dc_waves_attrs);

static const int no_attrs = 0;

static bool expect_boxes(dc_tape *t, const dc_op *op, const dc_tensor *boxes) {
    return dc_expect(t, op, boxes->spec.dtype == DC_F32 && dc_spec_columns(boxes->spec) == 4,
                     "expected boxes f32[...,4], not %s", dc_spec_format(boxes->spec).text);
}

static void move_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "move_boxes_grad", DC_KERNELS(dc_move_boxes_grad)};
    const dc_node *grads =
        dc_record_many(t, &op, DC_OUTPUTS(dy->spec, dy->spec),
                       DC_INPUTS(node->in[0], node->in[1], dy), DC_ATTRS(no_attrs));
    for (int i = 0; i < 2; i++) dc_add_grad(t, node->in[i], grads->out[i]);
}

static void move_onnx(dc_exporter *e, const dc_node *node) {
    dc_onnx_graph *g = e->graph;
    const char *box = dc_onnx(g, "Split:2<axis=-1>(%s)", dc_export_plain(e, node->in[0]));
    const char *delta = dc_onnx(g, "Split:2<axis=-1>(%s)", dc_export_plain(e, node->in[1]));
    dc_export_set_plain(e, node->out[0],
                        dc_onnx(g, "Concat<axis=-1>(%s + %s.1 * %s, %s.1 * Exp(%s.1))", box, box,
                                delta, box, delta));
}

dc_tensor *dc_move_boxes(dc_tape *t, dc_tensor *boxes, dc_tensor *deltas) {
    static const dc_op op = {.name = "move_boxes",
                             DC_KERNELS(dc_move_boxes),
                             .backward = move_backward,
                             .onnx = move_onnx};
    expect_boxes(t, &op, boxes);
    dc_expect_spec(t, &op, deltas, boxes->spec);
    return dc_record(t, &op, boxes->spec, DC_INPUTS(boxes, deltas), DC_ATTRS(no_attrs));
}

static void waves_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "box_waves_grad", DC_KERNELS(dc_box_waves_grad)};
    const dc_waves_attrs a = {DC_ATTRS_AS(dc_waves_attrs, node).width, dy->spec.dtype};
    dc_tensor *boxes = node->in[0];
    dc_add_grad(t, boxes, dc_record(t, &op, boxes->spec, DC_INPUTS(boxes, dy), DC_ATTRS(a)));
}

static void waves_onnx(dc_exporter *e, const dc_node *node) {
    dc_onnx_graph *g = e->graph;
    const int width = DC_ATTRS_AS(dc_waves_attrs, node).width, pairs = width / 2;
    float *rates = dc_alloc(g->ctx, pairs, sizeof *rates);
    for (int i = 0; rates && i < pairs; i++) rates[i] = dc_wave_rate(2 * i, width);
    const char *constant = dc_onnx_constant(g, DC_ONNX_F32, 2, (int[]){pairs, 1}, rates);
    free(rates);
    const char *angles = dc_onnx(g, "Reshape(Gather<axis=-1>(%s, [1, 0, 2, 3]), [-1, 1, 1]) * %s",
                                 dc_export_plain(e, node->in[0]), constant);
    dc_export_set_plain(e, node->out[0],
                        dc_onnx(g, "Reshape(Concat<axis=-1>(Sin(%s), Cos(%s)), %s)", angles, angles,
                                dc_export_shape(e, node->out[0])));
}

dc_tensor *dc_box_waves(dc_tape *t, dc_tensor *boxes, int width, dc_dtype dtype) {
    static const dc_op op = {.name = "box_waves",
                             DC_KERNELS(dc_box_waves),
                             .backward = waves_backward,
                             .onnx = waves_onnx};
    if (!expect_boxes(t, &op, boxes) ||
        !dc_expect(t, &op, width > 0 && width % 2 == 0, "the width must be even, not %d", width))
        return dc_placeholder(t);
    dc_spec spec = dc_spec_as(boxes->spec, dtype);
    spec.dim[spec.rank - 1] *= width;
    const dc_waves_attrs a = {width, dtype};
    return dc_record(t, &op, spec, DC_INPUTS(boxes), DC_ATTRS(a));
}
