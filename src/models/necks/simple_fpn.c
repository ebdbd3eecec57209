/* {"type": "SimpleFPN", "out_channels": 256, "num_outs": 5}: ViTDet's simple feature pyramid, under
 * mmdetection's names. From one map it makes levels of 4, 2, 1 and 1/2 times its size. */
#include "models/components.h"
#include "nn/pool/resample.h"

enum { QUADRUPLED, DOUBLED, SAME, HALVED, SCALES };
static const double norm_eps = 1e-6;

typedef struct {
    const dc_layer *quadruple[2], *twice;
    dc_module *norm; /* between the first two */
    dc_module *lateral[SCALES], *output[SCALES];
    int start_level, num_outs;
} simple_fpn;

static const dc_layer *build_doubling(dc_builder b, int in, int out) {
    const dc_layer_options options = dc_square_layer(in, out, 2);
    return dc_build_deconv(b, options, dc_xavier(options));
}

static dc_module *build_conv(dc_builder b, int in, int out, int kernel) {
    dc_nn_conv2d(b.module, "conv", in, out, kernel, 1, kernel / 2, false);
    dc_nn_layer_norm(b.module, "norm_layer", out, norm_eps);
    return b.module;
}

/* The norms would count any padding among the channels, so there is none. */
static void check_widths(dc_builder b, dc_pyramid_spec in, int width) {
    if (width % 8) dc_config_fail(b.config, "out_channels", "this must be a multiple of 8");
    if (in.count > 1 && !b.facts->patch_size)
        dc_config_fail(b.config, "type",
                       "SimpleFPN needs maps of one size, as a vision transformer gives; use FPN "
                       "with this backbone");
    if (in.width[0] % 32)
        dc_config_fail(b.config, "type",
                       "SimpleFPN needs a backbone whose width is a multiple of 32, not %d",
                       in.width[0]);
}

static dc_pyramid_spec init(void *self, dc_builder b, dc_pyramid_spec in) {
    simple_fpn *m = self;
    const int width = dc_config_int(b.config, "out_channels", 1, DC_MAX_WIDTH);
    m->start_level = dc_config_int_or(b.config, "start_level", 0, SAME, 0);
    m->num_outs = dc_config_int(b.config, "num_outs", SCALES - m->start_level, DC_MAX_LEVELS);
    check_widths(b, in, width);
    const int patch = b.facts->patch_size;
    if (patch && b.facts->size_divisor / patch % 2) b.facts->size_divisor *= 2; /* for halving */

    const int joined = in.count * in.width[0];
    const int widths[SCALES] = {in.width[0] / 4, in.width[0] / 2, joined, joined};
    if (m->start_level <= QUADRUPLED) {
        m->quadruple[0] = build_doubling(dc_scope(b, "fpn1.0"), joined, widths[DOUBLED]);
        m->norm = dc_nn_layer_norm(dc_scope(b, "fpn1").module, "1", widths[DOUBLED], norm_eps);
        m->quadruple[1] =
            build_doubling(dc_scope(b, "fpn1.3"), widths[DOUBLED], widths[QUADRUPLED]);
    }
    if (m->start_level <= DOUBLED)
        m->twice = build_doubling(dc_scope(b, "fpn2.0"), joined, widths[DOUBLED]);
    for (int s = m->start_level, i = 0; s < SCALES; s++, i++) {
        m->lateral[s] = build_conv(dc_scope(b, "lateral_convs.%d", i), widths[s], width, 1);
        m->output[s] = build_conv(dc_scope(b, "fpn_convs.%d", i), width, width, 3);
    }
    dc_pyramid_spec out = {.count = m->num_outs};
    for (int i = 0; i < out.count; i++) out.width[i] = width;
    return out;
}

static dc_tensor *doubled(dc_tape *t, const dc_layer *layer, dc_tensor *x) {
    return dc_deconv(t, x, dc_entry_tensor(t, layer->weight), dc_entry_tensor(t, layer->bias),
                     false);
}

static dc_tensor *rescaled(const simple_fpn *m, dc_tape *t, dc_tensor *x, int scale) {
    switch (scale) {
    case QUADRUPLED:
        x = dc_forward(t, m->norm, doubled(t, m->quadruple[0], x));
        return doubled(t, m->quadruple[1], dc_gelu(t, x));
    case DOUBLED: return doubled(t, m->twice, x);
    case HALVED: return dc_max_pool2d(t, x, 2, 2, 0);
    default: return x;
    }
}

static dc_pyramid forward(const void *self, dc_tape *t, dc_pyramid x) {
    const simple_fpn *m = self;
    dc_tensor *map = dc_concat(t, x.count, x.level, -1);
    dc_pyramid y = {0};
    for (int s = m->start_level; s < SCALES; s++) {
        dc_tensor *side = dc_forward(t, m->lateral[s], rescaled(m, t, map, s));
        y.level[y.count++] = dc_cast(t, dc_forward(t, m->output[s], side), map->spec.dtype);
    }
    for (; y.count < m->num_outs; y.count++)
        y.level[y.count] = dc_subsample(t, y.level[y.count - 1], 2);
    return y;
}

const dc_neck_class dc_simple_fpn = {{"SimpleFPN", sizeof(simple_fpn)}, init, forward};
