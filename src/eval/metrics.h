/* What the metrics share: detections in the order they are judged, and precision against recall. */
#ifndef DC_EVAL_METRICS_H
#define DC_EVAL_METRICS_H

#include "eval/results.h"
#include "eval/scores.h"

typedef struct {
    const dc_result *result;
    double score;    /* a copy, which spares the sort a cache miss */
    int image_order; /* the place of the image's id among all */
} dc_ranked;

/* Within a class, scores descend; ties go by image id, and then by place in the results. */
typedef struct {
    const dc_dataset *set;
    const dc_results *results;
    dc_ranked *detections;
    size_t *first; /* class k has those from first[k] up to first[k + 1] */
} dc_ranking;

/* Each sets object_count, and the stats that have a value, for every class. */
void dc_score_coco(dc_ctx *ctx, const dc_ranking *ranking, dc_scores *scores);
void dc_score_voc(dc_ctx *ctx, const dc_ranking *ranking, dc_scores *scores);

/* Intersection over union, or over the detection's own area. */
static inline double dc_overlap(const dc_result *a, const dc_object *b, bool over_own_area) {
    double w = DC_MIN(a->x + a->w, b->x + b->w) - DC_MAX(a->x, b->x);
    double h = DC_MIN(a->y + a->h, b->y + b->h) - DC_MAX(a->y, b->y);
    if (w <= 0 || h <= 0) return 0;
    return w * h / (over_own_area ? a->w * a->h : a->w * a->h + b->w * b->h - w * h);
}

/* Precision falls at each miss, so its peaks are at the hits, and only those are kept. */
typedef struct {
    double *precision; /* after each hit; borrowed, with room for `objects` */
    int objects, hits;
    size_t detections;
} dc_curve;

static inline void dc_curve_add(dc_curve *curve, bool hit) {
    curve->detections++;
    if (!hit) return;
    curve->precision[curve->hits] = (curve->hits + 1) / (double)curve->detections;
    curve->hits++;
}

/* Both first raise each precision to the highest at or after it. One averages that over the
 * recalls 0, 1 / steps, ... 1, and the other over all recalls. */
double dc_curve_sampled_ap(dc_curve *curve, int steps);
double dc_curve_exact_ap(dc_curve *curve);

/* How far the masks of detections overlap those of objects. */

/* Ready with its first three set. An object's mask is filled when it is first needed. */
typedef struct {
    dc_ctx *ctx;
    const dc_dataset *set;
    const dc_results *results;
    const dc_result *result; /* the one at hand */
    dc_mask found;           /* its mask */
    dc_mask *objects;        /* [object_count] */
} dc_mask_overlaps;

/* Takes a detection in hand, and returns the area that decides its range of size. */
double dc_mask_overlaps_take(dc_mask_overlaps *m, const dc_result *result);
/* With an object of its image: intersection over union, or for a crowd over its own area. */
double dc_mask_overlap(dc_mask_overlaps *m, int object);
/* Frees the masks that have been filled. It stays ready. */
void dc_mask_overlaps_release(dc_mask_overlaps *m);

#endif
