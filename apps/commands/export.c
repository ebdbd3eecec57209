#include <detc/export.h>
#include <sys/stat.h>

#include "cli.h"
#include "model_options.h"

/* On standard error, since the file may be standard output. */
static void report(const char *path) {
    struct stat info;
    if (stat(path, &info) == 0 && S_ISREG(info.st_mode))
        cli_say(stderr, "wrote %s: %.1f MB", path, (double)info.st_size / 1e6);
    else
        cli_say(stderr, "wrote %s", path);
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
    cli_overrides overrides;
    cli_list_overrides(ctx, &model, &overrides);
    if (dc_export_detector(ctx, checkpoint, model.config, overrides.values, onnx, weights) != DC_OK)
        return;
    if (onnx) report(onnx);
    if (weights) report(weights);
}

const cli_command cli_export = {
    .name = "export",
    .summary = "Write a detector as ONNX, or its weights without the optimiser's state",
    .usage = "CKPT [--onnx FILE] [--weights FILE] [--config CFG] [--set KEY=VALUE]...",
    .help =
        "  CKPT             a checkpoint, or a name from `detc models`\n"
        "  --onnx FILE      the whole detector, from RGB pixels of any size to boxes\n"
        "  --weights FILE   a checkpoint to detect with; safetensors if FILE ends in .safetensors\n"
        "  --config CFG     the model's config, for a checkpoint that detc did not write\n"
        "  --set KEY=VALUE  change a config key, such as a threshold; may be repeated\n",
    .run = run,
};
