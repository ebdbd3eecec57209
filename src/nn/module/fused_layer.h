/* The layer that convolutional detectors are made of: a convolution or a fully connected layer with
 * a bias or a BatchNorm, and any residual and ReLU, all in one pass. Unless the BatchNorm's
 * statistics train, it is folded into the compute copies, as parameters.h says.
 *
 * Channels are padded with zeros to the device's multiple, and stay zero as the layer trains. */
#ifndef DC_NN_MODULE_FUSED_LAYER_H
#define DC_NN_MODULE_FUSED_LAYER_H

#include "nn/conv/conv.h"
#include "nn/params/parameters.h"

typedef struct {
    int in, out;
    int kernel_height, kernel_width;
    bool normalised;  /* BatchNorm, rather than a bias */
    bool norm_trains; /* its statistics too */
    bool frozen;
    bool f32_result;
    int groups; /* if above 1, each takes `in` channels and gives as many */
} dc_layer_options;

static inline dc_layer_options dc_square_layer(int in, int out, int kernel) {
    return (dc_layer_options){
        .in = in, .out = out, .kernel_height = kernel, .kernel_width = kernel};
}

typedef struct {
    dc_layer_options options;
    const dc_entry *weight, *bias;                     /* [O,kh,kw,I] and [O] */
    const dc_entry *scale, *mean, *variance, *counter; /* of a BatchNorm */
} dc_layer;

/* Its values start at zero, and have no names. The store owns it. NULL after an error. */
const dc_layer *dc_layer_new(dc_parameters *store, dc_layer_options options);

/* Convolves x [N,H,W,I], padded so that a square kernel at stride 1 keeps its size. */
dc_tensor *dc_conv(dc_tape *t, const dc_layer *layer, dc_tensor *x, dc_conv_options options);
/* Applies the layer to R inputs of its kernel's size, [R,kh,kw,I] or [R,I], giving [R,O]. */
dc_tensor *dc_dense(dc_tape *t, const dc_layer *layer, dc_tensor *x, bool relu);
/* For a 1x1 layer with a bias among general ops: relu(layer(x) + residual), from rows [R,I] to
 * [R,O] without padding. Like dc_linear, it rounds on the CPU too. The residual may be NULL. */
dc_tensor *dc_autocast_dense(dc_tape *t, const dc_layer *layer, dc_tensor *x, dc_tensor *residual,
                             bool relu);

/* Changes a normalised layer's values, so that from inputs `in` times as large it gives outputs
 * `out` times as large, and its filters respond with a standard deviation of 0.1. SGD moves small
 * values further in proportion. The caller refreshes the compute copies. */
void dc_layer_rescale(const dc_layer *layer, float in, float out);

#endif
