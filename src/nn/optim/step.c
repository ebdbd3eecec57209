/* Recording an optimiser's step. Alone, with one batch a step, each update follows its gradient on
 * the batch's own tape. Otherwise that tape fills the buckets, and a plan of ours updates from
 * them. */
#include <stdlib.h>

#include "autograd/core/op.h"
#include "autograd/ops/ops.h"
#include "nn/optim/optimizer.h"

static const dc_op step_op = {.name = "optimizer_step"};

static void watch_losses(dc_tape *t, dc_tensor *monitor, dc_tensor *const *losses, int count) {
    static const dc_op op = {.name = "watch_losses", DC_KERNELS(dc_watch_losses)};
    for (int first = 0; first < count; first += DC_MAX_INPUTS) {
        dc_tensors in = DC_NO_INPUTS;
        for (; in.count < DC_MIN(count - first, DC_MAX_INPUTS); in.count++)
            dc_expect_spec(t, &op, in.items[in.count] = losses[first + in.count],
                           DC_SPEC(DC_F32, 1));
        dc_record_update(t, &op, DC_INPUTS(monitor), in, DC_ATTRS(first));
    }
}

/* The first entries' gradients come last, so theirs is the only launch that the step waits for. */
static void find_overflow(dc_tape *t, dc_tensor *control, dc_tensor *const *grads, int count) {
    static const dc_op op = {.name = "find_overflow", DC_KERNELS(dc_find_overflow)};
    dc_tensors in = DC_NO_INPUTS;
    for (int i = count - 1; i >= 0; i--) {
        if (grads[i]) in.items[in.count++] = grads[i];
        if (in.count < DC_MAX_INPUTS && (i > 0 || !in.count)) continue;
        dc_record_update(t, &op, DC_INPUTS(control), in, DC_NO_ATTRS);
        in = DC_NO_INPUTS;
    }
}

/* Those of an entry that is updated, and otherwise none. */
static dc_entry_grads grads_of(const dc_entry *e, dc_tensor *const *grads) {
    if (e->is_fused_part) return (dc_entry_grads){0};
    return (dc_entry_grads){grads[e->index], e->bias ? grads[e->bias->index] : NULL};
}

static dc_tensor *square_grads(dc_tape *t, const dc_optimizer *o, dc_tensor *const *grads) {
    for (int i = o->entry_count - 1; i >= 0; i--) {
        const dc_entry *e = o->module->store->entries[i];
        if (!o->square_parts[i].data) continue;
        dc_tensor *part = dc_input(t, &o->square_parts[i]);
        if (grads[i])
            dc_entry_square_grads(t, e, grads_of(e, grads), part);
        else
            dc_assign(t, part, dc_tensor_new(t, part->spec.rank, part->spec.dim, NULL));
    }
    return dc_input(t, &o->squares);
}

/* `grads` are by the entries' indices, and NULL where there is none. */
static void record_update(dc_tape *t, const dc_optimizer *o, dc_tensor *const *grads,
                          dc_tensor *rate, dc_tensor *monitor) {
    static const dc_op begin_op = {.name = "begin_step", DC_KERNELS(dc_begin_step)};
    dc_update u = {o->options.rule, o->states, dc_input(t, &o->control),
                   o->counts.data ? dc_input(t, &o->counts) : NULL, monitor};
    dc_tensor *squares = o->clip_norm > 0 ? square_grads(t, o, grads) : NULL;
    dc_tensor *loss_scale = o->scales_loss ? dc_input(t, &o->loss_scale) : NULL;
    if (loss_scale && !squares) find_overflow(t, u.control, grads, o->entry_count);
    dc_control_attrs attrs = {u.rule, o->average, o->clip_norm};
    /* Bad data skips the step, which must therefore wait for the kernels that may find it. */
    dc_tensor *last_grad = NULL;
    for (int i = 0; dc_tape_device(t)->fault && !last_grad && i < o->entry_count; i++)
        last_grad = grads[i];
    dc_record_update(t, &begin_op, DC_INPUTS(u.control, u.counts, loss_scale),
                     DC_INPUTS(rate, squares, monitor, last_grad), DC_ATTRS(attrs));
    for (int i = o->entry_count - 1; i >= 0; i--) {
        const dc_entry *e = o->module->store->entries[i];
        if (grads_of(e, grads).own) dc_entry_update(t, e, &u, grads_of(e, grads));
    }
}

static dc_status plan_update(dc_optimizer *o) {
    dc_device *device = o->module->store->device;
    dc_tape *t = dc_tape_new(device);
    dc_summed sums = t ? dc_buckets_sums(o->buckets, t) : (dc_summed){0};
    if (sums.grads) {
        dc_tensor *monitor = o->step_monitor ? dc_input(t, o->step_monitor) : NULL;
        watch_losses(t, monitor, sums.losses, sums.loss_count);
        record_update(t, o, sums.grads, dc_input(t, &o->rate), monitor);
    }
    free(sums.grads);
    return dc_plan_new(&o->update, t);
}

static void end_batch(const dc_launch *k) {
    dc_optimizer *o = *(dc_optimizer *const *)k->attrs;
    if (dc_buckets_end_batch(o->buckets) && (o->update || plan_update(o) == DC_OK))
        dc_plan_run(o->update);
}

static void record_filling(dc_tape *t, dc_optimizer *o, dc_tensor *const *grads, dc_tensor *rate,
                           const dc_watch *watch) {
    static const dc_op op = {
        .name = "end_batch", .cpu = end_batch, .cuda = end_batch, .on_host = true};
    /* A scaled gradient may overflow and be no fault. */
    dc_tensor *monitor = watch && !o->scales_loss ? dc_input(t, watch->batches) : NULL;
    dc_summed batch = {(dc_tensor **)grads, watch ? (dc_tensor **)watch->losses : NULL,
                       watch ? watch->count : 0};
    if (dc_buckets_fill(o->buckets, t, batch, monitor)) {
        dc_plan_free(o->update);
        o->update = NULL;
    }
    o->step_monitor = watch ? watch->steps : NULL;
    if (rate->buffer != &o->rate) dc_assign(t, dc_input(t, &o->rate), rate);
    dc_record_update(t, &op, DC_NO_INPUTS, DC_NO_INPUTS, (dc_attrs){&o, sizeof(dc_optimizer *)});
}

static void record_step(dc_tape *t, dc_optimizer *o, dc_tensor *rate, const dc_watch *watch) {
    const dc_parameters *all = o->module->store;
    dc_tensor **grads = dc_alloc(all->device->ctx, o->entry_count, sizeof(dc_tensor *));
    bool any = false;
    for (int i = 0; grads && i < o->entry_count; i++) {
        if (o->steps[i]) grads[i] = dc_grad(dc_entry_tensor(t, all->entries[i]));
        any |= grads[i] != NULL;
    }
    if (dc_expect(t, &step_op, any, "no parameter has a gradient; call dc_backward first") &&
        grads) {
        if (o->buckets)
            record_filling(t, o, grads, rate, watch);
        else
            record_update(t, o, grads, rate, watch ? dc_input(t, watch->steps) : NULL);
    }
    free(grads);
}

static bool begin(dc_tape *t, dc_optimizer *o, bool scales_loss) {
    if (!dc_expect(t, &step_op, o, "the optimiser is NULL") || !dc_module_expect_tape(o->module, t))
        return false;
    scales_loss &= o->loss_scale.data != NULL;
    if (!o->has_stepped) o->scales_loss = scales_loss;
    o->has_stepped = true;
    return dc_expect(t, &step_op, o->scales_loss == scales_loss,
                     "in fp16, an optimiser takes all its steps by dc_minimize, or none") &&
           dc_expect(t, &step_op, !o->is_swapped,
                     "the network holds the average; swap it back first") &&
           dc_optimizer_prepare(o) == DC_OK;
}

void dc_optimizer_step(dc_tape *t, dc_optimizer *o) {
    if (begin(t, o, false)) record_step(t, o, dc_input(t, &o->rate), NULL);
}

void dc_optimizer_minimize(dc_tape *t, dc_optimizer *o, dc_tensor *loss, dc_tensor *rate,
                           const dc_watch *watch) {
    if (!begin(t, o, true)) return;
    if (watch) watch_losses(t, dc_input(t, watch->batches), watch->losses, watch->count);
    if (o->scales_loss) loss = dc_mul(t, dc_cast(t, loss, DC_F32), dc_input(t, &o->loss_scale));
    dc_backward(t, loss);
    record_step(t, o, rate ? rate : dc_input(t, &o->rate), watch);
}

void dc_minimize(dc_tape *t, dc_optimizer *o, dc_tensor *loss) {
    dc_optimizer_minimize(t, o, loss, NULL, NULL);
}
