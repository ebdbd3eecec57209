/* Reverse-mode differentiation: walking the tape backwards appends the gradient's nodes to it. */
#include "autograd/ops/ops.h"
#include "autograd/tape_internal.h"

dc_tensor *dc_grad(const dc_tensor *x) {
    return x ? x->grad : NULL;
}

dc_tensor *dc_take_grad(dc_tensor *x) {
    dc_tensor *grad = x->grad;
    x->grad = NULL;
    return grad;
}

void dc_add_grad(dc_tape *t, dc_tensor *x, dc_tensor *dx) {
    static const dc_op op = {.name = "add_grad"};
    if (dc_expect_tensor(t, &op, x) && x->needs_grad && dc_expect_tensor(t, &op, dx) &&
        dc_expect_spec(t, &op, dx, dc_spec_as(x->spec, dx->spec.dtype)))
        x->grad = x->grad ? dc_add(t, x->grad, dx) : dx;
}

static const dc_op backward_op = {.name = "backward"};

void dc_backward_from(dc_tape *t, dc_tensor *y, dc_tensor *dy) {
    dc_expect(t, &backward_op, y->needs_grad, "the result depends on no parameter");
    dc_expect_spec(t, &backward_op, dy, y->spec);
    bool was_enabled = dc_enable_grad(t, false);
    dc_add_grad(t, y, dy);
    for (int i = t->node_count - 1; i >= 0 && dc_tape_ok(t); i--) {
        const dc_node *node = t->differentiating = t->nodes[i];
        if (node->op->backward && node->out[0]->grad)
            node->op->backward(t, node, node->out[0]->grad);
    }
    t->differentiating = NULL;
    dc_enable_grad(t, was_enabled);
}

void dc_backward(dc_tape *t, dc_tensor *loss) {
    if (!dc_expect_tensor(t, &backward_op, loss) ||
        !dc_expect(t, &backward_op, !t->differentiated,
                   "this step has its gradients already; add up the losses, or flush the tape"))
        return;
    t->differentiated = true;
    dc_backward_from(t, loss, dc_full(t, loss->spec, 1));
}
