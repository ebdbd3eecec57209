/* A detector on one batch of the first three images of its training split, beside the values that
 * another program computed for it. The fixture frees all that these make. */
#ifndef DC_TESTS_MODELS_TRIAL_H
#define DC_TESTS_MODELS_TRIAL_H

#include "support/tensors.h"

#include "engine/infer/inference.h"
#include "engine/train/stepper.h"

typedef struct {
    dc_setup *setup;
    dc_dataset *set;
    dc_loader *loader;
    dc_batch batch;
    dc_weight_file *expected;
} trial;

/* Takes the setup. Its model is built anew on a device of our own, as a config cannot make the CPU
 * round. */
trial *trial_start(dc_setup *setup, dc_precision precision, const char *expected);
/* NULL if there is no such tensor. */
float *trial_expected(const trial *r, const char *name);

dc_stepper *trial_stepper(const trial *r);
dc_loss_sums trial_step(const trial *r, dc_stepper *stepper, dc_batch batch);
void trial_expect_losses(const trial *r, dc_loss_sums sums, int count, double tolerance);
/* After one step of plain SGD, whose momentum is then the gradient. `theirs` has one in every
 * `stride` of the values. */
void trial_expect_gradient(const dc_optimizer *o, const dc_parameter *p, const float *theirs,
                           int stride);

/* Each image must have `count` detections. */
dc_predictions trial_detect(const trial *r, int count);

#endif
