#include "nn/conv/deconv.h"

#include "autograd/op.h"
#include "autograd/ops/ops.h"
#include "nn/conv/deconv_kernels.h"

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

static const dc_op weight_op = {
    .name = "deconv_weight", DC_KERNELS(dc_swap_axes), .backward = swap_back};
static const dc_op bias_op = {
    .name = "deconv_bias", DC_KERNELS(dc_swap_axes), .backward = sum_repeats};
static const dc_op spread_op = {
    .name = "depth_to_space", DC_KERNELS(dc_swap_axes), .backward = swap_back};

/* `a.run` comes in values. */
static dc_tensor *swap(dc_tape *t, const dc_op *op, dc_tensor *x, dc_spec out, dc_swap_attrs a) {
    a.run = (int)(a.run * dc_dtype_size(out.dtype) / sizeof(dc_piece));
    return dc_record(t, op, out, DC_INPUTS(x), DC_ATTRS(a));
}

dc_tensor *dc_deconv(dc_tape *t, const dc_layer *layer, dc_tensor *x, bool relu) {
    const dc_spec w = layer->weight->compute.spec;
    const int out = w.dim[0], side = w.dim[1], in = w.dim[3], taps = side * side;
    if (!dc_expect(t, &weight_op, side == w.dim[2], "the kernel must be square"))
        return dc_placeholder(t);
    dc_tensor *(*leaf)(dc_tape *, const dc_buffer *) = layer->options.frozen ? dc_input : dc_param;
    dc_tensor *weight = leaf(t, &layer->weight->compute), *bias = leaf(t, &layer->bias->compute);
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
