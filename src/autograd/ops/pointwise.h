/* Defining an op that applies a formula to inputs which broadcast. */
#ifndef DC_AUTOGRAD_OPS_POINTWISE_H
#define DC_AUTOGRAD_OPS_POINTWISE_H

#include "autograd/core/op.h"
#include "autograd/ops/pointwise_kernels.h"

/* What becomes of the type to which the inputs promote. */
typedef enum {
    DC_KEEPS_TYPE,
    DC_GIVES_FLOATS, /* int32 becomes f32 */
    DC_TAKES_FLOATS, /* int32 is an error */
    DC_TAKES_INTS,   /* floats are an error */
    DC_GIVES_F32,    /* from floats: a loss */
    DC_GIVES_TRUTH   /* int32 that is 1 or 0 */
} dc_typing;

typedef struct {
    dc_op op;
    dc_formula formula;
    dc_typing typing;
    /* For dc_onnx. $a, $b and $c stand for the inputs, $p and $q for the parameters, and $0 for
     * zero. All are int64 where the op computes in integers, and otherwise floats. */
    const char *onnx;
    dc_formula grad; /* for dc_unary_backward and dc_symmetric_backward */
} dc_pointwise_op;

/* The first field of such an op. */
#define DC_POINTWISE(text, gradient)                                                               \
    .op = {.name = (text),                                                                         \
           .cpu = dc_pointwise_launch,                                                             \
           .cuda = dc_pointwise_launch,                                                            \
           .backward = (gradient),                                                                 \
           .onnx = dc_pointwise_onnx}

void dc_pointwise_launch(const dc_launch *k);
void dc_pointwise_onnx(dc_exporter *e, const dc_node *node);

/* Checks the inputs, and records the op with the parameters p and q. */
dc_tensor *dc_pointwise(dc_tape *t, const dc_pointwise_op *op, dc_tensors in, double p, double q);

/* In the backward function of such a node: if its input x needs a gradient, gives it `formula` of
 * `in` and the node's parameters, summed over the axes along which x was broadcast. */
void dc_pointwise_grad(dc_tape *t, const dc_node *node, dc_tensor *x, dc_formula formula,
                       dc_tensors in);
/* The op's `grad` of (x, dy). */
void dc_unary_backward(dc_tape *t, const dc_node *node, dc_tensor *dy);
/* For an op that treats its two inputs alike: its `grad` of (this input, the other, dy). */
void dc_symmetric_backward(dc_tape *t, const dc_node *node, dc_tensor *dy);

#endif
