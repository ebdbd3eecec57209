#include "io/onnx/graph.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/output.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are written as they lie");

enum { IR_VERSION = 8 }; /* the one that came with the opset */

/* The field numbers of onnx.proto, a message a line. */
enum { MODEL_IR = 1, MODEL_PRODUCER, MODEL_PRODUCER_VERSION, MODEL_GRAPH = 7, MODEL_OPSET };
enum { MODEL_METADATA = 14, ENTRY_KEY = 1, ENTRY_VALUE };
enum { OPSET_DOMAIN = 1, OPSET_VERSION };
enum { GRAPH_NODE = 1, GRAPH_NAME, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT };
enum { NODE_INPUT = 1, NODE_OUTPUT, NODE_NAME, NODE_OP, NODE_ATTRIBUTE };
enum {
    ATTRIBUTE_NAME = 1,
    ATTRIBUTE_INT = 3,
    ATTRIBUTE_TEXT,
    ATTRIBUTE_INTS = 8,
    ATTRIBUTE_KIND = 20
};
enum { TENSOR_DIM = 1, TENSOR_TYPE, TENSOR_NAME = 8, TENSOR_BYTES };
enum { INFO_NAME = 1, INFO_TYPE };
enum { TYPE_TENSOR = 1, TENSOR_TYPE_ELEMENT = 1, TENSOR_TYPE_SHAPE };
enum { SHAPE_DIM = 1, DIM_SIZE = 1, DIM_NAME };

/* The values of ATTRIBUTE_KIND. */
enum { KIND_INT = 2, KIND_TEXT, KIND_INTS = 7 };

dc_onnx_graph dc_onnx_graph_new(dc_ctx *ctx) {
    dc_onnx_graph g = {.ctx = ctx, .scope = "graph", .body.ctx = ctx, .metadata.ctx = ctx};
    dc_proto_text(&g.body, GRAPH_NAME, "detector");
    return g;
}

void dc_onnx_graph_release(dc_onnx_graph *g) {
    free(g->body.bytes);
    free(g->metadata.bytes);
    dc_pool_release(&g->pool);
}

static const char *new_name(dc_onnx_graph *g, const char *kind) {
    const char *name = dc_pool_format(g->ctx, &g->pool, "%s.%s_%d", g->scope, kind, g->names++);
    return dc_ok(g->ctx) ? name : "";
}

const char *dc_onnx_constant(dc_onnx_graph *g, dc_onnx_type type, int rank, const int *dim,
                             const void *values) {
    const char *name = new_name(g, "constant");
    dc_proto tensor = {.ctx = g->ctx};
    size_t size = type == DC_ONNX_F32 ? sizeof(float) : sizeof(int64_t);
    for (int i = 0; i < rank; i++) {
        dc_proto_int(&tensor, TENSOR_DIM, dim[i]);
        size *= dim[i];
    }
    dc_proto_int(&tensor, TENSOR_TYPE, type);
    dc_proto_text(&tensor, TENSOR_NAME, name);
    dc_proto_bytes(&tensor, TENSOR_BYTES, values, size);
    dc_proto_move(&g->body, GRAPH_INITIALIZER, &tensor);
    return name;
}

void dc_onnx_node_input(dc_proto *node, const char *value) {
    dc_proto_text(node, NODE_INPUT, value);
}

static void add_attribute(dc_proto *node, dc_proto *attribute, const char *name, int kind) {
    dc_proto_text(attribute, ATTRIBUTE_NAME, name);
    dc_proto_int(attribute, ATTRIBUTE_KIND, kind);
    dc_proto_move(node, NODE_ATTRIBUTE, attribute);
}

void dc_onnx_node_int(dc_proto *node, const char *name, int64_t value) {
    dc_proto attribute = {.ctx = node->ctx};
    dc_proto_int(&attribute, ATTRIBUTE_INT, value);
    add_attribute(node, &attribute, name, KIND_INT);
}

void dc_onnx_node_ints(dc_proto *node, const char *name, const int64_t *values, int count) {
    dc_proto attribute = {.ctx = node->ctx};
    for (int i = 0; i < count; i++) dc_proto_int(&attribute, ATTRIBUTE_INTS, values[i]);
    add_attribute(node, &attribute, name, KIND_INTS);
}

void dc_onnx_node_text(dc_proto *node, const char *name, const char *text) {
    dc_proto attribute = {.ctx = node->ctx};
    dc_proto_text(&attribute, ATTRIBUTE_TEXT, text);
    add_attribute(node, &attribute, name, KIND_TEXT);
}

static void add_named_node(dc_onnx_graph *g, dc_proto *node, const char *op, const char *name,
                           int outputs) {
    dc_proto_text(node, NODE_OUTPUT, name);
    for (int i = 1; i < outputs; i++) {
        const char *further = dc_pool_format(g->ctx, &g->pool, "%s.%d", name, i);
        if (further) dc_proto_text(node, NODE_OUTPUT, further);
    }
    dc_proto_text(node, NODE_NAME, name);
    dc_proto_text(node, NODE_OP, op);
    dc_proto_move(&g->body, GRAPH_NODE, node);
}

const char *dc_onnx_add_node(dc_onnx_graph *g, dc_proto *node, const char *op, int outputs) {
    const char *name = new_name(g, op);
    add_named_node(g, node, op, name, outputs);
    return name;
}

const char *dc_onnx_join(dc_onnx_graph *g, const char *const *values, int count) {
    dc_proto node = {.ctx = g->ctx};
    for (int i = 0; i < count; i++) dc_onnx_node_input(&node, values[i]);
    dc_onnx_node_int(&node, "axis", 0);
    return dc_onnx_add_node(g, &node, "Concat", 1);
}

static dc_proto shape_from(dc_ctx *ctx, const char *text) {
    dc_proto shape = {.ctx = ctx}, dim = shape;
    while (*text) {
        size_t length = strcspn(text, ",");
        if (isdigit((unsigned char)*text))
            dc_proto_int(&dim, DIM_SIZE, strtol(text, NULL, 10));
        else
            dc_proto_bytes(&dim, DIM_NAME, text, length);
        dc_proto_move(&shape, SHAPE_DIM, &dim);
        text += length + (text[length] == ',');
    }
    return shape;
}

static void declare(dc_onnx_graph *g, int field, const char *name, dc_onnx_type element,
                    const char *shape_text) {
    dc_proto info = {.ctx = g->ctx}, type = info, tensor = info;
    dc_proto shape = shape_from(g->ctx, shape_text);
    dc_proto_int(&tensor, TENSOR_TYPE_ELEMENT, element);
    dc_proto_move(&tensor, TENSOR_TYPE_SHAPE, &shape);
    dc_proto_move(&type, TYPE_TENSOR, &tensor);
    dc_proto_text(&info, INFO_NAME, name);
    dc_proto_move(&info, INFO_TYPE, &type);
    dc_proto_move(&g->body, field, &info);
}

void dc_onnx_input(dc_onnx_graph *g, const char *name, dc_onnx_type type, const char *shape) {
    declare(g, GRAPH_INPUT, name, type, shape);
}

void dc_onnx_output(dc_onnx_graph *g, const char *name, dc_onnx_type type, const char *shape,
                    const char *value) {
    dc_proto node = {.ctx = g->ctx};
    dc_onnx_node_input(&node, value);
    add_named_node(g, &node, "Identity", name, 1);
    declare(g, GRAPH_OUTPUT, name, type, shape);
}

void dc_onnx_metadata(dc_onnx_graph *g, const char *key, const char *text) {
    dc_proto entry = {.ctx = g->ctx};
    dc_proto_text(&entry, ENTRY_KEY, key);
    dc_proto_text(&entry, ENTRY_VALUE, text);
    dc_proto_move(&g->metadata, MODEL_METADATA, &entry);
}

/* The model's fields, up to where the graph's bytes start. */
static dc_proto start_model(const dc_onnx_graph *g) {
    dc_proto model = {.ctx = g->ctx}, opset = model;
    dc_proto_int(&model, MODEL_IR, IR_VERSION);
    dc_proto_text(&model, MODEL_PRODUCER, "detc");
    dc_proto_text(&model, MODEL_PRODUCER_VERSION, dc_version());
    dc_proto_text(&opset, OPSET_DOMAIN, "");
    dc_proto_int(&opset, OPSET_VERSION, DC_ONNX_OPSET);
    dc_proto_move(&model, MODEL_OPSET, &opset);
    dc_proto_announce(&model, MODEL_GRAPH, g->body.size);
    return model;
}

dc_status dc_onnx_write(dc_onnx_graph *g, const char *path) {
    dc_proto start = start_model(g);
    const dc_proto *parts[] = {&start, &g->body, &g->metadata};
    size_t size = start.size + g->body.size + g->metadata.size;
    if (size > INT32_MAX)
        dc_fail(g->ctx, DC_ERR_DATA, "%s: the model takes %zu MiB, and an ONNX file holds 2048",
                path, size >> 20);
    dc_output output;
    if (dc_ok(g->ctx) && dc_output_open(g->ctx, &output, path) == DC_OK) {
        for (int i = 0; i < DC_COUNT(parts); i++)
            if (parts[i]->size) fwrite(parts[i]->bytes, 1, parts[i]->size, output.stream);
        dc_output_close(g->ctx, &output);
    }
    free(start.bytes);
    return dc_ctx_status(g->ctx);
}
