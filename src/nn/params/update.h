/* Changing an entry. One pass over its values steps them, averages them and remakes their compute
 * copy, with those of the parts that are fused to it. */
#ifndef DC_NN_PARAMS_UPDATE_H
#define DC_NN_PARAMS_UPDATE_H

#include "nn/params/parameters.h"
#include "nn/params/update_rule.h"

/* An optimiser's state for one entry. A slot that it has no use for is zeroed. */
typedef struct {
    dc_buffer slots[DC_SLOTS];
    dc_group group;
} dc_entry_state;

/* The gradients of dc_entry_tensor of an entry, in any float type, and of its fused bias, in f32.
 */
typedef struct {
    dc_tensor *own, *bias;
} dc_entry_grads;

typedef struct {
    dc_update_rule rule;
    const dc_entry_state *states; /* by the entries' indices */
    dc_tensor *control;           /* a dc_step_control */
    dc_tensor *counts;            /* a dc_adam_count for each entry, or NULL for SGD */
    /* Or NULL. A gradient that is not finite is then reported to this dc_monitor, and not used. */
    dc_tensor *monitor;
} dc_update;

/* These take any entry but a fused part, which goes with its weight. */
void dc_entry_update(dc_tape *t, const dc_entry *e, const dc_update *update, dc_entry_grads grads);
/* Sets the leaf `squares`, f32 [dc_entry_rows(e)], to values that add up to the sum of the squares
 * of the gradients of the master copies. */
void dc_entry_square_grads(dc_tape *t, const dc_entry *e, dc_entry_grads grads, dc_tensor *squares);
int dc_entry_rows(const dc_entry *e);

/* Records the making of the compute copy. It passes over a fused part, and an entry with none. */
void dc_entry_refresh(dc_tape *t, const dc_entry *e);

#endif
