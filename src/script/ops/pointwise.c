/* Arithmetic, comparisons and activations. On numbers they are computed here, as Python would. */
#include "script/ops/ops.h"

#include <math.h>
#include <stdio.h>

/* Broadcasting */

/* Gives the views one rank, and returns the order in which the largest lies. */
static dc_axes align(dc_script_run *r, int count, dc_view *x) {
    int rank = 0, largest = 0;
    for (int i = 0; i < count; i++) {
        rank = DC_MAX(rank, x[i].rank);
        if (dc_view_count(x[i]) > dc_view_count(x[largest])) largest = i;
    }
    for (int i = 0; i < count; i++)
        while (x[i].rank < rank && dc_run_ok(r)) x[i] = dc_view_unsqueeze(r, x[i], 0);
    return dc_view_order(x[largest]);
}

/* One value goes as it is, so that a number still promotes no float. */
static dc_tensor *operand(dc_script_run *r, dc_view x, dc_axes order) {
    if (x.base && x.base->values->is_constant && !x.base->original && dc_view_count(x) == 1)
        return x.base->values;
    return dc_view_operand(r, x, order);
}

/* y lacks the axes along which every operand was only expanded. */
static dc_view broadcast_result(dc_script_run *r, dc_tensor *y, dc_axes order, int count,
                                const dc_view *x) {
    int dims[DC_MAX_RANK] = {1};
    bool is_whole = dc_tensor_rank(y) == DC_MAX(order.count, 1);
    for (int i = 0; i < order.count; i++) {
        const int axis = order.at[i];
        dims[i] = 1;
        for (int k = 0; k < count; k++) {
            const int size = x[k].dim[axis];
            dc_run_expect(r, size == 1 || dims[i] == 1 || size == dims[i],
                          "the sizes %d and %d of axis %d do not broadcast", dims[i], size, axis);
            if (size != 1) dims[i] = size;
        }
        is_whole &= dc_tensor_dim(y, i) == dims[i];
    }
    return dc_view_of(r, is_whole ? y : dc_expand(r->t, y, DC_MAX(order.count, 1), dims), order);
}

dc_view dc_view_binary(dc_script_run *r, dc_binary_fn *op, dc_view a, dc_view b) {
    dc_view x[] = {a, b};
    const dc_axes order = align(r, 2, x);
    dc_tensor *first = operand(r, x[0], order), *second = operand(r, x[1], order);
    return broadcast_result(r, op(r->t, first, second), order, 2, x);
}

static dc_value choose(const dc_call *c, int condition, int a, int b, bool is_bool) {
    dc_view x[] = {dc_view_arg(c, condition), dc_view_arg(c, a), dc_view_arg(c, b)};
    const dc_axes order = align(c->r, 3, x);
    dc_tensor *values[3];
    for (int i = 0; i < 3; i++) values[i] = operand(c->r, x[i], order);
    dc_tensor *y = dc_where(c->t, values[0], values[1], values[2]);
    return dc_tensor_value(c->r, dc_view_as_bool(broadcast_result(c->r, y, order, 3, x), is_bool));
}

static dc_value where(const dc_call *c) {
    return choose(c, 0, 1, 2,
                  dc_view_is_bool(dc_view_arg(c, 1)) && dc_view_is_bool(dc_view_arg(c, 2)));
}

static dc_value masked_fill(const dc_call *c) {
    return choose(c, 1, 2, 0, dc_view_is_bool(dc_view_arg(c, 0)));
}

/* Two operands */

typedef enum {
    ADD,
    SUB,
    MUL,
    DIV,
    FLOOR_DIV,
    TRUNC_DIV,
    REMAINDER,
    MINIMUM,
    MAXIMUM,
    EQ,
    NE,
    LT,
    LE,
    GT,
    GE,
    AND,
    OR
} operation;

static bool gives_bool(operation op) {
    return op >= EQ;
}

static double on_floats(operation op, double a, double b) {
    switch (op) {
    case ADD: return a + b;
    case SUB: return a - b;
    case MUL: return a * b;
    case DIV: return a / b;
    case FLOOR_DIV: return floor(a / b);
    case TRUNC_DIV: return trunc(a / b);
    case REMAINDER: return a - b * floor(a / b);
    case MINIMUM: return fmin(a, b);
    case MAXIMUM: return fmax(a, b);
    case EQ: return a == b;
    case NE: return a != b;
    case LT: return a < b;
    case LE: return a <= b;
    case GT: return a > b;
    case GE: return a >= b;
    case AND: return a != 0 && b != 0;
    default: return a != 0 || b != 0;
    }
}

/* Doubles are exact for ints of this size, and no shape comes near it. */
static dc_value number_value(dc_script_run *r, double x, bool is_int) {
    if (!is_int) return DC_FLOAT_VALUE(x);
    const bool fits = dc_run_expect(r, fabs(x) < 0x1p53, "an int is divided by 0, or reaches 2^53");
    return DC_INT_VALUE(fits ? (int64_t)x : 0);
}

static bool are_ints(dc_tensor *a, dc_tensor *b) {
    return dc_tensor_dtype(a) == DC_I32 && dc_tensor_dtype(b) == DC_I32;
}

static dc_tensor *floor_div(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    return are_ints(a, b) ? dc_floor_divide(t, a, b) : dc_floor(t, dc_div(t, a, b));
}

static dc_tensor *trunc_div(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    dc_tensor *zero = dc_int_constant(t, 0), *size = floor_div(t, dc_abs(t, a), dc_abs(t, b));
    return dc_where(t, dc_ne(t, dc_lt(t, a, zero), dc_lt(t, b, zero)), dc_neg(t, size), size);
}

static dc_tensor *modulo(dc_tape *t, dc_tensor *a, dc_tensor *b) {
    return are_ints(a, b) ? dc_remainder(t, a, b) : dc_sub(t, a, dc_mul(t, b, floor_div(t, a, b)));
}

static dc_value apply(dc_script_run *r, operation op, dc_value a, dc_value b) {
    static dc_binary_fn *const on_tensors[] = {
        dc_add, dc_sub,     dc_mul,     dc_div,         floor_div,    trunc_div,
        modulo, dc_minimum, dc_maximum, dc_eq,          dc_ne,        dc_lt,
        dc_le,  dc_gt,      dc_ge,      dc_logical_and, dc_logical_or};
    if (dc_is_number(a) && dc_is_number(b)) {
        const bool both_ints = a.kind == DC_VALUE_INT && b.kind == DC_VALUE_INT;
        return number_value(r, on_floats(op, dc_as_number(r, a), dc_as_number(r, b)),
                            gives_bool(op) || (both_ints && op != DIV));
    }
    if ((op == EQ || op == NE) && a.kind != DC_VALUE_TENSOR && b.kind != DC_VALUE_TENSOR)
        return DC_INT_VALUE(dc_values_equal(r, a, b) == (op == EQ));
    const dc_view x = dc_as_view(r, a), y = dc_as_view(r, b);
    if (dc_view_is_bool(x) && dc_view_is_bool(y) && (op == ADD || op == MUL))
        op = op == ADD ? OR : AND;
    return dc_tensor_value(
        r, dc_view_as_bool(dc_view_binary(r, on_tensors[op], x, y), gives_bool(op)));
}

static dc_value binary(const dc_call *c) {
    return apply(c->r, c->op->variant, dc_arg(c, 0), dc_arg(c, 1));
}

/* detc has & and | only as they act on bools. */
static dc_value bitwise(const dc_call *c) {
    for (int i = 0; i < 2; i++) {
        const dc_value x = dc_arg(c, i);
        dc_run_expect(c->r,
                      x.kind == DC_VALUE_INT ? x.integer == 0 || x.integer == 1
                                             : dc_view_is_bool(dc_view_arg(c, i)),
                      "detc has this op only for bools");
    }
    return binary(c);
}

static dc_value times_alpha(const dc_call *c, dc_value x) {
    const dc_value alpha = c->count > 2 ? dc_arg(c, 2) : dc_keyword(c, "alpha");
    const bool is_one = alpha.kind == DC_VALUE_NONE || dc_as_number(c->r, alpha) == 1;
    return is_one ? x : apply(c->r, MUL, x, alpha);
}

static dc_value add(const dc_call *c) {
    const dc_value a = dc_arg(c, 0), b = dc_arg(c, 1);
    if (a.kind == DC_VALUE_TEXT) {
        const char *second = dc_as_text(c->r, b);
        const size_t size = strlen(a.text) + strlen(second) + 1;
        char *text = dc_run_alloc(c->r, (int64_t)size, 1);
        if (text) snprintf(text, size, "%s%s", a.text, second);
        return text ? DC_TEXT_VALUE(text) : DC_NONE;
    }
    if (a.kind != DC_VALUE_LIST) return apply(c->r, c->op->variant, a, times_alpha(c, b));
    const dc_value list = dc_new_list(c->r, DC_VALUE_LIST);
    dc_list_extend(c->r, list, a, 0, 1);
    dc_list_extend(c->r, list, b, 0, 1);
    return list;
}

static dc_value subtract_from(const dc_call *c) {
    return apply(c->r, SUB, dc_arg(c, 1), times_alpha(c, dc_arg(c, 0)));
}

static dc_value multiply(const dc_call *c) {
    if (dc_arg(c, 0).kind != DC_VALUE_LIST) return binary(c);
    const dc_value list = dc_new_list(c->r, DC_VALUE_LIST);
    for (int i = dc_int_arg(c, 1, 0); i > 0 && dc_run_step(c->r, 1); i--)
        dc_list_extend(c->r, list, dc_arg(c, 0), 0, 1);
    return list;
}

static dc_value divide(const dc_call *c) {
    const dc_value mode = dc_keyword(c, "rounding_mode");
    if (mode.kind == DC_VALUE_NONE) return binary(c);
    const bool floors = strcmp(dc_as_text(c->r, mode), "floor") == 0;
    return apply(c->r, floors ? FLOOR_DIV : TRUNC_DIV, dc_arg(c, 0), dc_arg(c, 1));
}

/* Python's min and max, of two numbers or of a list. */
static dc_value extreme(const dc_call *c) {
    if (c->count > 1) return binary(c);
    const dc_value_list *list = dc_as_list(c->r, dc_arg(c, 0));
    dc_value best = list->count ? list->items[0] : DC_NONE;
    for (int i = 1; i < list->count; i++) best = apply(c->r, c->op->variant, best, list->items[i]);
    return best;
}

/* One operand */

static dc_tensor *values_as_they_lie(const dc_call *c, dc_axes *order) {
    const dc_view x = dc_view_arg(c, 0);
    *order = dc_view_order(x);
    return dc_view_values(c->r, x, *order);
}

static dc_tensor *reciprocal(dc_tape *t, dc_tensor *x) {
    return dc_div(t, dc_constant(t, 1), x);
}

static dc_tensor *rsqrt(dc_tape *t, dc_tensor *x) {
    return reciprocal(t, dc_sqrt(t, x));
}

static dc_tensor *ceiling(dc_tape *t, dc_tensor *x) {
    return dc_neg(t, dc_floor(t, dc_neg(t, x)));
}

static dc_tensor *square(dc_tape *t, dc_tensor *x) {
    return dc_mul(t, x, x);
}

static dc_value unary(const dc_call *c) {
    dc_function *f = c->op->unary;
    const dc_value x = dc_arg(c, 0);
    if (dc_is_number(x)) {
        const double number = dc_as_number(c->r, x);
        if (f == dc_neg || f == dc_abs)
            return number_value(c->r, f == dc_neg ? -number : fabs(number), x.kind == DC_VALUE_INT);
        if (f == dc_floor || f == ceiling)
            return number_value(c->r, f == dc_floor ? floor(number) : ceil(number), true);
        if (f == dc_sqrt) return DC_FLOAT_VALUE(sqrt(number));
        if (f == dc_log) return DC_FLOAT_VALUE(log(number));
        if (f == reciprocal) return DC_FLOAT_VALUE(1 / number);
    }
    dc_axes order;
    dc_tensor *y = f(c->t, values_as_they_lie(c, &order));
    return dc_tensor_value(c->r, dc_view_as_bool(dc_view_of(c->r, y, order), f == dc_logical_not));
}

static dc_value invert(const dc_call *c) {
    dc_run_expect(c->r, dc_view_is_bool(dc_view_arg(c, 0)), "detc has this op only for bools");
    return unary(c);
}

static dc_value power(const dc_call *c) {
    const dc_value base = dc_arg(c, 0), exponent = dc_arg(c, 1);
    if (exponent.kind == DC_VALUE_TENSOR) {
        const double number = dc_as_number(c->r, base);
        dc_run_expect(c->r, number > 0, "detc raises only a positive number to a tensor");
        const dc_view x = dc_as_view(c->r, apply(c->r, MUL, exponent, DC_FLOAT_VALUE(log(number))));
        return dc_result(c, dc_exp(c->t, dc_view_plain(c->r, x)), dc_plain_order(x.rank));
    }
    const double by = dc_as_number(c->r, exponent);
    if (dc_is_number(base)) return DC_FLOAT_VALUE(pow(dc_as_number(c->r, base), by));
    dc_axes order;
    dc_tensor *y = dc_pow(c->t, values_as_they_lie(c, &order), by);
    return dc_result(c, y, order);
}

static dc_value clipped(const dc_call *c, double low, double high) {
    dc_axes order;
    dc_tensor *y = dc_clip(c->t, values_as_they_lie(c, &order), low, high);
    return dc_result(c, y, order);
}

static dc_value clamp(const dc_call *c) {
    return clipped(c, dc_number_arg(c, 1, -INFINITY), dc_number_arg(c, 2, INFINITY));
}

static dc_value clamp_max(const dc_call *c) {
    return clipped(c, -INFINITY, dc_number_arg(c, 1, INFINITY));
}

static dc_value hardtanh(const dc_call *c) {
    return clipped(c, dc_number_arg(c, 1, -1), dc_number_arg(c, 2, 1));
}

static dc_value leaky_relu(const dc_call *c) {
    dc_axes order;
    dc_tensor *y = dc_leaky_relu(c->t, values_as_they_lie(c, &order), dc_number_arg(c, 1, 0.01));
    return dc_result(c, y, order);
}

/* x (1 + tanh(u)) / 2 is x sigmoid(2 u). */
static dc_value gelu(const dc_call *c) {
    const dc_value form = dc_keyword(c, "approximate");
    if (form.kind == DC_VALUE_NONE || strcmp(dc_as_text(c->r, form), "tanh") != 0) return unary(c);
    dc_tape *t = c->t;
    dc_axes order;
    dc_tensor *x = values_as_they_lie(c, &order);
    dc_tensor *u = dc_add(t, x, dc_mul(t, dc_pow(t, x, 3), dc_constant(t, 0.044715)));
    u = dc_mul(t, u, dc_constant(t, 2 * sqrt(2 / M_PI)));
    return dc_result(c, dc_mul(t, x, dc_sigmoid(t, u)), order);
}

static dc_value dropout(const dc_call *c) {
    return dc_arg(c, 0);
}

const dc_script_op dc_pointwise_ops[] = {
    {"add", add, " alpha ", .variant = ADD},
    {"sub", add, " alpha ", .variant = SUB},
    {"rsub", subtract_from, .keywords = " alpha "},
    {"mul", multiply, .variant = MUL},
    {"div", divide, " rounding_mode ", .variant = DIV},
    {"floordiv", binary, .variant = FLOOR_DIV},
    {"floor_divide", binary, .variant = FLOOR_DIV},
    {"remainder", binary, .variant = REMAINDER},
    {"minimum", binary, .variant = MINIMUM},
    {"maximum", binary, .variant = MAXIMUM},
    {"prim.min", extreme, .variant = MINIMUM},
    {"prim.max", extreme, .variant = MAXIMUM},
    {"eq", binary, .variant = EQ},
    {"ne", binary, .variant = NE},
    {"lt", binary, .variant = LT},
    {"le", binary, .variant = LE},
    {"gt", binary, .variant = GT},
    {"ge", binary, .variant = GE},
    {"logical_and", binary, .variant = AND},
    {"logical_or", binary, .variant = OR},
    {"__and__", bitwise, .variant = AND},
    {"__or__", bitwise, .variant = OR},
    {"logical_not", unary, .unary = dc_logical_not},
    {"bitwise_not", invert, .unary = dc_logical_not},
    {"where", .call = where},
    {"masked_fill", .call = masked_fill},
    {"neg", unary, .unary = dc_neg},
    {"abs", unary, .unary = dc_abs},
    {"floor", unary, .unary = dc_floor},
    {"ceil", unary, .unary = ceiling},
    {"sqrt", unary, .unary = dc_sqrt},
    {"rsqrt", unary, .unary = rsqrt},
    {"reciprocal", unary, .unary = reciprocal},
    {"square", unary, .unary = square},
    {"exp", unary, .unary = dc_exp},
    {"log", unary, .unary = dc_log},
    {"sin", unary, .unary = dc_sin},
    {"cos", unary, .unary = dc_cos},
    {"pow", .call = power},
    {"clamp", .call = clamp},
    {"clip", .call = clamp},
    {"clamp_min", .call = clamp},
    {"clamp_max", .call = clamp_max},
    {"relu", unary, .unary = dc_relu},
    {"relu6", unary, .unary = dc_relu6},
    {"sigmoid", unary, .unary = dc_sigmoid},
    {"tanh", unary, .unary = dc_tanh},
    {"silu", unary, .unary = dc_silu},
    {"hardsigmoid", unary, .unary = dc_hardsigmoid},
    {"hardswish", unary, .unary = dc_hardswish},
    {"hardtanh", .call = hardtanh},
    {"leaky_relu", .call = leaky_relu},
    {"gelu", gelu, " approximate ", .unary = dc_gelu},
    {"dropout", .call = dropout},
    {"feature_dropout", .call = dropout},
    {0},
};
