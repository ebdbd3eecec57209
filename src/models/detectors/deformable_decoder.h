/* RF-DETR's decoder. In each layer a query attends to the others of its group, and then to a few
 * points of the map, which it places around its reference box. */
#ifndef DC_MODELS_DETECTORS_DEFORMABLE_DECODER_H
#define DC_MODELS_DETECTORS_DEFORMABLE_DECODER_H

#include "models/builder.h"

enum { DC_MOST_DECODER_LAYERS = 24 };

typedef struct {
    const dc_layer *query, *key, *value, *out;
    const dc_layer *offsets, *weights, *map_value, *map_out;
    const dc_layer *widen, *narrow;
    dc_module *norms[3];
} dc_deformable_layer;

typedef struct {
    int width, depth, heads, map_heads, points;
    const dc_layer *positions[2];
    dc_deformable_layer layers[DC_MOST_DECODER_LAYERS];
    dc_module *norm;
} dc_deformable_decoder;

/* Reads num_heads, cross_heads, num_points, feedforward_channels and decoder_layers. */
void dc_build_deformable_decoder(dc_deformable_decoder *m, dc_builder b, int width);

/* `map` is [N,H,W,width], `features` [N,G,Q,width] and `references` f32 [N,G,Q,4]. The result is
 * [N,L,G*Q,width], for the last L of the layers. */
dc_tensor *dc_decode_queries(dc_tape *t, const dc_deformable_decoder *m, dc_tensor *map,
                             dc_tensor *features, dc_tensor *references, int layers);

#endif
