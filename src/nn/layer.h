/* A layer is a convolution or a fully connected layer, with a bias or with a BatchNorm whose
 * statistics are fixed. It keeps fp32 master values, and a folded copy that the ops compute with:
 *   s = scale / sqrt(variance + eps),   folded weight = s weight,   folded bias = shift - s mean.
 * Channels are padded with zeros to the device's multiple, and stay zero as the layer trains. */
#ifndef DC_NN_LAYER_H
#define DC_NN_LAYER_H

#include "nn/conv/conv.h"
#include "nn/layer_parts.h"

typedef struct {
    int in, out;
    int kernel_height, kernel_width;
    bool normalised; /* BatchNorm, rather than a bias */
    bool frozen;
    bool f32_result;
    int groups; /* if above 1, each takes `in` channels and gives as many */
} dc_layer_options;

static inline dc_layer_options dc_square_layer(int in, int out, int kernel) {
    return (dc_layer_options){
        .in = in, .out = out, .kernel_height = kernel, .kernel_width = kernel};
}

/* A weight-shaped and a channel-shaped buffer: the values, their average, or a moment of their
 * gradients. */
typedef struct {
    dc_buffer weight;   /* f32 [O,kh,kw,I] */
    dc_buffer channels; /* f32 [DC_CHANNEL_PARTS,O] */
} dc_layer_slot;

typedef struct {
    dc_layer_options options;
    dc_layer_slot slots[DC_SLOTS]; /* an optimiser allocates the moments that it needs */
    dc_buffer folded_weight, folded_bias;
    float rate_factor; /* its share of the optimiser's rate; 1 at first */
} dc_layer;

/* All values start at zero. A layer must not move while a tape refers to it. */
void dc_layer_init(dc_layer *layer, dc_device *device, dc_layer_options options);
/* Gives a layer that trains the slot, at zero, unless it has it. */
void dc_layer_add_slot(dc_layer *layer, dc_slot slot);
void dc_layer_release(dc_layer *layer);

dc_tensor *dc_layer_apply(dc_tape *t, const dc_layer *layer, dc_tensor *x, dc_conv_options options);
/* Convolves x [N,H,W,I], padded so that a square kernel at stride 1 keeps its size. */
dc_tensor *dc_conv(dc_tape *t, const dc_layer *layer, dc_tensor *x, dc_conv_options options);
/* Applies the layer to R inputs of its kernel's size, [R,kh,kw,I] or [R,I], giving [R,O]. */
dc_tensor *dc_dense(dc_tape *t, const dc_layer *layer, dc_tensor *x, bool relu);

#endif
