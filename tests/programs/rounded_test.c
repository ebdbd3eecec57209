/* rounded_test CFG CKPT PRECISION OUT: writes the results of `detc test`, on a CPU that rounds as a
 * GPU does at that precision. */
#include <stdio.h>

#include "engine/infer/tester.h"

/* A config cannot make the CPU round, so the model is built anew on another device. */
static void test(dc_setup *s, dc_precision precision, const char *checkpoint, const char *out) {
    dc_model_free(s->model);
    s->model = NULL;
    dc_device_close(s->device);
    s->device = dc_device_new_at(s->ctx, DC_CPU, precision);
    dc_dataset *set = dc_setup_amend(s, NULL, 0) == DC_OK ? dc_test_open(s, checkpoint) : NULL;
    dc_results results = {0};
    if (set && dc_test(s, set, &results, NULL, NULL) == DC_OK)
        dc_results_write(s->ctx, &results, set, out);
    dc_results_release(&results);
    dc_dataset_free(set);
}

int main(int argc, char **argv) {
    int precision = 0;
    while (argc == 5 && dc_precision_names[precision] &&
           strcmp(dc_precision_names[precision], argv[3]) != 0)
        precision++;
    dc_ctx *ctx = argc == 5 && dc_precision_names[precision] ? dc_ctx_new() : NULL;
    if (!ctx) {
        fputs("usage: rounded_test CFG CKPT fp32|bf16|fp16 OUT\n", stderr);
        return 2;
    }
    dc_setup *setup;
    if (dc_setup_new(ctx, &setup, &(dc_setup_options){argv[1], .gpu = DC_CPU}) == DC_OK)
        test(setup, precision, argv[2], argv[4]);
    const int status = dc_ok(ctx) ? 0 : 1;
    if (status) fprintf(stderr, "%s\n", dc_error(ctx));
    dc_setup_free(setup);
    dc_ctx_free(ctx);
    return status;
}
