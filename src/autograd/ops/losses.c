/* The general losses. Each takes any float type, and gives f32. */
#include "autograd/ops/ops.h"
#include "autograd/ops/pointwise.h"

static dc_tensor *loss(dc_tape *t, const dc_pointwise_op *op, dc_tensor *x, dc_tensor *target,
                       double parameter, dc_reduction reduction) {
    if (!dc_expect_floats(t, &op->op, x) || !dc_expect_numbers(t, &op->op, target) ||
        !dc_expect_pair(t, &op->op, dc_same_shape(x->spec, target->spec), x->spec, target->spec,
                        "must have one shape") ||
        !dc_expect(t, &op->op, (unsigned)reduction <= DC_REDUCTION_NONE, "there is no reduction %d",
                   reduction))
        return dc_placeholder(t);
    dc_tensor *terms = dc_pointwise(t, op, DC_INPUTS(x, target), parameter, 0);
    if (reduction == DC_REDUCTION_NONE) return terms;
    return (reduction == DC_REDUCTION_SUM ? dc_sum : dc_mean)(t, terms, DC_ALL_AXES, false);
}

dc_tensor *dc_mse_loss(dc_tape *t, dc_tensor *x, dc_tensor *target) {
    static const dc_pointwise_op op = {DC_POINTWISE("mse_loss", dc_symmetric_backward),
                                       .formula = DC_SQUARED_ERROR, .typing = DC_GIVES_F32,
                                       .onnx = "Pow($a - $b, 2.0)", .grad = DC_SQUARED_ERROR_GRAD};
    return loss(t, &op, x, target, 0, DC_REDUCTION_MEAN);
}

dc_tensor *dc_l1_loss(dc_tape *t, dc_tensor *x, dc_tensor *target, dc_reduction reduction) {
    static const dc_pointwise_op op = {DC_POINTWISE("l1", dc_symmetric_backward),
                                       .formula = DC_SMOOTH_L1, .typing = DC_GIVES_F32,
                                       .onnx = "Abs($a - $b)", .grad = DC_SMOOTH_L1_GRAD};
    return loss(t, &op, x, target, 0, reduction);
}

dc_tensor *dc_smooth_l1_loss(dc_tape *t, dc_tensor *x, dc_tensor *target, double beta,
                             dc_reduction reduction) {
    static const dc_pointwise_op op = {
        DC_POINTWISE("smooth_l1", dc_symmetric_backward), .formula = DC_SMOOTH_L1,
        .typing = DC_GIVES_F32,
        .onnx = "Where(Less(Abs($a - $b), $p), Pow($a - $b, 2.0) * 0.5 / $p, "
                "Abs($a - $b) - $p * 0.5)",
        .grad = DC_SMOOTH_L1_GRAD};
    dc_expect(t, &op.op, beta >= 0, "beta must be at least 0, not %g", beta);
    return loss(t, &op, x, target, beta, reduction);
}

static void bce_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    dc_tensor *logits = node->in[0], *target = node->in[1];
    dc_pointwise_grad(t, node, logits, DC_BCE_GRAD, DC_INPUTS(logits, target, dy));
    dc_pointwise_grad(t, node, target, DC_NEG_MUL, DC_INPUTS(logits, dy));
}

dc_tensor *dc_bce_with_logits(dc_tape *t, dc_tensor *logits, dc_tensor *target,
                              dc_reduction reduction) {
    static const dc_pointwise_op op = {DC_POINTWISE("bce_with_logits", bce_backward),
                                       .formula = DC_BCE, .typing = DC_GIVES_F32,
                                       .onnx = "Softplus($a) - $a * $b"};
    return loss(t, &op, logits, target, 0, reduction);
}

/* How many labels name a class; at least 1. */
static dc_tensor *count_valid(dc_tape *t, dc_tensor *labels, int classes) {
    dc_tensor *valid = dc_eq(t, labels, dc_clip(t, labels, 0, classes - 1));
    return dc_clip(t, dc_sum(t, valid, DC_ALL_AXES, false), 1, INFINITY);
}

dc_tensor *dc_cross_entropy(dc_tape *t, dc_tensor *logits, dc_tensor *labels) {
    static const dc_op op = {.name = "cross_entropy"};
    if (!dc_expect_floats(t, &op, logits) || !dc_expect_ints(t, &op, labels))
        return dc_placeholder(t);
    const int classes = labels->classes ? labels->classes : dc_spec_columns(logits->spec);
    dc_spec wanted = dc_spec_as(labels->spec, logits->spec.dtype), picks = labels->spec;
    if (!dc_expect_pair(t, &op, wanted.rank + 1 == logits->spec.rank, logits->spec, labels->spec,
                        "are not logits [...,classes] and labels [...]"))
        return dc_placeholder(t);
    wanted.dim[wanted.rank++] = classes;
    picks.dim[picks.rank++] = 1;
    if (!dc_expect_spec(t, &op, logits, wanted)) return dc_placeholder(t);
    dc_tensor *picked =
        dc_gather(t, dc_log_softmax_as(t, logits, -1, DC_F32), -1, dc_reshape_to(t, labels, picks));
    if (labels->classes) return dc_neg(t, dc_mean(t, picked, DC_ALL_AXES, false));
    return dc_div(t, dc_neg(t, dc_sum(t, picked, DC_ALL_AXES, false)),
                  count_valid(t, labels, classes));
}
