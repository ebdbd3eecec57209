#include "autograd/ops/ops.h"

#include "autograd/op.h"
#include "autograd/ops/arithmetic_kernels.h"

static void expect_float(dc_tape *t, const dc_op *op, dc_spec spec) {
    dc_expect(t, op, spec.dtype == DC_F32 || spec.dtype == dc_feature_dtype(dc_tape_device(t)),
              "the type must be f32, or bf16 at that precision");
}

dc_tensor *dc_full(dc_tape *t, dc_spec spec, float value) {
    static const dc_op op = {.name = "full", DC_KERNELS(dc_full)};
    expect_float(t, &op, spec);
    return dc_record(t, &op, spec, DC_NO_INPUTS, DC_ATTRS(value));
}

static void add_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    dc_add_grad(t, node->in[0], dy);
    dc_add_grad(t, node->in[1], dy);
}

dc_tensor *dc_add(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    static const dc_op op = {.name = "add", DC_KERNELS(dc_add), .backward = add_backward};
    if (!dc_expect_tensor(t, &op, a) || !dc_expect_tensor(t, &op, b)) return dc_placeholder(t);
    if (!dc_spec_equal(a->spec, b->spec)) return dc_binary(t, DC_ADD, a, b);
    expect_float(t, &op, a->spec);
    return dc_record(t, &op, a->spec, DC_INPUTS(a, b), DC_NO_ATTRS);
}

dc_tensor *dc_take_grad_or_zeros(dc_tape *t, dc_tensor *x) {
    dc_tensor *grad = dc_take_grad(x);
    return grad ? grad : dc_full(t, x->spec, 0);
}
