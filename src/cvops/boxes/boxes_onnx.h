/* What the emitters of ops on boxes share. */
#ifndef DC_CVOPS_BOXES_BOXES_ONNX_H
#define DC_CVOPS_BOXES_BOXES_ONNX_H

#include "autograd/onnx/exporter.h"
#include "cvops/boxes/box.h"
#include "cvops/types.h"

/* The parts of a tensor of dc_ranked_boxes: M candidates in each of G groups. With several images,
 * G counts the first group of each, then the second of each, and so on. */
typedef struct {
    const char *boxes;  /* [G,M,4] */
    const char *order;  /* [G,M]: higher is better, and -inf takes no part */
    const char *score;  /* [G,M] */
    const char *anchor; /* int64 [G,M], where the groups are levels: the index within the level */
    /* Of two of equal order, the better has the lower group * group_step + slot * slot_step. */
    int group_step, slot_step;
} dc_exported_candidates;

/* For the node's first output. */
void dc_export_candidates(dc_exporter *e, const dc_node *node, dc_exported_candidates c);
/* The same for each class's candidates, from scores [R,K] and from boxes in resized pixels, which
 * are [K,R,4] or the same for all. */
void dc_export_by_class(dc_exporter *e, const dc_node *node, const char *boxes, const char *scores,
                        float score_thr);
/* The candidates' order, in which those with a side under `least` take no part, nor empty ones. */
const char *dc_export_without_small(dc_onnx_graph *g, const dc_exported_candidates *c, float least);

/* Detections or proposals, in K places for each image. */
typedef struct {
    const char *boxes;           /* [N,K,4] */
    const char *scores, *labels; /* [N,K]; `labels` may be NULL */
    const char *used;            /* bool [N,K] */
} dc_exported_places;

/* Gives `to` the rows that exporter.h describes. Unused ones hold zeros. It may lack a count. */
void dc_export_places(dc_exporter *e, dc_boxes to, dc_exported_places p);

/* [G,K,...], from x [G,M,...] and the int64 slots [G,K]. */
const char *dc_onnx_pick(dc_onnx_graph *g, const char *x, const char *slots);
/* A slice of the last axis. */
const char *dc_onnx_columns(dc_onnx_graph *g, const char *x, int first, int end);
/* dc_box_decode, and then dc_box_clip to the resized image. The last axis of each is 4. */
const char *dc_export_decode(dc_exporter *e, const dc_box_coder *coder, const char *from,
                             const char *deltas);

#endif
