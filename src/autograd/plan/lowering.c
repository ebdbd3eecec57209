#include "autograd/plan/lowering.h"

#include <string.h>

#include "autograd/core/tape_internal.h"

dc_lowering dc_lowering_of(dc_tape *t) {
    dc_ctx *ctx = t->device->ctx;
    dc_lowering l = {t, dc_pool_alloc(ctx, &t->pool, t->node_count, sizeof(dc_node *)),
                     .capacity = t->node_count};
    for (; l.nodes && l.count < t->node_count; l.count++) {
        dc_node *node = l.nodes[l.count] = t->nodes[l.count];
        if (node->op->operands) node->in_count = DC_MIN(node->in_count, node->op->operands);
    }
    return l;
}

static void copy_nodes(dc_lowering *l) {
    dc_node *copies = dc_pool_alloc(l->tape->device->ctx, &l->tape->pool, l->count, sizeof *copies);
    for (int at = 0; copies && at < l->count; at++) {
        copies[at] = *l->nodes[at];
        l->nodes[at] = &copies[at];
    }
}

bool dc_lower(dc_lowering *l) {
    enum { MOST_PASSES = 8 };
    const dc_op *passes[MOST_PASSES];
    int count = 0;
    for (int at = 0; at < l->count && count < MOST_PASSES; at++) {
        const dc_op *op = l->nodes[at]->op;
        int same = 0;
        while (same < count && passes[same]->lower != op->lower) same++;
        if (same == count && op->lower) passes[count++] = op;
    }
    if (count) copy_nodes(l);
    bool changed = false;
    for (int stage = DC_LOWER_FIRST; stage >= DC_LOWER_LAST; stage--)
        for (int i = 0; i < count && dc_tape_ok(l->tape); i++)
            if ((int)passes[i]->lower_stage == stage) changed |= passes[i]->lower(l);
    return changed;
}

static bool is_among(const dc_tensor *x, dc_tensor *const *tensors, int count) {
    for (int i = 0; i < count; i++)
        if (tensors[i] && tensors[i]->storage == x->storage) return true;
    return false;
}

static bool writes(const dc_node *node, const dc_tensor *x) {
    return is_among(x, node->out, node->out_count);
}

int dc_producer(const dc_lowering *l, const dc_tensor *x) {
    for (int at = 0; at < l->count && !x->storage->buffer; at++)
        if (writes(l->nodes[at], x)) return at;
    return -1;
}

int dc_next_reader(const dc_lowering *l, const dc_tensor *x, int at) {
    while (++at < l->count)
        if (is_among(x, l->nodes[at]->in, l->nodes[at]->in_count)) return at;
    return -1;
}

int dc_only_reader(const dc_lowering *l, const dc_tensor *x) {
    const int first = dc_next_reader(l, x, -1);
    if (first < 0 || x->storage->kept || dc_next_reader(l, x, first) >= 0) return -1;
    int reads = 0;
    for (int i = 0; i < l->nodes[first]->in_count; i++)
        reads += is_among(x, l->nodes[first]->in + i, 1);
    return reads == 1 ? first : -1;
}

bool dc_can_move_read(const dc_lowering *l, const dc_tensor *x, int from, int to) {
    for (int at = DC_MIN(from, to); x && at <= DC_MAX(from, to); at++)
        if (writes(l->nodes[at], x)) return false;
    return true;
}

dc_tensor *dc_lowering_tensor(dc_lowering *l, dc_spec spec) {
    return dc_tape_add_tensor(l->tape, spec);
}

void *dc_lowering_attrs(dc_lowering *l, dc_attrs attrs) {
    return dc_pool_copy(l->tape->device->ctx, &l->tape->pool, attrs.bytes, attrs.size);
}

static void make_room(dc_lowering *l) {
    if (l->count < l->capacity) return;
    dc_node **nodes = dc_tape_alloc(l->tape, 2 * sizeof(dc_node *) * l->count);
    if (!dc_tape_ok(l->tape)) return;
    l->nodes = memcpy(nodes, l->nodes, sizeof(dc_node *) * l->count);
    l->capacity = 2 * l->count;
}

int dc_convert_input(dc_lowering *l, int at, int input, const dc_op *op, dc_spec spec,
                     dc_attrs attrs) {
    dc_tensor **x = &l->nodes[at]->in[input], *y = dc_lowering_tensor(l, spec);
    dc_node *node = dc_tape_alloc(l->tape, sizeof *node);
    make_room(l);
    const void *kept_attrs = dc_lowering_attrs(l, attrs);
    if (!dc_tape_ok(l->tape)) return at;
    *node = (dc_node){op, {*x}, {y}, 1, 1, kept_attrs, .attrs_size = attrs.size};
    y->maker = node;
    *x = y;
    if (l->derived) dc_derive_weight(l->tape, l->derived, x);
    if (*x != y) return at;
    for (int i = l->count++; i > at; i--) l->nodes[i] = l->nodes[i - 1];
    l->nodes[at] = node;
    return at + 1;
}

void dc_replace_reads(dc_lowering *l, const dc_tensor *x, dc_tensor *y) {
    for (int at = 0; at < l->count; at++)
        for (int i = 0; i < l->nodes[at]->in_count; i++)
            if (l->nodes[at]->in[i] == x) l->nodes[at]->in[i] = y;
}

void dc_drop_node(dc_lowering *l, int at) {
    static const dc_op nothing = {.name = "nothing"};
    *l->nodes[at] = (dc_node){.op = &nothing};
}

void dc_absorb_node(dc_lowering *l, int at, int next) {
    l->nodes[at]->out[0] = l->nodes[next]->out[0];
    dc_drop_node(l, next);
}
