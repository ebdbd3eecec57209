/* Linked with the `detc` program, this gives it a backbone of convolutions and attention, "Hybrid",
 * whose shapes follow the image's in many ways. It is for cli/test_onnx.sh. */
#include <detc/detc.h>

enum { WIDTH = 8 };

static dc_tensor *attend(dc_tape *t, dc_module *m, dc_tensor *map, void *user) {
    (void)user;
    int batch = dc_tensor_dim(map, 0), height = dc_tensor_dim(map, 1),
        width = dc_tensor_dim(map, 2);
    dc_tensor *places = dc_interpolate(t, dc_module_tensor(t, m, "places"), height, width,
                                       DC_BICUBIC, false, false);
    dc_tensor *x = dc_reshape(t, dc_add(t, map, places), DC_SHAPE(batch, -1, WIDTH));
    dc_tensor *token = dc_expand(t, dc_module_tensor(t, m, "token"), DC_SHAPE(batch, 1, WIDTH));
    x = dc_forward(t, dc_module_child(m, "mix"), dc_concat(t, DC_TENSORS(token, x), 1));
    x = dc_reshape(t, dc_slice(t, x, 1, 1, DC_TO_END, 1), DC_SHAPE(batch, height, width, WIDTH));
    return dc_add(t, dc_add(t, map, x), dc_mean(t, dc_mean(t, x, 1, true), 2, true));
}

static void build(dc_module *net, dc_config *config, void *user) {
    (void)config, (void)user;
    dc_nn_conv2d(net, NULL, 3, WIDTH, 3, 2, 1, false);
    dc_nn_batch_norm(net, NULL, WIDTH);
    for (int i = 0; i < 4; i++) {
        dc_module *stage = dc_nn_sequential(net, NULL);
        dc_nn_conv2d_general(stage, NULL, WIDTH, WIDTH, 3, 2, 2, 2, i % 2 ? WIDTH : 1, true);
        dc_nn_group_norm(stage, NULL, 2, WIDTH, 1e-3);
        dc_nn_function(stage, NULL, dc_hardswish);
        dc_backbone_output(stage);
        if (i != 1) continue;
        dc_module *block = dc_nn_custom(stage, NULL, attend, NULL),
                  *mix = dc_nn_sequential(block, "mix");
        dc_nn_random_parameter(block, "places", DC_SHAPE(1, 3, 3, WIDTH), 1);
        dc_nn_random_parameter(block, "token", DC_SHAPE(WIDTH), 1);
        dc_nn_layer_norm(mix, NULL, WIDTH, 1e-3);
        dc_nn_self_attention(mix, NULL, WIDTH, 2);
        dc_nn_drop_path(mix, NULL, 0.1);
    }
}

__attribute__((constructor)) static void register_hybrid(void) {
    dc_ctx *ctx = dc_ctx_new();
    dc_register_backbone(ctx, "Hybrid", build, NULL);
    dc_ctx_free(ctx);
}
