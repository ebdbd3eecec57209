/* {"type": "C2f", "out_channels": 256}: RF-DETR's projector, under its names. It makes one map of a
 * vision transformer's several, with a block of YOLOv8's whose norms are LayerNorms. */
#include "models/components.h"

enum { BOTTLENECKS = 3, WIDTH_MULTIPLE = 16 };
static const double norm_eps = 1e-6;

/* silu(norm(conv(x))) */
typedef struct {
    const dc_entry *weight;
    dc_module *norm;
} unit;

typedef struct {
    unit in, bottlenecks[BOTTLENECKS][2], out;
    dc_module *norm;
} c2f;

/* The weight lies as the convolution reads it, and starts as PyTorch's does. */
static unit build_unit(dc_builder b, int in, int out, int kernel) {
    dc_parameters *store = b.module->store;
    dc_entry *weight =
        dc_parameters_add_entry(store, DC_TRAINED, DC_SPEC(DC_F32, out, kernel, kernel, in));
    const dc_dtype compute = dc_compute_dtype(store->device);
    if (compute != DC_F32) dc_entry_add_copy(weight, compute);
    dc_module_add_parameter(dc_scope(b, "conv").module, "weight",
                            (dc_parameter){.entry = weight,
                                           .spec = DC_SPEC(DC_F32, out, in, kernel, kernel),
                                           .layout = DC_CHANNELS_LAST,
                                           .initialiser = dc_fan_in_uniform(in * kernel * kernel)});
    return (unit){weight, dc_nn_layer_norm(b.module, "bn", out, norm_eps)};
}

static dc_pyramid_spec init(void *self, dc_builder b, dc_pyramid_spec in) {
    c2f *m = self;
    const int width = dc_config_int(b.config, "out_channels", WIDTH_MULTIPLE, DC_MAX_WIDTH);
    const int half = width / 2;
    if (width % WIDTH_MULTIPLE)
        dc_config_fail(b.config, "out_channels", "this must be a multiple of %d", WIDTH_MULTIPLE);
    if (!b.facts->patch_size)
        dc_config_fail(b.config, "type",
                       "C2f needs maps of one size, as a vision transformer such as dinov2_small "
                       "gives");
    b = dc_scope(b, "stages.0");
    m->in = build_unit(dc_scope(b, "0.cv1"), in.count * in.width[0], width, 1);
    for (int i = 0; i < BOTTLENECKS; i++)
        for (int j = 0; j < 2; j++)
            m->bottlenecks[i][j] = build_unit(dc_scope(b, "0.m.%d.cv%d", i, j + 1), half, half, 3);
    m->out = build_unit(dc_scope(b, "0.cv2"), (2 + BOTTLENECKS) * half, width, 1);
    m->norm = dc_nn_layer_norm(b.module, "1", width, norm_eps);
    return (dc_pyramid_spec){1, {width}};
}

static dc_tensor *apply(dc_tape *t, const unit *u, dc_tensor *x) {
    const dc_dtype dtype = dc_compute_dtype(dc_tape_device(t));
    dc_tensor *weight = dc_cast(t, dc_entry_tensor(t, u->weight), dtype);
    const dc_conv_options same_size = {.pad = weight->spec.dim[1] / 2};
    x = dc_fused_conv(t, dc_cast(t, x, dtype), weight, NULL, same_size);
    return dc_silu(t, dc_forward(t, u->norm, x));
}

static dc_pyramid forward(const void *self, dc_tape *t, dc_pyramid x) {
    const c2f *m = self;
    dc_tensor *parts[1 + BOTTLENECKS];
    parts[0] = apply(t, &m->in, dc_concat(t, x.count, x.level, -1));
    dc_tensor *y = dc_slice(t, parts[0], -1, dc_tensor_dim(parts[0], -1) / 2, DC_TO_END, 1);
    for (int i = 0; i < BOTTLENECKS; i++)
        y = parts[1 + i] = apply(t, &m->bottlenecks[i][1], apply(t, &m->bottlenecks[i][0], y));
    y = dc_forward(t, m->norm, apply(t, &m->out, dc_concat(t, DC_COUNT(parts), parts, -1)));
    return (dc_pyramid){1, {dc_cast(t, y, dc_feature_dtype(dc_tape_device(t)))}};
}

const dc_neck_class dc_c2f = {{"C2f", sizeof(c2f)}, init, forward};
