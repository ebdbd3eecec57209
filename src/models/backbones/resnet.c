/* {"type": "resnet50", "frozen_stages": 1}. A bottleneck strides its 3x3, as torchvision's does,
 * or with "style": "caffe" its first 1x1. In ResNeXt the 3x3 is in groups. */
#include "models/components.h"

enum { STAGES = 4, MOST_BLOCKS = 36, EXPANSION = 4 };

typedef struct {
    bool bottleneck;
    int groups,
        base_width; /* ResNeXt's defaults: the latter is a group's width in the first stage */
    int blocks[STAGES];
} layout;

typedef struct {
    const dc_layer *conv[3], *shortcut; /* the shortcut is NULL where the shape stays */
    int stride[3], depth, block_stride;
} block;

typedef struct {
    const layout *layout;
    const dc_layer *stem;
    float rescale;
    block blocks[STAGES][MOST_BLOCKS];
} resnet;

/* What a stage's blocks have in common. */
typedef struct {
    bool bottleneck, frozen, norm_trains;
    int width, groups, out;
    int strided; /* which of a block's convolutions takes its stride */
} stage;

static const dc_layer *build(dc_builder b, const char *conv, const char *norm,
                             dc_layer_options options, stage s, double scale) {
    options.frozen = s.frozen;
    options.norm_trains = s.norm_trains;
    dc_builder first = dc_scope(b, "%s", conv); /* the order of the modules is that of the layers */
    return dc_build_normalised(first, dc_scope(b, "%s", norm), options, scale);
}

/* Its last scale starts at 0, so it starts as its shortcut. */
static void init_block(block *m, dc_builder b, stage s, int in, int stride) {
    static const char *const convs[] = {"conv1", "conv2", "conv3"}, *const norms[] = {"bn1", "bn2",
                                                                                      "bn3"};
    m->depth = s.bottleneck ? 3 : 2;
    m->block_stride = stride;
    for (int i = 0; i < m->depth; i++) {
        bool last = i == m->depth - 1;
        int kernel = s.bottleneck && i != 1 ? 1 : 3, groups = kernel == 3 ? s.groups : 1;
        dc_layer_options options =
            dc_square_layer((i ? s.width : in) / groups, last ? s.out : s.width, kernel);
        options.groups = groups;
        m->stride[i] = i == s.strided ? stride : 1;
        m->conv[i] = build(b, convs[i], norms[i], options, s, !last);
    }
    if (stride != 1 || in != s.out)
        m->shortcut = build(b, "downsample.0", "downsample.1", dc_square_layer(in, s.out, 1), s, 1);
}

static stage read_first_stage(dc_config *c, const layout *l, int base) {
    bool caffe = dc_config_choice(c, "style", (const char *[]){"pytorch", "caffe", NULL}, 0);
    stage s = {.bottleneck = l->bottleneck,
               .norm_trains = !dc_config_bool_or(c, "norm_eval", true),
               .width = base,
               .groups = 1,
               .out = l->bottleneck ? EXPANSION * base : base,
               .strided = l->bottleneck && !caffe ? 1 : 0};
    if (l->groups == 1) return s;
    s.groups = dc_config_int_or(c, "groups", 2, 64, l->groups);
    s.width = s.groups * dc_config_int_or(c, "base_width", 1, 64, l->base_width);
    return s;
}

/* Scales every activation but the last stage's output, which stays as it was. */
static void rescale(const void *self) {
    const resnet *m = self;
    float inner = m->rescale, trunk = inner;
    dc_layer_rescale(m->stem, 1, trunk);
    for (int s = 0; s < STAGES; s++) {
        for (const block *b = m->blocks[s]; b < m->blocks[s] + m->layout->blocks[s]; b++) {
            float out = s == STAGES - 1 ? 1 : inner;
            for (int i = 0; i < b->depth; i++)
                dc_layer_rescale(b->conv[i], i ? inner : trunk, i == b->depth - 1 ? out : inner);
            if (b->shortcut) dc_layer_rescale(b->shortcut, trunk, out);
            trunk = out;
        }
    }
}

static dc_pyramid_spec init(void *self, dc_builder b, const void *variant) {
    resnet *m = self;
    m->layout = variant;
    m->rescale = (float)dc_config_number_or(b.config, "rescale", 1e-3, 1e3, 0);
    if (m->rescale) b.facts->adapt_pretrained = rescale;
    b.facts->backbone = m;
    int frozen = dc_config_int(b.config, "frozen_stages", -1, STAGES);
    int base = dc_config_int_or(b.config, "base_channels", 1, 256, 64), width = base;
    stage next = read_first_stage(b.config, m->layout, base);
    next.frozen = frozen > 0;
    m->stem = build(b, "conv1", "bn1", dc_square_layer(3, base, 7), next, 1);
    dc_pyramid_spec out = {.count = STAGES};
    for (int s = 0; s < STAGES; s++, next.width *= 2, next.out *= 2) {
        next.frozen = s < frozen;
        for (int i = 0; i < m->layout->blocks[s]; i++, width = next.out)
            init_block(&m->blocks[s][i], dc_scope(b, "layer%d.%d", s + 1, i), next, width,
                       s && !i ? 2 : 1);
        out.width[s] = width;
    }
    return out;
}

/* The shortcut comes late, so that a convolution adds the last term to the gradient of x, and can
 * go on to the ReLU before it. */
static dc_tensor *forward_block(const block *m, dc_tape *t, dc_tensor *x) {
    const int last = m->depth - 1;
    dc_tensor *y = x;
    for (int i = 0; i < last; i++)
        y = dc_conv(t, m->conv[i], y, (dc_conv_options){.stride = m->stride[i], .relu = true});
    if (m->shortcut) x = dc_conv(t, m->shortcut, x, (dc_conv_options){.stride = m->block_stride});
    return dc_conv(t, m->conv[last], y, (dc_conv_options){.residual = x, .relu = true});
}

static dc_tensor *stem(dc_tape *t, const dc_layer *layer, dc_tensor *images) {
    if (!layer->options.norm_trains)
        return dc_stem(t, images, dc_entry_tensor(t, layer->weight),
                       dc_entry_tensor(t, layer->bias));
    dc_tensor *x = dc_conv(t, layer, images, (dc_conv_options){.stride = 2, .relu = true});
    return dc_max_pool2d(t, x, 3, 2, 1);
}

static dc_pyramid forward(const void *self, dc_tape *t, dc_tensor *images) {
    const resnet *m = self;
    dc_tensor *x = stem(t, m->stem, images);
    dc_pyramid y = {.count = STAGES};
    for (int s = 0; s < STAGES; s++) {
        for (int i = 0; i < m->layout->blocks[s]; i++) x = forward_block(&m->blocks[s][i], t, x);
        y.level[s] = x;
    }
    return y;
}

#define RESNET(name, bottleneck, groups, base_width, ...)                                          \
    const dc_backbone_class dc_##name = {                                                          \
        {#name, sizeof(resnet)},                                                                   \
        init,                                                                                      \
        forward,                                                                                   \
        .variant = &(const layout){bottleneck, groups, base_width, {__VA_ARGS__}}}

RESNET(resnet18, false, 1, 0, 2, 2, 2, 2);
RESNET(resnet34, false, 1, 0, 3, 4, 6, 3);
RESNET(resnet50, true, 1, 0, 3, 4, 6, 3);
RESNET(resnet101, true, 1, 0, 3, 4, 23, 3);
RESNET(resnet152, true, 1, 0, 3, 8, 36, 3);
RESNET(resnext50, true, 32, 4, 3, 4, 6, 3);
RESNET(resnext101, true, 32, 8, 3, 4, 23, 3);
