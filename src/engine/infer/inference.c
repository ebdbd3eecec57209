#include "engine/infer/inference.h"

#include <stdlib.h>

#include "autograd/plan/transfer.h"
#include "engine/infer/tiler.h"
#include "eval/results.h"

struct dc_inference {
    const dc_setup *setup;
    dc_runner *runner;
    dc_tiler *tiler; /* in its place, if the settings have tiles */
    dc_download downloads[DC_INFERENCE_DEPTH];
    dc_predictions results[DC_INFERENCE_DEPTH];
    int64_t queued, taken;
    int32_t sizes[]; /* [DC_INFERENCE_DEPTH, the batch size, 2] */
};

static dc_boxes record(void *user, dc_tape *t, const dc_scene *scene, dc_tensor *rate) {
    const dc_inference *p = user;
    (void)rate;
    dc_enable_grad(t, false);
    dc_boxes found = dc_model_detect(p->setup->model, t, scene);
    return (dc_boxes){dc_keep(found.xyxy), dc_keep(found.count), dc_keep(found.label),
                      dc_keep(found.score), found.mask ? dc_keep(found.mask) : NULL};
}

dc_inference *dc_inference_new(const dc_setup *setup, size_t image_bytes) {
    size_t sizes = sizeof(int32_t[DC_INFERENCE_DEPTH][2]) * setup->settings.test.batch_size;
    dc_inference *p = dc_alloc(setup->ctx, 1, sizeof *p + sizes);
    if (!p) return NULL;
    p->setup = setup;
    for (int i = 0; i < DC_INFERENCE_DEPTH; i++) p->downloads[i].device = setup->device;
    if (dc_has_tiles(&setup->settings.tiling))
        p->tiler = dc_tiler_new(setup);
    else
        p->runner =
            dc_runner_new(setup->device, &(dc_runner_options){
                                             .batch_size = setup->settings.test.batch_size,
                                             .image_bytes = image_bytes,
                                             .normalisation = setup->settings.test.normalisation,
                                             .record = record,
                                             .user = p,
                                         });
    if (p->runner || p->tiler) return p;
    free(p);
    return NULL;
}

void dc_inference_free(dc_inference *inference) {
    if (!inference) return;
    for (int i = 0; i < DC_INFERENCE_DEPTH; i++) dc_download_release(&inference->downloads[i]);
    dc_runner_free(inference->runner);
    dc_tiler_free(inference->tiler);
    free(inference);
}

int dc_inference_waiting(const dc_inference *inference) {
    return (int)(inference->queued - inference->taken);
}

static const int32_t *keep_sizes(dc_inference *p, int slot, dc_batch batch) {
    int32_t *size = p->sizes + 2 * slot * p->setup->settings.test.batch_size;
    for (int i = 0; i < batch.count; i++) {
        size[2 * i] = batch.samples[i].image.width;
        size[2 * i + 1] = batch.samples[i].image.height;
    }
    return size;
}

/* The results will be where this says, once they have been downloaded. */
static dc_predictions start_batch(dc_inference *p, dc_batch batch, int slot) {
    dc_boxes found = dc_runner_step(p->runner, batch, 0);
    if (!dc_ok(p->setup->ctx)) return (dc_predictions){0};
    const void *host[5] = {0};
    dc_download_start(
        &p->downloads[slot],
        (dc_tensor *[]){found.count, found.label, found.xyxy, found.score, found.mask},
        found.mask ? 5 : 4, host);
    dc_predictions results = {batch.count, found.xyxy->spec.dim[1], host[0],           host[1],
                              host[2],     .score = host[3],        .on_device = found};
    if (found.mask)
        results.grids = (dc_mask_grid){host[4], found.mask->spec.dim[1], found.mask->spec.dim[2],
                                       p->setup->model->facts.mask_threshold};
    return results;
}

dc_status dc_inference_queue(dc_inference *p, dc_batch batch) {
    dc_ctx *ctx = p->setup->ctx;
    if (dc_inference_waiting(p) == DC_INFERENCE_DEPTH)
        return dc_fail(ctx, DC_ERR_USAGE, "take a batch's results before queueing another");
    int slot = (int)(p->queued % DC_INFERENCE_DEPTH);
    p->results[slot] =
        p->tiler ? dc_tiler_detect(p->tiler, batch, slot) : start_batch(p, batch, slot);
    p->results[slot].size = keep_sizes(p, slot, batch);
    p->queued += p->results[slot].images > 0;
    return dc_ctx_status(ctx);
}

dc_predictions dc_inference_take(dc_inference *p) {
    if (!dc_inference_waiting(p)) return (dc_predictions){0};
    int slot = (int)(p->taken++ % DC_INFERENCE_DEPTH);
    dc_status status =
        p->tiler ? dc_ctx_status(p->setup->ctx) : dc_download_wait(&p->downloads[slot]);
    return status == DC_OK ? p->results[slot] : (dc_predictions){0};
}

int64_t dc_inference_plans_made(const dc_inference *inference) {
    return inference->tiler ? dc_tiler_plans_made(inference->tiler)
                            : dc_runner_plans_made(inference->runner);
}

dc_status dc_predictions_mask(dc_ctx *ctx, const dc_predictions *p, int index, dc_mask *mask) {
    const int32_t *size = p->size + 2 * (index / p->capacity);
    dc_mask_grid grid = p->grids;
    grid.cells += (size_t)index * grid.rows * grid.columns;
    dc_mask_reset(mask, size[0], size[1]);
    return dc_mask_paste(ctx, mask, &grid, p->xyxy + 4 * index);
}

int dc_predictions_append(dc_ctx *ctx, dc_results *results, dc_predictions p, const int *indices) {
    dc_mask mask = {0};
    for (int image = 0; image < p.images; image++) {
        for (int i = image * p.capacity; i < image * p.capacity + p.count[image]; i++) {
            const float *b = p.xyxy + 4 * i, xywh[] = {b[0], b[1], b[2] - b[0], b[3] - b[1]};
            dc_results_add(ctx, results, indices[image], p.label[i], xywh, p.score[i]);
            if (p.grids.cells && dc_predictions_mask(ctx, &p, i, &mask) == DC_OK)
                dc_results_add_mask(ctx, results, &mask);
        }
    }
    dc_mask_release(&mask);
    return p.images;
}
