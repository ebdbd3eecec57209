/* What a weight file says of the model that it was trained as. */
#include "engine/checkpoint/follow.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/config/config_tree.h"
#include "base/pool.h"
#include "engine/checkpoint/config_changes.h"
#include "io/torch/python_config.h"

enum { MOST_KEYS = 64, MOST_STAGES = 4, MOST_SCALES = 18 };

/* Our keys, as they are found. */
typedef struct {
    dc_ctx *ctx;
    dc_pool pool;
    const char *settings[MOST_KEYS]; /* "dotted.key=value" */
    int count;
} translation;

/* Keys that change what a model detects and leave the shapes of its tensors alone: ours, and then
 * mmdetection's. Each list ends with NULL. */
typedef const char *const key_pairs[][2];

static key_pairs model_keys = {
    {"backbone.style", "backbone.style"},
    {"rpn_head.test_opts.nms_pre", "test_cfg.rpn.nms_pre"},
    {"rpn_head.test_opts.nms_post", "test_cfg.rpn.max_per_img"},
    {"rpn_head.test_opts.nms_thr", "test_cfg.rpn.nms.iou_threshold"},
    {"rcnn_head.roi_extractor_opts.type", "roi_head.bbox_roi_extractor.roi_layer.type"},
    {"rcnn_head.roi_extractor_opts.sampling_ratio",
     "roi_head.bbox_roi_extractor.roi_layer.sampling_ratio"},
    {"rcnn_head.roi_extractor_opts.featmap_strides", "roi_head.bbox_roi_extractor.featmap_strides"},
    {"rcnn_head.roi_extractor_opts.finest_scale", "roi_head.bbox_roi_extractor.finest_scale"},
    {NULL},
};
static key_pairs head_keys = {
    {"anchor_opts.type", "anchor_generator.type"},
    {"anchor_opts.anchor_scales", "anchor_generator.scales"},
    {"anchor_opts.anchor_ratios", "anchor_generator.ratios"},
    {"anchor_opts.anchor_strides", "anchor_generator.strides"},
    {"anchor_opts.center_offset", "anchor_generator.center_offset"},
    {"bbox_coder_opts.type", "bbox_coder.type"},
    {"bbox_coder_opts.means", "bbox_coder.target_means"},
    {"bbox_coder_opts.stds", "bbox_coder.target_stds"},
    {NULL},
};
static key_pairs test_keys = {
    {"test_opts.score_thr", "score_thr"},
    {"test_opts.nms_thr", "nms.iou_threshold"},
    {"test_opts.max_per_img", "max_per_img"},
    {NULL},
};

static void set_text(translation *t, const char *scope, const char *key, const char *json) {
    const char *setting = dc_pool_format(t->ctx, &t->pool, "%s.%s=%s", scope, key, json);
    if (setting && t->count < MOST_KEYS) t->settings[t->count++] = setting;
}

static void set(translation *t, const char *scope, const char *key, const cJSON *value) {
    char *json = cJSON_PrintUnformatted(value);
    if (json && !strstr(json, "null")) set_text(t, scope, key, json); /* that was an expression */
    cJSON_free(json);
}

static void set_all(translation *t, const char *scope, key_pairs keys, const cJSON *theirs) {
    for (int i = 0; keys[i][0]; i++) set(t, scope, keys[i][0], dc_json_at(theirs, keys[i][1]));
}

/* RetinaNet's scales divide an octave. */
static void set_octave(translation *t, const cJSON *anchors) {
    double scales[MOST_SCALES],
        base = cJSON_GetNumberValue(dc_json_at(anchors, "octave_base_scale"));
    double count = cJSON_GetNumberValue(dc_json_at(anchors, "scales_per_octave"));
    if (!(count >= 1 && count <= MOST_SCALES)) return;
    for (int i = 0; i < (int)count; i++) scales[i] = base * exp2(i / count);
    cJSON *list = cJSON_CreateDoubleArray(scales, (int)count);
    set(t, "model.bbox_head", "anchor_opts.anchor_scales", list);
    cJSON_Delete(list);
}

static void translate_model(translation *t, const cJSON *model) {
    if (dc_json_at(model, "backbone.depth")) set_text(t, "model", "backbone.style", "pytorch");
    set_all(t, "model", model_keys, model);
    set_all(t, "model.rpn_head", head_keys, dc_json_at(model, "rpn_head"));
    set_all(t, "model.bbox_head", head_keys, dc_json_at(model, "bbox_head"));
    set_all(t, "model.bbox_head", test_keys, dc_json_at(model, "test_cfg"));
    set_octave(t, dc_json_at(model, "bbox_head.anchor_generator"));
    const cJSON *box_head = dc_json_at(model, "roi_head.bbox_head");
    set_all(t, "model.rcnn_head", head_keys, box_head);
    set_all(t, "model.rcnn_head", test_keys, dc_json_at(model, "test_cfg.rcnn"));
    for (int i = 0; i < MOST_STAGES && cJSON_IsArray(box_head); i++) {
        char scope[64];
        snprintf(scope, sizeof scope, "model.rcnn_head.stages.%d", i);
        set_all(t, scope, head_keys, cJSON_GetArrayItem(box_head, i));
    }
}

/* The first dict at or under `tree` that has this type and this key. */
static const cJSON *find_step(const cJSON *tree, const char *type, const char *key) {
    const char *own = cJSON_GetStringValue(dc_json_at(tree, "type"));
    if (own && strcmp(own, type) == 0 && dc_json_at(tree, key)) return tree;
    const cJSON *item, *found = NULL;
    cJSON_ArrayForEach (item, tree)
        if (!found) found = find_step(item, type, key);
    return found;
}

/* The data loaders' own pipelines come first: a config may change them, and inherit the variable.
 */
static const cJSON *find_test_step(const cJSON *config, const char *type, const char *key) {
    static const char *const places[] = {"test_dataloader", "data.test", "test_pipeline"};
    const cJSON *found = NULL;
    for (int i = 0; i < DC_COUNT(places) && !found; i++)
        found = find_step(dc_json_at(config, places[i]), type, key);
    return found;
}

/* One number stands for all three channels. */
static void set_channels(translation *t, const char *key, const cJSON *list, const char *absent) {
    const char *const scopes[] = {"data.train_transforms", "data.test_transforms"};
    double one = cJSON_GetNumberValue(cJSON_GetArrayItem(list, 0));
    cJSON *three = cJSON_GetArraySize(list) == 1
                       ? cJSON_CreateDoubleArray((double[]){one, one, one}, 3)
                       : NULL;
    for (int i = 0; i < DC_COUNT(scopes); i++) {
        if (list)
            set(t, scopes[i], key, three ? three : list);
        else
            set_text(t, scopes[i], key, absent);
    }
    cJSON_Delete(three);
}

/* Images are decoded as BGR. Version 3's preprocessor leaves them so unless it is told otherwise,
 * and version 2's Normalize makes them RGB. A classifier's Normalize without to_rgb is
 * torchvision's, whose numbers are on another scale. */
static void translate_input(translation *t, const cJSON *config) {
    const cJSON *step = dc_json_at(config, "model.data_preprocessor");
    if (!step && dc_json_at(config, "data_preprocessor.mean"))
        step = dc_json_at(config, "data_preprocessor");
    bool rgb = cJSON_IsTrue(dc_json_at(step, "bgr_to_rgb")) ||
               cJSON_IsTrue(dc_json_at(step, "rgb_to_bgr")) ||
               cJSON_IsTrue(dc_json_at(step, "to_rgb"));
    if (!step) {
        step = find_test_step(config, "Normalize", "mean");
        if (!step) step = dc_json_at(config, "img_norm_cfg");
        bool detects =
            dc_json_at(config, "model.rpn_head") || dc_json_at(config, "model.bbox_head");
        if (!step || (!detects && !dc_json_at(step, "to_rgb"))) return;
        rgb = !cJSON_IsFalse(dc_json_at(step, "to_rgb"));
    }
    set_text(t, "data", "channel_order", rgb ? "rgb" : "bgr");
    set_channels(t, "img_mean", dc_json_at(step, "mean"), "[0, 0, 0]");
    set_channels(t, "img_std", dc_json_at(step, "std"), "[1, 1, 1]");
}

static void translate_size(translation *t, const cJSON *config) {
    const cJSON *size = dc_json_at(find_test_step(config, "Resize", "scale"), "scale");
    if (!size)
        size = dc_json_at(find_test_step(config, "MultiScaleFlipAug", "img_scale"), "img_scale");
    set(t, "data.test_transforms", "img_scale", size);
}

cJSON *dc_trained_as(dc_ctx *ctx, const dc_checkpoint_meta *meta, const char *path) {
    if (!meta->python_config) return cJSON_Parse(meta->config);
    translation t = {.ctx = ctx};
    cJSON *theirs = dc_python_config_parse(ctx, meta->python_config);
    translate_model(&t, dc_json_at(theirs, "model"));
    translate_input(&t, theirs);
    translate_size(&t, theirs);
    cJSON *ours = dc_ok(ctx) ? dc_config_tree(ctx, path, "{}", t.settings, t.count) : NULL;
    cJSON_Delete(theirs);
    dc_pool_release(&t.pool);
    return ours;
}
