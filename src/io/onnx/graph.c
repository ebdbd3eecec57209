#include "io/onnx/graph.h"

#include <stdlib.h>
#include <string.h>

dc_onnx_graph dc_onnx_graph_new(dc_ctx *ctx) {
    return (dc_onnx_graph){.ctx = ctx, .scope = "graph", .metadata.ctx = ctx};
}

void dc_onnx_graph_release(dc_onnx_graph *g) {
    free(g->nodes);
    free(g->ports);
    free(g->metadata.bytes);
    dc_pool_release(&g->pool);
}

/* Looking at nodes */

/* A name ends with its node's place, unless it is a port's. */
dc_onnx_node *dc_onnx_find(const dc_onnx_graph *g, const char *value) {
    const char *mark = strrchr(value, '_');
    long id = mark ? strtol(mark + 1, NULL, 10) : -1;
    if (id >= 0 && id < g->count) return g->nodes[id];
    for (int i = 0; i < g->port_count; i++)
        if (strcmp(g->ports[i].node->name, value) == 0) return g->ports[i].node;
    return NULL;
}

bool dc_onnx_is(const dc_onnx_node *node, const char *ops) {
    while (node->op && *ops) {
        size_t length = strcspn(ops, " ");
        if (strncmp(node->op, ops, length) == 0 && !node->op[length]) return true;
        ops += length + (ops[length] == ' ');
    }
    return false;
}

dc_onnx_type dc_onnx_type_of(const dc_onnx_graph *g, const char *value) {
    const dc_onnx_node *node = dc_onnx_find(g, value);
    if (!node) return 0;
    return dc_onnx_is(node, "TopK") && strcmp(value, node->name) != 0 ? DC_ONNX_I64 : node->type;
}

int64_t dc_onnx_int_or(const dc_onnx_node *node, const char *attribute, int64_t absent) {
    for (const dc_onnx_attribute *a = node->attributes; a; a = a->next)
        if (a->count && strcmp(a->name, attribute) == 0) return a->ints[0];
    return absent;
}

int64_t dc_onnx_count(const dc_onnx_node *node) {
    int64_t count = 1;
    for (int i = 0; i < node->rank; i++) count *= node->dim[i];
    return count;
}

size_t dc_onnx_size(const dc_onnx_node *node) {
    static const size_t sizes[] = {
        [DC_ONNX_F32] = 4, [DC_ONNX_U8] = 1,   [DC_ONNX_I8] = 1,  [DC_ONNX_I32] = 4,
        [DC_ONNX_I64] = 8, [DC_ONNX_BOOL] = 1, [DC_ONNX_F16] = 2, [DC_ONNX_F64] = 8};
    return dc_onnx_count(node) * sizes[node->type];
}

static dc_onnx_type result_type(const dc_onnx_graph *g, const dc_onnx_node *node) {
    if (dc_onnx_is(node, "Cast")) return (dc_onnx_type)dc_onnx_int_or(node, "to", 0);
    if (dc_onnx_is(node, "Equal Greater GreaterOrEqual Less LessOrEqual IsInf IsNaN"))
        return DC_ONNX_BOOL;
    if (dc_onnx_is(node, "Shape Size ArgMax ArgMin NonZero NonMaxSuppression")) return DC_ONNX_I64;
    if (dc_onnx_is(node, "ConstantOfShape DequantizeLinear")) return DC_ONNX_F32;
    if (dc_onnx_is(node, "QuantizeLinear")) return DC_ONNX_I8;
    return dc_onnx_type_of(g, node->in[dc_onnx_is(node, "Where") ? node->in_count - 1 : 0]);
}

/* Adding nodes */

/* NULL after an error. */
static dc_onnx_node *append(dc_onnx_graph *g, dc_onnx_node node) {
    if (!dc_ok(g->ctx) ||
        !dc_grow(g->ctx, &g->nodes, &g->capacity, g->count + 1, sizeof(dc_onnx_node *)))
        return NULL;
    node.id = g->count;
    node.origin = g->origin;
    if (!node.name)
        node.name = dc_pool_format(g->ctx, &g->pool, "%s.%s_%d", g->scope,
                                   node.op ? node.op : "constant", node.id);
    dc_onnx_node *kept = dc_pool_copy(g->ctx, &g->pool, &node, sizeof node);
    if (!dc_ok(g->ctx)) return NULL;
    return g->nodes[g->count++] = kept;
}

static const char *name_of(const dc_onnx_node *node) {
    return node ? node->name : "";
}

static void set_shape(dc_onnx_node *node, int rank, const int *dim) {
    node->rank = rank;
    for (int i = 0; i < rank; i++) node->dim[i] = dim[i];
}

const char *dc_onnx_constant(dc_onnx_graph *g, dc_onnx_type type, int rank, const int *dim,
                             const void *values) {
    if (!dc_ok(g->ctx)) return "";
    dc_onnx_node node = {.type = type};
    set_shape(&node, rank, dim);
    node.values = dc_pool_alloc(g->ctx, &g->pool, DC_MAX(dc_onnx_size(&node), 1), 1);
    if (node.values && values) memcpy(node.values, values, dc_onnx_size(&node));
    return name_of(append(g, node));
}

const char *dc_onnx_shaped(dc_onnx_graph *g, const char *value, int rank, const int *dim) {
    dc_onnx_node *node = dc_onnx_find(g, value);
    if (node && node->rank < 0 && strcmp(node->name, value) == 0) set_shape(node, rank, dim);
    return value;
}

/* The list has room for the next power of two. */
void dc_onnx_node_input(dc_onnx_graph *g, dc_onnx_node *node, const char *value) {
    const int count = node->in_count;
    if ((count & (count - 1)) == 0) {
        const char **in = dc_pool_alloc(g->ctx, &g->pool, DC_MAX(2 * count, 1), sizeof *in);
        for (int i = 0; in && i < count; i++) in[i] = node->in[i];
        node->in = in;
    }
    if (node->in && dc_ok(g->ctx)) node->in[node->in_count++] = value;
}

void dc_onnx_node_attribute(dc_onnx_graph *g, dc_onnx_node *node, dc_onnx_attribute attribute) {
    if (attribute.count)
        attribute.ints =
            dc_pool_copy(g->ctx, &g->pool, attribute.ints, attribute.count * sizeof(int64_t));
    attribute.next = node->attributes;
    dc_onnx_attribute *kept = dc_pool_copy(g->ctx, &g->pool, &attribute, sizeof attribute);
    if (dc_ok(g->ctx)) node->attributes = kept;
}

void dc_onnx_node_int(dc_onnx_graph *g, dc_onnx_node *node, const char *name, int64_t value) {
    dc_onnx_node_attribute(g, node, (dc_onnx_attribute){name, .ints = &value, .count = 1});
}

static dc_onnx_node *append_operator(dc_onnx_graph *g, dc_onnx_node node) {
    if (!node.in || !dc_ok(g->ctx)) return NULL;
    node.type = result_type(g, &node);
    node.rank = -1;
    return append(g, node);
}

const char *dc_onnx_add_node(dc_onnx_graph *g, const dc_onnx_node *node) {
    const char *folded = dc_ok(g->ctx) ? dc_onnx_fold(g, node) : "";
    return folded ? folded : name_of(append_operator(g, *node));
}

const char *dc_onnx_join(dc_onnx_graph *g, const char *const *values, int count) {
    dc_onnx_node node = {.op = "Concat"};
    for (int i = 0; i < count; i++) dc_onnx_node_input(g, &node, values[i]);
    dc_onnx_node_int(g, &node, "axis", 0);
    return dc_onnx_add_node(g, &node);
}

const char *dc_onnx_cast(dc_onnx_graph *g, const char *value, dc_onnx_type type) {
    dc_onnx_node node = {.op = "Cast"};
    dc_onnx_node_input(g, &node, value);
    dc_onnx_node_int(g, &node, "to", type);
    return dc_onnx_add_node(g, &node);
}

static void add_port(dc_onnx_graph *g, dc_onnx_node *node, const char *shape, bool is_output) {
    shape = dc_pool_format(g->ctx, &g->pool, "%s", shape);
    if (node && shape &&
        dc_grow(g->ctx, &g->ports, &g->port_capacity, g->port_count + 1, sizeof *g->ports))
        g->ports[g->port_count++] = (dc_onnx_port){node, shape, is_output};
}

void dc_onnx_input(dc_onnx_graph *g, const char *name, dc_onnx_type type, const char *shape) {
    add_port(g, append(g, (dc_onnx_node){.name = name, .type = type, .rank = -1}), shape, false);
}

/* The last node gives the output its name. TensorRT allows a uint8 no other reader. */
void dc_onnx_output(dc_onnx_graph *g, const char *name, const char *shape, const char *value) {
    const dc_onnx_node *maker = dc_onnx_find(g, value);
    dc_onnx_node node = {.op = "Identity"};
    if (maker && dc_onnx_is(maker, "Cast"))
        node = *maker;
    else
        dc_onnx_node_input(g, &node, value);
    node.name = name;
    add_port(g, append_operator(g, node), shape, true);
}

/* Ordering them */

typedef struct {
    dc_onnx_node *node;
    int inputs_seen;
} visit;

/* A search in depth with a stack of its own, since Soft-NMS makes chains of thousands of nodes. */
dc_onnx_node **dc_onnx_needed(dc_onnx_graph *g) {
    dc_onnx_node **order = dc_pool_alloc(g->ctx, &g->pool, g->count + 1, sizeof(dc_onnx_node *));
    visit *stack = dc_pool_alloc(g->ctx, &g->pool, g->count + 1, sizeof *stack);
    bool *seen = dc_pool_alloc(g->ctx, &g->pool, g->count + 1, sizeof *seen);
    int count = 0, depth = 0;
    for (int i = 0; i < g->port_count && dc_ok(g->ctx); i++) {
        if (g->ports[i].is_output) stack[depth++] = (visit){g->ports[i].node, 0};
        while (depth) {
            visit *top = &stack[depth - 1];
            if (top->inputs_seen == top->node->in_count) {
                order[count++] = stack[--depth].node;
                continue;
            }
            const char *value = top->node->in[top->inputs_seen++];
            dc_onnx_node *input = dc_onnx_find(g, value);
            if (!input && *value)
                dc_fail(g->ctx, DC_ERR_USAGE, "the ONNX node %s reads %s, which nothing makes",
                        top->node->name, value);
            if (!input || seen[input->id]) continue;
            seen[input->id] = true;
            stack[depth++] = (visit){input, 0};
        }
    }
    return dc_ok(g->ctx) ? order : NULL;
}
