/* The activation functions. */
#include "autograd/ops/pointwise.h"

/* From the result, which the next layer keeps anyway. */
static void relu_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    dc_pointwise_grad(t, node, node->in[0], DC_RELU_GRAD, DC_INPUTS(node->out[0], dy));
}

dc_tensor *dc_relu(dc_tape *t, dc_tensor *x) {
    static const dc_pointwise_op op = {DC_POINTWISE("relu", relu_backward), .formula = DC_RELU,
                                       .typing = DC_KEEPS_TYPE, .onnx = "Max($a, $0)"};
    return dc_pointwise(t, &op, DC_INPUTS(x), 0, 0);
}

dc_tensor *dc_relu6(dc_tape *t, dc_tensor *x) {
    static const dc_pointwise_op op = {DC_POINTWISE("relu6", dc_unary_backward),
                                       .formula = DC_CLAMP, .typing = DC_KEEPS_TYPE,
                                       .onnx = "Clip($a, $p, $q)", .grad = DC_RELU6_GRAD};
    return dc_pointwise(t, &op, DC_INPUTS(x), 0, 6);
}

dc_tensor *dc_leaky_relu(dc_tape *t, dc_tensor *x, double slope) {
    static const dc_pointwise_op op = {DC_POINTWISE("leaky_relu", dc_unary_backward),
                                       .formula = DC_LEAKY_RELU, .typing = DC_TAKES_FLOATS,
                                       .onnx = "Where(Greater($a, $0), $a, $a * $p)",
                                       .grad = DC_LEAKY_RELU_GRAD};
    return dc_pointwise(t, &op, DC_INPUTS(x), slope, 0);
}

dc_tensor *dc_sigmoid(dc_tape *t, dc_tensor *x) {
    static const dc_pointwise_op op = {DC_POINTWISE("sigmoid", dc_unary_backward),
                                       .formula = DC_SIGMOID, .typing = DC_GIVES_FLOATS,
                                       .onnx = "Sigmoid($a)", .grad = DC_SIGMOID_GRAD};
    return dc_pointwise(t, &op, DC_INPUTS(x), 0, 0);
}

dc_tensor *dc_tanh(dc_tape *t, dc_tensor *x) {
    static const dc_pointwise_op op = {DC_POINTWISE("tanh", dc_unary_backward), .formula = DC_TANH,
                                       .typing = DC_GIVES_FLOATS, .onnx = "Tanh($a)",
                                       .grad = DC_TANH_GRAD};
    return dc_pointwise(t, &op, DC_INPUTS(x), 0, 0);
}

dc_tensor *dc_gelu(dc_tape *t, dc_tensor *x) {
    static const dc_pointwise_op op = {
        DC_POINTWISE("gelu", dc_unary_backward), .formula = DC_GELU, .typing = DC_TAKES_FLOATS,
        .onnx = "$a * (Erf($a / 1.41421356) + 1.0) * 0.5", .grad = DC_GELU_GRAD};
    return dc_pointwise(t, &op, DC_INPUTS(x), 0, 0);
}

dc_tensor *dc_silu(dc_tape *t, dc_tensor *x) {
    static const dc_pointwise_op op = {DC_POINTWISE("silu", dc_unary_backward), .formula = DC_SILU,
                                       .typing = DC_TAKES_FLOATS, .onnx = "$a * Sigmoid($a)",
                                       .grad = DC_SILU_GRAD};
    return dc_pointwise(t, &op, DC_INPUTS(x), 0, 0);
}

dc_tensor *dc_hardsigmoid(dc_tape *t, dc_tensor *x) {
    static const dc_pointwise_op op = {DC_POINTWISE("hardsigmoid", dc_unary_backward),
                                       .formula = DC_HARDSIGMOID, .typing = DC_TAKES_FLOATS,
                                       .onnx = "Clip($a + 3.0, 0.0, 6.0) / 6.0",
                                       .grad = DC_HARDSIGMOID_GRAD};
    return dc_pointwise(t, &op, DC_INPUTS(x), 0, 0);
}

dc_tensor *dc_hardswish(dc_tape *t, dc_tensor *x) {
    static const dc_pointwise_op op = {DC_POINTWISE("hardswish", dc_unary_backward),
                                       .formula = DC_HARDSWISH, .typing = DC_TAKES_FLOATS,
                                       .onnx = "HardSwish($a)", .grad = DC_HARDSWISH_GRAD};
    return dc_pointwise(t, &op, DC_INPUTS(x), 0, 0);
}
