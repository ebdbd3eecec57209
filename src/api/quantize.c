#include <detc/export.h>
#include <stdlib.h>

#include "api/source.h"
#include "base/advice.h"
#include "base/os/output.h"
#include "engine/infer/calibration.h"
#include "engine/infer/tester.h"
#include "engine/setup/quantized_layers.h"
#include "eval/scores.h"
#include "nn/conv/quantized/quantized.h"
#include "nn/state/state.h"

static double map_on(const dc_setup *setup, const dc_dataset *set) {
    dc_results results = {0};
    dc_test(setup, set, &results, NULL, NULL);
    dc_scores *scores = dc_score(setup->ctx, &results, set, DC_METRIC_COCO);
    const double map = scores && scores->stats[DC_AP] >= 0 ? scores->stats[DC_AP] : NAN;
    free(scores);
    dc_results_release(&results);
    return map;
}

/* The setup with another `quantization`, which borrows from the config. */
static dc_setup with_scales(const dc_setup *setup, dc_config *config) {
    dc_setup other = *setup;
    other.settings.quantization = dc_quantization_settings_of(config);
    return other;
}

/* `set` may be NULL. */
static void try_out(const dc_setup *setup, const char *quantized, const dc_dataset *set,
                    double *map) {
    dc_ctx *ctx = setup->ctx;
    dc_config *config;
    if (dc_config_open_text(ctx, &config, setup->config_path, quantized, NULL, 0) != DC_OK) return;
    const dc_setup after = with_scales(setup, config);
    if (set) {
        dc_note(ctx, "scoring on the %d images of %s, before and after", set->image_count,
                set->source);
        map[0] = map_on(setup, set);
    }
    if (!dc_quantize_layers(&after) && dc_ok(ctx))
        dc_note(ctx, "no layer will run in 8 bits, as that takes channels in multiples of 128");
    if (set) map[1] = map_on(&after, set);
    dc_config_free(config);
}

static void quantize(const dc_restored *r, dc_calibration_options options, const char *path,
                     double *map) {
    const dc_setup setup = with_scales(r->setup, NULL);
    const dc_settings *s = &setup.settings;
    const char *const *names = r->meta.class_count ? r->class_names : NULL;
    dc_quantize_layers(&setup);
    dc_expect_byte_format(setup.device, options.format);
    dc_dataset *train = dc_setup_open_split(&setup, &s->train, names);
    dc_dataset *scored =
        map ? dc_setup_open_split(&setup, s->val.labels ? &s->val : &s->test, names) : NULL;
    char *config = train && dc_output_check(setup.ctx, path, DC_ADVICE_OUT_PATH) == DC_OK
                       ? dc_calibrate(&setup, train, options)
                       : NULL;
    dc_checkpoint_meta meta = r->meta;
    meta.config = config;
    if (config && dc_module_save(setup.model->root, NULL, path, meta) == DC_OK)
        try_out(&setup, config, scored, map);
    free(config);
    dc_dataset_free(scored);
    dc_dataset_free(train);
}

dc_status dc_quantize_detector(dc_ctx *ctx, const char *checkpoint, const char *config,
                               const char *const *overrides, int gpu, dc_export_precision precision,
                               int images, const char *const *keep, const char *out_path,
                               double *map) {
    if (!ctx) return DC_ERR_USAGE;
    if (precision != DC_EXPORT_INT8 && precision != DC_EXPORT_FP8)
        dc_fail(ctx, DC_ERR_USAGE, "%s: the precision must be DC_EXPORT_FP8 or DC_EXPORT_INT8",
                __func__);
    if (images < 1)
        dc_fail(ctx, DC_ERR_USAGE, "%s: `images` must be 1 or more, not %d", __func__, images);
    if (!DC_GIVEN(ctx, checkpoint) || !DC_GIVEN(ctx, out_path)) return dc_ctx_status(ctx);
    const dc_calibration_options options = {precision == DC_EXPORT_FP8 ? DC_FP8 : DC_INT8, images,
                                            keep};
    dc_source s;
    if (dc_source_open(ctx, &s, checkpoint, dc_setup_options_of(config, overrides, gpu)))
        quantize(&s.restored, options, out_path, map);
    return dc_source_close(ctx, &s);
}
