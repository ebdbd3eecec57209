/* With a folded BatchNorm and s = scale / sigma, ops read W' = s W and b' = bias - s mean. So
 *   dW = s dW',   dbias = db',   dscale = (sum(dW' W) - mean db') / sigma.
 * Both kernels go row by row, and the last row of an entry that is not fused may be short. */
#ifndef DC_NN_PARAMS_UPDATE_KERNELS_H
#define DC_NN_PARAMS_UPDATE_KERNELS_H

#include "autograd/core/launch.h"
#include "nn/params/update_rule.h"

enum { DC_OWN_PART, DC_BIAS_PART, DC_SCALE_PART, DC_UPDATE_PARTS };
/* The outputs of an update, for each part in turn: the slots, and then these. */
enum { DC_PART_VALUES = DC_SLOTS, DC_PART_COMPUTE, DC_PART_BUFFERS };

typedef struct {
    int row_size;
    dc_update_rule rule;
    dc_group groups[DC_UPDATE_PARTS];
    int indices[DC_UPDATE_PARTS]; /* among the counts */
} dc_update_attrs;

/* Whatever is absent is NULL. */
typedef struct {
    float *slots[DC_SLOTS], *values;
    void *compute;
    dc_dtype compute_dtype;
} dc_update_part;

typedef struct {
    dc_update_attrs attrs;
    int count;
    dc_dtype grad_dtype;
    const void *grad; /* NULL if only the compute copies are to be made */
    const float *bias_grad, *mean, *variance;
    int bias_slices; /* on a GPU, db' may come as [slices, rows], still to be summed */
    dc_update_part parts[DC_UPDATE_PARTS];
    const dc_step_control *control;
    dc_adam_count *counts; /* an update writes only its own steps, which no other reads */
    dc_monitor *monitor;
} dc_update_operands;

/* Both ops' inputs start with dW', db', the mean and the variance. */
static inline dc_update_operands dc_grad_operands_of(const dc_launch *k) {
    dc_update_operands o;
    memset(&o, 0, sizeof o);
    o.attrs = DC_ATTRS_AS(dc_update_attrs, k);
    o.count = (int)dc_spec_count(k->in[0] ? k->in_spec[0] : k->out_spec[DC_PART_VALUES]);
    o.grad_dtype = k->in_spec[0].dtype;
    o.grad = k->in[0];
    o.bias_grad = (const float *)k->in[1];
    o.bias_slices = k->in[1] ? (int)dc_spec_rows(k->in_spec[1]) : 0;
    o.mean = (const float *)k->in[2];
    o.variance = (const float *)k->in[3];
    return o;
}

static inline dc_update_operands dc_update_operands_of(const dc_launch *k) {
    dc_update_operands o = dc_grad_operands_of(k);
    for (int i = 0; i < DC_UPDATE_PARTS; i++) {
        void *const *out = &k->out[i * DC_PART_BUFFERS];
        for (int slot = 0; slot < DC_SLOTS; slot++) o.parts[i].slots[slot] = (float *)out[slot];
        o.parts[i].values = (float *)out[DC_PART_VALUES];
        o.parts[i].compute = out[DC_PART_COMPUTE];
        o.parts[i].compute_dtype = k->out_spec[i * DC_PART_BUFFERS + DC_PART_COMPUTE].dtype;
    }
    o.control = (const dc_step_control *)k->in[4];
    o.counts = (dc_adam_count *)k->in[5];
    o.monitor = (dc_monitor *)k->in[6];
    return o;
}

static inline dc_update_operands dc_square_operands_of(const dc_launch *k) {
    dc_update_operands o = dc_grad_operands_of(k);
    o.parts[DC_OWN_PART].values = (float *)k->in[4];
    o.parts[DC_SCALE_PART].values = (float *)k->in[5];
    return o;
}

DC_HOST_DEVICE int dc_row_length(const dc_update_operands *o, int row) {
    return DC_MIN(o->attrs.row_size, o->count - row * o->attrs.row_size);
}

typedef struct {
    float sigma, mean, factor;
} dc_row_fold;

DC_HOST_DEVICE dc_row_fold dc_fold_row(const dc_update_operands *o, int row) {
    dc_row_fold fold = {1, 0, 1};
    if (!o->variance) return fold;
    fold.sigma = sqrtf(o->variance[row] + DC_NORM_EPSILON);
    fold.mean = o->mean[row];
    fold.factor = o->parts[DC_SCALE_PART].values[row] / fold.sigma;
    return fold;
}

/* `dot` is the row's sum(dW' W). */
DC_HOST_DEVICE float dc_scale_grad(dc_row_fold fold, float bias_grad, float dot) {
    return (dot - fold.mean * bias_grad) / fold.sigma;
}

/* `square` is the row's sum(dW' dW'). */
DC_HOST_DEVICE float dc_row_square(const dc_update_operands *o, int row, float square, float dot) {
    if (!o->bias_grad) return square;
    dc_row_fold fold = dc_fold_row(o, row);
    float bias_grad = o->bias_grad[row];
    float scale_grad = o->variance ? dc_scale_grad(fold, bias_grad, dot) : 0;
    return fold.factor * fold.factor * square + bias_grad * bias_grad + scale_grad * scale_grad;
}

/* What is the same for all the values of a part. */
typedef struct {
    dc_update_rule rule;
    float rate, decay, grad_factor, average_share;
    dc_adam_count count;
    dc_monitor *monitor;
} dc_part_step;

DC_HOST_DEVICE dc_part_step dc_step_of(const dc_update_operands *o, int part) {
    const dc_step_control *c = o->control;
    dc_group group = o->attrs.groups[part];
    dc_part_step s = {o->attrs.rule,    c->rate * group.rate_factor,
                      group.decay,      c->grad_factor,
                      c->average_share, {0, 1, 1},
                      o->monitor};
    if (o->counts) {
        s.count.first_correction = o->counts[o->attrs.indices[part]].first_correction;
        s.count.second_correction = o->counts[o->attrs.indices[part]].second_correction;
    }
    return s;
}

DC_HOST_DEVICE dc_trained dc_step_value(const dc_part_step *s, dc_trained x, float grad) {
    grad *= s->grad_factor;
    if (!s->monitor || isfinite(grad))
        return dc_descend(&s->rule, s->rate, s->decay, s->count, x, grad);
    s->monitor->bad_gradient = 1;
    return x;
}

/* All that a part holds for one value. Reading it is apart from stepping it, so that a GPU can have
 * all of a row's loads in flight together. */
typedef struct {
    dc_trained trained;
    float average;
} dc_held_value;

DC_HOST_DEVICE dc_held_value dc_value_at(const dc_update_part *p, int i) {
    float *const *slots = p->slots;
    dc_held_value x = {{p->values ? p->values[i] : 0,
                        slots[DC_FIRST_MOMENT] ? slots[DC_FIRST_MOMENT][i] : 0,
                        slots[DC_SECOND_MOMENT] ? slots[DC_SECOND_MOMENT][i] : 0},
                       slots[DC_AVERAGE] ? slots[DC_AVERAGE][i] : 0};
    return x;
}

/* Steps value i of a part, which was `held`, in its memory. Returns the new value. */
DC_HOST_DEVICE float dc_step_at(const dc_part_step *s, const dc_update_part *p, int i,
                                dc_held_value held, float grad) {
    const dc_trained x = dc_step_value(s, held.trained, grad);
    p->values[i] = x.value;
    if (p->slots[DC_FIRST_MOMENT]) p->slots[DC_FIRST_MOMENT][i] = x.first;
    if (p->slots[DC_SECOND_MOMENT]) p->slots[DC_SECOND_MOMENT][i] = x.second;
    if (p->slots[DC_AVERAGE] && s->average_share != 0)
        p->slots[DC_AVERAGE][i] = dc_averaged(held.average, x.value, s->average_share);
    return x.value;
}

/* A row's fold, bias and scale before a step. */
typedef struct {
    dc_row_fold fold;
    dc_held_value bias, scale;
} dc_row_state;

DC_HOST_DEVICE dc_row_state dc_state_of_row(const dc_update_operands *o, int row) {
    const dc_held_value bias = dc_value_at(&o->parts[DC_BIAS_PART], row);
    const dc_held_value scale = dc_value_at(&o->parts[DC_SCALE_PART], row);
    dc_row_state state = {dc_fold_row(o, row), bias, scale};
    return state;
}

/* Does all of a row's work but that on its own values: it counts the step, and steps and folds the
 * bias and the scale. Returns the factor by which the row is now to be folded. */
DC_HOST_DEVICE float dc_end_row(const dc_update_operands *o, int row, dc_row_state state,
                                float bias_grad, float dot) {
    const dc_update_part *bias_part = &o->parts[DC_BIAS_PART];
    float bias = state.bias.trained.value, factor = state.fold.factor;
    if (o->grad && bias_part->values) {
        const dc_part_step of_bias = dc_step_of(o, DC_BIAS_PART);
        const dc_part_step of_scale = dc_step_of(o, DC_SCALE_PART);
        bias = dc_step_at(&of_bias, bias_part, row, state.bias, bias_grad);
        if (o->variance)
            factor = dc_step_at(&of_scale, &o->parts[DC_SCALE_PART], row, state.scale,
                                dc_scale_grad(state.fold, bias_grad, dot)) /
                     state.fold.sigma;
    }
    if (bias_part->values)
        dc_store_float(bias_part->compute, bias_part->compute_dtype, row,
                       bias - factor * state.fold.mean);
    for (int i = 0; o->grad && o->counts && !row && i < DC_UPDATE_PARTS && o->parts[i].values; i++)
        o->counts[o->attrs.indices[i]].steps++;
    return factor;
}

DC_DECLARE_KERNELS(dc_update);
DC_DECLARE_KERNELS(dc_square_grads);

#endif
