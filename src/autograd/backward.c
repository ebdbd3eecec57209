/* Reverse-mode differentiation: walking the tape backwards appends the gradient's nodes to it. */
#include "autograd/core/tape_internal.h"
#include "autograd/ops/ops.h"

dc_tensor *dc_grad(const dc_tensor *x) {
    return x ? x->grad : NULL;
}

dc_tensor *dc_take_grad(dc_tensor *x) {
    dc_tensor *grad = x->grad;
    x->grad = NULL;
    x->grad_summed_by = 0;
    return grad;
}

dc_tensor *dc_take_grad_or_zeros(dc_tape *t, dc_tensor *x) {
    dc_tensor *grad = dc_take_grad(x);
    return grad ? grad : dc_full(t, x->spec, 0);
}

/* Terms in bf16 or fp16 add up to that type. When a further term shows that a sum was not the last,
 * it becomes f32, as nothing has read it yet. So a gradient is rounded once, however many its
 * terms.
 */
static void accumulate(dc_tape *t, dc_tensor *x, dc_tensor *dx) {
    dc_dtype dtype = dc_promote(x->spec.dtype, dc_promote(x->grad->spec.dtype, dx->spec.dtype));
    if (t->differentiating && x->grad_summed_by > DC_MAX(t->nodes_run, t->backward_begins))
        x->grad->spec.dtype = DC_F32;
    x->grad = dc_add_as(t, x->grad, dx, dtype);
    x->grad_summed_by = t->node_count;
}

void dc_add_grad(dc_tape *t, dc_tensor *x, dc_tensor *dx) {
    static const dc_op op = {.name = "add_grad"};
    if (!dc_expect_tensor(t, &op, x) || !x->needs_grad || !dc_expect_floats(t, &op, dx) ||
        !dc_expect_spec(t, &op, dx, dc_spec_as(x->spec, dx->spec.dtype)))
        return;
    if (x->grad)
        accumulate(t, x, dx);
    else
        x->grad = dx;
}

static void differentiate(dc_tape *t, const dc_node *node) {
    bool arrived = false;
    for (int i = 0; i < node->out_count; i++) arrived |= dc_grad(node->out[i]) != NULL;
    if (node->op->backward_many && arrived) node->op->backward_many(t, node);
    dc_tensor *dy = dc_grad(node->out[0]);
    if (node->op->backward && dy) node->op->backward(t, node, dy);
}

static const dc_op backward_op = {.name = "backward"};

void dc_backward_from(dc_tape *t, dc_tensor *y, dc_tensor *dy) {
    dc_expect(t, &backward_op, y->needs_grad, "the result depends on no parameter");
    dc_expect_spec(t, &backward_op, dy, y->spec);
    bool was_enabled = dc_enable_grad(t, false);
    dc_add_grad(t, y, dy);
    t->backward_begins = t->node_count;
    for (int i = t->node_count - 1; i >= 0 && dc_tape_ok(t); i--)
        differentiate(t, t->differentiating = t->nodes[i]);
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
