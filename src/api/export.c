#include <detc/export.h>

#include "api/internal.h"
#include "base/advice.h"
#include "base/os/file.h"
#include "base/os/output.h"
#include "export/onnx.h"
#include "nn/state/state.h"

static void write_files(const dc_restored *r, const char *onnx, const char *weights) {
    dc_ctx *ctx = r->setup->ctx;
    if (onnx) dc_output_check(ctx, onnx, DC_ADVICE_ONNX_PATH);
    if (weights) dc_output_check(ctx, weights, DC_ADVICE_WEIGHTS_PATH);
    const dc_split_settings *test = &r->setup->settings.test;
    const dc_onnx_options options = {test->transform, test->normalisation, r->class_names};
    if (onnx && dc_ok(ctx)) dc_export_onnx(r->setup->model, &options, onnx);
    const dc_tiling *tiling = &r->setup->settings.tiling;
    if (onnx && dc_ok(ctx) && dc_has_tiles(tiling))
        dc_note(ctx, "%s does not cut images into tiles, so give it tiles of %d x %d pixels", onnx,
                tiling->size[0], tiling->size[1]);
    /* Only now that one exists can two spellings of a path be told to be the same. */
    if (onnx && weights && dc_is_same_file(onnx, weights))
        dc_fail(ctx, DC_ERR_USAGE, DC_ADVICE_WEIGHTS_PATH " would overwrite %s, the ONNX file",
                onnx);
    if (weights && dc_ok(ctx)) dc_module_save(r->setup->model->root, NULL, weights, r->meta);
}

dc_status dc_export_detector(dc_ctx *ctx, const char *checkpoint, const char *config,
                             const char *const *overrides, const char *onnx_path,
                             const char *weights_path) {
    if (!ctx) return DC_ERR_USAGE;
    if (!onnx_path && !weights_path)
        dc_fail(ctx, DC_ERR_USAGE, "%s: both paths are NULL, so there is nothing to write",
                __func__);
    if (!DC_GIVEN(ctx, checkpoint)) return dc_ctx_status(ctx);
    dc_guard *guard = dc_guard_new(ctx), *outer = dc_ctx_set_guard(ctx, guard);
    dc_device_scope scope = dc_device_scope_enter(DC_CPU);
    dc_restored restored;
    if (dc_restored_open(ctx, &restored, checkpoint,
                         dc_setup_options_of(config, overrides, DC_CPU)) == DC_OK)
        write_files(&restored, onnx_path, weights_path);
    dc_restored_release(&restored);
    dc_device_scope_leave(scope);
    dc_guard_free(dc_ctx_set_guard(ctx, outer));
    return dc_ctx_status(ctx);
}
