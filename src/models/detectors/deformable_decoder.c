/* Queries are rows [N*G*Q,width] in the products' type, so that a residual or a ReLU takes no pass
 * of its own. Every sum is normalised at once, so rounding does not build up. The points' places
 * are in fp32. */
#include "models/detectors/deformable_decoder.h"

#include <detc/functional.h>
#include <math.h>

#include "autograd/ops/ops.h"
#include "cvops/boxes/centred.h"

enum { LARGEST_HEAD = 256, MOST_POINTS = 16, HIDDEN_MULTIPLE = 8 };
static const double norm_eps = 1e-5;

/* Building */

static const dc_layer *build_linear(dc_builder b, const char *name, int in, int out) {
    return dc_build_linear(dc_scope(b, "%s", name), in, out,
                           dc_xavier(dc_square_layer(in, out, 1)));
}

/* An attention's. It starts as one of so many parts of a matrix does, and its bias at 0. */
static const dc_layer *build_projection(dc_builder b, const char *name, int width, int parts) {
    return dc_build_layer(dc_scope(b, "%s", name), dc_square_layer(width, width, 1), true,
                          dc_xavier(dc_square_layer(width, parts * width, 1)));
}

/* Each head starts in a direction of its own, with its points on ever larger squares. */
static const float *starting_offsets(const dc_deformable_decoder *m, dc_builder b) {
    float(*offsets)[2] = dc_pool_alloc(dc_module_ctx(b.module), &b.module->store->pool,
                                       (size_t)m->map_heads * m->points, sizeof *offsets);
    for (int i = 0; offsets && i < m->map_heads * m->points; i++) {
        const int head = i / m->points, point = i % m->points;
        const double angle = 2 * M_PI * head / m->map_heads, x = cos(angle), y = sin(angle);
        const double reach = (point + 1) / fmax(fabs(x), fabs(y));
        offsets[i][0] = (float)(x * reach);
        offsets[i][1] = (float)(y * reach);
    }
    return (const float *)offsets;
}

static dc_deformable_layer build_layer(const dc_deformable_decoder *m, dc_builder b, int hidden) {
    const int width = m->width, points = m->map_heads * m->points;
    const dc_outputs offsets = {"cross_attn.sampling_offsets", 2 * points,
                                .bias = dc_given_values(starting_offsets(m, b))};
    const dc_outputs weights = {"cross_attn.attention_weights", .count = points};
    dc_deformable_layer l;
    l.query = build_projection(b, "self_attn.q_proj", width, 3);
    l.key = build_projection(b, "self_attn.k_proj", width, 3);
    l.value = build_projection(b, "self_attn.v_proj", width, 3);
    l.out = build_projection(b, "self_attn.out_proj", width, 1);
    l.norms[0] = dc_nn_layer_norm(b.module, "norm1", width, norm_eps);
    l.offsets = dc_build_predictor(b, width, true, offsets, (dc_outputs){0});
    l.weights = dc_build_predictor(b, width, true, weights, (dc_outputs){0});
    l.map_value = build_projection(b, "cross_attn.value_proj", width, 1);
    l.map_out = build_projection(b, "cross_attn.output_proj", width, 1);
    l.norms[1] = dc_nn_layer_norm(b.module, "norm2", width, norm_eps);
    l.widen = build_linear(b, "linear1", width, hidden);
    l.narrow = build_linear(b, "linear2", hidden, width);
    l.norms[2] = dc_nn_layer_norm(b.module, "norm3", width, norm_eps);
    return l;
}

static int read_heads(dc_config *c, const char *key, int width) {
    const int heads = dc_config_int(c, key, 1, DC_MAX_WIDTH);
    if (width % heads || width / heads > LARGEST_HEAD)
        dc_config_fail(c, key,
                       "this must divide the neck's out_channels, which is %d, into heads of at "
                       "most %d",
                       width, LARGEST_HEAD);
    return heads;
}

void dc_build_deformable_decoder(dc_deformable_decoder *m, dc_builder b, int width) {
    m->width = width;
    m->heads = read_heads(b.config, "num_heads", width);
    m->map_heads = read_heads(b.config, "cross_heads", width);
    m->points = dc_config_int(b.config, "num_points", 1, MOST_POINTS);
    m->depth = dc_config_int(b.config, "decoder_layers", 1, DC_MOST_DECODER_LAYERS);
    const int hidden = dc_config_int(b.config, "feedforward_channels", 1, DC_MAX_WIDTH);
    if (hidden % HIDDEN_MULTIPLE)
        dc_config_fail(b.config, "feedforward_channels", "this must be a multiple of %d",
                       HIDDEN_MULTIPLE);
    m->positions[0] = build_linear(b, "ref_point_head.layers.0", 2 * width, width);
    m->positions[1] = build_linear(b, "ref_point_head.layers.1", width, width);
    for (int i = 0; i < m->depth; i++)
        m->layers[i] = build_layer(m, dc_scope(b, "layers.%d", i), hidden);
    m->norm = dc_nn_layer_norm(b.module, "norm", width, norm_eps);
}

/* Running */

/* What every layer reads. */
typedef struct {
    int images, groups, size[2]; /* the last is the map's */
    dc_tensor *cells;            /* its rows */
    dc_tensor *positions;
    dc_tensor *centres, *steps; /* f32 [N*G*Q,1,2]: where offsets start, and their unit */
} context;

static dc_tensor *linear(dc_tape *t, const dc_layer *layer, dc_tensor *x) {
    return dc_autocast_dense(t, layer, x, NULL, false);
}

static dc_tensor *into_heads(dc_tape *t, const dc_layer *layer, dc_tensor *x, int sets, int heads) {
    return dc_reshape(t, linear(t, layer, x),
                      DC_SHAPE(sets, -1, heads, layer->options.out / heads));
}

static dc_tensor *attend_to_group(dc_tape *t, const dc_deformable_decoder *m,
                                  const dc_deformable_layer *l, const context *c, dc_tensor *x) {
    const int sets = c->images * c->groups;
    dc_tensor *placed = dc_add(t, x, c->positions);
    dc_tensor *q = into_heads(t, l->query, placed, sets, m->heads);
    dc_tensor *k = into_heads(t, l->key, placed, sets, m->heads);
    dc_tensor *v = into_heads(t, l->value, x, sets, m->heads);
    return dc_reshape(t, dc_attention(t, q, k, v, NULL, false, 0), DC_SHAPE(-1, m->width));
}

static dc_tensor *attend_to_map(dc_tape *t, const dc_deformable_decoder *m,
                                const dc_deformable_layer *l, const context *c, dc_tensor *x) {
    const int heads = m->map_heads, shape[] = {c->images, -1, heads, 1, m->points, 2};
    dc_tensor *values = into_heads(t, l->map_value, c->cells, c->images, heads);
    dc_tensor *placed = dc_add(t, x, c->positions);
    dc_tensor *offsets =
        dc_reshape(t, linear(t, l->offsets, placed), DC_SHAPE(-1, heads * m->points, 2));
    dc_tensor *places = dc_reshape(t, dc_add_product(t, c->centres, offsets, c->steps), 6, shape);
    dc_tensor *weights = dc_softmax(t, dc_reshape(t, linear(t, l->weights, placed), 5, shape), -1);
    x = dc_deformable_attention(t, values, c->size, places, weights);
    return dc_reshape(t, x, DC_SHAPE(-1, m->width));
}

static dc_tensor *add_and_norm(dc_tape *t, const dc_layer *out, dc_module *norm, dc_tensor *x,
                               dc_tensor *branch) {
    return dc_forward(t, norm, dc_autocast_dense(t, out, branch, x, false));
}

static context context_of(dc_tape *t, const dc_deformable_decoder *m, dc_tensor *map,
                          dc_tensor *references) {
    const dc_dtype dtype = dc_compute_dtype(dc_tape_device(t));
    context c = {map->spec.dim[0],
                 references->spec.dim[1],
                 {map->spec.dim[1], map->spec.dim[2]},
                 .cells = dc_reshape(t, map, DC_SHAPE(-1, m->width))};
    dc_tensor *boxes = dc_reshape(t, references, DC_SHAPE(-1, 4)), *halves[2];
    dc_tensor *waves = dc_box_waves(t, boxes, m->width / 2, dtype);
    c.positions =
        linear(t, m->positions[1], dc_autocast_dense(t, m->positions[0], waves, NULL, true));
    dc_chunk(t, dc_reshape(t, boxes, DC_SHAPE(-1, 1, 4)), 2, 2, halves);
    c.centres = halves[0];
    c.steps = dc_mul(t, halves[1], dc_constant(t, 0.5 / m->points));
    return c;
}

dc_tensor *dc_decode_queries(dc_tape *t, const dc_deformable_decoder *m, dc_tensor *map,
                             dc_tensor *features, dc_tensor *references, int layers) {
    const context c = context_of(t, m, map, references);
    dc_tensor *x = dc_reshape(t, features, DC_SHAPE(-1, m->width));
    dc_tensor *states[DC_MOST_DECODER_LAYERS];
    for (int i = 0; i < m->depth; i++) {
        const dc_deformable_layer *l = &m->layers[i];
        x = add_and_norm(t, l->out, l->norms[0], x, attend_to_group(t, m, l, &c, x));
        x = add_and_norm(t, l->map_out, l->norms[1], x, attend_to_map(t, m, l, &c, x));
        x = add_and_norm(t, l->narrow, l->norms[2], x,
                         dc_autocast_dense(t, l->widen, x, NULL, true));
        states[i] = dc_reshape(t, x, DC_SHAPE(c.images, 1, -1, m->width));
    }
    return dc_forward(t, m->norm, dc_concat(t, layers, states + m->depth - layers, 1));
}
