/* The arithmetic of an optimiser's step, written once for the CPU and the GPU, and the state on the
 * device that steers it. */
#ifndef DC_NN_PARAMS_UPDATE_RULE_H
#define DC_NN_PARAMS_UPDATE_RULE_H

#include <math.h>
#include <stdint.h>

#include "base/macros.h"

/* BatchNorm's, as in PyTorch. */
#define DC_NORM_EPSILON 1e-5f
#define DC_NORM_MOMENTUM 0.1

/* Adam adds its weight decay to the gradient, as SGD does. */
typedef enum { DC_SGD, DC_ADAMW, DC_ADAM } dc_optimizer_kind;

typedef struct {
    dc_optimizer_kind kind;
    float momentum;   /* Adam's beta1 too */
    float beta2, eps; /* Adam's */
} dc_update_rule;

/* An entry's share of the optimiser's rate, and its weight decay. */
typedef struct {
    float rate_factor, decay;
} dc_group;

/* What an optimiser keeps for each entry, in the entry's shape. */
typedef enum { DC_FIRST_MOMENT, DC_SECOND_MOMENT, DC_AVERAGE, DC_SLOTS } dc_slot;

/* What all the updates of one step read. A plan cannot change a kernel's arguments. */
typedef struct {
    float rate;
    float grad_factor;   /* undoes the loss's scale, and clips */
    float average_share; /* of the new values */
    int32_t skips;       /* the step changes nothing */
    int32_t overflowed;  /* a scaled gradient is not finite */
    int32_t steps;       /* that have been taken */
    int32_t calm_steps;  /* since the loss's scale last changed */
} dc_step_control;

/* Each entry counts its own steps, since a gradient may not reach it every time. The count is a
 * float, as PyTorch's is. The corrections are for step n: 1 - beta1^n and sqrt(1 - beta2^n). */
typedef struct {
    float steps, first_correction, second_correction;
} dc_adam_count;

/* What training steps leave on the device for the host to read now and then. A float follows it for
 * each loss: its sum. Once a fault is set, nothing here changes and no step touches the weights. */
typedef struct {
    int32_t steps;    /* those in the sums; with a fault, the last of them had it */
    int32_t bad_loss; /* 1 + the first term that was not finite */
    int32_t
        bad_gradient; /* kernels write it, and only to 1, so they need not wait for each other */
    int32_t halted;   /* as the step began, so that all its updates see the same */
} dc_monitor;

DC_HOST_DEVICE float *dc_monitor_sums(dc_monitor *m) {
    return (float *)(m + 1);
}

typedef struct {
    float value, first, second; /* with its moments */
} dc_trained;

DC_HOST_DEVICE dc_trained dc_descend(const dc_update_rule *rule, float rate, float decay,
                                     dc_adam_count count, dc_trained x, float grad) {
    if (rule->kind != DC_ADAMW) grad += decay * x.value;
    if (rule->kind == DC_SGD) {
        x.first = rule->momentum * x.first + grad;
        x.value -= rate * x.first;
        return x;
    }
    x.first += (1 - rule->momentum) * (grad - x.first);
    x.second += (1 - rule->beta2) * (grad * grad - x.second);
    if (rule->kind == DC_ADAMW) x.value -= rate * decay * x.value;
    x.value -= rate / count.first_correction * x.first /
               (sqrtf(x.second) / count.second_correction + rule->eps);
    return x;
}

DC_HOST_DEVICE float dc_averaged(float average, float value, float share) {
    return share == 1 ? value : average + share * (value - average);
}

#endif
