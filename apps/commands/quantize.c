#include <detc/export.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "cli.h"
#include "model_options.h"

enum { USUAL_IMAGES = 64 };

static void run(dc_ctx *ctx, char **words) {
    cli_model_options model = {0};
    cli_list keep = {0};
    const char *checkpoint = NULL, *precision = NULL, *out = NULL, *images = NULL;
    bool unscored = false;
    const cli_argument arguments[] = {{"CFG", .value = &model.config},
                                      {"CKPT", .value = &checkpoint},
                                      {"--precision", .value = &precision, .required = true},
                                      {"--out", .value = &out, .required = true},
                                      {"--gpu", .value = &model.gpu},
                                      {"--images", .value = &images},
                                      {"--keep", .list = &keep},
                                      {"--no-score", .flag = &unscored},
                                      {"--set", .list = &model.overrides},
                                      {0}};
    if (cli_parse(ctx, words, arguments) != DC_OK) return;
    const bool is_fp8 = strcmp(precision, "fp8") == 0;
    if (!is_fp8 && strcmp(precision, "int8") != 0)
        dc_fail(ctx, DC_ERR_USAGE, "--precision takes fp8 or int8, not \"%s\"", precision);
    const int count = images ? (int)cli_integer(ctx, "--images", images, 1, INT_MAX) : USUAL_IMAGES;
    const char *patterns[CLI_MAX_VALUES + 1] = {0};
    memcpy(patterns, keep.values, keep.count * sizeof *patterns);
    cli_overrides overrides;
    cli_list_overrides(ctx, &model, &overrides);
    double map[2] = {NAN, NAN};
    if (dc_quantize_detector(ctx, checkpoint, model.config, overrides.values,
                             cli_gpu_of(ctx, &model), is_fp8 ? DC_EXPORT_FP8 : DC_EXPORT_INT8,
                             count, patterns, out, unscored ? NULL : map) != DC_OK)
        return;
    if (!isnan(map[0])) printf("mAP %.4f before, and %.4f in %s\n", map[0], map[1], precision);
    cli_say(stdout, "Wrote %s", out);
}

const cli_command cli_quantize = {
    .name = "quantize",
    .summary = "Make a model that runs in 8 bits, and tell what that costs in accuracy",
    .usage = "CFG CKPT --precision fp8|int8 --out FILE [--gpu N] [--images N] [--keep PATTERN]... "
             "[--no-score] [--set KEY=VALUE]...",
    .help = "  CFG              a JSON config, whose training images give the scales\n"
            "  CKPT             a checkpoint, or a name from `detc models`\n"
            "  --precision P    fp8, for GPUs from sm_89; or int8, from sm_75 and for export\n"
            "  --out FILE       the checkpoint to write: the same weights, and the scales\n"
            "  --images N       how many training images to use at most; 64 by default\n"
            "  --keep PATTERN   leave these weights' layers in 16 bits, as in --keep 'neck.*'\n"
            "  --no-score       do not measure mAP before and after\n" CLI_MODEL_HELP,
    .run = run,
};
