/* Ops from outside the library, which see launches and nodes through functions alone. */
#include "autograd/core/tape_internal.h"

dc_tensor *dc_custom_op(dc_tape *t, const char *name, dc_kernel_fn *cpu, dc_kernel_fn *gpu,
                        dc_backward_fn *backward, int input_count, dc_tensor *const *inputs,
                        int rank, const int *dims, const void *attrs, size_t attrs_size) {
    if (!t) return NULL;
    dc_ctx *ctx = t->device->ctx;
    dc_op *op = dc_pool_alloc(ctx, &t->pool, 1, sizeof *op);
    name = dc_pool_format(ctx, &t->pool, "%s", name ? name : "custom_op");
    if (!dc_ok(ctx)) return dc_placeholder(t);
    *op = (dc_op){.name = name, .cpu = cpu, .cuda = gpu, .backward = backward, .is_custom = true};
    dc_expect(t, op, dc_is_gpu(t->device) ? gpu : cpu, "it has no kernel for %s", t->device->name);
    dc_expect(t, op, input_count >= 0 && input_count <= DC_MAX_INPUTS,
              "an op has up to %d inputs, not %d", DC_MAX_INPUTS, input_count);
    dc_tensors in = DC_NO_INPUTS;
    for (; in.count < input_count && dc_tape_ok(t); in.count++) {
        dc_tensor *x = inputs ? inputs[in.count] : NULL;
        dc_expect_floats(t, op, x);
        in.items[in.count] = dc_cast(t, x, DC_F32);
    }
    if (!dc_tape_ok(t)) return dc_placeholder(t);
    dc_spec out;
    if (!dims && in.count)
        out = in.items[0]->spec;
    else
        dc_expect_shape(t, op, rank, dims, &out);
    return dc_record(t, op, out, in, (dc_attrs){attrs, attrs ? attrs_size : 0});
}

const float *dc_launch_input(const dc_launch *k, int index) {
    return k && index >= 0 && index < DC_MAX_INPUTS ? k->in[index] : NULL;
}

float *dc_launch_output(const dc_launch *k) {
    return k ? k->out[0] : NULL;
}

int64_t dc_launch_count(const dc_launch *k) {
    return k ? k->count : 0;
}

const void *dc_launch_attrs(const dc_launch *k) {
    return k ? k->attrs : NULL;
}

void *dc_launch_stream(const dc_launch *k) {
    return k ? k->device->stream : NULL;
}

dc_tensor *dc_node_input(const dc_node *node, int index) {
    return node && index >= 0 && index < node->in_count ? node->in[index] : NULL;
}

dc_tensor *dc_node_output(const dc_node *node) {
    return node ? node->out[0] : NULL;
}

const void *dc_node_attrs(const dc_node *node) {
    return node ? node->attrs : NULL;
}
