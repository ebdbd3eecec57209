#include "autograd/plan/plan.h"

#include <stdlib.h>

#include "autograd/core/tape_internal.h"
#include "autograd/plan/lowering.h"
#include "autograd/plan/memory_plan.h"
#include "autograd/plan/rewrite.h"
#include "device/backend.h"

typedef struct {
    const dc_node *node;
    dc_launch launch;
    dc_block *scratch; /* or NULL */
    bool updates;      /* a leaf */
} step;

typedef struct {
    bool needed;
    int last_read;   /* the step; one past the end if the tensor is kept */
    dc_block *block; /* NULL for leaves and views */
} tensor_use;

struct dc_plan {
    dc_tape *tape;
    step *steps;
    tensor_use *uses; /* by tensor id */
    dc_block *blocks;
    dc_derived_weights derived;
    int step_count, block_count;
    int first_host_node; /* the count of nodes, if none is on the host */
    size_t arena_size;
    char *arena; /* where it was when the tensors got their addresses */
    bool has_run, runs_directly, is_collective;
    void *graph;
};

static tensor_use *use_of(const dc_plan *plan, const dc_tensor *x) {
    return &plan->uses[x->storage->id];
}

static bool is_needed(const dc_plan *plan, const dc_node *node) {
    for (int i = 0; i < node->out_count && !dc_is_view(node); i++) {
        const dc_tensor *y = node->out[i];
        if (y && (y->buffer || y->kept || use_of(plan, y)->needed)) return true;
    }
    return false;
}

/* Leaves in the list only the nodes that some result needs. */
static void prune(dc_plan *plan, dc_lowering *list) {
    dc_tape *t = plan->tape;
    plan->uses = dc_pool_alloc(t->device->ctx, &t->pool, t->tensor_count, sizeof(tensor_use));
    int count = 0;
    for (int n = list->count - 1; n >= 0 && plan->uses; n--) {
        const dc_node *node = list->nodes[n];
        if (!is_needed(plan, node)) continue;
        for (int i = 0; i < node->in_count; i++)
            if (node->in[i]) use_of(plan, node->in[i])->needed = true;
    }
    for (int n = 0; n < list->count && plan->uses; n++)
        if (is_needed(plan, list->nodes[n])) list->nodes[count++] = list->nodes[n];
    list->count = count;
}

static void choose_steps(dc_plan *plan, bool is_inference) {
    dc_tape *t = plan->tape;
    dc_lowering list = dc_lowering_of(t);
    list.derived = is_inference ? &plan->derived : NULL;
    prune(plan, &list);
    if (dc_lower(&list)) prune(plan, &list);
    plan->steps = dc_pool_alloc(t->device->ctx, &t->pool, list.count, sizeof(step));
    if (!dc_tape_ok(t)) return;
    for (int n = 0; n < list.count; n++) {
        const dc_node *node = list.nodes[n];
        for (int i = 0; i < node->in_count; i++)
            if (node->in[i]) use_of(plan, node->in[i])->last_read = plan->step_count;
        plan->steps[plan->step_count++].node = node;
        plan->is_collective |= node->op->collective;
    }
    for (int i = 0; i < t->tensor_count; i++)
        if (t->tensors[i]->kept) plan->uses[i].last_read = plan->step_count;
}

/* Those nodes change parameters, and run after nodes that were recorded later. */
static void find_host_nodes(dc_plan *plan) {
    dc_tape *t = plan->tape;
    int n = 0;
    while (n < t->node_count && !t->nodes[n]->op->on_host) n++;
    for (plan->first_host_node = n; n < t->node_count; n++)
        for (dc_tensor *const *x = t->nodes[n]->in; x < t->nodes[n]->in + t->nodes[n]->in_count;
             x++)
            dc_expect(t, t->nodes[n]->op, !*x || !(*x)->buffer || !(*x)->needs_grad,
                      "in a plan, no op can read a parameter after a step over several batches or "
                      "ranks; give it a plan of its own");
}

static void run_host_nodes(const dc_plan *plan) {
    const dc_tape *t = plan->tape;
    for (int n = plan->first_host_node; n < t->node_count; n++) {
        if (!t->nodes[n]->op->on_host) continue;
        dc_launch k;
        dc_launch_prepare(&k, t->device, t->nodes[n]);
        dc_launch_node(&k, t->nodes[n], NULL);
    }
}

static dc_block *new_block(dc_plan *plan, size_t size, int at) {
    plan->blocks[plan->block_count] = (dc_block){.size = size, .first = at, .last = at};
    return &plan->blocks[plan->block_count++];
}

/* The block of in[i], if step `at` may turn it into out[i]. */
static dc_block *carried_block(const dc_plan *plan, int at, int i) {
    const dc_node *node = plan->steps[at].node;
    const dc_tensor *x = node->in[i];
    if (i >= node->op->carries || !x || use_of(plan, x)->last_read != at) return NULL;
    for (int j = 0; j < node->in_count; j++)
        if (j != i && node->in[j] && node->in[j]->storage == x->storage) return NULL;
    return use_of(plan, x)->block;
}

static void make_blocks(dc_plan *plan) {
    for (int at = 0; at < plan->step_count; at++) {
        step *s = &plan->steps[at];
        size_t scratch_size = dc_launch_prepare(&s->launch, plan->tape->device, s->node);
        if (scratch_size) s->scratch = new_block(plan, scratch_size, at);
        for (int i = 0; i < s->node->out_count; i++) {
            const dc_tensor *y = s->node->out[i];
            s->updates |= y && y->buffer;
            if (!y || y->buffer) continue;
            tensor_use *use = use_of(plan, y);
            use->block = carried_block(plan, at, i);
            if (!use->block) use->block = new_block(plan, dc_spec_size(y->spec), at);
            use->block->last = DC_MAX(at, use->last_read);
        }
    }
}

/* A sparse network is one chain of large tensors, so it gains too little from steps that run side
 * by side to pay for that with memory. */
static size_t lay_out(dc_plan *plan) {
    const dc_tape *t = plan->tape;
    dc_ctx *ctx = t->device->ctx;
    if (!t->device->backend->capture) return dc_layout(ctx, plan->blocks, plan->block_count);
    for (int i = 0; i < t->tensor_count; i++)
        if (t->tensors[i]->sparse.sites)
            return dc_layout_tightly(ctx, plan->blocks, plan->block_count, plan->step_count);
    return dc_layout_with_rests(ctx, plan->blocks, plan->block_count, plan->step_count);
}

static void build(dc_plan *plan) {
    dc_tape *t = plan->tape;
    dc_ctx *ctx = t->device->ctx;
    if (t->nodes_run) dc_fail(ctx, DC_ERR_USAGE, "a tape that has been read cannot be planned");
    const bool is_inference = dc_ok(ctx) && dc_is_inference(t);
    if (is_inference) {
        dc_absorb_readers(t);
        dc_derive_weights(t, &plan->derived);
    }
    if (dc_ok(ctx)) choose_steps(plan, is_inference);
    plan->blocks =
        dc_pool_alloc(ctx, &t->pool, plan->step_count + t->tensor_count, sizeof(dc_block));
    if (!dc_ok(ctx)) return;
    t->planned = true;
    find_host_nodes(plan);
    make_blocks(plan);
    plan->arena_size = lay_out(plan);
    dc_device_reserve_arena(t->device, plan->arena_size);
}

dc_status dc_plan_new(dc_plan **out, dc_tape *t) {
    if (out) *out = NULL;
    if (!t) return dc_tape_status(t);
    dc_ctx *ctx = t->device->ctx;
    if (t->planned) return dc_fail(ctx, DC_ERR_USAGE, "plan_new: the tape has a plan already");
    if (!out) dc_fail(ctx, DC_ERR_USAGE, "plan_new: `out` is NULL");
    dc_plan *plan = dc_alloc(ctx, 1, sizeof *plan);
    if (plan) {
        plan->tape = t;
        build(plan);
    }
    if (!dc_ok(ctx)) {
        dc_abandon_collectives(t, 0);
        if (plan) dc_derived_weights_release(&plan->derived);
        dc_tape_free(t);
        free(plan);
    } else if (out) {
        *out = plan;
    }
    return dc_ctx_status(ctx);
}

static void drop_graph(dc_plan *plan) {
    if (plan->graph) plan->tape->device->backend->release_graph(plan->graph);
    plan->graph = NULL;
}

void dc_plan_free(dc_plan *plan) {
    if (!plan) return;
    drop_graph(plan);
    dc_derived_weights_release(&plan->derived);
    dc_tape_free(plan->tape);
    free(plan);
}

size_t dc_plan_arena_size(const dc_plan *plan) {
    return plan->arena_size;
}

/* The driver keeps about 110 KB for each branch, and in training every other step starts one. */
size_t dc_plan_graph_size(const dc_plan *plan) {
    return (size_t)DC_MAX(plan->step_count, 1) * 58 << 10;
}

void dc_plan_allow_graph(dc_plan *plan, bool allowed) {
    plan->runs_directly = !allowed;
    if (!allowed) drop_graph(plan);
}

static void bind(dc_plan *plan, char *arena) {
    drop_graph(plan);
    plan->arena = arena;
    for (int i = 0; i < plan->tape->tensor_count; i++)
        if (plan->uses[i].block) plan->tape->tensors[i]->data = arena + plan->uses[i].block->offset;
}

static void queue_step(void *user, int at) {
    dc_plan *plan = user;
    step *s = &plan->steps[at];
    dc_launch_node(&s->launch, s->node, s->scratch ? plan->arena + s->scratch->offset : NULL);
}

/* In a backward pass the inputs' gradients make one long chain, which should never wait. A weight's
 * gradient holds up only its update, and that holds up nothing. */
static int patience_of(void *user, int at) {
    const dc_plan *plan = user;
    const step *s = &plan->steps[at];
    if (s->updates) return DC_MOST_PATIENCE;
    const int reader = s->node->out[0] ? use_of(plan, s->node->out[0])->last_read : at;
    return reader < plan->step_count && plan->steps[reader].updates;
}

static void add_access(dc_accesses *list, const void *data, size_t size, bool writes) {
    list->items[list->count++] = (dc_access){(uintptr_t)data, (uintptr_t)data + size, writes};
}

static void list_accesses(const dc_plan *plan, const step *s, dc_accesses *list) {
    const dc_node *node = s->node;
    for (dc_tensor *const *x = node->in; x < node->in + node->in_count; x++)
        if (*x) add_access(list, (*x)->storage->data, dc_spec_size((*x)->spec), false);
    for (dc_tensor *const *y = node->out; y < node->out + node->out_count; y++)
        if (*y) add_access(list, (*y)->data, dc_spec_size((*y)->spec), true);
    if (s->scratch) add_access(list, plan->arena + s->scratch->offset, s->scratch->size, true);
}

static void capture(dc_plan *plan) {
    dc_device *device = plan->tape->device;
    dc_accesses *accesses = dc_alloc(device->ctx, plan->step_count, sizeof *accesses);
    if (!accesses) return;
    for (int at = 0; at < plan->step_count; at++)
        list_accesses(plan, &plan->steps[at], &accesses[at]);
    dc_waits waits = dc_find_waits(device->ctx, accesses, plan->step_count);
    dc_schedule schedule = {
        plan->step_count, waits.first, waits.after,
        queue_step,       plan,        plan->tape->differentiated ? patience_of : NULL};
    if (dc_ok(device->ctx)) plan->graph = device->backend->capture(device, &schedule);
    free(waits.first);
    free(waits.after);
    free(accesses);
}

static void profile(dc_plan *plan) {
    dc_device *device = plan->tape->device;
    double *seconds = dc_alloc(device->ctx, plan->step_count, sizeof *seconds);
    if (!seconds) return;
    dc_schedule schedule = {.count = plan->step_count, .queue = queue_step, .user = plan};
    device->backend->profile(device, &schedule, seconds);
    for (int at = 0; at < plan->step_count && dc_ok(device->ctx); at++)
        device->profiler.add(device->profiler.user, plan->steps[at].node->op->name, seconds[at]);
    free(seconds);
}

static void run(dc_plan *plan) {
    dc_device *device = plan->tape->device;
    dc_derived_weights_refresh(&plan->derived);
    if (dc_device_reserve_arena(device, plan->arena_size) != DC_OK) return;
    if (plan->arena != device->arena) bind(plan, device->arena);
    /* The first run is direct: libraries set themselves up, which a capture would not allow. */
    if (device->backend->capture && plan->has_run && !plan->graph && !plan->runs_directly &&
        !plan->is_collective)
        capture(plan);
    if (device->profiler.add && plan->has_run &&
        !plan->is_collective) /* a GPU captures to profile */
        profile(plan);
    else if (plan->graph)
        device->backend->replay(device, plan->graph);
    else
        for (int at = 0; at < plan->step_count; at++) queue_step(plan, at);
    for (int at = 0; at < plan->step_count; at++)
        if (plan->steps[at].updates) dc_node_touch_outputs(plan->steps[at].node);
    plan->has_run = true;
    if (plan->arena_size) device->arena_user = plan->tape;
    run_host_nodes(plan);
}

dc_status dc_plan_run(dc_plan *plan) {
    if (!plan) return DC_ERR_USAGE;
    run(plan);
    dc_abandon_collectives(plan->tape, 0);
    return dc_tape_status(plan->tape);
}
