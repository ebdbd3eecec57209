/* An ONNX graph being built. A value is known by its name, which the graph owns. After an error
 * the functions do nothing and return "", never NULL. */
#ifndef DC_IO_ONNX_GRAPH_H
#define DC_IO_ONNX_GRAPH_H

#include "base/pool.h"
#include "io/protobuf.h"

enum { DC_ONNX_OPSET = 17, DC_ONNX_MAX_RANK = 8 };

/* ONNX's own numbers. */
typedef enum {
    DC_ONNX_F32 = 1,
    DC_ONNX_U8 = 2,
    DC_ONNX_I8 = 3,
    DC_ONNX_I32 = 6,
    DC_ONNX_I64 = 7,
    DC_ONNX_BOOL = 9,
    DC_ONNX_F16 = 10,
    DC_ONNX_F64 = 11
} dc_onnx_type;

/* A word if it has `text`; else an integer or a list of them if it has a `count`; else a float. */
typedef struct dc_onnx_attribute dc_onnx_attribute;
struct dc_onnx_attribute {
    const char *name, *text;
    const int64_t *ints;
    int count;
    bool is_list;
    float number;
    dc_onnx_attribute *next;
};

/* An operator; or, without `op`, a constant if it has `values` and else an input of the graph. */
typedef struct {
    const char *op;
    const char **in; /* "" for an optional one that is left out */
    int in_count, out_count;
    dc_onnx_attribute *attributes;
    /* The graph fills in the rest. It describes the first output, NAME; others are NAME.1 and on.
     */
    const char *name;
    int id;
    dc_onnx_type type;
    int rank, dim[DC_ONNX_MAX_RANK]; /* the rank is -1 where the shape is not known */
    void *values;
    const void *origin; /* the graph's, when the node was added */
} dc_onnx_node;

/* An input or an output. A shape is written as "height,width,3": a word is a size that varies. */
typedef struct {
    dc_onnx_node *node;
    const char *shape;
    bool is_output;
} dc_onnx_port;

typedef struct {
    dc_ctx *ctx;
    const char *scope;  /* new names start with it */
    const void *origin; /* what new nodes stand for, to whoever builds the graph; or NULL */
    dc_onnx_node **nodes;
    dc_onnx_port *ports;
    int count, port_count;
    size_t capacity, port_capacity;
    dc_proto metadata;
    dc_pool pool;
} dc_onnx_graph;

/* graph.c */

dc_onnx_graph dc_onnx_graph_new(dc_ctx *ctx);
void dc_onnx_graph_release(dc_onnx_graph *g);

/* It copies the values. Without any, they are zeros for the caller to fill in. */
const char *dc_onnx_constant(dc_onnx_graph *g, dc_onnx_type type, int rank, const int *dim,
                             const void *values);

/* A node starts as {.op = ...}, and is given its inputs in order, and its attributes. */
void dc_onnx_node_input(dc_onnx_graph *g, dc_onnx_node *node, const char *value);
void dc_onnx_node_attribute(dc_onnx_graph *g, dc_onnx_node *node, dc_onnx_attribute attribute);
void dc_onnx_node_int(dc_onnx_graph *g, dc_onnx_node *node, const char *name, int64_t value);
/* Returns its first output, which is a constant if dc_onnx_fold can work it out. */
const char *dc_onnx_add_node(dc_onnx_graph *g, const dc_onnx_node *node);
/* Concatenates along the first axis. */
const char *dc_onnx_join(dc_onnx_graph *g, const char *const *values, int count);
const char *dc_onnx_cast(dc_onnx_graph *g, const char *value, dc_onnx_type type);

void dc_onnx_input(dc_onnx_graph *g, const char *name, dc_onnx_type type, const char *shape);
void dc_onnx_output(dc_onnx_graph *g, const char *name, const char *shape, const char *value);

/* The node that makes a value, or NULL. Nodes never move. */
dc_onnx_node *dc_onnx_find(const dc_onnx_graph *g, const char *value);
/* 0 if there is no such value. */
dc_onnx_type dc_onnx_type_of(const dc_onnx_graph *g, const char *value);
/* States a value's shape, so that Shape of it becomes a constant. Returns the value. */
const char *dc_onnx_shaped(dc_onnx_graph *g, const char *value, int rank, const int *dim);
int64_t dc_onnx_int_or(const dc_onnx_node *node, const char *attribute, int64_t absent);
/* Whether the node's operator is among some words, which spaces separate. */
bool dc_onnx_is(const dc_onnx_node *node, const char *ops);
/* Of a constant: its values, and their bytes. */
int64_t dc_onnx_count(const dc_onnx_node *node);
size_t dc_onnx_size(const dc_onnx_node *node);

/* The nodes that the outputs need, each after its inputs, and then NULL. NULL after an error. */
dc_onnx_node **dc_onnx_needed(dc_onnx_graph *g);

/* fold.c: the value of a node that works on sizes, transposes a constant or does nothing; NULL
 * for any other. */
const char *dc_onnx_fold(dc_onnx_graph *g, const dc_onnx_node *node);

/* write.c */

void dc_onnx_metadata(dc_onnx_graph *g, const char *key, const char *text);
/* Writes a whole model. On failure, a file that was at `path` stays. */
dc_status dc_onnx_write(dc_onnx_graph *g, const char *path);

#endif
