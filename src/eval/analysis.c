/* Detections are judged from the highest score down, so no verdict depends on a lower score, and
 * one pass serves every threshold. */
#include "eval/analysis.h"

#include <math.h>
#include <stdlib.h>

#include "eval/metrics.h"

typedef struct {
    const dc_result *result;
    dc_outcome outcome;
    int object; /* that it hit, or whose class it mistook */
} verdict;

/* One class's curve, or that of all, as far as it has got. */
typedef struct {
    int hits, detections;
    double last_score;
} sweep;

typedef struct {
    dc_analysis *out;
    verdict *verdicts; /* by descending score */
    size_t count;
    bool *taken;   /* [object] */
    sweep *sweeps; /* [class] */
} analyser;

static bool counts(const dc_object *object) {
    return !object->crowd && !object->difficult;
}

static int compare_verdicts(const void *left, const void *right) {
    const dc_result *a = ((const verdict *)left)->result, *b = ((const verdict *)right)->result;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    return (a > b) - (a < b);
}

/* What the detection would be, if this object were the only one. */
static dc_outcome relation(const dc_result *result, const dc_object *object, bool taken,
                           double overlap) {
    bool same = object->label == result->label, close = overlap >= DC_MATCH_IOU;
    if (!counts(object)) return same && close ? DC_UNCOUNTED : DC_BACKGROUND;
    if (close) return !same ? DC_WRONG_CLASS : taken ? DC_DUPLICATE : DC_HIT;
    return same && overlap >= DC_LOOSE_IOU ? DC_LOOSE_BOX : DC_BACKGROUND;
}

/* The relation that ranks highest wins, and then the closest object, and then the last. */
static void judge(analyser *a, verdict *v) {
    static const int rank[] = {[DC_HIT] = 5,         [DC_UNCOUNTED] = 4, [DC_DUPLICATE] = 3,
                               [DC_WRONG_CLASS] = 2, [DC_LOOSE_BOX] = 1, [DC_BACKGROUND] = 0};
    const dc_dataset *set = a->out->set;
    const dc_dataset_image *image = &set->images[v->result->image];
    double best = 0;
    v->outcome = DC_BACKGROUND;
    for (int i = image->first_object; i < image->first_object + image->object_count; i++) {
        double overlap = dc_overlap(v->result, &set->objects[i], set->objects[i].crowd);
        dc_outcome outcome = relation(v->result, &set->objects[i], a->taken[i], overlap);
        if (rank[outcome] > rank[v->outcome] || (outcome == v->outcome && overlap >= best)) {
            *v = (verdict){v->result, outcome, i};
            best = overlap;
        }
    }
    if (v->outcome == DC_HIT) a->taken[v->object] = true;
}

static dc_operating_point point_at(double threshold, int hits, int detections, int objects) {
    if (!hits) return (dc_operating_point){.threshold = threshold};
    return (dc_operating_point){threshold, (double)hits / detections, (double)hits / objects,
                                2.0 * hits / ((double)detections + objects)};
}

/* `kept`, rounded down to the fewest places, from two, that still leave `dropped` below it. */
static double short_threshold(double kept, double dropped) {
    for (int places = 2; places <= 9; places++) {
        double scale = pow(10, places), nearest = round(kept * scale);
        double rounded = (nearest - (nearest / scale > kept)) / scale;
        if (rounded > dropped) return rounded;
    }
    return kept;
}

/* Equal scores are kept or dropped together, so a curve has a point only where the score falls. */
static void reach_score(sweep *s, dc_class_analysis *c, double score) {
    if (s->hits && score < s->last_score) {
        dc_operating_point p = point_at(0, s->hits, s->detections, c->objects);
        double *precision = &c->precision[(int64_t)s->hits * DC_RECALL_STEPS / c->objects];
        *precision = fmax(*precision, p.precision);
        if (p.f1 > c->best.f1) {
            c->best = p;
            c->best.threshold = short_threshold(s->last_score, score);
        }
    }
    s->last_score = score;
}

static void add_to_curve(sweep *s, dc_class_analysis *c, const verdict *v) {
    reach_score(s, c, v->result->score);
    s->detections += v->outcome != DC_UNCOUNTED;
    s->hits += v->outcome == DC_HIT;
}

static void finish_curve(sweep *s, dc_class_analysis *c) {
    reach_score(s, c, -INFINITY);
    for (int i = DC_RECALL_STEPS - 1; i >= 0; i--)
        c->precision[i] = fmax(c->precision[i], c->precision[i + 1]);
}

static void draw_curves(analyser *a) {
    dc_analysis *out = a->out;
    for (const dc_object *o = out->set->objects; o < out->set->objects + out->set->object_count;
         o++) {
        out->classes[o->label].objects += counts(o);
        out->all.objects += counts(o);
    }
    sweep all = {0};
    for (verdict *v = a->verdicts; v < a->verdicts + a->count; v++) {
        judge(a, v);
        add_to_curve(&a->sweeps[v->result->label], &out->classes[v->result->label], v);
        add_to_curve(&all, &out->all, v);
    }
    for (int k = 0; k < out->set->class_count; k++) finish_curve(&a->sweeps[k], &out->classes[k]);
    finish_curve(&all, &out->all);
}

static void count_outcome(dc_analysis *out, int image, int label, dc_outcome outcome) {
    out->all.counts.of[outcome]++;
    out->classes[label].counts.of[outcome]++;
    out->image_counts[image].of[outcome]++;
}

static void count_outcomes(const analyser *a, double threshold) {
    dc_analysis *out = a->out;
    const dc_dataset *set = out->set;
    for (int i = 0; i < set->object_count; i++)
        out->object_outcomes[i] = counts(&set->objects[i]) ? DC_MISSED : DC_UNCOUNTED;
    for (verdict *v = a->verdicts; v < a->verdicts + a->count; v++) {
        if (v->result->score < threshold) v->outcome = DC_UNCOUNTED;
        out->result_outcomes[v->result - out->results->items] = v->outcome;
        out->result_objects[v->result - out->results->items] = v->object;
        if (v->outcome == DC_HIT) out->object_outcomes[v->object] = DC_HIT;
        if (v->outcome != DC_UNCOUNTED)
            count_outcome(out, v->result->image, v->result->label, v->outcome);
    }
    for (int image = 0; image < set->image_count; image++) {
        int first = set->images[image].first_object;
        for (int i = first; i < first + set->images[image].object_count; i++)
            if (out->object_outcomes[i] == DC_MISSED)
                count_outcome(out, image, set->objects[i].label, DC_MISSED);
    }
    int hits = out->all.counts.of[DC_HIT];
    out->chosen =
        point_at(threshold, hits, hits + dc_false_alarms(out->all.counts), out->all.objects);
}

static int compare_confusions(const void *left, const void *right) {
    const dc_confusion *a = left, *b = right;
    return a->truth != b->truth ? a->truth - b->truth : a->detected - b->detected;
}

/* Every object and every detection is in one cell. A missed object pairs with the highest-scoring
 * detection that mistook its class. */
static void list_confusions(const analyser *a) {
    dc_analysis *out = a->out;
    const dc_dataset *set = out->set;
    dc_confusion *cells = out->confusions;
    size_t count = 0;
    for (int i = 0; i < set->object_count; i++) a->taken[i] = out->object_outcomes[i] != DC_MISSED;
    for (const verdict *v = a->verdicts; v < a->verdicts + a->count; v++) {
        if (v->outcome == DC_UNCOUNTED) continue;
        bool pairs = v->outcome == DC_HIT || (v->outcome == DC_WRONG_CLASS && !a->taken[v->object]);
        if (pairs) a->taken[v->object] = true;
        cells[count++] = (dc_confusion){pairs ? set->objects[v->object].label : DC_NO_CLASS,
                                        v->result->label, 1};
    }
    for (int i = 0; i < set->object_count; i++)
        if (!a->taken[i]) cells[count++] = (dc_confusion){set->objects[i].label, DC_NO_CLASS, 1};

    qsort(cells, count, sizeof *cells, compare_confusions);
    for (size_t i = 0; i < count; i++) {
        if (i && compare_confusions(&cells[out->confusion_count - 1], &cells[i]) == 0)
            cells[out->confusion_count - 1].count++;
        else
            cells[out->confusion_count++] = cells[i];
    }
}

dc_status dc_analyse(dc_ctx *ctx, dc_analysis *analysis, const dc_results *results,
                     const dc_dataset *set, double threshold) {
    dc_pool kept = {0}, scratch = {0};
    size_t objects = set->object_count;
    *analysis = (dc_analysis){
        .set = set,
        .results = results,
        .classes = dc_pool_alloc(ctx, &kept, set->class_count, sizeof(dc_class_analysis)),
        .result_outcomes = dc_pool_alloc(ctx, &kept, results->count, sizeof(dc_outcome)),
        .object_outcomes = dc_pool_alloc(ctx, &kept, objects, sizeof(dc_outcome)),
        .result_objects = dc_pool_alloc(ctx, &kept, results->count, sizeof(int)),
        .image_counts = dc_pool_alloc(ctx, &kept, set->image_count, sizeof(dc_outcome_counts)),
        .confusions = dc_pool_alloc(ctx, &kept, results->count + objects, sizeof(dc_confusion)),
    };
    analysis->pool = kept;
    analyser a = {
        .out = analysis,
        .verdicts = dc_pool_alloc(ctx, &scratch, results->count, sizeof(verdict)),
        .count = results->count,
        .taken = dc_pool_alloc(ctx, &scratch, objects, sizeof(bool)),
        .sweeps = dc_pool_alloc(ctx, &scratch, set->class_count, sizeof(sweep)),
    };
    if (dc_ok(ctx)) {
        for (size_t i = 0; i < a.count; i++) a.verdicts[i].result = &results->items[i];
        qsort(a.verdicts, a.count, sizeof *a.verdicts, compare_verdicts);
        draw_curves(&a);
        count_outcomes(&a, threshold < 0 ? analysis->all.best.threshold : threshold);
        list_confusions(&a);
    }
    dc_pool_release(&scratch);
    return dc_ctx_status(ctx);
}

void dc_analysis_release(dc_analysis *analysis) {
    dc_pool_release(&analysis->pool);
    *analysis = (dc_analysis){0};
}

int dc_confusion_count(const dc_analysis *analysis, int truth, int detected) {
    const dc_confusion key = {truth, detected, 0};
    const dc_confusion *cell = bsearch(&key, analysis->confusions, analysis->confusion_count,
                                       sizeof key, compare_confusions);
    return cell ? cell->count : 0;
}

int dc_false_alarms(dc_outcome_counts counts) {
    int sum = 0;
    for (dc_outcome kind = DC_WRONG_CLASS; kind <= DC_BACKGROUND; kind++) sum += counts.of[kind];
    return sum;
}

static int errors_in(const dc_analysis *analysis, int image) {
    const dc_outcome_counts own = analysis->image_counts[image];
    return dc_false_alarms(own) + own.of[DC_MISSED];
}

int dc_worst_images(const dc_analysis *analysis, int *images, int room) {
    int count = 0;
    for (int image = 0; image < analysis->set->image_count; image++) {
        int errors = errors_in(analysis, image), place = count;
        if (!errors) continue;
        for (; place > 0 && errors_in(analysis, images[place - 1]) < errors; place--)
            if (place < room) images[place] = images[place - 1];
        if (place < room) images[place] = image;
        count = DC_MIN(count + 1, room);
    }
    return count;
}
