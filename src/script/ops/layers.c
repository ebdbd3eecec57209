/* Convolution, normalisation, pooling and resizing, all of which take their channels last. */
#include "script/ops/ops.h"

#include <detc/functional.h>
#include <math.h>

#include "autograd/ops/ops.h"

enum { MAX_WINDOW = 4096 };

static const dc_axes images = {4, {0, 2, 3, 1}};

static dc_axes channels_last(const dc_call *c, dc_view x) {
    return dc_with_last(dc_plain_order(x.rank), dc_check_axis(c, 1, x.rank));
}

/* A size for the height and the width. One number stands for both. */
static dc_axes pair_arg(const dc_call *c, int index, int absent, int least) {
    dc_axes pair = dc_ints_arg(c, index);
    if (pair.count == 0) pair.at[0] = absent;
    if (pair.count < 2) pair.at[1] = pair.at[0];
    for (int i = 0; i < 2; i++)
        if (!dc_run_expect(c->r, pair.at[i] >= least && pair.at[i] <= MAX_WINDOW,
                           "a size, stride or padding of %d is out of range", pair.at[i]))
            return (dc_axes){2, {1, 1}};
    return pair;
}

static int square_arg(const dc_call *c, int index, int absent, int least) {
    const dc_axes pair = pair_arg(c, index, absent, least);
    dc_run_expect(c->r, pair.at[0] == pair.at[1],
                  "detc needs the same size for both axes, not %d and %d", pair.at[0], pair.at[1]);
    return pair.at[0];
}

/* Convolution */

/* The padding before and after each axis, from sizes or from "same" or "valid". */
static void read_padding(const dc_call *c, dc_view weight, int dilation, int pad[2][2]) {
    const bool is_named = dc_arg(c, 4).kind == DC_VALUE_TEXT;
    const bool is_same = is_named && strcmp(dc_arg(c, 4).text, "same") == 0;
    const dc_axes sizes = is_named ? (dc_axes){0} : pair_arg(c, 4, 0, 0);
    for (int i = 0; i < 2; i++) {
        const int reach = dilation * (DC_MIN(weight.dim[2 + i], MAX_WINDOW) - 1);
        pad[i][0] = is_same ? reach / 2 : sizes.at[i];
        pad[i][1] = is_same ? reach - reach / 2 : sizes.at[i];
    }
}

/* The variant is the place of `groups`. A sequence goes as an image of one row. */
static dc_value convolution(const dc_call *c) {
    dc_view x = dc_view_arg(c, 0), weight = dc_view_arg(c, 1);
    const bool is_sequence = weight.rank == 3;
    if (is_sequence) {
        x = dc_view_unsqueeze(c->r, x, DC_MIN(x.rank, 2));
        weight = dc_view_unsqueeze(c->r, weight, 2);
    }
    dc_run_expect(c->r, c->op->variant == 6 || !dc_bool_arg(c, 6, false),
                  "detc lacks transposed convolutions");
    const int stride = square_arg(c, 3, 1, 1), dilation = square_arg(c, 5, 1, 1);
    int pad[2][2];
    read_padding(c, weight, dilation, pad);
    if (is_sequence) pad[0][0] = pad[0][1] = 0;
    const int common = DC_MIN(pad[0][0], pad[1][0]);
    dc_tensor *y = dc_view_values(c->r, x, images);
    for (int i = 0; i < 2; i++)
        y = dc_pad(c->t, y, 1 + i, pad[i][0] - common, pad[i][1] - common, 0);
    dc_tensor *w = dc_view_plain(c->r, weight);
    y = dc_conv2d_general(c->t, y, w, dc_optional_arg(c, 2), stride, common, dilation,
                          dc_int_arg(c, c->op->variant, 1));
    const dc_view result = dc_view_of(c->r, y, images);
    return dc_tensor_value(c->r, is_sequence ? dc_view_select(result, 2, 0) : result);
}

/* Normalisation */

static dc_tensor *per_channel(const dc_call *c, int index, int channels, double absent) {
    if (dc_has_arg(c, index) || !dc_run_ok(c->r)) return dc_optional_arg(c, index);
    return dc_full(c->t, DC_SPEC(DC_F32, channels), absent);
}

static bool is_frozen(const dc_call *c, int index) {
    const dc_view_base *base = dc_view_arg(c, index).base;
    return !base || !base->entry || base->entry->frozen;
}

static dc_value batch_norm(const dc_call *c) {
    const dc_view x = dc_view_arg(c, 0);
    const dc_axes order = channels_last(c, x);
    dc_run_expect(c->r, dc_has_arg(c, 3) && dc_has_arg(c, 4), "it has no running statistics");
    dc_tensor *y = dc_view_values(c->r, x, order);
    dc_tensor *weight = per_channel(c, 1, x.dim[1], 1), *bias = per_channel(c, 2, x.dim[1], 0);
    dc_tensor *mean = dc_optional_arg(c, 3), *variance = dc_optional_arg(c, 4);
    y = dc_batch_norm(c->t, y, weight, bias, mean, variance, c->r->trains_norms && !is_frozen(c, 3),
                      dc_number_arg(c, 6, 0.1), dc_number_arg(c, 7, 1e-5));
    return dc_result(c, y, order);
}

static dc_value group_norm(const dc_call *c) {
    const dc_view x = dc_view_arg(c, 0);
    const dc_axes order = channels_last(c, x);
    dc_tensor *y = dc_view_values(c->r, x, order);
    dc_tensor *weight = dc_optional_arg(c, 2), *bias = dc_optional_arg(c, 3);
    return dc_result(
        c, dc_group_norm(c->t, y, dc_int_arg(c, 1, 1), weight, bias, dc_number_arg(c, 4, 1e-5)),
        order);
}

static dc_tensor *flat_arg(const dc_call *c, int index) {
    if (!dc_has_arg(c, index)) return NULL;
    return dc_view_plain(c->r, dc_view_reshape(c->r, dc_view_arg(c, index), (dc_axes){1, {-1}}));
}

static dc_value layer_norm(const dc_call *c) {
    dc_view x = dc_view_arg(c, 0);
    const dc_axes shape = dc_view_shape(x), sizes = dc_ints_arg(c, 1);
    const int first = dc_check_axis(c, -sizes.count, x.rank);
    if (!dc_run_expect(c->r,
                       sizes.count > 0 && sizes.count <= x.rank &&
                           memcmp(x.dim + first, sizes.at, sizes.count * sizeof(int)) == 0,
                       "the tensor does not end with the shape to normalise"))
        return DC_NONE;
    dc_axes rows = shape;
    rows.count = first + 1;
    rows.at[first] = -1;
    if (sizes.count > 1) x = dc_view_reshape(c->r, x, rows);
    const dc_axes order = dc_with_last(dc_view_order(x), first);
    dc_tensor *y = dc_view_values(c->r, x, order), *weight = flat_arg(c, 2), *bias = flat_arg(c, 3);
    x = dc_view_of(c->r, dc_layer_norm(c->t, y, weight, bias, dc_number_arg(c, 4, 1e-5)), order);
    return dc_tensor_value(c->r, sizes.count > 1 ? dc_view_reshape(c->r, x, shape) : x);
}

/* Pooling */

typedef struct {
    int size, stride, pad;
    bool rounds_up;
} window;

static window window_arg(const dc_call *c, int ceil_mode_at) {
    const int size = square_arg(c, 1, 0, 1);
    return (window){size, square_arg(c, 2, size, 1), square_arg(c, 3, 0, 0),
                    dc_bool_arg(c, ceil_mode_at, false)};
}

/* Rounding up adds a last window that hangs over the edge, unless it starts in the padding. */
static dc_tensor *pad_for_last_window(dc_tape *t, dc_tensor *x, window w, double value) {
    for (int axis = 1; axis <= 2 && w.rounds_up; axis++) {
        const int64_t length = dc_tensor_dim(x, axis), room = length + 2 * w.pad - w.size;
        const int64_t last = room < 0 ? 0 : DC_ROUND_UP(room, w.stride);
        if (last < length + w.pad) x = dc_pad(t, x, axis, 0, (int)(last - room), value);
    }
    return x;
}

static dc_value max_pool(const dc_call *c) {
    const window w = window_arg(c, 5);
    dc_run_expect(c->r, square_arg(c, 4, 1, 1) == 1, "detc lacks dilated pooling");
    dc_tensor *x = dc_view_values(c->r, dc_view_arg(c, 0), images);
    x = pad_for_last_window(c->t, x, w, -INFINITY);
    return dc_result(c, dc_max_pool2d(c->t, x, w.size, w.stride, w.pad), images);
}

/* For each window along an axis of y, its size over the number of cells that PyTorch counts. */
static dc_tensor *corrected(const dc_call *c, dc_tensor *y, int axis, int length, window w,
                            bool counts_padding) {
    int dims[] = {1, 1, 1, 1};
    const int count = dims[axis] = dc_tensor_dim(y, axis), margin = counts_padding ? w.pad : 0;
    float *factors = dc_run_alloc(c->r, count, sizeof *factors);
    for (int64_t i = 0, start = -w.pad; factors && i < count; i++, start += w.stride)
        factors[i] = (float)w.size /
                     (DC_MIN(start + w.size, (int64_t)length + margin) - DC_MAX(start, -margin));
    return dc_mul(c->t, y, dc_tensor_new(c->t, 4, dims, factors));
}

static dc_value avg_pool(const dc_call *c) {
    const window w = window_arg(c, 4);
    const bool counts_padding = dc_bool_arg(c, 5, true);
    dc_run_expect(c->r, !dc_has_arg(c, 6), "detc lacks divisor_override");
    dc_tensor *x = dc_view_values(c->r, dc_view_arg(c, 0), images);
    dc_tensor *y = dc_avg_pool2d(c->t, pad_for_last_window(c->t, x, w, 0), w.size, w.stride, w.pad);
    for (int axis = 1; axis <= 2 && (w.rounds_up || (w.pad && !counts_padding)); axis++)
        y = corrected(c, y, axis, dc_tensor_dim(x, axis), w, counts_padding);
    return dc_result(c, y, images);
}

/* The windows differ in size, so their means are a matrix product. */
static dc_tensor *adapt_axis(const dc_call *c, dc_tensor *x, int axis, int size) {
    const int length = dc_tensor_dim(x, axis);
    if (size == length) return x;
    float *shares = dc_run_alloc(c->r, (int64_t)size * length, sizeof *shares);
    if (!shares) return x;
    for (int64_t i = 0; i < size; i++) {
        const int64_t start = i * length / size, end = DC_CEIL_DIV((i + 1) * length, size);
        for (int64_t j = start; j < end; j++) shares[i * length + j] = 1.0f / (end - start);
    }
    dc_spec spec = x->spec;
    if (axis == 1) x = dc_reshape(c->t, x, DC_SHAPE(spec.dim[0], length, -1));
    spec.dim[axis] = size;
    x = dc_matmul(c->t, dc_tensor_new(c->t, DC_SHAPE(size, length), shares), x);
    return dc_reshape(c->t, x, 4, spec.dim);
}

static dc_value adaptive_avg_pool(const dc_call *c) {
    const dc_axes size = pair_arg(c, 1, 0, 1);
    dc_tensor *x = dc_view_values(c->r, dc_view_arg(c, 0), images);
    if (size.at[0] > 1 || size.at[1] > 1)
        return dc_result(c, adapt_axis(c, adapt_axis(c, x, 1, size.at[0]), 2, size.at[1]), images);
    dc_tensor *y = dc_global_avg_pool2d(c->t, x);
    return dc_result(c, dc_reshape(c->t, y, DC_SHAPE(dc_tensor_dim(x, 0), 1, 1, -1)), images);
}

/* Resizing */

/* To a size, or by factors. PyTorch samples by a factor itself, which is the ratio of the sizes
 * only if it gives a whole size. */
static dc_value upsample(const dc_call *c) {
    const dc_interpolation mode = c->op->variant;
    const int factors_at = mode == DC_NEAREST ? 2 : 3;
    const dc_view x = dc_view_arg(c, 0);
    dc_axes size = dc_ints_arg(c, 1);
    for (int i = 0; i < 2 && dc_has_arg(c, factors_at); i++) {
        const dc_value given = dc_arg(c, factors_at);
        const bool is_listed = given.kind == DC_VALUE_LIST && given.list->count == 2;
        const double exact =
            x.dim[2 + i] *
            dc_as_number(c->r, is_listed ? given.list->items[i] : dc_arg(c, factors_at + i));
        if (dc_run_expect(c->r, exact == floor(exact) && fabs(exact) <= INT32_MAX,
                          "the scale factor must give a whole size, not %g", exact))
            size.at[i] = (int)exact;
    }
    dc_tensor *y = dc_interpolate(c->t, dc_view_values(c->r, x, images), size.at[0], size.at[1],
                                  mode, mode != DC_NEAREST && dc_bool_arg(c, 2, false), false);
    return dc_result(c, y, images);
}

const dc_script_op dc_layer_ops[] = {
    {"conv1d", convolution, .variant = 6},
    {"conv2d", convolution, .variant = 6},
    {"_convolution_mode", convolution, .variant = 6},
    {"_convolution", convolution, .variant = 8},
    {"batch_norm", .call = batch_norm},
    {"group_norm", .call = group_norm},
    {"layer_norm", .call = layer_norm},
    {"max_pool2d", .call = max_pool},
    {"avg_pool2d", .call = avg_pool},
    {"adaptive_avg_pool2d", .call = adaptive_avg_pool},
    {"upsample_nearest2d", upsample, .variant = DC_NEAREST},
    {"upsample_bilinear2d", upsample, .variant = DC_BILINEAR},
    {"upsample_bicubic2d", upsample, .variant = DC_BICUBIC},
    {0},
};
