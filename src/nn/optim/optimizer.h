/* The optimiser of detectors and of programs' own networks alike. detc/nn.h says how it is used. */
#ifndef DC_NN_OPTIM_OPTIMIZER_H
#define DC_NN_OPTIM_OPTIMIZER_H

#include "nn/module/module.h"
#include "nn/optim/buckets.h"
#include "nn/optim/control_kernels.h"
#include "nn/params/update.h"

typedef struct {
    dc_update_rule rule;
    float weight_decay;
    bool
        keeps_momentum; /* SGD has its moment even at a momentum of 0, so a resume may raise that */
} dc_optimizer_options;

struct dc_optimizer {
    const dc_module *module;
    dc_optimizer_options options;
    /* These may change until it is prepared. */
    float norm_weight_decay;
    float clip_norm;  /* 0 for none */
    int accumulation; /* the batches of a step, on each rank */
    dc_average_rule average;
    size_t bucket_size;
    bool scales_loss;

    int entry_count;        /* the store's, when this was made; the next three are by index */
    bool *steps;            /* whether it steps the entry */
    dc_entry_state *states; /* until it is prepared, `decay` is a factor */
    dc_buffer counts;       /* Adam's */
    dc_buffer rate, control, loss_scale, squares;
    dc_buffer
        *square_parts; /* by index: each is a leaf, so that entries do not wait for each other */
    bool is_prepared, has_stepped, was_loaded;
    bool is_swapped; /* the entries hold the average, and the slots the values */

    dc_buckets *buckets; /* NULL where each batch's own tape holds the update */
    dc_plan *update;     /* from the buckets */
    const dc_buffer *step_monitor;
};

/* For the parameters that are within the module and train. The caller owns the result, which is
 * NULL on failure. */
dc_optimizer *dc_optimizer_new(dc_module *module, double rate, dc_optimizer_options options);
/* Collective. Fixes the settings and takes the memory that they need. The first step does so too.
 */
dc_status dc_optimizer_prepare(dc_optimizer *o);

/* Whether dc_optimizer_group would find a name. */
bool dc_module_has_match(const dc_module *m, const char *pattern);

static inline bool dc_optimizer_steps(const dc_optimizer *o, const dc_entry *e) {
    return o && e->index < o->entry_count && o->steps[e->index];
}

/* NULL if there is no optimiser, or it has no such slot for the entry. */
const dc_buffer *dc_optimizer_slot(const dc_optimizer *o, const dc_entry *e, dc_slot slot);
/* Makes the average, if there is one, equal to the values. */
void dc_optimizer_restart_average(dc_optimizer *o);
/* The same, unless it is prepared or loaded: until then, a program may still replace the values. */
void dc_optimizer_follow_values(dc_optimizer *o);
/* Exchanges the values with their average, if there is one. */
dc_status dc_optimizer_swap(dc_optimizer *o);

/* step.c */

/* With it, a value that is not finite never reaches the weights, and halts all later steps. */
typedef struct {
    dc_tensor *const *losses; /* each f32 [1] */
    int count;
    /* Monitors of this rank's batches, and of whole steps. They are one where there are no buckets.
     */
    const dc_buffer *batches, *steps;
} dc_watch;

static inline dc_spec dc_monitor_spec(int losses) {
    return DC_SPEC(DC_U8, (int)(sizeof(dc_monitor) + losses * sizeof(float)));
}

/* dc_minimize, at the rate that a tensor holds, f32 [1]. It and `watch` may be NULL. */
void dc_optimizer_minimize(dc_tape *t, dc_optimizer *o, dc_tensor *loss, dc_tensor *rate,
                           const dc_watch *watch);

#endif
