/* A deconvolution is one product that gives each cell k*k*O channels, and a rearrangement. */
#include "nn/conv/conv.h"

#include "autograd/onnx/exporter.h"
#include "autograd/ops/ops.h"
#include "nn/conv/conv_kernels.h"

void dc_swap_axes_cpu(const dc_launch *k) {
    const dc_swap_attrs a = DC_ATTRS_AS(dc_swap_attrs, k);
    const dc_piece *x = k->in[0];
    dc_piece *y = k->out[0];
    int count = dc_swap_pieces(k);
#pragma omp parallel for if (count > 1 << 14)
    for (int i = 0; i < count; i += a.run)
        memcpy(y + i, x + dc_swap_source(a, i), a.run * sizeof *y);
}

static void swap_back(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "swap_axes_grad", DC_KERNELS(dc_swap_axes)};
    const dc_swap_attrs *a = node->attrs, back = {a->second, a->first, a->run, false};
    dc_expect_spec(t, &op, dy, node->out[0]->spec);
    dc_add_grad(t, node->in[0],
                dc_record(t, &op, node->in[0]->spec, DC_INPUTS(dy), DC_ATTRS(back)));
}

/* A bias's gradient is f32, whatever its own type. */
static void sum_repeats(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    int repeats = DC_ATTRS_AS(dc_swap_attrs, node).second, channels = node->in[0]->spec.dim[0];
    dy = dc_reshape_to(t, dy, DC_SPEC(DC_F32, repeats, channels));
    dc_add_grad(t, node->in[0], dc_sum_to(t, dy, DC_SPEC(DC_F32, channels), 1));
}

static void set(dc_exporter *e, const dc_node *node, const char *name) {
    dc_export_set(e, node->out[0], (dc_exported){.name = name});
}

static void weight_onnx(dc_exporter *e, const dc_node *node) {
    set(e, node,
        dc_onnx(e->graph, "Reshape(Transpose<perm=[2, 3, 0, 1]>(%s), [%d, -1, 1, 1])",
                dc_export_map(e, node->in[0]), node->out[0]->spec.dim[0]));
}

static void bias_onnx(dc_exporter *e, const dc_node *node) {
    set(e, node,
        dc_onnx(e->graph, "Tile(%s, [%d])", dc_export_value(e, node->in[0]).name,
                DC_ATTRS_AS(dc_swap_attrs, node).second));
}

static void spread_onnx(dc_exporter *e, const dc_node *node) {
    set(e, node,
        dc_onnx(e->graph, "DepthToSpace<blocksize=%d>(%s)", DC_ATTRS_AS(dc_swap_attrs, node).second,
                dc_export_map(e, node->in[0])));
}

static const dc_op weight_op = {
    .name = "deconv_weight", DC_KERNELS(dc_swap_axes), .backward = swap_back, .onnx = weight_onnx};
static const dc_op bias_op = {
    .name = "deconv_bias", DC_KERNELS(dc_swap_axes), .backward = sum_repeats, .onnx = bias_onnx};
static const dc_op spread_op = {
    .name = "depth_to_space", DC_KERNELS(dc_swap_axes), .backward = swap_back, .onnx = spread_onnx};

/* `a.run` comes in values. */
static dc_tensor *swap(dc_tape *t, const dc_op *op, dc_tensor *x, dc_spec out, dc_swap_attrs a) {
    a.run = (int)(a.run * dc_dtype_size(out.dtype) / sizeof(dc_piece));
    return dc_record(t, op, out, DC_INPUTS(x), DC_ATTRS(a));
}

dc_tensor *dc_deconv(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias, bool relu) {
    const dc_spec w = weight->spec;
    const int out = w.dim[0], side = w.dim[1], in = w.dim[3], taps = side * side;
    size_t piece = sizeof(dc_piece) / dc_dtype_size(w.dtype);
    if (!dc_expect(t, &weight_op, side == w.dim[2] && in % piece == 0 && out % piece == 0,
                   "the kernel must be square, and the channels padded"))
        return dc_placeholder(t);
    weight = swap(t, &weight_op, weight, DC_SPEC(w.dtype, taps * out, 1, 1, in),
                  (dc_swap_attrs){out, taps, in, false});
    bias = swap(t, &bias_op, bias, DC_SPEC(bias->spec.dtype, taps * out),
                (dc_swap_attrs){1, taps, out, true});
    dc_tensor *y = dc_fused_conv(t, x, weight, bias, (dc_conv_options){.relu = relu});
    if (!dc_tape_ok(t)) return y;
    const int *dim = y->spec.dim; /* as [N*H, W, k, k*O], whose middle axes change places */
    return swap(t, &spread_op, y, DC_SPEC(y->spec.dtype, dim[0], side * dim[1], side * dim[2], out),
                (dc_swap_attrs){dim[2], side, side * out, false});
}
