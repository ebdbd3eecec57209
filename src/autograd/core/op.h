/* Defining an op: its launchers, and how to record its gradient. */
#ifndef DC_AUTOGRAD_CORE_OP_H
#define DC_AUTOGRAD_CORE_OP_H

#include <detc/extend.h>

#include "autograd/core/launch.h"
#include "autograd/core/tape.h"

typedef struct dc_exporter dc_exporter;
typedef struct dc_lowering dc_lowering;

typedef struct {
    const char *name;
    void (*cpu)(const dc_launch *k);
    void (*cuda)(const dc_launch *k);
    /* Optional. Called once before a node first runs, with specs but no addresses. It may choose
     * an algorithm, and returns the bytes of scratch memory that the launcher needs. */
    size_t (*prepare)(dc_launch *k);
    /* Optional. Records the gradients of the inputs that need one, given that of out[0]. */
    void (*backward)(dc_tape *t, const dc_node *node, dc_tensor *dy);
    /* In its place, where every output of floats may have a gradient: each is dc_grad(out[i]), and
     * NULL if none arrived. */
    void (*backward_many)(dc_tape *t, const dc_node *node);
    /* Optional. Restates the node in ONNX operators: see exporter.h. */
    void (*onnx)(dc_exporter *e, const dc_node *node);
    /* Optional. May give a plan's nodes to kernels that only this device has: see lowering.h. It is
     * called once for a plan, however many of its ops name it, and tells if it changed anything. */
    bool (*lower)(dc_lowering *l);
    enum { DC_LOWER_LAST, DC_LOWER_BYTES, DC_LOWER_FIRST } lower_stage; /* they count down */
    /* For each i below this, out[i] starts with the values of in[i], unless that is NULL. The
     * planner gives both one address where nothing reads the input later, and otherwise copies. */
    int carries;
    /* Every rank takes part. Each replays graphs of its own, so a plan that holds it has none. */
    bool collective;
    /* Its launcher is host code that must run every time, so a plan calls it after all the rest. */
    bool on_host;
    /* It is a program's own, so it may depend on more than its inputs and attributes. */
    bool is_custom;
    int operands; /* if set, the launcher reads only so many inputs; the rest serve the gradient */

    /* The rest is for plans of inference: see plan/rewrite.h. All are optional. */
    /* `next` is the only reader of the node's out[0]. Records one node that gives the values of
     * next->out[0] without either, and returns its result; or NULL if there is no such node. */
    dc_tensor *(*absorb)(dc_tape *t, const dc_node *node, const dc_node *next);
    unsigned weights; /* a bit for each input that is a layer's weight or bias */
} dc_op;

#ifdef DC_WITH_CUDA
#define DC_IF_CUDA(name) name
#else
#define DC_IF_CUDA(name) NULL
#endif
#define DC_KERNELS(name) .cpu = name##_cpu, .cuda = DC_IF_CUDA(name##_cuda)

struct dc_node {
    const dc_op *op;
    dc_tensor *in[DC_MAX_INPUTS], *out[DC_MAX_OUTPUTS];
    int in_count, out_count;
    const void *attrs;
    size_t attrs_size;
    const dc_node *gradient_of; /* or NULL */
    uint64_t ran_at;            /* by dc_buffer_clock, on a tape without a plan */
};

typedef struct {
    dc_tensor *items[DC_MAX_INPUTS];
    int count;
} dc_tensors;
typedef struct {
    dc_spec items[DC_MAX_OUTPUTS];
    int count;
} dc_specs;
typedef struct {
    const void *bytes;
    size_t size;
} dc_attrs;

#define DC_INPUTS(...) ((dc_tensors){{__VA_ARGS__}, DC_COUNT(((dc_tensor *[]){__VA_ARGS__}))})
#define DC_OUTPUTS(...) ((dc_specs){{__VA_ARGS__}, DC_COUNT(((dc_spec[]){__VA_ARGS__}))})
#define DC_ATTRS(variable) ((dc_attrs){&(variable), sizeof(variable)})
#define DC_NO_INPUTS ((dc_tensors){{NULL}, 0})
#define DC_NO_ATTRS ((dc_attrs){NULL, 0})

/* Each appends a node, and copies the attributes. Inputs may be NULL. Using a tensor as an input
 * is what keeps it alive until that node has run. */
dc_tensor *dc_record(dc_tape *t, const dc_op *op, dc_spec out, dc_tensors in, dc_attrs attrs);
const dc_node *dc_record_many(dc_tape *t, const dc_op *op, dc_specs out, dc_tensors in,
                              dc_attrs attrs);
/* A node whose outputs are leaves (or NULL), which it changes in place. Nodes recorded earlier see
 * the old values, and later ones the new. */
void dc_record_update(dc_tape *t, const dc_op *op, dc_tensors leaves, dc_tensors in,
                      dc_attrs attrs);

/* Queues the op's launcher for the launch's device, outside any tape. Does nothing after an error.
 */
void dc_launch_op(const dc_op *op, const dc_launch *k);

/* Whether x is a weight, or comes from weights and constants alone in a few steps. */
bool dc_is_of_weights(const dc_tensor *x);

/* For an op that works row by row: if x is sparse, so is its result y, on the same sites. It is an
 * error if another input has given y other sites. Returns y. */
dc_tensor *dc_keep_sites(dc_tape *t, const dc_op *op, dc_tensor *y, const dc_tensor *x);

/* In the order of their recording; NULL past the last. */
const dc_node *dc_tape_node(const dc_tape *t, int index);

/* Fail the context, naming the op, unless the condition holds. All return dc_tape_ok(t). */
DC_PRINTF(4) bool dc_expect(dc_tape *t, const dc_op *op, bool condition, const char *format, ...);
bool dc_expect_spec(dc_tape *t, const dc_op *op, const dc_tensor *x, dc_spec spec);
/* For what comes from outside the library, and may be NULL or of another tape. */
bool dc_expect_tensor(dc_tape *t, const dc_op *op, const dc_tensor *x);
/* A tensor of any float type; of int32; and of floats or int32. */
bool dc_expect_floats(dc_tape *t, const dc_op *op, const dc_tensor *x);
bool dc_expect_ints(dc_tape *t, const dc_op *op, const dc_tensor *x);
bool dc_expect_numbers(dc_tape *t, const dc_op *op, const dc_tensor *x);
/* A type that a program may name. */
bool dc_expect_dtype(dc_tape *t, const dc_op *op, dc_dtype dtype);
/* Its message is "A and B " and then the complaint, such as "do not broadcast". */
bool dc_expect_pair(dc_tape *t, const dc_op *op, bool fits, dc_spec a, dc_spec b,
                    const char *complaint);
/* Makes a negative axis count from the start. */
bool dc_expect_axis(dc_tape *t, const dc_op *op, const dc_tensor *x, int *axis);
/* As dc_spec_of_shape. */
bool dc_expect_shape(dc_tape *t, const dc_op *op, int rank, const int *dims, dc_spec *spec);
/* What to return after a failed expectation. */
dc_tensor *dc_placeholder(dc_tape *t);

/* Removes and returns x's gradient so far, or NULL. A gradient op that takes it as an input, and
 * adds to it, saves a pass over memory; its result then goes to dc_add_grad. */
dc_tensor *dc_take_grad(dc_tensor *x);

#endif
