/* With s = scale / sigma, the folded values are W' = s W and b' = shift - s mean. So
 *   dW = s dW',   dshift = db',   dscale = (sum(dW' W) - mean db') / sigma. */
#ifndef DC_NN_UPDATE_KERNELS_H
#define DC_NN_UPDATE_KERNELS_H

#include "autograd/launch.h"
#include "nn/layer_parts.h"
#include "nn/monitor_state.h"
#include "nn/update_rule.h"

typedef struct {
    dc_update_rule rule;
    float rate_factor;
    bool normalised;
} dc_update_attrs;

/* Outputs: the folded weight and bias, then each slot's weight and channels.
 * Inputs: dW', db', rates, monitor; none when the layer is only to be folded. */
typedef struct {
    dc_update_attrs attrs;
    int rows, row_size;
    void *folded_weight, *folded_bias;
    float *weight[DC_STEPPED_SLOTS], *channels[DC_STEPPED_SLOTS];
    const void *weight_grad;
    const float *bias_grad;
    const dc_step_rates *rates;
    dc_monitor *monitor;
} dc_update_operands;

static inline dc_update_operands dc_update_operands_of(const dc_launch *k) {
    int rows = k->out_spec[0].dim[0];
    dc_update_operands o = {
        DC_ATTRS_AS(dc_update_attrs, k),
        rows,
        (int)(k->count / rows),
        k->out[0],
        k->out[1],
        {(float *)k->out[2], (float *)k->out[4], (float *)k->out[6]},
        {(float *)k->out[3], (float *)k->out[5], (float *)k->out[7]},
        k->in[0],
        (const float *)k->in[1],
        (const dc_step_rates *)k->in[2],
        /* Only `bad_gradient` is written, and only to 1, so updates need not wait for each other.
         */
        (dc_monitor *)k->in[3],
    };
    return o;
}

DC_HOST_DEVICE dc_step_rates dc_layer_rates(const dc_update_operands *o) {
    dc_step_rates rates = *o->rates;
    rates.rate *= o->attrs.rate_factor;
    return rates;
}

/* How one row folds. */
typedef struct {
    float sigma, mean, factor, bias;
} dc_row_fold;

DC_HOST_DEVICE dc_row_fold dc_fold_row(const dc_update_operands *o, int row) {
    const float *c = o->channels[DC_VALUES] + row;
    dc_row_fold fold = {1, 0, 1, c[DC_SHIFT * o->rows]};
    if (!o->attrs.normalised) return fold;
    fold.sigma = sqrtf(c[DC_VARIANCE * o->rows] + DC_NORM_EPSILON);
    fold.mean = c[DC_MEAN * o->rows];
    fold.factor = c[DC_SCALE * o->rows] / fold.sigma;
    fold.bias -= fold.factor * fold.mean;
    return fold;
}

DC_HOST_DEVICE void dc_update_channel(const dc_update_operands *o, int at, float grad) {
    const dc_update_rule *rule = &o->attrs.rule;
    float *const *c = o->channels, *second = c[DC_SECOND_MOMENT];
    dc_trained x = {c[DC_VALUES][at], c[DC_FIRST_MOMENT][at], second ? second[at] : 0};
    x = dc_update(rule, dc_layer_rates(o),
                  o->attrs.normalised ? rule->norm_weight_decay : rule->weight_decay, x, grad);
    c[DC_VALUES][at] = x.value;
    c[DC_FIRST_MOMENT][at] = x.first;
    if (second) second[at] = x.second;
}

/* Steps a row's shift and scale. `dot` is the row's sum(dW' W), which only a norm needs. */
DC_HOST_DEVICE void dc_update_channels(const dc_update_operands *o, int row, dc_row_fold fold,
                                       float dot) {
    float shift_grad = o->bias_grad[row], scale_grad = (dot - fold.mean * shift_grad) / fold.sigma;
    if (!isfinite(shift_grad) || !isfinite(scale_grad)) {
        o->monitor->bad_gradient = 1;
        return;
    }
    dc_update_channel(o, DC_SHIFT * o->rows + row, shift_grad);
    if (o->attrs.normalised) dc_update_channel(o, DC_SCALE * o->rows + row, scale_grad);
}

DC_DECLARE_KERNELS(dc_layer_update);

#endif
