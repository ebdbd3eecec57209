#include "export/emitters.h"

static const struct {
    const char *op;
    dc_emitter *emit;
} emitters[] = {
    {"add_upsampled", dc_emit_add_upsampled},
    {"conv", dc_emit_conv},
    {"deconv_bias", dc_emit_deconv_bias},
    {"deconv_weight", dc_emit_deconv_weight},
    {"depth_to_space", dc_emit_depth_to_space},
    {"max_pool", dc_emit_max_pool},
    {"reshape", dc_emit_reshape},
    {"subsample", dc_emit_max_pool},
};

dc_emitter *dc_find_emitter(const char *op) {
    for (int i = 0; i < DC_COUNT(emitters); i++)
        if (strcmp(emitters[i].op, op) == 0) return emitters[i].emit;
    return NULL;
}
