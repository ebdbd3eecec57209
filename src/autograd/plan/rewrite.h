/* What the planner does first to a tape of inference, which has no gradients and changes no leaf.
 *
 * It fuses a node with the only reader of its result, where the node's op knows how. And it takes
 * out of the tape the work that prepares a layer's weight, such as laying it out or folding a
 * BatchNorm into it. The device keeps such a derived weight once for all its plans, and computes
 * it again only after the weights behind it have been written. */
#ifndef DC_AUTOGRAD_PLAN_REWRITE_H
#define DC_AUTOGRAD_PLAN_REWRITE_H

#include "autograd/core/tape.h"

/* The derived weights that one plan reads. A zeroed value is empty. */
typedef struct {
    struct dc_derived **items;
    size_t count, capacity;
} dc_derived_weights;

bool dc_is_inference(const dc_tape *t);
/* Both leave the nodes that they replace on the tape, with no readers. */
void dc_absorb_readers(dc_tape *t);
void dc_derive_weights(dc_tape *t, dc_derived_weights *weights);
/* Replaces one input, if it is made from weights alone. */
void dc_derive_weight(dc_tape *t, dc_derived_weights *weights, dc_tensor **x);

/* Queues the computing of those that are out of date. That uses the arena, and may move it. */
void dc_derived_weights_refresh(const dc_derived_weights *weights);
void dc_derived_weights_release(dc_derived_weights *weights);

#endif
