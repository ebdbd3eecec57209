/* Tracking by motion alone. A Kalman filter predicts each track's box, and boxes are assigned to
 * tracks by overlap: the strong ones first and then the weak, which is ByteTrack's idea. */
#include <detc/track.h>
#include <stdlib.h>

#include "api/internal.h"
#include "cvops/assign/hungarian_kernels.h"

enum { MOST_BOXES = 10000, LEAST_GAP = 30 };
enum { CENTRE_X, CENTRE_Y, WIDTH, HEIGHT, AXES };
/* Standard deviations, as shares of the box's side: of a measurement, of a frame's change in
 * position and in speed, and of a new track's speed. */
static const double measured = 0.05, drift = 0.05, swerve = 0.01, first_speed = 0.2;
/* The weight of an overlap with a track that was missed in the last frame, or seen only once. */
static const float doubt = 0.8f;

/* A number that changes at a steady speed, with the covariance of the two. */
typedef struct {
    double value, speed;
    double vv, vs, ss;
} filter;

typedef struct {
    filter axis[AXES];
    int64_t id;
    int32_t label;
    int64_t missed; /* frames since its last box, counting the present one */
    bool is_new;
} track;

struct dc_tracker {
    dc_ctx *ctx;
    double least_score;
    int max_gap, count;
    track *tracks;
    size_t capacity;
    int64_t last_id;
};

static double square(double x) {
    return x * x;
}

static void axes_of(const float box[4], double axes[AXES]) {
    axes[WIDTH] = (double)box[2] - box[0];
    axes[HEIGHT] = (double)box[3] - box[1];
    axes[CENTRE_X] = box[0] + axes[WIDTH] / 2;
    axes[CENTRE_Y] = box[1] + axes[HEIGHT] / 2;
}

static track new_track(const float box[4], int32_t label, int64_t id) {
    track t = {.id = id, .label = label, .is_new = true};
    double axes[AXES];
    axes_of(box, axes);
    for (int a = 0; a < AXES; a++) {
        double side = axes[WIDTH + a % 2];
        t.axis[a] = (filter){axes[a], .vv = square(measured * side),
                             .ss = square((a < WIDTH ? first_speed : swerve) * side)};
    }
    return t;
}

/* An object that is being hidden seems to shrink, so a box that is missed keeps its size. */
static void predict(track *t) {
    for (int a = 0; a < AXES; a++) {
        filter *f = &t->axis[a];
        double side = t->axis[WIDTH + a % 2].value;
        if (a >= WIDTH && (t->missed || f->value + f->speed <= 0)) f->speed = 0;
        f->value += f->speed;
        f->vv += 2 * f->vs + f->ss + square(drift * side);
        f->vs += f->ss;
        f->ss += square(swerve * side);
    }
    t->missed++;
}

static void correct(track *t, const float box[4]) {
    double axes[AXES];
    axes_of(box, axes);
    for (int a = 0; a < AXES; a++) {
        filter *f = &t->axis[a];
        double total = f->vv + square(measured * axes[WIDTH + a % 2]);
        double surprise = axes[a] - f->value, gain = f->vv / total, speed_gain = f->vs / total;
        f->value += gain * surprise;
        f->speed += speed_gain * surprise;
        f->ss -= speed_gain * f->vs;
        f->vs *= 1 - gain;
        f->vv *= 1 - gain;
    }
    t->missed = 0;
    t->is_new = false;
}

/* The IoU of the prediction and the box, once both are `scale` times as large. */
static float overlap(const track *t, const double axes[AXES], double scale) {
    double shared = 1, own = 1, other = 1;
    for (int a = CENTRE_X; a <= CENTRE_Y; a++) {
        double p = scale * t->axis[WIDTH + a].value, q = scale * axes[WIDTH + a];
        double reach = (p + q) / 2 - fabs(t->axis[a].value - axes[a]);
        if (reach <= 0) return 0;
        shared *= fmin(reach, fmin(p, q));
        own *= p;
        other *= q;
    }
    return shared > 0 ? (float)(shared / (own + other - shared)) : 0;
}

/* One frame's boxes, and room to assign them. */
typedef struct {
    const float *boxes, *scores;
    const int32_t *labels;
    int count;
    int64_t *ids;
    int *free_boxes, *free_tracks, *track_of, *box_of;
    float *cost;
    dc_solver_slot *slots;
} frame;

typedef struct {
    bool takes_weak;
    float scale, least_overlap;
} pass;

/* The last is for what moves its own width in a frame, or has strayed during a gap. */
static const pass passes[] = {{false, 1, 0.2f}, {true, 1, 0.5f}, {false, 2.5f, 0.2f}};

static bool is_strong(const dc_tracker *t, const frame *f, int box) {
    return f->scores[box] >= (float)t->least_score;
}

/* Pairs free boxes with free tracks, for the greatest sum of overlaps. */
static void assign(dc_tracker *t, const frame *f, pass p) {
    int boxes = 0, tracks = 0;
    for (int i = 0; i < f->count; i++)
        if (!f->ids[i] && is_strong(t, f, i) != p.takes_weak) f->free_boxes[boxes++] = i;
    for (int i = 0; i < t->count; i++)
        if (t->tracks[i].missed) f->free_tracks[tracks++] = i;
    if (!boxes || !tracks) return;
    for (int i = 0; i < boxes; i++) {
        double axes[AXES];
        axes_of(f->boxes + 4 * f->free_boxes[i], axes);
        for (int j = 0; j < tracks; j++) {
            const track *k = &t->tracks[f->free_tracks[j]];
            float iou = k->label == f->labels[f->free_boxes[i]] ? overlap(k, axes, p.scale) : 0;
            float weight = (k->missed > 1 ? doubt : 1) * (k->is_new ? doubt : 1);
            f->cost[i * tracks + j] = iou >= p.least_overlap ? -weight * iou : 0;
        }
    }
    const dc_assignment_job job = {1,      1,           boxes,     tracks,  f->cost,
                                   &boxes, f->track_of, f->box_of, f->slots};
    dc_solve_assignment(&job, 0, 0, 1);
    for (int i = 0; i < boxes; i++) {
        if (f->track_of[i] < 0 || f->cost[i * tracks + f->track_of[i]] == 0) continue;
        track *k = &t->tracks[f->free_tracks[f->track_of[i]]];
        correct(k, f->boxes + 4 * f->free_boxes[i]);
        f->ids[f->free_boxes[i]] = k->id;
    }
}

static void step(dc_tracker *t, const frame *f) {
    for (int i = 0; i < f->count; i++) f->ids[i] = 0;
    for (int i = 0; i < t->count; i++) predict(&t->tracks[i]);
    for (int i = 0; i < DC_COUNT(passes); i++) assign(t, f, passes[i]);
    int kept = 0;
    for (int i = 0; i < t->count; i++)
        if (t->tracks[i].missed <= t->max_gap) t->tracks[kept++] = t->tracks[i];
    for (int i = 0; i < f->count; i++)
        if (!f->ids[i] && is_strong(t, f, i))
            t->tracks[kept++] = new_track(f->boxes + 4 * i, f->labels[i], f->ids[i] = ++t->last_id);
    t->count = kept;
}

static bool are_sound(const dc_tracker *t, const frame *f) {
    static const char caller[] = "dc_tracker_update";
    if (f->count < 0 || f->count > MOST_BOXES)
        dc_fail(t->ctx, DC_ERR_USAGE, "%s: the count is %d, and must be from 0 to %d", caller,
                f->count, MOST_BOXES);
    if ((int64_t)f->count * t->count > INT32_MAX)
        dc_fail(t->ctx, DC_ERR_USAGE, "%s: %d boxes and %d tracks are too many; lower max_gap",
                caller, f->count, t->count);
    for (int i = 0; i < f->count && dc_ok(t->ctx); i++) {
        const float *b = f->boxes + 4 * i;
        if (!isfinite(b[0] + b[1] + b[2] + b[3] + f->scores[i]) || b[2] < b[0] || b[3] < b[1])
            dc_fail(t->ctx, DC_ERR_USAGE,
                    "%s: box %d is [%g, %g, %g, %g] and scores %g; a box is left, top, right and "
                    "bottom, and all must be finite",
                    caller, i, b[0], b[1], b[2], b[3], f->scores[i]);
    }
    return dc_ok(t->ctx);
}

dc_status dc_tracker_update(dc_tracker *tracker, const float *boxes, const float *scores,
                            const int32_t *labels, int count, int64_t *tracks) {
    if (!tracker) return DC_ERR_USAGE;
    dc_ctx *ctx = tracker->ctx;
    frame f = {boxes, scores, labels, count, .ids = tracks};
    bool given = count <= 0 || (DC_GIVEN(ctx, boxes) && DC_GIVEN(ctx, scores) &&
                                DC_GIVEN(ctx, labels) && DC_GIVEN(ctx, tracks));
    if (!given || !are_sound(tracker, &f)) return dc_ctx_status(ctx);
    size_t most = (size_t)count + tracker->count;
    f.free_boxes = dc_alloc(ctx, 2 * most, sizeof(int));
    f.cost = dc_alloc(ctx, (size_t)count * tracker->count, sizeof *f.cost);
    f.slots = dc_alloc(ctx, most, sizeof *f.slots);
    if (dc_ok(ctx) && dc_grow(ctx, &tracker->tracks, &tracker->capacity, most, sizeof(track))) {
        f.free_tracks = f.free_boxes + count;
        f.track_of = f.free_boxes + most;
        f.box_of = f.track_of + count;
        step(tracker, &f);
    }
    free(f.free_boxes);
    free(f.cost);
    free(f.slots);
    return dc_ctx_status(ctx);
}

dc_tracker *dc_tracker_new(dc_ctx *ctx, double least_score, int max_gap) {
    if (!(least_score >= 0 && least_score <= 1))
        dc_fail(ctx, DC_ERR_USAGE, "%s: least_score is %g, and must be from 0 to 1", __func__,
                least_score);
    if (max_gap < 0)
        dc_fail(ctx, DC_ERR_USAGE, "%s: max_gap is %d, and must be 0 or more", __func__, max_gap);
    dc_tracker *t = dc_ok(ctx) ? dc_alloc(ctx, 1, sizeof *t) : NULL;
    if (t) *t = (dc_tracker){ctx, least_score, .max_gap = max_gap};
    return t;
}

void dc_tracker_free(dc_tracker *tracker) {
    if (tracker) free(tracker->tracks);
    free(tracker);
}

dc_tracker *dc_tracker_new_at_rate(dc_ctx *ctx, double rate) {
    return dc_tracker_new(ctx, 1, (int)fmin(fmax(round(rate), LEAST_GAP), INT32_MAX));
}

double dc_tracker_weakest_score(void) {
    return 0.1;
}

/* Boxes become shares of the frame's sides. */
dc_status dc_tracker_update_frame(dc_tracker *tracker, int width, int height, const float *boxes,
                                  const int32_t *labels, int count, int shown, int64_t *tracks) {
    if (!tracker) return DC_ERR_USAGE;
    dc_ctx *ctx = tracker->ctx;
    if (width < 1 || height < 1)
        return dc_fail(ctx, DC_ERR_USAGE, "%s: a frame cannot be %d x %d", __func__, width, height);
    if (count <= 0 || count > MOST_BOXES || !boxes)
        return dc_tracker_update(tracker, boxes, boxes, labels, count, tracks);
    float *shares = dc_alloc(ctx, count, sizeof(float[5]));
    if (!shares) return dc_ctx_status(ctx);
    float *scores = shares + 4 * count;
    for (int i = 0; i < 4 * count; i++) shares[i] = boxes[i] / (float)(i % 2 ? height : width);
    for (int i = 0; i < count; i++) scores[i] = i < shown ? 1 : -1; /* above and below any bar */
    dc_tracker_update(tracker, shares, scores, labels, count, tracks);
    free(shares);
    return dc_ctx_status(ctx);
}
