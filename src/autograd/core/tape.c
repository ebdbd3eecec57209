#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "autograd/core/tape_internal.h"

dc_tape *dc_tape_new(dc_device *device) {
    dc_tape *t = device ? dc_alloc(device->ctx, 1, sizeof *t) : NULL;
    if (!t) return NULL;
    t->device = device;
    t->grad_enabled = true;
    t->placeholder = (dc_tensor){.spec = DC_SPEC(DC_F32, 1, 1, 1, 1), .storage = &t->placeholder};
    for (int i = 0; i < DC_MAX_OUTPUTS; i++) t->placeholder_node.out[i] = &t->placeholder;
    return t;
}

void dc_tape_free(dc_tape *t) {
    if (!t) return;
    for (size_t i = 0; i < t->memory_capacity; i++)
        dc_device_free(t->device, t->memory[i].data, t->memory[i].size);
    dc_device_free(t->device, t->scratch.data, t->scratch.size);
    if (t->device->arena_user == t) t->device->arena_user = NULL;
    free(t->memory);
    dc_memo_release(&t->leaves);
    dc_pool_release(&t->pool);
    free(t->nodes);
    free(t->tensors);
    free(t);
}

dc_status dc_tape_flush(dc_tape *t) {
    if (!t) return dc_tape_status(t);
    if (t->planned)
        return dc_fail(t->device->ctx, DC_ERR_USAGE, "a tape that has a plan cannot be flushed");
    dc_status status = dc_tape_run(t);
    dc_memo_release(&t->leaves);
    dc_pool_release(&t->pool);
    t->node_count = t->tensor_count = t->nodes_run = 0;
    t->memory_used = 0;
    t->differentiated = false;
    t->flushed = true;
    return status;
}

dc_device *dc_tape_device(const dc_tape *t) {
    return t->device;
}

dc_status dc_tape_status(const dc_tape *t) {
    return t ? dc_ctx_status(t->device->ctx) : DC_ERR_USAGE;
}

bool dc_tape_ok(const dc_tape *t) {
    return dc_tape_status(t) == DC_OK;
}

dc_dtype dc_compute_dtype(const dc_device *device) {
    dc_precision precision = device->options.precision;
    return precision == DC_PRECISION_BF16   ? DC_BF16
           : precision == DC_PRECISION_FP16 ? DC_F16
                                            : DC_F32;
}

dc_dtype dc_feature_dtype(const dc_device *device) {
    return dc_is_gpu(device) ? dc_compute_dtype(device) : DC_F32;
}

dc_tensor *dc_placeholder(dc_tape *t) {
    return t ? &t->placeholder : NULL;
}

bool dc_enable_grad(dc_tape *t, bool enabled) {
    if (!t) return false;
    bool before = t->grad_enabled;
    t->grad_enabled = enabled;
    return before;
}

bool dc_grad_is_enabled(const dc_tape *t) {
    return t->grad_enabled;
}

dc_tensor *dc_keep(dc_tensor *x) {
    if (x) x->storage->kept = true;
    return x;
}

dc_tensor *dc_label(dc_tape *t, dc_tensor *x, const char *format, ...) {
    char text[128];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    x->label = dc_pool_format(t->device->ctx, &t->pool, "%s", text);
    return x;
}

void *dc_tape_alloc(dc_tape *t, size_t size) {
    return dc_tape_ok(t) ? dc_pool_alloc(t->device->ctx, &t->pool, 1, size) : NULL;
}

dc_tensor *dc_keep_sites(dc_tape *t, const dc_op *op, dc_tensor *y, const dc_tensor *x) {
    if (x->sparse.sites && dc_tape_ok(t) && !t->differentiating && y->spec.rank == 2 &&
        y->spec.dim[0] == x->spec.dim[0] &&
        dc_expect(t, op, !y->sparse.sites || y->sparse.sites == x->sparse.sites,
                  "two sparse tensors have different sites; only dc_sparse_add takes such"))
        y->sparse = x->sparse;
    return y;
}

dc_tensor *dc_tape_tensor(const dc_tape *t, int index) {
    return index < t->tensor_count ? t->tensors[index] : NULL;
}

const dc_node *dc_tape_node(const dc_tape *t, int index) {
    return index < t->node_count ? t->nodes[index] : NULL;
}

dc_tensor *dc_tape_add_tensor(dc_tape *t, dc_spec spec) {
    dc_ctx *ctx = t->device->ctx;
    if (t->planned) dc_fail(ctx, DC_ERR_USAGE, "a tape that has a plan takes no more tensors");
    dc_tensor *x = dc_ok(ctx) ? dc_pool_alloc(ctx, &t->pool, 1, sizeof *x) : NULL;
    if (!x ||
        !dc_grow(ctx, &t->tensors, &t->tensor_capacity, t->tensor_count + 1, sizeof(dc_tensor *)))
        return &t->placeholder;
    *x = (dc_tensor){.spec = spec, .id = t->tensor_count, .storage = x};
    return t->tensors[t->tensor_count++] = x;
}

dc_tensor *dc_input(dc_tape *t, const dc_buffer *buffer) {
    const uintptr_t key = (uintptr_t)buffer;
    const int *id = dc_memo_find(&t->leaves, &key, sizeof key);
    if (id) return t->tensors[*id];
    dc_tensor *x = dc_tape_add_tensor(t, buffer->spec);
    if (dc_tape_ok(t)) {
        x->buffer = buffer;
        x->data = buffer->data;
        dc_memo_add(t->device->ctx, &t->leaves, &key, sizeof key, &x->id, sizeof x->id, NULL);
    }
    return x;
}

dc_tensor *dc_param(dc_tape *t, const dc_buffer *buffer) {
    dc_tensor *x = dc_input(t, buffer);
    x->needs_grad = dc_tape_ok(t);
    return x;
}

/* NULL after an error. */
static dc_node *new_node(dc_tape *t, const dc_op *op, dc_tensors in, dc_attrs attrs) {
    dc_ctx *ctx = t->device->ctx;
    if (!dc_expect(t, op, !t->planned, "a tape that has a plan takes no more ops")) return NULL;
    dc_node *node = dc_pool_alloc(ctx, &t->pool, 1, sizeof *node);
    if (!node || !dc_grow(ctx, &t->nodes, &t->node_capacity, t->node_count + 1, sizeof(dc_node *)))
        return NULL;
    node->op = op;
    node->gradient_of = t->differentiating;
    node->in_count = in.count;
    memcpy(node->in, in.items, sizeof node->in);
    node->attrs_size = attrs.size;
    if (attrs.size) node->attrs = dc_pool_copy(ctx, &t->pool, attrs.bytes, attrs.size);
    return t->nodes[t->node_count++] = node;
}

const dc_node *dc_record_many(dc_tape *t, const dc_op *op, dc_specs out, dc_tensors in,
                              dc_attrs attrs) {
    /* Kernels index within a tensor with 32 bits. */
    for (int i = 0; i < out.count; i++) {
        int64_t count = dc_spec_count(out.items[i]);
        dc_expect(t, op, count > 0, "a tensor cannot be empty");
        if (count > INT32_MAX)
            dc_fail(t->device->ctx, DC_ERR_MEMORY,
                    "%s: a tensor would take memory for %lld values, and the limit is %d; use "
                    "smaller batches or images",
                    op->name, (long long)count, INT32_MAX);
    }
    dc_node *node = new_node(t, op, in, attrs);
    if (!node) return &t->placeholder_node;
    node->out_count = out.count;
    for (int i = 0; i < out.count; i++) {
        node->out[i] = dc_tape_add_tensor(t, out.items[i]);
        if (dc_tape_ok(t)) node->out[i]->maker = node;
    }
    bool needs_grad = false;
    for (int i = 0; i < in.count; i++) needs_grad |= in.items[i] && in.items[i]->needs_grad;
    const int differentiable = op->backward_many ? out.count : op->backward ? 1 : 0;
    for (int i = 0; i < differentiable && needs_grad && t->grad_enabled && dc_tape_ok(t); i++)
        node->out[i]->needs_grad = dc_is_float(out.items[i].dtype);
    return node;
}

dc_tensor *dc_record(dc_tape *t, const dc_op *op, dc_spec out, dc_tensors in, dc_attrs attrs) {
    if (!t) return NULL;
    return dc_record_many(t, op, DC_OUTPUTS(out), in, attrs)->out[0];
}

void dc_record_update(dc_tape *t, const dc_op *op, dc_tensors leaves, dc_tensors in,
                      dc_attrs attrs) {
    dc_expect(t, op, leaves.count <= DC_MAX_OUTPUTS, "too many outputs");
    for (int i = 0; i < leaves.count; i++)
        dc_expect(t, op, !leaves.items[i] || leaves.items[i]->buffer, "only a leaf can be updated");
    dc_node *node = new_node(t, op, in, attrs);
    if (!node) return;
    node->out_count = leaves.count;
    memcpy(node->out, leaves.items, sizeof node->out);
}

static bool is_of_weights(const dc_tensor *x, int *steps_left) {
    const dc_node *node = x->storage->maker;
    if (!node) return x->storage->buffer && x->storage->buffer->is_weight;
    if (--*steps_left < 0 || node->op->is_custom || node->op->collective) return false;
    for (int i = 0; i < node->in_count; i++)
        if (node->in[i] && !is_of_weights(node->in[i], steps_left)) return false;
    return true;
}

bool dc_is_of_weights(const dc_tensor *x) {
    int steps_left = 64; /* which bounds the time and the depth of whatever walks them */
    return is_of_weights(x, &steps_left);
}
