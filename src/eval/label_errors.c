/* False alarms are taken from the highest score down, and each may accuse one label, or the lack of
 * one. Then come the labels at which the detector saw nothing. */
#include "eval/label_errors.h"

#include <math.h>
#include <stdlib.h>

#include "eval/analysis.h"
#include "eval/metrics.h"

/* The score from which `detect` shows a detection by default. */
static const double least_suspicion = 0.3;

enum { SIZE_RANGES = 3 };

typedef struct {
    double hit_score;  /* of the detection that hit it, or 0 */
    double near_score; /* the highest of a false alarm on it or beside it, or 0 */
    bool accused;
} evidence;

typedef struct {
    dc_ctx *ctx;
    const dc_dataset *set;
    dc_analysis analysis; /* of every detection */
    evidence *evidence;   /* [object] */
    dc_label_errors *errors;
} search;

static void add(search *s, dc_label_error error) {
    dc_label_errors *e = s->errors;
    if (error.suspicion < least_suspicion ||
        !dc_grow(s->ctx, &e->items, &e->capacity, e->count + 1, sizeof error))
        return;
    e->items[e->count++] = error;
    if (error.object) s->evidence[error.object - s->set->objects].accused = true;
}

static bool counts(const search *s, int object) {
    return s->analysis.object_outcomes[object] != DC_UNCOUNTED;
}

/* What lies around a false alarm. */
typedef struct {
    int unfound; /* the closest object of its class that no score half as high hit, or -1 */
    double unfound_iou;
    double cover; /* how far the labels explain it, up to 1 */
} surroundings;

/* It may be a part of a labelled object, a box across several, or too large a box around one. */
static surroundings look_around(search *s, const dc_result *r) {
    const dc_dataset_image *image = &s->set->images[r->image];
    surroundings around = {.unfound = -1};
    double within = 0;
    for (int i = image->first_object; i < image->first_object + image->object_count; i++) {
        const dc_object *o = &s->set->objects[i];
        evidence *e = &s->evidence[i];
        const double iou = dc_overlap(r, o, false);
        const bool same = o->label == r->label;
        const double share = same ? dc_overlap(r, o, true) : 0;
        within = fmin(within + share, 1);
        around.cover = fmax(around.cover, fmax(iou, within));
        if (iou < (same ? DC_LOOSE_IOU : DC_MATCH_IOU)) continue;
        around.cover = fmax(around.cover, share * r->w * r->h / (o->w * o->h));
        e->near_score = fmax(e->near_score, r->score);
        if (same && counts(s, i) && !e->accused && e->hit_score < r->score / 2 &&
            iou > around.unfound_iou) {
            around.unfound = i;
            around.unfound_iou = iou;
        }
    }
    return around;
}

/* Whether a higher score has said the same, as when two classes are detected in one place. The
 * errors of an image lie together. */
static bool repeats(const dc_label_errors *e, const dc_result *r) {
    for (size_t i = e->count; i > 0 && e->items[i - 1].image == r->image; i--) {
        const dc_result *other = e->items[i - 1].result;
        const dc_object box = {.x = other->x, .y = other->y, .w = other->w, .h = other->h};
        if (dc_overlap(r, &box, false) >= DC_MATCH_IOU) return true;
    }
    return false;
}

static void judge_false_alarm(search *s, const dc_result *r) {
    const size_t index = (size_t)(r - s->analysis.results->items);
    const dc_outcome outcome = s->analysis.result_outcomes[index];
    const surroundings around = look_around(s, r);
    if (r->score < least_suspicion || outcome == DC_DUPLICATE || repeats(s->errors, r)) return;
    dc_label_error error = {DC_LABEL_MISSING, r->score * (1 - around.cover), r->image, NULL, r};
    const int object =
        outcome == DC_WRONG_CLASS ? s->analysis.result_objects[index] : around.unfound;
    if (object >= 0) {
        if (s->evidence[object].accused) return;
        error.object = &s->set->objects[object];
        error.kind = outcome == DC_WRONG_CLASS ? DC_LABEL_WRONG_CLASS : DC_LABEL_MISPLACED;
        error.suspicion = r->score - s->evidence[object].hit_score;
        if (error.kind == DC_LABEL_MISPLACED) error.suspicion *= 1 - around.unfound_iou;
    }
    add(s, error);
}

static int by_image_then_score(const void *left, const void *right) {
    const dc_result *a = *(const dc_result *const *)left, *b = *(const dc_result *const *)right;
    if (a->image != b->image) return a->image - b->image;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    return (a > b) - (a < b);
}

static void judge_detections(search *s) {
    const dc_analysis *a = &s->analysis;
    const dc_result **alarms = dc_alloc(s->ctx, a->results->count, sizeof(dc_result *));
    if (!alarms) return;
    size_t count = 0;
    for (size_t i = 0; i < a->results->count; i++) {
        if (a->result_outcomes[i] == DC_HIT)
            s->evidence[a->result_objects[i]].hit_score = a->results->items[i].score;
        else if (a->result_outcomes[i] != DC_UNCOUNTED)
            alarms[count++] = &a->results->items[i];
    }
    qsort(alarms, count, sizeof(dc_result *), by_image_then_score);
    for (size_t i = 0; i < count; i++) judge_false_alarm(s, alarms[i]);
    free(alarms);
}

/* How many objects of a class the detector finds: in each of COCO's ranges of size, then in all. */
typedef struct {
    int found[SIZE_RANGES + 1], objects[SIZE_RANGES + 1];
} tally;

static int size_range(const dc_object *o) {
    return (o->w * o->h > 32 * 32) + (o->w * o->h > 96 * 96);
}

/* For an object that was not found. In its own place the tally has the recall of its whole class,
 * which is thus the answer if no other object has its size. */
static double recall_of_its_like(const tally *t, const dc_object *o) {
    const double of_class = (double)t->found[SIZE_RANGES] / t->objects[SIZE_RANGES];
    return (t->found[size_range(o)] + of_class) / t->objects[size_range(o)];
}

/* A detector that misses many of a kind says little by missing one more. */
static void judge_unseen_objects(search *s) {
    const dc_dataset *set = s->set;
    tally *tallies = dc_alloc(s->ctx, set->class_count, sizeof *tallies);
    if (!tallies) return;
    for (int i = 0; i < set->object_count; i++) {
        if (!counts(s, i) || s->evidence[i].accused) continue;
        tally *t = &tallies[set->objects[i].label];
        const int ranges[] = {size_range(&set->objects[i]), SIZE_RANGES};
        for (int k = 0; k < DC_COUNT(ranges); k++) {
            t->objects[ranges[k]]++;
            t->found[ranges[k]] += s->evidence[i].hit_score >= least_suspicion;
        }
    }
    for (int image = 0; image < set->image_count; image++) {
        const int first = set->images[image].first_object;
        for (int i = first; i < first + set->images[image].object_count; i++) {
            const dc_object *o = &set->objects[i];
            const evidence *e = &s->evidence[i];
            const double unseen = 1 - fmax(e->hit_score, e->near_score) / least_suspicion;
            if (counts(s, i) && !e->accused && unseen > 0)
                add(s, (dc_label_error){DC_LABEL_SPURIOUS,
                                        unseen * recall_of_its_like(&tallies[o->label], o), image,
                                        .object = o});
        }
    }
    free(tallies);
}

static int worst_first(const void *left, const void *right) {
    const dc_label_error *a = left, *b = right;
    if (a->suspicion != b->suspicion) return a->suspicion > b->suspicion ? -1 : 1;
    if (a->kind != b->kind) return (int)a->kind - (int)b->kind;
    return a->object ? (a->object > b->object) - (a->object < b->object)
                     : (a->result > b->result) - (a->result < b->result);
}

dc_status dc_find_label_errors(dc_ctx *ctx, dc_label_errors *errors, const dc_results *results,
                               const dc_dataset *set) {
    search s = {ctx, set, .evidence = dc_alloc(ctx, set->object_count, sizeof(evidence)),
                .errors = errors};
    if (dc_analyse(ctx, &s.analysis, results, set, 0) == DC_OK && s.evidence) {
        judge_detections(&s);
        judge_unseen_objects(&s);
    }
    if (errors->count) qsort(errors->items, errors->count, sizeof *errors->items, worst_first);
    dc_analysis_release(&s.analysis);
    free(s.evidence);
    return dc_ctx_status(ctx);
}
