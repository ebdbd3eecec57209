/* One-to-one matching of true boxes with queries, at the least total cost. Each of N images has G
 * problems, such as one for each decoder layer, with room for T true boxes and Q queries. */
#ifndef DC_CVOPS_ASSIGN_HUNGARIAN_H
#define DC_CVOPS_ASSIGN_HUNGARIAN_H

#include "cvops/types.h"

/* Each holds -1 where there is no partner. */
typedef struct {
    dc_tensor *query; /* i32 [N,G,T]: that of each true box */
    dc_tensor *truth; /* i32 [N,G,Q]: that of each query */
} dc_pairs;

/* Exact, as scipy's linear_sum_assignment is. `cost` is f32 [N,G,T,Q], of whose rows an image uses
 * the first `count`, i32 [N]. It makes min(count, Q) pairs. A cost that is not finite counts as the
 * largest float. Both devices choose the same among equally good matchings. */
dc_pairs dc_linear_assignment(dc_tape *t, dc_tensor *cost, dc_tensor *count);

typedef struct {
    float label, l1, giou;
} dc_cost_weights;

/* The weighted sum of three costs, f32 [N,G,T,Q]: the query's entry in `label_cost`, f32 [N,G,Q,C],
 * for the true label; the L1 distance of the centres and sides; and minus the generalised IoU.
 * `boxes` is f32 [N,G,Q,4], as centres and sides in the units of `truth`. No gradient passes. */
dc_tensor *dc_pairing_cost(dc_tape *t, dc_tensor *label_cost, dc_tensor *boxes, dc_boxes truth,
                           dc_cost_weights weights);

#endif
