/* Tensors as programs see them: making them from host values, and getting values back. */
#include <math.h>

#include "autograd/convert_kernels.h"
#include "autograd/core/tape_internal.h"
#include "autograd/ops/ops.h"
#include "device/memory.h"

dc_device *dc_device_new(dc_ctx *ctx, int gpu) {
    return dc_device_new_at(ctx, gpu, DC_PRECISION_FP32);
}

dc_device *dc_device_new_at(dc_ctx *ctx, int gpu, dc_precision precision) {
    if ((unsigned)precision > DC_PRECISION_FP16)
        dc_fail(ctx, DC_ERR_USAGE, "device_new_at: there is no precision %d", precision);
    dc_device *device;
    dc_device_options options = {
        .gpu = gpu, .precision = precision, .emulates_precision = true, .hosted = true};
    return ctx && dc_device_open(ctx, &device, options) == DC_OK ? device : NULL;
}

dc_dtype dc_tensor_dtype(const dc_tensor *x) {
    return x ? x->spec.dtype : DC_F32;
}

int dc_tensor_rank(const dc_tensor *x) {
    return x ? x->spec.rank : 0;
}

int dc_tensor_dim(const dc_tensor *x, int axis) {
    int rank = dc_tensor_rank(x);
    return axis >= -rank && axis < rank ? x->spec.dim[axis < 0 ? axis + rank : axis] : 0;
}

int64_t dc_tensor_count(const dc_tensor *x) {
    return x ? dc_spec_count(x->spec) : 0;
}

static void fill(dc_tape *t, const dc_op *op, dc_tensor *x, const void *values) {
    for (int i = 0; values && x->classes && i < x->spec.dim[0]; i++) {
        int32_t label = ((const int32_t *)values)[i];
        dc_expect(t, op, label >= 0 && label < x->classes,
                  "label %d is %d, but the classes go from 0 to %d", i, label, x->classes - 1);
    }
    if (!dc_tape_ok(t)) return;
    const dc_buffer *buffers[] = {x->buffer, x->compute};
    for (int i = 0; i < DC_COUNT(buffers) && buffers[i]; i++) {
        dc_buffer_touch(buffers[i]);
        if (values)
            dc_buffer_write(buffers[i], values);
        else
            dc_device_fill(t->device, buffers[i]->data, 0, dc_spec_size(buffers[i]->spec));
    }
}

/* A leaf whose memory is the tape's. */
static dc_tensor *new_leaf(dc_tape *t, dc_spec spec) {
    dc_buffer buffer = {t->device, spec, .data = dc_tape_memory(t, dc_spec_size(spec))};
    const dc_buffer *kept = dc_pool_copy(t->device->ctx, &t->pool, &buffer, sizeof buffer);
    return dc_tape_ok(t) ? dc_input(t, kept) : dc_placeholder(t);
}

dc_tensor *dc_tensor_new_as(dc_tape *t, dc_dtype dtype, int rank, const int *dims,
                            const void *values) {
    static const dc_op op = {.name = "tensor_new"};
    dc_spec spec;
    if (!dc_expect_dtype(t, &op, dtype) || !dc_expect_shape(t, &op, rank, dims, &spec))
        return dc_placeholder(t);
    dc_tensor *x = new_leaf(t, dc_spec_as(spec, dtype));
    fill(t, &op, x, values);
    return x;
}

dc_tensor *dc_tensor_new(dc_tape *t, int rank, const int *dims, const float *values) {
    return dc_tensor_new_as(t, DC_F32, rank, dims, values);
}

dc_tensor *dc_labels(dc_tape *t, int count, int classes, const int32_t *values) {
    static const dc_op op = {.name = "labels"};
    if (!dc_expect(t, &op, count > 0 && classes > 0, "there cannot be %d labels of %d classes",
                   count, classes))
        return dc_placeholder(t);
    dc_tensor *x = new_leaf(t, DC_SPEC(DC_I32, count));
    if (dc_tape_ok(t)) x->classes = classes;
    fill(t, &op, x, values);
    return x;
}

static dc_tensor *constant(dc_tape *t, dc_dtype dtype, double value) {
    dc_tensor *x = dc_full(t, DC_SPEC(dtype, 1), value);
    if (dc_tape_ok(t)) x->is_constant = true;
    return x;
}

dc_tensor *dc_constant(dc_tape *t, double value) {
    return constant(t, DC_F32, value);
}

dc_tensor *dc_int_constant(dc_tape *t, int32_t value) {
    return constant(t, DC_I32, value);
}

dc_tensor *dc_require_grad(dc_tape *t, dc_tensor *x) {
    static const dc_op op = {.name = "require_grad"};
    if (!dc_expect_floats(t, &op, x)) return dc_placeholder(t);
    x->needs_grad = true;
    return x;
}

/* Both run the ops that have not run. */

static bool expect_readable(dc_tape *t, const dc_op *op, const dc_tensor *x, const void *values) {
    if (!dc_expect_tensor(t, op, x) || !dc_expect(t, op, values, "`values` is NULL") ||
        dc_tape_run(t) != DC_OK)
        return false;
    const dc_tensor *storage = x->storage;
    if (t->planned && !storage->buffer && !(storage->kept && t->device->arena_user == t))
        dc_fail(t->device->ctx, DC_ERR_USAGE,
                "to read a tensor of a plan, call dc_keep before planning, and run the plan "
                "after any other");
    return dc_tape_ok(t);
}

static bool expect_writable(dc_tape *t, const dc_op *op, const dc_tensor *x) {
    return dc_expect_tensor(t, op, x) &&
           dc_expect(t, op, x->buffer, "the result of an op cannot be written") &&
           dc_tape_run(t) == DC_OK;
}

dc_status dc_read(dc_tape *t, const dc_tensor *x, void *values) {
    static const dc_op op = {.name = "read"};
    if (!expect_readable(t, &op, x, values)) return dc_tape_status(t);
    return dc_buffer_read(&(dc_buffer){t->device, x->spec, .data = x->storage->data}, values);
}

dc_status dc_write(dc_tape *t, dc_tensor *x, const void *values) {
    static const dc_op op = {.name = "write"};
    if (expect_writable(t, &op, x)) fill(t, &op, x, values);
    return dc_tape_status(t);
}

/* From and to a program's memory on the device */

DC_DEFINE_EACH(dc_convert_values, dc_conversion);

static void convert(dc_device *device, void *to, dc_spec spec, const void *from, dc_value_type type,
                    const int64_t *strides) {
    static const dc_op op = {.name = "convert_values", DC_KERNELS(dc_convert_values)};
    dc_conversion c = {type, spec, {0}};
    for (int64_t axis = spec.rank - 1, dense = 1; axis >= 0; dense *= spec.dim[axis--])
        c.stride[axis] = strides ? strides[axis] : dense;
    dc_launch_op(&op,
                 &(dc_launch){device, {from}, {to}, .count = dc_spec_count(spec), .attrs = &c});
}

static bool expect_values(dc_tape *t, const dc_op *op, const void *values, dc_value_type type) {
    static const size_t sizes[] = {4, 2, 2, 4, 8, 8, 1};
    return dc_expect(t, op, values, "`values` is NULL") &&
           dc_expect(t, op, (unsigned)type < DC_COUNT(sizes), "%d is no dc_value_type",
                     (int)type) &&
           dc_expect(t, op, (uintptr_t)values % sizes[type] == 0,
                     "the values' address is not a multiple of their size") &&
           dc_expect_memory_on(t->device->ctx, t->device->options.gpu, values, op->name);
}

dc_status dc_write_from_device(dc_tape *t, dc_tensor *x, const void *values, dc_value_type type,
                               const int64_t *strides, void *stream) {
    static const dc_op op = {.name = "write_from_device"};
    if (!expect_writable(t, &op, x) || !expect_values(t, &op, values, type) ||
        !dc_expect(t, &op, !x->classes, "labels are checked on the host, so use dc_write"))
        return dc_tape_status(t);
    dc_device_follow(t->device, stream);
    const dc_buffer *buffers[] = {x->buffer, x->compute};
    for (int i = 0; i < DC_COUNT(buffers) && buffers[i]; i++) {
        dc_buffer_touch(buffers[i]);
        convert(t->device, buffers[i]->data, buffers[i]->spec, values, type, strides);
    }
    return dc_device_wait(t->device);
}

dc_status dc_read_to_device(dc_tape *t, const dc_tensor *x, void *values, void *stream) {
    static const dc_op op = {.name = "read_to_device"};
    if (!expect_readable(t, &op, x, values) || !expect_values(t, &op, values, DC_VALUES_F32) ||
        !dc_expect_numbers(t, &op, x))
        return dc_tape_status(t);
    dc_device_follow(t->device, stream);
    convert(t->device, values, dc_spec_as(x->spec, x->spec.dtype == DC_I32 ? DC_I32 : DC_F32),
            x->storage->data, (dc_value_type)x->spec.dtype, NULL);
    return dc_device_wait(t->device);
}

float dc_item(dc_tape *t, const dc_tensor *x) {
    static const dc_op op = {.name = "item"};
    union {
        float number;
        int32_t integer;
    } value = {0};
    if (!dc_expect_numbers(t, &op, x) ||
        !dc_expect(t, &op, dc_tensor_count(x) == 1, "the tensor holds %lld values, not one",
                   (long long)dc_tensor_count(x)) ||
        dc_read(t, x, &value) != DC_OK)
        return NAN;
    return x->spec.dtype == DC_I32 ? (float)value.integer : value.number;
}
