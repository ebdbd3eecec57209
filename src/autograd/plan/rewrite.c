#include "autograd/plan/rewrite.h"

#include <stdlib.h>

#include "autograd/core/tape_internal.h"
#include "autograd/plan/plan.h"

bool dc_is_inference(const dc_tape *t) {
    for (int n = 0; n < t->node_count; n++) {
        const dc_node *node = t->nodes[n];
        if (node->op->on_host || node->op->collective) return false;
        for (int i = 0; i < node->out_count; i++)
            if (node->out[i] && node->out[i]->buffer) return false;
    }
    return !t->differentiated;
}

/* Readers */

static void forget_readers(dc_tape *t) {
    for (int i = 0; i < t->tensor_count; i++) t->tensors[i]->readers = t->tensors[i]->kept;
}

static bool is_read(const dc_node *node) {
    for (int i = 0; i < node->out_count && !dc_is_view(node); i++)
        if (node->out[i] && node->out[i]->readers) return true;
    return false;
}

/* Going from the last node to the first, this counts just the readers that a result needs. */
static void count_as_reader(dc_node *node) {
    if (node->op->operands) node->in_count = node->op->operands;
    for (int i = 0; i < node->in_count; i++)
        if (node->in[i]) node->in[i]->storage->readers++;
}

/* Fusing */

/* A view of a tensor that has been replaced becomes one of its replacement. */
static void follow_replacement(dc_tensor *x) {
    if (x) x->storage = x->storage->storage;
}

static dc_tensor *fused_with_a_maker(dc_tape *t, const dc_node *next) {
    for (int i = 0; i < next->in_count; i++) {
        const dc_tensor *x = next->in[i] ? next->in[i]->storage : NULL;
        if (!x || x->readers != 1 || !x->maker || !x->maker->op->absorb || x != x->maker->out[0])
            continue;
        dc_tensor *y = x->maker->op->absorb(t, x->maker, next);
        if (y) return y;
    }
    return NULL;
}

/* The nodes go onto the tape again one by one, so that a fused node takes its reader's place. */
void dc_absorb_readers(dc_tape *t) {
    dc_node **nodes = t->nodes;
    const int count = t->node_count;
    forget_readers(t);
    for (int n = count - 1; n >= 0; n--)
        if (is_read(nodes[n])) count_as_reader(nodes[n]);
    t->nodes = NULL;
    t->node_capacity = t->node_count = 0;
    for (int n = 0; n < count && dc_tape_ok(t); n++) {
        dc_node *next = nodes[n];
        for (int i = 0; i < next->in_count; i++) follow_replacement(next->in[i]);
        dc_tensor *fused = is_read(next) ? fused_with_a_maker(t, next) : NULL;
        if (fused) {
            fused->readers = next->out[0]->readers;
            fused->kept = next->out[0]->kept;
            next->out[0]->storage = fused;
        } else if (dc_grow(t->device->ctx, &t->nodes, &t->node_capacity, t->node_count + 1,
                           sizeof(dc_node *))) {
            t->nodes[t->node_count++] = next;
        }
    }
    for (int i = 0; i < t->tensor_count; i++) follow_replacement(t->tensors[i]);
    free(nodes);
}

/* Derived weights */

typedef struct dc_derived derived;
struct dc_derived {
    derived *next;
    uint64_t key;
    int users;
    dc_buffer buffer;
    dc_plan *plan; /* which writes the buffer */
    const dc_buffer **sources;
    size_t source_count, source_capacity;
};

static uint64_t mixed(uint64_t key, const void *bytes, size_t size) {
    const uint64_t both[] = {key, dc_hash(bytes, size)};
    return dc_hash(both, sizeof both);
}

static int place_among_outputs(const dc_tensor *x) {
    int place = 0;
    while (x->maker->out[place] != x) place++;
    return place;
}

/* The same on any tape that computes x in the same way from the same buffers. */
static uint64_t key_of(const dc_tensor *x) {
    if (!x) return 0;
    const dc_node *node = x->storage->maker;
    uint64_t key = mixed(x->spec.dtype, x->spec.dim, x->spec.rank * sizeof *x->spec.dim);
    if (!node) return mixed(key, &x->storage->buffer, sizeof(void *));
    key = mixed(key + place_among_outputs(x->storage), &node->op, sizeof(void *));
    key = mixed(key, node->attrs, node->attrs_size);
    for (int i = 0; i < node->in_count; i++)
        key = mixed(key, &(uint64_t){key_of(node->in[i])}, sizeof key);
    return key;
}

/* Records the steps that make x again, on another tape. */
static dc_tensor *repeat(dc_tape *t, derived *d, const dc_tensor *x) {
    const dc_node *node = x->storage->maker;
    if (!node) {
        if (dc_grow(t->device->ctx, &d->sources, &d->source_capacity, d->source_count + 1,
                    sizeof(dc_buffer *)))
            d->sources[d->source_count++] = x->storage->buffer;
        return dc_reshape_to(t, dc_input(t, x->storage->buffer), x->spec);
    }
    dc_tensors in = {.count = node->in_count};
    dc_specs out = {.count = node->out_count};
    for (int i = 0; i < in.count; i++) in.items[i] = node->in[i] ? repeat(t, d, node->in[i]) : NULL;
    for (int i = 0; i < out.count; i++) out.items[i] = node->out[i]->spec;
    node = dc_record_many(t, node->op, out, in, (dc_attrs){node->attrs, node->attrs_size});
    return dc_reshape_to(t, node->out[place_among_outputs(x->storage)], x->spec);
}

static void store(const dc_launch *k) {
    dc_device_copy(k->device, k->out[0], k->in[0], dc_spec_size(k->out_spec[0]));
}

static void plan_making(derived *d, const dc_tensor *x) {
    static const dc_op op = {.name = "derived_weight", .cpu = store, .cuda = store};
    dc_tape *t = dc_tape_new(d->buffer.device);
    if (!t) return;
    dc_tensor *values = repeat(t, d, x);
    dc_record_update(t, &op, DC_INPUTS(dc_input(t, &d->buffer)), DC_INPUTS(values), DC_NO_ATTRS);
    if (dc_plan_new(&d->plan, t) == DC_OK) dc_plan_allow_graph(d->plan, false);
}

static derived *find_or_add(dc_device *device, const dc_tensor *x) {
    const uint64_t key = key_of(x);
    derived *d = device->derived;
    while (d && d->key != key) d = d->next;
    if (d) return d;
    d = dc_alloc(device->ctx, 1, sizeof *d);
    if (!d) return NULL;
    *d = (derived){device->derived, key, .buffer = dc_buffer_new(device, x->spec)};
    device->derived = d;
    plan_making(d, x);
    return d;
}

void dc_derive_weight(dc_tape *t, dc_derived_weights *weights, dc_tensor **x) {
    if (!*x || !(*x)->storage->maker || !dc_is_of_weights(*x) ||
        !dc_grow(t->device->ctx, &weights->items, &weights->capacity, weights->count + 1,
                 sizeof(derived *)))
        return;
    derived *d = find_or_add(t->device, *x);
    if (!d) return;
    d->users++;
    weights->items[weights->count++] = d;
    *x = dc_input(t, &d->buffer);
}

void dc_derive_weights(dc_tape *t, dc_derived_weights *weights) {
    forget_readers(t);
    for (int n = t->node_count - 1; n >= 0 && dc_tape_ok(t); n--) {
        dc_node *node = t->nodes[n];
        if (!is_read(node)) continue;
        for (int i = 0; i < node->in_count; i++)
            if (node->op->weights >> i & 1) dc_derive_weight(t, weights, &node->in[i]);
        count_as_reader(node);
    }
}

void dc_derived_weights_refresh(const dc_derived_weights *weights) {
    for (size_t n = 0; n < weights->count; n++) {
        derived *d = weights->items[n];
        bool is_stale = !d->buffer.written_at;
        for (size_t i = 0; i < d->source_count; i++)
            is_stale |= d->sources[i]->written_at > d->buffer.written_at;
        if (is_stale && dc_plan_run(d->plan) != DC_OK) d->buffer.written_at = 0;
    }
}

void dc_derived_weights_release(dc_derived_weights *weights) {
    while (weights->count) {
        derived *d = weights->items[--weights->count], **link = &d->buffer.device->derived;
        if (--d->users) continue;
        while (*link != d) link = &(*link)->next;
        *link = d->next;
        dc_plan_free(d->plan);
        dc_buffer_free(&d->buffer);
        free(d->sources);
        free(d);
    }
    free(weights->items);
    *weights = (dc_derived_weights){0};
}
