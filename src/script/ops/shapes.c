/* Ops that rearrange, cut, join and pick values. */
#include "script/ops/ops.h"

#include <limits.h>

#include "autograd/core/op.h"

/* Whether a tensor is contiguous in PyTorch cannot be told here. */
static dc_value maybe_copied(const dc_call *c, dc_view x) {
    return dc_tensor_value(c->r, dc_view_copy(c->r, x, false));
}

static dc_value contiguous(const dc_call *c) {
    return maybe_copied(c, dc_view_arg(c, 0));
}

static dc_value clone_tensor(const dc_call *c) {
    if (dc_is_number(dc_arg(c, 0))) return dc_arg(c, 0);
    return dc_tensor_value(c->r, dc_view_copy(c->r, dc_view_arg(c, 0), true));
}

static dc_value detach(const dc_call *c) {
    if (dc_is_number(dc_arg(c, 0))) return dc_arg(c, 0);
    dc_view x = dc_view_copy(c->r, dc_view_arg(c, 0), false);
    if (x.base) x.base->values = dc_detach(c->t, x.base->values);
    return dc_tensor_value(c->r, x);
}

/* The shape that the second argument gives, as a list or as a tensor. */
static dc_axes shape_arg(const dc_call *c) {
    const dc_value shape = dc_arg(c, 1);
    return shape.kind == DC_VALUE_TENSOR ? dc_view_shape(*shape.view) : dc_ints_arg(c, 1);
}

static dc_value view(const dc_call *c) {
    return dc_tensor_value(c->r, dc_view_reshape(c->r, dc_view_arg(c, 0), shape_arg(c)));
}

static dc_value reshape(const dc_call *c) {
    return maybe_copied(c, dc_view_reshape(c->r, dc_view_arg(c, 0), shape_arg(c)));
}

/* x with its axes from `first` to `last` replaced by these. */
static dc_view replace_axes(const dc_call *c, dc_view x, int first, int last, dc_axes sizes) {
    dc_axes shape = {0};
    if (!dc_run_expect(c->r,
                       first <= last && x.rank - (last - first + 1) + sizes.count <= DC_MAX_RANK,
                       "its axes are out of order, or pass the limit of %d", DC_MAX_RANK))
        return x;
    for (int i = 0; i < first; i++) shape.at[shape.count++] = x.dim[i];
    for (int i = 0; i < sizes.count; i++) shape.at[shape.count++] = sizes.at[i];
    for (int i = last + 1; i < x.rank; i++) shape.at[shape.count++] = x.dim[i];
    return dc_view_reshape(c->r, x, shape);
}

static dc_value flatten(const dc_call *c) {
    const dc_view x = dc_view_arg(c, 0);
    const int rank = DC_MAX(x.rank, 1);
    const int first = dc_axis_arg(c, 1, rank, 0), last = dc_axis_arg(c, 2, rank, -1);
    return maybe_copied(c, replace_axes(c, x, first, last, (dc_axes){1, {-1}}));
}

static dc_value unflatten(const dc_call *c) {
    const dc_view x = dc_view_arg(c, 0);
    const int axis = dc_axis_arg(c, 1, x.rank, 0);
    return dc_tensor_value(c->r, replace_axes(c, x, axis, axis, dc_ints_arg(c, 2)));
}

static dc_value expand(const dc_call *c) {
    return dc_tensor_value(c->r, dc_view_expand(c->r, dc_view_arg(c, 0), shape_arg(c)));
}

static dc_value permute(const dc_call *c) {
    return dc_tensor_value(c->r, dc_view_permute(c->r, dc_view_arg(c, 0), dc_ints_arg(c, 1)));
}

static dc_value transpose(const dc_call *c) {
    const dc_view x = dc_view_arg(c, 0);
    const int first = dc_axis_arg(c, 1, x.rank, 0), second = dc_axis_arg(c, 2, x.rank, -1);
    return dc_tensor_value(c->r, dc_view_transpose(x, first, second));
}

static dc_value unsqueeze(const dc_call *c) {
    const dc_view x = dc_view_arg(c, 0);
    return dc_tensor_value(c->r, dc_view_unsqueeze(c->r, x, dc_axis_arg(c, 1, x.rank + 1, 0)));
}

static dc_value squeeze(const dc_call *c) {
    dc_view x = dc_view_arg(c, 0);
    const dc_axes axes = dc_has_arg(c, 1) ? dc_ints_arg(c, 1) : dc_plain_order(x.rank);
    bool is_named[DC_MAX_RANK] = {0};
    for (int i = 0; i < axes.count; i++) is_named[dc_check_axis(c, axes.at[i], x.rank)] = true;
    for (int i = x.rank - 1; i >= 0; i--)
        if (is_named[i] && x.dim[i] == 1) x = dc_view_select(x, i, 0);
    return dc_tensor_value(c->r, x);
}

/* Cutting */

static dc_value select_index(const dc_call *c) {
    const dc_view x = dc_view_arg(c, 0);
    const int axis = dc_axis_arg(c, 1, x.rank, 0), index = dc_int_arg(c, 2, 0), size = x.dim[axis];
    if (!dc_run_expect(c->r, index >= -size && index < size, "there is no index %d among %d", index,
                       size))
        return DC_NONE;
    return dc_tensor_value(c->r, dc_view_select(x, axis, index < 0 ? index + size : index));
}

/* Of a list, too, which has no axis among its arguments. */
static dc_value slice(const dc_call *c) {
    const bool of_list = dc_arg(c, 0).kind == DC_VALUE_LIST;
    const int at = of_list ? 1 : 2, step = dc_int_arg(c, at + 2, 1);
    const dc_view x =
        of_list ? (dc_view){NULL, 1, {dc_arg(c, 0).list->count}, .stride = {1}} : dc_view_arg(c, 0);
    const int axis = of_list ? 0 : dc_axis_arg(c, 1, x.rank, 0);
    if (!dc_run_expect(c->r, step > 0, "the step must be positive")) return DC_NONE;
    const dc_view y =
        dc_view_slice(x, axis, dc_int_arg(c, at, 0), dc_int_arg(c, at + 1, INT_MAX), step);
    if (!of_list) return dc_tensor_value(c->r, y);
    const dc_value list = dc_new_list(c->r, DC_VALUE_LIST);
    for (int i = 0; i < y.dim[0]; i++)
        dc_list_append(c->r, list, dc_arg(c, 0).list->items[y.offset + i * y.stride[0]]);
    return list;
}

static dc_view part_of(const dc_call *c, dc_view x, int axis, int start, int size) {
    if (!dc_run_expect(c->r, start >= 0 && size >= 0 && size <= x.dim[axis] - start,
                       "an axis of %d has no %d values from %d on", x.dim[axis], size, start))
        return x;
    return dc_view_slice(x, axis, start, start + size, 1);
}

static dc_value narrow(const dc_call *c) {
    const dc_view x = dc_view_arg(c, 0);
    const int axis = dc_axis_arg(c, 1, x.rank, 0), start = dc_int_arg(c, 2, 0);
    return dc_tensor_value(
        c->r, part_of(c, x, axis, start < 0 ? start + x.dim[axis] : start, dc_int_arg(c, 3, 0)));
}

/* By a list of sizes, by one size, or for the variant by the number of parts. */
static dc_value split(const dc_call *c) {
    const dc_view x = dc_view_arg(c, 0);
    const int axis = dc_axis_arg(c, 2, x.rank, 0), total = x.dim[axis];
    const dc_value parts = dc_new_list(c->r, DC_VALUE_LIST), sizes = dc_arg(c, 1);
    const bool is_listed = sizes.kind == DC_VALUE_LIST;
    int each = is_listed ? 1 : dc_as_int(c->r, sizes), start = 0;
    if (!dc_run_expect(c->r, each > 0, "it cannot cut by %d", each)) return DC_NONE;
    if (c->op->variant) each = (total - 1) / each + 1;
    for (int i = 0; dc_run_ok(c->r) && (is_listed ? i < sizes.list->count : start < total); i++) {
        const int size =
            is_listed ? dc_as_int(c->r, sizes.list->items[i]) : DC_MIN(each, total - start);
        const dc_view part = part_of(c, x, axis, start, size);
        dc_list_append(c->r, parts, dc_tensor_value(c->r, part));
        if (dc_run_ok(c->r)) start += size;
    }
    dc_run_expect(c->r, start == total, "the sizes do not add up to %d", total);
    return parts;
}

static dc_value unbind(const dc_call *c) {
    const dc_view x = dc_view_arg(c, 0);
    const int axis = dc_axis_arg(c, 1, x.rank, 0);
    const dc_value parts = dc_new_list(c->r, DC_VALUE_LIST);
    for (int i = 0; i < x.dim[axis] && dc_run_ok(c->r); i++)
        dc_list_append(c->r, parts, dc_tensor_value(c->r, dc_view_select(x, axis, i)));
    return parts;
}

/* Joining */

/* In the layout of the largest. Empty parts are left out. */
static dc_view join(dc_script_run *r, int count, const dc_view *parts, int axis) {
    dc_view largest = parts[0];
    bool all_bool = true;
    for (int i = 0; i < count; i++) {
        if (dc_view_count(parts[i]) > dc_view_count(largest)) largest = parts[i];
        all_bool &= dc_view_is_bool(parts[i]);
    }
    const dc_axes order = dc_view_order(largest);
    dc_tensor **values = dc_run_alloc(r, count, sizeof(dc_tensor *));
    int used = 0;
    for (int i = 0; values && i < count && dc_run_step(r, 8); i++)
        if (dc_view_count(parts[i])) values[used++] = dc_view_values(r, parts[i], order);
    dc_tensor *y = dc_concat(r->t, used, values, dc_place_of(order, axis));
    return dc_view_as_bool(dc_view_of(r, y, order), all_bool);
}

/* The variant stacks. */
static dc_value cat(const dc_call *c) {
    const dc_value_list *list = dc_as_list(c->r, dc_arg(c, 0));
    dc_view *parts = dc_run_alloc(c->r, list->count, sizeof *parts);
    if (!parts || !dc_run_expect(c->r, list->count > 0, "the list is empty")) return DC_NONE;
    int axis = 0;
    for (int i = 0; i < list->count; i++) {
        parts[i] = dc_as_view(c->r, list->items[i]);
        axis = dc_axis_arg(c, 1, parts[i].rank + c->op->variant, 0);
        if (c->op->variant) parts[i] = dc_view_unsqueeze(c->r, parts[i], axis);
    }
    return dc_tensor_value(c->r, join(c->r, list->count, parts, axis));
}

static dc_value roll(const dc_call *c) {
    dc_view x = dc_view_copy(c->r, dc_view_arg(c, 0), true);
    const dc_axes shifts = dc_ints_arg(c, 1), axes = dc_ints_arg(c, 2);
    dc_run_expect(c->r, shifts.count == axes.count, "it needs an axis for each shift");
    for (int i = 0; i < axes.count; i++) {
        const int axis = dc_check_axis(c, axes.at[i], x.rank);
        const int cut = -shifts.at[i] % DC_MAX(x.dim[axis], 1);
        const dc_view parts[] = {dc_view_slice(x, axis, cut, INT_MAX, 1),
                                 dc_view_slice(x, axis, 0, cut, 1)};
        if (cut) x = join(c->r, 2, parts, axis);
    }
    return dc_tensor_value(c->r, x);
}

static dc_value repeat(const dc_call *c) {
    dc_view x = dc_view_copy(c->r, dc_view_arg(c, 0), true);
    const dc_axes times = dc_ints_arg(c, 1);
    dc_run_expect(c->r, times.count >= x.rank, "it needs a count for each axis");
    while (x.rank < times.count && dc_run_ok(c->r)) x = dc_view_unsqueeze(c->r, x, 0);
    for (int i = 0; i < times.count && dc_run_ok(c->r); i++) {
        if (times.at[i] == 1) continue;
        x = dc_view_unsqueeze(c->r, x, i);
        dc_axes shape = dc_view_shape(x);
        shape.at[i] = DC_MAX(times.at[i], 0);
        x = replace_axes(c, dc_view_expand(c->r, x, shape), i, i + 1, (dc_axes){1, {-1}});
        const dc_axes order = dc_view_order(x);
        x = dc_view_as_bool(dc_view_of(c->r, dc_view_values(c->r, x, order), order),
                            dc_view_is_bool(x));
    }
    return dc_tensor_value(c->r, x);
}

/* The variant is the place of the value. A negative amount cuts. */
static dc_value pad(const dc_call *c) {
    dc_view x = dc_view_arg(c, 0);
    const dc_value_list *amounts = dc_as_list(c->r, dc_arg(c, 1));
    const bool has_mode = c->op->variant == 3 && dc_has_arg(c, 2);
    const char *mode = has_mode ? dc_as_text(c->r, dc_arg(c, 2)) : "constant";
    dc_run_expect(c->r, strcmp(mode, "constant") == 0, "detc lacks the mode \"%.40s\"", mode);
    dc_run_expect(c->r, amounts->count % 2 == 0 && amounts->count / 2 <= x.rank,
                  "it needs two amounts for each axis");
    const dc_axes order = dc_view_order(x);
    dc_tensor *y = dc_view_values(c->r, x, order);
    for (int i = 0; i < amounts->count && dc_run_ok(c->r); i += 2) {
        const int axis = dc_place_of(order, x.rank - 1 - i / 2);
        const int before = dc_as_int(c->r, amounts->items[i]);
        const int after = dc_as_int(c->r, amounts->items[i + 1]);
        y = dc_pad(c->t, y, axis, DC_MAX(before, 0), DC_MAX(after, 0),
                   dc_number_arg(c, c->op->variant, 0));
        if (before < 0 || after < 0)
            y = dc_slice(c->t, y, axis, DC_MAX(-before, 0), after < 0 ? after : DC_TO_END, 1);
    }
    return dc_tensor_value(c->r, dc_view_as_bool(dc_view_of(c->r, y, order), dc_view_is_bool(x)));
}

/* Picking */

static dc_value picked(const dc_call *c, dc_view x, int axis, dc_tensor *indices, int index_rank) {
    dc_tensor *y = dc_index_select(c->t, dc_view_plain(c->r, x), axis, indices);
    dc_view result = dc_view_of(c->r, y, dc_plain_order(dc_tensor_rank(y)));
    if (!index_rank) result = dc_view_select(result, axis, 0);
    return dc_tensor_value(c->r, dc_view_as_bool(result, dc_view_is_bool(x)));
}

/* x[:, indices] */
static dc_value index_by_tensor(const dc_call *c) {
    const dc_view x = dc_view_arg(c, 0);
    const dc_value_list *list = dc_as_list(c->r, dc_arg(c, 1));
    int axis = 0, tensors = 0;
    for (int i = 0; i < list->count; i++) {
        if (list->items[i].kind == DC_VALUE_NONE) continue;
        axis = dc_check_axis(c, i, x.rank);
        tensors++;
    }
    if (!dc_run_expect(c->r, tensors == 1, "detc indexes by one tensor at a time")) return DC_NONE;
    const dc_view indices = dc_as_view(c->r, list->items[axis]);
    dc_run_expect(c->r, !dc_view_is_bool(indices),
                  "indexing by a mask gives a shape that depends on a tensor's values");
    dc_tensor *size = dc_int_constant(c->t, x.dim[axis]);
    return picked(c, x, axis, dc_remainder(c->t, dc_view_plain(c->r, indices), size), indices.rank);
}

static dc_value index_select(const dc_call *c) {
    const dc_view x = dc_view_arg(c, 0);
    return picked(c, x, dc_axis_arg(c, 1, x.rank, 0), dc_optional_arg(c, 2), 1);
}

static dc_value embedding(const dc_call *c) {
    const dc_view indices = dc_view_arg(c, 1);
    return picked(c, dc_view_arg(c, 0), 0, dc_view_plain(c->r, indices), indices.rank);
}

static dc_value gather(const dc_call *c) {
    const dc_view x = dc_view_arg(c, 0);
    dc_tensor *y = dc_gather(c->t, dc_view_plain(c->r, x), dc_axis_arg(c, 1, x.rank, 0),
                             dc_optional_arg(c, 2));
    const dc_view result = dc_view_of(c->r, y, dc_plain_order(x.rank));
    return dc_tensor_value(c->r, dc_view_as_bool(result, dc_view_is_bool(x)));
}

const dc_script_op dc_shape_ops[] = {
    {"contiguous", .call = contiguous},
    {"clone", .call = clone_tensor},
    {"detach", .call = detach},
    {"view", .call = view},
    {"view_as", .call = view},
    {"reshape", .call = reshape},
    {"reshape_as", .call = reshape},
    {"flatten", .call = flatten},
    {"unflatten", .call = unflatten},
    {"expand", expand, .keywords = " implicit "},
    {"expand_as", .call = expand},
    {"permute", .call = permute},
    {"transpose", .call = transpose},
    {"swapaxes", .call = transpose},
    {"t", .call = transpose},
    {"unsqueeze", .call = unsqueeze},
    {"squeeze", .call = squeeze},
    {"select", .call = select_index},
    {"slice", .call = slice},
    {"narrow", .call = narrow},
    {"split", .call = split},
    {"split_with_sizes", .call = split},
    {"chunk", split, .variant = true},
    {"unbind", .call = unbind},
    {"cat", .call = cat},
    {"concat", .call = cat},
    {"stack", cat, .variant = true},
    {"roll", .call = roll},
    {"repeat", .call = repeat},
    {"pad", pad, .variant = 3},
    {"constant_pad_nd", pad, .variant = 2},
    {"index", .call = index_by_tensor},
    {"index_select", .call = index_select},
    {"embedding", .call = embedding},
    {"gather", .call = gather},
    {0},
};
