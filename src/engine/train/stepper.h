/* The training step: losses, gradients and the update of a model, as one plan for each size. */
#ifndef DC_ENGINE_TRAIN_STEPPER_H
#define DC_ENGINE_TRAIN_STEPPER_H

#include "engine/run/runner.h"
#include "engine/setup/setup.h"

typedef struct dc_stepper dc_stepper;

/* Collective. Makes the optimiser that the config asks for, and reserves the memory for
 * the largest batch that the selection can make. The caller owns the result, which is NULL on
 * failure. */
dc_stepper *dc_stepper_new(const dc_setup *setup, const dc_dataset *set,
                           const dc_selection *selection);
/* Accepts NULL. */
void dc_stepper_free(dc_stepper *stepper);

dc_optimizer *dc_stepper_optimizer(const dc_stepper *stepper);

/* Collective. Queues a batch. A step is grad_accum batches on each rank, and the last of them
 * updates the weights. */
dc_status dc_stepper_step(dc_stepper *stepper, dc_batch batch, double rate);

/* Sums over steps, of each step's mean over all its batches. The stepper owns the arrays, and the
 * next call for sums changes them. */
typedef struct {
    int steps, count;
    const char *const *name;
    const double *sum;
    /* NULL, or what was not finite in the last of those steps: a loss's name, or "a gradient".
     * That value did not reach the weights, and later steps have not touched them. */
    const char *fault;
    int faulty_batch; /* of this rank's in that step; -1 if the fault arose in none of them */
} dc_loss_sums;

/* Waits, and returns the sums since they were last taken. Every rank gets the same, and a fault at
 * the same step. */
dc_loss_sums dc_stepper_check_losses(dc_stepper *stepper);
/* The same, and the next sums start from here. */
dc_loss_sums dc_stepper_take_losses(dc_stepper *stepper);

#endif
