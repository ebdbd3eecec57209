/* Prints how far detc is from mmdetection on one case. docs/parity.md has the method. */
#include <stdio.h>

#include "model_options.h"
#include "nn/state/state.h"
#include "parity/replay.h"

static void print_table(const dc_setup *setup, const parity_table *table) {
    printf("%s on ", setup->config_path);
    cli_print_device(setup->device);
    printf("\n%-40s %-8s worst at\n", "", "error");
    for (const parity_row *row = table->rows; row < table->rows + table->count; row++)
        printf("%-40s %-8.2g %s\n", row->name, row->error, row->where);
    fflush(stdout);
}

static void run(dc_ctx *ctx, char **words) {
    cli_model_options model = {0};
    const char *oracle = NULL, *save = NULL;
    const cli_argument arguments[] = {
        {"CFG", .value = &model.config},     {"ORACLE", .value = &oracle},
        {"--gpu", .value = &model.gpu},      {"--save", .value = &save},
        {"--set", .list = &model.overrides}, {0},
    };
    dc_setup *setup =
        cli_parse(ctx, words, arguments) == DC_OK ? cli_open_model(ctx, &model) : NULL;
    parity_table table = {0};
    if (setup && parity_replay(setup, oracle, &table) == DC_OK) {
        print_table(setup, &table);
        if (save) dc_module_save(setup->model->root, NULL, save, (dc_checkpoint_meta){0});
        const parity_row *worst = parity_worst(&table);
        if (setup->device->options.precision == DC_PRECISION_FP32 && worst->error > PARITY_BOUND)
            dc_fail(ctx, DC_ERR_NUMERIC, "\"%s\" is above the bound of %g", worst->name,
                    PARITY_BOUND);
    }
    dc_setup_free(setup);
}

int main(int argc, char **argv) {
    static const cli_command command = {
        .summary = "Compare training and detection with mmdetection's; in fp32, fail above 1e-4",
        .usage = "CFG ORACLE [--gpu N] [--save CKPT] [--set KEY=VALUE]...",
        .help = "  ORACLE           what tools/oracles/parity.py wrote for CFG\n"
                "  --save CKPT      write the trained weights\n" CLI_MODEL_HELP,
        .run = run,
    };
    (void)argc;
    return cli_run(&command, "parity", argv + 1);
}
