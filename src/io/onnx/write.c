/* A graph in the bytes of onnx.proto. */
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
    ATTRIBUTE_FLOAT,
    ATTRIBUTE_INT,
    ATTRIBUTE_TEXT,
    ATTRIBUTE_INTS = 8,
    ATTRIBUTE_KIND = 20
};
enum { TENSOR_DIM = 1, TENSOR_TYPE, TENSOR_NAME = 8, TENSOR_BYTES };
enum { INFO_NAME = 1, INFO_TYPE };
enum { TYPE_TENSOR = 1, TENSOR_TYPE_ELEMENT = 1, TENSOR_TYPE_SHAPE };
enum { SHAPE_DIM = 1, DIM_SIZE = 1, DIM_NAME };

/* The values of ATTRIBUTE_KIND. */
enum { KIND_FLOAT = 1, KIND_INT, KIND_TEXT, KIND_INTS = 7 };

static void write_constant(dc_proto *body, const dc_onnx_node *constant) {
    dc_proto tensor = {.ctx = body->ctx};
    for (int i = 0; i < constant->rank; i++) dc_proto_int(&tensor, TENSOR_DIM, constant->dim[i]);
    dc_proto_int(&tensor, TENSOR_TYPE, constant->type);
    dc_proto_text(&tensor, TENSOR_NAME, constant->name);
    dc_proto_bytes(&tensor, TENSOR_BYTES, constant->values, dc_onnx_size(constant));
    dc_proto_move(body, GRAPH_INITIALIZER, &tensor);
}

static void write_attribute(dc_proto *node, const dc_onnx_attribute *a) {
    dc_proto attribute = {.ctx = node->ctx};
    dc_proto_text(&attribute, ATTRIBUTE_NAME, a->name);
    const int kind = a->text      ? KIND_TEXT
                     : a->is_list ? KIND_INTS
                     : a->count   ? KIND_INT
                                  : KIND_FLOAT;
    if (kind == KIND_TEXT) dc_proto_text(&attribute, ATTRIBUTE_TEXT, a->text);
    if (kind == KIND_FLOAT) dc_proto_float(&attribute, ATTRIBUTE_FLOAT, a->number);
    for (int i = 0; i < a->count; i++)
        dc_proto_int(&attribute, a->is_list ? ATTRIBUTE_INTS : ATTRIBUTE_INT, a->ints[i]);
    dc_proto_int(&attribute, ATTRIBUTE_KIND, kind);
    dc_proto_move(node, NODE_ATTRIBUTE, &attribute);
}

static void write_node(dc_onnx_graph *g, dc_proto *body, const dc_onnx_node *n) {
    dc_proto node = {.ctx = g->ctx};
    for (int i = 0; i < n->in_count; i++) dc_proto_text(&node, NODE_INPUT, n->in[i]);
    dc_proto_text(&node, NODE_OUTPUT, n->name);
    for (int i = 1; i < n->out_count; i++) {
        const char *further = dc_pool_format(g->ctx, &g->pool, "%s.%d", n->name, i);
        if (further) dc_proto_text(&node, NODE_OUTPUT, further);
    }
    dc_proto_text(&node, NODE_NAME, n->name);
    dc_proto_text(&node, NODE_OP, n->op);
    for (const dc_onnx_attribute *a = n->attributes; a; a = a->next) write_attribute(&node, a);
    dc_proto_move(body, GRAPH_NODE, &node);
}

static dc_proto shape_from(dc_ctx *ctx, const char *text) {
    dc_proto shape = {.ctx = ctx}, dim = shape;
    while (*text) {
        size_t length = strcspn(text, ",");
        if (isdigit((unsigned char)*text))
            dc_proto_int(&dim, DIM_SIZE, strtoll(text, NULL, 10));
        else
            dc_proto_bytes(&dim, DIM_NAME, text, length);
        dc_proto_move(&shape, SHAPE_DIM, &dim);
        text += length + (text[length] == ',');
    }
    return shape;
}

static void write_port(dc_proto *body, const dc_onnx_port *port) {
    dc_proto info = {.ctx = body->ctx}, type = info, tensor = info;
    dc_proto shape = shape_from(body->ctx, port->shape);
    dc_proto_int(&tensor, TENSOR_TYPE_ELEMENT, port->node->type);
    dc_proto_move(&tensor, TENSOR_TYPE_SHAPE, &shape);
    dc_proto_move(&type, TYPE_TENSOR, &tensor);
    dc_proto_text(&info, INFO_NAME, port->node->name);
    dc_proto_move(&info, INFO_TYPE, &type);
    dc_proto_move(body, port->is_output ? GRAPH_OUTPUT : GRAPH_INPUT, &info);
}

static dc_proto body_of(dc_onnx_graph *g) {
    dc_proto body = {.ctx = g->ctx};
    dc_proto_text(&body, GRAPH_NAME, "detector");
    for (dc_onnx_node **n = dc_onnx_needed(g); n && *n; n++) {
        if ((*n)->op) write_node(g, &body, *n);
        if ((*n)->values) write_constant(&body, *n);
    }
    for (int i = 0; i < g->port_count; i++) write_port(&body, &g->ports[i]);
    return body;
}

void dc_onnx_metadata(dc_onnx_graph *g, const char *key, const char *text) {
    dc_proto entry = {.ctx = g->ctx};
    dc_proto_text(&entry, ENTRY_KEY, key);
    dc_proto_text(&entry, ENTRY_VALUE, text);
    dc_proto_move(&g->metadata, MODEL_METADATA, &entry);
}

/* The model's fields, up to where the graph's bytes start. */
static dc_proto start_model(dc_ctx *ctx, const dc_proto *body) {
    dc_proto model = {.ctx = ctx}, opset = model;
    dc_proto_int(&model, MODEL_IR, IR_VERSION);
    dc_proto_text(&model, MODEL_PRODUCER, "detc");
    dc_proto_text(&model, MODEL_PRODUCER_VERSION, dc_version());
    dc_proto_text(&opset, OPSET_DOMAIN, "");
    dc_proto_int(&opset, OPSET_VERSION, DC_ONNX_OPSET);
    dc_proto_move(&model, MODEL_OPSET, &opset);
    dc_proto_announce(&model, MODEL_GRAPH, body->size);
    return model;
}

dc_status dc_onnx_write(dc_onnx_graph *g, const char *path) {
    dc_proto body = body_of(g), start = start_model(g->ctx, &body);
    const dc_proto *parts[] = {&start, &body, &g->metadata};
    size_t size = start.size + body.size + g->metadata.size;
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
    free(body.bytes);
    return dc_ctx_status(g->ctx);
}
