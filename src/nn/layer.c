#include "nn/layer.h"

#include "nn/conv/grouped.h"

void dc_layer_init(dc_layer *layer, dc_device *device, dc_layer_options options) {
    int out = DC_ROUND_UP(options.out, device->channel_multiple);
    dc_dtype features = dc_feature_dtype(device);
    dc_spec weight = DC_SPEC(DC_F32, out, options.kernel_height, options.kernel_width,
                             DC_ROUND_UP(options.in, device->channel_multiple));
    *layer = (dc_layer){.options = options, .rate_factor = 1};
    layer->slots[DC_VALUES].weight = dc_buffer_new(device, weight);
    layer->slots[DC_VALUES].channels =
        dc_buffer_new(device, DC_SPEC(DC_F32, DC_CHANNEL_PARTS, out));
    layer->folded_weight = dc_buffer_new(device, dc_spec_as(weight, features));
    layer->folded_bias =
        dc_buffer_new(device, DC_SPEC(options.f32_result ? DC_F32 : features, out));
}

void dc_layer_add_slot(dc_layer *layer, dc_slot slot) {
    const dc_layer_slot *values = &layer->slots[DC_VALUES];
    if (layer->options.frozen || layer->slots[slot].weight.data) return;
    layer->slots[slot].weight = dc_buffer_new(values->weight.device, values->weight.spec);
    layer->slots[slot].channels = dc_buffer_new(values->weight.device, values->channels.spec);
}

void dc_layer_release(dc_layer *layer) {
    for (int i = 0; i < DC_SLOTS; i++) {
        dc_buffer_free(&layer->slots[i].weight);
        dc_buffer_free(&layer->slots[i].channels);
    }
    dc_buffer_free(&layer->folded_weight);
    dc_buffer_free(&layer->folded_bias);
}

dc_tensor *dc_layer_apply(dc_tape *t, const dc_layer *layer, dc_tensor *x,
                          dc_conv_options options) {
    dc_tensor *(*leaf)(dc_tape *, const dc_buffer *) = layer->options.frozen ? dc_input : dc_param;
    dc_tensor *weight = leaf(t, &layer->folded_weight), *bias = leaf(t, &layer->folded_bias);
    options.groups = layer->options.groups;
    if (options.groups > 1) return dc_grouped_conv(t, x, weight, bias, layer->options.in, options);
    return dc_fused_conv(t, x, weight, bias, options);
}

dc_tensor *dc_conv(dc_tape *t, const dc_layer *layer, dc_tensor *x, dc_conv_options options) {
    options.pad = layer->options.kernel_height / 2;
    return dc_layer_apply(t, layer, x, options);
}

dc_tensor *dc_dense(dc_tape *t, const dc_layer *layer, dc_tensor *x, bool relu) {
    const int *w = layer->folded_weight.spec.dim, rows = x->spec.dim[0];
    x = dc_reshape_to(t, x, DC_SPEC(x->spec.dtype, rows, w[1], w[2], w[3]));
    dc_tensor *y = dc_layer_apply(t, layer, x, (dc_conv_options){.relu = relu});
    return dc_reshape_to(t, y, DC_SPEC(y->spec.dtype, rows, w[0]));
}
