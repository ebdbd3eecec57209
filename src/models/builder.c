#include "models/builder.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

dc_builder dc_scope(dc_builder b, const char *format, ...) {
    char name[128];
    va_list args;
    va_start(args, format);
    vsnprintf(name, sizeof name, format, args);
    va_end(args);
    const char *scope = dc_pool_format(b.parameters->device->ctx, &b.parameters->pool, "%s%s%s",
                                       b.scope, *b.scope ? "." : "", name);
    if (scope) b.scope = scope;
    return b;
}

dc_builder dc_section(dc_builder b, const char *key) {
    b.config = dc_config_section(b.config, key);
    return b;
}

void dc_confirm_int(dc_builder b, const char *key, int actual, const char *because) {
    int given = dc_config_int_or(b.config, key, 1, DC_MAX_WIDTH, actual);
    if (given != actual)
        dc_config_fail(b.config, key, "this is %d, but %s is %d; correct it or leave it out", given,
                       because, actual);
}

dc_initialiser dc_normal(double std) {
    return (dc_initialiser){DC_NORMAL, std};
}

dc_initialiser dc_xavier(dc_layer_options options) {
    double fans = (double)(options.in + options.out) * options.kernel_height * options.kernel_width;
    return (dc_initialiser){DC_UNIFORM, sqrt(6 / fans)};
}

static void add(dc_builder b, const char *name, dc_parameter p, dc_layer_part part,
                dc_initialiser initialiser) {
    p.name = dc_scope(b, "%s", name).scope;
    p.part = part;
    p.initialiser = initialiser;
    dc_parameters_add(b.parameters, p);
}

static dc_initialiser constant(double value) {
    return (dc_initialiser){DC_CONSTANT, value};
}

static void add_weight_and_bias(dc_builder b, dc_parameter rows, dc_initialiser initialiser,
                                double bias) {
    add(b, "weight", rows, DC_WEIGHT, initialiser);
    add(b, "bias", rows, DC_SHIFT, constant(bias));
}

const dc_layer *dc_build_layer(dc_builder b, dc_layer_options options, bool flat,
                               dc_initialiser initialiser) {
    const dc_layer *layer = dc_parameters_add_layer(b.parameters, options);
    add_weight_and_bias(b, (dc_parameter){.layer = layer, .rows = options.out, .flat = flat},
                        initialiser, 0);
    return layer;
}

const dc_layer *dc_build_deconv(dc_builder b, dc_layer_options options,
                                dc_initialiser initialiser) {
    const dc_layer *layer = dc_parameters_add_layer(b.parameters, options);
    add_weight_and_bias(b, (dc_parameter){.layer = layer, .rows = options.out, .transposed = true},
                        initialiser, 0);
    return layer;
}

const dc_layer *dc_build_normalised(dc_builder conv, dc_builder norm, dc_layer_options options,
                                    double scale) {
    options.normalised = true;
    dc_parameter p = {.layer = dc_parameters_add_layer(conv.parameters, options),
                      .rows = options.out};
    double fan_out = (double)options.out * options.kernel_height * options.kernel_width;
    add(conv, "weight", p, DC_WEIGHT, dc_normal(sqrt(2 / fan_out)));
    add(norm, "weight", p, DC_SCALE, constant(scale));
    add(norm, "bias", p, DC_SHIFT, constant(0));
    add(norm, "running_mean", p, DC_MEAN, constant(0));
    add(norm, "running_var", p, DC_VARIANCE, constant(1));
    return p.layer;
}

/* `rows` says where they start. */
static void add_outputs(dc_builder b, dc_parameter rows, dc_outputs outputs) {
    rows.rows = outputs.count;
    rows.class_rows = outputs.class_rows;
    rows.class_blocks = DC_MAX(outputs.class_blocks, 1);
    add_weight_and_bias(dc_scope(b, "%s", outputs.name), rows, outputs.initialiser, outputs.bias);
}

const dc_layer *dc_build_outputs(dc_builder b, int in, int kernel, dc_outputs outputs) {
    const dc_layer *layer =
        dc_parameters_add_layer(b.parameters, dc_square_layer(in, outputs.count, kernel));
    add_outputs(b, (dc_parameter){.layer = layer}, outputs);
    return layer;
}

const dc_layer *dc_build_predictor(dc_builder b, int in, bool flat, dc_outputs logits,
                                   dc_outputs deltas) {
    dc_layer_options options = dc_square_layer(in, logits.count + deltas.count, 1);
    options.f32_result = true;
    dc_parameter rows = {.layer = dc_parameters_add_layer(b.parameters, options), .flat = flat};
    add_outputs(b, rows, logits);
    rows.first_row = logits.count;
    if (deltas.count) add_outputs(b, rows, deltas);
    return rows.layer;
}
