/* The small kernels around a step's updates: they watch the losses, add up gradients, find
 * overflows, and decide what the updates do. */
#ifndef DC_NN_OPTIM_CONTROL_KERNELS_H
#define DC_NN_OPTIM_CONTROL_KERNELS_H

#include "autograd/core/launch.h"
#include "nn/params/update_rule.h"

/* Output: the monitor. Inputs: the losses from number `first` on, which is the attribute. */
DC_HOST_DEVICE void dc_monitor_add(dc_monitor *m, const void *const *losses, int first) {
    if (m->bad_gradient) m->halted = 1;
    if (m->halted) return;
    m->steps += first == 0;
    for (int i = 0; i < DC_MAX_INPUTS && losses[i] && !m->halted; i++) {
        float loss = *(const float *)losses[i];
        dc_monitor_sums(m)[first + i] += loss;
        if (isfinite(loss)) continue;
        m->bad_loss = first + i + 1;
        m->halted = 1;
    }
}

/* Output: an f32 sum. Inputs: x or NULL for zeros, whether to add rather than replace, and a
 * monitor or NULL. Attribute: x's factor. */
DC_HOST_DEVICE void dc_accumulate_one(float *sum, float x, float factor, int32_t adds,
                                      dc_monitor *monitor) {
    if (monitor && !isfinite(x)) monitor->bad_gradient = 1;
    *sum = (adds ? *sum : 0) + factor * x;
}

/* mmdetection's ExpMomentumEMA, or with no gamma mmengine's ExponentialMovingAverage. */
typedef struct {
    double momentum; /* the share of the newest values; 0 for no average */
    double gamma;    /* the share falls to that from 1, by a factor of e in this many steps */
    int interval;    /* steps between updates */
} dc_average_rule;

DC_HOST_DEVICE float dc_average_share(const dc_average_rule *rule, int steps_done) {
    if (!steps_done) return 1;
    if (rule->momentum == 0 || steps_done % rule->interval) return 0;
    double extra = rule->gamma > 0 ? exp(-(steps_done + 1.0) / rule->gamma) : 0;
    return (float)(rule->momentum + (1 - rule->momentum) * extra);
}

/* Dynamic loss scaling, with PyTorch's GradScaler's numbers. */
enum { DC_FIRST_LOSS_SCALE = 1 << 16, DC_LARGEST_LOSS_SCALE = 1 << 24, DC_CALM_STEPS = 2000 };

typedef struct {
    dc_update_rule rule;
    dc_average_rule average;
    float clip_norm;
} dc_control_attrs;

/* Whatever is absent is NULL. */
typedef struct {
    dc_control_attrs attrs;
    dc_step_control *control;
    dc_adam_count *counts;
    float *loss_scale;
    const float *rate, *squares;
    dc_monitor *monitor;
    const dc_fault *fault;
    int count_count, square_count;
} dc_control_operands;

static inline dc_control_operands dc_control_operands_of(const dc_launch *k) {
    dc_control_operands o = {DC_ATTRS_AS(dc_control_attrs, k),
                             (dc_step_control *)k->out[0],
                             (dc_adam_count *)k->out[1],
                             (float *)k->out[2],
                             (const float *)k->in[0],
                             (const float *)k->in[1],
                             (dc_monitor *)k->in[2],
                             k->device->fault,
                             k->out[1] ? k->out_spec[1].dim[0] : 0,
                             k->in[1] ? k->in_spec[1].dim[0] : 0};
    return o;
}

/* An overflow skips the step and halves the scale. At a scale of 1 it is the gradient's own. */
DC_HOST_DEVICE void dc_adjust_loss_scale(const dc_control_operands *o, bool overflowed) {
    dc_step_control *c = o->control;
    c->skips = overflowed;
    c->calm_steps = overflowed ? 0 : (c->calm_steps + 1) % DC_CALM_STEPS;
    if (overflowed && *o->loss_scale <= 1 && o->monitor) o->monitor->bad_gradient = 1;
    if (c->calm_steps == 0)
        *o->loss_scale =
            fminf(fmaxf(*o->loss_scale * (overflowed ? 0.5f : 2), 1), DC_LARGEST_LOSS_SCALE);
}

/* `square` is the sum of `squares`. Clipping is as PyTorch's clip_grad_norm_. */
DC_HOST_DEVICE void dc_decide_step(const dc_control_operands *o, float square) {
    dc_step_control *c = o->control;
    bool overflowed = c->overflowed || !isfinite(square);
    c->overflowed = 0;
    c->rate = *o->rate;
    c->grad_factor = o->loss_scale ? 1 / *o->loss_scale : 1;
    if (o->squares) {
        float norm = sqrtf(square) * c->grad_factor;
        c->grad_factor *= overflowed ? NAN : fminf(1, o->attrs.clip_norm / (norm + 1e-6f));
    }
    c->skips = (o->monitor && o->monitor->halted) || (o->fault && o->fault->kind);
    if (o->loss_scale && !c->skips) dc_adjust_loss_scale(o, overflowed);
    if (!c->skips) c->average_share = dc_average_share(&o->attrs.average, c->steps++);
}

DC_HOST_DEVICE void dc_correct_count(const dc_update_rule *rule, dc_adam_count *count) {
    double n = (double)count->steps + 1;
    count->first_correction = (float)(1 - pow((double)rule->momentum, n));
    count->second_correction = (float)sqrt(1 - pow((double)rule->beta2, n));
}

DC_DECLARE_KERNELS(dc_watch_losses);
DC_DECLARE_KERNELS(dc_accumulate);
DC_DECLARE_KERNELS(dc_find_overflow); /* Output: the control. Inputs: gradients. */
DC_DECLARE_KERNELS(dc_begin_step);
DC_DECLARE_KERNELS(dc_swap_values); /* of its two outputs */

#endif
