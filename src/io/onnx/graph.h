/* An ONNX graph being written. A value is known by its name, which the graph owns. After an error
 * the functions do nothing and return "", never NULL. */
#ifndef DC_IO_ONNX_GRAPH_H
#define DC_IO_ONNX_GRAPH_H

#include "base/pool.h"
#include "io/protobuf.h"

enum { DC_ONNX_OPSET = 17 };

/* ONNX's own numbers. */
typedef enum {
    DC_ONNX_F32 = 1,
    DC_ONNX_U8 = 2,
    DC_ONNX_I32 = 6,
    DC_ONNX_I64 = 7,
    DC_ONNX_F64 = 11
} dc_onnx_type;

typedef struct {
    dc_ctx *ctx;
    const char *scope; /* new names start with it */
    int names;
    dc_proto body, metadata;
    dc_pool pool;
} dc_onnx_graph;

dc_onnx_graph dc_onnx_graph_new(dc_ctx *ctx);
void dc_onnx_graph_release(dc_onnx_graph *g);

/* Of DC_ONNX_F32 or DC_ONNX_I64 values, which it copies. */
const char *dc_onnx_constant(dc_onnx_graph *g, dc_onnx_type type, int rank, const int *dim,
                             const void *values);

/* A node is built in a message of its own: its inputs in order, and its attributes. */
void dc_onnx_node_input(dc_proto *node, const char *value);
void dc_onnx_node_int(dc_proto *node, const char *name, int64_t value);
void dc_onnx_node_ints(dc_proto *node, const char *name, const int64_t *values, int count);
void dc_onnx_node_text(dc_proto *node, const char *name, const char *text);
/* Moves the node into the graph. Returns its first output, NAME; others are NAME.1 and so on. */
const char *dc_onnx_add_node(dc_onnx_graph *g, dc_proto *node, const char *op, int outputs);
/* Concatenates along the first axis. */
const char *dc_onnx_join(dc_onnx_graph *g, const char *const *values, int count);

/* A shape is written as "height,width,3": a word stands for a size that varies. */
void dc_onnx_input(dc_onnx_graph *g, const char *name, dc_onnx_type type, const char *shape);
void dc_onnx_output(dc_onnx_graph *g, const char *name, dc_onnx_type type, const char *shape,
                    const char *value);
void dc_onnx_metadata(dc_onnx_graph *g, const char *key, const char *text);

/* Writes a whole model. On failure, a file that was at `path` stays. */
dc_status dc_onnx_write(dc_onnx_graph *g, const char *path);

#endif
