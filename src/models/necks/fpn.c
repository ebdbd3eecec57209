/* {"type": "FPN", "out_channels": 256, "num_outs": 5} */
#include "models/components.h"
#include "nn/pool/resample.h"

/* Where the first level past the backbone's comes from. Each later one comes from the one before.
 */
typedef enum { BY_SUBSAMPLING, ON_INPUT, ON_LATERAL, ON_OUTPUT } extra_source;

typedef struct {
    const dc_layer *lateral[DC_MAX_LEVELS], *output[DC_MAX_LEVELS];
    int start_level, num_outs;
    extra_source extra;
} fpn;

static void confirm_inputs(dc_config *c, dc_pyramid_spec in) {
    if (!dc_config_has(c, "feat_channels")) return;
    int given[DC_MAX_LEVELS];
    dc_config_ints(c, "feat_channels", given, in.count, in.count, 1, DC_MAX_WIDTH);
    for (int i = 0; i < in.count; i++)
        if (given[i] != in.width[i])
            dc_config_fail(c, "feat_channels",
                           "the backbone's stage %d gives %d channels, not %d; correct the list or "
                           "leave it out",
                           i + 1, in.width[i], given[i]);
}

static const dc_layer *build(dc_builder b, const char *name, int level, dc_layer_options options) {
    return dc_build_layer(dc_scope(b, "%s.%d.conv", name, level), options, false,
                          dc_xavier(options));
}

static dc_pyramid_spec init(void *self, dc_builder b, dc_pyramid_spec in) {
    static const char *const sources[] = {"none", "on_input", "on_lateral", "on_output", NULL};
    fpn *m = self;
    confirm_inputs(b.config, in);
    int width = dc_config_int(b.config, "out_channels", 1, DC_MAX_WIDTH);
    m->start_level = dc_config_int_or(b.config, "start_level", 0, in.count - 1, 0);
    int used = in.count - m->start_level;
    m->num_outs = dc_config_int(b.config, "num_outs", used, DC_MAX_LEVELS);
    m->extra = dc_config_choice(b.config, "add_extra_convs", sources, BY_SUBSAMPLING);
    const int *widths = in.width + m->start_level;
    for (int i = 0; i < used; i++)
        m->lateral[i] = build(b, "lateral_convs", i, dc_square_layer(widths[i], width, 1));
    for (int i = 0; i < (m->extra == BY_SUBSAMPLING ? used : m->num_outs); i++) {
        int from = i == used && m->extra == ON_INPUT ? widths[used - 1] : width;
        m->output[i] = build(b, "fpn_convs", i, dc_square_layer(from, width, 3));
    }
    dc_pyramid_spec out = {.count = m->num_outs};
    for (int i = 0; i < out.count; i++) out.width[i] = width;
    return out;
}

static dc_pyramid forward(const void *self, dc_tape *t, dc_pyramid x) {
    const fpn *m = self;
    dc_pyramid y = {.count = m->num_outs};
    dc_tensor *merged[DC_MAX_LEVELS] = {0};
    int used = x.count - m->start_level;
    for (int i = used - 1; i >= 0; i--) {
        merged[i] = dc_conv(t, m->lateral[i], x.level[m->start_level + i], (dc_conv_options){0});
        if (i + 1 < used) merged[i] = dc_add_upsampled(t, merged[i], merged[i + 1]);
    }
    for (int i = 0; i < used; i++)
        y.level[i] = dc_conv(t, m->output[i], merged[i], (dc_conv_options){0});
    dc_tensor *last = m->extra == ON_INPUT     ? x.level[x.count - 1]
                      : m->extra == ON_LATERAL ? merged[used - 1]
                                               : y.level[used - 1];
    for (int i = used; i < y.count; i++)
        y.level[i] = last = m->extra == BY_SUBSAMPLING
                                ? dc_subsample(t, last, 2)
                                : dc_conv(t, m->output[i], last, (dc_conv_options){.stride = 2});
    return y;
}

const dc_neck_class dc_fpn = {{"FPN", sizeof(fpn)}, init, forward};
