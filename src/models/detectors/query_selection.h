/* RF-DETR's first stage. Every cell of a map scores the classes, and the best cells' boxes start
 * the queries. Each of G groups has heads and Q queries of its own. Training runs all the groups,
 * each op once for all of them, and detecting runs the first. */
#ifndef DC_MODELS_DETECTORS_QUERY_SELECTION_H
#define DC_MODELS_DETECTORS_QUERY_SELECTION_H

#include "models/builder.h"

enum { DC_BOX_LAYERS = 3 }; /* of a head that predicts boxes */

/* Values that have as many rows for each group. */
typedef struct {
    const dc_entry *all;
    dc_entry first;
} dc_by_group;

typedef struct {
    dc_by_group weight, bias;
    int out; /* without padding */
    bool f32_result;
} dc_grouped_layer;

typedef struct {
    int groups, queries, width;
    dc_outputs logits; /* but for their name */
} dc_selection_options;

typedef struct {
    dc_selection_options options;
    dc_grouped_layer projection, norm, logits, box[DC_BOX_LAYERS];
    dc_by_group features, deltas; /* of the queries */
} dc_query_selection;

void dc_build_query_selection(dc_query_selection *m, dc_builder b, dc_selection_options options);

/* Boxes are f32, as in cvops/boxes/centred.h. Where the map has fewer cells than Q, each group has
 * only that many queries. */
typedef struct {
    dc_tensor *logits, *boxes; /* f32 [N,G,Q,...]: what this stage predicts at the best cells */
    dc_tensor *features;       /* [N,G,Q,width] */
    dc_tensor *references;     /* [N,G,Q,4]. They pass no gradient to `boxes` */
} dc_queries;

/* `map` is [N,H,W,width]. `groups` is all of them, or 1. */
dc_queries dc_select_queries(dc_tape *t, const dc_query_selection *m, dc_tensor *map, int groups);

#endif
