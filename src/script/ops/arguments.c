#include "script/ops/ops.h"

dc_value dc_arg(const dc_call *c, int index) {
    return index < c->count ? c->values[index] : DC_NONE;
}

dc_value dc_keyword(const dc_call *c, const char *name) {
    int i = 0;
    for (const dc_syntax *item = c->syntax->items; item; item = item->next, i++)
        if (item->keyword && strcmp(item->keyword, name) == 0) return c->values[i];
    return DC_NONE;
}

bool dc_has_arg(const dc_call *c, int index) {
    return dc_arg(c, index).kind != DC_VALUE_NONE;
}

int dc_int_arg(const dc_call *c, int index, int absent) {
    return dc_has_arg(c, index) ? dc_as_int(c->r, dc_arg(c, index)) : absent;
}

double dc_number_arg(const dc_call *c, int index, double absent) {
    return dc_has_arg(c, index) ? dc_as_number(c->r, dc_arg(c, index)) : absent;
}

bool dc_bool_arg(const dc_call *c, int index, bool absent) {
    return dc_has_arg(c, index) ? dc_as_bool(c->r, dc_arg(c, index)) : absent;
}

dc_view dc_view_arg(const dc_call *c, int index) {
    return dc_as_view(c->r, dc_arg(c, index));
}

dc_tensor *dc_optional_arg(const dc_call *c, int index) {
    return dc_has_arg(c, index) ? dc_view_plain(c->r, dc_view_arg(c, index)) : NULL;
}

dc_axes dc_ints_arg(const dc_call *c, int index) {
    dc_axes ints = {0};
    if (!dc_has_arg(c, index)) return ints;
    if (dc_arg(c, index).kind == DC_VALUE_INT) return (dc_axes){1, {dc_int_arg(c, index, 0)}};
    const dc_value_list *list = dc_as_list(c->r, dc_arg(c, index));
    if (!dc_run_expect(c->r, list->count <= DC_MAX_RANK, "a tensor passes the limit of %d axes",
                       DC_MAX_RANK))
        return ints;
    for (; ints.count < list->count; ints.count++)
        ints.at[ints.count] = dc_as_int(c->r, list->items[ints.count]);
    return ints;
}

int dc_check_axis(const dc_call *c, int axis, int rank) {
    if (!dc_run_expect(c->r, axis >= -rank && axis < rank, "there is no axis %d among %d", axis,
                       rank))
        return 0;
    return axis < 0 ? axis + rank : axis;
}

int dc_axis_arg(const dc_call *c, int index, int rank, int absent) {
    return dc_check_axis(c, dc_int_arg(c, index, absent), rank);
}

dc_value dc_result(const dc_call *c, dc_tensor *y, dc_axes order) {
    return dc_tensor_value(c->r, dc_view_of(c->r, y, order));
}

dc_axes dc_with_last(dc_axes order, int axis) {
    for (int i = dc_place_of(order, axis); i < order.count; i++)
        order.at[i] = i + 1 < order.count ? order.at[i + 1] : axis;
    return order;
}
