/* Working out sizes while a graph is built. Some runtimes take a shape only as a constant, and a
 * weight only as it is stored. */
#include "io/onnx/graph.h"

#include <string.h>

enum { MOST_SIZES = 32 };

/* An int64 constant: one number, or a short list. */
typedef struct {
    int rank, count;
    int64_t at[MOST_SIZES];
} sizes;

static bool read_sizes(const dc_onnx_graph *g, const char *value, sizes *s) {
    const dc_onnx_node *c = dc_onnx_find(g, value);
    if (!c || !c->values || c->type != DC_ONNX_I64 || c->rank > 1 || dc_onnx_count(c) > MOST_SIZES)
        return false;
    *s = (sizes){.rank = c->rank, .count = (int)dc_onnx_count(c)};
    memcpy(s->at, c->values, dc_onnx_size(c));
    return true;
}

static bool measure(const dc_onnx_graph *g, const dc_onnx_node *node, sizes *y) {
    const dc_onnx_node *x = dc_onnx_find(g, node->in[0]);
    if (!x || x->rank < 0 || strcmp(x->name, node->in[0]) != 0) return false;
    const int64_t start = dc_onnx_int_or(node, "start", 0);
    const int64_t end = dc_onnx_int_or(node, "end", x->rank);
    if (start < 0 || end < 0 || end > x->rank) return false;
    *y = (sizes){.rank = 1};
    for (int64_t i = start; i < end; i++) y->at[y->count++] = x->dim[i];
    return true;
}

static bool concatenate(sizes *a, const sizes *b) {
    if (a->count + b->count > MOST_SIZES) return false;
    for (int i = 0; i < b->count; i++) a->at[a->count++] = b->at[i];
    return true;
}

static bool gather(sizes *a, const sizes *index) {
    sizes y = *index;
    for (int i = 0; i < y.count; i++) {
        if (y.at[i] < 0 || y.at[i] >= a->count) return false;
        y.at[i] = a->at[y.at[i]];
    }
    *a = y;
    return true;
}

/* Makes `a` the result, if the node is one of these. */
static bool combine(const dc_onnx_node *node, sizes *a, const sizes *b) {
    if (dc_onnx_is(node, "Concat")) return concatenate(a, b);
    if (dc_onnx_is(node, "Gather")) return gather(a, b);
    if (!dc_onnx_is(node, "Add Sub Mul Min") || (a->count != b->count && b->count != 1))
        return false;
    a->rank = DC_MAX(a->rank, b->rank);
    for (int i = 0; i < a->count; i++) {
        const int64_t x = a->at[i], y = b->at[i % b->count];
        if (DC_MAX(x, y) > INT32_MAX || DC_MIN(x, y) < INT32_MIN) return false;
        a->at[i] = dc_onnx_is(node, "Add")   ? x + y
                   : dc_onnx_is(node, "Sub") ? x - y
                   : dc_onnx_is(node, "Mul") ? x * y
                                             : DC_MIN(x, y);
    }
    return true;
}

static bool work_out(const dc_onnx_graph *g, const dc_onnx_node *node, sizes *y) {
    if (dc_onnx_is(node, "Shape")) return measure(g, node, y);
    if (!read_sizes(g, node->in[0], y)) return false;
    if (dc_onnx_is(node, "Squeeze") && y->count == 1) {
        y->rank = 0;
        return true;
    }
    sizes next;
    for (int i = 1; i < node->in_count; i++)
        if (!read_sizes(g, node->in[i], &next) || !combine(node, y, &next)) return false;
    return node->in_count > 1 || dc_onnx_is(node, "Concat");
}

static const char *as_floats(dc_onnx_graph *g, const sizes *x) {
    float y[MOST_SIZES];
    for (int i = 0; i < x->count; i++) y[i] = (float)x->at[i];
    return dc_onnx_constant(g, DC_ONNX_F32, x->rank, &x->count, y);
}

static const char *transposed(dc_onnx_graph *g, const dc_onnx_node *x) {
    const int64_t rows = x->dim[0], columns = x->dim[1];
    const char *name = dc_onnx_constant(g, DC_ONNX_F32, 2, (int[]){x->dim[1], x->dim[0]}, NULL);
    const dc_onnx_node *y = dc_onnx_find(g, name);
    for (int64_t i = 0; y && i < rows * columns; i++)
        ((float *)y->values)[i % columns * rows + i / columns] = ((const float *)x->values)[i];
    return name;
}

static bool pads_nothing(const dc_onnx_graph *g, const dc_onnx_node *node) {
    sizes pads;
    if (!dc_onnx_is(node, "Pad") || node->in_count < 2 || !read_sizes(g, node->in[1], &pads))
        return false;
    for (int i = 0; i < pads.count; i++)
        if (pads.at[i]) return false;
    return true;
}

const char *dc_onnx_fold(dc_onnx_graph *g, const dc_onnx_node *node) {
    const dc_onnx_node *x = dc_onnx_find(g, node->in[0]);
    const int64_t cast = dc_onnx_is(node, "Cast") ? dc_onnx_int_or(node, "to", 0) : 0;
    sizes y;
    if ((cast && cast == dc_onnx_type_of(g, node->in[0])) || pads_nothing(g, node))
        return node->in[0];
    if (cast == DC_ONNX_F32 && read_sizes(g, node->in[0], &y)) return as_floats(g, &y);
    if (dc_onnx_is(node, "Transpose") && dc_onnx_int_or(node, "perm", 1) == 1 && x && x->values &&
        x->rank == 2 && x->type == DC_ONNX_F32)
        return transposed(g, x);
    return work_out(g, node, &y) ? dc_onnx_constant(g, DC_ONNX_I64, y.rank, &y.count, y.at) : NULL;
}
