#include "nn/module/fused_layer.h"

#include <detc/functional.h>
#include <stdlib.h>

#include "autograd/ops/ops.h"
#include "nn/conv/quantized/quantized.h"
#include "nn/params/update_rule.h"

static void fuse(dc_entry *weight, dc_entry **parts, int count, bool f32_result) {
    dc_dtype features = dc_feature_dtype(weight->values.device);
    dc_entry_add_copy(weight, features);
    dc_entry_add_copy(parts[0], f32_result ? DC_F32 : features);
    for (int i = 0; i < count; i++) parts[i]->is_fused_part = true;
    weight->bias = parts[0];
    weight->scale = parts[1];
    weight->mean = parts[2];
    weight->variance = parts[3];
}

const dc_layer *dc_layer_new(dc_parameters *store, dc_layer_options o) {
    enum { BIAS, SCALE, MEAN, VARIANCE, PARTS };
    const dc_device *device = store->device;
    const int out = DC_ROUND_UP(o.out, device->channel_multiple), count = o.normalised ? PARTS : 1;
    o.norm_trains &= o.normalised && !o.frozen && !store->only_predicts;
    dc_entry *weight =
        dc_parameters_add_entry(store, DC_TRAINED,
                                DC_SPEC(DC_F32, out, o.kernel_height, o.kernel_width,
                                        DC_ROUND_UP(o.in, device->channel_multiple)));
    dc_entry *parts[PARTS] = {0};
    for (int i = 0; i < count; i++)
        parts[i] = dc_parameters_add_entry(store, i < MEAN ? DC_TRAINED : DC_STATISTIC,
                                           DC_SPEC(DC_F32, out));
    if (!parts[count - 1]) return NULL;
    weight->frozen = o.frozen;
    for (int i = 0; i < count; i++) {
        parts[i]->frozen = o.frozen;
        parts[i]->of_norm = o.normalised;
    }
    if (!o.norm_trains)
        fuse(weight, parts, count, o.f32_result);
    else if (dc_feature_dtype(device) != DC_F32)
        dc_entry_add_copy(weight, dc_feature_dtype(device));
    dc_layer layer = {o,
                      weight,
                      parts[BIAS],
                      parts[SCALE],
                      parts[MEAN],
                      parts[VARIANCE],
                      o.normalised ? dc_parameters_add_entry(store, DC_COUNTER, DC_SPEC(DC_F32, 1))
                                   : NULL};
    return dc_ok(device->ctx) ? dc_pool_copy(device->ctx, &store->pool, &layer, sizeof layer)
                              : NULL;
}

static dc_tensor *convolve(dc_tape *t, const dc_layer *layer, dc_tensor *x, dc_tensor *weight,
                           dc_tensor *bias, dc_conv_options options) {
    options.groups = layer->options.groups;
    if (options.groups > 1)
        return dc_grouped_conv(t, x, weight, bias, layer->options.in, layer->options.in, options);
    if (layer->weight->input.format && !layer->options.f32_result && dc_can_quantize(weight->spec))
        return dc_quantized_conv(t, x, weight, bias, options, layer->weight->input);
    return dc_fused_conv(t, x, weight, bias, options);
}

/* The statistics are the batch's while the tape records gradients. */
static dc_tensor *apply_unfolded(dc_tape *t, const dc_layer *layer, dc_tensor *x,
                                 dc_conv_options options) {
    const bool training = dc_grad_is_enabled(t);
    dc_tensor *weight = dc_cast(t, dc_entry_tensor(t, layer->weight), x->spec.dtype);
    x = convolve(t, layer, x, weight, NULL,
                 (dc_conv_options){.stride = options.stride, .pad = options.pad});
    x = dc_batch_norm(t, x, dc_entry_tensor(t, layer->scale), dc_entry_tensor(t, layer->bias),
                      dc_entry_tensor(t, layer->mean), dc_entry_tensor(t, layer->variance),
                      training, DC_NORM_MOMENTUM, DC_NORM_EPSILON);
    if (training) dc_increment(t, dc_entry_tensor(t, layer->counter));
    if (options.residual) x = dc_add(t, x, options.residual);
    return options.relu ? dc_relu(t, x) : x;
}

static dc_tensor *apply(dc_tape *t, const dc_layer *layer, dc_tensor *x, dc_conv_options options) {
    if (layer->options.norm_trains) return apply_unfolded(t, layer, x, options);
    return convolve(t, layer, x, dc_entry_tensor(t, layer->weight), dc_entry_tensor(t, layer->bias),
                    options);
}

dc_tensor *dc_conv(dc_tape *t, const dc_layer *layer, dc_tensor *x, dc_conv_options options) {
    options.pad = layer->options.kernel_height / 2;
    return apply(t, layer, x, options);
}

dc_tensor *dc_dense(dc_tape *t, const dc_layer *layer, dc_tensor *x, bool relu) {
    const int *w = layer->weight->compute.spec.dim, rows = x->spec.dim[0];
    x = dc_reshape_to(t, x, DC_SPEC(x->spec.dtype, rows, w[1], w[2], w[3]));
    dc_tensor *y = apply(t, layer, x, (dc_conv_options){.relu = relu});
    return dc_reshape_to(t, y, DC_SPEC(y->spec.dtype, rows, w[0]));
}

static dc_tensor *as_cells(dc_tape *t, dc_tensor *rows, dc_dtype dtype) {
    return dc_reshape(t, dc_cast(t, rows, dtype), DC_SHAPE(rows->spec.dim[0], 1, 1, -1));
}

dc_tensor *dc_autocast_dense(dc_tape *t, const dc_layer *layer, dc_tensor *x, dc_tensor *residual,
                             bool relu) {
    const dc_dtype dtype = dc_compute_dtype(dc_tape_device(t));
    dc_tensor *weight = dc_cast(t, dc_entry_tensor(t, layer->weight), dtype);
    dc_tensor *bias =
        dc_cast(t, dc_entry_tensor(t, layer->bias), layer->options.f32_result ? DC_F32 : dtype);
    const dc_conv_options options = {.residual = residual ? as_cells(t, residual, dtype) : NULL,
                                     .relu = relu};
    dc_tensor *y = convolve(t, layer, as_cells(t, x, dtype), weight, bias, options);
    return dc_slice(t, dc_reshape(t, y, DC_SHAPE(x->spec.dim[0], -1)), 1, 0, layer->options.out, 1);
}

void dc_layer_rescale(const dc_layer *layer, float in, float out) {
    static const float response = 0.1f;
    enum { WEIGHT, SCALE, BIAS, MEAN, VARIANCE, PARTS };
    const dc_entry *parts[PARTS] = {layer->weight, layer->scale, layer->bias, layer->mean,
                                    layer->variance};
    const dc_spec spec = layer->weight->values.spec;
    dc_ctx *ctx = layer->weight->values.device->ctx;
    const int64_t row_size = dc_spec_count(spec) / spec.dim[0];
    dc_pool pool = {0};
    float *v[PARTS];
    for (int i = 0; i < PARTS; i++) {
        v[i] = dc_pool_alloc(ctx, &pool, 1, dc_spec_size(parts[i]->values.spec));
        if (v[i]) dc_buffer_read(&parts[i]->values, v[i]);
    }
    for (int row = 0; row < layer->options.out && dc_ok(ctx); row++) {
        float gain = response / sqrtf(v[VARIANCE][row] + DC_NORM_EPSILON);
        for (int64_t i = 0; i < row_size; i++) v[WEIGHT][row * row_size + i] *= gain / in;
        v[MEAN][row] *= gain;
        v[VARIANCE][row] = response * response - DC_NORM_EPSILON;
        v[SCALE][row] *= out;
        v[BIAS][row] *= out;
    }
    for (int i = 0; i < PARTS && dc_ok(ctx); i++) dc_buffer_write(&parts[i]->values, v[i]);
    dc_pool_release(&pool);
}
