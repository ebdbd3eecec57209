/* Python's own operations on lists, dicts and text, and questions that need no tensor's values. */
#include "script/ops/ops.h"

#include <math.h>
#include <stdio.h>

#include "base/text/text.h"

static dc_value first(const dc_call *c) {
    return dc_arg(c, 0);
}

static dc_value nothing(const dc_call *c) {
    (void)c;
    return DC_NONE;
}

static dc_value answer(const dc_call *c) {
    return DC_INT_VALUE(c->op->variant);
}

/* Numbers and truth */

static dc_value to_int(const dc_call *c) {
    if (dc_arg(c, 0).kind == DC_VALUE_INT) return dc_arg(c, 0);
    const double x = dc_as_number(c->r, dc_arg(c, 0));
    return DC_INT_VALUE(dc_run_expect(c->r, fabs(x) < 0x1p63, "%g is no int", x) ? (int64_t)x : 0);
}

static dc_value to_float(const dc_call *c) {
    return DC_FLOAT_VALUE(dc_as_number(c->r, dc_arg(c, 0)));
}

/* The variant negates it, here and in the next. */
static dc_value to_bool(const dc_call *c) {
    return DC_INT_VALUE(dc_as_bool(c->r, dc_arg(c, 0)) != c->op->variant);
}

static dc_value is(const dc_call *c) {
    const dc_value a = dc_arg(c, 0), b = dc_arg(c, 1);
    const bool is_same = a.kind == b.kind && (a.kind == DC_VALUE_NONE || a.integer == b.integer);
    return DC_INT_VALUE(is_same != c->op->variant);
}

/* A loop over range(start, stop, step) is printed as one from 0, with these two. */
static dc_value range_length(const dc_call *c) {
    const int64_t span = (int64_t)dc_int_arg(c, 1, 0) - dc_int_arg(c, 0, 0);
    const int step = dc_int_arg(c, 2, 1);
    if (!dc_run_expect(c->r, step != 0, "a range cannot have a step of 0")) return DC_NONE;
    return DC_INT_VALUE(DC_MAX((span + step - (step > 0 ? 1 : -1)) / step, 0));
}

static dc_value range_item(const dc_call *c) {
    return DC_INT_VALUE(dc_int_arg(c, 1, 0) + (int64_t)dc_int_arg(c, 0, 0) * dc_int_arg(c, 2, 1));
}

/* Lists and dicts */

static dc_value length(const dc_call *c) {
    const dc_value x = dc_arg(c, 0);
    if (x.kind == DC_VALUE_TEXT) return DC_INT_VALUE((int64_t)strlen(dc_as_text(c->r, x)));
    if (x.kind == DC_VALUE_TENSOR)
        return DC_INT_VALUE(x.view->dim[dc_check_axis(c, 0, x.view->rank)]);
    return DC_INT_VALUE(dc_as_list(c->r, x)->count / (x.kind == DC_VALUE_DICT ? 2 : 1));
}

static dc_value append(const dc_call *c) {
    dc_list_append(c->r, dc_arg(c, 0), dc_arg(c, 1));
    return dc_arg(c, 0);
}

static dc_value extend(const dc_call *c) {
    return dc_list_extend(c->r, dc_arg(c, 0), dc_arg(c, 1), 0, 1);
}

static dc_value copy(const dc_call *c) {
    const dc_value_kind kind = dc_arg(c, 0).kind == DC_VALUE_DICT ? DC_VALUE_DICT : DC_VALUE_LIST;
    return dc_list_extend(c->r, dc_new_list(c->r, kind), dc_arg(c, 0), 0, 1);
}

static dc_value keys_or_values(const dc_call *c) {
    return dc_list_extend(c->r, dc_new_list(c->r, DC_VALUE_LIST), dc_arg(c, 0), c->op->variant, 2);
}

static dc_value new_dict(const dc_call *c) {
    dc_run_expect(c->r, c->count == 0, "detc makes only empty dicts so");
    return dc_new_list(c->r, DC_VALUE_DICT);
}

static dc_value set_item(const dc_call *c) {
    const dc_value container = dc_arg(c, 0);
    dc_value *item = dc_find_item(c->r, container, dc_arg(c, 1));
    if (item) {
        *item = dc_arg(c, 2);
    } else if (dc_run_expect(c->r, container.kind == DC_VALUE_DICT, "the list has no such item")) {
        dc_list_append(c->r, container, dc_arg(c, 1));
        dc_list_append(c->r, container, dc_arg(c, 2));
    }
    return container;
}

static dc_value contains(const dc_call *c) {
    const dc_value_list *list = dc_as_list(c->r, dc_arg(c, 0));
    for (int i = 0; i < list->count; i += dc_arg(c, 0).kind == DC_VALUE_DICT ? 2 : 1)
        if (dc_values_equal(c->r, list->items[i], dc_arg(c, 1))) return DC_INT_VALUE(true);
    return DC_INT_VALUE(false);
}

/* Text, which serves for messages */

enum { TEXT_SIZE = 512 };

static void print(char text[TEXT_SIZE], dc_value v, bool is_item) {
    if (v.kind == DC_VALUE_INT) {
        dc_append(text, TEXT_SIZE, "%lld", (long long)v.integer);
    } else if (v.kind == DC_VALUE_FLOAT) {
        dc_append(text, TEXT_SIZE, "%g", v.number);
    } else if (v.kind == DC_VALUE_TEXT) {
        dc_append(text, TEXT_SIZE, "%.*s", TEXT_SIZE, v.text);
    } else if (v.kind == DC_VALUE_LIST && !is_item) {
        dc_append(text, TEXT_SIZE, "[");
        for (int i = 0; i < DC_MIN(v.list->count, DC_MAX_RANK); i++) {
            dc_append(text, TEXT_SIZE, "%s", i ? ", " : "");
            print(text, v.list->items[i], true);
        }
        dc_append(text, TEXT_SIZE, "]");
    } else {
        dc_append(text, TEXT_SIZE, "%s", v.kind == DC_VALUE_NONE ? "None" : "...");
    }
}

static dc_value format(const dc_call *c) {
    const char *pattern = dc_as_text(c->r, dc_arg(c, 0)), *gap;
    char *text = dc_run_alloc(c->r, TEXT_SIZE, 1);
    if (!text) return DC_NONE;
    for (int i = 1; i < c->count && (gap = strstr(pattern, "{}")); i++, pattern = gap + 2) {
        dc_append(text, TEXT_SIZE, "%.*s", (int)(gap - pattern), pattern);
        print(text, dc_arg(c, i), false);
    }
    dc_append(text, TEXT_SIZE, "%s", pattern);
    return DC_TEXT_VALUE(text);
}

static dc_value to_text(const dc_call *c) {
    char *text = dc_run_alloc(c->r, TEXT_SIZE, 1);
    if (text) print(text, dc_arg(c, 0), false);
    return text ? DC_TEXT_VALUE(text) : DC_NONE;
}

static dc_value raise_exception(const dc_call *c) {
    const char *message = dc_as_text(c->r, dc_arg(c, 0));
    dc_fail(c->r->ctx, DC_ERR_DATA, "the model says: %.*s", TEXT_SIZE, message);
    return DC_NONE;
}

/* Questions about tensors */

static dc_value size(const dc_call *c) {
    const dc_view x = dc_view_arg(c, 0);
    if (dc_has_arg(c, 1)) return DC_INT_VALUE(x.dim[dc_axis_arg(c, 1, x.rank, 0)]);
    const dc_value sizes = dc_new_list(c->r, DC_VALUE_LIST);
    for (int i = 0; i < x.rank; i++) dc_list_append(c->r, sizes, DC_INT_VALUE(x.dim[i]));
    return sizes;
}

static dc_value rank(const dc_call *c) {
    return DC_INT_VALUE(dc_view_arg(c, 0).rank);
}

static dc_value count(const dc_call *c) {
    return DC_INT_VALUE(dc_view_count(dc_view_arg(c, 0)));
}

static dc_value dtype(const dc_call *c) {
    return DC_INT_VALUE(dc_torch_dtype(dc_view_arg(c, 0)));
}

static dc_value is_float(const dc_call *c) {
    return DC_INT_VALUE(dc_view_is_float(dc_view_arg(c, 0)));
}

static dc_value device(const dc_call *c) {
    (void)c;
    return DC_TEXT_VALUE("cpu");
}

/* PyTorch's transformers then take their plain path, and not its own fused kernels. */
static dc_value requires_grad(const dc_call *c) {
    const dc_view x = dc_view_arg(c, 0);
    return DC_INT_VALUE(x.base && x.base->entry);
}

const dc_script_op dc_python_ops[] = {
    {"NumToTensor", .call = first},
    {"ScalarImplicit", .call = first},
    {"int", .call = to_int},
    {"float", .call = to_float},
    {"bool", .call = to_bool},
    {"__not__", to_bool, .variant = true},
    {"__is__", .call = is},
    {"__isnot__", is, .variant = true},
    {"__range_length", .call = range_length},
    {"__derive_index", .call = range_item},
    {"len", .call = length},
    {"append", .call = append},
    {"extend", .call = extend},
    {"copy", .call = copy},
    {"list", .call = copy},
    {"keys", keys_or_values, .variant = 0},
    {"values", keys_or_values, .variant = 1},
    {"dict", .call = new_dict},
    {"_set_item", .call = set_item},
    {"__contains__", .call = contains},
    {"format", .call = format},
    {"str", .call = to_text},
    {"warn", .call = nothing},
    {"print", .call = nothing},
    {"RaiseException", .call = raise_exception},
    {"size", .call = size},
    {"dim", .call = rank},
    {"numel", .call = count},
    {"dtype", .call = dtype},
    {"is_floating_point", .call = is_float},
    {"device", .call = device},
    {"type", .call = device},
    {"layout", answer, .variant = 0},
    {"requires_grad", .call = requires_grad},
    {"is_grad_enabled", answer, .variant = true},
    {"is_autocast_enabled", answer, .variant = false},
    {"is_nested", answer, .variant = false},
    {"is_cuda", answer, .variant = false},
    {"is_quantized", answer, .variant = false},
    {"_nested_tensor_from_mask_left_aligned", answer, .variant = false},
    {0},
};
