#include "script/view.h"

#include <stdlib.h>

#include "autograd/core/op.h"

static const dc_view failed;

dc_axes dc_plain_order(int rank) {
    dc_axes order = {.count = rank};
    for (int i = 0; i < rank; i++) order.at[i] = i;
    return order;
}

int dc_place_of(dc_axes order, int axis) {
    for (int i = 0; i < order.count; i++)
        if (order.at[i] == axis) return i;
    return 0;
}

/* Expanded axes lie nowhere, so they keep their places. */
dc_axes dc_view_order(dc_view x) {
    dc_axes order = dc_plain_order(x.rank);
    for (int i = 0; i < x.rank; i++) {
        for (int j = i + 1; j < x.rank; j++) {
            const int a = order.at[i], b = order.at[j];
            const bool is_tie = x.stride[b] == x.stride[a];
            const bool b_is_outer = is_tie ? x.dim[b] > x.dim[a] || (x.dim[b] == x.dim[a] && b < a)
                                           : x.stride[b] > x.stride[a];
            if (!x.stride[a] || !b_is_outer) continue;
            order.at[i] = b;
            order.at[j] = a;
        }
    }
    return order;
}

dc_axes dc_view_shape(dc_view x) {
    dc_axes shape = {.count = x.rank};
    memcpy(shape.at, x.dim, sizeof x.dim);
    return shape;
}

/* It stops just past what a tensor can hold. */
static int64_t product(int count, const int *sizes) {
    int64_t total = 1;
    for (int i = 0; i < count; i++) total = DC_MIN(total * sizes[i], (int64_t)INT32_MAX + 1);
    return total;
}

int64_t dc_view_count(dc_view x) {
    return product(x.rank, x.dim);
}

bool dc_view_is_float(dc_view x) {
    return x.base && dc_is_float(x.base->values->spec.dtype);
}

bool dc_view_is_bool(dc_view x) {
    return x.base && x.base->is_bool;
}

dc_view dc_view_as_bool(dc_view x, bool is_bool) {
    if (x.base) x.base->is_bool = is_bool;
    return x;
}

/* From views to the tape's tensors */

static bool expect_readable(dc_script_run *r, dc_view x) {
    for (const dc_view_base *b = x.base; b && dc_run_step(r, 1); b = b->original)
        dc_run_expect(r,
                      !b->is_stale && (!b->original || b->original->version == b->original_version),
                      "a tensor is used after a reshaped form of it was changed in place; clone() "
                      "it before the change");
    return dc_run_expect(r, x.base && dc_view_count(x) > 0, "detc has no empty tensors");
}

/* It records nothing where the shape is right, so a weight keeps its compute copy. */
static dc_tensor *reshaped(dc_script_run *r, dc_tensor *x, int rank, const int *dims) {
    if (!rank) return reshaped(r, x, DC_SHAPE(1));
    const bool is_same =
        x->spec.rank == rank && memcmp(x->spec.dim, dims, rank * sizeof *dims) == 0;
    return is_same ? x : dc_reshape(r->t, x, rank, dims);
}

/* Those of the axes that have more than one value of their own. */
static dc_axes moving_axes(dc_view x, dc_axes order) {
    dc_axes moving = {0};
    for (int i = 0; i < order.count; i++)
        if (x.dim[order.at[i]] > 1 && x.stride[order.at[i]])
            moving.at[moving.count++] = order.at[i];
    return moving;
}

/* The place in the base of each of x's values, as these axes run through them. */
static int32_t *places_of(dc_script_run *r, dc_view x, dc_axes axes, int *count) {
    *count = 1;
    for (int i = 0; i < axes.count; i++) *count *= x.dim[axes.at[i]];
    int32_t *places = dc_run_alloc(r, *count, sizeof *places);
    for (int i = 0; places && i < *count; i++) {
        int64_t place = x.offset;
        for (int k = axes.count - 1, rest = i; k >= 0; rest /= x.dim[axes.at[k--]])
            place += rest % x.dim[axes.at[k]] * x.stride[axes.at[k]];
        places[i] = (int32_t)place;
    }
    return places;
}

static dc_tensor *pick(dc_script_run *r, dc_tensor *from, int count, const int32_t *places) {
    return dc_index_select(r->t, reshaped(r, from, DC_SHAPE((int)dc_tensor_count(from))), 0,
                           dc_tensor_new_as(r->t, DC_I32, 1, &count, places));
}

/* Whether some shape of the base has x as a box within it. Only an uneven step prevents that. */
static bool is_box(dc_view x, dc_axes lying) {
    int64_t outer = dc_tensor_count(x.base->values);
    for (int i = 0; i < lying.count; i++) {
        const int64_t stride = x.stride[lying.at[i]];
        if (outer % stride || x.offset % outer / stride + x.dim[lying.at[i]] > outer / stride)
            return false;
        outer = stride;
    }
    return true;
}

/* That box. Its shape is any that has the right count. */
static dc_tensor *cut_box(dc_script_run *r, dc_view x, dc_axes lying) {
    dc_tensor *y = x.base->values;
    int outer = (int)dc_tensor_count(y), before = 1;
    for (int i = 0; i <= lying.count; i++) {
        const int stride = i < lying.count ? (int)x.stride[lying.at[i]] : 1;
        const int size = i < lying.count ? x.dim[lying.at[i]] : 1;
        const int start = (int)(x.offset % outer / stride);
        if (size < outer / stride)
            y = dc_slice(r->t, reshaped(r, y, DC_SHAPE(before, outer / stride, stride)), 1, start,
                         start + size, 1);
        before *= size;
        outer = stride;
    }
    return y;
}

/* Neighbours that stay together move as one axis, which the kernels do fastest. */
static dc_tensor *reorder(dc_script_run *r, dc_tensor *y, dc_view x, dc_axes lying,
                          dc_axes wanted) {
    dc_axes sizes = {0}, starts = {0}, moves = {0};
    for (int i = 0; i < lying.count; i++) {
        const int place = dc_place_of(wanted, lying.at[i]);
        if (i == 0 || place == 0 || wanted.at[place - 1] != lying.at[i - 1]) {
            starts.at[starts.count++] = lying.at[i];
            sizes.at[sizes.count++] = 1;
        }
        sizes.at[sizes.count - 1] *= x.dim[lying.at[i]];
    }
    if (starts.count < 2) return y;
    for (int i = 0; i < wanted.count; i++) {
        const int run = dc_place_of(starts, wanted.at[i]);
        if (starts.at[run] == wanted.at[i]) moves.at[moves.count++] = run;
    }
    return dc_permute(r->t, reshaped(r, y, sizes.count, sizes.at), moves.count, moves.at);
}

dc_tensor *dc_view_operand(dc_script_run *r, dc_view x, dc_axes order) {
    if (!dc_run_expect(r, order.count == x.rank, "expected a tensor of %d axes, not %d",
                       order.count, x.rank) ||
        !expect_readable(r, x))
        return dc_placeholder(r->t);
    const dc_axes lying = moving_axes(x, dc_view_order(x)), wanted = moving_axes(x, order);
    dc_tensor *y;
    if (is_box(x, lying)) {
        y = reorder(r, cut_box(r, x, lying), x, lying, wanted);
    } else {
        int count;
        const int32_t *places = places_of(r, x, wanted, &count);
        y = pick(r, x.base->values, count, places);
    }
    int dims[DC_MAX_RANK] = {0};
    for (int i = 0; i < x.rank; i++) dims[i] = x.stride[order.at[i]] ? x.dim[order.at[i]] : 1;
    return reshaped(r, y, x.rank, dims);
}

dc_tensor *dc_view_values(dc_script_run *r, dc_view x, dc_axes order) {
    dc_tensor *y = dc_view_operand(r, x, order);
    if (!dc_run_ok(r) || dc_tensor_count(y) == dc_view_count(x)) return y;
    int dims[DC_MAX_RANK] = {0};
    for (int i = 0; i < x.rank; i++) dims[i] = x.dim[order.at[i]];
    return dc_expand(r->t, y, x.rank, dims);
}

dc_tensor *dc_view_plain(dc_script_run *r, dc_view x) {
    return dc_view_values(r, x, dc_plain_order(x.rank));
}

dc_view dc_view_of(dc_script_run *r, dc_tensor *y, dc_axes order) {
    dc_view x = {.base = dc_run_alloc(r, 1, sizeof *x.base), .rank = order.count};
    if (!x.base || !dc_run_step(r, 8)) return failed;
    x.base->values = y;
    int64_t stride = 1;
    for (int i = order.count - 1; i >= 0; i--) {
        x.dim[order.at[i]] = dc_tensor_dim(y, i);
        x.stride[order.at[i]] = stride;
        stride *= x.dim[order.at[i]];
    }
    return dc_run_expect(r, stride == dc_tensor_count(y), "its arguments have the wrong axes")
               ? x
               : failed;
}

/* Views of views */

dc_view dc_view_permute(dc_script_run *r, dc_view x, dc_axes axes) {
    dc_view y = x;
    unsigned seen = 0;
    for (int i = 0; i < axes.count; i++) {
        const int axis = axes.at[i] < 0 ? axes.at[i] + x.rank : axes.at[i];
        if (axis < 0 || axis >= x.rank) break;
        seen |= 1U << axis;
        y.dim[i] = x.dim[axis];
        y.stride[i] = x.stride[axis];
    }
    const bool fits = axes.count == x.rank && seen == (1U << x.rank) - 1;
    return dc_run_expect(r, fits, "it must name each of %d axes once", x.rank) ? y : failed;
}

dc_view dc_view_transpose(dc_view x, int first, int second) {
    dc_view y = x;
    y.dim[first] = x.dim[second];
    y.stride[first] = x.stride[second];
    y.dim[second] = x.dim[first];
    y.stride[second] = x.stride[first];
    return y;
}

dc_view dc_view_unsqueeze(dc_script_run *r, dc_view x, int axis) {
    if (!dc_run_expect(r, x.rank < DC_MAX_RANK, "a tensor passes the limit of %d axes",
                       DC_MAX_RANK))
        return failed;
    const int64_t stride = axis < x.rank ? x.stride[axis] * x.dim[axis] : 1;
    for (int i = x.rank++; i > axis; i--) {
        x.dim[i] = x.dim[i - 1];
        x.stride[i] = x.stride[i - 1];
    }
    x.dim[axis] = 1;
    x.stride[axis] = stride;
    return x;
}

dc_view dc_view_select(dc_view x, int axis, int index) {
    if (!x.rank) return x;
    x.offset += index * x.stride[axis];
    x.rank--;
    for (int i = axis; i < x.rank; i++) {
        x.dim[i] = x.dim[i + 1];
        x.stride[i] = x.stride[i + 1];
    }
    return x;
}

static int position(int index, int length) {
    return index < 0 ? DC_MAX(index + length, 0) : DC_MIN(index, length);
}

dc_view dc_view_slice(dc_view x, int axis, int start, int stop, int step) {
    start = position(start, x.dim[axis]);
    stop = position(stop, x.dim[axis]);
    x.dim[axis] = stop > start ? (stop - start - 1) / step + 1 : 0;
    if (x.dim[axis] > 0) x.offset += start * x.stride[axis];
    if (x.dim[axis] > 1) x.stride[axis] *= step;
    return x;
}

dc_view dc_view_expand(dc_script_run *r, dc_view x, dc_axes shape) {
    dc_view y = {x.base, shape.count, .offset = x.offset};
    bool fits = shape.count >= x.rank;
    for (int i = 0, own = x.rank - shape.count; fits && i < shape.count; i++, own++) {
        const bool stays = own >= 0 && (shape.at[i] == -1 || shape.at[i] == x.dim[own]);
        y.dim[i] = stays ? x.dim[own] : shape.at[i];
        y.stride[i] = stays ? x.stride[own] : 0;
        fits = stays || (shape.at[i] >= 0 && (own < 0 || x.dim[own] == 1));
    }
    dc_run_expect(r, fits, "a tensor cannot be expanded to that shape");
    return dc_run_expect(r, dc_view_count(y) <= INT32_MAX, "a tensor has 2^31 values or more")
               ? y
               : failed;
}

/* Gives y the strides that show x's values in the same order, if there are any. Working from the
 * innermost, each of y's axes takes its size from a run of x's that lie one within the next. */
static bool restride(dc_view x, dc_view *y) {
    int64_t stride = 1, left = 1;
    int next = x.rank - 1;
    for (int i = y->rank - 1; i >= 0; i--) {
        for (; y->dim[i] > 1 && left % y->dim[i]; next--) {
            if (x.dim[next] == 1) continue;
            if (left == 1) stride = x.stride[next];
            if (x.stride[next] != stride * left) return false;
            left *= x.dim[next];
        }
        y->stride[i] = stride;
        stride *= y->dim[i];
        if (y->dim[i] > 1) left /= y->dim[i];
    }
    return true;
}

static dc_view with_original(dc_view y, dc_view x) {
    if (!y.base || !x.base) return failed;
    y.base->original = x.base;
    y.base->original_version = x.base->version;
    y.base->is_bool = x.base->is_bool;
    return y;
}

dc_view dc_view_reshape(dc_script_run *r, dc_view x, dc_axes shape) {
    dc_view y = {x.base, shape.count, .offset = x.offset};
    int unknown = -1;
    for (int i = 0; i < y.rank; i++) {
        if (shape.at[i] == -1 && unknown < 0) unknown = i;
        y.dim[i] = i == unknown ? 1 : DC_MAX(shape.at[i], 0);
    }
    const int64_t count = dc_view_count(x), given = dc_view_count(y);
    if (unknown >= 0 && given) y.dim[unknown] = (int)(count / given);
    if (!expect_readable(r, x) ||
        !dc_run_expect(r, dc_view_count(y) == count,
                       "%lld values do not make that shape; a traced model may take only the "
                       "shapes that it was traced with",
                       (long long)count))
        return failed;
    if (restride(x, &y)) return y;
    dc_tensor *values = reshaped(r, dc_view_plain(r, x), y.rank, y.dim);
    return with_original(dc_view_of(r, values, dc_plain_order(y.rank)), x);
}

dc_view dc_view_copy(dc_script_run *r, dc_view x, bool is_clone) {
    if (!expect_readable(r, x)) return failed;
    dc_view y = x;
    y.base = dc_run_alloc(r, 1, sizeof *y.base);
    if (!y.base) return failed;
    *y.base = (dc_view_base){x.base->values, .is_bool = x.base->is_bool};
    return is_clone ? y : with_original(y, x);
}

/* Writing in place */

/* The base's values, with those that x shows replaced by `values`, which are in this order. */
static dc_tensor *overwritten(dc_script_run *r, dc_view x, dc_axes order, dc_tensor *values) {
    const int total = (int)dc_tensor_count(x.base->values);
    int count;
    const int32_t *places = places_of(r, x, order, &count);
    int32_t *sources = dc_run_alloc(r, total, sizeof *sources);
    if (!places || !sources) return dc_placeholder(r->t);
    for (int i = 0; i < total; i++) sources[i] = i;
    for (int i = 0; i < count; i++) sources[places[i]] = total + i;
    dc_tensor *both = dc_concat(
        r->t, DC_TENSORS(reshaped(r, x.base->values, 1, &total), reshaped(r, values, 1, &count)),
        0);
    return pick(r, both, total, sources);
}

void dc_view_write(dc_script_run *r, dc_view x, dc_view from) {
    if (dc_view_count(x) == 0 || !expect_readable(r, x)) return;
    for (int i = 0; i < x.rank; i++)
        dc_run_expect(r, x.stride[i] || x.dim[i] == 1, "it writes to an expanded tensor");
    for (const dc_view_base *b = x.base; b; b = b->original)
        dc_run_expect(r, !b->entry, "it changes a weight, but a model may keep no state");
    const dc_axes order = dc_view_order(x);
    dc_tensor *values = dc_view_values(r, dc_view_expand(r, from, dc_view_shape(x)), order);
    if (x.base->is_bool) values = dc_ne(r->t, values, dc_int_constant(r->t, 0));
    if (dc_view_is_float(x) != dc_view_is_float(from))
        values = dc_cast(r->t, values, x.base->values->spec.dtype);
    if (dc_view_count(x) < dc_tensor_count(x.base->values) && dc_run_ok(r))
        values = overwritten(r, x, order, values);
    if (!dc_run_ok(r)) return;
    for (dc_view_base *b = x.base->original; b; b = b->original) b->is_stale = true;
    *x.base = (dc_view_base){values, .is_bool = x.base->is_bool, .version = x.base->version + 1};
}

/* Values */

dc_value dc_tensor_value(dc_script_run *r, dc_view x) {
    dc_view *kept = dc_run_alloc(r, 1, sizeof *kept);
    if (!kept) return DC_NONE;
    *kept = x;
    return (dc_value){DC_VALUE_TENSOR, .view = kept};
}

dc_view dc_as_view(dc_script_run *r, dc_value v) {
    if (!dc_run_expect(r, v.kind == DC_VALUE_TENSOR || dc_is_number(v), "expected a tensor"))
        return failed;
    if (v.kind == DC_VALUE_TENSOR) return *v.view;
    const bool is_int = v.kind == DC_VALUE_INT && v.integer == dc_as_int(r, v);
    return dc_view_of(
        r, is_int ? dc_int_constant(r->t, (int)v.integer) : dc_constant(r->t, dc_as_number(r, v)),
        dc_plain_order(0));
}
