#include "api/internal.h"

#include <stdlib.h>

static void pass_note(void *ctx, const char *text) {
    dc_note(ctx, "%s", text);
}

/* Predictors have queues of their own, so the weights must have arrived. They read only the folded
 * copies, and the master values take as much again or more. */
static void load(dc_detector *d, const char *checkpoint, dc_setup_options options) {
    if (dc_restored_open(d->ctx, &d->restored, checkpoint, options) != DC_OK) return;
    dc_setup *setup = d->restored.setup;
    setup->config_path = NULL; /* which was the caller's */
    dc_device_wait(setup->device);
    dc_parameters_drop_masters(&setup->model->parameters);
}

dc_detector *dc_detector_open(dc_ctx *ctx, const char *checkpoint, const char *config,
                              const char *const *overrides, int gpu) {
    dc_detector *d = ctx && DC_GIVEN(ctx, checkpoint) ? dc_alloc(ctx, 1, sizeof *d) : NULL;
    if (!d) return NULL;
    atomic_init(&d->users, 1);
    d->ctx = dc_ctx_new();
    if (d->ctx) {
        dc_device_scope scope = dc_device_scope_enter(gpu);
        dc_ctx_on_note(d->ctx, pass_note, ctx);
        dc_ctx_set_guard(d->ctx, dc_ctx_guard(ctx));
        dc_ctx_set_fetcher(d->ctx, dc_ctx_fetcher(ctx));
        load(d, checkpoint, dc_setup_options_of(config, overrides, gpu));
        dc_ctx_set_guard(d->ctx, NULL);
        dc_ctx_on_note(d->ctx, NULL, NULL);
        dc_device_scope_leave(scope);
        if (dc_ok(d->ctx)) return d;
        dc_fail(ctx, dc_ctx_status(d->ctx), "%s", dc_error(d->ctx));
    }
    dc_fail(ctx, DC_ERR_MEMORY, "out of memory");
    dc_detector_close(d);
    return NULL;
}

void dc_detector_close(dc_detector *detector) {
    if (!detector || atomic_fetch_sub(&detector->users, 1) > 1) return;
    const dc_setup *setup = detector->restored.setup;
    dc_device_scope scope = dc_device_scope_enter(setup ? setup->device->options.gpu : DC_CPU);
    dc_restored_release(&detector->restored);
    dc_device_scope_leave(scope);
    dc_ctx_free(detector->ctx);
    free(detector);
}

int dc_detector_class_count(const dc_detector *detector) {
    return detector ? detector->restored.setup->model->facts.class_count : 0;
}

const char *dc_detector_class_name(const dc_detector *detector, int label) {
    bool exists = label >= 0 && label < dc_detector_class_count(detector);
    return exists ? detector->restored.class_names[label] : NULL;
}

bool dc_detector_has_masks(const dc_detector *detector) {
    return detector && detector->restored.setup->model->facts.masks;
}

dc_setup dc_setup_of_detector(dc_ctx *ctx, const dc_detector *detector) {
    const dc_setup *shared = detector->restored.setup;
    return (dc_setup){.ctx = ctx,
                      .config_path = "the detector's config",
                      .settings = shared->settings,
                      .model = shared->model};
}

dc_status dc_open_own_device(dc_setup *setup, const dc_detector *detector) {
    dc_device_options options = detector->restored.setup->device->options;
    options.hosted = true;
    return dc_device_open(setup->ctx, &setup->device, options);
}
