#include <detc/script.h>
#include <string.h>

#include "base/os/output.h"
#include "base/text/text.h"
#include "cli.h"
#include "model_options.h"
#include "npy.h"

typedef struct {
    dc_ctx *ctx;
    const char *model;
    char **inputs;
    int input_count;
    cli_list outputs;
} job;

static dc_precision precision_named(dc_ctx *ctx, const char *name) {
    for (int i = 0; dc_precision_names[i]; i++)
        if (strcmp(name, dc_precision_names[i]) == 0) return (dc_precision)i;
    dc_fail(ctx, DC_ERR_USAGE, "--precision takes fp32, tf32, bf16 or fp16, not \"%s\"", name);
    return DC_PRECISION_FP32;
}

static void check_paths(const job *j) {
    if (j->input_count > CLI_MAX_VALUES)
        dc_fail(j->ctx, DC_ERR_USAGE, "there are more than %d inputs", CLI_MAX_VALUES);
    dc_protect(j->ctx, j->model);
    for (int i = 0; i < j->input_count; i++) dc_protect(j->ctx, j->inputs[i]);
    for (int i = 0; i < j->outputs.count && dc_ok(j->ctx); i++) {
        const char *path = j->outputs.values[i];
        dc_output_check(j->ctx, path, "--out");
        for (int k = 0; k < i; k++)
            if (strcmp(path, j->outputs.values[k]) == 0)
                dc_fail(j->ctx, DC_ERR_USAGE, "--out names %s twice", path);
    }
}

static void record(const job *j, dc_tape *t, dc_script *script, dc_tensor **outputs) {
    dc_tensor *inputs[CLI_MAX_VALUES] = {0};
    for (int i = 0; i < j->input_count && dc_ok(j->ctx); i++) {
        bool is_bool = false;
        if (strcmp(j->inputs[i], "None") != 0)
            inputs[i] = cli_read_npy(j->ctx, t, j->inputs[i], &is_bool);
        if (is_bool && dc_script_input_name(script, i)) dc_script_set_bool_input(script, i, true);
    }
    dc_enable_grad(t, false);
    const int count =
        dc_script_forward(t, script, j->input_count, inputs, j->outputs.count, outputs);
    if (count != j->outputs.count)
        dc_fail(j->ctx, DC_ERR_USAGE, "%s has %d output%s, so give --out that often", j->model,
                count, count == 1 ? "" : "s");
    for (int i = 0; i < count && dc_ok(j->ctx); i++) dc_keep(outputs[i]);
}

static void report(const char *path, const dc_tensor *y) {
    char shape[128] = "";
    for (int i = 0; i < dc_tensor_rank(y); i++)
        dc_append(shape, sizeof shape, "%s%d", i ? ", " : "", dc_tensor_dim(y, i));
    cli_say(stderr, "wrote %s: %s [%s]", path, dc_tensor_dtype(y) == DC_I32 ? "int32" : "float32",
            shape);
}

static void run_on(const job *j, dc_device *device) {
    dc_script *script = dc_script_open(device, j->model);
    if (!script) return;
    dc_tape *t = dc_tape_new(device);
    dc_tensor *outputs[CLI_MAX_VALUES] = {0};
    record(j, t, script, outputs);
    dc_plan *plan;
    if (dc_plan_new(&plan, t) == DC_OK) dc_plan_run(plan);
    for (int i = 0; i < j->outputs.count && dc_ok(j->ctx); i++) {
        cli_write_npy(j->ctx, t, outputs[i], j->outputs.values[i]);
        if (dc_ok(j->ctx)) report(j->outputs.values[i], outputs[i]);
    }
    dc_plan_free(plan);
    dc_script_free(script);
}

static void run(dc_ctx *ctx, char **words) {
    job j = {ctx, .inputs = words};
    cli_model_options options = {0};
    const char *precision = "fp32";
    const cli_argument arguments[] = {
        {"MODEL.pt", .value = &j.model},      {"INPUT.npy", .count = &j.input_count},
        {"--out", .list = &j.outputs},        {"--gpu", .value = &options.gpu},
        {"--precision", .value = &precision}, {0}};
    if (cli_parse(ctx, words, arguments) != DC_OK) return;
    if (!j.outputs.count) dc_fail(ctx, DC_ERR_USAGE, "--out is required");
    const int gpu = cli_gpu_of(ctx, &options);
    const dc_precision chosen = precision_named(ctx, precision);
    if (dc_ok(ctx)) check_paths(&j);
    dc_device *device = dc_ok(ctx) ? dc_device_new_at(ctx, gpu, chosen) : NULL;
    run_on(&j, device);
    dc_device_close(device);
}

const cli_command cli_script = {
    .name = "script",
    .summary = "Run a TorchScript model on arrays",
    .usage = "MODEL.pt INPUT.npy... --out OUTPUT.npy [--gpu N] [--precision P]",
    .help = "  MODEL.pt          a model saved from torch.jit.trace or torch.jit.script\n"
            "  INPUT.npy         an array for each argument of forward, in order; None skips one\n"
            "  --out OUTPUT.npy  where an output goes; give it once for each output\n"
            "  --gpu N           run on GPU N; without it, on the CPU\n"
            "  --precision P     fp32, which is the default; or tf32, bf16 or fp16\n",
    .run = run,
};
