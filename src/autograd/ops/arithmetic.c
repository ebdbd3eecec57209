/* Arithmetic, comparisons and choices, value by value. */
#include "autograd/ops/ops.h"
#include "autograd/ops/pointwise.h"

/* Gives x the gradient factor * dy. Where x is as the result is, dy keeps the type that it has. */
static void pass(dc_tape *t, const dc_node *node, dc_tensor *x, dc_tensor *dy, double factor) {
    if (!x->needs_grad) return;
    bool alike = factor == 1 && dc_spec_equal(x->spec, node->out[0]->spec);
    dc_add_grad(t, x, alike ? dy : dc_sum_to(t, dy, x->spec, factor));
}

static void add_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    pass(t, node, node->in[0], dy, 1);
    pass(t, node, node->in[1], dy, 1);
}

dc_tensor *dc_add(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    static const dc_pointwise_op op = {DC_POINTWISE("add", add_backward), .formula = DC_ADD,
                                       .typing = DC_KEEPS_TYPE, .onnx = "$a + $b"};
    return dc_pointwise(t, &op, DC_INPUTS(a, b), 0, 0);
}

static void sub_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    pass(t, node, node->in[0], dy, 1);
    pass(t, node, node->in[1], dy, -1);
}

dc_tensor *dc_sub(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    static const dc_pointwise_op op = {DC_POINTWISE("sub", sub_backward), .formula = DC_SUB,
                                       .typing = DC_KEEPS_TYPE, .onnx = "$a - $b"};
    return dc_pointwise(t, &op, DC_INPUTS(a, b), 0, 0);
}

static void mul_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    dc_pointwise_grad(t, node, node->in[0], DC_MUL, DC_INPUTS(dy, node->in[1]));
    dc_pointwise_grad(t, node, node->in[1], DC_MUL, DC_INPUTS(dy, node->in[0]));
}

dc_tensor *dc_mul(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    static const dc_pointwise_op op = {DC_POINTWISE("mul", mul_backward), .formula = DC_MUL,
                                       .typing = DC_KEEPS_TYPE, .onnx = "$a * $b"};
    return dc_pointwise(t, &op, DC_INPUTS(a, b), 0, 0);
}

static void add_product_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    pass(t, node, node->in[0], dy, 1);
    dc_pointwise_grad(t, node, node->in[1], DC_MUL, DC_INPUTS(dy, node->in[2]));
    dc_pointwise_grad(t, node, node->in[2], DC_MUL, DC_INPUTS(dy, node->in[1]));
}

dc_tensor *dc_add_product(dc_tape *t, dc_tensor *a, dc_tensor *b, dc_tensor *c) {
    static const dc_pointwise_op op = {DC_POINTWISE("add_product", add_product_backward),
                                       .formula = DC_ADD_PRODUCT, .typing = DC_TAKES_FLOATS,
                                       .onnx = "$a + $b * $c"};
    return dc_pointwise(t, &op, DC_INPUTS(a, b, c), 0, 0);
}

static void div_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    dc_tensor *a = node->in[0], *b = node->in[1];
    dc_pointwise_grad(t, node, a, DC_DIV, DC_INPUTS(dy, b));
    dc_pointwise_grad(t, node, b, DC_DIVISOR_GRAD, DC_INPUTS(a, b, dy));
}

dc_tensor *dc_div(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    static const dc_pointwise_op op = {DC_POINTWISE("div", div_backward), .formula = DC_DIV,
                                       .typing = DC_GIVES_FLOATS, .onnx = "$a / $b"};
    return dc_pointwise(t, &op, DC_INPUTS(a, b), 0, 0);
}

dc_tensor *dc_floor_divide(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    static const dc_pointwise_op op = {DC_POINTWISE("floor_divide", NULL),
                                       .formula = DC_FLOOR_DIVIDE, .typing = DC_TAKES_INTS,
                                       .onnx = "($a - Mod($a, $b)) / $b"};
    return dc_pointwise(t, &op, DC_INPUTS(a, b), 0, 0);
}

dc_tensor *dc_remainder(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    static const dc_pointwise_op op = {DC_POINTWISE("remainder", NULL), .formula = DC_REMAINDER,
                                       .typing = DC_TAKES_INTS, .onnx = "Mod($a, $b)"};
    return dc_pointwise(t, &op, DC_INPUTS(a, b), 0, 0);
}

/* The op is linear, so it is its own gradient. */
static void neg_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    dc_pointwise_grad(t, node, node->in[0], DC_TIMES, DC_INPUTS(dy));
}

dc_tensor *dc_neg(dc_tape *t, dc_tensor *x) {
    static const dc_pointwise_op op = {DC_POINTWISE("neg", neg_backward), .formula = DC_NEG,
                                       .typing = DC_KEEPS_TYPE, .onnx = "Neg($a)"};
    return dc_pointwise(t, &op, DC_INPUTS(x), -1, 0);
}

dc_tensor *dc_abs(dc_tape *t, dc_tensor *x) {
    static const dc_pointwise_op op = {DC_POINTWISE("abs", dc_unary_backward), .formula = DC_ABS,
                                       .typing = DC_KEEPS_TYPE, .onnx = "Abs($a)",
                                       .grad = DC_ABS_GRAD};
    return dc_pointwise(t, &op, DC_INPUTS(x), 0, 0);
}

dc_tensor *dc_floor(dc_tape *t, dc_tensor *x) {
    static const dc_pointwise_op op = {DC_POINTWISE("floor", NULL), .formula = DC_FLOOR,
                                       .typing = DC_GIVES_FLOATS, .onnx = "Floor($a)"};
    if (dc_expect_tensor(t, &op.op, x) && x->spec.dtype == DC_I32) return x;
    return dc_pointwise(t, &op, DC_INPUTS(x), 0, 0);
}

dc_tensor *dc_pow(dc_tape *t, dc_tensor *x, double exponent) {
    static const dc_pointwise_op op = {DC_POINTWISE("pow", dc_unary_backward), .formula = DC_POW,
                                       .typing = DC_GIVES_FLOATS, .onnx = "Pow($a, $p)",
                                       .grad = DC_POW_GRAD};
    return dc_pointwise(t, &op, DC_INPUTS(x), exponent, 0);
}

dc_tensor *dc_sqrt(dc_tape *t, dc_tensor *x) {
    static const dc_pointwise_op op = {DC_POINTWISE("sqrt", dc_unary_backward), .formula = DC_SQRT,
                                       .typing = DC_GIVES_FLOATS, .onnx = "Sqrt($a)",
                                       .grad = DC_SQRT_GRAD};
    return dc_pointwise(t, &op, DC_INPUTS(x), 0, 0);
}

dc_tensor *dc_exp(dc_tape *t, dc_tensor *x) {
    static const dc_pointwise_op op = {DC_POINTWISE("exp", dc_unary_backward), .formula = DC_EXP,
                                       .typing = DC_GIVES_FLOATS, .onnx = "Exp($a)",
                                       .grad = DC_EXP_GRAD};
    return dc_pointwise(t, &op, DC_INPUTS(x), 0, 0);
}

dc_tensor *dc_log(dc_tape *t, dc_tensor *x) {
    static const dc_pointwise_op op = {DC_POINTWISE("log", dc_unary_backward), .formula = DC_LOG,
                                       .typing = DC_GIVES_FLOATS, .onnx = "Log($a)",
                                       .grad = DC_LOG_GRAD};
    return dc_pointwise(t, &op, DC_INPUTS(x), 0, 0);
}

dc_tensor *dc_sin(dc_tape *t, dc_tensor *x) {
    static const dc_pointwise_op op = {DC_POINTWISE("sin", dc_unary_backward), .formula = DC_SIN,
                                       .typing = DC_GIVES_FLOATS, .onnx = "Sin($a)",
                                       .grad = DC_SIN_GRAD};
    return dc_pointwise(t, &op, DC_INPUTS(x), 0, 0);
}

dc_tensor *dc_cos(dc_tape *t, dc_tensor *x) {
    static const dc_pointwise_op op = {DC_POINTWISE("cos", dc_unary_backward), .formula = DC_COS,
                                       .typing = DC_GIVES_FLOATS, .onnx = "Cos($a)",
                                       .grad = DC_COS_GRAD};
    return dc_pointwise(t, &op, DC_INPUTS(x), 0, 0);
}

dc_tensor *dc_maximum(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    static const dc_pointwise_op op = {DC_POINTWISE("maximum", dc_symmetric_backward),
                                       .formula = DC_MAXIMUM, .typing = DC_KEEPS_TYPE,
                                       .onnx = "Max($a, $b)", .grad = DC_MAXIMUM_GRAD};
    return dc_pointwise(t, &op, DC_INPUTS(a, b), 0, 0);
}

static void minimum_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    dc_tensor *a = node->in[0], *b = node->in[1];
    dc_pointwise_grad(t, node, a, DC_MAXIMUM_GRAD, DC_INPUTS(b, a, dy));
    dc_pointwise_grad(t, node, b, DC_MAXIMUM_GRAD, DC_INPUTS(a, b, dy));
}

dc_tensor *dc_minimum(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    static const dc_pointwise_op op = {DC_POINTWISE("minimum", minimum_backward),
                                       .formula = DC_MINIMUM, .typing = DC_KEEPS_TYPE,
                                       .onnx = "Min($a, $b)"};
    return dc_pointwise(t, &op, DC_INPUTS(a, b), 0, 0);
}

dc_tensor *dc_clip(dc_tape *t, dc_tensor *x, double low, double high) {
    static const dc_pointwise_op op = {DC_POINTWISE("clip", dc_unary_backward), .formula = DC_CLAMP,
                                       .typing = DC_KEEPS_TYPE, .onnx = "Clip($a, $p, $q)",
                                       .grad = DC_CLAMP_GRAD};
    if (!dc_expect_numbers(t, &op.op, x)) return dc_placeholder(t);
    dc_expect(t, &op.op, low <= high, "no value lies between %g and %g", low, high);
    if (x->spec.dtype == DC_I32 && (low != floor(low) || high != floor(high)))
        x = dc_cast(t, x, DC_F32);
    return dc_pointwise(t, &op, DC_INPUTS(x), low, high);
}

dc_tensor *dc_eq(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    static const dc_pointwise_op op = {DC_POINTWISE("eq", NULL), .formula = DC_EQ,
                                       .typing = DC_GIVES_TRUTH, .onnx = "i64(Equal($a, $b))"};
    return dc_pointwise(t, &op, DC_INPUTS(a, b), 0, 0);
}

dc_tensor *dc_ne(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    static const dc_pointwise_op op = {DC_POINTWISE("ne", NULL), .formula = DC_NE,
                                       .typing = DC_GIVES_TRUTH, .onnx = "i64(Not(Equal($a, $b)))"};
    return dc_pointwise(t, &op, DC_INPUTS(a, b), 0, 0);
}

dc_tensor *dc_lt(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    static const dc_pointwise_op op = {DC_POINTWISE("lt", NULL), .formula = DC_LT,
                                       .typing = DC_GIVES_TRUTH, .onnx = "i64(Less($a, $b))"};
    return dc_pointwise(t, &op, DC_INPUTS(a, b), 0, 0);
}

dc_tensor *dc_le(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    static const dc_pointwise_op op = {DC_POINTWISE("le", NULL), .formula = DC_LE,
                                       .typing = DC_GIVES_TRUTH,
                                       .onnx = "i64(LessOrEqual($a, $b))"};
    return dc_pointwise(t, &op, DC_INPUTS(a, b), 0, 0);
}

dc_tensor *dc_gt(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    static const dc_pointwise_op op = {DC_POINTWISE("gt", NULL), .formula = DC_GT,
                                       .typing = DC_GIVES_TRUTH, .onnx = "i64(Greater($a, $b))"};
    return dc_pointwise(t, &op, DC_INPUTS(a, b), 0, 0);
}

dc_tensor *dc_ge(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    static const dc_pointwise_op op = {DC_POINTWISE("ge", NULL), .formula = DC_GE,
                                       .typing = DC_GIVES_TRUTH,
                                       .onnx = "i64(GreaterOrEqual($a, $b))"};
    return dc_pointwise(t, &op, DC_INPUTS(a, b), 0, 0);
}

dc_tensor *dc_logical_and(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    static const dc_pointwise_op op = {DC_POINTWISE("logical_and", NULL), .formula = DC_AND,
                                       .typing = DC_GIVES_TRUTH,
                                       .onnx = "i64(Not(Or(Equal($a, $0), Equal($b, $0))))"};
    return dc_pointwise(t, &op, DC_INPUTS(a, b), 0, 0);
}

dc_tensor *dc_logical_or(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    static const dc_pointwise_op op = {DC_POINTWISE("logical_or", NULL), .formula = DC_OR,
                                       .typing = DC_GIVES_TRUTH,
                                       .onnx = "i64(Not(And(Equal($a, $0), Equal($b, $0))))"};
    return dc_pointwise(t, &op, DC_INPUTS(a, b), 0, 0);
}

dc_tensor *dc_logical_not(dc_tape *t, dc_tensor *x) {
    static const dc_pointwise_op op = {DC_POINTWISE("logical_not", NULL), .formula = DC_NOT,
                                       .typing = DC_GIVES_TRUTH, .onnx = "i64(Equal($a, $0))"};
    return dc_pointwise(t, &op, DC_INPUTS(x), 0, 0);
}

static void where_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    dc_pointwise_grad(t, node, node->in[1], DC_KEEP_IF, DC_INPUTS(node->in[0], dy));
    dc_pointwise_grad(t, node, node->in[2], DC_KEEP_UNLESS, DC_INPUTS(node->in[0], dy));
}

dc_tensor *dc_where(dc_tape *t, dc_tensor *condition, dc_tensor *a, dc_tensor *b) {
    static const dc_pointwise_op op = {DC_POINTWISE("where", where_backward), .formula = DC_WHERE,
                                       .typing = DC_KEEPS_TYPE,
                                       .onnx = "Where(Equal($a, $0), $c, $b)"};
    dc_expect_ints(t, &op.op, condition);
    return dc_pointwise(t, &op, DC_INPUTS(condition, a, b), 0, 0);
}
