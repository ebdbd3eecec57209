/* Matrix products and attention. */
#include "script/ops/ops.h"

#include <detc/functional.h>
#include <math.h>

static dc_value linear(const dc_call *c) {
    const dc_view x = dc_view_arg(c, 0);
    const dc_axes order = dc_with_last(dc_view_order(x), dc_check_axis(c, -1, x.rank));
    dc_tensor *values = dc_view_values(c->r, x, order), *weight = dc_optional_arg(c, 1);
    return dc_result(c, dc_linear(c->t, values, weight, dc_optional_arg(c, 2)), order);
}

/* x @ w.t() is how older versions spell a linear layer, and the weight then need not move. */
static dc_view product(dc_script_run *r, dc_view a, dc_view b) {
    dc_tensor *left = dc_view_plain(r, a);
    dc_tensor *y = b.rank == 2 && b.stride[0] == 1
                       ? dc_linear(r->t, left, dc_view_plain(r, dc_view_transpose(b, 0, 1)), NULL)
                       : dc_matmul(r->t, left, dc_view_plain(r, b));
    return dc_view_of(r, y, dc_plain_order(a.rank == 1 && b.rank == 1 ? 0 : dc_tensor_rank(y)));
}

static dc_value matmul(const dc_call *c) {
    return dc_tensor_value(c->r, product(c->r, dc_view_arg(c, 0), dc_view_arg(c, 1)));
}

static dc_view scaled(const dc_call *c, dc_view x, const char *keyword) {
    const dc_value factor = dc_keyword(c, keyword);
    if (factor.kind == DC_VALUE_NONE || dc_as_number(c->r, factor) == 1) return x;
    dc_run_expect(c->r, dc_as_number(c->r, factor) != 0, "detc needs a %s other than 0", keyword);
    return dc_view_binary(c->r, dc_mul, x, dc_as_view(c->r, factor));
}

static dc_value add_product(const dc_call *c) {
    const dc_view y = scaled(c, product(c->r, dc_view_arg(c, 1), dc_view_arg(c, 2)), "alpha");
    return dc_tensor_value(c->r,
                           dc_view_binary(c->r, dc_add, y, scaled(c, dc_view_arg(c, 0), "beta")));
}

/* einsum of two operands, as one batched product */

typedef char letters[DC_MAX_RANK + 1];

/* Reads "ab,bc->ac". */
static bool read_equation(const char *text, letters terms[3]) {
    int term = 0, length = 0;
    for (; *text; text++) {
        const bool is_letter = (*text | 0x20) >= 'a' && (*text | 0x20) <= 'z';
        if (is_letter && length < DC_MAX_RANK && !strchr(terms[term], *text)) {
            terms[term][length++] = *text;
        } else if ((term == 0 && *text == ',') || (term == 1 && strncmp(text, "->", 2) == 0)) {
            text += term++;
            length = 0;
        } else if (*text != ' ') {
            return false;
        }
    }
    return term == 2;
}

/* Appends to `to` the letters of `from` that the other two have, or lack. */
static void pick_letters(char *to, const char *from, const char *a, bool in_a, const char *b,
                         bool in_b) {
    for (to += strlen(to); *from; from++)
        if ((strchr(a, *from) != NULL) == in_a && (strchr(b, *from) != NULL) == in_b) *to++ = *from;
}

/* x, whose axes are named `own`, with them in the order of these groups, and each group as one. */
static dc_view grouped(dc_script_run *r, dc_view x, const char *own, const char *const groups[3],
                       int sizes[128]) {
    dc_axes axes = {0}, shape = {3, {1, 1, 1}};
    if (!dc_run_expect(r, (int)strlen(own) == x.rank && dc_view_count(x) > 0,
                       "the equation does not fit a tensor's axes"))
        return x;
    for (int g = 0; g < 3; g++) {
        for (const char *letter = groups[g]; *letter; letter++) {
            const int axis = axes.at[axes.count++] = (int)(strchr(own, *letter) - own);
            int *size = &sizes[(unsigned char)*letter];
            dc_run_expect(r, !*size || *size == x.dim[axis], "the axis %c has two sizes", *letter);
            shape.at[g] *= *size = x.dim[axis];
        }
    }
    dc_run_expect(r, axes.count == x.rank, "detc sums only over axes that both tensors have");
    return dc_view_reshape(r, dc_view_permute(r, x, axes), shape);
}

static dc_value einsum(const dc_call *c) {
    letters terms[3] = {""}, batch = "", rows = "", inner = "", columns = "";
    const char *a = terms[0], *b = terms[1], *out = terms[2];
    const dc_value_list *operands = dc_as_list(c->r, dc_arg(c, 1));
    if (!dc_run_expect(c->r,
                       operands->count == 2 && read_equation(dc_as_text(c->r, dc_arg(c, 0)), terms),
                       "detc takes equations such as \"ab,bc->ac\", of two tensors"))
        return DC_NONE;
    pick_letters(batch, out, a, true, b, true);
    pick_letters(rows, out, a, true, b, false);
    pick_letters(columns, out, a, false, b, true);
    pick_letters(inner, a, b, true, out, false);
    int sizes[128] = {0};
    const dc_view left = grouped(c->r, dc_as_view(c->r, operands->items[0]), a,
                                 (const char *[]){batch, rows, inner}, sizes);
    const dc_view right = grouped(c->r, dc_as_view(c->r, operands->items[1]), b,
                                  (const char *[]){batch, inner, columns}, sizes);
    dc_axes shape = {0}, axes = {.count = (int)strlen(out)};
    const char *const groups[] = {batch, rows, columns};
    for (int g = 0; g < 3; g++) {
        for (const char *letter = groups[g]; *letter; letter++) {
            axes.at[strchr(out, *letter) - out] = shape.count;
            shape.at[shape.count++] = sizes[(unsigned char)*letter];
        }
    }
    const dc_view y = dc_view_reshape(c->r, product(c->r, left, right), shape);
    return dc_tensor_value(c->r, dc_view_permute(c->r, y, axes));
}

/* Attention */

static dc_view with_four_axes(const dc_call *c, int index) {
    dc_view x = dc_view_arg(c, index);
    while (x.rank < 4 && dc_run_ok(c->r)) x = dc_view_unsqueeze(c->r, x, 0);
    return x;
}

static dc_value attention(const dc_call *c) {
    const dc_axes order = {4, {0, 2, 1, 3}};
    dc_tensor *qkv[3];
    for (int i = 0; i < 3; i++) qkv[i] = dc_view_values(c->r, with_four_axes(c, i), order);
    dc_tensor *mask =
        dc_has_arg(c, 3) ? dc_view_operand(c->r, with_four_axes(c, 3), dc_plain_order(4)) : NULL;
    const dc_value scale = dc_keyword(c, "scale");
    const double factor = scale.kind == DC_VALUE_NONE ? 0 : dc_as_number(c->r, scale);
    dc_run_expect(c->r, scale.kind == DC_VALUE_NONE || factor > 0, "the scale must be positive");
    dc_view y = dc_view_of(
        c->r, dc_attention(c->t, qkv[0], qkv[1], qkv[2], mask, dc_bool_arg(c, 5, false), factor),
        order);
    for (int rank = dc_view_arg(c, 0).rank; y.rank > rank;) y = dc_view_select(y, 0, 0);
    return dc_tensor_value(c->r, y);
}

/* PyTorch's fused layers, which a trace holds if it was made without gradients */

/* The places of self-attention's arguments. The four weights follow one another. */
typedef struct {
    int heads, weights, mask, mask_type;
} attention_places;

/* With the weight at this place, and the bias after it. */
static dc_tensor *dense(const dc_call *c, dc_tensor *x, int at) {
    dc_tensor *weight = dc_optional_arg(c, at);
    return dc_linear(c->t, x, weight, dc_optional_arg(c, at + 1));
}

/* Any value but 0 hides a key here. The type 1 is for a mask of padding, [B,K]. */
static dc_tensor *visible_keys(const dc_call *c, attention_places at) {
    if (!dc_has_arg(c, at.mask)) return NULL;
    dc_tensor *mask = dc_view_plain(c->r, with_four_axes(c, at.mask));
    if (dc_int_arg(c, at.mask_type, 0) == 1) mask = dc_transpose(c->t, mask, 0, 2);
    return dc_logical_not(c->t, mask);
}

/* Of x [B,L,E]. Unless it is NULL, `weights` receives those of the heads, [B,heads,L,L]. */
static dc_tensor *self_attention(const dc_call *c, dc_tensor *x, attention_places at,
                                 dc_tensor **weights) {
    dc_tape *t = c->t;
    const int batch = dc_tensor_dim(x, 0), length = dc_tensor_dim(x, 1);
    dc_tensor *qkv[3], *mask = visible_keys(c, at);
    dc_chunk(t, dense(c, x, at.weights), -1, 3, qkv);
    for (int i = 0; i < 3; i++)
        qkv[i] = dc_reshape(t, qkv[i], DC_SHAPE(batch, length, dc_int_arg(c, at.heads, 1), -1));
    if (weights) {
        dc_tensor *q = dc_transpose(t, qkv[0], 1, 2);
        dc_tensor *scores = dc_matmul(t, q, dc_permute(t, qkv[1], DC_SHAPE(0, 2, 3, 1)));
        scores = dc_div(t, scores, dc_constant(t, sqrt(dc_tensor_dim(q, -1))));
        if (mask) scores = dc_where(t, mask, scores, dc_constant(t, -INFINITY));
        *weights = dc_softmax(t, scores, -1);
    }
    dc_tensor *y = dc_attention(t, qkv[0], qkv[1], qkv[2], mask, false, 0);
    return dense(c, dc_reshape(t, y, DC_SHAPE(batch, length, -1)), at.weights + 2);
}

static dc_value fused_attention(const dc_call *c) {
    enum { NEEDS_WEIGHTS = 10, AVERAGES = 11 };
    const attention_places at = {.heads = 4, .weights = 5, .mask = 9, .mask_type = 12};
    for (int i = 1; i < 3; i++)
        dc_run_expect(c->r, dc_values_equal(c->r, dc_arg(c, 0), dc_arg(c, i)),
                      "detc has this op only for self-attention");
    const dc_axes order = dc_plain_order(3);
    dc_tensor *x = dc_view_values(c->r, dc_view_arg(c, 0), order), *weights = NULL;
    x = self_attention(c, x, at, dc_bool_arg(c, NEEDS_WEIGHTS, true) ? &weights : NULL);
    if (weights && dc_bool_arg(c, AVERAGES, true)) weights = dc_mean(c->t, weights, 1, false);
    const dc_value both = dc_new_list(c->r, DC_VALUE_LIST);
    dc_list_append(c->r, both, dc_result(c, x, order));
    dc_list_append(c->r, both,
                   weights ? dc_result(c, weights, dc_plain_order(dc_tensor_rank(weights)))
                           : DC_NONE);
    return both;
}

static dc_value fused_encoder_layer(const dc_call *c) {
    enum { USES_GELU = 7, NORM_FIRST, EPS, NORMS, FIRST_LINEAR = 14, SECOND_LINEAR = 16 };
    const attention_places at = {.heads = 2, .weights = 3, .mask = 18, .mask_type = 19};
    dc_tape *t = c->t;
    dc_function *activation = dc_bool_arg(c, USES_GELU, false) ? dc_gelu : dc_relu;
    const bool norm_first = dc_bool_arg(c, NORM_FIRST, false);
    const double eps = dc_number_arg(c, EPS, 1e-5);
    dc_tensor *x = dc_view_values(c->r, dc_view_arg(c, 0), dc_plain_order(3));
    for (int half = 0; half < 2; half++) {
        dc_tensor *scale = dc_optional_arg(c, NORMS + 2 * half);
        dc_tensor *shift = dc_optional_arg(c, NORMS + 2 * half + 1);
        dc_tensor *y = norm_first ? dc_layer_norm(t, x, scale, shift, eps) : x;
        y = half == 0 ? self_attention(c, y, at, NULL)
                      : dense(c, activation(t, dense(c, y, FIRST_LINEAR)), SECOND_LINEAR);
        x = dc_add(t, x, y);
        if (!norm_first) x = dc_layer_norm(t, x, scale, shift, eps);
    }
    return dc_result(c, x, dc_plain_order(3));
}

const dc_script_op dc_product_ops[] = {
    {"linear", .call = linear},
    {"matmul", .call = matmul},
    {"mm", .call = matmul},
    {"bmm", .call = matmul},
    {"addmm", add_product, .keywords = " alpha beta "},
    {"baddbmm", add_product, .keywords = " alpha beta "},
    {"einsum", einsum, .keywords = " path "},
    {"scaled_dot_product_attention", attention, .keywords = " scale "},
    {"_native_multi_head_attention", .call = fused_attention},
    {"_transformer_encoder_layer_fwd", .call = fused_encoder_layer},
    {0},
};
