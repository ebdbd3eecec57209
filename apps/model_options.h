/* The arguments of every command that runs a model. */
#ifndef DC_APPS_MODEL_OPTIONS_H
#define DC_APPS_MODEL_OPTIONS_H

#include "cli.h"
#include "engine/setup/setup.h"

enum { CLI_LAST_GPU = 1023 };

typedef struct {
    const char *config, *gpu, *seed;
    cli_list overrides;
    const char *tile, *tile_overlap;
} cli_model_options;

#define CLI_MODEL_HELP                                                                             \
    "  --gpu N          run on GPU N; without it, on the CPU\n"                                    \
    "  --set KEY=VALUE  change a config key, as in --set data.batch_size=8; may be repeated\n"

/* What --set and the options that stand for keys say, ending with NULL. It points into itself, so
 * it must not move. */
typedef struct {
    const char *values[CLI_MAX_VALUES + 4];
    int count;
    char seed[32], tile[48], tile_overlap[48];
} cli_overrides;
void cli_list_overrides(dc_ctx *ctx, const cli_model_options *options, cli_overrides *list);

/* The caller owns the result, which is NULL on failure. */
dc_setup *cli_open_model(dc_ctx *ctx, const cli_model_options *options);
/* The same in two parts, for a rank, whose GPU may be another. */
int cli_gpu_of(dc_ctx *ctx, const cli_model_options *options);
dc_setup *cli_open_model_on(dc_ctx *ctx, const cli_model_options *options, int gpu,
                            dc_ranks *ranks);
/* As "GPU 0 (NAME) in bf16". */
void cli_print_device(const dc_device *device);

#endif
