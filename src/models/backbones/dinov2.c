/* {"type": "dinov2_small"}: a vision transformer, under the names that `transformers` gives it.
 * Its windows are RF-DETR's. docs/dinov2.md has the keys.
 *
 * Tokens are [N,T,C], window by window, and each window starts with a class token of its own. So
 * attention within windows and attention over the image differ by a reshape alone. The tokens stay
 * in fp32 between the blocks, as under autocast. */
#include <detc/functional.h>

#include "autograd/ops/ops.h"
#include "models/components.h"

enum { RGB = 3, MOST_BLOCKS = 64, MLP_RATIO = 4, LARGEST_HEAD = 256, GLOBAL_PERIOD = 3 };
static const double norm_eps = 1e-6, deviation = 0.02;

typedef struct {
    int width, heads;
} layout;

typedef struct {
    const dc_entry *weight, *bias;
} linear;

/* x + drop_path(scale * out(...in(norm(x)))) */
typedef struct {
    dc_module *norm, *drop_path; /* the latter may be NULL */
    linear in, out;
    const dc_entry *scale;
} branch;

typedef struct {
    branch attention, mlp;
    bool is_global, is_output;
} block;

typedef struct {
    dc_module *root, *patches, *norm;
    const dc_entry *class_token, *positions;
    int width, heads, patch_size;
    int grid, windows; /* along each side */
    bool antialias;
    int depth; /* up to the last output */
    block blocks[MOST_BLOCKS];
} dinov2;

/* Building */

static linear build_linear(dc_builder b, int in, int out) {
    linear l;
    l.weight = dc_module_add_entry(b.module, "weight", DC_TRAINED, DC_SHAPE(out, in),
                                   dc_normal(deviation), true);
    l.bias = dc_module_add_entry(b.module, "bias", DC_TRAINED, DC_SHAPE(out), dc_filled(0), true);
    return l;
}

/* One product, which files hold as three. */
static linear build_qkv(dc_builder b, int width) {
    static const char *const names[] = {"query", "key", "value"};
    dc_parameters *store = b.module->store;
    dc_entry *weight =
        dc_parameters_add_entry(store, DC_TRAINED, DC_SPEC(DC_F32, 3 * width, width));
    dc_entry *bias = dc_parameters_add_entry(store, DC_TRAINED, DC_SPEC(DC_F32, 3 * width));
    const dc_dtype compute = dc_compute_dtype(store->device);
    if (compute != DC_F32) {
        dc_entry_add_copy(weight, compute);
        dc_entry_add_copy(bias, compute);
    }
    for (int i = 0; i < DC_COUNT(names); i++) {
        dc_module *part = dc_scope(b, "%s", names[i]).module;
        dc_module_add_parameter(part, "weight",
                                (dc_parameter){.entry = weight,
                                               .spec = DC_SPEC(DC_F32, width, width),
                                               .first_row = i * width,
                                               .initialiser = dc_normal(deviation)});
        dc_module_add_parameter(
            part, "bias",
            (dc_parameter){.entry = bias, .spec = DC_SPEC(DC_F32, width), .first_row = i * width});
    }
    return (linear){weight, bias};
}

static const dc_entry *build_scale(dc_builder b, int width) {
    return dc_module_add_entry(b.module, "lambda1", DC_TRAINED, DC_SHAPE(width), dc_filled(1),
                               false);
}

static void init_block(block *m, dc_builder b, int width, double drop_rate) {
    branch *attention = &m->attention, *mlp = &m->mlp;
    attention->norm = dc_nn_layer_norm(b.module, "norm1", width, norm_eps);
    attention->in = build_qkv(dc_scope(b, "attention.attention"), width);
    attention->out = build_linear(dc_scope(b, "attention.output.dense"), width, width);
    attention->scale = build_scale(dc_scope(b, "layer_scale1"), width);
    mlp->norm = dc_nn_layer_norm(b.module, "norm2", width, norm_eps);
    mlp->in = build_linear(dc_scope(b, "mlp.fc1"), width, MLP_RATIO * width);
    mlp->out = build_linear(dc_scope(b, "mlp.fc2"), MLP_RATIO * width, width);
    mlp->scale = build_scale(dc_scope(b, "layer_scale2"), width);
    if (drop_rate == 0) return;
    attention->drop_path = dc_nn_drop_path(b.module, "drop_path1", drop_rate);
    mlp->drop_path = dc_nn_drop_path(b.module, "drop_path2", drop_rate);
}

static void init_embeddings(dinov2 *m, dc_builder b) {
    m->class_token = dc_module_add_entry(b.module, "cls_token", DC_TRAINED,
                                         DC_SHAPE(1, 1, m->width), dc_normal(deviation), false);
    m->positions = dc_module_add_entry(b.module, "position_embeddings", DC_TRAINED,
                                       DC_SHAPE(1, 1 + m->grid * m->grid, m->width),
                                       dc_normal(deviation), false);
    m->patches = dc_nn_conv2d(dc_scope(b, "patch_embeddings").module, "projection", RGB, m->width,
                              m->patch_size, m->patch_size, 0, true);
    b.facts->positions = m->positions;
    b.facts->patch_weight = m->patches ? dc_module_next_parameter(m->patches, NULL)->entry : NULL;
}

static void read_sizes(dinov2 *m, dc_config *c, const layout *usual) {
    m->width = dc_config_int_or(c, "embed_dims", 8, DC_MAX_WIDTH / MLP_RATIO, usual->width);
    m->heads = dc_config_int_or(c, "num_heads", 1, 256, usual->heads);
    m->patch_size = dc_config_int_or(c, "patch_size", 2, 64, 14);
    m->grid = dc_config_int_or(c, "position_grid", 1, 256, 37);
    m->antialias = dc_config_bool_or(c, "position_antialias", false);
    m->windows = dc_config_int_or(c, "num_windows", 1, 16, 1);
    if (m->width % 8) dc_config_fail(c, "embed_dims", "this must be a multiple of 8");
    if (m->width % m->heads || m->width / m->heads > LARGEST_HEAD)
        dc_config_fail(c, "num_heads",
                       "%d heads cannot share %d channels equally, with at most %d each", m->heads,
                       m->width, LARGEST_HEAD);
}

/* Marks the global blocks and the outputs. */
static dc_pyramid_spec read_blocks(dinov2 *m, dc_config *c, int count) {
    int global[MOST_BLOCKS], out[DC_MAX_LEVELS] = {count - 1};
    if (dc_config_has(c, "global_blocks")) {
        int given = dc_config_ints(c, "global_blocks", global, 0, count, 0, count - 1);
        for (int i = 0; i < given; i++) m->blocks[global[i]].is_global = true;
    } else {
        for (int i = GLOBAL_PERIOD - 1; i < count; i += GLOBAL_PERIOD)
            m->blocks[i].is_global = true;
    }
    dc_pyramid_spec spec = {.count = 1};
    if (dc_config_has(c, "out_indices"))
        spec.count = dc_config_ints(c, "out_indices", out, 1, DC_MAX_LEVELS, 0, count - 1);
    for (int i = 0; i < spec.count; i++) {
        if (out[i] < m->depth)
            dc_config_fail(c, "out_indices", "each must be above the one before");
        m->blocks[out[i]].is_output = true;
        m->depth = out[i] + 1;
        spec.width[i] = m->width;
    }
    return spec;
}

static dc_pyramid_spec init(void *self, dc_builder b, const void *variant) {
    dinov2 *m = self;
    m->root = b.module;
    read_sizes(m, b.config, variant);
    const int count = dc_config_int_or(b.config, "num_layers", 1, MOST_BLOCKS, 12);
    const int frozen = dc_config_int_or(b.config, "frozen_stages", -1, count, 0);
    const double drop_rate = dc_config_number_or(b.config, "drop_path_rate", 0, 0.9, 0);
    const dc_pyramid_spec out = read_blocks(m, b.config, count);
    b.facts->patch_size = m->patch_size;
    b.facts->size_divisor = m->patch_size * m->windows;

    const dc_builder embeddings = dc_scope(b, "embeddings");
    init_embeddings(m, embeddings);
    dc_module_freeze(embeddings.module, frozen > 0);
    dc_scope(b, "encoder").module->holds_layers = true;
    dc_scope(b, "encoder.layer").module->holds_layers = true;
    for (int i = 0; i < count; i++) {
        const dc_builder within = dc_scope(b, "encoder.layer.%d", i);
        const bool trains = i >= frozen && i < m->depth;
        init_block(&m->blocks[i], within, m->width,
                   trains ? drop_rate * i / DC_MAX(count - 1, 1) : 0);
        dc_module_freeze(within.module, !trains);
    }
    m->norm = dc_nn_layer_norm(b.module, "layernorm", m->width, norm_eps);
    dc_module_freeze(m->norm, frozen == count);
    return out;
}

/* Running */

/* Cuts a map [N,H,W,C] into windows [N*windows^2,L,C]. */
static dc_tensor *to_windows(const dinov2 *m, dc_tape *t, dc_tensor *x) {
    const int *dim = x->spec.dim, n = m->windows;
    if (n > 1) {
        x = dc_reshape(t, x, DC_SHAPE(dim[0], n, dim[1] / n, n, dim[2] / n, m->width));
        x = dc_permute(t, x, DC_SHAPE(0, 1, 3, 2, 4, 5));
    }
    return dc_reshape(t, x, DC_SHAPE(dim[0] * n * n, -1, m->width));
}

static dc_tensor *embed(const dinov2 *m, dc_tape *t, dc_tensor *images, int rows, int columns) {
    dc_spec rgb = images->spec;
    rgb.dim[3] = RGB;
    dc_tensor *x = dc_forward(t, m->patches, dc_rearrange(t, images, NULL, rgb));

    dc_tensor *positions[2]; /* the class token's, and the patches' */
    dc_split_with_sizes(t, dc_entry_tensor(t, m->positions), 1, 2, (int[]){1, m->grid * m->grid},
                        positions);
    dc_tensor *grid = dc_reshape(t, positions[1], DC_SHAPE(1, m->grid, m->grid, m->width));
    grid = dc_interpolate(t, grid, rows, columns, DC_BICUBIC, false, m->antialias);
    x = to_windows(m, t, dc_add(t, x, grid));

    dc_tensor *token = dc_add(t, dc_entry_tensor(t, m->class_token), positions[0]);
    token = dc_expand(t, token, DC_SHAPE(x->spec.dim[0], 1, m->width));
    return dc_reshape(t, dc_concat(t, DC_TENSORS(token, x), 1), DC_SHAPE(rgb.dim[0], -1, m->width));
}

/* The patches' tokens as a feature map. */
static dc_tensor *to_map(const dinov2 *m, dc_tape *t, dc_tensor *x, int rows, int columns) {
    const int images = x->spec.dim[0], n = m->windows;
    x = dc_cast(t, x, dc_feature_dtype(dc_tape_device(t)));
    x = dc_slice(t, dc_reshape(t, x, DC_SHAPE(images * n * n, -1, m->width)), 1, 1, DC_TO_END, 1);
    if (n > 1) {
        x = dc_reshape(t, x, DC_SHAPE(images, n, n, rows / n, columns / n, m->width));
        x = dc_permute(t, x, DC_SHAPE(0, 1, 3, 2, 4, 5));
    }
    return dc_reshape(t, x, DC_SHAPE(images, rows, columns, m->width));
}

/* The product would cast x too, but then give it a gradient in f32. */
static dc_tensor *enter(const branch *m, dc_tape *t, dc_tensor *x) {
    x = dc_cast(t, dc_forward(t, m->norm, x), dc_compute_dtype(dc_tape_device(t)));
    return dc_linear(t, x, dc_entry_tensor(t, m->in.weight), dc_entry_tensor(t, m->in.bias));
}

/* x + drop_path(scale * out(y)), in one product and one pass over the tokens. A scale that trains
 * goes into the weight, which is small, so that its gradient takes no pass over them either. */
static dc_tensor *leave(const branch *m, dc_tape *t, dc_tensor *x, dc_tensor *y) {
    dc_tensor *weight = dc_entry_tensor(t, m->out.weight), *bias = dc_entry_tensor(t, m->out.bias);
    dc_tensor *scale = dc_entry_tensor(t, m->scale);
    if (!dc_grad_is_enabled(t) || !dc_entry_trains(m->scale))
        return dc_add_product(t, x, dc_linear(t, y, weight, bias), scale);
    weight = dc_mul(t, weight, dc_reshape(t, scale, DC_SHAPE(-1, 1)));
    y = dc_linear(t, y, weight, dc_mul(t, bias, scale));
    if (!m->drop_path) return dc_add(t, x, y);
    dc_tensor *ones = dc_full(t, DC_SPEC(DC_F32, x->spec.dim[0], 1, 1), 1);
    return dc_add_product(t, x, y, dc_forward(t, m->drop_path, ones));
}

static dc_tensor *forward_block(const dinov2 *m, const block *b, dc_tape *t, dc_tensor *x) {
    const int images = x->spec.dim[0],
              groups = images * (b->is_global ? 1 : m->windows * m->windows);
    dc_tensor *y = enter(&b->attention, t, x), *qkv[3];
    dc_chunk(t, dc_reshape(t, y, DC_SHAPE(groups, -1, 3 * m->heads, m->width / m->heads)), 2, 3,
             qkv);
    y = dc_attention(t, qkv[0], qkv[1], qkv[2], NULL, false, 0);
    x = leave(&b->attention, t, x, dc_reshape(t, y, DC_SHAPE(images, -1, m->width)));
    return leave(&b->mlp, t, x, dc_gelu(t, enter(&b->mlp, t, x)));
}

static dc_pyramid forward(const void *self, dc_tape *t, dc_tensor *images) {
    const dinov2 *m = self;
    const int *dim = images->spec.dim, divisor = m->patch_size * m->windows;
    const int rows = dim[1] / m->patch_size, columns = dim[2] / m->patch_size;
    dc_tensor *x = dc_placeholder(t);
    if (dc_tape_ok(t) &&
        dc_module_expect(m->root, dim[1] % divisor == 0 && dim[2] % divisor == 0,
                         "a padded image's sides must be multiples of %d, not %d and %d", divisor,
                         dim[2], dim[1]))
        x = embed(m, t, images, rows, columns);
    dc_pyramid y = {0};
    for (const block *b = m->blocks; b < m->blocks + m->depth; b++) {
        x = forward_block(m, b, t, x);
        if (b->is_output)
            y.level[y.count++] = to_map(m, t, dc_forward(t, m->norm, x), rows, columns);
    }
    return y;
}

const dc_backbone_class dc_dinov2_small = {
    {"dinov2_small", sizeof(dinov2)}, init, forward, .variant = &(const layout){384, 6}};
const dc_backbone_class dc_dinov2_base = {
    {"dinov2_base", sizeof(dinov2)}, init, forward, .variant = &(const layout){768, 12}};
