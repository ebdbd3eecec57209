#include "engine/checkpoint/restored.h"

#include "base/advice.h"
#include "engine/checkpoint/follow.h"
#include "engine/setup/quantized_layers.h"
#include "engine/setup/weights.h"
#include "io/zoo/zoo.h"

/* The test labels, if they are at hand and have as many classes as the model; or NULL. */
static dc_dataset *open_labels(const dc_setup *setup) {
    const dc_settings *s = &setup->settings;
    dc_dataset_options options = {.images = s->test.images,
                                  .class_count = setup->model->facts.class_count,
                                  .renames = s->renames,
                                  .rename_count = s->rename_count};
    dc_ctx *quiet = dc_ctx_new();
    if (quiet) dc_ctx_set_guard(quiet, dc_ctx_guard(setup->ctx));
    dc_dataset *set = NULL;
    bool fits = quiet && dc_dataset_open(quiet, &set, s->test.labels, &options) == DC_OK &&
                set->class_count == options.class_count;
    dc_ctx_free(quiet);
    if (fits) return set;
    dc_dataset_free(set);
    return NULL;
}

static void name_classes(dc_restored *r, const dc_weight_file *file, const char *checkpoint) {
    dc_ctx *ctx = r->setup->ctx;
    int count = r->setup->model->facts.class_count;
    const char *const *names = dc_setup_class_names(r->setup, file);
    dc_dataset *set = names ? NULL : open_labels(r->setup);
    if (!names && !set)
        dc_note(ctx,
                "%s does not name its classes, so they are numbered; list them in data.classes",
                checkpoint);
    r->class_names = dc_pool_alloc(ctx, &r->pool, count, sizeof *r->class_names);
    for (int i = 0; r->class_names && i < count; i++) {
        const char *name = names ? names[i] : set ? set->classes[i].name : NULL;
        r->class_names[i] = name ? dc_pool_format(ctx, &r->pool, "%s", name)
                                 : dc_pool_format(ctx, &r->pool, "%d", i);
    }
    const dc_checkpoint_meta *stored = dc_weight_file_meta(file);
    r->meta = (dc_checkpoint_meta){.epoch = stored->epoch,
                                   .iter = stored->iter,
                                   .class_names = r->class_names,
                                   .class_count = names || set ? count : 0,
                                   .config = dc_config_text(r->setup->config)};
    dc_dataset_free(set);
}

dc_status dc_restored_open(dc_ctx *ctx, dc_restored *restored, const char *checkpoint,
                           dc_setup_options options) {
    *restored = (dc_restored){0};
    const dc_zoo_model *named = dc_zoo_meant_by(checkpoint);
    if (named && !named->config) /* before it is fetched for nothing */
        dc_fail(ctx, DC_ERR_DATA, "%s: this is a backbone alone, not a trained detector",
                checkpoint);
    if (named && !options.config_path) options.config_path = named->config;
    dc_weight_file *file;
    if (!dc_ok(ctx) || dc_weight_file_open(ctx, &file, checkpoint) != DC_OK)
        return dc_ctx_status(ctx);
    if (dc_weight_file_expect_detector(file) == DC_OK && !options.config_path) {
        options.config_path = checkpoint;
        options.config_text = dc_weight_file_meta(file)->config;
        if (!options.config_text)
            dc_fail(ctx, DC_ERR_CONFIG,
                    "%s holds no detc config, as only detc's own checkpoints do; " DC_ADVICE_CONFIG,
                    checkpoint);
    }
    options.only_predicts = true;
    if (dc_setup_new(ctx, &restored->setup, &options) == DC_OK &&
        dc_follow_file(restored->setup, dc_weight_file_meta(file), checkpoint, DC_FOR_DETECTING) ==
            DC_OK &&
        dc_weights_load(restored->setup->model, file, checkpoint) == DC_OK)
        name_classes(restored, file, checkpoint);
    if (dc_ok(ctx) && dc_runs_quantized(restored->setup)) dc_quantize_layers(restored->setup);
    dc_weight_file_free(file);
    return dc_ctx_status(ctx);
}

void dc_restored_release(dc_restored *restored) {
    dc_setup_free(restored->setup);
    dc_pool_release(&restored->pool);
    *restored = (dc_restored){0};
}
