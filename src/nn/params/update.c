#include "nn/params/update.h"

#include "autograd/plan/lowering.h"
#include "nn/params/update_kernels.h"
#include "nn/relu_backward.h"

/* A GPU's kernel can finish the sums of a bias's gradient itself, which saves a launch. */
static bool join_column_sums(dc_lowering *l) {
    bool joined = false;
    for (int at = 0; at < l->count && dc_is_gpu(dc_tape_device(l->tape)); at++) {
        dc_tensor **bias_grad = &l->nodes[at]->in[1];
        const int from =
            l->nodes[at]->op->cpu == dc_update_cpu && *bias_grad ? dc_producer(l, *bias_grad) : -1;
        if (from < 0 || l->nodes[from]->op->cpu != dc_column_sums_cpu) continue;
        *bias_grad = l->nodes[from]->in[0];
        joined = true;
    }
    return joined;
}

static const dc_op op = {.name = "update", DC_KERNELS(dc_update), .lower = join_column_sums};

/* A fused weight's rows are its output channels. Any other entry is cut into runs of this length.
 */
enum { PLAIN_ROW = 2048 };

static int row_size_of(const dc_entry *e) {
    return e->bias ? (int)(dc_spec_count(e->values.spec) / e->values.spec.dim[0]) : PLAIN_ROW;
}

int dc_entry_rows(const dc_entry *e) {
    return (int)DC_CEIL_DIV(dc_spec_count(e->values.spec), row_size_of(e));
}

static dc_tensor *leaf(dc_tape *t, const dc_buffer *buffer) {
    return buffer->data ? dc_input(t, buffer) : NULL;
}

static dc_tensor *values_of(dc_tape *t, const dc_entry *e) {
    return e ? dc_input(t, &e->values) : NULL;
}

/* Without an update, it only makes the compute copies. */
static void record(dc_tape *t, const dc_entry *e, const dc_update *u, dc_entry_grads grads) {
    const dc_entry *parts[DC_UPDATE_PARTS] = {e, e->bias, e->scale};
    dc_update_attrs attrs = {.row_size = row_size_of(e)};
    dc_tensors out = {.count = DC_UPDATE_PARTS * DC_PART_BUFFERS};
    for (int i = 0; i < DC_UPDATE_PARTS && parts[i]; i++) {
        dc_tensor **buffers = &out.items[i * DC_PART_BUFFERS];
        buffers[DC_PART_VALUES] = values_of(t, parts[i]);
        buffers[DC_PART_COMPUTE] = leaf(t, &parts[i]->compute);
        if (!u) continue;
        const dc_entry_state *state = &u->states[parts[i]->index];
        for (dc_slot slot = 0; slot < DC_SLOTS; slot++)
            buffers[slot] = leaf(t, &state->slots[slot]);
        attrs.groups[i] = state->group;
        attrs.indices[i] = parts[i]->index;
        attrs.rule = u->rule;
    }
    dc_record_update(t, &op, out,
                     DC_INPUTS(grads.own, grads.bias, values_of(t, e->mean),
                               values_of(t, e->variance), u ? u->control : NULL,
                               u ? u->counts : NULL, u ? u->monitor : NULL),
                     DC_ATTRS(attrs));
}

void dc_entry_refresh(dc_tape *t, const dc_entry *e) {
    if (e->compute.data && !e->is_fused_part) record(t, e, NULL, (dc_entry_grads){0});
}

static bool expect_grads(dc_tape *t, const dc_entry *e, dc_entry_grads grads) {
    return dc_expect_spec(t, &op, grads.own, dc_spec_as(e->values.spec, grads.own->spec.dtype)) &&
           (!e->bias || dc_expect_spec(t, &op, grads.bias, e->bias->values.spec));
}

void dc_entry_update(dc_tape *t, const dc_entry *e, const dc_update *update, dc_entry_grads grads) {
    if (expect_grads(t, e, grads)) record(t, e, update, grads);
}

void dc_entry_square_grads(dc_tape *t, const dc_entry *e, dc_entry_grads grads,
                           dc_tensor *squares) {
    static const dc_op square_op = {.name = "square_grads", DC_KERNELS(dc_square_grads)};
    dc_update_attrs attrs = {.row_size = row_size_of(e)};
    if (expect_grads(t, e, grads))
        dc_record_update(t, &square_op, DC_INPUTS(squares),
                         DC_INPUTS(grads.own, grads.bias, values_of(t, e->mean),
                                   values_of(t, e->variance), values_of(t, e),
                                   values_of(t, e->scale)),
                         DC_ATTRS(attrs));
}
