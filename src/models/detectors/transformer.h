/* The parts of a detection transformer. Tokens are [N,positions,width]. A layer's parts each add to
 * its input and then normalise, and their parameters have the names of Hugging Face's DETR. */
#ifndef DC_MODELS_DETECTORS_TRANSFORMER_H
#define DC_MODELS_DETECTORS_TRANSFORMER_H

#include "models/builder.h"

typedef struct {
    int width, heads, hidden;
    double dropout;
} dc_transformer_options;

/* Reads embed_dims, num_heads, feedforward_channels and dropout. */
dc_transformer_options dc_read_transformer(dc_config *c);

/* A linear layer, which starts by Xavier's rule. */
typedef struct {
    const dc_entry *weight, *bias;
} dc_projection;

dc_projection dc_build_projection(dc_builder b, int in, int out);
dc_tensor *dc_project(dc_tape *t, dc_projection p, dc_tensor *x);

/* What a layer attends to. */
typedef struct {
    dc_tensor *keys, *values; /* the keys have their positions added */
    dc_tensor *mask;          /* as dc_attention takes it, or NULL */
} dc_attended;

typedef struct {
    dc_projection query, key, value, out;
    dc_module *dropout, *norm;
    int heads;
} dc_attention_block;

/* Adds NAME and NAME_layer_norm to a layer. */
dc_attention_block dc_build_attention_block(dc_builder layer, const char *name,
                                            dc_transformer_options options);
/* `queries` is x with its positions added. */
dc_tensor *dc_attend(dc_tape *t, const dc_attention_block *m, dc_tensor *x, dc_tensor *queries,
                     dc_attended to);
dc_tensor *dc_attend_to_self(dc_tape *t, const dc_attention_block *m, dc_tensor *x,
                             dc_tensor *positions, dc_tensor *mask);

typedef struct {
    dc_projection in, out;
    dc_module *dropout, *norm;
} dc_feed_forward_block;

/* Adds fc1, fc2 and final_layer_norm to a layer. */
dc_feed_forward_block dc_build_feed_forward_block(dc_builder layer, dc_transformer_options options);
dc_tensor *dc_feed_forward(dc_tape *t, const dc_feed_forward_block *m, dc_tensor *x);

/* f32 [...,width]: waves of the fractions f32 [...,1], as a sine and a cosine in turn. The first
 * two make one turn from 0 to 1, and the last nearly 10,000 times less. */
dc_tensor *dc_sine_waves(dc_tape *t, dc_tensor *fractions, int width);
/* f32 [N,h*w,width]: the waves of how far down, and then across, each cell ends in its own image.
 * `inside` is from dc_cells_inside. */
dc_tensor *dc_sine_positions(dc_tape *t, dc_tensor *inside, int width);

#endif
