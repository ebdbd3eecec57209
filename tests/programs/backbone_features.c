/* backbone_features CFG PRECISION HEIGHT WIDTH IN OUT: runs the pretrained backbone that is the
 * whole of CFG on the CPU. IN holds one image's floats, [H,W,3], and OUT gets those of each map. */
#include <stdio.h>
#include <stdlib.h>

#include "autograd/ops/ops.h"
#include "base/os/file.h"
#include "engine/setup/weights.h"

static void run(dc_tape *t, dc_backbone backbone, dc_spec image, FILE *in, FILE *out) {
    dc_ctx *ctx = dc_tape_device(t)->ctx;
    const size_t count = dc_spec_count(image);
    dc_pool pool = {0};
    float *pixels = dc_pool_alloc(ctx, &pool, count, sizeof *pixels);
    if (pixels && fread(pixels, sizeof *pixels, count, in) != count)
        dc_fail(ctx, DC_ERR_IO, "the image is too short");
    dc_enable_grad(t, false);
    dc_pyramid y = backbone.is->forward(backbone.self, t, dc_tensor_new(t, 4, image.dim, pixels));
    for (int i = 0; i < y.count && dc_ok(ctx); i++) {
        const size_t size = dc_tensor_count(y.level[i]);
        float *values = dc_pool_alloc(ctx, &pool, size, sizeof *values);
        if (values && dc_read(t, y.level[i], values) == DC_OK &&
            fwrite(values, sizeof *values, size, out) != size)
            dc_fail(ctx, DC_ERR_IO, "cannot write the maps");
    }
    dc_pool_release(&pool);
}

int main(int argc, char **argv) {
    dc_ctx *ctx = argc == 7 ? dc_ctx_new() : NULL;
    if (!ctx) {
        fputs("usage: backbone_features CFG fp32|bf16|fp16 HEIGHT WIDTH IN OUT\n", stderr);
        return 2;
    }
    dc_device *device = dc_device_new_at(ctx, DC_CPU,
                                         strcmp(argv[2], "bf16") == 0   ? DC_PRECISION_BF16
                                         : strcmp(argv[2], "fp16") == 0 ? DC_PRECISION_FP16
                                                                        : DC_PRECISION_FP32);
    FILE *in = fopen(argv[5], "rb"), *out = fopen(argv[6], "wb");
    if (!in || !out) dc_fail_io(ctx, argv[in ? 6 : 5], "open");
    dc_model model = {.parameters = {device, .of_detector = true}};
    dc_config *config = NULL;
    if (in && out && device && dc_config_open(ctx, &config, argv[1], NULL, 0) == DC_OK &&
        (model.root = dc_module_root(&model.parameters))) {
        dc_builder b = dc_scope((dc_builder){config, model.root, &model.facts}, "backbone");
        dc_backbone backbone = dc_build_backbone(b, &(dc_pyramid_spec){0});
        dc_tape *t = dc_tape_new(device);
        const int height = (int)strtol(argv[3], NULL, 10), width = (int)strtol(argv[4], NULL, 10);
        if (dc_config_finish(config) == DC_OK && dc_weights_initialise(&model, 0) == DC_OK)
            run(t, backbone, DC_SPEC(DC_F32, 1, height, width, 3), in, out);
        dc_tape_free(t);
    }
    if (in) fclose(in);
    if (out && fclose(out) != 0) dc_fail_io(ctx, argv[6], "write");
    const int status = dc_ok(ctx) ? 0 : 1;
    if (status) fprintf(stderr, "%s\n", dc_error(ctx));
    dc_parameters_release(&model.parameters);
    dc_config_free(config);
    dc_device_close(device);
    dc_ctx_free(ctx);
    return status;
}
