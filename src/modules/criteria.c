/* Softmax, and the general losses. */
#include "autograd/op.h"
#include "autograd/ops/ops.h"
#include "modules/criteria_kernels.h"

/* Taking away the maximum changes no softmax, and keeps the exponentials finite. */
static dc_tensor *shifted(dc_tape *t, const dc_op *op, dc_tensor *x, int axis) {
    if (!dc_expect_floats(t, op, x) || !dc_expect_axis(t, op, x, &axis)) return dc_placeholder(t);
    return dc_sub(t, x, dc_amax(t, dc_detach(t, x), axis, true));
}

dc_tensor *dc_softmax(dc_tape *t, dc_tensor *x, int axis) {
    static const dc_op op = {.name = "softmax"};
    dc_tensor *powers = dc_exp(t, shifted(t, &op, x, axis));
    return dc_div(t, powers, dc_sum(t, powers, axis, true));
}

dc_tensor *dc_log_softmax(dc_tape *t, dc_tensor *x, int axis) {
    static const dc_op op = {.name = "log_softmax"};
    x = shifted(t, &op, x, axis);
    return dc_sub(t, x, dc_log(t, dc_sum(t, dc_exp(t, x), axis, true)));
}

dc_tensor *dc_mse_loss(dc_tape *t, dc_tensor *x, dc_tensor *target) {
    static const dc_op op = {.name = "mse_loss"};
    if (!dc_expect_floats(t, &op, x) || !dc_expect_tensor(t, &op, target) ||
        !dc_expect_spec(t, &op, target, x->spec))
        return dc_placeholder(t);
    return dc_mean(t, dc_pow(t, dc_sub(t, x, target), 2), DC_ALL_AXES, false);
}

static void pick_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "cross_entropy_grad", DC_KERNELS(dc_pick_grad)};
    dc_tensor *x = node->in[0], *labels = node->in[1];
    dc_add_grad(t, x, dc_record(t, &op, x->spec, DC_INPUTS(dy, labels), DC_ATTRS(labels->classes)));
}

dc_tensor *dc_cross_entropy(dc_tape *t, dc_tensor *logits, dc_tensor *labels) {
    static const dc_op op = {
        .name = "cross_entropy", DC_KERNELS(dc_pick), .backward = pick_backward};
    if (!dc_expect_tensor(t, &op, labels) ||
        !dc_expect(t, &op, labels->classes, "the labels must come from dc_labels") ||
        !dc_expect_tensor(t, &op, logits) ||
        !dc_expect_spec(t, &op, logits, DC_SPEC(DC_F32, labels->spec.dim[0], labels->classes)))
        return dc_placeholder(t);
    dc_tensor *picked =
        dc_record(t, &op, dc_spec_as(labels->spec, DC_F32),
                  DC_INPUTS(dc_log_softmax(t, logits, 1), labels), DC_ATTRS(labels->classes));
    return dc_times(t, dc_mean(t, picked, 0, false), -1);
}
