/* One product usually makes q, k and v side by side. On a GPU, attention reads them where they lie,
 * and writes their gradients side by side. */
#include "autograd/ops/ops.h"
#include "autograd/plan/lowering.h"
#include "nn/attention/attention_kernels.h"

enum { PARTS = DC_ATTENTION_MASK };

static bool are_the_same(dc_tensor *const *parts, dc_tensor *const *others) {
    for (int i = 0; i < PARTS; i++)
        if (!others[i] || parts[i]->storage != others[i]->storage) return false;
    return true;
}

/* Whether the node splits, or joins, three parts whose rows are each a token's. */
static bool has_token_parts(const dc_lowering *l, int at, int attention) {
    const dc_attention_problem *p = l->nodes[attention]->attrs;
    return at >= 0 && dc_has_equal_parts(l->nodes[at], PARTS, p->heads * p->size);
}

static bool read_packed(dc_lowering *l, int at) {
    dc_node *node = l->nodes[at];
    const int from = dc_producer(l, node->in[DC_ATTENTION_Q]);
    if (!has_token_parts(l, from, at) || !are_the_same(node->in, l->nodes[from]->out) ||
        !dc_can_move_read(l, l->nodes[from]->in[0], from, at))
        return false;
    node->in[DC_ATTENTION_Q] = l->nodes[from]->in[0];
    node->in[DC_ATTENTION_K] = node->in[DC_ATTENTION_V] = NULL;
    return true;
}

static void write_packed(dc_lowering *l, int at) {
    dc_node *node = l->nodes[at];
    const int next = dc_only_reader(l, node->out[DC_ATTENTION_Q]);
    if (!has_token_parts(l, next, at) || !are_the_same(node->out, l->nodes[next]->in) ||
        dc_only_reader(l, node->out[DC_ATTENTION_K]) != next ||
        dc_only_reader(l, node->out[DC_ATTENTION_V]) != next)
        return;
    node->out[DC_ATTENTION_Q] = l->nodes[next]->out[0];
    node->out[DC_ATTENTION_K] = node->out[DC_ATTENTION_V] = NULL;
    dc_drop_node(l, next);
}

bool dc_attention_lower(dc_lowering *l) {
    bool took = false;
    for (int at = 0; at < l->count && dc_is_gpu(dc_tape_device(l->tape)); at++) {
        const bool is_grad = l->nodes[at]->op->cpu == dc_attention_grad_cpu;
        if (!(is_grad || l->nodes[at]->op->cpu == dc_attention_cpu) || !read_packed(l, at))
            continue;
        if (is_grad) write_packed(l, at);
        took = true;
    }
    return took;
}
