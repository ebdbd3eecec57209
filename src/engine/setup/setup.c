#include "engine/setup/setup.h"

#include <stdlib.h>

#include "base/config/config_tree.h"
#include "data/dataset/dataset.h"
#include "engine/setup/weights.h"

static void check_groups(const dc_setup *s) {
    for (int i = 0; i < s->settings.group_count; i++) {
        const char *pattern = s->settings.groups[i].pattern;
        if (!dc_module_has_match(s->model->root, pattern))
            dc_config_fail(
                s->config, "optimizer.groups",
                "no parameter's name matches \"%s\"; a * stands for any text, as in \"neck.*\"",
                pattern);
    }
}

static void check_padding(const dc_setup *s, const char *key, const dc_transform *transform) {
    const int divisor = s->model->facts.size_divisor;
    if (divisor && transform->pad_divisor % divisor)
        dc_config_fail(
            s->config, key,
            "this is %d, but with patches of %d pixels the model needs a multiple of %d; "
            "change this, or model.backbone.patch_size",
            transform->pad_divisor, s->model->facts.patch_size, divisor);
}

/* From the config. The device stays, if there is one. */
static void build(dc_setup *s, int gpu) {
    dc_ctx *ctx = s->ctx;
    dc_settings *settings = &s->settings;
    if (dc_settings_read(ctx, settings, s->config, dc_rank_count(s->ranks)) != DC_OK) return;
    settings->device.gpu = gpu;
    if (!s->device && dc_device_open(ctx, &s->device, settings->device) != DC_OK) return;
    s->device->ranks = s->ranks;
    dc_model *model;
    if (dc_model_new(&model, s->device, dc_config_section(s->config, "model"), s->only_predicts) !=
        DC_OK)
        return;
    dc_model_free(s->model);
    s->model = model;
    dc_config_finish(s->config);
    model->parameters.seed = settings->seed;
    check_groups(s);
    check_padding(s, "data.train_transforms.pad_divisor", &settings->train.transform);
    check_padding(s, "data.test_transforms.pad_divisor", &settings->test.transform);
    if (settings->class_names && settings->class_count != s->model->facts.class_count)
        dc_config_fail(s->config, "data.classes", "there are %d, but the model's num_classes is %d",
                       settings->class_count, s->model->facts.class_count);
}

dc_status dc_setup_new(dc_ctx *ctx, dc_setup **out, const dc_setup_options *options) {
    dc_setup *s = *out = dc_alloc(ctx, 1, sizeof *s);
    if (s) {
        s->ctx = ctx;
        s->config_path = options->config_path;
        s->ranks = options->ranks;
        s->only_predicts = options->only_predicts;
        if (dc_config_open_text(ctx, &s->config, options->config_path, options->config_text,
                                options->overrides, options->override_count) == DC_OK)
            s->overrides = dc_config_tree(ctx, options->config_path, "{}", options->overrides,
                                          options->override_count);
        if (dc_ok(ctx)) build(s, options->gpu);
    }
    if (!dc_ok(ctx)) {
        dc_setup_free(s);
        *out = NULL;
    }
    return dc_ctx_status(ctx);
}

void dc_setup_free(dc_setup *setup) {
    if (!setup) return;
    dc_model_free(setup->model);
    dc_device_close(setup->device);
    dc_config_free(setup->config);
    for (size_t i = 0; i < setup->replaced_count; i++) dc_config_free(setup->replaced[i]);
    free(setup->replaced);
    cJSON_Delete(setup->overrides);
    free(setup);
}

dc_status dc_setup_amend(const dc_setup *setup, const char *const *overrides, int count) {
    dc_setup *s = (dc_setup *)setup; /* which dc_setup_new allocated */
    dc_config *config;
    if (!dc_grow(s->ctx, &s->replaced, &s->replaced_capacity, s->replaced_count + 1,
                 sizeof(dc_config *)) ||
        dc_config_open_text(s->ctx, &config, s->config_path, dc_config_text(s->config), overrides,
                            count) != DC_OK)
        return dc_ctx_status(s->ctx);
    s->replaced[s->replaced_count++] = s->config;
    s->config = config;
    build(s, s->settings.device.gpu);
    return dc_ctx_status(s->ctx);
}

/* Our own files know their classes. mmdetection's may list another data set's by default. */
const char *const *dc_setup_class_names(const dc_setup *setup, const dc_weight_file *checkpoint) {
    const dc_checkpoint_meta *meta = dc_weight_file_meta(checkpoint);
    bool named = meta->class_count == setup->model->facts.class_count &&
                 (dc_weight_file_version(checkpoint) || !setup->settings.class_names);
    return named ? meta->class_names : setup->settings.class_names;
}

static dc_status expect_classes(const dc_setup *setup, const dc_dataset *set) {
    int count = setup->model->facts.class_count;
    if (set->class_count == count) return DC_OK;
    return dc_fail(
        setup->ctx, DC_ERR_CONFIG,
        "%s has %d classes, but the model's num_classes in %s is %d; change that, or list "
        "the model's classes in data.classes",
        set->source, set->class_count, setup->config_path, count);
}

dc_dataset *dc_setup_open_split(const dc_setup *setup, const dc_split_settings *split,
                                const char *const *class_names) {
    dc_ctx *ctx = setup->ctx;
    dc_dataset_options options = dc_settings_data_options(&setup->settings);
    options.images = split->images;
    options.class_count = setup->model->facts.class_count;
    options.with_masks = setup->model->facts.masks;
    if (class_names) options.class_names = class_names;
    dc_dataset *set;
    if (!dc_ok(ctx) || dc_dataset_open(ctx, &set, split->labels, &options) != DC_OK) return NULL;
    if (!split->more.count) expect_classes(setup, set); /* before the slow part */
    if (dc_ok(ctx) && dc_dataset_check_images(ctx, set) == DC_OK &&
        dc_dataset_join(ctx, set, split->more, options) == DC_OK &&
        expect_classes(setup, set) == DC_OK && dc_dataset_check_masks(ctx, set) == DC_OK)
        return set;
    dc_dataset_free(set);
    return NULL;
}

dc_status dc_setup_start_weights(const dc_setup *setup, const dc_dataset *set) {
    const dc_settings *s = &setup->settings;
    if (s->quantization.format)
        dc_config_fail(setup->config, "quantization",
                       "its scales are those of a trained model; remove it to train");
    return s->load_from ? dc_weights_fine_tune(setup->model, s->seed, s->load_from, set->classes)
                        : dc_weights_initialise(setup->model, s->seed);
}

/* The layers above the backbone count as one more, which has the whole rate. */
dc_optimizer *dc_setup_new_optimizer(const dc_setup *setup) {
    const dc_settings *s = &setup->settings;
    dc_module *root = setup->model->root;
    dc_optimizer *o = dc_optimizer_new(
        root, 0, (dc_optimizer_options){s->rule, s->weight_decay, .keeps_momentum = true});
    if (!o) return NULL;
    dc_module *backbone = dc_module_child(root, "backbone");
    dc_optimizer_layer_decay(o, backbone, s->layer_decay);
    if (dc_module_tensor_name(backbone, 0))
        dc_optimizer_group(o, "backbone.*", s->backbone_rate_factor * s->layer_decay, 1);
    for (const dc_group_settings *g = s->groups; g < s->groups + s->group_count; g++)
        dc_optimizer_group(o, g->pattern, g->rate_factor, g->decay_factor);
    dc_optimizer_norm_decay(o, s->norm_weight_decay);
    dc_optimizer_clip(o, s->clip_norm);
    dc_optimizer_accumulate(o, s->grad_accum);
    if (s->average.momentum > 0) dc_optimizer_average(o, s->average.momentum);
    o->average = s->average;
    o->bucket_size = s->bucket_size;
    dc_optimizer_prepare(o);
    return o;
}
