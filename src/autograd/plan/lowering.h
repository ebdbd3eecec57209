/* Giving a plan's nodes to kernels that one kind of device has, for an op's `lower`. Such a kernel
 * may do the work of several nodes. This works on copies of the nodes, after the gradients have
 * been recorded, so the new ops need neither a gradient nor an ONNX form. Nodes are known by their
 * places in the list, where -1 is none. Those that nothing needs afterwards are dropped. */
#ifndef DC_AUTOGRAD_PLAN_LOWERING_H
#define DC_AUTOGRAD_PLAN_LOWERING_H

#include "autograd/core/op.h"
#include "autograd/plan/rewrite.h"

struct dc_lowering {
    dc_tape *tape;
    dc_node **nodes; /* in the order in which they run */
    int count, capacity;
    dc_derived_weights *derived; /* NULL unless the plan is of inference */
};

/* For the planner: the list of all the tape's nodes, and the calling of their `lower`. */
dc_lowering dc_lowering_of(dc_tape *t);
bool dc_lower(dc_lowering *l);

/* The node that makes x, or the tensor that x is a view of. A leaf has none. */
int dc_producer(const dc_lowering *l, const dc_tensor *x);
/* The first node after `at` that reads x, or any view of it. */
int dc_next_reader(const dc_lowering *l, const dc_tensor *x, int at);
/* The node that reads x, if there is just one and x is not kept. */
int dc_only_reader(const dc_lowering *l, const dc_tensor *x);
/* Whether node `to` could read x in place of node `from`, and find the same values. */
bool dc_can_move_read(const dc_lowering *l, const dc_tensor *x, int from, int to);

/* For a node's further output; the placeholder after an error. */
dc_tensor *dc_lowering_tensor(dc_lowering *l, dc_spec spec);
/* Memory for a node's new attributes, which lasts as long as the plan; NULL after an error. */
void *dc_lowering_attrs(dc_lowering *l, dc_attrs attrs);
/* Makes a node read its input through one more op, which gives `spec`. That becomes a derived
 * weight if it can, and otherwise a node just before. Returns the node's place after that. */
int dc_convert_input(dc_lowering *l, int at, int input, const dc_op *op, dc_spec spec,
                     dc_attrs attrs);
/* Makes the nodes that read x read y. */
void dc_replace_reads(dc_lowering *l, const dc_tensor *x, dc_tensor *y);
/* Another node has taken over its work. */
void dc_drop_node(dc_lowering *l, int at);
/* Node `at` does the work of `next` too, and gives that result in place of its own first. */
void dc_absorb_node(dc_lowering *l, int at, int next);

#endif
