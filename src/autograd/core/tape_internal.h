/* The tape as the rest of src/autograd sees it. */
#ifndef DC_AUTOGRAD_CORE_TAPE_INTERNAL_H
#define DC_AUTOGRAD_CORE_TAPE_INTERNAL_H

#include "autograd/core/op.h"
#include "base/memo.h"
#include "base/pool.h"

typedef struct {
    void *data;
    size_t size;
} dc_allocation;

struct dc_tape {
    dc_device *device;
    dc_pool pool;
    dc_node **nodes;
    dc_tensor **tensors;
    size_t node_capacity, tensor_capacity;
    int node_count, tensor_count;
    dc_memo leaves; /* tensors, by the address of their buffer */
    int nodes_run;  /* by dc_tape_run */
    /* Device memory, in the order in which a step took it. The next step takes it again. */
    dc_allocation *memory, scratch;
    size_t memory_capacity, memory_used;
    const dc_node *differentiating; /* whose gradient is being recorded, or NULL */
    int backward_begins;            /* the first node of that backward pass */
    bool grad_enabled, differentiated, flushed, planned;
    dc_tensor placeholder;
    dc_node placeholder_node;
};

/* A view's node has a gradient, but nothing to run. */
static inline bool dc_is_view(const dc_node *node) {
    return !node->op->cpu && !node->op->cuda;
}

/* A tensor that no node writes yet; the placeholder after an error. */
dc_tensor *dc_tape_add_tensor(dc_tape *t, dc_spec spec);

/* Device memory that lasts until the tape is flushed or freed; NULL after an error. */
void *dc_tape_memory(dc_tape *t, size_t size);

/* Marks the leaves that the node updates as written. */
void dc_node_touch_outputs(const dc_node *node);

/* Fills in all but the addresses, and returns the size of the node's scratch memory. */
size_t dc_launch_prepare(dc_launch *k, dc_device *device, const dc_node *node);
/* Queues the node, on the addresses that its tensors have now. */
void dc_launch_node(dc_launch *k, const dc_node *node, void *scratch);

/* Ends the job if the tape has an error, and a collective op at node `first` or later: the other
 * ranks are waiting in that op. */
void dc_abandon_collectives(const dc_tape *t, int first);

#endif
