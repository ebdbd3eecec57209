#include "script/options.h"

#include "script/ops/ops.h"

static bool is_int(const dc_syntax *x) {
    return x->kind == DC_SYNTAX_INT;
}

static bool is_set(const dc_syntax *x) {
    return is_int(x) && x->integer;
}

static bool is_oblong(const dc_syntax *x) {
    return x->kind == DC_SYNTAX_LIST && x->count == 2 && is_int(x->items) &&
           is_int(x->items->next) && x->items->integer != x->items->next->integer;
}

static bool is_dilated(const dc_syntax *x) {
    if (x->kind == DC_SYNTAX_LIST && x->items) x = x->items;
    return is_int(x) && x->integer > 1;
}

static bool is_other_mode(const dc_syntax *x) {
    return x->kind == DC_SYNTAX_TEXT && strcmp(x->text, "constant") != 0;
}

static bool is_no_pair(const dc_syntax *x) {
    return x->kind == DC_SYNTAX_LIST && x->count != 2;
}

static bool is_other_order(const dc_syntax *x) {
    const double p = is_int(x) ? (double)x->integer : x->kind == DC_SYNTAX_FLOAT ? x->number : 1;
    return p != 1 && p != 2;
}

static const struct {
    const char *op;
    unsigned places; /* a bit for each argument */
    bool (*lacks)(const dc_syntax *argument);
    const char *what;
} rules[] = {
    {"_convolution", 1 << 6, is_set, "transposed convolutions"},
    {"_convolution", 1 << 3 | 1 << 5, is_oblong, "a stride or dilation that differs by axis"},
    {"conv2d", 1 << 3 | 1 << 5, is_oblong, "a stride or dilation that differs by axis"},
    {"max_pool2d", 1 << 1 | 1 << 2 | 1 << 3, is_oblong, "pooling that differs by axis"},
    {"avg_pool2d", 1 << 1 | 1 << 2 | 1 << 3, is_oblong, "pooling that differs by axis"},
    {"max_pool2d", 1 << 4, is_dilated, "dilated pooling"},
    {"avg_pool2d", 1 << 6, is_int, "divisor_override"},
    {"pad", 1 << 2, is_other_mode, "padding with other than a constant"},
    {"einsum", 1 << 1, is_no_pair, "einsum of other than two tensors"},
    {"norm", 1 << 1, is_other_order, "norms other than 1 and 2"},
    {"linalg_vector_norm", 1 << 1, is_other_order, "norms other than 1 and 2"},
};

const char *dc_lacking_option(const dc_syntax *call) {
    for (int i = 0; i < DC_COUNT(rules); i++) {
        unsigned places = strcmp(rules[i].op, call->op->name) == 0 ? rules[i].places : 0;
        for (const dc_syntax *x = call->items; x && !x->keyword && places;
             x = x->next, places >>= 1)
            if (places & 1 && rules[i].lacks(x)) return rules[i].what;
    }
    return NULL;
}
