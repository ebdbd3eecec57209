#include <stdlib.h>

#include "eval/metrics.h"

const char *const dc_metric_names[DC_METRIC_COUNT] = {"coco", "voc07", "voc12", "segm"};

static int compare_ranked(const void *left, const void *right) {
    const dc_ranked *a = left, *b = right;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    if (a->image_order != b->image_order) return a->image_order - b->image_order;
    return (a->result > b->result) - (a->result < b->result);
}

/* Deals the results out by class, and sorts each class. The pool owns the ranking's arrays. */
static dc_ranking rank(dc_ctx *ctx, dc_pool *pool, const dc_results *results,
                       const dc_dataset *set) {
    dc_ranked *detections = dc_pool_alloc(ctx, pool, results->count, sizeof *detections);
    size_t *first = dc_pool_alloc(ctx, pool, (size_t)set->class_count + 1, sizeof *first);
    int *image_order = dc_pool_alloc(ctx, pool, set->image_count, sizeof *image_order);
    if (!dc_ok(ctx)) return (dc_ranking){0};

    for (int i = 0; i < set->image_count; i++) image_order[set->images_by_id[i].index] = i;
    /* Each first[k] starts at the end of its class, and reaches the start as the class fills. */
    for (size_t i = 0; i < results->count; i++) first[results->items[i].label]++;
    for (int k = 0; k < set->class_count; k++) first[k + 1] += first[k];
    for (size_t i = 0; i < results->count; i++) {
        const dc_result *r = &results->items[i];
        detections[--first[r->label]] = (dc_ranked){r, r->score, image_order[r->image]};
    }
    for (int k = 0; k < set->class_count; k++)
        qsort(detections + first[k], first[k + 1] - first[k], sizeof *detections, compare_ranked);
    return (dc_ranking){set, results, detections, first};
}

/* Sums in the order of the ids, so that the order of the labels cannot change the rounding. */
static double mean_over_classes(const dc_scores *scores, dc_stat stat) {
    double sum = 0;
    int count = 0;
    for (int i = 0; i < scores->set->class_count; i++) {
        double value = scores->classes[scores->set->classes_by_id[i].index].stats[stat];
        if (value == DC_NO_SCORE) continue;
        sum += value;
        count++;
    }
    return count > 0 ? sum / count : DC_NO_SCORE;
}

static dc_scores *new_scores(dc_ctx *ctx, const dc_dataset *set, dc_metric metric) {
    dc_scores *scores =
        dc_alloc(ctx, 1, sizeof *scores + set->class_count * sizeof scores->classes[0]);
    if (!scores) return NULL;
    scores->set = set;
    scores->metric = metric;
    for (int label = 0; label < set->class_count; label++)
        for (dc_stat stat = 0; stat < DC_STAT_COUNT; stat++)
            scores->classes[label].stats[stat] = DC_NO_SCORE;
    return scores;
}

dc_scores *dc_score(dc_ctx *ctx, const dc_results *results, const dc_dataset *set,
                    dc_metric metric) {
    if (!dc_ok(ctx)) return NULL;
    dc_pool pool = {0};
    dc_scores *scores = new_scores(ctx, set, metric);
    const dc_ranking ranking = rank(ctx, &pool, results, set);
    if (dc_ok(ctx))
        (dc_metric_is_coco(metric) ? dc_score_coco : dc_score_voc)(ctx, &ranking, scores);
    dc_pool_release(&pool);
    if (!scores || !dc_ok(ctx)) {
        free(scores);
        return NULL;
    }
    for (dc_stat stat = 0; stat < DC_STAT_COUNT; stat++)
        scores->stats[stat] = mean_over_classes(scores, stat);
    return scores;
}

static void take_envelope(dc_curve *curve) {
    for (int i = curve->hits - 2; i >= 0; i--)
        curve->precision[i] = DC_MAX(curve->precision[i], curve->precision[i + 1]);
}

double dc_curve_sampled_ap(dc_curve *curve, int steps) {
    take_envelope(curve);
    double sum = 0;
    for (int k = 0, hit = 0; k <= steps; k++) {
        /* As NumPy computes it: 3 * 0.1 is above 3 / 10, so that recall does not reach it. */
        double recall = k * (1.0 / steps);
        while (hit < curve->hits && (hit + 1.0) / curve->objects < recall) hit++;
        if (hit < curve->hits) sum += curve->precision[hit];
    }
    return sum / (steps + 1);
}

double dc_curve_exact_ap(dc_curve *curve) {
    take_envelope(curve);
    double sum = 0;
    for (int i = 0; i < curve->hits; i++) sum += curve->precision[i];
    return sum / curve->objects;
}
