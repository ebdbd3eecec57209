/* Ops in which every rank takes part. A plan that holds one runs without a graph. */
#include <detc/ranks.h>

#include "autograd/core/op.h"
#include "device/reducer.h"

static void sum(const dc_launch *k) {
    dc_device_sum_over_ranks(k->device, k->out[0], (size_t)k->count);
}

/* Every rank's result depends on this rank's x. */
static void backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    dc_add_grad(t, node->in[0], dc_sum_over_ranks(t, dy));
}

dc_tensor *dc_sum_over_ranks(dc_tape *t, dc_tensor *x) {
    static const dc_op op = {.name = "sum_over_ranks",
                             .cpu = sum,
                             .cuda = sum,
                             .backward = backward,
                             .carries = 1,
                             .collective = true};
    if (!t) return NULL;
    dc_device *device = dc_tape_device(t);
    dc_tensor *y = dc_placeholder(t);
    if (dc_expect_tensor(t, &op, x) && dc_expect_spec(t, &op, x, dc_spec_as(x->spec, DC_F32)))
        y = device->ranks ? dc_record(t, &op, x->spec, DC_INPUTS(x), DC_NO_ATTRS) : x;
    dc_ranks_abandon_on_error(device->ctx, device->ranks);
    return y;
}
