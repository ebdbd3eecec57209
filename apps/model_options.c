#include "model_options.h"

#include <limits.h>
#include <stdio.h>

#include "base/text/text.h"

int cli_gpu_of(dc_ctx *ctx, const cli_model_options *options) {
    return options->gpu ? (int)cli_integer(ctx, "--gpu", options->gpu, 0, CLI_LAST_GPU) : DC_CPU;
}

static void list_tiles(dc_ctx *ctx, const cli_model_options *options, cli_overrides *list) {
    if (options->tile) {
        int size[2];
        cli_size(ctx, "--tile", options->tile, DC_LEAST_TILE_SIDE, DC_MOST_TILE_SIDE, size);
        snprintf(list->tile, sizeof list->tile, "data.tile_size=[%d,%d]", size[0], size[1]);
        list->values[list->count++] = list->tile;
    }
    if (!options->tile_overlap) return;
    double overlap = 0;
    if (!dc_text_number(options->tile_overlap, &overlap) || !(overlap >= 0) ||
        overlap > DC_MOST_TILE_OVERLAP)
        dc_fail(ctx, DC_ERR_USAGE, "--tile-overlap takes a number from 0 to %g, not \"%s\"",
                DC_MOST_TILE_OVERLAP, options->tile_overlap);
    snprintf(list->tile_overlap, sizeof list->tile_overlap, "data.tile_overlap=%g", overlap);
    list->values[list->count++] = list->tile_overlap;
}

void cli_list_overrides(dc_ctx *ctx, const cli_model_options *options, cli_overrides *list) {
    *list = (cli_overrides){.count = options->overrides.count};
    memcpy(list->values, options->overrides.values, list->count * sizeof(char *));
    list_tiles(ctx, options, list);
    if (!options->seed) return;
    snprintf(list->seed, sizeof list->seed, "seed=%ld",
             cli_integer(ctx, "--seed", options->seed, 0, INT_MAX));
    list->values[list->count++] = list->seed;
}

dc_setup *cli_open_model(dc_ctx *ctx, const cli_model_options *options) {
    return cli_open_model_on(ctx, options, cli_gpu_of(ctx, options), NULL);
}

dc_setup *cli_open_model_on(dc_ctx *ctx, const cli_model_options *options, int gpu,
                            dc_ranks *ranks) {
    cli_overrides list;
    cli_list_overrides(ctx, options, &list);
    dc_setup *setup;
    dc_setup_options setup_options = {options->config, list.values, list.count, gpu,
                                      .ranks = ranks};
    return dc_setup_new(ctx, &setup, &setup_options) == DC_OK ? setup : NULL;
}

void cli_print_device(const dc_device *device) {
    printf("%s in %s", device->name, dc_precision_names[device->options.precision]);
}
