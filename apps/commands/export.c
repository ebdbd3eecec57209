#include <sys/stat.h>

#include "base/output.h"
#include "cli.h"
#include "engine/restored.h"
#include "engine/weights_save.h"
#include "export/onnx.h"
#include "model_options.h"

/* On standard error, since the file may be standard output. */
static void report(const char *path) {
    struct stat info;
    if (stat(path, &info) == 0 && S_ISREG(info.st_mode))
        cli_say(stderr, "wrote %s: %.1f MB", path, (double)info.st_size / 1e6);
    else
        cli_say(stderr, "wrote %s", path);
}

static void write_onnx(const dc_restored *r, const char *path) {
    const dc_split_settings *test = &r->setup->settings.test;
    dc_onnx_options options = {test->transform, test->normalisation, r->class_names};
    if (dc_export_onnx(r->setup->model, &options, path) == DC_OK) report(path);
}

static void write_weights(const dc_restored *r, const char *path) {
    if (dc_weights_save(&r->setup->model->parameters, path, r->meta) == DC_OK) report(path);
}

static void run(dc_ctx *ctx, char **words) {
    cli_model_options model = {0};
    const char *checkpoint = NULL, *onnx = NULL, *weights = NULL;
    const cli_argument arguments[] = {
        {"CKPT", .value = &checkpoint},      {"--onnx", .value = &onnx},
        {"--weights", .value = &weights},    {"--config", .value = &model.config},
        {"--set", .list = &model.overrides}, {0}};
    if (cli_parse(ctx, words, arguments) != DC_OK) return;
    if (!onnx && !weights)
        dc_fail(ctx, DC_ERR_USAGE, "say what to write, with --onnx FILE or --weights FILE");
    const dc_setup_options options = {.config_path = model.config,
                                      .overrides = model.overrides.values,
                                      .override_count = model.overrides.count,
                                      .gpu = DC_CPU};
    dc_restored restored;
    if (dc_restored_open(ctx, &restored, checkpoint, options) == DC_OK) {
        if (onnx) dc_output_check(ctx, onnx, "--onnx");
        if (weights) dc_output_check(ctx, weights, "--weights");
    }
    if (onnx && dc_ok(ctx)) write_onnx(&restored, onnx);
    /* Only now that one exists can two spellings of a path be told to be the same. */
    if (onnx && weights && dc_is_same_file(onnx, weights))
        dc_fail(ctx, DC_ERR_USAGE, "--weights would overwrite %s, the ONNX file", onnx);
    if (weights && dc_ok(ctx)) write_weights(&restored, weights);
    dc_restored_release(&restored);
}

const cli_command cli_export = {
    .name = "export",
    .summary = "Write a detector as ONNX, or its weights without the optimiser's state",
    .usage = "CKPT [--onnx FILE] [--weights FILE] [--config CFG] [--set KEY=VALUE]...",
    .help =
        "  CKPT             a checkpoint\n"
        "  --onnx FILE      the whole detector, from RGB pixels of any size to boxes\n"
        "  --weights FILE   a checkpoint to detect with; safetensors if FILE ends in .safetensors\n"
        "  --config CFG     the model's config, for a checkpoint that detc did not write\n"
        "  --set KEY=VALUE  change a config key, such as a threshold; may be repeated\n",
    .run = run,
};
