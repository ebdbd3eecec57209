#include <detc/export.h>
#include <limits.h>
#include <string.h>

#include "cli.h"
#include "model_options.h"

enum { USUAL_IMAGES = 64 };

static void run(dc_ctx *ctx, char **words) {
    cli_model_options model = {0};
    const char *checkpoint = NULL, *precision = NULL, *out = NULL, *images = NULL;
    const cli_argument arguments[] = {{"CFG", .value = &model.config},
                                      {"CKPT", .value = &checkpoint},
                                      {"--precision", .value = &precision, .required = true},
                                      {"--out", .value = &out, .required = true},
                                      {"--images", .value = &images},
                                      {"--set", .list = &model.overrides},
                                      {0}};
    if (cli_parse(ctx, words, arguments) != DC_OK) return;
    if (strcmp(precision, "int8") != 0)
        dc_fail(ctx, DC_ERR_USAGE, "--precision takes only int8, not \"%s\"", precision);
    const int count = images ? (int)cli_integer(ctx, "--images", images, 1, INT_MAX) : USUAL_IMAGES;
    cli_overrides overrides;
    cli_list_overrides(ctx, &model, &overrides);
    if (dc_quantize_detector(ctx, checkpoint, model.config, overrides.values, count, out) == DC_OK)
        cli_say(stderr, "wrote %s; export it with --onnx FILE --precision int8", out);
}

const cli_command cli_quantize = {
    .name = "quantize",
    .summary = "Measure on the training images the scales that an int8 export needs",
    .usage = "CFG CKPT --precision int8 --out FILE [--images N] [--set KEY=VALUE]...",
    .help = "  CFG              a JSON config, whose training images are used\n"
            "  CKPT             a checkpoint, or a name from `detc models`\n"
            "  --precision int8 the only one so far\n"
            "  --out FILE       the checkpoint to write: the same weights, and the scales\n"
            "  --images N       how many images to use at most; 64 by default\n"
            "  --set KEY=VALUE  change a config key; may be repeated\n",
    .run = run,
};
