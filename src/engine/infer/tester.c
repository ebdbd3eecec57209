#include "engine/infer/tester.h"

#include <stdlib.h>

#include "data/loader/order.h"
#include "engine/checkpoint/follow.h"
#include "engine/infer/inference.h"
#include "engine/setup/quantized_layers.h"
#include "engine/setup/weights.h"
#include "eval/results.h"

dc_dataset *dc_test_open_split(const dc_setup *setup, const char *const *class_names) {
    dc_dataset *set = dc_setup_open_split(setup, &setup->settings.test, class_names);
    if (set && set->skipped_images)
        dc_note(setup->ctx,
                "data.skip_bad_images left out %d of the %d images of %s, and they are no part of "
                "these scores. Scoring the results against the labels alone counts their objects "
                "as missed",
                set->skipped_images, set->skipped_images + set->image_count, set->source);
    return set;
}

dc_dataset *dc_test_open(const dc_setup *setup, const char *checkpoint) {
    dc_weight_file *file;
    if (dc_weight_file_open(setup->ctx, &file, checkpoint) != DC_OK) return NULL;
    if (dc_follow_file(setup, dc_weight_file_meta(file), checkpoint, DC_FOR_DETECTING) == DC_OK)
        dc_weights_load(setup->model, file, checkpoint);
    if (dc_ok(setup->ctx) && dc_runs_quantized(setup)) dc_quantize_layers(setup);
    dc_dataset *set = dc_test_open_split(setup, dc_setup_class_names(setup, file));
    dc_weight_file_free(file);
    return set;
}

typedef struct {
    dc_stop_fn *stops;
    dc_test_report_fn *report;
    void *user;
} observer;

static bool stops(observer o) {
    return o.stops && o.stops(o.user);
}

static void detect_all(const dc_setup *setup, const dc_dataset *set, const int *order, int count,
                       dc_results *results, observer o) {
    dc_ctx *ctx = setup->ctx;
    const dc_split_settings *split = &setup->settings.test;
    dc_loader_options options = {.indices = order,
                                 .count = count,
                                 .batch_size =
                                     dc_has_tiles(&setup->settings.tiling) ? 1 : split->batch_size,
                                 .workers = split->workers,
                                 .transform = split->transform,
                                 .skip_masks = true,
                                 .largest_image = dc_largest_image(set)};
    dc_loader *loader;
    if (dc_loader_new(ctx, &loader, set, &options) != DC_OK) return;
    dc_inference *inference = dc_inference_new(setup, options.largest_image);
    for (int done = 0; done < count && dc_ok(ctx) && !stops(o);) {
        dc_batch batch;
        while (dc_ok(ctx) && dc_inference_waiting(inference) < DC_INFERENCE_DEPTH &&
               dc_loader_next(ctx, loader, &batch))
            dc_inference_queue(inference, batch);
        done += dc_predictions_append(ctx, results, dc_inference_take(inference), order + done);
        dc_ranks_count_work(setup->ranks);
        if (o.report && dc_ok(ctx)) /* the other ranks are taken to be as far */
            o.report(o.user, (int)((int64_t)done * set->image_count / count), set->image_count);
    }
    dc_inference_free(inference);
    dc_loader_free(loader);
}

/* Keeps this rank's images, and returns their count. Batches stay whole, since an image's padding,
 * and so its result, depends on the others in its batch. */
static int keep_share(const dc_setup *setup, int *order, int count) {
    int kept = 0, batch_size = setup->settings.test.batch_size;
    for (int i = 0; i < count; i++)
        if (i / batch_size % dc_rank_count(setup->ranks) == dc_rank(setup->ranks))
            order[kept++] = order[i];
    return kept;
}

bool dc_test_unless(dc_stop_fn *stop, const dc_setup *setup, const dc_dataset *set,
                    dc_results *results, dc_test_report_fn *report, void *user) {
    dc_ctx *ctx = setup->ctx;
    observer o = {stop, report, user};
    int *order = dc_order_by_shape(ctx, set);
    if (order)
        detect_all(setup, set, order, keep_share(setup, order, set->image_count), results, o);
    free(order);
    bool stopped = stops(o);
    if (!dc_ranks_agree_on(ctx, setup->ranks, &stopped) || stopped) return false;
    dc_ranks_collect(ctx, setup->ranks, &results->items, &results->count, &results->capacity,
                     sizeof *results->items);
    if (setup->model->facts.masks && dc_ranks_agree(ctx, setup->ranks)) {
        dc_ranks_collect(ctx, setup->ranks, &results->counts, &results->counts_size,
                         &results->counts_capacity, 1);
        dc_results_relink_masks(results);
    }
    return dc_results_sort_by_image(ctx, results, set->image_count) == DC_OK;
}

dc_status dc_test(const dc_setup *setup, const dc_dataset *set, dc_results *results,
                  dc_test_report_fn *report, void *user) {
    dc_test_unless(NULL, setup, set, results, report, user);
    return dc_ctx_status(setup->ctx);
}
