#include <detc/export.h>

#include "api/source.h"
#include "base/advice.h"
#include "base/os/file.h"
#include "base/os/output.h"
#include "export/onnx.h"
#include "nn/state/state.h"

static void check_form(dc_ctx *ctx, const dc_onnx_form *f) {
    if ((f->width || f->height) &&
        (DC_MIN(f->width, f->height) < 1 || DC_MAX(f->width, f->height) > DC_EXPORT_MOST_SIDE))
        dc_fail(ctx, DC_ERR_USAGE, "the width and the height must be from 1 to %d, not %d and %d",
                DC_EXPORT_MOST_SIDE, f->width, f->height);
    if (f->batch < 0 || f->batch > DC_EXPORT_MOST_BATCH)
        dc_fail(ctx, DC_ERR_USAGE, "the batch must be from 1 to %d, not %d", DC_EXPORT_MOST_BATCH,
                f->batch);
    if (f->batch > 1 && !f->width)
        dc_fail(ctx, DC_ERR_USAGE, DC_ADVICE_BATCH ", since its images must have one size");
    if (f->precision == DC_EXPORT_FP8)
        dc_fail(ctx, DC_ERR_USAGE, "an ONNX file cannot be written in fp8");
    if ((unsigned)f->precision > DC_EXPORT_FP8)
        dc_fail(ctx, DC_ERR_USAGE, "%d is no dc_export_precision", (int)f->precision);
}

static void write_onnx(const dc_restored *r, const char *path, dc_onnx_form form) {
    dc_ctx *ctx = r->setup->ctx;
    const dc_settings *s = &r->setup->settings;
    if (form.precision == DC_EXPORT_INT8 && s->quantization.format != DC_INT8)
        dc_fail(ctx, DC_ERR_CONFIG,
                "%s has no scales for int8; measure them with " DC_ADVICE_QUANTIZE
                ", and export the file that it writes",
                r->setup->config_path);
    const dc_onnx_options options = {form, s->test.transform, s->test.normalisation, r->class_names,
                                     s->quantization.scales};
    if (dc_ok(ctx)) dc_export_onnx(r->setup->model, &options, path);
    if (dc_ok(ctx) && dc_has_tiles(&s->tiling))
        dc_note(ctx, "%s does not cut images into tiles, so give it tiles of %d x %d pixels", path,
                s->tiling.size[0], s->tiling.size[1]);
}

/* Two spellings of a path can be told to be the same only while the file exists. */
static void expect_apart(dc_ctx *ctx, const char *onnx, const char *weights) {
    if (onnx && weights && dc_is_same_file(onnx, weights))
        dc_fail(ctx, DC_ERR_USAGE, DC_ADVICE_WEIGHTS_PATH " would overwrite %s, the ONNX file",
                onnx);
}

static void write_files(const dc_restored *r, const char *onnx, const char *weights,
                        dc_onnx_form form) {
    dc_ctx *ctx = r->setup->ctx;
    if (onnx) dc_output_check(ctx, onnx, DC_ADVICE_ONNX_PATH);
    if (weights) dc_output_check(ctx, weights, DC_ADVICE_WEIGHTS_PATH);
    dc_file_info info;
    const bool is_new = onnx && !dc_os_lstat(onnx, &info);
    expect_apart(ctx, onnx, weights);
    if (onnx && dc_ok(ctx)) write_onnx(r, onnx, form);
    expect_apart(ctx, onnx, weights);
    if (weights && dc_ok(ctx)) dc_module_save(r->setup->model->root, NULL, weights, r->meta);
    if (is_new && !dc_ok(ctx)) dc_os_unlink(onnx);
}

static dc_status export(dc_ctx *ctx, const char *function, const char *checkpoint,
                        const char *config, const char *const *overrides, const char *onnx,
                        const char *weights, dc_onnx_form form) {
    if (!ctx) return DC_ERR_USAGE;
    if (!onnx && !weights)
        dc_fail(ctx, DC_ERR_USAGE, "%s: both paths are NULL, so there is nothing to write",
                function);
    check_form(ctx, &form);
    if (!dc_given(ctx, checkpoint, function, "checkpoint")) return dc_ctx_status(ctx);
    dc_source s;
    if (dc_source_open(ctx, &s, checkpoint, dc_setup_options_of(config, overrides, DC_CPU)))
        write_files(&s.restored, onnx, weights, form);
    return dc_source_close(ctx, &s);
}

dc_status dc_export_detector(dc_ctx *ctx, const char *checkpoint, const char *config,
                             const char *const *overrides, const char *onnx_path,
                             const char *weights_path) {
    return export(ctx, __func__, checkpoint, config, overrides, onnx_path, weights_path,
                  (dc_onnx_form){0});
}

dc_status dc_export_detector_as(dc_ctx *ctx, const char *checkpoint, const char *config,
                                const char *const *overrides, const char *onnx_path,
                                const char *weights_path, int width, int height, int batch,
                                dc_export_precision precision) {
    return export(ctx, __func__, checkpoint, config, overrides, onnx_path, weights_path,
                  (dc_onnx_form){width, height, batch, precision});
}
