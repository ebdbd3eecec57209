/* Trains a vision transformer in bf16 to say which quarter of a noisy image holds a bright patch,
 * and exports it. usage: vit OUT.onnx [GPU] */
#include <stdio.h>
#include <stdlib.h>

#include "vit_network.h"

enum { BATCH = 32, STEPS = 200 };

static int draw(int limit) {
    static uint32_t state;
    return (int)((state = state * 1664525 + 1013904223) >> 16) % limit;
}

static void write_batch(dc_tape *t, dc_tensor *images, dc_tensor *labels) {
    static float pixels[BATCH][SIDE * SIDE * 3];
    int32_t quarters[BATCH];
    for (int i = 0; i < BATCH; i++) {
        int x = draw(SIDE / PATCH), y = draw(SIDE / PATCH);
        for (int j = 0; j < SIDE * SIDE * 3; j++) {
            bool bright = j / 3 % SIDE / PATCH == x && j / 3 / SIDE / PATCH == y;
            pixels[i][j] = (float)draw(100) / 100 - 0.5f + (float)bright;
        }
        quarters[i] = y / 2 * 2 + x / 2;
    }
    dc_write(t, images, pixels);
    dc_write(t, labels, quarters);
}

int main(int argc, char **argv) {
    if (argc < 2) return fprintf(stderr, "usage: vit OUT.onnx [GPU]\n"), 2;
    dc_ctx *ctx = dc_ctx_new();
    int gpu = argc > 2 ? (int)strtol(argv[2], NULL, 10) : DC_CPU;
    dc_device *device = dc_device_new_at(ctx, gpu, DC_PRECISION_BF16);
    dc_module *net = vit_new(device);
    dc_optimizer *adamw = dc_adamw_new(net, 0, 0.9, 0.99, 1e-8, 0.05);
    dc_optimizer_norm_decay(adamw, 0);
    dc_optimizer_clip(adamw, 1);

    dc_tape *t = dc_tape_new(device);
    dc_tensor *images = dc_tensor_new(t, DC_SHAPE(BATCH, SIDE, SIDE, 3), NULL);
    dc_tensor *labels = dc_labels(t, BATCH, CLASSES, NULL);
    dc_tensor *loss = dc_keep(dc_cross_entropy(t, dc_forward(t, net, images), labels));
    dc_minimize(t, adamw, loss);
    dc_plan *plan;
    dc_status status = dc_plan_new(&plan, t);
    for (int step = 0; step <= STEPS && status == DC_OK; step++) {
        write_batch(t, images, labels);
        dc_optimizer_set_rate(t, adamw, 2e-3 * (STEPS - step) / STEPS);
        status = dc_plan_run(plan);
        if (step % 50 == 0) printf("step %d: loss %.4f\n", step, dc_item(t, loss));
    }
    dc_plan_free(plan);

    t = dc_tape_new(device);
    dc_tensor *image = dc_tensor_new(t, DC_SHAPE(1, SIDE, SIDE, 3), NULL);
    status = dc_save_onnx(t, DC_TENSORS(image), DC_TENSORS(dc_forward(t, net, image)), argv[1]);
    if (status != DC_OK) fprintf(stderr, "%s\n", dc_error(ctx));
    dc_tape_free(t);
    dc_optimizer_free(adamw);
    dc_module_free(net);
    dc_device_close(device);
    dc_ctx_free(ctx);
    return status != DC_OK;
}
