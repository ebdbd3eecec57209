#include "models/detectors/transformer.h"

#include <detc/functional.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH_MULTIPLE = 8, LARGEST_HEAD = 256 };

static const double norm_eps = 1e-5;

dc_transformer_options dc_read_transformer(dc_config *c) {
    dc_transformer_options o;
    o.width = dc_config_int(c, "embed_dims", WIDTH_MULTIPLE, DC_MAX_WIDTH);
    o.heads = dc_config_int(c, "num_heads", 1, DC_MAX_WIDTH);
    o.hidden = dc_config_int(c, "feedforward_channels", 1, DC_MAX_WIDTH);
    o.dropout = dc_config_number(c, "dropout", 0, 1);
    if (o.width % WIDTH_MULTIPLE)
        dc_config_fail(c, "embed_dims", "this must be a multiple of %d", WIDTH_MULTIPLE);
    if (o.width % o.heads || o.width / o.heads > LARGEST_HEAD)
        dc_config_fail(c, "num_heads",
                       "this must divide embed_dims, which is %d, into heads of at most %d",
                       o.width, LARGEST_HEAD);
    return o;
}

dc_projection dc_build_projection(dc_builder b, int in, int out) {
    dc_projection p;
    p.weight = dc_module_add_entry(b.module, "weight", DC_TRAINED, DC_SHAPE(out, in),
                                   dc_xavier(dc_square_layer(in, out, 1)), true);
    p.bias = dc_module_add_entry(b.module, "bias", DC_TRAINED, 1, &out, dc_filled(0), false);
    return p;
}

dc_tensor *dc_project(dc_tape *t, dc_projection p, dc_tensor *x) {
    return dc_linear(t, x, dc_entry_tensor(t, p.weight), dc_entry_tensor(t, p.bias));
}

static dc_tensor *add_and_norm(dc_tape *t, dc_module *dropout, dc_module *norm, dc_tensor *x,
                               dc_tensor *branch) {
    return dc_forward(t, norm, dc_add(t, x, dc_forward(t, dropout, branch)));
}

dc_attention_block dc_build_attention_block(dc_builder layer, const char *name,
                                            dc_transformer_options o) {
    const dc_builder b = dc_scope(layer, "%s", name);
    char norm[64];
    snprintf(norm, sizeof norm, "%s_layer_norm", name);
    dc_attention_block m = {.heads = o.heads};
    m.query = dc_build_projection(dc_scope(b, "q_proj"), o.width, o.width);
    m.key = dc_build_projection(dc_scope(b, "k_proj"), o.width, o.width);
    m.value = dc_build_projection(dc_scope(b, "v_proj"), o.width, o.width);
    m.out = dc_build_projection(dc_scope(b, "out_proj"), o.width, o.width);
    m.dropout = dc_nn_dropout(b.module, "dropout", o.dropout);
    m.norm = dc_nn_layer_norm(layer.module, norm, o.width, norm_eps);
    return m;
}

static dc_tensor *into_heads(dc_tape *t, dc_projection p, dc_tensor *x, int heads) {
    return dc_reshape(t, dc_project(t, p, x), DC_SHAPE(x->spec.dim[0], x->spec.dim[1], heads, -1));
}

dc_tensor *dc_attend(dc_tape *t, const dc_attention_block *m, dc_tensor *x, dc_tensor *queries,
                     dc_attended to) {
    dc_tensor *q = into_heads(t, m->query, queries, m->heads);
    dc_tensor *k = into_heads(t, m->key, to.keys, m->heads);
    dc_tensor *v = into_heads(t, m->value, to.values, m->heads);
    dc_tensor *mixed = dc_reshape(t, dc_attention(t, q, k, v, to.mask, false, 0), 3, x->spec.dim);
    return add_and_norm(t, m->dropout, m->norm, x, dc_project(t, m->out, mixed));
}

dc_tensor *dc_attend_to_self(dc_tape *t, const dc_attention_block *m, dc_tensor *x,
                             dc_tensor *positions, dc_tensor *mask) {
    dc_tensor *placed = dc_cast(t, dc_add(t, x, positions), dc_compute_dtype(dc_tape_device(t)));
    return dc_attend(t, m, x, placed, (dc_attended){placed, x, mask});
}

dc_feed_forward_block dc_build_feed_forward_block(dc_builder layer, dc_transformer_options o) {
    dc_feed_forward_block m;
    m.in = dc_build_projection(dc_scope(layer, "fc1"), o.width, o.hidden);
    m.out = dc_build_projection(dc_scope(layer, "fc2"), o.hidden, o.width);
    m.dropout = dc_nn_dropout(layer.module, "dropout", o.dropout);
    m.norm = dc_nn_layer_norm(layer.module, "final_layer_norm", o.width, norm_eps);
    return m;
}

dc_tensor *dc_feed_forward(dc_tape *t, const dc_feed_forward_block *m, dc_tensor *x) {
    dc_tensor *branch = dc_project(t, m->out, dc_relu(t, dc_project(t, m->in, x)));
    return add_and_norm(t, m->dropout, m->norm, x, branch);
}

/* A cosine is a sine that starts a quarter of a turn later. */
dc_tensor *dc_sine_waves(dc_tape *t, dc_tensor *fractions, int width) {
    const double turn = 2 * acos(-1);
    float *values = dc_alloc(dc_tape_device(t)->ctx, width, 2 * sizeof *values);
    for (int i = 0; values && i < width; i++) {
        values[i] = (float)(turn / pow(10000, (double)(i - i % 2) / width));
        values[width + i] = (float)(i % 2 * turn / 4);
    }
    dc_tensor *rates = dc_tensor_new(t, 1, &width, values);
    dc_tensor *starts = dc_tensor_new(t, 1, &width, values ? values + width : NULL);
    free(values);
    return dc_sin(t, dc_add(t, dc_mul(t, fractions, rates), starts));
}

dc_tensor *dc_sine_positions(dc_tape *t, dc_tensor *inside, int width) {
    const int *dim = inside->spec.dim, cells = dim[1] * dim[2];
    dc_tensor *ones = dc_cast(t, inside, DC_F32), *fractions[2];
    for (int axis = 1; axis <= 2; axis++) {
        dc_tensor *length = dc_add(t, dc_sum(t, ones, axis, true), dc_constant(t, 1e-6));
        fractions[axis - 1] = dc_div(t, dc_cumsum(t, ones, axis), length);
    }
    dc_tensor *both = dc_reshape(t, dc_stack(t, 2, fractions, 3), DC_SHAPE(dim[0], 2 * cells, 1));
    return dc_reshape(t, dc_sine_waves(t, both, width / 2), DC_SHAPE(dim[0], cells, width));
}
