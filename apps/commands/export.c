#include <detc/export.h>
#include <string.h>

#include "base/os/disk.h"
#include "cli.h"
#include "model_options.h"

/* On standard error, since the file may be standard output. */
static void report(const char *path) {
    dc_file_info info;
    if (dc_os_stat(path, &info) && info.kind == DC_IS_FILE)
        cli_say(stderr, "wrote %s: %.1f MB", path, (double)info.size / 1e6);
    else
        cli_say(stderr, "wrote %s", path);
}

static dc_export_precision precision_of(dc_ctx *ctx, const char *text) {
    static const char *const names[] = {
        [DC_EXPORT_FP32] = "fp32", [DC_EXPORT_FP16] = "fp16", [DC_EXPORT_INT8] = "int8"};
    for (int i = 0; i < DC_COUNT(names); i++)
        if (strcmp(text, names[i]) == 0) return (dc_export_precision)i;
    dc_fail(ctx, DC_ERR_USAGE, "--precision takes fp32, fp16 or int8, not \"%s\"", text);
    return DC_EXPORT_FP32;
}

static void run(dc_ctx *ctx, char **words) {
    cli_model_options model = {0};
    const char *checkpoint = NULL, *onnx = NULL, *weights = NULL;
    const char *size = NULL, *batch = NULL, *precision = NULL;
    const cli_argument arguments[] = {{"CKPT", .value = &checkpoint},
                                      {"--onnx", .value = &onnx},
                                      {"--weights", .value = &weights},
                                      {"--config", .value = &model.config},
                                      {"--size", .value = &size},
                                      {"--batch", .value = &batch},
                                      {"--precision", .value = &precision},
                                      {"--set", .list = &model.overrides},
                                      {0}};
    if (cli_parse(ctx, words, arguments) != DC_OK) return;
    if (!onnx && !weights)
        dc_fail(ctx, DC_ERR_USAGE, "say what to write, with --onnx FILE or --weights FILE");
    if (!onnx && (size || batch || precision))
        dc_fail(ctx, DC_ERR_USAGE, "--size, --batch and --precision are for --onnx FILE");
    int sides[2] = {0};
    if (size) cli_size(ctx, "--size", size, 1, DC_EXPORT_MOST_SIDE, sides);
    const int images = batch ? (int)cli_integer(ctx, "--batch", batch, 1, DC_EXPORT_MOST_BATCH) : 1;
    const dc_export_precision chosen = precision ? precision_of(ctx, precision) : DC_EXPORT_FP32;
    cli_overrides overrides;
    cli_list_overrides(ctx, &model, &overrides);
    if (dc_export_detector_as(ctx, checkpoint, model.config, overrides.values, onnx, weights,
                              sides[0], sides[1], images, chosen) != DC_OK)
        return;
    if (onnx) report(onnx);
    if (weights) report(weights);
}

const cli_command cli_export = {
    .name = "export",
    .summary = "Write a detector as ONNX, or its weights without the optimiser's state",
    .usage = "CKPT [--onnx FILE] [--size WxH] [--batch N] [--precision fp32|fp16|int8] "
             "[--weights FILE] [--config CFG] [--set KEY=VALUE]...",
    .help =
        "  CKPT             a checkpoint, or a name from `detc models`\n"
        "  --onnx FILE      the whole detector, from RGB pixels of any size to boxes\n"
        "  --size WxH       instead, a file with fixed shapes, for images of just that size\n"
        "  --batch N        the images that such a file takes at once; 1 by default\n"
        "  --precision P    fp32, the default; fp16; or int8, for a CKPT from `detc quantize`\n"
        "  --weights FILE   a checkpoint to detect with; safetensors if FILE ends in .safetensors\n"
        "  --config CFG     the model's config, for a checkpoint that detc did not write\n"
        "  --set KEY=VALUE  change a config key, such as a threshold; may be repeated\n",
    .run = run,
};
