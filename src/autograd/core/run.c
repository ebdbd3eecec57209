/* Running nodes: one at a time for a plan, or all that are pending when a value is read. */
#include "autograd/core/tape_internal.h"
#include "device/backend.h"
#include "ranks/ranks.h"

size_t dc_launch_prepare(dc_launch *k, dc_device *device, const dc_node *node) {
    *k = (dc_launch){.device = device, .attrs = node->attrs};
    for (int i = 0; i < node->in_count; i++)
        if (node->in[i]) k->in_spec[i] = node->in[i]->spec;
    for (int i = 0; i < node->out_count; i++)
        if (node->out[i]) k->out_spec[i] = node->out[i]->spec;
    k->count = dc_spec_count(k->out_spec[0]);
    return node->op->prepare && dc_ok(device->ctx) ? node->op->prepare(k) : 0;
}

void dc_launch_op(const dc_op *op, const dc_launch *k) {
    dc_device *device = k->device;
    if (!dc_ok(device->ctx)) return;
    (dc_is_gpu(device) ? op->cuda : op->cpu)(k);
    if (device->backend->check) device->backend->check(device, op->name);
}

void dc_launch_node(dc_launch *k, const dc_node *node, void *scratch) {
    dc_device *device = k->device;
    k->scratch = scratch;
    for (int i = 0; i < node->in_count; i++)
        if (node->in[i]) k->in[i] = node->in[i]->storage->data;
    for (int i = 0; i < node->out_count; i++) {
        if (!node->out[i]) continue;
        k->out[i] = node->out[i]->data;
        if (i < node->op->carries && k->in[i] && k->in[i] != k->out[i])
            dc_device_copy(device, k->out[i], k->in[i], dc_spec_size(k->out_spec[i]));
    }
    dc_launch_op(node->op, k);
}

/* All ones is NaN or -1, which shows up a value that a kernel forgot to write. A tape that has been
 * flushed is running the same kernels again, so it saves the time. */
static void *reserve(dc_tape *t, dc_allocation *a, size_t size) {
    if (size > a->size) {
        dc_device_free(t->device, a->data, a->size);
        a->data = dc_device_alloc(t->device, size);
        a->size = a->data ? size : 0;
    }
    if (!t->flushed) dc_device_fill(t->device, a->data, 0xFF, size);
    return a->data;
}

void *dc_tape_memory(dc_tape *t, size_t size) {
    if (!dc_tape_ok(t) || !dc_grow(t->device->ctx, &t->memory, &t->memory_capacity,
                                   t->memory_used + 1, sizeof *t->memory))
        return NULL;
    return reserve(t, &t->memory[t->memory_used++], size);
}

static bool reads(const dc_node *node, const dc_tensor *storage) {
    for (int i = 0; i < node->in_count; i++)
        if (node->in[i] && node->in[i]->storage == storage) return true;
    return false;
}

static void expect_unchanged_inputs(dc_tape *t, const dc_node *node) {
    const dc_node *forward = node->gradient_of;
    for (int i = 0; forward && i < forward->in_count; i++) {
        const dc_tensor *x = forward->in[i] ? forward->in[i]->storage : NULL;
        bool changed = x && x->buffer && x->buffer->written_at > forward->ran_at;
        dc_expect(t, forward->op, !changed || !reads(node, x),
                  "its gradient needs an input that has been overwritten since; give each batch a "
                  "tensor of its own, and change parameters only once the gradients have run");
    }
}

void dc_node_touch_outputs(const dc_node *node) {
    for (int i = 0; i < node->out_count; i++)
        if (node->out[i] && node->out[i]->buffer) dc_buffer_touch(node->out[i]->buffer);
}

static void run_alone(dc_tape *t, dc_node *node) {
    expect_unchanged_inputs(t, node);
    dc_node_touch_outputs(node);
    node->ran_at = dc_buffer_clock();
    dc_launch k;
    size_t scratch_size = dc_launch_prepare(&k, t->device, node);
    void *scratch = scratch_size ? reserve(t, &t->scratch, scratch_size) : NULL;
    for (int i = 0; i < node->out_count; i++) {
        dc_tensor *y = node->out[i];
        if (y && !y->buffer) y->data = dc_tape_memory(t, dc_spec_size(y->spec));
    }
    dc_launch_node(&k, node, scratch);
}

void dc_abandon_collectives(const dc_tape *t, int first) {
    if (!t || dc_tape_ok(t)) return;
    const dc_device *device = dc_tape_device(t);
    const dc_node *node;
    while ((node = dc_tape_node(t, first)) && !node->op->collective) first++;
    if (node) dc_ranks_abandon_on_error(device->ctx, device->ranks);
}

dc_status dc_tape_run(dc_tape *t) {
    while (dc_tape_ok(t) && !t->planned && t->nodes_run < t->node_count) {
        dc_node *node = t->nodes[t->nodes_run];
        if (!dc_is_view(node)) run_alone(t, node);
        t->nodes_run += dc_tape_ok(t);
    }
    if (t) dc_abandon_collectives(t, t->nodes_run);
    return dc_tape_status(t);
}
