/* COCO's metric of boxes or masks, as pycocotools computes it. That sorts each image's detections
 * to match them, then all of them to draw a curve. The second order implies the first, so here one
 * pass over the ranking matches, under all forty settings of size range and IoU threshold at once.
 */
#include <stdint.h>

#include "eval/metrics.h"

enum { ALL_SIZES, SMALL, MEDIUM, LARGE, RANGES };
enum { THRESHOLDS = 10, AT_IOU_50 = 0, AT_IOU_75 = 5, RECALL_STEPS = 100, MAX_PER_IMAGE = 100 };

/* One bit for each pair of a range and a threshold. */
typedef uint64_t settings;

typedef struct {
    settings hit, miss; /* in neither, the detection is ignored */
    int rank;           /* among those of its image and class, from 0 */
} outcome;

typedef struct {
    int object;
    double overlap;
} candidate;

typedef struct {
    const dc_dataset *set;
    int (*object_counts)[RANGES]; /* [class] */
    settings *taken;              /* [object] */
    int *seen;                    /* [image]: detections so far, of the class at hand */
    candidate *candidates;        /* what the detection at hand could match */
    outcome *outcomes;            /* of the class at hand */
    double *precision;            /* room for a curve */
    dc_mask_overlaps *masks;      /* NULL to score boxes */
} scorer;

static settings setting(int range, int threshold) {
    return (settings)1 << (range * THRESHOLDS + threshold);
}

/* Rounded as NumPy's linspace does, which makes the ninth 0.8999999999999999. */
static double least_overlap(int threshold) {
    return threshold * ((0.95 - 0.5) / (THRESHOLDS - 1)) + 0.5;
}

static bool is_in_range(double area, int range) {
    static const double limits[RANGES][2] = {
        {0, 1e10}, {0, 32 * 32}, {32 * 32, 96 * 96}, {96 * 96, 1e10}};
    return area >= limits[range][0] && area <= limits[range][1];
}

static bool counts(const dc_object *object, int range) {
    return !object->crowd && !object->difficult && is_in_range(object->area, range);
}

static int find_candidates(scorer *s, const dc_result *result) {
    const dc_dataset_image *image = &s->set->images[result->image];
    int count = 0;
    for (int i = image->first_object; i < image->first_object + image->object_count; i++) {
        const dc_object *object = &s->set->objects[i];
        if (object->label != result->label || object->difficult) continue;
        double overlap =
            s->masks ? dc_mask_overlap(s->masks, i) : dc_overlap(result, object, object->crowd);
        if (overlap >= least_overlap(0)) s->candidates[count++] = (candidate){i, overlap};
    }
    return count;
}

/* The free object of highest overlap, and the last of equals, among those that count or those that
 * do not; or -1. A crowd is always free. */
static int best_match(const scorer *s, int candidates, int range, int threshold, bool counting) {
    candidate best = {-1, least_overlap(threshold)};
    for (int i = 0; i < candidates; i++) {
        const candidate c = s->candidates[i];
        const dc_object *object = &s->set->objects[c.object];
        bool is_free = object->crowd || !(s->taken[c.object] & setting(range, threshold));
        if (is_free && c.overlap >= best.overlap && counts(object, range) == counting) best = c;
    }
    return best.object;
}

static outcome match(scorer *s, const dc_result *result) {
    outcome out = {.rank = s->seen[result->image]++};
    if (out.rank >= MAX_PER_IMAGE) return out;
    double area = s->masks ? dc_mask_overlaps_take(s->masks, result) : result->w * result->h;
    int candidates = find_candidates(s, result);
    for (int range = 0; range < RANGES; range++) {
        bool in_range = is_in_range(area, range);
        for (int threshold = 0; threshold < THRESHOLDS; threshold++) {
            settings bit = setting(range, threshold);
            int object = best_match(s, candidates, range, threshold, true);
            if (object >= 0)
                out.hit |= bit;
            else
                object = best_match(s, candidates, range, threshold, false);
            if (object >= 0)
                s->taken[object] |= bit;
            else if (in_range)
                out.miss |= bit;
        }
    }
    return out;
}

static double average_precision(const scorer *s, size_t count, int objects, settings bit) {
    dc_curve curve = {.precision = s->precision, .objects = objects};
    for (size_t i = 0; i < count; i++) {
        const outcome *out = &s->outcomes[i];
        if ((out->hit | out->miss) & bit) dc_curve_add(&curve, out->hit & bit);
    }
    return dc_curve_sampled_ap(&curve, RECALL_STEPS);
}

static int count_bits(settings bits) {
    int count = 0;
    for (; bits; bits &= bits - 1) count++;
    return count;
}

/* The mean over the thresholds, from the best `per_image` detections of each image. */
static double average_recall(const scorer *s, size_t count, int objects, int range, int per_image) {
    settings every_threshold = setting(range + 1, 0) - setting(range, 0);
    double hits = 0;
    for (size_t i = 0; i < count; i++)
        if (s->outcomes[i].rank < per_image)
            hits += count_bits(s->outcomes[i].hit & every_threshold);
    return hits / objects / THRESHOLDS;
}

static void summarise_range(const scorer *s, size_t count, int objects, int range, double *stats) {
    static const dc_stat ap_stat[RANGES] = {DC_AP, DC_AP_SMALL, DC_AP_MEDIUM, DC_AP_LARGE};
    static const dc_stat ar_stat[RANGES] = {DC_AR100, DC_AR_SMALL, DC_AR_MEDIUM, DC_AR_LARGE};
    double ap[THRESHOLDS], sum = 0;
    for (int threshold = 0; threshold < THRESHOLDS; threshold++) {
        ap[threshold] = average_precision(s, count, objects, setting(range, threshold));
        sum += ap[threshold];
    }
    stats[ap_stat[range]] = sum / THRESHOLDS;
    stats[ar_stat[range]] = average_recall(s, count, objects, range, MAX_PER_IMAGE);
    if (range != ALL_SIZES) return;
    stats[DC_AP50] = ap[AT_IOU_50];
    stats[DC_AP75] = ap[AT_IOU_75];
    stats[DC_AR1] = average_recall(s, count, objects, range, 1);
    stats[DC_AR10] = average_recall(s, count, objects, range, 10);
}

/* The ranking jumps about the results, images and objects, which in a large set outgrow the cache.
 * Each leads to the next, so each is fetched further ahead than the next. */
static DC_ALWAYS_INLINE void prefetch(const dc_dataset *set, const dc_ranked *next, size_t left) {
    enum { OBJECTS = 4, IMAGE = 8, RESULT = 16 };
    if (left <= RESULT) return;
    DC_PREFETCH(next[RESULT].result);
    DC_PREFETCH(&set->images[next[IMAGE].result->image].first_object);
    if (set->objects)
        DC_PREFETCH(set->objects + set->images[next[OBJECTS].result->image].first_object);
}

static void score_class(scorer *s, const dc_ranking *ranking, int label, dc_class_scores *scores) {
    const dc_ranked *detections = ranking->detections + ranking->first[label];
    size_t count = ranking->first[label + 1] - ranking->first[label];
    for (size_t i = 0; i < count; i++) s->seen[detections[i].result->image] = 0;
    for (size_t i = 0; i < count; i++) {
        prefetch(s->set, detections + i, count - i);
        s->outcomes[i] = match(s, detections[i].result);
    }
    if (s->masks) dc_mask_overlaps_release(s->masks);

    const int *objects = s->object_counts[label];
    scores->object_count = objects[ALL_SIZES];
    for (int range = 0; range < RANGES; range++)
        if (objects[range] > 0) summarise_range(s, count, objects[range], range, scores->stats);
}

void dc_score_coco(dc_ctx *ctx, const dc_ranking *ranking, dc_scores *scores) {
    const dc_dataset *set = ranking->set;
    dc_pool pool = {0};
    dc_mask_overlaps masks = {.ctx = ctx, .set = set, .results = ranking->results};
    scorer s = {
        .set = set,
        .masks = scores->metric == DC_METRIC_SEGM ? &masks : NULL,
        .object_counts = dc_pool_alloc(ctx, &pool, set->class_count, sizeof *s.object_counts),
        .taken = dc_pool_alloc(ctx, &pool, set->object_count, sizeof *s.taken),
        .seen = dc_pool_alloc(ctx, &pool, set->image_count, sizeof *s.seen),
        .candidates = dc_pool_alloc(ctx, &pool, set->object_count, sizeof *s.candidates),
        .outcomes = dc_pool_alloc(ctx, &pool, ranking->first[set->class_count], sizeof *s.outcomes),
        .precision = dc_pool_alloc(ctx, &pool, set->object_count, sizeof *s.precision),
    };
    if (dc_ok(ctx)) {
        for (int i = 0; i < set->object_count; i++)
            for (int range = 0; range < RANGES; range++)
                s.object_counts[set->objects[i].label][range] += counts(&set->objects[i], range);
        for (int label = 0; label < set->class_count; label++)
            score_class(&s, ranking, label, &scores->classes[label]);
    }
    dc_pool_release(&pool);
}
