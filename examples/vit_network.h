/* A small vision transformer, for images [N,SIDE,SIDE,3]. */
#ifndef VIT_NETWORK_H
#define VIT_NETWORK_H

#include <detc/nn.h>

enum { SIDE = 16, PATCH = 4, WIDTH = 64, HEADS = 2, DEPTH = 2, CLASSES = 4 };

/* From images to a class token and one token for each patch. */
static dc_tensor *embed(dc_tape *t, dc_module *m, dc_tensor *images, void *user) {
    (void)user;
    int batch = dc_tensor_dim(images, 0);
    dc_tensor *patches = dc_forward(t, dc_module_child(m, "patches"), images);
    patches = dc_reshape(t, patches, DC_SHAPE(batch, -1, WIDTH));
    dc_tensor *token = dc_expand(t, dc_module_tensor(t, m, "token"), DC_SHAPE(batch, 1, WIDTH));
    return dc_add(t, dc_concat(t, DC_TENSORS(token, patches), 1), dc_module_tensor(t, m, "places"));
}

static dc_tensor *residual(dc_tape *t, dc_module *m, dc_tensor *x, void *user) {
    (void)user;
    x = dc_add(t, x, dc_forward(t, dc_module_child(m, "mix"), x));
    return dc_add(t, x, dc_forward(t, dc_module_child(m, "mlp"), x));
}

static dc_tensor *class_token(dc_tape *t, dc_tensor *x) {
    return dc_reshape(t, dc_slice(t, x, 1, 0, 1, 1), DC_SHAPE(-1, WIDTH));
}

static dc_module *vit_new(dc_device *device) {
    dc_module *net = dc_module_new(device, 0), *start = dc_nn_custom(net, "embed", embed, NULL);
    dc_nn_random_parameter(start, "token", DC_SHAPE(WIDTH), 0.02);
    dc_nn_random_parameter(start, "places", DC_SHAPE(1 + SIDE * SIDE / PATCH / PATCH, WIDTH), 0.5);
    dc_nn_conv2d(start, "patches", 3, WIDTH, PATCH, PATCH, 0, true);
    for (int i = 0; i < DEPTH; i++) {
        dc_module *block = dc_nn_custom(net, NULL, residual, NULL);
        dc_module *mix = dc_nn_sequential(block, "mix"), *mlp = dc_nn_sequential(block, "mlp");
        dc_nn_layer_norm(mix, NULL, WIDTH, 1e-6);
        dc_nn_self_attention(mix, NULL, WIDTH, HEADS);
        dc_nn_layer_norm(mlp, NULL, WIDTH, 1e-6);
        dc_nn_linear(mlp, NULL, WIDTH, 2 * WIDTH, true);
        dc_nn_function(mlp, NULL, dc_gelu);
        dc_nn_linear(mlp, NULL, 2 * WIDTH, WIDTH, true);
    }
    dc_nn_layer_norm(net, "norm", WIDTH, 1e-6);
    dc_nn_function(net, "pool", class_token);
    dc_nn_linear(net, "head", WIDTH, CLASSES, true);
    return net;
}

#endif
