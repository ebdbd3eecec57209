#include <detc/score.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "api/internal.h"
#include "base/os/disk.h"
#include "eval/scores.h"

dc_detections *dc_detections_new(dc_ctx *ctx, const dc_dataset *set) {
    dc_detections *d = ctx && DC_GIVEN(ctx, set) ? dc_alloc(ctx, 1, sizeof *d) : NULL;
    if (d) *d = (dc_detections){.ctx = ctx, .set = set};
    return d;
}

void dc_detections_free(dc_detections *detections) {
    if (detections) dc_results_release(&detections->results);
    free(detections);
}

/* Ends a call that appends: after an error, the list goes back to what it held `before`. */
static dc_status keep_unless_failed(dc_detections *d, dc_results before) {
    if (dc_ok(d->ctx)) return DC_OK;
    d->results.count = before.count;
    d->results.counts_size = before.counts_size;
    d->results.sized_by_masks = before.sized_by_masks;
    return dc_ctx_status(d->ctx);
}

static bool has_image(const dc_detections *d, int image, const char *function) {
    if (image < 0 || image >= d->set->image_count)
        dc_fail(d->ctx, DC_ERR_USAGE, "%s: there is no image %d among the set's %d", function,
                image, d->set->image_count);
    return dc_ok(d->ctx);
}

static void add_mask(dc_detections *d, const dc_dataset_image *image, const uint8_t *pixels) {
    if (!image->width)
        dc_fail(d->ctx, DC_ERR_DATA,
                "%s: a mask needs the size of %s, which the labels do not give", d->set->source,
                image->file_name);
    dc_mask mask = {0};
    dc_mask_reset(&mask, image->width, image->height);
    if (dc_ok(d->ctx)) dc_mask_from_pixels(d->ctx, &mask, pixels);
    dc_results_add_mask(d->ctx, &d->results, &mask);
    dc_mask_release(&mask);
}

dc_status dc_detections_add(dc_detections *detections, int image, int label, const float box[4],
                            float score, const uint8_t *mask) {
    dc_detections *d = detections;
    if (!d) return DC_ERR_USAGE;
    if (!DC_GIVEN(d->ctx, box) || !has_image(d, image, __func__)) return dc_ctx_status(d->ctx);
    if (label < 0 || label >= d->set->class_count)
        return dc_fail(d->ctx, DC_ERR_USAGE, "%s: there is no label %d among the set's %d",
                       __func__, label, d->set->class_count);
    const dc_results before = d->results;
    const float xywh[] = {box[0], box[1], box[2] - box[0], box[3] - box[1]};
    if (dc_results_add(d->ctx, &d->results, image, label, xywh, score) == DC_OK && mask)
        add_mask(d, &d->set->images[image], mask);
    return keep_unless_failed(d, before);
}

/* A detector whose classes are only numbered fits any set with as many. */
static bool shares_classes(const dc_detections *d, const dc_detector *detector,
                           const char *function) {
    const dc_checkpoint_meta *meta = &detector->restored.meta;
    int count = dc_detector_class_count(detector);
    if (count != d->set->class_count)
        dc_fail(d->ctx, DC_ERR_USAGE,
                "%s: the detector has %d classes, and the set %d; read the set with the detector's "
                "class names",
                function, count, d->set->class_count);
    for (int i = 0; i < meta->class_count && dc_ok(d->ctx); i++)
        if (strcmp(meta->class_names[i], d->set->classes[i].name) != 0)
            dc_fail(d->ctx, DC_ERR_USAGE,
                    "%s: label %d is \"%s\" to the detector, and \"%s\" in the set; read the set "
                    "with the detector's class names",
                    function, i, meta->class_names[i], d->set->classes[i].name);
    return dc_ok(d->ctx);
}

dc_status dc_detections_add_found(dc_detections *detections, int image,
                                  const dc_predictor *predictor, int found) {
    dc_detections *d = detections;
    if (!d) return DC_ERR_USAGE;
    if (!DC_GIVEN(d->ctx, predictor) || !has_image(d, image, __func__) ||
        !shares_classes(d, dc_predictor_detector(predictor), __func__))
        return dc_ctx_status(d->ctx);
    const dc_predictions p = dc_found_predictions(predictor, found);
    const dc_dataset_image *own = &d->set->images[image];
    if (!p.images)
        return dc_fail(d->ctx, DC_ERR_USAGE, "%s: the last dc_predict had no image %d", __func__,
                       found);
    if (own->width && (own->width != p.size[0] || own->height != p.size[1]))
        return dc_fail(d->ctx, DC_ERR_USAGE,
                       "%s: the predictor's image is %d x %d, but the set's %s is %d x %d",
                       __func__, p.size[0], p.size[1], own->file_name, own->width, own->height);
    const dc_results before = d->results;
    dc_predictions_append(d->ctx, &d->results, p, &image);
    return keep_unless_failed(d, before);
}

static void append_all(dc_detections *d, const dc_results *more) {
    dc_mask mask = {0};
    for (size_t i = 0; i < more->count && dc_ok(d->ctx); i++) {
        const dc_result *result = &more->items[i];
        dc_results_append(d->ctx, &d->results, result);
        if (dc_result_has_mask(result) && dc_result_mask(d->ctx, more, result, &mask) == DC_OK)
            dc_results_add_mask(d->ctx, &d->results, &mask);
    }
    dc_mask_release(&mask);
}

typedef struct {
    const dc_detections *detections;
    dc_images_done_fn *progress;
    void *user;
} watcher;

static bool is_cancelled(void *user) {
    return ((watcher *)user)->detections->is_cancelled;
}

static void report(void *user, int done, int total) {
    const watcher *w = user;
    if (w->progress) w->progress(w->user, done, total);
}

void dc_detections_cancel(dc_detections *detections) {
    if (detections) detections->is_cancelled = true;
}

/* As a predictor does, it runs the detector's weights on a device of its own. */
dc_status dc_detections_predict(dc_detections *detections, const dc_detector *detector,
                                dc_images_done_fn *progress, void *user) {
    dc_detections *d = detections;
    if (!d) return DC_ERR_USAGE;
    if (!DC_GIVEN(d->ctx, detector) || !shares_classes(d, detector, __func__))
        return dc_ctx_status(d->ctx);
    if (!d->set->has_checked_images)
        return dc_fail(d->ctx, DC_ERR_USAGE, "%s: read the set with DC_DATASET_CHECK_IMAGES",
                       __func__);
    dc_setup setup = dc_setup_of_detector(d->ctx, detector);
    dc_device_scope scope = dc_device_scope_enter(setup.settings.device.gpu);
    dc_results found = {0};
    d->is_cancelled = false;
    if (dc_open_own_device(&setup, detector) == DC_OK)
        dc_test_unless(is_cancelled, &setup, d->set, &found, report, &(watcher){d, progress, user});
    dc_device_close(setup.device);
    dc_device_scope_leave(scope);
    const dc_results before = d->results;
    if (!d->is_cancelled) append_all(d, &found);
    dc_results_release(&found);
    return keep_unless_failed(d, before);
}

dc_status dc_detections_read(dc_detections *detections, const char *path) {
    dc_detections *d = detections;
    if (!d) return DC_ERR_USAGE;
    const dc_results before = d->results;
    if (DC_GIVEN(d->ctx, path) && dc_results_read(d->ctx, &d->results, d->set, path) == DC_OK)
        return DC_OK;
    return keep_unless_failed(d, before);
}

dc_status dc_detections_save(const dc_detections *detections, const char *path) {
    const dc_detections *d = detections;
    if (!d) return DC_ERR_USAGE;
    if (!DC_GIVEN(d->ctx, path)) return dc_ctx_status(d->ctx);
    dc_guard *outer = dc_guard_dataset(d->ctx, d->set);
    dc_results_write(d->ctx, &d->results, d->set, path);
    dc_ctx_set_guard(d->ctx, outer);
    return dc_ctx_status(d->ctx);
}

size_t dc_detections_count(const dc_detections *detections) {
    return detections ? detections->results.count : 0;
}

bool dc_detections_get(const dc_detections *detections, size_t index, int *image, int *label,
                       float box[4], float *score) {
    if (index >= dc_detections_count(detections)) return false;
    const dc_result *r = &detections->results.items[index];
    if (image) *image = r->image;
    if (label) *label = r->label;
    if (box) dc_corners_of(r->x, r->y, r->w, r->h, box);
    if (score) *score = (float)r->score;
    return true;
}

/* Evaluating */

struct dc_evaluation {
    dc_scores *scores; /* without their set, which may be freed first */
    int class_count;
    char *text, *json;
};

static void expect_metric(const dc_detections *d, dc_metric metric, const char *function) {
    if ((unsigned)metric >= DC_METRIC_COUNT)
        dc_fail(d->ctx, DC_ERR_USAGE, "%s: version %s has no metric %d", function, dc_version(),
                (int)metric);
    if (metric != DC_METRIC_SEGM) return;
    if (!d->set->with_masks)
        dc_fail(d->ctx, DC_ERR_USAGE, "%s: the set was read without masks", function);
    for (size_t i = 0; i < d->results.count && dc_ok(d->ctx); i++)
        if (!dc_result_has_mask(&d->results.items[i]))
            dc_fail(d->ctx, DC_ERR_USAGE, "%s: detection %zu has no mask", function, i);
}

/* For free(), even after an error. */
static char *printed(dc_ctx *ctx, const dc_scores *scores,
                     void (*print)(FILE *, const dc_scores *)) {
    dc_memory_stream memory;
    if (dc_memory_stream_open(&memory)) print(memory.stream, scores);
    char *text = dc_memory_stream_close(&memory);
    if (!text) dc_fail(ctx, DC_ERR_MEMORY, "out of memory while printing scores");
    return text;
}

dc_evaluation *dc_evaluation_new(const dc_detections *detections, dc_metric metric) {
    const dc_detections *d = detections;
    if (!d) return NULL;
    expect_metric(d, metric, __func__);
    dc_evaluation *e = dc_ok(d->ctx) ? dc_alloc(d->ctx, 1, sizeof *e) : NULL;
    if (e) e->scores = dc_score(d->ctx, &d->results, d->set, metric);
    if (e && e->scores) {
        e->class_count = d->set->class_count;
        e->text = printed(d->ctx, e->scores, dc_scores_print);
        e->json = printed(d->ctx, e->scores, dc_scores_print_json);
        e->scores->set = NULL;
    }
    if (dc_ok(d->ctx)) return e;
    dc_evaluation_free(e);
    return NULL;
}

void dc_evaluation_free(dc_evaluation *evaluation) {
    if (!evaluation) return;
    free(evaluation->scores);
    free(evaluation->text);
    free(evaluation->json);
    free(evaluation);
}

double dc_evaluation_number(const dc_evaluation *evaluation, const char *name, int label) {
    static const char *const names[DC_STAT_COUNT] = {
        "AP",  "AP50", "AP75",  "AP_small", "AP_medium", "AP_large",
        "AR1", "AR10", "AR100", "AR_small", "AR_medium", "AR_large"};
    const dc_evaluation *e = evaluation;
    if (!e || !name || label < DC_ALL_CLASSES || label >= e->class_count) return NAN;
    const double *stats =
        label == DC_ALL_CLASSES ? e->scores->stats : e->scores->classes[label].stats;
    for (dc_stat stat = 0; stat < DC_STAT_COUNT; stat++)
        if (strcmp(name, names[stat]) == 0 && stats[stat] != DC_NO_SCORE) return stats[stat];
    return NAN;
}

const char *dc_evaluation_text(const dc_evaluation *evaluation) {
    return evaluation ? evaluation->text : "";
}

const char *dc_evaluation_json(const dc_evaluation *evaluation) {
    return evaluation ? evaluation->json : "";
}
